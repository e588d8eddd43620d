"""What a rule must earn, in log-likelihood, to be worth a place in the model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from arguendo_core.messages.sealed import Ramp
from arguendo_learners.sealed.shared.bins import MISSING, CellGrid, bounds
from arguendo_learners.sealed.shared.ramps import Term
from arguendo_learners.sealed.shared.vocabulary import digits

# Neighbouring thresholds, and similar sets, cover much the same rows: they count as fewer choices.
_THRESHOLD_CHOICES = 0.5
_SET_CHOICES = 0.7
_MISSING_CHOICES = 0.5
# Each word that a reader must take in has to save this share of the loss of a model with no rules.
_WORD = 1e-4
_MAJORITY = 10  # words
_CANCELLING = 30  # words
_DIGIT = 0.25  # in words, for each digit of a threshold after the second

# Before and after the model has proved that there is a signal.
_STRICTNESS = (1.1, 0.75)
_FREEDOM = (0.9, 0.3)  # the price of a weight that the data decides
_CONVINCING = 20.0  # log-likelihood, net of prices
_MOST_CREDIT = 8
_WEAK = 0.08  # a weak effect that saves less is not worth a line


class Prices:
    """Search finds the best of many chance patterns, so a test costs the log of the choices made.

    Prices start strict, which keeps the model empty when there is nothing to find. They fall once
    the rules so far show that there is: weak rules then do more good than harm.
    """

    def __init__(self, grid: CellGrid, stake: float = 0.0, rules_only: bool = True) -> None:
        self._grid, self._word = grid, _WORD * stake
        self._conviction = 0.0
        # Where weak effects have their own way in, the credit is at most half a column's choice.
        self._most_credit = (
            _MOST_CREDIT if rules_only else min(_MOST_CREDIT, len(grid.sizes) ** 0.5)
        )
        # On top, for a rule that covers most rows: a reader would rather be told the exception.
        self.of_majority = 0.3 + _MAJORITY * self._word
        self.discount = 0.0  # a share of the price of every choice
        self.unexplained = 1.0  # the share of the stake that the model leaves
        self._tests: dict[tuple[int, int] | Ramp, _Test] = {}

    def set_stake(self, stake: float) -> None:
        """The loss of a model with no rules."""
        self.of_majority += _MAJORITY * (_WORD * stake - self._word)
        self._word = _WORD * stake

    def relent(self, explained: float, proven: Sequence[Term], freedom: float) -> float:
        """`explained` is the loss that the terms save, with so many free weights.

        Gives the evidence that there is a signal: the log of a Bayes factor.
        """
        choices = sum(test.choices for term in proven for test in self._parts(term))
        evidence = explained - choices - freedom / 2
        self._conviction = max(self._conviction, min(evidence / _CONVINCING, 1))
        return evidence

    def _between(self, strict: float, lenient: float) -> float:
        return strict + (lenient - strict) * self._conviction

    def of(self, term: Term) -> float:
        strictness, tests = self._between(*_STRICTNESS), self._parts(term)
        strictness *= 1 - self.discount
        return sum(strictness * test.choices + self._word * test.words for test in tests)

    def of_weak(self, term: Term, freedom: float) -> float:
        """No search chose a main effect, so it pays nothing for choices."""
        words = sum(test.words for test in self._parts(term))
        return _WEAK + min(_FREEDOM) * freedom + self._word * words

    @property
    def of_mixing(self) -> float:
        """For a slope on a column that has bands: the two together are hard to read."""
        return 2 + _MAJORITY * self._word

    @property
    def of_cancelling(self) -> float:
        """For each unit of weight. In a model that is nearly exact, large weights are its logic."""
        return (2 + _CANCELLING * self._word) * self.unexplained

    @property
    def of_freedom(self) -> float:
        return self._between(*_FREEDOM)

    def credit(self, rules: int) -> float:
        """The discount on the last of so many rules, as in false discovery rate control."""
        return self._conviction * math.log(min(max(rules, 1), self._most_credit))

    def _parts(self, term: Term) -> list["_Test"]:
        return [self._test(term)] if isinstance(term, Ramp) else list(map(self._test, term))

    def _test(self, test: tuple[int, int] | Ramp) -> "_Test":
        if test not in self._tests:
            grid = self._grid
            self._tests[test] = (
                _ramp(grid, test) if isinstance(test, Ramp) else _measure(grid, *test)
            )
        return self._tests[test]


@dataclass(frozen=True)
class _Test:
    choices: float  # the logarithm
    words: float


def _measure(grid: CellGrid, column: int, mask: int) -> _Test:
    terms, missing = grid.sizes[column] - 2, mask & MISSING
    choices = math.log(len(grid.sizes) + 1)
    if mask in (MISSING, grid.full[column] - MISSING):
        return _Test(choices + 1, 2)
    if grid.numeric[column]:
        thresholds = grid.terms[column].thresholds
        used = [thresholds[edge - 2] for edge in bounds(mask) if 2 <= edge < terms + 2]
        choices += len(used) * _THRESHOLD_CHOICES * math.log(terms + 1)
        words = sum(1 + _DIGIT * max(digits(threshold) - 2, 0) for threshold in used)
    else:
        words = grid.named(column, mask).bit_count()
        choices += _SET_CHOICES * math.log(math.comb(terms, words))
    return _Test(choices + _MISSING_CHOICES * missing, 1 + words + missing)


def _ramp(grid: CellGrid, ramp: Ramp) -> _Test:
    """A limit within the column's range is a bend, and is chosen as a threshold is."""
    thresholds = grid.terms[ramp.column].thresholds
    bends = sum(
        min(thresholds, default=0) < end < max(thresholds, default=0)
        for end in (ramp.low, ramp.high)
    )
    choices = math.log(len(grid.sizes) + 1)
    choices += bends * _THRESHOLD_CHOICES * math.log(len(thresholds) + 1)
    return _Test(choices, 2 + bends + (ramp.shift is not None))
