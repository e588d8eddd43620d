"""The checks of codings and units under noise, from each site's own noisy counts.

A site cannot give a verdict here, since one row could turn it. The coordinator compares the sites
in pairs, and asks of each difference that noise would seldom make it in a whole study.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from arguendo_coordinator.description import checks, differences
from arguendo_coordinator.description.noisy_numbers import with_points
from arguendo_coordinator.description.terms import column_terms
from arguendo_coordinator.runs.federation import Federation
from arguendo_core import text
from arguendo_core.arrays import Floats
from arguendo_core.data.response import tabulated_schema
from arguendo_core.data.schema import Kind
from arguendo_core.messages.description import CODES, EXPECTED_ROWS, CheckTable, in_other_units
from arguendo_core.messages.queries import Binning
from arguendo_core.messages.statistics import Sums
from arguendo_core.model.training import ColumnSummary
from arguendo_core.rules.wording import ordered_categories
from arguendo_core.statistics.look import Grid, Look
from arguendo_core.statistics.mechanism import Mechanism

# The checks spend enough for an average site's rows to be the first of these times its noise, and
# are not made if they cannot reach the second.
_WANTED_NOISES, _LEAST_NOISES = 60, 10
# A difference must be so many standard errors, which chance gives once in 100,000 times.
_ERRORS = 4.3
_NONE = 2.5  # a count within so many times its noise may be 0
_MISSING_CODES = (-9999, -999, -99, -9, 99, 999, 9999, 99999)
_EDGES = with_points(Grid().edges, (*CODES, *_MISSING_CODES))
_CELL_ERROR = 0.2  # what the cells' width can add to a gap between mean logarithms
# Two codes may be swapped if their shares are so far apart, and mirror each other.
_SWAPPED_GAP = 0.45


@dataclass(frozen=True, eq=False)
class _Counts:
    """One column at one site: its values' `cells`, each with so much `noise`."""

    cells: Floats
    missing: float
    rows: float
    noise: float
    numeric: bool

    @property
    def known(self) -> float:
        return max(self.rows - self.missing, 1)

    @cached_property
    def look(self) -> Look:
        """At a number, without the usual codes for a missing one."""
        coded = np.isin([*_EDGES, math.inf], _MISSING_CODES)
        rows = self.known - self.cells[coded & (self.cells > _ERRORS * self.noise)].sum()
        return Look(_EDGES, np.where(coded, 0, self.cells), self.noise, rows)

    @cached_property
    def logs(self) -> tuple[float, float] | None:
        """The mean and the variance of the logarithms of a measurement's sizes."""
        if not self.numeric or not self.look.found or self.codes is not None:
            return None
        weights = np.where(_EDGES[1:] == 0, 0, self.look.seen)
        if weights.sum() < max(2 * _ERRORS * self.noise, EXPECTED_ROWS):
            return None
        logs = np.log(np.abs(self.look.middles).clip(1e-300))
        mean = float(np.average(logs, weights=weights))
        return mean, float(np.average((logs - mean) ** 2, weights=weights))

    @cached_property
    def codes(self) -> Floats | None:
        """The counts of its categories, or of its small whole numbers if it shows no others."""
        if not self.numeric:
            return self.cells
        if len(self.look.codes):
            return np.asarray(self.cells[np.searchsorted(_EDGES, CODES)])
        return None

    def error(self, count: float, rows: float) -> float:
        """The standard error of a count's share of the rows, by chance and by noise."""
        share = min(max(count / rows, 0), 1)
        return math.sqrt(share * (1 - share) / rows + 2 * (self.noise / rows) ** 2)


def _only_at(one: _Counts, other: _Counts) -> bool:
    """Whether one site has a code, and the other lacks it though it would have many such rows."""
    if one.codes is None or other.codes is None:
        return False
    scale = other.known / one.known
    least = max(_ERRORS * math.hypot(one.noise * scale, other.noise), EXPECTED_ROWS)
    lacked = other.codes < _NONE * other.noise + 0.5
    return bool((lacked & (one.codes * scale - other.codes > least)).any())


