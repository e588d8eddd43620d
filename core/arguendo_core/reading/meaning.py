"""What one site can tell about a column from its own rows: its kind, and what looks amiss."""

import re
import unicodedata
from collections import Counter

import numpy as np

from arguendo_core.data.profile import ColumnProfile
from arguendo_core.data.schema import Kind
from arguendo_core.reading import identifiers, notation, vocabulary
from arguendo_core.reading.field import MAX_CATEGORIES, Field, Floats

FEW = 12  # more different numbers than this are a measurement, whatever words stand among them
SMALL_CODES = 20

# A blood pressure, a time, a value below a limit, a range.
_MEASURED = r"[<>≤≥~]?=? ?[\d.,]{1,7}( ?[-–] ?[\d.,]{1,3}|([:/][\d.,]{1,6}){1,2})?"
# A clock, a month's name in any language, or a year and a month. No reader need know the form.
_LIKE_TIME = (
    r"(.*[ T])?-?\d+:[0-5]\d(\D.*)?"
    r"|\d\d?(\.|[ .-]*[^\d\s]{0,2})[-/ ]+\pL{3,10}\.?[-/ ]+(de )?(19|20)?\d\d"
    r"|(19|20)\d\d[-/](0[1-9]|1[0-2])(\D.*)?"
)
_SERIALS = 32_874, 51_136  # 1990 to 2040, as a spreadsheet counts days
# What codebooks write for a missing number: 99, 998, -9999, 888 and the like.
_CODES = [int(a * n + b) for n in range(1, 9) for a, b in ("99", "98", "97", "88", "77")]
_SENTINELS = np.array([-9, 99.9, 999.9, *_CODES, *(-code for code in _CODES)])


def whole(numbers: Floats) -> bool:
    return bool((numbers == np.floor(numbers)).all())


def small_codes(distinct: Floats) -> bool:
    return whole(distinct) and bool((np.abs(distinct) <= SMALL_CODES).all())


def _record_numbers(field: Field, filled: int, distinct: Floats) -> bool:
    """Being unique is not enough, for an income is too: it takes the name, or counting the rows."""
    if len(distinct) < 0.9 * filled or not whole(distinct):
        return False
    numbers = field.as_numbers[np.isfinite(field.as_numbers)]
    if identifiers.named(field.name):
        return True
    if identifiers.MADE_UP.fullmatch(field.name) and field.cells is field.context.grid.columns[0]:
        return len(distinct) == len(numbers) >= 50 and 0 <= distinct[0] <= distinct[-1] / 10
    like_ages_or_years = 1 < numbers[0] < 100 or 1500 < numbers[0] < 2100 or numbers[0] < 0
    return len(numbers) >= 50 and not like_ages_or_years and bool((np.diff(numbers) == 1).all())


def _unique_text(field: Field) -> bool:
    distinct, filled = field.values.variety(~field.blank), int((~field.blank).sum())
    if distinct <= MAX_CATEGORIES:  # beyond that, case and spacing can change nothing
        distinct, filled = len(field.keyed[0].names), int((field.keyed[0].codes >= 0).sum())
    if distinct < 0.9 * filled or identifiers.named(field.name):
        return distinct >= 0.9 * filled
    measured = field.values.where(f"{_MEASURED}|{notation.ANY_NUMBER}")
    enough = filled >= 15 or 2 * filled >= len(measured)
    return enough and not field.unit and not field.mostly(measured)


def mostly_dates(field: Field) -> bool:
    if field.typed or not field.mostly(field.values.where(notation.LIKE_DATE)):
        return False
    return field.mostly(np.isfinite(field.as_dates[0]) | np.isfinite(field.as_dates[-1]))


def _unread_times(field: Field) -> bool:
    rows = field.values.where(_LIKE_TIME)
    return field.mostly(rows) and field.values.variety(rows) > FEW


def describe(field: Field) -> ColumnProfile:
    """Raises `DataError` for what no other site's rows could explain."""
    column = _described(field)
    if column.kind is not Kind.NUMBER:
        vars(field).pop("as_numbers", None)  # it would take more room than the column itself
    return column


