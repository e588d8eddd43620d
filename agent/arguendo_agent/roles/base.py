"""What a role is given, and what it gives back."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, TypeVar

import numpy as np

from arguendo_agent.disclosure.allowance import Allowance
from arguendo_core.data.schema import Schema
from arguendo_core.data.table import Examples
from arguendo_core.errors import ProtocolError
from arguendo_core.messages import Message
from arguendo_core.model.model import RuleModel
from arguendo_core.rules.rule import Rule
from arguendo_core.settings.spec import RunSpec
from arguendo_core.statistics.draft import Draft
from arguendo_learners.base import IncrementalLearner, Learner, LearnerSettings
from arguendo_learners.registry import make_learner

_Mail = TypeVar("_Mail", bound=Message)


@dataclass
class Site:
    """One site in one run. `examples` are its training rows, without the held-out ones."""

    name: str
    spec: RunSpec
    schema: Schema
    examples: Examples
    allowance: Allowance
    learner_name: str
    rng: np.random.Generator
    # For a column, how the site writes each category's key.
    spellings: Callable[[str], Mapping[str, str]] = lambda column: {}
    induction_calls: int = 0

    @cached_property
    def peers(self) -> tuple[str, ...]:
        return tuple(site for site in self.spec.sites if site != self.name)

    def new_learner(self, min_rows: int = 1, max_rules: int | None = None) -> Learner:
        return make_learner(self.learner_name, LearnerSettings(self.spec.seed, min_rows, max_rules))

    def induce(self, learner: Learner, examples: Examples, grown: bool = False) -> Sequence[Rule]:
        """One counted call. `grown` says that the examples extend those of the learner's last."""
        self.induction_calls += 1
        if grown and isinstance(learner, IncrementalLearner):
            return learner.update(examples)
        return learner.induce(examples)


@dataclass(frozen=True)
class Step:
    """The reply to the coordinator, and at most one message for each peer."""

    reply: Message | Draft
    mail: Mapping[str, Message] = field(default_factory=dict)


class Role(ABC):
    """The same instructions and mail must give the same steps: replay depends on it."""

    # The kinds of message that peers may send.
    mail_kinds: ClassVar[tuple[type[Message], ...]] = ()

    def __init__(self, site: Site) -> None:
        self.site = site

    @abstractmethod
    def step(self, instruction: Message, inbox: Mapping[str, Message]) -> Step:
        """`inbox` holds what the peers sent in the last step, in the order of their names."""

    def local_model(self) -> RuleModel:
        """What this site would have learned alone. It never leaves the site."""
        site = self.site
        return RuleModel.local(site.schema, site.new_learner().induce(site.examples), site.examples)


def out_of_turn(message: Message, sender: str = "the coordinator") -> ProtocolError:
    return ProtocolError(f"{sender} sent a {type(message).__name__} out of turn")


def only(kind: type[_Mail], inbox: Mapping[str, Message]) -> dict[str, _Mail]:
    """The inbox, which at this step may hold one kind of message."""
    mail = {}
    for sender, message in inbox.items():
        if not isinstance(message, kind):
            raise out_of_turn(message, f"site {sender}")
        mail[sender] = message
    return mail
