"""The digits of exact means and deviations that give no withheld count of gaps away.

A line's count of values shows in two ways: as its weight in the study's mean and deviation, and as
the divisor that makes its own mean a sum of whole numbers.
"""

import math

from arguendo_core.formats.description import Description


def coarsen(description: Description, min_group: int) -> None:
    """Round the figures of each column in which some line has a mean, and its gaps withheld."""
    cohorts = [description.overall, *description.by_class.values(), *description.by_site.values()]
    for name, pooled in description.overall.columns.items():
        lines = [
            (own, cohort.rows, own.mean, own.deviation)
            for cohort in cohorts
            if (own := cohort.columns.get(name)) and own.mean is not None and cohort.rows
        ]
        if pooled.missing == 0 or all(own.missing is not None for own, *_ in lines):
            continue
        # A group more or fewer in the farthest such line moves the study's figures by less.
        distance = max(
            max(abs(mean - (pooled.mean or 0)), abs((deviation or 0) - (pooled.deviation or 0)))
            for own, _, mean, deviation in lines
            if own.missing is None
        )
        shift = min_group * distance / (pooled.known or lines[0][1])
        for own, rows, mean, deviation in lines:
            powers = [math.ceil(math.log10(shift))] if shift and pooled.mean is not None else []
            if own.missing is None and deviation:  # the first digit of its standard error
                powers.append(math.floor(math.log10(deviation / math.sqrt(rows))))
            if powers:
                own.step, own.mean = 10.0 ** max(powers), round(mean, -max(powers)) + 0.0
                own.deviation = deviation and (round(deviation, -max(powers)) or None)
