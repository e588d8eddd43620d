"""The scores of times at a horizon, also where events compete and where rows enter late."""

import math
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
from scipy import stats

import arguendo
from arguendo_core.formats.validation import Validation
from arguendo_core.statistics.accounting import rho_for
from support.scoring import examples_in, scores
from truth import horizon_oracles as oracle
from truth.entries import Agrees, Estimated, Trial, entry, no_estimate
from truth.shapes import SHAPES
from truth.validation_entries import SHARES, estimated, horizon_of, named

_OF_FIGURES = ("observed_risk", "observed_expected", "auc", "brier", "concordance")
_POPULATION, THRESHOLD = 60_000, 0.5


@dataclass(frozen=True)
class Cohort:
    """How a shape's rows are followed. Old age also brings on any `competing` event.

    If they may enter `late`, seven in ten do, at any time up to the horizon.
    """

    competing: bool
    late: bool

    def __str__(self):
        parts = ["competing events"] * self.competing + ["late entry"] * self.late
        return " and ".join(parts) or "censoring alone"

    @property
    def options(self):
        return dict([("cause", "1")] * self.competing + [("entry", "entry")] * self.late)

    def whole(self, shape, rng, times=1):
        """Every row, followed for as long as it takes."""
        table = shape.rows(rng, [times * size for size in shape.sizes]).drop(columns="site")
        endless = replace(shape.law, ends=(1e9, 1e9), visits=0)
        own = endless.draw(rng, shape.score(table))["y"]
        other = rng.exponential(2500 / np.exp(0.04 * (table.age - 60)))
        other = other if self.competing else np.inf
        time = np.minimum(own, other)
        if step := shape.law.visits:
            time = np.ceil(time / step) * step
        return table.assign(entry=0.0, y=time, ending=np.where(own <= other, 1, 2))

    def seen(self, shape, rng, times=1):
        table = self.whole(shape, rng, times)
        end, step = rng.uniform(*shape.law.ends, len(table)), shape.law.visits
        end = np.maximum(end // step, 1) * step if step else end
        table = table.assign(y=np.minimum(table.y, end), ending=table.ending * (table.y <= end))
        if self.late:
            table["entry"] = rng.uniform(-3 / 7, 1, len(table)).clip(0) * horizon_of(shape)
        return table.assign(died=table.ending)[table.entry < table.y]

    def given(self, table):
        return table.drop(columns=["ending", *["entry"] * (not self.late)])


@cache
def _model(cohort, name):
    shape = SHAPES[name]
    table = cohort.given(cohort.seen(shape, np.random.default_rng(10**6), 3))
    return arguendo.learn([table], **named(shape), **cohort.options).model._model


def _with_risks(cohort, name, table):
    """And the events that each row is expected to have, from its entry to the horizon."""
    model, horizon = _model(cohort, name), horizon_of(SHAPES[name])
    rows = examples_in(model, cohort.given(table)).table
    start, stop = model.family.cumulative_hazard(np.minimum([table.entry, table.y], horizon))
    own, risks = model.scores(rows)[0], model.risks(rows, horizon)
    score = np.log(risks) if cohort.competing else own
    expected, knots = np.exp(own) * (stop - start), model.family.baseline_times
    # A row that is found at a visit to have ended was not at risk for all of the baseline's step.
    for last, time in pairwise([0, *(knot for knot in knots if knot <= horizon)]):
        tied = ((table.y == time) & (table.ending > 0)).to_numpy()
        since = model.family.cumulative_hazard(np.maximum(table.entry[tied], last))
        step = np.exp(own[tied]) * (stop[tied] - since)
        expected[tied] += stats.truncexpon.mean(step) - step if tied.any() else 0
    return table.assign(risk=risks, score=score, expected=expected)


class Scored(NamedTuple):
    found: Validation
    cohort: Cohort
    table: object


def _trial(kind, cohort, shapes, draws, quick, epsilon=None):
    def run(study):
        rng, model = np.random.default_rng([7, study.number]), _model(cohort, study.name)
        table, at = cohort.seen(study.shape, rng), horizon_of(study.shape)
        rows, rho = examples_in(model, cohort.given(table)), math.inf
        rho = rho_for(epsilon, 1e-6) if epsilon else rho
        setting = {"at": at, "thresholds": [THRESHOLD], "one_row_each": True}
        found = scores(model, rows, rng, rho, **setting).validation
        return Scored(found, cohort, table)

    shapes = [f"time/{shape}" for shape in shapes]
    sampled = {shapes[0]: quick} if quick and cohort.competing == cohort.late else {}
    return Trial(f"horizon {kind} with {cohort}", run, shapes, draws, sampled)


_COHORTS = [Cohort(*both) for both in product((False, True), repeat=2)]
_SHAPES = ("plain", "small", "strong", "ties", "plateau", "rare")
AGREED = [_trial("oracles", cohort, _SHAPES, 2, 1) for cohort in _COHORTS]
EXACT = [_trial("intervals", cohort, _SHAPES, 60, 3 * (not cohort.late)) for cohort in _COHORTS]
NOISY = [_trial("noise", c, ("plain", "large", "ties"), 15, 0, epsilon=4) for c in _COHORTS]


def _oracles(cohort, table, horizon, population=None):
    """Of the rows that were seen or, as far as it can tell, of a `population` that is all known."""
    rows = table if population is None else population
    shares = oracle.weights(rows, horizon) if population is None else np.ones(len(rows)) / len(rows)
    found = oracle.by_the_horizon(rows, horizon, shares, THRESHOLD)
    found["concordance"] = oracle.concordance(table)
    found["observed_expected"] = found["observed_risk"] / rows.risk.mean()
    if cohort.late:
        events = ((table.ending == 1) & (table.y <= horizon)).sum()
        found["observed_expected"] = events / table.expected.sum()
    if cohort.competing:
        return found | {"calibration_slope": oracle.logistic_slope(rows, horizon, shares)}
    found["calibration_slope"] = oracle.cox_slope(table)
    return found


def _told(found):
    """By name: each estimate, and whether there is a reason for its absence."""
    overall = found.overall
    records = dict.fromkeys((*_OF_FIGURES, "calibration_slope"), overall)
    records |= {name: decision for decision in overall.decisions for name in SHARES}
    return {n: (getattr(lot, n), bool({n, "rows"} & {*lot.reasons})) for n, lot in records.items()}


_FIELDS = [f"Figures.{name}" for name in (*_OF_FIGURES, "calibration_slope")]
_FIELDS += [f"Decision.{name}" for name in SHARES]


@entry(*_FIELDS, "Validation.null_brier", trials=AGREED)
def scores_at_the_horizon(study, run):
    found, table = run.found, _with_risks(run.cohort, study.name, run.table)
    expected, slack = _oracles(run.cohort, table, found.horizon), 3 if len(table) < 100 else 1
    (risk,) = oracle.incidence(table, [found.horizon])
    yield Agrees("the weights' risk and R's", expected["observed_risk"], risk, 1e-9)
    for name, (told, explained) in _told(found).items():
        if not told:
            yield Agrees(f"{name}: why not", explained, True)
            continue
        within = (told.high - told.low) / 16 if name == "calibration_slope" else 0.005 * slack
        yield Agrees(name, told.value, expected[name], within)
    if found.overall.brier:
        yield Agrees("null Brier score", found.null_brier, risk * (1 - risk), 0.002 * slack)


@entry("SurvivalCurve.at_ticks", "SurvivalCurve.survival", "RiskGroup.risk", trials=AGREED)
def the_groups_by_risk(study, run):
    found, table = run.found, _with_risks(run.cohort, study.name, run.table)
    for curve in found.survival[-1:]:
        rows = table.nlargest(curve.rows, "score")
        told = [
            pair for pair in zip(found.ticks, curve.at_ticks, strict=True) if pair[1] is not None
        ]
        yield Agrees("at risk", sum(abs(n - oracle.at_risk(rows, t)) for t, n in told), 0)
        if curve.times:
            gaps = np.abs(1 - oracle.incidence(rows, curve.times) - curve.survival)
            yield Agrees("top curve's gap from Aalen–Johansen", gaps.max(), 0, 0.02)
    if sum(group.rows for group in found.calibration) == len(table):
        rows = table.nlargest((group := found.calibration[-1]).rows, "score")
        shares = oracle.weights(rows, found.horizon) if run.cohort.late else None
        (observed,) = oracle.incidence(rows, [found.horizon])
        yield Agrees("top group's outcome", group.observed.value, observed, 0.02)
        yield Agrees("top group's risk", group.risk, np.average(rows.risk, weights=shares), 0.005)


@entry("Cutoff.net_benefit", "Curves.share", trials=AGREED)
def the_decision_curve(study, run):
    table, horizon = _with_risks(run.cohort, study.name, run.table), run.found.horizon
    for curves in run.found.curves.values():
        shares, point = oracle.weights(table, horizon), curves.cutoffs[len(curves.cutoffs) // 2]
        events = ((table.ending == 1) & (table.y <= horizon)).to_numpy()
        # A cutoff's risk is the mean of the lowest rows that it flags, so its rows are sought.
        flags = table.risk.to_numpy() >= np.unique(table.risk)[:, None]
        found, alarms = flags @ (shares * events), flags @ (shares * ~events)
        share = shares @ events
        gaps = np.hypot(
            found / share - point.sensitivity, 1 - alarms / (1 - share) - point.specificity
        )
        benefit = (found - alarms * point.risk / (1 - point.risk))[gaps.argmin()]
        yield Agrees("share", curves.share, share, 0.005)
        yield Agrees("a cutoff's distance from the ROC curve", gaps.min(), 0, 0.01)
        yield Agrees("a cutoff's net benefit", point.net_benefit, benefit, 0.005)


def _near_quartile(label, told, table, at):
    """To two digits. Where the curve is level, a small error in it can move a quartile far."""
    early, late = (oracle.follow_up(table, lower)[at] for lower in (-0.02, 0.02))
    return Agrees(label, told, np.clip(told, early, late), 0.05 * told)


@entry("FollowUp.quartiles", "FollowUp.margins", trials=[*AGREED, *NOISY])
def the_follow_up(study, run):
    """Its margins are for the noise, so the truth is that of these rows."""
    found, quartiles = run.found.follow_up, oracle.follow_up(run.table)
    for at, (told, exact) in enumerate(zip(found.quartiles, quartiles, strict=True)):
        if told is None:
            yield Agrees(f"follow-up {at + 1}: why not", bool(found.reason), True)
        elif not found.margins:
            yield _near_quartile(f"follow-up {at + 1}", told, run.table, at)
        elif math.isfinite(exact):
            ends = told - found.margins[at], told + found.margins[at]
            yield Estimated(f"follow-up {at + 1}", told, exact, *ends, 0.1 * exact, True, True)


@cache
def _truth(cohort, name):
    shape, rng = SHAPES[name], np.random.default_rng(0)
    drawn = (
        draw(shape, rng, _POPULATION // sum(shape.sizes)) for draw in (cohort.seen, cohort.whole)
    )
    seen, whole = (_with_risks(cohort, name, table) for table in drawn)
    return _oracles(cohort, seen, horizon_of(shape), whole)


@entry(*_FIELDS, trials=[*EXACT, *NOISY])
def intervals_at_the_horizon(study, run):
    """A share that is withheld when a cell is small says nothing of how often it covers."""
    few = study.name in ("time/small", "time/rare")
    for name, (told, explained) in _told(run.found).items():
        truth = _truth(run.cohort, study.name).get(name, 0)
        if name not in SHARES or (not few and 0.1 < truth < 0.9):
            cautious = few or run.found.noisy or name in SHARES
            yield estimated(name, told, truth, cautious=cautious, optional=explained)


@entry(*(f"evaluate.{n}" for n in ("brier", "null_brier", "median_follow_up")), trials=AGREED)
def the_horizon_in_evaluate(study, run):
    table, horizon = _with_risks(run.cohort, study.name, run.table), run.found.horizon
    model = arguendo.Model(_model(run.cohort, study.name))
    told = model.evaluate(run.cohort.given(run.table), at=horizon)
    expected = _oracles(run.cohort, table, horizon)
    expected["null_brier"] = expected["observed_risk"] * (1 - expected["observed_risk"])
    for name in (*_OF_FIGURES, "null_brier"):
        within = 1e-9 if name == "concordance" else 0.001
        yield Agrees(f"evaluate: {name}", told[name], expected[name], within)
    if median := told["median_follow_up"]:
        yield _near_quartile("evaluate: follow-up", median, table, 1)


no_estimate("the times at which the numbers at risk are given", "Validation.ticks")
