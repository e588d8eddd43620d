"""Many small effects, none of which could prove itself, can together predict well.

So each column's main effects may join the model at almost no price, under one shared ridge.
`priors` sets the ridge, and raises the price where few columns matter.
"""

import math
from collections.abc import Sequence

from arguendo_core.messages.queries import Slope
from arguendo_learners.sealed.search.columns import Column
from arguendo_learners.sealed.shared.layout import ScoreLayout
from arguendo_learners.sealed.shared.rounding import rounded
from arguendo_learners.sealed.shared.slopes import Term
from arguendo_learners.sealed.shared.tuning import TUNING

_PAIRS = 12_000  # the most sums of curvature for the main effects among themselves


def variances_of(columns: Sequence[Column]) -> dict[Term, float]:
    """Every main effect's variance: the slopes first, and then the rules that vary most."""
    found = [item for c in columns for item in c.main_effects() if item[1] >= TUNING.rarest_weak]
    found.sort(key=lambda item: 0 if isinstance(item[0], Slope) else 1 - item[1])
    return {term: rounded(max(variance, TUNING.least_weak_variance)) for term, variance in found}


def room(layout: ScoreLayout) -> int:
    """The most effects that one question can weigh against each other."""
    return math.isqrt(2 * _PAIRS // len(layout.contrasts))
