"""CSV cells that a spreadsheet will not run."""

import re

# Spreadsheets skip blanks before a formula, and some take the full-width forms of its first sign.
_OPENS_FORMULA = re.compile(r"[\s\0\ufeff]*[=@+\-\uff1d\uff20\uff0b\uff0d]")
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


def guard(cell: str) -> str:
    """The cell, after an apostrophe if it could be a formula.

    >>> [guard(cell) for cell in ("=1+1", "-2+3", "<=50K", "-1", "+")]
    ["'=1+1", "'-2+3", '<=50K', '-1', '+']
    """
    return f"'{cell}" if _OPENS_FORMULA.match(cell) and not _HARMLESS.fullmatch(cell) else cell


def quote(cell: str) -> str:
    """One field of a CSV line. A spreadsheet may split at semicolons and tabs too."""
    return '"' + cell.replace('"', '""') + '"' if _NEEDS_QUOTES.search(cell) else cell
