"""Expressions in SQL, with NULL wherever `Expression.on` gives NaN.

PostgreSQL stops the whole query at a result that is undefined, overflows or underflows, so each
operation first tests its arguments. They are names from an earlier step: nothing is written twice.
"""

import math
import sys
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

from arguendo.export.inputs import Input
from arguendo.export.sql_cells import DOUBLE, days, number, string
from arguendo_core.data.expression import Expression
from arguendo_core.data.table import Table

_SMALLEST, _LARGEST = math.ulp(0), sys.float_info.max
# The logarithms of the sizes that round to 0 and to infinity, with room for their own rounding.
_UNDER, _OVER = -745.133219101, 709.782712893
_STEEPEST = 100  # the power up to which that room also covers the rounding of a limit on its base
_LONGEST_SUM = 500  # SQLite refuses an expression deeper than 1,000


@dataclass(frozen=True)
class Value:
    """A name that is known after so many `steps`, or a `constant`.

    Unless it is 0 or NULL, its size is from `least` to `most`. That spares most tests of a factor.
    """

    code: str
    steps: int = 0
    least: float = _SMALLEST
    most: float = _LARGEST
    constant: float | None = None

    def __str__(self) -> str:
        return self.code


class SqlExpressions:
    """Translates expressions in the `cells`, each of which has its name in SQL.

    Each of the `steps` gives some names their values, from those of the steps before it.
    """

    def __init__(self, cells: Mapping[str, str], dates: Collection[str]) -> None:
        self.steps: list[dict[str, str]] = []
        self._cells, self._dates = {name: Value(cell) for name, cell in cells.items()}, dates
        self._values: dict[Expression, Value] = {}
        self._names: dict[str, str] = {}

    def value(self, expression: Expression) -> Value:
        """A double, and never a literal: PostgreSQL would work on that even in an unused branch."""
        return self._unfolded(self._value(expression))

    def derive(self, source: Input) -> Value:
        """A derived column's cell, which later expressions may name. A date is its days."""
        assert source.derivation
        cell = self.value(source.derivation)
        if source.coded:
            cases = (
                f"WHEN {cell} = {number(v)} THEN {string(k)} " for v, k in source.cases.items()
            )
            code = f"CASE {''.join(cases)}WHEN {cell} IS NOT NULL THEN {string(source.other)} END"
            cell = self._named(
                "case", f"CAST({code} AS {DOUBLE})" if source.ordered else code, cell
            )
        self._cells[source.name] = cell
        return cell

    def _value(self, node: Expression) -> Value:
        if node not in self._values:
            if node.name:
                self._values[node] = self._of_cell(node)
            elif node.columns:
                self._values[node] = self._applied(node.op, [*map(self._value, node.args)])
            else:
                self._values[node] = self._constant(float(node.on(Table({}, 1))[0]))
        return self._values[node]

    def _named(self, word: str, code: str, *args: Value, **sizes: float) -> Value:
        step = max((arg.steps for arg in args), default=0)
        if step == len(self.steps):
            self.steps.append({})
        name = self._names.setdefault(code, f"{word}{len(self._names) + 1}")
        self.steps[step][name] = code
        return Value(name, step + 1, **sizes)

    def _constant(self, value: float) -> Value:
        if math.isnan(value):
            return self._named("undefined", f"CAST(NULL AS {DOUBLE})")
        written = number(value)
        if written.lstrip("-").isdigit():  # SQLite would divide it as an integer
            written += ".0"
        return Value(written, 0, abs(value) or 1, abs(value), value)

    def _unfolded(self, value: Value) -> Value:
        if value.constant is None:
            return value
        return self._named("constant", f"CAST({value} AS {DOUBLE})")

    def _flag(self, test: str, *args: Value) -> Value:
        code = f"CAST(CAST({test} AS INTEGER) AS {DOUBLE})"
        return self._named("test", code, *args, least=1, most=1)

    def _of_cell(self, node: Expression) -> Value:
        cell = self._cells[node.name]
        if node.op == "is":
            return self._flag(f"{cell} = {string(node.level)}", cell)
        if node.op == "known":
            return self._flag(f"{cell} IS NOT NULL", cell)
        return self._named("days", days(cell.code)) if node.name in self._dates else cell

    def _applied(self, op: str, args: Sequence[Value]) -> Value:
        if op in ("and", "or"):  # IN has the same three values, and no limit on its length
            decided = "0 NOT IN" if op == "and" else "1 IN"
            return self._flag(f"{decided} ({', '.join(map(str, args))})", *args)
        if op == "if":
            return self._chosen(args)
        most = sum(arg.most for arg in args)
        if op in ("+", "-") and len(args) <= _LONGEST_SUM and _is_safe_sum(args):
            return self._named("sum", f" {op} ".join(map(str, args)), *args, most=most)
        if len(args) > 2:
            # Two literals would be added or multiplied as decimals.
            first, *others = self._unfolded(args[0]), *args[1:]
            return reduce(lambda left, right: self._applied(op, (left, right)), others, first)
        a, b = args[0], args[-1]
        sizes = {"least": min(a.least, b.least), "most": max(a.most, b.most)}
        match op:
            case ">" | ">=" | "==":
                return self._flag(f"{a} {op.replace('==', '=')} {b}", a, b)
            case "else":
                return self._named("filled", f"coalesce({a}, {b})", a, b, **sizes)
            case "max":
                code = f"CASE WHEN {a} >= {b} THEN {a} WHEN {a} < {b} THEN {b} END"
                return self._named("greater", code, a, b, **sizes)
            case "abs":
                return self._named("size", f"abs({a})", a, **sizes)
            case "floor":
                return self._named("whole", f"floor({a})", a, least=1, most=a.most + 1)
            case "log":
                return self._named("ln", f"CASE WHEN {a} > 0 THEN ln({a}) END", a, most=-_UNDER)
            case "exp":
                return self._named("exp", _within(a.code, f"exp({a})"), a)
            case "*":
                return self._product(a, b)
            case "/":
                return self._quotient(a, b)
            case "^":
                return self._power(a, b)
        a, b = self._unfolded(a), self._unfolded(b)
        code = (
            f"CASE WHEN abs({a}) < 1 OR abs({b}) < 1 THEN {a} {op} {b}"
            f" WHEN abs({a} / 2 {op} {b} / 2) <= {number(_LARGEST / 2)} THEN {a} {op} {b} END"
        )
        return self._named("sum", code, a, b)

    def _chosen(self, args: Sequence[Value]) -> Value:
        cases = "".join(
            f"WHEN {test} = 1 THEN {value} WHEN coalesce({test}, 1) <> 0 THEN NULL "
            for test, value in zip(args[:-1:2], args[1::2], strict=True)
        )
        return self._named("chosen", f"CAST(CASE {cases}ELSE {args[-1]} END AS {DOUBLE})", *args)

    def _product(self, a: Value, b: Value) -> Value:
        least, most = a.least * b.least, a.most * b.most
        if least > 0 and math.isfinite(most):
            return self._named("product", f"{a} * {b}", a, b, least=least, most=most)
        for factor, other in ((a, b), (b, a)):
            if factor.constant:
                code = _limited(other, f"{a} * {b}", 1, math.log(abs(factor.constant)))
                return self._named("product", code, other, most=min(most, _LARGEST))
        return self._named("product", product(a.code, b.code), a, b)

    def _quotient(self, a: Value, b: Value) -> Value:
        if b.constant:
            code = _limited(a, f"{a} / {b}", 1, -math.log(abs(b.constant)))
            return self._named("quotient", code, a)
        a, b = self._unfolded(a), self._unfolded(b)
        first = f"WHEN {b} = 0 THEN NULL WHEN {a} = 0 THEN {a} / {b} "
        code = _within(f"ln(abs({a})) - ln(abs({b}))", f"{a} / {b}", first)
        return self._named("quotient", code, a, b)

    def _power(self, a: Value, b: Value) -> Value:
        if b.constant and 0 < b.constant <= _STEEPEST:
            first = "" if b.constant.is_integer() else f"WHEN {a} < 0 THEN NULL "
            return self._named("power", _limited(a, f"power({a}, {b})", b.constant, 0, first), a)
        a, b = self._unfolded(a), self._unfolded(b)
        # The result's logarithm could itself overflow, so the limits are divided instead.
        size, power = f"ln(abs({a})) * sign({b})", f"power({a}, {b})"
        code = (
            f"CASE WHEN ({a} < 0 AND {b} <> floor({b})) OR ({a} = 0 AND {b} < 0) THEN NULL"
            f" WHEN {a} = 0 OR abs({b}) < 0.5 THEN {power}"
            f" WHEN {size} < {_UNDER} / abs({b}) THEN 0.0"
            f" WHEN {size} < {_OVER} / abs({b}) THEN {power} END"
        )
        return self._named("power", code, a, b)


