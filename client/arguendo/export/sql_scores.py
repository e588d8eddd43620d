"""SQL that turns a row's cells into a linear term's distance, and its scores into predictions."""

from collections.abc import Sequence

from arguendo.export.outputs import Outputs
from arguendo.export.sql_cells import DOUBLE, number, string
from arguendo.models.estimates import BOUNDS
from arguendo_core.families.base import FAR, Family
from arguendo_core.model.linear import LinearTerm
from arguendo_core.model.model import RuleModel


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


def days(moment: str) -> str:
    """Days since 1970, from `YYYY-MM-DD hh:mm:ss.ffffff`: the two share no function for dates."""
    year, month, day, hours, minutes = (
        f"CAST(substr({moment}, {start}, {length}) AS INTEGER)"
        for start, length in ((1, 4), (6, 2), (9, 2), (12, 2), (15, 2))
    )
    # Years start in March here, so that a leap day comes last. These divisions drop the remainder.
    years, months = f"({year} - (14 - {month}) / 12)", f"({month} + 9 - ({month} + 9) / 12 * 12)"
    seconds = f"{hours} * 3600 + {minutes} * 60 + CAST(substr({moment}, 18) AS {DOUBLE})"
    return (
        f"{years} * 1461 / 4 - {years} / 100 + {years} / 400\n"
        f"        + (153 * {months} + 2) / 5 + {day} - 719469\n"
        f"        + ({seconds}) / 86400"
    )


def distance(term: LinearTerm, value: str) -> str:
    """As `LinearTerm.distance`."""
    clipped = _clipped(value, term.low, term.high)
    if term.shift is None:
        return f"{clipped} - {number(term.reference)}"
    return f"ln(({clipped} + {number(term.shift)}) / {number(term.reference + term.shift)})"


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
    return columns | {f"probability_{c}": probability(c) for c in classes if asked.probabilities}


def estimate_columns(family: Family, score: str, exposure: str | None) -> dict[str, str]:
    mean = score if family.link == "identity" else exp(score)
    if exposure:
        mean = f"CASE WHEN {exposure} >= 0 THEN {mean} * {exposure} END"
    columns = {"prediction": mean}
    for name, offset in zip(BOUNDS, family.residuals, strict=False):
        columns[name] = f"{mean} + {number(offset)}"
    return columns


def joined(operator: str, left: str, right: str | float) -> str:
    return f"({left} {operator} {right if isinstance(right, str) else number(right)})"


def chance(hazard: str) -> str:
    return f"(CASE WHEN {hazard} > {FAR} THEN 1 ELSE 1 - exp(-{hazard}) END)"
