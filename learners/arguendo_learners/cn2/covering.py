"""The covering loop: find a rule, set its rows aside, and go on with the rest."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from arguendo_core import bits
from arguendo_core.bits import Bits
from arguendo_core.data.table import Examples
from arguendo_core.rules.rule import Conjunction, Rule
from arguendo_learners.base import LearnerSettings
from arguendo_learners.cn2.evaluation import significant
from arguendo_learners.cn2.independence import independent
from arguendo_learners.cn2.search import Search
from arguendo_learners.histogram import Binned


class _Spare(NamedTuple):
    """A rule of the last list, with the examples that it now gets right and wrong."""

    rule: Rule
    right: Bits
    wrong: Bits


class Cn2:
    """By default a rule is narrowed until it has one class, however few rows it then covers.

    Asked for fewer or larger rules, it takes the most accurate rule that is significant, and the
    list ends when none is.
    """

    def __init__(self, settings: LearnerSettings) -> None:
        self._settings = settings
        self._pruned = settings.min_rows > 1 or settings.max_rules is not None
        self._listed: list[Rule] = []

    def induce(self, examples: Examples) -> Sequence[Rule]:
        return independent(self.ordered(examples))

    def update(self, examples: Examples) -> Sequence[Rule]:
        """Repair the last list: search only when none of its rules is right on what remains.

        The fit is as exact as that of `induce`, but the rules may differ. From scratch, one new
        row can reorder the whole list, and the new rules draw counterexamples of their own.
        """
        repairable = not self._pruned and examples.weights is None
        return independent(self.ordered(examples, self._listed if repairable else ()))

    def ordered(self, examples: Examples, earlier: Sequence[Rule] = ()) -> list[Rule]:
        """The list in which the first rule that matches wins. The last is the default."""
        rules: list[Rule] = []
        self._listed = rules
        if not examples.size:
            return []
        search = Search(examples, self._settings.min_rows)
        binned, remaining = search.binned, examples.table.all_rows
        spares = [_spare(rule, examples) for rule in earlier]
        while len(rules) + 1 != self._settings.max_rules:
            if spare := _take_sound(spares, remaining):
                rules.append(spare.rule)
                remaining &= ~spare.right
                continue
            if np.count_nonzero(binned.tally(bits.to_indices(remaining))) < 2:
                break
            found = search.best(remaining, partial(self._admits, binned, remaining))
            if found is None:
                break
            rules.append(Rule(found.body, binned.majority(bits.to_indices(found.rows))))
            remaining &= ~found.rows
        default = binned.majority(bits.to_indices(remaining))
        while rules and rules[-1].label == default:
            rules.pop()
        return [*rules, Rule(Conjunction(), default)]

    def _admits(self, binned: Binned, remaining: Bits, rows: Bits, improvable: bool) -> bool:
        if not self._pruned:
            return not improvable
        # What is left over may become the default rule.
        if (remaining & ~rows).bit_count() < self._settings.min_rows:
            return False
        covered, among = (binned.tally(bits.to_indices(part)) for part in (rows, remaining))
        return significant(covered, among)


def _spare(rule: Rule, examples: Examples) -> _Spare:
    covered, labelled = rule.body.covers(examples.table), examples.labelled(rule.label)
    return _Spare(rule, covered & labelled, covered & ~labelled)


def _take_sound(spares: list[_Spare], remaining: Bits) -> _Spare | None:
    """Remove the first that gets no remaining row wrong, some right, and leaves the default any."""
    for position, spare in enumerate(spares):
        if not spare.wrong & remaining and spare.right & remaining not in (0, remaining):
            return spares.pop(position)
    return None
