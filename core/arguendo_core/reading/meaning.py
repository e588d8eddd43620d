"""What one site can tell about a column from its own rows: its kind, and what looks amiss."""

import re
import unicodedata
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd

from arguendo_core.data.profile import ColumnProfile
from arguendo_core.data.schema import Kind
from arguendo_core.reading import identifiers, notation, vocabulary
from arguendo_core.reading.field import MAX_CATEGORIES, Field
from arguendo_core.reading.grid import Floats
from arguendo_core.reading.vocabulary import FEW

SMALL_CODES = 20
_ENOUGH = 10  # rows that say something of their range

# A blood pressure, a time, a value below a limit, a range.
_MEASURED = r"[<>≤≥~]?=? ?[\d.,]{1,7}( ?[-–] ?[\d.,]{1,3}|([:/][\d.,]{1,6}){1,2})?"
# A clock, a month's name in any language, or a year and a month. No reader need know the form.
_LIKE_TIME = (
    r"(.*[ T])?-?\d+:[0-5]\d(\D.*)?"
    r"|\d\d?(\.|[ .-]*[^\d\s]{0,2})[-/ ]+\pL{3,10}\.?[-/ ]+(de )?(19|20)?\d\d"
    r"|(19|20)\d\d[-/](0[1-9]|1[0-2])(\D.*)?"
)
_PADDED, _EITHER = r"0\d+([.,]\d+)?", notation.EITHER.format(".")
_SERIALS = 32_874, 51_136  # 1990 to 2040, as a spreadsheet counts days
# What codebooks write for a missing number: 99, 998, -9999, 888, -9 and the like.
_CODES = [int(a * n + b) for n in range(1, 9) for a, b in ("99", "98", "97", "96", "88", "77")]
_SENTINELS = np.outer([1, -1], [*_CODES, 99.9, 999.9, 99.99, 999.99]).ravel()
_SENTINELS = np.append(_SENTINELS, [-7, -8, -9])


def whole(numbers: Floats) -> bool:
    return all((some == np.floor(some)).all() for some in (numbers[:1000], numbers))


def small_codes(distinct: Floats) -> bool:
    return whole(distinct) and bool((np.abs(distinct) <= SMALL_CODES).all())


def _record_numbers(field: Field, numbers: Floats) -> bool:
    """Being unique is not enough, for an income is too: it takes the name, or counting the rows."""
    if not whole(numbers) or len(distinct := np.sort(pd.unique(numbers))) < 0.9 * len(numbers):
        return False
    if identifiers.named(field.name) or identifiers.may_be_of_people(field.name):
        return True
    if identifiers.MADE_UP.fullmatch(field.name) and field.stored is field.context.grid.columns[0]:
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


def _variety(field: Field) -> int:
    """How many different values it holds. This is far quicker than finding their keys."""
    if field.stored.unit == "number":
        return len(pd.unique(field.as_numbers[~field.blank]))
    return field.values.variety(~field.blank)


def check_repeats(field: Field) -> None:
    """Refuse an identifier that repeats, unless the study says what the column is."""
    if not identifiers.may_repeat(field.name) or field.settings.type or field.listed:
        return
    if _variety(field) < (~field.blank).sum():
        codes = replace(field, settings=field.settings.model_copy(update={"type": "category"}))
        advice = identifiers.repeat_advice(field.name)
        field.refuse(identifiers.repeats_in(field.name, codes.keyed[0]), f"it {advice}.", advice)


def mostly_dates(field: Field) -> bool:
    if field.stored.unit != "days" and not field.mostly(field.written(notation.LIKE_DATE)):
        return False
    return field.mostly(np.isfinite(np.min(list(field.as_dates.values()), axis=0)))


def describe(field: Field) -> ColumnProfile:
    """Cells that cannot be read are refused later, if the column is used."""
    column = _described(field)
    if column.missing:
        _warn_of_sentinels(field, column.missing)
    if column.kind is Kind.CATEGORY:
        field.forget()
    if field.listed or (column.identifier and len(field.blank) > FEW):
        return column
    if column.kind is Kind.CATEGORY:
        return replace(column, notation=vocabulary.pair_of(field.keyed[0].names))
    if column.kind is Kind.DATE:
        (order, best), *others = field.as_dates.items()
        proven = all(np.isinf(days).sum() > np.isinf(best).sum() for _, days in others)
        return replace(column, notation=order if proven else "")
    return replace(column, notation=notation_of(field)) if column.kind else column


def notation_of(field: Field) -> str:
    """Of a column of numbers. A decimal point goes without saying, except between semicolons."""
    numbers = field.as_numbers
    if np.isinf(numbers).any() and field.as_hours is not None:
        return "hours"
    if all(np.isin(some[~np.isnan(some)], [0, 1]).all() for some in (numbers[:1000], numbers)):
        return "1/0"
    layout = field.context.grid.layout
    if field.stored.unit or not field.context.in_doubt():
        return ""
    if (mark := layout.decimal or field.mark or field.decimals) == ",":
        return mark
    return "." if layout.delimiter == ";" and mark == "." and field.written(_EITHER).any() else ""


