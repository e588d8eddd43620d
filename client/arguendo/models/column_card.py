"""All that one column does alone: its rules and linear terms, as bands and slopes."""

from __future__ import annotations

import math
import sys
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, starmap

import numpy as np
from numpy.typing import ArrayLike, NDArray

from arguendo.models.effects import Effect, Scale
from arguendo_core import text
from arguendo_core.arrays import significant
from arguendo_core.data.conditions import Interval
from arguendo_core.data.schema import Column, Kind, Schema
from arguendo_core.data.table import Categories, Cells, Numbers, Table
from arguendo_core.model.linear import LinearTerm
from arguendo_core.model.model import Missing, RatedRule, RuleModel
from arguendo_core.model.training import ColumnSummary
from arguendo_core.rules import wording
from arguendo_core.rules.rule import Body, Conjunction, Rule

# Stands for any category that the model does not name. No key has a space at its start.
OTHER = " "
_EXAMPLES, _STOPS = 3, 4
_FAR_BEYOND = 10  # times the range of the rows
_YEAR, _MONTH = 365.25, 30


@dataclass(frozen=True)
class Line:
    """A band, some categories, a slope or a rule. The reference has no `effect`.

    `until` is the effect at the band's upper end, if a slope runs through it. `numbers` are the
    terms that apply, and `counted` is the rule that covers just these rows, if one does.
    """

    label: str
    effect: Effect | None = None
    until: Effect | None = None
    numbers: tuple[int, ...] = ()
    counted: RatedRule | None = None
    slope: bool = False
    body: Body | None = None  # of a line that joins columns
    units: float = 1  # of a linear term, in the step that its line is for
    where: str = ""  # the values of other columns at which it holds


class Card:
    """A block of a scorecard: the lines of one column, which people know by its `title`."""

    name: str
    title: str
    lines: list[Line]

    def worded(self, line: Line) -> str:
        where = f", where {line.where}" if line.where else ""
        return f"{self.title}{',' if line.slope else ' is'} {line.label}{where}"


def plain_step(amount: str, unit: str | None) -> str:
    if unit == "%":  # or it would read as a share of the value
        unit = "percentage point" if amount == "1" else "percentage points"
    return f"each {text.with_unit(amount, unit)} more"


def ratio_step(term: LinearTerm, unit: str | None) -> tuple[str, float]:
    """A change in a logarithm's argument that suits its range: in words, and as a factor."""
    shift = term.shift or 0
    if term.high + shift >= 4 * (term.low + shift):
        return "each doubling", 2.0
    return "each 1.1-fold rise" if unit == "%" else "each 10% more", 1.1


def step(term: LinearTerm, span: float, schema: Schema) -> tuple[str, float]:
    """A change that a reader can picture in a column of this span: in words, and as a distance."""
    column, unit = schema.by_name[term.column], schema.study.column(term.column)[1].unit
    if term.shift is not None:
        words, ratio = ratio_step(term, unit)
        if term.shift:  # no one can picture a sum's doubling, so its first steps are listed
            stops = ((term.low + term.shift) * ratio**at - term.shift for at in range(_STOPS))
            words = f"each step along {', '.join(text.number(significant(s, 4)) for s in stops)}…"
        return words, math.log(ratio)
    if wording.ordered_categories(column, schema):
        return "each step up", 1
    if column.kind is Kind.DATE:
        steps = (("each year later", _YEAR), (f"each {_MONTH} days later", _MONTH))
        return next((own for own in steps if span >= 2 * own[1]), ("each day later", 1))
    power = math.floor(math.log10(min(span / 2, term.high - term.low)))
    if term.low % 1 == term.reference % 1 == term.high % 1 == 0:
        power = max(power, 0)
    amount = text.rounded(10.0**power, zeros=False)
    return plain_step(amount, unit or schema.units.get(column.name)), 10.0**power


