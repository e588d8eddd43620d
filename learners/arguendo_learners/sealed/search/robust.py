"""The covariance of a fit's weights: the family's own, or a sandwich where that would not hold."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.families.base import COVERAGE
from arguendo_learners.sealed.search.fitting import Fitting
from arguendo_learners.sealed.search.quadratic import Quadratic
from arguendo_learners.sealed.search.recalibration import Confined
from arguendo_learners.sealed.shared.layout import ScoreLayout
from arguendo_learners.sealed.shared.rounding import rounded

_FALSE_ALARMS = 0.02  # the share of studies whose family is right, and is not believed
_FEW_ROWS = 0.4  # a variance is this far off by chance where it rests on about a dozen rows
_FEW_PEOPLE = 50  # with fewer, a plain sandwich is too small, and too unsure for a normal interval


@dataclass(frozen=True, eq=False)
class Covariance:
    """The `matrix` runs over the free coordinates, term by term. If `robust`, it is a sandwich.

    Where a baseline follows the weights, a site's own or one over time, only the terms' part holds.
    The standard errors have been `widened` by this factor, as they rest on few people.
    """

    matrix: Floats
    robust: bool = False
    widened: float = 1.0
    belied: Floats | None = None  # the family's own, if only White's test has set that aside

    @property
    def usual(self) -> "Covariance":
        """What a protocol expects: the family's own, unless there are people or weights."""
        return self if self.belied is None else Covariance(self.belied)

    def errors(self, layout: ScoreLayout) -> Floats:
        """Term × class: the standard errors of the effects."""
        shape = (len(self.matrix) // layout.free, layout.free)
        blocks, effects = self.matrix.reshape(*shape, *shape), layout.effects
        return np.asarray(np.sqrt(np.einsum("ca,iaib,cb->ic", effects, blocks, effects).clip(0)))


def covariance(fitting: Fitting, quadratic: Quadratic) -> Covariance | None:
    """That of the settled weights, in at most one question.

    None if the Hessian is not exact, or if no term has a weight of its own.
    """
    sites = fitting.sites
    if isinstance(quadratic, Confined) or not sites.layout.exact:
        return None
    bread = _Bread(fitting, quadratic)
    if sites.spec.person or sites.spec.weights:
        return _by_people(fitting, bread)
    if sites.family.has_dispersion and len(fitting.joint.entries) > 1:
        return _if_uneven(fitting, bread) or Covariance(bread.modelled)
    # Balanced classes count unevenly in the last fit too, which the design effect allows for.
    return Covariance(quadratic.covariance() if sites.spec.balance else bread.modelled)


class _Bread:
    """The `inverse` of the sites' own Hessian with the ridges, which add a `prior` variance.

    The design effect, by which the search divides that Hessian, has no part in the rows' variance.
    """

    def __init__(self, fitting: Fitting, quadratic: Quadratic) -> None:
        sites, searched = fitting.sites, quadratic.covariance()
        ridges = fitting.ridges.of(fitting.joint.entries).repeat(sites.layout.free)
        self.inverse, self.prior = searched / sites.design_effect, searched * ridges @ searched
        self.modelled: Floats = self.inverse + self.prior * (1 - 1 / sites.design_effect)
        # The rows of a term that is no group were given no say.
        self._heard = rounded(1 - searched.diagonal() * ridges) > 0

    def around(self, meat: Floats) -> Floats:
        side = self.inverse * self._heard
        return np.asarray(side @ meat @ side.T + self.prior)

    def at_least(self, matrix: Floats, least: Floats) -> Floats:
        """With no variance under the `least`. One that is raised takes along what goes with it."""
        for place, line in enumerate(self.modelled):
            if (lacking := least[place] - matrix[place, place]) > 0:
                matrix = matrix + np.outer(line, line) * lacking / line[place] ** 2
        return matrix


def _by_people(fitting: Fitting, bread: _Bread) -> Covariance:
    """Liang and Zeger's sandwich, times G/(G − 1) for G people. Without people, each row is one."""
    sites, joint = fitting.sites, fitting.joint
    people = sites.people or sites.rows
    widened = _widening(people, len(joint.entries))
    matrix = bread.around(sites.score_products(joint) * widened**2 * people / max(people - 1, 1))
    # The rows under a term that separates the outcomes have no residuals to vary.
    unbounded = np.repeat([t in fitting.ridges.unbounded for t in joint.terms], sites.layout.free)
    return Covariance(bread.at_least(matrix, bread.modelled.diagonal() * unbounded), True, widened)


def _widening(people: int, weights: int) -> float:
    """For few people: each weight costs a degree of freedom, and an interval is Student's."""
    if people >= _FEW_PEOPLE:
        return 1.0
    from scipy.special import stdtrit  # slow to import

    left, tail = max(people - weights, people / 4, 1), (1 + COVERAGE) / 2
    quantiles = float(stdtrit(left, tail)) / NormalDist().inv_cdf(tail)
    return round(math.sqrt(max(people - 1, 1) / left) * quantiles, 2)


def _if_uneven(fitting: Fitting, bread: _Bread) -> Covariance | None:
    """HC3, or None if the family's own errors are borne out by White's test of each variance."""
    sites, joint = fitting.sites, fitting.joint
    (assumed, found, squares), meat = sites.influences(joint, bread.inverse)
    chance = np.sqrt(2 * np.maximum(squares - assumed**2 / sites.rows, 1e-9))
    needed = -NormalDist().inv_cdf(_FALSE_ALARMS / 2 / (len(joint.entries) - 1))
    if rounded(np.abs(found - assumed) / chance)[1:].max() < needed:
        return None
    # A sandwich of a few rows may not lower an error: a group with no events would seem certain.
    few = rounded(chance) > _FEW_ROWS * assumed
    matrix = bread.at_least(bread.around(meat), bread.modelled.diagonal() * few)
    return Covariance(matrix, True, belied=bread.modelled)
