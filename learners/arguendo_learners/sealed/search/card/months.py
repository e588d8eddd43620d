"""A card cuts a date at the start of a year, a quarter or a month."""

import math

import numpy as np

from arguendo_core.messages.queries import Binning, Histogram
from arguendo_core.messages.statistics import Sums
from arguendo_core.statistics.bins import cuts
from arguendo_core.statistics.distribution import Distribution
from arguendo_core.statistics.totals import Total
from arguendo_learners.sealed.search.exact.marginals import cut_at
from arguendo_learners.sealed.shared.cuts import MAX_CUTS

_PERIODS = (1, 3, 12)  # in months
_FEWEST_CUTS = 6


def date_length(day: float) -> int:
    """How many of a year, a quarter and a month do not start on the day."""
    month = np.datetime64(math.floor(day), "D").astype("datetime64[M]")
    is_first = month.astype("datetime64[D]").astype(int) == day
    return sum(not is_first or month.astype(int) % months > 0 for months in _PERIODS)


def by_months(total: Total, column: str, spread: Distribution, min_group: int) -> Distribution:
    """With exact sums: the dates with such thresholds, unless they lie in only a few months.

    The full model is cut at them too, so that a group lies between its thresholds and the card's.
    """
    if not spread.limits:
        return spread
    ends = np.array(spread.limits).astype("datetime64[D]")
    first, last = ends.astype("datetime64[M]").astype(int)
    if not (step := next((own for own in _PERIODS if last - first < own * MAX_CUTS), 0)):
        return spread
    months = np.arange(first - first % step, last + 1, step).astype("datetime64[M]")
    days = months.astype("datetime64[D]").astype(float).tolist()
    binning = Binning(column, tuple(days))
    upto = total(Histogram((binning,)), Sums).whole("counts", binning.size)[1:].cumsum()
    wanted = sorted(range(len(days)), key=lambda at: date_length(days[at]))
    kept = cuts(upto[:-1], int(upto[-1]), min_group, wanted)
    return cut_at(spread, tuple(days[at] for at in kept)) if len(kept) >= _FEWEST_CUTS else spread
