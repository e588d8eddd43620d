"""What an export must do to a cell in order to read it as `predict` does."""

from __future__ import annotations

import re
import unicodedata
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cache, cached_property
from itertools import groupby
from operator import itemgetter

from arguendo_core import text
from arguendo_core.data import durations
from arguendo_core.data.expression import Expression, apply
from arguendo_core.data.schema import Column, Kind
from arguendo_core.data.study import StudySchema
from arguendo_core.model.model import RuleModel
from arguendo_core.reading import notation
from arguendo_core.reading.familiar import closed_columns, reading_schema
from arguendo_core.reading.vocabulary import ColumnWords

_EPOCH = datetime(1970, 1, 1)
_TICK = timedelta(microseconds=1)
_DECIMAL = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")


@dataclass(frozen=True, eq=False)
class Input:
    """One reading of the column `header`. All its values are in the form of `text.key`.

    A cell is replaced if it is among the `aliases`. Otherwise it may be one of the `missing`.
    `categories` are those that rules name. `codes` are numbers that stand for a missing one.
    `numerals` may also be written with more zeros after a decimal mark. If the column is `ordered`,
    the aliases give each category's place, and no other cell can be read. A number with three
    decimals under `grouped_below` may be a thousand times as large, with a point for thousands. A
    `closed` column has no answer for any other value. `decimal_comma` is the study's setting, and
    `trained_on_commas` what the training rows showed. A duration is divided by so many `hours`, and
    cannot be read if there are none.

    A derived column has no cell, but a `derivation` from earlier inputs. If it is `coded`, then
    `cases` gives the category or the place that each of its values stands for.
    """

    header: str
    column: Column
    categories: frozenset[str]
    aliases: Mapping[str, str]
    missing: tuple[str, ...]
    codes: tuple[float, ...]
    numerals: list[str]
    ordered: bool
    decimal_comma: bool
    date_order: str | None
    grouped_below: float
    closed: Collection[str]
    trained_on_commas: bool
    hours: float | None = 1
    derivation: Expression | None = None
    cases: Mapping[float, str] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def coded(self) -> bool:
        return self.ordered or self.column.kind is Kind.CATEGORY

    @property
    def other(self) -> str:
        """What a derived value with no case stands for: a place or a word that nothing names."""
        return "0" if self.ordered else free_name("other", self.words)

    def answered(self) -> Expression | None:
        """1 where the model has an answer for a derived value, unless it has one for all."""
        if self.derivation is None or not (self.closed or self.ordered):
            return None
        values = [v for v, key in self.cases.items() if self.ordered or key in self.closed]
        tests = (apply("==", self.derivation, v) for v in (values if self.coded else (0, 1)))
        return apply("else", apply("or", 0, *tests), 1)

    @cached_property
    def words(self) -> list[str]:
        """Every text that a cell is compared with."""
        return sorted({*self.categories, *self.aliases, *self.missing, *self.closed})

    @property
    def spaced(self) -> bool:
        return any(" " in word for word in self.words)

    def meanings(self) -> dict[str, list[str]]:
        """The aliases, by what they stand for."""
        pairs = sorted((meaning, cell) for cell, meaning in self.aliases.items())
        return {name: [cell for _, cell in group] for name, group in groupby(pairs, itemgetter(0))}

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


def free_name(name: str, taken: Collection[str]) -> str:
    while name in taken:
        name += "_"
    return name


def tested_inputs(model: RuleModel) -> list[Input]:
    """The columns that the model's terms name, each as if the table held it."""
    schema, named, tested = reading_schema(model), model.named_categories(), model.tested_columns()
    lows = {s.column: s.low or 0 for s in model.summaries if (s.high or 0) >= 1000}
    closed = closed_columns(model)
    inputs = []
    for column in (column for column in schema.columns if column.name in tested):
        name = column.name
        unit = durations.learned_in(schema, name) or schema.study.column(name)[1].unit
        hours = (
            durations.HOURS.get(unit or "hours") if unit or name != model.family.exposure else None
        )
        known = named.get(name, ()), lows.get(name, 0), closed.get(name, ())
        inputs.append(replace(read_as(column, schema.study, *known), hours=hours))
    return inputs


def read_as(
    column: Column,
    study: StudySchema,
    named: Collection[str],
    low: float = 0,
    closed: Collection[str] = (),
    operand: bool = False,
) -> Input:
    """The categories of a derivation, or of an `operand` of one, count as declared."""
    settings = study.column(column.name)[1]
    if column.kind is Kind.CATEGORY and (operand or settings.derivation):
        settings = settings.model_copy(update={"type": "category"})
    words, decimal = ColumnWords(study, settings, column), study.read.decimal or "."

    def key(category: str) -> str:
        return text.key(notation.canonical(notation.cleaned(category), decimal, words.codes))

    aliases = {spelling: key(category) for spelling, category in words.aliases.items()}
    numerals = (
        {*aliases, *words.declared, *named, *closed} if column.kind is Kind.CATEGORY else {*aliases}
    )
    if words.codes:  # their last zeros count, as in ColumnWords.value and notation.canonical
        numerals = {word for word in aliases if "." not in word} | words.declared
        meanings = {word: word for word in (*named, *closed)} | aliases
        for word in filter(_DECIMAL.fullmatch, meanings.keys() - numerals):
            written = word if "." in word else f"{word}.0"
            aliases |= dict.fromkeys({written, written.replace(".", decimal)}, meanings[word])
    places = {key(name): str(place) for place, name in enumerate(settings.categories, 1)}
    ordered = settings.ordered and column.kind is Kind.NUMBER  # a formula may make it a factor
    if ordered:
        aliases = {spelling: places[category] for spelling, category in aliases.items()}
    missing = words.missing | (words.placeholders if column.kind is not Kind.CATEGORY else set())
    return Input(
        column.name,
        column,
        frozenset(named),
        aliases,
        tuple(sorted(missing)),
        words.missing_numbers if column.kind is Kind.NUMBER and not ordered else (),
        sorted(filter(_DECIMAL.fullmatch, numerals)),
        ordered,
        decimal == ",",
        study.read.date_order or (column.notation if column.kind is Kind.DATE else None),
        0 if study.read.decimal else max(low, 0) / 1000**0.5,  # nearer the range with no point
        closed,
        column.notation == "," and not study.read.decimal,
    )


def last_moment(threshold: float) -> str:
    """The latest time that is at most `threshold` days from 1970, as `YYYY-MM-DD hh:mm:ss.ffffff`.

    Comparing times with this one is exact, where arithmetic on days in another language is not.
    """
    ticks = range((datetime.min - _EPOCH) // _TICK, (datetime.max - _EPOCH) // _TICK + 1)
    passing = bisect_right(ticks, threshold, key=lambda tick: tick * _TICK / timedelta(days=1))
    if not passing:
        return "0000-00-00 00:00:00.000000"
    return (_EPOCH + ticks[passing - 1] * _TICK).isoformat(" ", "microseconds")
