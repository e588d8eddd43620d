"""The score test of proportional hazards (Grambsch and Therneau, 1994), as R's `cox.zph` has it.

Each term is also taken times a `pace`, which runs with time and has one value for each step of the
baseline. If the hazard ratios never change, those products have nothing to add to the model.
"""

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.families.follow_up import FollowUp
from arguendo_core.families.risk_sets import RiskSets, outlasting


def pace_of(follow_up: FollowUp) -> Floats:
    """For each step: Kaplan and Meier's risk just before its events, centred and scaled.

    An early risk set of late entrants may die out, and that risk then stands still. The events'
    ranks take its place.
    """
    events, first = follow_up.events, follow_up.first
    at_risk = outlasting(follow_up.rows, follow_up.entered) + follow_up.rows
    spared = np.cumprod(np.append(1, 1 - events / at_risk.clip(1)))[:-1]
    risks = 1 - spared if spared[events > 0].all() else events.cumsum() - events / 2
    pace = np.add.reduceat(risks * events, first) / np.add.reduceat(events, first)
    return np.asarray((pace - risks @ events / events.sum()) / (np.ptp(pace) or np.inf)).round(5)


def paced(steps: RiskSets, targets: Floats, pace: Floats) -> tuple[Floats, Floats]:
    """Each row's event, and the hazard that it bears, where every step counts by its `pace`."""
    at_event = np.concatenate([np.zeros(steps.size // 2 + 1), pace])[steps.cells(targets)]
    return at_event, steps.scaled(pace).borne(targets)


def netted(
    steps: RiskSets, sums: Floats, pace: Floats, observed: Floats, squares: Floats
) -> tuple[Floats, Floats]:
    """The scores and the information, from the rows' own sums and those of `RiskSets.explained`.

    All run over the powers of the pace, from 0. `observed` are the terms' sums over the events, and
    `squares` their products' sums over the expected events.
    """
    means, step, weight, expected = steps.means(sums)
    scores = [own - means @ (weight * pace[step] ** n) for n, own in enumerate(observed)]
    parts = [own - (means * expected * pace[step] ** n) @ means.T for n, own in enumerate(squares)]
    return np.array(scores), np.array(parts)
