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

from arguendo_core.losses.loss import Floats
from arguendo_core.messages.sealed import Ramp
from arguendo_learners.sealed.search.columns import CategorySpread, NumberSpread, Spread
from arguendo_learners.sealed.search.joint import Admission, Joint, JointTerm
from arguendo_learners.sealed.shared.bins import MISSING, CellGrid
from arguendo_learners.sealed.shared.ramps import Term, columns_of, ends, heights, ramp_over


def banded(joint: Joint, grid: CellGrid, spreads: Sequence[Spread]) -> Joint:
    """The same predictions for the training rows, sometimes from a few more terms."""
    lots: dict[tuple[int, bool], list[int]] = defaultdict(list)
    for place, term in enumerate(joint.terms):
        if len(columns := columns_of(term)) == 1:
            lots[columns[0], isinstance(term, Ramp)].append(place)
    kept, intercept = dict(zip(joint.entries, joint.weights, strict=True)), joint.weights[0]
    for (column, linear), places in lots.items():
        old, spread = joint.only(places), spreads[column]
        # The user's terms stay as they were given, and only a one-sided term can hold a sign.
        if any(entry.sign or entry.admission is Admission.NAMED for entry in old.entries):
            continue
        new, level = _segments(old, spread) if linear else _bands(old, grid, spread)
        if new:
            kept = {entry: weights for entry, weights in kept.items() if entry not in old.entries}
            admission = {entry.term: entry.admission for entry in old.entries}
            kept |= {JointTerm(t, admission.get(t, Admission.PROVEN)): w for t, w in new.items()}
            intercept = intercept + level
    return Joint(tuple(kept), np.array([intercept, *list(kept.values())[1:]]))


def with_gaps_as_typical(joint: Joint, spreads: Sequence[Spread]) -> Joint:
    """A joining rule that covers most rows must not let go of a new row for one missing value.

    Only where the training rows had none, and so could not say what it means.
    """

    def widened(entry: JointTerm) -> JointTerm:
        rule = entry.term
        if isinstance(rule, Ramp) or len(rule) < 2 or entry.admission is Admission.NAMED:
            return entry
        if math.prod(spreads[column].passing(mask) for column, mask in rule) <= 0.5:
            return entry
        return replace(
            entry, term=tuple((c, m | MISSING * (not spreads[c].missing)) for c, m in rule)
        )

    entries = tuple(map(widened, joint.entries))
    return Joint(entries, joint.weights) if len(set(entries)) == len(entries) else joint


def _bands(old: Joint, grid: CellGrid, spread: Spread) -> tuple[dict[Term, Floats], Floats]:
    """The bands with their weights, and what the old rules added for the typical case."""
    column, masks = spread.column, [mask for rule in old.rules for _, mask in rule]
    cells = list(range(1, grid.sizes[column]))
    if isinstance(spread, CategorySpread):
        cells = spread.levels() or cells

    def passed(cell: int) -> tuple[int, ...]:
        return tuple(mask >> cell & 1 for mask in masks)

    ordered = cells if grid.numeric[column] else sorted(cells, key=passed)
    runs = [(rules, sum(1 << cell for cell in run)) for rules, run in groupby(ordered, passed)]
    if spread.missing:
        place = next((i for i, (rules, _) in enumerate(runs) if rules == passed(0)), len(runs))
        runs[place : place + 1] = [
            (passed(0), sum(m for _, m in runs[place : place + 1]) | MISSING)
        ]
    typical = passed(spread.typical_cell)
    bands: dict[Term, Floats] = {
        ((column, mask),): np.subtract(rules, typical) @ old.weights
        for rules, mask in runs
        if rules != typical
    }
    overlapping = any(sum(rules) > 1 for rules, _ in runs)
    return bands if overlapping or len(bands) <= len(masks) else {}, np.array(typical) @ old.weights


def _segments(old: Joint, spread: Spread) -> tuple[dict[Term, Floats], Floats]:
    """One ramp for each stretch between two limits, unless that takes more ramps."""
    ramps = [term for term in old.terms if isinstance(term, Ramp)]
    segments: dict[Term, Floats] = {}
    if isinstance(spread, NumberSpread) and len({ramp.shift for ramp in ramps}) == 1:
        for low, high in pairwise(sorted({end for r in ramps for end in (r.low, r.high)})):
            rises = np.array([np.ptp(heights(ramp, np.array([low, high]))) for ramp in ramps])
            if rises.any():
                segment = ramp_over(spread.column, low, high, spread.typical, ramps[0].shift)
                segments[segment] = rises @ old.weights / np.ptp(ends(segment))
    return segments if len(segments) <= len(ramps) else {}, np.zeros_like(old.weights[0])
