"""The questions that find out what the columns and the classes are, and what is amiss with them."""

from dataclasses import dataclass

from arguendo_core.messages import Message


@dataclass(frozen=True)
class Survey(Message):
    pass


@dataclass(frozen=True)
class CountKinds(Message):
    """With `every_row`, of columns that expressions read, and before any criterion."""

    columns: tuple[str, ...]
    rho: float = 0
    every_row: bool = False


@dataclass(frozen=True)
class NameList:
    column: str
    listed: tuple[str, ...] = ()
    buckets: tuple[int, ...] = ()


@dataclass(frozen=True)
class CountNames(Message):
    lists: tuple[NameList, ...]
    salt: int = 0
    rho: float = 0


@dataclass(frozen=True)
class SpellNames(Message):
    lists: tuple[NameList, ...]
    salt: int = 0
    rho: float = 0


@dataclass(frozen=True)
class CountRepeats(Message):
    columns: tuple[str, ...]
    rho: float = 0


@dataclass(frozen=True)
class CountEndings(Message):
    rho: float = 0


@dataclass(frozen=True)
class CountFlow(Message):
    rho: float = 0
