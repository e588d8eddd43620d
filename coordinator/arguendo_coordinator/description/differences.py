"""How the sites differ, beyond chance: findings to report, and no faults to mend."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from arguendo_core import text
from arguendo_core.data.schema import Column, Kind
from arguendo_core.formats.description import Description
from arguendo_core.model.event import event_class
from arguendo_core.rules.wording import describe_threshold

# A site stands out if it is so many standard errors from the study. Many are compared.
_ERRORS = 4
# A column is named if its sites lie so many deviations apart, and only the first few are.
_LEAST_GAP, _MOST_COLUMNS = 0.5, 8
# Whole percents would hide how the sites differ in a share under this.
_RARE = 0.1


class Gap(NamedTuple):
    deviations: float
    sentence: str


def between_sites(description: Description) -> list[str]:
    """The outcome first, and then the columns that differ most."""
    overall, sites = description.overall, description.by_site
    labels = list(overall.classes)
    if len(labels) == 2:
        labels = [labels[event_class(labels, [n or 0 for n in overall.classes.values()])]]
    outcome = [
        shares(
            f"The share of {description.target!r} that is {label!r}",
            {site: (own.classes[label], own.rows) for site, own in sites.items()},
        )
        for label in labels
    ]
    columns = [max(_of_column(description, name), default=None) for name in description.kinds]
    return widest(outcome, columns)


def widest(outcome: Sequence[Gap | None], columns: Sequence[Gap | None]) -> list[str]:
    wide = sorted((gap for gap in columns if gap and gap.deviations >= _LEAST_GAP), reverse=True)
    first = sorted(filter(None, outcome))[-1:]
    return [gap.sentence for gap in (*first, *wide[:_MOST_COLUMNS])]


def _of_column(description: Description, name: str) -> Iterator[Gap]:
    pooled, cohorts = description.overall.columns[name], description.by_site
    sites = {site: own.columns[name] for site, own in cohorts.items()}
    gaps = [
        shares(
            f"The share of {name!r} that is {level!r}",
            {site: (own.levels[level], own.known) for site, own in sites.items()},
        )
        for level in pooled.levels
    ]
    missing = {site: (own.missing, cohorts[site].rows) for site, own in sites.items()}
    gaps.append(shares(f"The share of {name!r} that is missing", missing))
    if pooled.deviation and not pooled.levels:
        step = max((own.step or 0 for own in sites.values()), default=0)
        written = partial(_written, Column(name, description.kinds[name]), pooled.deviation, step)
        means = {
            site: (own.mean, own.known or cohorts[site].rows or 0)
            for site, own in sites.items()
            if own.mean is not None
        }
        gaps.append(_gap(f"The mean of {name!r}", means, pooled.deviation, written))
    return filter(None, gaps)


def _written(column: Column, deviation: float, step: float, mean: float) -> str:
    if column.kind is Kind.DATE:
        return describe_threshold(round(mean), column)
    return text.rounded(mean, deviation, 10 * step)


def shares(
    subject: str, counts: Mapping[str, tuple[float | None, float | None]], noise: float = 0
) -> Gap | None:
    """From each site's count and rows. With `noise` on those, a share rests on fewer rows."""
    found = {
        site: (min(max(count / rows, 0), 1), rows)
        for site, (count, rows) in counts.items()
        if count is not None and rows
    }
    mean = _mean(found)
    variance = abs(mean * (1 - mean))
    if variance:
        found = {s: (p, n / (1 + 3 * noise**2 / n / variance)) for s, (p, n) in found.items()}
    about = "about " if noise else ""
    decimals = 1 if min(mean, 1 - mean) < _RARE else 0
    return _gap(
        subject, found, math.sqrt(variance), lambda share: about + text.percent(share, decimals)
    )


def _mean(sites: Mapping[str, tuple[float, float]]) -> float:
    return sum(value * rows for value, rows in sites.values()) / max(
        sum(rows for _, rows in sites.values()), 1
    )


def _gap(
    subject: str,
    sites: Mapping[str, tuple[float, float]],
    deviation: float,
    written: Callable[[float], str],
) -> Gap | None:
    """The two ends are the sites that are most surely low and high, and so not just tiny ones."""
    if len(sites) < 2 or not deviation:
        return None
    mean = _mean(sites)
    errors = {site: deviation / math.sqrt(max(rows, 1)) for site, (_, rows) in sites.items()}
    if all(abs(value - mean) < _ERRORS * errors[site] for site, (value, _) in sites.items()):
        return None
    low = min(sites, key=lambda site: sites[site][0] + 2 * errors[site])
    high = max(sites, key=lambda site: sites[site][0] - 2 * errors[site])
    (least, _), (most, _) = sites[low], sites[high]
    sentence = f"{subject} is {written(least)} at {low} and {written(most)} at {high}."
    return Gap((most - least) / deviation, sentence) if least < most else None
