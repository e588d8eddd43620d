"""The table of effects, as a journal prints it and as a spreadsheet takes it."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from arguendo.models.column_card import is_noisy
from arguendo.models.effects import Effect, Scale
from arguendo.results.effect_rows import WHOLE, WIDER, Block, Blocks, Row, Test
from arguendo.results.sheets import Record
from arguendo.results.tables import INDENT, NO_FIGURE, ResultTable, p_value
from arguendo_core.arrays import significant
from arguendo_core.families.base import FAR
from arguendo_core.formats.effects import Counts, Effects, WaldTest
from arguendo_core.model.model import RuleModel

_COUNTED = ("rows", "people", "events")
_DIGITS = 6
_BLANK = ("", "reference", NO_FIGURE)  # a column that has nothing else is left out
_HEADINGS = {
    "Unadjusted": "Unadjusted (95% CI)",
    "Unadjusted P": "P",
    "Adjusted": "Adjusted (95% CI)",
    "Sandwich": "Sandwich 95% CI",
}


class _Figure(NamedTuple):
    """On the scale of the scores."""

    value: float | None = None
    low: float | None = None
    high: float | None = None


def _figure(effect: Effect | None, at: int, separates: bool) -> _Figure:
    if effect is None:
        return _Figure()
    value, (low, high) = effect.values[at], effect.bounds[at] if effect.errors else (None, None)
    if separates:  # the likelihood has no peak, and only a prior keeps the rest finite
        return _Figure(low=low) if value > 0 else _Figure(high=high)
    return _Figure(value, low, high)


def _p(test: WaldTest | None) -> str:
    return p_value(test.p_value) if test else ""


class EffectTables:
    """Those of one of a model's parts: a table for each class that is set against another."""

    def __init__(self, model: RuleModel, effects: Effects | None) -> None:
        self.model, self.effects, self._scale = model, effects, Scale(model)
        blocks = Blocks(model, effects)
        self.blocks, self.against = list(blocks), blocks.against
        self._classes = [at for at in range(len(self._scale.names)) if at != self.against]
        self._overall = effects.counts if effects else Counts(rows=model.rows or None)

    def _counts(self, counts: Counts | None, at: int) -> dict[str, int | None]:
        if counts is None:
            return {}
        events = counts.events
        if counts.by_class:
            events = counts.by_class[self.model.schema.classes.index(self._scale.names[at])]
        return {"rows": counts.rows, "people": counts.people, "events": events}

    def records(self) -> Iterator[Record]:
        scale, family = self._scale, self.model.family
        for at in self._classes:
            common: Record = {"cause": family.cause, "against": scale.versus(self.against)}
            common = {**common, "class": scale.names[at] if family.has_classes else None}
            yield {**common, "term": "(all rows)", **self._counts(self._overall, at)}
            for block in self.blocks:
                named = {**common, "term": block.label, "label": block.title}
                yield from ({**named, **self._record(row, at)} for row in block.rows)
                for test in block.tests:
                    own = test.adjusted.model_dump() if test.adjusted else {}
                    crude = test.unadjusted.p_value if test.unadjusted else None
                    yield {
                        **common,
                        "term": test.term,
                        "label": self.model.words.term(test.term),
                        "test": test.kind,
                        **own,
                        "unadjusted_p_value": crude,
                    }

    def _record(self, row: Row, at: int) -> Record:
        record: dict[str, str | float | None] = {"level": row.level, "where": row.where}
        record |= {"reference": int(row.reference), "measure": self._scale.measure.lower()}
        for name in "unadjusted", "adjusted", "sandwich":
            figure = _figure(getattr(row, name), at, row.separates)
            for end, value in zip(("", "_low", "_high"), figure, strict=True):
                if value is not None:
                    record[name + end] = significant(self._measured(value), _DIGITS)
        return record | self._counts(row.counts, at)

    def printed(self, brief: bool = False) -> Iterator[ResultTable]:
        scale = self._scale
        for at in self._classes:
            blocks = map(_without_pointers, self.blocks) if brief else self.blocks
            lines = [] if brief else [{"Term": "All", **self._count_cells(self._overall, at)}]
            lines += [line for block in blocks for line in self._lines(block, at)]
            order = ["Term", *_COUNTED, "Unadjusted", "Unadjusted P", "Adjusted", "Sandwich", "P"]
            order = ["Term", "Adjusted", "P"] if brief else order
            kept = [n for n in order if any(line.get(n, "") not in _BLANK for line in lines)]
            named = {"rows": "Rows", "people": "People", "events": "Events", **_HEADINGS}
            if self.model.family.has_classes:
                named["events"] = f"With {self.model.words.outcome(scale.names[at])}"
            if (privacy := self.model.origin.fits[-1].privacy) and privacy.counts_people:
                named["rows"] = "People"
            yield ResultTable(
                "effects",
                scale.titled(self.against, at),
                [named.get(name, name) for name in kept],
                [[line.get(name, "") for name in kept] for line in lines],
            )

    def _lines(self, block: Block, at: int) -> Iterator[dict[str, str]]:
        """A term of one row takes one line."""
        head = {"Term": block.title}
        below: dict[str, dict[str, str]] = {}
        if not block.rows:
            head["Adjusted"] = "see interaction"
        elif len(block.rows) == 1:
            head = self._cells(block.rows[0], at)
            head["Term"] = f"{block.title}, {head['Term']}"
        for test in block.tests:
            cells = {"Unadjusted P": _p(test.unadjusted), "P": _p(test.adjusted)}
            if test.kind == WHOLE and test.term in block.conditional:
                cells["P"] = ""
            if test.kind == WHOLE and not block.terms[1:]:
                head |= cells
            elif cells["P"]:
                words = _tested(replace(test, term=self.model.words.term(test.term)), block)
                below.setdefault(words, {"Term": INDENT + words, **cells})
        yield head
        for row in block.rows if block.rows[1:] else ():
            cells = self._cells(row, at)
            yield cells | {"Term": INDENT + cells["Term"]}
        yield from below.values()

    def _cells(self, row: Row, at: int) -> dict[str, str]:
        cells = {"Term": row.level + (f", where {row.where}" if row.where else "")}
        cells |= self._count_cells(row.counts, at)
        if row.reference:
            return cells | {"Unadjusted": "reference", "Adjusted": "reference"}
        crude, own, robust = (
            _figure(effect, at, row.separates)
            for effect in (row.unadjusted, row.adjusted, row.sandwich)
        )
        return cells | {
            "Unadjusted": self._written(crude) or NO_FIGURE,
            "Adjusted": self._written(own) if row.adjusted else "see interaction",
            "Sandwich": self._written(robust._replace(value=None)),
        }

    def _count_cells(self, counts: Counts | None, at: int) -> dict[str, str]:
        about = "~" if is_noisy(self.model) else ""
        cells = {n: f"{about}{v:,}" for n, v in self._counts(counts, at).items() if v is not None}
        withheld = ("events" if n == "by_class" else n for n in (counts.reasons if counts else ()))
        return dict.fromkeys(withheld, NO_FIGURE) | cells

    def _written(self, figure: _Figure) -> str:
        """With two decimals, or as many as the interval's width calls for."""
        known = [self._measured(end) for end in figure if end is not None]
        size = (max(known) - min(known)) / 2 if known[1:] else abs(sum(known))
        places = 1 - math.floor(math.log10(size)) if size else 0

        def number(end: float | None) -> str:
            if end is None:
                return ""
            if not self._scale.ratios:
                return f"{round(end, max(places, 0)) + 0.0:,.{max(places, 0)}f}"
            if not 0.095 <= (ratio := self._measured(end)) < 100:
                return self._scale.number(end)
            return f"{ratio:.{min(max(places - 1, 2), 8)}f}"

        value, low, high = map(number, figure)
        if low and high:
            return f"{value} ({low} to {high})" if value else f"{low} to {high}"
        return value or (low and f"over {low}") or (high and f"under {high}")

    def _measured(self, score: float) -> float:
        return math.exp(min(score, FAR)) if self._scale.ratios else score


def _without_pointers(block: Block) -> Block:
    """Without the rows whose adjusted effects an interaction's rows give."""
    rows = [row for row in block.rows if row.adjusted or row.reference]
    return replace(block, rows=rows if any(row.adjusted for row in rows) else [])


def _tested(test: Test, block: Block) -> str:
    if test.kind == WIDER:
        return "Test of any effect"
    if test.kind == WHOLE:
        return f"Test of {test.term}"
    return f"Test of the {test.kind}" + (f" of {test.term}" if block.terms[1:] else "")
