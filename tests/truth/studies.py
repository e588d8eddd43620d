"""Seeded studies whose truth is known."""

import zlib
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import expit

POPULATION = 100_000


@dataclass(frozen=True, eq=False)
class Shape:
    """A kind of study. Its rows have a column for each of the `effects`, and the `law`'s target.

    `treated` is yes or no, and commoner among the old. `age` is normal, and is written in the
    `unit`. `nodes` is a skewed count, which acts through its logarithm if the shape is `bent`. Any
    other column is standard normal, with this `correlation` to the others of its kind.

    The sites' baselines lie evenly within ± `spread`, and their log odds of treatment within
    ± `lean` of `treated`. The cells of `wild` overwrite those of one row. `x0` is missing in a
    share of `gaps`.
    """

    law: object
    sizes: tuple = (250, 200, 150)
    effects: dict = field(default_factory=lambda: {"treated": 0.7, "age": 0.04})
    spread: float = 0
    lean: float = 0
    correlation: float = 0
    unit: float = 1
    bent: bool = False
    gaps: float = 0
    treated: float = 0
    wild: dict = field(default_factory=dict)

    @property
    def outcome(self):
        return self.law.settings["outcome"]

    @property
    def settings(self):
        """What `learn` and `describe` need to know of the target."""
        return {"target": "y", **self.law.settings}

    @property
    def codebook(self):
        known = {
            "treated": {"categories": ["no", "yes"]},
            "age": {"type": "number", "range": [20 * self.unit, 100 * self.unit]},
            "nodes": {"type": "number", "range": [0, 60]},
        }
        other = {"type": "number", "range": [-5, 5]}
        return {"columns": {n: known.get(n, other) for n in self.effects} | self.law.codebook}

    @property
    def places(self):
        """By site, where it lies between -1 and 1."""
        places = np.linspace(-1, 1, len(self.sizes))
        return {f"s{number:02}": place for number, place in enumerate(places - places.mean())}

    def score(self, table):
        """Each row's true score, with its site's baseline if the table has a `site`."""
        score = np.zeros(len(table))
        for name, effect in self.effects.items():
            score += effect * self._term(name, table[name].to_numpy())
        if "site" in table:
            score += self.spread * table.site.map(self.places).to_numpy(float)
        return score

    def _term(self, name, values):
        if name == "treated":
            return values == "yes"
        if name == "age":
            return values / self.unit - 60
        return np.log1p(values) if name == "nodes" and self.bent else np.nan_to_num(values)

    def rows(self, rng, sizes):
        """A table with so many rows of each `site`, none of them wild."""
        size, places = sum(sizes), np.repeat(list(self.places.values()), sizes)
        age, common = rng.normal(60, 10, size).round(), rng.normal(size=size)
        chance = expit(self.treated + 0.08 * (age - 62) + self.lean * places)
        known = {
            "age": age * self.unit,
            "treated": np.where(rng.random(size) < chance, "yes", "no"),
            "nodes": np.minimum(rng.negative_binomial(0.45, 0.14, size), 60),
        }
        columns = {"site": np.repeat(list(self.places), sizes)}
        for name in self.effects:
            own = np.sqrt(1 - self.correlation) * rng.normal(size=size)
            columns[name] = known.get(name, (own + np.sqrt(self.correlation) * common).round(3))
        table = pd.DataFrame(columns)
        if self.gaps:
            table["x0"] = table.x0.mask(rng.random(size) < self.gaps)
        return table.assign(**self.law.draw(rng, self.score(table)))

    @cached_property
    def population(self):
        """So many rows that a figure of theirs is as good as the truth."""
        times = POPULATION // sum(self.sizes)
        return self.rows(np.random.default_rng(0), [size * times for size in self.sizes])


@dataclass(frozen=True, eq=False)
class Study:
    """One draw of a shape. The same `name` and `number` give the same rows."""

    name: str
    shape: Shape
    number: int

    @cached_property
    def _drawn(self):
        rng = np.random.default_rng([zlib.crc32(self.name.encode()), self.number])
        return self.shape.rows(rng, self.shape.sizes)

    @cached_property
    def pooled(self):
        """What an oracle gets: each row with its `site`, but for a wild one that would bend a fit.

        To Cox's model a wild time is only the longest, so that row stays.
        """
        if self.shape.outcome == "time" and "y" in self.shape.wild:
            return self._written
        return self._drawn.iloc[1:] if self.shape.wild else self._drawn

    @cached_property
    def _written(self):
        table = self._drawn.copy()
        for column, value in self.shape.wild.items():
            table[column] = np.append(value, table[column].to_numpy()[1:])
        return table

    @cached_property
    def sites(self):
        """What the product gets: each site's table."""
        return {site: own.drop(columns="site") for site, own in self._written.groupby("site")}
