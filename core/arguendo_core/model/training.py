"""What a model records of how it was learned, and of the rows that it was learned from."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PrivacyBound:
    """The differential privacy of a fit. Every count in the model is then noisy.

    With a `person` column the bound is for each person at a site, and the counts are of people.
    But where so many `periods` of each one's follow-up counted in full, the counts are of rows.
    """

    epsilon: float
    delta: float
    person: str | None = None
    periods: int = 0

    @property
    def counts_people(self) -> bool:
        return bool(self.person and not self.periods)


@dataclass(frozen=True)
class Sampling:
    """The columns that said whose a training row was, and what it weighed.

    With exact sums the standard errors are then a sandwich's, over so many `people` if there is a
    column for them. Where those are few, the errors have been `widened` by this factor.
    """

    person: str | None = None
    weights: str | None = None
    people: int = 0
    widened: float = 1.0


@dataclass(frozen=True)
class Refit:
    """A later fit at `sites`: of every weight or, if `recalibrated`, of their level and scale."""

    sites: tuple[str, ...]
    recalibrated: bool = False
    privacy: PrivacyBound | None = None


@dataclass(frozen=True)
class SiteBaseline:
    """What one site adds to the intercepts.

    For a time it may also have `hazards` of its own up to each of `times`, which take the place of
    the family's and of the offsets.
    """

    site: str
    offsets: tuple[float, ...]
    times: tuple[float, ...] = ()
    hazards: tuple[float, ...] = ()


@dataclass(frozen=True)
class SiteEffects:
    """Each site had its own baseline. The intercepts are the common one, which a new site gets.

    `spread` is the baselines' standard deviation, on the scale of `RuleModel.effects`. `baselines`
    has those that the sites disclosed.
    """

    spread: float
    baselines: tuple[SiteBaseline, ...] = ()


@dataclass(frozen=True)
class ColumnSummary:
    """A column in training, as far as the sites' policies let it be known.

    A number or date has a `typical` value, such as its median, and nearly all rows between `low`
    and `high`. `categories` are keys, the commonest first, and leave out those that are too rare to
    name. They are `closed` if there were none such. `missing` is the share of rows with no value.
    Numbers may be known to be `whole`, and to run `from_low` with none below it.
    """

    column: str
    typical: float | None = None
    low: float | None = None
    high: float | None = None
    categories: tuple[str, ...] = ()
    missing: float | None = None
    closed: bool = False
    whole: bool = False
    from_low: bool = False


@dataclass(frozen=True)
class ScoreBands:
    """The `shares` of the training rows whose log odds of the event lie between the rising `edges`.

    A band includes its lower edge. Noisy shares have standard `errors` for their noise.
    """

    edges: tuple[float, ...]
    shares: tuple[float, ...]
    errors: tuple[float, ...] = ()


@dataclass(frozen=True)
class KeptGuidance:
    """The constraints that a model was fitted under, which a refit keeps. See `Guidance`."""

    increasing: tuple[str, ...] = ()
    decreasing: tuple[str, ...] = ()
    risk_of: str | None = None
    exclude: tuple[str, ...] = ()
