"""The user's guidance, in the search's terms: what must be in, what may be, and with which sign."""

from collections.abc import Sequence
from dataclasses import replace

from arguendo_core.messages.queries import Slope
from arguendo_core.model.event import event_class
from arguendo_core.model.linear import LinearTerm
from arguendo_core.rules.wording import describe_body
from arguendo_learners.sealed.search.columns import Column, NumberColumn
from arguendo_learners.sealed.search.constraints import Constraints, conflict
from arguendo_learners.sealed.search.formula.basis import Basis
from arguendo_learners.sealed.search.joint import Admission, JointTerm
from arguendo_learners.sealed.search.sites import Sites
from arguendo_learners.sealed.shared.bins import MISSING, bounds
from arguendo_learners.sealed.shared.slopes import TALLEST, Term, columns_of, slope_over


class AllowedTerms:
    """The constraints, once the bins are set.

    `named` are the entries that must be in. `unplaced` are the included columns that got no term.
    A formula's terms are the slopes of its `basis`.
    """

    def __init__(
        self,
        constraints: Constraints,
        sites: Sites,
        columns: Sequence[Column],
        basis: Basis | None = None,
    ) -> None:
        self.basis, self._names = basis, dict[Term, str]()
        self._constraints, self._grid, schema = constraints, sites.grid, constraints.schema
        self._rules_only = sites.spec.rules_only
        number = {binning.column: place for place, binning in enumerate(self._grid.binnings)}
        self._banned = {number[name] for name in constraints.banned_columns}
        if (event := constraints.risk_of) is None:
            event = event_class(schema.classes, sites.class_counts.tolist())
        towards = 1 if sites.layout.basis[event, 0] > 0 else -1
        self.signs = {number[name]: towards * way for name, way in constraints.directions.items()}
        self.unplaced: list[str] = []
        terms: list[Term] = []
        for item in constraints.include:
            if isinstance(item, LinearTerm):
                limits = item.low, item.high, item.reference, item.shift
                terms.append(_as_named(slope_over(number[item.column], *limits), columns))
            elif not isinstance(item, str):
                constraints.check_included(item)  # it now knows which columns have two values
                terms.append(self._grid.clause(item))
            elif (column := columns[number[item]]).regressors():
                terms += self._terms_of(column)
            else:
                self.unplaced.append(item)
        self.named, self._named_terms = tuple(map(self._named, dict.fromkeys(terms))), set(terms)
        if basis:
            self.rebase(basis)

    def rebase(self, basis: Basis) -> None:
        self.basis, self.named = basis, tuple(map(self._named, basis.slopes))
        self._names |= {slope: basis.name(slope) for slope in basis.slopes}

    def _terms_of(self, column: Column) -> list[Term]:
        """Those of an included column, without the rules that are excluded."""
        gaps: list[Term] = [((column.place, MISSING),)] if column.missing else []
        effects = [term for term, _ in column.main_effects() if term not in gaps]
        regressors = [term for term in column.regressors() if not self._is_banned(term)]
        # On a column of two values, a slope is the excluded rule in another form.
        if not regressors or (effects and all(map(self._is_banned, effects))):
            raise conflict(column.binning.column, "excluded rules that leave it no term")
        return regressors + [term for term in gaps if not self._is_banned(term)]

    def _named(self, term: Term) -> JointTerm:
        if (sign := self._sign(term)) is None:
            raise conflict(self.worded(term), "increasing or decreasing")
        return JointTerm(term, Admission.NAMED, sign)

    def worded(self, term: Term) -> str:
        if term in self._names:
            return self._names[term]
        if isinstance(term, Slope):
            return self._grid.binnings[term.column].column
        return describe_body(self._grid.body(term), self._constraints.schema)

    def entry(self, term: Term, admission: Admission = Admission.PROVEN) -> JointTerm | None:
        """The term as a model would hold it, or None if the search may not add it."""
        sign = self._sign(term)
        if sign is None or term in self._named_terms or self._is_banned(term):
            return None
        return JointTerm(term, admission, sign)

    def _is_banned(self, term: Term) -> bool:
        if not self._banned.isdisjoint(columns_of(term)):
            return True
        if isinstance(term, Slope):
            return self._rules_only
        return bool(self._constraints.banned_rules) and self._constraints.bans(
            self._grid.body(term)
        )

    def _sign(self, term: Term) -> int | None:
        """The sign of a weight that keeps every column monotone: 0 for either, None for neither."""
        if isinstance(term, Slope):
            return self.signs.get(term.column, 0)
        needed = set()
        for column, mask in term:
            if column in self.signs and mask != MISSING:
                start, stop = bounds(mask)
                needed |= {self.signs[column]} if start > 1 else set()
                needed |= {-self.signs[column]} if stop < self._grid.sizes[column] else set()
        return None if len(needed) > 1 else sum(needed)


def _as_named(slope: Slope, columns: Sequence[Column]) -> Slope:
    """A given slope, with its unit from the rows: limits far beyond them would cost sums digits."""
    column = columns[slope.column]
    if isinstance(column, NumberColumn):
        low, high = max(slope.low, column.low), min(slope.high, column.high)
        if low < high:
            unit = slope_over(slope.column, low, high, low, slope.shift).unit
            # It rises by 2 of its present units, and a site takes no slope as tall as TALLEST.
            return replace(slope, unit=max(unit, slope.unit * 4 / TALLEST))
    return slope
