"""What a model is compared with: another model, or a column that holds a score.

A column is scored as a model with one term, whose value a site works out from the cell.
"""

from dataclasses import replace

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.bits import Mask
from arguendo_core.data.schema import Column, Kind
from arguendo_core.data.table import Numbers, Table
from arguendo_core.families.base import Targets
from arguendo_core.model.linear import LinearTerm
from arguendo_core.model.model import Combination, RuleModel
from arguendo_core.settings.spec import ColumnHolds
from arguendo_core.validation.intervals import FAR, logit

_ANY = 1e300


def stand_in(model: RuleModel, column: str, event: str | None) -> RuleModel:
    """For a column. Of two classes, it rises with the risk of the `event`."""
    schema, classes = model.schema, model.schema.classes
    weights = tuple(float(label == event or len(classes) == 1) for label in classes)
    intercepts = model.intercepts
    if model.family.has_classes:
        intercepts = tuple(np.log(np.clip(model.shares or (0.5, 0.5), 1e-6, 1)).tolist())
    kept = [c for c in schema.columns if c.name == model.family.exposure != column]
    return RuleModel(
        replace(schema, columns=(*kept, Column(column, Kind.NUMBER))),
        (),
        model.default,
        Combination.WEIGHTED,
        intercepts,
        linear=(LinearTerm(column, -_ANY, _ANY, 0, weights),),
        shares=model.shares,
        family=model.family,
    )


def read_together(model: RuleModel, rival: RuleModel) -> RuleModel:
    """A model that predicts nothing, but has all that the two know of how to read a table."""
    own = model.tested_columns()
    added = rival.tested_columns() - own
    columns = [c for c in model.schema.columns if c.name not in added]
    columns += [c for c in rival.schema.columns if c.name in added]
    summaries = [s for s in model.summaries if s.column not in added]
    summaries += [s for s in rival.summaries if s.column in added]
    schema = replace(
        model.schema, columns=tuple(columns), units=rival.schema.units | model.schema.units
    )
    parts = (*model.parts, replace(rival, parts=()), *rival.parts)
    return replace(model, schema=schema, summaries=tuple(summaries), parts=parts)


def as_term(
    model: RuleModel,
    table: Table,
    targets: Targets,
    holds: ColumnHolds,
    centre: float,
    scale: float,
    horizon: float,
) -> Table:
    """The table that a `stand_in` scores. A cell that is missing, or cannot be so, gives NaN.

    Points keep their order, and their tails are drawn in so that bins can tell them apart.
    """
    (term,) = model.linear
    if not isinstance(cells := table.columns.get(term.column), Numbers):
        raise ValueError("a score needs a column of numbers")
    with np.errstate(all="ignore"):
        if holds == "prediction":
            values = _linked(model, cells.values, targets, horizon)
        else:
            values = np.arcsinh((cells.values - centre) / scale) * (1 if holds == "score" else -1)
    return Table(
        {**table.columns, term.column: Numbers(np.asarray(values, np.float64))},
        table.size,
        table.terms,
    )


def has_score(model: RuleModel, table: Table) -> Mask:
    """In the table that `as_term` gave."""
    cells = table.columns[model.linear[0].column]
    assert isinstance(cells, Numbers)
    return np.asarray(~np.isnan(cells.values))


def _linked(model: RuleModel, predictions: Floats, targets: Targets, horizon: float) -> Floats:
    """What must be added to the intercept, for the model to predict these."""
    family, weights = model.family, np.array(model.linear[0].weights)
    if family.has_classes:
        return np.asarray(logit(predictions) - (2 * weights - 1) @ model.intercepts)
    if family.baseline_times:
        hazards = -np.log1p(-predictions) / max(float(family.cumulative_hazard(horizon)), 1e-9)
        scores = np.log(hazards).clip(-FAR, FAR)
    elif family.link == "log":
        scores = np.log(predictions / (targets[1] if family.exposure else 1)).clip(-FAR, FAR)
    else:
        scores = predictions
    return np.asarray(scores - model.intercepts[0])