class ColumnCard(Card):
    """One column's own rules and linear terms, added up and set against its typical value.

    `numbers` are those of the `part` model's rules, and then of its linear terms. The `divided`
    ones stand for one condition each of a rule that joins columns, so their counts are not theirs.
    """

    def __init__(
        self, column: Column, part: RuleModel, numbers: Sequence[int], divided: Collection[int]
    ) -> None:
        self.name, self.title, self._divided = column.name, part.words.name(column.name), divided
        self.column, self.part, self._numbers = column, part, numbers
        self.scale = Scale(part)
        self._summary = summary_of(part, column.name)
        # The reference's count then includes the gaps, so its line must name them.
        self._has_gaps = bool(self._summary.missing) and part.missing is not Missing.DROP
        bounds = (
            bound
            for rated in part.rules
            for test in rated.rule.conditions()
            if isinstance(test, Interval)
            for bound in (test.low, test.high)
        )
        self.cuts = sorted(set(filter(math.isfinite, bounds)))
        self.bands: list[Interval] = []  # those that have a line
        lines = list(self._categories() if column.kind is Kind.CATEGORY else self._bands())
        self.lines = lines if part.linear else _with_the_rest(lines, part)
        if part.words.is_yes_or_no(column.name) and (stepped := _as_steps(part)):
            twin = ColumnCard(column, stepped, numbers, divided)
            self.lines, self.bands = twin.lines, twin.bands
            if not all(term.counts for term in part.linear):  # so none was withheld either
                uncounted = {*numbers[len(part.rules) :]}
                self.lines = [
                    replace(own, counted=None) if uncounted & {*own.numbers} else own
                    for own in twin.lines
                ]

    def scores(self, cells: Cells) -> NDArray[np.float64]:
        """What the column adds beyond what it does for the reference case: class × row."""
        return self.part.scores(self._table(cells)) - self.base[:, None]

    def at(self, values: ArrayLike) -> list[Effect]:
        scores = self.scores(Numbers(np.asarray(values, np.float64)))
        return [self.scale.effect(weights) for weights in scores.T]

    def written(self, value: float, unit: bool = False) -> str:
        return self.part.words.value(self.name, value, unit)

    @property
    def limits(self) -> tuple[float, float]:
        """The range over which the slopes are shown."""
        seen = list(map(self._seen, self.part.linear))
        return min(term.low for term in seen), max(term.high for term in seen)

    @property
    def span(self) -> float:
        """From the column's lowest effect to its highest."""
        effects = [e for line in self.lines if not line.slope for e in (line.effect, line.until)]
        effects += self.at(self.limits) if self.part.linear else ()
        values = np.array([(0.0,) * len(self.scale.names), *(e.values for e in effects if e)])
        return float(np.ptp(values, axis=0).max())

    def _seen(self, term: LinearTerm) -> LinearTerm:
        """A term whose limits are far beyond the training rows is shown over those rows' range."""
        low, high = self._summary.low, self._summary.high
        if low is None or high is None or not term.low <= low < high <= term.high:
            return term
        far = term.high - term.low > _FAR_BEYOND * (high - low)
        return replace(term, low=low, high=high) if far else term

    def _table(self, cells: Cells) -> Table:
        size = len(cells.values if isinstance(cells, Numbers) else cells.codes)
        return Table({self.column.name: cells}, size)

    def _firing(self, cells: Cells) -> list[tuple[int, ...]]:
        return list(map(tuple, self.part.predict(self._table(cells)).rules_by_row()))

    def _refer_to(self, cells: Cells) -> None:
        self.reference = cells
        self.base: NDArray[np.float64] = self.part.scores(self._table(cells))[:, 0]
        (self._usual,) = self._firing(cells)

    def _line(self, label: str, fired: tuple[int, ...], groups: Sequence[tuple[int, ...]]) -> Line:
        """The line for rows that meet just these rules, of the `groups` that the card lists."""
        rules = self.part.rules
        whole = (at for at in fired if self._numbers[at] not in self._divided)
        own = [rules[at] for at in whole if sum(at in group for group in groups) == 1]
        numbers = tuple(self._numbers[at] for at in fired)
        line = Line(label, numbers=numbers, counted=own[0] if own else None)
        if not (changed := sorted(set(fired) ^ set(self._usual))):
            return line
        weights = sum(
            (np.array(rules[at].weights) * (1 if at in fired else -1) for at in changed), 0.0
        )
        errors = () if changed[1:] else rules[changed[0]].errors
        return replace(line, effect=self.scale.effect(weights, errors))

    def _categories(self) -> Iterator[Line]:
        known = self._summary.categories
        named = self.part.named_categories().get(self.column.name, set())
        only = self.part.words.only_categories(self.name)
        keys = [*known, *sorted((named | only) - set(known)), *([] if only else [OTHER]), None]
        cells = Categories.of(keys)
        firing = self._firing(cells)
        # With no word of the commonest category, it is taken to be one that no rule is about.
        typical = 0 if known else min(range(len(keys) - 1), key=lambda at: len(firing[at]))
        self._refer_to(cells.take(np.array([typical])))
        groups: dict[tuple[int, ...], list[str | None]] = {self._usual: []}
        for key, fired in zip(keys, firing, strict=True):
            groups.setdefault(fired, []).append(key)
        lines = [
            self._line(self._listed(m, f == self._usual), f, list(groups))
            for f, m in groups.items()
        ]
        yield from sorted(lines, key=lambda line: (1, *line.effect.values) if line.effect else (0,))

    def _listed(self, keys: list[str | None], usual: bool) -> str:
        names = [
            wording.unmistakable(wording.spelling(key, self.column))
            for key in keys
            if key is not None and key != OTHER
        ]
        if OTHER in keys and not (usual and 0 < len(names) <= _EXAMPLES):
            names = [*names[:_EXAMPLES], "any other"]
        if None in keys and (not usual or self._has_gaps):
            names.append("missing")
        return f"{', '.join(names[:-1])} or {names[-1]}" if names[1:] else names[0]

    def _bands(self) -> Iterator[Line]:
        name, schema, linear = self.column.name, self.part.schema, self.part.linear
        bands = [Interval(name, *ends) for ends in pairwise([-math.inf, *self.cuts, math.inf])]
        ends = [(math.nextafter(b.low, math.inf), min(b.high, sys.float_info.max)) for b in bands]
        if places := range(1, len(wording.ordered_categories(self.column, schema)) + 1):
            within = [[at for at in places if b.low < at <= b.high] for b in bands]
            bands = [band for band, found in zip(bands, within, strict=True) if found]
            ends = [(found[0], found[-1]) for found in within if found]
        self.bands = bands if self.cuts else []
        *firing, gap = self._firing(Numbers(np.array([*(last for _, last in ends), math.nan])))
        typical = self._summary.typical
        if linear and (typical is None or all(t.distance(np.array(typical)) for t in linear)):
            typical = linear[0].reference
        if typical is None:
            typical = ends[min(range(len(ends)), key=lambda at: len(firing[at]))][1]
        self._refer_to(Numbers(np.array([typical], np.float64)))
        self.typical = typical

        # A missing value shares the line of a band that it is treated like.
        shared = firing.index(gap) if gap in firing and not linear else None
        groups = firing if shared is not None else [*firing, gap]
        lines = []
        for at, (band, fired) in enumerate(zip(bands, firing, strict=True)):
            label = self.part.words.band(band) if self.cuts else "known"
            if at == shared and (fired != self._usual or self._has_gaps):
                label += ", or missing"
            line = self._line(label, fired, groups)
            values = np.clip(np.clip(ends[at], *self.limits), *ends[at]) if linear else ends[at]
            first, last = self.at(values)
            if first != last:
                line = replace(line, effect=first, until=last)
            elif not (band.low < typical <= band.high or _alike(line.effect, first)):
                line = replace(line, effect=first)
            if self.cuts or not linear:
                lines.append(line)
        if all(line.effect for line in lines):
            yield Line(self.written(typical, unit=True))
        yield from lines
        slopes = zip(linear, self._numbers[len(self.part.rules) :], strict=True)
        yield from starmap(self._slope, sorted(slopes, key=lambda pair: pair[0].low))
        if shared is None:
            line, (effect,) = self._line("missing", gap, groups), self.at([math.nan])
            if not linear or _alike(line.effect, effect):
                yield line
            elif effect.size:
                yield replace(line, effect=effect)

    def _slope(self, term: LinearTerm, number: int) -> Line:
        seen = self._seen(term)
        label, units = step(seen, self.limits[1] - self.limits[0], self.part.schema)
        if seen is term:
            start = " up" if term.shift else f", from {self.written(term.low)}"
            label += f"{start} to {self.written(term.high, unit=True)}"
        if self.cuts:
            label = f"within its bands, {label}"
        effect = self.scale.effect(term.weights, term.errors, units)
        return Line(label, effect, numbers=(number,), slope=True, units=units)


