"""What a rule must earn, in log-likelihood, to be worth a place in the model."""

import math
from dataclasses import dataclass

from arguendo_learners.sealed.shared.bins import MISSING, CellGrid, Clause, bounds
from arguendo_learners.sealed.shared.vocabulary import digits

# Neighbouring thresholds, and similar sets, cover much the same rows: they count as fewer choices.
_THRESHOLD_CHOICES = 0.5
_SET_CHOICES = 0.7
_MISSING_CHOICES = 0.5
# Each word that a reader must take in has to save this share of the loss of a model with no rules.
_WORD = 1e-4
_MAJORITY = 10  # words
_DIGIT = 0.25  # in words, for each digit of a threshold after the second

# Before and after the model has proved that there is a signal.
_STRICTNESS = (1.1, 0.75)
_FREEDOM = (0.9, 0.3)  # the price of a weight that the data decides
_CONVINCING = 20.0  # log-likelihood, net of prices
_MOST_CREDIT = 8


class Prices:
    """Search finds the best of many chance patterns, so a test costs the log of the choices made.

    Prices start strict, which keeps the model empty when there is nothing to find. They fall once
    the rules so far show that there is: weak rules then do more good than harm.
    """

    def __init__(self, grid: CellGrid, stake: float = 0.0) -> None:
        self._grid, self._word = grid, _WORD * stake
        self._conviction = 0.0
        # On top, for a rule that covers most rows: a reader would rather be told the exception.
        self.of_majority = 0.3 + _MAJORITY * self._word
        self._tests: dict[tuple[int, int], _Test] = {}

    def relent(self, explained: float, model: tuple[Clause, ...], freedom: float) -> None:
        """`explained` is the loss that the model's rules save, with so many free weights."""
        choices = sum(self._test(test).choices for clause in model for test in clause)
        evidence = explained - choices - freedom / 2
        self._conviction = max(self._conviction, min(evidence / _CONVINCING, 1))

    def _between(self, strict: float, lenient: float) -> float:
        return strict + (lenient - strict) * self._conviction

    def of(self, clause: Clause) -> float:
        strictness, tests = self._between(*_STRICTNESS), map(self._test, clause)
        return sum(strictness * test.choices + self._word * test.words for test in tests)

    @property
    def of_freedom(self) -> float:
        return self._between(*_FREEDOM)

    def credit(self, rules: int) -> float:
        """The discount on the last of so many rules, as in false discovery rate control."""
        return self._conviction * math.log(min(max(rules, 1), _MOST_CREDIT))

    def _test(self, test: tuple[int, int]) -> "_Test":
        if test not in self._tests:
            self._tests[test] = _measure(self._grid, *test)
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
