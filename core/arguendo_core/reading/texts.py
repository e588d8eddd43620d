"""A column of text, held and searched by Arrow. Patterns use what RE2 and Python share."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import DTypeLike, NDArray

from arguendo_core.bits import Indices, Mask

Arrow: TypeAlias = Any  # an array, or a chunked one

_SAMPLE = 50_000  # rows, enough to tell whether they repeat
_ISO = r"[1-9]\d{3}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::[0-5]\d(?:\.\d{1,6})?)?Z?)?"


def matching(texts: Arrow, pattern: str) -> Arrow:
    return pc.match_substring_regex(texts, f"^(?:{pattern})$")


@dataclass(frozen=True, eq=False)
class Texts:
    """Row i holds `texts[codes[i]]`. With no `codes` it holds `texts[i]`, as measurements do."""

    texts: Arrow
    codes: NDArray[Any] | None = None

    @classmethod
    def of(cls, cells: Arrow | list[str]) -> Texts:
        """With each text once, if they repeat."""
        if not len(cells):  # pyarrow 16 cannot join no chunks
            return cls(pa.array([], pa.large_string()))
        texts = pa.chunked_array([cells], pa.large_string()) if isinstance(cells, list) else cells
        if pa.types.is_dictionary(texts.type) or 2 * len(texts[:_SAMPLE].unique()) <= _SAMPLE:
            return cls._coded(texts.dictionary_encode().combine_chunks())
        return cls(
            (texts if texts.nbytes < 2**30 else texts.cast(pa.large_string())).combine_chunks()
        )

    @classmethod
    def _coded(cls, coded: Arrow) -> Texts:
        texts = coded.dictionary
        return cls(texts, np.asarray(coded.indices).astype(np.min_scalar_type(len(texts))))

    @cached_property
    def distinct(self) -> Texts:
        own = self._coded(self.texts.dictionary_encode())
        same = self.codes is not None and len(own.texts) == len(self.texts)
        return self if same else Texts(own.texts, self.spread(np.asarray(own.codes)))

    def take(self, rows: Indices) -> Texts:
        """With no trace of the other rows' texts."""
        if self.codes is None:
            return Texts.of(pa.chunked_array([self.texts.take(rows)]))
        kept, codes = np.unique(self.codes[rows], return_inverse=True)
        return Texts(self.texts.take(kept), codes.astype(self.codes.dtype))

    def spread(self, results: NDArray[Any]) -> NDArray[Any]:
        """From a result for each text, one for each row."""
        return results if self.codes is None else results[self.codes]

    def where(self, pattern: str) -> Mask:
        return self.spread(np.asarray(matching(self.texts, pattern)))

    def has(self, pattern: str) -> bool:
        return bool(pc.any(matching(self.texts, pattern)).as_py())

    def holds(self, part: str) -> bool:
        return bool(pc.any(pc.match_substring(self.texts, part)).as_py())

    def variety(self, rows: Mask) -> int:
        return int(np.count_nonzero(np.bincount(np.asarray(self.distinct.codes)[rows])))

    def map(self, function: Callable[[str], Any], dtype: DTypeLike = object) -> NDArray[Any]:
        """A result for each row, worked out once for each text."""
        texts = self.distinct.texts.to_pylist()
        return self.distinct.spread(np.fromiter(map(function, texts), dtype, len(texts)))

    def rewritten(self, pattern: str, function: Callable[[str], str]) -> Texts:
        found = matching(self.texts, pattern)
        if not (old := self.texts.filter(found).to_pylist()):
            return self
        new = pa.array(list(map(function, old)), self.texts.type)
        return Texts(pc.replace_with_mask(self.texts, found, new), self.codes)


def _converted(texts: Arrow, found: Arrow, *kinds: str) -> NDArray[np.float64]:
    values, some = np.full(len(texts), np.inf), texts.filter(pa.array(found))
    for kind in kinds:
        some = some.cast(kind)
    values[np.asarray(found)] = np.asarray(some)
    return values


def plain_numbers(mark: str, texts: Arrow) -> NDArray[np.float64]:
    """The value of each text that is a number with no grouping. The others are infinite."""
    # Trimming takes a third of a pattern's time, and lets through only such as 1-2 or 1.2.3.
    rest = pc.binary_length(pc.ascii_ltrim(texts, f"0123456789{mark}-+e"))
    found = (np.asarray(rest) == 0) & (np.asarray(pc.binary_length(texts)) > 0)
    pointed = texts if mark == "." else pc.replace_substring(texts, mark, ".")
    try:
        return _converted(pointed, found, "f8")
    except pa.ArrowInvalid:
        return _converted(
            pointed, matching(texts, rf"-?\d+(?:[{mark}]\d+)?(?:[eE][+-]?\d+)?"), "f8"
        )


def plain_days(texts: Arrow) -> NDArray[np.float64]:
    """As `plain_numbers`, for dates as ISO 8601 writes them in UTC."""
    found = matching(texts, _ISO)
    try:
        return _converted(pc.ascii_rtrim(texts, "Z"), found, "timestamp[us]", "i8") / 86_400e6
    except pa.ArrowInvalid:  # as for 31 February
        return np.full(len(found), np.inf)
