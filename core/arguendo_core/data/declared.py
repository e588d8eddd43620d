"""What a study schema declares, and is therefore public under noise."""

from collections.abc import Iterable
from dataclasses import replace

from arguendo_core import text
from arguendo_core.data.profile import ColumnProfile, Profile
from arguendo_core.data.response import Response
from arguendo_core.data.schema import Kind
from arguendo_core.data.study import StudySchema


def kind_of(study: StudySchema, column: str) -> Kind | None:
    """None unless the schema gives the column's type, lists its values or derives it."""
    _, settings = study.column(column)
    if settings.type == "ignore":
        return None
    if settings.categories:
        return Kind.NUMBER if settings.ordered else Kind.CATEGORY
    if settings.type:
        return Kind(settings.type)
    return derived.kind if (derived := study.derivations.get(column)) else None


def categories_of(study: StudySchema, column: str) -> tuple[str, ...]:
    """Those that the schema lists, or all that the column's derivation can give."""
    settings, derived = study.column(column)[1], study.derivations.get(column)
    if settings.categories or settings.aliases or not derived:
        return settings.categories
    return ("0", "1") if derived.test else derived.levels


def classes_of(study: StudySchema, target: str) -> tuple[str, ...]:
    return tuple(sorted(categories_of(study, target)))


def with_columns(
    profile: Profile, names: Iterable[str], study: StudySchema, response: Response | None
) -> Profile:
    """A table that has no header is taken to have these columns, and the exposure."""
    if not profile.headless:
        return profile
    others, exposure = (response.apart, response.exposure) if response else ([], "")
    apart = {study.key(name) for name in (profile.target, *others)}
    named = (study.column(name) for name in (*names, exposure) if name)
    used = {text.key(name): name for name, settings in named if settings.type != "ignore"}
    columns = (ColumnProfile(used[key], None) for key in sorted(used.keys() - apart))
    return replace(profile, columns=tuple(columns))
