"""Counts whose total can be read only if it is not small, with no party ever seeing a small one.

It serves counts of rows that are picked by their outcome, such as a confusion matrix's cells. All
arithmetic is modulo a prime. For each forbidden total j, in a secret order, the sites' shares add
up to u = a(x − j) and w = s·u, with a ≠ 0 and s drawn from a secret that they share. A last entry
is x + Σs. If x is none of the j, each s = w / u, and x follows. If it is one, that u and w are 0,
so that s stays unknown and hides x.
"""

import numpy as np

from arguendo_core.bits import Mask
from arguendo_core.messages.statistics import Integers
from arguendo_core.statistics.residues import PRIME, Words


def locked(counts: Integers, coins: Words, locks: int, leads: bool) -> Integers:
    """One site's share. `coins` are 2·`locks` + 1 words a count. One site only `leads`."""
    coins = coins.reshape(2 * locks + 1, len(counts))
    scales = (coins[:locks] % np.uint64(PRIME - 1)).astype(np.int64) + 1
    pads = (coins[locks:-1] % np.uint64(PRIME)).astype(np.int64)
    turn = (coins[-1] % np.uint64(locks)).astype(np.int64)
    forbidden = (np.arange(locks)[:, None] + turn) % locks + 1
    gaps = scales * ((counts - forbidden * leads) % PRIME) % PRIME
    hidden = (counts + pads.sum(axis=0) * leads) % PRIME
    return np.vstack([gaps, pads * gaps % PRIME, hidden]).ravel()


def unlocked(total: Words, locks: int) -> tuple[Integers, Mask]:
    """The counts, with 0 for those that are withheld, and which those are."""
    rows = total.astype(np.int64).reshape(2 * locks + 1, -1)
    gaps, pads = rows[:locks], rows[locks:-1]
    withheld = np.asarray((gaps == 0).any(axis=0))
    for bit in bin(PRIME - 2)[:1:-1]:  # Fermat: u^(p − 2) is 1 / u
        pads = pads * gaps % PRIME if bit == "1" else pads
        gaps = gaps * gaps % PRIME
    return np.where(withheld, 0, (rows[-1] - pads.sum(axis=0)) % PRIME), withheld
