"""What a learner is."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from arguendo_core.data.table import Examples
from arguendo_core.rules.rule import Rule


@dataclass(frozen=True)
class LearnerSettings:
    """With the defaults a learner fits consistent examples exactly.

    `min_rows` is the fewest examples that a rule may cover, and `max_rules` caps the hypothesis.
    """

    seed: int = 0
    min_rows: int = 1
    max_rules: int | None = None


class Learner(Protocol):
    """Made by calling its class with `LearnerSettings`."""

    def induce(self, examples: Examples) -> Sequence[Rule]:
        """Independent rules that together cover every example: the same ones each time."""


@runtime_checkable
class IncrementalLearner(Learner, Protocol):
    def update(self, examples: Examples) -> Sequence[Rule]:
        """Rules that fit as `induce`'s would, given that `examples` begin with the last call's.

        The same series of calls must give the same rules: replay depends on it.
        """
