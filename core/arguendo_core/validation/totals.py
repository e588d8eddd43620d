"""The totals over one set of rows, and the estimates that allow for their noise."""

import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.formats.validation import Estimate, Reason
from arguendo_core.validation.intervals import Measured, drowned, interval

# By name, each line × cell.
Histograms: TypeAlias = Mapping[str, Floats]
# By measure: its value, or why it has none.
Found: TypeAlias = Mapping[str, Measured | Reason]

_DRAWS, _DEFINED = 120, 0.95
_BEYOND_NOISE = ("beyond the model", "not followed", "needs exact sums")


def values(found: Found) -> dict[str, float | None]:
    return {n: float(lot.value) if isinstance(lot, Measured) else None for n, lot in found.items()}


def reasons(found: Mapping[str, Measured | Estimate | Reason]) -> dict[str, Reason]:
    return {name: lot for name, lot in found.items() if isinstance(lot, str)}


@dataclass(frozen=True, eq=False)
class SetTotals:
    """`noise` is the standard deviation on the entries of each histogram, which may be 0."""

    values: dict[str, Floats] = field(default_factory=dict)
    noise: dict[str, float] = field(default_factory=dict)

    def add(self, name: str, total: Floats, noise: float = 0) -> None:
        self.values[name], self.noise[name] = total, noise

    @cached_property
    def _draws(self) -> list[Histograms]:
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
        draws, estimates = [measure(draw) for draw in self._draws], dict[str, Estimate | Reason]()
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


def as_fields(estimates: Mapping[str, Estimate | Reason]) -> dict[str, Any]:
    """Those of a record that has these measures, and `reasons` for the ones that it lacks."""
    given = {name: lot for name, lot in estimates.items() if isinstance(lot, Estimate)}
    return {**given, "reasons": reasons(estimates)}
