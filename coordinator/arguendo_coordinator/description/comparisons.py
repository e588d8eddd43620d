"""How each column of Table 1 differs between the outcome's groups.

All but the rank test is worked out from the figures as they are published. So it gives no withheld
one away, and under noise it costs nothing.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np

from arguendo_coordinator.description.group_tests import Counts, Means, rank_test
from arguendo_core.arrays import Floats, significant
from arguendo_core.data.schema import Kind
from arguendo_core.formats.description import Cohort, ColumnFigures, Description, GroupComparison
from arguendo_core.validation.intervals import Z

# With a wider margin, noise alone would on average leave over half of the 0.1 by which readers
# judge a standardised difference.
_WIDEST_MARGIN = 0.3
# With a smaller share of a group's rows, a t statistic could be more than 13% too low.
_LEAST_KNOWN = 0.75


def compare(
    description: Description, name: str, min_group: int, bins: Mapping[str, Floats]
) -> GroupComparison:
    """`bins` has each class's rows by rising bin, for a number with exact sums."""
    pooled = description.overall.columns.get(name, ColumnFigures())
    groups = {
        label: cohort
        for label, cohort in description.by_class.items()
        if description.noisy or (cohort.rows != 0 and _own(cohort, name).known != 0)
    }
    summary, partial = (
        _counts(description, list(groups.values()), name)
        if pooled.levels
        else _means(description, list(groups.values()), name, min_group)
    )
    found = GroupComparison()
    if summary is None:
        return found
    pairs = combinations(range(len(summary.rows)), 2)
    size, noise = np.mean([summary.difference(list(pair)) for pair in pairs], axis=0).tolist()
    if math.isfinite(size) and Z * noise <= _WIDEST_MARGIN:
        found.difference = significant(size, 4)
        found.margin = significant(Z * noise) if description.noisy else None
    if not description.untested:
        found.test = summary.test()
        # Ranks are not published, so their test is given only beside a whole set of figures.
        whole = not partial and all(_own(cohort, name).quartiles for cohort in groups.values())
        if bins and whole and not pooled.levels:
            found.rank_test = rank_test(np.array([bins[label] for label in groups]))
    found.partial = partial and (found.difference is not None or found.test is not None)
    return found


def _own(cohort: Cohort, name: str) -> ColumnFigures:
    return cohort.columns.get(name, ColumnFigures())


def _counts(
    description: Description, groups: Sequence[Cohort], name: str
) -> tuple[Counts | None, bool]:
    """The published counts, and whether they are only a part.

    Categories with a withheld count are joined. If subtraction does not give their total there is
    nothing to compare, since they may be the ones that differ.
    """
    shown = [own for cohort in groups if any((own := _own(cohort, name)).levels.values())]
    if len(shown) < 2:
        return None, False
    table = np.array([[*own.levels.values(), own.other] for own in shown], float)
    noises = np.full(table.shape[1], (groups[0].margin or 0) / Z)
    if description.kinds[name] is not Kind.CATEGORY:
        noises[-1] *= math.sqrt(len(noises))  # a number's others lie between and beyond its codes
    if (withheld := np.isnan(table).any(axis=0)).any():
        table[:, withheld] = 0
        table[:, withheld.argmax()] = np.array([own.known for own in shown], float) - table.sum(1)
    partial, used = len(shown) < len(groups) or bool(withheld.any()), table.any(axis=0)
    if np.isnan(table).any() or (used.sum() < 2 and (partial or description.noisy)):
        return None, False
    return Counts(table[:, used], noises[used]), partial


def _means(
    description: Description, groups: Sequence[Cohort], name: str, min_group: int
) -> tuple[Means | None, bool]:
    """The published means and deviations, and whether they are only a part.

    A group whose missing values are withheld is taken to have all that the table leaves open.
    If those are many, its rows are unknown.
    """
    pooled, lines = _own(description.overall, name), []
    told = sum(_own(cohort, name).missing or 0 for cohort in description.by_class.values())
    untold = min_group - 1 if pooled.missing is None else pooled.missing - told
    partial = False
    for cohort in groups:
        own = _own(cohort, name)
        size = cohort.rows or 0
        rows = own.known or (size - untold if size - untold >= _LEAST_KNOWN * size else math.nan)
        deviation, margins = own.deviation, [0.0, 0.0]
        if own.margins:
            margins = [own.margins.mean, own.margins.deviation or 0]
            if deviation is None:  # its bound will do for a test, but not to standardise by
                deviation, margins[1] = own.margins.most_deviation, math.inf
        if own.mean is None or deviation is None or rows < 2:
            partial = True
            continue
        lines.append([rows, own.mean, deviation, *np.divide(margins, Z)])
        partial |= not own.known
    return Means(*np.array(lines).T) if len(lines) > 1 else None, partial
