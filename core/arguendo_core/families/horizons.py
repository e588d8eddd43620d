"""The times by which people ask for a risk, and at which a published baseline should be exact."""

import math
from typing import Self

from pydantic import BaseModel, ConfigDict, PositiveFloat

from arguendo_core.arrays import significant
from arguendo_core.data.durations import HOURS

# How much an error at each kind of horizon matters, where one at any other time has 1.
_ASKED, _YEARS, _ROUND = 1e9, 1e3, 30.0
_MOST_YEARS, _MOST_ROUND = 60, 20
_DAYS = (30.0, 90.0, 180.0)
_COMMON_YEAR = 365.0


class Horizons(BaseModel):
    """`at` is the time that the run names, and `year` a year in the target's unit, if known."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    at: PositiveFloat | None = None
    year: PositiveFloat | None = None

    @classmethod
    def of(cls, at: float | None, unit: str | None) -> Self:
        return cls(at=at, year=HOURS["years"] / HOURS[unit] if unit else None)

    def between(self, start: float, end: float) -> dict[float, float]:
        """How much each one matters. With no unit, times are taken for days, or else months.

        >>> sorted(Horizons(at=7, year=12).between(0, 25).items(), key=lambda pair: -pair[1])[:4]
        [(7.0, 1000000000.0), (12.0, 1000.0), (24.0, 1000.0), (2.0, 30.0)]
        """
        if not start < end < math.inf:
            return {}

        def multiples(step: float, most: int) -> list[float]:
            if end - start > most * step:
                return []
            numbers = range(math.floor(start / step), math.floor(end / step) + 1)
            return [significant(number * step, 12) for number in numbers]

        day = HOURS["years"] / HOURS["days"]
        year = self.year or (day if end >= _COMMON_YEAR else 12.0)
        unit = 10.0 ** math.floor(math.log10(end - start) - math.log10(_MOST_ROUND))
        ticks = next(filter(None, (multiples(unit * n, _MOST_ROUND) for n in (1, 2, 5, 10))), [])
        years = multiples(year, _MOST_YEARS)
        if year == day:
            ticks, years = [*ticks, *_DAYS], years + multiples(_COMMON_YEAR, _MOST_YEARS)
        found = dict.fromkeys(ticks, _ROUND) | dict.fromkeys(years, _YEARS)
        found |= {self.at: _ASKED} if self.at else {}
        return {time: weight for time, weight in found.items() if start < time <= end}
