"""Recalibration: a new intercept, and one factor for all of a given model's other weights."""

from collections.abc import Sequence

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.bits import Indices
from arguendo_core.messages.queries import Slope
from arguendo_core.model.model import RuleModel
from arguendo_core.rules.rule import Conjunction
from arguendo_learners.sealed.search.fitting import Fitting
from arguendo_learners.sealed.search.joint import Derivatives
from arguendo_learners.sealed.search.quadratic import Quadratic
from arguendo_learners.sealed.shared.slopes import Term


class _Confined(Quadratic):
    """The weights may only be a sum of multiples of the `directions`: each is term × coordinate."""

    directions: Floats

    def solved(self, members: Indices) -> Floats:
        blocks = np.stack([self._layout.to_blocks(d) for d in self.directions], axis=-1)
        axes = blocks.reshape(len(blocks), -1, len(self.directions))
        matrix, target = (axes.mT @ self._matrix @ axes), (axes.mT @ self._target)
        factors = np.linalg.lstsq(matrix.sum(axis=0), target.sum(axis=0)[:, 0])[0]
        return np.tensordot(factors, self.directions, 1)

    def errors(self, members: Sequence[int]) -> None:
        """No term has a weight of its own to be in doubt."""

    def variances(self, members: Sequence[int]) -> Floats:
        return np.zeros(len(members))


class Recalibration(Fitting):
    """Fits the `given` model's level and scale. The `start` has its terms, and no others."""

    def __init__(self, start: Fitting, given: RuleModel) -> None:
        super().__init__(start.sites, start.joint, start.ridges)
        basis, free = self.sites.layout.basis, self.sites.layout.free
        self._directions = np.zeros((free + 1, len(self.joint.entries), free))
        self._directions[:free, 0] = np.eye(free)
        for place, term in enumerate(self.joint.terms[1:], 1):
            self._directions[free, place] = np.sum(self._weights(term, given), axis=0) @ basis

    def _weights(self, term: Term, given: RuleModel) -> list[Floats]:
        grid = self.sites.grid
        if isinstance(term, Slope):
            shape = (
                grid.binnings[term.column].column,
                term.low,
                term.high,
                term.reference,
                term.shift,
            )
            return [
                np.array(t.weights) * term.unit
                for t in given.linear
                if (t.column, t.low, t.high, t.reference, t.shift) == shape
            ]
        return [
            np.array(rated.weights)
            for rated in given.rules
            if isinstance(body := rated.rule.body, Conjunction) and grid.clause(body) == term
        ]

    def quadratic(self, derivatives: Derivatives) -> Quadratic:
        confined = _Confined(
            derivatives, self.joint, self.sites.layout, self.ridges.of(derivatives.entries)
        )
        confined.directions = self._directions
        return confined
