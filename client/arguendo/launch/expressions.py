"""Arithmetic as R and Python users write it, read into an `Expression`. Nothing is evaluated."""

import ast
import keyword
import math
import re
from collections.abc import Callable
from datetime import date
from difflib import get_close_matches
from itertools import accumulate, pairwise

from arguendo_core import text
from arguendo_core.data.expression import Expression, apply, column, known, negated, number
from arguendo_core.errors import InputError

_MOST_BRACKETS = 12
_LARGEST = 1e100  # a spline cubes its knots
_PIECES = re.compile(
    r"""(?P<string>"[^"]*"|'[^']*')
    |`(?P<quoted>[^`]+)`
    |(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)
    |(?P<name>\.?[^\W\d][\w.]*)(?P<call>\s*(?:\(|=(?!=)))?
    |(?P<sign>\^|&&?|\|\|?|!(?!=)|\s)""",
    re.VERBOSE,
)
_SIGNS = {"^": "**", "&": " and ", "|": " or ", "!": " not "}
_WORDED = {" ** ": "^", " and ": " & ", " or ": " | ", "not ": "!", "is_na": "is.na"}
_TRUTHS = {"TRUE": "true", "True": "true", "FALSE": "false", "False": "false"}
_ARITHMETIC = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "^"}
_FUNCTIONS: dict[str, Callable[[Expression], Expression]] = {
    "I": lambda x: x,
    "log": lambda x: apply("log", x),
    "log2": lambda x: apply("/", apply("log", x), math.log(2)),
    "log10": lambda x: apply("/", apply("log", x), math.log(10)),
    "log1p": lambda x: apply("log", apply("+", x, 1)),
    "sqrt": lambda x: apply("^", x, 0.5),
    "exp": lambda x: apply("exp", x),
    "abs": lambda x: apply("abs", x),
}
_OF_TWO: dict[str, Callable[[Expression, Expression], Expression]] = {
    "pmax": lambda a, b: apply("max", a, b),
    "pmin": lambda a, b: apply("*", -1, apply("max", apply("*", -1, a), apply("*", -1, b))),
    "log": lambda x, base: apply("/", apply("log", x), apply("log", base)),
}


