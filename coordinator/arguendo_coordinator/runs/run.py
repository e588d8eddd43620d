"""A run from its first step to its files, on any network."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from pydantic import BaseModel

from arguendo_coordinator.runs import accounting, cost, wild_rows
from arguendo_coordinator.runs.exchange import Exchange, Network
from arguendo_coordinator.runs.federation import Federation, Outcome
from arguendo_coordinator.runs.opening import open_run
from arguendo_coordinator.runs.spelling import spelled
from arguendo_coordinator.strategies import MODEL_FILE
from arguendo_coordinator.validation.review import check_tables, review
from arguendo_coordinator.validation.subgroups import subgroups
from arguendo_core.data.conditions import Values
from arguendo_core.data.schema import Schema
from arguendo_core.formats import model_file
from arguendo_core.formats.metrics import LEFT_OUT, Debate, DebateEntry, Metrics, Progress
from arguendo_core.formats.validation import VALIDATION_FILE
from arguendo_core.messages.session import Account, Usage
from arguendo_core.model.card import FULL_MODEL_FILE
from arguendo_core.model.model import Origin, RuleModel
from arguendo_core.rules.wording import describe_rule
from arguendo_core.settings.spec import RunSpec

log = logging.getLogger("arguendo.coordinator")


@dataclass(frozen=True)
class RunOutputs:
    """`models` and `documents` are by file name."""

    models: Mapping[str, RuleModel]
    metrics: Metrics
    documents: Mapping[str, BaseModel]

    def model_of(self, site: str) -> RuleModel:
        return self.models[self.metrics.models[site]]

    def files(self) -> dict[str, bytes]:
        documents = {**self.documents, "metrics.json": self.metrics}
        return {
            **{name: model_file.dumps(model) for name, model in self.models.items()},
            **{
                name: (d.model_dump_json(indent=2) + "\n").encode() for name, d in documents.items()
            },
        }


def execute(
    spec: RunSpec,
    network: Network,
    on_progress: Callable[[Progress], None] = lambda _: None,
    absent: tuple[str, ...] = (),
) -> RunOutputs:
    """Nothing here depends on time or on the order of replies, so a replay repeats every step."""
    line = Exchange(network)
    network.assemble(spec.sites)
    federation = open_run(spec, line, on_progress)
    if warning := cost.warning(federation):
        log.warning("%s", warning)
        on_progress(Progress(warning=warning))

    parts = subgroups(federation)
    started = time.perf_counter()
    outcome = wild_rows.learn(federation)
    seconds = time.perf_counter() - started

    unchanged = federation.given if spec.strategy == "validate" else None
    schema = _spelled(federation, outcome) if spec.report and not unchanged else federation.schema
    models = {
        name: unchanged
        or replace(model, schema=schema, origin=_origin(federation, outcome, name, absent))
        for name, model in outcome.models.items()
    }
    if outcome.full:
        origin = models[MODEL_FILE].origin
        models[FULL_MODEL_FILE] = replace(outcome.full, schema=schema, origin=origin)
    documents = dict(outcome.documents)
    if spec.report:
        check_tables(federation)
    before_scoring = line.steps
    scores = review(federation, outcome, schema, parts)
    if spec.one_model and not unchanged:
        models |= {name: replace(models[name], bands=scores.bands) for name in outcome.models}
    if spec.report and scores.validation:
        documents[VALIDATION_FILE] = scores.validation
    usage = federation.ask_all(Account(), Usage)
    if absent:
        federation.notes.append(
            f"{LEFT_OUT}, and not in the model: {', '.join(absent)}. These figures "
            "omit whatever such a site had sent by then, rows included: see its own ledger."
        )
    metrics = accounting.metrics(federation, line, outcome, usage, scores, seconds)
    metrics.round_trips_before_scoring = before_scoring
    if federation.transcripts:
        documents["debate.json"] = _debate(federation, schema)
    return RunOutputs(models, metrics, documents)


def _origin(federation: Federation, outcome: Outcome, name: str, absent: tuple[str, ...]) -> Origin:
    if federation.given:  # a refit has added itself to the given model's
        return replace(outcome.models[name].origin, made_up=federation.made_up)
    spec = federation.spec
    sites = tuple(site for site in spec.sites if outcome.assigned[site] == name)
    return Origin(spec.strategy, sites, absent, federation.privacy, made_up=federation.made_up)


def _spelled(federation: Federation, outcome: Outcome) -> Schema:
    """The schema, with the sites' usual spelling of each category that a model names."""
    models = [*outcome.models.values(), *filter(None, [outcome.full])]
    rules = [rated.rule for model in models for rated in model.rules]
    rules += [episode.rule for told in federation.transcripts.values() for episode in told.episodes]
    named: dict[str, set[str]] = defaultdict(set)
    for condition in {condition for rule in rules for condition in rule.conditions()}:
        if isinstance(condition, Values):
            named[condition.column] |= condition.values
    for model in models:
        for name, keys in model.named_categories().items():
            named[name] |= keys
    return spelled(federation, named)


def _debate(federation: Federation, schema: Schema) -> Debate:
    entries = [
        DebateEntry(
            round=episode.round,
            proposer=site,
            rule=describe_rule(episode.rule, schema),
            accepted_by=episode.accepted_by,
            defeated_by=episode.defeated_by,
            contested_by=episode.contested_by,
        )
        for site, transcript in federation.transcripts.items()
        for episode in transcript.episodes
    ]
    total = sum(transcript.total for transcript in federation.transcripts.values())
    return Debate(total=total, entries=sorted(entries, key=lambda entry: entry.round))
