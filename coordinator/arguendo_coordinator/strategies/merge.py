"""`merge`: the second paper's Algorithm 1. Only models and scores cross sites."""

from collections.abc import Mapping, Sequence

import numpy as np

from arguendo_coordinator.merging import report
from arguendo_coordinator.merging.group import check_groups
from arguendo_coordinator.merging.process import Merged, generalize
from arguendo_coordinator.merging.table import BaseModel
from arguendo_coordinator.runs.federation import Federation, Outcome
from arguendo_coordinator.strategies.hypotheses import rate, tally
from arguendo_core.errors import InputError, ProtocolError
from arguendo_core.formats.generalization import GENERALIZATION_FILE, Unit
from arguendo_core.messages.merge import (
    BaseModels,
    BaseRules,
    FoldScores,
    Generalized,
    ScoreFolds,
    TrainBase,
)
from arguendo_core.rules.patterns.pattern import Pattern
from arguendo_core.settings.merge import FOLDS


def merge(federation: Federation) -> Outcome:
    """Two round trips, for the models and for the merged rules' counts, and a third to score."""
    settings = federation.spec.merge
    check_groups(federation.sites, settings)
    _check_learners(federation)
    sent = federation.ask_all(TrainBase(), BaseModels)
    models = {
        site: _base_model(federation, site, reply.whole or BaseRules())
        for site, reply in sent.items()
    }
    if not any(model.rules for model in models.values()):
        raise InputError(
            "no site has as many rows as its minimum group size, so there is no model to merge. "
            "Add rows, or lower the minimum group size."
        )
    groups = _generalize(federation, models)
    units = {
        site: unit.model_copy(update={"rows": federation.sites[site].rows})
        for site, unit in report.unscored_units(models, groups).items()
    }
    folds = _generalize_folds(federation, sent) if settings.evaluate else []
    if folds:
        units = _evaluate(federation, folds, units)
    document = report.record(groups, units, settings, folds)
    federation.notes += document.notes

    files, rules = report.model_files(groups), {name: g.rules for name, g in groups.items()}
    tallies = tally(federation, {tuple(g.sites): g.rules for g in groups.values()})
    return Outcome(
        {
            files[name]: rate(federation, rules[name], tallies[tuple(group.sites)])
            for name, group in groups.items()
        },
        {site: files[unit.group] for site, unit in units.items()},
        {GENERALIZATION_FILE: document},
    )


def _check_learners(federation: Federation) -> None:
    relational = [site for site, begun in federation.sites.items() if begun.learner == "indie"]
    if federation.schema.nested and relational:
        raise _relational(relational[0], "indie")


def _relational(site: str, learner: str) -> InputError:
    return InputError(
        f"site {site}: on nested rows {learner} learns patterns, which are not regions of a "
        "decision table and cannot be merged. Use --learner id3, cart or cn2, which work on the "
        "flattened columns."
    )


def _base_model(federation: Federation, site: str, sent: BaseRules) -> BaseModel:
    learner, classes = federation.sites[site].learner, len(federation.schema.classes)
    if len(sent.counts) != len(sent.rules) * classes:
        raise ProtocolError(f"site {site} sent malformed BaseModels.")
    if any(isinstance(rule.body, Pattern) for rule in sent.rules):
        raise _relational(site, learner)
    counts = np.array(sent.counts, dtype=np.float64).reshape(len(sent.rules), classes)
    return BaseModel(sent.rules, counts, learner)


def _generalize(federation: Federation, models: Mapping[str, BaseModel]) -> dict[str, Merged]:
    spec = federation.spec
    groups = generalize(models, federation.schema, spec.merge, spec.max_rules, spec.seed)
    federation.end_round(sum(len(group.built.rules) for group in groups.values()))
    return groups


def _generalize_folds(
    federation: Federation, sent: Mapping[str, BaseModels]
) -> list[dict[str, Merged]]:
    """Group and merge once for each λ, from models that never saw it."""
    for site, reply in sent.items():
        if len(reply.folds) != FOLDS:
            raise ProtocolError(f"site {site} sent malformed BaseModels.")
    return [
        _generalize(
            federation,
            {s: _base_model(federation, s, reply.folds[at]) for s, reply in sent.items()},
        )
        for at in range(FOLDS)
    ]


def _evaluate(
    federation: Federation, folds: Sequence[Mapping[str, Merged]], units: Mapping[str, Unit]
) -> dict[str, Unit]:
    """Each site scores, on each λ, the model of the group that it was in for that λ."""
    memberships = [report.group_of(groups) for groups in folds]
    names = {site: tuple(membership[site] for membership in memberships) for site in units}

    def request(joined: tuple[str, ...]) -> ScoreFolds:
        models = (groups[name].rules for groups, name in zip(folds, joined, strict=True))
        return ScoreFolds(tuple(Generalized(rules, rules[0].label) for rules in models))

    # Sites that were together in every fold share one request, which is then encoded once.
    requests = {joined: request(joined) for joined in dict.fromkeys(names.values())}
    scores = federation.ask({site: requests[names[site]] for site in units}, FoldScores)
    for site, told in scores.items():
        pairs = filter(None, (told.mean, *told.folds))
        if len(told.folds) not in (0, FOLDS) or not all(
            0 <= score <= 1 for pair in pairs for score in (pair.base, pair.generalized)
        ):
            raise ProtocolError(f"site {site} sent malformed FoldScores.")
    return {site: report.scored(unit, scores[site], names[site]) for site, unit in units.items()}
