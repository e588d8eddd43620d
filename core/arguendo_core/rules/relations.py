"""The removal of subsumed rules (Ontañón and Plaza, section 2.2)."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from arguendo_core import bits
from arguendo_core.bits import Bits
from arguendo_core.data import conditions
from arguendo_core.data.conditions import Condition, Interval
from arguendo_core.rules.rule import Body, Conjunction, Remainder, Rule


def _base(body: Body) -> Conjunction:
    """A conjunction that covers at least what the body does."""
    if isinstance(body, Remainder):
        return body.base
    return body if isinstance(body, Conjunction) else Conjunction()


def without_subsumed(rules: Iterable[Rule]) -> list[Rule]:
    """The distinct rules that no other rule subsumes, in `sort_key` order."""
    by_label: dict[str, list[Rule]] = defaultdict(list)
    for rule in sorted(set(rules), key=Rule.sort_key):
        by_label[rule.label].append(rule)
    kept: list[Rule] = []
    for group in by_label.values():
        index = _Index([_base(rule.body) for rule in group])
        alive = bits.everything(len(group))
        # Last first, so that of two rules that subsume each other the simpler one stays.
        for position, rule in reversed(list(enumerate(group))):
            others = index.wider_than(position) & alive & ~(1 << position)
            if others and any(group[i].subsumes(rule) for i in bits.to_indices(others).tolist()):
                alive &= ~(1 << position)
        kept += [group[position] for position in bits.to_indices(alive).tolist()]
    return sorted(kept, key=Rule.sort_key)


class _Index:
    """Finds the conjunctions that subsume one of their number without comparing every pair."""

    def __init__(self, bodies: Sequence[Conjunction]) -> None:
        self._bodies = bodies
        self._everything = bits.everything(len(bodies))
        self._holders: dict[str, dict[Condition, Bits]] = defaultdict(lambda: defaultdict(int))
        self._untested: dict[str, Bits] = defaultdict(lambda: self._everything)
        self._bounds = defaultdict[str, np.ndarray](lambda: np.full((2, len(bodies)), np.nan))
        self._wider: dict[Condition, Bits] = {}
        for position, body in enumerate(bodies):
            for condition in body.conditions:
                self._holders[condition.column][condition] |= 1 << position
                self._untested[condition.column] &= ~(1 << position)
                if isinstance(condition, Interval):
                    self._bounds[condition.column][:, position] = condition.low, condition.high

    def wider_than(self, position: int) -> Bits:
        """A superset of the bodies that subsume this one: missing values are left unchecked."""
        own = self._bodies[position].by_column
        found = self._everything
        for column, untested in self._untested.items():
            found &= untested | self._implied_by(own[column]) if column in own else untested
        return found

    def _implied_by(self, narrow: Condition) -> Bits:
        if narrow not in self._wider:
            if isinstance(narrow, Interval):
                low, high = self._bounds[narrow.column]
                self._wider[narrow] = bits.from_mask((low <= narrow.low) & (high >= narrow.high))
            else:
                holders = self._holders[narrow.column].items()
                self._wider[narrow] = sum(h for c, h in holders if conditions.implies(narrow, c))
        return self._wider[narrow]
