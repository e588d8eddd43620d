"""A site's own category names and counter-rules: no figures, but each shows rows behind it."""

from dataclasses import replace

from arguendo_agent.disclosure.allowance import Allowance
from arguendo_core import text
from arguendo_core.data.conditions import Values
from arguendo_core.data.schema import Column
from arguendo_core.data.table import Table
from arguendo_core.messages import Message
from arguendo_core.messages.queries import Objections
from arguendo_core.messages.session import Spellings


class Proposals:
    """Holds what a site proposes to its own groups. `table` has the training rows.

    Unless `own`, nothing leaves that is this site's alone.
    """

    def __init__(self, table: Table, allowance: Allowance, own: bool) -> None:
        self._table, self._allowance, self._own = table, allowance, own

    def cleared(self, reply: Message) -> Message:
        if isinstance(reply, Spellings):
            return Spellings(tuple(map(self._spelled, reply.columns)))
        if isinstance(reply, Objections) and not self._own:
            return replace(reply, counter_rules=())
        return reply

    def _spelled(self, column: Column) -> Column:
        """A spelling shows that the site has the category, so none is given for a rare one."""
        written = column.spellings if self._own else ()
        keys = {text.key(spelling): spelling for spelling in written}
        own = (spelling for key, spelling in keys.items() if self._may_name(column.name, key))
        return replace(column, spellings=tuple(own))

    def _may_name(self, column: str, key: str) -> bool:
        rows, allowance = self._table.passing(Values(column, frozenset([key]))), self._allowance
        return bool(rows & allowance.charged) or rows.bit_count() >= allowance.min_group
