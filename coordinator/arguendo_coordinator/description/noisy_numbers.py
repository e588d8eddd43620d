"""A number's mean, deviation and quartiles under noise, each with its margin."""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from arguendo_coordinator.runs.federation import Federation
from arguendo_core.arrays import Floats, significant
from arguendo_core.data.schema import Kind
from arguendo_core.formats.description import ColumnFigures, Margins
from arguendo_core.messages.description import CODES, QUARTILES, Moments
from arguendo_core.messages.queries import Binning, Histogram
from arguendo_core.messages.statistics import Sums
from arguendo_core.statistics.look import SEEN, Grid, Look, below
from arguendo_core.statistics.round_numbers import tidy
from arguendo_core.statistics.tails import RUNGS, beyond_limit

# Shares of the budget: of the first look, and of each closer one at the columns that need it.
_FIRST_LOOK, _CLOSER_LOOKS = 0.2, (0.07, 0.04, 0.02)
_CLOSER_NOISES = 25  # a closer look needs the rows to be so many times its noise
_DATES = Grid(16_384, 512)  # around the year 2015
_TINY, _HUGE = Grid(0, 2**-100), Grid(0, 2**30)  # for sizes that the first grid does not reach
_BINS = 5, 60  # the fewest and the most
_KNOWN_NOISES = 4  # the rows with a value must be so many times their noise
_DRAWS = 400
_NO_ROOM = 1e-12  # of the span between the limits: so near the median is at it


def with_points(edges: Floats, values: Sequence[float] | Floats) -> Floats:
    """The edges, and a cell for each of the values alone."""
    return np.unique([*edges, *values, *below(np.array(values, dtype=np.float64))])


def look_at(federation: Federation, names: Sequence[str], part: float = 1) -> dict[str, Look]:
    """A first look at each of these numbers, and closer ones where the study can afford them.

    They spend this `part` of what they would for Table 1.
    """
    grids, looks, budget = {}, dict[str, Look](), federation.mechanism
    for name in names:
        ends = federation.schema.study.column(name)[1].range
        blind = _DATES if federation.schema.by_name[name].kind is Kind.DATE else Grid()
        grids[name] = Grid(sum(ends) / 2, (ends[1] - ends[0]) / 8) if ends else blind
    for share in (part * share for share in (_FIRST_LOOK, *_CLOSER_LOOKS)):
        if not grids or (
            looks and federation.rows < _CLOSER_NOISES * budget.noise(share, len(grids))
        ):
            break
        edges = {name: with_points(grid.edges, CODES) for name, grid in grids.items()}
        binnings = tuple(Binning(name, tuple(cuts.tolist())) for name, cuts in edges.items())
        totals = federation.total(Histogram(binnings, rho=budget.spend(share)), Sums)
        *ends, size = np.cumsum([binning.size for binning in binnings]).tolist()
        for name, counts in zip(edges, np.split(totals.real("counts", size), ends), strict=True):
            look = Look(
                edges[name], counts[1:], totals.noise("counts"), federation.rows - counts[0]
            )
            if look.found or name not in looks:
                looks[name] = look
        grids = {name: grid for name in grids if (grid := _next_grid(looks[name]))}
    return looks


def _next_grid(look: Look) -> Grid | None:
    """For a number that lay beyond the grid, or all but at 0, or crowded into one cell."""
    if look.counts[[0, -1]].max() > SEEN * look.noise:
        return _HUGE
    if not (closer := look.closer()):
        return None
    unreached = abs(closer.centre) < Grid().step <= look.edges[look.edges > 0][0]
    return _TINY if unreached else closer


