"""The sites of one run, as a strategy sees them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

from pydantic import BaseModel, JsonValue

from arguendo_core.data.schema import Kind, Schema
from arguendo_core.formats.hazards import HazardsCheck
from arguendo_core.formats.metrics import FlowStep, Progress, SiteProgress
from arguendo_core.messages import Message
from arguendo_core.messages.debate import Transcript
from arguendo_core.messages.session import Begun
from arguendo_core.model.model import RuleModel
from arguendo_core.model.training import PrivacyBound
from arguendo_core.settings.spec import RunSpec
from arguendo_core.statistics.distribution import Marginal
from arguendo_core.statistics.mechanism import Mechanism
from arguendo_core.statistics.totals import Totals
from arguendo_learners.sealed.search.exact.marginals import find_marginals

Reply = TypeVar("Reply", bound=Message)


class Questioner(Protocol):
    def ask(self, requests: Mapping[str, Message], reply: type[Reply]) -> dict[str, Reply]:
        """One round trip: a request to every site, and their replies in name order."""


@dataclass
class Federation:
    """`sites` holds each site's minimum group size and row count (0 if it keeps that), by name.

    `notes` are sentences for the summary, and `details` go into metrics.json.
    """

    spec: RunSpec
    schema: Schema
    sites: Mapping[str, Begun]
    line: Questioner
    on_progress: Callable[[Progress], None]
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    details: dict[str, JsonValue] = field(default_factory=dict)
    proportional_hazards: list[HazardsCheck] = field(default_factory=list)
    history: list[Progress] = field(default_factory=list)
    transcripts: dict[str, Transcript] = field(default_factory=dict)
    unlabelled: dict[str, int] = field(default_factory=dict)
    # Each site's classes, as it spells them.
    classes: dict[str, tuple[str, ...]] = field(default_factory=dict)
    # Whether a table has dummy rows, or a given model was learned from some.
    made_up: bool = False
    # The model that a job is about.
    given: RuleModel | None = None
    # With exact sums: how the columns are spread, as far as that has been asked.
    marginals: dict[str, Marginal] = field(default_factory=dict)
    # What the checks found in the rows that now count, if they have been made.
    table_faults: list[str] | None = None
    # In the whole study.
    rows: int = 0
    rows_held_out: int = 0
    rows_unlabelled: int = 0
    rows_incomplete: int = 0  # under noise, 0 if too few show
    rows_wild: int | None = 0  # None if they are fewer than a group
    rows_noise: float = 0  # the deviation of each of those counts
    # Through the study's criteria, before the group rule: with exact sums, also the people who are
    # yet to be left out at each step.
    flow: list[tuple[FlowStep, int]] = field(default_factory=list)
    # With exact sums: how many people those rows are of, and how many rows must be a group's.
    people: int = 0
    group_rows: int = 0
    # Under noise: the most periods of follow-up that count for one person, each in full, and the
    # most by which their likeness may multiply a variance.
    periods: int = 0
    dependence: int = 1
    # What protects the strategy's totals, and those of the scores.
    mechanism: Mechanism = field(default_factory=Mechanism)
    scoring: Mechanism = field(default_factory=Mechanism)
    # Under noise: the bound, and the keys of each column's public categories.
    privacy: PrivacyBound | None = None
    categories: dict[str, tuple[str, ...]] = field(default_factory=dict)

    @property
    def min_group(self) -> int:
        """The fewest rows that anything published may be about: the greatest of the sites' own."""
        return max(self.group_rows, *(site.min_group for site in self.sites.values()))

    def distributions(self, names: Iterable[str]) -> dict[str, Marginal]:
        """With exact sums: how these columns are spread. Any but a category column is numeric."""
        names = list(names)
        categorical = {c.name for c in self.schema.columns if c.kind is Kind.CATEGORY}
        unknown = {name: name in categorical for name in names if name not in self.marginals}
        self.marginals |= find_marginals(self.total, unknown, self.rows, self.min_group)
        return {name: self.marginals[name] for name in names}

    def ask(self, requests: Mapping[str, Message], reply: type[Reply]) -> dict[str, Reply]:
        """One round trip. Every site must be sent something."""
        return self.line.ask(requests, reply)

    def ask_all(self, request: Message, reply: type[Reply]) -> dict[str, Reply]:
        return self.ask(dict.fromkeys(self.sites, request), reply)

    def total(self, question: Message, reply: type[Message], /) -> Totals:
        return Totals(self.ask_all(question, reply))

    def end_round(
        self, rules: int, sites: Mapping[str, SiteProgress] | None = None, loss: float | None = None
    ) -> None:
        by_site = dict(sites or {name: SiteProgress() for name in self.sites})
        progress = Progress(
            round=len(self.history) + 1,
            rules=rules,
            rows_shared=sum(site.rows_shared for site in by_site.values()),
            loss=loss,
            sites=by_site,
        )
        self.history.append(progress)
        self.on_progress(progress)


@dataclass(frozen=True)
class Outcome:
    """What a strategy returns in place of a `Model` when one model.json is not all.

    `models` and `documents` are by file name; `assigned` names each site's model. If that is a card
    of points, it was made from the `full` one.
    """

    models: Mapping[str, RuleModel]
    assigned: Mapping[str, str]
    documents: Mapping[str, BaseModel] = field(default_factory=dict)
    full: RuleModel | None = None
