"""Standardised differences and tests between groups, from summaries that may be noisy."""

import math
from dataclasses import dataclass

import numpy as np

from arguendo_core.arrays import Floats, significant
from arguendo_core.formats.description import GroupTest, TestName

_LEAST_EXPECTED = 5  # rows in each cell, for the chi-square distribution to hold
_BATCHES, _BATCH = 40, 500  # of random tables, for Fisher's test beyond two by two
_ROUNDING = 1e-9


@dataclass(frozen=True, eq=False)
class Means:
    """A number in each group. The `noises` are standard deviations: of a mean, of a deviation."""

    rows: Floats
    means: Floats
    deviations: Floats
    mean_noises: Floats
    deviation_noises: Floats

    def difference(self, pair: list[int]) -> tuple[float, float]:
        """Two groups' standardised difference, and the standard deviation of its noise."""
        gap = abs(float(np.diff(self.means[pair])[0]))
        if not (spread := math.hypot(*self.deviations[pair]) / math.sqrt(2)):
            return math.inf if gap else 0, 0
        size, noise = gap / spread, math.hypot(*self.mean_noises[pair]) / spread
        blur = (size + 2 * noise) * math.hypot(*self.deviation_noises[pair]) / 2 / spread
        # On average, noise adds its variance to a square.
        return math.sqrt(max((size - noise) * (size + noise), 0)), math.hypot(noise, blur)

    def test(self) -> GroupTest | None:
        """Welch's analysis of variance, which for two groups is his t-test."""
        from scipy.special import fdtrc  # slow to import

        sampling = self.deviations / np.sqrt(self.rows)
        errors, df = np.hypot(sampling, self.mean_noises), len(self.rows) - 1
        if (errors == 0).sum() > 1 or np.isnan(self.rows).any():
            return None
        errors = errors.clip(errors[errors > 0].min() * _ROUNDING)  # for a constant group
        weights, means = (errors.min() / errors) ** 2, self.means - self.means[errors.argmin()]
        square = (((means - np.average(means, weights=weights)) / errors) ** 2).sum()
        # Only the sampling part of a variance is estimated, and so costs degrees of freedom.
        estimated = (1 - weights / weights.sum()) * (sampling / errors) ** 2
        slack = (estimated**2 / (self.rows - 1)).sum() / (df * (df + 2))
        ratio = square / df / (1 + 2 * (df - 1) * slack)
        return _test("welch" if df == 1 else "anova", fdtrc(df, 1 / (3 * slack), ratio))


@dataclass(frozen=True, eq=False)
class Counts:
    """Group × category, with no empty line or column. `noises` are by category, of one count."""

    table: Floats
    noises: Floats

    @property
    def rows(self) -> Floats:
        return np.asarray(self.table.sum(axis=1))

    def difference(self, pair: list[int]) -> tuple[float, float]:
        """Yang and Dalton's, and the standard deviation of its noise.

        Their covariance is the multinomial one of the mean shares, less a quarter of the gap's
        outer square. So their Mahalanobis distance needs no matrix.
        """
        rows = self.rows[pair, None]
        shares, noises = self.table[pair] / rows, self.noises / rows
        # A share that noise has drowned may be as large as that noise.
        floor = noises.mean(axis=0) + _ROUNDING
        mean = shares.mean(axis=0).clip(floor)
        variances = noises**2 * (1 - 2 * shares) + (noises**2).sum(1, keepdims=True) * shares**2
        square = max(float((((shares[0] - shares[1]) ** 2 - variances.sum(0)) / mean).sum()), 0)
        if (overlap := 1 - square / 4) < _ROUNDING:
            return math.inf, 0
        # Noise that raises a small group's share must not narrow the margin, or the differences
        # that it has widened would be the ones told. This mean's noise is independent of the gap's.
        steady = np.average(shares, axis=0, weights=rows[:, 0] ** 2).clip(floor, mean)
        return math.sqrt(square / overlap), math.sqrt(abs((variances / steady).sum()) / overlap**3)

    def test(self) -> GroupTest | None:
        """Pearson's, with the noise added to each count's variance, or Fisher's if rows are few."""
        from scipy.special import chdtrc  # slow to import

        groups, levels = self.table.shape
        if levels < 2:
            return None
        rows, pooled = self.rows, self.table.sum(axis=0) / self.table.sum()
        if (rows.min() * pooled + self.noises**2).min() < _LEAST_EXPECTED - _ROUNDING:
            return None if self.noises.any() else _fisher(self.table)
        # The last share follows from the others. `moved` is how a count moves those.
        shares, moved = (
            (self.table / rows[:, None])[:, :-1],
            (np.eye(levels) - pooled[:, None])[:-1],
        )
        weights = np.linalg.inv(
            [(moved * (size * pooled + self.noises**2)) @ moved.T / size**2 for size in rows]
        )
        centre = np.linalg.solve(weights.sum(axis=0), np.einsum("gij,gj->i", weights, shares))
        square = np.einsum("gi,gij,gj->", shares - centre, weights, shares - centre)
        return _test("pearson", chdtrc((groups - 1) * (levels - 1), max(square, 0)))


def rank_test(table: Floats) -> GroupTest | None:
    """Kruskal and Wallis's, from group × rising bin. The rows of a bin count as tied."""
    from scipy.special import chdtrc  # slow to import

    tied, rows, size = table.sum(axis=0), table.sum(axis=1), table.sum()
    ranks = tied.cumsum() - tied / 2 - size / 2
    if not (scatter := tied @ ranks**2):
        return None
    square = (size - 1) * ((table @ ranks) ** 2 / rows).sum() / scatter
    return _test("wilcoxon" if len(rows) == 2 else "kruskal", chdtrc(len(rows) - 1, square))


def _fisher(table: Floats) -> GroupTest:
    """The chance of a table with these totals that is no likelier than this one."""
    from scipy import special, stats  # slow to import

    counts = table.astype(np.int64)
    if counts.shape == (2, 2):
        return _test("fisher", stats.fisher_exact(counts).pvalue)
    # Only published counts go in, so the draws need be no secret.
    tables = stats.random_table(counts.sum(axis=1), counts.sum(axis=0), seed=0)
    log_factorials = special.gammaln(np.arange(counts.sum() + 1) + 1)
    own = log_factorials[counts].sum() - _ROUNDING * counts.sum()
    drawn = (tables.rvs(_BATCH).astype(np.intp) for _ in range(_BATCHES))
    rarer = sum((log_factorials[batch].sum(axis=(1, 2)) >= own).sum() for batch in drawn)
    return _test("simulated", (1 + rarer) / (1 + _BATCHES * _BATCH))


def _test(name: TestName, p_value: float) -> GroupTest:
    return GroupTest(name=name, p_value=significant(float(p_value), 4))
