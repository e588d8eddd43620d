"""A formula's text, read by formulaic's parser into the `Formula` that travels."""

import ast
from collections.abc import Iterator
from typing import Any

from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser
from formulaic.parser.types import Token

from arguendo_core import text
from arguendo_core.data.expression import COMPARISONS, Expression
from arguendo_core.data.lowering import for_formula
from arguendo_core.data.parsing import MAX_LENGTH, Source
from arguendo_core.errors import InputError
from arguendo_core.settings.formula import (
    MAX_COLUMNS,
    MAX_KNOTS,
    MIN_KNOTS,
    Formula,
    Step,
    Variable,
    too_large,
)
from arguendo_core.settings.spec import RunSpec

_USUAL_KNOTS = 5  # as in rms
_SPLINE = "Use a restricted cubic spline, as in rcs(x, 4)"
_BY_SITE = "For a baseline at each site use --site-effects, and for repeated rows --person"
_BY_HAND = "Give the numbers yourself, as in I((age - 60) / 10)"
_INSTEAD = {
    **dict.fromkeys(("bs", "ns", "cr", "cc", "s", "te", "pspline", "lsp"), _SPLINE),
    **dict.fromkeys(("poly", "pol"), f"Write x + I(x^2). Or: {_SPLINE.lower()}"),
    **dict.fromkeys(("cluster", "frailty"), _BY_SITE),
    **dict.fromkeys(("scale", "center", "standardize"), _BY_HAND),
    **dict.fromkeys(("strata", "strat"), "--site-effects stratifies by site. Adjust for any other"),
    "offset": "For a count, name the column itself as --exposure, and its logarithm is the offset",
    "cut": "Write each step as a comparison, as in I(age > 50) + I(age > 70)",
    "tt": "Split the rows in time, and name their starts as --entry",
}
_FACTORS = ("C", "factor", "as_factor", "relevel")


def parse_formula(written: str) -> tuple[Formula, list[str]]:
    """The formula, and the columns on its left-hand side, if it has one.

    >>> formula, outcome = parse_formula("y ~ (a + b)^2 + log(wt.loss) - b")
    >>> outcome, [":".join(v.label for v in term) for term in formula.terms()]
    (['y'], ['a', 'log(wt.loss)', 'a:b'])
    """
    try:
        if len(written) > MAX_LENGTH:
            raise InputError(f"it is longer than {MAX_LENGTH:,} characters. Shorten it.")
        formula, outcome = _Reader(written).read()
    except RecursionError:
        raise InputError("formula: it has too many operations in a row. Simplify it.") from None
    except InputError as error:
        raise InputError(f"formula: {error}") from None
    if len(formula.terms()) > MAX_COLUMNS:
        raise too_large()
    return formula, outcome


def check_outcome(named: list[str], spec: RunSpec) -> None:
    """Refuse a left-hand side that is not the run's outcome."""
    entry = spec.response.entry if spec.response and len(named) > 2 else ""
    wanted = list(filter(None, (entry, spec.target, spec.event if named[1:] else "")))
    own, others = ([spec.study.key(n) for n in names] for names in (named, wanted))
    if named and own != others:
        raise InputError(
            f"the formula's left-hand side has {text.listed(map(repr, named))}, but the options "
            f"name {text.listed(map(repr, wanted))}. Make it agree with --target (and for Surv(), "
            "with --event and any --entry), or leave it out."
        )


