"""How rows leave a study through its criteria, and which of those counts people may see."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from arguendo_core.arrays import Integers


@dataclass(frozen=True, eq=False)
class Flow:
    """For each row of a whole table: how many criteria it `passed` before it failed one.

    `people`, in a run that has them, number whose each row is. A row of nobody's has -1.
    """

    passed: Integers
    people: NDArray[Any] | None = None

    def rows(self, criteria: int) -> Integers:
        """Those that each criterion leaves out, and lastly those that remain."""
        return np.bincount(self.passed, minlength=criteria + 1)

    def units(self, criteria: int) -> Integers:
        """The same of people, if there are any. Each counts once, where their last row does."""
        if self.people is None:
            return self.rows(criteria)
        furthest = np.zeros(self.people.max(initial=-1) + 2, np.int64)
        np.maximum.at(furthest, self.people + 1, self.passed + 1)
        return np.bincount(furthest[1:], minlength=criteria + 2)[1:]

    def excluded(self, criteria: int) -> "Flow":
        out = self.passed < criteria
        return Flow(self.passed[out], None if self.people is None else self.people[out])

    def digest(self) -> str:
        people = b"" if self.people is None else self.people.tobytes()
        return hashlib.sha256(self.passed.tobytes() + people).hexdigest()


def remaining(leaving: NDArray[Any]) -> NDArray[Any]:
    """From counts as a `Flow` gives them: all that were read, and what each criterion leaves."""
    return np.cumsum(leaving[::-1])[::-1]


def showable(rows: Sequence[int], units: Sequence[int], min_group: int) -> list[bool]:
    """Which `remaining` counts may be seen beside the last: no two differ by less than a group.

    Between two steps, the rows that leave are those of at least as many as the `units` fall by.

    >>> showable([145, 143, 103, 100], [45, 43, 3, 0], 5)
    [False, True, False, True]
    """
    shown, later = [False] * len(rows), len(rows) - 1
    for step in reversed(range(len(rows))):
        if rows[step] == rows[later] or units[step] - units[later] >= min_group:
            shown[step], later = True, step
    return shown
