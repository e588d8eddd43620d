"""A rule that joins columns must beat their own effects, and is read against them."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.messages.queries import Slope
from arguendo_learners.sealed.search.allowed import AllowedTerms
from arguendo_learners.sealed.search.columns import Column, NumberColumn
from arguendo_learners.sealed.search.joint import Admission, JointTerm
from arguendo_learners.sealed.search.quadratic import Quadratic
from arguendo_learners.sealed.shared.bins import MISSING, Clause
from arguendo_learners.sealed.shared.rounding import rounded
from arguendo_learners.sealed.shared.slopes import Term

_SIGNIFICANT = 1.92  # the log-likelihood that chance saves with one weight in 20


def parts(term: Term) -> list[Clause]:
    """Each condition of a joined rule, as a rule of its own."""
    return [] if isinstance(term, Slope) or len(term) < 2 else [(test,) for test in term]


def own_column(term: Term) -> int | None:
    """The column of whose own effect the term is a part, if any. "Is missing" is none."""
    if isinstance(term, Slope):
        return term.column
    return term[0][0] if len(term) == 1 and term[0][1] != MISSING else None


def joined_columns(model: Sequence[JointTerm]) -> dict[int, Clause]:
    """The columns whose values the search has joined to others, each with a condition on it."""
    found = (part for e in model if e.admission is Admission.PROVEN for part in parts(e.term))
    return {column: part for part in found if (column := own_column(part)) is not None}


class Hierarchy:
    """The simpler terms that each joined rule has to beat."""

    def __init__(self, allowed: AllowedTerms, columns: Sequence[Column]) -> None:
        slopes = (c.slopes[0] for c in columns if isinstance(c, NumberColumn) and c.slopes)
        self._slopes = {slope.column: slope for slope in slopes if allowed.entry(slope)}

    def simpler(self, term: Term) -> list[Term]:
        """A joined rule's conditions, and the slope of each number that it cuts."""
        cut = map(own_column, parts(term))
        return [*parts(term), *(self._slopes[c] for c in cut if c in self._slopes)]

    def lacking(self, model: Sequence[JointTerm]) -> list[Term]:
        """An own effect for each joined column that has none."""
        held, joined = {own_column(entry.term) for entry in model}, joined_columns(model)
        return [self._slopes.get(column, joined[column]) for column in joined if column not in held]

    def borrowed(self, entries: Sequence[JointTerm], quadratic: Quadratic, price: Floats) -> Floats:
        """For each rule that cannot earn its price beside the simpler terms, what those save.

        One that does owes nothing, or a needless condition could pay by making it owe less. Only
        significant terms count: enough idle ones would explain any rule away.
        """
        members, owed = range(quadratic.members), np.zeros(len(entries))
        freedom = quadratic.lone_freedom()
        held = {entries[member].term for member in members}
        places = {e.term: at for at, e in enumerate(entries) if e.admission is Admission.PROVEN}
        for place, entry in enumerate(entries):
            simpler = [places[t] for t in self.simpler(entry.term) if t in places and t not in held]
            if not simpler:
                continue
            others = [member for member in members if member != place]
            adding = quadratic.outlook(others, simpler).adding
            useful = rounded(adding - _SIGNIFICANT * freedom[simpler]) > 0
            if simpler := list(compress(simpler, useful)):
                alone, beside = (
                    quadratic.saved([*model, place]) - quadratic.saved(model)
                    for model in (others, [*others, *simpler])
                )
                owed[place] = max(alone - beside, 0) if rounded(beside - price[place]) < 0 else 0
        return owed
