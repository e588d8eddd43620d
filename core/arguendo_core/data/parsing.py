"""Arithmetic as R and Python users write it, read into an `Expression`. Nothing is evaluated."""

import ast
import keyword
import re
from difflib import get_close_matches
from functools import partial, reduce
from itertools import accumulate, pairwise

from arguendo_core.data.dialects import advice
from arguendo_core.data.expression import Expression, apply, column, known, number
from arguendo_core.errors import InputError

MAX_LENGTH = 4000
_MOST_BRACKETS = 12
_LARGEST = 1e100  # a spline cubes its knots
# In any notation.
LIKE_DATE = (
    r"(?:\d{4}-\d\d-\d\d|(?:19|20)\d\d(?:-\d\d?-|/\d\d?/|\.\d\d?\.)\d\d?"
    r"|\d\d?(?:-\d\d?-|/\d\d?/|\.\d\d?\.|[- ]?[A-Za-z]{3}[- ]?)(?:19|20)\d\d)\b"
)
_PIECES = re.compile(
    rf"""(?P<string>"[^"]*"|'[^']*')
    |`(?P<quoted>[^`]+)`
    |(?P<date>{LIKE_DATE})
    |(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)
    |(?P<name>\.?[^\W\d][\w.]*)(?P<call>\s*(?:\(|=(?!=)))?
    |(?P<sign>\^|&&?|\|\|?|!(?!=)|%in%|\s)""",
    re.VERBOSE,
)
_SIGNS = {"^": "**", "&": " and ", "|": " or ", "!": " not ", "%": " in "}
_WORDED = {" ** ": "^", " and ": " & ", " or ": " | ", "not ": "!", "is_na": "is.na"}
_TRUTHS = {"TRUE": "true", "True": "true", "FALSE": "false", "False": "false"}
# Each word that is no column's name, as Python has it. A formula has only the first three.
_LOGIC = {"and": "and", "or": "or", "not": "not"}
_WORDS = _LOGIC | {"in": "in", "is": "is", "if": "if", "else": "else"}
_WORDS |= {"known": "True", "missing": "None"}
RESERVED = frozenset({*_WORDS, *_TRUTHS})
_ARITHMETIC = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "^"}
_COMPARING = {
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
}
_OF_ONE = ("log", "log2", "log10", "log1p", "sqrt", "exp", "abs", "floor", "date")
_OF_SEVERAL = {"min": "min", "max": "max", "pmin": "min", "pmax": "max"}


def parse(written: str) -> Expression:
    """A criterion or a derivation, as it was written. Raises `InputError`.

    >>> parse("age >= 18 and chol is known").dumped()
    ['and', ['>=', 'age', 18.0], ['known', 'chol']]
    """
    if len(written) > MAX_LENGTH:
        raise InputError(f"it is longer than {MAX_LENGTH:,} characters. Shorten it.")
    source = Source(written, _WORDS)
    try:
        return source.expression(source.parsed(source.python))
    except RecursionError:
        raise InputError("it has too many operations in a row. Simplify it.") from None


