"""What a run would cost, asked without starting it."""

from dataclasses import dataclass

from arguendo_core.messages import Message
from arguendo_core.messages.session import Refusal
from arguendo_core.settings.spec import RunSpec


@dataclass(frozen=True)
class DryRun(Message):
    spec: RunSpec


@dataclass(frozen=True)
class Quote(Message):
    refusals: tuple[Refusal, ...]
    columns: tuple[str, ...]
    epsilon: float
    room: float
    room_after: float
    rows_left: int | None
    partners: int
