"""Numbers and lists as the report writes them."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from itertools import count
from typing import TypeVar

from markupsafe import Markup, escape

from arguendo_core import text

_Item = TypeVar("_Item")


def in_turns(items: Iterable[_Item], party: Callable[[_Item], Hashable]) -> list[_Item]:
    """Each party's first item, then each one's second, so that a short list shows them all."""
    turns: dict[Hashable, count[int]] = defaultdict(count)
    return sorted(items, key=lambda item: next(turns[party(item)]))


def coded(sentence: str) -> Markup:
    """A sentence that was written for a terminal, with its `commands` set as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(sentence))))


def whole(amount: int) -> str:
    return f"{amount:,}"


def percent(share: float | None, digits: int = 0) -> str:
    return "–" if share is None else text.percent(share, digits)


def signed(value: float, digits: int = 2) -> str:
    return f"{value:+.{digits}f}".replace("-", "−") if round(value, digits) else f"{0:.{digits}f}"


def size(amount: int) -> str:
    """Bytes, in decimal units."""
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if amount >= scale * 0.9995:
            return f"{amount / scale:.{0 if amount >= 99.95 * scale else 1}f}\u00a0{unit}"
    return f"{amount}\u00a0B"
