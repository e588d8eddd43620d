"""How each column of Table 1 differs between the outcome's groups.

All but the rank test is worked out from the counts as they are published. So it gives no withheld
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
    description: Description, name: str, bins: Mapping[str, Floats], gaps_under: int | None
) -> GroupComparison:
    """`bins` has each class's rows by rising bin, for a number with exact sums.

    The column has fewer gaps than `gaps_under`, if they are withheld for being few.
    """
    pooled = _own(description.overall, name)
    groups = {
        label: cohort
        for label, cohort in description.by_class.items()
        if description.noisy or (cohort.rows != 0 and _own(cohort, name).known != 0)
    }
    # The most gaps that the groups may have, beyond those that are shown.
    untold = gaps_under - 1 if gaps_under else math.inf
    if pooled.missing is not None:
        told = sum(_own(cohort, name).missing or 0 for cohort in description.by_class.values())
        untold = pooled.missing - told
    read = _counts if pooled.levels else _means
    summaries, partial = read(description, list(groups.values()), name, untold)
    found = GroupComparison()
    if not summaries:
        return found
    sizes, noises = np.transpose([_difference(summary) for summary in summaries]).tolist()
    margin = max([Z * noises[0], *(abs(size - sizes[0]) for size in sizes[1:])])
    if summaries[1:] and not margin <= _WIDEST_MARGIN:
        return found  # the highest P that so many gaps allow would hide a real difference
    if math.isfinite(sizes[0]) and margin <= _WIDEST_MARGIN:
        found.difference = significant(sizes[0], 4)
        found.margin = significant(margin) if description.noisy or margin else None
    if not description.untested:
        found.test = summaries[int(np.argmin(sizes))].test()
        # Ranks are not published, so their test is given only beside every group's quartiles.
        if bins and not pooled.levels and all(_own(c, name).quartiles for c in groups.values()):
            found.rank_test = rank_test(np.array([bins[label] for label in groups]))
    found.partial = partial and (found.difference is not None or found.test is not None)
    if partial and not (description.noisy or pooled.levels):
        _coarsen(found)
    return found


def _difference(summary: Counts | Means) -> Floats:
    pairs = combinations(range(len(summary.rows)), 2)
    return np.asarray(np.mean([summary.difference(list(pair)) for pair in pairs], axis=0))


def _coarsen(found: GroupComparison) -> None:
    """Further digits would give back those that the means are about to lose."""
    found.difference = found.difference and round(found.difference, 2)
    for test in filter(None, (found.test, found.rank_test)):
        rounded = significant(test.p_value, 2)
        test.p_value = min(rounded, 0.049) if test.p_value < 0.05 else rounded


def _own(cohort: Cohort, name: str) -> ColumnFigures:
    return cohort.columns.get(name, ColumnFigures())


def _counts(
    description: Description, groups: Sequence[Cohort], name: str, untold: float
) -> tuple[list[Counts], bool]:
    """The published counts, and whether they are only a part.

    Categories with a withheld count are joined, and have the rows that are left. If those include
    withheld gaps, the first table spreads these evenly, and the others put them at each extreme.
    """
    shown = [cohort for cohort in groups if any(_own(cohort, name).levels.values())]
    if len(shown) < 2:
        return [], False
    lines = [_own(cohort, name) for cohort in shown]
    table = np.array([[*own.levels.values(), own.other] for own in lines], float)
    noises = np.full(table.shape[1], (groups[0].margin or 0) / Z)
    if description.kinds[name] is not Kind.CATEGORY:
        noises[-1] *= math.sqrt(len(noises))  # a number's others lie between and beyond its codes
    tables, withheld = [table], np.isnan(table).any(axis=0)
    if withheld.any():
        table[:, withheld] = 0
        rows = np.array([c.rows for c in shown], float) - [own.missing or 0 for own in lines]
        left, unsure = rows - table.sum(axis=1), [own.missing is None for own in lines]
        extremes = np.vstack([0 * left, np.diag(left.clip(0, untold))[unsure]])
        gaps = [extremes.mean(axis=0).round(), *extremes] if any(unsure) else extremes
        joined = np.arange(len(withheld)) == withheld.argmax()
        tables = [table + np.outer(left - own, joined) for own in gaps]
    partial, used = len(shown) < len(groups) or bool(withheld.any()), np.all(np.any(tables, 1), 0)
    if used.sum() < 2 and (partial or description.noisy):
        return [], False
    return [Counts(own[:, used], noises[used]) for own in tables], partial


def _means(
    description: Description, groups: Sequence[Cohort], name: str, untold: float
) -> tuple[list[Means], bool]:
    """The means and deviations that are published, and whether they are only a part.

    A group whose missing values are withheld is taken to have all that the table leaves open.
    If those are many, its rows are unknown.
    """
    lines, partial = [], False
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
    return [Means(*np.array(lines).T)] if len(lines) > 1 else [], partial
