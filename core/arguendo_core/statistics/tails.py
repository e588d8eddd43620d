"""The rows beyond a number's limits, which the noise hides and a skewed mean depends on.

The log of the share of rows beyond a value is taken to be a falling, concave parabola in the log of
its distance. That holds for a power law, and nearly so for log-normal and lighter tails. Parabolas
are drawn by how well they fit the outermost counts, and rows are drawn from each.
"""

import numpy as np

from arguendo_core.arrays import Floats

# Rows are also counted beyond each limit, at these multiples of its distance from the median.
RUNGS = np.array([1, 2, 5, 20])
_OUTER = 20  # times the noise: about so many of the outermost rows are fitted
_MISFIT = 0.15  # of a bin's rows, by which ties and rounding may leave the curve
# The parabolas run from this slope and bend to those that fall by `_STEEPEST` within the last bin.
_LEAST_SLOPE, _LEAST_BEND, _STEEPEST = 0.2, 0.03, 20
_NARROW = 1e-3  # of its distance: such a bin holds a tie
_MOST_ROWS = 50  # that are drawn one by one. They stand for any more


def beyond_limit(
    edges: Floats, counts: Floats, behind: float, noise: float, draws: int, rng: np.random.Generator
) -> Floats:
    """Draws of what may lie beyond: the rows, their sum of distances, and that of their squares.

    `edges` are the rising distances from the median at which one side's bins begin, and end with
    the `RUNGS`. The other side's limit lies so far `behind` the median.
    """
    # A bin of one value joins the bin before it.
    firsts = np.flatnonzero(np.diff(edges, append=np.inf) > _NARROW * edges)
    edges, counts = edges[firsts], np.add.reduceat(counts, firsts)
    left, limit = np.cumsum(counts[::-1])[::-1], len(edges) - len(RUNGS)
    start = max(min(int((left > _OUTER * noise).sum()), limit) - 1, 0)
    # Where noise leaves only the bulk to go by, distances count from the other limit. So a long
    # tail is expected only of a lopsided column.
    origin = behind * min(_OUTER * noise / max(left[0], noise), 1)
    logs = np.log((edges + origin) / (edges[start] + origin))
    last = logs[limit] - logs[limit - 1] if limit else 1
    slopes, bends = (
        grid.ravel()
        for grid in np.meshgrid(
            np.geomspace(_LEAST_SLOPE, _STEEPEST / last, 36),
            np.geomspace(_LEAST_BEND, _STEEPEST / last**2, 20),
        )
    )
    survival = np.exp(-np.outer(slopes, logs[start:]) - np.outer(bends, logs[start:] ** 2))
    sizes, chances = _fitted(-np.diff(survival, append=0), counts[start:], noise)
    chosen = rng.choice(len(chances), draws, p=chances)

    rows = rng.poisson((sizes * survival[:, limit - start])[chosen])[:, None]
    bend = bends[chosen, None]
    slope = slopes[chosen, None] + 2 * bend * logs[limit]
    falls = rng.exponential(size=(draws, _MOST_ROWS))
    further = 2 * falls / (slope + np.sqrt(slope**2 + 4 * bend * falls))
    distances = (edges[limit] + origin) * np.exp(further) - origin
    weights = (np.arange(_MOST_ROWS) < rows) * np.maximum(rows / _MOST_ROWS, 1)
    return np.array([(weights * distances**power).sum(axis=1) for power in range(3)])


def _fitted(shares: Floats, counts: Floats, noise: float) -> tuple[Floats, Floats]:
    """For each parabola's shares of the bins: the rows that fit best, and its chance."""
    sizes = (shares @ counts / (shares**2).sum(axis=1)).clip(0)
    expected = shares * sizes[:, None]
    variances = noise**2 + expected + (_MISFIT * expected) ** 2
    misfits = ((counts - expected) ** 2 / variances + np.log(variances)).sum(axis=1) / 2
    chances = np.exp(misfits.min() - misfits)
    return sizes, chances / chances.sum()
