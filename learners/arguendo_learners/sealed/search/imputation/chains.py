"""Chained equations that are compatible with the outcome's model (Bartlett and others, 2015).

A cycle takes one round trip. The sites redraw their gaps, and give every model's derivatives on the
completed rows. One Newton step then keeps each model at its optimum, as that moves only a little,
and its next weights are drawn from the normal posterior about it.
"""

import math
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.errors import InputError
from arguendo_core.lockstep import both, together
from arguendo_core.messages.imputation import MOST_SUMS, Impute
from arguendo_core.messages.queries import Predictor
from arguendo_learners.sealed.search.fitting import Fitting
from arguendo_learners.sealed.search.imputation.column_models import LOGISTIC_PRIOR, Modelled
from arguendo_learners.sealed.search.joint import Joint
from arguendo_learners.sealed.search.sites import Sites
from arguendo_learners.sealed.shared.draws import normal

_FORGOTTEN = 0.03  # of a chain's distance from where it should be
# A cycle leaves about the share of that distance that is missing. Gaps may hold more of the
# information than of the rows, so this is added, and the whole is kept within these limits.
_MARGIN, _RATES = 0.15, (0.5, 0.88)
_FIRST_STEPS = 3  # for the columns' models to come near their optimum
_LONGEST_STEP = 1.5  # or half the largest weight: a longer one may overshoot and not come back
_DECIMALS = 4  # that are alike on every processor


class _Outcome:
    """One part of the outcome: its fit to one imputation, and the model that was `drawn` last."""

    def __init__(self, fitting: Fitting) -> None:
        self.fitting, self.drawn = fitting, (fitting.joint, fitting.sites.family)

    def numbered(self, number: int) -> "_Outcome":
        other = _Outcome(self.fitting.numbered(number))
        other.drawn = self.drawn
        return other

    def predictor(self) -> Predictor:
        return self.fitting.sites.to_impute_by(*self.drawn)

    def advance(self, rng: np.random.Generator) -> None:
        fitting, sites = self.fitting, self.fitting.sites
        family, weights = sites.family, sites.layout.as_sent(fitting.joint.weights)
        fitting.joint = here = Joint(fitting.joint.entries, weights)
        derivatives, sums = both(
            lambda: sites.derivatives(here, every_row=True),
            lambda: sites.residuals(here) if family.has_dispersion else None,
        )
        quadratic, drawn = fitting.quadratic(derivatives), family
        (fitting.joint,) = quadratic.fit(range(len(here.entries)), (1.0,), straight=True)
        if sums:
            # A dispersion's posterior is the squares' sum over a chi-square.
            left = sites.design_effect * rng.chisquare(sums.left / sites.design_effect)
            chance = replace(sums, freedom=sums.rows - left)
            sites.family, _ = family.refitted(lambda: replace(sums, level_error=0))
            drawn, _ = family.refitted(lambda: replace(chance, level_error=0))
        error = normal(rng, quadratic.covariance() * drawn.scale / family.scale)
        weights = fitting.joint.weights + error.reshape(here.weights.shape)
        if (cells := derivatives.cells) is not None:
            sites.family = family.following(cells, (fitting.joint.weights - here.weights)[:, 0])
            drawn = family.following(cells, (weights - here.weights)[:, 0])
        self.drawn = Joint(here.entries, weights), drawn


