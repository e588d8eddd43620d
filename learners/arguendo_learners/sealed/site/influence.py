"""A site's part of a sandwich estimate: how far each row moves each weight."""

from collections.abc import Sequence

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.messages.queries import Predictor
from arguendo_learners.sealed.shared.slopes import Term
from arguendo_learners.sealed.site.rows import Rows

_MOST_LEVERAGE = 0.99  # a row that is fitted exactly has no residual to scale
_MOST_SUM = 2.0**20  # of sums that are about 1


def influences(
    rows: Rows, model: Sequence[Term], predictor: Predictor, lines: Floats
) -> tuple[Floats, Floats]:
    """The sums and the products that `Residuals.influence` asks for, given its `lines`."""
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
    sums, products = np.zeros((3, len(model))), np.zeros((len(model), len(model)))
    for some, design in rows.blocks(model):
        centred = design - means
        moves = lines @ centred
        leverage = lines.diagonal() @ (moves * centred) * curvature[some] + baseline[some]
        left, squares = 1 - leverage.clip(0, _MOST_LEVERAGE), gradient[some] ** 2
        sums[:2] += np.array([curvature[some], squares / left]) @ moves.T**2
        sums[2] += moves**4 @ fourth[some]
        products += centred * (squares / left**2) @ centred.T
    return np.nan_to_num(sums).clip(0, _MOST_SUM), products
