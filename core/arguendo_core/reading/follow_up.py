"""Tells from the columns' names when a target of classes is half of a time to an event."""

import re
from collections.abc import Iterator

from arguendo_core.data import headings
from arguendo_core.data.schema import Kind, Schema

_UNIT = "(?:time|day|week|month|year|yr|mo)s?"
_ENDPOINT = "(?:fu|fup|surv|survival|os|pfs|dfs|rfs|efs|event|death|censor|censoring|obs|person)"
# Patterns for a name in small letters, with one space between its words.
_FOLLOW_UP = re.compile(
    rf"time(?: (?:in )?{_UNIT})?|tte|.*\bfollow ?up(?: (?:in )?{_UNIT})*"
    rf"|.*\b{_ENDPOINT} ?{_UNIT}\b.*"
    rf"|{_UNIT} (?:(?:to|until) (?:last )?(?:{_ENDPOINT}|relapse|recurrence|progression)\b.*"
    rf"|(?:of )?follow ?up|followed|survived|at risk)"
)
# Beside a target with such a name, a bare unit of time is enough.
_STATUS = re.compile(r".*\b(?:f?u?stat|status|event|death|dead|died|cens|censor|censored)\b.*")
_LENGTH = re.compile(rf"[a-z]?{_UNIT}|duration|tenure|survival|t")


def follow_up_warnings(schema: Schema) -> Iterator[str]:
    if not 2 <= len(schema.classes) <= 3:  # censored, the event, and perhaps a competing one
        return
    status = _STATUS.fullmatch(headings.words(schema.target))
    for column in schema.columns:
        words = headings.words(column.name)
        named = _FOLLOW_UP.fullmatch(words) or (status and _LENGTH.fullmatch(words))
        if named and column.kind is Kind.NUMBER:
            yield (
                f"Warning: column {column.name!r} looks like a follow-up time. If "
                f"{schema.target!r} says how the follow-up ended, a model of classes misleads: it "
                "predicts from the time, and takes censored rows to be free of the event. Use "
                f"--outcome time --target {column.name!r} --event {schema.target!r}."
            )
            return
