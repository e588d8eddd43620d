"""One column's steps as a card prints them: bands that exclude each other, none below 0 points."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from arguendo_learners.sealed.search.columns import CategoryColumn, Column
from arguendo_learners.sealed.shared.bins import MISSING, Clause


def _cells(column: Column) -> list[int]:
    """Those that may hold rows."""
    known = column.levels() if isinstance(column, CategoryColumn) else range(1, column.binning.size)
    return [*known, *([0] if column.missing else [])]


def fit_in_bands(clauses: Sequence[Clause], columns: Sequence[Column]) -> bool:
    """Whether the conditions take just as many lines once they are bands, whatever their points."""
    masks = defaultdict(list)
    for ((place, mask),) in (clause for clause in clauses if len(clause) == 1):
        masks[place].append(mask)
    return all(
        len({tuple(mask >> cell & 1 for mask in own) for cell in _cells(columns[place])})
        <= len(own) + 1
        for place, own in masks.items()
    )


def in_bands(
    points: Mapping[Clause, int], columns: Sequence[Column]
) -> tuple[dict[Clause, int], int]:
    """The lines, with the columns that are worth most first, and by how much every total rises."""
    blocks, raised = [], 0
    for place in sorted({clause[0][0] for clause in points if len(clause) == 1}):
        own = {c[0][1]: worth for c, worth in points.items() if len(c) == 1 and c[0][0] == place}
        cells = _cells(columns[place])
        worth = {cell: sum(p for mask, p in own.items() if mask >> cell & 1) for cell in cells}
        blocks.append({((place, mask),): p for mask, p in _bands(worth, columns[place])})
        raised -= min(worth.values())
    blocks.sort(key=lambda block: -max(block.values(), default=0))
    joined = sorted((c for c in points if len(c) > 1), key=lambda clause: -points[clause])
    lines = {clause: worth for block in blocks for clause, worth in block.items()}
    return lines | {clause: points[clause] for clause in joined}, raised


def _bands(worth: Mapping[int, int], column: Column) -> Iterator[tuple[int, int]]:
    """From each cell's points: the masks that have more than the least, and how many more."""
    least, known = min(worth.values()), [cell for cell in worth if cell]
    is_category = isinstance(column, CategoryColumn)
    runs = groupby(sorted(known, key=worth.__getitem__) if is_category else known, worth.get)
    bands = [(sum(1 << cell for cell in cells), own or 0) for own, cells in runs]
    if column.missing:
        alike = next((at for at, (_, own) in enumerate(bands) if own == worth[0]), len(bands))
        bands[alike : alike + 1] = [
            (sum(m for m, _ in bands[alike : alike + 1]) | MISSING, worth[0])
        ]
    others = 1 << column.binning.size - 1
    for mask, own in bands:
        # A band of most of the categories names those that it lacks.
        most = is_category and 2 * (mask >> 1).bit_count() > len(known) + 1
        if own > least:
            yield mask | others if most and not column.shares[-1] else mask, own - least
