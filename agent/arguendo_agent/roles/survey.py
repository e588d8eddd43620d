"""A site's answers about its columns' kinds and names, before the schema is agreed."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

import numpy as np

from arguendo_core import text
from arguendo_core.arrays import Integers
from arguendo_core.data.profile import CellKind
from arguendo_core.data.table import Categories
from arguendo_core.errors import ProtocolError
from arguendo_core.messages.statistics import Sums
from arguendo_core.messages.survey import CountKinds, CountNames, NameList, SpellNames
from arguendo_core.statistics.draft import Draft
from arguendo_core.statistics.statistic import SLACK, Statistic, counted
from arguendo_learners.sealed.shared import name_code
from arguendo_learners.sealed.shared.name_code import BUCKETS, CELLS, STEPS
from arguendo_learners.sealed.site.histograms import MOST_ENTRIES

SurveyQuestion: TypeAlias = CountKinds | CountNames | SpellNames


def columns_of(question: SurveyQuestion) -> Sequence[str]:
    if isinstance(question, CountKinds):
        return question.columns
    return [names.column for names in question.lists]


def answer(
    question: SurveyQuestion, kinds: Callable[[str], Integers], names: Callable[[str], Categories]
) -> Draft:
    """`kinds` and `names` give a column's cells in the rows that are to be summed.

    For each column, a row adds a vector of length 1 at most.
    """
    columns = len(columns_of(question))
    if not 0 < _entries(question) <= MOST_ENTRIES:
        raise ProtocolError(f"the coordinator sent a malformed {type(question).__name__}")
    if isinstance(question, CountKinds):
        counts = [np.bincount(kinds(c) + 1, minlength=len(CellKind) + 1) for c in question.columns]
        return Draft(Sums(), {"kinds": counted(np.array(counts)[:, 1:], True, columns)})
    if isinstance(question, CountNames):
        counts = [_counts(names(own.column), own, question.salt) for own in question.lists]
        return Draft(Sums(), {"names": counted(np.concatenate(counts), True, columns)})
    sums = [s for own in question.lists for s in _letters(names(own.column), own, question.salt)]
    sensitivity = STEPS * math.sqrt(columns) * SLACK
    letters = Statistic(np.concatenate(sums), steps=STEPS, bound=STEPS, sensitivity=sensitivity)
    return Draft(Sums(), {"letters": letters})


def _entries(question: SurveyQuestion) -> int:
    """The size of the answer, or 0 if there can be none."""
    if isinstance(question, CountKinds):
        return len(CellKind) * len(question.columns)
    if isinstance(question, CountNames):
        return sum(1 + len(own.listed) + BUCKETS for own in question.lists)
    buckets = [bucket for own in question.lists for bucket in own.buckets]
    repeated = any(len(set(own.buckets)) < len(own.buckets) for own in question.lists)
    if repeated or max(buckets, default=0) >= BUCKETS:
        return 0
    return int(CELLS * sum(map(name_code.size_of, buckets)))


def _placed(cells: Categories, own: NameList, salt: int) -> Iterator[tuple[str, int, int]]:
    """Each name, its rows, and its place among the listed spellings and then the buckets."""
    spellings = {name: place for place, name in enumerate(own.listed)}
    keys = {text.key(name): spellings[name] for name in reversed(own.listed)}
    counts = np.bincount(cells.codes + 1, minlength=len(cells.names) + 1)[1:].tolist()
    for name, rows in zip(cells.names, counts, strict=True):
        if not rows:
            continue
        if (place := spellings.get(name, keys.get(text.key(name)))) is not None:
            yield name, rows, place
        elif (bucket := name_code.bucket_of(name, salt)) is not None:
            yield name, rows, len(own.listed) + bucket


def _counts(cells: Categories, own: NameList, salt: int) -> Integers:
    counts = np.zeros(len(own.listed) + BUCKETS, np.int64)
    for _, rows, place in _placed(cells, own, salt):
        counts[place] += rows
    return np.append((cells.codes < 0).sum(), counts)


def _letters(cells: Categories, own: NameList, salt: int) -> list[Integers]:
    sums = {b: np.zeros((name_code.size_of(b), CELLS), np.int64) for b in own.buckets}
    for name, rows, place in _placed(cells, own, salt):
        if (bucket := place - len(own.listed)) in sums:
            word = name_code.code_word(name)
            sums[bucket][: len(word)] += rows * word
    return [bucket.ravel() for bucket in sums.values()]
