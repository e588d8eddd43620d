"""CSV cells that a spreadsheet will not run."""

import re
from collections.abc import Iterable

# Spreadsheets skip blanks before a formula, and some take the full-width forms of its first sign.
_SIGNS = r"[=@+\-\uff1d\uff20\uff0b\uff0d]"
_OPENS_FORMULA = re.compile(rf"[\s\0\ufeff]*{_SIGNS}")
# One that splits at semicolons or tabs heeds only the quotes of a line's first cell.
_SPLITS_AT_FORMULA = re.compile(rf'(?<=[;\t\r\n])(?=[\s\0\ufeff"]*{_SIGNS})')
# These are common class labels, and none of them can call a function or read a cell.
_HARMLESS = re.compile(
    r"""\s*(?:
        [=@] | [+-][+/-]*                                   # =  +  -  ++  +/-
        | [+-]\ ?[.,]?\d[\d.,]*(?:[eE][+-]?\d+)?\ ?%?       # -1  +0.5  -10%
        | [+-]\ ?[^\W\d_]+                                  # +ve
    )\s*""",
    re.VERBOSE,
)
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')


def guard(cell: str, first: bool = True, mark: str = "'") -> str:
    """The cell, with the `mark` before whatever could be a formula. It may be `first` in a line.

    >>> [guard(cell) for cell in ("=1+1", "-2+3", "<=50K", "-1", "+")]
    ["'=1+1", "'-2+3", '<=50K', '-1', '+']
    >>> print(guard("u;=5+6;", first=False))
    u;'=5+6;
    """
    cell = cell if first else _SPLITS_AT_FORMULA.sub(mark, cell)
    return mark + cell if _OPENS_FORMULA.match(cell) and not _HARMLESS.fullmatch(cell) else cell


def quote(cell: str) -> str:
    """One field of a CSV line. A spreadsheet may split at semicolons and tabs too."""
    return '"' + cell.replace('"', '""') + '"' if _NEEDS_QUOTES.search(cell) else cell


def line(cells: Iterable[str]) -> str:
    """One line of a CSV file, without its end."""
    return ",".join(quote(guard(cell, first=not at)) for at, cell in enumerate(cells))
