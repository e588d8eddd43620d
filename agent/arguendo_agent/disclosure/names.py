"""The group rule for thresholds and category names, which show that rows lie behind them."""

import numpy as np

from arguendo_core import text
from arguendo_core.bits import Bits
from arguendo_core.data.conditions import Values
from arguendo_core.data.table import Numbers, Table
from arguendo_core.errors import PolicyError
from arguendo_core.messages import Message
from arguendo_core.messages.sealed import Vocabulary
from arguendo_core.messages.session import Spellings
from arguendo_core.statistics.statistic import is_small


def may_name(table: Table, column: str, category: str, min_group: int, told: Bits) -> bool:
    """`told` are the rows that have left the site already."""
    rows = table.passing(Values(column, frozenset([text.key(category)])))
    return bool(rows & told) or rows.bit_count() >= min_group


def check_names(reply: Message, table: Table, min_group: int, told: Bits) -> None:
    named: list[tuple[str, tuple[str, ...]]] = []
    if isinstance(reply, Spellings):
        named = [(column.name, column.spellings) for column in reply.columns]
    for terms in reply.terms if isinstance(reply, Vocabulary) else ():
        named.append((terms.column, terms.categories))
        if isinstance(cells := table.columns[terms.column], Numbers):
            known = np.sort(cells.values[~np.isnan(cells.values)])
            below = np.searchsorted(known, terms.thresholds, side="right")
            if is_small([below, len(known) - below], min_group).any():
                raise PolicyError("a threshold sets fewer rows apart than policy.min_group")
    if not all(may_name(table, c, name, min_group, told) for c, names in named for name in names):
        raise PolicyError("a category has fewer rows than policy.min_group")
