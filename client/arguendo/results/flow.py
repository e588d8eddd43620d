"""The flow of rows from the sites' tables to each analysis, in words for a figure.

Counts of overlapping sets of sites could be subtracted, so each site's rows pass the criteria
only once. An analysis's totals are omitted where they would count a few rows that were withheld.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from arguendo.results import protection
from arguendo.results.documents import Documents
from arguendo_core import text
from arguendo_core.formats.metrics import FlowStep, Metrics
from arguendo_core.statistics.statistic import is_small


class Run(NamedTuple):
    """`learned` are its model's rows, or 0. Under noise the fit counts them again, more closely."""

    name: str
    metrics: Metrics
    documents: Documents
    learned: int


class Stage(NamedTuple):
    """Some rows leave, and the others go on. Each side is a heading, and then any details."""

    leaving: list[str]
    remaining: list[str]


@dataclass
class Cohort:
    """Some sites' rows: as they `start`, through the `criteria`, and into each of the `uses`."""

    sites: set[str]
    criteria_named: list[str]
    eligible: int | None
    start: list[str]
    criteria: list[Stage]
    uses: list[Stage] = field(default_factory=list)


def of(runs: Sequence[Run]) -> list[Cohort]:
    """A run belongs to the first cohort that has all its sites, and the widest come first."""
    cohorts: list[Cohort] = []
    for run in sorted(runs, key=_closeness):
        if _home(run, cohorts) is None:
            repeated = any(cohort.sites & run.metrics.sites.keys() for cohort in cohorts)
            cohorts.append(_cohort(run, repeated))
    totals = any(_entering(run.metrics) is not None for run in runs if not _noisy(run.metrics))
    for run in runs:
        home = _home(run, cohorts)
        assert home
        home.uses.append(_use(run, home, totals))
    return cohorts


def caption(runs: Sequence[Run]) -> str:
    told = "Each analysis starts from the same rows, at its own sites." if runs[1:] else ""
    if any(_noisy(run.metrics) for run in runs):
        told += (
            " A count that is marked “about” is noisy, and each analysis has its own noise, so such"
            " counts need not add up. ± is a 95% margin for the noise."
        )
    return told.strip()


def _closeness(run: Run) -> tuple[int, bool, bool, int, bool]:
    """The widest first, and of those the one whose counts say most."""
    metrics = run.metrics
    margin = max((step.margin or 0 for step in metrics.flow), default=0)
    unknown = _entering(metrics) is None
    return -len(metrics.sites), _noisy(metrics), unknown, margin, not run.documents.description


def _noisy(metrics: Metrics) -> bool:
    return metrics.privacy.epsilon is not None


def _criteria(metrics: Metrics) -> list[str]:
    return [step.criterion for step in metrics.flow[1:]]


def _home(run: Run, cohorts: Sequence[Cohort]) -> Cohort | None:
    sites, criteria = run.metrics.sites.keys(), _criteria(run.metrics)
    return next((c for c in cohorts if sites <= c.sites and c.criteria_named == criteria), None)


def _accounted(metrics: Metrics) -> int:
    kept = metrics.rows_total + metrics.rows_held_out
    return kept + metrics.rows_unlabelled + metrics.rows_incomplete + (metrics.rows_wild or 0)


def _entering(metrics: Metrics) -> int | None:
    """The rows that met the criteria, unless that count is withheld."""
    if metrics.flow:
        return metrics.flow[-1].rows
    return None if metrics.rows_wild is None else _accounted(metrics)


def _counted(rows: int | None, metrics: Metrics, margin: float | None = None) -> str:
    one, several = protection.unit(metrics)
    if rows is None:
        return f"a withheld number of {several}"
    if not _noisy(metrics):
        return text.count(rows, one, several)
    if rows <= (margin or 0):
        return f"too few {several} to show through the noise"
    return f"about {rows:,}{f' ± {margin:,.0f}' if margin else ''} {several}"


def _cohort(run: Run, repeated: bool) -> Cohort:
    metrics, description = run.metrics, run.documents.description
    steps = metrics.flow[-1:] if repeated else metrics.flow
    if steps:
        what = "Eligible" if repeated else "Read"
        start = f"{what}: {_counted(steps[0].rows, metrics, steps[0].margin)}"
    elif _noisy(metrics):
        rows = description.flow.used if description else _accounted(metrics)
        start = f"With an outcome: {_counted(rows, metrics)}"
    else:
        start = f"In the study: {_counted(_entering(metrics), metrics)}"
    top, stages = [start, f"At {text.listed(metrics.sites)}"], list(_stages(steps, metrics))
    return Cohort(set(metrics.sites), _criteria(metrics), _entering(metrics), top, stages)


