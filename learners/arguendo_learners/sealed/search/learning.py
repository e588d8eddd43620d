"""A whole run of `sealed`, from the first question to the finished model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from arguendo_core.data.schema import Schema
from arguendo_core.errors import InputError
from arguendo_core.messages.sealed import Ramp
from arguendo_core.model.linear import LinearTerm
from arguendo_core.model.model import Combination, RuleModel
from arguendo_core.rules.rule import Conjunction
from arguendo_core.settings.spec import RunSpec
from arguendo_core.statistics.totals import Total
from arguendo_learners.sealed.search import columns, finishing
from arguendo_learners.sealed.search.bands import banded, with_gaps_as_typical
from arguendo_learners.sealed.search.fitting import Fitting
from arguendo_learners.sealed.search.guide import Guide
from arguendo_learners.sealed.search.joint import INTERCEPT, Admission, Joint, Ridges
from arguendo_learners.sealed.search.pooled import PooledLoss
from arguendo_learners.sealed.search.recalibration import Recalibration
from arguendo_learners.sealed.search.rounds import Rounds, Stop
from arguendo_learners.sealed.search.site_effects import FIRST_SITE_RIDGE, between_sites
from arguendo_learners.sealed.search.units import in_own_units
from arguendo_learners.sealed.search.wishes import Wishes

_LAST_STEPS = 4
_UNDETERMINED = 25.0  # a variance of a weight that leaves any odds ratio plausible
# Terms that may all be chance are shrunk this much harder: twice over if a search chose them.
_DOUBT = 3.0
_SIGNAL = 3.0  # the logarithm of a Bayes factor of 20


@dataclass(frozen=True)
class Fit:
    """With `no_signal`, the search's terms may all be chance.

    The rest are terms, in words: those that mostly tell the sites apart, and the named ones whose
    weights the rows do not pin down.
    """

    model: RuleModel
    stop: Stop
    no_signal: bool = False
    between_sites: tuple[str, ...] = ()
    undetermined: tuple[str, ...] = ()


def learn(
    total: Total,
    schema: Schema,
    spec: RunSpec,
    on_round: Callable[[int, float], None] = lambda terms, loss: None,
    named: Sequence[Conjunction | LinearTerm] = (),
    recalibrated: RuleModel | None = None,
) -> Fit:
    """`on_round` is told the number of terms and the mean training loss.

    The `named` terms are in the model, as those are that the guidance includes. If they are the
    terms of a model to be `recalibrated`, their weights keep its proportions.
    """
    whole, response = schema, spec.response
    schema = response.predictors(schema) if response else schema
    wishes = Wishes(schema, spec.guidance, named)
    if len(schema.classes) == 1 and not response:
        only = RuleModel(schema, (), schema.classes[0], Combination.WEIGHTED, (0.0,))
        return Fit(only, Stop.CONVERGED)
    pooled = PooledLoss(total, schema, spec, wishes.amended)
    spreads = columns.spreads(pooled, schema) if wishes.include or not spec.rules_only else []
    guide = Guide(wishes, pooled, spreads)
    fitting = _start(pooled, guide, spec)
    if recalibrated:
        fitting = Recalibration(fitting, recalibrated)
    if spec.rules_only:
        spreads = []

    stop, no_signal = Stop.NO_SEARCH, False
    if not any(terms.thresholds or terms.categories for terms in pooled.grid.terms):
        stop = Stop.NOTHING_TO_TEST
    elif spec.guidance.search:
        rounds = Rounds(fitting, spec, guide, spreads)
        stop = rounds.run(on_round)
        no_signal = rounds.evidence < _SIGNAL and not guide.named
        if no_signal and not spec.rules_only:
            weak, proven = _DOUBT * fitting.ridges.weak, _DOUBT**2 * fitting.ridges.proven
            fitting.ridges = replace(fitting.ridges, weak=weak, proven=proven)

    if spec.rules_only:
        for _ in range(_LAST_STEPS * (stop is not Stop.NOTHING_TO_TEST)):
            if fitting.refit(every_row=True) < 0.5:
                break
        fit = Fit(finishing.published(pooled, schema, fitting.joint), stop)
    else:
        fit = _scorecard(fitting, schema, spec, guide, spreads, stop)
    model = replace(fit.model, balanced=spec.balance)
    if spec.balance or not spec.rules_only:
        model = finishing.described(model, pooled, fitting.joint, spreads)
    if response and pooled.tuner:
        ends = pooled.coverage(fitting.joint)
        model = in_own_units(model, whole, pooled.tuner.loss, response, ends)
    return replace(fit, model=model, no_signal=no_signal)


def _scorecard(
    fitting: Fitting,
    schema: Schema,
    spec: RunSpec,
    guide: Guide,
    spreads: Sequence[columns.Spread],
    stop: Stop,
) -> Fit:
    """The last fit, on every row, with its standard errors and what a reader must be warned of."""
    pooled = fitting.pooled
    fitting.joint = with_gaps_as_typical(banded(fitting.joint, pooled.grid, spreads), spreads)
    fitting.cut_to(spec.max_rules)
    quadratic, joint = fitting.settle(), fitting.joint
    model = finishing.published(pooled, schema, joint, quadratic.errors())
    model, suspects = replace(model, optimistic=spec.guidance.search), []
    if spec.site_effects:
        model = replace(model, site_effects=finishing.site_effects(pooled, joint))
    elif pooled.sites > 1 and model.terms and not spec.recalibrate:
        suspects = between_sites(pooled, joint, fitting.ridges, quadratic)
    variances = quadratic.variances(range(len(joint.entries))) / pooled.layout.free
    named = joint.places(Admission.NAMED)[1:]
    loose = [joint.terms[place] for place in named if variances[place] > _UNDETERMINED]
    between, undetermined = (tuple(dict.fromkeys(map(guide.worded, t))) for t in (suspects, loose))
    return Fit(model, stop, False, between, undetermined)


def _start(pooled: PooledLoss, guide: Guide, spec: RunSpec) -> Fitting:
    """The fit with no terms, beside those that the user named."""
    if len(guide.named) > spec.max_rules:
        raise InputError(
            f"guidance: include makes {len(guide.named)} terms, counting each category, but "
            f"--max-rules is {spec.max_rules}. Raise it, or include fewer."
        )
    for entry in guide.named:
        if spec.rules_only and isinstance(entry.term, Ramp):
            raise InputError(
                f"guidance: including {guide.worded(entry.term)!r} needs a linear term, which "
                "--rules-only does not allow. Include a rule on that column instead."
            )
    if spec.site_effects:
        pooled.site_ridge = FIRST_SITE_RIDGE
    layout, ridges = pooled.layout, Ridges()
    weights = np.zeros((1 + len(guide.named), layout.free))
    weights[0] = pooled.intercept
    named = max(spec.guidance.penalty * float((layout.effects[0] ** 2).sum()), ridges.named)
    intercept = ridges.intercept if spec.guidance.search else ridges.named
    joint = Joint((INTERCEPT, *guide.named), weights)
    return Fitting(pooled, joint, replace(ridges, named=named, intercept=intercept))
