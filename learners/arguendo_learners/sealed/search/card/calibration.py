"""Fits a card's level and its step to the outcomes, and says how sure they are.

The conditions were chosen on the same rows, so the likeliest step is too steep, and is shrunk. An
interval is for the true risk of the rows with one total. Besides chance and noise, it therefore
allows for that shrinkage, and for how far the totals' risks lie from one line.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.families.fitting import NullFit
from arguendo_core.messages.queries import Slope
from arguendo_core.model.model import RuleModel
from arguendo_learners.sealed.search.card.lines import Lines
from arguendo_learners.sealed.search.card.scores import having, total_of, towards_event
from arguendo_learners.sealed.search.fitting import Fitting
from arguendo_learners.sealed.search.joint import INTERCEPT, Admission, Joint, JointTerm, Ridges
from arguendo_learners.sealed.search.noisy.clipping import Clipping
from arguendo_learners.sealed.search.noisy.posterior import Posterior
from arguendo_learners.sealed.search.noisy.tracking import Entrant, Tracker
from arguendo_learners.sealed.search.robust import covariance
from arguendo_learners.sealed.search.sites import Sites
from arguendo_learners.sealed.shared.tuning import TUNING

CARD_SHARE = 0.1  # of a budget
_LEAST_KEPT = 0.05  # with no signal at all, intervals must still be finite
_FADING = 0.5  # of the step: the most by which it may be off for a time, as its effect fades
# Chance moves each line's points too, which adds this much of the level's variance to a total's.
_OWN_ERROR = 0.15
_NOISY_MISFIT = 0.25  # in points: what is assumed where it cannot be measured
# Under noise: the shares of the two Newton steps, the Hessian's part in each, and the radius.
_STEPS, _CURVATURE_SHARE, _RADIUS = (0.4, 0.45), 0.25, 1.2
# Under noise the level, and the step times the total's deviation, may be this far from what made-up
# rows foretell. The step may also be off by this share of itself.
_UNFORESEEN = 0.3


@dataclass(frozen=True, eq=False)
class Calibration:
    """The event's score is `level` at a total of `centre`, and each point adds a `step`.

    The totals' true scores lie about that line with a variance of `misfit`. Shrinkage has `kept`
    this share of the likeliest step.
    """

    centre: float
    level: float
    step: float
    error: float
    step_error: float
    misfit: float
    kept: float


def calibrated(sites: Sites, full: RuleModel, lines: Lines, freedom: float) -> Calibration:
    """It leaves the sites with the family to publish. Choosing the lines used so much `freedom`."""
    bodies = {sites.grid.body(clause): points for clause, points in lines.points.items()}
    total = total_of(bodies, round(lines.mean)) if bodies else None
    # Van Houwelingen and le Cessie's heuristic shrinkage, as a ridge.
    ridge = freedom / max(lines.step * total.unit, 1e-3) ** 2 if total else 0
    found = (_exact if sites.mechanism.exact else _noisy)(sites, full, lines, total, ridge)
    # What the total leaves out makes a hazard ratio fade with time.
    fading = 0 if full.event else _FADING * lines.unexplained / (1 + lines.unexplained)
    # Two standard errors reach the likeliest step.
    off = found.step * math.hypot((1 / found.kept - 1) / 2, fading)
    error = math.sqrt(found.error**2 * (1 + _OWN_ERROR * len(lines.points)) + found.misfit)
    return replace(found, error=error, step_error=math.hypot(found.step_error, off))


def _exact(
    sites: Sites, full: RuleModel, lines: Lines, total: Slope | None, ridge: float
) -> Calibration:
    layout, unit, usual = sites.layout, total.unit if total else 1, total.reference if total else 0
    # What a fit's coordinate adds to the event's score.
    gain = towards_event(full) * float(layout.log_odds(np.ones(1))[0])
    level = lines.level + (usual - lines.mean) * lines.step if full.event else 0
    entries = (INTERCEPT, JointTerm(total, Admission.NAMED)) if total else (INTERCEPT,)
    start = np.array([[level], [lines.step * unit]])[: len(entries)] / gain
    ridges = Ridges(named=Ridges.named + ridge * gain**2, intercept=Ridges.named)
    fitting = Fitting(sites, Joint(entries, start), ridges)
    known = covariance(fitting, fitting.settle())
    assert known
    units, more = gain / np.array([1, unit]), 2 - len(entries)
    matrix = np.pad(known.matrix, (0, more)) * np.outer(units, units)
    if full.event:
        offset = -matrix[0, 1] / max(matrix[1, 1], 1e-12)
        variance = matrix[0, 0] + offset * matrix[0, 1]
    else:
        offset, variance = _baseline(fitting)
        offset *= unit
    misfit = _misfit(fitting, total) if total else 0
    level, step = np.pad(fitting.finish().weights[:, 0], (0, more)) * units
    kept = max(1 - ridge * unit**2 * matrix[1, 1], _LEAST_KEPT)
    errors = math.sqrt(variance), math.sqrt(matrix[1, 1] / kept)
    return Calibration(usual + offset, level + offset * step, step, *errors, misfit, kept)


def _misfit(fitting: Fitting, total: Slope) -> float:
    """DerSimonian and Laird's estimate, from the residuals of each total that has a group."""
    totals = range(round(total.low), round(total.high) + 1)
    found = fitting.derivatives([JointTerm(having(total, t)) for t in totals], every_row=True)
    gradient = found.gradient[2:, 0] / fitting.sites.layout.log_odds(np.ones(1))[0]
    curvature = found.curvature[0].diagonal()[2:]
    if (seen := curvature > 1).sum() <= 2:
        return 0
    # What a line through them explains is shrinkage, and no misfit.
    sizes = np.sqrt(curvature[seen])
    line = np.c_[sizes, sizes * np.array(totals)[seen]]
    (squares,) = np.linalg.lstsq(line, gradient[seen] / sizes)[1]
    return max(float(squares - (seen.sum() - 2)) / float(sizes @ sizes), 0)


