"""The search under noise: the null fit, the bins, a few rounds of screening, and the last fit."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from arguendo_core.messages.queries import Slope
from arguendo_learners.sealed.search.allowed import AllowedTerms
from arguendo_learners.sealed.search.columns import Column, binned, binning_of
from arguendo_learners.sealed.search.constraints import Constraints
from arguendo_learners.sealed.search.joint import JointTerm
from arguendo_learners.sealed.search.noisy.marginals import count_columns
from arguendo_learners.sealed.search.noisy.posterior import Posterior
from arguendo_learners.sealed.search.noisy.schedule import Schedule
from arguendo_learners.sealed.search.noisy.screening import Screening, slope_moments
from arguendo_learners.sealed.search.noisy.tracking import Entrant, Tracker
from arguendo_learners.sealed.search.null import NullStudy
from arguendo_learners.sealed.search.publishing import published
from arguendo_learners.sealed.search.result import Fit, Stop
from arguendo_learners.sealed.search.sites import Opening, Sites
from arguendo_learners.sealed.shared.bins import MISSING, CellGrid, Clause
from arguendo_learners.sealed.shared.tuning import TUNING

_LENIENT = 1.5  # a false discovery rate that gives a term more time to prove itself
_SPARE_TERMS = 3  # a round may end over the limit, so that a newcomer can oust an older term
_FEWEST_ROWS = 10  # the noisy count of a tiny study may be anything
_OWN_BIN = 0.1  # of a bin's rows: a category, or the missing values, need so many for their own
_UNKNOWN = 100.0  # the variance of a weight of which nothing has been measured
# Under this size, an odds ratio of 2 between two halves of the rows is often lost in the noise.
_TOO_SMALL = 20


def noisy_search(
    opening: Opening,
    sites: Sites,
    constraints: Constraints,
    on_round: Callable[[int, None], None],
) -> Fit:
    spec, budget, search = opening.spec, sites.mechanism, opening.spec.guidance.search
    sites.rows = rows = max(sites.rows, _FEWEST_ROWS)
    null = sites.family.null_fit(NullStudy(opening, sites))
    sites.family = null.family
    counted = count_columns(sites, constraints.columns(search), opening.categories)
    tracker, parts = Tracker(sites, null), max(len(counted), 1)
    curvature = float(np.linalg.norm(null.curvature)) * rows / tracker.clipping.limits.gradient
    size = curvature / budget.noise(1, parts)
    # The rules' counts, and the parameters of any family but the classes', are measured last.
    kept = float(np.clip(budget.share_for(rows / 40, cells=10), 0.005, 0.04))
    kept += 0 if sites.family.has_classes else TUNING.family_share
    schedule = Schedule.of(
        size, budget.left - kept, search, null.rough or bool(constraints.include)
    )
    noise = budget.noise(schedule.screen_share or schedule.step_share, parts)
    bin_share = min(TUNING.bin_noises * noise / curvature, 0.5)
    marginals = {m.name: m.estimate(bin_share * rows) for m in counted if m.counts.sum() > 0}
    least = _OWN_BIN * bin_share * rows
    binnings = {name: binning_of(name, marginal, least) for name, marginal in marginals.items()}
    columns = binned(constraints, marginals, binnings)
    sites.set_bins([column.binning for column in columns])
    allowed = AllowedTerms(constraints, sites, columns)
    named = _with_room(allowed.named, constraints, sites.grid, spec.max_rules)
    tracker.add([_named(entry, columns, tracker.channels) for entry in named])
    screening = Screening(sites, columns, tracker, allowed)
    posterior = Posterior(tracker, spec.guidance.penalty)

    def step(most: int, false_discoveries: float) -> None:
        tracker.measure(schedule.step_share, schedule.curvature_share)
        posterior.step(most, false_discoveries)
        on_round(len(tracker.entrants), None)

    for _ in range(schedule.first_steps):
        step(spec.max_rules, _LENIENT)
    searched: Counter[Clause] = Counter()
    for _ in range(schedule.rounds):
        parents = _parents(tracker, posterior, searched, spec.max_conditions, 1.5 * bin_share)
        searched.update(parents := parents[: schedule.parents])
        tracker.add(screening.entrants(schedule.screen_share, parents)[: schedule.entrants])
        step(spec.max_rules + _SPARE_TERMS, _LENIENT)
    # The last step but one drops terms too, so that the last measures the model without them.
    for left in reversed(range(schedule.last_steps)):
        step(spec.max_rules, schedule.false_discoveries if left < 2 else _LENIENT)
    joint = tracker.joint()
    tracker.clipping.finish(joint, float(tracker.curvature_inside(()).sum()))
    if spec.balance:  # classes of equal size would shift only the intercepts
        joint.weights[0] -= np.log(sites.class_counts) @ sites.layout.basis
    model = published(sites, opening.schema, columns, joint, posterior.errors)
    hidden = {marginal.name for marginal in counted} - marginals.keys() | {*allowed.unplaced}
    return Fit(
        # The errors are those of the centred model, whose intercept is another.
        replace(model, intercept_errors=()),
        Stop.BUDGET_SPENT if search else Stop.NO_SEARCH,
        no_signal=search and not model.terms,
        too_small=size < _TOO_SMALL,
        unplaced=tuple(sorted(hidden)),
    )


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


def _named(entry: JointTerm, columns: Sequence[Column], channels: int) -> Entrant:
    """A term that must be in, of which only the histograms have told anything."""
    if isinstance(entry.term, Slope):
        mean, variance = slope_moments(columns[entry.term.column], entry.term)
    else:
        mean = math.prod(min(max(columns[c].share(mask), 0.1), 0.9) for c, mask in entry.term)
        variance = mean * (1 - mean)
    return Entrant(entry, mean, variance, np.zeros(channels), np.full(channels, _UNKNOWN))


def _parents(
    tracker: Tracker,
    posterior: Posterior,
    searched: Counter[Clause],
    max_conditions: int,
    least_share: float,
) -> list[Clause]:
    """The rules to look inside: the strongest first, and those looked at before much later."""
    least = least_share * tracker.curvature_inside(()).sum()
    promise = {
        term: round(strength * 0.15 ** searched[term], 6)
        for term, strength in zip(tracker.terms, posterior.strengths, strict=True)
        if not isinstance(term, Slope)
        and 0 < len(term) < max_conditions
        and tracker.curvature_inside(term).sum() > least
    }
    return sorted(promise, key=lambda clause: -promise[clause])
