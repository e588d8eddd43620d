"""What a study schema declares, and is therefore public under noise."""

from collections.abc import Iterable
from dataclasses import replace

from arguendo_core import text
from arguendo_core.data.profile import ColumnProfile, Profile
from arguendo_core.data.response import Response
from arguendo_core.data.schema import Kind
from arguendo_core.data.study import StudySchema


def kind_of(study: StudySchema, column: str) -> Kind | None:
    """None unless the schema gives the column's type, or lists its values."""
    _, settings = study.column(column)
    if settings.type == "ignore":
        return None
    if settings.categories:
        return Kind.NUMBER if settings.ordered else Kind.CATEGORY
    return Kind(settings.type) if settings.type else None


def classes_of(study: StudySchema, target: str) -> tuple[str, ...]:
    return tuple(sorted(study.column(target)[1].categories))


def with_columns(
    profile: Profile, names: Iterable[str], study: StudySchema, response: Response | None
) -> Profile:
    """A table that has no header is taken to have these columns, and the exposure."""
    if not profile.headless:
        return profile
    others, exposure = (response.apart, response.exposure) if response else ([], "")
    apart = {text.key(study.column(name)[0]) for name in (profile.target, *others)}
    named = (study.column(name) for name in (*names, exposure) if name)
    used = {text.key(name): name for name, settings in named if settings.type != "ignore"}
    columns = (ColumnProfile(used[key], None) for key in sorted(used.keys() - apart))
    return replace(profile, columns=tuple(columns))
