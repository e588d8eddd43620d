"""A fit's weights with their covariance, and the effect of any change in its terms."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from arguendo.models.effects import Effect, Scale
from arguendo.models.terms import coefficients
from arguendo_core.arrays import Floats
from arguendo_core.formats.effects import UnadjustedFit
from arguendo_core.model.model import RuleModel


@dataclass(frozen=True, eq=False)
class Weights:
    """`values` are term × class, as a `Scale` names them. Their `covariance` has them in turn.

    Unless it is `joint`, only its diagonal is known. A weight that a fit lacks is NaN.
    """

    values: Floats
    covariance: Floats | None
    joint: bool = True

    @classmethod
    def of(cls, model: RuleModel, sandwich: bool = False) -> Self:
        scale, effects = Scale(model), [own.effect for own in coefficients(model)[1:]]
        classes = len(scale.names)
        values = np.reshape([effect.values for effect in effects], (-1, classes))
        matrix = model.covariances(sandwich)
        if matrix is not None:
            return cls(values, matrix[classes:, classes:] * scale.factor**2)
        if sandwich or not any(effect.errors for effect in effects):
            return cls(values, None)
        errors = np.ravel([effect.errors or (0.0,) * classes for effect in effects])
        return cls(values, np.diag(errors**2), joint=False)

    @classmethod
    def unadjusted(cls, model: RuleModel, fit: UnadjustedFit | None, fitted: Sequence[int]) -> Self:
        """Of a fit that should have had the terms at these places. The others add nothing."""
        scale = Scale(model)
        values = np.zeros((model.terms, len(scale.names)))
        values[list(fitted)] = np.nan
        if fit is None:
            return cls(values, None)
        places, covariance = np.array(fit.terms) - 1, np.zeros((values.size, values.size))
        values[places] = [scale.effect(weights).values for weights in fit.weights]
        lines = np.arange(values.size).reshape(values.shape)[places].ravel()
        covariance[np.ix_(lines, lines)] = np.array(fit.covariance) * scale.factor**2
        return cls(values, covariance)

    def against(self, reference: int | None) -> Self:
        """With each class's weights less those of one class."""
        if reference is None:
            return self
        terms, classes = self.values.shape
        less = np.eye(classes) - np.eye(classes)[reference]
        covariance = self.covariance
        if covariance is not None:
            split = covariance.reshape(terms, classes, terms, classes)
            covariance = np.einsum("ab,ibjd,cd->iajc", less, split, less).reshape(covariance.shape)
        return replace(self, values=self.values @ less.T, covariance=covariance)

    def effect(self, change: Floats) -> Effect:
        """Of adding so much to each term."""
        places, (terms, classes) = np.flatnonzero(change), self.values.shape
        values = tuple((change[places] @ self.values[places] + 0.0).tolist())
        if self.covariance is None or not (self.joint or len(places) == 1):
            return Effect(values)
        own = self.covariance.reshape(terms, classes, terms, classes)[places][:, :, places]
        variances = np.einsum("i,icjc,j->c", change[places], own, change[places])
        return Effect(values, tuple(np.sqrt(variances.clip(0)).tolist()) if variances.any() else ())


def reference_class(model: RuleModel) -> int | None:
    """Of three classes or more, the commonest, which a manuscript sets the others against.

    None if the errors of such differences are not known. Each is then against the classes' mean.
    """
    if Scale(model).single or not Weights.of(model).joint:
        return None
    return int(np.argmax(model.shares or model.intercepts))
