"""A site's part of a weighted or cluster-robust sandwich: the products of its people's scores.

A score is the weighted gradient by every weight, added over a person's rows. Without people, each
row has its own.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.families import score_residuals
from arguendo_core.families.fitting import Conditioned
from arguendo_core.families.risk_sets import RiskSets
from arguendo_core.messages.queries import Predictor
from arguendo_learners.sealed.shared.slopes import Term
from arguendo_learners.sealed.site.rows import Errors, Rows

_BLOCK = 4096  # people at a time


def spread(rows: Rows, likelihood: Conditioned) -> Floats:
    """The squares of the people's whole gradients, and the weighted squares of the rows'."""
    gradient = likelihood.family.gradient(rows.targets, likelihood.predicted)
    squares = sum((np.bincount(rows.units, line * rows.weights) ** 2).sum() for line in gradient)
    return np.array([squares, (gradient**2).sum(axis=0) @ rows.weights])


def products(rows: Rows, model: Sequence[Term], predictor: Predictor, errors: Errors) -> Floats:
    """Coordinate × coordinate, term by term. Shared risk sets add their parts after the terms.

    A site's own baseline follows the weights, so its scores are then net of that baseline's.
    """
    steps = errors.likelihood.family.risk_sets
    scores = _scores(rows, model, errors.likelihood)
    if steps is None:
        if predictor.within:
            scores -= scores[:, : rows.layout.free] @ _followed(rows, model, errors.likelihood)
        return scores.T @ scores
    total = with_parts(rows, steps, errors.likelihood, scores)
    if not predictor.within:
        return total
    return score_residuals.netted(total, steps, rows.terms_by_cell(model, errors, steps))


def with_parts(rows: Rows, steps: RiskSets, likelihood: Conditioned, scores: Floats) -> Floats:
    """The products of the people's `scores` and, after them, of their parts."""
    total = np.zeros((scores.shape[1] + score_residuals.part_count(steps),) * 2)
    for people, parts in _parts(rows, steps, likelihood.predicted[0]):
        lines = np.hstack([scores[people], parts])
        total += lines.T @ lines
    return total


def _scores(rows: Rows, model: Sequence[Term], likelihood: Conditioned) -> Floats:
    """Person × coordinate."""
    gradient = likelihood.family.gradient(rows.targets, likelihood.predicted)
    pulls = gradient.T @ rows.layout.basis * rows.weights[:, None]
    scores = np.zeros((rows.units.max(initial=-1) + 1, len(model), rows.layout.free))
    for some, design in rows.blocks(model):
        np.add.at(scores, rows.units[some], design.T[:, :, None] * pulls[some, None])
    return scores.reshape(len(scores), len(model) * rows.layout.free)


def _followed(rows: Rows, model: Sequence[Term], likelihood: Conditioned) -> Floats:
    """How far the site's intercepts move against each coordinate of each weight."""
    layout = rows.layout
    curvature = layout.contrast_curvature(likelihood.family, rows.targets, likelihood.predicted)
    sums = np.zeros((len(model), len(curvature)))
    for some, design in rows.blocks(model):
        sums += design @ (curvature[:, some] * rows.weights[some]).T
    cross = np.einsum("tc,ca,cb->atb", sums, layout.contrasts, layout.contrasts)
    return np.asarray(np.linalg.pinv(cross[:, 0]) @ cross.reshape(layout.free, -1))


def _parts(rows: Rows, steps: RiskSets, ratios: Floats) -> Iterator[tuple[slice, Floats]]:
    """Person × part, as `score_residuals` has them, some people at a time."""
    from scipy.sparse import csr_array  # slow to import

    shape = rows.units.max(initial=-1) + 1, steps.size
    left, entered = ((rows.units, at(rows.targets)) for at in (steps.cells, steps.entered))
    risks = rows.weights * ratios
    at_risk = csr_array((risks, left), shape) - csr_array((risks, entered), shape)
    ended = csr_array((rows.weights, left), shape)
    expected, observed = score_residuals.parts(steps)
    for first in range(0, shape[0], _BLOCK):
        people = slice(first, first + _BLOCK)
        yield people, at_risk[people] @ expected + ended[people] @ observed
