"""The sort hierarchy: a JSON object that maps each sort or symbol to its parent."""

import json
from collections.abc import Mapping
from pathlib import Path

from arguendo_core import text
from arguendo_core.data.feature_term import MAX_DEPTH
from arguendo_core.errors import InputError
from arguendo_core.host import files

ROOT = "any"
_FORM = 'Write one JSON object that gives each sort one parent: {"oak": "tree", "tree": "any"}.'


def load_sorts(path: Path) -> dict[str, str]:
    """Each sort's parent, spelled as `text.key` gives them. The root is not a key."""
    try:
        # Objects become tuples of pairs, since a dict would hide a sort that is listed twice.
        written = json.loads(files.read_text(path), object_pairs_hook=tuple)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not a sorts file ({error}). {_FORM}") from error
    if not isinstance(written, tuple) or not all(isinstance(p, str | None) for _, p in written):
        raise InputError(f"{path} is not a sorts file. {_FORM}")
    parents: dict[str, str] = {}
    for name, above in written:
        sort, parent = text.key(name), text.key(above or "") or ROOT
        if sort == ROOT and parent != ROOT:
            raise InputError(f"{path}: {ROOT!r} is the root sort. Remove its parent.")
        if parents.setdefault(sort, parent) != parent:
            raise InputError(f"{path}: the sort {name!r} has two parents. Keep one.")
    parents.pop(ROOT, None)
    lineages(parents, path)
    return parents


def lineages(
    parents: Mapping[str, str], origin: object = "the sorts"
) -> dict[str, tuple[str, ...]]:
    """Each sort's line from just under the root down to itself."""
    lines: dict[str, tuple[str, ...]] = {ROOT: ()}
    for sort in parents:
        line = [sort]
        while (parent := parents.get(line[-1], ROOT)) != ROOT:
            if parent in line:
                raise InputError(
                    f"{origin}: the sort {parent!r} is its own ancestor. Break the cycle."
                )
            line.append(parent)
            if len(line) > MAX_DEPTH:
                raise InputError(
                    f"{origin}: the sort {sort!r} is more than {MAX_DEPTH} levels under "
                    f"{ROOT!r}. Remove some levels."
                )
        lines.setdefault(sort, tuple(reversed(line)))
    return lines
