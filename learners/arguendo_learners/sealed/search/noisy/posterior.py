"""The weights that the noisy derivatives support, and the terms that noise alone would explain."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_learners.sealed.search.hierarchy import joined_columns, own_column, parts
from arguendo_learners.sealed.search.joint import Admission
from arguendo_learners.sealed.search.noisy.tracking import Entrant, Tracker, rise, weight_unit
from arguendo_learners.sealed.search.priors import Axes, spike_and_slab
from arguendo_learners.sealed.search.quadratic import Quadratic
from arguendo_learners.sealed.search.recalibration import Confined
from arguendo_learners.sealed.search.zigzags import are_rivals
from arguendo_learners.sealed.shared.rounding import rounded
from arguendo_learners.sealed.shared.slopes import Term, columns_of
from arguendo_learners.sealed.shared.tuning import TUNING

# The weights' prior is Student's t, so that one strong term does not loosen all the others. The
# scale of the proven ones is learned, as if this many of typical weight had been seen already.
_DEGREES = 8
_PRIOR_TERMS = 4
_FREE = 100.0  # the prior variance of the intercept
# A term whose effect has a standard deviation under this much of a typical weight must prove itself
# anew.
_MATERIAL = 0.11
_OCCAM = 2.0  # about what a term's log Bayes factor pays for the range of its weight
# The variances that all the weak effects together may give the scores.
_WEAK_TOTALS = 2.0 ** np.arange(-10, 7, 0.25)


class Posterior:
    """Moves a fit to its posterior mean, and drops the terms that are not worth a line.

    Main effects stay under one ridge, however weak they are, unless few are real. A term that a
    screening chose must pass Benjamini and Hochberg's rule. It is tested twice: on entry, against
    the model before it, and now, against all the others. Noise hides the second for terms that
    overlap, which still predict better together than alone. A joined rule must pass the second,
    beside its columns' own effects, and may not go against a stronger slope.
    """

    def __init__(
        self,
        tracker: Tracker,
        penalty: float,
        baselines: int,
        given: Floats | None = None,
        sifted: Mapping[Term, Axes] | None = None,
    ) -> None:
        """`penalty` is the ridge on the named terms. To recalibrate, pass the `given` weights.

        `sifted` are all the main effects, if those in the model were picked from more.
        """
        self._levels = 1 + baselines
        self._tracker, self._penalty, self._given = tracker, penalty, given
        self._scale = TUNING.typical_weight**2
        self._alone, self._picked = dict(sifted or {}), bool(sifted)
        self._on_entry: dict[Entrant, float] = {}
        # For each term of the model: its chi-squared and, if they are known, its standard errors.
        self.strengths: Floats = np.zeros(1)
        self.errors: Floats | None = None
        self.covariance: Floats | None = None  # with the errors, in the fit's coordinates
        self._savings: Floats = np.zeros(1)  # the log posterior that each term gains
        self._effects, self._weak_evidence = len(self._admitted(Admission.WEAK)) or 1, -math.inf

    @property
    def evidence(self) -> float:
        """The log Bayes factor for the main effects together or, if greater, for one other term."""
        entrants, channels = self._tracker.entrants, self._tracker.channels
        proven = (
            self.strengths[place] / 2 - entrants[place - 1].cost - _OCCAM * channels
            for place in self._admitted(Admission.PROVEN)
        )
        return rounded(max([self._weak_evidence, *proven]))

    def step(self, most: int, false_discovery_rate: float, tidy: bool) -> None:
        """Leave at `most` so many terms, and if `tidy`, no main effect that hardly counts."""
        tracker = self._tracker
        derivatives = tracker.derivatives()
        size, start = len(derivatives.entries), tracker.joint(centred=True)
        if self._given is not None:
            ridges: Floats = np.zeros(size)
            ridges[1 : self._levels] = TUNING.named_weight**-2
            confined = Confined(derivatives, start, tracker.layout, ridges)
            confined.confine(self._given, TUNING.recalibration_spread**-2, self._levels)
            weights = tracker.layout.log_odds(confined.solved(np.arange(size))).T
            tracker.move(range(size), weights)
            return
        quadratic = Quadratic(derivatives, start, tracker.layout, np.ones(size))
        assert derivatives.noise is not None
        covariance = derivatives.dispersion * derivatives.curvature + derivatives.noise
        alone = (tracker.gradient**2 / covariance.diagonal(axis1=1, axis2=2)).sum(axis=0)
        for entrant, strength in zip(tracker.entrants, alone[1:], strict=True):
            self._on_entry.setdefault(entrant, strength)
        priors = self._priors(quadratic)
        ridges = 1 / tracker.layout.on_log_odds(1) / priors
        quadratic.set_ridges(ridges)
        unpaid = self._unpaid(quadratic) if tidy else []
        kept = [place for place in range(size) if place not in unpaid]
        while True:
            weights = self._solve(quadratic, kept, priors)
            weakest = self._unproven(kept, weights, false_discovery_rate)
            if weakest is None:
                weakest = self._idle(kept, most, tidy)
            if weakest is None:
                break
            del kept[weakest]
        tracker.move(kept, weights)
        # After the step, since a long one leaves more doubt of where it has led.
        reached = tracker.derivatives(wary=True), tracker.joint(centred=True)
        there = Quadratic(*reached, tracker.layout, ridges[kept])
        self.errors = there.errors(range(len(kept)))
        self.covariance = None if self.errors is None else there.covariance()

    def widen(self, covariance: Floats) -> None:
        """Add to the errors of a fit with one score, if it has any."""
        if self.errors is not None and self.covariance is not None:
            self.errors = np.sqrt(self.errors**2 + covariance.diagonal()[:, None])
            self.covariance = self.covariance + covariance

    def drop_terms(self) -> None:
        """Leave only the intercept, and any baselines of the sites."""
        self._tracker.move(range(self._levels), self._tracker.weights[:, : self._levels])
        self.errors = None if self.errors is None else self.errors[: self._levels]

    def _admitted(self, admission: Admission) -> list[int]:
        return self._tracker.joint().places(admission)

    def _unpaid(self, quadratic: Quadratic) -> list[int]:
        """The main effects that cannot pay their column's toll, which is 0 unless few are real."""
        tracker, weak = self._tracker, self._admitted(Admission.WEAK)
        if not weak:
            return []
        terms, tested = tracker.terms, [columns_of(term) for term in tracker.terms]
        for place, deviation in zip(weak, np.sqrt(self._floored(weak)), strict=True):
            others = [at for at, columns in enumerate(tested) if tested[place][0] not in columns]
            axes = quadratic.principal_axes(others, [place], np.array([deviation]))
            self._alone[terms[place]] = Axes(*axes)
        paid = {column for at in range(len(terms)) if at not in weak for column in tested[at]}
        sparsity = spike_and_slab(self._alone, paid, tracker.layout)
        if self._picked:  # the best of many would seem a signal by themselves
            self._weak_evidence = min(self._weak_evidence, sparsity.evidence)
        paid |= {tested[at][0] for at in weak if sparsity.admits(self._alone[terms[at]])}
        return [place for place in weak if sparsity.toll and tested[place][0] not in paid]

    def _floored(self, weak: list[int]) -> Floats:
        """The main effects' variances, so that a rare one is not presumed huge."""
        rises = np.array([*map(rise, self._tracker.terms)])
        least = TUNING.least_weak_variance * rises**2
        return np.asarray(np.maximum(self._tracker.variances(), least)[weak])

    def _priors(self, quadratic: Quadratic) -> Floats:
        """Each weight's prior variance, by a few rounds of expectation maximisation."""
        tracker, layout = self._tracker, self._tracker.layout
        weak, proven = self._admitted(Admission.WEAK), self._admitted(Admission.PROVEN)
        variances, everything = tracker.variances(), range(len(tracker.terms))
        units = np.array([*map(weight_unit, tracker.terms, variances)]) ** 2
        priors = 1 / (self._penalty + 1 / (TUNING.named_weight**2 * units))
        priors[0], priors[proven] = _FREE, self._scale * units[proven]
        scales = priors.copy()
        if weak:
            quadratic.set_ridges(1 / layout.on_log_odds(1) / priors)
            floored = self._floored(weak)
            priors[weak] = scales[weak] = self._weak_scale(quadratic, weak, floored) / floored
        searched, count = [*weak, *proven], layout.channels
        for _ in range(6 if searched else 0):
            quadratic.set_ridges(1 / layout.on_log_odds(1) / priors)
            weights = layout.log_odds(quadratic.solved(np.array(everything))).T
            spread = quadratic.block_variances(everything) / layout.on_log_odds(1)
            squares = (weights**2 + spread).mean(axis=0)
            seen = self._scale * (squares / priors)[proven].sum()
            self._scale = (_PRIOR_TERMS * tracker.typical_weight**2 + seen) / (
                _PRIOR_TERMS + len(proven)
            )
            scales[proven] = self._scale * units[proven]
            scales[weak] *= (squares / priors)[weak].mean() if weak else 1
            priors[searched] = (_DEGREES * scales + count * squares)[searched] / (_DEGREES + count)
        return np.asarray(priors)

    def _weak_scale(self, quadratic: Quadratic, weak: list[int], variances: Floats) -> float:
        """The prior variance of a standardised main effect, averaged over its posterior."""
        held = [place for place in range(quadratic.members) if place not in weak]
        curvature, pull = quadratic.principal_axes(held, weak, np.sqrt(variances))
        scales = _WEAK_TOTALS / self._effects
        ridges = 1 / self._tracker.layout.on_log_odds(1) / scales[:, None]
        # The effects that were dropped showed nothing, which counts against a large scale.
        cost = np.log1p(curvature / ridges).sum(axis=1) * self._effects / len(weak)
        evidence = ((pull**2 / (curvature + ridges)).sum(axis=1) - cost) / 2
        prior = -((np.log(_WEAK_TOTALS / TUNING.weak_total) / TUNING.weak_total_spread) ** 2) / 2
        belief = evidence + prior - np.logaddexp.reduce(prior)
        self._weak_evidence = float(np.logaddexp.reduce(belief))
        return math.exp(np.exp(belief - self._weak_evidence) @ np.log(scales))

    def _solve(self, quadratic: Quadratic, kept: list[int], priors: Floats) -> Floats:
        """The weights, channel × term."""
        layout = self._tracker.layout
        weights = layout.log_odds(quadratic.solved(np.array(kept))).T
        variances = quadratic.block_variances(kept) / layout.on_log_odds(1)
        self._savings = (weights**2 / variances).sum(axis=0) / 2
        by_chance = variances * (1 - variances / priors[kept]).clip(1e-6)
        self.strengths = (weights**2 / by_chance).sum(axis=0)
        return weights

    def _unproven(self, kept: Sequence[int], weights: Floats, rate: float) -> int | None:
        """The place in `kept` of the weakest term that fails its test."""
        from scipy.special import chdtrc  # slow to import

        spreads = np.sqrt(self._tracker.variances()[kept] * (weights**2).sum(axis=0))
        strengths, chances = self.strengths.round(6), {}
        for place in range(1, len(kept)):
            entrant = self._tracker.entrants[kept[place] - 1]
            if entrant.entry.admission is Admission.NAMED:
                continue
            if not spreads[place]:  # it is held at 0, as it would go against its column's way
                return place
            if entrant.entry.admission is Admission.WEAK:
                continue
            is_joined = bool(parts(entrant.entry.term))
            if is_joined and self._has_stronger_rival(place, kept, weights):
                return place
            holds = not is_joined and (
                spreads[place] > _MATERIAL * self._tracker.typical_weight
                and weights[:, place] @ entrant.weights > 0
            )
            strength = max(strengths[place], self._on_entry[entrant] if holds else 0)
            chances[place] = chdtrc(self._tracker.channels, strength) * math.exp(entrant.cost)
        failing = [place for place, chance in chances.items() if chance > rate * len(chances)]
        return min(failing, key=strengths.__getitem__, default=None)

    def _has_stronger_rival(self, place: int, kept: Sequence[int], weights: Floats) -> bool:
        grid, terms, savings = self._tracker.grid, self._tracker.terms, self._savings.round(6)
        agreement = weights[:, place] @ weights
        return any(
            are_rivals(grid, terms[kept[place]], terms[kept[other]], agreement[other])
            for other in np.flatnonzero(savings > savings[place]).tolist()
        )

    def _needed(self, kept: Sequence[int]) -> set[int]:
        """The places in `kept` of the strongest own effect of each column that a rule joins."""
        model = self._tracker.joint().only(kept).entries
        rising = np.argsort(self._savings.round(6), kind="stable").tolist()
        strongest = {own_column(model[place].term): place for place in rising}
        return {strongest[column] for column in joined_columns(model) if column in strongest}

    def _idle(self, kept: Sequence[int], most: int, tidy: bool) -> int | None:
        """The place in `kept` of the term that does least, if it has to go."""
        named, savings = self._admitted(Admission.NAMED), self._savings.round(6)
        needed = self._needed(kept)
        free = [at for at, term in enumerate(kept) if term not in named and at not in needed]
        if not free:
            return None
        place = min(free, key=savings.__getitem__)
        if len(kept) - 1 > most:
            return place
        whole = savings[free].sum()
        price = max(min(TUNING.weak_price, TUNING.faint_share * whole), TUNING.idle_share * whole)
        return place if tidy and savings[place] < price else None
