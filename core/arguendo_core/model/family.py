"""What a score means in a model of a number, a count or a time to an event."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

# Of a number's prediction interval, and of a term's confidence interval.
COVERAGE = 0.95
# A logarithm beyond this counts as this, so that no product overflows, here or in a database.
FAR = 300


class OutcomeKind(StrEnum):
    CLASS = "class"
    NUMBER = "number"
    COUNT = "count"
    TIME = "time"


@dataclass(frozen=True)
class Family:
    """How a row's one score becomes a prediction. Each outcome uses its own fields.

    A number is its score. `residuals` are the two offsets from it that bound `COVERAGE` of rows.

    A count's mean is exp(score), times its `exposure` if it has one, which is a column of the
    schema. Its variance is `dispersion` × the mean.

    A time's hazard ratio is exp(score). The baseline hazard is `hazards[i]` up to `times[i]`, from
    the time before or from 0. The last is taken to go on. `event` names the event's column.
    """

    outcome: OutcomeKind
    residuals: tuple[float, ...] = ()
    exposure: str = ""
    dispersion: float | None = None
    event: str = ""
    times: tuple[float, ...] = ()
    hazards: tuple[float, ...] = ()

    def expected(self, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        """The number, the count for one unit of exposure, or the hazard ratio."""
        return scores if self.outcome is OutcomeKind.NUMBER else np.exp(scores.clip(-FAR, FAR))

    def cumulative_hazard(self, time: float | NDArray[np.float64]) -> NDArray[np.float64]:
        """The baseline's."""
        ends = np.array([0.0, *self.times])
        totals = np.concatenate([[0.0], np.cumsum(np.diff(ends) * self.hazards)])
        beyond = np.maximum(time - ends[-1], 0) * self.hazards[-1]
        return np.asarray(np.interp(time, ends, totals) + beyond)

    def risk(self, hazard_ratios: NDArray[np.float64], time: float) -> NDArray[np.float64]:
        """The chance of the event by a time."""
        return -np.expm1(-self.cumulative_hazard(time) * hazard_ratios)
