"""A site in `sealed` whose rows have weights, under noise.

A weight of at most 1 is a sum of powers of ½. So the rows that have each power are answered for
apart, and the answers are mixed. A row then adds its weight times what it would add unweighted,
which keeps every sensitivity, and no learner need know of weights.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from arguendo_agent.people import weighed
from arguendo_agent.roles.base import Role, Site, Step
from arguendo_agent.roles.sealed import Objector
from arguendo_core.messages import Message
from arguendo_core.messages.queries import RuleCounts

_BITS = 12  # of a weight. A row that weighs far less than the bound is lost in the noise anyway.


class WeightedObjector(Role):
    def __init__(self, site: Site) -> None:
        super().__init__(site)
        assert site.examples.weights is not None
        steps = np.rint(site.examples.weights.clip(0, 1) * 2**_BITS).astype(np.int64)
        plain = replace(site.examples, weights=None)
        self._unweighted = Objector(replace(site, examples=plain))
        # There is always one part, so that a table with no rows is answered like any other.
        self._parts = {
            2**power: Objector(replace(site, examples=plain.take(rows)))
            for power in range(_BITS + 1)
            if len(rows := np.flatnonzero(steps >> (_BITS - power) & 1)) or not power
        }

    def step(self, instruction: Message, inbox: Mapping[str, Message]) -> Step:
        if isinstance(instruction, RuleCounts) and not instruction.weighted:
            return self._unweighted.step(instruction, inbox)
        if not getattr(instruction, "rho", 0):  # it sets something, such as the bins
            self._unweighted.step(instruction, inbox)
        steps = {k: part.step(instruction, inbox) for k, part in self._parts.items()}
        return Step(weighed({k: step.reply for k, step in steps.items()}))
