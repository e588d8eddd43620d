"""An ordered list as rules that can be argued about one by one (paper 1, section 2.1)."""

from collections import defaultdict
from collections.abc import Iterable

from arguendo_core import bits
from arguendo_core.bits import Bits
from arguendo_core.data.conditions import Condition, impossible, intersect
from arguendo_core.rules.rule import Conjunction, Remainder, Rule


def independent(ordered: Iterable[Rule]) -> tuple[Rule, ...]:
    """Each rule, except where an earlier one applies. Disjoint bodies need no exception."""
    rules = []
    earlier: list[Conjunction] = []
    # By column: each test so far, with the positions of the bodies that make it.
    made: defaultdict[str, dict[Condition, Bits]] = defaultdict(dict)
    clashing: dict[Condition, list[Condition]] = {}
    for position, rule in enumerate(ordered):
        base = rule.body
        assert isinstance(base, Conjunction)
        overlapping = bits.everything(position)
        for test in base.conditions:
            tests = made[test.column]
            if test not in tests:
                clashing[test] = [other for other in tests if impossible(intersect(test, other))]
                for other in clashing[test]:
                    clashing[other].append(test)
            tests[test] = tests.get(test, 0) | 1 << position
            for other in clashing[test]:
                overlapping &= ~tests[other]
        exceptions = tuple(earlier[at] for at in bits.to_indices(overlapping).tolist())
        rules.append(Rule(Remainder(base, exceptions), rule.label) if exceptions else rule)
        earlier.append(base)
    return tuple(rules)
