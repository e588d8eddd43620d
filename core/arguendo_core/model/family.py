"""What a score means in a model of a number, a count or a time to an event."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from arguendo_core.data.response import OutcomeKind as OutcomeKind
from arguendo_core.data.response import Response
from arguendo_core.losses.rates import cumulative_hazard

# Of a number's prediction interval, and of a term's confidence interval.
COVERAGE = 0.95
# A logarithm beyond this counts as this, so that no product overflows, here or in a database.
FAR = 300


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

    @property
    def response(self) -> Response:
        return Response(self.outcome, self.event, self.exposure)

    def expected(self, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        """The number, the count for one unit of exposure, or the hazard ratio."""
        return scores if self.outcome is OutcomeKind.NUMBER else np.exp(scores.clip(-FAR, FAR))

    def cumulative_hazard(self, time: float | NDArray[np.float64]) -> NDArray[np.float64]:
        """The baseline's."""
        return cumulative_hazard(self.times, self.hazards, time)

    def risk(self, hazard_ratios: NDArray[np.float64], time: float) -> NDArray[np.float64]:
        """The chance of the event by a time."""
        return -np.expm1(-self.cumulative_hazard(time) * hazard_ratios)
