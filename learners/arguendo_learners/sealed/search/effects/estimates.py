"""A fit's weights with their covariance, and Wald's tests of some of them together."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from arguendo_core.arrays import Floats, significant
from arguendo_core.formats.effects import Reason, WaldTest
from arguendo_learners.sealed.search.effects.whole_terms import Part
from arguendo_learners.sealed.shared.slopes import Term


@dataclass(frozen=True, eq=False)
class Estimates:
    """`weights` are term × coordinate, in the target's units. The `covariance` has them in turn.

    A prior holds the weights of the terms that `separate` the outcomes, and nothing holds the
    `loose` ones. Least squares has a `residual_freedom`.
    """

    terms: Sequence[Term]
    weights: Floats
    covariance: Floats
    robust: bool = False
    separate: Collection[Term] = ()
    loose: Collection[Term] = ()
    residual_freedom: int | None = None

    def fault(self, part: Part) -> Reason | None:
        """Why it has no weight worth giving, or none that a test could rest on."""
        if part.term not in self.terms:
            return "aliased"
        if part.term in self.separate:
            return "separated"
        return "undetermined" if part.term in self.loose else None

    def of(self, parts: Sequence[Part]) -> tuple[Floats, Floats]:
        """The weights and the covariance of some published coefficients."""
        change = np.array([[part.factors.get(term, 0) for term in self.terms] for part in parts])
        whole = np.kron(change, np.eye(self.weights.shape[1]))
        return change @ self.weights, whole @ self.covariance @ whole.T

    def test(self, parts: Sequence[Part]) -> WaldTest | Reason:
        """Of the hypothesis that all these coefficients are 0."""
        from scipy.special import chdtrc, fdtrc  # slow to import

        if fault := next(filter(None, map(self.fault, parts)), None):
            return fault
        weights, covariance = self.of(parts)
        errors, freedom = np.sqrt(covariance.diagonal()), weights.size
        if not errors.min() > 0:
            return "undetermined"
        scores, correlations = weights.ravel() / errors, covariance / np.outer(errors, errors)
        if np.linalg.matrix_rank(correlations, 1e-12, hermitian=True) < freedom:
            return "undetermined"  # as a sandwich is, of fewer people than weights
        statistic = float(scores @ np.linalg.solve(correlations, scores))
        chance = chdtrc(freedom, statistic)
        if self.residual_freedom:
            statistic /= freedom
            chance = fdtrc(freedom, self.residual_freedom, statistic)
        return WaldTest(
            statistic=significant(statistic, 5),
            freedom=freedom,
            residual_freedom=self.residual_freedom,
            p_value=significant(float(chance), 4),
        )
