"""A column of text, held and searched by Arrow.

`pa.array`, `pa.scalar` and `to_numpy` import pandas, which would double an agent's memory and its
time to start. So arrays pass to and from NumPy as buffers.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import DTypeLike, NDArray

from arguendo_core.bits import Mask

Arrow: TypeAlias = Any  # an array, or a chunked one

_FEW = 2_000  # so many texts are cheap to look up, whether they repeat or not


def strings(cells: Iterable[str]) -> Arrow:
    encoded = [cell.encode(errors="backslashreplace") for cell in cells]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    buffers: Any = [None, pa.py_buffer(offsets.data), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.large_string(), len(encoded), buffers).cast(pa.string())


def cast(array: Arrow, *kinds: str) -> NDArray[Any]:
    """As NumPy holds it, after a cast to each of Arrow's types in turn."""
    for kind in kinds:
        array = array.cast(kind)
    return np.from_dlpack(array)


def _mask(flags: Arrow) -> Mask:
    return cast(flags, "uint8").view(np.bool_)


def _filtered(texts: Arrow, kept: Mask) -> Arrow:
    bitmap: Any = [None, pa.py_buffer(np.packbits(kept, bitorder="little").data)]
    return texts.filter(pa.Array.from_buffers(pa.bool_(), len(kept), bitmap))


def matching(texts: Arrow, pattern: str) -> Arrow:
    """Patterns are written in what RE2 and Python share."""
    return pc.match_substring_regex(texts, f"^(?:{pattern})$")


def packed(batch: Arrow, before: Sequence[Arrow] = ()) -> Arrow:
    """A batch of a column, with each text once for as long as the batches repeat theirs."""
    if before and not pa.types.is_dictionary(before[-1].type):
        return batch
    coded = batch.dictionary_encode()
    return coded if len(coded.dictionary) <= max(_FEW, len(batch) // 2) else batch


@dataclass(frozen=True, eq=False)
class Texts:
    """Row i holds `texts[codes[i]]`. With no `codes` it holds `texts[i]`, as measurements do."""

    texts: Arrow
    codes: NDArray[np.integer[Any]] | None = None

    @classmethod
    def of(cls, batches: Sequence[Arrow]) -> Texts:
        if not batches or not pa.types.is_dictionary(batches[-1].type):
            return cls(pa.concat_arrays([strings([]), *(b.cast(pa.string()) for b in batches)]))
        whole = pa.concat_arrays(pa.chunked_array(batches).unify_dictionaries().chunks)
        texts = whole.dictionary  # type: ignore[attr-defined]
        return cls(texts, cast(whole.indices).astype(np.min_scalar_type(len(texts))))  # type: ignore[attr-defined]

    def _spread(self, results: NDArray[Any]) -> NDArray[Any]:
        return results if self.codes is None else results.take(self.codes)

    @cached_property
    def distinct(self) -> tuple[Arrow, NDArray[np.integer[Any]]]:
        """Each text once, in the order of the rows, and each row's position among them."""
        coded = self.texts.dictionary_encode()
        positions = cast(coded.indices).astype(np.min_scalar_type(len(coded.dictionary)))
        return coded.dictionary, self._spread(positions)

    def variety(self, rows: Mask) -> int:
        """How many different texts some rows hold."""
        return int(np.count_nonzero(np.bincount(self.distinct[1][rows]))) if rows.any() else 0

    def at(self, row: int) -> str:
        return str(self.texts[row if self.codes is None else int(self.codes[row])].as_py())

    @property
    def _bytes(self) -> NDArray[np.int8]:
        return np.frombuffer(self.texts.buffers()[2] or b"", np.int8)

    def holds(self, letter: str) -> bool:
        return bool((self._bytes == ord(letter)).any())

    @property
    def plain(self) -> bool:
        """There is no blank, and nothing beyond ASCII."""
        return bool(self._bytes.min(initial=127) > ord(" "))

    def where(self, pattern: str, rows: Mask | None = None) -> Mask:
        """The rows that match. Only those among `rows` are looked at."""
        if rows is not None and self.codes is None:
            found = rows.copy()
            found[rows] = Texts(_filtered(self.texts, rows)).where(pattern)
            return found
        found = self._spread(_mask(matching(self.texts, pattern)))
        return found if rows is None else found & rows

    def convert(self, pattern: str, function: Callable[[Arrow], NDArray[Any]]) -> NDArray[Any]:
        """The function's number for the texts that match, all at once, and infinity elsewhere."""
        matches = matching(self.texts, pattern)
        results = np.full(len(matches), np.inf)
        results[_mask(matches)] = function(self.texts.filter(matches))
        return self._spread(results)

    def map(
        self, function: Callable[[str], Any], dtype: DTypeLike, rows: Any = ...
    ) -> NDArray[Any]:
        """A result for each of the `rows`, worked out once for each text."""
        texts, codes = self.distinct
        used = np.bincount(codes[rows], minlength=len(texts)) > 0
        results = np.zeros(len(texts), dtype)
        results[used] = list(map(function, _filtered(texts, used).to_pylist()))
        return np.asarray(results[codes[rows]])

    def rewritten(self, pattern: str, function: Callable[[str], str]) -> Texts:
        matches = matching(self.texts, pattern)
        if not (old := self.texts.filter(matches).to_pylist()):
            return self
        new = strings(map(function, old))
        return Texts(pc.replace_with_mask(self.texts, matches, new), self.codes)

    def tolist(self) -> list[str]:
        return list(self._spread(np.array(self.texts.to_pylist(), object)))
