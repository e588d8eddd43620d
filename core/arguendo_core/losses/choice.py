"""Which loss an outcome has."""

from arguendo_core.data.response import OutcomeKind, Response
from arguendo_core.data.schema import Schema
from arguendo_core.losses.classes import ClassLoss
from arguendo_core.losses.loss import Loss
from arguendo_core.losses.rates import HazardLoss, PoissonLoss
from arguendo_core.losses.squared import SquaredLoss

_LOSSES: dict[OutcomeKind, Loss] = {
    OutcomeKind.NUMBER: SquaredLoss(),
    OutcomeKind.COUNT: PoissonLoss(),
    OutcomeKind.TIME: HazardLoss(),
}


def first_loss(schema: Schema, response: Response | None) -> Loss:
    """Before any scale, dispersion or baseline is known."""
    return _LOSSES[response.outcome] if response else ClassLoss(len(schema.classes))
