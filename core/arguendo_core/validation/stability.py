"""The population stability index: how far new rows' scores lie from those of the training rows."""

import math

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.formats.validation import Stability
from arguendo_core.model.training import ScoreBands
from arguendo_core.statistics.bins import cuts
from arguendo_core.validation.intervals import Z

_BANDS = 10
_DECIMALS = 6
# What noise in the bands may add to an index on average: a twentieth of the usual limit of 0.1.
_MOST_BIAS = 0.005


def bands_of(
    edges: Floats, sizes: Floats, rows: Floats, least: int, noise: float
) -> ScoreBands | None:
    """Tenths, as far as ties, the bins and the `least` group allow.

    The bins lie between these `edges`. Each has `rows`, and their weighted `sizes` with `noise`.
    """
    *below, total = np.rint(rows.cumsum()).astype(np.int64)
    shares = sizes.cumsum()[:-1] / sizes.sum()
    wanted = [int(np.abs(shares - part / _BANDS).argmin()) for part in range(1, _BANDS)]
    spaced = cuts(np.array(below), total, max(least, total // (3 * _BANDS), 1), wanted)
    kept = [edge for edge in spaced if edge in wanted]
    starts = [0, *(edge + 1 for edge in kept)]
    shares = (np.add.reduceat(sizes, starts) / sizes.sum()).round(_DECIMALS)
    errors = noise * np.sqrt(np.diff([*starts, len(sizes)])) / sizes.sum()
    if not kept or shares.min() <= 0 or (errors**2 / shares).sum() > _MOST_BIAS:
        return None
    return ScoreBands(
        tuple(edges[kept].tolist()),
        tuple(shares.tolist()),
        tuple(errors.round(_DECIMALS).tolist()) if noise else (),
    )


def snapped(edges: Floats, wanted: Floats) -> Floats:
    """Each edge moves to the nearest of the `wanted` ones that have no nearer edge.

    So noisy bins can be added up into bands, and are no more than they were.
    """
    moved, gaps = edges.copy(), np.abs(edges[:, None] - wanted)
    for place in np.argsort(-gaps.min(axis=0)):
        moved[gaps[:, place].argmin()] = wanted[place]
    return moved


def joined(bands: ScoreBands, edges: Floats) -> ScoreBands:
    """Neighbours become one band, unless one of these `edges` parts them."""
    (kept,) = np.isin(bands.edges, edges).nonzero()
    starts = [0, *(kept + 1)]
    return ScoreBands(
        tuple(np.take(bands.edges, kept)),
        tuple(np.add.reduceat(bands.shares, starts)),
        tuple(np.hypot.reduceat(bands.errors, starts)) if bands.errors else (),
    )


def stability(
    bands: ScoreBands, logits: Floats, sizes: Floats, rows: float, noise: float = 0
) -> Stability:
    """Of so many `rows`, in cells with these `logits`, and weighted `sizes` with `noise`."""
    places, trained = np.searchsorted(bands.edges, logits, side="right"), np.array(bands.shares)
    found = np.bincount(places, sizes, len(trained)) / sizes.sum()
    errors = noise * np.sqrt(np.bincount(places, minlength=len(trained))) / sizes.sum()
    # A band has no fewer rows than its noise, and an empty one has half a row.
    found = np.where(found > errors, found, np.maximum(errors, 0.5 / rows))
    index = float((found - trained) @ np.log(found / trained))
    if not (bands.errors or noise):
        return Stability(index=round(index, 4), bands=len(trained))
    bias, variance = _moments(found, trained, errors)
    if bands.errors:
        bias, variance = np.add((bias, variance), _moments(trained, found, np.array(bands.errors)))
    index, margin = max(index - bias, 0), Z * math.sqrt(variance)
    return Stability(index=round(index, 4), bands=len(trained), margin=round(margin, 4))


def _moments(shares: Floats, other: Floats, errors: Floats) -> tuple[float, float]:
    """The bias and the variance that noise in one side's `shares` gives the index.

    They are to second order, and allow for the shares' being scaled to add up to 1.
    """
    variances, slopes = errors**2, np.log(shares / other) + 1 - other / shares
    bends = variances * (shares + other) / shares**2 / 2
    return bends.sum(), variances @ (slopes - slopes @ shares) ** 2 + 2 * bends @ bends
