"""The first steps of every run: the sites agree their columns and their keys."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from arguendo_coordinator.runs import cohort, faults, formula, noise, sampling
from arguendo_coordinator.runs.discovery import headers
from arguendo_coordinator.runs.discovery.schema import Unknowns, discover
from arguendo_coordinator.runs.discovery.shared_classes import with_shared_classes
from arguendo_coordinator.runs.exchange import Exchange
from arguendo_coordinator.runs.federation import Federation
from arguendo_coordinator.runs.given import fitted, inherited
from arguendo_coordinator.runs.partners import agree_keys
from arguendo_core import text
from arguendo_core.data.profile import Profile
from arguendo_core.errors import InputError, PolicyError
from arguendo_core.formats import model_file
from arguendo_core.formats.metrics import Progress
from arguendo_core.messages.session import Begin, Begun, Headcount, Open, Ready
from arguendo_core.messages.statistics import Sums
from arguendo_core.messages.survey import Survey
from arguendo_core.reading import agree
from arguendo_core.reading.agreement import by_codes
from arguendo_core.reading.vocabulary import classes_by_key
from arguendo_core.settings.spec import DEFAULT_DELTA, RunSpec
from arguendo_core.statistics.accounting import rho_for
from arguendo_core.statistics.mechanism import Mechanism
from arguendo_core.statistics.residues import MAX_ROWS
from arguendo_core.validation.rival import read_together


def open_run(
    spec: RunSpec,
    line: Exchange,
    on_progress: Callable[[Progress], None],
) -> Federation:
    given = model_file.loads(spec.model) if spec.model else None
    rival = model_file.loads(spec.against) if spec.against else None
    read = read_together(given, rival) if given and rival else given
    ready = line.ask(dict.fromkeys(spec.sites, Open(spec.told())), Ready)
    profiles, notes = {site: reply.profile for site, reply in ready.items()}, list[str]()
    emptied = cohort.emptied(profiles, spec)
    people = faults.possible_people(profiles.values(), spec)
    profiles = formula.narrowed(profiles, spec)
    if spec.epsilon:
        profiles, notes = headers.completed(profiles, spec, read)
    if given is None:
        _check_columns_allowed(profiles, ready)
    profiles = by_codes(profiles, given.schema.classes if given else ())
    if given:
        agreement = fitted(read or given, profiles, spec)
        if spec.strategy == "sealed" and not spec.recalibrate:  # one factor keeps every direction
            guidance = inherited(spec.guidance, given, agreement.schema)
            spec = spec.model_copy(update={"guidance": guidance})
    else:
        agreement = agree(profiles, spec.study, spec.sorts, spec.response)
        agreement = replace(agreement, schema=formula.with_factors(agreement.schema, spec))
        formula.check_named(agreement.schema, spec)
    unknowns = Unknowns.of(agreement.schema, spec, read) if spec.epsilon else None
    rare = any(profile.rare_classes for profile in profiles.values())
    surveyed = unknowns or people or rare or (spec.epsilon and spec.study.derivations)
    line.schema = agreement.schema
    begin = Begin(line.schema) if surveyed else formula.beginning(spec, line.schema, read)
    begun = line.ask(dict.fromkeys(spec.sites, Survey() if surveyed else begin), Begun)
    federation = Federation(spec, agreement.schema, begun, line, on_progress, given=given)
    federation.notes += [*notes, *cohort.notes(spec), *agreement.notes]
    federation.warnings += emptied
    _mark_made_up(federation, ready, any(m.origin.made_up for m in (given, rival) if m))
    excess = 1.0
    if spec.masked:
        rows = sum(own.rows + own.held_out for own in begun.values())
        excess = agree_keys(federation, rows if _all_told(federation) else MAX_ROWS)

    budget = Mechanism(excess=excess)
    if spec.epsilon:
        budget.rho = rho_for(spec.epsilon, spec.delta or DEFAULT_DELTA)
    if surveyed:
        if spec.epsilon:
            cohort.survey(federation, budget)
        if people:
            faults.check_repeats(people, federation.total, budget)
        if unknowns:
            found = discover(unknowns, federation.total, budget, federation.min_group)
        elif spec.epsilon:
            found = agreement
        else:
            found = with_shared_classes(federation, profiles)
        federation.schema = line.schema = found.schema
        federation.notes += [note for note in found.notes if note not in federation.notes]
        begin = formula.beginning(spec, found.schema, read)
        federation.sites = federation.ask_all(begin, Begun)
    federation.spec = formula.bound(spec, federation.schema)
    agreed = classes_by_key(federation.schema.classes)
    federation.classes = {
        site: tuple(sorted({agreed.get(text.key(name), name) for name in profile.classes}))
        for site, profile in profiles.items()
    }
    federation.unlabelled = {site: reply.profile.unlabelled for site, reply in ready.items()}
    if not spec.epsilon:
        cohort.count(federation)
    sampling.agree_sampling(federation, budget)
    if spec.epsilon:
        excess *= max(federation.periods, 1) ** 2
        noise.prepare(federation, spec.epsilon, excess, budget.rho * (1 - budget.left))
    else:
        _count_rows(federation)
        cohort.check_group(federation)
        if spec.masked and federation.rows_unlabelled:  # each site may be too small to tell
            faults.check_endings(federation, budget)
    if federation.rows_incomplete or (spec.epsilon and (begin.complete or begin.defined)):
        federation.notes.append(formula.left_out(federation, begin))
    return federation


def _mark_made_up(federation: Federation, ready: Mapping[str, Ready], of_model: bool) -> None:
    dummy = [site for site, reply in ready.items() if reply.profile.made_up]
    federation.made_up = bool(dummy) or of_model
    if 0 < len(dummy) < len(ready):
        federation.warnings.append(
            f"This run mixes real rows with the dummy rows of {text.listed(dummy)}. Use only real "
            "tables, or only dummy ones."
        )
    elif of_model and not dummy:
        federation.warnings.append(
            "These rows are real, but a model that this run was given came from dummy rows. "
            "Learn it again from real ones."
        )


def _all_told(federation: Federation) -> bool:
    return all(own.rows for own in federation.sites.values())


def _count_rows(federation: Federation) -> None:
    counts = [
        (own.rows, own.held_out, federation.unlabelled[s], own.incomplete)
        for s, own in federation.sites.items()
    ]
    totals = [sum(column) for column in zip(*counts, strict=True)]
    if federation.spec.masked and not _all_told(federation):
        totals = federation.total(Headcount(), Sums).whole("rows", -1).tolist()
    federation.rows, federation.rows_held_out, federation.rows_unlabelled, *incomplete = totals
    federation.rows_incomplete = sum(incomplete)
    if federation.rows_incomplete and federation.rows < federation.min_group:
        raise InputError(
            "too few rows are complete: nearly all lack a value in some predictor. Leave out the "
            "columns with the most gaps, or use --missing indicator."
        )


def _check_columns_allowed(profiles: Mapping[str, Profile], ready: Mapping[str, Ready]) -> None:
    offered = {
        text.key(column.name): column.name
        for profile in profiles.values()
        for column in profile.columns
        if not column.identifier
    }
    for site, profile in profiles.items():
        lacking = offered.keys() - {text.key(column.name) for column in profile.columns}
        if ready[site].restricts_columns and lacking and not profile.nested:
            raise PolicyError(
                f"site {site}: policy.columns does not offer {offered[min(lacking)]!r}, which "
                "other sites do. Ignore that column in the study schema, or have the site list it."
            )
