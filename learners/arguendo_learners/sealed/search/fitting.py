"""Fits the weights of the joint model's terms, by Newton steps on the sites' exact sums."""

import math
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, replace

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.families.base import Family
from arguendo_core.families.fitting import ResidualSums
from arguendo_core.lockstep import at_once
from arguendo_core.messages.queries import Slope
from arguendo_learners.sealed.search.joint import (
    Admission,
    Derivatives,
    Joint,
    JointTerm,
    Ridges,
    constant,
)
from arguendo_learners.sealed.search.quadratic import Quadratic
from arguendo_learners.sealed.search.sampling import raise_design_effect
from arguendo_learners.sealed.search.sites import Sites
from arguendo_learners.sealed.shared.rounding import rounded
from arguendo_learners.sealed.shared.slopes import ends

_PACES = (0.0, 0.2, 0.5, 1.0, 1.6)
_CREEP = 0.02  # the last fit must not stop just because far rows allow only a short step
_MOST_STEPS = 50
_SHORT_STEP = 0.05  # the quadratic is as good as exact within this of its centre
_EXACT = 0.002  # a regression's standard errors come from the last curvature, so it goes on to this
_ASTIR = 0.0002  # a gain that leaves every weight within a fiftieth of its standard error
_SETTLED = 0.002  # a change in the family, as a logarithm, that leaves the weights as they are
# A score that moves by r changes its row's curvature by at most exp(r). A Newton step then lowers
# the loss if exp(r) < 1 + r + r².
_SAFE_REACH = 1.75
_RESCALED = 2.0  # the same, by which the sums are rescaled without their rounding coming to show


@dataclass(frozen=True, eq=False)
class _Point:
    """A model, as the sites saw it, and its derivatives on every row."""

    joint: Joint
    family: Family
    derivatives: Derivatives

    def is_at(self, joint: Joint, family: Family) -> bool:
        same = (self.joint.entries, self.family) == (joint.entries, family)
        return same and np.array_equal(self.joint.weights, joint.weights)


