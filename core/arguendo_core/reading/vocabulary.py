"""Which cells are missing, and which spellings are one value. The exports follow this too."""

import math
import re
from collections.abc import Collection

from arguendo_core import text
from arguendo_core.data.study import ColumnSettings, StudySchema
from arguendo_core.reading import notation

SPREADSHEET_ERRORS = frozenset(
    {"#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!"}
)
MISSING = SPREADSHEET_ERRORS | {"", "na", "n/a", "n.a.", "?", "#n/a", "nan", "null", "<na>", "\\n"}
# Among words these can be real values: a test that reads + or -, a party called NAT.
PLACEHOLDERS = frozenset({"-", "--", "---", "–", "—", ".", "..", "nat"})

_PAIRS = (
    "true/false yes/no t/f y/n 1/0 checked/unchecked on/off ja/nein oui/non si/no wahr/falsch "
    "vrai/faux verdadero/falso verdadeiro/falso vero/falso waar/onwaar ja/nee ja/nej"
)
BOOLEANS = [pair.split("/") for pair in _PAIRS.split()]


def key(cell: str, code: bool = False) -> str:
    return text.key(notation.canonical(notation.cleaned(cell), ",", code))


def pattern(words: Collection[str]) -> str:
    return f"(?i:{'|'.join(map(re.escape, sorted(words)))})"


def booleans(known: Collection[str], complete: bool) -> dict[str, tuple[str, ...]]:
    """As aliases, the other ways to write yes and no in a column whose `known` keys are such.

    Unless these are all that it holds, n may be "none" beside an f for "foul", so that only whole
    words can stand for a letter.
    """
    pair = next((pair for pair in BOOLEANS if known and set(known) <= set(pair)), ())
    sure = complete or all(len(word) > 1 for word in pair)
    return {
        word: tuple(sorted({p[side] for p in BOOLEANS if sure or len(p[side]) > 1}))
        for side, word in enumerate(pair)
    }


class ColumnWords:
    """One column's words under a study's settings. All that is looked up is a `key`.

    A column with the type or the list of a category holds `codes`, whose last zeros count, unless
    the study calls them numeric.
    """

    def __init__(self, study: StudySchema, settings: ColumnSettings) -> None:
        declared = settings.type == "category" or bool(settings.categories)
        self.codes = declared and not settings.numeric_codes
        self.declared = frozenset(map(key, (*study.missing, *settings.missing)))
        # A category that the study names is a category, even if it is spelled NA.
        named = dict.fromkeys(settings.categories, ()) | settings.aliases
        self.aliases = {
            key(spelling, self.codes): notation.cleaned(category)
            for category, spellings in named.items()
            for spelling in (category, *spellings)
        }
        self.missing = (MISSING | self.declared).difference(self.aliases)
        self.placeholders = PLACEHOLDERS.difference(self.aliases)
        numbers = (min(notation.number(c, "."), notation.number(c, ",")) for c in self.declared)
        self.missing_numbers = tuple(sorted(set(filter(math.isfinite, numbers))))

    def value(self, cell: str) -> str:
        """A cell without its padding and with aliases applied, or "" if it is missing."""
        loose = key(cell)
        # A study that names 1 means 1.00 as well, but 345.1 may be another code than 345.10.
        for spelling in (key(cell, self.codes), *([loose] if "." not in loose else [])):
            if spelling in self.aliases:
                return self.aliases[spelling]
        return "" if loose in self.missing else notation.cleaned(cell)
