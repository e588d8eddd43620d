"""What a user asks an export to give, besides the model's own prediction."""

from dataclasses import dataclass, field

from arguendo.models.scaling import Scaling
from arguendo.models.threshold import Threshold


@dataclass(frozen=True)
class Outputs:
    """`times` are those at which to give a risk, by the name of their column.

    Only SQL must be asked for `probabilities`: more columns would break a query built on `*`.
    `site` is the one whose baseline the model has been given.
    """

    threshold: Threshold | None = None
    probabilities: bool = False
    times: dict[str, float] = field(default_factory=dict)
    scaling: Scaling | None = None
    site: str | None = None
