"""A row's cells as numbers in PMML, and whether it has them."""

from collections.abc import Iterable
from xml.etree.ElementTree import Element

from arguendo.export.pmml_fields import Fields, apply, every, node
from arguendo_core.data.conditions import Interval


def where_known(values: Iterable[Element], result: Element) -> Element:
    """The result, which is missing if any of the values is."""
    tests = [apply("isNotMissing", value) for value in values if value.tag != "Constant"]
    return apply("if", every(tests), result) if tests else result


def known(column: str, fields: Fields) -> Element:
    return apply("equal", node("FieldRef", field=fields.test(Interval(column))), 1)


def _divided(whole: Element, by: int) -> Element:
    return apply("floor", apply("/", whole, by))


def _digits(packed: Element) -> tuple[Element, Element, Element]:
    """The three parts of `yyyymmdd` or `hhmmss.f`."""
    first, two = _divided(packed, 10_000), _divided(packed, 100)
    return first, apply("-", two, apply("*", first, 100)), apply("-", packed, apply("*", two, 100))


def value(column: str, fields: Fields) -> Element:
    """A known cell as a number: a date in days since 1970."""
    cell, *clock = fields.value(column)
    if not clock:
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
