"""Columns that name the rows. The sites suspect them, and the coordinator decides."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from arguendo_core import text
from arguendo_core.bits import Mask
from arguendo_core.data import headings
from arguendo_core.data.profile import Profile
from arguendo_core.data.schema import Kind
from arguendo_core.data.table import Categories
from arguendo_core.reading import vocabulary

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

# Patterns for the words of a header.
_WHO = (
    "applicant|client|customer|employee|participant|passenger|patient|paciente|person|proband"
    "|respondent|student|subj|subject|user"
)
_ALSO_WHO = "case|cust|member|pat|pt|record"
_OF_PEOPLE = re.compile(
    rf"(.* |u)?({_WHO}|{_ALSO_WHO}) ?(u?id|identifier|no|nr|num|number|code|key|ref|name)"
    r"|(.* )?(animal|child|donor|emp|individual|infant|mother|mouse|pupil|rat|resident|sub) ?id"
    rf"|id ?({_WHO})|(unique )?id ?(no|nr|num|number|code)?|(.* )?(mrn|ssn|nhs (no|number))"
)
# These may also head a yes or no, or a subject at school.
_PERHAPS_OF_PEOPLE = re.compile(f"{_WHO}|[pe]id")
_OF_ANYTHING = re.compile(
    rf"(.* )?(id|uid|uuid|guid|identifier)|id .*|(hh|household|fam|family) ?id|case|member"
    rf"|({_PREFIXES}) ?(id|no|nr|num|number|key|ref)|(full ?)?name|e ?mail"
)
# The numbers of places, occasions and kinds are ordinary codes.
_OF_GROUPS = re.compile(
    r"(.* )?(site|cent(er|re)|hosp(ital)?|clinic|ward|unit|dep(artmen)?t|practice|facility|lab"
    r"|school|class|store|shop|branch|region|state|county|country|district|city|village|area|zone"
    r"|location|cluster|group|arm|cohort|trial|batch|plate|doctor|physician|surgeon|provider|team"
    r"|visit|wave|round|period|type|category|status|level|source|treatment|drug|diagnosis"
    r"|procedure|product|item|plan|race|ethnicity|language|concept|occupation|specialty)"
)
_YES_OR_NO = {word for pair in vocabulary.BOOLEANS for word in pair}
_FEWEST = 6  # values that can be told from a code's


def of_people(header: str) -> bool:
    """Whether the name alone says that the column tells whose a row is."""
    words = headings.words(header.replace("#", " no"))
    return bool(_OF_PEOPLE.fullmatch(words)) and not re.search(r"\d", header)


def may_be_of_people(header: str) -> bool:
    return of_people(header) or bool(_PERHAPS_OF_PEOPLE.fullmatch(text.key(header)))


def may_repeat(header: str) -> bool:
    """Whether a column of this name may name things that have several rows, and is no code."""
    words = headings.words(header)
    group = _OF_GROUPS.fullmatch(re.sub("^id | ?(id|no|nr|num|number|key|ref)$", "", words))
    return may_be_of_people(header) or bool(_OF_ANYTHING.fullmatch(words) and not group)


def _later(cells: Categories, is_person: Callable[[str], object] = bool) -> Mask:
    keys = [key if is_person(key) else None for key in map(text.key, cells.names)]
    people = Categories.of([*keys, None]).codes[cells.codes]
    later = people >= 0
    later[np.unique(people, return_index=True)[1]] = False
    return later


def repeated(header: str, cells: Categories) -> Mask:
    """The rows that name an earlier row's person. Each cell by itself names one or does not.

    A yes or no names nobody, as under `student_No`. Where the header leaves a doubt, it takes a
    number that no code for them has.
    """
    if of_people(header):
        return _later(cells, lambda key: key not in _YES_OR_NO)
    return _later(cells, re.compile(r"[3-9]|\d\d").search)


def repeats_in(header: str, cells: Categories) -> Mask:
    """As `repeated`, for a column that `may_repeat`, with all its rows in view.

    Under any such name, it is an identifier if it has more values than each has rows.
    """
    values, rows = len(cells.names), int((cells.codes >= 0).sum())
    if headings.words(header).endswith("name") and values >= 0.9 * rows:  # namesakes
        return np.zeros(len(cells.codes), np.bool_)
    if (values >= _FEWEST and values**2 > rows) or (values > 2 and of_people(header)):
        return _later(cells)
    return repeated(header, cells) & (
        of_people(header) or (may_be_of_people(header) and values > 2)
    )


def repeat_advice(header: str) -> str:
    """It follows the column's name, and has no full stop."""
    return (
        "is an identifier that repeats, and one person's rows are not independent. Give "
        f"--person {header!r}, or keep one row for each person. To count each row as a person, "
        f'write type = "ignore" under {headings.section(header)} in a study schema (--schema): '
        "intervals may then be far too narrow, and scores too good. If it is an ordinary code, "
        'write type = "category"'
    )


def numbered(header: str) -> bool:
    numbers = _NUMBERED.fullmatch(text.key(header)) or re.search(r"[a-z]I[Dd]$", header)
    return bool(numbers) or of_people(header)


def named(header: str) -> bool:
    return numbered(header) or bool(_NAMED.fullmatch(text.key(header)))


def note(header: str) -> str:
    return (
        f"Column {header!r} is likely an identifier, and is kept out. To use it, give it a type in "
        "a study schema."
    )


def size_of(profile: Profile) -> int:
    """What a site counts as, where the sites differ on whether a column is an identifier.

    One that keeps its row count may be tiny, and then any column's values can all differ. So it
    counts as too small to overrule another, unless it has found its rows numbered, which takes 50.
    """
    numbers = (c for c in profile.columns if c.identifier and c.kind == Kind.NUMBER)
    return profile.rows or (20 if all(named(c.name) for c in numbers) else 100)


def is_identifier(header: str, unique: Sequence[int], rows: Sequence[int]) -> bool:
    """`rows` are the sizes of the sites that fill a column, `unique` of those that suspect it."""
    most = 2 * sum(unique) >= sum(rows)
    if named(header):
        return most
    if len(unique) == len(rows):
        # Five rows differ by chance. A hundred pairs of rows without a match hardly do.
        return sum(size * (size - 1) // 2 for size in unique) >= 100
    return most and max(unique) >= 50
