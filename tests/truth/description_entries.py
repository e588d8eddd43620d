"""The figures of `describe`, against pandas on the pooled rows.

A study's own columns are tame, so each gets some awkward ones beside them.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

import arguendo
from support import group_oracles
from truth.entries import Agrees, Estimated, Trial, entry, no_estimate
from truth.shapes import matching

GROUP = 5
QUARTILES = {"lower quartile": 0.25, "median": 0.5, "upper quartile": 0.75}
# By column: how it is drawn, and the range that a codebook would give.
AWKWARD = {
    "skewed": (lambda rng, n: rng.lognormal(-1, 2, n), (0, 1e4)),
    "mostly zero": (lambda rng, n: rng.gamma(2, 3e5, n) * (rng.random(n) > 0.7), (0, 1e7)),
    "ties": (lambda rng, n: rng.poisson(9, n) * 2.5, (0, 100)),
    "gappy": (lambda rng, n: np.where(rng.random(n) < 0.3, np.nan, rng.normal(size=n)), (-6, 6)),
    "wild": (lambda rng, n: np.append(1e15, rng.normal(78, 14, n - 1).round(1)), (0, 200)),
    "tiny": (lambda rng, n: rng.gamma(3, 1e-19, n), (0, 3e-18)),
    "huge": (lambda rng, n: rng.gamma(3, 1e19, n), (0, 3e20)),
    "offset": (lambda rng, n: 1e9 + rng.normal(0, 0.01, n), (1e9 - 0.1, 1e9 + 0.1)),
}


class Described(NamedTuple):
    """`table` has the pooled rows, each with its `site`."""

    description: dict
    table: pd.DataFrame
    classes: str | None

    def cohorts(self):
        """Each one's name, figures and rows."""
        found = self.description
        yield "all", found["overall"], self.table
        for label, cohort in found["by_class"].items() if self.classes else ():
            yield label, cohort, self.table[self.table[self.classes] == label]
        for site, cohort in found["by_site"].items():
            yield site, cohort, self.table[self.table.site == site]


def described(study, declared=False, **noise):
    rng, shape = np.random.default_rng(study.number), study.shape
    table = pd.concat(own.assign(site=site) for site, own in study.sites.items())
    table = table.reset_index(drop=True)
    table = table.assign(**{name: draw(rng, len(table)) for name, (draw, _) in AWKWARD.items()})
    columns = shape.codebook["columns"] if noise else {}
    for name, (_, ends) in AWKWARD.items():
        columns[name] = {"type": "number"} | ({"range": ends} if declared else {})
    sites = {site: own.drop(columns="site") for site, own in table.groupby("site")}
    result = arguendo.describe(sites, **shape.settings, **noise, schema={"columns": columns})
    return Described(result.description, table, "y" if shape.outcome == "class" else None)


EXACT = Trial(
    "exact describe",
    described,
    matching("*/plain", "class/small", "class/uneven", "class/60-sites", "class/rare")
    + matching("number/wild", "time/wild"),
    draws=4,
    quick={"class/small": 1, "class/uneven": 1, "classes/plain": 1, "number/wild": 1},
)
NOISY = [
    Trial(
        f"noisy describe, {'with' if declared else 'without'} ranges",
        lambda study, declared=declared: described(study, declared, epsilon=4),
        matching("class/large", "class/plain"),
        draws=30,
        quick={"class/large": 3},
    )
    for declared in (True, False)
]


@entry(
    *("Cohort.rows", "Cohort.classes", "ColumnFigures.known", "ColumnFigures.missing"),
    *("ColumnFigures.levels", "ColumnFigures.other"),
    trials=[EXACT],
)
def counts(study, result):
    """Every count of the study is given. Any other may be withheld, and no small one is shown."""
    for name, cohort, rows in result.cohorts():
        gappy, treated = (cohort["columns"].get(column, {}) for column in ("gappy", "treated"))
        pairs = {
            "rows": (cohort["rows"], len(rows)),
            "known": (gappy.get("known"), rows.gappy.count()),
            "missing": (gappy.get("missing"), rows.gappy.isna().sum()),
            "treated": (treated.get("levels", {}).get("yes"), (rows.treated == "yes").sum()),
            "other": (treated.get("other"), 0),
        }
        for label, count in cohort["classes"].items() if result.classes else ():
            pairs[f"class {label}"] = count, (rows.y == label).sum()
        for label, (count, true) in pairs.items():
            if count is not None or name == "all":
                small = 0 < true < GROUP and label != "rows"
                yield Agrees(f"{name}: {label}", count, None if small else true)


@entry("RowFlow.read", "RowFlow.unlabelled", "RowFlow.used", "RowFlow.complete", trials=[EXACT])
def flow(study, result):
    size, complete = len(result.table), len(result.table.dropna())
    for step, true in {"read": size, "unlabelled": 0, "used": size, "complete": complete}.items():
        yield Agrees(f"rows {step}", result.description["flow"][step], true)


no_estimate("how far a figure was rounded", "ColumnFigures.step")


