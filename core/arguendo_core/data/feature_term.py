"""The feature term as a value."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from functools import cached_property

MAX_DEPTH = 32  # levels of nodes, the row itself included
MAX_SET = 128  # members of one set

# Stands for "no bound", since JSON has no infinity.
UNBOUNDED = sys.float_info.max


@dataclass(frozen=True, order=True)
class Term:
    """A node of a nested example or pattern.

    `sort` is the path from just under the root sort down to the node's own, so a term carries the
    part of the hierarchy that it needs and `()` is `any`. `features` are sorted by name, and each
    holds a sorted set of terms. A number has `bounds`, `(least, greatest)`, both included.
    """

    sort: tuple[str, ...] = ()
    features: tuple[tuple[str, tuple[Term, ...]], ...] = ()
    bounds: tuple[float, ...] = ()

    @cached_property
    def by_name(self) -> dict[str, tuple[Term, ...]]:
        return dict(self.features)
