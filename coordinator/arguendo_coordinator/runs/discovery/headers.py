"""The columns of a run with noise, as far as headers, the study schema and a given model tell."""

from collections.abc import Mapping

from arguendo_coordinator.runs.formula import is_factor
from arguendo_core import text
from arguendo_core.data import declared
from arguendo_core.data.profile import ColumnProfile, Profile
from arguendo_core.data.schema import Kind
from arguendo_core.errors import InputError
from arguendo_core.model.model import RuleModel
from arguendo_core.reading import identifiers
from arguendo_core.reading.nested.flattening import is_path
from arguendo_core.settings.spec import RunSpec


def public_kind(name: str, spec: RunSpec, given: RuleModel | None) -> Kind | None:
    if spec.study.is_any(name, spec.exposure):
        return Kind.NUMBER
    if is_factor(name, spec):
        return Kind.CATEGORY
    known = {text.key(column.name): column.kind for column in given.schema.columns} if given else {}
    return known.get(text.key(name)) or declared.kind_of(spec.study, name)


def completed(
    told: Mapping[str, Profile], spec: RunSpec, given: RuleModel | None
) -> tuple[dict[str, Profile], list[str]]:
    """Profiles that can be agreed, in which a column of no known kind is a category; and notes."""
    headed = [profile for profile in told.values() if not profile.headless]
    names = [column.name for profile in headed for column in profile.columns]
    if not headed:
        names = [
            *spec.study.columns,
            *(given.schema.by_name if given else ()),
            spec.subgroups or "",
            *(sorted(spec.formula.columns) if spec.formula else ()),
        ]
    names = [name for name in names if not spec.leaves_out(name)]
    profiles = {
        site: declared.with_columns(profile, names, spec.study, spec.response)
        for site, profile in told.items()
    }
    kinds = {c.name: public_kind(c.name, spec, given) for p in profiles.values() for c in p.columns}
    if not (headed or kinds):
        raise InputError(
            "JSON Lines have no header, and under noise no row may say what the columns are. Name "
            "them in a study schema, which `arguendo schema` drafts, and pass it as --schema."
        )
    offered = [{text.key(column.name) for column in p.columns} for p in profiles.values()]
    everywhere = set.intersection(*offered)
    kept_out = [
        name
        for name, kind in kinds.items()
        if not kind and identifiers.named(name)
        if identifiers.numbered(name) or text.key(name) not in everywhere
    ]
    nested = not (headed or spec.response) and any(map(is_path, kinds))
    for site, profile in profiles.items():
        used = (column.name for column in profile.columns if column.name not in kept_out)
        columns = tuple(ColumnProfile(name, kinds[name] or Kind.CATEGORY) for name in used)
        classes = () if spec.response else declared.classes_of(spec.study, spec.target)
        profiles[site] = Profile(profile.target, classes, columns, rows=1, nested=nested)
    return profiles, [] if given else list(map(identifiers.note, kept_out))
