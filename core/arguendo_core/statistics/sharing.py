"""How the sites share the noise. A share is a part of the variance that one curator would add.

Before it sees the others' offers, a site promises a share under its signature. It then adds that,
or more if its partners' promises leave a gap. It never counts on more than was promised, so sites
that have accepted different partners, or none, are each safe by their own assumptions.
"""

from collections.abc import Iterable
from fractions import Fraction


def divisor(partners: int, colluders: int) -> int:
    """The honest sites that a site hopes for, itself included. It promises one part in so many."""
    return 1 + max(partners - colluders, 0)


def noise_share(own: int, partners: Iterable[int], colluders: int) -> Fraction:
    """What a site adds, given its own divisor and its partners', whichever of those collude.

    >>> print(noise_share(3, [3, 3, 3], 1), noise_share(3, [3, 3], 1), noise_share(3, [], 1))
    1/3 2/3 1
    """
    assured = sum(Fraction(1, parts) for parts in sorted(partners)[colluders:])
    return max(Fraction(1, own), 1 - Fraction(assured))
