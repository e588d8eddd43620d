"""A model's formula: its whole terms, and the columns of the design that each stands for."""

from collections.abc import Callable, Iterator, Mapping
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from arguendo_core.bits import Mask
from arguendo_core.data.expression import COMPARISONS, Expression, apply
from arguendo_core.data.table import Table

FARTHEST = 1e100  # that one column adds to a score, so that no sum of them overflows


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Coding(_Record):
    """A variable of the formula: a number, a spline of one with these `knots`, or a factor.

    A factor's levels are set against its `reference`. If that is a column's category, the
    `expression` is the test for it.
    """

    label: str
    expression: Expression
    knots: tuple[float, ...] = ()
    reference: str | None = None


class DesignColumn(_Record):
    """Adds `weights` × its `expression` to the scores. `errors` are as a rule's.

    `levels` has an entry for each variable of its term: a factor's level, a spline's primes, or
    nothing. It is `nonlinear` if a spline bends it. A column of 0 and 1 has its `rows`, if known.
    After imputation, it has the fraction of its weights' information that the gaps took.
    """

    name: str
    expression: Expression
    levels: tuple[str, ...] = ()
    nonlinear: bool = False
    rows: int = Field(0, ge=0)
    weights: tuple[float, ...] = ()
    errors: tuple[float, ...] = ()
    missing_information: float = Field(0, ge=0, le=1)


class WholeTerm(_Record):
    """A main effect or an interaction, of the `variables` with these labels."""

    variables: tuple[str, ...]
    columns: tuple[DesignColumn, ...]

    @property
    def label(self) -> str:
        return ":".join(self.variables)


class Imputations(_Record):
    """So many were pooled. The errors are Rubin's, `widened` for their degrees of freedom."""

    count: int = Field(ge=2)
    widened: float = Field(ge=1)


class Design(_Record):
    """A formula with its knots and levels settled and, in a model, with its weights.

    The weights are the formula's own, as R gives them. The reference `case` has a typical number,
    or a category's key, for each column: a hazard ratio is against that row. Any `fills` are
    what the expressions take for a missing value. The terms or columns that are `left_out` are in
    the `text`, but could not be fitted or published.
    """

    text: str
    variables: tuple[Coding, ...]
    terms: tuple[WholeTerm, ...]
    case: dict[str, float | str] = {}
    fills: dict[str, float | str] = {}
    imputations: Imputations | None = None
    left_out: tuple[str, ...] = ()

    @property
    def columns(self) -> list[DesignColumn]:
        return [column for term in self.terms for column in term.columns]

    @property
    def inputs(self) -> set[str]:
        """The table's columns that a prediction needs."""
        return {name for column in self.columns for name in column.expression.columns}

    @property
    def followed(self) -> set[str]:
        """The inputs that a score follows all the way out, and not by a logarithm or a test."""

        def reached(node: Expression) -> Iterator[str]:
            if node.op == "column":
                yield node.name
            for arg in () if node.op in ("log", *COMPARISONS) else node.args:
                yield from reached(arg)

        return {name for column in self.columns for name in reached(column.expression)}

    def with_columns(self, change: Callable[[DesignColumn], DesignColumn | None]) -> Self:
        """With each column changed or left out, and without the terms that then have none."""
        terms, gone = [], [*self.left_out]
        for term in self.terms:
            changed = {column.name: change(column) for column in term.columns}
            if columns := tuple(filter(None, changed.values())):
                terms.append(term.model_copy(update={"columns": columns}))
                gone += [name for name, column in changed.items() if column is None]
            else:
                gone.append(term.label)
        used = {label for term in terms for label in term.variables}
        variables = tuple(variable for variable in self.variables if variable.label in used)
        update = {"terms": tuple(terms), "variables": variables, "left_out": tuple(gone)}
        return self.model_copy(update=update)

    def filled(self, fills: Mapping[str, float | str]) -> Self:
        """With these values for the gaps in their columns, and no others."""

        def fill(node: Expression) -> Expression:
            if node.op == "else":  # its first argument has just been given the new fill
                return node.args[0]
            if node.op not in ("column", "is") or (usual := fills.get(node.name)) is None:
                return node
            return apply("else", node, usual == node.level if isinstance(usual, str) else usual)

        return self.with_columns(
            lambda column: column.model_copy(update={"expression": column.expression.mapped(fill)})
        )

    def matrix(self, table: Table) -> NDArray[np.float64]:
        """Column × row. NaN where a column has no value."""
        columns = self.columns
        return np.reshape([c.expression.on(table) for c in columns], (len(columns), table.size))

    def unanswered(self, table: Table) -> Mask:
        """The rows in which some column has no value."""
        rows = np.zeros(table.size, np.bool_)
        for column in self.columns:
            rows |= np.isnan(column.expression.on(table))
        return rows

    def add_to(self, scores: NDArray[np.float64], table: Table) -> None:
        """`scores` are class × row. The `unanswered` rows' stay finite, but mean nothing."""
        for column in self.columns:
            with np.errstate(over="ignore"):
                added = np.outer(column.weights, np.nan_to_num(column.expression.on(table)))
            scores += added.clip(-FARTHEST, FARTHEST)
