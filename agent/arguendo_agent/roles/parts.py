"""A site's rows as each part of the outcome sees them, and its counts of their kinds."""

from dataclasses import replace

import numpy as np

from arguendo_agent.roles import survey
from arguendo_agent.roles.base import Site, out_of_turn
from arguendo_core.data.table import Examples, Table
from arguendo_core.errors import ProtocolError
from arguendo_core.messages import Message
from arguendo_core.messages.parts import KINDS
from arguendo_core.messages.queries import Histogram
from arguendo_core.messages.survey import CountNames, SpellNames
from arguendo_core.statistics.draft import Draft
from arguendo_learners.sealed.site.histograms import Histograms


def in_part(site: Site, kinds: tuple[str, ...], part: int) -> Examples:
    """A row's target there depends on that row alone, so every bound under noise holds."""
    rows, family = site.examples, site.spec.family
    if part > (len(kinds) if family.has_parts else 0):
        raise ProtocolError("the coordinator asked for too many fits at once")
    if rows.kinds is None or rows.outcomes is None:
        return rows
    places = rows.kinds.recoded(kinds)
    places = np.where((places < 0) & (rows.kinds.codes >= 0), len(kinds), places)
    return replace(rows, outcomes=family.in_part(rows.outcomes, places == part))


def is_about_kinds(question: Message) -> bool:
    if isinstance(question, Histogram):
        return KINDS in [b.column for b in question.binnings] + [
            s.column for s in question.searches
        ]
    return isinstance(question, CountNames | SpellNames)


def count_kinds(site: Site, question: Message) -> Draft:
    kinds, column = site.examples.kinds, site.spec.family.part_column
    if kinds is not None and isinstance(question, Histogram):
        table = Table({KINDS: kinds}, site.examples.size)
        return Histograms(table, lambda _: site.spellings(column)).answer(question)
    if kinds is not None and site.spec.epsilon and isinstance(question, CountNames | SpellNames):
        return survey.answer(question, lambda _: np.zeros(0, np.int64), lambda _: kinds)
    raise out_of_turn(question)
