"""What becomes of a row or a cell that cannot be read."""

import logging
from dataclasses import dataclass, field

from arguendo_core.errors import DataError

log = logging.getLogger("arguendo.reading")

_MOST_ROWS = 20  # that are named one by one


@dataclass(eq=False)
class Faults:
    """A fault refuses the table, unless that is read `by_row`, as under noise.

    A refusal would then tell the coordinator of one row. So the fault is only logged, and `found`.
    `told` are the notes that can change a result, in words that may leave the site.
    """

    by_row: bool = False
    logged: bool = True
    found: list[str] = field(default_factory=list)
    told: list[str] = field(default_factory=list)
    _rows: int = 0

    def note(self, message: str, public: str = "") -> None:
        if public and public not in self.told:
            self.told.append(public)
        if message not in self.found:
            self.found.append(message)
            if self.logged:
                log.warning("%s", message)

    def meet(self, error: DataError, outcome: str = "The row is left out.") -> None:
        if not self.by_row:
            raise error from None  # another library's message could quote the cell
        self._rows += 1
        if self._rows <= _MOST_ROWS:
            self.note(f"{error} {outcome}")
        else:
            self.note("Further rows cannot be read either. Correct those above, and look again.")
