"""Anti-unification and generalisation on columns, which give conjunctions."""

import math
from dataclasses import dataclass

import numpy as np

from arguendo_core import bits
from arguendo_core.bits import Bits
from arguendo_core.data.conditions import Condition, Interval, Values
from arguendo_core.data.table import Categories, Numbers, Table
from arguendo_core.rules.rule import Conjunction
from arguendo_learners.indie.facts import Limit, Memo, choose, passing_all, widen

# More categories than this generalise to "anything". Otherwise a column with many categories
# would let one rule list its rows.
_MOST_CATEGORIES = 4


@dataclass(eq=False, slots=True)
class _ColumnFact:
    """`rows` pass the condition, as of a table of `size` rows. A bound has a `sign`."""

    condition: Condition
    sign: int = 0
    bound: float = 0.0
    rows: Bits = 0
    size: int = -1


class FlatLanguage:
    def __init__(self) -> None:
        self._table = Table({}, 0)
        self._seen = 0
        self._by_value: dict[str, dict[str | None, Bits]] = {}
        self._tests: list[Bits] | None = None
        self._value_facts: dict[tuple[str, tuple[str | None, ...]], _ColumnFact] = {}
        self._shared = Memo[Bits, list[_ColumnFact]]()
        self._bodies = Memo[tuple[_ColumnFact, ...], Conjunction]()

    def grow(self, table: Table) -> None:
        self._table = table
        self._tests = None
        self._shared.next_induction(table.size)
        self._bodies.next_induction(table.size)

    def _categories(self) -> dict[str, dict[str | None, Bits]]:
        """The rows with each category of each column, in a fixed order, missing first."""
        start, self._seen = self._seen, self._table.size
        if start == self._seen:
            return self._by_value
        for name, cells in sorted(self._table.columns.items()):
            if isinstance(cells, Categories):
                known = self._by_value.get(name, {})
                before = len(known)
                codes = cells.codes[start:]
                distinct = set(codes.tolist())
                for code in distinct:
                    value = cells.names[code] if code >= 0 else None
                    found = (
                        (1 << len(codes)) - 1
                        if len(distinct) == 1
                        else bits.from_mask(codes == code)
                    )
                    known[value] = known.get(value, 0) | found << start
                if len(known) > before:
                    order = sorted(known, key=lambda value: (value is not None, value))
                    self._by_value[name] = {value: known[value] for value in order}
        return self._by_value

    def tests(self) -> list[Bits]:
        if self._tests is None:
            self._tests = [rows for known in self._categories().values() for rows in known.values()]
        return self._tests

    def _anti_unify(self, group: Bits) -> list[_ColumnFact]:
        facts = []
        for name, known in self._categories().items():
            values = tuple([value for value, rows in known.items() if rows & group])
            if len(values) > _MOST_CATEGORIES:
                if values[0] is None:
                    continue
                values = ()
            fact = self._value_facts.get((name, values))
            if fact is None:
                named = frozenset(value for value in values if value is not None)
                fact = _ColumnFact(Values(name, named, negated=not values, missing=None in values))
                self._value_facts[name, values] = fact
            facts.append(fact)
        numeric = [(n, c) for n, c in self._table.columns.items() if isinstance(c, Numbers)]
        if numeric:
            members = bits.to_indices(group)
            for name, cells in sorted(numeric):
                numbers = np.sort(cells.values[members])
                missing = math.isnan(numbers[-1])
                if math.isnan(numbers[0]):
                    facts.append(_ColumnFact(Interval(name, 0, 0, missing=True)))
                    continue
                greatest = np.fmax.reduce(numbers) if missing else numbers[-1]
                for sign, bound in ((-1, float(numbers[0])), (1, float(greatest))):
                    facts.append(_ColumnFact(_bounded(name, sign, bound, missing), sign, bound))
        return facts

    def _rows(self, facts: list[_ColumnFact]) -> list[Bits]:
        size = self._table.size
        for fact in facts:
            if fact.size != size:
                fact.rows, fact.size = self._passing(fact.condition), size
        return [fact.rows for fact in facts]

    def _passing(self, condition: Condition) -> Bits:
        if isinstance(condition, Interval):
            return self._table.passing(condition)
        known = self._categories()[condition.column]
        if condition.negated:
            return self._table.all_rows ^ known.get(None, 0)
        rows = known.get(None, 0) if condition.missing else 0
        for value in condition.values:
            rows |= known[value]
        return rows

    def covered(self, group: Bits, among: Bits) -> Bits:
        for rows in self._rows(self._shared.get(group, self._anti_unify)):
            among &= rows
        return among

    def generalise(self, group: Bits, forbidden: Bits, wanted: Bits) -> tuple[Conjunction, Bits]:
        facts = self._shared.get(group, self._anti_unify)
        rows = self._rows(facts)
        chosen = choose(rows, forbidden, wanted)
        limits = {i: self._limit(facts[i]) for i in chosen if facts[i].sign}
        if not limits:
            body = self._bodies.get(tuple([facts[i] for i in chosen]), _conjunction)
            return body, passing_all(rows, chosen, self._table.all_rows)
        widen(rows, chosen, limits, forbidden)
        conditions = [facts[i].condition for i in chosen if i not in limits]
        for i, limit in limits.items():
            column = facts[i].condition.column
            conditions.append(
                _bounded(column, limit.sign, limit.bound, limit.missing, facts[i].bound)
            )
        body = Conjunction.of(conditions)
        return body, body.covers(self._table)

    def _limit(self, fact: _ColumnFact) -> Limit:
        cells = self._table.columns[fact.condition.column]
        assert isinstance(cells, Numbers)
        return Limit(cells.values, fact.sign, fact.bound, fact.condition.missing)


def _conjunction(facts: tuple[_ColumnFact, ...]) -> Conjunction:
    return Conjunction.of(fact.condition for fact in facts)


def _bounded(
    column: str, sign: int, bound: float, missing: bool, inside: float | None = None
) -> Interval:
    """An interval that holds the value `inside`, which by default is the bound itself."""
    if sign > 0:
        return Interval(column, high=bound, missing=missing)
    touching = inside is None or inside == bound
    return Interval(
        column, math.nextafter(bound, -math.inf) if touching else bound, missing=missing
    )
