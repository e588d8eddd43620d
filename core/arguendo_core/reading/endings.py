"""How follow-up ended: the event column's codes, and rows whose loss would bend every risk."""

import math
import re
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from arguendo_core import text
from arguendo_core.arrays import Floats, Integers
from arguendo_core.bits import Indices, Mask
from arguendo_core.data import headings
from arguendo_core.data.response import CENSORED, Response
from arguendo_core.data.schema import Column, Kind, Schema
from arguendo_core.data.table import Categories
from arguendo_core.reading import meaning, notation, vocabulary

if TYPE_CHECKING:
    from arguendo_core.data.site_data import RowData
    from arguendo_core.reading.field import Field

_WORDS = {"event": 1.0, "censored": 0.0}
_CODES = _WORDS | {word: float(word == pair[0]) for pair in vocabulary.BOOLEANS for word in pair}
_SEVERAL = "If it holds several kinds of event, name the one to model with --cause VALUE"
# Names under which a 1 may well mean that nothing happened.
_REVERSED = re.compile(
    r".*(?:cnsr|[cz]ensi?(?:or|ur|ier|ored)|cens\b|\bsurviv(?:e|or|ing)|alive|\bliving\b).*"
    r"|.*free|(?:.* )?(?:no|non|not|without) ?(?:event|dea[dt]|died|fail|relapse).*"
    r"|(?:is |still )?(?:surv|survival|live|active|ongoing|retained|vivant|viv[oa]|lebend|lebt)"
)
_PADDING = re.compile(r"^0+(?=\d+$)")
# A difference in the shares that are left out moves a risk by up to a quarter of itself.
_MATERIAL = 0.05
_DEVIATIONS = 3.5  # chance passes this in one of two thousand tables


def read(field: "Field", cause: str = "") -> Floats:
    """1 for an event, 0 for a censored row, and NaN for neither. 2 competes with a `cause`."""
    if cause:
        kinds, censored = causes(field, cause)
        codes = [1.0 if name == _key(cause) else 2.0 for name in kinds.names]
        return np.where(censored, 0, np.array([*codes, np.nan])[kinds.codes])
    codes_by_key = codes_of(field)
    field = replace(field, column=Column(field.name, Kind.CATEGORY, tuple(_CODES)))
    cells = field.keyed[0]
    known = [codes_by_key.get(vocabulary.key(name), np.inf) for name in cells.names]
    events: Floats = np.array([*known, np.nan])[cells.codes]
    events[np.isinf(events) & field.blank] = np.nan
    advice = (
        "Write 1 for an event and 0 for a censored row, or yes and no. A study schema can "
        'translate other codes, as in aliases = { event = ["2"], censored = ["1"] } for the column.'
    )
    public = "has an event code other than 1 and 0, or yes and no"
    if codes_by_key is not _CODES:
        advice = "List it under the column's aliases in the study schema, as event or censored."
        public = "has an event code that its aliases do not list"
    field.refuse(
        np.isinf(events), f"unknown event code. {_SEVERAL}. {advice}", f"{public}. {_SEVERAL}"
    )
    return np.where(np.isinf(events), np.nan, events)


def _key(cause: str) -> str:
    return text.key(notation.canonical(notation.cleaned(cause), "."))


def censored_words(field: "Field", cause: str) -> set[str]:
    """Beside a cause. Under a name that says "censored", only the study schema can tell."""
    if not _is_reversed(field):
        return {*CENSORED, *(no for yes, no in vocabulary.BOOLEANS if yes == _key(cause))}
    if "censored" not in map(vocabulary.key, field.settings.aliases):
        advice = (
            "has a name under which 0 may mean an event, so the study schema (--schema) must say "
            f"which value is censored, as in\n\n{headings.section(field.name)}\n"
            "aliases = { censored = [0] }\n\nThen run again"
        )
        raise field.error(f"it {advice}.", advice)
    return {"censored"}


def causes(field: "Field", cause: str) -> tuple[Categories, Mask]:
    """Each row's kind of event, if it had one, and the rows that were censored."""
    words, own = censored_words(field, cause), _key(cause)
    if not field.words.codes:
        _refuse_sentinels(field)
    field = replace(field, column=Column(field.name, Kind.CATEGORY, (*sorted(words), own)))
    cells = field.categories() if field.listed else field.keyed[0]
    if not field.words.codes:  # 01 is 1, as in any column of numbers
        bare = (_PADDING.sub("", name) for name in cells.names)
        plain = Categories.of([own if name == _PADDING.sub("", own) else name for name in bare])
        cells = Categories(np.append(plain.codes, -1)[cells.codes], plain.names)
    censored = np.array([*(vocabulary.key(name) in words for name in cells.names), False])
    is_censored, is_cause = censored[cells.codes], cells.recoded([own]) == 0
    codes = np.where(is_censored | (field.blank & ~is_cause), -1, cells.codes).astype(np.int32)
    return Categories(codes, cells.names), is_censored


