"""The questions about whose a study's rows are, and what they weigh."""

from dataclasses import dataclass

from arguendo_core.messages import Message

# Under noise, the edges of the cells in which weights are counted.
WEIGHT_EDGES = tuple(2.0 ** (half / 2) for half in range(-80, 81))


@dataclass(frozen=True)
class CountPeople(Message):
    sizes: tuple[int, ...]
    rho: float = 0


@dataclass(frozen=True)
class CountWeights(Message):
    rho: float = 0


@dataclass(frozen=True)
class Rescale(Message):
    unit: float = 1
    periods: int = 0