def _as_steps(part: RuleModel) -> RuleModel | None:
    """Of a column of 0 and 1: with a rule in place of each slope, if those say the same."""
    if not part.linear or any(t.missing or t.reference not in (0, 1) for t in part.linear):
        return None

    def rule(term: LinearTerm) -> RatedRule:
        yes = not term.reference
        side = Interval(term.column, low=0) if yes else Interval(term.column, high=0)
        distance = float(term.distance(np.array(float(yes))))
        return RatedRule(
            Rule(Conjunction((side,)), part.schema.classes[0]),
            sum(term.counts),
            sum(term.counts[:1]),
            tuple(distance * weight for weight in term.weights),
            errors=tuple(abs(distance) * error for error in term.errors),
        )

    return replace(part, rules=(*part.rules, *map(rule, part.linear)), linear=())


def _alike(stated: Effect | None, found: Effect) -> bool:
    return stated is not None and np.allclose(stated.values, found.values)


def _with_the_rest(lines: list[Line], part: RuleModel) -> list[Line]:
    """The one line that no rule covers has the rows that the others leave, if those are exact."""
    counted = [line.counted for line in lines if line.counted and len(line.numbers) == 1]
    rest = part.rows - sum(rated.support for rated in counted)
    exact = all(rated.support and not rated.partial for rated in counted) and not is_noisy(part)
    if len(counted) + 1 != len(lines) or not exact or rest <= 0:
        return lines
    label, events = part.event or part.default, 0
    if part.event:
        if not part.shares:
            return lines
        events = round(part.rows * part.shares[part.schema.classes.index(label)]) - sum(
            r.correct if r.rule.label == label else r.support - r.correct for r in counted
        )
    others = RatedRule(Rule(Conjunction(), label), rest, min(max(events, 0), rest))
    return [line if line.numbers else replace(line, counted=others) for line in lines]


def is_noisy(model: RuleModel) -> bool:
    """Whether its counts are: those of a refitted model are the last fit's."""
    return model.origin.fits[-1].privacy is not None


def summary_of(model: RuleModel, column: str) -> ColumnSummary:
    return next((s for s in model.summaries if s.column == column), ColumnSummary(column))
