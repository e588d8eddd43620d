"""A model's columns, values and conditions as people read them. Every output for people asks here.

What a program reads, and what a site's owner approves, keeps the names and signs of `wording`.
"""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from arguendo_core import text
from arguendo_core.data import declared
from arguendo_core.data.conditions import Condition, Interval, Values
from arguendo_core.data.schema import Kind, Schema
from arguendo_core.data.table import Cells, Numbers
from arguendo_core.model.training import ColumnSummary
from arguendo_core.rules import wording
from arguendo_core.rules.rule import Body

_YES = re.compile(r"1|y|t|yes|true")
# Classes that say nothing without their column's name.
_BARE = re.compile(rf"{_YES.pattern}|n|f|no|false|[-+\d.]+")


def labelled(term: str, labels: Mapping[str, str]) -> str:
    """A term of a formula or a condition, with its columns' labels in place of their names.

    >>> labelled("rcs(age, 4):sex + age2", {"age": "Age", "sex": "Sex", "rcs": "Other"})
    'rcs(Age, 4):Sex + age2'
    """
    if not labels:
        return term
    names = "|".join(map(re.escape, sorted(labels, key=len, reverse=True)))
    # What is quoted, or follows "is", is a category.
    pattern = rf"""("[^"]*"|'[^']*'|(?<= is ).*?(?= and |$))|`?(?<![\w.-])({names})(?![\w.(-])`?"""
    return re.sub(pattern, lambda found: labels[found[2]] if found[2] else found[0], term)


