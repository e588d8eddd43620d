"""PMML fields that add up a weighted model's terms."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from arguendo.export.pmml_expressions import PmmlExpressions
from arguendo.export.pmml_fields import Fields, apply, constant, node
from arguendo.export.pmml_values import known, value
from arguendo_core.families.base import FAR
from arguendo_core.model.formula import FARTHEST
from arguendo_core.model.linear import LinearTerm
from arguendo_core.model.model import RuleModel
from arguendo_core.rules.rule import Body, Conjunction, Remainder


def flags(body: Body, fields: Fields) -> tuple[list[str], list[list[str]]]:
    """The fields that must all be 1, and for each exception those that must not all be."""
    base, exceptions = (body.base, body.exceptions) if isinstance(body, Remainder) else (body, ())
    assert isinstance(base, Conjunction)
    first, *others = (list(map(fields.test, part.conditions)) for part in (base, *exceptions))
    return first, others


def _clipped(value: Element, low: float, high: float) -> Element:
    return apply("min", apply("max", value, low), high)


def exp(value: Element) -> Element:
    return apply("exp", _clipped(value, -FAR, FAR))


def _distance(term: LinearTerm, fields: Fields) -> Element:
    """As `LinearTerm.distance`, but 0 for a missing value."""
    clipped = _clipped(value(term.column, fields), term.low, term.high)
    if term.shift is None:
        distance = apply("-", clipped, term.reference)
    else:
        ratio = apply("/", apply("+", clipped, term.shift), term.reference + term.shift)
        distance = apply("ln", ratio)
    return apply("if", known(term.column, fields), distance, 0)


def _product(factors: list[Element]) -> Element:
    return apply("product", *factors) if len(factors) > 1 else next(iter(factors), constant(1))


def scores_of(model: RuleModel, fields: Fields) -> Iterator[Element]:
    """A regression table leaves the order of its additions to the scorer, so they are made here."""
    factors: list[tuple[Element, tuple[float, ...]]] = []
    for number, rated in enumerate(model.rules, 1):
        required, exceptions = flags(rated.rule.body, fields)
        base, *others = ([node("FieldRef", field=n) for n in p] for p in (required, *exceptions))
        unless = [apply("-", 1, _product(exception)) for exception in others]
        factors.append((fields.add(f"rule {number}", _product(base + unless)), rated.weights))
    for number, linear in enumerate(model.linear, len(model.rules) + 1):
        distance = _distance(linear, fields)
        factors.append((fields.add(f"term {number}", distance), linear.weights))
        if linear.missing:
            factors.append((apply("if", known(linear.column, fields), 0, 1), linear.missing))
    expressions = PmmlExpressions(fields)
    columns = [
        (fields.add(f"term {column.name}", expressions.value(column.expression)), column.weights)
        for column in (model.formula.columns if model.formula else ())
    ]
    fields.require([apply("isNotMissing", column) for column, _ in columns])
    for index, label in enumerate(model.schema.classes):
        terms = [
            apply("*", factor, weights[index]) for factor, weights in factors if weights[index]
        ]
        terms += [
            _clipped(apply("*", column, weights[index]), -FARTHEST, FARTHEST)
            for column, weights in columns
            if weights[index]
        ]
        score = constant(model.intercepts[index])
        for count, term in enumerate(terms, 1):
            score = apply("+", score, term)
            if count % 30 == 0 and count < len(terms):  # a parser limits how deep elements nest
                score = fields.add(f"score of {label} after {count} weights", score)
        yield fields.add(f"score of {label}", score)
