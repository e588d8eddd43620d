"""A column of text, held and searched by Arrow.

`pa.array`, `pa.scalar` and `to_numpy` import pandas, which would double an agent's memory and its
time to start. So arrays pass to and from NumPy as buffers.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import DTypeLike, NDArray

from arguendo_core.bits import Mask

Arrow: TypeAlias = Any  # an array, or a chunked one

_BATCH = 50_000  # rows, enough to tell whether they repeat


def strings(cells: Iterable[str]) -> Arrow:
    encoded = [cell.encode(errors="backslashreplace") for cell in cells]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    buffers: Any = [None, pa.py_buffer(offsets.data), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.large_string(), len(encoded), buffers)


def cast(array: Arrow, *kinds: str) -> NDArray[Any]:
    """As NumPy holds it, after a cast to each of Arrow's types in turn."""
    for kind in kinds:
        array = array.cast(kind)
    return np.from_dlpack(array)


def filtered(texts: Arrow, kept: Mask) -> Arrow:
    bitmap: Any = [None, pa.py_buffer(np.packbits(kept, bitorder="little").data)]
    return texts.filter(pa.Array.from_buffers(pa.bool_(), len(kept), bitmap))


def matching(texts: Arrow, pattern: str) -> Arrow:
    """Patterns are written in what RE2 and Python share."""
    return pc.match_substring_regex(texts, f"^(?:{pattern})$")


def _decoded(coded: Arrow) -> tuple[Arrow, NDArray[np.integer[Any]]]:
    return coded.dictionary, cast(coded.indices).astype(np.min_scalar_type(len(coded.dictionary)))


@dataclass(frozen=True, eq=False)
class Texts:
    """Row i holds `texts[codes[i]]`. With no `codes` it holds `texts[i]`, as measurements do."""

    texts: Arrow
    codes: NDArray[np.integer[Any]] | None = None

    def spread(self, results: NDArray[Any]) -> NDArray[Any]:
        return results if self.codes is None else results.take(self.codes)

    @cached_property
    def distinct(self) -> tuple[Arrow, NDArray[np.integer[Any]]]:
        """Each text once, in the order of the rows, and each row's position among them."""
        texts, positions = _decoded(self.texts.dictionary_encode())
        return texts, self.spread(positions)

    def variety(self, rows: Mask) -> int:
        """How many different texts some rows hold."""
        return int(np.count_nonzero(np.bincount(self.distinct[1][rows]))) if rows.any() else 0

    def __getitem__(self, rows: slice) -> Texts:
        codes = self.codes
        return Texts(self.texts[rows]) if codes is None else Texts(self.texts, codes[rows])

    def cells(self) -> Arrow:
        if self.codes is None:
            return self.texts
        buffers: Any = [None, pa.py_buffer(self.codes.astype(np.int32).data)]
        return self.texts.take(pa.Array.from_buffers(pa.int32(), len(self.codes), buffers))

    def at(self, row: int) -> str:
        return str(self.texts[row if self.codes is None else int(self.codes[row])].as_py())

    @property
    def bytes(self) -> NDArray[np.int8]:
        return np.frombuffer(self.texts.buffers()[2] or b"", np.int8)

    def holds(self, letter: str) -> bool:
        return bool((self.bytes == ord(letter)).any())

    @property
    def plain(self) -> bool:
        """There is no blank, and nothing beyond ASCII."""
        return bool(self.bytes.min(initial=127) > ord(" "))

    def where(self, pattern: str) -> Mask:
        return self.spread(cast(matching(self.texts, pattern), "uint8").view(np.bool_))

    def made_of(self, letters: str) -> Mask:
        """As `where` with one or more of the letters, in a quarter of the time."""
        rest = cast(pc.binary_length(pc.ascii_ltrim(self.texts, letters)))
        return self.spread((rest == 0) & (cast(pc.binary_length(self.texts)) > 0))

    def has(self, pattern: str) -> bool:
        return bool(pc.any(matching(self.texts, pattern)).as_py())

    def map(
        self, function: Callable[[str], Any], dtype: DTypeLike, rows: Any = ...
    ) -> NDArray[Any]:
        """A result for each of the `rows`, worked out once for each text."""
        texts, codes = self.distinct
        used = np.bincount(codes[rows], minlength=len(texts)) > 0
        results = np.zeros(len(texts), dtype)
        results[used] = list(map(function, filtered(texts, used).to_pylist()))
        return np.asarray(results[codes[rows]])

    def rewritten(self, pattern: str, function: Callable[[str], str]) -> Texts:
        matches = matching(self.texts, pattern)
        if not (old := self.texts.filter(matches).to_pylist()):
            return self
        new = strings(map(function, old))
        return Texts(pc.replace_with_mask(self.texts, matches, new), self.codes)

    def tolist(self) -> list[str]:
        return list(self.spread(np.array(self.texts.to_pylist(), object)))


class Gatherer:
    """Builds a column, with each text once for as long as its batches repeat theirs."""

    def __init__(self, columns: int) -> None:
        self._batch = _BATCH // (1 + columns // 100)  # a wide table's would take much room
        self._batches = [Texts(strings([]))]
        self._fresh: list[Arrow] = []
        self._rows, self._repeats = 0, True

    def add(self, cells: Arrow) -> None:
        self._fresh.append(cells)
        self._rows += len(cells)
        if self._repeats and self._rows >= self._batch:
            self._pack()

    def _pack(self) -> None:
        coded: Arrow = pa.chunked_array(self._fresh).dictionary_encode().combine_chunks()
        self._repeats = len(coded.dictionary) <= max(self._rows, _BATCH) // 2
        if self._repeats:
            self._batches.append(Texts(*_decoded(coded)))
            self._fresh, self._rows = [], 0

    def texts(self) -> Texts:
        if self._repeats and self._rows:
            self._pack()
        batches = self._batches
        if not self._repeats:
            return Texts(pa.concat_arrays([*map(Texts.cells, batches), *self._fresh]))
        texts, positions = Texts(pa.concat_arrays([batch.texts for batch in batches])).distinct
        parts = np.split(positions, np.cumsum([len(batch.texts) for batch in batches]))
        return Texts(texts, np.concatenate(list(map(Texts.spread, batches, parts))))
