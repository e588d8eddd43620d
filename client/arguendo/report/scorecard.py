"""The scorecard's bars and curves, as coordinates for its template."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter

import numpy as np

from arguendo.models import notes, points_card
from arguendo.models.column_card import ColumnCard, Line
from arguendo.models.scorecard import Scorecard
from arguendo.models.scorecard_text import table_rows
from arguendo.models.terms import coefficients
from arguendo.report import curves
from arguendo.results import card_tables, equation_tables, footnotes
from arguendo.results.sheets import Record
from arguendo_core.model.model import RuleModel

# The plot area of a curve, inside a view box of 220 × 72.
_LEFT, _RIGHT, _TOP, _BOTTOM = 44, 214, 6, 54
_POINTS = 40
_STRONGEST = 3
_COLUMNS, _SHORTEST = 4, 12  # of a baseline's table, side by side
# Labels nearer than these would run into each other.
_APART_X, _APART_Y = 55, 11


@dataclass(frozen=True)
class Curve:
    """A tick is its position and its label. `origin` is the reference value's point."""

    points: list[tuple[float, float]]
    origin: tuple[float, float]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


def _curve(card: ColumnCard) -> Curve:
    term, typical = card.part.linear[0], card.typical
    knots = np.clip([(t.low, t.high) for t in card.part.linear], *card.limits).ravel().tolist()
    bends = [typical, *card.cuts, *knots]
    low, high = min(bends), max(bends)
    # A skewed column is drawn on its term's logarithmic scale, or most rows would share a pixel.
    shift = term.shift if term.shift is not None and low + term.shift > 0 else None

    def x(value: float) -> float:
        ends = [v if shift is None else math.log(v + shift) for v in (low, value, high)]
        return round(_LEFT + (_RIGHT - _LEFT) * (ends[1] - ends[0]) / (ends[2] - ends[0]), 1)

    steps = [value for cut in card.cuts for value in (cut, math.nextafter(cut, math.inf))]
    values = sorted({*np.linspace(low, high, _POINTS).tolist(), *bends, *steps})
    effects = [effect.values[0] for effect in card.at(values)]
    least, most = min(0, *effects), max(0, *effects)

    def y(effect: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * (effect - least) / (most - least or 1), 1)

    named = [low, high]
    if all(abs(x(typical) - x(end)) >= _APART_X for end in named):
        named.insert(1, typical)
    levels = [least, most, *[0.0] * all(abs(y(0) - y(end)) >= _APART_Y for end in (least, most))]
    return Curve(
        [(x(value), y(effect)) for value, effect in zip(values, effects, strict=True)],
        (x(typical), y(0)),
        [(x(value), card.written(value)) for value in named],
        [(y(level), card.scale.amount(level)) for level in levels],
    )


def _in_columns(points: list[Record]) -> list[list[Record]]:
    length = max(math.ceil(len(points) / _COLUMNS), _SHORTEST)
    return [points[at : at + length] for at in range(0, len(points), length)]


class ScorecardView:
    """Bars share one axis, from 0% to 100% of a cell, with no effect in the middle."""

    def __init__(self, model: RuleModel, times: Sequence[float] = ()) -> None:
        self.card = card = Scorecard(model)
        self.reference = notes.reference(card, times)
        self.cautions = [*notes.history(model), *notes.cautions(card)]
        self.legend = [*notes.legend(card), *notes.labels(model)]
        self.instruction, self.tables = points_card.INSTRUCTION, card_tables.printed(model)
        self.card_legend = [*points_card.legend(model)] if model.card else []
        many = model.terms > 2 * _STRONGEST and not model.card
        self.strongest = card.strongest(_STRONGEST) if many else []
        self.coefficients = coefficients(model)
        self.equations = [(model.family.cause, self.coefficients)]
        self.equations += [(part.family.cause, coefficients(part)) for part in model.parts]
        self.errors = any(term.effect.errors for term in self.coefficients)
        self.how = list(footnotes.of_equation(model))
        self.baseline = [
            lot
            for _, points in groupby(equation_tables.baseline(model), itemgetter("cause"))
            for lot in _in_columns([*points])
        ]
        self.baseline_notes = list(footnotes.of_baseline(model))
        self.plots = curves.of(model)
        self.parts = [(notes.part_heading(part.model), table_rows(part)) for part in card.parts]
        drawn = [c for c in card.cards if card.scale.single and any(li.slope for li in c.lines)]
        self.curves = {c.column.name: _curve(c) for c in drawn}
        barred = [line for c in card.blocks if c not in drawn for line in c.lines] + card.joint
        effects = [line.effect for line in barred if line.effect]
        longest = max((effect.size for effect in effects), default=0)
        widest = max((abs(end) for e in effects for ends in e.bounds for end in ends), default=0)
        # One very wide interval is cut short, or it would shrink every bar to nothing.
        self._reach = max(longest, min(widest, 2 * longest)) or 1
        self.intervals = card.scale.single and any(
            e and e.errors for e in (line.effect for line in card.lines)
        )

    def extent(self, first: float, second: float) -> str:
        """The style of a mark between two effects."""
        left, right = sorted(50 + 50 * min(max(v / self._reach, -1), 1) for v in (first, second))
        return f"left: {left:.1f}%; width: {right - left:.1f}%"

    def cut_ends(self, low: float, high: float) -> str:
        """The classes that put an arrow where an interval runs off the axis."""
        ends = {"off-left": low < -self._reach, "off-right": high > self._reach}
        return " ".join(end for end, cut in ends.items() if cut)

    @staticmethod
    def way(line: Line) -> str:
        values = [effect.values[0] for effect in (line.effect, line.until) if effect]
        if not any(values) or min(values) < 0 < max(values):
            return "level"
        return "raises" if max(values) > 0 else "lowers"

    @staticmethod
    def written(values: Sequence[float], digits: int = 6) -> str:
        """A line for each class."""
        return "\n".join(f"{value:.{digits}g}" for value in values)
