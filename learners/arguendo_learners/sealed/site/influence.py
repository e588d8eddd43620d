"""A site's part of a sandwich estimate: how far each row moves each weight."""

from collections.abc import Sequence

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.messages.queries import Predictor
from arguendo_learners.sealed.shared.slopes import Term
from arguendo_learners.sealed.site.rows import Rows

_MOST_LEVERAGE = 0.99  # a row that is fitted exactly has no residual to scale
_MOST_SUM = 2.0**20  # of sums that are about 1


def influences(rows: Rows, model: Sequence[Term], predictor: Predictor, lines: Floats) -> Floats:
    """The four sums for each term that `Residuals.influence` asks for, given its `lines`."""
    family, lines = predictor.family, lines.reshape(len(model), -1)
    predicted = family.predicted(rows.fitted(model, predictor, predictor.weights)[0])
    gradient = family.gradient(rows.targets, predicted)[0]
    curvature = family.curvature(rows.targets, predicted)[0]
    # Half the variance of a squared gradient. A rare event's is far more than a normal error's.
    fourth = curvature**2 + (curvature / 2 if family.link == "log" else 0)
    means, baseline = np.zeros((len(model), 1)), np.zeros(rows.size)
    if predictor.within:  # the site's own baseline is one more weight
        baseline = curvature / max(curvature.sum(), 1e-100)
        for some, design in rows.blocks(model):
            means += design @ baseline[some, None]
    sums = np.zeros((4, len(model)))
    for some, design in rows.blocks(model):
        moves = lines @ (design - means)
        leverage = lines.diagonal() @ (moves * (design - means)) * curvature[some] + baseline[some]
        left, squares = 1 - leverage.clip(0, _MOST_LEVERAGE), gradient[some] ** 2
        sums[:3] += np.array([curvature[some], squares / left, squares / left**2]) @ moves.T**2
        sums[3] += moves**4 @ fourth[some]
    return np.nan_to_num(sums).clip(0, _MOST_SUM)
