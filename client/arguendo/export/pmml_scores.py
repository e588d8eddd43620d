"""PMML fields that add up a weighted model's terms."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from arguendo.export.pmml_fields import Fields, apply, constant, node
from arguendo_core.data.conditions import Interval
from arguendo_core.data.schema import Kind, Schema
from arguendo_core.families.base import FAR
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


def known(column: str, fields: Fields) -> Element:
    return apply("equal", node("FieldRef", field=fields.test(Interval(column))), 1)


def _divided(whole: Element, by: int) -> Element:
    return apply("floor", apply("/", whole, by))


def _digits(packed: Element) -> tuple[Element, Element, Element]:
    """The three parts of `yyyymmdd` or `hhmmss.f`."""
    first, two = _divided(packed, 10_000), _divided(packed, 100)
    return first, apply("-", two, apply("*", first, 100)), apply("-", packed, apply("*", two, 100))


def value(column: str, schema: Schema, fields: Fields) -> Element:
    """A known cell as a number: a date in days since 1970."""
    cell, *clock = fields.value(column)
    if schema.by_name[column].kind is not Kind.DATE:
        return cell
    (year, month, day), (hours, minutes, seconds) = _digits(cell), _digits(clock[0])
    # Years start in March here, so that a leap day comes last.
    early = _divided(apply("-", 14, month), 12)
    years, months = apply("-", year, early), apply("sum", month, apply("*", early, 12), -3)
    time = apply("sum", apply("*", hours, 3600), apply("*", minutes, 60), seconds)
    leaps = apply("-", _divided(years, 400), _divided(years, 100))
    start = _divided(apply("+", apply("*", months, 153), 2), 5)
    whole = apply("sum", _divided(apply("*", years, 1461), 4), leaps, start, day, -719_469)
    return apply("+", whole, apply("/", time, 86_400))


def _distance(term: LinearTerm, schema: Schema, fields: Fields) -> Element:
    """As `LinearTerm.distance`, but 0 for a missing value."""
    clipped = _clipped(value(term.column, schema, fields), term.low, term.high)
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
        distance = _distance(linear, model.schema, fields)
        factors.append((fields.add(f"term {number}", distance), linear.weights))
        if linear.missing:
            factors.append((apply("if", known(linear.column, fields), 0, 1), linear.missing))
    for index, label in enumerate(model.schema.classes):
        terms = [
            apply("*", factor, weights[index]) for factor, weights in factors if weights[index]
        ]
        score = constant(model.intercepts[index])
        for count, term in enumerate(terms, 1):
            score = apply("+", score, term)
            if count % 30 == 0 and count < len(terms):  # a parser limits how deep elements nest
                score = fields.add(f"score of {label} after {count} weights", score)
        yield fields.add(f"score of {label}", score)
