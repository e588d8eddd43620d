"""What the search under noise must know of an outcome: where to start, and what a row weighs."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from arguendo_core.losses.loss import Floats
from arguendo_core.messages.private import CountRules, NullFit, Predictor, Regressor
from arguendo_core.messages.statistics import Integers
from arguendo_core.model.event import event_class
from arguendo_core.model.model import RuleModel
from arguendo_core.rules.rule import Conjunction
from arguendo_core.statistics.totals import Totals
from arguendo_learners.sealed.search.private.budget import Budget, coarse
from arguendo_learners.sealed.search.private.marginals import apportioned

_CLASS_SHARE = 0.01


class Objective(ABC):
    """Making one spends a little of the budget, to find the fit with no terms.

    That fit has the weights `baseline`, and over all rows the `curvature`, by channel. Its gradient
    is 0 give or take `baseline_noise`. Chance gives a gradient a variance of `dispersion` times
    the curvature.
    """

    baseline: Floats
    curvature: Floats
    baseline_noise: float
    dispersion: float
    curvature_limit: float
    gradient_limit = 1.0
    null = NullFit()
    towards = 1  # or −1, if a positive weight lowers the risk
    rough = False  # whether the baseline needs a Newton step before a search can start from it
    last_share = 0.0  # what `finished` spends

    def predictor(self, features: Sequence[Regressor], weights: Integers) -> Predictor:
        limits = coarse(self.gradient_limit), coarse(self.curvature_limit)
        return Predictor(tuple(features), weights, *limits, self.null)

    def retune(self, totals: Totals, curvature: float) -> None:  # noqa: B027 - most need not
        """Learn the size of the residuals from the answer to a `Differentiate`."""

    def per_output(self, weights: Floats) -> Floats:
        """Output × feature, as a model holds them, from channel × feature."""
        return weights

    def errors(self, variances: Floats) -> Floats:
        """The standard errors of `per_output`, as `RatedRule` defines them."""
        return self.per_output(np.sqrt(variances))

    @abstractmethod
    def finished(self, model: RuleModel, predictor: Predictor) -> RuleModel:
        """With what a model of this outcome holds beside its weights."""


class ClassObjective(Objective):
    def __init__(self, budget: Budget, classes: Sequence[str], rows: int, balance: bool) -> None:
        totals = budget.ask(_CLASS_SHARE, partial(CountRules, bodies=(Conjunction(),)))
        noise = totals.noise("counts")
        budget.calibrate(_CLASS_SHARE, noise)
        counts = np.maximum(apportioned(totals.real("counts", len(classes)), rows), noise / 2)
        shares = counts / counts.sum()
        if len(classes) == 2:
            longest, curvature = shares.max(), shares[:1] * shares[1:]
            self.baseline = np.log(shares[1:] / shares[0])
        else:
            longest = math.sqrt(shares @ shares + 1 - 2 * shares.min())
            curvature = shares * (1 - shares)
            self.baseline = np.log(shares) - np.log(shares).mean()
        self.curvature, self.dispersion = curvature / longest * rows, 1 / longest
        self.baseline_noise = noise / longest / math.sqrt(2)
        self.curvature_limit = min(2.5 * float(np.linalg.norm(curvature)) / longest, 0.5)
        self._shares = tuple(float(f"{share:.3g}") for share in shares)
        self.towards, self._balance = 1 if event_class(classes, self._shares) else -1, balance

    def per_output(self, weights: Floats) -> Floats:
        if len(weights) == 1:
            return np.concatenate([-weights, weights]) / 2
        return np.asarray(weights - weights.mean(axis=0))

    def errors(self, variances: Floats) -> Floats:
        if len(variances) == 1:
            return np.sqrt(variances).repeat(2, axis=0)
        others = (variances.sum(axis=0) - variances) / (len(variances) - 1) ** 2
        return np.asarray(np.sqrt(variances + others))

    def finished(self, model: RuleModel, predictor: Predictor) -> RuleModel:
        """Classes of equal size would shift only the intercepts, so no row needs a weight."""
        if self._balance:
            logs = np.log(self._shares)
            model = model.shifted((logs.mean() - logs).round(3).tolist())
        return replace(model, shares=self._shares, balanced=self._balance)
