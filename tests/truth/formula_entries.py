"""The figures of a formula's fit: its weights, their covariance, its knots and its counts."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

import arguendo
from arguendo_core.data.table import Categories, Numbers, Table
from truth.entries import Agrees, Estimated, Trial, entry, no_estimate
from truth.fit_entries import Z, _unit
from truth.shapes import matching

_AGES, _NODES = (42, 52, 70, 78), (0, 5, 15)


@dataclass
class Fitted:
    result: arguendo.Result
    noisy: bool
    curved: bool

    @property
    def stored(self):
        return self.result.model._model

    def contrast(self, rows, signs, sandwich=False):
        """A signed sum of some rows' scores, and its standard error: for the last class."""
        model, design = self.stored, self.stored.formula
        cells = {
            name: Categories.of(own) if name == "treated" else Numbers(own.to_numpy(float))
            for name, own in rows.items()
        }
        line = design.matrix(Table(cells, len(rows))) @ signs
        weights = [model.effects(column.weights)[-1] for column in design.columns]
        covariance, classes = model.covariances(sandwich), len(model.schema.classes)
        own = slice(2 * classes - 1, None, classes) if classes > 2 else slice(1, None)
        factor = 1 - 1 / classes if classes > 2 else 1
        return factor * line @ weights, factor * np.sqrt(line @ covariance[own, own] @ line)


def _fitting(curved, epsilon=None):
    def run(study):
        shape = study.shape
        if curved:
            formula = "rcs(nodes, c(0, 1, 3, 8, 25))" if shape.bent else "rcs(age, 4)"
        else:
            formula = "log1p(nodes)" if shape.bent else "age" if "age" in shape.effects else "x0"
        result = arguendo.learn(
            study.sites,
            **shape.settings,
            formula=f"treated {'+' if curved else '*'} {formula}",
            epsilon=epsilon,
            schema=shape.codebook if epsilon else None,
        )
        return Fitted(result, bool(epsilon), curved)

    return run


_SHAPES = ("*/plain", "*/large", "*/bent", "number/unequal", "class/rare")
_NOISY = matching(*_SHAPES, "number/skewed", but=["classes/*"])
CROSSED = Trial(
    "formula with an interaction",
    _fitting(curved=False),
    matching(*_SHAPES, "*/gaps", "*/wild-age", "*/huge-unit", but=["*/large"]),
    draws=10,
    quick={"class/gaps": 1, "number/unequal": 1},
)
CURVED = Trial(
    "formula with a spline",
    _fitting(curved=True),
    matching("*/plain", "*/bent", "*/uneven"),
    draws=10,
    quick={"classes/plain": 1, "time/plain": 1},
)
NOISY_CROSSED = Trial(
    "noisy formula with an interaction",
    _fitting(curved=False, epsilon=4),
    _NOISY,
    draws=10,
    quick={"class/bent": 1},
)
NOISY_CURVED = Trial(
    "noisy formula with a spline",
    _fitting(curved=True, epsilon=4),
    _NOISY,
    draws=10,
    quick={"number/plain": 1},
)
TRIALS = [CROSSED, CURVED, NOISY_CROSSED, NOISY_CURVED]

no_estimate("a typical row, against which effects are given", "Design.case")
no_estimate("a part of a term's definition, which its weight is for", "Expression.value")


def _contrasts(shape, curved):
    """By label: rows of `treated` and the other column, and their signs."""
    column = next(name for name in shape.effects if name != "treated")
    usual, others = {"age": (60, _AGES), "nodes": (2, _NODES), "x0": (0, (1,))}[column]
    contrasts = {"treated": ([("yes", usual), ("no", usual)], [1, -1])}
    for value in others if curved else others[-1:]:
        contrasts[f"{column} at {value}"] = [("no", value), ("no", usual)], [1, -1]
    if not curved:
        rows = [(arm, value) for arm in ("yes", "no") for value in (others[-1], usual)]
        contrasts["interaction"] = rows, [1, -1, -1, 1]
    for label, (rows, signs) in contrasts.items():
        table = pd.DataFrame(rows, columns=["treated", column])
        yield label, table.assign(**{column: table[column] * shape.unit}), np.array(signs)


@entry("DesignColumn.weights", "File.covariance", "File.sandwich", trials=TRIALS)
def contrasts_hold_the_truth(study, fit):
    """Where White's test has rejected the usual errors, it is the sandwich that has to hold."""
    shape = study.shape
    for label, rows, signs in _contrasts(shape, fit.curved):
        value, error = fit.contrast(rows, signs, sandwich=bool(fit.stored.sandwich))
        truth = shape.score(rows) @ signs * _unit(shape.law)
        # A prior draws a noisy weight towards 0, and a spline only comes near to a logarithm.
        bias = error if fit.noisy else 0.08 * abs(truth)
        bounds = value - Z * error, value + Z * error
        yield Estimated(label, value, truth, *bounds, bias=bias, cautious=fit.noisy)


@entry("DesignColumn.errors", trials=TRIALS)
def errors_are_those_of_the_covariance(study, fit):
    last = fit.stored.formula.columns[-1].errors[-1]
    yield Agrees("last error", last / np.sqrt(fit.stored.covariances()[-1, -1]), 1, 1e-4)


@entry("Coding.knots", trials=[CURVED])
def knots_are_the_pooled_quantiles(study, fit):
    if not study.shape.bent:
        expected = study.pooled.age.quantile([0.05, 0.35, 0.65, 0.95])
        for share, knot in zip(expected.index, fit.stored.formula.variables[1].knots, strict=True):
            yield Agrees(f"knot at {share}", knot, expected[share], 0.051)


@entry("DesignColumn.rows", trials=[CROSSED])
def counts_are_those_of_the_complete_rows(study, fit):
    complete = study.pooled.dropna()
    treated = (complete.treated == "yes").sum()
    yield Agrees("treated rows", fit.stored.formula.columns[0].rows, treated)
    yield Agrees("rows", fit.stored.rows, len(complete))
