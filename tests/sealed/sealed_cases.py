"""Generated tables whose true rules are known, and runs of `sealed` on them."""

import numpy as np
import pandas as pd

from arguendo.launch.local import run_in_process
from arguendo_core.data.site_data import Prepared
from arguendo_core.reading import load
from arguendo_core.settings.spec import RunSpec
from arguendo_learners.sealed.alone import total_of
from arguendo_learners.sealed.search.learning import learn
from arguendo_learners.sealed.search.sites import Opening
from arguendo_learners.sealed.site.answers import SiteAnswers

WARDS = ["east", "north", "south", "west", "annex"]


def patients(rows, seed=0):
    """`class` is "ill" with the probability in `risk`, which two rules decide."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": rng.integers(20, 90, rows),
            "dose": rng.normal(size=rows),
            "noise": np.where(rng.random(rows) < 0.1, np.nan, rng.random(rows)),
            "smoker": rng.choice(["no", "yes"], rows),
            "ward": rng.choice(WARDS, rows, p=[0.3, 0.3, 0.2, 0.19, 0.01]),
        }
    )
    odds = -2 + 3 * ((frame.age > 60) & (frame.smoker == "yes"))
    odds += 2.5 * (frame.ward.isin(["east", "west"]) & (frame.dose > 0))
    risk = 1 / (1 + np.exp(-odds.to_numpy()))
    return frame.assign(**{"class": np.where(rng.random(rows) < risk, "ill", "well")}), risk


def deal(frame, owners):
    """The schema, and each site's examples. `owners` is a number of sites, or each row's site."""
    schema, examples = load(frame, "class")
    owners = np.arange(len(frame)) % owners if np.isscalar(owners) else np.asarray(owners)
    return schema, {f"s{s}": examples.take(np.flatnonzero(owners == s)) for s in np.unique(owners)}


def run(schema, sites, min_group=5, observer=None, **settings):
    data = {name: Prepared(schema, examples) for name, examples in sites.items()}
    spec = RunSpec(target="class", sites=tuple(sites), **settings)
    result = run_in_process(spec, data, min_group, observer=observer)
    return result.models["model.json"], result.metrics


def alone(frame, owners=1, **settings):
    """The search on the sites' plain sums: far quicker than a run, and with no minimum group."""
    schema, sites = deal(frame, owners)
    spec = RunSpec(target="class", sites=tuple(sites), **settings)
    return learn(opening(schema, sites, spec))


def opening(schema, sites, spec, min_group=1):
    rng, rows = np.random.default_rng(0), sum(rows.size for rows in sites.values())
    answers = (SiteAnswers(schema, own, spec, min_group, rng) for own in sites.values())
    return Opening(total_of(*answers), schema, spec, rows, min_group)


def with_odds(frame, log_odds, seed=0):
    """The frame, with a `class` that is "ill" at these log-odds."""
    ill = np.random.default_rng([seed, 1]).logistic(size=len(frame)) < log_odds
    return frame.assign(**{"class": np.where(ill, "ill", "well")})


def examples_of(frame):
    return load(frame, "class")[1]
