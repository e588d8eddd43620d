"""One vocabulary for the run, from the terms that the sites offer."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from arguendo_core.messages.sealed import Terms
from arguendo_learners.sealed.shared.vocabulary import MAX_TERMS, digits


def agree(offers: Sequence[Terms], rows: int, sites: int) -> tuple[Terms, ...]:
    """One list of terms for all sites, as fine as `rows` pooled rows can support."""
    fine = min(MAX_TERMS, max(16, math.isqrt(rows)))
    # A site is silent on a small bin, so small sites get few bins.
    coarse = min(11, max(3, rows // (30 * sites)))
    agreed = []
    for column in sorted({terms.column for terms in offers}):
        offered = [terms for terms in offers if terms.column == column]
        votes = Counter(name for terms in offered for name in terms.categories)
        names = sorted(votes, key=lambda name: (-votes[name], name))[:MAX_TERMS]
        thresholds = _thinned([cut for terms in offered for cut in terms.thresholds], fine)
        cuts = set(_spaced(thresholds, coarse))
        if 0 in thresholds:
            cuts.add(0.0)
        agreed.append(Terms(column, thresholds, tuple(sorted(cuts)), tuple(sorted(names))))
    return tuple(agreed)


def _thinned(offered: list[float], most: int) -> tuple[float, ...]:
    """At most `most` of the thresholds, evenly spread, and the roundest of their neighbours."""
    votes = Counter(offered)
    distinct = sorted(votes)
    edges = np.linspace(0, len(distinct), min(most, len(distinct)) + 1).round().astype(int)
    return tuple(
        min(distinct[start:stop], key=lambda cut: (digits(cut), -votes[cut]))
        for start, stop in pairwise(edges.tolist())
    )


def _spaced(thresholds: tuple[float, ...], most: int) -> tuple[float, ...]:
    if len(thresholds) <= most + 1:
        return thresholds
    return tuple(thresholds[(i + 1) * len(thresholds) // (most + 1)] for i in range(most))