def _is_safe_sum(args: Sequence[Value]) -> bool:
    """Whether it cannot overflow, and does not start with two literals, which add as decimals."""
    literals = args[0].constant is not None and args[1].constant is not None
    return math.isfinite(sum(arg.most for arg in args)) and not literals


def product(a: str, b: str) -> str:
    """Of two names. It is NULL if it would overflow."""
    first = f"WHEN {a} = 0 OR {b} = 0 OR abs({a}) = 1 OR abs({b}) = 1 THEN {a} * {b} "
    return _within(f"ln(abs({a})) + ln(abs({b}))", f"{a} * {b}", first)


def _within(size: str, result: str, first: str = "") -> str:
    """A result whose size has the logarithm `size`, unless one of the `first` branches is taken."""
    return f"CASE {first}WHEN {size} < {_UNDER} THEN 0.0 WHEN {size} < {_OVER} THEN {result} END"


def _limited(x: Value, result: str, power: float, shift: float, first: str = "") -> str:
    """The same where that logarithm is `power` × ln |x| + `shift`, as limits on x."""
    low, high = ((limit - shift) / power for limit in (_UNDER, _OVER))
    if low > _UNDER:
        first += f"WHEN abs({x}) <= {number(math.exp(low))} THEN 0.0 "
    if power > 1 or shift > 0:
        return f"CASE {first}WHEN abs({x}) < {number(math.exp(high))} THEN {result} END"
    return f"CASE {first}ELSE {result} END" if first else result
