"""The best further condition on each column, read from histograms: one site's or the pooled."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.bits import Indices, Mask
from arguendo_learners.sealed.shared.bins import MISSING, CellGrid, Clause, Partition
from arguendo_learners.sealed.shared.rounding import rounded


def gain(sums: Floats, ridge: float) -> Floats:
    """The loss that a Newton step would save. Axis 0 holds the gradients, then the curvatures."""
    channels = len(sums) // 2
    saved: Floats = (sums[:channels] ** 2 / (sums[channels:] + ridge)).sum(axis=0)
    return saved * (0.5 if channels == 1 else 0.5 - 0.5 / channels)


@dataclass(frozen=True)
class Split:
    """`clause` is `parent` with one more condition. Its `gain` may be net of the parent's."""

    parent: Clause
    clause: Clause
    column: int
    gain: float


def best_splits(
    grid: CellGrid,
    bins: Partition,
    parents: Sequence[Clause],
    histograms: Floats,
    net: Sequence[bool],
    ridge: float,
    most: Sequence[int],
) -> list[Split]:
    """Up to `most` splits of each parent, from parent × channel × bin `histograms`.

    Where `net`, the parent has a weight of its own, and either side of a split gains the same.
    """
    sums = np.zeros((histograms.shape[1], len(parents), bins.size + 1))
    sums[:, :, :-1] = histograms.transpose(1, 0, 2)
    missing = sums[:, :, bins.starts[:-1], None]
    known = sums[:, :, bins.known]  # channel × parent × column × place
    seen = known[len(sums) // 2 :].sum(axis=0) > 0
    order = _order(grid, known, seen, ridge)
    below = np.take_along_axis(known, order[None], axis=3).cumsum(axis=3)
    above = below[..., -1:] - below
    whole = below[..., -1:] + missing
    sides = [below, above]
    if missing.any():
        sides += [below + missing, above + missing]
    inside = np.stack(sides, axis=3)  # channel × parent × column × side × place
    outside = whole[:, :, :, None] - inside
    gains = gain(inside, ridge)
    netted = np.array(net)
    gains[netted] += gain(outside[:, netted], ridge) - gain(whole[:, netted], ridge)[..., None]
    curved = slice(len(sums) // 2, None)
    gains[(inside[curved].sum(axis=0) < 1e-6) | (outside[curved].sum(axis=0) < 1e-6)] = 0
    gains[:, :, 2:] -= 0.5  # missing values join only where they make a difference
    gains = rounded(gains)

    best = gains.max(axis=3).reshape(len(parents), -1)
    splits = []
    for index, parent in enumerate(parents):
        for choice in np.argsort(-best[index], kind="stable")[: most[index]].tolist():
            if best[index, choice] <= 0:
                break
            column, side = divmod(choice, len(sides))
            scores = gains[index, column, side]
            # Cuts with no row between them tie: take the middle one.
            ties = np.flatnonzero(scores == scores.max())
            cut = int(ties[len(ties) // 2 if grid.numeric[column] else 0]) + 1
            masks = bins.masks[column][1:]
            if grid.numeric[column]:
                mask = sum(masks[:cut])
            else:
                ranked = order[index, column, : seen[index, column].sum()].tolist()
                mask = _listed(grid, column, [masks[place] for place in ranked], cut)
            if side % 2:
                mask ^= grid.full[column] - MISSING
            clause = grid.narrowed(parent, column, mask | (side >= 2))
            if clause != parent and all(cells for _, cells in clause):
                splits.append(Split(parent, clause, column, float(best[index, choice])))
    return splits


def varied(clauses: Iterable[Clause], each: int) -> Iterator[Clause]:
    """The clauses, without those after the first `each` that test the same columns."""
    taken: Counter[tuple[int, ...]] = Counter()
    for clause in clauses:
        columns = tuple(column for column, _ in clause)
        taken[columns] += 1
        if taken[columns] <= each:
            yield clause


def _order(grid: CellGrid, known: Floats, seen: Mask, ridge: float) -> Indices:
    """Numbers stay in order. Categories are ranked by the errors on the worst-served class."""
    channels = len(known) // 2
    steps = known[:channels] / (known[channels:] + ridge)
    worst = rounded((steps * known[:channels]).sum(axis=3, keepdims=True)).argmax(axis=0)
    rank = np.where(seen, rounded(np.take_along_axis(steps, worst[None], axis=0)[0]), np.inf)
    rank[:, grid.numeric] = 0
    return np.argsort(rank, axis=2, kind="stable")


def _listed(grid: CellGrid, column: int, ranked: list[int], cut: int) -> int:
    """The first `cut` categories. Those without evidence join the side that is not spelled out."""
    first, rest = sum(ranked[:cut]), sum(ranked[cut:])
    spell_rest = grid.is_negated(column, first) or (
        not grid.is_negated(column, rest) and 2 * cut > len(ranked)
    )
    return (grid.full[column] - MISSING) ^ rest if spell_rest else first
