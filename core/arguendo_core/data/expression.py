"""A closed tree of arithmetic on one row's cells. It is data, and is never run as code."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import JsonValue
from pydantic_core import core_schema

from arguendo_core.data.table import Categories, Numbers, Table

if TYPE_CHECKING:
    from arguendo_core.data.schema import Schema

MAX_DEPTH = 48
MAX_NODES = 20_000

_Values = NDArray[np.float64]
_UNARY: Mapping[str, Callable[[_Values], Any]] = {
    "log": np.log,
    "exp": np.exp,
    "abs": np.abs,
    "floor": np.floor,
}
_BINARY: Mapping[str, Callable[[_Values, _Values], Any]] = {
    "-": np.subtract,
    "/": np.divide,
    "^": np.power,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
}
# These take two arguments or more, from the left.
_CHAINED: Mapping[str, Callable[[_Values, _Values], Any]] = {
    "+": np.add,
    "*": np.multiply,
    "max": np.maximum,
}
COMPARISONS = (">", ">=", "==", "is", "known")
# What only a tree as it was written has, with the least and the most arguments.
_WRITTEN = {
    "missing": (0, 0),
    **dict.fromkeys(("not", "date", "sqrt", "log2", "log10", "log1p"), (1, 1)),
    **dict.fromkeys(("<", "<=", "!=", "age"), (2, 2)),
    **dict.fromkeys(("and", "or", "in", "min"), (2, MAX_NODES)),
    "if": (3, MAX_NODES),
}


@dataclass(frozen=True)
class Expression:
    """A number for each row, or NaN: where a cell is missing, or the result is not finite.

    | `op`                        | Is                                              |
    | `number`                    | the `value`                                     |
    | `column`                    | the number, or the days, in the column `name`   |
    | `is`                        | 1 if that column's category has the key `level` |
    | `known`                     | 1 if that column has a value. Never NaN         |
    | `+ * max - / ^ log exp abs` | arithmetic on the `args`                        |
    | `floor`                     | the whole number at or below its arg            |
    | `> >= ==`                   | 1 or 0                                          |
    | `else`                      | the first of two `args`, or if NaN the second   |
    | `and or`                    | 1 or 0, unless an arg that is NaN could decide  |
    | `if`                        | test, value, ..., otherwise: the first that     |
    |                             | holds, but NaN once a test is NaN               |

    Only a study schema's expressions have those last three. It keeps them as they were *written*,
    which is with further operations, and with `text` in a `level`. `lowering` takes those out.

    In JSON a number is itself, a column is its name, and the others are lists that start with `op`.

    >>> Expression.loaded(["log", ["+", "crp", 1]]).columns
    frozenset({'crp'})
    """

    op: str
    args: tuple[Expression, ...] = ()
    name: str = ""
    level: str = ""
    value: float = 0.0

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash((self.op, self.args, self.name, self.level, self.value))

    def __reduce__(self) -> tuple[Any, ...]:
        # A remembered hash holds in one process only.
        return Expression, (self.op, self.args, self.name, self.level, self.value)

    def nodes(self) -> Iterator[Expression]:
        yield self
        for arg in self.args:
            yield from arg.nodes()

    @cached_property
    def columns(self) -> frozenset[str]:
        return frozenset(node.name for node in self.nodes() if node.name)

    def mapped(self, change: Callable[[Expression], Expression]) -> Expression:
        """The tree with `change` applied to every node, from the leaves up."""
        return change(replace(self, args=tuple(arg.mapped(change) for arg in self.args)))

    def check(self, schema: Schema) -> None:
        """Raise `ValueError` unless the schema has its columns, each of the kind that it needs."""
        for node in self.nodes():
            if not node.name:
                continue
            if (found := schema.by_name.get(node.name)) is None:
                raise ValueError(f"there is no column {node.name!r}")
            if node.op != "known" and (found.kind == "category") != (node.op == "is"):
                held = "categories, and not numbers" if node.op == "column" else "no categories"
                raise ValueError(f"column {node.name!r} holds {held}")

    def on(self, table: Table) -> _Values:
        """Each row's value, which depends on that row alone."""
        with np.errstate(all="ignore"):
            return np.broadcast_to(self._on(table), table.size)

    def _on(self, table: Table) -> _Values:
        if self.op == "number":
            return np.array(self.value)
        if self.name:
            return self._of_cells(table)
        # One at a time, so that a long sum takes no more memory than a short one.
        args = (arg._on(table) for arg in self.args)
        if self.op == "else":
            first, second = args
            return np.where(np.isnan(first), second, first)
        if self.op in ("and", "or"):
            return reduce(partial(_decided, float(self.op == "or")), args)
        if self.op == "if":
            chosen = self.args[-1]._on(table)
            for test, value in zip(self.args[-3::-2], self.args[-2::-2], strict=True):
                holds = test._on(table)
                otherwise = np.where(holds == 0, chosen, np.nan)
                chosen = np.where(holds == 1, value._on(table), otherwise)
            return chosen
        if self.op in _UNARY:
            return _finite(_UNARY[self.op], *args)
        return reduce(partial(_finite, _BINARY.get(self.op) or _CHAINED[self.op]), args)

    def _of_cells(self, table: Table) -> _Values:
        cells = table.columns.get(self.name)
        if isinstance(cells, Numbers) and self.op != "is":
            return cells.values if self.op == "column" else 1.0 - np.isnan(cells.values)
        if isinstance(cells, Categories) and self.op == "known":
            return (cells.codes >= 0).astype(np.float64)
        if isinstance(cells, Categories) and self.op == "is":
            return np.where(cells.codes < 0, np.nan, cells.recoded([self.level]) == 0)
        raise ValueError(f"the table has no column {self.name!r} of the kind that is needed")

    def dumped(self) -> JsonValue:
        match self.op:
            case "number":
                return self.value
            case "column":
                return self.name
            case "known":
                return [self.op, self.name]
            case "is":
                return [self.op, self.name, self.level]
            case "text":
                return [self.op, self.level]
        return [self.op, *(arg.dumped() for arg in self.args)]

    @staticmethod
    def loaded(content: object, written: bool = False) -> Expression:
        """The inverse of `dumped`. Raises `ValueError` for anything else, or too large a tree."""
        if isinstance(content, Expression):
            content = content.dumped()
        left = MAX_NODES

        def load(part: object, depth: int) -> Expression:
            nonlocal left
            if (left := left - 1) < 0 or depth > MAX_DEPTH:
                raise ValueError("an expression is too long, or is nested too deeply")
            match part:
                case int() | float() if not isinstance(part, bool) and abs(part) < 1e308:
                    return number(part)
                case str() if part:
                    return column(part)
                case ["known", str(name)] if name:
                    return known(name)
                case ["is", str(name), str(level)] if name and not written:
                    return Expression("is", name=name, level=level)
                case ["text", str(level)] if written:
                    return Expression("text", level=level)
                case [str(op), *args] if _takes(op, len(args), written):
                    return Expression(op, tuple(load(arg, depth + 1) for arg in args))
            raise ValueError("an expression has an unknown operation, or the wrong arguments")

        return load(content, 1)

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: object) -> core_schema.CoreSchema:
        dumping = core_schema.plain_serializer_function_ser_schema(cls.dumped)
        return core_schema.no_info_plain_validator_function(cls.loaded, serialization=dumping)


