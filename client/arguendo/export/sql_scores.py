"""SQL that turns a row's cells into a linear term's distance, and its scores into predictions."""

import math
from collections.abc import Sequence

from arguendo.export.outputs import Outputs
from arguendo.export.sql_cells import DOUBLE, number, string
from arguendo.export.sql_expressions import Value, product
from arguendo.models.estimates import BOUNDS
from arguendo.models.scaling import PARTS
from arguendo_core.families.base import FAR, Family
from arguendo_core.model.formula import FARTHEST
from arguendo_core.model.linear import LinearTerm
from arguendo_core.model.model import RuleModel

_NOTHING = 1e-300  # what a term adds to a score is taken as 0 below this, before it can underflow


def double(value: float) -> str:
    return f"CAST({number(value)} AS {DOUBLE})"


def _clipped(value: str, low: float, high: float) -> str:
    """The two have different names for the lesser of two numbers. NULL stays NULL."""
    return (
        f"CASE WHEN {value} < {number(low)} THEN {double(low)}"
        f" WHEN {value} > {number(high)} THEN {double(high)} ELSE {value} END"
    )


def exp(value: str) -> str:
    """PostgreSQL stops at an underflow as well as at an overflow."""
    return f"exp({_clipped(value, -FAR, FAR)})"


def distance(term: LinearTerm, value: str) -> str:
    """As `LinearTerm.distance`."""
    clipped = _clipped(value, term.low, term.high)
    if term.shift is None:
        return f"{clipped} - {number(term.reference)}"
    return f"ln(({clipped} + {number(term.shift)}) / {number(term.reference + term.shift)})"


def weighed(term: Value, weight: float) -> str:
    """What a formula's column adds to a score, as in `Design.add_to`."""
    added, size, branches = f"{number(weight)} * {term}", abs(weight), ""
    if term.most * size > FARTHEST:
        farthest = number(math.copysign(FARTHEST, weight))
        branches += f"WHEN abs({term}) > {number(FARTHEST / size)} THEN {farthest} * sign({term}) "
    if term.least * size == 0:
        branches += f"WHEN abs({term}) < {_NOTHING / size:.0e} THEN 0 "
    return f"CASE {branches}ELSE {added} END" if branches else added


def _among(scores: Sequence[str], classes: Sequence[str], select: str) -> str:
    entries = enumerate(zip(scores, classes, strict=True), 1)
    rows = ",\n      ".join(f"({score}, {at}, {string(label)})" for at, (score, label) in entries)
    table = f"WITH classes (score, place, name) AS (VALUES\n      {rows}\n    )"
    return f"(\n    {table}\n    {select}\n  )"


def class_columns(model: RuleModel, scores: Sequence[str], asked: Outputs) -> dict[str, str]:
    classes = model.schema.classes
    offsets = zip(scores, model.risk_offsets, strict=True)
    risks = [f"({score} + {number(offset)})" if offset else score for score, offset in offsets]

    def probability(label: str) -> str:
        odds = exp(f"score - {risks[classes.index(label)]}")
        return _among(risks, classes, f"SELECT 1 / sum({odds}) FROM classes")

    def highest(ranks: Sequence[str], where: str = "") -> str:
        return _among(
            ranks, classes, f"SELECT name FROM classes {where}ORDER BY score DESC, place LIMIT 1"
        )

    columns = {"prediction": highest(scores)}
    if threshold := asked.threshold:
        others = highest(risks, f"WHERE place <> {classes.index(threshold.label) + 1} ")
        columns["prediction"] = (
            f"CASE WHEN {probability(threshold.label)} >= {number(threshold.least)}"
            f" THEN {string(threshold.label)} ELSE {others} END"
        )
    columns |= {f"probability_{c}": probability(c) for c in classes if asked.probabilities}
    if scaling := asked.scaling:
        added = (
            f"{number(own)} * {s}" for own, s in zip(scaling.by_class.tolist(), scores, strict=True)
        )
        columns["score"] = " + ".join([number(scaling.offset), *added])
    return columns


def reason(costs: Sequence[str], causes: Sequence[str], rank: int) -> str:
    """The cause whose cost has this rank, from 0. NULL if that cost is none."""
    parts = [f"floor({cost} * {PARTS} + 0.5)" for cost in costs]
    order = f"ORDER BY score DESC, place LIMIT 1 OFFSET {rank}"
    return _among(parts, causes, f"SELECT name FROM classes WHERE score > 0 {order}")


def estimate_columns(family: Family, mean: str, exposure: str | None) -> dict[str, str]:
    if exposure:
        mean = f"CASE WHEN {exposure} >= 0 THEN {product(mean, exposure)} END"
    columns = {"prediction": mean}
    for name, offset in zip(BOUNDS, family.residuals, strict=False):
        columns[name] = f"{mean} + {number(offset)}"
    return columns


def joined(operator: str, left: str, right: str | float) -> str:
    return f"({left} {operator} {right if isinstance(right, str) else number(right)})"


def chance(hazard: str) -> str:
    return f"(CASE WHEN {hazard} > {FAR} THEN 1 ELSE 1 - exp(-{hazard}) END)"
