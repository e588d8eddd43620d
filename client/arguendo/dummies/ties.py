"""How a formula's predictors go together, from the covariance of its coefficients.

That is the inverse of their weighted cross-products, which is where collinearity shows.
"""

from collections.abc import Mapping

import numpy as np

from arguendo.dummies import laws
from arguendo.dummies.brief import Brief
from arguendo.dummies.columns import Column
from arguendo_core.arrays import Floats
from arguendo_core.data.expression import Expression
from arguendo_core.data.schema import Kind
from arguendo_core.data.table import Table

_TELLING = 0.5  # a term that follows its column's deviate less says too little of it
_LEAST_VARIANCE = 0.02  # along any direction: separate estimates need not make a correlation matrix


def correlations(brief: Brief, columns: Mapping[str, Column]) -> tuple[list[str], Floats]:
    """The columns whose deviates' correlations the model tells, and a square root of those."""
    model, chosen = brief.model, dict[str, tuple[int, float]]()
    covariances = model.covariances() if model else None
    design = model.formula.columns if model and model.formula else []
    if model is None or covariances is None or len(covariances) != len(design) + 1:
        return [], np.zeros((0, 0))
    products = np.linalg.pinv(covariances[1:, 1:], hermitian=True)
    for at, term in enumerate(design):
        if len(term.expression.columns) == 1 and products[at, at] > 0:
            (written,) = term.expression.columns
            own, kind = columns[brief.name(written)], model.schema.by_name[written].kind
            if abs(link := _link(own, written, kind, term.expression)) > _TELLING:
                chosen.setdefault(own.name, (at, link))
    places = np.array([at for at, _ in chosen.values()], np.intp)
    scales = np.sqrt(products.diagonal()[places]) * [link for _, link in chosen.values()]
    matrix = (products[np.ix_(places, places)] / np.outer(scales, scales)).clip(-1, 1)
    np.fill_diagonal(matrix, 1)
    sizes, directions = np.linalg.eigh(matrix)
    root = directions * np.sqrt(sizes.clip(_LEAST_VARIANCE)) @ directions.T
    return [*chosen], root / np.linalg.norm(root, axis=1, keepdims=True)


def _link(own: Column, written: str, kind: Kind, term: Expression) -> float:
    """A term's correlation with its column's deviate, by which it dilutes any other."""
    cells = own.cells(own.rounded(own.law(laws.GRID)), kind)
    values = term.on(Table({written: cells}, len(laws.GRID)))
    known = ~np.isnan(values)
    if len(np.unique(values[known])) < 2:
        return 0
    return float(np.corrcoef(values[known], laws.GRID[known])[0, 1])
