"""Reviews every column's main effects as the model grows, to set their prior."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.messages.queries import Slope
from arguendo_learners.sealed.search import weak
from arguendo_learners.sealed.search.allowed import AllowedTerms
from arguendo_learners.sealed.search.columns import Column, NumberColumn
from arguendo_learners.sealed.search.joint import Admission, Joint, JointTerm
from arguendo_learners.sealed.search.priors import (
    Axes,
    Shrinkage,
    normal_prior,
    spike_and_slab,
)
from arguendo_learners.sealed.search.quadratic import Quadratic
from arguendo_learners.sealed.search.sites import Sites
from arguendo_learners.sealed.shared.rounding import rounded
from arguendo_learners.sealed.shared.slopes import Term, columns_of
from arguendo_learners.sealed.shared.tuning import TUNING


class MainEffects:
    """The effects that may join as weak ones, with their `variances`, and what is known of them.

    A review weighs as many as one question has room for, and rates the rest from a histogram. It
    sets their `shrinkage` and, if few columns matter, the `toll` on each that the model uses.
    """

    def __init__(self, sites: Sites, allowed: AllowedTerms, columns: Sequence[Column]) -> None:
        self._sites, self._columns = sites, columns
        # An effect that may not join still tells whether its column matters.
        self._all = weak.variances_of(columns)
        self.variances = {t: v for t, v in self._all.items() if allowed.entry(t, Admission.WEAK)}
        self.shrinkage, self.toll = Shrinkage(), 0.0
        # Among many classes a term has so many weights that it can hardly prove itself.
        self._least_ridge = TUNING.least_weak_ridge / sites.layout.free
        self._rated: dict[Term, Axes] = {}
        self._reviewed: Joint | None = None
        self._reviews = 0

    def forget(self) -> None:
        """The losses have changed, so the last review is out of date."""
        self._reviewed = None

    def due(self, joint: Joint) -> bool:
        """Whether to review them. That takes many sums, so it waits for a change that matters."""
        last = self._reviewed
        if not self._all or (last is not None and last.entries == joint.entries):
            return False
        # At the first, with no terms fitted, a column that only follows a real one looks real too.
        return self._reviews < 2 or self._outdated(joint)

    def to_weigh(self, joint: Joint, histogram: Floats | None) -> list[Term]:
        """Begin a review: the effects of the model's columns, and the most promising others.

        `histogram` has the model's derivatives by bin, if they are known already.
        """
        effects, room = list(self.variances), weak.room(self._sites.layout)
        if min(len(effects), room) < len(self._all):
            if histogram is None:
                histogram = self._sites.histograms(joint, [()]).bins[0]
            self._rated = {term: self._rate(term, histogram) for term in self._all}
        if len(effects) > room:
            ridge = np.array([TUNING.least_weak_ridge])
            promise = {t: rounded(float(self._rated[t].evidence(ridge)[0])) for t in effects}
            used = {column for term in joint.terms for column in columns_of(term)}
            effects.sort(key=lambda term: (_column(term) not in used, -promise[term]))
        return effects[:room]

    def review(self, joint: Joint, entries: Sequence[JointTerm], quadratic: Quadratic) -> None:
        """End a review, with the `quadratic` in the `entries`: the model's, and those weighed."""
        places = {e.term: at for at, e in enumerate(entries) if e.admission is Admission.WEAK}
        held = [at for at, e in enumerate(joint.entries) if e.admission is not Admission.WEAK]
        taken, tested = joint.only(held).terms, [columns_of(term) for term in joint.terms]
        free = [term for term in places if term not in taken]

        def axes(members: list[int], terms: list[Term]) -> Axes:
            deviations = np.sqrt([self._all[term] for term in terms])
            return Axes(*quadratic.principal_axes(members, [places[t] for t in terms], deviations))

        if not free:
            self.shrinkage = Shrinkage()
        elif self._outdated(joint):
            left_out = [self._rated[t] for t in self.variances if t not in places]
            self.shrinkage = normal_prior(axes(held, free), left_out, self._least_ridge)

        # Each effect by itself, net of all that the model says of other columns.
        alone = dict(self._rated)
        for term in places:
            others = [at for at, columns in enumerate(tested) if _column(term) not in columns]
            alone[term] = axes(others, [term])
        proven = {column for at in held for column in tested[at]}
        sparsity = spike_and_slab(alone, proven, self._sites.layout)
        self.toll = sparsity.toll
        if self.toll:
            # The ridge is then for those that can pay, and large ones are nothing to wonder at.
            ridge = max(sparsity.ridge, self._least_ridge)
            if real := [term for term in free if sparsity.admits(alone[term])]:
                ridge = normal_prior(axes(held, real), [], self._least_ridge).ridge
            self.shrinkage = replace(self.shrinkage, ridge=ridge, strained=False)
        self._reviewed, self._reviews = joint, self._reviews + 1

    def _outdated(self, joint: Joint) -> bool:
        """Whether the shrinkage should be set anew. It matters only while the model has room."""
        if self._reviews and len(joint.entries) > self._sites.spec.max_rules:
            return False
        return bool(self.toll) or self._reviewed is None or _held(self._reviewed) != _held(joint)

    def _rate(self, term: Term, histogram: Floats) -> Axes:
        """An effect's axes as its column's bins show them, net of the intercept alone."""
        column, bins = self._columns[_column(term)], self._sites.grid.coarse
        gradient, curvature = np.split(histogram[:, slice(*bins.starts[column.place :][:2])], 2)
        if isinstance(term, Slope):
            assert isinstance(column, NumberColumn)
            heights = column.bin_means(term)
        else:
            ((_, mask),) = term
            heights = np.array([float(mask & cells == cells) for cells in bins.masks[column.place]])
        heights = heights - (curvature @ heights / curvature.sum(axis=1).clip(1e-9))[:, None]
        heights /= np.sqrt(self._sites.layout.on_log_odds(self._all[term]))
        return Axes((curvature * heights**2).sum(axis=1), (gradient * heights).sum(axis=1))


def _column(effect: Term) -> int:
    return columns_of(effect)[0]


def _held(joint: Joint) -> set[JointTerm]:
    return {entry for entry in joint.entries if entry.admission is not Admission.WEAK}
