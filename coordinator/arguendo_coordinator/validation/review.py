"""What follows every run's learning: the checks of its tables, and the scores of its model."""

from collections.abc import Mapping

from arguendo_coordinator.description import checks, noisy_checks
from arguendo_coordinator.runs.federation import Federation, Outcome
from arguendo_coordinator.validation import cards, folds
from arguendo_coordinator.validation.comparison import compare, seen_before
from arguendo_coordinator.validation.scoring import Scores, planned, score, score_each
from arguendo_core import text
from arguendo_core.data.schema import Schema
from arguendo_core.formats.metrics import Confusion
from arguendo_core.formats.validation import HEADLINE, CrossValidation, Validation
from arguendo_core.model.model import RuleModel
from arguendo_core.model.training import ColumnSummary
from arguendo_core.rules.rule import Conjunction

_CHECKS_SHARE = 0.12  # under noise, the most of `validate`'s budget that goes on checking the sites
# Two counts, each with about this share of the budget, seldom differ by so many times one's noise.
_COUNT_SHARE, _UNSCORED_NOISES = 0.01, 6


def review(
    federation: Federation, outcome: Outcome, schema: Schema, subgroups: Mapping[str, Conjunction]
) -> Scores:
    """`schema` has the spellings. Warnings and notes go to the federation."""
    spec = federation.spec
    if not (outcome.models and (spec.report or spec.holdout)):
        return Scores()
    if not federation.scoring.rho:
        federation.notes.append(
            "The model was not scored: with so few rows, noise would drown the scores of its "
            "training rows. Add --holdout, whose scores cost no more budget, or validate it."
        )
        return Scores()
    if not spec.one_model:
        return score_each(federation, {s: outcome.models[outcome.assigned[s]] for s in spec.sites})
    (model,) = outcome.models.values()
    each = folds.learn_each(federation)
    beside = cards.set_aside(federation) if outcome.full else federation
    scores = _scores(federation, model, schema, subgroups, each)
    if outcome.full and scores.validation:
        federation.notes.append(cards.loss(beside, scores.validation, outcome.full, each.full))
    if scores.validation:
        scores.validation.person, scores.validation.weights = spec.person, spec.weights
    federation.warnings += scores.warnings
    own = {site: model.at_site(site) is not model for site in spec.sites}
    if scores.validation and spec.validation != "sites" and any(own.values()):
        scores.validation.own_baselines = own
    if model.family.has_classes and len(schema.classes) < 2:
        scores.validation = None  # there is nothing to tell apart
    # Noise can hide a few rows, or make them up.
    if spec.report and scores.validation and scores.confusion and not scores.confusion.noise:
        federation.warnings += _never_predicted(scores.validation, scores.confusion)
    return scores


def table_faults(federation: Federation) -> list[str]:
    """With exact sums: the warnings about the sites' tables, which are asked for once."""
    if federation.table_faults is None:
        federation.table_faults = checks.check(federation, _trained_on(federation))
    return federation.table_faults


def _trained_on(federation: Federation) -> tuple[ColumnSummary, ...]:
    return federation.given.summaries if federation.given else ()


def check_tables(federation: Federation) -> None:
    federation.warnings += checks.classes_differ(federation.schema.target, federation.classes)
    strategy = federation.spec.strategy
    if not federation.privacy:
        if federation.spec.one_model:
            federation.warnings += table_faults(federation)
    elif strategy == "validate":
        noisy_checks.check(federation, _CHECKS_SHARE, _trained_on(federation))
    elif strategy != "describe":  # which has checked them for its table
        federation.notes.append(
            "Codings and units were not checked, so that learning has the whole budget. "
            "`arguendo describe` checks them."
        )


def _scores(
    federation: Federation,
    model: RuleModel,
    schema: Schema,
    subgroups: Mapping[str, Conjunction],
    each: folds.Folds,
) -> Scores:
    spec, measures = federation.spec, planned(federation, model)
    if spec.strategy == "validate":
        federation.notes += seen_before(federation, model, "The model")
        if spec.against:
            scores = compare(federation, model, subgroups)
        else:
            scores = score(federation, measures, "given", subgroups)
        _count_unscored(federation, scores.validation)
        return scores
    if spec.validation is None:
        return score(federation, measures, "held-out" if spec.holdout else "training", subgroups)
    left_out, models, _, unlearned = each
    federation.warnings += [
        f"No model was learned in {name} (there, {why}). The rows that it left out are in none of "
        "the cross-validated figures, which may therefore be unlike the whole study's."
        for name, why in unlearned.items()
    ]
    scores = score(federation, measures, spec.validation, subgroups, models)
    apparent = {name: e.value for name in HEADLINE if (e := getattr(scores.apparent, name))}
    assert scores.validation
    scores.validation.cross_validation = CrossValidation(
        folds=len(models),
        left_out=[sites for sites in left_out if sites],
        unlearned=unlearned,
        apparent_auc=apparent.pop("auc", None),
        apparent=next(iter(apparent.values()), None),
        terms=folds.recurrence(model, list(filter(None, models)), schema),
    )
    unscored = {s for sites, fold in zip(left_out, models, strict=True) if not fold for s in sites}
    for site in unscored & scores.validation.sites.keys():
        scores.validation.sites[site].reasons = {"rows": "fold not learned"}
    return scores


def _count_unscored(federation: Federation, validation: Validation | None) -> None:
    if not (validation and validation.overall.rows):
        return
    rows = federation.rows - validation.overall.rows
    validation.unscored = federation.rows_incomplete or None  # these have a note already
    # At a large budget a count still has the least noise that a site adds, as the rows' had.
    noise = federation.scoring.noise(_COUNT_SHARE) if validation.noisy else 0
    if rows > _UNSCORED_NOISES * max(noise, federation.rows_noise):
        validation.unscored = rows + federation.rows_incomplete
        sides = "one side or the other" if validation.comparison else "the model"
        federation.notes.append(
            f"Left out {'about ' if validation.noisy else ''}{text.count(rows, 'row')} that "
            f"{sides} cannot score, as a value is missing or impossible."
        )


def _never_predicted(validation: Validation, confusion: Confusion) -> list[str]:
    """A count of 0 is never withheld, so this holds for a class of a few rows too."""
    never = [
        label
        for at, label in enumerate(confusion.classes)
        if all(line[at] == 0 for line in confusion.counts) and set(confusion.counts[at]) != {0}
    ]
    if not never:
        return []
    risks = validation.overall.log_loss is not None
    advice = "Use its risks with a threshold of your own (predict --threshold), or add --balance."
    return [
        f"The model never predicts {text.listed(map(repr, never))} on the rows scored, so its "
        f"accuracy says nothing about finding such rows. {advice if risks else ''}".rstrip()
    ]