def _refuse_sentinels(field: "Field") -> None:
    """99 may be an event of unknown kind, or a row whose end is unknown. Each bends the risks."""
    numbers = np.where(np.isinf(field.as_numbers), np.nan, field.as_numbers)
    field.refuse(
        np.isnan(meaning.without_sentinels(field, numbers)) & ~np.isnan(numbers),
        "this number looks like a code for a missing value. In the study schema list it under "
        "missing or, if it is a kind of event, list all the codes under categories.",
        "has a number that may be a code for a missing value, or a kind of event",
    )


def _is_reversed(field: "Field") -> bool:
    return any(_REVERSED.fullmatch(headings.words(n)) for n in (field.name, field.stored.header))


def codes_of(field: "Field") -> dict[str, float]:
    """What each code means. Under a name that says "censored", only the study schema can tell."""
    if not _is_reversed(field):
        return _CODES
    told = {
        key: _CODES[key] for key in map(vocabulary.key, field.settings.aliases) if key in _CODES
    }
    if len(set(told.values())) == 2 or (
        not field.alone and _WORDS.keys() >= {*field.keyed[0].names}
    ):
        return _WORDS | told
    section, yes, no = headings.section(field.name), '[1, "yes", "true"]', '[0, "no", "false"]'
    advice = (
        "has a name under which 1 may mean censored, so the study schema (--schema) must say "
        f"which value is the event. If 1 or yes means censored, write\n\n{section}\n"
        f"aliases = {{ event = {no}, censored = {yes} }}\n\n"
        f"If it means the event, write\n\n{section}\n"
        f"aliases = {{ event = {yes}, censored = {no} }}\n\nThen run again"
    )
    raise field.error(f"it {advice}.", advice)


def counted(outcomes: Floats, strange: Mask | bool = False) -> Integers:
    """With a time and without × censored, event, no code and a `strange` one. A row is in one."""
    times, events = outcomes[:2]
    endings = np.where(np.isnan(events), 2 + strange, events > 0)
    return np.bincount(4 * np.isnan(times) + endings, minlength=8).reshape(2, 4)


def counted_by_row(
    data: "RowData", schema: Schema, response: Response, rows: Indices | slice
) -> Integers:
    """Under noise, where a code that is not known leaves its row out, and refuses nothing."""
    outcomes = data.outcomes(schema, response)
    as_causes = data.outcomes(schema, replace(response, cause=response.cause or "event"))
    return counted(outcomes[:, rows], ~np.isnan(as_causes[1, rows]))


def untimed(counts: Floats | Integers, noise: float = 0) -> str:
    """Which rows lack a time more often than the others, beyond chance and the `noise`, if any.

    >>> untimed(np.array([[0, 40, 0], [60, 0, 0]])), untimed(np.array([[50, 36, 0], [10, 4, 0]]))
    ('censored rows', '')
    """
    known = np.maximum(counts[:, :2], 0).astype(np.float64)
    kinds, lacking = known.sum(axis=0), known[1]
    if not kinds.all():
        return ""
    share, censored = lacking.sum() / kinds.sum(), kinds[0] / kinds.sum()
    excess = lacking[0] - share * kinds[0]
    variance = kinds.sum() * share * (1 - share) * censored * (1 - censored)
    variance += noise**2 * (share**2 + (1 - share) ** 2) * (censored**2 + (1 - censored) ** 2)
    # One row is allowed for, since a rare event's count is far from normal.
    beyond_chance = abs(excess) - 1 > _DEVIATIONS * math.sqrt(variance)
    wholesale = not noise and lacking.min() == 0 and (lacking == kinds).any() and lacking.max() > 2
    if not (wholesale or (beyond_chance and np.ptp(lacking / kinds) > _MATERIAL)):
        return ""
    return "censored rows" if excess > 0 else "events"


def fault(counts: Floats | Integers, time: str, event: str, noise: float = 0) -> str:
    """Why the rows that are left cannot give a risk, in words that may leave a site. Or nothing."""
    if kind := untimed(counts, noise):
        way, until = ("low", "the event") if kind == "events" else ("high", "it was last seen")
        return (
            f"{kind} lack a time in {time!r} more often than the others, and leaving them out "
            f"would make every risk too {way}. Give each row its time until {until}"
        )
    censored, events, blank, strange = counts[0].tolist()
    margin, uncoded = _DEVIATIONS * noise, blank + strange
    if strange > max(margin, 2, _MATERIAL * events):
        return (
            f"many rows have a code in {event!r} other than 1 and 0, and leaving them out would "
            f"bend every risk. {_SEVERAL}. Otherwise give the codes as aliases in a study schema"
        )
    # A table may well have no event, but hardly no censored row beside several with no code.
    if censored <= margin and min(events, uncoded) > max(1.5 * margin, 2, _MATERIAL * events):
        return (
            f"rows with a time lack a known code in {event!r}, and the others seem all to be "
            "events, so every risk would be too high. Write 1 for an event and 0 for a censored "
            'row, or give the codes in a study schema: aliases = { censored = [""] } for an empty '
            "cell"
        )
    return ""