def _stages(steps: Sequence[FlowStep], metrics: Metrics) -> Iterator[Stage]:
    """Criteria between which the count is withheld are taken together."""
    first = 0
    for at, step in enumerate(steps[1:], 1):
        last = at == len(steps) - 1
        if step.rows is None and not last:
            continue
        before, lost = steps[first], None
        if before.rows is not None and step.rows is not None:
            lost = before.rows - step.rows
        # Each criterion's losses are counted by themselves, with the noise of the eligible rows.
        margin = (steps[-1].margin or 0) * math.sqrt(at - first)
        failed = [own.criterion for own in steps[first + 1 : at + 1]]
        why = [f"Not meeting: {failed[0]}"]
        if failed[1:]:
            why = ["Failing any of these, whose own counts are withheld"]
            why += [f"• {criterion}" for criterion in failed]
        remaining = _counted(step.rows, metrics, step.margin)
        yield Stage(
            [f"Left out: {_counted(lost, metrics, margin)}", *why],
            [f"{'Eligible' if last else 'Remaining'}: {remaining}"],
        )
        first = at


def _use(run: Run, cohort: Cohort, totals: bool) -> Stage:
    """`totals` says whether the figure has any exact count of the rows that came this far."""
    metrics = run.metrics
    entering, noisy = _entering(metrics), _noisy(metrics)
    unplaced = _unplaced(metrics)
    elsewhere = (cohort.eligible or 0) - (entering or 0)
    withheld = not noisy and (
        None in (entering, metrics.rows_wild, unplaced) or _is_few(elsewhere, metrics)
    )
    heading = f"At {text.listed(metrics.sites)}"
    if len(metrics.sites) == len(cohort.sites) > 2:
        heading = f"At all {len(cohort.sites)} sites"
    elif len(metrics.sites) < len(cohort.sites) and not (noisy or withheld):
        heading += f": {_counted(entering, metrics)}"
    lost = ["any without an outcome, or too few to show"] if noisy else []
    for rows, why in (
        (metrics.rows_unlabelled, "without an outcome"),
        (metrics.rows_incomplete, "with a missing predictor"),
        (metrics.rows_wild, "with a wild value"),
        (unplaced, "without a person or a weight"),
        (_unscored(run), "that could not be scored"),
    ):
        if rows != 0:
            lost.append(f"{_counted(rows, metrics)} {why}")
    leaving = [f"Left out: {line}" for line in lost] or ["None left out"]
    return Stage([heading, *leaving], [run.name, *_used(run, withheld and totals)])


def _is_few(rows: int, metrics: Metrics) -> bool:
    return bool(is_small(rows, max(site.min_group for site in metrics.sites.values())))


def _unplaced(metrics: Metrics) -> int | None:
    """The rows that lack a person or a weight. No site counts them, so they are what is left."""
    entering = _entering(metrics)
    if entering is None or _noisy(metrics):
        return 0
    rest = entering - _accounted(metrics)
    few = _is_few(rest, metrics)
    if metrics.rows_wild is None:  # those are in the rest, too
        return 0 if few else None
    return None if few else rest


def _unscored(run: Run) -> int:
    found = run.documents.validation
    if not (found and found.unscored):
        return 0
    return found.unscored - run.metrics.rows_incomplete


def _used(run: Run, withheld: bool) -> Iterator[str]:
    metrics, validation = run.metrics, run.documents.validation

    def counted(rows: int | None) -> str:
        return "the remaining rows" if withheld else _counted(rows, metrics)

    if description := run.documents.description:
        yield f"Described {counted(description.flow.used)}"
    elif metrics.strategy == "validate":
        yield f"Scored {counted(validation.overall.rows if validation else metrics.rows_total)}"
    else:
        yield f"Learned from {counted(run.learned or metrics.rows_total)}"
        if metrics.scored_on == "held-out":
            yield f"Held out {'some' if withheld else counted(metrics.rows_held_out)} for testing"
        elif validation and validation.cross_validation:
            yield f"Cross-validated on {counted(validation.overall.rows)}"
