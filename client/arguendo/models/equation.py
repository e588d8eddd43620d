"""Each term of a model as R code, from which a reader can work out its predictions."""

import json
import math
import re
from collections.abc import Iterator

from arguendo_core.data.conditions import Condition, Interval
from arguendo_core.data.expression import Expression
from arguendo_core.data.schema import Kind, Schema
from arguendo_core.model.linear import LinearTerm
from arguendo_core.model.model import RuleModel
from arguendo_core.rules import wording
from arguendo_core.rules.rule import Body, Conjunction, Remainder

_PLAIN = re.compile(r"[A-Za-z][A-Za-z0-9._]*")
_LOGIC = {"and": "&", "or": "|"}
_RESERVED = frozenset(
    "if else repeat while function for in next break TRUE FALSE NULL Inf NaN NA".split()  # noqa: SIM905
)


def exact(value: float) -> str:
    """The fewest digits that give the same double back.

    >>> exact(2.0), exact(-0.1), exact(1e-7)
    ('2', '-0.1', '1e-07')
    """
    return repr(float(value) + 0.0).removesuffix(".0")


def _number(value: float) -> str:
    return f"({exact(value)})" if value < 0 else exact(value)


def string(words: str) -> str:
    """A semicolon is escaped: a CSV file would guard what follows one, and so change the text."""
    return json.dumps(words, ensure_ascii=False).replace(";", r"\u003b")


class Writer:
    """A date is days since 1970, and an ordered category its place, as in the model."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema

    @staticmethod
    def name(name: str) -> str:
        if _PLAIN.fullmatch(name) and name not in _RESERVED:
            return name
        return "`" + name.replace("\\", "\\\\").replace("`", "\\`").replace(";", r"\x3b") + "`"

    def column(self, name: str) -> str:
        column = self._schema.by_name[name]
        if levels := wording.ordered_categories(column, self._schema):
            return f"match({self.name(name)}, c({', '.join(map(string, levels))}))"
        dated = column.kind is Kind.DATE
        return f"as.numeric(as.Date({self.name(name)}))" if dated else self.name(name)

    def expression(self, node: Expression) -> str:
        args = list(map(self.expression, node.args))
        match node.op:
            case "number":
                return _number(node.value)
            case "column":
                return self.column(node.name)
            case "known":
                return f"(!is.na({self.name(node.name)}))"
            case "is":
                level = wording.spelling(node.level, self._schema.by_name[node.name])
                return f"({self.name(node.name)} == {string(level)})"
            case "else":
                return f"ifelse(is.na({args[0]}), {args[1]}, {args[0]})"
            case "log" | "exp" | "abs" | "floor" | "max":
                return f"{'pmax' if node.op == 'max' else node.op}({', '.join(args)})"
        return f"({f' {_LOGIC.get(node.op, node.op)} '.join(args)})"

    def _condition(self, test: Condition) -> str:
        name = self.name(test.column)
        if isinstance(test, Interval):
            ends = (">", test.low), ("<=", test.high)
            value = self.column(test.column)
            tests = [f"({value} {sign} {_number(end)})" for sign, end in ends if math.isfinite(end)]
            passes = "FALSE" if test.no_value else " & ".join(tests) or "TRUE"
        else:
            names = wording.spelled(test, self._schema.by_name[test.column])
            passes = f"({name} %in% c({', '.join(map(string, names))}))"
            passes = f"!{passes}" if test.negated else passes
        return f"ifelse(is.na({name}), {str(test.missing).upper()}, {passes})"

    def body(self, body: Body) -> str:
        """Empty for a pattern of nested rows, which no table's columns can express."""
        if isinstance(body, Conjunction):
            return " & ".join(map(self._condition, body.conditions)) or "TRUE"
        if isinstance(body, Remainder) and (base := self.body(body.base)):
            return " & ".join([base, *(f"(!({self.body(own)}))" for own in body.exceptions)])
        return ""

    def linear(self, term: LinearTerm) -> str:
        kept = f"pmin(pmax({self.column(term.column)}, {exact(term.low)}), {exact(term.high)})"
        distance = f"{kept} - {_number(term.reference)}"
        if term.shift is not None:
            shifted = f"({kept} + {_number(term.shift)})" if term.shift else kept
            distance = f"log({shifted} / {exact(term.reference + term.shift)})"
        return f"ifelse(is.na({self.name(term.column)}), 0, {distance})"


def expressions(model: RuleModel) -> Iterator[str]:
    """What each of a model's `coefficients` multiplies."""
    writer = Writer(model.schema)
    yield "1"
    yield from (writer.body(rated.rule.body) for rated in model.rules)
    yield from map(writer.linear, model.linear)
    for column in model.formula.columns if model.formula else ():
        yield writer.expression(column.expression)
