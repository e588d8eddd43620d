"""Anti-unification and generalisation on feature terms, which give patterns."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from arguendo_core import bits
from arguendo_core.bits import Bits
from arguendo_core.data.feature_term import UNBOUNDED, Term
from arguendo_core.data.table import Table
from arguendo_core.rules.patterns.algebra import anti_unify, subsumes
from arguendo_core.rules.patterns.index import Place, TermIndex
from arguendo_core.rules.patterns.pattern import Pattern
from arguendo_learners.indie.facts import Limit, Memo, choose, passing_all, widen

# The way from the root of a term to a node: at each step, a feature and a member's position.
_Address = tuple[tuple[str, int], ...]


@dataclass(eq=False, slots=True)
class _NodeFact:
    """One node exists and has a sort or, with a `sign`, keeps to a bound."""

    address: _Address
    place: Place
    sort: tuple[str, ...] = ()
    sign: int = 0
    bound: float = 0.0


@dataclass(eq=False)
class _Description:
    """An anti-unifier. Of the rows `asked` about so far, it subsumes `rows`."""

    term: Term
    root: Place
    asked: Bits = 0
    rows: Bits = 0

    @cached_property
    def facts(self) -> list[_NodeFact]:
        """Every node before those under it, and a general sort before a specific one."""
        facts = []
        pending: list[tuple[Term, _Address, Place]] = [(self.term, (), self.root)]
        for node, address, place in pending:
            facts += [_NodeFact(address, place, node.sort[:n]) for n in range(len(node.sort) + 1)]
            facts += [
                _NodeFact(address, place, (), s, b)
                for s, b in zip((-1, 1), node.bounds, strict=False)
            ]
            for name, members in node.features:
                child = place.children()[name]
                pending += [(m, (*address, (name, i)), child) for i, m in enumerate(members)]
        return facts


class TermLanguage:
    def __init__(self) -> None:
        self.index = TermIndex()
        self._terms: Sequence[Term] = ()
        self._earlier = 0  # the rows of the last induction
        self._tests: list[Bits] = []
        self._descriptions = Memo[Bits, _Description]()
        self._patterns = Memo[tuple[_NodeFact, ...], Pattern]()

    def grow(self, table: Table) -> None:
        self._earlier = bits.everything(len(self._terms))
        self.index.extend((table.terms or ())[len(self._terms) :])
        self._terms = table.terms or ()
        self._descriptions.next_induction(table.size)
        self._patterns.next_induction(table.size)
        # The walk also brings every place up to date, which the remembered facts rely on.
        sorts = [place.by_sort() for place in self.index.root.walk()]
        self._tests = [by_sort[sort] for by_sort in sorts for sort in sorted(by_sort)]

    def tests(self) -> list[Bits]:
        return self._tests

    def _anti_unify(self, group: Bits) -> _Description:
        """Folded in row order, so a group that has only gained new rows carries on from before."""
        earlier = self._descriptions.peek(group & self._earlier)
        members = bits.to_indices(group & ~self._earlier if earlier else group).tolist()
        term = earlier.term if earlier else self._terms[members[0]]
        for row in members:
            if not subsumes(term, self._terms[row]):
                term = anti_unify(term, self._terms[row])
        return earlier if earlier and term is earlier.term else _Description(term, self.index.root)

    def covered(self, group: Bits, among: Bits) -> Bits:
        description = self._descriptions.get(group, self._anti_unify)
        if unknown := among & ~description.asked:
            description.rows |= self.index.subsumed_by(description.term, unknown)
            description.asked |= unknown
        return description.rows & among

    def generalise(self, group: Bits, forbidden: Bits, wanted: Bits) -> tuple[Pattern, Bits]:
        facts = self._descriptions.get(group, self._anti_unify).facts
        rows = [_passing(fact) for fact in facts]
        chosen = choose(rows, forbidden, wanted)
        if passing_all(rows, chosen, forbidden):
            pattern = _pattern(self._needed(facts, chosen, forbidden))
        elif limits := {i: self._limit(facts[i]) for i in chosen if facts[i].sign}:
            widen(rows, chosen, limits, forbidden)
            pattern = _pattern(_moved(facts[i], limits.get(i)) for i in chosen)
        else:
            pattern = self._patterns.get(tuple([facts[i] for i in chosen]), _pattern)
        return pattern, self.index.subsumed_by(pattern.term, bits.everything(len(self._terms)))

    def _limit(self, fact: _NodeFact) -> Limit:
        values = np.full(len(self._terms), np.nan)
        (np.fmin if fact.sign > 0 else np.fmax).at(values, *fact.place.numbers())
        return Limit(values, fact.sign, fact.bound)

    def _needed(
        self, facts: list[_NodeFact], chosen: list[int], forbidden: Bits
    ) -> list[_NodeFact]:
        """Drop facts, many at once where possible, while real matching finds no forbidden row.

        This is for rows that have every fact, and differ only in which set member has which.
        """
        order = [i for i in reversed(range(len(facts))) if i not in chosen] + chosen[::-1]
        kept, pending = set(order), [order]
        while pending:
            batch = pending.pop()
            rest = kept.difference(batch)
            if not self.index.any_subsumed_by(_pattern(facts[i] for i in rest).term, forbidden):
                kept = rest
            elif half := len(batch) // 2:
                pending += [batch[half:], batch[:half]]
        return [facts[i] for i in kept]


class SizedLanguage:
    """Patterns that may also limit a row's size, and so can tell any two different rows apart."""

    def __init__(self, terms: TermLanguage) -> None:
        self._terms = terms

    def grow(self, table: Table) -> None:
        """The language of terms holds all the state."""

    def tests(self) -> list[Bits]:
        return self._terms.tests()

    def _no_larger(self, group: Bits) -> tuple[float, Bits]:
        sizes = self._terms.index.sizes()
        most = sizes[bits.to_indices(group)].max()
        return float(most), bits.from_mask(sizes <= most)

    def covered(self, group: Bits, among: Bits) -> Bits:
        return self._terms.covered(group, among & self._no_larger(group)[1])

    def generalise(self, group: Bits, forbidden: Bits, wanted: Bits) -> tuple[Pattern, Bits]:
        if not self._terms.covered(group, forbidden):
            return self._terms.generalise(group, forbidden, wanted)
        most, small = self._no_larger(group)
        pattern, rows = self._terms.generalise(group, forbidden & small, wanted & small)
        return Pattern(replace(pattern.term, bounds=(-UNBOUNDED, most))), rows & small