def _recoded(one: _Counts, other: _Counts) -> bool:
    return _only_at(one, other) and _only_at(other, one)


def _empty(one: _Counts, other: _Counts) -> bool:
    gap = other.known / other.rows - one.known / one.rows
    error = math.hypot(*(site.error(site.missing, site.rows) for site in (one, other)))
    return one.known < 2 * _NONE * one.noise + 1.5 and gap > max(_ERRORS * error, 0.25)


def _rescaled(one: _Counts, other: _Counts) -> bool:
    if not (one.logs and other.logs):
        return False
    within = (one.logs[1] + other.logs[1]) / 2
    chance = 2 * math.sqrt(within / min(one.known, other.known)) + _CELL_ERROR
    return in_other_units(abs(one.logs[0] - other.logs[0]) - chance, within)


def _swapped(one: _Counts, other: _Counts) -> bool:
    if one.codes is None or other.codes is None or len(one.codes) < 2:
        return False
    two = np.argsort(one.codes + other.codes)[-2:]
    shares = np.array([one.codes[two] / one.known, other.codes[two] / other.known])
    error = math.hypot(*(site.error(site.known / 2, site.known) for site in (one, other)))
    far = np.abs(shares[0] - shares[1]).min() > max(_SWAPPED_GAP + error, _ERRORS * error)
    mirrored = np.abs(shares[0] - shares[1, ::-1]).max() < 2 * error
    return bool(far and mirrored and shares.sum(axis=1).min() > 1 - 3 * error)


def _camps(
    sites: Mapping[str, _Counts], unlike: Callable[[_Counts, _Counts], bool]
) -> tuple[list[str], list[str]] | None:
    """The sites that are like the oddest one, and those that they are unlike."""
    against = {a: [b for b in sites if a != b and unlike(sites[a], sites[b])] for a in sites}
    others = max(against.values(), key=len, default=[])
    odd = [site for site in sites if site not in others and set(against[site]) & set(others)]
    return (odd, others) if others else None


def _between_sites(name: str, sites: Mapping[str, _Counts], target: bool) -> Iterator[str]:
    if camps := _camps(sites, _empty):
        yield (
            f"Column {name!r} has next to no values at {text.listed(camps[0])}, though it has at "
            f"{text.listed(camps[1])}. If it is written in another way there, which counts as "
            "missing, recode it or give aliases in a study schema."
        )
    if camps := _camps(sites, _rescaled):
        sizes = [sites[camp[0]].logs or () for camp in camps]
        yield checks.other_units(name, sizes[0] > sizes[1], *map(text.listed, camps))
    elif camps := _camps(sites, _recoded):
        yield checks.other_coding(name, target, *camps)
    elif camps := _camps(sites, _swapped):
        yield (
            f"The two values of {name!r} may be swapped: the common one at "
            f"{text.listed(camps[0])} is just as rare at {text.listed(camps[1])}. Recode it at the "
            "sites, unless their cases really differ so much."
        )


def _missing_codes(counts: _Counts) -> Iterator[int]:
    """The usual codes that many rows have, beyond the other values or with another sign."""
    if not counts.look.found:
        return
    (low, high), least = counts.look.limits, counts.look.quantiles(0)
    for code in _MISSING_CODES:
        apart = not low <= code <= high or code < -1 <= least
        if apart and counts.cells[np.searchsorted(_EDGES, code)] > _ERRORS * counts.noise + 0.5:
            yield code


def _pooled(sites: Sequence[_Counts]) -> _Counts:
    return _Counts(
        np.sum([site.cells for site in sites], axis=0),
        sum(site.missing for site in sites),
        sum(site.rows for site in sites),
        math.hypot(*(site.noise for site in sites)),
        sites[0].numeric,
    )


