"""Which of two classes is the one whose risk a reader asks about."""

import re
from collections.abc import Sequence

from arguendo_core import text

# How tables name the class in which nothing happened.
_NO_EVENT = re.compile(
    r"0|n|no|false|neg|negative|absent|none|healthy|well|normal|alive|control|(no|non|not)[ _-].+"
)


def event_class(classes: Sequence[str], shares: Sequence[float]) -> int:
    """The one beside a class such as `no`, and otherwise the rarer. In a tie, the later.

    >>> event_class(("disease", "healthy"), (0.55, 0.45)), event_class(("bad", "good"), (0.3, 0.7))
    (0, 0)
    """

    def rank(code: int) -> tuple[bool, float, int]:
        return bool(_NO_EVENT.fullmatch(text.key(classes[code]))), shares[code], -code

    return min(range(len(classes)), key=rank)
