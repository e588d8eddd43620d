"""The search's privacy budget, and how the size of a study divides it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from arguendo_core.messages.private import NoisyQuestion
from arguendo_core.messages.statistics import Sums
from arguendo_core.statistics.totals import Total, Totals

_MOST_ROUNDS = 8
_SCREENING = 0.48  # of what the rounds and the last steps spend
# Sizes, as `Schedule` measures them.
_SMALLEST = 18  # each doubling of this buys a round
_INTERACTIONS = 50  # from here on a round also looks inside one rule, and at 4 times this, two


def coarse(number: float) -> float:
    """Rounded to 10 bits, so that a question does not depend on the last bits of a float."""
    mantissa, exponent = math.frexp(number)
    return math.ldexp(round(mantissa * 1024), exponent - 10)


def significant(number: float, digits: int) -> float:
    return float(f"{number:.{digits}g}") + 0.0  # no negative zero


class Budget:
    """Spends shares of `rho`. The sites' exits, and not this class, are what hold a run to it."""

    def __init__(self, total: Total, rho: float) -> None:
        self._total, self._rho = total, rho
        self.left = 1.0
        # The noise on one count that had all the budget. It depends on how many sites may collude,
        # and so is learned from the first answer.
        self.unit = math.sqrt(1 / (2 * rho))

    def ask(self, share: float, question: Callable[[float], NoisyQuestion]) -> Totals:
        # Rounding up must not overdraw the budget.
        rho = coarse(min(share, self.left) * self._rho * (1 - 2**-9))
        self.left -= rho / self._rho
        return self._total(question(rho), Sums)

    def calibrate(self, share: float, noise: float, parts: int = 1) -> None:
        """`share` bought this `noise`, on counts of which a row moves `parts`."""
        self.unit = noise * math.sqrt(share / parts)

    def noise(self, share: float, parts: float = 1) -> float:
        """What `share` buys for counts of which a row moves `parts`."""
        return self.unit * math.sqrt(parts / share)

    def share_for(self, noise: float, parts: float = 1) -> float:
        return parts * (self.unit / noise) ** 2


@dataclass(frozen=True)
class Schedule:
    """Each round screens the columns and takes a Newton step. `last_steps` more follow.

    A `rough` start, as with terms that the user named, is mended by `first_steps`.

    A round looks inside `parents` rules, and adds at most `entrants` terms. Of the final terms,
    the share `false_discoveries` may be noise.
    """

    first_steps: int
    rounds: int
    parents: int
    entrants: int
    last_steps: int
    screen_share: float
    step_share: float
    curvature_share: float
    false_discoveries: float

    @classmethod
    def of(cls, size: float, share: float, search: bool, rough: bool) -> Self:
        """`size` is the loss's curvature, over the noise of a screening with all the budget."""
        doublings = round(math.log2(max(size / _SMALLEST, 1)))
        rounds = min(max(doublings, 1), _MOST_ROUNDS) if search else 0
        last_steps = (2 if rounds < 3 else 3) if search else min(4 + doublings, 12)
        screening = share * _SCREENING * search
        first_steps = int(search and rough)
        return cls(
            first_steps,
            rounds,
            parents=int(size > _INTERACTIONS) + int(size > 4 * _INTERACTIONS),
            entrants=min(max(round(2.5 * math.sqrt(size / max(rounds, 1))), 2), 12),
            last_steps=last_steps,
            screen_share=screening / max(rounds, 1),
            step_share=(share - screening) / (first_steps + rounds + last_steps),
            # In a small study the Hessian would hardly show through the noise at any price.
            curvature_share=min(max(size / 200, 0.1), 0.4),
            # A large study loses nothing by being strict. In a small one, true terms are doubtful.
            false_discoveries=min(max(8 / size, 0.02), 0.2),
        )
