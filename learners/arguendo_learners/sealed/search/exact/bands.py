"""Rewrites all that one column does alone as bands that do not overlap.

Overlapping rules on one column need large weights that cancel. A band's one weight instead says how
its rows differ from the typical case, which no band covers.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby, pairwise

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.messages.queries import Slope
from arguendo_learners.sealed.search.columns import CategoryColumn, Column, NumberColumn
from arguendo_learners.sealed.search.joint import Admission, Joint, JointTerm
from arguendo_learners.sealed.shared.bins import MISSING, CellGrid
from arguendo_learners.sealed.shared.slopes import Term, columns_of, ends, heights, slope_over


def banded(joint: Joint, grid: CellGrid, columns: Sequence[Column]) -> Joint:
    """The model in bands: the same predictions for the training rows, sometimes by more terms."""
    lots: dict[tuple[int, bool], list[int]] = defaultdict(list)
    for place, term in enumerate(joint.terms):
        if len(tested := columns_of(term)) == 1:
            lots[tested[0], isinstance(term, Slope)].append(place)
    kept, intercept = dict(zip(joint.entries, joint.weights, strict=True)), joint.weights[0]
    for (number, linear), places in lots.items():
        old, column = joint.only(places), columns[number]
        # The user's terms stay as they were given, and only a one-sided term can hold a sign.
        if any(entry.sign or entry.admission is Admission.NAMED for entry in old.entries):
            continue
        new, level = _segments(old, column) if linear else _bands(old, grid, column)
        if new:
            kept = {entry: weights for entry, weights in kept.items() if entry not in old.entries}
            admission = {entry.term: entry.admission for entry in old.entries}
            kept |= {JointTerm(t, admission.get(t, Admission.PROVEN)): w for t, w in new.items()}
            intercept = intercept + level
    return Joint(tuple(kept), np.array([intercept, *list(kept.values())[1:]]))


def with_gaps_as_typical(joint: Joint, columns: Sequence[Column]) -> Joint:
    """The model in which a joining rule on most rows keeps a new row that has a missing value.

    That is only where the training rows had none, and so could not say what it means.
    """

    def widened(entry: JointTerm) -> JointTerm:
        rule = entry.term
        if isinstance(rule, Slope) or len(rule) < 2 or entry.admission is Admission.NAMED:
            return entry
        if math.prod(columns[column].passing(mask) for column, mask in rule) <= 0.5:
            return entry
        return replace(
            entry, term=tuple((c, m if columns[c].missing else m | MISSING) for c, m in rule)
        )

    entries = tuple(map(widened, joint.entries))
    return Joint(entries, joint.weights) if len(set(entries)) == len(entries) else joint


def _bands(old: Joint, grid: CellGrid, column: Column) -> tuple[dict[Term, Floats], Floats]:
    """The bands with their weights, and what the old rules added for the typical case."""
    place, masks = column.place, [mask for rule in old.rules for _, mask in rule]
    cells = list(range(1, grid.sizes[place]))
    if isinstance(column, CategoryColumn):
        cells = column.levels() or cells

    def passed(cell: int) -> tuple[int, ...]:
        return tuple(mask >> cell & 1 for mask in masks)

    ordered = cells if grid.numeric[place] else sorted(cells, key=passed)
    runs = [(rules, sum(1 << cell for cell in run)) for rules, run in groupby(ordered, passed)]
    if column.missing:
        at = next((i for i, (rules, _) in enumerate(runs) if rules == passed(0)), len(runs))
        runs[at : at + 1] = [(passed(0), sum(m for _, m in runs[at : at + 1]) | MISSING)]
    typical = passed(column.typical_cell)
    bands: dict[Term, Floats] = {
        ((place, mask),): np.subtract(rules, typical) @ old.weights
        for rules, mask in runs
        if rules != typical
    }
    overlapping = any(sum(rules) > 1 for rules, _ in runs)
    return bands if overlapping or len(bands) <= len(masks) else {}, np.array(typical) @ old.weights


def _segments(old: Joint, column: Column) -> tuple[dict[Term, Floats], Floats]:
    """One slope for each stretch between two limits, unless that takes more slopes."""
    slopes = [term for term in old.terms if isinstance(term, Slope)]
    segments: dict[Term, Floats] = {}
    if isinstance(column, NumberColumn) and len({slope.shift for slope in slopes}) == 1:
        for low, high in pairwise(sorted({end for r in slopes for end in (r.low, r.high)})):
            rises = np.array([np.ptp(heights(slope, np.array([low, high]))) for slope in slopes])
            if rises.any():
                segment = slope_over(column.place, low, high, column.typical, slopes[0].shift)
                segments[segment] = rises @ old.weights / np.ptp(ends(segment))
    return segments if len(segments) <= len(slopes) else {}, np.zeros_like(old.weights[0])