class _Reader:
    def __init__(self, written: str) -> None:
        self._written, self._source = written.strip(), Source(written)
        self._variables: list[Variable] = []

    def read(self) -> tuple[Formula, list[str]]:
        python = self._source.python
        try:
            tree: Any = DefaultFormulaParser(include_intercept=False).get_ast(python)
        except (FormulaicError, SyntaxError, ValueError):
            if "|" in self._written:
                raise InputError(f"random effects are not fitted. {_BY_SITE}.") from None
            raise InputError(
                "it cannot be read. Check its brackets, join its terms with +, * or :, put "
                "arithmetic in I(), and put a name with spaces or signs in back-quotes."
            ) from None
        if tree is None:
            raise InputError('it is empty. Name the predictors, as in "age + sex".')
        outcome: list[str] = []
        if not isinstance(tree, Token) and tree.operator.symbol == "~":
            *left, tree = tree.args
            outcome = self._outcome(left[0]) if left else []
        steps = tuple(self._steps(tree))
        return Formula(text=self._written, variables=tuple(self._variables), steps=steps), outcome

    def _outcome(self, tree: Any) -> list[str]:
        node = self._source.parsed(tree.token) if isinstance(tree, Token) else None
        match node:
            case ast.Call(ast.Name("Surv"), args, []):
                parts = list(map(self._source.expression, args))
            case _:
                parts = [self._source.expression(node)] if node else []
        if {part.op for part in parts} != {"column"}:
            raise InputError(
                "before ~ stands the target as it is, or Surv(time, event), or nothing. To model "
                "a function of the target, give the tables a column that holds it."
            )
        return [part.name for part in parts]

    def _steps(self, tree: Any, removed: bool = False) -> Iterator[Step]:
        if isinstance(tree, Token):
            yield self._leaf(tree.token, removed)
            return
        symbol, args = tree.operator.symbol, tree.args
        if symbol == "**":
            if not (
                isinstance(args[1], Token) and args[1].token.isdecimal() and int(args[1].token)
            ):
                raise InputError("a power of terms is a whole number. For arithmetic write I(x^2).")
            if isinstance(args[0], Token):
                name = self._source.worded(args[0].token)
                raise InputError(
                    f"outside I(), ^ crosses terms, so {name}^{args[1].token} would be just "
                    f"{name}. For the power, write I({name}^{args[1].token})."
                )
            yield from self._steps(args[0], removed)
            yield "^", int(args[1].token)
        elif symbol == ".":
            yield "."
        elif symbol in ("+", "-", "*", ":", "/"):
            if args[1:]:
                yield from self._steps(args[0], removed)
            else:  # a sign by itself
                yield "1"
            yield from self._steps(args[-1], removed or symbol == "-")
            if symbol in "*:/" and any(isinstance(a, Token) and a.token == "1" for a in args):
                raise InputError("a term is made of columns. Put arithmetic in I().")
            yield symbol
        else:
            raise InputError(f"{symbol} has no meaning there. Join terms with +, * or :.")

    def _leaf(self, python: str, removed: bool) -> Step:
        if python == "0" or (python == "1" and removed):
            raise InputError(
                "a model always has an intercept, so leave out - 1 and + 0. To choose what a "
                'factor is set against, write C(x, Treatment("level")).'
            )
        if python in ("1", "."):
            return "1" if python == "1" else "."
        variable = self._variable(self._source.parsed(python))
        try:
            Expression.loaded(variable.expression.dumped())
        except ValueError as error:
            raise InputError(f"{error}. Simplify it.") from None
        self._variables.append(variable)
        return len(self._variables) - 1

    def _variable(self, node: ast.expr) -> Variable:
        label = self._source.worded(node)
        match node:
            case ast.Call(ast.Name(name)) if name in _INSTEAD:
                raise InputError(f"{name}() is not supported. {_INSTEAD[name]}.")
            case ast.Call(ast.Name("rcs"), [inner, *others], named):
                return self._spline(label, inner, [*others, *(k.value for k in named)])
            case ast.Call(ast.Name(name)) if name in _FACTORS:
                return self._factor(label, node)
        return Variable(label=label, expression=self._of_columns(node))

    def _of_columns(self, node: ast.expr) -> Expression:
        expression = for_formula(self._source.expression(node))
        if not expression.columns:
            raise InputError(f"{self._source.worded(node)} uses no column. Leave it out.")
        return expression

    def _spline(self, label: str, inner: ast.expr, others: list[ast.expr]) -> Variable:
        at: list[float | None] = []
        match others:
            case []:
                count: float | None = _USUAL_KNOTS
            case [ast.List(listed) | ast.Tuple(listed) | ast.Call(ast.Name("c"), listed, [])]:
                at = list(map(self._source.constant, listed))
                count = len(set(at)) if None not in at and len(set(at)) == len(at) else None
            case _:
                count = None if others[1:] else self._source.constant(others[0])
        if count is None or count not in range(MIN_KNOTS, MAX_KNOTS + 1):
            raise InputError(
                f"{label} needs {MIN_KNOTS} to {MAX_KNOTS} distinct knots: their number, as in "
                "rcs(x, 4), or their places, as in rcs(x, c(20, 25, 30))."
            )
        places = tuple(sorted(place for place in at if place is not None))
        expression = self._of_columns(inner)
        return Variable(label=label, expression=expression, knots=int(count), at=places)

    def _factor(self, label: str, node: ast.expr) -> Variable:
        reference = None
        while isinstance(node, ast.Call) and getattr(node.func, "id", "") in _FACTORS and node.args:
            if others := [*node.args[1:], *(k.value for k in node.keywords)]:
                reference = reference or self._reference(label, others)
            node = node.args[0]
        expression = self._of_columns(node)
        if expression.op in COMPARISONS and reference is None:  # a factor already
            return Variable(label=label, expression=expression)
        if expression.op != "column":
            raise InputError(f"{label} needs one column, as it stands.")
        # With its reference a label would be too long for a table, and R's is `factor(x)`.
        label = expression.name if reference else label
        return Variable(label=label, expression=expression, factor=True, reference=reference)

    def _reference(self, label: str, others: list[ast.expr]) -> str | None:
        match others:
            case [ast.Call(ast.Name("Treatment" | "contr_treatment"), args, named)]:
                if not (others := [*args, *(k.value for k in named)]):
                    return None
        if len(others) == 1 and (value := self._source.constant(others[0])) is not None:
            return text.number(value)
        if len(others) == 1 and (level := self._source.string(others[0])):
            return level
        raise InputError(
            f'{label}: a factor takes only its reference, as in C(x, Treatment("b")) or '
            'relevel(x, ref="b"). To order its levels, list its categories in a study schema.'
        )
