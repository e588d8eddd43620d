"""What a rule must earn, in log-likelihood, to be worth a place in the model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from arguendo_core.messages.queries import Slope
from arguendo_learners.sealed.shared.bins import MISSING, CellGrid, bounds
from arguendo_learners.sealed.shared.slopes import Term
from arguendo_learners.sealed.shared.tuning import TUNING

_MOST_CREDIT = 8


class Prices:
    """The price of each term: the log of the choices behind it, and a little for each word.

    Prices start strict, which keeps the model empty when there is nothing to find. They fall once
    the rules so far show that there is: weak rules then do more good than harm.
    """

    def __init__(self, grid: CellGrid, null_loss: float = 0.0) -> None:
        self._grid, self.null_loss = grid, null_loss
        self._conviction, self._lenience = 0.0, 1.0
        # Weak effects have their own way in, so the credit is at most half a column's choice.
        self._most_credit = min(_MOST_CREDIT, len(grid.sizes) ** 0.5)
        self.discount = 0.0  # a share of the price of every choice
        self.toll = 0.0  # for each column in the model, however many terms test it
        self.unexplained = 1.0  # the share of the null loss that the model leaves
        self._tests: dict[tuple[int, int] | Slope, _Test] = {}

    @property
    def _word(self) -> float:
        return TUNING.word * self.null_loss

    @property
    def of_majority(self) -> float:
        """The extra for a rule that covers most rows: a reader would rather have the exception."""
        return 0.3 + TUNING.awkward_words * self._word

    def relent(self, explained: float, proven: Sequence[Term], freedom: float) -> float:
        """Lower the prices by the evidence of a signal, and give its log Bayes factor.

        `explained` is the loss that the terms save, with so many free weights.
        """
        choices = sum(test.choices for term in proven for test in self._parts(term))
        evidence = explained - choices - freedom / 2
        self._conviction = max(self._conviction, min(evidence / TUNING.convincing, self._lenience))
        return evidence

    def stay_strict(self) -> None:
        """Raise the prices to where they began, and let no evidence lower them again."""
        self._conviction = self._lenience = 0.0

    def _between(self, strict: float, lenient: float) -> float:
        return strict + (lenient - strict) * self._conviction

    def of(self, term: Term) -> float:
        strictness, tests = self._between(TUNING.strict, TUNING.lenient), self._parts(term)
        strictness *= 1 - self.discount
        return sum(strictness * test.choices + self._word * test.words for test in tests)

    def of_weak(self, term: Term, freedom: float) -> float:
        """The price of a main effect. No search chose it, so it pays nothing for choices."""
        words = sum(test.words for test in self._parts(term))
        return TUNING.weak_price + TUNING.lenient_freedom * freedom + self._word * words

    @property
    def of_mixing(self) -> float:
        """The extra for a slope beside bands or another slope: together they read badly."""
        return 2 + TUNING.awkward_words * self._word

    @property
    def of_reversal(self) -> float:
        """The extra for pointing the unexpected way. A nearly exact model's logic may need to."""
        return TUNING.reversal + TUNING.reversal_words * self._word * self.unexplained

    @property
    def of_freedom(self) -> float:
        return self._between(TUNING.strict_freedom, TUNING.lenient_freedom)

    def credit(self, rules: int) -> float:
        """The discount on the last of so many rules, as in false discovery rate control."""
        return self._conviction * math.log(min(max(rules, 1), self._most_credit))

    def _parts(self, term: Term) -> list["_Test"]:
        return [self._test(term)] if isinstance(term, Slope) else list(map(self._test, term))

    def _test(self, test: tuple[int, int] | Slope) -> "_Test":
        if test not in self._tests:
            grid = self._grid
            self._tests[test] = (
                _slope(grid, test) if isinstance(test, Slope) else _measure(grid, *test)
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
        words = sum(2 <= edge < terms + 2 for edge in bounds(mask))
        choices += words * TUNING.threshold_choices * math.log(terms + 1)
    else:
        words = grid.named(column, mask).bit_count()
        choices += TUNING.set_choices * math.log(math.comb(terms, words))
    return _Test(choices + TUNING.missing_choices * missing, 1 + words + missing)


def _slope(grid: CellGrid, slope: Slope) -> _Test:
    """A limit within the column's range is a bend, and is chosen as a threshold is."""
    thresholds = grid.binnings[slope.column].thresholds
    bends = sum(
        min(thresholds, default=0) < end < max(thresholds, default=0)
        for end in (slope.low, slope.high)
    )
    choices = math.log(len(grid.sizes) + 1)
    choices += bends * TUNING.threshold_choices * math.log(len(thresholds) + 1)
    return _Test(choices, 2 + bends + (slope.shift is not None))
