"""When two spellings are the same value."""

import unicodedata
from collections import Counter
from collections.abc import Iterable


def key(text: str) -> str:
    """The form in which categories are held and compared: case and spacing do not count."""
    return unicodedata.normalize("NFC", " ".join(text.split()).casefold())


def usual_spelling(spellings: Iterable[str]) -> str:
    """The commonest spelling. In a tie, one that is not all capitals or all small letters."""
    counts = Counter(spellings)
    return min(counts, key=lambda text: (-counts[text], text.isupper(), text.islower(), text))


def number(value: float) -> str:
    """The shortest text that reads back as exactly this number."""
    return repr(float(value)).removesuffix(".0")


def count(amount: int, noun: str, plural: str = "") -> str:
    """
    >>> count(1, "row"), count(1200, "row")
    ('1 row', '1,200 rows')
    """
    return f"{amount:,} {noun if amount == 1 else plural or noun + 's'}"


def listed(items: Iterable[str]) -> str:
    """
    >>> listed("abc"), listed("abcdefg")
    ('a, b and c', 'a, b, c, d and 3 more')
    """
    names = list(items)
    if len(names) > 5:
        names[4:] = [f"{len(names) - 4} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