@dataclass(eq=False)
class _Chain:
    """One imputation. Each column's model has its likeliest weights, and some that were drawn."""

    columns: Sequence[Modelled]
    outcomes: list[_Outcome]
    centres: list[Floats]
    drawn: list[Floats]
    rng: np.random.Generator

    @property
    def _sites(self) -> Sites:
        return self.outcomes[0].fitting.sites

    def impute(self, first: bool = False) -> None:
        """Have the sites redraw their gaps, and refit the columns' models."""
        models = tuple(column.model for column in self.columns if first)
        drawn, centre = (tuple(np.concatenate(w).tolist()) for w in (self.drawn, self.centres))
        outcomes = tuple(outcome.predictor() for outcome in self.outcomes)
        totals = self._sites.ask(Impute(outcomes, drawn, centre, models))
        sizes, effect = np.array([*map(len, self.centres)]), self._sites.design_effect
        gradients, triangles = (
            np.split(totals.real(name, int(lengths.sum())) / effect, lengths.cumsum()[:-1])
            for name, lengths in (("gradient", sizes), ("hessian", sizes * (sizes + 1) // 2))
        )
        steps = map(self._stepped, self.columns, self.centres, gradients, triangles)
        self.centres, self.drawn = map(list, zip(*steps, strict=True))

    def _stepped(
        self, column: Modelled, centre: Floats, gradient: Floats, triangle: Floats
    ) -> tuple[Floats, Floats]:
        hessian, (first, second) = np.zeros((len(centre),) * 2), np.triu_indices(len(centre))
        hessian[first, second] = hessian[second, first] = triangle
        covariance = np.linalg.inv(hessian + np.diag(column.ridges))
        step = covariance @ (gradient + column.ridges * centre)
        longest = max(_LONGEST_STEP, np.abs(centre).max() / 2)
        centre = centre - step / max(np.abs(step).max() / longest, 1)
        return centre.round(_DECIMALS), (centre + normal(self.rng, covariance)).round(_DECIMALS)

    def advance(self) -> None:
        together(partial(outcome.advance, self.rng) for outcome in self.outcomes)

    def run(self, cycles: int) -> None:
        # A site takes a round trip's questions in order, so the outcome's are about the new rows.
        for _ in range(cycles):
            both(self.impute, self.advance)


def imputed(
    fittings: Sequence[Fitting], columns: Sequence[Modelled], count: int, missing: float
) -> list[list[Fitting]]:
    """For each part of the outcome, a fit that is near its optimum on each of `count` imputations.

    One chain finds the right region, and the imputations branch from it. `missing` is the
    greatest share that any column lacks.
    """
    if count * sum(column.model.size**2 for column in columns) > MOST_SUMS:
        largest = max((column.model for column in columns), key=lambda model: model.size)
        raise InputError(
            f"the formula is too large to impute: the model for {largest.binning.column!r} alone "
            f"has {largest.size:,} weights. Join its categories, name fewer terms, or use "
            "--missing drop."
        )
    cycles = math.ceil(math.log(_FORGOTTEN) / math.log(np.clip(missing + _MARGIN, *_RATES)))
    seed = fittings[0].sites.spec.seed
    start: list[Floats] = [np.zeros(column.model.size) for column in columns]
    outcomes = [_Outcome(_held(fitting)) for fitting in fittings]
    trunk = _Chain(columns, outcomes, start, start, np.random.default_rng([seed, 0]))
    both(lambda: trunk.impute(first=True), lambda: together(o.fitting.settle for o in outcomes))
    for outcome in outcomes:
        outcome.drawn = outcome.fitting.joint, outcome.fitting.sites.family
    trunk.run(_FIRST_STEPS + cycles)
    branches = [copy(trunk) for _ in range(count)]
    for number, branch in enumerate(branches, 1):
        branch.outcomes = [outcome.numbered(number) for outcome in outcomes]
        branch.rng = np.random.default_rng([seed, number])
    together(partial(branch.run, cycles) for branch in branches)
    ends = ([branch.outcomes[part].fitting for branch in branches] for part in range(len(fittings)))
    return [
        [Fitting(end.sites, end.joint, given.ridges) for end in own]
        for given, own in zip(fittings, ends, strict=True)
    ]


def _held(fitting: Fitting) -> Fitting:
    """Under a weak prior, so that a term which separates the outcomes has a posterior."""
    ridges = replace(fitting.ridges, named=LOGISTIC_PRIOR**-2)
    return Fitting(copy(fitting.sites), fitting.joint, ridges)
