"""Fits the weights of the joint model's terms, by Newton steps on the sites' exact sums."""

from collections.abc import Sequence

import numpy as np

from arguendo_learners.sealed.search.joint import (
    Admission,
    Derivatives,
    Joint,
    JointTerm,
    Ridges,
    constant,
)
from arguendo_learners.sealed.search.quadratic import Quadratic
from arguendo_learners.sealed.search.sites import Sites
from arguendo_learners.sealed.shared.rounding import rounded

_PACES = (0.0, 0.2, 0.5, 1.0, 1.6)
_CREEP = 0.02  # the last fit must not stop just because far rows allow only a short step
_MOST_STEPS = 25
_SHORT_STEP = 0.05  # the quadratic is as good as exact within this of its centre
_EXACT = 0.002  # a regression's standard errors come from the last curvature, so it goes on to this
_MOST_REFITS = 8
_SETTLED = 0.002  # a change in the family, as a logarithm, that leaves the weights as they are


class Fitting:
    """The joint model and its ridges, as they stand."""

    def __init__(self, sites: Sites, joint: Joint, ridges: Ridges) -> None:
        self.sites, self.joint, self.ridges = sites, joint, ridges
        self._null = constant(joint.weights[0])

    def derivatives(
        self, candidates: Sequence[JointTerm] = (), every_row: bool = False
    ) -> Derivatives:
        return self.sites.derivatives(self.joint, candidates, every_row)

    def quadratic(self, derivatives: Derivatives) -> Quadratic:
        ridges = self.ridges.of(derivatives.entries)
        return Quadratic(derivatives, self.joint, self.sites.layout, ridges)

    def step(self) -> None:
        """Take a Newton step with a line search, in two round trips."""
        self._search_line(self.quadratic(self.derivatives()), every_row=False)

    def _search_line(self, quadratic: Quadratic, every_row: bool) -> float:
        paces = (*_PACES, _CREEP) if every_row else _PACES
        trials = quadratic.fit(range(len(self.joint.entries)), paces, straight=every_row)
        penalties = [self.ridges.penalty(trial) for trial in trials]
        cost = rounded(self.sites.losses(trials, every_row) + penalties)
        self.joint = trials[int(cost.argmin())]
        return float(cost[0] - cost.min())

    def refit_family(self, tolerance: float) -> bool:
        """Suit the family's own parameters to the model. A change makes earlier losses void."""
        sites = self.sites
        if sites.within and sites.family.risk_sets:  # each site has its own
            return False
        family, change = sites.family.refitted(lambda: sites.residuals(self.joint))
        if changed := round(change, 6) > tolerance:
            sites.family = family
        return changed

    def measure_null_loss(self) -> None:
        self.sites.null_loss = max(float(self.sites.losses([self._null])[0]), 1)

    def settle(self) -> Quadratic:
        """Fit the weights on every row, in turn with the family. Gives the last quadratic."""
        quadratic = self._converge()
        for _ in range(0 if self.sites.family.risk_sets else _MOST_REFITS):
            if not self.refit_family(_SETTLED):
                break
            quadratic = self._converge()
        return quadratic

    def _converge(self) -> Quadratic:
        """Take steps until one is too short to need a line search."""
        as_sent = self.sites.layout.as_sent
        for _ in range(_MOST_STEPS):
            entries, weights = self.joint.entries, as_sent(self.joint.weights)
            self.joint = Joint(entries, weights)
            if self.sites.family.risk_sets:  # the derivatives hold only where these are fitted
                self.refit_family(0)
            derivatives = self.derivatives(every_row=True)
            quadratic = self.quadratic(derivatives)
            (stepped,) = quadratic.fit(range(len(entries)), (1.0,))
            length = rounded(float(np.abs(stepped.weights - weights).max()))
            if length < _SHORT_STEP:
                self.joint = stepped
                # Beside one wild value, a short step can still save much.
                saved = rounded(float((derivatives.gradient * (weights - stepped.weights)).sum()))
                exact = max(length, saved) < _EXACT or np.array_equal(
                    as_sent(stepped.weights), weights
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
            quadratic = self.quadratic(self.derivatives())
            while len(members) > terms + 1:
                worth = rounded(quadratic.outlook(members, []).dropping)
                worth[self.joint.only(members).places(Admission.NAMED)] = -np.inf
                del members[int(worth.argmax())]
            self.joint = quadratic.fit(members, (1.0,))[0]
