"""Recalibration: a new intercept, and one factor for all of a given model's other weights."""

from collections.abc import Sequence

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.bits import Indices
from arguendo_core.messages.queries import Slope
from arguendo_core.model.model import RuleModel
from arguendo_core.rules.rule import Conjunction
from arguendo_learners.sealed.search.fitting import Fitting
from arguendo_learners.sealed.search.formula.basis import Basis
from arguendo_learners.sealed.search.joint import Derivatives
from arguendo_learners.sealed.search.quadratic import Quadratic
from arguendo_learners.sealed.search.sites import Sites
from arguendo_learners.sealed.shared.slopes import Term


class Confined(Quadratic):
    """The weights may only be new intercepts, and a multiple of some given ones."""

    def confine(self, given: Floats, ridge: float = 0, levels: int = 1) -> None:
        """`given` is term × coordinate. A `ridge` draws the factor towards 1.

        So many of the first terms are `levels`, which are free: the intercept and any baselines.
        """
        free = np.eye(levels * self._layout.free, given.size).reshape(-1, *given.shape)
        self._directions, self._ridge = np.concatenate([free, given[None]]), ridge

    def solved(self, members: Indices) -> Floats:
        blocks = np.stack([self._layout.to_blocks(d) for d in self._directions], axis=-1)
        axes = blocks.reshape(len(blocks), -1, len(self._directions))
        matrix = (axes.mT @ self._matrix @ axes).sum(axis=0)
        target = (axes.mT @ self._target).sum(axis=0)[:, 0]
        matrix[-1, -1] += self._ridge
        target[-1] += self._ridge
        return np.tensordot(np.linalg.lstsq(matrix, target)[0], self._directions, 1)

    def errors(self, members: Sequence[int]) -> None:
        """No term has a weight of its own to be in doubt."""

    def variances(self, members: Sequence[int]) -> Floats:
        return np.zeros(len(members))


def given_weights(
    sites: Sites, terms: Sequence[Term], given: RuleModel, basis: Basis | None
) -> Floats:
    """Term × coordinate: a model's weights, as a fit holds them. The intercept's are left at 0."""
    weights = np.zeros((len(terms), sites.layout.outputs))
    if basis:
        own = np.array([column.weights for column in basis.design.columns])
        weights[[*map(terms.index, basis.slopes)]] = basis.from_design(own)
    for place, term in enumerate(terms[1:], 1):
        if isinstance(term, Slope):
            column = sites.grid.binnings[term.column].column
            shape = column, term.low, term.high, term.reference, term.shift
            for t in given.linear:
                if (t.column, t.low, t.high, t.reference, t.shift) == shape:
                    weights[place] += np.array(t.weights) * term.unit
            continue
        for rated in given.rules:
            if isinstance(body := rated.rule.body, Conjunction) and sites.grid.clause(body) == term:
                weights[place] += rated.weights
    return weights @ sites.layout.basis / sites.family.unit


class Recalibration(Fitting):
    """Fits the `given` model's level and scale. The `start` has its terms, and no others."""

    def __init__(self, start: Fitting, given: RuleModel, basis: Basis | None) -> None:
        super().__init__(start.sites, start.joint, start.ridges)
        self._given = given_weights(self.sites, self.joint.terms, given, basis)

    def quadratic(self, derivatives: Derivatives) -> Quadratic:
        ridges = self.ridges.of(derivatives.entries)
        confined = Confined(derivatives, self.joint, self.sites.layout, ridges)
        confined.confine(self._given)
        return confined
