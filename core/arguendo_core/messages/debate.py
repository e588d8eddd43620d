"""Arguments, the steps that pace a debate, and the baselines' messages."""

from dataclasses import dataclass

from arguendo_core.data.table import Examples
from arguendo_core.messages import Message
from arguendo_core.rules.rule import Rule


@dataclass(frozen=True)
class RuleArgument:
    agent: str
    id: int
    rule: Rule


@dataclass(frozen=True)
class CounterexampleArgument:
    agent: str
    example: int
    argument: int


@dataclass(frozen=True)
class Proposal(Message):
    round: int
    arguments: tuple[RuleArgument, ...]
    soundings: tuple[int, ...] = ()


@dataclass(frozen=True)
class Verdict(Message):
    round: int
    accepted: tuple[int, ...] = ()
    contested: tuple[int, ...] = ()
    counterexamples: tuple[CounterexampleArgument, ...] = ()
    examples: Examples | None = None
    objected: tuple[int, ...] = ()


@dataclass(frozen=True)
class Propose(Message):
    round: int


@dataclass(frozen=True)
class Proposed(Message):
    pending: int
    accepted: int


@dataclass(frozen=True)
class Rebut(Message):
    round: int


@dataclass(frozen=True)
class Rebutted(Message):
    rows_shared: int


@dataclass(frozen=True)
class Settle(Message):
    pass


@dataclass(frozen=True)
class Settled(Message):
    pass


@dataclass(frozen=True)
class Standing(Message):
    arguments: tuple[int, ...]


@dataclass(frozen=True)
class Winnow(Message):
    rules: tuple[Rule, ...]


@dataclass(frozen=True)
class Needed(Message):
    rules: tuple[int, ...]


@dataclass(frozen=True)
class Conclude(Message):
    pass


@dataclass(frozen=True)
class Hypothesis(Message):
    rules: tuple[Rule, ...] = ()
    contested: tuple[int, ...] = ()
    contradictions: int = 0


@dataclass(frozen=True)
class Recount(Message):
    limit: int


@dataclass(frozen=True)
class Episode:
    round: int
    rule: Rule
    accepted_by: tuple[str, ...]
    defeated_by: tuple[str, ...]
    contested_by: tuple[str, ...]


@dataclass(frozen=True)
class Transcript(Message):
    episodes: tuple[Episode, ...]
    total: int


@dataclass(frozen=True)
class Contribute(Message):
    pass


@dataclass(frozen=True)
class Contribution(Message):
    examples: Examples
