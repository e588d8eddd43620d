"""A column's name: the words in it, and how a study schema writes it."""

import json
import re


def words(name: str) -> str:
    """In small letters, with one space between the words, and no digit.

    >>> words("osCnsr_2"), words("Follow-up (days)"), words("医院ID")
    ('os cnsr', 'follow up days', '医院 id')
    """
    spaced = re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower()
    return " ".join(re.findall(r"[a-z]+|[^\W\d_a-z]+", spaced))


def section(name: str) -> str:
    """
    >>> section("days"), section("days to death")
    ('[columns.days]', '[columns."days to death"]')
    """
    bare = re.fullmatch(r"[\w-]+", name, re.ASCII)
    return f"[columns.{name if bare else json.dumps(name, ensure_ascii=False)}]"
