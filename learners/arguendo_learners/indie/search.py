"""The INDIE search: anti-unify the positives, split them if that covers a negative, generalise."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from arguendo_core import bits
from arguendo_core.bits import Bits
from arguendo_core.data.table import Examples, Table
from arguendo_core.rules.rule import Body, Conjunction, Rule
from arguendo_learners.base import LearnerSettings
from arguendo_learners.indie.facts import Memo
from arguendo_learners.indie.flat import FlatLanguage
from arguendo_learners.indie.relational import SizedLanguage, TermLanguage
from arguendo_learners.indie.splitting import Splitter


class Language(Protocol):
    """A way to describe groups of rows."""

    def grow(self, table: Table) -> None:
        """Start an induction on a table that begins with the rows of the last one."""

    def tests(self) -> list[Bits]:
        """The rows with each symbol at each path, in an order that added rows do not disturb."""

    def covered(self, group: Bits, among: Bits) -> Bits:
        """The rows that the group's anti-unifier covers."""

    def generalise(self, group: Bits, forbidden: Bits, wanted: Bits) -> tuple[Body, Bits]:
        """A short body that covers the group, many wanted rows and no forbidden one; its rows."""


class _Found(NamedTuple):
    rule: Rule
    rows: Bits


class Indie:
    """A reconstruction of INDIE (Armengol and Plaza) from its published outline."""

    def __init__(self, settings: LearnerSettings) -> None:
        self._settings = settings
        self._forget()

    def _forget(self) -> None:
        self._terms = TermLanguage()
        self._columns = FlatLanguage()
        self._sized = SizedLanguage(self._terms)
        self._splitter = Splitter()
        self._parts = Memo[tuple[Language, Bits, Bits], Bits]()

    def induce(self, examples: Examples) -> Sequence[Rule]:
        self._forget()
        return self.update(examples)

    def update(self, examples: Examples) -> Sequence[Rule]:
        """The same search, in which old rows keep their anti-unifiers and splits."""
        table = examples.table
        # A term cannot say that something is absent, so it cannot tell a row from one that it
        # subsumes. The flattened columns mostly can, and a limit on the row's size always can.
        languages: list[Language] = [self._columns]
        if table.terms is not None:
            languages = [self._terms, self._columns, self._sized]
        for language in languages:
            language.grow(table)
        self._splitter.grow(table)
        self._parts.next_induction(table.size)
        found: list[_Found] = []
        for label in examples.labels.names:
            positives = left = examples.labelled(label)
            rules: list[_Found] = []
            for language in languages:
                left = self._cover(language, examples, label, left, rules)
            found += _without_redundant(rules, positives)
        return [rule for rule, _ in self._limited(found, examples, languages[0])]

    def _cover(
        self, language: Language, examples: Examples, label: str, left: Bits, rules: list[_Found]
    ) -> Bits:
        """Add rules for the positives in `left`, and return those that got none."""
        positives = examples.labelled(label)
        negatives = examples.table.all_rows ^ positives
        last_chance = examples.table.terms is None or language is self._sized
        leave_impure = not last_chance and self._settings.min_rows == 1
        pending = [left]
        while pending:
            group = pending.pop() & left
            if not group:
                continue
            wrong = language.covered(group, negatives)
            if wrong:
                if group.bit_count() >= 2 * self._settings.min_rows:
                    part = self._parts.get((language, group, wrong), self._split)
                    if part:
                        pending += [group ^ part, part]
                        continue
                if leave_impure:
                    continue
                if _commonest(language.covered(group, positives) | wrong, examples) != label:
                    continue
            body, rows = language.generalise(group, negatives ^ wrong, left)
            rules.append(_Found(Rule(body, label), rows))
            left &= ~rows
        return left

    def _split(self, key: tuple[Language, Bits, Bits]) -> Bits:
        language, group, wrong = key
        part = self._splitter.part(language.tests(), group, wrong)
        if not part and language is not self._columns and group.bit_count() > 1:
            # No path tells these terms apart, but the way their set members combine may.
            part = bits.from_indices(bits.to_indices(group)[::2], group.bit_length())
        return part

    def _limited(self, found: list[_Found], examples: Examples, language: Language) -> list[_Found]:
        """Apply the settings, and let one last rule cover the rows that are then left."""
        least, most = self._settings.min_rows, self._settings.max_rules
        found = [entry for entry in found if entry.rows.bit_count() >= least]
        everything = examples.table.all_rows
        left = _uncovered(found, everything)
        if most is not None and len(found) + bool(left) > most:
            found = _widest(found, most - 1, examples)
            left = _uncovered(found, everything)
        if not left:
            return found
        rows = language.covered(left, everything)
        body, rows = language.generalise(left, everything ^ rows, left)
        if rows.bit_count() < least:
            body, rows = Conjunction(), everything
        last = _Found(Rule(body, _commonest(left, examples)), rows)
        return [*found, last]


def _commonest(rows: Bits, examples: Examples) -> str:
    return max(examples.labels.names, key=lambda name: (examples.labelled(name) & rows).bit_count())


def _uncovered(found: list[_Found], rows: Bits) -> Bits:
    for entry in found:
        rows &= ~entry.rows
    return rows


def _without_redundant(rules: list[_Found], positives: Bits) -> list[_Found]:
    """Drop each rule whose positives the others cover, trying the narrowest first."""
    if len(rules) < 2:
        return rules
    rules = sorted(rules, key=lambda entry: -entry.rows.bit_count())
    wider = [0]
    for entry in rules[:-1]:
        wider.append(wider[-1] | entry.rows)
    kept, narrower = [], 0
    for entry, before in zip(reversed(rules), reversed(wider), strict=True):
        if entry.rows & positives & ~(before | narrower):
            kept.append(entry)
            narrower |= entry.rows
    return kept[::-1]


def _widest(found: list[_Found], count: int, examples: Examples) -> list[_Found]:
    """Up to `count` rules, each the one that gets the most of the remaining rows right."""
    left = examples.table.all_rows
    right = [entry.rows & examples.labelled(entry.rule.label) for entry in found]
    kept = []
    for _ in range(count):
        gains = [(rows & left).bit_count() for rows in right]
        if not any(gains):
            break
        kept.append(found[gains.index(max(gains))])
        left &= ~kept[-1].rows
    return kept
