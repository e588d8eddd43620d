"""The schema of a job about a given model: the model's own, where the sites' tables fit it."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from arguendo_core import text
from arguendo_core.data.profile import Profile
from arguendo_core.data.schema import Schema
from arguendo_core.data.study import StudySchema
from arguendo_core.errors import InputError
from arguendo_core.model.model import RuleModel
from arguendo_core.reading import Agreement, agree
from arguendo_core.reading.agreement import nameable, with_codes
from arguendo_core.reading.familiar import closed_columns, reading_schema
from arguendo_core.reading.vocabulary import classes_by_key
from arguendo_core.rules.rule import Conjunction
from arguendo_core.settings.guidance import Guidance
from arguendo_core.settings.spec import RunSpec
from arguendo_learners.sealed.search.constraints import Constraints


def fitted(model: RuleModel, profiles: Mapping[str, Profile], spec: RunSpec) -> Agreement:
    """It has only the columns that the model tests, and the one that makes the subgroups.

    A refit with guidance also gets those of the model's other columns that every site offers.
    """
    schema, tested = reading_schema(model), model.tested_columns()
    # A refit may meet a third value, unless that can only be another way to write yes or no.
    closed = closed_columns(model, worded=spec.strategy != "validate")
    columns = [
        replace(c, closed=(*closed.get(c.name, ()),)) for c in schema.columns if c.name in tested
    ]
    known = classes_by_key(schema.classes)
    for site, profile in profiles.items():
        if unknown := [repr(c) for c in profile.classes if text.key(c) not in known]:
            raise InputError(
                f"site {site}: the model has no class {text.listed(unknown)}. Its classes for "
                f"{schema.target!r} are {text.listed(map(repr, schema.classes))}. If they are the "
                "same, recode them or give aliases in a study schema."
            )
    needed = {text.key(column.name): column.name for column in columns}
    if spec.subgroups:
        extra = spec.study.column(spec.subgroups)[0]
        if text.key(extra) == text.key(schema.target):
            raise InputError("the target cannot make the subgroups. Name another column.")
        if text.key(extra) not in needed:
            _check_present({text.key(extra): extra}, profiles, spec.study)
            columns += agree(_only(extra, profiles), spec.study, spec.sorts).schema.columns
    if not schema.nested:
        _check_present(needed, profiles, spec.study)
    named = nameable(profiles, spec.study)
    notes = [
        f"Column {column.name!r}, which the model uses, has no values at {text.listed(sites)}."
        for column in columns
        if (sites := [s for s, p in _only(column.name, named).items() if _is_empty(p)])
    ]
    if unlabelled := sum(profile.unlabelled for profile in profiles.values()):
        notes.append(f"Left out {text.count(unlabelled, 'row')} with no {schema.target!r}.")
    if (
        spec.guidance != Guidance(search=False, penalty=spec.guidance.penalty)
        and spec.strategy == "sealed"
    ):
        offered = [{text.key(column.name) for column in p.columns} for p in profiles.values()]
        spare = set.intersection(*offered) - needed.keys()
        columns += [column for column in schema.columns if text.key(column.name) in spare]
    for place, column in enumerate(columns):
        views = {s: c for s, p in _only(column.name, profiles).items() for c in p.columns}
        columns[place] = with_codes(column, views, notes) if column.kind == "number" else column
    ordered = tuple(sorted(columns, key=lambda column: text.key(column.name)))
    units = dict(schema.units)
    if spec.response and (unit := spec.study.column(schema.target)[1].time_unit):
        units.setdefault(schema.target, unit)
    return Agreement(replace(schema, columns=ordered, study=spec.study, units=units), tuple(notes))


def inherited(asked: Guidance, model: RuleModel, schema: Schema) -> Guidance:
    """A refit's guidance, with the model's own constraints on the columns of this `schema`.

    What is asked for now prevails: the other direction, or a term that was excluded.
    """
    kept = model.constraints
    directed = map(text.key, (*asked.increasing, *asked.decreasing))
    undirected = set(map(text.key, schema.by_name)).difference(directed)

    def still(names: Iterable[str]) -> tuple[str, ...]:
        return tuple(name for name in names if text.key(name) in undirected)

    def holds(excluded: str) -> bool:
        bodies = (r.rule.body for r in model.rules if isinstance(r.rule.body, Conjunction))
        try:
            alone = Guidance().model_copy(update={"include": asked.include, "exclude": (excluded,)})
            Constraints(schema, alone, [*bodies, *model.linear])
        except InputError:
            return False
        return True

    # Where the sites' rarer class is the other one, the same risk must still be meant.
    risk_of = kept.risk_of or model.event
    rising, falling = kept.increasing, kept.decreasing
    if asked.risk_of and text.key(asked.risk_of) != text.key(risk_of or ""):
        risk_of, rising, falling = asked.risk_of, falling, rising
    merged = {
        "increasing": (*asked.increasing, *still(rising)),
        "decreasing": (*asked.decreasing, *still(falling)),
        "risk_of": risk_of,
        "exclude": tuple(dict.fromkeys((*asked.exclude, *filter(holds, kept.exclude)))),
    }
    return asked.model_copy(update=merged)


def _is_empty(profile: Profile) -> bool:
    return any(column.kind is None for column in profile.columns)


def _only(name: str, profiles: Mapping[str, Profile]) -> dict[str, Profile]:
    return {
        site: replace(p, columns=tuple(c for c in p.columns if text.key(c.name) == text.key(name)))
        for site, p in profiles.items()
    }


def _check_present(
    needed: Mapping[str, str], profiles: Mapping[str, Profile], study: StudySchema
) -> None:
    for site, profile in profiles.items():
        if absent := needed.keys() - {text.key(column.name) for column in profile.columns}:
            names = text.listed(repr(needed[key]) for key in sorted(absent))
            if raw := study.derivations.raw(needed[key] for key in absent) - {*needed.values()}:
                names += f", or what that is derived from: {text.listed(map(repr, sorted(raw)))}"
            raise InputError(
                f"site {site} offers no column {names}. Add it to the site's table and to its "
                "policy.columns, or give the column's other names in a study schema."
            )
