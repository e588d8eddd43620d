"""How much the sites' baselines differ, and which terms mostly stand in for that difference."""

import math
from copy import copy

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.bits import Indices
from arguendo_core.lockstep import both
from arguendo_core.model.training import SiteEffects
from arguendo_learners.sealed.search.fitting import Fitting
from arguendo_learners.sealed.search.joint import Derivatives, Joint, Ridges
from arguendo_learners.sealed.search.publishing import site_effects
from arguendo_learners.sealed.search.quadratic import Quadratic
from arguendo_learners.sealed.search.sites import Sites
from arguendo_learners.sealed.shared.rounding import rounded
from arguendo_learners.sealed.shared.slopes import Term

_SITE_RIDGES = (0.02, 1000.0)
_MOST_UPDATES = 12
_SETTLED = 0.01  # a change in the baselines' mean or spread
_CLEAR = 2.0  # log-likelihood: about two standard errors
_LITTLE_WITHIN = 0.2  # of the information on a term's weight


class _Level(Quadratic):
    """Only the intercept may move."""

    def solved(self, members: Indices) -> Floats:
        weights, width = self._start.copy(), self._width
        start = self._layout.to_blocks(weights).reshape(len(self._matrix), -1, 1)
        pull = (self._target - self._matrix @ start)[:, :width]
        step = np.linalg.solve(self._matrix[:, :width, :width], pull)
        weights[:1] += self._layout.from_blocks(step.mT)
        return weights


class _Levelling(Fitting):
    def quadratic(self, derivatives: Derivatives) -> Quadratic:
        ridges = self.ridges.of(derivatives.entries)
        return _Level(derivatives, self.joint, self.sites.layout, ridges)


def with_common_baseline(within: Fitting) -> tuple[Joint, SiteEffects]:
    """A model that was fitted within sites, with the one baseline that fits all their rows best.

    That is what a new site gets, and the family is finished for it. The sites' own are drawn
    towards their mean, as far as chance explains their differences.
    """
    sites = within.sites
    sites.within, across = False, sites.family.across_sites()
    common = _Levelling(sites, within.joint, within.ridges)
    if has_level := across != sites.family:
        sites.family = across
        common.refit_family(0)
    # It keeps the dispersion within sites, which is what chance gives each one's baseline.
    own = _Levelling(copy(sites), within.joint, within.ridges)

    def for_a_new_site() -> Joint:
        if not has_level:
            common.settle()
        # The terms' weights were rounded for the sites, in a unit that their differences may set.
        weights = np.vstack([common.joint.weights[:1], within.joint.weights[1:]])
        common.joint = Joint(within.joint.entries, weights)
        return common.finish()

    joint, found = both(
        for_a_new_site, lambda: (_likeliest_spread(own), own.sites.baselines(own.joint))
    )
    spread, (offsets, curves) = found
    mean = own.joint.weights[0] - joint.weights[0]
    offsets = {site: offset + mean for site, offset in offsets.items()}
    spread *= float(np.linalg.norm(sites.layout.effects[0]))
    return joint, site_effects(sites, spread, offsets, curves)


def _likeliest_spread(fitting: Fitting) -> float:
    """Fit the baselines' mean, and their ridge by MacKay's update. Gives their deviation."""
    sites, spread = fitting.sites, 1.0
    for _ in range(_MOST_UPDATES):
        sites.site_ridge, before = rounded(spread**-2), fitting.joint
        derivatives = fitting.derivatives(every_row=True)
        (fitting.joint,) = fitting.quadratic(derivatives).fit(range(len(before.entries)), (1.0,))
        squares, freedom = derivatives.baselines
        # The mean takes up one site's freedom.
        ridge = max(freedom - sites.layout.free, freedom / 2) / (squares + 1e-4)
        last, spread = spread, 1 / math.sqrt(np.clip(ridge, *_SITE_RIDGES))
        moved = float(np.abs(fitting.joint.weights - before.weights).max())
        if rounded(max(moved, abs(spread - last))) < _SETTLED:
            break
    return spread


def between_sites(sites: Sites, joint: Joint, ridges: Ridges, across: Quadratic) -> list[Term]:
    """The clear terms that hardly vary within sites, or lose most of their effect there.

    One round trip, in which every site has a free baseline. The second test is Hausman's.
    """
    derivatives = sites.derivatives(joint, every_row=True, within=True)
    within, members = (
        Quadratic(derivatives, joint, sites.layout, ridges.of(joint.entries)),
        range(len(joint.entries)),
    )
    inside = within.fit(members, (1.0,))[0].weights
    wide, narrow = within.variances(members), across.variances(members)
    size = (joint.weights**2).sum(axis=1)
    clear = rounded(size / narrow / 2) > _CLEAR
    shrunk = rounded((inside * joint.weights).sum(axis=1) - size / 2) < 0
    moved = ((inside - joint.weights) ** 2).sum(axis=1) / np.maximum(wide - narrow, narrow / 10)
    # A term on few rows has a variance near its prior's, across the sites and within them.
    prior = ridges.of(joint.entries)
    uninformed = rounded((1 / wide - prior) - _LITTLE_WITHIN * (1 / narrow - prior)) < 0
    suspect = clear & (uninformed | (shrunk & (rounded(moved / 2) > _CLEAR)))
    return [term for term, found in zip(joint.terms[1:], suspect[1:], strict=True) if found]
