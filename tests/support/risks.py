"""A model whose risks are known, and rows whose outcomes follow risks of our choosing."""

import numpy as np
import pandas as pd
from scipy.special import expit, rel_entr

import arguendo
from arguendo_core.data.schema import Column, Kind, Schema
from arguendo_core.model.linear import LinearTerm
from arguendo_core.model.model import Combination, RuleModel
from arguendo_core.reading import read
from support.runs import Run

SCHEMA = Schema("class", ("no", "yes"), (Column("x", Kind.NUMBER),))
# Its logit of "yes" is x − 1.
MODEL = RuleModel(
    SCHEMA,
    (),
    "no",
    Combination.WEIGHTED,
    (0.0, -1.0),
    linear=(LinearTerm("x", -50, 50, 0, (0.0, 1.0)),),
    shares=(0.7, 0.3),
)
PUBLIC = arguendo.Model(MODEL)


def rows(size, seed, slope=0.8, level=-0.9):
    rng = np.random.default_rng(seed)
    x = rng.normal(0, 1.5, size).round(4)
    ill = rng.random(size) < expit(level + slope * x)
    sex = rng.choice(["F", "M"], size)
    return pd.DataFrame({"x": x, "sex": sex, "class": np.where(ill, "yes", "no")})


def job(frames, strategy, policies=None, **settings):
    """A run on frames, where each site may have a policy of its own."""
    return Run(
        {site: read(frame) for site, frame in frames.items()}, strategy, policies, **settings
    )


def shares_in(bands, logits, weights=None):
    """Of the rows with these log odds, in each of a model's bands."""
    counts, _ = np.histogram(logits, [-np.inf, *bands.edges, np.inf], weights=weights)
    return counts / counts.sum()


def stability_index(bands, trained, logits, weights=None):
    """It is the sum of the two Kullback–Leibler divergences. An empty band has half a row."""
    before, after = shares_in(bands, trained), shares_in(bands, logits, weights)
    after[after == 0] = 0.5 / len(logits)
    return rel_entr(before, after).sum() + rel_entr(after, before).sum()
