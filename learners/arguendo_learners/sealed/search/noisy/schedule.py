"""How the size of a study divides its privacy budget among the search's questions."""

import math
from dataclasses import dataclass, replace
from typing import Self

from arguendo_core.families.base import Family
from arguendo_learners.sealed.shared.tuning import TUNING

_MOST_ROUNDS, _MOST_PARENTS, _MOST_ENTRANTS = 10, 6, 12
BASELINE_SHARE = 0.15  # of the budget of a named fit, if it has a baseline over time
_TIMING_SHARE = 0.06  # of such a fit's, if rows enter late


@dataclass(frozen=True)
class Step:
    """A Newton step, which spends a `share` of the budget.

    Before it, shares may go to a `survey` of the residuals, and to a `screening` of the columns,
    also inside so many `parents`. After a `final` one, only terms that could be published are left.
    """

    share: float = 1
    survey: float = 0
    screening: float = 0
    parents: int = 0
    final: bool = False


@dataclass(frozen=True)
class Schedule:
    """A screening adds at most `entrants` terms, of which `false_discoveries` may be noise.

    After the steps, a share may go to the `timing` of the terms.
    """

    steps: tuple[Step, ...]
    curvature_share: float
    entrants: int
    false_discoveries: float
    timing: float

    @classmethod
    def of(cls, size: float, share: float, search: bool, family: Family) -> Self:
        """The schedule that spends a `share` of the budget, for a study's `size` (see `Tuning`).

        The smallest studies get one step, since two would each have half the budget.
        """
        doublings = math.log2(size / TUNING.size_for_a_round)
        bought = doublings / TUNING.doublings
        rounds = min(round(bought) + 1, _MOST_ROUNDS) if search and bought > 0 else 0
        parents = min(math.ceil(bought), _MOST_PARENTS)
        if not search:
            first, last = 2, min(max(4 + round(doublings), 2), 10)
        elif rounds:
            first, last = 1 + (rounds > 2 or not family.has_classes), min(1 + rounds // 2, 4)
        else:  # a limit for the residuals needs a model, and the model needs that limit
            first, last = 1, int(bool(family.clip) or 3 * size > TUNING.size_for_a_round)
        steps = [Step(TUNING.first_steps if last else 1)] * first
        # Of several rounds, the first has only the columns themselves to look at.
        steps += [
            Step(screening=1, parents=parents if done or rounds == 1 else 0)
            for done in range(rounds)
        ]
        steps += [Step(final=left < 2) for left in reversed(range(last))]
        steps[-1] = replace(steps[-1], final=True)
        surveyed = {first, len(steps) - min(last, 4)} if last and not family.has_classes else set()

        survey = TUNING.survey_share
        if family.baseline_times and not search:  # the baseline and the weights settle in turns
            surveyed = set(range(1, len(steps)))
            survey = BASELINE_SHARE / len(surveyed)

        timing = _TIMING_SHARE if family.entry and not search else 0
        share -= len(surveyed) * survey + timing
        screening = share * TUNING.screening_share / (rounds + 1)
        unit = (share - rounds * screening) / sum(step.share for step in steps)
        return cls(
            tuple(
                replace(
                    s,
                    share=s.share * unit,
                    screening=s.screening * screening,
                    survey=survey if n in surveyed else 0,
                )
                for n, s in enumerate(steps)
            ),
            # In a small study the Hessian would hardly show through the noise at any price. But
            # the intervals of named terms rest on it.
            curvature_share=min(max(size / 200, 0.05 if search else 0.3), 0.6),
            entrants=min(max(round(2.5 * math.sqrt(size / max(rounds, 1))), 2), _MOST_ENTRANTS),
            # A large study loses nothing by being strict. In a small one, true terms are faint.
            false_discoveries=min(max(TUNING.size_for_a_round / 2 / size, 0.02), 0.5),
            timing=timing,
        )

    def gradient_share(self, start: int) -> float:
        """What the gradients get of the steps from this one on that screen nothing."""
        shares = (step.share for step in self.steps[start:] if not step.screening)
        return sum(shares) / (1 + self.curvature_share)
