"""What the coordinator tells the sites, so that all of them put a row in the same cell."""

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat

# A coarse plan sums the outcomes in about so many. Ties and thresholds never make twice as many.
BANDS = 10


class Plan(BaseModel):
    """Predictions are binned in about so many `cells` around each of the `centres`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    cells: int = Field(3, ge=3, le=1000)
    centres: tuple[float, ...] = ()
    # Of the target.
    unit: PositiveFloat = 1
    # Under noise: the centre and the step of each grid, if the first pass is only a look. Once the
    # looks are over, the limits at which each quantity is clipped.
    grids: tuple[tuple[float, PositiveFloat], ...] = Field((), max_length=1000)
    limits: tuple[tuple[float, float], ...] = ()
    # The edges that the looks chose for the bins of each of the `centres`.
    edges: tuple[tuple[float, ...], ...] = ()
    # The positions of the classes to judge, each against the rest.
    classes: tuple[int, ...] = ()
    # Rising risks at which rows are flagged.
    thresholds: tuple[float, ...] = ()
    # Further logits at which a bin ends, or the times at which a curve may have a point.
    marks: tuple[float, ...] = ()
    # The time by which risks are judged, and the ends of the life table's intervals.
    horizon: float = 0
    times: tuple[float, ...] = ()
    # Whether a row that enters late may be only a piece of a person's follow-up.
    pieces: bool = False
    # What each fold's intercepts need to be on one level: nothing, if it has no model. While they
    # are unknown, a question with folds asks for the levels.
    shifts: tuple[tuple[float, ...], ...] = ()
    # Whether the rows have weights. With exact sums: whether they belong to people, and into how
    # many random groups those are dealt, if any.
    weighted: bool = False
    clustered: bool = False
    groups: int = Field(0, ge=0, le=1000)
    # Whether the outcomes leave only in a few sums, and no site tells its own scores.
    coarse: bool = False

    @property
    def has_design(self) -> bool:
        """Whether a scored row is followed by the lines of `design`."""
        return self.weighted or bool(self.groups)


class Pilot(BaseModel):
    """What the first pass found in one set of rows: its bins' edges, and its features' means."""

    model_config = Plan.model_config

    edges: tuple[float, ...] = ()
    means: tuple[float, ...] = ()
    # For each class of a coarse plan: every bin's rank from 0 to 1, and the bins that start a band.
    ranks: tuple[tuple[float, ...], ...] = ()
    bands: tuple[tuple[int, ...], ...] = ()


class Pairing(BaseModel):
    """For one set of rows: the other side's pilot, and what each measure's products are clipped at.

    `slopes` are side × measure × entry.
    """

    model_config = Plan.model_config

    pilot: Pilot
    slopes: tuple[tuple[tuple[float, ...], ...], tuple[tuple[float, ...], ...]]
    limits: tuple[PositiveFloat, ...]
