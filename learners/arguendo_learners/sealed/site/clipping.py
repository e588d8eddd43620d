"""A site's sums under noise, to which no row adds more than a declared length.

Three things make each `sensitivity` true, whatever the question and the rows:
- What a row adds depends on that row and the question alone. Sums of products are taken in whole
  numbers, since in floats their last bits could depend on the row's place in the table.
- What it adds is whole numbers, cut to length after they are rounded (`_shortened`).
- A question is refused for what it says, and never for what the rows hold.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from arguendo_core.arrays import Floats
from arguendo_core.errors import ProtocolError
from arguendo_core.families.fitting import Limits
from arguendo_core.families.intervals import so_far
from arguendo_core.messages.queries import RESIDUAL_BANDS, WEIGHT_STEPS, Predictor, Scaling
from arguendo_core.statistics.statistic import SLACK, Statistic, counted
from arguendo_learners.sealed.shared.bins import Clause
from arguendo_learners.sealed.shared.slopes import Term
from arguendo_learners.sealed.site.histograms import MOST_ENTRIES
from arguendo_learners.sealed.site.rows import Rows

_LIMIT_STEPS = 2**11  # of a row's gradient or curvature, at its limit
_CODE_STEPS = 2**6  # of a centred and scaled term
_CONTRAST_STEPS = 2**14
# With these limits a block's sums stay under 2⁵³, where floats hold whole numbers exactly.
_MOST_CODE = 16
_MOST_ROW = 16
_MOST_TERMS = 2**10
_MOST_WEIGHT = 2**19
_MOST_INTERVALS = 2**6
# Parts of a question's cost, where the gradient's is 1.
_CURVATURE_SHARE = 0.3
_LEVEL_SHARE = 0.08  # of the curvature, beside the residuals' sum
# Clipping a row's curvature more than its gradient would lengthen the steps, so it has more room.
_CURVATURE_ROOM = 1.3


def require(well_formed: object) -> None:
    if not well_formed:
        raise ProtocolError("the coordinator sent a malformed question")


class Clipped:
    """One model's derivatives on every row, over their limits. The rows' weights are not used."""

    def __init__(
        self, rows: Rows, model: Sequence[Term], predictor: Predictor, limits: Limits
    ) -> None:
        require(len(model) <= _MOST_TERMS and not predictor.site_ridge)
        require(min(limits.gradient, limits.curvature) >= 1e-9)
        require(max(limits.gradient, limits.curvature) <= 1e9)
        self._rows, self._family, self._limits = rows, predictor.family, limits
        self._scores = rows.scores(model, predictor.weights.clip(-_MOST_WEIGHT, _MOST_WEIGHT))
        gradient, curvature = self._family.bounded(rows.targets, self._scores, limits.gradient)
        self._gradient = gradient[rows.layout.reported] / limits.gradient
        self._curvature = curvature[rows.layout.reported] / limits.curvature

    def residuals(self) -> dict[str, Statistic]:
        if not self._family.clip:
            return self._family.sums(self._rows.targets, self._scores, self._limits.curvature)
        return {
            "gradient": _total(self._gradient, self._limits.gradient),
            "curvature": _total(self._curvature, self._limits.curvature, _LEVEL_SHARE),
            "squares": _total(self._gradient**2, 1),
        }

    def bands(self) -> dict[str, Statistic]:
        """Side × band: the rows, by the sign and size of their gradient before it is clipped."""
        require(len(self._gradient) == 1)
        gradient, size = np.nan_to_num(self._gradient[0]), len(RESIDUAL_BANDS) + 1
        cells = np.searchsorted(RESIDUAL_BANDS, np.abs(gradient)) + size * (gradient >= 0)
        return {"bands": counted(np.bincount(cells, minlength=2 * size), noisy=True)}

    def histograms(self, parents: Sequence[Clause], curvature: bool) -> dict[str, Statistic]:
        """Parent × channel × bin. A row is in one bin of each parent and column.

        The gradient's total is the same in every column, so each bin's sum is sent less the mean
        of its column's. That halves the variance for a column of two bins.
        """
        used = [bins for bins in self._rows.grid.used if len(bins)]
        require(0 < len(parents) * sum(map(len, used)) * len(self._gradient) <= MOST_ENTRIES)
        parts = (
            _shortened(p * _LIMIT_STEPS, _LIMIT_STEPS) for p in (self._gradient, self._curvature)
        )
        sums = self._rows.histograms(parents, np.vstack([*parts])).astype(np.int64)
        gradients, curvatures = np.split(sums, 2, axis=1)
        contrasts = []
        for bins in used:
            k, column = len(bins), gradients[..., bins]
            # A row adds k − 1 times itself to one bin, and −1 times to the other k − 1.
            factor = math.isqrt(_CONTRAST_STEPS**2 // (k * (k - 1)))
            contrasts.append(factor * (k * column - column.sum(axis=-1, keepdims=True)))
        count, limit = len(parents) * len(used), _LIMIT_STEPS * _CONTRAST_STEPS
        steps = limit / self._limits.gradient
        figures = {"gradient": _bounded(np.concatenate(contrasts, axis=-1), steps, limit, count)}
        if curvature:
            kept, steps = (
                curvatures[..., np.concatenate(used)],
                _LIMIT_STEPS / self._limits.curvature,
            )
            figures["curvature"] = _bounded(kept, steps, _LIMIT_STEPS, count, _CURVATURE_SHARE)
        return figures

    def derivatives(self, terms: Sequence[Term], scaling: Scaling) -> dict[str, Statistic]:
        """The gradient, term × channel, and each channel's Hessian, as its upper triangle.

        A row whose centred and scaled terms lie beyond the radius counts for less. That weight
        does not depend on the row's outcome, so it biases no estimate.
        """
        size, channels = len(terms), len(self._gradient)
        require(len(scaling.centres) == len(scaling.scales) == size)
        require(size**2 * channels <= MOST_ENTRIES and 0.1 <= scaling.radius <= 100)
        require(0.01 <= scaling.curvature_share <= 100 and 0 <= scaling.squares_share <= 100)
        intervals = len(self._family.baseline_times) if scaling.intervals_share else 0
        require(0 <= scaling.intervals_share <= 100 and intervals <= _MOST_INTERVALS)
        timed = np.zeros((size, intervals), dtype=np.int64)
        centres, scales = (v[:, None] / WEIGHT_STEPS for v in (scaling.centres, scaling.scales))
        radius = scaling.radius * _CODE_STEPS
        triangle_limit = _CURVATURE_ROOM * radius**2 * math.sqrt((1 + 1 / size) / 2)
        gradient = np.zeros((size, channels), dtype=np.int64)
        spreads = np.zeros_like(gradient)
        # Its residuals may vary more under some terms than under others.
        by_term = scaling.squares_share and self._family.clip
        hessians = np.zeros((channels, size, size), dtype=np.int64)
        for rows, design in self._rows.blocks(terms):
            codes = np.rint(
                ((design - centres) * scales).clip(-_MOST_CODE, _MOST_CODE) * _CODE_STEPS
            )
            squares = codes**2
            length = np.sqrt(squares.sum(axis=0).clip(1))
            triangle = np.sqrt((length**4 + (squares**2).sum(axis=0)) / 2)
            weight = np.minimum(radius / length, 1) * _LIMIT_STEPS
            pulls = _shortened(self._gradient[:, rows] * weight, weight)
            gradient += (codes @ pulls.T).astype(np.int64)
            if by_term:
                spread = _shortened(self._gradient[:, rows].clip(-1, 1) ** 2 * weight, weight)
                spreads += (codes @ spread.T).astype(np.int64)
            if intervals:
                parts = _shortened(self._by_interval(rows) * weight, weight)
                timed += (codes @ parts.T).astype(np.int64)
            room = np.minimum(triangle_limit / triangle, _MOST_ROW) * _LIMIT_STEPS
            curvatures = _shortened(self._curvature[:, rows] * weight, room)
            for hessian, row in zip(hessians, curvatures, strict=True):
                hessian += ((codes * row) @ codes.T).astype(np.int64)
        first, second = np.triu_indices(size)
        steps = _LIMIT_STEPS * _CODE_STEPS / self._limits.gradient
        unit = _LIMIT_STEPS * _CODE_STEPS**2 / self._limits.curvature
        triangles, limit = hessians[:, first, second], _LIMIT_STEPS * triangle_limit
        figures = {
            "gradient": _bounded(gradient, steps, _LIMIT_STEPS * radius),
            "hessian": _bounded(triangles, unit, limit, share=scaling.curvature_share),
        }
        if intervals:
            share = scaling.intervals_share
            figures["intervals"] = _bounded(timed, steps, _LIMIT_STEPS * radius, share=share)
        if share := scaling.squares_share:
            if by_term:
                share, limit = share / 2, _LIMIT_STEPS * radius
                steps = _LIMIT_STEPS * _CODE_STEPS
                figures["spreads"] = _bounded(spreads, steps, limit, share=share)
            figures["squares"] = _total((self._gradient**2).sum(axis=0, keepdims=True), 1, share)
        return figures

    def _by_interval(self, rows: slice) -> Floats:
        """Interval × row: the expected events, over the gradient's limit."""
        targets, scores = self._rows.targets[:, rows], self._scores[:, rows]
        expected = self._curvature[:, rows] * self._limits.curvature
        totals = so_far(self._family, targets, scores, expected)
        return np.asarray(np.diff(totals, axis=0, prepend=0) / self._limits.gradient)


def _shortened(vectors: Floats, limit: Floats | float) -> Floats:
    """Channel × row, as whole numbers, with no row longer than its limit."""
    most = _MOST_ROW * _LIMIT_STEPS
    whole = np.rint(np.nan_to_num(vectors).clip(-most, most))
    length = np.sqrt((whole**2).sum(axis=0).clip(1))
    return np.asarray(np.trunc(whole * np.minimum(limit / length, 1)))


def _total(over_limit: Floats, limit: float, share: float = 1) -> Statistic:
    """Each channel's sum over the rows, from values that are over their `limit`."""
    sums = _shortened(over_limit * _LIMIT_STEPS, _LIMIT_STEPS).sum(axis=1)
    return _bounded(sums, _LIMIT_STEPS / limit, _LIMIT_STEPS, share=share)


def _bounded(
    values: NDArray[np.number], steps: float, limit: float, parts: int = 1, share: float = 1
) -> Statistic:
    """Sums to which a row adds a length of at most `limit` in each of so many `parts`."""
    return Statistic(
        values.astype(np.int64).ravel(),
        steps=steps,
        bound=math.ceil(limit * SLACK),
        sensitivity=limit * math.sqrt(parts) * SLACK,
        share=share,
    )
