"""From an `Expression` as it was written to the few operations that are worked out and exported."""

import math
from collections.abc import Callable, Mapping
from datetime import date

from arguendo_core import text
from arguendo_core.data.expression import COMPARISONS, Expression, apply, negated, number
from arguendo_core.data.printing import printed
from arguendo_core.errors import InputError

# Worked-out numbers that agree so closely are equal: in doubles, 64 / 1.6 ** 2 is just under 25.
TOLERANCE = 1e-10

_SHORTHANDS: Mapping[str, Callable[..., Expression]] = {
    "missing": lambda: apply("/", 0, 0),
    "date": lambda x: x,
    "not": negated,
    "!=": lambda a, b: negated(apply("==", a, b)),
    "<": lambda a, b: apply(">", b, a),
    "<=": lambda a, b: apply(">=", b, a),
    "min": lambda *args: apply("*", -1, apply("max", *(apply("*", -1, x) for x in args))),
    "log2": lambda x: apply("/", apply("log", x), math.log(2)),
    "log10": lambda x: apply("/", apply("log", x), math.log(10)),
    "log1p": lambda x: apply("log", apply("+", x, 1)),
    "sqrt": lambda x: apply("^", x, 0.5),
    "age": lambda born, on: _floor(apply("/", apply("-", _calendar(on), _calendar(born)), 400)),
}


def lowered(op: str, *args: Expression) -> Expression:
    """One operation, on arguments that are lowered already."""
    return _SHORTHANDS[op](*args) if op in _SHORTHANDS else Expression(op, args)


def tolerant(op: str, left: Expression, right: Expression) -> Expression:
    """A comparison that rounding cannot tip, of sides that are lowered already.

    The slack follows from one side, which is thus written twice. If it could hold such
    comparisons itself, a tree could double at every level.
    """
    plain = (side for side in (right, left) if not any(n.op in COMPARISONS for n in side.nodes()))
    scale = min(plain, key=lambda side: side.op != "number", default=number(0))
    if scale == number(0):
        return lowered(op, left, right)
    slack = apply("*", apply("abs", scale), TOLERANCE)
    if scale.op == "number":
        slack = number(abs(scale.value) * TOLERANCE)
    if op in ("==", "!="):
        return lowered("<=" if op == "==" else ">", apply("abs", apply("-", left, right)), slack)
    return lowered(op, left, apply("+" if op in (">", "<=") else "-", right, slack))


def _floor(x: Expression) -> Expression:
    return apply("floor", x)


def _calendar(days: Expression) -> Expression:
    """400 times the year, plus the day of that year. Years start in March, so leap days come last.

    With the leap days that centuries skip put back, every year has 365.25 days.
    """
    since = apply("+", _floor(days), 719_468)  # 1 March of the year 0
    centuries = _floor(apply("/", apply("+", since, 0.75), 36_524.25))
    julian = apply("+", since, _floor(apply("*", apply("+", centuries, 1), 0.75)))
    years = _floor(apply("/", apply("+", julian, 0.75), 365.25))
    return apply("-", julian, _floor(apply("*", years, 365.25 - 400)))


def day(written: str) -> int | None:
    """Since 1970, if the text is a date.

    >>> day("1970-01-03"), day("19700103")
    (2, None)
    """
    try:
        found = date.fromisoformat(written)
    except ValueError:
        return None
    return (found - date(1970, 1, 1)).days if found.isoformat() == written else None


def for_formula(node: Expression) -> Expression:
    """A formula knows no column's kind, and its term has no value where any part has none."""
    match node.op, sorted(node.args, key=lambda arg: arg.op):
        case "text", _:
            if (days := day(node.level)) is None:
                raise InputError(
                    f'{printed(node)} is no number, and no date such as "2020-03-01". Test a '
                    "category with == or !=."
                )
            return number(days)
        case "if" | "in" | "else" | "age", _:
            raise InputError(
                f"derive {printed(node)} as a column in a study schema, and name that column."
            )
        case "==" | "!=", [Expression("column", name=name), Expression("text", level=level)]:
            test = Expression("is", name=name, level=text.key(level))
            return test if node.op == "==" else negated(test)
        case "and" | "or", _:
            tests = (apply("abs", for_formula(arg)) for arg in node.args)
            return apply(">", apply("*" if node.op == "and" else "+", *tests), 0)
    return lowered(node.op, *map(for_formula, node.args)) if node.args else node
