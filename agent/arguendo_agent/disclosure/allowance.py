"""What a site may still release in one run. Roles ask it first; the gate checks again."""

from collections.abc import Sequence

from arguendo_core import bits
from arguendo_core.bits import Bits
from arguendo_core.data.table import Table
from arguendo_core.rules.rule import Body, Remainder
from arguendo_core.statistics.statistic import is_small


def exposed_by(bodies: Sequence[Body], table: Table, min_group: int) -> Bits:
    """The rows under each body that covers less than a group.

    An exception is an earlier rule's body, written out in full, and so counts as one itself.
    """
    exceptions = {e for body in bodies if isinstance(body, Remainder) for e in body.exceptions}
    exposed = 0
    for body in (*bodies, *exceptions):
        rows = body.covers(table)
        exposed |= rows if is_small(rows.bit_count(), min_group) else 0
    return exposed


class Allowance:
    """Rows are positions in the site's training table.

    A row is charged once, whether it is sent or is exposed by a rule that covers less than a
    group. `remaining` is None where there is no budget.
    """

    def __init__(
        self, table: Table, min_group: int, allow_rows: bool, remaining: int | None = None
    ) -> None:
        self.min_group = min_group
        self.allow_rows = allow_rows
        self.remaining = remaining
        self.charged: Bits = 0
        self.budget_spent = False
        self.withheld: set[Body] = set()
        self._table = table

    def take(self, rows: Bits) -> bool:
        """Charge all of these rows, or none of them."""
        if not self.allow_rows:
            return False
        if self.remaining is not None:
            cost = (rows & ~self.charged).bit_count()
            if cost > self.remaining:
                self.budget_spent = True
                return False
            self.remaining -= cost
        self.charged |= rows
        return True

    def take_some(self, rows: list[int]) -> list[int]:
        """Charge as many of these rows as the budget allows, in order."""
        if self.take(bits.from_indices(rows, self._table.size)):
            return rows
        return [row for row in rows if self.take(1 << row)]

    def releases(self, body: Body) -> bool:
        """Whether a rule may leave. One that covers less than a group is paid for in rows."""
        rows = exposed_by([body], self._table, self.min_group)
        if rows and not self.take(rows):
            self.withheld.add(body)
            return False
        return True

    def covers(self, rows: Bits) -> bool:
        """Charge the rows of a small figure. No budget is spent on mere figures."""
        return (self.remaining is None or not rows & ~self.charged) and self.take(rows)
