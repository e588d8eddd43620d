"""How one ε is divided among a study's analyses."""

from collections.abc import Collection, Sequence

from arguendo_core.settings.plan import Job
from arguendo_core.statistics.accounting import epsilon_for, rho_for

# A fit asks many questions in turn, and a search the most. The other jobs ask for a few histograms,
# but their noise shows in every figure: with a ninth of ε = 4, a Table 1 of 900 rows has no SD.
SHARES: dict[Job, float] = {"describe": 2, "formula": 3, "learn": 4, "validate": 2, "compare": 2}
# An ε gives its rho back only to 32 bits, and the parts must never exceed the whole.
_ROUNDING = 1 - 2**-29


def fractions(shares: Sequence[float], sites: Sequence[Collection[str]]) -> list[float]:
    """Each analysis's part of a site's budget.

    All grow in proportion to their shares, and each stops when one of its sites is full.

    >>> fractions([1, 3, 1], ["abc", "ab", "c"])
    [0.25, 0.75, 0.75]
    """
    settled: dict[int, float] = {}
    while growing := [at for at in range(len(shares)) if at not in settled]:
        levels = {
            site: (1 - sum(part for at, part in settled.items() if site in sites[at]))
            / sum(shares[at] for at in growing if site in sites[at])
            for site in sorted({site for at in growing for site in sites[at]})
        }
        full = min(levels, key=levels.__getitem__)
        settled |= {at: levels[full] * shares[at] for at in growing if full in sites[at]}
    return [settled[at] for at in range(len(shares))]


def part_of(epsilon: float, delta: float, fraction: float) -> float:
    """The ε of a part of the budget. It is rho that adds up, so the parts' ε exceed the whole."""
    if fraction >= _ROUNDING:
        return epsilon
    return epsilon_for(rho_for(epsilon, delta) * fraction * _ROUNDING, delta)
