"""A site's answers about whose its rows are, and what they weigh."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from arguendo_core.arrays import Integers
from arguendo_core.data.table import Examples
from arguendo_core.errors import ProtocolError
from arguendo_core.messages.sampling import WEIGHT_EDGES, CountPeople, CountWeights
from arguendo_core.messages.statistics import Sums
from arguendo_core.statistics.draft import Draft
from arguendo_core.statistics.long_sums import long_sums
from arguendo_core.statistics.statistic import Statistic, counted

_MOST_SIZES = 1000


def count_people(question: CountPeople, sizes: Integers, dependent: int | None = None) -> Draft:
    """`sizes` are each person's rows."""
    edges, noisy = question.sizes, bool(question.rho)
    if not 0 < len(edges) <= _MOST_SIZES or any(low >= high for low, high in pairwise(edges)):
        raise ProtocolError("the coordinator sent a malformed CountPeople")
    cells = np.searchsorted(edges[:-1], sizes)
    # One more row moves its person from one cell to another.
    figures = {"people": counted(np.bincount(cells, minlength=len(edges)), noisy, cells=2)}
    if dependent is not None:
        figures["dependent"] = counted(np.array([dependent]), noisy)
    return Draft(Sums(), figures)


def count_weights(question: CountWeights, examples: Examples) -> Draft:
    assert examples.weights is not None
    if not question.rho:
        sums = Statistic(long_sums(examples.weights), bound=None)
        return Draft(Sums(), {"weights": sums})
    cells = np.searchsorted(WEIGHT_EDGES, examples.weights)
    counts = np.bincount(cells, minlength=len(WEIGHT_EDGES) + 1)
    return Draft(Sums(), {"weights": counted(counts, noisy=True)})


def rescaled(examples: Examples, unit: float, noisy: bool) -> Examples:
    """With the weights in this unit, which under noise is also their bound."""
    if not unit > 0:
        raise ProtocolError("the coordinator sent a malformed Rescale")
    if examples.weights is None:
        return examples
    with np.errstate(over="ignore"):
        weights = examples.weights / unit
    return replace(examples, weights=np.minimum(weights, 1) if noisy else weights)