def _described(field: Field) -> ColumnProfile:
    name, settings, values = field.name, field.settings, field.as_numbers
    if settings.categories:
        return ColumnProfile(name, Kind.NUMBER if settings.ordered else Kind.CATEGORY)
    if field.stored.order:
        field.warn(
            "its order is unused. To keep it, draft a study schema with `arguendo schema`.",
            public="has an order that is not used",
        )
    if not field.stored.unit and field.stored.texts.holds("#"):
        errors = field.values.where(vocabulary.pattern(vocabulary.SPREADSHEET_ERRORS))
        field.warn(
            "read spreadsheet errors as missing values.",
            errors,
            "has spreadsheet errors, which were read as missing",
        )
    if field.blank.all():
        return ColumnProfile(name, None)
    is_word, numbers = np.isinf(values), values[np.isfinite(values)]
    if settings.type:
        codes = sentinels(field, numbers) if settings.type == "number" else ()
        return ColumnProfile(name, Kind(settings.type), missing=codes)
    if identifiers.of_people(name) and (
        _variety(field) > FEW or not vocabulary.pair_of(field.keyed[0].names)
    ):
        return ColumnProfile(name, Kind.CATEGORY if is_word.any() else Kind.NUMBER, identifier=True)
    few = all(len(pd.unique(some)) <= FEW for some in (numbers[:1000], numbers))
    if not is_word.any():
        if _record_numbers(field, numbers):
            return ColumnProfile(name, Kind.NUMBER, identifier=True)
        if numbers.min() >= _SERIALS[0] and numbers.max() <= _SERIALS[1] and not few:
            field.warn(
                'these may be a spreadsheet\'s dates. If they are, set type = "date".',
                public="may hold a spreadsheet's dates, and was read as numbers",
            )
        _warn_of_codes(field, numbers)
        return ColumnProfile(name, Kind.NUMBER, varied=not few, missing=sentinels(field, numbers))
    if field.labelled:
        return ColumnProfile(name, Kind.CATEGORY, labelled=True)
    if identifiers.numbered(name) and _unique_text(field):
        return ColumnProfile(name, Kind.CATEGORY, identifier=True)
    if not identifiers.numbered(name) and mostly_dates(field):
        return ColumnProfile(name, Kind.DATE)
    if (hours := field.as_hours) is not None:
        times = field.values.variety(np.isfinite(hours))
        if times > FEW or not np.isinf(hours).any():  # else they may be titres: 1:40, 1:160
            unit = field.time_unit or "hours"
            example = ", so 18:30 is 18.5" if unit == "hours" else ""
            advice = 'For labels, set type = "category".'
            field.warn(f"read as {unit}{example}. {advice}", public=f"was read as {unit}")
            return ColumnProfile(name, Kind.NUMBER, varied=times > FEW)
    timed = field.written(_LIKE_TIME)
    if not identifiers.numbered(name) and field.mostly(timed) and field.values.variety(timed) > FEW:
        field.warn(
            "these look like dates or times, in a form that is not read as such. Export them as in "
            '2024-01-31 18:30:00, or give the column type = "date" or "category".',
            public="looks like dates or times, and was not read as such",
        )
    if _unique_text(field):
        return ColumnProfile(name, Kind.CATEGORY, identifier=True)

    repeats = np.bincount(field.keyed[0].codes[is_word] + 1)
    repeats = repeats[repeats > 0]
    field.refuse(
        is_word & bool(len(repeats) > FEW and field.unit),
        'the numbers carry a unit. Set type = "number" for the column to drop it, or '
        'type = "category".',
        "has numbers with a unit",
    )
    distinct = np.unique(numbers)
    like_codes = few and (small_codes(distinct) or 2 * len(distinct) <= len(numbers))
    recurs = like_codes and repeats.max() > 1
    if recurs or len(repeats) > len(distinct) or len(repeats) == len(distinct) < repeats.sum():
        warn_of_lookalikes(field)
        return ColumnProfile(name, Kind.CATEGORY, mixed=bool(recurs and len(numbers) > 1))
    # The word may recur at another site. If it does not, reading the examples will refuse it.
    return ColumnProfile(name, Kind.NUMBER, varied=not few)


