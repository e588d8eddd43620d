"""Pairwise masks: of each two sites, one adds a pseudo-random stream and the other subtracts it."""

from collections.abc import Sequence

import numpy as np

from arguendo_agent.disclosure.derivation import derive, stream
from arguendo_agent.disclosure.keys import Keys
from arguendo_core.arrays import Integers
from arguendo_core.statistics.residues import Words


def masked(keys: Keys, context: bytes, parts: Sequence[tuple[Integers, int]]) -> list[Words]:
    """Each array under masks of at least its number of bits.

    `context` stands for every question of the run so far. Two sites that were asked differently
    therefore draw different streams, which never cancel.
    """
    # With many sites the streams are most of the work, so narrow entries take narrow words.
    widths = [max(1 << (bits - 1).bit_length(), 8) // 8 for _, bits in parts]
    sums = {
        width: np.zeros(
            sum(
                values.size for (values, _), own in zip(parts, widths, strict=True) if own == width
            ),
            dtype=f"<u{width}",
        )
        for width in sorted(set(widths))
    }
    zeros = [bytes(total.nbytes) for total in sums.values()]
    for partner, key in keys.pairwise.items():
        source = stream(derive(key, context))
        for total, blank in zip(sums.values(), zeros, strict=True):
            mask = np.frombuffer(source.update(blank), dtype=total.dtype)
            (np.add if partner < keys.site else np.subtract)(total, mask, out=total)
    hidden = []
    for (values, _), width in zip(parts, widths, strict=True):
        mask, sums[width] = np.split(sums[width], [values.size])
        hidden.append(values.ravel().astype(np.uint64) + mask)
    return hidden
