"""What each of a round's entries must earn: for the search behind it, and for how it reads."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.bits import Mask
from arguendo_core.messages.queries import Slope
from arguendo_learners.sealed.search.exact.crude import CrudeEffects
from arguendo_learners.sealed.search.hierarchy import Hierarchy, joined_columns, own_column, parts
from arguendo_learners.sealed.search.joint import Admission, Derivatives, JointTerm
from arguendo_learners.sealed.search.quadratic import Quadratic
from arguendo_learners.sealed.search.zigzags import displaced
from arguendo_learners.sealed.shared.bins import CellGrid
from arguendo_learners.sealed.shared.pricing import Prices
from arguendo_learners.sealed.shared.rounding import rounded
from arguendo_learners.sealed.shared.tuning import TUNING


class Tariff:
    """The prices of the entries beside the present model. A named term has none."""

    def __init__(
        self, grid: CellGrid, prices: Prices, crude: CrudeEffects, hierarchy: Hierarchy
    ) -> None:
        self._grid, self._prices, self._crude, self._hierarchy = grid, prices, crude, hierarchy

    def in_search(self, derivatives: Derivatives, quadratic: Quadratic) -> Floats:
        prices, entries = self._prices, derivatives.entries
        terms, freedom = [entry.term for entry in entries], quadratic.lone_freedom()
        rules = np.array([not isinstance(term, Slope) for term in terms])
        proof = np.array([prices.of(term) for term in terms]) + prices.of_freedom * freedom
        proof += prices.of_majority * (rules & (2 * derivatives.support > derivatives.support[0]))
        proof += self._hierarchy.borrowed(entries, quadratic, proof)
        mixed = _mixed(entries, quadratic.members)
        proof += prices.of_mixing * mixed
        # A slope beside another form must prove that it adds to that.
        proven = _admitted(entries, Admission.PROVEN) | (mixed & ~rules)
        price = np.where(proven, proof, self._of_weak(entries, quadratic))
        return self._with_sense(price, derivatives, quadratic)

    def at_end(self, derivatives: Derivatives, quadratic: Quadratic) -> Floats:
        """The terms have paid for the search by then, and need only be worth a line."""
        price = self._of_weak(derivatives.entries, quadratic)
        return self._with_sense(price, derivatives, quadratic)

    def _of_weak(self, entries: Sequence[JointTerm], quadratic: Quadratic) -> Floats:
        terms = [entry.term for entry in entries]
        price = np.array([*map(self._prices.of_weak, terms, quadratic.lone_freedom().tolist())])
        # A joined rule is read against its columns' own effects: one stays, if it does anything.
        members, columns = quadratic.members, [*map(own_column, terms)]
        joined, held = joined_columns(entries[:members]), Counter(columns[:members])
        for place, column in enumerate(columns):
            if column in joined and held[column] == int(place < members):
                price[place] = TUNING.weak_price
        return price

    def _with_sense(self, price: Floats, derivatives: Derivatives, quadratic: Quadratic) -> Floats:
        prices, entries, weights = self._prices, derivatives.entries, quadratic.prospects()
        reversals = prices.unexplained * _contrary(derivatives, weights, quadratic.members)
        reversals += [*map(self._crude.oppose, (entry.term for entry in entries), weights)]
        reversals[[bool(entry.sign) for entry in entries]] = 0  # the user has said which way
        # The larger a weight, the less likely it is to point the unexpected way.
        extra = prices.of_reversal * reversals * np.linalg.norm(weights, axis=1).clip(1)
        extra += displaced(self._grid, entries, quadratic, prices.of_reversal)
        return np.where(_admitted(entries, Admission.NAMED), 0, price + extra)


def _admitted(entries: Sequence[JointTerm], admission: Admission) -> Mask:
    return np.array([entry.admission is admission for entry in entries])


def _mixed(entries: Sequence[JointTerm], members: int) -> Mask:
    """The own effects of columns that the model has in another form: bands, or another slope."""
    forms = [e.term if isinstance(e.term, Slope) else "bands" for e in entries]
    columns, held = [own_column(entry.term) for entry in entries], defaultdict(set)
    for entry, column, form in zip(entries[:members], columns, forms, strict=False):
        if form != "bands" or entry.admission is Admission.PROVEN:
            held[column].add(form)
    return np.array([bool(held[c] - {form}) for c, form in zip(columns, forms, strict=True)])


def _contrary(derivatives: Derivatives, weights: Floats, members: int) -> Floats:
    """For each joined rule, its conditions that go against their column's own effect."""
    terms, shared = [entry.term for entry in derivatives.entries], derivatives.curvature.sum(axis=0)
    covariance = shared - np.outer(shared[0], shared[0]) / max(shared[0, 0], 1)
    own = defaultdict[int | None, list[int]](list)
    for member, term in enumerate(terms[:members]):
        if (column := own_column(term)) is not None:
            own[column].append(member)
    # What the column's own terms add to the rows that meet a condition, against the other rows.
    effects = {
        term: covariance[place, own[column]] @ weights[own[column]]
        for place, term in enumerate(terms)
        if (column := own_column(term)) in own
    }
    counts = [
        sum(rounded(float(effects[part] @ weight)) < 0 for part in parts(term) if part in effects)
        for term, weight in zip(terms, weights, strict=True)
    ]
    return np.array(counts, dtype=np.float64)
