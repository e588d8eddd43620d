"""A weighted model's coefficients, as a paper would print them."""

from dataclasses import dataclass

import numpy as np

from arguendo.models.effects import Effect, Scale
from arguendo_core import text
from arguendo_core.model.linear import LinearTerm
from arguendo_core.model.model import RuleModel
from arguendo_core.rules.wording import describe_body, describe_threshold


@dataclass(frozen=True)
class Coefficient:
    """The intercept has the number 0. A linear term's effect is for one unit of its `formula`."""

    number: int
    kind: str
    formula: str
    effect: Effect


def _formula(term: LinearTerm, model: RuleModel) -> str:
    def signed(value: float) -> str:
        return f" {'+' if value > 0 else '-'} {text.number(abs(value))}" if value else ""

    column = model.schema.by_name[term.column]
    if term.shift is not None:
        value = f"({column.name}{signed(term.shift)})" if term.shift else column.name
        return f"ln({value} / {term.reference + term.shift:.12g})"
    written = describe_threshold(term.reference, column)
    dated = written != text.number(term.reference)
    return (
        f"days from {written} to {column.name}" if dated else column.name + signed(-term.reference)
    )


def coefficients(model: RuleModel) -> list[Coefficient]:
    scale = Scale(model)
    start = np.add(model.intercepts, model.risk_offsets)
    entries = [("intercept", "intercept", scale.effect(start, model.intercept_errors))]
    entries += [
        ("rule", describe_body(r.rule.body, model.schema), scale.effect(r.weights, r.errors))
        for r in model.rules
    ]
    entries += [
        ("linear", _formula(term, model), scale.effect(term.weights, term.errors))
        for term in model.linear
    ]
    return [Coefficient(number, *entry) for number, entry in enumerate(entries)]