def _baseline(fitting: Fitting) -> tuple[float, float]:
    """The last term's mean in the risk sets up to the card's time, and the variance of the
    logarithm of the cumulative hazard at that mean (Tsiatis, 1981)."""
    sites, cells = fitting.sites, fitting.measured().cells
    steps = sites.family.risk_sets
    assert steps
    assert cells is not None
    early = np.array(steps.starts) <= max(sites.spec.at or 0, steps.starts[0])
    jumps, moved = (steps.over_steps(cells)[at, 0, early] for at in (0, -1))
    variance = (jumps**2 / np.array(steps.events)[early]).sum() / jumps.sum() ** 2
    return float(moved.sum() / jumps.sum()) * (len(cells) > 1), variance * sites.design_effect


def _noisy(
    sites: Sites, full: RuleModel, lines: Lines, total: Slope | None, ridge: float
) -> Calibration:
    """It starts from what the full model foretells, and for a time keeps that one's baseline."""
    sites.family, towards, unit = full.family, towards_event(full), total.unit if total else 1
    null = _null_fit(sites, full, lines)
    tracker = Tracker(sites, null, Clipping(sites, null), _RADIUS)
    kept = 1.0
    if total:
        step, variance = lines.step * unit, max(lines.variance / unit**2, 1e-3)
        doubt = _UNFORESEEN**2 * (1 / variance + step**2)
        # Noise has not flattered the step, so only chance calls for shrinkage. The full model's
        # step has had that already.
        information = variance * float(tracker.curvature[0]) / null.dispersion
        kept = max(information / (information + ridge), _LEAST_KEPT)
        guess = np.array([towards * step * (1 / kept - 1)])
        entry, mean = JointTerm(total, Admission.NAMED), (lines.mean - total.reference) / unit
        tracker.add([Entrant(entry, mean, variance, guess, np.array([doubt]), mean_error=0.1)])
        tracker.weights[0, 1] = towards * step
    tracker.weights[0, 0] = towards * lines.level
    posterior = Posterior(tracker, 0, 0)
    for share in _STEPS:
        tracker.measure(share, _CURVATURE_SHARE)
        posterior.step(1, 1, tidy=False)
    assert posterior.errors is not None
    more = 2 - len(tracker.terms)
    level, step = np.pad(tracker.weights[0], (0, more)) * towards / (1, unit)
    error, step_error = np.pad(posterior.errors[:, -1], (0, more)) / (1, unit)
    if not full.event:
        error = math.hypot(error, _shape_error(sites, full, lines, float(tracker.curvature[0])))
    centre = total.reference + unit * tracker.mean(total) if total else 0
    step *= kept
    return Calibration(centre, level, step, error, step_error, (_NOISY_MISFIT * step) ** 2, kept)


def _null_fit(sites: Sites, full: RuleModel, lines: Lines) -> NullFit:
    """How the bounded derivatives behave at the card's level."""
    if full.event:
        shares = (sites.class_counts + 0.5) / (sites.class_counts + 0.5).sum()
        curvature, dispersion = shares.min(), 1 / shares.max()
    else:
        curvature, dispersion = _risk(full, lines, full.family.baseline_times[-1]) / 1.5, 1
    error, scores = _UNFORESEEN * curvature * sites.rows, np.zeros(sites.layout.outputs)
    return NullFit(full.family, np.array([curvature]), scores, dispersion=dispersion, error=error)


def _risk(full: RuleModel, lines: Lines, time: float) -> float:
    ratios: Floats = np.exp([[lines.level]])
    return max(float(full.risk(ratios, time)[0]), 1e-3)


def _shape_error(sites: Sites, full: RuleModel, lines: Lines, events: float) -> float:
    """The level is fitted to all the `events`, of which only some come by the card's time."""
    at, times = sites.spec.at or 0, full.family.baseline_times
    early = min(_risk(full, lines, at) * sites.rows, events * 0.9)
    noise = sites.mechanism.noise(TUNING.family_share / CARD_SHARE, 4) * math.sqrt(len(times))
    return math.sqrt((1 - early / events) * (1 / early + (noise / early) ** 2))
