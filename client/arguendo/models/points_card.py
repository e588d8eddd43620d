"""A card of points in words, which `show`, the summary and the reports share."""

from collections.abc import Iterator, Sequence

from arguendo.models import notes
from arguendo.models.column_card import is_noisy
from arguendo.models.effects import percent
from arguendo.models.lines import labelled, wrapped
from arguendo.models.scorecard import Scorecard, rows_of
from arguendo_core import text
from arguendo_core.data.table import Table
from arguendo_core.families.base import COVERAGE
from arguendo_core.model.card_table import card_table
from arguendo_core.model.model import Missing, RatedRule, RuleModel

Rows = list[Sequence[str]]
INSTRUCTION = "Add up the points of the conditions that hold, and look up the total."


def risk_heading(model: RuleModel) -> str:
    assert model.card
    if model.card.at:
        return f"Risk by {model.schema.time(model.card.at)}"
    return f"Risk of {model.words.outcome(model.event or '')}"


def _lines(model: RuleModel) -> list[tuple[RatedRule, int]]:
    assert model.card
    return [*zip(model.rules, model.card.points, strict=True)]


def conditions(model: RuleModel) -> Rows:
    """The headings, and then each condition with its points and any count of its rows."""
    rows: Rows = [["Condition", "Points", Scorecard(model).unit.capitalize()]]
    for rated, points in _lines(model):
        rows.append([model.words.body(rated.rule.body), str(points), rows_of(model, rated)])
    return rows if any(rated.support for rated in model.rules) else [row[:2] for row in rows]


def risks(model: RuleModel) -> Rows:
    """The headings, and then each total that a row can have."""
    rows: Rows = [["Total", risk_heading(model), f"{COVERAGE:.0%} interval"]]
    for own in card_table(model):
        # A risk is never 1, though a float may say so.
        risk, *ends = (percent(min(p, 1 - 1e-9)) for p in (own.risk, own.low, own.high))
        rows.append([str(own.points), risk, " to ".join(dict.fromkeys(ends))])
    return rows


def legend(model: RuleModel) -> Iterator[str]:
    if model.missing is Missing.DROP:
        yield from notes.missing(model)
    elif model.rules:
        yield "Where a value is missing, a condition on it holds only if it says so."
    yield from model.words.fine_print(c for rated in model.rules for c in rated.rule.conditions())
    noise = ", for the noise" if is_noisy(model) else ""
    yield (
        "An interval is for the true risk among all those with that total, in a population like "
        f"the study's. It allows for chance{noise} and, roughly, for the choice of the conditions. "
        "It is not the range of single people's risks. Totals that few rows have are the least "
        "sure."
    )
    if model.sampling and model.sampling.weights:
        yield f"The risks are weighted by {model.sampling.weights!r}. Counts are not."
    yield from notes.constraints(model)
    if model.balanced:
        yield notes.BALANCED


def card_lines(model: RuleModel, width: int | None) -> Iterator[str]:
    yield from wrapped(INSTRUCTION, width)
    if model.rules:
        yield ""
        yield from _laid_out(
            conditions(model), width, ["No.", *map(str, range(1, model.terms + 1))]
        )
    yield ""
    yield from _laid_out(risks(model), width)
    yield ""
    for paragraph in legend(model):
        yield from wrapped(paragraph, width)


def row_lines(model: RuleModel, one: Table, width: int | None) -> Iterator[str]:
    """How the card takes a table's only row to its risk."""
    met = [(rated, points) for rated, points in _lines(model) if rated.rule.body.covers(one)]
    total = sum(points for _, points in met)
    rows = [[model.words.body(rated.rule.body), str(points)] for rated, points in met]
    yield from _laid_out([["In this row", "Points"], *rows, ["Total", str(total)]], width)
    _, risk, interval = next(row for row in risks(model) if row[0] == str(total))
    yield ""
    points = text.count(total, "point")
    yield from wrapped(f"{risk_heading(model)}, with {points}: {risk} ({interval}).", width)


def _laid_out(rows: Rows, width: int | None, numbers: Sequence[str] = ()) -> Iterator[str]:
    """All but the first column are figures."""
    lines = zip(numbers or [""] * len(rows), rows, strict=True)
    return labelled([[number, first, "", *figures] for number, (first, *figures) in lines], width)
