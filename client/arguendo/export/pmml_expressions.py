"""Expressions as PMML fields, which are missing wherever `Expression.on` gives NaN."""

import sys
from collections.abc import Sequence
from xml.etree.ElementTree import Element

from arguendo.export.inputs import Input
from arguendo.export.pmml_fields import Fields, apply, constant, node
from arguendo.export.pmml_values import known, value, where_known
from arguendo_core.data.conditions import Values
from arguendo_core.data.expression import Expression

_TESTS = {">": "greaterThan", ">=": "greaterOrEqual", "==": "equal"}
_ALWAYS_FINITE = ("max", "abs", "floor")
_FUNCTIONS = {"+": "sum", "*": "product", "^": "pow", "log": "ln"}  # the others keep their names


class PmmlExpressions:
    """Each distinct operation is one field, so nothing is written twice."""

    def __init__(self, fields: Fields) -> None:
        self._fields = fields
        self._values: dict[Expression, Element] = {}

    def value(self, expression: Expression) -> Element:
        if expression.op == "number":
            return constant(expression.value)
        if expression not in self._values:
            code = self._of_cell(expression) if expression.name else self._applied(expression)
            name = f"{expression.name or 'step'} ({len(self._values) + 1})"
            self._values[expression] = self._fields.add(name, code)
        return self._values[expression]

    def derive(self, source: Input) -> None:
        """Work out a derived column, which later expressions and conditions may name."""
        assert source.derivation
        self._fields.define(source, self.value(source.derivation))
        if answered := source.answered():
            self._fields.require([apply("equal", self.value(answered), 1)])

    def _of_cell(self, leaf: Expression) -> Element:
        filled = known(leaf.name, self._fields)
        if leaf.op == "known":
            return apply("if", filled, 1, 0)
        if leaf.op == "is":
            test = self._fields.test(Values(leaf.name, frozenset({leaf.level})))
            return apply("if", filled, node("FieldRef", field=test))
        return apply("if", filled, value(leaf.name, self._fields))

    def _applied(self, expression: Expression) -> Element:
        op, args = expression.op, [*map(self.value, expression.args)]
        if op == "else":
            return apply("if", apply("isNotMissing", args[0]), *args)
        if op == "if":
            return self._chosen(args)
        if op in ("and", "or"):
            by = int(op == "or")
            deciding = (apply("if", _equals(arg, by), 1, 0) for arg in args)
            decided = apply("greaterThan", apply("sum", *deciding), 0)
            return apply("if", decided, by, where_known(args, constant(1 - by)))
        if op in _TESTS:
            result = apply("if", apply(_TESTS[op], *args), 1, 0)
        elif op in _ALWAYS_FINITE:
            result = apply(op, *args)
        else:
            # A scorer may call an undefined result invalid, or give NaN or an infinity.
            result = apply(_FUNCTIONS.get(op, op), *args, invalidValueTreatment="asMissing")
            finite = apply("lessOrEqual", apply("abs", result), sys.float_info.max)
            result = apply("if", finite, result)
        return where_known(args, result)  # `sum` and `max` would skip a missing argument

    def _chosen(self, args: Sequence[Element]) -> Element:
        """From the last case up, each in a field: a parser limits how deep elements nest."""
        chosen = args[-1]
        for test, own in zip(args[-3::-2], args[-2::-2], strict=True):
            otherwise = apply("if", _equals(test, 0), chosen)
            chosen = self._fields.add("case", apply("if", _equals(test, 1), own, otherwise))
        return chosen


def _equals(test: Element, value: int) -> Element:
    """False where the test is missing."""
    return apply("equal", apply("if", apply("isNotMissing", test), test, -1), value)
