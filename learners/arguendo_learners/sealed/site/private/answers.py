"""A site's answers under noise: sums to which no row adds more than a declared length.

Three things make each `sensitivity` true, whatever the question and the rows:

- What a row adds depends on that row and the question alone. Sums of products are taken in whole
  numbers, since in floats their last bits could depend on the row's place in the table.
- What it adds is whole numbers, cut to length after they are rounded (`_shortened`).
- A question is refused for what it says, and never for what the rows hold.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from arguendo_core import bits
from arguendo_core.bits import Indices
from arguendo_core.data.response import OutcomeKind
from arguendo_core.data.schema import Schema
from arguendo_core.data.table import Examples, Numbers, Table
from arguendo_core.errors import ProtocolError
from arguendo_core.losses.loss import Floats, Targets
from arguendo_core.messages.private import (
    QUESTION_STEPS,
    CountBins,
    CountEvents,
    CountRules,
    Differentiate,
    NoisyQuestion,
    Predictor,
    Screen,
    SumClipped,
)
from arguendo_core.messages.statistics import Integers, Sums
from arguendo_core.statistics.statistic import Draft, Statistic
from arguendo_learners.sealed.shared.features import (
    cell_count,
    cells,
    channel_count,
    feature_values,
    used_cells,
)
from arguendo_learners.sealed.site.private.derivatives import derivatives, hazard_loss

_ROW_STEPS = 2**11  # of a row's gradient or curvature, at its limit
_CODE_STEPS = 2**6  # of a centred and scaled feature
_CONTRAST_STEPS = 2**14
# With these limits a block's sums stay under 2⁵³, where floats hold whole numbers exactly.
_BLOCK_ROWS = 2**15
_MOST_CODE = 16
_MOST_ROW = 16
_MOST_FEATURES = 2**10
_MOST_WEIGHT = 2**20
_MOST_ENTRIES = 2**21
# Parts of a question's cost, where the gradient's is 1.
_CURVATURE_SHARE = 0.3
_SQUARES_SHARE = 0.08
# Clipping a row's curvature more than its gradient would lengthen the steps, so it has more room.
_CURVATURE_ROOM = 1.3
# Covers the rounding of the floats in which a length is compared with its limit.
_SLACK = 1 + 2**-40


class _Block(NamedTuple):
    """Some of the rows. `values` are feature × row, and the derivatives are over their limits."""

    table: Table
    targets: Targets
    values: Floats
    scores: Floats
    gradient: Floats
    curvature: Floats


class BoundedAnswers:
    """Every row counts once: the examples' weights are not used."""

    def __init__(self, schema: Schema, examples: Examples, outcome: OutcomeKind) -> None:
        self._outcome, self._table, self._classes = outcome, examples.table, len(schema.classes)
        self._channels = channel_count(self._classes)
        self._labels = examples.labels.recoded(schema.classes)
        self._targets: Targets = self._labels
        self._binnable = self._table
        if examples.outcomes is not None:
            self._targets = examples.outcomes
            target = {schema.target: Numbers(examples.outcomes[0])}
            self._binnable = Table({**self._table.columns, **target}, examples.size)

    @np.errstate(all="ignore")  # a wild question or value may overflow, and is then clipped
    def answer(self, question: NoisyQuestion) -> Draft:
        match question:
            case CountBins():
                return Draft(Sums(), {"counts": self._count_bins(question)})
            case CountRules():
                return Draft(Sums(), {"counts": self._count_rules(question)})
            case CountEvents():
                return Draft(Sums(), self._count_events(question.predictor))
            case SumClipped():
                return Draft(Sums(), self._sum_clipped(question.predictor))
            case Screen():
                return Draft(Sums(), self._screen(question))
            case Differentiate():
                return Draft(Sums(), self._differentiate(question))

    def _count_bins(self, question: CountBins) -> Statistic:
        _require(0 < sum(map(cell_count, question.binnings)) <= _MOST_ENTRIES)
        counts = [
            np.bincount(cells(binning, self._binnable), minlength=cell_count(binning))
            for binning in question.binnings
        ]
        return _statistic(np.concatenate(counts), 1, 1, len(counts))

    def _count_rules(self, question: CountRules) -> Statistic:
        _require(0 < len(question.bodies) <= _MOST_FEATURES)
        covered = (bits.to_indices(body.covers(self._table)) for body in question.bodies)
        counts = [np.bincount(self._labels[rows], minlength=self._classes) for rows in covered]
        return _statistic(np.concatenate(counts), 1, 1, len(counts))

    def _count_events(self, predictor: Predictor) -> dict[str, Statistic]:
        """A row is censored once its expected events reach the curvature's limit."""
        limit = predictor.curvature_limit
        _require(self._outcome is OutcomeKind.TIME and limit > 0)
        loss, steps = hazard_loss(predictor.null), _ROW_STEPS / limit
        starts = np.array([0, *loss.times[:-1]])[:, None]
        ends = np.array([*loss.times[:-1], math.inf])[:, None]
        events, expected = np.zeros((2, len(starts)), dtype=np.int64)
        for block in self._blocks(predictor):
            times, happened = block.targets
            hazards = np.array(loss.hazards)[:, None] * loss.predicted(block.scores)
            so_far = ((times.clip(starts, ends) - starts) * hazards).cumsum(axis=0)
            seen = times[(happened == 1) & (so_far[-1] <= limit)]
            events += np.bincount(np.searchsorted(loss.times[:-1], seen), minlength=len(starts))
            rows = np.diff(np.minimum(so_far, limit), axis=0, prepend=0) * steps
            expected += _shortened(rows, _ROW_STEPS).sum(axis=1).astype(np.int64)
        return {
            "events": _statistic(events, 1, 1),
            "expected": _statistic(expected, steps, _ROW_STEPS),
        }

    def _sum_clipped(self, predictor: Predictor) -> dict[str, Statistic]:
        sums = np.zeros((2, 1), dtype=np.int64)
        for block in self._blocks(predictor):
            for total, rows in zip(
                sums, (block.gradient[:1], block.gradient[:1] ** 2), strict=True
            ):
                total += int(_shortened(rows * _ROW_STEPS, _ROW_STEPS).sum())
        return {
            "gradient": _statistic(sums[0], _ROW_STEPS / predictor.gradient_limit, _ROW_STEPS),
            "squares": _statistic(sums[1], _ROW_STEPS, _ROW_STEPS),
        }

    def _screen(self, question: Screen) -> dict[str, Statistic]:
        """Parent × column × cell × channel. A row is in one cell of each parent and column.

        The gradient's total is the same in every column, so each cell's sum is sent less the
        cells' mean. That halves the variance for a column of two cells.
        """
        used = [used_cells(binning) for binning in question.binnings]
        size = len(question.parents) * sum(map(len, used)) * self._channels
        _require(0 < size <= _MOST_ENTRIES and min(map(len, used)) > 1)
        sums = np.zeros((2, len(question.parents), sum(map(len, used)), self._channels), np.int64)
        for block in self._blocks(question.predictor):
            table, parts = block.table, (block.gradient, block.curvature)
            both = np.array([_shortened(part * _ROW_STEPS, _ROW_STEPS) for part in parts])
            columns = [cells(binning, table) for binning in question.binnings]
            for place, parent in enumerate(question.parents):
                rows = bits.to_indices(parent.covers(table))
                inside = both[..., rows]
                histograms = [
                    _histograms(column[rows], inside, cell_count(binning))[:, kept]
                    for column, binning, kept in zip(columns, question.binnings, used, strict=True)
                ]
                sums[:, place] += np.concatenate(histograms, axis=1)

        contrasts = []
        for column in np.split(sums[0], np.cumsum([len(kept) for kept in used])[:-1], axis=1):
            k = column.shape[1]
            # A row adds k − 1 times itself to one cell, and −1 times to the other k − 1.
            factor = math.isqrt(_CONTRAST_STEPS**2 // (k * (k - 1)))
            contrasts.append(factor * (k * column - column.sum(axis=1, keepdims=True)))
        count, limit = len(question.parents) * len(used), _ROW_STEPS * _CONTRAST_STEPS
        steps = limit / question.predictor.gradient_limit
        figures = {"gradient": _statistic(np.concatenate(contrasts, axis=1), steps, limit, count)}
        if question.curvature:
            unit = _ROW_STEPS / question.predictor.curvature_limit
            figures["curvature"] = _statistic(sums[1], unit, _ROW_STEPS, count, _CURVATURE_SHARE)
        return figures

    def _differentiate(self, question: Differentiate) -> dict[str, Statistic]:
        """The gradient, feature × channel, and each channel's Hessian, as its upper triangle.

        A row whose centred and scaled features lie beyond the radius counts for less. That weight
        does not depend on the row's outcome, so it biases no estimate.
        """
        size = len(question.predictor.features)
        _require(len(question.centres) == len(question.scales) == size)
        _require(size**2 * self._channels <= _MOST_ENTRIES and 0.1 <= question.radius <= 100)
        _require(0.01 <= question.curvature_share <= 100)
        centres, scales = (v[:, None] / QUESTION_STEPS for v in (question.centres, question.scales))
        radius = question.radius * _CODE_STEPS
        triangle_limit = _CURVATURE_ROOM * radius**2 * math.sqrt((1 + 1 / max(size, 1)) / 2)
        gradient = np.zeros((size, self._channels), dtype=np.int64)
        hessians = np.zeros((self._channels, size, size), dtype=np.int64)
        for _, _, values, _, slopes, curvatures in self._blocks(question.predictor):
            codes = np.rint(
                ((values - centres) * scales).clip(-_MOST_CODE, _MOST_CODE) * _CODE_STEPS
            )
            squares = codes**2
            length = np.sqrt(squares.sum(axis=0).clip(1))
            triangle = np.sqrt((length**4 + (squares**2).sum(axis=0)) / 2)
            weight = np.minimum(radius / length, 1) * _ROW_STEPS
            gradient += (codes @ _shortened(slopes * weight, weight).T).astype(np.int64)
            room = np.minimum(triangle_limit / triangle, _MOST_ROW) * _ROW_STEPS
            for hessian, row in zip(hessians, _shortened(curvatures * weight, room), strict=True):
                hessian += ((codes * row) @ codes.T).astype(np.int64)
        first, second = np.triu_indices(size)
        steps = _ROW_STEPS * _CODE_STEPS / question.predictor.gradient_limit
        unit = _ROW_STEPS * _CODE_STEPS**2 / question.predictor.curvature_limit
        triangles, limit = hessians[:, first, second], _ROW_STEPS * triangle_limit
        figures = {
            "gradient": _statistic(gradient, steps, _ROW_STEPS * radius),
            "curvature": _statistic(triangles, unit, limit, share=question.curvature_share),
        }
        if self._outcome in (OutcomeKind.NUMBER, OutcomeKind.COUNT):
            spread = self._sum_clipped(question.predictor)["squares"]
            figures["squares"] = replace(spread, share=_SQUARES_SHARE)
        return figures

    def _blocks(self, predictor: Predictor) -> Iterator[_Block]:
        """There is always one, so that an empty table refuses the same questions as any other."""
        size = len(predictor.features)
        _require(0 < size <= _MOST_FEATURES and len(predictor.weights) == size * self._channels)
        limits = predictor.gradient_limit, predictor.curvature_limit
        _require(min(limits) >= 1e-9 and max(limits) <= 1e9)
        weights = predictor.weights.reshape(size, -1).T.astype(np.float64)
        weights = weights.clip(-_MOST_WEIGHT, _MOST_WEIGHT)
        for start in range(0, max(self._table.size, 1), _BLOCK_ROWS):
            rows = np.arange(start, min(start + _BLOCK_ROWS, self._table.size))
            table = self._table if len(rows) == self._table.size else self._table.take(rows)
            values = np.array([feature_values(feature, table) for feature in predictor.features])
            scores = weights @ np.rint(values * QUESTION_STEPS) / QUESTION_STEPS**2
            targets = self._targets[..., rows]
            gradient, curvature = derivatives(self._outcome, predictor, scores, targets)
            yield _Block(
                table, targets, values, scores, gradient / limits[0], curvature / limits[1]
            )


def _shortened(vectors: Floats, limit: Floats | float) -> Floats:
    """Channel × row, as whole numbers, with no row longer than its limit."""
    most = _MOST_ROW * _ROW_STEPS
    whole = np.rint(np.nan_to_num(vectors).clip(-most, most))
    length = np.sqrt((whole**2).sum(axis=0).clip(1))
    return np.asarray(np.trunc(whole * np.minimum(limit / length, 1)))


def _histograms(cell: Indices, sums: Floats, size: int) -> Integers:
    """Derivative × cell × channel, from derivative × channel × row."""
    counted = [[np.bincount(cell, channel, size) for channel in part] for part in sums]
    return np.array(counted).astype(np.int64).transpose(0, 2, 1)


def _statistic(
    values: NDArray[np.integer], steps: float, limit: float, parts: int = 1, share: float = 1
) -> Statistic:
    """A row adds a length of at most `limit` to each of the `parts`."""
    return Statistic(
        values.astype(np.int64).ravel(),
        (),
        steps,
        bound=math.ceil(limit * _SLACK),
        sensitivity=limit * math.sqrt(parts) * _SLACK,
        share=share,
    )


def _require(well_formed: bool) -> None:
    if not well_formed:
        raise ProtocolError("the coordinator sent a malformed question")
