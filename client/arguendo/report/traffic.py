"""Who sent what to whom, summed in the ways that the report shows it."""

from collections import defaultdict
from dataclasses import dataclass, field

from arguendo_core.formats.metrics import Link, Metrics
from arguendo_core.settings.spec import COORDINATOR


@dataclass
class Flow:
    """A row that went to two recipients counts twice here."""

    messages: int = 0
    bytes: int = 0
    rows: int = 0
    rules: int = 0

    def add(self, link: Link) -> None:
        self.messages += link.messages
        self.bytes += link.bytes
        self.rows += link.rows
        self.rules += link.rules


@dataclass
class Traffic:
    """`pairs` are by sender and recipient. `kinds` are the sites' messages, by kind."""

    pairs: dict[tuple[str, str], Flow] = field(default_factory=lambda: defaultdict(Flow))
    kinds: dict[str, Flow] = field(default_factory=lambda: defaultdict(Flow))
    to_coordinator: Flow = field(default_factory=Flow)
    between_sites: Flow = field(default_factory=Flow)

    def flow(self, sender: str, recipient: str) -> Flow:
        return self.pairs.get((sender, recipient)) or Flow()

    @property
    def most_rows(self) -> int:
        return max((flow.rows for flow in self.pairs.values()), default=0)


def of(metrics: Metrics) -> Traffic:
    traffic = Traffic()
    for link in metrics.links:
        traffic.pairs[link.sender, link.recipient].add(link)
        if link.sender != COORDINATOR:
            traffic.kinds[link.kind].add(link)
            total = (
                traffic.to_coordinator if link.recipient == COORDINATOR else traffic.between_sites
            )
            total.add(link)
    return traffic
