"""The kinds of outcome. Each is a `Family`, in a module of its own, with a line in `FAMILIES`."""

from collections.abc import Mapping
from typing import Any

from arguendo_core.families.base import Family
from arguendo_core.families.classes import Classes
from arguendo_core.families.competing import Competing
from arguendo_core.families.count import Count
from arguendo_core.families.number import Number
from arguendo_core.families.survival import Survival

FAMILIES: dict[str, type[Family]] = {
    "class": Classes,
    "number": Number,
    "count": Count,
    "time": Survival,
}
# A setting of one of those may call for a family of its own, of the same name.
VARIANTS: dict[str, type[Family]] = {"cause": Competing}


def made(outcome: str, fields: Mapping[str, Any]) -> Family:
    """Raises `ValueError`."""
    called = (
        kind for setting, kind in VARIANTS.items() if fields.get(setting) and kind.name == outcome
    )
    return next(called, FAMILIES[outcome]).model_validate(fields)


def dumped(family: Family) -> dict[str, Any]:
    """A family as JSON holds it, in a model file or a message."""
    return {"outcome": family.name, **family.model_dump(mode="json", exclude_defaults=True)}


def loaded(record: object) -> Family:
    """The inverse of `dumped`. Raises `ValueError`."""
    fields = dict(record) if isinstance(record, Mapping) else {}
    name = fields.pop("outcome", None)
    if not isinstance(name, str) or name not in FAMILIES:
        raise ValueError(f"the outcome is none of {', '.join(FAMILIES)}")
    return made(name, fields)
