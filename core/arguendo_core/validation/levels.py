"""Puts the folds' models of a cross-validation on one level, before their rows are ranked together.

A fold that leaves out more events learns a lower intercept, and so gives lower risks to just the
rows with more events. Pooled as they are, the folds of a model with no terms would rank rows worse
than chance. So each is shifted until its mean prediction, over all the rows, is the final model's.
Errors and losses come from the models as they were learned, which know nothing of their rows.
"""

import math
from collections.abc import Sequence

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.data.table import Table
from arguendo_core.formats.validation import HEADLINE, Figures
from arguendo_core.model.model import RuleModel
from arguendo_core.validation.histogram import Histogram
from arguendo_core.validation.intervals import widened

_RANKING = ("auc", "average_precision", "concordance", "calibration_slope")
# What instability adds to a variance. With none, the interval of R² for a model of chance covers
# 70% in simulation. With 1 a weak model's covers 90%, and with 2 a model of chance's 99%.
_LUCK = 1.5


def predicted(model: RuleModel, table: Table, horizon: float) -> Floats:
    """Output × row: risks, or means for one unit of any exposure."""
    family = model.family
    if family.has_classes:
        return family.predicted(model.scores(table) + np.array(model.risk_offsets)[:, None])
    if family.baseline_times:
        return model.risks(table, horizon)[None]
    return family.expected(model.scores(table))


def histogram(model: RuleModel, predictions: Sequence[Floats]) -> Histogram:
    """Of the final `model`'s predictions and then each fold's, for the same rows."""
    values = np.array(predictions)
    if model.family.link == "identity":
        values -= model.intercepts[0]
    parts = np.array([values**0, values, values**2, (values - values[1:].mean(axis=0)) ** 2])
    return Histogram.sums(parts.reshape(math.prod(parts.shape[:3]), -1), math.inf)


def _means(model: RuleModel, total: Floats) -> Floats:
    """Part × model × output."""
    rows, *sums = total.reshape(4, -1, len(model.intercepts))
    return np.asarray(sums / rows.clip(1))


def shifts(model: RuleModel, total: Floats) -> list[tuple[float, ...]]:
    """From the histogram's total: what to add to each fold's intercepts."""
    levels = _means(model, total)[0]
    with np.errstate(all="ignore"):
        if model.family.baseline_times:
            levels = -np.log1p(-levels)
        if model.family.link != "identity":
            levels = np.log(levels)
        gaps = np.nan_to_num(levels[0] - levels[1:], posinf=0, neginf=0)
    return [tuple(gap) for gap in gaps.tolist()]


def instability(model: RuleModel, total: Floats) -> float:
    """The variance that the choice of rows gives a prediction, over that between the rows.

    It is the jackknife's, and is about 1 for a model of nothing but chance.
    """
    means, squares, distances = _means(model, total)[:, 1:]
    within = float((squares - means**2).mean())
    between = float((distances - (means - means.mean(axis=0)) ** 2).mean())
    return (len(means) - 1) * min(max(between / within, 0), 1) if within > 0 else 0


def rank_by(figures: Figures, levelled: Figures, unstable: float = 0) -> None:
    """Give the figures the measures of ranking that the `levelled` models have.

    A row is scored once and helps to learn the other folds. As far as the models are `unstable`,
    that counts its luck twice, and so adds to the variance of what they explain.
    """
    for name in _RANKING:
        setattr(figures, name, getattr(levelled, name))
        figures.reasons.pop(name, None)
        if name in levelled.reasons:
            figures.reasons[name] = levelled.reasons[name]
    for name in {*_RANKING, *HEADLINE}:
        if found := getattr(figures, name):
            setattr(figures, name, widened(name, found, math.sqrt(1 + _LUCK * unstable)))
    for label, own in figures.classes.items():
        rank_by(own, levelled.classes[label], unstable)