def _passing(fact: _NodeFact) -> Bits:
    if fact.sign > 0:
        return fact.place.between(-math.inf, fact.bound)
    if fact.sign < 0:
        return fact.place.between(fact.bound, math.inf)
    return fact.place.by_sort()[fact.sort]


def _moved(fact: _NodeFact, limit: Limit | None) -> _NodeFact:
    if limit is None:
        return fact
    return _NodeFact(
        fact.address, fact.place, (), fact.sign, max(-UNBOUNDED, min(limit.bound, UNBOUNDED))
    )


def _pattern(facts: Iterable[_NodeFact]) -> Pattern:
    return Pattern(_term(list(facts), 0))


def _term(facts: list[_NodeFact], depth: int) -> Term:
    """The most general term that states these facts, whose addresses agree down to `depth`."""
    sort: tuple[str, ...] = ()
    bounds: dict[int, float] = {}
    below: dict[str, dict[int, list[_NodeFact]]] = {}
    for fact in facts:
        if len(fact.address) > depth:
            name, member = fact.address[depth]
            below.setdefault(name, {}).setdefault(member, []).append(fact)
        elif fact.sign:
            bounds[fact.sign] = fact.bound
        else:
            sort = max(sort, fact.sort)
    features = tuple(
        (name, tuple(sorted(_term(part, depth + 1) for part in members.values())))
        for name, members in sorted(below.items())
    )
    limits = (bounds.get(-1, -UNBOUNDED), bounds.get(1, UNBOUNDED)) if bounds else ()
    return Term(sort, features, limits)
