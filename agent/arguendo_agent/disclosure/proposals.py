"""Thresholds, category names and counter-rules: no figures, but each shows rows behind it."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace

import numpy as np

from arguendo_agent.disclosure.allowance import Allowance
from arguendo_agent.disclosure.study_groups import Pooling, StudyGroups
from arguendo_agent.disclosure.study_terms import study_terms
from arguendo_core import text
from arguendo_core.data.conditions import Values
from arguendo_core.data.schema import Column
from arguendo_core.data.table import Numbers, Table
from arguendo_core.errors import PolicyError
from arguendo_core.messages import Message
from arguendo_core.messages.sealed import Objections, Terms, Vocabulary
from arguendo_core.messages.session import Spellings
from arguendo_core.statistics.statistic import is_small


class Proposals:
    """`table` holds the training rows. Unless `own`, nothing leaves that is this site's alone.

    No term of the `closed` columns leaves either.
    """

    def __init__(
        self,
        table: Table,
        spellings: Callable[[str], Mapping[str, str]],
        allowance: Allowance,
        own: bool,
        closed: Collection[str] = (),
    ) -> None:
        self._table, self._spellings, self._allowance, self._own = table, spellings, allowance, own
        self._closed = set(closed if own else table.columns)
        self._study_spellings: dict[str, dict[str, str]] = {}

    def cleared(self, reply: Message, groups: StudyGroups | None, rows: int) -> Pooling[Message]:
        """Under study-wide groups, the study's terms take the place of the site's own."""
        if isinstance(reply, Vocabulary) and groups:
            columns = {terms.column: self._table.columns[terms.column] for terms in reply.terms}
            found = yield from study_terms(groups, columns, rows, self._spellings)
            return replace(reply, terms=tuple(self._adopt(*item) for item in sorted(found.items())))
        if isinstance(reply, Vocabulary):
            return replace(reply, terms=tuple(map(self._checked, reply.terms)))
        if isinstance(reply, Spellings):
            return Spellings(tuple(map(self._spelled, reply.columns)))
        if isinstance(reply, Objections) and not self._own:
            return replace(reply, counter_rules=())
        return reply

    def _adopt(self, column: str, found: tuple[float, ...] | dict[str, str]) -> Terms:
        if isinstance(found, tuple):
            return Terms(column, thresholds=found)
        self._study_spellings[column] = found
        return Terms(column, categories=tuple(sorted(found)))

    def _checked(self, terms: Terms) -> Terms:
        if terms.column in self._closed:
            return Terms(terms.column)
        if isinstance(cells := self._table.columns[terms.column], Numbers):
            known = np.sort(cells.values[~np.isnan(cells.values)])
            below = np.searchsorted(known, terms.thresholds, side="right")
            if is_small([below, len(known) - below], self._allowance.min_group).any():
                raise PolicyError("a threshold sets fewer rows apart than policy.min_group")
        if not all(self._may_name(terms.column, name) for name in terms.categories):
            raise PolicyError("a category has fewer rows than policy.min_group")
        return terms

    def _spelled(self, column: Column) -> Column:
        """A spelling shows that the site has the category, so none is given for a rare one."""
        study = self._study_spellings.get(column.name, {})
        written = () if column.name in self._closed else column.spellings
        keys = {text.key(spelling): spelling for spelling in written}
        own = (s for key, s in keys.items() if self._may_name(column.name, key))
        # The study's are the same at every site, and were found for groups of its rows.
        return replace(column, spellings=(*own, *(s for key, s in study.items() if s != key)))

    def _may_name(self, column: str, key: str) -> bool:
        rows, allowance = self._table.passing(Values(column, frozenset([key]))), self._allowance
        return bool(rows & allowance.charged) or rows.bit_count() >= allowance.min_group
