"""Building rule bodies one test at a time."""

from bisect import bisect_left
from operator import attrgetter

from arguendo_core.data.conditions import Condition, intersect
from arguendo_core.rules.rule import Conjunction

_column = attrgetter("column")


def narrowed(body: Conjunction, test: Condition) -> Conjunction:
    """`body` and a test that some row fails: `&` without sorting the conditions again."""
    tests = body.conditions
    at = bisect_left(tests, test.column, key=_column)
    if at < len(tests) and tests[at].column == test.column:
        return Conjunction((*tests[:at], intersect(tests[at], test), *tests[at + 1 :]))
    return Conjunction((*tests[:at], test, *tests[at:]))