@dataclass(frozen=True, eq=False)
class NoisyNumber:
    """The sites count its rows in bins, and sum where in its bin each lies.

    `codes` are the bins and the values of a column that showed nothing else. Beyond its limits, so
    many `rungs` below and above only count the rows, to show how its tails fall from the `median`.
    A variance is given only if its margin is under the `rough` one that the look found: if its own
    size decided, those that noise had raised would be the ones told.
    """

    asked: Moments
    codes: Sequence[tuple[int, float]] = ()
    median: float = 0
    rungs: tuple[int, int] = (0, 0)
    rough: float = 0

    @classmethod
    def of(
        cls, name: str, look: Look, declared: tuple[float, float] | None, noise: float
    ) -> Self | None:
        """With as many bins as can be filled beside the `noise` that their counts will have."""
        bins = int(np.clip(1.5 * math.sqrt(max(look.rows, 0) / noise), *_BINS))
        if not look.found:
            return declared and cls(_asked(name, np.linspace(*declared, bins + 1)[1:-1], *declared))
        (low, high), seen, values = look.limits, look.seen, look.edges[1:]
        if len(codes := look.codes):
            asked = _asked(name, with_points(codes, codes), codes[0] - 1, codes[-1] + 1)
            return cls(asked, [(2 * at + 1, code) for at, code in enumerate(codes.tolist())])
        # The bins divide the rows and their distances alike, and so are fine in a long tail too.
        median, distances = look.median, np.abs(look.middles - look.median)
        weights = 1 + distances / (np.average(distances, weights=seen) or 1)
        cuts = look.quantiles(np.linspace(0, 1, bins + 1)[1:-1], weights)
        step = 10.0 ** math.floor(math.log10(np.ptp(cuts) / 100 / bins or abs(median) or 1))
        ties = values[look.points & (seen > seen.sum() / bins)]
        rounded = [significant(cut, 12) for cut in np.round(cuts / step) * step]
        centred = replace(look, edges=look.edges - median)
        rough = centred.least_moment(2) * 1.5
        cuts = with_points(np.array(rounded), ties)
        lower, upper = (_rungs(median, limit, high - low) for limit in (low, high))
        lower = below(lower)
        inside = cuts[(cuts > lower.max(initial=-np.inf)) & (cuts < upper.min(initial=np.inf))]
        asked = _asked(name, np.concatenate([lower, inside, upper]), low, high)
        return cls(asked, median=median, rungs=(len(lower), len(upper)), rough=rough)

    def far_rows(self, counts: Floats) -> float:
        """The most rows that lie beyond either side's last rung, where no distance is known."""
        ends = (float(counts[end]) for end, rungs in zip((0, -1), self.rungs, strict=True) if rungs)
        return max(ends, default=0)

    def summaries(self, counts: Floats, places: Floats, noises: Floats) -> list[ColumnFigures]:
        """From each line's bins, and its `noises`: of a count, and of a sum of places.

        The first line is the study. Each other has the share of a tail that it has of its start.
        """
        # The noise is drawn again only to size the margins, and so is no secret.
        rng = np.random.default_rng(zlib.crc32(counts.tobytes()))
        body = slice(self.rungs[0], counts.shape[1] - self.rungs[1])
        tails = np.zeros((2, len(counts), 3, _DRAWS))
        for tail, sign, rungs in zip(tails, (-1, 1), self.rungs, strict=True):
            if not rungs:
                continue
            edges = sign * (np.array(self.asked.binning.thresholds)[::sign] - self.median)
            outside = edges > _NO_ROOM * self.asked.scale
            own = counts[:, ::sign][:, 1:][:, outside]
            behind = self.asked.scale + sign * (self.median - self.asked.centre)
            drawn = beyond_limit(edges[outside], own[0], behind, noises[0, 0], _DRAWS, rng)
            drawn[1] *= sign
            tail[:] = _shares(own[:, : 1 - rungs], noises[:, 0], rng)[:, None] * drawn
        return [
            self._summary(*line, rng)
            for line in zip(
                counts[:, body], places[:, body], tails.swapaxes(0, 1), noises, strict=True
            )
        ]

    def _summary(
        self,
        counts: Floats,
        places: Floats,
        tails: Floats,
        noises: Floats,
        rng: np.random.Generator,
    ) -> ColumnFigures:
        """Every array has the estimate first, and then the draws. Values count from the median."""
        if counts.sum() < _KNOWN_NOISES * noises[0] * math.sqrt(len(counts)):
            return ColumnFigures()
        counts, places = (
            np.vstack([sums, rng.normal(sums, noise, (_DRAWS, len(sums)))])
            for sums, noise in zip((counts, places), noises, strict=True)
        )
        tails = np.concatenate([np.median(tails, axis=2, keepdims=True), tails], axis=2)
        far_rows, far_sums, far_squares = tails.sum(axis=0)
        ends = self.asked.ends[self.rungs[0] : len(self.asked.ends) - self.rungs[1]]
        rows = counts.sum(axis=1) + far_rows
        middles, halves = ends[:-1] / 2 + ends[1:] / 2 - self.median, np.diff(ends) / 2
        means = (counts @ middles + places @ halves + far_sums) / rows
        # The rows of a bin lie evenly or, if their mean is near one end, thin out from that.
        place = (places[0] * counts[0].clip(0) / (counts[0] ** 2 + noises[1] ** 2)).clip(-1, 1)
        within = np.minimum(halves**2 / 3, (halves * (1 - np.abs(place))) ** 2)
        offsets = middles + halves * place
        squares = counts @ (offsets**2 + within) + (places - counts * place) @ (
            2 * offsets * halves
        )
        variances = (squares + far_squares) / rows - means**2
        guessed = max(counts[0] @ within / rows[0], 0) / 2
        margin = math.hypot(_margin(variances), guessed)

        upto = np.cumsum(np.column_stack([tails[0, 0], counts]), axis=1) / rows[:, None]
        quartiles = np.interp(QUARTILES, np.maximum.accumulate(upto[0]), ends)
        # A quartile may lie anywhere in its bin, since the bin's rows may be tied.
        bins = (upto[:, :, None] < QUARTILES).sum(axis=1) - 1
        first, last = np.quantile(bins, [0.025, 0.975], axis=0, method="nearest")
        if first.min() < 0 or last.max() == len(middles):
            return ColumnFigures()
        reaches = np.maximum(quartiles - ends[first], ends[last + 1] - quartiles)
        lower, middle, upper = map(tidy, quartiles, reaches)
        beside = [significant(reach) for reach in reaches]
        margins = Margins(
            mean=significant(_margin(means)), quartiles=(beside[0], beside[1], beside[2])
        )
        figures = ColumnFigures(
            mean=tidy(self.median + means[0], margins.mean),
            quartiles=(lower, middle, upper),
            margins=margins,
        )
        if margin < self.rough and variances[0] > 0:
            deviation = math.sqrt(variances[0])
            figures.deviation = significant(deviation)
            low, high = np.sqrt(np.clip([variances[0] - margin, variances[0] + margin], 0, None))
            margins.deviation = significant(max(deviation - low, high - deviation))
        else:
            margins.most_deviation = significant(math.sqrt(max(variances[0], 0) + margin))
        return figures


