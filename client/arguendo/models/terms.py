"""A weighted model's coefficients, as a paper would print them."""

from dataclasses import dataclass, replace

import numpy as np

from arguendo.models.effects import Effect, Scale, figure
from arguendo.models.equation import expressions
from arguendo_core import text
from arguendo_core.arrays import significant
from arguendo_core.model.linear import LinearTerm
from arguendo_core.model.model import RuleModel
from arguendo_core.rules.wording import describe_body, describe_threshold


@dataclass(frozen=True)
class Coefficient:
    """The intercept has the number 0. A linear term's effect is for one unit of its `formula`.

    `limits` says what a linear term does with a value that is far out, or missing. The
    `expression` is what it multiplies, in R, and `sandwich` has any robust errors beside its own.
    """

    number: int
    kind: str
    formula: str
    effect: Effect
    limits: str = ""
    expression: str = ""
    sandwich: tuple[float, ...] = ()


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


def _limits(term: LinearTerm, model: RuleModel, scale: Scale) -> str:
    column = model.schema.by_name[term.column]
    low, high = (describe_threshold(limit, column) for limit in (term.low, term.high))
    added = scale.effect(term.missing).values if term.missing else (0,)
    gap = ", ".join(figure(value, 4) for value in added)
    return f"{column.name} is kept within {low} to {high}; if missing, the term adds {gap}"


def coefficients(model: RuleModel) -> list[Coefficient]:
    scale = Scale(model)
    start = scale.effect(np.add(model.intercepts, model.risk_offsets), model.intercept_errors)
    found = [Coefficient(0, "intercept", "intercept", start)]
    for rated in model.rules:
        body = describe_body(rated.rule.body, model.schema)
        found.append(
            Coefficient(len(found), "rule", body, scale.effect(rated.weights, rated.errors))
        )
    for term in model.linear:
        effect, limits = scale.effect(term.weights, term.errors), _limits(term, model, scale)
        found.append(Coefficient(len(found), "linear", _formula(term, model), effect, limits))
    for column in model.formula.columns if model.formula else ():
        effect = scale.effect(column.weights, column.errors)
        found.append(Coefficient(len(found), "formula", column.name, effect))
    found = [replace(c, expression=e) for c, e in zip(found, expressions(model), strict=True)]
    if (sandwich := model.covariances(sandwich=True)) is not None:
        errors = scale.factor * np.sqrt(sandwich.diagonal()).reshape(len(found), -1)
        for at in range(not model.intercept_errors, len(found)):
            found[at] = replace(found[at], sandwich=tuple(map(significant, errors[at].tolist())))
    return found
