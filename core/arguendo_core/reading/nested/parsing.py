"""From parsed JSON objects to feature terms."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from arguendo_core import text
from arguendo_core.data.feature_term import MAX_DEPTH, MAX_SET, Term
from arguendo_core.data.sorts import lineages
from arguendo_core.data.study import StudySchema
from arguendo_core.errors import DataError
from arguendo_core.reading import notation
from arguendo_core.reading.vocabulary import ColumnWords

SORT = "@sort"
_ITEM = "item"  # the feature that holds the members of a list that is itself in a list


def joined(path: str, feature: str) -> str:
    return f"{path}.{feature}" if path else feature


@dataclass
class _Slot:
    """How the values at one path are read, and the leaves that have been made of them."""

    feature: str
    path: str
    kind: str | None
    words: ColumnWords
    listed: list[str]
    ordered: bool
    leaves: dict[str, Term | None] = field(default_factory=dict)


class TermParser:
    """`spell` gives the agreed spelling of a path, or None to leave out it and all under it."""

    def __init__(
        self, study: StudySchema, sorts: Mapping[str, str], spell: Callable[[str], str | None]
    ) -> None:
        self.dated: set[str] = set()  # the paths whose numbers are dates, as `text.key` gives them
        self._study = study
        self._lineages = lineages(sorts)
        self._spell = spell
        self._slots: dict[tuple[str, str], _Slot | None] = {}
        self._where = ""

    def parse(self, record: Mapping[str, Any], where: str) -> Term:
        self._where = where
        return self._node(record, "", 1)

    def _refuse(self, path: str, problem: str, advice: str) -> DataError:
        # Keys can be data too, so the path stays at the site.
        return DataError(
            f"{self._where}: {path or 'the row'} {problem}. {advice}",
            f"one of its nested values {problem}",
        )

    def _slot(self, parent: str, key: str) -> _Slot | None:
        if (parent, key) not in self._slots:
            self._slots[parent, key] = self._new_slot(parent, notation.cleaned(key))
        return self._slots[parent, key]

    def _new_slot(self, parent: str, feature: str) -> _Slot | None:
        name, settings = self._study.column(joined(parent, feature))
        # The study's name for a path can rename its last feature, but cannot move it.
        moved = not text.key(name).startswith(text.key(joined(parent, "")))
        wanted = joined(parent, feature) if moved else name
        path = self._spell(wanted) if feature and settings.type != "ignore" else None
        if path is None:
            return None
        feature = path.split(".", parent.count(".") + bool(parent))[-1]
        words = ColumnWords(self._study, settings)
        listed = [_key(category, code=True) for category in settings.categories]
        kind = "category" if listed else settings.type
        return _Slot(feature, joined(parent, feature), kind, words, listed, settings.ordered)

    def _node(self, record: Mapping[str, Any], path: str, depth: int) -> Term:
        features: dict[str, list[Term]] = {}
        for key, value in record.items():
            slot = None if key == SORT else self._slot(path, key)
            if slot is None:
                continue
            values = value if isinstance(value, list) else [value]
            if depth == MAX_DEPTH:
                problem = f"is nested more than {MAX_DEPTH} levels deep"
                raise self._refuse(slot.path, problem, "Flatten it or leave it out.")
            members = [m for v in values if (m := self._member(v, slot, depth + 1)) is not None]
            if members:
                features.setdefault(slot.feature, []).extend(members)
                if len(features[slot.feature]) > MAX_SET:
                    problem = f"has more than {MAX_SET} members"
                    raise self._refuse(slot.path, problem, "Summarise it or leave it out.")
        sort = record.get(SORT) if path or self._spell(SORT) else None
        if not isinstance(sort, str | None):
            raise self._refuse(path, f"has a {SORT} that is not text", "Give it one name.")
        ordered = tuple((name, tuple(sorted(features[name]))) for name in sorted(features))
        return Term(self._sort(_key(sort or "")), ordered)

    def _member(self, value: Any, slot: _Slot, depth: int) -> Term | None:
        if isinstance(value, dict):
            return self._node(value, slot.path, depth)
        if isinstance(value, list):
            return self._node({_ITEM: value}, slot.path, depth)
        if isinstance(value, float) and math.isinf(value):
            raise self._refuse(slot.path, "holds an infinite number", "Correct or remove it.")
        written = "" if value is None else str(value)
        if written not in slot.leaves:
            slot.leaves[written] = self._leaf(
                _key(slot.words.value(written), slot.words.codes), slot
            )
        return slot.leaves[written]

    def _leaf(self, symbol: str, slot: _Slot) -> Term | None:
        if not symbol:
            return None
        if slot.listed and symbol not in slot.listed:
            advice = "Correct it, or in the study schema list it under categories or missing."
            raise self._refuse(slot.path, "holds a value that is not among its categories", advice)
        number = slot.listed.index(symbol) + 1 if slot.ordered else notation.UNREADABLE
        if slot.kind in (None, "number"):
            number = notation.number(symbol, ".")
        if slot.kind in (None, "date") and number == notation.UNREADABLE:
            number = self._date(symbol, slot)
        if number != notation.UNREADABLE:
            # A code such as 250.1 may have a place among the sorts as well.
            return Term(self._lineages.get(symbol, ()), bounds=(number + 0.0, number + 0.0))
        if slot.kind in ("number", "date"):
            advice = "Correct it, or in the study schema list it under missing or aliases."
            raise self._refuse(slot.path, f"holds something that is not a {slot.kind}", advice)
        return Term(self._sort(symbol))

    def _date(self, symbol: str, slot: _Slot) -> float:
        declared, order = slot.kind == "date", self._study.read.date_order
        days, other = (notation.days(symbol, order or way, declared) for way in ("dmy", "mdy"))
        if days != other and math.isfinite(days + other):
            problem = "holds a date whose day could come before or after the month"
            raise self._refuse(slot.path, problem, 'Set date_order = "dmy" or "mdy".')
        if math.isfinite(days := min(days, other)) and notation.century_in_doubt(symbol):
            problem = "holds a date whose century is in doubt"
            raise self._refuse(slot.path, problem, "Export its year in four digits.")
        if days != notation.UNREADABLE:
            self.dated.add(text.key(slot.path))
        return days

    def _sort(self, name: str) -> tuple[str, ...]:
        return self._lineages.get(name, (name,)) if name else ()


def _key(written: str, code: bool = False) -> str:
    return text.key(notation.canonical(notation.cleaned(written), ".", code))
