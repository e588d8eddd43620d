"""Fits the weights of the joint model's terms, by Newton steps on the sites' sums."""

from collections.abc import Sequence

import numpy as np

from arguendo_learners.sealed.search.joint import Admission, Joint, JointTerm, Ridges
from arguendo_learners.sealed.search.pooled import Evidence, PooledLoss
from arguendo_learners.sealed.search.quadratic import Quadratic
from arguendo_learners.sealed.search.secants import Secants
from arguendo_learners.sealed.search.site_effects import likeliest_site_ridge
from arguendo_learners.sealed.shared.rounding import rounded

_PACES = (0.0, 0.2, 0.5, 1.0, 1.6)
_MOST_STEPS = 25
_SHORT_STEP = 0.05  # the quadratic is as good as exact within this of its centre
_EXACT = 0.002  # a regression's standard errors come from the last curvature, so it goes on to this
_MOST_COMPLETED = 64  # terms, for the gaps can number half their square
_MOST_TUNINGS = 8
_TUNED = 0.002  # a change in the loss, as a logarithm, that leaves the weights as they are


class Fitting:
    """The joint model and its ridges, as they stand."""

    def __init__(self, pooled: PooledLoss, joint: Joint, ridges: Ridges) -> None:
        self.pooled, self.joint, self.ridges = pooled, joint, ridges
        self._latest: Evidence | None = None

    def weigh(self, candidates: Sequence[JointTerm] = (), every_row: bool = False) -> Evidence:
        pooled = self.pooled
        if pooled.site_ridge and self._latest:
            pooled.site_ridge = likeliest_site_ridge(self._latest, pooled.layout.free)
        self._latest = pooled.weigh(self.joint, candidates, every_row)
        return self._latest

    def quadratic(self, evidence: Evidence) -> Quadratic:
        return Quadratic(evidence, self.joint, self.pooled.layout, self.ridges)

    def refit(self, every_row: bool = False) -> float:
        """A Newton step with a line search, in two round trips, and the loss that it saved."""
        return self._search_line(self.quadratic(self.weigh((), every_row)), every_row)

    def _search_line(self, quadratic: Quadratic, every_row: bool) -> float:
        trials = quadratic.fit(range(len(self.joint.entries)), _PACES)
        penalties = [self.ridges.penalty(trial) for trial in trials]
        cost = rounded(self.pooled.losses(trials, every_row) + penalties)
        self.joint = trials[int(cost.argmin())]
        return float(cost[0] - cost.min())

    def settle(self) -> Quadratic:
        """Fit the weights, in turn with the loss's dispersion or baseline if it has one."""
        layout, joint = self.pooled.layout, self.joint
        regression = len(joint.places(Admission.NAMED)) == len(joint.entries) <= _MOST_COMPLETED
        secants = None
        if regression and layout.free == 1 and not self.pooled.site_ridge:
            secants = Secants(float((layout.contrasts**2).sum()))
        quadratic = self._converge(secants)
        for _ in range(_MOST_TUNINGS):
            if not self.pooled.retune(self.joint, _TUNED):
                break
            quadratic = self._converge(secants)
        return quadratic

    def _converge(self, secants: Secants | None) -> Quadratic:
        """Fit on every row until a step is too short to need a trial. Gives the last quadratic."""
        if secants:
            secants.interrupt()
        for _ in range(_MOST_STEPS):
            entries, weights = self.joint.entries, self.pooled.layout.as_sent(self.joint.weights)
            self.joint = Joint(entries, weights)
            evidence = self.weigh((), every_row=True)
            quadratic = self.quadratic(
                secants.completed(weights, evidence) if secants else evidence
            )
            (stepped,) = quadratic.fit(range(len(entries)), (1.0,))
            length = rounded(float(np.abs(stepped.weights - weights).max()))
            if length < _SHORT_STEP:
                self.joint = stepped
                # Beside one wild value, a short step can still save much.
                saved = rounded(float((evidence.gradient * (weights - stepped.weights)).sum()))
                exact = max(length, saved) < _EXACT or np.array_equal(
                    self.pooled.layout.as_sent(stepped.weights), weights
                )
                if exact or len(self.joint.places(Admission.NAMED)) < len(entries):
                    break
            elif not self._search_line(quadratic, every_row=True):
                break
        return quadratic

    def cut_to(self, terms: int) -> None:
        """Drop the terms that matter least, one at a time, until so many are left."""
        members = list(range(len(self.joint.entries)))
        if len(members) > terms + 1:
            quadratic = self.quadratic(self.weigh())
            while len(members) > terms + 1:
                worth = rounded(quadratic.outlook(members, []).dropping)
                worth[self.joint.only(members).places(Admission.NAMED)] = -np.inf
                del members[int(worth.argmax())]
            self.joint = quadratic.fit(members, (1.0,))[0]
