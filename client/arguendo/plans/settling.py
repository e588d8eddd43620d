"""A plan's file made into the settings of its runs, before any of them starts."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import Any

from arguendo.launch.settings import DEFAULT_EPSILON, run_spec
from arguendo.plans import division
from arguendo.plans.file import FIELDS, Entry, PlanFile, about
from arguendo_coordinator.validation.against import compared
from arguendo_core import text
from arguendo_core.data.schema import Schema
from arguendo_core.data.sorts import load_sorts
from arguendo_core.errors import InputError
from arguendo_core.families import FAMILIES
from arguendo_core.formats import model_file
from arguendo_core.host.files import validated
from arguendo_core.model.model import Combination, Missing, RuleModel
from arguendo_core.settings.guidance import read_guidance
from arguendo_core.settings.plan import Analysis, Plan, sha256
from arguendo_core.settings.spec import DEFAULT_DELTA, DEFAULTS, RunSpec

_MODELS: tuple[str, ...] = ("model", "against")


def settle(
    written: PlanFile,
    sites: Sequence[str],
    *,
    deployed: bool,
    exact: bool = False,
    epsilon: float | None = None,
    delta: float | None = None,
) -> Plan:
    """`sites` are all that there are. `exact`, `epsilon` and `delta` override the file's."""
    epsilon, delta = _noise(written, deployed, exact, epsilon, delta)
    entries = written.entries
    with written.locating():
        places = [_sites(written, entry, sites, deployed) for entry in entries]
        shares = [entry.share or division.SHARES[entry.job] for entry in entries]
        parts = division.fractions(shares, places)
        analyses: dict[str, Analysis] = {}
        for entry, place, fraction in zip(entries, places, parts, strict=True):
            own = epsilon and division.part_of(epsilon, delta or DEFAULT_DELTA, fraction)
            with about(entry.name):
                common = {"sites": place, "epsilon": own, "delta": delta}
                analyses[entry.name] = _analysis(written, entry, common, analyses)
    return Plan(title=written.top.title, analyses=tuple(analyses.values()))


def _noise(
    written: PlanFile, deployed: bool, exact: bool, epsilon: float | None, delta: float | None
) -> tuple[float | None, float | None]:
    """The study's ε and δ. On files, a plan's own ε is rehearsed."""
    top = written.top
    asked = {"target": "any", "sites": ["any"], "epsilon": epsilon, "delta": delta}
    if not exact:
        if epsilon is None and not top.exact:
            by_default = DEFAULT_EPSILON if deployed else None
            asked["epsilon"] = by_default if top.epsilon is None else top.epsilon
        if delta is None and asked["epsilon"] is not None:
            asked["delta"] = top.delta
    try:
        spec = run_spec(asked, deployed=False, exact=exact)
    except InputError as error:
        key = str(error).partition(":")[0]
        if key in top.model_fields_set and asked[key] == getattr(top, key):
            raise written.document.error((key,), str(error)) from error
        raise
    return spec.epsilon, spec.delta


def _sites(written: PlanFile, entry: Entry, known: Sequence[str], deployed: bool) -> Sequence[str]:
    named, listed = entry.sites, written.top.sites
    how = "A site is known once its agent has connected."
    if not deployed:
        how = (
            "A site has the name of its file, without the ending. To rehearse, `arguendo dummy "
            "--schema PLAN` makes a file for each."
        )
    with about(entry.name):
        for site in named or listed:
            if site not in known:
                close = get_close_matches(site, known, 1)
                hint = f"Did you mean {close[0]!r}? " if close else ""
                raise InputError(
                    f"{site!r} is none of the sites: {text.listed(known)}. {hint}{how}"
                )
            if listed and site not in listed:
                raise InputError(f"{site!r} is not among the sites at the top. Add it there.")
    return named or listed or known