def _described(field: Field) -> ColumnProfile:
    name, settings = field.name, field.settings
    if settings.categories:
        field.categories()
        return ColumnProfile(name, Kind.NUMBER if settings.ordered else Kind.CATEGORY)
    if not field.typed and field.values.holds("#"):
        errors = field.values.where(vocabulary.pattern(vocabulary.SPREADSHEET_ERRORS))
        if errors.any():
            field.warn("read spreadsheet errors as missing values.", errors)
    if np.isnan(field.as_numbers).all():
        return ColumnProfile(name, None)
    if settings.type:
        if settings.type == "number":
            _warn_of_sentinels(field, np.unique(field.numbers()))
        else:
            field.dates() if settings.type == "date" else field.categories()
        return ColumnProfile(name, Kind(settings.type))

    is_word = np.isinf(field.as_numbers)
    numbers, distinct = int(np.count_nonzero(np.isfinite(field.as_numbers))), field.distinct_numbers
    few = len(distinct) <= FEW
    if not is_word.any():
        if _record_numbers(field, numbers, distinct):
            return ColumnProfile(name, Kind.NUMBER, identifier=True)
        field.numbers()
        _warn_of_sentinels(field, distinct)
        if distinct[0] >= _SERIALS[0] and distinct[-1] <= _SERIALS[1] and not few:
            field.warn('these may be a spreadsheet\'s dates. If they are, set type = "date".')
        _warn_of_codes(field, distinct)
        return ColumnProfile(name, Kind.NUMBER, varied=not few)
    if not identifiers.numbered(name) and mostly_dates(field):
        field.dates()
        return ColumnProfile(name, Kind.DATE)
    if (hours := field.as_hours) is not None:
        times = field.values.variety(np.isfinite(hours))
        if times > FEW or not np.isinf(hours).any():  # else they may be titres: 1:40, 1:160
            field.numbers()
            field.warn('read as hours, so 18:30 is 18.5. For labels, set type = "category".')
            return ColumnProfile(name, Kind.NUMBER, varied=times > FEW)
    if not identifiers.numbered(name) and _unread_times(field):
        field.warn(
            "these look like dates or times, in a form that is not read as such. Export them as in "
            '2024-01-31 18:30:00, or give the column type = "date" or "category".'
        )
    if _unique_text(field):
        return ColumnProfile(name, Kind.CATEGORY, identifier=True)

    repeats = np.bincount(field.keyed[0].codes[is_word] + 1)
    repeats = repeats[repeats > 0]
    if field.unit and len(repeats) > FEW:
        raise field.error(
            'the numbers carry a unit. Set type = "number" for the column to drop it, or '
            'type = "category".',
            "has numbers with a unit",
            is_word,
        )
    like_codes = few and (small_codes(distinct) or 2 * len(distinct) <= numbers)
    recurs = like_codes and repeats.max() > 1
    if recurs or len(repeats) > len(distinct) or len(repeats) == len(distinct) < repeats.sum():
        field.categories()
        warn_of_lookalikes(field)
        return ColumnProfile(name, Kind.CATEGORY, mixed=bool(recurs and numbers > 1))
    if not few:
        field.numbers()
    # The word may recur at another site. If it does not, reading the examples will refuse it.
    return ColumnProfile(name, Kind.NUMBER)


def _warn_of_sentinels(field: Field, distinct: Floats) -> None:
    codes = _SENTINELS[distinct.take(distinct.searchsorted(_SENTINELS), mode="clip") == _SENTINELS]
    if len(codes) and len(rest := distinct[~np.isin(distinct, codes) & ~np.isnan(distinct)]) > 1:
        low, high = rest[0], rest[-1]
        apart = (codes > 2 * high - low) | (codes < 2 * low - high) | ((codes < 0) & (low >= 0))
        if apart.any():
            field.warn(
                "this number lies far from the others, and looks like a code for a missing value. "
                "If it is one, list it under missing in the study schema.",
                np.isin(field.numbers(), codes[apart]),
            )


def _warn_of_codes(field: Field, distinct: Floats) -> None:
    advice = 'For codes, set type = "category".'
    if 2**53 <= distinct[-1] < 2**64 and whole(distinct):
        field.warn(f"read as numbers, which keep only 15 or 16 of these digits. {advice}")
    elif field.typed or not (field.values.codes is not None or whole(distinct)):
        return
    elif field.values.has(r"0\d+([.,]\d+)?"):
        field.warn(f"read as numbers despite leading zeros. {advice}")
    else:
        _warn_of_last_zeros(field)


def _warn_of_last_zeros(field: Field) -> None:
    if field.words.codes or not field.values.has(r"\d+[.,]\d*0"):
        return
    rows = field.values.where(r"\d+[.,]\d+") & np.isfinite(field.as_numbers)
    if field.values.variety(rows) > len(np.unique(field.as_numbers[rows])):
        field.warn(
            "took values that differ only in their last zeros for the same. If they are codes, set "
            'type = "category" to keep them apart.'
        )


def warn_of_lookalikes(field: Field) -> None:
    _warn_of_last_zeros(field)
    cells = field.keyed[0]
    plain = [unicodedata.normalize("NFKC", name).rstrip(".,;") for name in cells.names]
    sides = {word: str(side) for pair in vocabulary.BOOLEANS for side, word in enumerate(pair)}
    if sides.keys() >= set(plain) and any(len(word) > 1 for word in plain):
        plain = [sides[word] for word in plain]
    counts = Counter(plain)
    if alike := [code for code, name in enumerate(plain) if counts[name] > 1]:
        rarest = min(alike, key=np.bincount(cells.codes[cells.codes >= 0]).__getitem__)
        field.warn(
            "this category differs from another only in punctuation, letter width or the way to "
            "write yes and no. If they are the same, correct it or list it under aliases.",
            cells.codes == rarest,
        )


def heading_weight(field: Field, row: int, measured: bool) -> float:
    """How strongly a cell near the top says that its row is one more header.

    A word over numbers is enough, and so are two words that their columns never hold again. A
    cell like those below it settles that the row is data.
    """
    if field.typed or not np.isinf(field.as_numbers[row]):
        return 0 if np.isnan(field.as_numbers[row]) else -np.inf
    cell = field.values.at(row)
    known = vocabulary.key(cell) in field.words.aliases or notation.date_parts(cell)
    if known or re.match(r"[-+<>$]?[.,]?\d", cell):
        return -np.inf
    codes, below = field.values.distinct[1], ~field.blank & (np.arange(len(field.blank)) > row)
    if (codes[below] == codes[row]).any():
        return -np.inf
    below[:3] = False  # they may be headers too
    if measured or (below.sum() >= 10 and np.isfinite(field.as_numbers[below]).all()):
        return 2
    return int(below.sum() >= 10 and 1 not in np.bincount(codes[below]))
