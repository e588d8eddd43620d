"""The columns that a formula's design can have, whatever its knots and levels turn out to be."""

import math
from collections.abc import Mapping

from arguendo_core import text
from arguendo_core.data.expression import COMPARISONS, Expression, negated
from arguendo_core.data.schema import Kind, Schema
from arguendo_core.model.model import RuleModel
from arguendo_core.settings.formula import MAX_COLUMNS, Variable
from arguendo_core.settings.spec import RunSpec
from arguendo_learners.sealed.shared.splines import bend_knots


class Form:
    """Recognises them by their trees alone, as `search/formula` writes them.

    The knots come from totals, which a site does not see. So each fit may bring new bends, but
    only as many as the formula's splines have.
    """

    def __init__(self, spec: RunSpec, schema: Schema) -> None:
        assert spec.formula
        outcome = set(map(spec.study.key, spec.outcome_columns))
        predictors = [name for name in schema.by_name if text.key(name) not in outcome]
        self._terms = spec.formula.matched(schema).terms(predictors)
        self._variables = {variable for term in self._terms for variable in term}
        # The coordinator sets the kinds, but may not take a declared number value by value.
        numbers = {n for n in predictors if spec.study.column(n)[1].type in ("number", "date")}
        numbers -= {variable.column for variable in self._variables if variable.factor}
        self._categories = {c.name for c in schema.columns if c.kind is Kind.CATEGORY} - numbers
        self.inputs = {name for v in self._variables for name in v.expression.columns}
        self._gaps = len(self.inputs) if spec.missing == "indicator" else 0
        self._bends: set[Expression] = set()
        self._owners: dict[Expression, set[Variable]] = {}

    def width(self, levels: Mapping[str, int]) -> int:
        """The most columns of the design, where the categorical inputs have so many levels."""

        def parts(variable: Variable) -> int:
            if variable.knots:
                return variable.knots - 1
            if variable.column in self._categories:
                return levels.get(variable.column, 1)
            return 2 if variable.expression.op in COMPARISONS else 1

        columns = sum(math.prod(map(parts, term)) for term in self._terms)
        return min(columns, MAX_COLUMNS) + self._gaps

    def has_knots_for(self, fits: int) -> bool:
        """Whether the bends that were met so far could be those of so many fits."""
        return len(self._bends) <= fits * sum(v.knots - 2 for v in self._variables if v.knots)

    def has_model(self, model: RuleModel) -> bool:
        parts = model.every_part
        columns = (column for part in parts if part.formula for column in part.formula.columns)
        plain = not any(part.rules or part.linear for part in parts)
        return plain and all(self._has_column(column.expression) for column in columns)

    def spans(self, expression: Expression) -> bool:
        """Whether it is a column, or a sum of multiples of them."""

        def is_multiple(part: Expression) -> bool:
            match part.op, part.args:
                case "*", (Expression("number"), column) if self._has_column(column):
                    return True
            return self._has_column(part)

        is_sum = expression.op == "+"
        return self._has_column(expression) or (is_sum and all(map(is_multiple, expression.args)))

    def _has_column(self, column: Expression) -> bool:
        """A product of one part of each of a term's variables, or a test for gaps."""
        if column.columns and column.columns <= self.inputs and _uses_only(column, "known"):
            return True
        for factors in [(column,), column.args] if column.op == "*" else [(column,)]:
            owners = [*map(self._owners_of, factors)]
            for term in (set(term) for term in self._terms if len(term) == len(factors)):
                if all(own & term for own in owners) and term <= set().union(*owners):
                    return True
        return False

    def _owners_of(self, part: Expression) -> set[Variable]:
        if part not in self._owners:
            bare = part.mapped(_without_fill)
            self._owners[part] = {v for v in self._variables if self._is_part(bare, v)}
        return self._owners[part]

    def _is_part(self, part: Expression, variable: Variable) -> bool:
        own = variable.expression
        if variable.column in self._categories:  # any test of it is a sum of its levels
            return _uses_only(part, "is") and part.columns == own.columns
        if part == own or (own.op in COMPARISONS and part == negated(own)):
            return True
        knots = bend_knots(part, own) if variable.knots else []
        if is_bend := bool(knots) and set(knots) <= set(variable.at or knots):
            self._bends.add(part)
        return is_bend


def _uses_only(expression: Expression, op: str) -> bool:
    return all(node.op == op for node in expression.nodes() if node.name)


def _without_fill(node: Expression) -> Expression:
    match node.op, node.args:
        case "else", (Expression("column" | "is") as cell, Expression("number")):
            return cell
    return node
