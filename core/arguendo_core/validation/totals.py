"""The totals over one set of rows, and the estimates that allow for their noise and design."""

import math
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.formats.validation import Estimate, Reason
from arguendo_core.validation.design import BY_GROUP, ROWS
from arguendo_core.validation.intervals import Measured, drowned, interval, satterthwaite

# By name, each line × cell.
Histograms: TypeAlias = Mapping[str, Floats]
# By measure: its value, or why it has none.
Found: TypeAlias = Mapping[str, Measured | Reason]

_DRAWS, _DEFINED = 120, 0.95
_BEYOND_NOISE = (
    "beyond the model",
    "not followed",
    "entered late",
    "in pieces",
    "needs exact sums",
)
# What a mean weight counts as, so that no light row is lost where a measure rounds a count.
_HEAVY = 1024
_ROUNDING = 1e-9  # of a value: a spread that is no greater is none


def values(found: Found) -> dict[str, float | None]:
    return {n: float(lot.value) if isinstance(lot, Measured) else None for n, lot in found.items()}


def reasons(found: Mapping[str, Measured | Estimate | Reason]) -> dict[str, Reason]:
    return {name: lot for name, lot in found.items() if isinstance(lot, str)}


def jackknife(value: float, again: Sequence[float]) -> Measured:
    """The value with its error, from what it is without each group of people in turn."""
    gaps, groups = np.subtract(again, np.mean(again)), len(again)
    error = math.sqrt(gaps @ gaps * (groups - 1) / groups)
    if error <= _ROUNDING * abs(value):
        return Measured(value)
    squares = (gaps / error) ** 2
    return Measured(
        value, error, freedom=satterthwaite(groups, squares.sum(), float(squares @ squares))
    )


@dataclass(eq=False)
class SetTotals:
    """`noise` is the standard deviation on the entries of each histogram, which may be 0.

    The `values` are weighted, if the rows are. `design` has the other views.
    """

    values: dict[str, Floats] = field(default_factory=dict)
    noise: dict[str, float] = field(default_factory=dict)
    _unweighted: "SetTotals | None" = None
    # By histogram: group × line × cell.
    _by_group: dict[str, Floats] = field(default_factory=dict)
    # The rows in each group and, if they are clustered, the people.
    _sizes: Floats | None = None

    def add(self, name: str, total: Floats, noise: float = 0) -> None:
        """In the order, and under the names, of `design.views`."""
        if name == BY_GROUP:
            self._sizes = total
        elif name.endswith(BY_GROUP) and self._sizes is not None:
            groups = total.reshape(len(total), self._sizes.shape[1], -1).swapaxes(0, 1)
            self._by_group[name := name.removesuffix(BY_GROUP)] = groups
            self.add(name, groups.sum(axis=0))
        elif name.endswith(ROWS):
            self._unweighted = self._unweighted or SetTotals()
            self._unweighted.add(name := name.removesuffix(ROWS), total, noise)
            for weighted in self.values[name], self._by_group.get(name, np.zeros(0)):
                weighted *= 1 if noise else _HEAVY
        else:
            self.values[name], self.noise[name] = total, noise

    @property
    def rows(self) -> "SetTotals":
        """With no weights."""
        return self._unweighted or self

    @property
    def robust(self) -> bool:
        """Whether its intervals are the jackknife's."""
        return self._sizes is not None and (len(self._sizes) > 1 or self.rows is not self)

    @property
    def people_per_row(self) -> float:
        return (
            1
            if self._sizes is None
            else float(self._sizes[-1].sum() / self._sizes[0].sum().clip(1))
        )

    @cached_property
    def by_people(self) -> Histograms:
        """Unweighted, and scaled down as if each person had one row."""
        return {name: lot * self.people_per_row for name, lot in self.rows.values.items()}

    def replicates(self) -> Iterator[Histograms]:
        """The totals without each group that has a row."""
        for group in () if self._sizes is None else np.flatnonzero(self._sizes[0]):
            yield self.values | {
                n: self.values[n] - lot[group] for n, lot in self._by_group.items()
            }

    @cached_property
    def draws(self) -> list[Histograms]:
        """The totals with their noise drawn again. It only sizes intervals, and so is no secret.

        The totals seed it, so that its own error is not the same in every study.
        """
        seed = zlib.crc32(b"".join(total.tobytes() for total in self.values.values()))
        rng, noisy = np.random.default_rng(seed), any(self.noise.values())
        return [
            {name: rng.normal(total, self.noise[name]) for name, total in self.values.items()}
            for _ in range(_DRAWS if noisy else 0)
        ]

    def estimates(self, measure: Callable[[Histograms], Found]) -> dict[str, Estimate | Reason]:
        """Each measure, unless it is undefined or the noise leaves nothing to say of it.

        The draws' own quantiles give a ratio Fieller's interval, which has no ends if many of them
        leave it undefined.
        """
        if self.robust:
            return self._jackknifed(measure)
        draws, estimates = [measure(draw) for draw in self.draws], dict[str, Estimate | Reason]()
        for name, found in measure(self.values).items():
            again = [lot.value for draw in draws if isinstance(lot := draw.get(name), Measured)]
            if not isinstance(found, Measured):
                # Noise could have made up any reason but these.
                estimates[name] = found if not draws or found in _BEYOND_NOISE else "noise"
                continue
            low, middle, high = np.quantile(again or [0], [0.025, 0.5, 0.975], method="weibull")
            if len(again) < _DEFINED * len(draws) or drowned(name, found.value, (high - low) / 2):
                estimates[name] = "noise"
            else:
                estimates[name] = interval(name, found, (middle - low, high - middle))
        return estimates

    def _jackknifed(self, measure: Callable[[Histograms], Found]) -> dict[str, Estimate | Reason]:
        """The ordinary intervals allow for what a sample lacks, as no jackknife can.

        So without weights none is narrower than that of independent rows. Where no group moves a
        figure, or one undoes it, none is narrower than if each person had a single row.
        """
        replicates = [*map(measure, self.replicates())]
        by_people = measure(self.by_people)
        estimates = dict[str, Estimate | Reason]()
        for name, found in measure(self.values).items():
            if not isinstance(found, Measured):
                estimates[name] = found
                continue
            again = [r.value for each in replicates if isinstance(r := each.get(name), Measured)]
            spread = jackknife(found.value, again or [found.value])
            candidates = [spread] * bool(spread.error) + [found] * (self.rows is self)
            if not spread.error or len(again) < len(replicates):
                if not isinstance(floor := by_people.get(name), Measured):
                    estimates[name] = "few rows"
                    continue
                candidates.append(floor)
            each = [interval(name, lot) for lot in candidates]
            low = found.value - max(lot.value - lot.low for lot in each)
            high = found.value + max(lot.high - lot.value for lot in each)
            estimates[name] = interval(name, Measured(found.value, ends=(low, high)))
        return estimates


def as_fields(estimates: Mapping[str, Estimate | Reason]) -> dict[str, Any]:
    """Those of a record that has these measures, and `reasons` for the ones that it lacks."""
    given = {name: lot for name, lot in estimates.items() if isinstance(lot, Estimate)}
    return {**given, "reasons": reasons(estimates)}
