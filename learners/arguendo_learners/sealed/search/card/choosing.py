"""Chooses a card's conditions, so that its total follows the full model's score."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from arguendo_learners.sealed.search.card.bands import fit_in_bands
from arguendo_learners.sealed.search.columns import Column
from arguendo_learners.sealed.search.quadratic import Quadratic
from arguendo_learners.sealed.shared.bins import MISSING, Clause
from arguendo_learners.sealed.shared.rounding import rounded

WHOLE = 1000.0  # the loss that the full model's score saves
_TEST_PRICE = 2.0  # of each test that a reader must make


def _price(clause: Clause) -> float:
    """A test that also lets gaps through is two tests."""
    return _TEST_PRICE * sum(1 + (mask != MISSING and mask & MISSING) for _, mask in clause)


class Chooser:
    """Forward selection with swaps. Conditions are named by their place in the `quadratic`.

    The card must have one of each set of the `needed`.
    """

    def __init__(
        self,
        quadratic: Quadratic,
        clauses: dict[int, Clause],
        columns: Sequence[Column],
        needed: Sequence[Collection[int]],
    ) -> None:
        self._quadratic, self._clauses, self._columns = quadratic, clauses, columns
        self._needed = needed

    def chosen(self, most: int) -> list[int]:
        members: list[int] = []
        for lot in self._needed:
            if not any(member in lot for member in members):
                adding = self._quadratic.outlook([0, *members], sorted(lot)).adding
                members.append(sorted(lot)[int(rounded(adding).argmax())])
        tried = {frozenset(members)}
        while better := next(
            (
                m
                for m in self._moves(members, most)
                if frozenset(m) not in tried and self._is_card(m)
            ),
            None,
        ):
            tried.add(frozenset(members := better))
        return members

    def _moves(self, members: list[int], most: int) -> Iterator[list[int]]:
        """The sets that are one change away and worth more, the best first."""
        others = [place for place in self._clauses if place not in members]
        if not others:
            return
        outlook = self._quadratic.outlook([0, *members], others)
        price, refund = (
            np.array([_price(self._clauses[place]) for place in lot]) for lot in (others, members)
        )
        adding = outlook.adding if len(members) < most else np.full(len(others), -np.inf)
        gains = rounded(np.c_[outlook.swapping[:, 1:] + refund, adding] - price[:, None])
        for move in np.argsort(-gains, axis=None, kind="stable")[: (gains > 0).sum()].tolist():
            joining, leaving = divmod(move, len(members) + 1)
            yield [*members[:leaving], *members[leaving + 1 :], others[joining]]

    def _is_card(self, members: Sequence[int]) -> bool:
        has_needed = all(any(member in lot for member in members) for lot in self._needed)
        return has_needed and fit_in_bands([self._clauses[m] for m in members], self._columns)
