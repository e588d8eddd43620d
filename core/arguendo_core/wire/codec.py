"""Messages to and from bytes.

A dataclass maps to the protobuf message of its name, field by field:

| Python                          | protobuf                                   |
| `int`, `float`, `str`, `bool`   | a scalar; a float must be finite           |
| a `StrEnum`, a pydantic model   | `string`, the model as JSON                |
| an `Expression`                 | `string`, as JSON                          |
| `X | None`                      | a field with presence                      |
| `tuple[X, ...]`, a 1-D array    | `repeated`                                 |
| `dict[str, str]`                | `map`                                      |
| `Rule`, `Conjunction`, `Examples` | their own messages, by way of `symbols` |
"""

import dataclasses
import importlib
import json
import math
import types
import typing
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from google.protobuf.message import DecodeError
from pydantic import BaseModel

from arguendo_core import families
from arguendo_core.data.expression import Expression
from arguendo_core.data.schema import Schema
from arguendo_core.data.table import Examples
from arguendo_core.errors import ProtocolError
from arguendo_core.families.base import Family
from arguendo_core.messages import Message
from arguendo_core.messages.batch import Batch
from arguendo_core.messages.batch import Packet as Packet
from arguendo_core.model import consistency
from arguendo_core.rules.rule import Body, Conjunction, Rule
from arguendo_core.wire import v1
from arguendo_core.wire.symbols import Reader, Writer
from arguendo_core.wire.v1.rules_pb2 import Symbols

MAX_MESSAGE_BYTES = 256 * 2**20


@dataclass(frozen=True)
class Encoded:
    """A packet, with every rule body and row that went into it."""

    packet: Packet
    bodies: list[Body]
    row_ids: list[int]


class _Mapping(NamedTuple):
    write: Callable[[Any, Writer], Any]
    read: Callable[[Any, Reader], Any]


_AS_IS = _Mapping(lambda value, _: value, lambda value, _: value)


def _finite(value: float, _: object) -> float:
    if not math.isfinite(value):
        raise ValueError("a figure is not finite")
    return value


def _array(dtype: Any) -> _Mapping:
    def read(values: Any, _: Reader) -> Any:
        array = np.array(list(values), dtype=dtype)
        if not np.isfinite(array).all():
            raise ValueError("a figure is not finite")
        return array

    return _Mapping(lambda array, _: array.tolist(), read)


def _repeated(item: _Mapping) -> _Mapping:
    if item is _AS_IS:
        return _Mapping(item.write, lambda values, _: tuple(values))
    return _Mapping(
        lambda values, writer: [item.write(value, writer) for value in values],
        lambda values, reader: tuple(item.read(value, reader) for value in values),
    )


def _record(kind: Any) -> _Mapping:
    fields: list[tuple[str, bool, _Mapping]] = []

    def write(value: Any, writer: Writer) -> dict[str, Any]:
        present = ((name, getattr(value, name), mapping) for name, _, mapping in fields)
        return {name: m.write(item, writer) for name, item, m in present if item is not None}

    def read(proto: Any, reader: Reader) -> Any:
        return kind(
            *(
                None
                if optional and not proto.HasField(name)
                else mapping.read(getattr(proto, name), reader)
                for name, optional, mapping in fields
            )
        )

    hints = typing.get_type_hints(kind)
    for field in dataclasses.fields(kind):
        hint = hints[field.name]
        optional = typing.get_origin(hint) in (types.UnionType, typing.Union)
        if typing.get_args(hint) == (kind, ...):  # a record's own mapping is not yet made
            mapping = _repeated(_Mapping(write, read))
        else:
            mapping = _mapping(hint.__args__[0] if optional else hint)
        fields.append((field.name, optional, mapping))
    return _Mapping(write, read)


@cache
def _mapping(kind: Any) -> _Mapping:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if kind in (int, str, bool, bytes):
        return _AS_IS
    if kind is float:
        return _Mapping(_finite, _finite)
    if kind in (Rule, Conjunction, Examples):
        write, read = (getattr(side, kind.__name__.lower()) for side in (Writer, Reader))
        return _Mapping(lambda v, writer: write(writer, v), lambda v, reader: read(reader, v))
    if origin is tuple:
        return _repeated(_mapping(arguments[0]))
    if origin is dict:
        return _Mapping(_AS_IS.write, lambda values, _: dict(sorted(values.items())))
    if origin is not None:  # NDArray[X], which expands to ndarray[shape, dtype[X]]
        return _array((typing.get_args(arguments[-1]) or arguments)[0])
    if issubclass(kind, Enum):
        return _Mapping(lambda member, _: member.value, lambda value, _: kind(value))
    if kind is Expression:
        return _Mapping(
            lambda expression, _: json.dumps(expression.dumped(), separators=(",", ":")),
            lambda content, _: Expression.loaded(json.loads(content)),
        )
    if kind is Family:
        return _Mapping(
            lambda family, _: json.dumps(families.dumped(family), separators=(",", ":")),
            lambda content, _: families.loaded(json.loads(content)),
        )
    if issubclass(kind, BaseModel):
        return _Mapping(
            lambda settings, _: settings.model_dump_json(exclude_defaults=True),
            lambda content, _: kind.model_validate_json(content),
        )
    return _record(kind)


@cache
def proto_class(kind: Any) -> Any:
    """Each module of `messages` mirrors the .proto file of its name."""
    module = kind.__module__.rpartition(".")[2]
    return getattr(importlib.import_module(f"{v1.__name__}.{module}_pb2"), kind.__name__)


def encode(message: Message) -> Encoded:
    kind: Any = type(message)
    writer = Writer()
    fields = _mapping(kind).write(message, writer)
    if symbols := writer.symbols():
        fields["symbols"] = symbols
    data = proto_class(kind)(**fields).SerializeToString(deterministic=True)
    if len(data) > MAX_MESSAGE_BYTES:
        raise ProtocolError(f"a {kind.__name__} is over the limit of {MAX_MESSAGE_BYTES:,} bytes")
    return Encoded(Packet(kind.__name__, data), writer.bodies, writer.row_ids)


def joined(parts: Sequence[Encoded]) -> Encoded:
    """One message as it is, or several as a `Batch`, with all that went into any of them."""
    if len(parts) == 1:
        return parts[0]
    return Encoded(
        encode(Batch(tuple(part.packet for part in parts))).packet,
        [body for part in parts for body in part.bodies],
        [row for part in parts for row in part.row_ids],
    )


def decode(
    packet: Packet,
    schema: Schema | None = None,
    expected: Collection[type[Message]] | None = None,
) -> Message:
    """Refuses a kind that is not `expected`, and rules or rows that do not fit `schema`."""
    kind: Any = Message.kinds.get(packet.kind)
    if kind is None:
        raise ProtocolError("a message of an unknown kind")
    if expected is not None and kind not in expected:
        raise ProtocolError(f"a {packet.kind} out of turn")
    try:
        proto = proto_class(kind).FromString(packet.data)
        reader = Reader(getattr(proto, "symbols", None) or Symbols())
        message: Message = _mapping(kind).read(proto, reader)
        if schema is not None:
            bare = [Rule(body, schema.classes[0]) for body in reader.bodies]
            consistency.check_rules(reader.rules + bare, schema)
            for examples in reader.rows:
                consistency.check_examples(examples, schema)
    except (DecodeError, ValueError, IndexError, OverflowError, RecursionError) as error:
        # The error's own text could quote the message, and so a cell.
        raise ProtocolError(f"a malformed {packet.kind}") from error
    return message
