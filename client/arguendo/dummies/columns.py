"""What each dummy column holds: from a description, or a model, or the schema, or by a guess."""

import math
from collections.abc import Iterable, Sequence
from decimal import Decimal
from functools import cached_property
from typing import TypeVar

import numpy as np

from arguendo.dummies import laws
from arguendo.dummies.brief import Brief
from arguendo.dummies.laws import Law
from arguendo_core import text
from arguendo_core.arrays import Floats
from arguendo_core.data import declared, durations, headings
from arguendo_core.data.expression import COMPARISONS
from arguendo_core.data.profile import RARE_CLASSES
from arguendo_core.data.response import CENSORED
from arguendo_core.data.schema import Kind
from arguendo_core.errors import InputError
from arguendo_core.families.competing import Competing
from arguendo_core.formats.description import Cohort, ColumnFigures
from arguendo_core.model.event import event_class
from arguendo_core.model.training import ColumnSummary
from arguendo_core.reading import identifiers, vocabulary
from arguendo_core.rules.wording import spelling

_T = TypeVar("_T")

_GAPS = 0.02  # of a predictor, unless its own share is known
_MOST_CODES = 6  # a range of so few whole numbers holds no fractions
# In deviates from the median. A declared range is wider than the rows; a model's limits are not.
_RANGE_REACH, _LIMITS_REACH = 2.8, 2.0
# Ranges for columns that declare none: by their part in the outcome, or by a word of their name.
_USUAL = {
    "weights": (0.5, 5.5),
    "exposure": (0.5, 10),
    "count": (0, 10),
    "age": (18, 95),
    "height": (145, 200),
    "weight": (40, 130),
    "bmi": (16, 42),
}
_DATES, _BIRTHS = (16436, 20088), (-14610, 10957)  # 2015 to 2024, and 1930 to 1999
_FOLLOW_UP_YEARS = 10
_NO_EVENT = {*CENSORED, *(no for _, no in vocabulary.BOOLEANS)}


