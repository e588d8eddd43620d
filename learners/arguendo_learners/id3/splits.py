"""The best split of one node."""

from dataclasses import dataclass, replace

import numpy as np

from arguendo_core.bits import Indices
from arguendo_core.data.conditions import Condition, Values
from arguendo_learners.histogram import Binned, Cuts, Floats, Histogram

_TIE = 1e-10  # costs that differ by less than this share of the node's weight are equal


@dataclass(frozen=True)
class Branching:
    """Disjoint tests on one column, each with its rows."""

    branches: list[tuple[Condition, Indices]]
    gain: float


def _x_log_x(x: Floats) -> Floats:
    return x * np.log(np.maximum(x, 1e-300))


def entropy(counts: Floats) -> Floats:
    """For each column of class counts, its entropy times its weight: the cost of a branch."""
    cost: Floats = _x_log_x(counts.sum(axis=0)) - _x_log_x(counts).sum(axis=0)
    return cost


def best_split(binned: Binned, rows: Indices, min_rows: int, pruned: bool) -> Branching | None:
    """The split of most gain, even if that is none: a later one may need it, as in XOR.

    A `pruned` tree splits in two, so that each split costs one rule, and its two tests together
    pass any value at all. Otherwise a value that none of the rows has passes no test.
    """
    if len(rows) < 2 * min_rows or np.count_nonzero(binned.tally(rows)) < 2 or not binned.names:
        return None
    node = Histogram(binned, rows)
    starts = node.starts[:-1]
    widths = node.starts[1:] - starts
    costs = np.add.reduceat(entropy(node.counts), starts)
    costs[binned.numeric | (widths < 2)] = np.inf
    cuts = node.cuts() if binned.has_numbers else None
    if cuts is not None:
        cut_costs = entropy(cuts.counts) + entropy(node.total - cuts.counts)
        cut_costs[np.minimum(cuts.sizes, node.size - cuts.sizes) < min_rows] = np.inf
        np.minimum.at(costs, node.column[cuts.last], cut_costs)
        widths[binned.numeric] = 2

    # Joining values never lowers a column's cost, so only a column that leads needs it done.
    tie = _TIE * float(node.total.sum())
    groupings: dict[int, list[list[int]]] = {}
    while (least := costs.min()) < np.inf:
        leaders = (costs <= least + tie).nonzero()[0]
        # Among equals the fewest branches, which leave the fewest values uncovered.
        column = int(leaders[widths[leaders].argmin()])
        if cuts is not None and binned.numeric[column]:
            at = int(((node.column[cuts.last] == column) & (cut_costs <= least + tie)).argmax())
            branches = _cut(node, cuts, at, rows)
        elif column in groupings:
            branches = _grouped(node, column, groupings[column], rows)
        else:
            groupings[column], cost = _group(node, column, min_rows, pruned)
            if cost is not None:
                costs[column] = cost
            continue
        gain = float(entropy(node.total)[0] - least)
        return Branching(_completed(branches) if pruned else branches, gain)
    return None


def _group(
    node: Histogram, column: int, min_rows: int, pruned: bool
) -> tuple[list[list[int]], float | None]:
    """A categorical column's slots by branch, and their cost if joining them has raised it."""
    start, stop = node.starts[column : column + 2].tolist()
    # Values that each show one and the same class share a branch, and so a rule.
    by_class: dict[int, list[int]] = {}
    for slot, shown in enumerate((node.counts[:, start:stop] > 0).T.tolist(), start):
        by_class.setdefault(~shown.index(True) if sum(shown) == 1 else slot, []).append(slot)
    groups = list(by_class.values())
    if not pruned and min_rows <= 1:
        return groups, None

    counts = np.stack([node.counts[:, group].sum(axis=1) for group in groups], axis=1)
    sizes = np.array([node.sizes[group].sum() for group in groups])
    while len(groups) > 1 and (sizes.min() < min_rows or (pruned and len(groups) > 2)):
        small = int(sizes.argmin())
        loss = entropy(counts + counts[:, small, None]) - entropy(counts)
        loss[small] = np.inf
        host = int(loss.argmin())
        groups[host] += groups[small]
        counts[:, host] += counts[:, small]
        sizes[host] += sizes[small]
        del groups[small]
        counts, sizes = np.delete(counts, small, axis=1), np.delete(sizes, small)
    return groups, float(entropy(counts).sum()) if len(groups) > 1 else np.inf


def _grouped(
    node: Histogram, column: int, groups: list[list[int]], rows: Indices
) -> list[tuple[Condition, Indices]]:
    start, stop = node.starts[column : column + 2].tolist()
    bins, branch_of = node.bins[start:stop].tolist(), [0] * (stop - start)
    for branch, group in enumerate(groups):
        for slot in group:
            branch_of[slot - start] = branch
    taken = np.array(branch_of)[node.slots[:, column] - start]
    ordered, ends = rows[taken.argsort(kind="stable")], np.bincount(taken).cumsum().tolist()
    return [
        (node.binned.one_of(column, [bins[slot - start] for slot in group]), ordered[begin:end])
        for group, begin, end in zip(groups, [0, *ends], ends, strict=False)
    ]


def _cut(node: Histogram, cuts: Cuts, at: int, rows: Indices) -> list[tuple[Condition, Indices]]:
    last, missing_low = int(cuts.last[at]), bool(cuts.missing_low[at])
    column = node.column[last]
    slots = node.slots[:, column]
    goes_low = slots <= last
    if missing_low:
        goes_low |= slots == node.starts[column + 1] - 1
    low, high = node.sides(last, missing_low)
    return [(low, rows[goes_low]), (high, rows[~goes_low])]


def _completed(branches: list[tuple[Condition, Indices]]) -> list[tuple[Condition, Indices]]:
    """Send whatever no test passes down the largest branch."""
    *others, (test, rows) = sorted(branches, key=lambda branch: len(branch[1]))
    test = replace(test, missing=not any(other.missing for other, _ in others))
    if isinstance(test, Values):
        taken = (v for other, _ in others if isinstance(other, Values) for v in other.values)
        test = replace(test, values=frozenset(taken), negated=True)
    return [*others, (test, rows)]
