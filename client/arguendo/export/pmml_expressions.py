"""Expressions as PMML fields, which are missing wherever `Expression.on` gives NaN."""

import sys
from xml.etree.ElementTree import Element

from arguendo.export.pmml_fields import Fields, apply, constant, node
from arguendo.export.pmml_values import known, value, where_known
from arguendo_core.data.conditions import Values
from arguendo_core.data.expression import Expression
from arguendo_core.data.schema import Schema

_TESTS = {">": "greaterThan", ">=": "greaterOrEqual", "==": "equal"}
_ALWAYS_FINITE = ("max", "abs")
_FUNCTIONS = {"+": "sum", "*": "product", "^": "pow", "log": "ln"}  # the others keep their names


class PmmlExpressions:
    """Each distinct operation is one field, so nothing is written twice."""

    def __init__(self, schema: Schema, fields: Fields) -> None:
        self._schema, self._fields = schema, fields
        self._values: dict[Expression, Element] = {}

    def value(self, expression: Expression) -> Element:
        if expression.op == "number":
            return constant(expression.value)
        if expression not in self._values:
            code = self._of_cell(expression) if expression.name else self._applied(expression)
            name = f"{expression.name or 'step'} ({len(self._values) + 1})"
            self._values[expression] = self._fields.add(name, code)
        return self._values[expression]

    def _of_cell(self, leaf: Expression) -> Element:
        filled = known(leaf.name, self._fields)
        if leaf.op == "known":
            return apply("if", filled, 1, 0)
        if leaf.op == "is":
            test = self._fields.test(Values(leaf.name, frozenset({leaf.level})))
            return apply("if", filled, node("FieldRef", field=test))
        return apply("if", filled, value(leaf.name, self._schema, self._fields))

    def _applied(self, expression: Expression) -> Element:
        op, args = expression.op, [*map(self.value, expression.args)]
        if op == "else":
            return apply("if", apply("isNotMissing", args[0]), *args)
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
