"""What follows every run's learning: the checks of its tables, and the scores of its model."""

from collections.abc import Sequence

from pydantic import BaseModel

from arguendo_coordinator.description import checks
from arguendo_coordinator.runs.federation import Federation
from arguendo_coordinator.validation import folds, outcomes, scoring
from arguendo_coordinator.validation.subgroups import subgroups
from arguendo_core import text
from arguendo_core.data.schema import Schema
from arguendo_core.formats.validation import VALIDATION_FILE, CrossValidation, Figures, Validation
from arguendo_core.model.model import RuleModel


def review(
    federation: Federation, models: Sequence[RuleModel], schema: Schema
) -> dict[str, BaseModel]:
    """The documents, by file name. `schema` has the spellings. Warnings go to the federation."""
    spec, notes = federation.spec, federation.notes
    federation.warnings += checks.classes_differ(schema.target, federation.classes)
    if federation.privacy:
        notes.append(
            "The checks for codings, units, repeated rows and suspect columns cannot be made "
            "private, and were skipped. So were the figures of single sites."
        )
    elif spec.one_model:
        given = federation.given
        federation.warnings += checks.check(federation, given.summaries if given else ())
    if not (models and spec.one_model) or (len(schema.classes) < 2 and not spec.response):
        return {}
    (model,) = models
    if federation.privacy and not model.weighted:
        notes.append("Under noise, only a model that gives risks is scored beyond its accuracy.")
        return {}
    validation = _validated(federation, model, schema)
    federation.warnings += _never_predicted(validation, schema.classes)
    return {VALIDATION_FILE: validation}


def _validated(federation: Federation, model: RuleModel, schema: Schema) -> Validation:
    spec, rho = federation.spec, federation.scoring.spend(1)
    validate = scoring.validate if model.family.has_classes else outcomes.validate
    if spec.strategy == "validate":
        fits = model.origin.fits
        if seen := [site for site in spec.sites if any(site in fit.sites for fit in fits)]:
            federation.notes.append(
                f"The model was learned at {text.listed(seen)}. If these are the rows that it "
                "learned from, the figures flatter it."
            )
        return validate(federation, model, "given", subgroups(federation), rho=rho)
    apparent = validate(federation, model, "held-out" if spec.holdout else "training", rho=rho)
    if spec.validation is None:
        return apparent
    left_out = folds.left_out(federation)
    models = folds.learn_each(federation, left_out)
    validation = validate(federation, model, spec.validation, folds=models)
    validation.cross_validation = CrossValidation(
        folds=len(models),
        left_out=[sites for sites in left_out if sites],
        apparent_auc=apparent.overall.auc and apparent.overall.auc.value,
        apparent=_leading(apparent.overall),
        terms=folds.recurrence(model, models, schema),
    )
    return validation


def _leading(figures: Figures) -> float | None:
    estimate = figures.r2 or figures.deviance_explained or figures.concordance
    return estimate.value if estimate else None


def _never_predicted(validation: Validation, classes: tuple[str, ...]) -> list[str]:
    overall, never = validation.overall, []
    for label, figures in (overall.classes or {validation.event or "": overall}).items():
        own = figures.decisions[0] if figures.decisions else None
        if own and own.rows and not own.partial:
            never += [label] * (own.flagged == 0 and bool(figures.events))
            if not overall.classes and own.flagged == own.rows != figures.events:
                never += [other for other in classes if other != label]
    if not never:
        return []
    advice = "Use its risks with a threshold of your own (predict --threshold), or add --balance."
    return [
        f"The model never predicts {text.listed(map(repr, never))} on the rows scored, so its "
        f"accuracy says nothing about finding such rows. {advice if overall.auc else ''}".rstrip()
    ]
