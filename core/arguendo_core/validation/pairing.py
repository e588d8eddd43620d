"""The difference between two models' measures on the same rows, with a paired interval.

With exact sums, both are summed by the same groups of people, and the difference is jackknifed.

Under noise no group could be seen. Each measure's slopes by the noisy totals then go to the sites,
where they give each row's influence on both sides, whose products show how the two move together.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.formats.validation import Estimate
from arguendo_core.validation.histogram import Histogram
from arguendo_core.validation.intervals import IN_UNITS, Measured, Z, estimate, student
from arguendo_core.validation.measures import Measures
from arguendo_core.validation.plan import Pairing, Pilot
from arguendo_core.validation.totals import Found, SetTotals, jackknife

_STEP = 0.01  # of a row, by which a slope is measured
_DIGITS = 4


def _varied(measures: Measures, rows: Floats, pilot: Pilot) -> dict[str, Histogram]:
    """The histograms of both passes that the measures are functions of."""
    made = measures.histograms(rows, None) if measures.pilot_share else {}
    made |= measures.histograms(rows, pilot)
    return {name: lot for name, lot in made.items() if not (lot.steady or "/" in name)}


def products(
    sides: Sequence[Measures], rows: Sequence[Floats], pilot: Pilot, pairing: Pairing
) -> Histogram:
    """At a site: each measure's product of a row's two influences, then their squared gap."""
    influences = []
    for *side, slopes in zip(sides, rows, (pilot, pairing.pilot), pairing.slopes, strict=True):
        found, rest = np.zeros((len(pairing.limits), rows[0].shape[1])), np.array(slopes)
        for lot in _varied(*side).values():  # type: ignore[arg-type]
            for cells, parts in zip(lot.cells, lot.parts(), strict=True):
                line, rest = np.hsplit(rest, [lot.size])
                found += line.reshape(len(found), lot.size)[:, cells] * parts
        influences.append(found)
    own, other = influences
    both = np.array([own * other, (own - other) ** 2]) / np.array(pairing.limits)[:, None]
    return Histogram.sums(np.vstack(list(both)), 1)


class Side:
    """The `names` of one model's measures, as functions of its totals over one set of rows."""

    def __init__(self, measures: Measures, totals: SetTotals, names: Sequence[str]) -> None:
        self._measures, self._totals, self._names = measures, totals, names
        self._measure = measures.measurer(totals)
        self.values = self._read(self._measure(totals.values))

    def _read(self, found: Found) -> Floats:
        lots = map(found.get, self._names)
        return np.array([lot.value if isinstance(lot, Measured) else math.nan for lot in lots])

    def again(self) -> Floats:
        """Measure × replicate: with the noise drawn again, or else without each group."""
        replicates = self._totals.draws or self._totals.replicates()
        return np.array([self._read(self._measure(lot)) for lot in replicates]).T

    def slopes(self, pilot: Pilot) -> list[list[float]]:
        """Measure × entry."""
        values, slopes = self._totals.values, []
        for name in _varied(self._measures, self._measures.no_rows(), pilot):
            for cell in np.ndindex(values[name].shape):
                moved = values[name].copy()
                moved[cell] += _STEP
                slopes.append(self._read(self._measure(values | {name: moved})) - self.values)
        lines = np.nan_to_num(np.transpose(slopes) / _STEP, posinf=0, neginf=0).tolist()
        return [[float(f"{slope:.{_DIGITS}e}") for slope in line] for line in lines]


def jackknifed(names: Sequence[str], own: Side, other: Side) -> Iterator[Estimate | None]:
    """None where a measure rests on one group."""
    gaps = own.values - other.values
    for name, gap, again in zip(names, gaps, own.again() - other.again(), strict=True):
        if len(again) < 2 or np.isnan([gap, *again]).any():
            yield None
            continue
        found = jackknife(gap, again)
        margin = found.error * student(found.freedom)
        yield estimate(gap, gap - margin, gap + margin, name in IN_UNITS)


def limit(own: Estimate, other: Estimate, rows: float, noise: float) -> float:
    """For a row's product: midway, in logarithms, from a typical one to one that noise would swamp.

    `noise` is that on a count. Clipping can only make the two sides seem less alike.
    """
    variance = (own.high - own.low) * (other.high - other.low) / (2 * Z) ** 2
    return max(float(f"{variance / math.sqrt(max(rows * noise, 1)):.{_DIGITS}e}"), 1e-300)


def under_noise(
    name: str, own: Estimate, other: Estimate, draws: Floats, sums: Floats, noise: float
) -> Estimate:
    """From the difference's `draws`, and the `sums` of the `products`, which have this `noise`.

    The sides' own margins allow for noise, bins and clipping. Only what sampling gives them in
    common is taken out, and never so much that less than the difference's own variance is left.
    """
    shared, apart = sums
    margins = np.array(
        [
            [own.value - own.low, other.high - other.value],
            [own.high - own.value, other.value - other.low],
        ]
    )
    least = np.nanvar(draws) + max(apart, 0) + noise
    variances = np.maximum((margins**2).sum(axis=1) / Z**2 - 2 * (shared - noise), least)
    below, above = np.minimum(Z * np.sqrt(variances), margins.sum(axis=1))
    gap = own.value - other.value
    return estimate(gap, gap - below, gap + above, name in IN_UNITS)
