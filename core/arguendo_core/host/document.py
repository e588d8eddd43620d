"""Settings as a user wrote them, so that an error can name its line."""

import tomllib
from bisect import bisect_left
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeAlias, TypeVar

from pydantic import BaseModel, ValidationError

from arguendo_core.errors import InputError
from arguendo_core.host import files

_Settings = TypeVar("_Settings", bound=BaseModel)
# The way to a value, through tables and lists.
Keys: TypeAlias = tuple[str | int, ...]

# What ends a value that the end of a line has cut short.
_ENDINGS = ("", "]", '"""', "'''", "]]", "]}", "]}}", '"""]')


@dataclass(frozen=True)
class Document:
    """`source` is the TOML that the `values` were read from. Those from Python have none."""

    values: Mapping[str, Any]
    origin: str
    source: str = ""

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls(files.read_toml(path), str(path), files.read_text(path))

    def line(self, keys: Keys) -> int | None:
        """Where a value is written or, if it is absent, the nearest table or list around it.

        No parser keeps lines. So this is the length of the shortest start of the text that has it.
        """
        lines, depth = self.source.split("\n"), _depth(self.values, keys)
        if not (self.source and depth):
            return None

        def has(count: int) -> bool:
            for ending in _ENDINGS:
                with suppress(tomllib.TOMLDecodeError):
                    return _depth(tomllib.loads("\n".join([*lines[:count], ending])), keys) == depth
            return False

        return bisect_left(range(len(lines)), True, key=has)

    def error(self, keys: Keys, message: str) -> InputError:
        line = self.line(keys)
        return InputError(f"{self.origin}{f', line {line}' if line else ''}: {message}")

    def validated(self, kind: type[_Settings], *keys: str | int) -> _Settings:
        """The settings under these keys."""
        values: Any = self.values
        for key in keys:
            values = values[key]
        try:
            return kind.model_validate(values)
        except ValidationError as error:
            place = (*keys, *error.errors()[0]["loc"])
            raise self.error(place, files.first_problem(error)) from error


def _depth(values: Any, keys: Keys) -> int:
    """How many of the keys lead somewhere."""
    for depth, key in enumerate(keys):
        if not isinstance(values, Mapping | list):
            return depth
        if key not in (values if isinstance(values, Mapping) else range(len(values))):
            return depth
        values = values[key]  # type: ignore[index]
    return len(keys)