def _finite(operation: Callable[..., Any], *args: _Values) -> _Values:
    values = operation(*args)
    defined = reduce(np.logical_and, map(np.isfinite, args), np.isfinite(values))
    return np.where(defined, values, np.nan)


def _decided(by: float, a: _Values, b: _Values) -> _Values:
    """One 0 decides an `and`, and one 1 an `or`, whether or not the other side is known."""
    return np.where((a == by) | (b == by), by, np.where(np.isnan(a + b), np.nan, 1 - by))


def _takes(op: str, count: int, written: bool) -> bool:
    if written and op in _WRITTEN:
        least, most = _WRITTEN[op]
        return least <= count <= most and (op != "if" or count % 2 == 1)
    if op in _CHAINED:
        return count >= 2
    return count == 1 if op in _UNARY else count == 2 and (op in _BINARY or op == "else")


def number(value: float) -> Expression:
    if not math.isfinite(value):
        raise ValueError("a number in an expression is not finite")
    return Expression("number", value=float(value))


def column(name: str) -> Expression:
    return Expression("column", name=name)


def known(name: str) -> Expression:
    return Expression("known", name=name)


def apply(op: str, *args: Expression | float) -> Expression:
    """An operation on these arguments. A sum, a product or a maximum of one is that one."""
    parts = tuple(arg if isinstance(arg, Expression) else number(arg) for arg in args)
    return parts[0] if op in _CHAINED and len(parts) == 1 else Expression(op, parts)


def negated(test: Expression) -> Expression:
    return apply("==", test, 0)
