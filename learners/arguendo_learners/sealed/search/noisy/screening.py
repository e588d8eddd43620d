"""Which terms the noisy histograms of the gradient speak for.

Each possible term is a pattern over a column's bins. Its weight is estimated by generalised least
squares, under both the added noise and the rows' own, and it is ranked by its posterior odds.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.messages.queries import Slope
from arguendo_learners.sealed.search.allowed import AllowedTerms
from arguendo_learners.sealed.search.columns import Column, NumberColumn
from arguendo_learners.sealed.search.noisy.marginals import tail_of
from arguendo_learners.sealed.search.noisy.tracking import Entrant, Tracker, weight_unit
from arguendo_learners.sealed.search.sites import Sites
from arguendo_learners.sealed.shared.bins import Clause, span, without
from arguendo_learners.sealed.shared.slopes import Term
from arguendo_learners.sealed.shared.tuning import TUNING

_MISSING_COST = 1.0  # log prior odds against "is missing", beside a plain term on its column
_WEIGHT_ERROR = 0.15  # of a typical weight: how far those in the model may be from their best


@dataclass(frozen=True, eq=False)
class _Pattern:
    """A term's mean in each bin. `cost` is the log of the number of its kind to choose from."""

    values: Floats
    cost: float
    slope: Slope | None = None


@dataclass(frozen=True, eq=False)
class _Histogram:
    """One column's sums over the rows of `parent`, as bin × channel, for the bins in use.

    Each has the `masks` of its cells, and its `shares` of all the rows. `bins` are their numbers
    within the column.
    """

    column: Column
    parent: Clause
    bins: list[int]
    masks: list[int]
    shares: Floats
    gradient: Floats  # less its mean over the bins
    noise: float
    curvature: Floats

    @property
    def slopes(self) -> list[Slope]:
        return (
            self.column.slopes if isinstance(self.column, NumberColumn) and not self.parent else []
        )

    def means(self, slope: Slope) -> Floats:
        assert isinstance(self.column, NumberColumn)
        return self.column.bin_means(slope)[self.bins]


def slope_moments(column: Column, slope: Slope) -> tuple[float, float]:
    """A slope's mean and variance over the rows, as far as the noise lets them be known."""
    if not isinstance(column, NumberColumn):
        return 0, 1 / 3  # as if the rows were spread evenly: the first answer corrects that
    mean, variance = column.moments(slope)
    # Rows that the noise hid may lie at either limit, and a low variance means long steps.
    hidden = tail_of(column.distribution.counts.sum(), column.distribution.noise)
    return mean, max(variance, 2 * hidden * (1 - column.missing), 1e-3)


