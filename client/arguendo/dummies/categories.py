"""The labels of a dummy column of categories or codes, and their shares."""

import math
from collections.abc import Sequence

import numpy as np

from arguendo.dummies import laws
from arguendo.dummies.facts import AMOUNTS, Facts
from arguendo_core import text
from arguendo_core.arrays import Floats
from arguendo_core.data.profile import RARE_CLASSES
from arguendo_core.data.response import CENSORED
from arguendo_core.data.schema import Kind
from arguendo_core.families.competing import Competing
from arguendo_core.formats.description import ColumnFigures
from arguendo_core.model.event import event_class
from arguendo_core.reading import vocabulary
from arguendo_core.rules.wording import spelling

_NO_EVENT = {*CENSORED, *(no for _, no in vocabulary.BOOLEANS)}
_PAIRS = (["female", "male"], *(pair[::-1] for pair in vocabulary.BOOLEANS), ["f", "m"])


def told(facts: Facts) -> list[str]:
    """The labels that need no guess. Empty for a measurement."""
    model, derived = facts.brief.model, facts.derived
    if facts.settings.categories:
        return list(facts.settings.categories)
    if derived and (derived.levels or derived.test):
        return [*derived.levels] or ["0", "1"]
    if facts.part == "event":
        return _endings(facts)
    labels = [label for label in facts.overall.levels if label != RARE_CLASSES]
    if facts.predicted_by and facts.part == "class":
        labels += facts.predicted_by.schema.classes
    if model and (own := facts.modelled):
        keys = [*facts.summary.categories, *sorted(model.named_categories().get(own.name, ()))]
        labels += [spelling(key, own) for key in (*keys, *own.pair)]
    if facts.kind is Kind.CATEGORY:
        return _distinct(labels)
    return sorted(_distinct(labels), key=float) if all(map(_is_number, labels)) else []


def guessed(facts: Facts, labels: Sequence[str]) -> list[str]:
    """With those that the study mentions, and at least two."""
    if facts.kind is not Kind.CATEGORY:
        binary = facts.part == "class" and not (facts.settings.range or facts.derived)
        return [*labels] or (["0", "1"] if binary else [])
    mentioned = [*facts.settings.aliases, *sorted(node.level for node in facts.uses)]
    mentioned += [own.reference or "" for own in facts.factors]
    known = [*labels] if len(labels) > 1 else _distinct([*labels, *filter(None, mentioned)])
    if len(known) == 1:
        key = text.key(known[0])
        return _distinct([*known, *next((pair for pair in _PAIRS if key in pair), ["other"])])
    if not known and facts.words & {"sex", "gender"}:
        return _PAIRS[0]
    return known or (["no", "yes"] if facts.part and facts.part not in AMOUNTS else ["a", "b", "c"])


def _endings(facts: Facts) -> list[str]:
    brief, cause, labels = facts.brief, facts.outcome["cause"], [*facts.settings.aliases]
    coded = _is_number(cause or "1")
    if not _NO_EVENT.intersection(map(text.key, labels)):
        labels.insert(0, "0" if coded else "censored")
    if not cause:
        return labels if labels[1:] else [*labels, "1"]
    causes = [own["cause"] for own in brief.outcomes if own.get("event") == facts.name]
    causes += [part.family.part for part in brief.model.parts] if brief.model else []
    labels = _distinct(
        [*labels, *(own for own in causes if own not in ("", Competing.other_parts))]
    )
    rival = ("1" if cause == "2" else "2") if coded else "other"
    return labels if labels[2:] else _distinct([*labels, rival])


def _distinct(labels: Sequence[str]) -> list[str]:
    first: dict[str, str] = {}
    for label in labels:
        first.setdefault(text.key(label), label)
    return [*first.values()]


def _is_number(label: str) -> bool:
    try:
        return math.isfinite(float(label))
    except ValueError:
        return False


def numbers(labels: Sequence[str]) -> list[float]:
    return [float(label) if _is_number(label) else math.nan for label in labels]


class Labels:
    def __init__(self, facts: Facts, labels: Sequence[str]) -> None:
        self._facts, self.names = facts, labels
        self._places = {text.key(label): at for at, label in enumerate(labels)}
        for name, aliases in facts.settings.aliases.items():
            if (at := self._places.get(text.key(name))) is not None:
                self._places |= dict.fromkeys(map(text.key, aliases), at)

    def place(self, label: str) -> int | None:
        """An event's label may also be an ending, as a description words it."""
        key = text.key(label)
        if key in self._places or self._facts.part != "event":
            return self._places.get(key)
        keys, cause = map(text.key, self.names), text.key(self._facts.outcome["cause"])
        alike = (own for own in keys if (own in _NO_EVENT) == (key in _NO_EVENT) and own != cause)
        return next(map(self._places.get, alike), None)

    def counts(self, figures: ColumnFigures) -> Floats:
        """Those that are withheld, or too rare to be named, share the rows that are left over."""
        counts = np.full(len(self.names), np.nan)
        for label, count in figures.levels.items():
            if (at := self.place(label)) is not None and count is not None:
                counts[at] = max(count, 0)
        if (unknown := np.isnan(counts)).all():
            return np.zeros(len(counts))
        left = unknown.sum() if figures.known is None else figures.known - np.nansum(counts)
        return np.where(unknown, max(left, 0) / max(unknown.sum(), 1), counts)

    def shares(self) -> Floats:
        """With no description: a model's where it has them, and the others by their order."""
        facts, count, model = self._facts, len(self.names), self._facts.predicted_by
        order = [at for key in facts.summary.categories if (at := self.place(key)) is not None]
        if not order and count == 2 and not facts.settings.ordered:
            order = [1 - event_class(self.names, [1, 0])]
        shares = np.zeros(count)
        shares[[*dict.fromkeys([*order, *range(count)])]] = laws.falling(count)
        counted = np.array([facts.counted(text.key(label)) for label in self.names])
        for label, share in zip(model.schema.classes, model.shares, strict=False) if model else ():
            if (at := self.place(label)) is not None:
                counted[at] = share
        unknown = np.isnan(counted)
        left = max(1 - np.nansum(counted), 0.01) / (shares[unknown].sum() or 1)
        return np.where(unknown, shares * left, counted)
