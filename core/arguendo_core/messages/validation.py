"""The step that starts a fold of a cross-validation."""

from dataclasses import dataclass

from arguendo_core.messages import Message

FOLDS = 5


@dataclass(frozen=True)
class BeginFold(Message):
    number: int
    left_out: tuple[str, ...] = ()