class Screening:
    """Finds the terms to try next."""

    def __init__(
        self, sites: Sites, columns: Sequence[Column], tracker: Tracker, allowed: AllowedTerms
    ) -> None:
        self._sites, self._grid, self._tracker, self._allowed = sites, sites.grid, tracker, allowed
        self._by_place = columns
        self._columns = [column for column in columns if len(self._grid.used[column.place])]

    def parents(
        self, strengths: Floats, searched: Counter[Clause], least_share: float
    ) -> list[Clause]:
        """The rules to look inside: the strongest first, and those looked at before much later.

        A slope stands for the rows at each of its ends.
        """
        promise: dict[Clause, float] = {}
        for term, strength in zip(self._tracker.terms[1:], strengths[1:], strict=True):
            rules = self._ends(term.column, least_share) if isinstance(term, Slope) else [term]
            for rule in filter(self._may_grow, rules):
                if self._share(rule) > least_share:
                    own = round(strength / len(rules) * 0.15 ** searched[rule], 6)
                    promise[rule] = max(promise.get(rule, 0), own)
        return sorted(promise, key=lambda rule: -promise[rule])

    def _may_grow(self, rule: Clause) -> bool:
        screened = all(len(self._grid.used[place]) for place, _ in rule)
        return screened and len(rule) < self._sites.spec.max_conditions

    def _ends(self, place: int, least_share: float) -> list[Clause]:
        column, wanted = self._by_place[place], max(1.2 * least_share, 0.25)
        cuts = range(2, column.binning.size)
        sides = [span(1, cut) for cut in cuts], [span(cut, column.binning.size) for cut in cuts]
        nearest = (
            min(s, key=lambda m: round(abs(column.share(m) - wanted), 6)) for s in sides if s
        )
        return [((place, mask),) for mask in nearest]

    def _share(self, rule: Clause) -> float:
        """The rule's share of the curvature or, if that was not measured, of the rows."""
        if rule in self._tracker.terms:
            return self._tracker.mean(rule)
        return math.prod(self._by_place[place].share(mask) for place, mask in rule)

    def entrants(self, share: float, parents: Sequence[Clause]) -> list[Entrant]:
        """At most one term for each column, over all rows and inside each parent. Best first."""
        if not self._columns:
            return []
        found = [self._best(histogram) for histogram in self._histograms(share, [(), *parents])]
        ranked = sorted(filter(None, found), key=lambda pair: -pair[0])
        return list({entrant.entry: entrant for _, entrant in reversed(ranked)}.values())[::-1]

    def _histograms(self, share: float, parents: Sequence[Clause]) -> Iterator[_Histogram]:
        tracker, coarse = self._tracker, self._grid.coarse
        # While every row has the same score, or for least squares, it follows from the counts.
        varies = bool(tracker.entrants) and self._sites.family.link != "identity"
        found = self._sites.histograms(tracker.joint(), parents, curvature=varies, share=share)
        for parent, sums in zip(parents, found.bins, strict=True):
            for column in self._columns:
                if column.place in dict(parent):
                    continue
                used = self._grid.used[column.place]
                bins = (used - coarse.starts[column.place]).tolist()
                masks = [coarse.masks[column.place][at] for at in bins]
                shares = np.array([column.share(mask) for mask in masks])
                gradient, measured = np.split(sums[:, used].T, 2, axis=1)
                curvature: Floats = np.outer(shares * self._share(parent), tracker.curvature)
                if varies:
                    curvature = _blend(curvature, measured, found.noise[1])
                scale = math.sqrt(1 - 1 / len(used))
                sizes = gradient * scale, found.noise[0] * scale, curvature.clip(1e-3)
                yield _Histogram(column, parent, bins, masks, shares, *sizes)

    def _best(self, histogram: _Histogram) -> tuple[float, Entrant] | None:
        column, tracker = histogram.column, self._tracker
        patterns = list(_patterns(histogram, tracker.clipping.dispersion, tracker.typical_weight))
        values = np.array([pattern.values for pattern in patterns]).T
        signal, precision = self._estimates(histogram, values)
        variances = [slope_moments(column, p.slope)[1] if p.slope else 0 for p in patterns]
        units = [weight_unit(p.slope or (), v) for p, v in zip(patterns, variances, strict=True)]
        prior = (tracker.typical_weight * np.array(units)) ** 2
        evidence = (signal**2 / (precision + 1 / prior) - np.log1p(prior * precision)).sum(axis=0)
        costs = np.array([pattern.cost for pattern in patterns], dtype=np.float64)
        costs += TUNING.interaction_cost if histogram.parent else 0
        log_odds = (evidence / 2 - costs).round(6)
        # A pattern that the model already has tells nothing.
        log_odds[precision.sum(axis=0) < 1e-3] = -math.inf
        inside = histogram.curvature.sum(axis=1)
        whole = max(inside.sum(), tracker.curvature.sum() if histogram.parent else 0)
        # A doubtful term is worth a trial only as far as noise, and not chance, left it in doubt.
        chance = math.sqrt(tracker.clipping.dispersion * histogram.curvature.mean())
        least = round(TUNING.least_log_odds * min(histogram.noise / chance, 1), 6)
        for best in np.argsort(-log_odds, kind="stable")[: (log_odds > least).sum()]:
            weights, mean = (
                signal[:, best] / precision[:, best],
                float(inside @ values[:, best] / whole),
            )
            entry = self._allowed.entry(self._term(histogram, patterns[best]))
            if not entry or entry.term in tracker.terms:
                continue
            if entry.sign * tracker.layout.from_log_odds(weights)[0] >= 0:
                variance = variances[best] or mean * (1 - mean)
                cost = costs[best] + math.log(len(self._columns))
                return log_odds[best], Entrant(
                    entry, mean, variance, weights, 1 / precision[:, best], cost
                )
        return None

    def _term(self, histogram: _Histogram, pattern: _Pattern) -> Term:
        mask = sum(m for m, passes in zip(histogram.masks, pattern.values, strict=True) if passes)
        return pattern.slope or self._grid.narrowed(histogram.parent, histogram.column.place, mask)

    def _estimates(self, histogram: _Histogram, values: Floats) -> tuple[Floats, Floats]:
        """Channel × pattern: each weight's estimate times its precision, and that precision."""
        size, present = len(values), self._present(histogram)
        centring = np.eye(size) - 1 / size
        signals, precisions, error = [], [], _WEIGHT_ERROR * self._tracker.typical_weight
        for gradient, curvature in zip(histogram.gradient.T, histogram.curvature.T, strict=True):
            fitted = curvature[:, None] * present
            inverse = np.linalg.pinv(present.T @ fitted, rcond=1e-9, hermitian=True)
            free = np.diag(curvature) - fitted @ inverse @ fitted.T
            own = self._tracker.clipping.dispersion * free + error**2 * fitted @ fitted.T
            covariance = histogram.noise**2 * np.eye(size) + centring @ own @ centring
            expected = centring @ free @ values
            matched = np.linalg.solve(covariance, expected)
            signals.append(-gradient @ matched)
            precisions.append((expected * matched).sum(axis=0))
        return np.array(signals), np.array(precisions).clip(1e-9)

    def _present(self, histogram: _Histogram) -> Floats:
        """Bin × term: the patterns of the parent, and of its terms on this column."""
        place, masks = histogram.column.place, histogram.masks
        present: list[Floats] = [np.ones(len(masks))]
        for term in self._tracker.terms:
            if isinstance(term, Slope):
                if term.column == place and histogram.slopes:
                    present.append(histogram.means(term))
            elif (own := dict(term).get(place)) and without(term, place) == histogram.parent:
                # A bin that the test cuts counts half.
                present.append(np.array([((own & m > 0) + (own & m == m)) / 2 for m in masks]))
        return np.array(present).T


