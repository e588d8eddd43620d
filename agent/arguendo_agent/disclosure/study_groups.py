"""The group rule over the whole study: the sites see the pooled sizes, and nobody else does."""

from collections import defaultdict
from collections.abc import Callable, Generator, Sequence
from typing import TypeAlias, TypeVar

import numpy as np

from arguendo_agent.disclosure.derivation import derive, words
from arguendo_agent.disclosure.keys import Keys
from arguendo_agent.disclosure.masks import masked, masked_modulo_prime
from arguendo_core.bits import Mask
from arguendo_core.errors import PolicyError, ProtocolError
from arguendo_core.messages.statistics import Integers, Pooled, Shares, Vector
from arguendo_core.statistics import locks, residues
from arguendo_core.statistics.statistic import RowSets, is_small

_T = TypeVar("_T")
# Work that may need pooled counts on its way: each `Shares` goes out, and its total comes back.
Pooling: TypeAlias = Generator[Shares, Pooled, _T]

# A forged total of at most so many bits passes one check with a chance of 2^-9 at most.
WIDEST = 56
_CHECKS = 8
_NONE = np.zeros(0, dtype=np.int64)


class StudyGroups:
    """`min_group` is the greatest of the sites' own. `context` stands for the questions so far."""

    def __init__(
        self, keys: Keys, secret: bytes, min_group: int, context: Callable[[], bytes]
    ) -> None:
        self._secret, self.min_group = secret, min_group
        self._keys, self._context = keys, context
        self.forget()

    def forget(self) -> None:
        """For a new fold, in which the same names stand for other rows."""
        # By family: the names of the sets that have been counted, and of the small ones.
        self._counted: dict[str, Integers] = defaultdict(lambda: _NONE)
        self._small: dict[str, Integers] = defaultdict(lambda: _NONE)

    def pool(self, parts: Sequence[tuple[Integers, int]]) -> Pooling[list[Integers]]:
        """The totals of counts, each array with the bits that its totals need. One round trip.

        The first site adds a pad from the common secret, which hides the totals from the
        coordinator. Secret linear checks travel with them, so that it cannot raise one either.
        """
        context, counts = self._context(), np.concatenate([values for values, _ in parts])
        coins = words(derive(self._secret, "pool", context), (_CHECKS + 1) * len(counts) + _CHECKS)
        pad, factors = np.split(coins, [len(counts) + _CHECKS])
        factors = factors.reshape(_CHECKS, -1)
        parts = [*parts, ((factors @ counts.astype(np.uint64)).view(np.int64), 64)]
        pads = np.split(pad, np.cumsum([len(values) for values, _ in parts[:-1]]))
        hidden, widths = masked(self._keys, context, parts), [bits for _, bits in parts]
        if self._keys.leads:
            hidden = [share + pad for share, pad in zip(hidden, pads, strict=True)]
        pooled = yield Shares(tuple(map(residues.packed, hidden, widths)))

        if [(v.size, v.bits) for v in pooled.vectors] != [(len(v), bits) for v, bits in parts]:
            raise ProtocolError("the pooled counts do not match the shares")
        *totals, checks = (
            residues.reduced(residues.unpacked(vector) - pad, vector.bits)
            for vector, pad in zip(pooled.vectors, pads, strict=True)
        )
        if (factors @ np.concatenate(totals) != checks).any():
            raise PolicyError(
                "the pooled counts fail their check: they were altered, a site is missing from "
                "them, or the sites were asked different questions"
            )
        return [total.astype(np.int64) for total in totals]

    def small(self, about: Sequence[RowSets]) -> Pooling[list[Mask]]:
        """Which of each lot of sets are small. One round trip, unless all were counted before."""
        families = defaultdict(list)
        for sets in about:
            if sets.names is not None:
                families[sets.family].append((sets.names.ravel(), sets.sizes.ravel()))
        fresh, sizes = {}, []
        for family, lots in families.items():
            names, own = map(np.concatenate, zip(*lots, strict=True))
            names, first = np.unique(names, return_index=True)
            new = ~np.isin(names, self._counted[family], assume_unique=True, kind="sort")
            fresh[family] = names[new]
            sizes.append(own[first[new]])
        sizes += [sets.sizes.ravel() for sets in about if sets.names is None]

        # Beyond k, a size need not be told.
        told = np.minimum(np.concatenate([_NONE, *sizes]), self.min_group)
        if len(told) and self.min_group > 1:
            most = self.min_group * (len(self._keys.pairwise) + 1)
            (told,) = yield from self.pool([(told, most.bit_length())])
        verdicts = iter(np.split(is_small(told, self.min_group), np.cumsum([*map(len, sizes)])))
        for family, names in fresh.items():
            self._counted[family] = np.append(self._counted[family], names)
            self._small[family] = np.append(self._small[family], names[next(verdicts)])
        return [
            next(verdicts).reshape(sets.sizes.shape)
            if sets.names is None
            else np.isin(sets.names, self._small[sets.family], kind="sort")
            for sets in about
        ]

    def locked(self, name: str, counts: Integers) -> Vector:
        """Counts of rows that were picked by their outcome: not even a site sees a small total."""
        context, number = self._context(), self.min_group - 1
        coins = words(derive(self._secret, "lock", context, name), (2 * number + 1) * counts.size)
        share = locks.locked(counts.ravel(), coins, number, self._keys.leads)
        hidden = masked_modulo_prime(self._keys, context, name, share)
        return residues.packed(hidden, residues.PRIME.bit_length(), Vector(name, 1, locks=number))
