"""The totals over one set of rows, and the estimates that allow for their noise."""

import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.formats.validation import Estimate
from arguendo_core.validation.intervals import Measured, drowned, interval

# By name, each line × cell.
Histograms: TypeAlias = Mapping[str, Floats]
# By measure. One that is undefined is None.
Found: TypeAlias = Mapping[str, Measured | None]

_DRAWS, _DEFINED = 120, 0.95


def values(found: Found) -> dict[str, float | None]:
    return {name: float(lot.value) if lot else None for name, lot in found.items()}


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

    def estimates(self, measure: Callable[[Histograms], Found]) -> dict[str, Estimate]:
        """Those of the measures that are defined, and that the noise leaves something to say of.

        The draws' own quantiles give a ratio Fieller's interval, which has no ends if many of them
        leave it undefined.
        """
        draws, estimates = [measure(draw) for draw in self._draws], {}
        for name, found in measure(self.values).items():
            again = [other.value for draw in draws if (other := draw.get(name))]
            if not found or len(again) < _DEFINED * len(draws):
                continue
            low, middle, high = np.quantile(again or [0], [0.025, 0.5, 0.975], method="weibull")
            if not drowned(name, found.value, (high - low) / 2):
                estimates[name] = interval(name, found, (middle - low, high - middle))
        return estimates
