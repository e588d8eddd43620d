"""The times that a user asks for, in the unit of a model."""

import logging
import math
from collections.abc import Sequence
from datetime import timedelta
from typing import TypeAlias

import numpy as np

from arguendo_core import text
from arguendo_core.arrays import significant
from arguendo_core.data import durations, headings
from arguendo_core.errors import InputError
from arguendo_core.model.model import RuleModel

log = logging.getLogger("arguendo.models.predicting")

# A number in the target's own unit, or a length of time such as "5 years".
Time: TypeAlias = float | str | timedelta | np.timedelta64


def parsed(time: Time) -> tuple[float, str | None]:
    """Its amount, and its unit if it has one."""
    if isinstance(time, timedelta):
        return time / timedelta(days=1), "days"
    try:
        if isinstance(time, np.timedelta64):
            return float(time / np.timedelta64(1, "D")), "days"
        return (isinstance(time, str) and durations.span(time)) or (float(time), None)
    except (TypeError, ValueError):
        raise InputError(
            f"--at takes a number, or one with a unit as in 90d, 6mo or 5y, not {time!r}."
        ) from None


def in_unit(time: Time, unit: str | None, target: str) -> float:
    """`unit` is the target's, if it has one."""
    amount, own = parsed(time)
    if not 0 <= amount < math.inf:
        raise InputError(f"a time is 0 or more, in the units of {target!r}, not {amount:g}.")
    if own is None or own == unit:
        return amount
    if unit is None:
        raise InputError(
            f"{target!r} has no stated unit, so {text.number(amount)} {own} cannot be converted. "
            "Give --at as a plain number, or learn the model with a study schema that has, say, "
            f'unit = "days" under {headings.section(target)}.'
        )
    return significant(amount * durations.HOURS[own] / durations.HOURS[unit], 12)


def of_model(model: RuleModel, asked: Sequence[Time]) -> dict[str, float]:
    """The times at which to give a risk, by the name of their column. A card has its own."""
    asked = asked or ([model.card.at] if model.card and model.card.at else [])
    if not asked:
        return {}
    if not model.family.baseline_times:
        raise InputError(
            f"a risk by some time needs a model of a time to an event, and this one predicts a "
            f"{model.family.name}. Leave out --at, or learn the model with --outcome time."
        )
    schema, times = model.schema, {}
    for time in asked:
        amount, own = parsed(time)
        name = f"risk_at_{text.number(amount)}" + (f"_{own}" if own else "")
        times[name] = in_unit(time, schema.units.get(schema.target), schema.target)
    latest, end = max(times.values()), schema.time(model.family.baseline_times[-1])
    if latest > model.last_time:
        raise InputError(
            f"the model gives no risk by {schema.time(latest)}: too few of its rows were followed "
            f"beyond {end}. Ask for that time, or an earlier one."
        )
    if latest > model.family.baseline_times[-1]:
        log.warning(
            "an earlier release stored this model, and its baseline ends at %s. A later risk "
            "assumes that the hazard goes on, and may be far too high. Refit the model.",
            end,
        )
    return times


def horizon(model: RuleModel, at: Time | None) -> float | None:
    """The time by which a model's risks are to be judged, if one is asked for or a card has one."""
    target = model.schema.target
    if at is None:
        return model.card.at if model.card else None
    return in_unit(at, model.schema.units.get(target), target)
