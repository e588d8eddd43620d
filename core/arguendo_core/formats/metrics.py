"""metrics.json and debate.json: what a run cost, and how it went."""

from typing import Any, Literal

from pydantic import BaseModel, Field, JsonValue, model_validator

from arguendo_core.formats.hazards import HazardsCheck
from arguendo_core.migrations.metrics import upgraded
from arguendo_core.model.scoring import Scores
from arguendo_core.settings.strategies import STRATEGIES

# The words with which a note on a quorum begins, in stored files too.
LEFT_OUT = "Left out under the quorum"


class Costs(BaseModel):
    """`rows_shared` are distinct rows that left their site.

    `rows_exposed` are distinct rows under a rule or figure that left although it covers less than
    the site's minimum group. `bytes_sent` are the serialised messages that agents sent.
    """

    rows_shared: int
    rows_exposed: int
    rules_sent: int
    rules_withheld: int
    bytes_sent: int
    induction_calls: int
    cpu_seconds: float


class SiteScores(BaseModel):
    """`joint` is None for too few rows to report; `local`, unless rows were held out."""

    rows: int
    joint: Scores | None
    local: Scores | None


class StudyScores(BaseModel):
    """From masked totals, and so over the rows of sites that give no score of their own, too."""

    rows: int
    accuracy: float
    local_accuracy: float | None = None
    log_loss: float | None = None


class Privacy(BaseModel):
    """The protection that a run had. A file that does not say had the defaults."""

    masked: bool = False
    # Where the minimum group size counted. Under noise there is none.
    groups: Literal["site", "study"] | None = "site"
    epsilon: float | None = None
    delta: float | None = None
    # With this column the bound is for each person, and counts of rows are counts of people.
    person: str | None = None
    # If so many periods of each person's follow-up counted in full, counts are still of rows.
    periods: int = 0

    @property
    def counts_people(self) -> bool:
        return bool(self.person and not self.periods)


class SiteMetrics(Costs):
    """The row counts are None for a site that keeps them."""

    rows_total: int | None
    rows_held_out: int | None
    rows_unlabelled: int | None
    learner: str | None
    min_group: int
    scores: SiteScores | None = None


class Link(BaseModel):
    """All the messages of one kind from one party to another."""

    sender: str
    recipient: str
    kind: str
    messages: int
    bytes: int
    rows: int
    rules: int


class Overhead(BaseModel):
    """Bytes that the other figures leave out."""

    retransmitted_bytes: int
    metrics_report_bytes: int


class SiteProgress(BaseModel):
    rules: int = 0
    rows_shared: int = 0


class Progress(BaseModel):
    """Where the run stood after a round. `loss` is the mean training log loss, if there is one."""

    round: int = 0
    rules: int = 0
    rows_shared: int = 0
    loss: float | None = None
    sites: dict[str, SiteProgress] = {}
    # For whoever is waiting, before the first round.
    warning: str = Field("", exclude=True)


class Confusion(BaseModel):
    """True class × predicted class. `withheld` rows lie in cells that were kept back.

    A cell that is, or may be, withheld is None. If `partial`, the others may lack some sites' rows.
    """

    classes: tuple[str, ...]
    counts: list[list[int | None]]
    withheld: int
    partial: bool = False
    # The standard deviation of the noise on each cell.
    noise: float = 0


class FlowStep(BaseModel):
    """The rows that remain after a criterion, or None if that count is withheld.

    The first step has no criterion, and counts the rows that were read.
    """

    criterion: str = ""
    rows: int | None
    # Under noise: the count's 95% margin.
    margin: int | None = None


class Metrics(Costs):
    """metrics.json. A figure that was withheld is None."""

    format: Literal["arguendo-metrics"] = "arguendo-metrics"
    version: Literal[2] = 2
    strategy: str
    privacy: Privacy = Privacy()
    rows_total: int
    rows_held_out: int
    rows_unlabelled: int
    # Left out for lacking a predictor. Under noise, 0 unless they stand out from it.
    rows_incomplete: int = 0
    # Left out for lying far beyond the others.
    rows_wild: int | None = 0
    # Through the study schema's criteria, in their order. Empty if it has none.
    flow: list[FlowStep] = []
    # Whether any site's rows came from `arguendo dummy`.
    made_up: bool = False
    rules: int
    # Rules and linear terms together.
    terms: int = 0
    single_row_rules: int
    contested_rules: int
    rounds: int
    round_trips: int
    # Those from the first step until the model, its effects and the checks of the tables are done.
    round_trips_before_scoring: int | None = None
    seconds: float
    coordinator_bytes_sent: int
    overhead: Overhead
    # Which rows `confusion` and the sites' `scores` are about.
    scored_on: Literal["held-out", "training"]
    # The time that --at named, by which the report gives its risks.
    at: float | None = None
    scores: StudyScores | None = None
    confusion: Confusion | None
    notes: list[str]
    # Those of the notes that point to a fault in the study.
    warnings: list[str] = []
    # For a time: of the model, or of each cause's.
    proportional_hazards: list[HazardsCheck] = []
    # What is particular to the strategy.
    details: dict[str, JsonValue]
    # The file that holds each site's model.
    models: dict[str, str]
    sites: dict[str, SiteMetrics]
    links: list[Link]
    history: list[Progress]

    @model_validator(mode="before")
    @classmethod
    def _upgraded(cls, values: Any) -> Any:
        return upgraded(values)

    @property
    def omits_rows(self) -> bool:
        """Whether a site that these figures leave out may have sent rows."""
        left_out = any(note.startswith(LEFT_OUT) for note in self.notes)
        return left_out and STRATEGIES[self.strategy].sends_rows


class DebateEntry(BaseModel):
    round: int
    proposer: str
    rule: str
    accepted_by: tuple[str, ...]
    defeated_by: tuple[str, ...]
    contested_by: tuple[str, ...]


class Debate(BaseModel):
    """Each site's first arguments, out of `total`. It holds no row."""

    format: Literal["arguendo-debate"] = "arguendo-debate"
    version: Literal[1] = 1
    total: int
    entries: list[DebateEntry]
