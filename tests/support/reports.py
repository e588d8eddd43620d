"""Output files of runs, ordinary and extreme, for the report's tests."""

import json
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

import arguendo
from arguendo.launch.local import run_in_process
from arguendo_core.data.conditions import Interval, Values
from arguendo_core.formats import model_file
from arguendo_core.model.model import Combination, RatedRule
from arguendo_core.reading import read
from arguendo_core.rules.rule import Conjunction, Rule
from arguendo_core.settings.spec import RunSpec

HOSTILE = {
    "column": "</td><script>window.pwned=1</script> \"é'",
    "value": "<img src=x onerror=window.pwned=1>",
    "other value": "=HYPERLINK(1)&amp; {{ 7*7 }}",
    "target": "</title><svg onload=window.pwned=1>",
    "class": '" onmouseover="window.pwned=1',
    "other class": "病気 مريض",
    "site": "<i onclick='x'>Ζυρίχη",
    "long site": "W" * 64,
}


def run(frames, target="outcome", min_group=5, **settings):
    spec = RunSpec(target=target, sites=tuple(frames), **settings)
    data = {name: read(frame) for name, frame in frames.items()}
    return run_in_process(spec, data, min_group).files()


def study(frames, analyses, **plan):
    """The files of a study whose analyses are given by name."""
    entries = [{"name": name, **settings} for name, settings in analyses.items()]
    plan = {"title": "Smoking", "target": "outcome", "analysis": entries} | plan
    return arguendo.study(plan, frames).files


def patients(rows, seed, noise=0.1):
    """Smokers over 50 are ill, but for the noise."""
    rng = np.random.default_rng(seed)
    age, smokes = rng.integers(20, 90, rows), rng.choice(["yes", "no"], rows)
    ill = ((age > 50) & (smokes == "yes")) ^ (rng.random(rows) < noise)
    return pd.DataFrame(
        {
            "age": age,
            "weight": rng.integers(50, 110, rows),
            "smokes": smokes,
            "outcome": np.where(ill, "ill", "well"),
        }
    )


@cache
def ordinary(strategy, holdout=0.25):
    frames = {name: patients(120, seed) for seed, name in enumerate(("east", "north", "south"))}
    return run(frames, strategy=strategy, holdout=holdout, rules_only=strategy == "sealed")


@cache
def hostile(strategy="radi"):
    def site(seed):
        frame = patients(80, seed, noise=0.03)
        frame["smokes"] = frame.smokes.map({"yes": HOSTILE["value"], "no": HOSTILE["other value"]})
        frame["outcome"] = frame.outcome.map(
            {"ill": HOSTILE["class"], "well": HOSTILE["other class"]}
        )
        frame["<u>empty</u>"] = np.nan  # gives a note that names it
        return frame.rename(columns={"smokes": HOSTILE["column"], "outcome": HOSTILE["target"]})

    frames = {HOSTILE["site"]: site(1), HOSTILE["long site"]: site(2)}
    return run(frames, HOSTILE["target"], strategy=strategy, holdout=0.25)


@cache
def hostile_study():
    """Markup in its title, a site's name and a criterion, which is also long and wide."""
    frames = {HOSTILE["site"]: patients(80, 1), HOSTILE["long site"]: patients(80, 2)}
    for frame in frames.values():
        frame["note"] = [HOSTILE["value"], *"abcd"] * 16
    criterion = f"note not in ('{HOSTILE['value']}', '{'病' * 60}', '{'m' * 90}')"
    analyses = {
        "rows": {"job": "describe"},
        "model": {"job": "formula", "formula": "age + smokes", "holdout": 0.4},
    }
    return study(frames, analyses, title=HOSTILE["target"], schema={"where": [criterion]})


@cache
def crowded():
    """32 sites and 19 classes. One site has a single class, and one too few rows to score."""
    rng = np.random.default_rng(0)

    def site(rows, classes=19):
        codes = rng.choice(rng.choice(classes, 3), rows)
        return pd.DataFrame({"dose": codes * 10, "outcome": [f"diagnosis {c:02}" for c in codes]})

    frames = {f"University Hospital {number:02}": site(60) for number in range(30)}
    frames |= {"One class": site(60, classes=1), "Tiny": site(6)}
    frames["University Hospital 00"] = pd.concat([site(6) for _ in range(60)])
    return run(frames, strategy="radi", holdout=0.3)


@cache
def without_rules():
    return with_rules(ordinary("union"), [])


def with_rules(files, rules, **changes):
    """The same run, as if it had learned these rules."""
    model = replace(model_file.loads(files["model.json"]), rules=tuple(rules), **changes)
    metrics = json.loads(files["metrics.json"]) | {
        "rules": len(rules),
        "single_row_rules": sum(rated.support == 1 for rated in rules),
    }
    return files | {
        "model.json": model_file.dumps(model),
        "metrics.json": json.dumps(metrics).encode(),
    }


@cache
def scorecard():
    """Weighted rules whose figures would sort wrongly as text. No site reported on the second."""
    figures = [(90, 9, 2.0), (0, 0, -0.5), (1200, 1200, 10.5), (100, 9, -1.25), (8, 6, 0.25)]
    rules = [
        RatedRule(Rule(Conjunction.of([Interval("age", n, 99)]), "ill"), rows, correct, (weight, 0))
        for n, (rows, correct, weight) in enumerate(figures)
    ]
    weighted = {"combination": Combination.WEIGHTED, "intercepts": (0, 1), "default": "well"}
    return with_rules(ordinary("union"), rules, **weighted)


@cache
def many_rules():
    """Rule n of 11,000 has a support of n, so the last has the most."""

    def rule(n):
        conditions = [
            Interval("age", n / 100, n / 100 + 1),
            Interval("weight", 50, 60 + n % 40, missing=True),
            Values("smokes", frozenset({"yes"})),
        ]
        return RatedRule(Rule(Conjunction.of(conditions), "ill"), n, n - n % 3 * (n // 4))

    return with_rules(ordinary("union"), [rule(n) for n in range(1, 11_001)])