class Source:
    """A user's text, and the same in `python`'s syntax, where each name and string has a stand-in.

    So a column may be called `lambda`, `wt.loss` or anything in back-quotes, and `^` is a power.
    """

    def __init__(self, written: str) -> None:
        self._names: dict[str, str] = {}
        self._strings: dict[str, str] = {}
        self._written: dict[str, str] = {}
        self.python = _PIECES.sub(self._stand_in, written).strip()
        depths = accumulate((sign in "([{") - (sign in ")]}") for sign in self.python)
        if max(depths, default=0) > _MOST_BRACKETS:
            raise InputError(f"brackets are nested more than {_MOST_BRACKETS} deep. Simplify it.")

    def _stand_in(self, piece: re.Match[str]) -> str:
        if sign := piece["sign"]:
            return _SIGNS.get(sign[0], " ")
        name = piece["name"]
        if piece["number"] or name in ("and", "or", "not"):
            return piece[0]
        if piece["call"]:
            plain = re.sub(r"^(np|numpy|math|rms|stats)\.", "", name).replace(".", "_")
            return plain + "_" * keyword.iskeyword(plain) + piece["call"].strip()
        stand_in = f"_{len(self._written)}_"
        self._written[stand_in] = piece[0]
        if piece["string"] or name in _TRUTHS:
            self._strings[stand_in] = _TRUTHS.get(name) or piece[0][1:-1]
        else:
            self._names[stand_in] = name or piece["quoted"]
        return stand_in

    def worded(self, node: ast.AST | str) -> str:
        """A part of the `python`, as its author might have written it."""
        python = node if isinstance(node, str) else ast.unparse(node)
        for theirs, ours in _WORDED.items():
            python = python.replace(theirs, ours)
        return re.sub(r"\b_\d+_\b", lambda found: self._written.get(found[0], found[0]), python)

    def parsed(self, python: str) -> ast.expr:
        try:
            return ast.parse(python.strip(), mode="eval").body
        except (SyntaxError, ValueError):
            raise InputError(f"{self.worded(python)} cannot be read. Check its signs.") from None

    def string(self, node: ast.expr) -> str | None:
        return self._strings.get(node.id) if isinstance(node, ast.Name) else None

    def constant(self, node: ast.expr) -> float | None:
        match node:
            case ast.Constant(int() | float() as value) if abs(value) < _LARGEST:
                return float(value)
            case ast.UnaryOp(ast.USub(), inner) if (size := self.constant(inner)) is not None:
                return -size
        return None

    def expression(self, node: ast.expr) -> Expression:
        if (value := self.constant(node)) is not None:
            return number(value)
        match node:
            case ast.Name(name) if name in self._names:
                return column(self._names[name])
            case ast.BinOp(left, op, right) if type(op) in _ARITHMETIC:
                return _chained(_ARITHMETIC[type(op)], *map(self.expression, (left, right)))
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, inner):
                return apply("*", -1 if isinstance(sign, ast.USub) else 1, self.expression(inner))
            case ast.UnaryOp(ast.Not() | ast.Invert(), inner):
                return negated(self.expression(inner))
            case ast.BoolOp(op, parts):
                tests = (apply("abs", self.expression(part)) for part in parts)
                return apply(">", apply("*" if isinstance(op, ast.And) else "+", *tests), 0)
            case ast.Compare(first, ops, others):
                # A middle side is used twice, so one that held comparisons could double for ever.
                middles = (inner for side in others[:-1] for inner in ast.walk(side))
                if any(isinstance(inner, ast.Compare) for inner in middles):
                    raise InputError("comparisons are nested. Join them with &.")
                sides = zip(ops, pairwise([first, *others]), strict=True)
                tests = (self._compared(op, *pair) for op, pair in sides)
                return apply(">", apply("*", *tests), 0) if ops[1:] else next(tests)
            case ast.Call(ast.Name(name), args, []):
                return self._called(name, args)
        raise InputError(
            f"{self.worded(node)} is not arithmetic on columns. Use + - * / ^ and comparisons, and "
            "put a column's name in back-quotes if it has spaces or signs."
        )

    def _compared(self, op: ast.cmpop, left: ast.expr, right: ast.expr) -> Expression:
        if isinstance(op, ast.Lt | ast.LtE) or self.string(left) is not None:
            left, right = right, left
        if isinstance(op, ast.Eq | ast.NotEq):
            first, level = self.expression(left), self.string(right)
            if level is not None and first.op == "column":
                test = Expression("is", name=first.name, level=text.key(level))
            else:
                test = apply("==", first, self.expression(right))
            return test if isinstance(op, ast.Eq) else negated(test)
        if not isinstance(op, ast.Gt | ast.Lt | ast.GtE | ast.LtE):
            raise InputError("compare with ==, !=, <, <=, > or >=.")
        strict = isinstance(op, ast.Gt | ast.Lt)
        return apply(">" if strict else ">=", self._ordered(left), self._ordered(right))

    def _ordered(self, node: ast.expr) -> Expression:
        """A side of `<` or `>`, where a string is a date."""
        if (written := self.string(node)) is None:
            return self.expression(node)
        try:
            return number((date.fromisoformat(written) - date(1970, 1, 1)).days)
        except ValueError:
            raise InputError(
                f'{self.worded(node)} is no number, and no date such as "2020-03-01". Test a '
                "category with == or !=."
            ) from None

    def _called(self, name: str, args: list[ast.expr]) -> Expression:
        if name == "Q" and len(args) == 1 and (quoted := self.string(args[0])):
            return column(quoted)
        if name not in (*_FUNCTIONS, *_OF_TWO, "Q", "is_na"):
            names = [*_FUNCTIONS, "pmax", "pmin"]
            close = get_close_matches("log" if name == "ln" else name, [*names, "rcs"], 1)
            hint = f"Did you mean {close[0]}()? " if close and close != [name] else ""
            raise InputError(
                f"there is no function {name}() here. {hint}Arithmetic may use {', '.join(names)}. "
                "rcs() and C() stand by themselves in a term."
            )
        parts = [self.expression(arg) for arg in args]
        if len(parts) == 1 and name in _FUNCTIONS:
            return _FUNCTIONS[name](*parts)
        if len(parts) == 2 and name in _OF_TWO:
            return _OF_TWO[name](*parts)
        if name == "is_na" and [part.op for part in parts] == ["column"]:
            return negated(known(parts[0].name))
        raise InputError(f"{self.worded(name)}() has the wrong arguments.")


def _chained(op: str, left: Expression, right: Expression) -> Expression:
    """A long sum is one node, so that its length is not taken for depth."""
    return apply(op, *(left.args if op == left.op and op in "+*" else [left]), right)
