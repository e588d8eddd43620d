"""A refit: `sealed`, with a given model's terms named, and a record of it in the new model."""

from dataclasses import replace

import numpy as np

from arguendo_coordinator.runs.federation import Federation
from arguendo_coordinator.runs.given import inherited
from arguendo_core import text
from arguendo_core.errors import InputError
from arguendo_core.model.linear import LinearTerm
from arguendo_core.model.model import RuleModel
from arguendo_core.model.training import KeptGuidance, Refit
from arguendo_core.rules.rule import Conjunction
from arguendo_core.settings.guidance import Guidance


def given_terms(given: RuleModel | None) -> list[Conjunction | LinearTerm]:
    """None, in a first fit."""
    if given is None:
        return []
    bodies = [rated.rule.body for rated in given.rules]
    return [*(body for body in bodies if isinstance(body, Conjunction)), *given.linear]


def recorded(federation: Federation, model: RuleModel) -> RuleModel:
    """The model with its constraints.

    A refitted one keeps the given one's origin, but after an exact fit claims no bound.
    """
    given, spec = federation.given, federation.spec
    if given is None:
        return replace(model, constraints=_kept(spec.guidance, model))
    if spec.recalibrate:
        federation.notes.append(_recalibrated(federation, given, model))
    refit = Refit(spec.sites, spec.recalibrate, federation.privacy)
    origin = given.origin
    if not federation.privacy:
        earlier = tuple(replace(fit, privacy=None) for fit in origin.refits)
        origin = replace(origin, privacy=None, refits=earlier)
    return replace(
        model,
        origin=replace(origin, refits=(*origin.refits, refit)),
        optimistic=model.optimistic or given.optimistic,
        parts=tuple(replace(p, optimistic=p.optimistic or given.optimistic) for p in model.parts),
        constraints=_kept(inherited(spec.guidance, given, model.schema), model),
    )


def _kept(guidance: Guidance, model: RuleModel) -> KeptGuidance:
    names = {text.key(name): name for name in model.schema.by_name}
    increasing, decreasing = (
        tuple(sorted({names[text.key(name)] for name in listed}))
        for listed in (guidance.increasing, guidance.decreasing)
    )
    classes = {text.key(name): name for name in model.schema.classes}
    risk_of = classes.get(text.key(guidance.risk_of or ""), model.event)
    return KeptGuidance(
        increasing, decreasing, risk_of if increasing or decreasing else None, guidance.exclude
    )


def _recalibrated(federation: Federation, given: RuleModel, model: RuleModel) -> str:
    def by_term(of: RuleModel) -> dict[object, tuple[float, ...]]:
        """What each term adds: a linear one, from limit to limit."""
        added: dict[object, tuple[float, ...]] = {r.rule.body: r.weights for r in of.rules}
        for term in of.linear:
            low, high = term.scores(np.array([term.low, term.high])).T
            added[term.column, term.low, term.high, term.shift] = tuple(high - low)
        for column in of.formula.columns if of.formula else ():
            added[column.name] = column.weights
        return {term: of.effects(weights) for term, weights in added.items()}

    before, after = by_term(given), by_term(model)
    old, new = (np.ravel([w[term] for term in before if term in after]) for w in (before, after))
    factor = float(old @ new / (old @ old)) if old.any() else 1.0
    if factor <= 0:
        raise InputError(
            f"the model cannot be recalibrated for {text.listed(federation.spec.sites)}: there its "
            "higher scores do not go with the outcome. Refit every weight, or learn a new model."
        )
    return (
        f"Recalibrated: the intercept is new, and every other weight is multiplied by {factor:.2f}."
    )
