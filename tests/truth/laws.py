"""How an outcome follows from a row's true score. The target is always called `y`."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import expit, softmax


@dataclass(frozen=True)
class TwoClasses:
    """The score is a log odds ratio for `yes`."""

    level: float = -1
    settings: ClassVar = {"outcome": "class"}
    codebook: ClassVar = {"y": {"categories": ["no", "yes"]}}

    def mean(self, score):
        return expit(self.level + score)

    def draw(self, rng, score):
        return {"y": np.where(rng.random(len(score)) < self.mean(score), "yes", "no")}


@dataclass(frozen=True)
class SeveralClasses:
    """Each class's log odds are its level, and the score times its loading."""

    levels: tuple = (0.3, 0, -0.8)
    loadings: tuple = (-0.5, 0, 1)
    names: ClassVar = ("a", "b", "c")
    settings: ClassVar = {"outcome": "class"}
    codebook: ClassVar = {"y": {"categories": list(names)}}

    def mean(self, score):
        """Row × class."""
        return softmax(np.outer(score, self.loadings) + self.levels, axis=1)

    def draw(self, rng, score):
        below = self.mean(score).cumsum(axis=1)[:, :-1] < rng.random((len(score), 1))
        return {"y": np.array(self.names)[below.sum(axis=1)]}


@dataclass(frozen=True)
class Numbers:
    """The mean is `unit` × (`level` + the score), and the errors are normal.

    Their deviation grows by the factor exp(`fan` × the score).
    """

    unit: float = 1
    level: float = 5
    deviation: float = 1
    fan: float = 0
    settings: ClassVar = {"outcome": "number"}

    @property
    def codebook(self):
        ends = [self.unit * (self.level + side * 8) for side in (-1, 1)]
        return {"y": {"type": "number", "range": ends}}

    def mean(self, score):
        return self.unit * (self.level + score)

    def draw(self, rng, score):
        deviations = self.unit * self.deviation * np.exp(self.fan * score)
        return {"y": rng.normal(self.mean(score), deviations)}


@dataclass(frozen=True)
class Costs(Numbers):
    """A share of `zeros`, and otherwise log-normal, with this `deviation` of the logarithm."""

    unit: float = 1000
    level: float = 3
    deviation: float = 1.2
    zeros: float = 0
    codebook: ClassVar = {"y": {"type": "number", "range": [0, 200_000]}}

    def draw(self, rng, score):
        factor = rng.lognormal(-(self.deviation**2) / 2, self.deviation, len(score))
        factor *= (rng.random(len(score)) >= self.zeros) / (1 - self.zeros)
        return {"y": (self.mean(score) * factor).round(2)}


@dataclass(frozen=True)
class Counts:
    """The score is a log rate ratio. The variance is `dispersion` times the mean.

    Or else each row's rate has a factor of its own, whose variance is `frailty`.
    """

    level: float = 0
    dispersion: float = 1
    frailty: float = 0
    settings: ClassVar = {"outcome": "count", "exposure": "years"}
    codebook: ClassVar = {
        "y": {"type": "number", "range": [0, 100]},
        "years": {"type": "number", "range": [0, 4]},
    }

    def mean(self, score):
        """For one year."""
        return np.exp(self.level + score)

    def draw(self, rng, score):
        years = rng.uniform(0.5, 3, len(score)).round(2)
        means, extra = years * self.mean(score), self.dispersion - 1
        rates = rng.gamma(means / extra, extra) if extra else means
        if self.frailty:
            rates = rng.gamma(1 / self.frailty, means * self.frailty)
        return {"years": years, "y": rng.poisson(rates)}


@dataclass(frozen=True)
class Times:
    """The score is a log hazard ratio, over Weibull's baseline with this `scale` and `power`.

    No event comes after the `plateau`. Follow-up ends evenly between the two `ends`. With `visits`,
    rows are seen only at that interval, so that times are tied.
    """

    scale: float = 2000
    power: float = 1.3
    plateau: float = np.inf
    ends: tuple = (200, 3000)
    visits: float = 0
    settings: ClassVar = {"outcome": "time", "event": "died"}

    @property
    def codebook(self):
        return {"y": {"type": "number", "range": [0, self.ends[1]]}}

    def risk(self, score, time):
        return -np.expm1(-((min(time, self.plateau) / self.scale) ** self.power) * np.exp(score))

    def draw(self, rng, score):
        event = self.scale * (rng.exponential(size=len(score)) / np.exp(score)) ** (1 / self.power)
        event[event > self.plateau] = np.inf
        end = rng.uniform(*self.ends, len(score))
        if step := self.visits:
            event, end = np.ceil(event / step) * step, np.maximum(end // step, 1) * step
        return {"y": np.minimum(event, end), "died": (event <= end).astype(int)}