def _analysis(
    written: PlanFile, entry: Entry, common: Mapping[str, Any], earlier: Mapping[str, Analysis]
) -> Analysis:
    given = written.options_of(entry)
    for job, needed in (("formula", "formula"), ("validate", "model"), ("compare", "model")):
        if entry.job == job and needed not in given:
            raise InputError(f'it needs a {needed}. Add {needed} = "...".')
    if entry.job == "compare" and not given.keys() & {"against", "against_column"}:
        raise InputError("name the rival: a model under against, or a score as against_column.")
    named = {part: given.pop(part) for part in _MODELS if part in given}
    models = _models(written, named, earlier, given.get("positive"))
    outcome = models["model"].family.name if models else given.get("outcome", DEFAULTS.outcome)
    for key in _unsuited(written, entry, outcome, given) - entry.options.keys():
        given.pop(key, None)
    settings = {FIELDS.get(key, key): value for key, value in given.items()}
    settings |= {**common, "study": written.schema.shared()}
    if "sorts" in given:
        settings["sorts"] = load_sorts(written.folder / given["sorts"])
    if (guidance := given.get("guidance")) is not None:
        is_path = isinstance(guidance, str | Path)
        settings["guidance"] = read_guidance(written.folder / guidance if is_path else guidance)
    make = partial(run_spec, deployed=False, exact=False)
    if not models:
        strategy = "describe" if entry.job == "describe" else "sealed"
        spec = make(settings | {"strategy": strategy})
        return validated(Analysis, {"name": entry.name, "spec": spec})
    later = {part: name for part, name in named.items() if name in earlier}
    # A model that is still to be learned has no file yet. A column's stand-in is made anew.
    absent = dict.fromkeys(set(_MODELS) - (named.keys() - later.keys()))

    def complete(spec: RunSpec) -> RunSpec:
        whole = compared(models["model"], models.get("against"), spec)
        return whole.model_copy(update=absent)

    settings |= {"strategy": "validate", "target": models["model"].schema.target}
    spec = make(settings, complete=complete)
    hashes = {f"{part}_sha256": sha256(getattr(spec, part)) for part in _MODELS}
    return validated(Analysis, {"name": entry.name, "spec": spec, **later, **hashes})


def _unsuited(written: PlanFile, entry: Entry, outcome: Any, given: Mapping[str, Any]) -> set[str]:
    """The shared options that do not hold for an analysis, although its job takes them."""
    keys = set()
    if outcome != written.top.options.get("outcome", DEFAULTS.outcome) and outcome in [*FAMILIES]:
        keys = {key for family in FAMILIES.values() for key in family.options}
        keys -= set(FAMILIES[outcome].options)
    if entry.job in ("learn", "formula") and not (given.get("holdout") or given.get("validate")):
        keys.add("subgroups")
    return keys


def _models(
    written: PlanFile,
    named: Mapping[str, Any],
    earlier: Mapping[str, Analysis],
    positive: str | None,
) -> dict[str, RuleModel]:
    """Each from its file, or as far as an earlier analysis's settings foretell it."""
    learned = [name for name, one in earlier.items() if one.job in ("learn", "formula")]
    models = {}
    for part, name in named.items():
        if name in earlier and name not in learned:
            raise InputError(f"{part}: the analysis {name!r} learns no model.")
        if name not in learned:
            is_later = any(entry.name == name for entry in written.entries)
            if is_later or not os.path.lexists(written.folder / name):
                raise InputError(
                    f"{part}: {str(name)!r} is no earlier analysis, and no model's file. "
                    + (f"Choose from {text.listed(learned)}." if learned else "Learn it first.")
                )
            models[part] = model_file.load(written.folder / name)
    stored = next(iter(models.values()), None)
    return models | {
        part: _foreseen(earlier[name].spec, positive, stored)
        for part, name in named.items()
        if name in learned
    }


def _foreseen(spec: RunSpec, positive: str | None, beside: RuleModel | None) -> RuleModel:
    """The model that a run will learn, without its terms.

    What only rows can tell is taken to suit the `positive` class, and the model `beside` it. The
    real one is checked again.
    """
    target, settings = spec.study.column(spec.target)
    classes = settings.categories or (positive or "any", "")
    schema = Schema(target, (target,) if spec.response else classes, (), sorts=spec.sorts)
    if beside:
        other = beside.schema
        schema = replace(schema, classes=other.classes, nested=other.nested, units=other.units)
    return RuleModel(
        replace(schema, study=spec.study),
        (),
        schema.classes[0],
        Combination.WEIGHTED,
        (0.0,) * len(schema.classes),
        family=spec.family,
        missing=Missing.DROP if spec.drops else Missing(spec.missing or Missing.INDICATOR),
    )
