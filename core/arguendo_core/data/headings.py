"""A column's name: the words in it, and how a study schema writes it."""

import json
import re


def words(name: str) -> str:
    """In small letters, with one space between the words, and no digit.

    >>> words("osCnsr_2"), words("Follow-up (days)")
    ('os cnsr', 'follow up days')
    """
    return " ".join(re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def section(name: str) -> str:
    """
    >>> section("days"), section("days to death")
    ('[columns.days]', '[columns."days to death"]')
    """
    bare = re.fullmatch(r"[\w-]+", name, re.ASCII)
    return f"[columns.{name if bare else json.dumps(name, ensure_ascii=False)}]"
