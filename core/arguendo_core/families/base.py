"""What every kind of outcome must say about itself. Callers ask it, and never test its kind."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar, Literal, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from arguendo_core.arrays import Floats
from arguendo_core.bits import Indices, Mask
from arguendo_core.data.response import Response
from arguendo_core.data.schema import Schema
from arguendo_core.errors import InputError
from arguendo_core.families.arithmetic import Amount
from arguendo_core.families.fitting import Conditioned, Guess, Limits, NullFit, ResidualSums, Study
from arguendo_core.families.risk_sets import RiskSets
from arguendo_core.statistics.distribution import Distribution
from arguendo_core.statistics.statistic import Statistic

# The last axis runs over the rows. An outcome with two parts, such as a count and its exposure,
# has one line for each.
Targets: TypeAlias = NDArray[Any]

# Of a prediction interval, and of a term's confidence interval.
COVERAGE = 0.95
# A logarithm beyond this counts as this, so that no product overflows, here or in a database.
FAR = 300
# The settings of a run that say how to read its outcome, and that a model keeps in its family.
SETTINGS = ("event", "exposure", "entry", "cause")


class Invalid(NamedTuple):
    """The rows whose target a family cannot take, in words for the site and for the coordinator."""

    rows: Mask
    advice: str
    public: str


class Family(BaseModel):
    """A kind of outcome, with its parameters other than the weights.

    Its loss is a negative log-likelihood that adds over rows. Scores, predictions and derivatives
    are output × row, with one output for each of the schema's classes. The derivatives are by the
    scores, but take the predictions, so that those are worked out once.

    `event`, `exposure` and `entry` name the columns that go with the target, if it has any, and
    `cause` is the kind of event that a model is about, where there are several. `residuals` are
    the two offsets from a prediction that bound `COVERAGE` of rows, where one pair serves all.
    A model is `robust` if its standard errors are a sandwich's.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    name: ClassVar[str]
    link: ClassVar[Literal["identity", "log", "softmax"]]
    # How its models are scored: a key of `validation.registry.MEASURES`.
    measures: ClassVar[str]
    # As a paper's methods would have it.
    fit_name: ClassVar[str] = "regression"
    # What a term multiplies, such as "odds". Empty if it adds to the target.
    quantity: ClassVar[str] = ""
    # Those of a run's settings that only some outcomes take.
    options: ClassVar[tuple[str, ...]] = ()
    # The parameters that only a fit needs: `published` moves them into the weights.
    working: ClassVar[frozenset[str]] = frozenset()
    # Under noise, residuals are clipped at so many standard deviations. 0 if `bounded` needs none.
    clip: ClassVar[float] = 0
    # Whether its `scale` is fitted. The law of its residuals is then only a working assumption.
    has_dispersion: ClassVar[bool] = True
    # Whether it fits its outcome in several parts, each with a model of its own.
    has_parts: ClassVar[bool] = False

    event: str = ""
    exposure: str = ""
    entry: str = ""
    cause: str = ""
    residuals: tuple[float, ...] = ()
    robust: bool = False

    @property
    def has_classes(self) -> bool:
        return self.link == "softmax"

    @property
    def response(self) -> Response | None:
        """How to read the target. None for labels."""
        if self.has_classes:
            return None
        return Response(self.name, self.event, self.exposure, self.entry, self.cause)

    @property
    def settings(self) -> dict[str, Any]:
        """Those of a run's settings that it was made from, and are not empty."""
        return {name: value for name in SETTINGS if (value := getattr(self, name))}

    def replace(self, **parameters: object) -> Self:
        return self.model_copy(update=parameters)

    # The target.

    def invalid(self, values: Floats) -> Iterator[Invalid]:
        """Each way in which a target's numbers may be wrong. NaN is a missing value."""
        return iter(())

    def check(self) -> None:
        """Raise `ValueError` unless the parameters, which came from outside, make a loss."""
        if len(self.residuals) not in (0, 2) or sorted(self.residuals) != list(self.residuals):
            raise ValueError("the residuals need a lower and an upper bound")
        for setting in self.settings:
            if setting not in self.options:
                raise ValueError(f"a {self.name} has no {setting}")

    def strata(self, targets: Targets) -> Indices:
        """Each row's kind. A large site's sample keeps the rare kinds whole."""
        return np.zeros(targets.shape[-1], dtype=np.intp)

    def events(self, targets: Targets) -> Floats | None:
        """How many each row has, if the outcome is made of events."""
        return None

    # The loss.

    @abstractmethod
    def predicted(self, scores: Floats) -> Floats:
        """The inverse of the link."""

    @abstractmethod
    def loss(self, targets: Targets, scores: Floats) -> Floats:
        """Each row's loss. Leading axes of `scores` hold several models."""

    def surprise(self, targets: Targets, scores: Floats) -> Floats:
        """A `loss` that is a true negative log-likelihood, where that is only a quasi one."""
        return self.loss(targets, scores)

    @abstractmethod
    def gradient(self, targets: Targets, predicted: Floats) -> Floats: ...

    @abstractmethod
    def curvature(self, targets: Targets, predicted: Floats) -> Floats:
        """The diagonal of each row's Hessian."""

    @property
    def scale(self) -> float:
        """The dispersion by which the loss is divided."""
        return 1.0

    @property
    def risk_sets(self) -> RiskSets | None:
        """In a fit with exact sums: a baseline that varies with time, and follows the weights."""
        return None

    def following(self, sums: Floats, change: Floats) -> Self:
        """With `risk_sets`: suited to a `change` of the weights, from the terms' `sums` by cell."""
        return self

    def pace(self) -> Floats:
        """With `risk_sets`: each step's place in time, for the check of proportional hazards."""
        return np.zeros(0)

    def in_halves(self) -> tuple[Self, float] | None:
        """Under noise, for that check: the family whose `bounded` gradient is the late one less the
        early one, and that gradient's variance over the curvature. None if there are no halves."""
        return None

    def conditioned(self, targets: Targets, scores: Floats, weights: Floats) -> Conditioned:
        """For one site's rows, whose `scores` include the intercept that fits them best."""
        return Conditioned(self, self.predicted(scores))

    def across_sites(self) -> Self:
        """The family that, once refitted, suits all the rows under weights from within sites."""
        return self

    def own_baseline(
        self, targets: Targets, scores: Floats, min_group: int, weights: Floats
    ) -> Floats:
        """The `baseline_times` of one site's rows, over their hazards. Empty if there are none."""
        return np.zeros((2, 0))

    def coarsened(self) -> Self:
        """Of a null fit: about the same, with any `risk_sets` in few steps."""
        return self

    def searching(self, wary: bool) -> Self:
        """The family whose curvature is `wary` of a far row, as a search needs it, or is not."""
        return self

    # The bounds for one row, which noise needs.

    @abstractmethod
    def bounded(self, targets: Targets, scores: Floats, limit: float) -> tuple[Floats, Floats]:
        """The gradient and the curvature, weighted so that clipping at `limit` loses little.

        They may be of any size, or NaN: the site clips them.
        """

    @abstractmethod
    def limits(self, curvature: float, spread: float) -> Limits:
        """Where to clip, given the mean of the `bounded` curvature and the residuals' spread."""

    def rescaled(self, shift: float, spread: float) -> Self:
        """With a `clip`: the family whose scores are all higher by `shift`, with that spread."""
        return self

    # Wild rows.

    def guess(self, distribution: Callable[[str], Distribution], target: str) -> Guess | None:
        """What a row's target is like, whatever a few rows hold. None if no target can be wild."""
        return None

    def misfits(self, targets: Targets, expected: Floats, unit: float) -> Floats:
        """With a `guess`: how far each row's target lies from what is `expected` of it."""
        raise NotImplementedError

    # The parameters other than the weights.

    @abstractmethod
    def null_fit(self, study: Study) -> NullFit:
        """The fit with no terms."""

    def sums(
        self, targets: Targets, scores: Floats, limit: float | None, weights: Floats | None = None
    ) -> dict[str, Statistic]:
        """A site's part of the sums that `refitted` reads. Without a `clip`, noise may ask for
        them too, and then gives the `limit` of a row's curvature. Only exact sums have `weights`.
        """
        return {}

    def refitted(self, residuals: Callable[[], ResidualSums]) -> tuple[Self, float]:
        """The family that suits a model's residuals, and how far, in logarithms, that is."""
        return self, 0.0

    def finishing(self) -> Self:
        """The family whose `sums` `finished` reads."""
        return self

    def finished(self, residuals: Callable[[], ResidualSums]) -> Self:
        """With what only a finished model needs, from its residuals at a new site."""
        return self

    @property
    def unit(self) -> float:
        """What a fit's weights are multiplied by when they are published."""
        return 1.0

    def published(self, intercept: float) -> tuple[Self, float | None]:
        """The family and the intercept of a saved model. None if the family has absorbed it."""
        return self, intercept

    # A saved model's predictions.

    def expected(self, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        """What one score predicts: the mean for one unit of any exposure, or a ratio."""
        return scores if self.link == "identity" else np.exp(scores.clip(-FAR, FAR))

    def interval(self, means: NDArray[np.float64]) -> tuple[NDArray[np.float64], ...]:
        """The two ends between which `COVERAGE` of such rows' targets lie. Empty if unknown."""
        return tuple(means + end for end in self.residuals)

    @property
    def baseline_times(self) -> tuple[float, ...]:
        """The times up to which it gives a risk. Empty unless it gives risks by a time."""
        return ()

    def cumulative_hazard(self, time: float | Floats) -> NDArray[np.float64]:
        """With `baseline_times`: that of a row whose score is 0."""
        raise NotImplementedError

    def incidence(
        self,
        ratios: Sequence[Amount],
        parts: Sequence["Family"],
        span: tuple[float | Floats | None, float],
        chance: Callable[[Amount], Amount],
    ) -> Amount:
        """With `baseline_times`: the risk within a `span`, of a row that is at risk at its start.

        `ratios` are the row's under this family and then under those of the model's other `parts`.
        `chance` is `chance_of`, in the amounts' own arithmetic.
        """
        since, time = span
        before = 0 if since is None else self.cumulative_hazard(np.minimum(since, time))
        return chance(ratios[0] * (self.cumulative_hazard(time) - before))

    # With `has_parts`. A row is of one kind or of none, and each part is about one kind.

    # The name of the part that is about all the kinds which are too rare for their own.
    other_parts: ClassVar[str] = ""

    @property
    def part_column(self) -> str:
        """The column that gives the rows their `Examples.kinds`."""
        return ""

    @property
    def part(self) -> str:
        """The name of the kind that this model is about."""
        return ""

    def of_part(self, name: str) -> Self:
        raise NotImplementedError

    def in_part(self, targets: Targets, members: Mask) -> Targets:
        """The rows' targets, as the part that is about these `members` is to be fitted to them."""
        raise NotImplementedError

    def no_such_part(self, names: Sequence[str], noisy: bool) -> InputError:
        """Where too few rows are of the run's own kind. These `names` have enough."""
        raise NotImplementedError

    def parted(
        self, names: Sequence[str], plain: Sequence[str], unplaced: bool, kindless: bool
    ) -> Iterator[str]:
        """A run's notes on its parts, of which the `plain` have no terms.

        A few rows may be `unplaced`, of a kind that no part is about. Some may be `kindless`.
        """
        return iter(())

    # Its words.

    def described(self, schema: Schema) -> str:
        """What a model predicts, as in "a count"."""
        exposure = f", for an exposure of {schema.shown(self.exposure)}" if self.exposure else ""
        return f"a {self.name}{exposure}"

    def regression(self, schema: Schema, exact: bool, by_site: bool) -> str:
        """The name of its fit, from `exact` sums or noisy ones. Each site may have a baseline."""
        return self.fit_name + (", with an intercept for each site" if by_site else "")

    def cautions(self) -> Iterator[str]:
        """What a reader must know of the family's assumptions."""
        return iter(())