def _blend(guess: Floats, noisy: Floats, noise: float) -> Floats:
    """The bins' curvature, from the guess that it is spread as the rows are and a noisy sum."""
    variance = (0.7 * guess) ** 2 + (0.2 * guess.mean(axis=0)) ** 2
    blended = guess + variance / (variance + noise**2) * (noisy - guess)
    return np.asarray(np.maximum(blended, np.minimum(guess, noise) / 2))


def _patterns(histogram: _Histogram, dispersion: float, typical: float) -> Iterator[_Pattern]:
    size, gaps = len(histogram.bins), int(histogram.bins[0] == 0)
    one_bin, place = np.eye(size), np.arange(size)

    def smaller_side(values: Floats) -> Floats:
        """A term is about the exception, and the typical row is left to the intercept."""
        return 1 - values if round(float(histogram.shares @ (1 - 2 * values)), 9) < 0 else values

    if gaps:
        yield _Pattern(one_bin[0], _MISSING_COST)
    if not histogram.column.binning.categories:
        # A bend needs bins enough to show it.
        slopes = histogram.slopes if size - gaps > 4 else histogram.slopes[:1]
        for at, slope in enumerate(slopes):
            cost = TUNING.threshold_choices * math.log(len(slopes)) if at else 0
            yield _Pattern(histogram.means(slope), cost, slope)
        starts, missing = range(gaps + 1, size), [0 * one_bin[0], *one_bin[:gaps]]
        for start in starts:
            cost = TUNING.threshold_choices * math.log(len(starts) * len(missing))
            yield from (_Pattern(smaller_side((place >= start) + m), cost) for m in missing)
            cost = math.log((size + 1 - gaps) ** 2 / 2)
            for stop in range(start + 1, size):
                yield _Pattern(((place >= start) & (place < stop)) * 1.0, cost)
        return
    for values in one_bin[1 if size == 2 else gaps :]:
        yield _Pattern(smaller_side(values), math.log(size) if size > 2 else 0)
    # The best set of categories is one end of their order by shrunken effect.
    for gradient, curvature in zip(histogram.gradient.T, histogram.curvature.T, strict=True):
        variance = histogram.noise**2 + dispersion * curvature
        effects = gradient * curvature / (curvature**2 + variance / typical**2)
        order = np.argsort(effects.round(9), kind="stable")
        for count in range(2, size - 1):
            # Sets that share most of their categories are not separate chances.
            cost = math.log(size / 2) + 0.6 * math.log(math.comb(size, count))
            yield _Pattern(smaller_side(one_bin[order[:count]].sum(axis=0)), cost)
