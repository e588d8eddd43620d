"""What one site can tell about a column from its own rows: its kind, and whether it is a name."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

import numpy as np

from arguendo_core import text
from arguendo_core.data.profile import ColumnProfile
from arguendo_core.data.schema import Kind
from arguendo_core.reading import notation
from arguendo_core.reading.field import Field, Floats

FEW = 12  # more different numbers than this are a measurement, whatever words stand among them
MAX_CLASSES = 1_000
_SMALL_CODES = 20

_THINGS = (
    "applicant|case|client|customer|employee|member|participant|passenger|patient|person|record"
    "|respondent|row|serial|student|subject|user"
)
# Alone, these could head a measurement: the amount of a loan, a prothrombin time.
_PREFIXES = (
    "account|admission|claim|contract|cust|emp|encounter|entry|invoice|loan|obs|observation|order"
    "|pat|policy|pt|rec|sample|study|subj|ticket|transaction|visit"
)
_NUMBERED = re.compile(
    rf"(({_THINGS}|{_PREFIXES})[\W_]*)?(id|no|nr|num|number|key|index|idx|code|ref|#)\.?|{_THINGS}"
    r"|(.*[\W_])?(id|uid|uuid|guid|identifier|mrn|ssn)|id[\W_].*|column \d+|unnamed: \d+"
)
_NAMED = re.compile(
    r"(.*[\W_]|first|last|full|sur|user)?(name|e-?mail|(tele)?phone([\W_]?number)?|address)"
)
# A blood pressure, a time, a value below a limit, a range.
_MEASURED = re.compile(r"[<>≤≥~]?=? ?[\d.,]{1,7}( ?[-–] ?[\d.,]{1,3}|([:/][\d.,]{1,6}){1,2})?")


def _numbered(header: str) -> bool:
    return bool(_NUMBERED.fullmatch(text.key(header)) or re.search(r"[a-z]I[Dd]$", header))


def _named(header: str) -> bool:
    return _numbered(header) or bool(_NAMED.fullmatch(text.key(header)))


def is_identifier(header: str, unique: Sequence[int], rows: Sequence[int]) -> bool:
    """`rows` are the sizes of the sites that fill a column, `unique` of those that suspect it."""
    most = 2 * sum(unique) >= sum(rows)
    if _named(header):
        return most
    if len(unique) == len(rows):
        # Five rows differ by chance. A hundred pairs of rows without a match hardly do.
        return sum(size * (size - 1) // 2 for size in unique) >= 100
    return most and max(unique) >= 50


def _nearly_unique(distinct: int, filled: int) -> bool:
    return distinct >= 0.9 * filled


def _whole(numbers: Floats) -> bool:
    return bool((numbers == np.floor(numbers)).all())


def _small_codes(distinct: Floats) -> bool:
    return _whole(distinct) and bool((np.abs(distinct) <= _SMALL_CODES).all())


def _record_numbers(field: Field, numbers: Floats) -> bool:
    """Being unique is not enough, for an income is too: it takes the name, or counting the rows."""
    if _named(field.name):
        return _whole(numbers) and _nearly_unique(len(np.unique(numbers)), len(numbers))
    like_ages_or_years = 1 < numbers[0] < 100 or 1500 < numbers[0] < 2100 or numbers[0] < 0
    return len(numbers) >= 50 and not like_ages_or_years and bool((np.diff(numbers) == 1).all())


def _unique_text(field: Field) -> bool:
    cells = field.keyed[0]
    filled = int((cells.codes >= 0).sum())
    if not _nearly_unique(len(cells.names), filled):
        return False
    if _named(field.name):
        return True
    sample = field.sample[:500]
    measured = sum(bool(_MEASURED.fullmatch(v)) or notation.is_number(v) for v in sample)
    enough = filled >= 15 or 2 * filled >= len(cells.codes)
    return enough and not field.unit and 2 * measured <= len(sample)


def _mostly_dates(field: Field) -> bool:
    sample = field.sample[:200]
    dates = sum(
        min(notation.days(value, "dmy"), notation.days(value, "mdy")) != notation.UNREADABLE
        for value in sample
    )
    return 2 * dates > len(sample)


def describe(field: Field) -> ColumnProfile:
    """Raises `DataError` for what no other site's rows could explain."""
    _warn_of_missing(field)
    if field.empty:
        return ColumnProfile(field.name, None)
    if field.settings.type:
        kind = Kind(field.settings.type)
        {Kind.NUMBER: field.numbers, Kind.DATE: field.dates}.get(kind, field.categories)()
        return ColumnProfile(field.name, kind)
    if _mostly_dates(field) and not _numbered(field.name):
        field.dates()
        return ColumnProfile(field.name, Kind.DATE)

    values = field.as_numbers
    is_word = np.isinf(values)
    numbers = values[np.isfinite(values)]
    if not is_word.any():
        if _record_numbers(field, numbers):
            return ColumnProfile(field.name, Kind.NUMBER, identifier=True)
        field.numbers()
        if any(re.match(r"0\d+$", value) for value in field.sample):
            field.warn('read as numbers despite leading zeros. For codes, set type = "category".')
        varied = len(np.unique(numbers[:1000])) > FEW or len(np.unique(numbers)) > FEW
        return ColumnProfile(field.name, Kind.NUMBER, varied=varied)
    if _unique_text(field):
        return ColumnProfile(field.name, Kind.CATEGORY, identifier=True)

    distinct = np.unique(numbers)
    repeats = np.unique(field.keyed[0].codes[is_word], return_counts=True)[1]
    if field.unit and len(repeats) > FEW:
        raise field.error(
            'the numbers carry a unit. Set type = "number" for the column to drop it, or '
            'type = "category".',
            "has numbers with a unit",
            is_word,
        )
    few = len(distinct) <= FEW
    like_codes = few and (_small_codes(distinct) or 2 * len(distinct) <= len(numbers))
    recurs = like_codes and repeats.max() > 1
    if recurs or len(repeats) > len(distinct) or len(repeats) == len(distinct) < repeats.sum():
        field.categories()
        warn_of_lookalikes(field)
        return ColumnProfile(field.name, Kind.CATEGORY, mixed=bool(recurs and len(numbers) > 1))
    if not few:
        field.numbers()
    # The word may recur at another site. If it does not, reading the examples will refuse it.
    return ColumnProfile(field.name, Kind.NUMBER)


