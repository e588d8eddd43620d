"""metrics.json and debate.json: what a run cost, and how it went."""

from typing import Literal

from pydantic import BaseModel, JsonValue

from arguendo_core.model.scoring import Scores


class Costs(BaseModel):
    """`rows_shared` are distinct rows that left their site.

    `rows_exposed` are distinct rows under a rule or figure that left although it covers less than
    the site's minimum group. `bytes_sent` are the serialised messages that agents sent.
    """

    rows_total: int
    rows_held_out: int
    rows_unlabelled: int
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


class SiteMetrics(Costs):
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


class Confusion(BaseModel):
    """True class × predicted class. `withheld` rows lie in cells that a site kept back."""

    classes: tuple[str, ...]
    counts: list[list[int]]
    withheld: int


class Metrics(Costs):
    format: Literal["arguendo-metrics"] = "arguendo-metrics"
    version: Literal[1] = 1
    strategy: str
    rules: int
    single_row_rules: int
    contested_rules: int
    rounds: int
    round_trips: int
    seconds: float
    coordinator_bytes_sent: int
    overhead: Overhead
    # Which rows `confusion` and the sites' `scores` are about.
    scored_on: Literal["held-out", "training"]
    confusion: Confusion | None
    notes: list[str]
    # What is particular to the strategy.
    details: dict[str, JsonValue]
    # The file that holds each site's model.
    models: dict[str, str]
    sites: dict[str, SiteMetrics]
    links: list[Link]
    history: list[Progress]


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
