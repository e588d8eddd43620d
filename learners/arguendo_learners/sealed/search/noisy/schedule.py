"""How the size of a study divides its privacy budget among the search's questions."""

import math
from dataclasses import dataclass
from typing import Self

from arguendo_learners.sealed.shared.tuning import TUNING

_MOST_ROUNDS = 8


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
        """The schedule that spends a `share` of the budget, for a study's `size` (see `Tuning`)."""
        doublings = round(math.log2(max(size / TUNING.size_for_a_round, 1)))
        rounds = min(max(doublings, 1), _MOST_ROUNDS) if search else 0
        last_steps = (2 if rounds < 3 else 3) if search else min(4 + doublings, 12)
        screening = share * TUNING.screening_share if search else 0
        first_steps = int(search and rough)
        return cls(
            first_steps,
            rounds,
            parents=int(size > TUNING.size_for_interactions)
            + int(size > 4 * TUNING.size_for_interactions),
            entrants=min(max(round(2.5 * math.sqrt(size / max(rounds, 1))), 2), 12),
            last_steps=last_steps,
            screen_share=screening / max(rounds, 1),
            step_share=(share - screening) / (first_steps + rounds + last_steps),
            # In a small study the Hessian would hardly show through the noise at any price.
            curvature_share=min(max(size / 200, 0.1), 0.4),
            # A large study loses nothing by being strict. In a small one, true terms are faint.
            false_discoveries=min(max(8 / size, 0.02), 0.2),
        )
