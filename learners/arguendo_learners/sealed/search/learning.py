"""A whole run of `sealed`, from the first question to the finished model."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from arguendo_core.errors import InputError
from arguendo_core.model.linear import LinearTerm
from arguendo_core.model.model import Combination, RuleModel
from arguendo_core.rules.rule import Conjunction
from arguendo_learners.sealed.search.card.making import card, recalibrated_card
from arguendo_learners.sealed.search.constraints import Constraints
from arguendo_learners.sealed.search.effects.table import with_counts
from arguendo_learners.sealed.search.exact.search import exact_search
from arguendo_learners.sealed.search.formula.planning import inputs_of
from arguendo_learners.sealed.search.noisy.search import noisy_search
from arguendo_learners.sealed.search.result import Fit, Stop
from arguendo_learners.sealed.search.sampling import count_as_weighted
from arguendo_learners.sealed.search.sites import Opening, Sites


def learn(
    opening: Opening,
    on_round: Callable[[int, float | None], None] = lambda terms, loss: None,
    named: Sequence[Conjunction | LinearTerm] = (),
    recalibrated: RuleModel | None = None,
) -> Fit:
    """Find the terms and fit them. `on_round` is told their number and any mean training loss.

    The `named` terms are in the model, as those are that the guidance includes. If they are the
    terms of a model to be `recalibrated`, their weights keep its proportions.
    """
    sites, schema = Sites(opening), opening.schema
    constraints = Constraints(
        sites.schema, opening.spec.guidance, named, inputs_of(opening), opening.bare
    )
    if opening.mechanism.exact and sites.rows < sites.min_group:
        raise InputError(
            "the sites are too small to say anything: together they have fewer "
            f"{'people' if sites.spec.person else 'rows'} than the minimum group size. "
            "Add rows, or lower --min-group (policy.min_group)"
        )
    if len(schema.classes) == 1 and sites.family.has_classes:
        only = RuleModel(schema, (), schema.classes[0], Combination.WEIGHTED, (0.0,))
        return Fit(only, Stop.CONVERGED)
    constraints.check_room(opening.spec, opening.categories)

    def search() -> Fit:
        if opening.mechanism.exact:
            with opening.meeting.awaited():
                fit = exact_search(opening, sites, constraints, on_round, recalibrated)
            return replace(fit, model=with_counts(fit.model, fit.effects)) if fit.effects else fit
        count_as_weighted(sites)
        return noisy_search(opening, sites, constraints, on_round, recalibrated)

    if recalibrated and recalibrated.card:
        return recalibrated_card(opening, sites, constraints, search, recalibrated)
    return card(opening, sites, constraints, search) if opening.spec.points else search()
