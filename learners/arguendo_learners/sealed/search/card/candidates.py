"""The conditions that a card may have: round steps, sets of categories, gaps, and joined rules."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations, compress

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.data.conditions import Condition, Interval, Values
from arguendo_core.data.schema import Kind
from arguendo_core.data.table import Categories, Table
from arguendo_core.model.model import RuleModel
from arguendo_core.rules.rule import Conjunction
from arguendo_core.statistics.distribution import Distribution, Marginal
from arguendo_learners.sealed.search.card.months import date_length
from arguendo_learners.sealed.search.columns import CategoryColumn, Column, binned, binning_of
from arguendo_learners.sealed.search.constraints import Constraints
from arguendo_learners.sealed.shared.bins import MISSING, CellGrid, Clause, span
from arguendo_learners.sealed.shared.cuts import digits
from arguendo_learners.sealed.shared.rounding import rounded

# The shares of the rows near which a number is cut. With many columns, only the first are used.
_SHARES = (0.5, 0.2, 0.8, 0.1, 0.9, 0.35, 0.65, 0.05, 0.95, 0.02, 0.98)
_MOST_STEPS = 200  # in all: their Hessian is sent whole
# For a rounder threshold, so many of the rows may change sides: at a share, and in a joined rule.
_SLACK, _RULE_SLACK = 0.05, 0.025
_NOISES = 3  # the standard deviations of a count that noise may explain
_FEWEST_ROWS = 20  # beyond a threshold: among many, some cut off a few odd rows by chance
_ROWS_TO_COMPARE = 128


def card_columns(
    full: RuleModel, constraints: Constraints, marginals: Mapping[str, Marginal], least: float
) -> list[Column]:
    """Every predictor. Those with `marginals` are cut at the roundest of their thresholds."""
    numeric = {name: m for name, m in marginals.items() if isinstance(m, Distribution)}
    shares = _SHARES[: max(_MOST_STEPS // max(len(numeric), 1), 3)]
    tests = [test for rated in full.rules for test in rated.rule.conditions()]
    cut = dict(marginals)
    for name, spread in numeric.items():
        offered = _offered(spread, constraints.schema.by_name[name].kind is Kind.DATE)
        ends = (end for test in tests if test.column == name for end in _ends(test))
        wanted = [(share, _SLACK) for share in shares]
        wanted += [(float(_below(spread, end)), _RULE_SLACK) for end in ends]
        cuts = {_roundest(spread, offered, *own) for own in wanted if offered}
        cut[name] = replace(spread, thresholds=tuple(sorted(cuts)))
    binnings = {name: replace(binning_of(name, m, least), coarse=()) for name, m in cut.items()}
    return binned(constraints, cut, binnings)


def _ends(test: Condition) -> list[float]:
    return [*filter(math.isfinite, (test.low, test.high))] if isinstance(test, Interval) else []


def _below(spread: Distribution, cuts: float | Sequence[float]) -> Floats:
    upto = np.append(0, spread.counts.cumsum()) / spread.counts.sum()
    return np.asarray(upto[np.searchsorted(spread.values, cuts, "right")])


def _offered(spread: Distribution, dates: bool) -> dict[float, int]:
    """The thresholds that leave enough rows on each side, or else the most, by their length."""
    rows, below = spread.counts.sum(), _below(spread, spread.thresholds)
    fewer = (np.minimum(below, 1 - below) * rows).round(6)
    enough = min(_FEWEST_ROWS + _NOISES * spread.noise, rows / 10, fewer.max(initial=0))
    kept = compress(spread.thresholds, (fewer >= enough) & (fewer > 0))
    return {cut: date_length(cut) if dates else _length(cut) for cut in kept}


def _length(number: float) -> int:
    """In halves of a digit, of which a last 5 is one."""
    return max(digits(number), 1) + max(digits(2 * number), 1)


def _roundest(
    spread: Distribution, offered: Mapping[float, int], share: float, slack: float
) -> float:
    """Of those with about a share of the rows below them."""
    distances = np.abs(_below(spread, [*offered]) - share).round(9)
    reach = distances.min() + min(slack, share / 3, (1 - share) / 3)
    near = {cut: off for cut, off in zip(offered, distances, strict=True) if off <= reach}
    cut = min(near, key=lambda cut: (offered[cut], near[cut], abs(cut)))
    # In a column of whole numbers, noise alone puts some rows between them.
    whole = float(math.floor(cut))
    between = np.ptp(_below(spread, [whole, cut])) * spread.counts.sum()
    return whole if whole in offered and between < _NOISES * spread.noise else cut


def candidates(
    full: RuleModel, grid: CellGrid, columns: Sequence[Column], rows: Table
) -> Iterator[Clause]:
    """Those of the columns that have bins. `rows` are made up, to compare categories on."""
    for column in columns:
        gaps = (0, MISSING) if column.missing else (0,)
        if isinstance(column, CategoryColumn):
            masks = _sets(full, column, rows)
        else:
            size = column.binning.size
            masks = [span(cut, size) | gap for cut in range(2, size) for gap in gaps]
            masks += gaps[1:]
        yield from (((column.place, mask),) for mask in masks)
    by_name = {column.binning.column: column for column in columns}
    for rated in full.rules:
        tests = [_rounded(test, by_name[test.column]) for test in rated.rule.conditions()]
        for size in {2, len(tests) - 1, len(tests)} - {0, 1}:
            for some in combinations(filter(None, tests), size):
                yield grid.clause(Conjunction.of(some))


def _sets(full: RuleModel, column: CategoryColumn, rows: Table) -> list[int]:
    """The categories to which the model gives most, and each one that it sets apart."""
    name, cells = column.binning.column, [*column.levels(), *([0] if column.missing else [])]
    some, scores = rows.take(np.arange(_ROWS_TO_COMPARE)), {}
    for cell in cells:
        codes = np.full(some.size, cell - 1, np.int32)
        same = Categories(codes, (*column.binning.categories, ""))
        both = full.scores(Table({**some.columns, name: same}, some.size)).mean(axis=1)
        scores[cell] = rounded(full.effects(both.tolist())[-1])
    levels = sorted({*scores.values()})[1:]
    sets = [sum(1 << cell for cell in cells if scores[cell] >= level) for level in levels]
    usual = scores[column.typical_cell]
    return sets + [1 << cell for cell in cells if scores[cell] != usual or not levels]


def _rounded(test: Condition, column: Column) -> Condition | None:
    """The nearest test that the column's bins allow, if there is any."""
    cuts = column.binning.thresholds
    if isinstance(test, Values):
        return test if test.values <= {*column.binning.categories} else None
    if not (cuts and _ends(test)):
        return None if _ends(test) else test
    low, high = (
        min(cuts, key=lambda cut: abs(cut - end)) if math.isfinite(end) else end
        for end in (test.low, test.high)
    )
    return replace(test, low=low, high=high) if low < high else None
