"""A reply on its way to the site's exit."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum

from numpy.typing import ArrayLike

from arguendo_core.messages import Message
from arguendo_core.statistics.statistic import Statistic


class Part(Enum):
    """Of a site's rows. Under noise, each row's own secret coin says which it is in."""

    TRAINING = "training"
    HELD_OUT = "held out"


@dataclass(frozen=True, eq=False)
class OwnFigure:
    """A figure about this site alone, such as its score. It leaves whole, or not at all."""

    value: object
    about: tuple[ArrayLike, ...] = ()


@dataclass(frozen=True, eq=False)
class Draft:
    """A reply whose figures have yet to pass the exit. An own figure's key is its field's name."""

    reply: Message
    figures: Mapping[str, Statistic | OwnFigure]
    # Set only where the figures depend on no row outside that part.
    part: Part | None = None
