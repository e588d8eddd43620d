"""The study as a family sees it, while the family looks for its fit with no terms."""

from collections.abc import Sequence

import numpy as np

from arguendo_core.arrays import Floats, Integers
from arguendo_core.errors import InputError
from arguendo_core.families.base import Family
from arguendo_core.families.fitting import Limits, ResidualSums
from arguendo_core.messages.queries import Binning, Histogram
from arguendo_core.statistics.distribution import Distribution, Frequencies, Marginal
from arguendo_learners.sealed.search.exact.marginals import find_marginals
from arguendo_learners.sealed.search.joint import constant
from arguendo_learners.sealed.search.noisy.marginals import (
    NumberMarginal,
    apportioned,
    count_outcome,
)
from arguendo_learners.sealed.search.sites import Opening, Sites
from arguendo_learners.sealed.shared.tuning import TUNING

_MOST_NOISY_BINS = 12


class NullStudy:
    """With exact sums it adds the outcome to the opening's marginals. Under noise it pays."""

    def __init__(self, opening: Opening, sites: Sites) -> None:
        self.target, self.rows, self.exact = (
            opening.schema.target,
            sites.rows,
            sites.mechanism.exact,
        )
        self.min_group, self.at = opening.min_group, opening.spec.at
        self.searches = opening.spec.guidance.search
        self.unit = opening.schema.units.get(self.target)
        self._opening, self._sites, self.weighted = opening, sites, bool(sites.spec.weights)
        # What a row of each class counts as.
        self.class_weights: Floats = np.ones(1)
        self.other_values = 1.0  # under noise: of the target, as its marginal has them

    def _counted(self, column: str) -> Marginal | None:
        """With exact sums, the marginal of a column of the outcome. They are all found at once."""
        opening, family = self._opening, self._sites.family
        if self.exact and column not in opening.marginals:
            numbers = dict.fromkeys(filter(None, (column, family.exposure)), False)
            listed = [Binning(self.target, categories=opening.schema.classes)]
            wanted, listed = ({}, listed) if family.has_classes else (numbers, [])
            found = find_marginals(opening.total, wanted, self.rows, opening.min_group, listed)
            opening.marginals.update(found)
        return opening.marginals.get(column)

    def class_counts(self) -> tuple[Floats, float]:
        sites, noise = self._sites, 0.0
        if self.exact and self.weighted:
            counts: Floats = sites.weighted_counts(0).real("counts", sites.layout.outputs)
            counts *= self.rows / max(counts.sum(), 1e-6)
        elif isinstance(found := self._counted(self.target), Frequencies):
            counts = np.array([found.counts[label] for label in sites.schema.classes], float)
        else:
            budget = sites.mechanism
            share = budget.share_for(self.rows / 30)
            share = min(max(share, 2 * TUNING.least_share), TUNING.class_share)
            totals = sites.weighted_counts(share)
            noisy, noise = totals.real("counts", 1, sites.layout.outputs), totals.noise("counts")
            # They tell of the number of rows too, which was counted with about the least share.
            gain = share / (share + noisy.size * 2 * TUNING.least_share)
            sites.rows = self.rows = max(round(self.rows + gain * (noisy.sum() - self.rows)), 10)
            counts = np.maximum(apportioned(noisy[0], self.rows), noise / 2)
        sites.class_counts, sites.class_noise = counts, noise
        self.class_weights = np.ones(len(counts))
        if sites.spec.balance and self.exact:
            self.class_weights = self.rows / np.count_nonzero(counts) / np.where(counts, counts, 1)
        return counts * self.class_weights, noise

    def distribution(self, column: str, least: float = 0) -> Distribution:
        if isinstance(found := self._counted(column), Distribution):
            return found
        rows = least * self._sites.mechanism.noise(TUNING.family_share)
        if not isinstance(marginal := self._opening.counted.get(column), NumberMarginal):
            marginal = count_outcome(self._sites, self._opening.schema, column)
            self._opening.counted[column] = marginal
        if not marginal.is_placed():
            raise InputError(
                f"the noise hid where the values of {column!r} lie. Give its least and greatest "
                "likely value as `range` in the study schema, or raise --epsilon. The rest of the "
                "budget is not spent."
            )
        if column == self.target:
            self.other_values = marginal.other_values()
        return marginal.estimate(max(rows, self.rows / _MOST_NOISY_BINS))

    def counts(self, columns: Sequence[str], points: Sequence[float]) -> Integers:
        binnings = tuple(Binning(column, tuple(points), points=True) for column in columns)
        totals = self._sites.ask(Histogram(binnings, fit=self._opening.fit))
        return totals.whole("counts", len(columns), binnings[0].size)[:, 1:]

    def residuals(self, family: Family, limits: Limits | None = None) -> ResidualSums:
        self._sites.limits = limits
        return self._sites.residuals(constant(np.zeros(1)), family, share=TUNING.family_share)
