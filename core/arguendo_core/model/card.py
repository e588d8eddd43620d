"""What makes a weighted model of rules a card of points."""

from pydantic import BaseModel, ConfigDict, NonNegativeFloat, PositiveFloat

MOST_CONDITIONS = 20
FULL_MODEL_FILE = "full-model.json"  # beside a card: the model that it was made from


class Card(BaseModel):
    """Each rule is worth so many `points`, and each point adds a `step` to the event's score.

    The score of a total has a standard error of `error` at the `centre`, and each point away from
    that adds `step_error` in quadrature. `spread` is the standard deviation of the rows' totals.
    For a time, the card gives the risk by the time `at`.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    points: tuple[int, ...]
    step: NonNegativeFloat
    centre: float
    error: NonNegativeFloat
    step_error: NonNegativeFloat
    spread: PositiveFloat | None = None
    at: PositiveFloat | None = None