class Column:
    """Its cells are numbers: a date's days, and a listed category's place from 1.

    A `guess` says what was assumed of it, if anything was.
    """

    def __init__(self, name: str, brief: Brief) -> None:
        self.name, self._brief, self.part = name, brief, brief.part(name)
        self.settings, self.guess = brief.study.column(name)[1], ""
        self._outcome = brief.outcome_with(name)
        self._words = headings.words(name).split()
        self._uses = [node for node in brief.nodes if node.name and brief.name(node.name) == name]
        description, model = brief.description, brief.model
        self.is_class = bool(description and brief.name(description.target) == name)
        self.is_class &= bool(description and description.by_class)
        self._overall = self.figures(description.overall) if description else ColumnFigures()
        summaries = ((own.column, own) for own in (model.summaries if model else ()))
        self._summary = self._mine(summaries) or ColumnSummary(name)
        self._modelled = self._mine(model.schema.by_name.items()) if model else None
        self.kind = self._kind()
        self.labels = self._labels()
        self.is_listed = self.kind is Kind.CATEGORY or self.settings.ordered
        self.law = self.law_of(self._overall) or self._law()

    def _mine(self, named: Iterable[tuple[str, _T]]) -> _T | None:
        return next((item for name, item in named if self._brief.name(name) == self.name), None)

    def figures(self, cohort: Cohort) -> ColumnFigures:
        if self.is_class:
            return ColumnFigures(known=cohort.rows, missing=0, levels=cohort.classes)
        return self._mine(cohort.columns.items()) or ColumnFigures()

    @property
    def is_told(self) -> bool:
        """Whether a description or a model says how it is spread."""
        summary, figures = self._summary, self._overall
        summarised = summary.typical is not None or bool(summary.categories)
        return summarised or bool(figures.levels or figures.quartiles or figures.deviation)

    @property
    def names_rows(self) -> bool:
        """Whether it is an identifier, or is of as little use."""
        if self.part or self._uses or self._modelled or self.is_told:
            return self.part == "person"
        undeclared = not (self.settings.type or self.settings.categories or self.settings.range)
        return self.settings.type == "ignore" or (undeclared and identifiers.named(self.name))

    def _kind(self) -> Kind:
        description, stated = (
            self._brief.description,
            declared.kind_of(self._brief.study, self.name),
        )
        if self._modelled and stated not in (None, self._modelled.kind) and not self.part:
            raise InputError(
                f"the schema gives column {self.name!r} the type {stated}, and the model has "
                f"{self._modelled.kind}. Give a model of the same study."
            )
        if self.part in ("number", "count", "time", "exposure", "entry", "weights"):
            return Kind.NUMBER
        told = self._modelled.kind if self._modelled else None
        if kind := stated or told or self._mine(description.kinds.items() if description else ()):
            return kind
        operations = {node.op for node in self._uses}
        if "is" in operations or self.settings.aliases:
            return Kind.CATEGORY
        if {"date", "dob", "born"} & {*self._words}:
            return Kind.DATE
        labelled = self.part or self.is_class or {"sex", "gender"} & {*self._words}
        calculated = "column" in operations and not self._is_bare
        return Kind.CATEGORY if labelled and not (calculated or self._cuts) else Kind.NUMBER

    @cached_property
    def _is_bare(self) -> bool:
        """Whether no arithmetic is done on it."""
        parents = (node for node in self._brief.nodes if node.op not in COMPARISONS)
        knotted = (own.expression for own in self._brief.variables if own.knots)
        operands = (*(arg for node in parents for arg in node.args), *knotted)
        return not any(node in self._uses for node in operands)

    @cached_property
    def _cuts(self) -> list[float]:
        """The numbers that it is compared with."""
        tests = (node.args for node in self._brief.nodes if node.op in COMPARISONS)
        args = (arg for pair in tests if any(own in self._uses for own in pair) for arg in pair)
        return [arg.value for arg in args if arg.op == "number"]

    # Categories, and numbers that are codes.

    def _labels(self) -> list[str]:
        if self.settings.categories:
            return list(self.settings.categories)
        model, levels = self._brief.model, [*self._overall.levels]
        if self.part == "event":
            return self._endings()
        if model and self._brief.name(model.schema.target) == self.name and self.part == "class":
            levels = [*model.schema.classes]
        levels = [label for label in levels if label != RARE_CLASSES]
        factors = [v for v in self._brief.variables if v.factor and v.expression in self._uses]
        if self.kind is not Kind.CATEGORY:
            if levels and all(map(_is_number, levels)):
                return sorted(levels, key=float)
            return ["0", "1"] if self.part == "class" and not self.settings.range else []
        if model and self._modelled:
            keys = [*self._summary.categories, *sorted(model.named_categories().get(self.name, ()))]
            levels += [spelling(key, self._modelled) for key in keys]
        if len(levels) < 2:
            self.guess = "`categories`"
        levels += [*self.settings.aliases, *(node.level for node in self._uses if node.level)]
        levels += [own.reference for own in factors if own.reference]
        found = list({text.key(label): label for label in reversed(levels)}.values())[::-1]
        if len(found) > 1:
            return found
        pairs = (["female", "male"], *(pair[::-1] for pair in vocabulary.BOOLEANS))
        if found:
            own = text.key(found[0])
            pair = next((pair for pair in pairs if own in pair), ["other"])
            return [*found, *(word for word in pair if word != own)]
        if {"sex", "gender"} & {*self._words}:
            return pairs[0]
        return ["no", "yes"] if self.part else ["a", "b", "c"]

    def _endings(self) -> list[str]:
        model, cause = self._brief.model, self._outcome["cause"]
        labels = [*self.settings.aliases]
        coded = _is_number(cause or "1") or self.kind is Kind.NUMBER
        if not _NO_EVENT & set(map(text.key, labels)):
            labels.insert(0, "0" if coded else "censored")
        others = [part.family.part for part in model.parts] if model else []
        others += [own["cause"] for own in self._brief.outcomes if own.get("event") == self.name]
        others = [*dict.fromkeys(n for n in others if n not in ("", cause, Competing.other_parts))]
        rival = ("1" if cause == "2" else "2") if coded else "other"
        wanted = [cause, *(others or [rival])] if cause else ["1"] * (len(labels) < 2)
        return [*labels, *(own for own in wanted if text.key(own) not in map(text.key, labels))]

    def place(self, label: str) -> int | None:
        """Among the labels. An event's may also be an ending, as a description words it."""
        keys, key = list(map(text.key, self.labels)), text.key(label)
        if key in keys or self.part != "event":
            return keys.index(key) if key in keys else None
        cause = text.key(self._outcome["cause"])
        alike = (own for own in keys if (own in _NO_EVENT) == (key in _NO_EVENT) and own != cause)
        return next(map(keys.index, alike), None)

    def cell(self, label: str) -> float:
        at = self.place(label)
        return math.nan if at is None else self._values[at]

    @cached_property
    def _values(self) -> list[float]:
        if self.is_listed:
            return list(range(1, len(self.labels) + 1))
        return list(map(float, self.labels))

    def _counts(self, figures: ColumnFigures) -> Floats:
        """By label. Those that are withheld, or too rare to be named, share the rows left over."""
        counts = np.full(len(self.labels), np.nan)
        for label, count in figures.levels.items():
            if (at := self.place(label)) is not None and count is not None:
                counts[at] = max(count, 0)
        unknown = np.isnan(counts)
        if unknown.all():
            return np.zeros(len(counts))
        left = (figures.known or 0) - np.nansum(counts)
        return np.where(unknown, max(left / max(unknown.sum(), 1), figures.known is None), counts)

    def _shares(self) -> Floats:
        """With no description: a model's counts where it has them, and else by their order."""
        model, count = self._brief.model, len(self.labels)
        order = [at for key in self._summary.categories if (at := self.place(key)) is not None]
        if not order and count == 2 and not self.settings.ordered:
            order = [1 - event_class(self.labels, [1, 0])]
        shares = np.zeros(count)
        shares[list(dict.fromkeys([*order, *range(count)]))] = laws.falling(count)
        counted = np.array([self._share_at(label) for label in self.labels])
        if model and model.shares and self._brief.name(model.schema.target) == self.name:
            by_class = dict(zip(model.schema.classes, model.shares, strict=True))
            counted = self._counts(ColumnFigures(known=0, levels={}))
            for label, share in by_class.items():
                counted[self.place(label) or 0] += share
        unknown = np.isnan(counted)
        left = max(1 - np.nansum(counted), 0.01) / (shares[unknown].sum() or 1)
        return np.where(unknown, shares * left, counted)

    def _share_at(self, level: str = "") -> float:
        """Of a category or, with no `level`, of the 1s. NaN unless a formula has counted them."""
        model = self._brief.model
        for own in model.formula.columns if model and model.formula and model.rows else ():
            test = own.expression
            if model and own.rows and test in self._uses and test.level == text.key(level):
                return own.rows / model.rows
        return math.nan

    # Numbers and dates.

    @cached_property
    def ends(self) -> tuple[float, float]:
        """That no cell passes."""
        if self.settings.range:
            return self.settings.range
        told = self._overall.quartiles or (self._summary.low, self._summary.typical)
        least = next((value for value in told if value is not None), None)
        least = self._range[0] if least is None else least
        return 0 if least >= 0 and self.kind is Kind.NUMBER else -math.inf, math.inf

    @cached_property
    def _range(self) -> tuple[float, float]:
        if self.settings.range:
            return self.settings.range
        if self.kind is Kind.DATE:
            return _BIRTHS if {"birth", "born", "dob"} & {*self._words} else _DATES
        usual = next((_USUAL[w] for w in (self.part, *self._words) if w in _USUAL), None)
        if self.part in ("time", "entry"):
            target = self._brief.study.column(self._outcome["target"])
            hours = durations.HOURS[durations.stated(*target) or "days"]
            end = _FOLLOW_UP_YEARS * durations.HOURS["years"] / hours
            usual = 0, round(end) / (5 if self.part == "entry" else 1)
        if self._cuts and not (usual and usual[0] < min(self._cuts) <= max(self._cuts) < usual[1]):
            low, high = min(self._cuts), max(self._cuts)
            if self._is_bare and {low, high} <= {0, 1} and not usual:
                return 0, 1 + 3 * any(
                    n.op != "==" and self._uses[0] in n.args for n in self._brief.nodes
                )
            low, high = low - abs(low) / 2, high + max(abs(high), 1)
            return (min(low, usual[0]), max(high, usual[1])) if usual else (low, high)
        factor = any(own.factor and own.expression in self._uses for own in self._brief.variables)
        return usual or ((1, 3) if factor else (0, 100))

    def _law(self) -> Law:
        if self.labels and not (self.settings.ordered and self._summary.typical is not None):
            return laws.levels(self._values, self._shares())
        summary = self._summary
        if summary.typical is not None and summary.low is not None and summary.high is not None:
            low, middle, high = summary.low, summary.typical, summary.high
            if self._is_two_valued:
                ones = self._share_at()
                upper = (0.7 if middle == high else 0.3) if math.isnan(ones) else ones
                return laws.levels([low, high], [1 - upper, upper])
            return laws.through(low, middle, high, _LIMITS_REACH)
        if self.labels:
            return laws.levels(self._values, self._shares())
        low, high = self._range
        if not (self.settings.range or self.name in self._brief.derived):
            self.guess = "`range`" if self.settings.type else "`type` and `range`, or `categories`"
        if self._is_code:
            codes = np.arange(low, high + 1).tolist()
            return laws.levels(codes, laws.falling(len(codes)))
        skewed = self.kind is Kind.NUMBER and 0 <= 10 * low < high and "age" not in self._words
        middle = low + (high - low) * (0.25 if skewed else 0.45)
        if summary.typical is not None:
            middle = summary.typical
            if not low <= middle <= high:
                low, high = sorted([middle / 2, middle * 2])
        return laws.through(low, middle, high, _RANGE_REACH)

    @property
    def _is_two_valued(self) -> bool:
        low, high = self._summary.low or 0, self._summary.high or 0
        return high - low == 1 and self._summary.typical in (low, high) and not low % 1

    @property
    def _is_code(self) -> bool:
        low, high = self._range
        is_amount = self.part not in ("", "class") or not self._is_bare
        return high - low < _MOST_CODES and not (low % 1 or high % 1 or is_amount)

    def law_of(self, figures: ColumnFigures) -> Law | None:
        """None if too much is withheld."""
        if not self.labels:
            return laws.described(figures, self.ends)
        counts = self._counts(figures)
        return laws.levels(self._values, counts) if counts.sum() else None

    @cached_property
    def decimals(self) -> int:
        """As many as the published values have, or else enough to show the spread."""
        if self.is_listed or self.kind is Kind.DATE or self.part == "count":
            return 0
        summary = self._summary
        told: Sequence[float | None] = self._values or self._overall.quartiles or ()
        told = told or (summary.low, summary.typical, summary.high)
        written = [_decimals(value) for value in told if value is not None]
        spread = float(self.law(laws.GRID).clip(*self.ends).std()) or 1
        enough = max(math.ceil(math.log10(3 / spread)), 0)
        if self._values or self._is_two_valued:
            return max(written, default=0)
        if written and not (self._overall.margins or (summary.typical and summary.low is None)):
            return min(max(written), enough + 1) if any(written) or spread > 0.3 else enough
        return 0 if self._is_code and not written else enough

    def rounded(self, values: Floats) -> Floats:
        if self.labels:
            return values.round(self.decimals).clip(min(self._values), max(self._values))
        low, high = self.ends
        if self.part in ("time", "exposure", "weights"):
            low = max(low, 10.0**-self.decimals)
        return values.round(self.decimals).clip(low, high) + 0.0

    def gaps(self, cohort: Cohort | None = None) -> float:
        """The share of its cells that are empty."""
        for figures in (self.figures(cohort) if cohort else self._overall, self._overall):
            if figures.missing is not None and figures.known is not None:
                return max(figures.missing, 0) / max(figures.known + figures.missing, 1)
        if self._summary.missing is not None or self.is_told:
            return self._summary.missing or 0
        return 0 if self.name in self._brief.outcome_inputs else _GAPS


def _is_number(label: str) -> bool:
    try:
        return math.isfinite(float(label))
    except ValueError:
        return False


def _decimals(value: float) -> int:
    return max(-int(Decimal(repr(float(value))).normalize().as_tuple().exponent), 0)
