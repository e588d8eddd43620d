"""The messages of `merge`: models one way, and models and scores the other."""

from dataclasses import dataclass

from arguendo_core.messages import Message
from arguendo_core.rules.rule import Rule


@dataclass(frozen=True)
class TrainBase(Message):
    pass


@dataclass(frozen=True)
class BaseRules:
    rules: tuple[Rule, ...] = ()
    counts: tuple[int, ...] = ()


@dataclass(frozen=True)
class BaseModels(Message):
    whole: BaseRules | None = None
    folds: tuple[BaseRules, ...] = ()


@dataclass(frozen=True)
class Generalized:
    rules: tuple[Rule, ...]
    default: str


@dataclass(frozen=True)
class ScoreFolds(Message):
    folds: tuple[Generalized, ...]


@dataclass(frozen=True)
class Comparison:
    base: float
    generalized: float


@dataclass(frozen=True)
class FoldScores(Message):
    mean: Comparison | None = None
    folds: tuple[Comparison, ...] = ()
