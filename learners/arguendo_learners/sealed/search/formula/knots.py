"""Where a spline's knots lie: at Harrell's quantiles, as nearly as may be published."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from arguendo_core.arrays import Floats, Integers
from arguendo_core.errors import InputError
from arguendo_core.messages import Message
from arguendo_core.messages.queries import Binning, Histogram
from arguendo_core.messages.statistics import Sums
from arguendo_core.settings.formula import Variable
from arguendo_core.statistics.distribution import Distribution, Marginal
from arguendo_core.statistics.totals import Total, Totals
from arguendo_learners.sealed.search.exact.marginals import find_marginals
from arguendo_learners.sealed.search.sites import Opening

# With fewer than so many rows, Harrell's outer knots are this many rows from each end.
_SMALL_STUDY, _OUTER_ROWS = 100, 5
# A knot is given to this share of the distance to the next, or finer by less than a digit.
_PRECISION = 0.01
# The logarithm of a tied value has endless digits, and the knots' own count adds all that matter.
_PASSES = 4
_GRID = 50  # the fewest points at which the rows about a knot are counted


def quantiles(count: int) -> Floats:
    outer = 0.1 if count == 3 else 0.05 if count < 7 else 0.025
    return np.linspace(outer, 1 - outer, count)


def _rounded(knots: Floats, precision: float) -> tuple[float, ...]:
    """Empty unless they are distinct."""
    gaps = np.diff(knots)
    if not gaps.min() > 0:
        return ()
    nearest = np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps))
    places = (-math.floor(math.log10(gap * precision) + 1e-9) for gap in nearest)
    return tuple(round(k, p) + 0.0 for k, p in zip(knots.tolist(), places, strict=True))


def noisy_knots(variable: Variable, values: Floats) -> tuple[float, ...]:
    """From made-up `values` that are spread as the noisy histograms say."""
    values = values[~np.isnan(values)]
    for among in (values, np.unique(values)) if len(values) else ():
        if knots := _rounded(np.quantile(among, quantiles(variable.knots)), 10 * _PRECISION):
            return knots
    raise _too_few(variable)


def _over(opening: Opening, splines: Sequence[Variable]) -> Total:
    """Puts questions in which a spline's label stands for its argument."""
    expressions = {variable.label: variable.expression for variable in splines}

    def total(question: Message, reply: type[Message], /) -> Totals:
        assert isinstance(question, Histogram)
        binnings = (replace(b, expression=expressions[b.column]) for b in question.binnings)
        return opening.total(Histogram(tuple(binnings)), reply)

    return total


def spline_marginals(opening: Opening) -> dict[str, Marginal]:
    """By label: how each argument is spread that needs knots, and is no column as it stands."""
    variables = opening.spec.formula.variables if opening.spec.formula else ()
    splines = [v for v in variables if v.knots and not v.at and v.expression.op != "column"]
    numeric = {variable.label: False for variable in splines}
    return find_marginals(
        _over(opening, splines), numeric, opening.rows, opening.min_group, passes=_PASSES
    )


def exact_knots(opening: Opening, splines: Sequence[Variable]) -> dict[Variable, tuple[float, ...]]:
    """One round trip. The opening has the marginals, with the `spline_marginals`."""
    total, spreads = _over(opening, splines), _spreads(splines, opening.marginals)
    ranks = {v: _ranks(v.knots, int(spreads[v].counts.sum()), opening.min_group) for v in splines}
    binnings = [Binning(v.label, _grid(spreads[v], ranks[v]), points=True) for v in splines]
    ends = np.cumsum([binning.size for binning in binnings])
    counts = total(Histogram(tuple(binnings)), Sums).whole("counts", int(ends[-1]))
    knots = {}
    for variable, binning, own in zip(splines, binnings, np.split(counts, ends[:-1]), strict=True):
        points = np.array(binning.thresholds)
        values = np.interp(np.arange(len(own) - 1) / 2 - 0.5, np.arange(len(points)), points)
        below, share = np.divmod(ranks[variable], 1)
        low, high = (values[_cells(own[1:], rank)] for rank in (below, below + (share > 0)))
        at_quantiles = _rounded(low + share * (high - low), _PRECISION)
        knots[variable] = at_quantiles or _at_thresholds(spreads[variable], variable.knots)
    return knots


def _spreads(
    splines: Sequence[Variable], found: Mapping[str, Marginal]
) -> dict[Variable, Distribution]:
    spreads = {}
    for variable in splines:
        spread = found[
            variable.expression.name if variable.expression.op == "column" else variable.label
        ]
        if not isinstance(spread, Distribution) or len(spread.thresholds) + 1 < variable.knots:
            raise _too_few(variable)
        spreads[variable] = spread
    return spreads


def _ranks(count: int, rows: int, min_group: int) -> Floats:
    """Each knot's place among the sorted rows, from 0. A group lies at or beyond each outer one."""
    ranks = quantiles(count) * (rows - 1)
    if rows < _SMALL_STUDY:
        ranks[[0, -1]] = _OUTER_ROWS - 1, rows - _OUTER_ROWS
    return np.asarray(ranks.round(9).clip(min_group - 1, rows - min_group))


def _cells(counts: Floats | Integers, ranks: Floats) -> np.typing.NDArray[np.intp]:
    return np.searchsorted(counts.cumsum(), ranks, "right").clip(max=len(counts) - 1)


def _grid(spread: Distribution, ranks: Floats) -> tuple[float, ...]:
    """Round numbers, closely spaced over the cells that hold these ranks."""
    assert spread.limits
    values, reach = spread.values, spread.limits[1] - spread.limits[0]
    # A cell's rows lie between the middles of the cells beside it.
    middles = np.r_[values[0] - reach, values, values[-1] + reach]
    points: set[float] = set()
    for cell in np.unique(_cells(spread.counts, np.r_[np.floor(ranks), np.ceil(ranks)])):
        low, high = middles[cell], middles[cell + 2]
        power = math.floor(math.log10((high - low) / _GRID))
        steps = range(math.floor(low / 10.0**power), math.ceil(high / 10.0**power) + 1)
        points |= {float(middles[cell + 1]), *(float(f"{step}e{power}") for step in steps)}
    return tuple(sorted(points))


def _at_thresholds(spread: Distribution, count: int) -> tuple[float, ...]:
    """Where ties join two quantiles: those of the values that divide the rows into groups."""
    assert spread.limits
    places = sorted({*spread.thresholds, spread.limits[1]})[: max(len(spread.thresholds), count)]
    ranks = np.floor(quantiles(count) * (len(places) - count + 1)).astype(int) + np.arange(count)
    return tuple(places[rank] for rank in ranks)


def _too_few(variable: Variable) -> InputError:
    return InputError(
        f"formula: {variable.label} has too few distinct values, each with a group of rows, for "
        f"{variable.knots} knots. Ask for fewer, give their places, as in rcs(x, c(1, 2, 4)), or "
        "write the column by itself or in C()."
    )