def _rungs(median: float, limit: float, span: float) -> Floats:
    """There are none on a side that has no room for a tail, such as that below many zeros."""
    if abs(limit - median) <= _NO_ROOM * span + 100 * math.ulp(median):
        return np.zeros(0)
    return np.sort(np.append(limit, median + (limit - median) * RUNGS[1:]))


def _shares(counts: Floats, noises: Floats, rng: np.random.Generator) -> Floats:
    """Line × draw: its share of the study's outermost rows that stand out from the noise."""
    outer = np.cumsum(counts[:, ::-1], axis=1)
    widths = np.sqrt(np.arange(1, outer.shape[1] + 1))
    at = int(np.argmax(np.append(outer[0, :-1] > _KNOWN_NOISES * noises[0] * widths[:-1], True)))
    drawn = rng.normal(outer[:, at, None], noises[:, None] * widths[at], (len(counts), _DRAWS))
    shares = (drawn / max(outer[0, at], noises[0])).clip(0, 1)
    shares[0] = 1
    return np.asarray(shares)


def _margin(values: Floats) -> float:
    """Of the first, from the draws that follow it. A long tail needs more than their deviation."""
    return float(np.quantile(np.abs(values[1:] - values[0]), 0.96))


def _asked(name: str, cuts: Floats, low: float, high: float) -> Moments:
    half = (high - low) / 2 or 1
    return Moments(Binning(name, tuple(cuts.tolist())), low / 2 + high / 2, half)
