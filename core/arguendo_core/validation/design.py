"""Rows that belong to people, or have weights: the views in which a histogram is then summed.

Figures come from the weighted view, and counts and the group rule from the plain rows. With exact
sums the weighted view is also split by random groups of people, which span the sites. Leaving out
each group in turn shows how any figure varies, whatever its formula.
"""

from dataclasses import replace

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.data.table import Examples
from arguendo_core.validation.histogram import Histogram
from arguendo_core.validation.plan import Plan

# A standard error from G groups is itself off by about 1/√(2G): 5% for the study, and 10% for each
# site and subgroup, which may be many. The second must divide the first.
GROUPS, PART_GROUPS = 200, 50
# What follows the scored lines of a row: its weight, its share of its person, and its group.
LINES = 3
# After a histogram's name.
BY_GROUP, ROWS = "/groups", "/rows"
_COUNTING = 0.1  # under noise: the budget of the unweighted view, beside the weighted one's


def lines(examples: Examples, groups: int, seed: int = 0, start: float = 0) -> Floats:
    """People are shuffled, and dealt in turn from a `start` between 0 and 1.

    Sites start evenly apart, so that in a small study each person is a group.
    """
    units = examples.units
    sizes = np.bincount(units)
    turns = np.random.default_rng([seed, GROUPS]).permutation(len(sizes)) + int(start * groups)
    weights = np.ones(examples.size) if examples.weights is None else examples.weights
    return np.array([weights, 1 / sizes[units], turns[units] % max(groups, 1)])


def views(
    made: dict[str, Histogram], design: Floats, plan: Plan, part: bool
) -> dict[str, Histogram]:
    """Each histogram in the views that the plan needs. A `part` is a site or a subgroup."""
    weights, shares, turns = design
    found, groups = {}, min(plan.groups, PART_GROUPS) if part else plan.groups
    group = turns.astype(np.intp) % max(groups, 1)
    if groups:
        # Each group's rows and then, if they are clustered, its people.
        sizes = np.array([np.ones_like(shares), shares][: 1 + plan.clustered])
        found[BY_GROUP] = Histogram(np.tile(group, (len(sizes), 1)), groups, sizes)
    for name, plain in made.items():
        weighted = replace(plain, weights=weights) if plan.weighted else plain
        if groups and not plain.steady:
            cells = group * plain.size + plain.cells
            found[name + BY_GROUP] = replace(weighted, cells=cells, size=groups * plain.size)
        else:
            found[name] = weighted
        if plan.weighted:
            found[name + ROWS] = replace(plain, share=plain.share * _COUNTING)
    return found
