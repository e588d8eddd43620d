"""Writing files whole or not at all, and reading validated settings."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from arguendo_core.errors import InputError

_Settings = TypeVar("_Settings", bound=BaseModel)

# Far more than any config or study schema needs.
_MAX_DEPTH = 32


def check_path(path: Path) -> None:
    if "\0" in str(path):
        raise InputError(f"{str(path)!r} is no path: it holds a NUL character.")


def write_files(folder: Path, contents: Mapping[str, bytes]) -> None:
    """Write every file under a temporary name first, so a failure leaves no half-written one."""
    for name in ("", *contents):
        check_path(folder / name)
    drafts = {name: folder / f".{name}.{os.getpid()}.part" for name in contents}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        try:
            for name, draft in drafts.items():
                draft.write_bytes(contents[name])
            for name, draft in drafts.items():
                draft.replace(folder / name)
        finally:
            for draft in drafts.values():
                draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from error


def read_text(path: Path) -> str:
    check_path(path)
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"cannot read {path}: it is not UTF-8 text") from error


def read_toml(path: Path) -> dict[str, Any]:
    try:
        values = tomllib.loads(read_text(path))
        _check_values(values, path)
    except ValueError as error:  # a number of thousands of digits is no TOMLDecodeError
        raise InputError(f"{path} is not valid TOML: {error}") from error
    except RecursionError:
        raise InputError(f"{path} is nested more than {_MAX_DEPTH} deep.") from None
    return values


def _check_values(value: object, path: Path, keys: tuple[str, ...] = (), depth: int = 0) -> None:
    """Whatever reads a setting may then recurse on it, or pass it to the system as a name."""
    if depth > _MAX_DEPTH:
        raise RecursionError
    if isinstance(value, str) and "\0" in value:
        raise InputError(f"{path}: {'.'.join(keys)} holds a NUL character.")
    if isinstance(value, dict):
        for key, item in value.items():
            _check_values(item, path, (*keys, key), depth + 1)
    elif isinstance(value, list):
        for item in value:
            _check_values(item, path, keys, depth + 1)


# Our words for pydantic's commonest complaints, by the start of their type.
_COMPLAINTS = {
    "missing": "it is not set, and has no default",
    "extra_forbidden": "there is no such setting. Check its spelling and its section",
    **dict.fromkeys(("model_type", "dict_type"), "give a section of settings, as {key = value}"),
    **dict.fromkeys(("list_type", "tuple_type", "set_type"), "give a list, in square brackets"),
    **dict.fromkeys(("string_type", "path_type"), "give text, in quotes"),
    "int_": "give a whole number",
    "float_": "give a number",
    "bool_": "give true or false",
}


def first_problem(error: ValidationError) -> str:
    problem = error.errors(include_input=False)[0]
    place = ".".join(map(str, problem["loc"]))
    ours = (words for kind, words in _COMPLAINTS.items() if problem["type"].startswith(kind))
    theirs = problem["msg"].removeprefix("Value error, ").replace("Input should", "it must")
    message = next(ours, theirs)
    return f"{place}: {message}" if place else message


def validated(kind: type[_Settings], values: Mapping[str, Any], origin: object = "") -> _Settings:
    """Settings from a mapping, or an `InputError` that names the one at fault."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        place = f"{origin}: " if origin else ""
        raise InputError(f"{place}{first_problem(error)}") from error


def validated_json(kind: type[_Settings], content: str, origin: object) -> _Settings:
    try:
        return kind.model_validate_json(content)
    except ValidationError as error:
        raise InputError(f"{origin}: {first_problem(error)}") from error
