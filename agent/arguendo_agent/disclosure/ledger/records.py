"""What goes into a ledger, and what comes out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from arguendo_core.errors import PolicyError, StateLostError
from arguendo_core.messages.session import PAUSED, Transfer


@dataclass(frozen=True)
class Entry:
    """One message. `rows` left in it; `exposed` rows lie under a small rule or figure in it.

    `protection` says in a word or two how its figures were guarded, and `rho` is its cost under
    zero-concentrated differential privacy.
    """

    run: str
    step: int
    recipient: str
    kind: str
    sha256: str
    bytes: int
    rules: int
    rows: Sequence[int]
    exposed: Sequence[int]
    time: str = ""
    protection: str = ""
    rho: float = 0.0


@dataclass(frozen=True)
class RunTotals:
    transfers: tuple[Transfer, ...]
    rows_shared: int
    rows_exposed: int


@dataclass(frozen=True)
class Balance:
    """Rows charged before a run began: how many in all, and which ones of the present table."""

    spent: int
    rows: list[int]


@dataclass(frozen=True)
class AcceptedLoss:
    """The owner's word that entries are gone, with what they are known to have spent."""

    time: str
    reason: str
    rows: int
    rho: float


@dataclass(frozen=True)
class Acceptance:
    """The sites' long-term keys that the owner accepted, in place of all earlier ones."""

    time: str
    keys: dict[str, str]
    by: str


@dataclass(frozen=True)
class Switching:
    """The owner's decision to pause the site, or to let it go on."""

    time: str
    paused: bool
    by: str


@dataclass(frozen=True)
class Warrant:
    """What a run of a study stands on. `rho_after` is the cost of the study's later runs."""

    study: str
    needs_approval: bool
    rho_after: float


@dataclass(frozen=True)
class RhoCaps:
    """The most that one run, and all runs together, may spend. None is no cap."""

    run: float | None = None
    lifetime: float | None = None


class OverdrawnError(PolicyError):
    """A run needs more rho in all than a cap leaves it."""

    def __init__(self, cap: Literal["run", "lifetime"], needed: float, left: float) -> None:
        super().__init__(f"the {cap} privacy budget would be overdrawn")
        self.cap, self.needed, self.left = cap, needed, left


class PausedError(StateLostError):
    """Nothing may leave for now. A run is replayed once the site goes on."""

    def __init__(self) -> None:
        super().__init__(PAUSED)