def sentinels(field: Field, numbers: Floats) -> tuple[float, ...]:
    """The usual codes for a missing value that no measurement among the others could reach."""
    if field.settings.derivation:
        return ()
    if not len(numbers) or not np.isin([numbers.min(), numbers.max()], _SENTINELS).any():
        return ()
    found = pd.Series(numbers).isin(_SENTINELS).to_numpy()
    codes, others = np.unique(numbers[found]), numbers[~found]
    if len(others) < _ENOUGH or (low := others.min()) == (high := others.max()):
        return ()
    middle = np.median(others)
    gaps = np.fmax(low - codes, codes - high) / (high - low)
    # A long tail reaches far, and a number under 99 is often a measurement.
    tail = np.where(codes > high, high - middle, middle - low) > 0.75 * (high - low)
    apart = (gaps > np.where(tail | (np.abs(codes) < 99), 10, 2)) | ((codes < 0) & (low >= 0))
    least, most = field.settings.range or (np.inf, np.inf)
    return tuple(codes[apart & ((codes < least) | (codes > most))].tolist())


def _warn_of_sentinels(field: Field, codes: tuple[float, ...]) -> None:
    field.warn(
        "this number looks like a code for a missing value. List it under missing in the study "
        "schema, which a run with noise needs. To keep it, give the column a range that holds it.",
        np.isin(field.as_numbers, codes),
        "has numbers that look like a code for a missing value, and were read as missing",
    )


def without_sentinels(field: Field, values: Floats) -> Floats:
    """An outcome's values, with NaN for its codes. To drop a true extreme would bias the model.

    So an early event on day 99 is no code, nor is a lone −8 just below the others.
    """
    known = values[~np.isnan(values)]
    if field.alone or not (found := sentinels(field, known)):
        return values
    others = known[~np.isin(known, found)]
    low, high = others.min(), others.max()
    codes = tuple(
        code
        for code in found
        if code > high or (code < 0 and (low - code > high - low or (known == code).sum() > 1))
    )
    _warn_of_sentinels(field, codes)
    return np.where(np.isin(values, codes), np.nan, values)


def _warn_of_codes(field: Field, numbers: Floats) -> None:
    advice = 'For codes, set type = "category".'
    if 2**53 <= numbers.max() < 2**64 and whole(numbers):
        field.warn(
            f"read as numbers, which keep only 15 or 16 of these digits. {advice}",
            public="has numbers too long to keep all their digits",
        )
    elif field.stored.labels and not field.labelled:
        field.warn(
            f"only some values have labels, so it is read as numbers. {advice}",
            public="has labels for only some values, and was read as numbers",
        )
    elif not field.stored.unit and (field.stored.texts.codes is not None or whole(numbers)):
        field.warn(
            f"read as numbers despite leading zeros. {advice}",
            field.written(_PADDED),
            "has leading zeros, and was read as numbers",
        )
        _warn_of_last_zeros(field)


def _warn_of_last_zeros(field: Field) -> None:
    if field.words.codes or not field.values.has(r"\d+[.,]\d*0"):
        return
    rows = field.values.where(r"\d+[.,]\d+") & np.isfinite(field.as_numbers)
    if field.values.variety(rows) > len(np.unique(field.as_numbers[rows])):
        field.warn(
            "took values that differ only in their last zeros for the same. If they are codes, set "
            'type = "category" to keep them apart.',
            public="has values that differ only in their last zeros, which were read as the same",
        )


def warn_of_lookalikes(field: Field) -> None:
    _warn_of_last_zeros(field)
    cells = field.keyed[0]
    plain = [unicodedata.normalize("NFKC", name).rstrip(".,;") for name in cells.names]
    counts = Counter(plain)
    if alike := [code for code, name in enumerate(plain) if counts[name] > 1]:
        rarest = min(alike, key=np.bincount(cells.codes[cells.codes >= 0]).__getitem__)
        field.warn(
            "this category differs from another only in punctuation or letter width. If they are "
            "the same, correct it or list it under aliases.",
            cells.codes == rarest,
            "has categories that differ only in punctuation or letter width",
        )


def heading_weight(field: Field, row: int, measured: bool) -> float:
    """How strongly a cell near the top says that its row is one more header.

    A word over numbers is enough, and so are two words that their columns never hold again. A
    cell like those below it settles that the row is data.
    """
    if field.stored.unit or not np.isinf(field.as_numbers[row]):
        return 0 if np.isnan(field.as_numbers[row]) else -np.inf
    cells = field.values.distinct
    codes = np.asarray(cells.codes)
    cell = cells.texts[int(codes[row])].as_py()
    known = vocabulary.key(cell) in field.words.aliases or notation.date_parts(cell)
    if known or re.match(r"[-+<>$]?[.,]?\d", cell):
        return -np.inf
    below = ~field.blank & (np.arange(len(codes)) > row)
    if (codes[below] == codes[row]).any():
        return -np.inf
    below[:3] = False  # they may be headers too
    if measured or (below.sum() >= 10 and np.isfinite(field.as_numbers[below]).all()):
        return 2
    return int(below.sum() >= 10 and 1 not in np.bincount(codes[below]))
