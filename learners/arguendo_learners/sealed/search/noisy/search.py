"""The search under noise: the main effects, and then as many rules as the study can afford."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from arguendo_core import text
from arguendo_core.errors import InputError
from arguendo_core.formats.effects import Effects, Reason
from arguendo_core.lockstep import both
from arguendo_core.messages.queries import Binning, Slope
from arguendo_core.model.model import RuleModel
from arguendo_learners.sealed.search import weak
from arguendo_learners.sealed.search.allowed import AllowedTerms
from arguendo_learners.sealed.search.card.horizon import check_time
from arguendo_learners.sealed.search.columns import Column, NumberColumn, binned, binning_of
from arguendo_learners.sealed.search.constraints import Constraints
from arguendo_learners.sealed.search.covariance import Uncertainty
from arguendo_learners.sealed.search.effects.estimates import Estimates
from arguendo_learners.sealed.search.effects.from_counts import noisy_findings
from arguendo_learners.sealed.search.effects.table import tabulated
from arguendo_learners.sealed.search.effects.whole_terms import WholeTerm, whole_terms
from arguendo_learners.sealed.search.formula.basis import Basis
from arguendo_learners.sealed.search.formula.planning import inputs_of, planned
from arguendo_learners.sealed.search.joint import Admission, Joint, JointTerm
from arguendo_learners.sealed.search.noisy.baselines import baseline_terms, set_apart
from arguendo_learners.sealed.search.noisy.clipping import Clipping
from arguendo_learners.sealed.search.noisy.marginals import NoisyMarginal, count_columns
from arguendo_learners.sealed.search.noisy.periods import noisy_check, share_for_check
from arguendo_learners.sealed.search.noisy.posterior import Posterior
from arguendo_learners.sealed.search.noisy.schedule import Schedule
from arguendo_learners.sealed.search.noisy.screening import slope_moments
from arguendo_learners.sealed.search.noisy.sifting import promising, sift
from arguendo_learners.sealed.search.noisy.steps import FEW_TERMS, Steps
from arguendo_learners.sealed.search.noisy.tracking import Entrant, Tracker
from arguendo_learners.sealed.search.noisy.unadjusted import Unadjusted, estimates
from arguendo_learners.sealed.search.null import NullStudy
from arguendo_learners.sealed.search.publishing import published, rule_counts
from arguendo_learners.sealed.search.recalibration import given_weights
from arguendo_learners.sealed.search.result import SIGNAL, Fit, Stop
from arguendo_learners.sealed.search.sites import Opening, Sites
from arguendo_learners.sealed.shared.bins import MISSING, CellGrid
from arguendo_learners.sealed.shared.site_column import SITE
from arguendo_learners.sealed.shared.slopes import columns_of
from arguendo_learners.sealed.shared.tuning import TUNING

_FEWEST_ROWS = 10  # the noisy count of a tiny study may be anything
_OWN_BIN = 0.1  # of a bin's rows: a category, or the missing values, need so many for their own
_ANY_ROWS = 1e-6  # but a formula has a column for every level
_UNKNOWN = 100.0  # the variance of a weight of which nothing has been measured
# Under this size, an odds ratio of 2 between two halves of the rows is often lost in the noise.
_TOO_SMALL = 20


def noisy_search(
    opening: Opening,
    sites: Sites,
    constraints: Constraints,
    on_round: Callable[[int, None], None],
    recalibrated: RuleModel | None,
) -> Fit:
    spec, budget, search = opening.spec, sites.mechanism, opening.spec.guidance.search
    sites.rows = max(sites.rows, _FEWEST_ROWS)
    study = NullStudy(opening, sites)
    null = sites.family.null_fit(study)
    sites.family, rows = null.family, sites.rows
    if spec.points or (recalibrated and recalibrated.card):
        check_time(sites, null.family)
    categories = {**opening.categories, SITE: spec.sites}
    counted = count_columns(
        sites, {*constraints.columns(search), SITE}, categories, opening.counted
    )
    clipping, parts = Clipping(sites, null), max(len(counted), 1)
    curvature = float(np.linalg.norm(null.curvature)) * rows / clipping.limits.gradient
    size = curvature / budget.noise(1, parts)
    for_check = share_for_check(sites, curvature, parts)
    kept_back = _last_questions(sites) + for_check
    schedule = Schedule.of(size, budget.left - kept_back, search, sites.family)
    screening_share = max(step.screening for step in schedule.steps) or TUNING.screening_share
    bin_share = min(TUNING.bin_noises * budget.noise(screening_share, parts) / curvature, 0.5)
    columns = _columns(sites, constraints, counted, bin_share, bool(inputs_of(opening)))
    basis, remarks = planned(opening, columns)
    allowed = AllowedTerms(constraints, sites, columns, basis)
    baselines = baseline_terms(sites)
    if allowed.unplaced and not (search or allowed.named):
        raise InputError(
            f"the noise hid the values of {text.listed(map(repr, allowed.unplaced))}, so there is "
            "nothing to fit, and the rest of the budget is not spent. Give each one's `range` or "
            "`categories` in the study schema, or raise --epsilon."
        )
    errors = {marginal.name: marginal.noise / rows for marginal in counted}
    chance = math.sqrt(null.dispersion * float(np.linalg.norm(null.curvature)) * rows)

    def unmeasured(entries: Sequence[JointTerm]) -> list[Entrant]:
        channels = sites.layout.channels
        return [_unmeasured(entry, columns, errors, channels, basis) for entry in entries]

    effects, sifted = _main_effects(allowed, columns) if search else [], {}
    room = min(TUNING.most_effects, round(FEW_TERMS + TUNING.effects_for_size * size))
    room = min(room, weak.room(sites.layout))
    if len({columns_of(entry.term)[0] for entry in effects}) > max(room, TUNING.real_columns):
        sifted = sift(sites, null, unmeasured(effects), chance / clipping.limits.gradient)
        by_term = {entry.term: entry for entry in effects}
        effects = [by_term[term] for term in promising(sifted, sites, room)]
    named = _with_room(allowed.named, constraints, sites.grid, spec.max_rules)
    entries = [*baselines, *named, *effects[:room]]

    steps = Steps(null, chance, columns, allowed, bin_share, unmeasured)
    wholes = whole_terms(named, sites.grid, columns, basis, opening.searched)
    unadjusted = Unadjusted(sites, steps, wholes if opening.with_effects and not search else [])
    schedule = Schedule.of(size, budget.left - kept_back, search, sites.family)
    tracker = steps.start(sites, schedule, entries)
    given = given_weights(sites, tracker.terms, recalibrated, basis) if recalibrated else None
    posterior = Posterior(tracker, spec.guidance.penalty, len(baselines), given, sifted)
    both(lambda: steps.take(sites, schedule, tracker, posterior, on_round), unadjusted.fit)
    alone = unadjusted.estimates(tracker)

    no_signal = not allowed.named and posterior.evidence < SIGNAL
    # A few events may show in a gradient, but a few other numbers would be clipped away.
    faint = 0.5 if no_signal else 0.2 if sites.family.link == "identity" else 0
    if study.other_values < faint and not allowed.named:
        no_signal = True
        posterior.drop_terms()
    hidden = {marginal.name for marginal in counted if not marginal.counts.sum() > 0}
    kept = tracker.joint().entries[1 + len(baselines) :]
    wholes = whole_terms(kept, sites.grid, columns, basis, opening.searched)
    check = noisy_check(sites, tracker, allowed, wholes, for_check)
    model, table = _finished(opening, sites, steps, tracker, posterior, wholes, alone)
    return Fit(
        model,
        Stop.BUDGET_SPENT if search else Stop.NO_SEARCH,
        no_signal,
        remarks=tuple(remarks),
        proportional=check,
        effects=table,
        too_small=size < _TOO_SMALL,
        unplaced=tuple(sorted(hidden | {*allowed.unplaced})),
    )


def _last_questions(sites: Sites) -> float:
    """The share to keep for a family's parameters and, if they would show, the rules' counts."""
    counts = sites.mechanism.share_for(sites.rows / 40, cells=10)
    counts = max(counts, TUNING.least_share) if counts < TUNING.family_share else 0
    return counts if sites.family.has_classes else counts + TUNING.family_share


def _columns(
    sites: Sites,
    constraints: Constraints,
    counted: Sequence[NoisyMarginal],
    bin_share: float,
    every_level: bool,
) -> list[Column]:
    """The predictors, in bins that each hold about a share of the rows. The sites are told them."""
    bin_rows = bin_share * sites.rows
    marginals = {m.name: m.estimate(bin_rows) for m in counted if m.counts.sum() > 0}
    least = _ANY_ROWS if every_level else _OWN_BIN * bin_rows
    binnings = {name: binning_of(name, m, least) for name, m in marginals.items()}
    if SITE in binnings:  # every site has a cell, however small it is, and none is screened
        names = sites.spec.sites
        binnings[SITE] = Binning(SITE, categories=names, skipped=(*range(len(names) + 2),))
    columns = binned(constraints, marginals, binnings)
    sites.set_bins([column.binning for column in columns])
    return columns


def _main_effects(allowed: AllowedTerms, columns: Sequence[Column]) -> list[JointTerm]:
    own = [column for column in columns if column.binning.column != SITE]
    # The commonest category is the reference, against which the others' intervals are given.
    references = {((c.place, 1 << c.typical_cell),) for c in own if c.binning.categories}
    effects = [term for term in weak.variances_of(own) if term not in references]
    return list(filter(None, (allowed.entry(term, Admission.WEAK) for term in effects)))


def _with_room(
    named: Sequence[JointTerm], constraints: Constraints, grid: CellGrid, most: int
) -> list[JointTerm]:
    """The named terms that fit. Those for an included column's missing values give way.

    They show only once some of the budget is spent, which a refusal would waste.
    """

    def gives_way(entry: JointTerm) -> bool:
        if isinstance(term := entry.term, Slope) or grid.body(term) in constraints.include:
            return False
        return all(mask == MISSING for _, mask in term)

    return sorted(named, key=gives_way)[:most]


def _unmeasured(
    entry: JointTerm,
    columns: Sequence[Column],
    errors: Mapping[str, float],
    channels: int,
    basis: Basis | None,
) -> Entrant:
    """A term of which only the histograms have told anything, with these `errors` in a share."""
    term = entry.term
    error = min(max(errors.get(columns[c].binning.column, 1) for c in columns_of(term)), 0.2)
    if isinstance(term, Slope):  # it rises by 2, and its mean is a sum over several cells
        mean, variance = basis.moments[term] if basis else slope_moments(columns[term.column], term)
        error *= 3
    else:
        mean = math.prod(min(max(columns[c].share(mask), 0.01), 0.99) for c, mask in term)
        variance = mean * (1 - mean)
    unknown = np.zeros(channels), np.full(channels, _UNKNOWN)
    return Entrant(entry, mean, variance + error**2, *unknown, mean_error=error)


def _shown(column: Column, joint: Joint, basis: Basis | None) -> Column:
    """A named slope has no limits of its own, so it is shown over those that most rows lie in."""
    named = (
        term for term in joint.only(joint.places(Admission.NAMED)).terms if isinstance(term, Slope)
    )
    if isinstance(column, NumberColumn) and (basis or any(s.column == column.place for s in named)):
        return replace(column, summary=replace(column.summary, low=column.low, high=column.high))
    return column


def _finished(
    opening: Opening,
    sites: Sites,
    steps: Steps,
    tracker: Tracker,
    fit: Posterior,
    wholes: Sequence[WholeTerm],
    alone: Sequence[Estimates | Reason],
) -> tuple[RuleModel, Effects | None]:
    """`alone` are the unadjusted fits of the named terms, if there is no search."""
    joint, basis, columns = tracker.joint(), steps.allowed.basis, steps.columns
    errors, covariance = steps.uncertainty(sites, tracker, fit)
    tracker.clipping.finish(joint, float(tracker.curvature.sum()))
    if opening.spec.balance:  # classes of equal size would shift only the intercepts
        joint.weights[0] -= np.log(sites.class_counts) @ sites.layout.basis
    joint, errors, site_effects = set_apart(sites, joint, errors)
    shown = [_shown(column, joint, basis) for column in columns]
    # The errors are those of the centred model, whose intercept is another.
    known, left = Uncertainty(errors, covariance, of_level=False), sites.mechanism.left
    counts = rule_counts(sites, joint)
    model = published(sites, opening.schema, shown, joint, counts, known, basis)
    model = replace(model, site_effects=site_effects)
    if not opening.with_effects:
        return model, None
    by_rule = {joint.terms[place]: own for place, own in counts.items()}
    findings = noisy_findings(sites, wholes, alone, by_rule, left)
    return model, tabulated(sites, model, estimates(sites, tracker, covariance), findings)
