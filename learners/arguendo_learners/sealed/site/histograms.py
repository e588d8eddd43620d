"""A site's counts of the values in its columns."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from arguendo_core.arrays import Floats, Integers
from arguendo_core.data.table import Categories, Numbers, Table
from arguendo_core.errors import ProtocolError
from arguendo_core.messages.queries import Binning, Histogram, NameSearch
from arguendo_core.messages.statistics import Sums
from arguendo_core.statistics.draft import Draft
from arguendo_core.statistics.statistic import Statistic, counted
from arguendo_learners.sealed.shared.names import (
    DIGITS,
    LETTERS,
    LONGEST_NAME,
    TAGS,
    hashed,
    letters,
)

MOST_ENTRIES = 2**21  # in one answer under noise, where each takes a draw


class Histograms:
    """Answers `Histogram` for a table. `spellings` gives how the site writes a column's keys."""

    def __init__(self, table: Table, spellings: Callable[[str], Mapping[str, str]]) -> None:
        self._table, self._spellings = table, spellings
        self._sorted: dict[str, Floats] = {}
        self._hashed: dict[str, list[tuple[str, str, int]]] = {}

    def answer(self, question: Histogram) -> Draft:
        size = sum(binning.size for binning in question.binnings)
        if question.rho and (question.searches or not 0 < size <= MOST_ENTRIES):
            raise ProtocolError("the coordinator sent a malformed Histogram")
        figures = {}
        if question.binnings:
            counts = np.concatenate([self._counts(binning) for binning in question.binnings])
            figures["counts"] = counted(counts, bool(question.rho), len(question.binnings))
        if buckets := [self._buckets(s) for s in question.searches if not s.lengths]:
            bounds = {"names": 1, "tags": TAGS, "squares": (TAGS - 1) ** 2, "lengths": LONGEST_NAME}
            for (name, bound), sums in zip(bounds.items(), np.hstack(buckets), strict=True):
                figures[name] = Statistic(sums, bound=bound)
        if spelled := [self._letters(s) for s in question.searches if s.lengths]:
            sums, rows = np.hstack(spelled)
            figures["letters"] = Statistic(sums, (rows,), bound=256**LETTERS)
        return Draft(Sums(), figures)

    def _counts(self, binning: Binning) -> Integers:
        if binning.expression:
            try:
                values = binning.expression.on(self._table)
            except ValueError:  # for its columns' names and kinds, and never for a cell
                raise ProtocolError("an expression does not fit the run's columns") from None
            computed = Histograms(Table({"": Numbers(values)}, len(values)), self._spellings)
            return computed._counts(replace(binning, column="", expression=None))
        cells = self._table.columns.get(binning.column)
        if isinstance(cells, Categories) and not binning.thresholds:
            named = cells.recoded(binning.categories) + 1
            places = np.where((named == 0) & (cells.codes >= 0), binning.size - 1, named)
            return np.bincount(places, minlength=binning.size)
        if not isinstance(cells, Numbers) or binning.categories:
            raise ProtocolError("a binning does not fit the run's columns")
        if binning.column not in self._sorted:
            self._sorted[binning.column] = np.sort(cells.values[~np.isnan(cells.values)])
        known, cuts = self._sorted[binning.column], np.sort(binning.thresholds)
        upto = np.searchsorted(known, cuts, "right")
        if binning.points:
            upto = np.sort(np.append(upto, np.searchsorted(known, cuts)))
        return np.append(self._table.size - len(known), np.diff([0, *upto, len(known)]))

    def _names(self, column: str) -> list[tuple[str, str, int]]:
        """Each name that has rows: its hash, itself, and its rows."""
        cells = self._table.columns.get(column)
        if not isinstance(cells, Categories):
            raise ProtocolError("a search for names does not fit the run's columns")
        if column not in self._hashed:
            counts = np.bincount(cells.codes + 1, minlength=len(cells.names) + 1)[1:].tolist()
            pairs = zip(cells.names, counts, strict=True)
            self._hashed[column] = [(hashed(name), name, rows) for name, rows in pairs if rows]
        return self._hashed[column]

    def _buckets(self, search: NameSearch) -> Integers:
        starts = [prefix + digit for prefix in search.prefixes for digit in DIGITS]
        place, sums = (
            {start: at for at, start in enumerate(starts)},
            np.zeros((4, len(starts)), int),
        )
        depth = max(map(len, starts), default=0)
        for digest, name, rows in self._names(search.column):
            if (at := place.get(digest[:depth])) is not None:
                tag = int(digest, 16) % TAGS
                length = min(len(name.encode(errors="replace")), LONGEST_NAME)
                sums[:, at] += [rows, rows * tag, rows * tag * tag, rows * length]
        return sums

    def _letters(self, search: NameSearch) -> Integers:
        """The sums, and under each the site's own rows that it is about."""
        if len(search.lengths) != len(search.prefixes) or max(search.lengths) > LONGEST_NAME:
            raise ProtocolError("the coordinator sent a malformed Histogram")
        own, written = self._names(search.column), self._spellings(search.column)
        entries = []
        for prefix, length in zip(search.prefixes, search.lengths, strict=True):
            _, name, rows = next((item for item in own if item[0].startswith(prefix)), ("", "", 0))
            forms = (name, written.get(name, name))
            entries += [(rows * part, rows) for form in forms for part in letters(form, length)]
        return np.array(entries, dtype=np.int64).reshape(-1, 2).T
