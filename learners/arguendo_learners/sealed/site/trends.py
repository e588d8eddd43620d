"""A site's sums for the check of proportional hazards."""

from collections.abc import Sequence

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.families import score_residuals, trends
from arguendo_core.families.fitting import ROW_STEPS
from arguendo_core.messages.queries import Trends
from arguendo_learners.sealed.shared.slopes import Term
from arguendo_learners.sealed.site.clipping import require
from arguendo_learners.sealed.site.rows import Errors, Rows
from arguendo_learners.sealed.site.scores import with_parts


def trend_sums(
    rows: Rows, model: Sequence[Term], question: Trends, errors: Errors
) -> dict[str, Floats]:
    """As `Trends` has them. A site with risk sets of its own nets them itself."""
    predictor, steps = question.predictor, errors.likelihood.family.risk_sets
    shared = predictor.family.risk_sets
    require(shared and steps and predictor.every_row and not predictor.site_ridge)
    assert shared and steps
    require(
        len(question.pace) == len(shared.starts) and max(map(abs, question.pace), default=2) <= 1
    )
    places = np.searchsorted(shared.starts, steps.starts, "right") - 1
    pace, size = np.array(question.pace)[places.clip(0)], len(model)
    events, borne = np.swapaxes(
        [trends.paced(steps, rows.targets, pace**n) for n in range(3)], 0, 1
    )
    events, expected = events * rows.weights, borne * rows.weights * errors.likelihood.predicted[0]
    observed, squares = np.zeros((2, size)), np.zeros((3, size, size))
    scores = np.zeros(((rows.units.max(initial=-1) + 1) * question.products, 2, size))
    for some, design in rows.blocks(model):
        observed += events[:2, some] @ design.T
        squares += (design * expected[:, None, some]) @ design.T
        if question.products:
            pulls = (expected - events)[:2, some].T
            np.add.at(scores, rows.units[some], pulls[:, :, None] * design.T[:, None])
    cells = rows.terms_by_cell(model, errors, steps) / ROW_STEPS
    sums: dict[str, Floats] = {"observed": observed, "squares": squares}
    if predictor.within:
        sums = dict(zip(sums, trends.netted(steps, cells, pace, observed, squares), strict=True))
    else:
        sums["cells"] = cells
    if question.products:
        meat = with_parts(rows, steps, errors.likelihood, scores.reshape(len(scores), 2 * size))
        paces = np.array([pace**0, pace])
        meat = score_residuals.netted(meat, steps, cells, paces) if predictor.within else meat
        repeated = (np.bincount(rows.units, rows.targets[1]) > 1).sum()
        sums |= {"products": meat[np.triu_indices(len(meat))], "repeated": np.array([repeated])}
    return sums
