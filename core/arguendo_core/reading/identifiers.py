"""Columns that name the rows. The sites suspect them, and the coordinator decides."""

import re
from collections.abc import Sequence

from arguendo_core import text

_THINGS = (
    "applicant|case|client|customer|employee|member|participant|passenger|patient|person|record"
    "|respondent|row|serial|student|subject|user"
)
# Alone, these could head a measurement: the amount of a loan, a prothrombin time.
_PREFIXES = (
    "account|admission|claim|contract|cust|emp|encounter|entry|invoice|loan|obs|observation|order"
    "|pat|policy|pt|rec|sample|study|subj|ticket|transaction|visit"
)
# What R, pandas, Spark, Stata, SAS, SPSS and spreadsheets call their row labels.
_ROW_LABELS = (
    r"_?row[\W_]?(names?|labels?)_?|(\.\.\.|_c|level_|__index_level_|unnamed[\W_]*)[\d._]+"
    r"|(columna?|colonn[ae]|coluna|spalte|kolom) ?[\d._]+|_n_?|_?obs_?|\$casenum|_?rowid_?"
)
_NUMBERED = re.compile(
    rf"(({_THINGS}|{_PREFIXES})[\W_]*)?(id|no|nr|num|number|key|index|idx|code|ref|#)\.?|{_THINGS}"
    rf"|(.*[\W_])?(id|uid|uuid|guid|identifier|mrn|ssn)|id[\W_].*|{_ROW_LABELS}"
)
_NAMED = re.compile(
    r"(.*[\W_]|first|last|full|sur|user)?(name|e-?mail|(tele)?phone([\W_]?number)?|address)"
)
# Programs give these to a first column that has no header, but so do people to a measurement.
MADE_UP = re.compile(r"X(\.?1)?|[Vv]1|(?i:var0*1)|F1|field1|rn|A")


def numbered(header: str) -> bool:
    return bool(_NUMBERED.fullmatch(text.key(header)) or re.search(r"[a-z]I[Dd]$", header))


def named(header: str) -> bool:
    return numbered(header) or bool(_NAMED.fullmatch(text.key(header)))


def note(header: str) -> str:
    return (
        f"Column {header!r} is likely an identifier, and is kept out. To use it, give it a type in "
        "a study schema."
    )


def is_identifier(header: str, unique: Sequence[int], rows: Sequence[int]) -> bool:
    """`rows` are the sizes of the sites that fill a column, `unique` of those that suspect it."""
    most = 2 * sum(unique) >= sum(rows)
    if named(header):
        return most
    if len(unique) == len(rows):
        # Five rows differ by chance. A hundred pairs of rows without a match hardly do.
        return sum(size * (size - 1) // 2 for size in unique) >= 100
    return most and max(unique) >= 50
