"""When two spellings are the same value, and how numbers and lists are written."""

import math
import unicodedata
from collections import Counter
from collections.abc import Iterable
from typing import Literal, get_args

TimeUnit = Literal["seconds", "minutes", "hours", "days", "weeks", "months", "years"]
# A number of any other size is written with a power of ten.
_PLAIN_POWERS = range(-5, 12)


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


def with_unit(words: str, unit: str | None) -> str:
    """
    >>> with_unit("over 60", "years"), with_unit("1", "days"), with_unit("5", "%")
    ('over 60 years', '1 day', '5%')
    """
    if not unit:
        return words
    if words.rpartition(" ")[2] == "1" and unit in get_args(TimeUnit):
        unit = unit[:-1]
    return words + unit if unit == "%" else f"{words} {unit}"


def heading(name: str, unit: str | None) -> str:
    return f"{name} ({unit})" if unit else name


def listed(items: Iterable[str], most: int | None = 5) -> str:
    """
    >>> listed("abc"), listed("abcdefg")
    ('a, b and c', 'a, b, c, d and 3 more')
    """
    names = list(items)
    if most and len(names) > most:
        names[most - 1 :] = [f"{len(names) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def rounded(value: float, spread: float = 0, margin: float = 0, zeros: bool = True) -> str:
    """The value to three digits of itself or of the `spread` of its kind, whichever is finer.

    No digit is finer than the second of its `margin`. Without `zeros`, an exact value has none
    at the end of its fraction.

    >>> rounded(0.03912, 800), rounded(1e9 + 0.1234, 2), rounded(-3.14159e-19), rounded(12345.6)
    ('0.0391', '1,000,000,000.12', '−3.14e−19', '12,346')
    >>> rounded(78.349, 14, margin=12), rounded(2, 1), rounded(2, 1, zeros=False), rounded(0, 1e19)
    ('78', '2.00', '2', '0')
    """
    scale = max(min(abs(value), spread or math.inf), abs(value) * 1e-12, 10 * margin)
    if not value:
        return "0"
    decimals, size = 2 - _power(scale), _power(max(abs(value), margin))
    if size in _PLAIN_POWERS:
        digits, power = f"{value:z,.{max(decimals, 0)}f}", ""
    else:
        digits, power = f"{value / 10.0**size:z.{max(size + decimals, 0)}f}", f"e{size}"
    if "." in digits and not zeros and float((digits + power).replace(",", "")) == value:
        digits = digits.rstrip("0").removesuffix(".")
    return (digits + power).replace("-", "−")


def _power(size: float) -> int:
    """Of ten, as three digits of the size would be written."""
    return int(f"{size:.2e}".partition("e")[2])


def percent(share: float, decimals: int = 0) -> str:
    """Only none is 0%, and only all is 100%: a single row matters to a privacy officer.

    >>> percent(0.0004, 1), percent(0.996), percent(0.25)
    ('<0.1%', '>99%', '25%')
    """
    least = 10 ** -(decimals + 2)
    if 0 < share < least:
        return f"<{least:.{decimals}%}"
    if 1 - least < share < 1:
        return f">{1 - least:.{decimals}%}"
    return f"{share:.{decimals}%}"
