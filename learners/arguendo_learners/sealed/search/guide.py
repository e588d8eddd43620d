"""The user's guidance, in the search's terms: what must be in, what may be, and with which sign."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from arguendo_core.errors import InputError
from arguendo_core.messages.sealed import Ramp
from arguendo_core.model.event import event_class
from arguendo_core.model.linear import LinearTerm
from arguendo_core.rules.wording import describe_body
from arguendo_learners.sealed.search.columns import CategorySpread, NumberSpread, Spread
from arguendo_learners.sealed.search.joint import Admission, JointTerm
from arguendo_learners.sealed.search.pooled import PooledLoss
from arguendo_learners.sealed.search.wishes import Wishes
from arguendo_learners.sealed.shared.bins import MISSING, bounds
from arguendo_learners.sealed.shared.ramps import Term, columns_of, ramp_over

# A named column is fitted as it stands, so its limits lie this many ranges beyond its values.
_REACH = 30


class Guide:
    """Wishes, once the terms are agreed."""

    def __init__(self, wishes: Wishes, pooled: PooledLoss, spreads: Sequence[Spread]) -> None:
        self._wishes, self._grid, schema = wishes, pooled.grid, wishes.schema
        number = {terms.column: place for place, terms in enumerate(self._grid.terms)}
        self._banned = {number[name] for name in wishes.banned_columns}
        event = 0 if pooled.tuner else event_class(schema.classes, pooled.class_counts.tolist())
        towards = 1 if pooled.layout.basis[event, 0] > 0 else -1
        self.signs = {number[name]: towards * way for name, way in wishes.directions.items()}
        named: dict[Term, JointTerm] = {}
        for item in wishes.include:
            if isinstance(item, str):
                terms = list(self._whole(item, spreads[number[item]]))
            elif isinstance(item, LinearTerm):
                limits = item.low, item.high, item.reference, item.shift
                terms = [_as_named(ramp_over(number[item.column], *limits), spreads)]
            else:
                terms = [self._grid.clause(item)]
            named |= {term: self._named(term) for term in terms}
        self.named, self._named_terms = tuple(named.values()), set(named)

    def _whole(self, name: str, spread: Spread) -> Iterator[Term]:
        """A column as a regression has it: one slope, or each level against the commonest."""
        if isinstance(spread, NumberSpread) and len(spread.points) > 1:
            reach = 10.0 ** math.ceil(math.log10(_REACH * (spread.high - spread.low)))
            low, high = (reach * (round(spread.typical / reach) + side) for side in (-2, 2))
            yield replace(spread.ramp(None), low=low, high=high)
        elif isinstance(spread, CategorySpread) and len(levels := spread.levels()) > 1:
            yield from (((spread.column, 1 << c),) for c in levels if c != spread.typical_cell)
        else:
            raise InputError(
                f"guidance: include names {name!r}, which does not divide the rows into two groups "
                "of the minimum size. Leave it out, or lower --min-group (policy.min_group)."
            )
        if spread.missing:
            yield ((spread.column, MISSING),)

    def _named(self, term: Term) -> JointTerm:
        sign = self._sign(term)
        if sign is None or not self._banned.isdisjoint(columns_of(term)):
            cause = "an excluded column" if sign is not None else "increasing or decreasing"
            raise InputError(f"guidance: {self.worded(term)!r} is included, against {cause}.")
        return JointTerm(term, Admission.NAMED, sign)

    def worded(self, term: Term) -> str:
        if isinstance(term, Ramp):
            return self._grid.terms[term.column].column
        return describe_body(self._grid.body(term), self._wishes.schema)

    def entry(self, term: Term, admission: Admission = Admission.PROVEN) -> JointTerm | None:
        """None if the search may not add the term."""
        sign = self._sign(term)
        if sign is None or term in self._named_terms or self._is_banned(term):
            return None
        return JointTerm(term, admission, sign)

    def _is_banned(self, term: Term) -> bool:
        if not self._banned.isdisjoint(columns_of(term)):
            return True
        if isinstance(term, Ramp) or not self._wishes.banned_rules:
            return False
        return self._wishes.bans(self._grid.body(term))

    def _sign(self, term: Term) -> int | None:
        """The sign of a weight that keeps every column monotone: 0 for either, None for neither."""
        if isinstance(term, Ramp):
            return self.signs.get(term.column, 0)
        needed = set()
        for column, mask in term:
            if column in self.signs and mask != MISSING:
                start, stop = bounds(mask)
                needed |= {self.signs[column]} if start > 1 else set()
                needed |= {-self.signs[column]} if stop < self._grid.sizes[column] else set()
        return None if len(needed) > 1 else sum(needed)


def _as_named(ramp: Ramp, spreads: Sequence[Spread]) -> Ramp:
    """Limits far beyond the data must not set the unit, or the sums would lose their digits."""
    spread = spreads[ramp.column]
    if isinstance(spread, NumberSpread):
        low, high = max(ramp.low, spread.low), min(ramp.high, spread.high)
        if low < high:
            return replace(ramp, unit=ramp_over(ramp.column, low, high, low, ramp.shift).unit)
    return ramp