def _of_a_number(
    name: str, sites: Mapping[str, _Counts], trained: Sequence[ColumnSummary]
) -> Iterator[str]:
    pooled = _pooled(list(sites.values()))
    where = {site: found for site, own in sites.items() if (found := [*_missing_codes(own)])}
    if codes := {*_missing_codes(pooled)}.union(*where.values()):
        yield (
            f"Column {name!r} has many values of {text.listed(map(str, sorted(codes)))}"
            f"{f' at {text.listed(where)}' if where else ''}, far from the rest. If that stands "
            "for a missing value, list it under missing in a study schema."
        )
    if pooled.logs:
        yield from checks.against_training({name: pooled.logs[0]}, trained)


def _differences(
    name: str, sites: Mapping[str, _Counts], levels: Sequence[str]
) -> differences.Gap | None:
    """The widest gap in the share of a level, or of the missing values."""
    noise = max(site.noise for site in sites.values())
    shares = {"missing": {site: (own.missing, own.rows) for site, own in sites.items()}}
    for at, level in enumerate(levels):
        shares[repr(level)] = {site: (own.cells[at], own.known) for site, own in sites.items()}
    gaps = (
        differences.shares(f"The share of {name!r} that is {level}", counts, noise)
        for level, counts in shares.items()
    )
    return max(filter(None, gaps), default=None)


def check(
    federation: Federation,
    most: float,
    trained: Sequence[ColumnSummary] = (),
    labels: Mapping[str, Sequence[str]] | None = None,
) -> list[differences.Gap | None]:
    """Spend at `most` this share of the budget on warnings, which go to the federation.

    Gives how the sites differ: in the outcome, and then in each column, by its levels' `labels`.
    """
    schema = tabulated_schema(federation.schema, federation.spec.response)
    budget, size = federation.mechanism, federation.rows / len(federation.sites)
    own = Mechanism(budget.rho)  # a site's own figures have the whole noise
    share = min(own.share_for(size / _WANTED_NOISES, 1 + len(schema.columns)), most)
    share = max(share, most / 4)
    if size < _LEAST_NOISES * own.noise(share, 1 + len(schema.columns)):
        federation.notes.append(
            "Codings and units were not checked: with so few rows at a site, noise would hide "
            "any fault. A higher --epsilon, fewer columns or --exact would allow it."
        )
        return []
    names = [column.name for column in schema.columns]
    numeric = [
        column.name
        for column in schema.columns
        if column.kind is Kind.NUMBER and not ordered_categories(column, schema)
    ]
    levels = [
        Binning(terms.column, tuple(_EDGES.tolist())) if terms.column in numeric else terms
        for terms in column_terms(replace(federation, schema=schema), names)
    ]
    totals = federation.total(CheckTable(tuple(levels), budget.spend(share)), Sums)
    *ends, width = np.cumsum([len(schema.classes), *(binning.size for binning in levels)]).tolist()
    columns: dict[str, dict[str, _Counts]] = {name: {} for name in (schema.target, *names)}
    for site, counts in totals.by_site("own counts", width).items():
        classes, *blocks = np.split(counts, ends)
        rows, noise = max(float(classes.sum()), 1), totals.noise("own counts", site)
        columns[schema.target][site] = _Counts(classes, 0, rows, noise, False)
        for name, block in zip(names, blocks, strict=True):
            columns[name][site] = _Counts(block[:-1], block[-1], rows, noise, name in numeric)
    silent = [site for site in federation.sites if site not in columns[schema.target]]
    if silent:
        federation.notes.append(
            f"Codings and units were not checked at {text.listed(silent)}, where "
            "policy.own_figures is false."
        )
    if len(silent) == len(federation.sites):
        return []
    federation.notes.append(
        "Codings and units were checked from each site's noisy counts, in which a fault of a few "
        "rows does not show. The checks for repeated rows and suspect columns need --exact."
    )
    target_known = checks.classes_differ(schema.target, federation.classes)
    for name, sites in columns.items():
        if name != schema.target or not target_known:
            federation.warnings += _between_sites(name, sites, name == schema.target)
        federation.warnings += _of_a_number(name, sites, trained) if name in numeric else ()
    named = {schema.target: schema.classes} | dict(labels or {})
    return [_differences(name, sites, named.get(name, ())) for name, sites in columns.items()]
