"""What an export must do to a cell in order to read it as `predict` does."""

from __future__ import annotations

import math
import re
import unicodedata
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache, cached_property

from arguendo_core import text
from arguendo_core.data.conditions import Values
from arguendo_core.data.schema import Column, Kind
from arguendo_core.model.model import RuleModel
from arguendo_core.reading import notation, vocabulary

_EPOCH = datetime(1970, 1, 1)
_TICK = timedelta(microseconds=1)
_DECIMAL = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]*[1-9])?")


@dataclass(frozen=True, eq=False)
class Input:
    """A column that rules test. All text here is in the form of `text.key`.

    A cell is replaced if it is among the `aliases`. Otherwise it may be one of the `missing`.
    `categories` are those that rules name. `codes` are numbers that stand for a missing one.
    """

    column: Column
    categories: frozenset[str]
    aliases: Mapping[str, str]
    missing: tuple[str, ...]
    codes: tuple[float, ...]
    decimal_comma: bool
    date_order: str | None

    @cached_property
    def words(self) -> list[str]:
        """Every text that a cell is compared with."""
        return sorted({*self.categories, *self.aliases, *self.missing})

    @property
    def spaced(self) -> bool:
        return any(" " in word for word in self.words)

    @property
    def numerals(self) -> list[str]:
        """The words that may also be written with zeros after a decimal mark."""
        words = self.words if self.column.kind is Kind.CATEGORY else sorted(self.aliases)
        return [word for word in words if _DECIMAL.fullmatch(word)]

    def spellings(self, values: Collection[str]) -> list[str]:
        """The cells that stand for any of the values."""
        meanings = {value: value for value in values} | dict(self.aliases)
        return sorted(cell for cell, meaning in meanings.items() if meaning in values)

    def foldings(self) -> list[tuple[str, str]]:
        """Replacements that bring letters beyond ASCII into the form in which `words` has them."""
        joined = "\n".join(self.words)
        known = joined + "\n" + unicodedata.normalize("NFD", joined)
        return [
            (letter, small)
            for small, letters in _capitals().items()
            if small in known
            for letter in letters
        ]

    def compositions(self) -> list[tuple[str, str]]:
        """Replacements that join small letters with their accents, the longest first."""
        pairs = {(unicodedata.normalize("NFD", c), c) for word in self.words for c in word}
        return sorted((p for p in pairs if p[0] != p[1]), key=lambda p: (-len(p[0]), p))


@cache
def _capitals() -> dict[str, list[str]]:
    """By its folded form, each letter beyond ASCII that folding changes, bar the ligatures."""
    capitals = defaultdict(list)
    for letter in map(chr, range(0x80, 0x1F000)):
        usual = letter == "µ" or unicodedata.is_normalized("NFKC", letter)
        if letter.casefold() != letter and usual and text.key(letter) != letter:
            capitals[text.key(letter)].append(letter)
    return capitals


def _key(cell: str, decimal: str = ",") -> str:
    return text.key(notation.canonical(notation.cleaned(cell), decimal))


def inputs_of(model: RuleModel) -> list[Input]:
    named: dict[str, set[str]] = {column: set() for column in model.tested_columns()}
    for rated in model.rules:
        for test in rated.rule.conditions():
            named[test.column].update(test.values if isinstance(test, Values) else ())
    study = model.schema.study
    inputs = []
    for column in (column for column in model.schema.columns if column.name in named):
        settings = study.column(column.name)[1]
        aliases = {
            _key(spelling): _key(category, study.read.decimal or ".")
            for category, spellings in settings.aliases.items()
            for spelling in (category, *spellings)
        }
        declared = set(map(_key, (*study.missing, *settings.missing)))
        missing = declared | vocabulary.MISSING
        if column.kind is not Kind.CATEGORY:
            missing |= vocabulary.PLACEHOLDERS
        codes = {min(notation.number(code, "."), notation.number(code, ",")) for code in declared}
        inputs.append(
            Input(
                column,
                frozenset(named[column.name]),
                aliases,
                tuple(sorted(missing - set(aliases))),
                tuple(sorted(filter(math.isfinite, codes))) if column.kind is Kind.NUMBER else (),
                study.read.decimal == ",",
                study.read.date_order,
            )
        )
    return inputs


def last_moment(threshold: float) -> str:
    """The latest time that is at most `threshold` days from 1970, as `YYYY-MM-DD hh:mm:ss.ffffff`.

    Comparing times with this one is exact, where arithmetic on days in another language is not.
    """
    ticks = range((datetime.min - _EPOCH) // _TICK, (datetime.max - _EPOCH) // _TICK + 1)
    passing = bisect_right(ticks, threshold, key=lambda tick: tick * _TICK / timedelta(days=1))
    if not passing:
        return "0000-00-00 00:00:00.000000"
    return (_EPOCH + ticks[passing - 1] * _TICK).isoformat(" ", "microseconds")
