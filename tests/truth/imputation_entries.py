"""A formula's weights where a third of a confounder is missing at random, and is imputed.

A shape gives only the outcome's law and the sites. Whether a row lacks the confounder depends on
its outcome and its treatment, so the complete rows alone give a biased effect.
"""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.special import expit

import arguendo
from truth.entries import Agrees, Estimated, Trial, entry, no_estimate
from truth.fit_entries import Z, _unit
from truth.shapes import matching


@dataclass(frozen=True)
class Confounder:
    """`x` is `made` from a standard normal. `effects` are by design column: its weight and values.

    The `others` lack a share of their values too, and the `absent` site has no `x` at all.
    """

    formula: str
    made: Callable
    effects: dict
    others: dict = field(default_factory=dict)
    absent: str = ""
    settings: dict = field(default_factory=dict)


def _bend(x):
    """Of a restricted cubic spline with knots at -1, 0 and 1."""
    return sum(factor * (x - knot).clip(0) ** 3 for knot, factor in ((-1, 1), (0, -2), (1, 1))) / 4


_SPLINE = "rcs(x, c(-1, 0, 1))"
_LINEAR = {"x": (0.6, lambda t: t.x)}
CONFOUNDERS = {
    "in an interaction": Confounder(
        "treated * x + z",
        lambda u: u.round(2),
        _LINEAR | {"treated:x": (-0.5, lambda t: t.treated * t.x)},
    ),
    "in a spline": Confounder(
        f"treated + {_SPLINE} + z",
        lambda u: u.round(2),
        {_SPLINE: (-0.3, lambda t: t.x), f"{_SPLINE}'": (0.8, lambda t: _bend(t.x))},
    ),
    "in a logarithm, beside other gaps": Confounder(
        "treated + log(x) + z",
        lambda u: np.exp(u + 2).round(2),
        {"log(x)": (0.6, lambda t: np.log(t.x) - 2)},
        {"z": 0.1},
    ),
    "skewed": Confounder(
        "treated + x + z",
        lambda u: (3 * np.exp(0.7 * u)).astype(int),
        {"x": (0.15, lambda t: t.x - 3)},
    ),
    "0 or 1": Confounder("treated + x + z", lambda u: (u > 0.4) * 1, {"x": (1, lambda t: t.x)}),
    "categories": Confounder(
        "treated + x + z",
        lambda u: np.array(["b", "a", "c"])[np.searchsorted([-0.3, 0.8], u)],
        {"xb": (-0.6, lambda t: t.x == "b"), "xc": (0.8, lambda t: t.x == "c")},
    ),
    "absent at a site": Confounder(
        "treated + x + z",
        lambda u: u.round(2),
        _LINEAR,
        absent="s02",
        settings={"site_effects": True},
    ),
}


def effects_of(kind):
    return {"treated": (0.5, lambda t: t.treated), "z": (0.3, lambda t: t.z)} | kind.effects


def drawn(kind, law, sizes, rng):
    """The whole table, and the same with its gaps."""
    size, site = sum(sizes), np.repeat([f"s{n:02}" for n in range(len(sizes))], sizes)
    z = rng.normal(size=size).round(2)
    hidden = 0.5 * z + np.sqrt(0.75) * rng.normal(size=size)
    table = pd.DataFrame({"site": site, "z": z, "x": kind.made(hidden)})
    table["treated"] = (rng.random(size) < expit(hidden)) * 1
    score = sum(weight * values(table) for weight, values in effects_of(kind).values())
    table = table.assign(**law.draw(rng, score.to_numpy(float)))
    high = table.y.rank(pct=True) > 0.5
    chance = expit(-2 + 2 * (high == table.treated) - 0.3 * table.z)
    gaps = rng.random(size) < chance * (0.4 if kind.absent else 1)
    lacking = table.assign(x=table.x.mask(gaps | (site == kind.absent)))
    for name, share in kind.others.items():
        lacking[name] = table[name].mask(rng.random(size) < share)
    return table, lacking


@dataclass
class Imputed:
    kind: Confounder
    table: pd.DataFrame
    model: object


def _imputing(kind):
    def run(study):
        shape, rng = (
            study.shape,
            np.random.default_rng([zlib.crc32(study.name.encode()), study.number]),
        )
        _, table = drawn(kind, shape.law, shape.sizes, rng)
        sites = {name: own.drop(columns="site") for name, own in table.groupby("site")}
        settings = shape.settings | kind.settings
        result = arguendo.learn(sites, **settings, formula=kind.formula, missing="impute")
        return Imputed(kind, table, result.model._model)

    return run


_QUICK = {"0 or 1": {"class/plain": 1}}
TRIALS = [
    Trial(f"imputed, {name}", _imputing(kind), matching("*/plain"), 4, _QUICK.get(name, {}))
    for name, kind in CONFOUNDERS.items()
]

no_estimate("a typical value, which stands in for a new row's gap", "Design.fills")
no_estimate("a setting of the method", "Imputations.count", "Imputations.widened")


def readings(kind, law, model):
    classes = len(model.schema.classes)
    factor = 1 - 1 / classes if classes > 2 else 1
    for column in model.formula.columns:
        value, error = factor * model.effects(column.weights)[-1], factor * column.errors[-1]
        truth = effects_of(kind)[column.name][0] * _unit(law)
        yield Estimated(column.name, value, truth, value - Z * error, value + Z * error)


@entry("DesignColumn.weights", "DesignColumn.errors", trials=TRIALS)
def pooled_weights_hold_the_truth(study, fit):
    yield from readings(fit.kind, study.shape.law, fit.model)


@entry("DesignColumn.missing_information", "ColumnSummary.missing", trials=TRIALS)
def the_gaps_take_about_their_share_of_the_information(study, fit):
    """A slope loses about the share of the rows that lack its column, and the others lose less."""
    share = fit.table.x.isna().mean()
    (summary,) = (own for own in fit.model.summaries if own.column == "x")
    yield Agrees("share missing", summary.missing, share, 1e-4)
    lost = np.mean([c.missing_information for c in fit.model.formula.columns if "x" in c.name])
    yield Estimated("missing information", lost, share, bias=0.15)
