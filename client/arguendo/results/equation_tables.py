"""All that it takes to work out a model's predictions: its equation, and any baseline."""

import math
from collections.abc import Iterator

import numpy as np

from arguendo.models.effects import Scale
from arguendo.models.equation import Writer
from arguendo.models.terms import coefficients
from arguendo.results.sheets import Record
from arguendo_core.model.model import RuleModel
from arguendo_core.rules import wording


def equation(model: RuleModel) -> Iterator[Record]:
    from arguendo.export.r_inputs import preparation  # the exports load pandas

    for line in preparation(model):
        yield {"kind": line.kind, "term": line.name, "expression": line.code}
    for part in model.every_part:
        for record in (*_coefficients(part), *_constants(part)):
            yield {"cause": part.family.cause, **record}


def _coefficients(model: RuleModel) -> Iterator[Record]:
    terms = coefficients(model)
    for at, name in enumerate(Scale(model).names):
        for term in terms:
            yield {
                "class": name if model.family.has_classes else None,
                "kind": term.kind,
                "term": term.formula if term.number else "(Intercept)",
                "coefficient": term.effect.values[at],
                "standard_error": term.effect.errors[at] if term.effect.errors else None,
                "sandwich_standard_error": term.sandwich[at] if term.sandwich else None,
                "expression": term.expression,
            }
        for slope in model.linear:
            if slope.missing:
                yield {
                    "class": name if model.family.has_classes else None,
                    "kind": "rule",
                    "term": f"{slope.column} is missing",
                    "coefficient": Scale(model).effect(slope.missing).values[at],
                    "expression": f"is.na({Writer.name(slope.column)})",
                }
    if exposure := model.family.exposure:
        logged = f"log({Writer.name(exposure)})"
        yield {
            "kind": "offset",
            "term": f"offset({logged})",
            "coefficient": 1,
            "expression": logged,
        }


def _constants(model: RuleModel) -> Iterator[Record]:
    """The expressions hold these already. Here they are for a reader to quote."""
    for slope in model.linear:
        for kind, value in ("lower limit", slope.low), ("upper limit", slope.high):
            yield {"kind": kind, "term": slope.column, "value": value}
        yield {"kind": "reference", "term": slope.column, "value": slope.reference}
    if model.formula:
        for variable in model.formula.variables:
            for knot in variable.knots:
                yield {"kind": "knot", "term": variable.label, "value": knot}
        for name, usual in model.formula.case.items():
            column = model.schema.by_name[name]
            written = wording.spelling(usual, column) if isinstance(usual, str) else usual
            yield {"kind": "reference", "term": name, "value": written}


def baseline(model: RuleModel) -> Iterator[Record]:
    for family in (part.family for part in model.every_part if part.family.baseline_times):
        times = [0.0, *family.baseline_times]
        for time, hazard in zip(times, family.cumulative_hazard(np.array(times)), strict=True):
            figures = {"cumulative_hazard": hazard, "survival": math.exp(-hazard)}
            yield {
                "cause": family.cause,
                "time": time,
                **{n: float(f"{v:.14g}") for n, v in figures.items()},
            }
