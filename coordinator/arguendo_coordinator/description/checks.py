"""Warnings about faults in the sites' tables that would spoil a study without stopping it."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from arguendo_coordinator.runs.federation import Federation
from arguendo_core import text
from arguendo_core.arrays import Floats
from arguendo_core.data.response import tabulated_schema
from arguendo_core.data.schema import Kind
from arguendo_core.messages.description import BUCKETS, CheckTable, CompareColumns
from arguendo_core.messages.statistics import Sums
from arguendo_core.model.training import ColumnSummary
from arguendo_core.statistics.totals import Totals

# A column is suspect from this AUC up, or if it leaves this share of the impurity at most.
_SUSPECT_AUC, _SUSPECT_IMPURITY = 0.98, 0.1
# The evidence that this needs: about so many rows outside the commonest class.
_LEAST_EVENTS = 10
# Repeats matter from this share of the rows up, if they are so many times what chance gives.
_REPEATED_SHARE, _TIMES_CHANCE = 0.05, 3
_IGNORE = 'set type = "ignore" for it in a study schema'


def check(federation: Federation, trained_on: Sequence[ColumnSummary] = ()) -> list[str]:
    """The warnings, from two questions. None is about fewer rows than a group.

    `trained_on` are the columns as a given model was learned from them.
    """
    least = federation.min_group
    if federation.rows + federation.rows_held_out < least:
        return []
    schema = tabulated_schema(federation.schema, federation.spec.response)
    names = [schema.target, *(column.name for column in schema.columns)]
    totals = federation.total(CheckTable(), Sums)
    # The sites are shown these figures, so those of small groups go first.
    values, sizes = totals.whole("values", len(names), BUCKETS), totals.real("sizes", len(names), 4)
    values[values < least] = 0
    sizes[sizes[:, 0] < least] = 0
    rows, sums, squares, within = sizes.T
    means = sums / rows.clip(1)
    measured = np.array([False, *(c.kind is Kind.NUMBER for c in schema.columns)]) & (rows > 0)
    typical = {names[at]: means[at] for at in np.flatnonzero(measured)}
    warnings = list(against_training(typical, trained_on))
    if len(federation.sites) > 1:
        site_names = _site_names(totals, names, federation)
        # A camp of sites speaks up against one of half its size, which must be a group too.
        comparable = measured & (values[:, -1] > 0) & (rows >= 3 * least)
        between = np.where(comparable, (squares - within) / rows.clip(1) - means**2, 0)
        summary = np.round([means, within / rows.clip(1), between], 6)
        question = CompareColumns(values.ravel(), summary[0], summary[1], summary[2], least)
        compared = federation.total(question, Sums)
        warnings += _unlike(compared, names, site_names, federation)
        warnings += [
            f"Column {name!r} has one value at each site, so it only names the site. A rule on it "
            f"says nothing at a new site: {_IGNORE}."
            for name in site_names
        ]
    repeats = list(_repeats(totals, federation))
    suspects = _suspects(totals, names, federation.schema.target, bool(repeats))
    # Different people often agree in the few columns of a formula or a model.
    return [*warnings, *suspects, *(repeats if federation.spec.takes_every_column else ())]


def classes_differ(target: str, classes: Mapping[str, Sequence[str]]) -> list[str]:
    """Sites that each have two classes, but not the same two. It needs no question."""
    camps: dict[tuple[str, ...], list[str]] = {}
    for site, own in classes.items():
        camps.setdefault(tuple(sorted(map(text.key, own))), []).append(site)
    pairs = {own: sites for own, sites in camps.items() if len(own) > 1}
    if len(pairs) < 2 or max(map(len, pairs)) > 2:
        return []
    codings = "; ".join(
        f"{' and '.join(map(repr, classes[sites[0]]))} at {text.listed(sites)}"
        for sites in list(pairs.values())[:4]
    )
    return [
        f"The sites may code the target {target!r} differently: it is {codings}. If these are the "
        "same outcomes, recode them at the sites, or give aliases in a study schema."
    ]


def _site_names(totals: Totals, names: Sequence[str], federation: Federation) -> list[str]:
    if federation.rows < 3 * len(federation.sites):
        return []
    filled, varying, tags, squares = totals.whole("constant", len(names), 4).T
    known = totals.whole("values", len(names), BUCKETS).sum(axis=1)
    differ = (filled > 1) & (varying == 0) & (filled * squares != tags**2)
    differ &= known >= federation.min_group
    return [name for name, found in zip(names[1:], differ[1:], strict=True) if found]


def _unlike(
    totals: Totals, names: Sequence[str], known: Sequence[str], federation: Federation
) -> Iterator[str]:
    codings, verdicts = totals.whole("codings", -1, 3, BUCKETS), totals.whole("verdicts", -1, 3)
    own = totals.by_site("own verdicts", len(names), 3)
    target_known = bool(classes_differ(names[0], federation.classes))

    def sites(column: int, verdict: int) -> str:
        named = [site for site, said in own.items() if said[column, verdict]]
        if (unnamed := int(verdicts[column, verdict]) - len(named)) > 0:
            named.append(text.count(unnamed, "unnamed site"))
        return text.listed(named)

    def rest_of(column: int, verdict: int) -> str:
        rest = [site for site in federation.sites if site in own and not own[site][column, verdict]]
        return text.listed(rest) if len(own) == len(federation.sites) and rest else "other sites"

    for at, name in enumerate(names):
        lacked, held, alone = codings[at] > 0
        if name in known or (at == 0 and target_known):
            continue
        if verdicts[at, :2].any():
            side = int(verdicts[at, 1] > 0)
            rest = sites(at, 0) if verdicts[at, :2].all() else rest_of(at, side)
            yield other_units(name, bool(side), sites(at, side), rest)
        elif alone.any() or (lacked & held).sum() > 1:
            camps = [[s for s in own if own[s][at, 2] == tag] for tag in range(1, BUCKETS + 1)]
            fewest = min(filter(None, camps), key=len, default=[])
            others = [site for site in federation.sites if site not in fewest]
            yield other_coding(name, at == 0, fewest, others)


def other_units(name: str, larger: bool, sites: str, others: str) -> str:
    return (
        f"Column {name!r} may be in different units: its values are far "
        f"{'larger' if larger else 'smaller'} at {sites} than at {others}. Convert it at the "
        "sites, unless their cases really differ so much."
    )


def other_coding(name: str, target: bool, sites: Sequence[str], others: Sequence[str]) -> str:
    between = f"{text.listed(sites)} than at {text.listed(others)}" if sites else ""
    return (
        f"The sites may code {'the target' if target else 'column'} {name!r} differently: it "
        f"has other values at {between or 'some than at the rest'}. If they mean the same, "
        "recode them at the sites, or give aliases in a study schema."
    )


def against_training(means: Mapping[str, float], trained: Sequence[ColumnSummary]) -> Iterator[str]:
    for summary in trained:
        low, high = summary.low, summary.high
        if summary.column in means and low is not None and high is not None and low >= 0:
            typical = math.exp(means[summary.column])
            if not low / 1.4 <= typical <= max(high, 1) * 1.4:
                yield (
                    f"Column {summary.column!r} may be in other units than in training: it is "
                    f"about {typical:.3g} here, and lay between {low:g} and {high:g} there."
                )


def _suspects(totals: Totals, names: Sequence[str], target: str, repeated: bool) -> Iterator[str]:
    """Where rows are `repeated`, any column that tells them apart leaves no impurity.

    A `target` that is a time is among the columns, and is bound to tell of its event.
    """
    power: Floats = totals.real("power", len(names), 4)
    suspects = [
        repr(name)
        for name, (left, chance, weight, ranking) in zip(names[1:], power[1:], strict=True)
        if name != target
        if (not repeated and chance >= _LEAST_EVENTS and left <= _SUSPECT_IMPURITY * chance)
        or (weight >= _LEAST_EVENTS and max(ranking, weight - ranking) >= _SUSPECT_AUC * weight)
    ]
    if suspects:
        subject = "Each of the columns" if suspects[1:] else "Column"
        yield (
            f"{subject} {text.listed(suspects)} predicts {names[0]!r} almost perfectly on its own, "
            f"and may be the outcome in disguise. If it is not known beforehand, {_IGNORE}."
        )


def _repeats(totals: Totals, federation: Federation) -> Iterator[str]:
    repeats, chance = totals.whole("repeats", 2).tolist()
    rows = federation.rows + federation.rows_held_out
    if repeats >= max(federation.min_group, _REPEATED_SHARE * rows, _TIMES_CHANCE * chance):
        yield (
            f"{repeats:,} of {text.count(rows, 'row')} are repeated: they duplicate another row of "
            "their site in every column. If such rows are the same case, held-out and "
            "cross-validated scores flatter the model, and intervals are too narrow. Keep one each."
        )
