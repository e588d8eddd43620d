"""The results as Markdown, in the shape of the two tables of paper 1."""

import re
from collections.abc import Iterator

from tabulate import tabulate

from arguendo.experiment.plan import Cell
from arguendo.experiment.results import SIGNIFICANCE, Results
from arguendo.results.summary import AS_WRITTEN
from arguendo_core import text
from arguendo_core.settings.strategies import STRATEGIES

_IMPOSSIBLE = "n/a"
_COSTS = {
    "test %": ("test_accuracy", 100, ".2f"),
    "model rules": ("rules", 1, ",.0f"),
    "rows shared %": ("share_of_rows", 100, ".2f"),
    "rules sent": ("rules_sent_per_agent", 1, ",.0f"),
    "inductions": ("induction_calls_per_agent", 1, ",.1f"),
    "CPU s": ("cpu_seconds_per_agent", 1, ",.3f"),
}


def markdown(results: Results) -> str:
    return "\n\n".join(_blocks(results)) + "\n"


def _blocks(results: Results) -> Iterator[str]:
    plan = results.plan
    for sites in plan.sites:
        at = text.count(sites, "site")
        yield f"## Training accuracy (%), {at}"
        yield _accuracy(results, sites, "train_accuracy")
        yield f"## Test accuracy (%), {at}"
        yield _accuracy(results, sites, "test_accuracy")
        yield f"## Cost for each agent, {at}"
        yield _costs(results, sites)
    notes = [
        f"Means of {plan.folds} folds, with seed {plan.seed}. Costs are also averaged over the "
        "data sets.",
        "Bold: the best for a data set and learner, and any that a paired t-test cannot tell from "
        f"it at {SIGNIFICANCE:.0%}.",
    ]
    for strategy in plan.strategies:
        if not STRATEGIES[strategy].uses_learner:
            notes.append(f"{strategy} uses no learner. It ran once, and is shown beside each.")
    if hubs := [strategy for strategy in plan.strategies if STRATEGIES[strategy].has_hub]:
        notes.append(
            f"For {' and '.join(hubs)}, rows shared are those of the sending sites, and the other "
            "costs are those of the site that receives them."
        )
    notes += [f"{_IMPOSSIBLE}: {plain(why)}" for why in dict.fromkeys(results.impossible.values())]
    yield "\n".join(f"- {note}" for note in notes)


def _accuracy(results: Results, sites: int, figure: str) -> str:
    plan = results.plan
    rows = [["learner", "strategy", *map(plain, plan.data)]]
    for learner in plan.learners:
        block = [[plain(learner), strategy] for strategy in plan.strategies]
        for data in plan.data:
            cells = [Cell.of(data, learner, strategy, sites) for strategy in plan.strategies]
            best = results.best(cells, figure)
            for row, cell in zip(block, cells, strict=True):
                if cell in results.measured:
                    mean = f"{100 * results.mean([cell], figure):.2f}"
                    row.append(f"**{mean}**" if cell in best else f"{mean}  ")
                else:
                    row.append(f"{_IMPOSSIBLE}  ")
        rows += block
    return table(rows)


def _costs(results: Results, sites: int) -> str:
    plan = results.plan
    groups: dict[str, tuple[str, ...]] = {plain(learner): (learner,) for learner in plan.learners}
    if len(groups) > 1:
        groups["(all)"] = plan.learners
    compared = "centralized" in plan.strategies
    rows = [["learner", "strategy", *_COSTS]]
    if compared:
        rows[0].append("× centralized")
    for name, learners in groups.items():
        for strategy in plan.strategies:
            row = [name, strategy]
            if cells := results.cells(strategy, sites, learners):
                for figure, scale, form in _COSTS.values():
                    row.append(format(scale * results.mean(cells, figure), form))
                if compared:
                    row.append(_time_ratio(results, cells, learners))
            rows.append(row + [_IMPOSSIBLE] * (len(rows[0]) - len(row)))
    return table(rows)


def _time_ratio(results: Results, cells: list[Cell], learners: tuple[str, ...]) -> str:
    """Against `centralized` on the same data sets and learners."""
    pooled = [
        cell._replace(strategy="centralized", learner=learner)
        for cell in cells
        for learner in ([cell.learner] if cell.learner else learners)
    ]
    figure = "cpu_seconds_per_agent"
    if not results.measured.keys() >= set(pooled) or not (base := results.mean(pooled, figure)):
        return _IMPOSSIBLE
    return f"{results.mean(cells, figure) / base:,.1f}"


def plain(words: str) -> str:
    """Text that Markdown, and a terminal, show as it is."""
    printable = "".join(letter if letter.isprintable() else "?" for letter in words)
    return re.sub(r"[\\|*`<>\[\]&$~]|\b_|_\b", r"\\\g<0>", printable)


def table(rows: list[list[str]]) -> str:
    """Two columns of names, then numbers, padded so that it reads well as plain text too."""
    sides = ["left", "left", *["right"] * (len(rows[0]) - 2)]
    return tabulate(rows, "firstrow", "pipe", colalign=sides, **AS_WRITTEN)
