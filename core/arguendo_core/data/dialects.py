"""What to write here for what R, SAS, Stata, SQL and pandas write otherwise."""

import re

# The first that fits is given.
_ADVICE = {
    r"(?i)\b(null|missing\(|mi\(|is_?n|not_?n|complete_cases)|_(is|not)n|[<=] \.( |$)": (
        "Write x is missing, or x is known"
    ),
    r"\b(AND|OR|NOT|IN|And|Or|Not|In)\b": "Write and, or, not and in with small letters",
    r"(?i)\b(between|inrange)\b|\d:\d": "Write a range as in 18 <= age <= 65",
    r"(?i)\b(case|case_when|if_else|cond|ifn|iif)\b": "Write cases as in a if test else b",
    r"(?i)\b(c|inlist|like)\b|isin": 'List the values, as in x in ("a", "b")',
    r"(?i)\b(as_date|td|mdy|year)\(|\bdate '|'d\b": 'Write a date as in "2020-03-01"',
    r"(?i)\b(int|trunc|round)\(|//|%": "floor() gives a whole number",
    r"<>|[~*]=|= not |≠|\bne\b": "Write != for unequal",
    r"[≤≥]|=[<>]|\b[gl][et]\b": "Compare with <, <=, > or >=",
    r"(?<![<>=!])=(?!=)|\beq\b": "Compare with ==",
    r"\d, \d+\)$": "Write a number with a point, and no comma",
    r"[“”\u2018\u2019]": "Use straight quotes",
}


def advice(written: str) -> str:
    """Empty if it shows no known habit.

    >>> advice("a <> 1"), advice("a +")
    ('Write != for unequal.', '')
    """
    return next((f"{words}." for habit, words in _ADVICE.items() if re.search(habit, written)), "")
