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


def stability(bands: ScoreBands, logits: Floats, sizes: Floats, rows: float) -> Stability:
    """Of so many `rows`, in exact cells with these weighted `sizes` and mean `logits`."""
    places = np.searchsorted(bands.edges, logits, side="right")
    found, trained = np.bincount(places, sizes, len(bands.shares)), np.array(bands.shares)
    found = np.where(found > 0, found / found.sum(), 0.5 / rows)  # an empty band has half a row
    index = float((found - trained) @ np.log(found / trained))
    if not bands.errors:
        return Stability(index=round(index, 4), bands=len(trained))
    # To second order in the noise, whose shares are scaled to add up to 1.
    variances, slopes = np.square(bands.errors), np.log(trained / found) + 1 - found / trained
    bends = variances * (trained + found) / trained**2 / 2
    margin = Z * math.sqrt(variances @ (slopes - slopes @ trained) ** 2 + 2 * bends @ bends)
    index = max(index - bends.sum(), 0)
    return Stability(index=round(index, 4), bands=len(trained), margin=round(margin, 4))
