"""Small changes to a rule of the model, and the loss that each would save at the rule's weight."""

from collections.abc import Iterator
from dataclasses import dataclass

from arguendo_core.arrays import Floats
from arguendo_learners.sealed.shared.bins import MISSING, CellGrid, Clause, bounds, span
from arguendo_learners.sealed.shared.rounding import rounded

_SHIFTS = (1, -1, 2, -2, 4, -4, 8, -8)


@dataclass(frozen=True)
class Amendment:
    """`rule` becomes `amended` when the rows of `piece` join it (sign 1) or leave it (sign −1)."""

    rule: Clause
    amended: Clause
    piece: Clause
    sign: int


def amendments(grid: CellGrid, rule: Clause) -> Iterator[Amendment]:
    """Drop a condition, move a threshold, or change sides on missing values."""
    for column, mask in rule:
        masks = [grid.full[column]] if len(rule) > 1 else []
        if grid.numeric[column] and mask != MISSING:
            (start, stop), size = bounds(mask), grid.sizes[column]
            spans = [(start + shift, stop) for shift in _SHIFTS if start > 1]
            spans += [(start, stop + shift) for shift in _SHIFTS if stop < size]
            masks += [span(a, b) | mask & MISSING for a, b in spans if 1 <= a < b <= size]
            masks.append(mask ^ MISSING)
        for new in masks:
            piece = grid.replaced(rule, column, new ^ mask)
            yield Amendment(rule, grid.replaced(rule, column, new), piece, 1 if new > mask else -1)


def regrouped(
    grid: CellGrid, rule: Clause, column: int, odds: Floats, histogram: Floats
) -> Iterator[tuple[Clause, float]]:
    """Move categories into and out of a rule's set. `histogram` is of the rule without the set."""
    mask = dict(rule)[column]
    start, stop = grid.coarse.starts[column : column + 2]
    moves = [
        (saved_by(-odds if mask >> cell & 1 else odds, sums), cell)
        for cell, sums in enumerate(histogram[:, start : stop - 1].T)
        if sums.any()
    ]
    total = 0.0
    for saved, cell in sorted(moves, reverse=True)[:3]:
        mask, total = mask ^ 1 << cell, total + saved
        if mask:
            yield grid.replaced(rule, column, mask), total


def saved_by(shift: Floats, sums: Floats) -> float:
    """The loss saved when the log-odds of the rows behind `sums` move by `shift`."""
    gradient, curvature = sums[: len(shift)], sums[len(shift) :]
    return rounded(-float(shift @ (gradient + shift * curvature / 2)))
