"""Which cells are missing, and which spellings are one value. The exports follow this too."""

import math
import re
from collections.abc import Collection
from itertools import chain

from arguendo_core import text
from arguendo_core.data.schema import Column
from arguendo_core.data.study import ColumnSettings, StudySchema
from arguendo_core.reading import notation

SPREADSHEET_ERRORS = frozenset(
    {"#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!"}
)
MISSING = SPREADSHEET_ERRORS | {"", "na", "n/a", "n.a.", "?", "#n/a", "nan", "null", "<na>", "\\n"}
# Among words these can be real values: a test that reads + or -, a party called NAT.
PLACEHOLDERS = frozenset({"-", "--", "---", "–", "—", ".", "..", "nat"})

FEW = 12  # more different numbers than this are a measurement, whatever words stand among them

_PAIRS = (
    "yes/no true/false t/f y/n 1/0 checked/unchecked on/off ja/nein oui/non si/no wahr/falsch "
    "vrai/faux verdadero/falso verdadeiro/falso vero/falso waar/onwaar ja/nee ja/nej"
)
BOOLEANS = [pair.split("/") for pair in _PAIRS.split()]


def key(cell: str, code: bool = False) -> str:
    return text.key(notation.canonical(notation.cleaned(cell), ",", code))


def pattern(words: Collection[str]) -> str:
    return f"(?i:{'|'.join(map(re.escape, sorted(words)))})"


def are_codes(names: Collection[str]) -> bool:
    """Whether the numbers among these names are few enough to be categories."""
    return sum(map(notation.is_number, names)) <= FEW


def pair_of(keys: Collection[str]) -> str:
    """The way in which a column writes yes and no, if it holds nothing else.

    >>> pair_of({"true"}), pair_of({"yes", "n", "no"}), pair_of({"f", "n"}), pair_of({"no", "a"})
    ('true/false', 'yes/no', '', '')
    """
    pair = max(BOOLEANS, key=lambda pair: sum(word in pair for word in keys))
    # Letters of different pairs may be anything: n for "none" beside an f for "foul".
    alike = {*keys} <= {*pair} or any(len(word) > 1 for word in keys)
    return "/".join(pair) if keys and alike and {*keys} <= {*chain(*BOOLEANS)} else ""


def booleans(known: Collection[str], complete: bool) -> dict[str, str]:
    """What each way to write yes and no stands for, in a column whose `known` keys are such.

    Unless these are all that it holds, only whole words can stand for a letter.
    """
    pair = next((pair for pair in BOOLEANS if known and set(known) <= set(pair)), ())
    sure = complete or all(len(word) > 1 for word in pair)
    ways = ((p[side], word) for side, word in enumerate(pair) for p in (pair, *BOOLEANS))
    return {other: word for other, word in ways if sure or len(other) > 1 or other == word}


def classes_by_key(classes: Collection[str]) -> dict[str, str]:
    """Each class under its key and, if it is a yes or a no, under the other ways to write that."""
    own = {text.key(name): name for name in classes}
    others = booleans(own, complete=True).items()
    return {other: own[word] for other, word in others if word in own} | own


class ColumnWords:
    """One column's words under a study's settings, and as a run or a model has it. All are keys.

    A column with the type or the list of a category holds `codes`, whose last zeros count, unless
    the study calls them numeric.
    """

    def __init__(self, study: StudySchema, settings: ColumnSettings, column: Column | None = None):
        declared = settings.type == "category" or bool(settings.categories)
        self.codes = declared and not settings.numeric_codes
        missing = () if settings.derivation else (*study.missing, *settings.missing)
        self.declared = frozenset(map(key, missing))
        # A category that the study names is a category, even if it is spelled NA.
        named = dict.fromkeys(settings.categories, ()) | settings.aliases
        self.aliases = {
            key(spelling, self.codes): notation.cleaned(category)
            for category, spellings in named.items()
            for spelling in (category, *spellings)
        }
        self.known = {*map(key, column.spellings)} if column else set()
        whole = {*map(key, settings.categories)} or {*(column.pair if column else ())}
        for other, word in booleans(whole or self.known, bool(whole)).items():
            # Where the study gives its own codes, such as 1 and 2, a 0 is none of them.
            free = other not in self.known and (len(other) > 1 or not settings.aliases)
            meant = self.aliases.get(word, word)
            if free and key(meant) == word != other and not {word, other} & self.declared:
                self.aliases.setdefault(other, meant)
        self.missing = (MISSING | self.declared).difference(self.aliases)
        self.placeholders = PLACEHOLDERS.difference(self.aliases)
        numbers = (min(notation.number(c, "."), notation.number(c, ",")) for c in self.declared)
        found = (*filter(math.isfinite, numbers), *(column.missing if column else ()))
        self.missing_numbers = tuple(sorted(set(found)))

    def chosen(self, code: str, label: str, labelled: bool) -> str:
        """A code and its label are one value. It goes by whichever the study or the model knows."""
        for known in (self.missing, self.aliases, self.known):
            for name in (label, code):
                if key(name) in known:
                    return name
        return label if labelled else code

    def value(self, cell: str) -> str:
        """A cell without its padding and with aliases applied, or "" if it is missing."""
        loose = key(cell)
        # A study that names 1 means 1.00 as well, but 345.1 may be another code than 345.10.
        for spelling in (key(cell, self.codes), *([loose] if "." not in loose else [])):
            if spelling in self.aliases:
                return self.aliases[spelling]
        return "" if loose in self.missing else notation.cleaned(cell)
