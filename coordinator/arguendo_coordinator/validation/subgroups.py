"""The subgroups in which a model is scored."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from math import floor, inf, log10

import numpy as np

from arguendo_coordinator.description.noisy_numbers import look_at
from arguendo_coordinator.description.terms import column_terms
from arguendo_coordinator.runs.federation import Federation
from arguendo_coordinator.runs.spelling import spelled
from arguendo_core import text
from arguendo_core.data.conditions import Condition, Interval, Values
from arguendo_core.data.schema import Kind
from arguendo_core.errors import InputError
from arguendo_core.messages.description import QUARTILES
from arguendo_core.rules.rule import Conjunction
from arguendo_core.rules.wording import describe_condition, ordered_categories
from arguendo_core.statistics.distribution import Distribution

MOST_SUBGROUPS = 30
# A number with more thresholds than this is divided at its quartiles.
_MOST_CUTS = 5
_LOOK = 0.2  # under noise: of what Table 1 spends on finding its numbers


def subgroups(federation: Federation) -> dict[str, Conjunction]:
    """The parts of the column that the run names, by their words. They are found before any
    learning, which they leave as it would be, but for the budget that they take."""
    if not (named := federation.spec.subgroups):
        return {}
    parts = _parts(replace(federation, marginals={}), named)
    if federation.mechanism is not federation.scoring and federation.mechanism.left < 1:
        federation.mechanism = federation.mechanism.part(1)
    return parts


def _parts(federation: Federation, named: str) -> dict[str, Conjunction]:
    schema = federation.schema
    key = schema.study.key(named)
    column = next((column for column in schema.columns if text.key(column.name) == key), None)
    if column is None:
        raise InputError(
            f"--subgroups names {named!r}, which is not among the study's columns: "
            f"{text.listed(map(repr, schema.by_name))}. Check its name, that every site offers it, "
            "and that no study schema ignores it."
        )
    (terms,) = column_terms(federation, [column.name])
    name, cuts = column.name, terms.thresholds
    if len(terms.categories) > MOST_SUBGROUPS:
        raise InputError(
            f"column {name!r} has {len(terms.categories)} categories, and the limit for subgroups "
            f"is {MOST_SUBGROUPS}. Join some with aliases in a study schema."
        )
    measured = column.kind is not Kind.CATEGORY and not ordered_categories(column, schema)
    if measured and federation.privacy:
        cuts = _noisy_cuts(federation, name)
    elif measured and len(cuts) > _MOST_CUTS:
        cuts = _quartiles(federation, name, cuts)
    if not (cuts or terms.categories):
        if not federation.privacy:
            raise InputError(
                f"column {name!r} does not divide the rows into groups. Choose another column for "
                "the subgroups."
            )
        federation.notes.append(
            f"There are no subgroups: noise hid how {name!r} divides the rows. Give its range or "
            "its categories in a study schema, or ask for --exact sums."
        )
        return {}
    parts: list[Condition]
    if column.kind is Kind.CATEGORY:
        schema = spelled(federation, {name: set(terms.categories)})
        parts = [Values(name, frozenset([category])) for category in terms.categories]
        parts.append(Values(name, frozenset(terms.categories), negated=True))
        parts.append(Values(name, frozenset(), missing=True))
    else:
        parts = [Interval(name, low, high) for low, high in pairwise((-inf, *cuts, inf))]
        parts.append(Interval(name, inf, -inf, missing=True))
    return {describe_condition(part, schema): Conjunction.of([part]) for part in parts}


def _quartiles(federation: Federation, name: str, cuts: Sequence[float]) -> tuple[float, ...]:
    """The thresholds that are nearest to dividing the rows in four."""
    found = federation.distributions([name])[name]
    assert isinstance(found, Distribution)
    shares = (found.values <= np.array(cuts)[:, None]) @ found.counts / found.counts.sum()
    nearest = {int(np.abs(shares - quarter / 4).argmin()) for quarter in (1, 2, 3)}
    return tuple(cuts[at] for at in sorted(nearest))


def _noisy_cuts(federation: Federation, name: str) -> tuple[float, ...]:
    """Between a few codes, or else round numbers near the quartiles of the rows or of the range."""
    look, quarters = look_at(federation, [name], _LOOK)[name], np.array(QUARTILES)
    if 0 < len(look.codes) <= _MOST_CUTS + 1:
        return tuple(look.codes[:-1].tolist())
    if look.found:
        cuts = look.quantiles(quarters)
    elif ends := federation.schema.study.column(name)[1].range:
        cuts = np.interp(quarters, (0, 1), ends)
    else:
        return ()
    digits = -floor(log10(np.ptp(cuts) / 4 or 1))
    return tuple(np.unique(cuts.round(digits)).tolist())
