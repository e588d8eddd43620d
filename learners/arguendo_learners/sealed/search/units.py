"""From the scores of a loss to a model that reads in the target's own units."""

import math
from collections.abc import Sequence
from dataclasses import replace

from arguendo_core.data.response import Response
from arguendo_core.data.schema import Schema
from arguendo_core.losses.loss import Loss
from arguendo_core.losses.rates import HazardLoss, PoissonLoss
from arguendo_core.losses.squared import SquaredLoss
from arguendo_core.model.family import Family
from arguendo_core.model.model import RuleModel

_DIGITS = 5


def in_own_units(
    model: RuleModel,
    schema: Schema,
    loss: Loss,
    response: Response,
    residuals: Sequence[float] = (),
) -> RuleModel:
    """The model's weights, and the ends of its interval, come in the units of the loss's scores.

    The `schema` is the run's, with any exposure.
    """
    unit, (intercept,) = loss.unit if isinstance(loss, SquaredLoss) else 1.0, model.intercepts

    def scaled(numbers: Sequence[float], factor: float = unit) -> tuple[float, ...]:
        return tuple(float(f"{number * factor:.{_DIGITS}g}") + 0.0 for number in numbers)

    family = Family(response.outcome, scaled(residuals), event=response.event)
    errors = scaled(model.intercept_errors)
    match loss:
        case SquaredLoss():
            decimals = _DIGITS - math.floor(math.log10(unit))
            intercept = round(loss.centre + intercept * unit, decimals)
        case PoissonLoss():
            exposure = response.exposure_in(schema)
            name = exposure.name if exposure else ""
            family = replace(family, exposure=name, dispersion=round(loss.dispersion, 3))
            intercept = round(intercept + math.log(loss.rate), _DIGITS)
        case HazardLoss():
            hazards = scaled(loss.hazards, math.exp(intercept))
            family, intercept, errors = replace(family, times=loss.times, hazards=hazards), 0.0, ()
    if effects := model.site_effects:
        baselines = tuple(replace(b, offsets=scaled(b.offsets)) for b in effects.baselines)
        effects = replace(effects, spread=scaled([effects.spread])[0], baselines=baselines)
    return replace(
        model,
        schema=schema,
        family=family,
        shares=(),
        intercepts=(intercept + 0.0,),
        intercept_errors=errors,
        site_effects=effects,
        rules=tuple(
            replace(rated, weights=scaled(rated.weights), errors=scaled(rated.errors))
            for rated in model.rules
        ),
        linear=tuple(
            replace(
                t, weights=scaled(t.weights), missing=scaled(t.missing), errors=scaled(t.errors)
            )
            for t in model.linear
        ),
    )
