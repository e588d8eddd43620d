"""Predictions as CSV.

Formatting each number in Python would take ten times as long as predicting. So a block's figures
are looked up as ASCII, padded with NUL to a fixed width, and the padding is then dropped.
"""

import logging
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from arguendo.models import spreadsheet
from arguendo.models.estimates import estimates
from arguendo.models.predicting import predict_blocks
from arguendo.models.scaling import Scaling
from arguendo.models.threshold import Threshold
from arguendo_core import bits, text
from arguendo_core.bits import Mask
from arguendo_core.data.table import Table
from arguendo_core.model.model import Predictions, RuleModel

log = logging.getLogger("arguendo.models.predicting")

_Words = NDArray[np.uint32]  # four characters each


def _words(texts: Sequence[str], width: int) -> _Words:
    """Text × word."""
    return np.array(texts, dtype=f"S{4 * width}").view(np.uint32).reshape(len(texts), width)


# The first three decimals of a share, and its last three. The final entries leave a cell empty.
_THOUSANDTHS = _words([*(f",{n / 1000:.3f}" for n in range(1001)), ","], 2)
_MILLIONTHS = _words([*(f"{n:03}" for n in range(1000)), ""], 1)
_UNCOVERED = _words([",uncovered"], 3)[0]
_LINE_END = _words(["\n"], 1)[0]


def csv_chunks(
    model: RuleModel,
    table: Table,
    ids: tuple[str, Sequence[str]] | None = None,
    verbatim: bool = False,
    threshold: Threshold | None = None,
    times: Mapping[str, float] | None = None,
    unanswered: Mask | None = None,
    scaling: Scaling | None = None,
) -> Iterator[str]:
    """The header, and then one line for each row. `ids` is a column to put first, with its name."""
    guarded = False

    def fields(cells: Sequence[str], first: bool) -> list[str]:
        nonlocal guarded
        safe = list(cells if verbatim else (spreadsheet.guard(c, first) for c in cells))
        guarded |= safe != list(cells)
        return list(map(spreadsheet.quote, safe))

    if numbers := {} if model.family.has_classes else estimates(model, table, times or {}):
        header = [*numbers, "rules"]
    else:
        header = ["prediction", "confidence", "rules"]
        header += [f"probability_{label}" for label in model.schema.classes if model.weighted]
    if scaling:
        header += ["score", *scaling.reason_columns]
        causes = np.array([*fields(scaling.causes, False), ""], dtype=object)
        scaled = zip(scaling.scores(table).tolist(), *causes[scaling.ranked(table)], strict=True)
    if ids:
        taken = text.key(ids[0]) in map(text.key, header)
        header.insert(0, f"input_{ids[0]}" if taken else ids[0])
    yield ",".join(fields(header[:1], True) + fields(header[1:], False)) + "\n"

    labels = np.array(fields(() if numbers else model.schema.classes, not ids), dtype=object)
    start, step = 0, 4 if ids else 2  # a line is an id, a comma, the prediction and the rest
    for block in predict_blocks(model, table, threshold):
        size = len(block.covered)
        pieces = [","] * (step * size)
        if ids:
            pieces[::step] = fields(ids[1][start : start + size], True)
        if numbers:
            pieces[step - 2 :: step] = _written([c[start : start + size] for c in numbers.values()])
            rest = [_fired(block)]
        else:
            pieces[step - 2 :: step] = labels[block.labels.codes].tolist()
            rest = _figures(block)
        lines = _lines(rest).splitlines(keepends=True)
        if scaling:
            lines = [
                ",".join([line[:-1], f"{score:z.2f}", *reasons]) + "\n"
                for line, (score, *reasons) in zip(lines, scaled, strict=False)
            ]
        pieces[step - 1 :: step] = lines
        for row in () if unanswered is None else np.flatnonzero(unanswered[start : start + size]):
            end = step * (row + 1)
            pieces[end - 2 : end] = "", "," * (len(header) - 1 - bool(ids)) + "\n"
        yield "".join(pieces)
        start += size
    if guarded:
        log.warning(
            "an apostrophe stands before each class or id that a spreadsheet would run as a "
            "formula. Use --verbatim to write them unchanged."
        )


def _written(columns: Sequence[NDArray[np.float64]]) -> list[str]:
    pattern = ",".join(["%.12g"] * len(columns))
    rows = zip(*(column.tolist() for column in columns), strict=True)
    return [(pattern % row).replace("nan", "") for row in rows]


def _figures(block: Predictions) -> list[_Words]:
    """What follows the class on each line."""
    parts = [*_shares(block.confidence), _fired(block)]
    for shares in () if block.probabilities is None else block.probabilities.T:
        parts += _shares(shares)
    return parts


def _lines(parts: Sequence[_Words]) -> str:
    ends = np.broadcast_to(_LINE_END, (len(parts[0]), 1))
    return np.hstack([*parts, ends]).tobytes().translate(None, b"\0").decode()


def _shares(values: NDArray[np.float64]) -> tuple[_Words, _Words]:
    absent = np.isnan(values)
    high, low = np.divmod(np.rint(np.where(absent, 0, values) * 1e6).astype(np.int32), 1000)
    high[absent] = low[absent] = -1
    return _THOUSANDTHS.take(high, axis=0), _MILLIONTHS.take(low, axis=0)


def _fired(block: Predictions) -> _Words:
    """The numbers of each row's rules, as in `,3 17`."""
    size, width = len(block.covered), len(str(len(block.fired))) // 4 + 1
    firing = {n: bits.to_indices(rows) for n, rows in enumerate(block.fired, 1) if rows}
    counts = np.zeros(size, np.intp)
    for rows in firing.values():
        counts[rows] += 1
    slots = max(counts.max(initial=0), len(_UNCOVERED))
    cells = np.zeros(size * slots, f"S{4 * width}")
    free = np.arange(size) * slots
    for number, rows in firing.items():
        places = free[rows]
        cells[places] = f" {number}"
        free[rows] = places + 1
    cells.view(np.uint8)[:: 4 * width * slots] = ord(",")
    words = cells.view(np.uint32).reshape(size, width * slots)
    words[~block.covered, : len(_UNCOVERED)] = _UNCOVERED
    return words
