"""The subgroups in which a model is scored."""

from collections.abc import Sequence
from itertools import pairwise
from math import inf

import numpy as np

from arguendo_coordinator.description.terms import column_terms
from arguendo_coordinator.runs.federation import Federation
from arguendo_coordinator.runs.spelling import spelled
from arguendo_core import text
from arguendo_core.data.conditions import Condition, Interval, Values
from arguendo_core.data.schema import Kind
from arguendo_core.errors import InputError
from arguendo_core.rules.rule import Conjunction
from arguendo_core.rules.wording import describe_condition, ordered_categories
from arguendo_core.statistics.distribution import Distribution

MOST_SUBGROUPS = 30
# A number with more thresholds than this is divided at its quartiles.
_MOST_CUTS = 5


def subgroups(federation: Federation) -> dict[str, Conjunction]:
    """The parts of the column that the run names, by their words."""
    schema, named = federation.schema, federation.spec.subgroups
    if not named:
        return {}
    key = text.key(schema.study.column(named)[0])
    column = next(column for column in schema.columns if text.key(column.name) == key)
    (terms,) = column_terms(federation, [column.name])
    name, cuts = column.name, terms.thresholds
    if len(terms.categories) > MOST_SUBGROUPS:
        raise InputError(
            f"column {name!r} has {len(terms.categories)} categories, and the limit for subgroups "
            f"is {MOST_SUBGROUPS}. Join some with aliases in a study schema."
        )
    if not (cuts or terms.categories):
        advice = "Under noise it needs a range or a list of categories in the study schema"
        raise InputError(
            f"column {name!r} does not divide the rows into groups. "
            f"{advice if federation.privacy else 'Choose another column for the subgroups'}."
        )
    parts: list[Condition]
    if column.kind is Kind.CATEGORY:
        schema = spelled(federation, {name: set(terms.categories)})
        parts = [Values(name, frozenset([category])) for category in terms.categories]
        parts.append(Values(name, frozenset(terms.categories), negated=True))
        parts.append(Values(name, frozenset(), missing=True))
    else:
        if len(cuts) > _MOST_CUTS and not ordered_categories(column, schema):
            cuts = _quartiles(federation, name, cuts)
        parts = [Interval(name, low, high) for low, high in pairwise((-inf, *cuts, inf))]
        parts.append(Interval(name, inf, -inf, missing=True))
    return {describe_condition(part, schema): Conjunction.of([part]) for part in parts}


def _quartiles(federation: Federation, name: str, cuts: Sequence[float]) -> tuple[float, ...]:
    """The thresholds that are nearest to dividing the rows, or under noise the range, in four."""
    shares = np.arange(1, len(cuts) + 1) / (len(cuts) + 1)
    if federation.mechanism.exact:
        found = federation.distributions([name])[name]
        assert isinstance(found, Distribution)
        shares = (found.values <= np.array(cuts)[:, None]) @ found.counts / found.counts.sum()
    nearest = {int(np.abs(shares - quarter / 4).argmin()) for quarter in (1, 2, 3)}
    return tuple(cuts[at] for at in sorted(nearest))
