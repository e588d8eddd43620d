"""The steps that open and close every run."""

from dataclasses import dataclass
from enum import StrEnum

from arguendo_core.data.expression import Expression
from arguendo_core.data.profile import Profile
from arguendo_core.data.schema import Column, Schema
from arguendo_core.formats.validation import Figures
from arguendo_core.messages import Message
from arguendo_core.messages.statistics import KeyOffer, Vector
from arguendo_core.model.model import RuleModel
from arguendo_core.model.scoring import Scores
from arguendo_core.rules.rule import Conjunction, Rule
from arguendo_core.settings.spec import RunSpec
from arguendo_core.validation.plan import Pairing, Pilot, Plan

# Why a site is away, at both ends of its link.
PAUSED = "its owner has paused it"


@dataclass(frozen=True)
class Open(Message):
    spec: RunSpec


@dataclass(frozen=True)
class Ready(Message):
    profile: Profile
    restricts_columns: bool = False


class Cause(StrEnum):
    INPUT = "input"
    POLICY = "policy"
    FAILED = "failed"
    LOST = "lost"


@dataclass(frozen=True)
class Refusal(Message):
    cause: Cause
    text: str


@dataclass(frozen=True)
class Begin(Message):
    schema: Schema
    complete: tuple[str, ...] = ()
    defined: tuple[Expression, ...] = ()
    labels: tuple[str, ...] = ()


@dataclass(frozen=True)
class Begun(Message):
    rows: int
    held_out: int
    min_group: int
    learner: str
    offer: KeyOffer | None = None
    notices: tuple[str, ...] = ()
    incomplete: int = 0


@dataclass(frozen=True)
class Headcount(Message):
    rho: float = 0


@dataclass(frozen=True)
class Tally(Message):
    rules: tuple[Rule, ...]


@dataclass(frozen=True)
class Spell(Message):
    columns: tuple[Column, ...]


@dataclass(frozen=True)
class Spellings(Message):
    columns: tuple[Column, ...]


@dataclass(frozen=True)
class Beside:
    model: RuleModel
    is_first: bool = False
    centre: float = 0
    scale: float = 1
    plan: Plan = Plan()  # noqa: RUF009 - it is frozen
    pairings: tuple[Pairing, ...] = ()


@dataclass(frozen=True)
class Assess(Message):
    model: RuleModel
    plan: Plan = Plan()  # noqa: RUF009 - it is frozen
    subgroups: tuple[Conjunction, ...] = ()
    folds: tuple[RuleModel, ...] = ()
    pilots: tuple[Pilot, ...] = ()
    rho: float = 0
    beside: Beside | None = None

    @property
    def parts(self) -> list[bool]:
        """For each set of rows, whether it is a subgroup. Folds score a set in two ways."""
        if self.folds:
            return [False] * 3 + [True] * 2 * len(self.subgroups)
        return [False] + [True] * len(self.subgroups)


@dataclass(frozen=True)
class Assessment(Message):
    rows: int = 0
    joint: Scores | None = None
    local: Scores | None = None
    figures: Figures | None = None
    vectors: tuple[Vector, ...] = ()


@dataclass(frozen=True)
class Account(Message):
    pass


@dataclass(frozen=True)
class Transfer:
    recipient: str
    kind: str
    messages: int
    bytes: int
    rows: int
    rules: int


@dataclass(frozen=True)
class Usage(Message):
    transfers: tuple[Transfer, ...]
    rows_shared: int
    rows_exposed: int
    rules_withheld: int
    budget_spent: bool
    induction_calls: int
    retransmitted_bytes: int
    cpu_seconds: float