class Source:
    """A user's text, and the same in `python`'s syntax, where each name and string has a stand-in.

    So a column may be called `lambda`, `wt.loss` or anything in back-quotes, and `^` is a power.
    """

    def __init__(self, written: str, words: dict[str, str] = _LOGIC) -> None:
        self._words = words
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
        if piece["date"]:
            raise InputError(f'{piece[0]}: put a date in quotes, as in "2020-03-01".')
        if piece["number"]:
            return piece[0]
        if name in self._words and not (piece["call"] and name in ("known", "missing")):
            return f" {self._words[name]} {(piece['call'] or '').strip()}"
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
        words = {" True": " known", " None": " missing"}
        for theirs, ours in (_WORDED if self._words is _LOGIC else words).items():
            python = python.replace(theirs, ours)
        return re.sub(r"_\d+_", lambda found: self._written.get(found[0], found[0]), python)

    def parsed(self, python: str) -> ast.expr:
        try:
            return ast.parse(python.strip(), mode="eval").body
        except MemoryError:  # what Python's parser says of deep nesting
            raise RecursionError from None
        except (SyntaxError, ValueError):
            written = " ".join(self.worded(python).split()) or "an empty text"
            usual = "Check its signs, compare with ==, and put a name with spaces in back-quotes."
            raise InputError(
                f"{written} cannot be read. {self._advice(written) or usual}"
            ) from None

    def _advice(self, written: str) -> str:
        """None for a formula, whose signs mean other things."""
        return "" if self._words is _LOGIC else advice(written)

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
        """The tree as it was written."""
        if (words := self.string(node)) is not None:
            return Expression("text", level=words)
        if (value := self.constant(node)) is not None:
            return number(value)
        match node:
            case ast.Name(name) if name in self._names:
                return column(self._names[name])
            case ast.BinOp(left, op, right) if type(op) in _ARITHMETIC:
                return _chained(_ARITHMETIC[type(op)], *map(self.expression, (left, right)))
            case ast.Constant(None):
                return Expression("missing")
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, inner):
                return apply("*", -1 if isinstance(sign, ast.USub) else 1, self.expression(inner))
            case ast.UnaryOp(ast.Not() | ast.Invert(), inner):
                return apply("not", self.expression(inner))
            case ast.BoolOp(op, parts):
                return apply("and" if isinstance(op, ast.And) else "or", *self._each(parts))
            case ast.IfExp(test, then, otherwise):
                return _cases(*self._each([test, then, otherwise]))
            case ast.Compare(first, ops, others):
                # A middle side is used twice, so one that held comparisons could double for ever.
                middles = (inner for side in others[:-1] for inner in ast.walk(side))
                if any(isinstance(inner, ast.Compare) for inner in middles):
                    raise InputError("comparisons are nested. Join them with &.")
                sides = zip(ops, pairwise([first, *others]), strict=True)
                tests = [self._compared(op, *pair) for op, pair in sides]
                return apply("and", *tests) if tests[1:] else tests[0]
            case ast.Call(ast.Name(name), args, []):
                return self._called(name, args)
        written = self.worded(node)
        usual = (
            "Use + - * / ^ and comparisons, and put a column's name in back-quotes if it has "
            "spaces or signs."
        )
        hint = "" if isinstance(node, ast.Call) else self._advice(written)
        raise InputError(f"{written} is not arithmetic on columns. {hint or usual}")

    def _each(self, nodes: list[ast.expr]) -> list[Expression]:
        return [self.expression(node) for node in nodes]

    def _compared(self, op: ast.cmpop, left: ast.expr, right: ast.expr) -> Expression:
        first = self.expression(left)
        if type(op) in _COMPARING:
            return apply(_COMPARING[type(op)], first, self.expression(right))
        denied = isinstance(op, ast.NotIn | ast.IsNot)
        if isinstance(op, ast.In | ast.NotIn):
            test = apply("in", first, *self._each(_members(right) or [right]))
        elif first.op == "column" and ast.unparse(right) in ("True", "None"):
            test, denied = known(first.name), denied != (ast.unparse(right) == "None")
        else:
            raise InputError(
                "`is` goes between a column and known or missing. Compare values with ==."
            )
        return apply("not", test) if denied else test

    def _called(self, name: str, args: list[ast.expr]) -> Expression:
        if name == "Q" and len(args) == 1 and (quoted := self.string(args[0])):
            return column(quoted)
        if name not in (*_OF_ONE, *_OF_SEVERAL, "I", "Q", "is_na", "ifelse", "coalesce", "age"):
            in_formula = self._words is _LOGIC
            names = [*_OF_ONE, "min", "max", *(() if in_formula else ("coalesce", "age"))]
            close = get_close_matches("log" if name == "ln" else name.lower(), [*names, "rcs"], 1)
            hint = f"Did you mean {close[0]}()? " if close and close != [name] else ""
            if habit := self._advice(f"{name}("):
                hint = f"{habit} "
            terms = " rcs() and C() stand by themselves in a term." if in_formula else ""
            raise InputError(
                f"there is no function {name}() here. {hint}Arithmetic may use "
                f"{', '.join(names)}.{terms}"
            )
        match name, self._each(args):
            case "I", [inner]:
                return inner
            case _, [inner] if name in _OF_ONE:
                return apply(name, inner)
            case _, [_, _, *_] as parts if name in _OF_SEVERAL:
                return apply(_OF_SEVERAL[name], *parts)
            case "log", [inner, base]:
                return apply("/", apply("log", inner), apply("log", base))
            case "coalesce", [_, _, *_] as parts:
                return reduce(partial(apply, "else"), parts)
            case "age", [born, on]:
                return apply(name, born, on)
            case "ifelse", [test, value, otherwise]:
                return _cases(test, value, otherwise)
            case "is_na", [Expression("column", name=tested)]:
                return apply("not", known(tested))
        raise InputError(f"{self.worded(name)}() has the wrong arguments.")


def _members(node: ast.expr) -> list[ast.expr]:
    match node:
        case ast.List(listed) | ast.Tuple(listed) | ast.Call(ast.Name("c"), listed, []):
            return listed
    return []


def _cases(test: Expression, value: Expression, otherwise: Expression) -> Expression:
    return apply("if", test, value, *(otherwise.args if otherwise.op == "if" else [otherwise]))


def _chained(op: str, left: Expression, right: Expression) -> Expression:
    """A long sum is one node, so that its length is not taken for depth."""
    return apply(op, *(left.args if op == left.op and op in "+*" else [left]), right)
