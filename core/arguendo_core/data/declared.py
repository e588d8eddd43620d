"""What a study schema declares, and is therefore public under noise."""

from dataclasses import replace

from arguendo_core import text
from arguendo_core.data.profile import ColumnProfile, Profile
from arguendo_core.data.schema import Kind
from arguendo_core.data.study import StudySchema


def kind_of(study: StudySchema, column: str) -> Kind | None:
    """None unless the schema gives the type and, for a category, lists its values."""
    _, settings = study.column(column)
    if settings.type in ("number", "date"):
        return Kind(settings.type)
    if settings.categories and settings.type != "ignore":
        return Kind.NUMBER if settings.ordered else Kind.CATEGORY
    return None


def classes_of(study: StudySchema, target: str) -> tuple[str, ...]:
    return tuple(sorted(study.column(target)[1].categories))


def profile_of(study: StudySchema, target: str) -> Profile:
    """The table that the schema describes, from no site's rows."""
    name = study.column(target)[0]
    others = sorted((c for c in study.columns if c != name and kind_of(study, c)), key=text.key)
    return completed(Profile(name, (), tuple(ColumnProfile(c, None) for c in others), 0), study)


def stripped(profile: Profile, study: StudySchema) -> Profile:
    """Of what the schema declares, only the columns' names are left. No cell's code is told."""
    columns = (
        ColumnProfile(c.name, None) if kind_of(study, c.name) else replace(c, missing=())
        for c in profile.columns
    )
    if classes_of(study, profile.target):
        profile = replace(profile, classes=(), codes=())
    return replace(profile, columns=tuple(columns))


def completed(profile: Profile, study: StudySchema) -> Profile:
    """The inverse of `stripped`."""
    columns = (replace(c, kind=kind_of(study, c.name) or c.kind) for c in profile.columns)
    classes = classes_of(study, profile.target) or profile.classes
    return replace(profile, classes=classes, columns=tuple(columns))