def _warn_of_missing(field: Field) -> None:
    if any(cell.strip().lower() in notation.SPREADSHEET_ERRORS for cell in field.cells.sample):
        field.warn("read spreadsheet errors as missing values.")


def warn_of_lookalikes(field: Field) -> None:
    cells = field.keyed[0]
    plain = [unicodedata.normalize("NFKC", name).rstrip(".,;") for name in cells.names]
    counts = Counter(plain)
    alike = [code for code, name in enumerate(plain) if counts[name] > 1]
    if alike:
        rarest = min(alike, key=np.bincount(cells.codes[cells.codes >= 0]).__getitem__)
        field.warn(
            "this category differs from another only in punctuation or letter width. If they are "
            "the same, correct it or list it under aliases.",
            cells.codes == rarest,
        )


def _class_codes(distinct: Floats, rows: int) -> bool:
    if not _whole(distinct):
        return len(distinct) <= FEW and rows >= 4 * len(distinct)
    counted = distinct[0] in (0, 1) and distinct[-1] - distinct[0] == len(distinct) - 1
    repeated = len(distinct) <= _SMALL_CODES and rows >= 2 * len(distinct)
    return _small_codes(distinct) or repeated or bool(counted and rows >= 5 * len(distinct))


def check_target(field: Field) -> None:
    """Class names leave the site, so measurements and people's names must not pass for classes."""
    cells = field.keyed[0]
    classes, rows = len(cells.names), int((cells.codes >= 0).sum())
    advice = "Arguendo predicts classes: add a column that groups the values, or choose another."
    if not rows:
        raise field.error("the target has no values. Fill it in.", "has no values")
    if field.settings.type != "category":
        values = field.dates() if _mostly_dates(field) else field.as_numbers
        distinct = np.unique(values[np.isfinite(values)])
        if field.unit and classes > _SMALL_CODES:
            continuous = True
        else:
            continuous = 2 * len(distinct) >= classes and not _class_codes(distinct, rows)
        if continuous:
            raise field.error(
                f'the target is continuous. {advice} If these are classes, set type = "category" '
                "for the column.",
                "is continuous, so it cannot be the target",
            )
    mostly_unique = 2 * classes > rows
    named = _named(field.name) and field.settings.type != "category"
    if classes > MAX_CLASSES or (mostly_unique and (classes > _SMALL_CODES or named)):
        raise field.error(
            f"the target has {classes:,} different values in {text.count(rows, 'row')}. {advice}",
            "has too many different values to be the target",
        )
    warn_of_lookalikes(field)
