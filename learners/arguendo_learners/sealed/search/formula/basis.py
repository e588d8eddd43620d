"""A design in the coordinates of a fit, in which whole-number sums and noise do least harm.

Columns such as `year` and `I(year^2)`, or a spline's, nearly repeat each other. So each is taken
less what the earlier columns of the same inputs explain of it, on a scale of its own, and from the
reference case. That is an exact change of coordinates, however rough the rows that it comes from.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from arguendo_core.arrays import Floats, significant
from arguendo_core.data.expression import Expression, apply
from arguendo_core.data.table import Table
from arguendo_core.messages.queries import Slope
from arguendo_core.model.formula import Design
from arguendo_learners.sealed.search.formula.made_up import one_row
from arguendo_learners.sealed.shared.slopes import TALLEST, Term

_SPREAD = 0.7  # the deviation of a slope's heights, as for one that rises by 2 over its rows
_RISE = 3  # but a column that few rows have is not scaled up beyond this
_MOST_CANCELLED = 3e5  # deviations. Its square leaves a covariance three of its digits
_NOTHING_LEFT = 1e-11  # of a column's size: what the arithmetic leaves of one that repeats others


class Basis:
    """One of the `slopes` for each of the design's columns.

    Their heights are `mixing` × (the columns less their `origin`), and have these `moments`: a
    mean and a variance. `places` gives each input's place in the binnings. With `exact` sums, a
    column of two values stays as it is, so that one which separates the outcomes can be told.
    """

    def __init__(self, design: Design, made_up: Table, places: Sequence[str], exact: bool) -> None:
        self.design, self._settings = design, (made_up, places, exact)
        columns, values = design.columns, design.matrix(made_up)
        usual = design.matrix(one_row(design.case))[:, 0]
        filled = np.nan_to_num(values).mean(axis=1).tolist()
        self.origin = np.where(np.isnan(usual), [*map(significant, filled)], usual)
        sizes = np.abs(np.nan_to_num(values)).max(axis=1, initial=0)
        heights = np.nan_to_num(values - self.origin[:, None])
        self.mixing = np.eye(len(columns))
        for at, column in enumerate(columns):
            inputs, own = column.expression.columns, heights[at]
            if exact and len(np.unique(own)) <= 2:
                unit = float(np.ptp(own)) / 2
            else:
                kin = [k for k in range(at) if columns[k].expression.columns <= inputs]
                for k, share in zip(kin, _explained(own, heights[kin], sizes[at]), strict=True):
                    self.mixing[at] -= share * self.mixing[k]
                    own -= share * heights[k]
                unit = max(float(own.std()) / _SPREAD, float(np.ptp(own)) / _RISE)
            unit = significant(unit, 3) or 0.5
            self.mixing[at] /= unit
            own /= unit
        lone = {term.columns[0].name for term in design.terms if len(term.columns) == 1}
        self.slopes = [
            replace(self._slope(at, places, c.name in lone), fine=exact)
            for at, c in enumerate(columns)
        ]
        self.moments = {
            slope: (round(float(own.mean()), 4), round(float(own.var()), 4) or _SPREAD**2)
            for slope, own in zip(self.slopes, heights, strict=True)
        }

    def _slope(self, at: int, places: Sequence[str], lone: bool) -> Slope:
        columns, factors = self.design.columns, self.mixing[at] / self.mixing[at, at]
        parts = [
            columns[k].expression if k == at else apply("*", factors[k], columns[k].expression)
            for k in np.flatnonzero(factors).tolist()
        ]
        expression, unit = apply("+", *parts), float(1 / self.mixing[at, at])
        middle, reach = math.fsum(factors * self.origin), unit * TALLEST / 2
        place = places.index(min(columns[at].expression.columns))
        slope = Slope(place, middle - reach, middle + reach, middle, unit)
        return (
            slope if lone and expression.op == "column" else replace(slope, expression=expression)
        )

    def of(self, design: Design) -> "Basis":
        """For another design of the same inputs."""
        return Basis(design, *self._settings)

    def without(self, terms: Collection[Term]) -> "Basis":
        """For the design without these slopes' columns, which others may have been mixed of."""
        names = {self.name(term) for term in terms}
        design = self.design.with_columns(lambda column: None if column.name in names else column)
        return self.of(design)

    def name(self, term: Term) -> str:
        assert isinstance(term, Slope)
        return self.design.columns[self.slopes.index(term)].name

    def excesses(self) -> list[Expression]:
        """For each slope, how far a row lies beyond the limit at which the fit holds it."""
        excesses = []
        for slope, column in zip(self.slopes, self.design.columns, strict=True):
            distance = apply(
                "abs", apply("-", slope.expression or column.expression, slope.reference)
            )
            excesses.append(apply("-", distance, slope.high - slope.reference))
        return excesses

    def cancelling(self) -> list[str]:
        """The columns that others cancel so nearly that a covariance has too few digits for it."""
        sizes = np.abs(self.mixing * self.origin).max(axis=1, initial=0)
        return [
            c.name
            for c, size in zip(self.design.columns, sizes, strict=True)
            if size > _MOST_CANCELLED
        ]

    def to_design(self) -> Floats:
        """What turns a fit's weights into the design's. The intercept's come first."""
        change = np.eye(len(self.slopes) + 1)
        change[1:, 1:] = self.mixing.T
        change[0, 1:] = [-math.fsum(line * self.origin) for line in self.mixing]
        return change

    def from_design(self, weights: Floats) -> Floats:
        """Column × class: the slopes' weights, from those of the design's columns."""
        from scipy.linalg import solve_triangular  # slow to import

        return np.asarray(solve_triangular(self.mixing.T, weights))


def _explained(own: Floats, others: Floats, size: float) -> list[float]:
    """The multiples of the `others` that come nearest to a column. All are 0 if they make it up."""
    own, others = own - own.mean(), others - others.mean(axis=1, keepdims=True)
    shares = np.linalg.lstsq(others.T, own, rcond=1e-9)[0]
    left = float((own - shares @ others).std())
    if left <= _NOTHING_LEFT * size:
        return [0.0] * len(others)
    # Digits that leave about as little as the best would, and do not vary by processor.
    return [round(share, 1 - math.floor(math.log10(left))) for share in shares.tolist()]