@entry("ColumnFigures.mean", "ColumnFigures.deviation", "ColumnFigures.quartiles", trials=[EXACT])
def summaries(study, result):
    """To five digits of the figure, or of the spread if that is less, unless it has a step."""
    for name, cohort, rows in result.cohorts():
        for column in [*AWKWARD, "age", *["y"] * (study.shape.outcome == "number")]:
            told, values = cohort["columns"].get(column, {}), rows[column].dropna()
            if told.get("mean") is None and name != "all":
                continue
            label, deviation = f"{name}: {column}", (values - values.median()).std()
            for word, true in {"mean": values.mean(), "deviation": deviation}.items():
                yield _to_digits(f"{label} {word}", told[word], true, deviation, told["step"] or 0)
            at_site = name in result.description["by_site"]
            nearest = rows[column].hasnans if at_site else told["missing"] is None
            true = values.quantile(
                [*QUARTILES.values()], "nearest" if nearest else "linear"
            ).tolist()
            if len(values) <= 4 * (GROUP - 1):  # no group lies beyond a quartile
                yield Agrees(f"{label} few", told["quartiles"] and told["quartiles"][1], None)
                continue
            for word, *pair in zip(QUARTILES, told["quartiles"], true, strict=True):
                yield _to_digits(f"{label} {word}", *pair, true[2] - true[0])


def _to_digits(label, value, oracle, spread, step=0):
    within = max(1e-5 * min(abs(oracle), spread), 1e-7 * spread, 1e-15 * abs(oracle))
    return Agrees(label, value, oracle, within + step / 2)


def _with_margin(label, value, margin, truth, **settings):
    """As a multiple of its margin from the truth, since the truth differs from draw to draw."""
    if value is None:
        return Estimated(label, None, 0, **settings)
    error = (value - truth) / margin if margin else float(value != truth) * 1e9
    return Estimated(label, error, 0, error - 1, error + 1, **settings)


@entry("Cohort.margin", trials=NOISY)
def noisy_counts(study, result):
    for name, cohort, rows in result.cohorts():
        margin, columns = cohort["margin"], cohort["columns"]
        treated, missing = columns["treated"]["levels"]["yes"], columns["gappy"]["missing"]
        yield _with_margin(f"{name}: rows", cohort["rows"], margin, len(rows), cautious=True)
        yield _with_margin(f"{name}: treated", treated, margin, (rows.treated == "yes").sum())
        yield _with_margin(f"{name}: missing", missing, margin, rows.gappy.isna().sum())


@entry("Margins.mean", "Margins.deviation", "Margins.quartiles", trials=NOISY)
def noisy_summaries(study, result):
    """Noise hides any one row, and so the figures of `wild` are those of the others."""
    loose = {"cautious": True, "optional": True, "bias": 0.5}
    for name, cohort, rows in result.cohorts():
        for column in [*AWKWARD, "age"]:
            told, values = cohort["columns"][column], rows[column].dropna()
            values = values[values < 1e15] if column == "wild" else values
            if not (margins := told["margins"]):
                continue
            label = f"{name}: {column}"
            for word, true in {"mean": values.mean(), "deviation": values.std()}.items():
                yield _with_margin(f"{label} {word}", told[word], margins[word], true, **loose)
            for at, (word, share) in enumerate(QUARTILES.items()):
                found = told["quartiles"][at], margins["quartiles"][at], values.quantile(share)
                yield _with_margin(f"{label} {word}", *found, **loose | {"bias": 1})


@entry("Margins.most_deviation", trials=NOISY)
def hidden_deviations(study, result):
    """Noise hides the far rows of `skewed` and `wild`, which are most of their deviations."""
    for name, cohort, rows in result.cohorts():
        for column in [*AWKWARD.keys() - {"skewed", "wild"}, "age"]:
            if most := (cohort["columns"][column]["margins"] or {}).get("most_deviation"):
                short = max(1 - most / rows[column].std(), 0)
                yield Agrees(f"{name}: {column} most deviation", short, 0, 0.25)


def _compared(result):
    """Each column's comparison, its rows by class, and the oracles for its kind."""
    for column in [*AWKWARD, "age", "treated"] if result.classes else ():
        oracles = group_oracles.mean_difference, group_oracles.welch
        if column == "treated":
            oracles = group_oracles.share_difference, group_oracles.pearson
        if not (told := result.description["comparisons"][column])["partial"]:
            yield column, told, group_oracles.by_group(result.table, column, "y"), *oracles


@entry("GroupComparison.difference", "GroupTest.p_value", trials=[EXACT])
def comparisons(study, result):
    """A rank test's bins hold a group or more, and so it is the nearer the more rows there are."""
    for column, told, groups, difference, test in _compared(result):
        if told["difference"] is not None:
            yield Agrees(f"{column} difference", told["difference"], difference(groups), 1e-3)
        if told["test"] and told["test"]["name"] not in ("fisher", "simulated"):
            yield Agrees(f"{column} p", told["test"]["p_value"], test(groups), 1e-3)
        if ranked := told["rank_test"]:
            found = stats.chi.isf(max(ranked["p_value"], 1e-300), len(groups) - 1)
            wanted = stats.kruskal(*groups).statistic ** 0.5
            yield Agrees(f"{column} rank statistic", found, wanted, 0.3)


@entry("GroupComparison.margin", trials=NOISY)
def noisy_differences(study, result):
    loose = {"cautious": True, "optional": True, "bias": 0.5}
    for column, told, groups, difference, _ in _compared(result):
        if column != "wild":
            found = told["difference"], told["margin"], difference(groups)
            yield _with_margin(f"{column} difference", *found, **loose)
