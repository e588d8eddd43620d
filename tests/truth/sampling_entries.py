"""Fits to rows that are not a plain sample: repeated visits, sampling weights, and periods."""

import zlib
from dataclasses import dataclass

import numpy as np
import pandas as pd

import arguendo
from arguendo_core.settings.spec import DEFAULT_MIN_GROUP
from truth.entries import Agrees, Estimated, Trial, entry, no_estimate
from truth.fit_entries import WEIGHTS, Z, true_weights
from truth.fits import Fitted
from truth.shapes import matching

no_estimate("a factor that follows from the numbers of people and terms", "Sampling.widened")
no_estimate("a setting that the run chose", "PrivacyBound.periods", "Privacy.periods")


def visits(shape, rng, sizes):
    """One to five visits each. Most repeat the first one's outcome, so every row has the law."""
    first = shape.rows(rng, sizes)
    table = first.assign(who=first.groupby("site").cumcount())
    table = table.loc[table.index.repeat(rng.integers(1, 6, len(table)))].reset_index(drop=True)
    fresh = table.assign(**shape.law.draw(rng, shape.score(table)))
    return table.where(pd.Series(rng.random(len(table)) < 0.7), fresh, axis=0)


def few_visits(shape, rng, sizes):
    return visits(shape, rng, (12, 10, 8))


def surveyed(shape, rng, sizes):
    """Half of the treated are sampled, and a quarter as many of those with a low outcome."""
    table = shape.rows(rng, [2 * size for size in sizes])
    low = table.y.rank(method="dense") <= table.y.rank(method="dense").quantile(0.4)
    chance = np.where(table.treated == "yes", 0.5, 1) * np.where(low, 0.25, 1)
    return table.assign(w=1 / chance)[rng.random(len(table)) < chance]


def periods(shape, rng, sizes):
    """Treatment starts after a wait, so only those who live that long have a second row."""
    people = shape.rows(rng, sizes).assign(treated="no", entry=0.0)
    people["who"], size = people.groupby("site").cumcount(), len(people)
    waits, ends = rng.exponential(600, size), rng.uniform(500, 2500, size)

    def followed(rows, until):
        death = rows.entry + rng.exponential(1200 / np.exp(shape.score(rows)))
        return rows.assign(y=np.minimum(death, until), died=(death < until) * 1)

    before = followed(people, np.minimum(waits, ends))
    after = followed(people.assign(treated="yes", entry=waits), ends)
    return pd.concat([before, after[(before.died == 0) & (waits < ends)]], ignore_index=True)


@dataclass
class Sampled(Fitted):
    table: pd.DataFrame


def sampling(rows, epsilon=None):
    def run(study):
        shape, seed = study.shape, [zlib.crc32(study.name.encode()), study.number]
        table = rows(shape, np.random.default_rng(seed), shape.sizes)
        options = {"person": "who", "weights": "w", "entry": "entry"}
        result = arguendo.learn(
            {site: own.drop(columns="site") for site, own in table.groupby("site")},
            **shape.settings,
            **{option: column for option, column in options.items() if column in table},
            guidance={"include": list(shape.effects), "search": False},
            epsilon=epsilon,
            schema=shape.codebook if epsilon else None,
        )
        return Sampled(study, result, False, bool(epsilon), DEFAULT_MIN_GROUP, table)

    return run


_PLAIN, _LARGE = matching("*/plain"), matching("*/large", but=["classes/*"])
EXACT = [
    Trial("repeated visits", sampling(visits), _PLAIN, 20, {"classes/plain": 1}),
    Trial("visits of 30 people", sampling(few_visits), ["number/plain", "count/plain"], 40, {}),
    Trial("sampling weights", sampling(surveyed), _PLAIN, 20, {"count/plain": 2}),
    Trial("periods", sampling(periods), ["time/plain"], 20, {}),
]
NOISY = [
    Trial("noisy repeated visits", sampling(visits, 4), _LARGE, 10, {}),
    Trial("noisy sampling weights", sampling(surveyed, 4), _LARGE, 10, {}),
    Trial("noisy periods", sampling(periods, 4), ["time/large"], 20, {}),
]


@entry(*WEIGHTS, trials=[*EXACT, *NOISY])
def weights_hold_the_truth_however_the_rows_were_sampled(study, fit):
    for column, truth in true_weights(study.shape).items():
        weight, error = fit.weight(column)
        allowed = {"bias": 0.05 * abs(truth)}
        if fit.noisy:
            allowed = {"cautious": True, "optional": True, "bias": error or abs(truth)}
        bounds = () if error is None else (weight - Z * error, weight + Z * error)
        yield Estimated(column, weight, truth, *bounds, **allowed)


@entry("Sampling.people", trials=EXACT)
def people_are_counted_at_each_site(study, fit):
    table = fit.table
    people = len(table.groupby(["site", "who"])) if "who" in table else 0
    yield Agrees("people", fit.stored.sampling.people, people)
