"""The weights and their covariance, from a fit's coordinates to those that are published."""

from dataclasses import dataclass, replace

import numpy as np

from arguendo_core.arrays import Floats, significant
from arguendo_core.model.formula import DesignColumn
from arguendo_core.model.model import RuleModel
from arguendo_learners.sealed.search.formula.basis import Basis
from arguendo_learners.sealed.search.joint import Joint
from arguendo_learners.sealed.search.sites import Sites

# In a fit's coordinates so many decimals of a correlation are all that matter. A formula's own
# columns may nearly repeat each other, and then what is mapped to them needs many more digits.
_DECIMALS, _DIGITS = 6, 14


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """A fit's standard `errors`, term × class, and the `covariance` of its weights, if known.

    That is in the fit's coordinates, as is a robust `sandwich` that is recorded but not used. They
    are `of_level` too if the intercept was fitted together with the terms.
    """

    errors: Floats | None = None
    covariance: Floats | None = None
    sandwich: Floats | None = None
    of_level: bool = True


def of_effects(sites: Sites, covariance: Floats, change: Floats, level: bool) -> Floats:
    """That of the published effects, as `RuleModel.covariance` lays it out.

    `change` is published term × fitted term. Unless the `level` was fitted with the terms, the
    fit's intercept is taken as given.
    """
    layout, errors = sites.layout, np.sqrt(covariance.diagonal().clip(1e-300))
    correlation = (covariance / np.outer(errors, errors)).round(_DECIMALS)
    errors = np.array([significant(error, _DECIMALS) for error in errors.tolist()])
    errors[: layout.free] *= level
    steady = correlation * np.outer(errors, errors)
    mapping = np.kron(change, layout.effects[layout.reported]) * sites.family.unit
    # BLAS would add in an order that varies by processor.
    return np.asarray(np.einsum("ik,jk->ij", np.einsum("il,lk->ik", mapping, steady), mapping))


def packed(matrix: Floats | None, of_formula: bool) -> tuple[float, ...]:
    if matrix is None:
        return ()
    digits = _DIGITS if of_formula else _DECIMALS
    return tuple(significant(v, digits) for v in matrix[np.tril_indices(len(matrix))].tolist())


def with_design(
    model: RuleModel, sites: Sites, joint: Joint, basis: Basis, covariance: Floats | None
) -> RuleModel:
    """`model` has the fit's intercept alone, and `covariance` is that `of_effects`."""
    layout, change = sites.layout, basis.to_design()
    fitted = (joint.weights @ layout.basis.T).round(_DECIMALS + 1)
    level = fitted[0] if model.family.has_classes else np.array(model.intercepts)
    weights = np.einsum("ij,jc->ic", change, np.vstack([level, fitted[1:] * sites.family.unit]))
    errors = np.zeros((len(weights), 0))
    if covariance is not None:
        errors = np.sqrt(covariance.diagonal().clip(0)).reshape(len(weights), -1)
        errors = np.broadcast_to(errors, weights.shape)
    figures = (
        {
            "weights": tuple(significant(weight, _DIGITS) for weight in own.tolist()),
            "errors": tuple(map(significant, spread.tolist())),
        }
        for own, spread in zip(weights, errors, strict=True)
    )
    intercept = next(figures)

    def weighted(column: DesignColumn) -> DesignColumn:
        return column.model_copy(update=next(figures))

    return replace(
        model,
        intercepts=intercept["weights"],
        intercept_errors=intercept["errors"] if model.intercept_errors else (),
        formula=basis.design.with_columns(weighted),
    )
