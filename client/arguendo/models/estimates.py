"""A model's predictions of a number, a count or a time to an event."""

import logging
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from arguendo_core import text
from arguendo_core.data.table import Numbers, Table
from arguendo_core.families.base import Family
from arguendo_core.model.model import RuleModel

log = logging.getLogger("arguendo.models.predicting")

BOUNDS = ("prediction_low", "prediction_high")


def expected(model: RuleModel, table: Table) -> NDArray[np.float64]:
    """The number, the count or the hazard ratio. NaN where an exposure is missing or below 0."""
    values = model.family.expected(model.scores(table)[0])
    if not model.family.exposure:
        return values
    exposures = table.columns[model.family.exposure]
    assert isinstance(exposures, Numbers)
    if unknown := int((~(exposures.values >= 0)).sum()):
        log.warning(
            "no count is predicted where %r is missing or below 0 (%s).",
            *(model.family.exposure, text.count(unknown, "row")),
        )
    return np.where(exposures.values >= 0, values * exposures.values, np.nan)


def interval(family: Family, means: NDArray[np.float64]) -> dict[str, NDArray[np.float64]]:
    """The ends of each mean's prediction interval, by column name. Empty if it is not known."""
    return dict(zip(BOUNDS, family.interval(means), strict=False))


def estimates(
    model: RuleModel, table: Table, times: Mapping[str, float]
) -> dict[str, NDArray[np.float64]]:
    """The columns that `predict` writes, by name."""
    means = expected(model, table)
    ratios = model.ratios(table) if times else means
    risks = {name: np.asarray(model.risk(ratios, time), np.float64) for name, time in times.items()}
    return {"prediction": means, **interval(model.family, means), **risks}
