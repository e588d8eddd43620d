"""effects.json: what a table of a model's effects needs, beyond the model itself.

A figure is null or empty if it is withheld or undefined, and `reasons` then says why.
docs/formulas.md has the methods.
"""

from typing import Literal

from pydantic import BaseModel, ConfigDict

EFFECTS_FILE = "effects.json"
Reason = Literal[
    # A test would not be honest.
    "searched",
    "beside a search",
    "penalised",
    # The fit cannot give the figure.
    "recalibrated",
    "many classes",
    "separated",
    "undetermined",
    "aliased",
    "noise",
    # The group rule withholds it, or its small neighbour would show by subtraction.
    "few or covers",
]


class _Record(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    reasons: dict[str, Reason] = {}


class Counts(_Record):
    """Of training rows, unweighted. They are by class, or have `events`, as the outcome allows."""

    rows: int | None = None
    by_class: tuple[int, ...] | None = None
    events: int | None = None
    people: int | None = None


class WaldTest(BaseModel):
    """A chi-square, or an F if it has a `residual_freedom`."""

    statistic: float
    freedom: int
    residual_freedom: int | None = None
    p_value: float


class Coefficient(_Record):
    """The one at a `position`, from 0, among the model's rules, linear terms or design's columns.

    Its unadjusted `weights` and `errors` are in the same form as its own. If it `separates` the
    outcomes, a prior holds them. A level of a category, or any rule, has `counts`.
    """

    kind: Literal["rule", "linear", "design"]
    position: int
    weights: tuple[float, ...] = ()
    errors: tuple[float, ...] = ()
    separates: bool = False
    counts: Counts | None = None


class UnadjustedFit(BaseModel):
    """A whole term's fit with those beside it, from which a curve or any contrast follows.

    `terms` are numbered as by `arguendo show`. Their `weights` and their `covariance` are laid out
    as the model's own, but with no intercept, and in full.
    """

    terms: tuple[int, ...]
    weights: tuple[tuple[float, ...], ...]
    covariance: tuple[tuple[float, ...], ...]


class TermEffects(_Record):
    """A whole term. Its unadjusted fit also had the terms `beside` it, such as its main effects.

    That fit's errors may be `robust`. `reference` counts the rows that are at none of the levels.
    The `wider_test` is of a formula's term together with its interactions and other functions.
    """

    label: str
    coefficients: list[Coefficient]
    searched: bool = False
    beside: tuple[str, ...] = ()
    robust: bool = False
    fit: UnadjustedFit | None = None
    reference: Counts | None = None
    test: WaldTest | None = None
    nonlinear_test: WaldTest | None = None
    wider_test: WaldTest | None = None
    unadjusted_test: WaldTest | None = None


class Effects(BaseModel):
    format: Literal["arguendo-effects"] = "arguendo-effects"
    version: Literal[1] = 1
    counts: Counts
    terms: list[TermEffects]
