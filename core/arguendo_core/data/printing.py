"""A written `Expression` as text, which `parsing` reads back as the same tree.

People are shown this, and never the text that an operator typed, so what they see is what runs.
"""

import re
from itertools import pairwise

from arguendo_core import text
from arguendo_core.data.expression import Expression
from arguendo_core.data.parsing import RESERVED

_LONGEST_NAME = 200
RELATIONS = ("==", "!=", "<", "<=", ">", ">=")
# How tightly each binds. Any other operation is written as a call.
_CASES, _OR, _AND, _NOT, _TEST, _SUM, _PRODUCT, _SIGN, _POWER, _ATOM = range(10)
_INFIX = {"or": _OR, "and": _AND, "+": _SUM, "-": _SUM, "*": _PRODUCT, "/": _PRODUCT}


def check_printable(tree: Expression) -> None:
    """Raise `ValueError` for a name or a text that could pass for more of the expression."""
    for node in tree.nodes():
        words = node.name + node.level
        closes = "`" in node.name or {*node.level} >= {'"', "'"}
        if closes or not words.isprintable() or len(words) > _LONGEST_NAME:
            raise ValueError(
                f"a name or a text in it has over {_LONGEST_NAME} characters, or one that cannot "
                "be shown"
            )


def printed(tree: Expression) -> str:
    """
    >>> from arguendo_core.data.parsing import parse
    >>> printed(parse("(18<=age<80) & `serum chol` is not missing & sex %in% c('f','m')"))
    '18 <= age < 80 and `serum chol` is known and sex in ("f", "m")'
    """
    return _at(tree, _CASES)


def name(column: str) -> str:
    plain = re.fullmatch(r"[^\W\d][\w.]*", column) and column not in RESERVED
    return column if plain else f"`{column}`"


def _at(node: Expression, least: int) -> str:
    """In brackets, if it binds less tightly than that."""
    words, binding = _words(node)
    return words if binding >= least else f"({words})"


def _words(node: Expression) -> tuple[str, int]:
    op, args = node.op, node.args
    match op:
        case "number":
            digits = text.number(node.value)
            return digits, _SIGN if digits.startswith("-") else _ATOM
        case "column":
            return name(node.name), _ATOM
        case "text":
            return f"'{node.level}'" if '"' in node.level else f'"{node.level}"', _ATOM
        case "missing":
            return op, _ATOM
        case "known":
            return f"{name(node.name)} is known", _TEST
        case "not" if args[0].op == "known":
            return f"{name(args[0].name)} is missing", _TEST
        case "not" if args[0].op == "in":
            return _among("not in", *args[0].args), _TEST
        case "not":
            return f"not {_at(args[0], _SUM)}", _NOT
        case "in":
            return _among(op, *args), _TEST
        case "^":
            return f"{_at(args[0], _ATOM)} ** {_at(args[1], _SIGN)}", _POWER
        case "if":
            pairs = zip(args[:-1:2], args[1::2], strict=True)
            cases = (f"{_at(value, _OR)} if {_at(test, _OR)} else " for test, value in pairs)
            return "".join(cases) + _at(args[-1], _OR), _CASES
    if op in RELATIONS or _is_chain(node):
        tests = args if op == "and" else (node,)
        rest = (f" {test.op} {_at(test.args[1], _SUM)}" for test in tests)
        return _at(tests[0].args[0], _SUM) + "".join(rest), _TEST
    if binding := _INFIX.get(op):
        first = _at(args[0], binding + 1 if op in ("and", "or") else binding)
        return f" {op} ".join([first, *(_at(arg, binding + 1) for arg in args[1:])]), binding
    return f"{'coalesce' if op == 'else' else op}({', '.join(map(printed, args))})", _ATOM


def _among(words: str, tested: Expression, *members: Expression) -> str:
    return f"{_at(tested, _SUM)} {words} ({', '.join(map(printed, members))})"


def _is_chain(node: Expression) -> bool:
    """As in 18 <= age < 80."""
    if node.op != "and" or any(test.op not in RELATIONS for test in node.args):
        return False
    return all(a.args[1] == b.args[0] and not b.args[0].args for a, b in pairwise(node.args))