class Fitting:
    """The joint model and its ridges, as they stand."""

    def __init__(self, sites: Sites, joint: Joint, ridges: Ridges) -> None:
        self.sites, self.joint, self.ridges = sites, joint, ridges
        self._null = constant(joint.weights[0])
        self._known: _Point | None = None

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
        cost = self._costs(trials, every_row)
        self.joint = trials[int(cost.argmin())]
        return float(cost[0] - cost.min())

    def _costs(self, trials: Sequence[Joint], every_row: bool) -> Floats:
        penalties = [self.ridges.penalty(trial) for trial in trials]
        return np.asarray(rounded(self.sites.losses(trials, every_row) + penalties))

    def refit_family(self, tolerance: float) -> bool:
        """Suit the family's own parameters to the model. A change makes earlier losses void."""
        sites = self.sites
        if sites.within and sites.family.risk_sets:  # each site has its own
            return False
        family, change = sites.family.refitted(lambda: sites.residuals(self.joint))
        if changed := round(change, 6) > tolerance:
            sites.family = family
        return changed

    def reweigh(self) -> bool:
        """Suit the design effect to the model. A change makes earlier sums void."""
        if risen := raise_design_effect(self.sites, self.joint):
            self._known = None
        return risen

    def measure_null_loss(self) -> None:
        self.sites.null_loss = max(float(self.sites.losses([self._null])[0]), 1)

    def beside(self) -> "Fitting":
        """A plain fit from the same start, which can go its own way in the same round trips."""
        other = Fitting(copy(self.sites), self.joint, self.ridges)
        other._known = self._known
        return other

    def numbered(self, imputation: int) -> "Fitting":
        """A plain fit from the same start, to the rows of one imputation."""
        return Fitting(self.sites.numbered(imputation), self.joint, self.ridges)

    def measured(self) -> Derivatives:
        """The derivatives on every row, which are asked for only if they are not known."""
        entries, sites = self.joint.entries, self.sites
        self.joint = Joint(entries, sites.layout.as_sent(self.joint.weights))
        if not (self._known and self._known.is_at(self.joint, sites.family)):
            self._known = _Point(self.joint, sites.family, self.derivatives(every_row=True))
        return self._known.derivatives

    def keep(self, places: Sequence[int]) -> None:
        """Drop the other terms, which have no weight yet. What was measured still holds."""
        derivatives, self.joint = self.measured().only(places), self.joint.only(places)
        self._known = _Point(self.joint, self.sites.family, derivatives)

    def settle(self, pause: Callable[[Quadratic, Joint], bool] | None = None) -> Quadratic:
        """Fit the weights on every row, and the family with them. Gives the last quadratic.

        A step takes one round trip, and a line search follows only if it has raised the loss.
        `pause` is shown each long step, and may end the fit where it stands.
        """
        sites, start = self.sites, None
        for _ in range(_MOST_STEPS):
            here, residuals = self._arrive(start)
            if start and not here:
                self.joint, sites.family = start.joint, start.family
                quadratic = self.quadratic(start.derivatives)
                if self._search_line(quadratic, every_row=True):
                    self._move(start, self.joint)
                elif not (sites.family.has_dispersion and self.refit_family(_SETTLED)):
                    break
                start = None
                continue
            assert here is not None
            quadratic, stepped, length = self._newton(here)
            rescaled = math.inf if sites.family.has_dispersion else 0
            if length < _SHORT_STEP and residuals:
                here, rescaled = self._dispersed(here, residuals)
                quadratic, stepped, length = self._newton(here)
            if length >= _SHORT_STEP and pause and pause(quadratic, stepped):
                self._known = here
                break
            self._move(here, stepped)
            if length < _SHORT_STEP and rescaled < _RESCALED and self._has_arrived(here, quadratic):
                break
            start = None if length < _SHORT_STEP or self._is_safe(here.joint) else here
        return quadratic

    def _arrive(self, start: _Point | None) -> tuple[_Point | None, ResidualSums | None]:
        """Measure the model, and any residuals. No point is given if it is worse than `start`."""
        sites = self.sites
        self.joint = joint = Joint(self.joint.entries, sites.layout.as_sent(self.joint.weights))
        known, self._known = self._known, None
        if known and known.is_at(joint, sites.family):
            return known, None
        derivatives, residuals, is_worse = at_once(
            lambda: sites.derivatives(joint, every_row=True, tentative=start is not None),
            lambda: sites.residuals(joint) if sites.family.has_dispersion else None,
            lambda: start and not self._costs([start.joint, joint], every_row=True).argmin(),
        )
        return None if is_worse else _Point(joint, sites.family, derivatives), residuals

    def _newton(self, here: _Point) -> tuple[Quadratic, Joint, float]:
        """The quadratic, where its step leads, and how long that is."""
        quadratic = self.quadratic(here.derivatives)
        (stepped,) = quadratic.fit(range(len(here.joint.entries)), (1.0,), straight=True)
        length = rounded(float(np.abs(stepped.weights - here.joint.weights).max()))
        return quadratic, stepped, length

    def _dispersed(self, here: _Point, residuals: ResidualSums) -> tuple[_Point, float]:
        """The point under the dispersion that suits it, and that change, as a logarithm."""
        family, change = here.family.refitted(lambda: replace(residuals, level_error=0))
        factor, derivatives = here.family.scale / family.scale, here.derivatives
        gradient, curvature = derivatives.gradient * factor, derivatives.curvature * factor
        self.sites.family = family
        derivatives = replace(derivatives, gradient=gradient, curvature=curvature)
        return _Point(here.joint, family, derivatives), round(change, 6)

    def _move(self, start: _Point, joint: Joint) -> None:
        """Go to a model. A baseline over time follows, as far as the sums at `start` foretell."""
        self.joint, cells = joint, start.derivatives.cells
        if cells is not None:
            change = (joint.weights - start.joint.weights)[:, 0]
            self.sites.family = start.family.following(cells, change)

    def _is_safe(self, start: Joint) -> bool:
        """Whether the step from there moves no row's score far enough to raise the loss."""
        heights = [np.ptp(ends(t)) if isinstance(t, Slope) else 1 for t in start.terms]
        moves = np.abs(self.sites.layout.log_odds(self.joint.weights - start.weights)).sum(axis=1)
        return rounded(float(moves @ heights)) < _SAFE_REACH

    def _has_arrived(self, start: _Point, quadratic: Quadratic) -> bool:
        """After a short step. A regression's errors, and a dispersion, need a shorter one yet."""
        step, entries = self.joint.weights - start.joint.weights, self.joint.entries
        searched = len(self.joint.places(Admission.NAMED)) < len(entries)
        # Beside one wild value, a short step can still save much.
        saved = rounded(-float((start.derivatives.gradient * step).sum()))
        # The sites see rounded weights. A best one midway between two would go to and fro for ever.
        unseen = rounded(float(np.abs(self.sites.layout.to_steps(step)).max())) < 1
        # A weight that only a prior holds is so loose that the rounding of the sums keeps it astir.
        # The intercept may move with it, and then only the gain shows that the fit is done.
        if self.ridges.unbounded and rounded(quadratic.gain()) < _ASTIR:
            return True
        pinned = [entry.term not in self.ridges.unbounded for entry in entries]
        length = rounded(float(np.abs(step[pinned]).max()))
        return (
            (searched and not start.family.has_dispersion) or max(length, saved) < _EXACT or unseen
        )

    def finish(self) -> Joint:
        """The model, once its family has what only a finished one needs."""
        family = self.sites.family.finishing()
        self.sites.family = family.finished(lambda: self.sites.residuals(self.joint, family))
        return self.joint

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