class Words:
    """`summaries` say what the columns held in training."""

    def __init__(self, schema: Schema, summaries: Iterable[ColumnSummary] = ()) -> None:
        self.schema = schema
        self._summaries = {summary.column: summary for summary in summaries}

    def name(self, column: str) -> str:
        return self.schema.shown(column)

    def term(self, term: str) -> str:
        """A column's name, or an expression of some."""
        return labelled(term, self.schema.labels)

    def key(self, columns: Iterable[str]) -> list[str]:
        """As in `sbp: Systolic pressure (mmHg)`, for each one that has a label or a unit."""
        return [wording.visible(f"{c}: {self.heading(c)}") for c in columns if self.heading(c) != c]

    def heading(self, column: str) -> str:
        """With the unit, as over figures that have none: `Age (years)`."""
        return text.heading(self.name(column), self.unit(column))

    def unit(self, column: str) -> str | None:
        """The one that the study gives. One that is in the column's name goes without saying."""
        return self.schema.study.column(column)[1].unit

    def outcome(self, label: str) -> str:
        """A class, such as `malignant` or `died = 1`. A target's own label stands for its yes."""
        target, key = self.schema.target, text.key(label)
        if not _BARE.fullmatch(key):
            return label
        keys = sorted(map(text.key, self.schema.classes))
        is_yes = _YES.fullmatch(key) and len(keys) == 2 and (key != "1" or keys[0] == "0")
        if is_yes and self.name(target) != target:
            return self.name(target)
        return f"{self.name(target)} = {label}"

    def is_yes_or_no(self, column: str) -> bool:
        """Whether it is held as numbers, and those are 0 and 1."""
        own, summary = self.schema.by_name[column], self._summary(column)
        if own.kind is not Kind.NUMBER or self.unit(column):
            return False
        derived = self.schema.study.derivations.get(column)
        two_values = summary.whole and (summary.low, summary.high) == (0, 1)
        return bool(own.pair or two_values or (derived and derived.test))

    def value(self, column: str, number: float, unit: bool = True) -> str:
        if number in (0, 1) and self.is_yes_or_no(column):
            return "yes" if number else "no"
        written = wording.describe_value(number, self.schema.by_name[column], self.schema)
        return self._measured(column, written) if unit else written

    def cell(self, column: str, cells: Cells, row: int = 0) -> str:
        if isinstance(cells, Numbers) and not math.isnan(cells.values[row]):
            number = float(cells.values[row])
            if self.schema.study.derivations.get(column) and self._is_plain_number(column):
                number = float(f"{number:.6g}")  # nobody wrote its digits, which may have no end
            return self.value(column, number)
        return wording.describe_cell(cells, row, self.schema.by_name[column], self.schema)

    def band(self, band: Interval) -> str:
        """What follows `COLUMN is`. It says nothing of missing values."""
        if (only := self._only_value(band)) is not None:
            return self.value(band.column, only)
        words = wording.describe_range(band, self.schema)
        if self._is_whole(band):
            words = f"{text.number(band.low + 1)} to {text.number(band.high)}"
        return self._measured(band.column, words)

    def condition(self, condition: Condition) -> str:
        """`parse_body` reads it back, as a condition that the same training rows meet."""
        condition, name = self.shorter(condition), self.name(condition.column)
        known = replace(condition, missing=False)
        if condition.no_value or condition.any_value or isinstance(known, Values):
            return wording.describe_condition(condition, self.schema, name)
        if self._is_whole(known) or self._only_value(known) is not None:
            phrase = f"{name} is {self.band(known)}"
        else:
            written = wording.describe_condition(known, self.schema, name)
            phrase = self._measured(known.column, written)
        return f"{phrase} (or missing)" if condition.missing else phrase

    def phrases(self, body: Body) -> list[str]:
        return wording.phrases(body, self.schema, self.condition)

    def body(self, body: Body) -> str:
        return " and ".join(self.phrases(body)) or "always"

    def shorter(self, condition: Condition) -> Condition:
        """By its other categories, if those are fewer. In a tie, by those that pass."""
        if not isinstance(condition, Values) or not condition.values:
            return condition
        known = self.only_categories(condition.column) or self._seen(condition.column)
        rest = known - condition.values
        if rest and len(rest) < len(condition.values) + condition.negated:
            return replace(condition, values=rest, negated=not condition.negated)
        return condition

    def only_categories(self, column: str) -> frozenset[str]:
        """Their keys, if a row with any other gets no prediction. Otherwise none."""
        listed = declared.categories_of(self.schema.study, column)
        seen = self._seen(column)
        pair = self.schema.by_name[column].pair or (seen if len(seen) == 2 else ())
        return frozenset(map(text.key, listed or pair))

    def fine_print(self, conditions: Iterable[Condition]) -> Iterator[str]:
        """What these bands and conditions do with values that their words do not foresee."""
        conditions = list(conditions)
        bands = [c for c in conditions if isinstance(c, Interval)]
        single = [band for band in bands if self._only_value(band) is not None]
        pairs = {band.column for band in single if self.is_yes_or_no(band.column)}
        if pairs:
            yield f"For {self._listed(pairs)}, 0 is no and 1 is yes."
        if whole := {band.column for band in bands if self._is_whole(band)}:
            yield f"For {self._listed(whole)}, a fraction counts as the next whole number up."
        for band in dict.fromkeys(replace(band, missing=False) for band in single):
            if band.low == -math.inf and band.column not in pairs:
                yield f'"{self.condition(band)}" also holds for any lower value.'
        for own in dict.fromkeys(c for c in conditions if isinstance(c, Values)):
            if self.shorter(own) != own and not self.only_categories(own.column):
                verb = "also holds" if own.negated else "does not hold"
                yield f'"{self.condition(own)}" {verb} for a category that training lacked.'

    def _summary(self, column: str) -> ColumnSummary:
        return self._summaries.get(column) or ColumnSummary(column)

    def _seen(self, column: str) -> frozenset[str]:
        """The training rows' categories, if all of them are known."""
        summary = self._summary(column)
        return frozenset(summary.categories if summary.closed else ())

    def _listed(self, columns: Iterable[str]) -> str:
        return text.listed(sorted(map(self.name, columns)), None)

    def _measured(self, column: str, words: str) -> str:
        """Words that end in a number, with the column's unit."""
        return text.with_unit(words, self.unit(column))

    def _is_plain_number(self, column: str) -> bool:
        own = self.schema.by_name[column]
        return own.kind is Kind.NUMBER and not wording.ordered_categories(own, self.schema)

    def _is_whole(self, band: Interval) -> bool:
        """Whether it lies between two whole numbers, in a column of them."""
        whole = self._summary(band.column).whole and self._is_plain_number(band.column)
        return whole and band.low % 1 == band.high % 1 == 0

    def _only_value(self, band: Interval) -> float | None:
        """The one value of its column that a band holds, if it holds just one."""
        if self.is_yes_or_no(band.column):
            inside = [value for value in (0.0, 1.0) if band.low < value <= band.high]
            return inside[0] if len(inside) == 1 else None
        if self._is_whole(band) and band.high - band.low == 1:
            return band.high
        summary, ends = self._summary(band.column), self.schema.study.column(band.column)[1].range
        lowest = summary.low if ends is None or summary.low is not None else ends[0]
        is_least = band.high == lowest and (summary.from_low or not lowest)
        if band.low == -math.inf and is_least and self._is_plain_number(band.column):
            return band.high
        return None
