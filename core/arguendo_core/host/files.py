"""Writing files whole or not at all, and reading validated settings."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from arguendo_core.errors import InputError

_Settings = TypeVar("_Settings", bound=BaseModel)


def write_files(folder: Path, contents: Mapping[str, bytes]) -> None:
    """Write every file under a temporary name first, so a failure leaves no half-written one."""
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
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"cannot read {path}: it is not UTF-8 text") from error


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from error


def first_problem(error: ValidationError) -> str:
    problem = error.errors(include_input=False)[0]
    place = ".".join(map(str, problem["loc"]))
    message = problem["msg"].removeprefix("Value error, ")
    return f"{place}: {message}" if place else message


def validated(kind: type[_Settings], values: Mapping[str, Any], origin: object = "") -> _Settings:
    """Settings from a mapping, or an `InputError` that names the one at fault."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        raise InputError(f"{origin}{': ' * bool(origin)}{first_problem(error)}") from error
