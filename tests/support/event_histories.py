"""Made-up follow-up with late entry, start and stop rows, and competing events."""

import numpy as np
import pandas as pd

import arguendo
from support.cohorts import dealt

TIME = {"outcome": "time", "target": "time", "event": "event"}
NAMED = {"include": ["x", "z"], "search": False}
EFFECTS = {"x": 0.5, "z": -0.4}
# By cause: the hazard where x and z are 0, and their log hazard ratios.
CAUSES = {
    "relapse": (1 / 1500, 0.5, -0.4),
    "death": (1 / 2500, -0.3, 0.5),
    "moved": (1 / 9000, 0, 0),
}
CODEBOOK = {
    "columns": {"x": {"type": "number", "range": [-4, 4]}, "z": {"type": "number", "range": [0, 1]}}
}


def _rows(rng, rows):
    x, z = rng.normal(size=rows).round(2), rng.integers(0, 2, rows)
    return pd.DataFrame({"x": x, "z": z}), np.exp(EFFECTS["x"] * x + EFFECTS["z"] * z)


def by_age(rows, seed=0):
    """Gompertz's hazard. Five rows enter young, and one of those dies while few are at risk."""
    rng = np.random.default_rng(seed)
    table, ratios = _rows(rng, rows)
    entry = np.r_[rng.uniform(18, 30, 5), rng.uniform(45, 80, rows - 5)]
    death = np.log(np.exp(0.08 * entry) + 0.08 * rng.exponential(size=rows) * 8000 / ratios) / 0.08
    end = entry + rng.uniform(5, 15, rows)
    death[0] = entry[0] + 4
    return table.assign(entry=entry, time=np.minimum(death, end), event=(death < end) * 1)


def start_stop(people, seed=0):
    """`z` turns from 0 to 1 on a day of each person's own."""
    rng = np.random.default_rng(seed)
    table = _rows(rng, people)[0].assign(who=np.arange(people))
    switch, last = rng.integers(1, 1500, people), rng.integers(100, 2000, people)
    due = 1500 * rng.exponential(size=people) / np.exp(EFFECTS["x"] * table.x)
    death = np.ceil(np.where(due < switch, due, switch + (due - switch) / np.exp(EFFECTS["z"])))
    end, died = np.minimum(death, last), (death <= last) * 1
    before = table.assign(z=0, entry=0, time=np.minimum(end, switch), event=died * (end <= switch))
    after = table.assign(z=1, entry=switch, time=end, event=died)[end > switch]
    return pd.concat([before, after], ignore_index=True)


def aged(rows, seed=0):
    """On the scale of age, where `x` goes closely with the age at entry."""
    rng = np.random.default_rng(seed)
    table, entry = _rows(rng, rows)[0], rng.uniform(45, 80, rows)
    table["x"] = (0.09 * (entry - 62) + 0.44 * table.x).round(2)
    ratios = np.exp(EFFECTS["x"] * table.x + EFFECTS["z"] * table.z)
    death = np.log(np.exp(0.08 * entry) + 0.08 * rng.exponential(size=rows) * 8000 / ratios) / 0.08
    end = entry + rng.uniform(5, 15, rows)
    return table.assign(entry=entry, time=np.minimum(death, end), event=(death < end) * 1)


def fading(rows, seed=0, late=EFFECTS["z"]):
    """After day 500 the log hazard ratio of `z` is the `late` one."""
    rng = np.random.default_rng(seed)
    table, ratios = _rows(rng, rows)
    due, last = 1000 * rng.exponential(size=rows) / ratios, rng.integers(300, 3000, rows)
    change = np.exp((late - EFFECTS["z"]) * table.z)
    death = np.ceil(np.where(due < 500, due, 500 + (due - 500) / change))
    return table.assign(time=np.minimum(death, last), event=(death <= last) * 1)


def _hazards(table):
    return np.array([h * np.exp(a * table.x + b * table.z) for h, a, b in CAUSES.values()])


def competing(rows, seed=0):
    rng = np.random.default_rng(seed)
    table, last = _rows(rng, rows)[0], rng.integers(200, 3000, rows)
    times = np.ceil(rng.exponential(size=(len(CAUSES), rows)) / _hazards(table))
    first = np.array([*CAUSES])[times.argmin(axis=0)]
    event = np.where(times.min(axis=0) <= last, first, "censored")
    return table.assign(time=np.minimum(times.min(axis=0), last), event=event)


def true_incidence(table, cause, time):
    hazards = _hazards(table)
    return hazards[[*CAUSES].index(cause)] / hazards.sum(0) * -np.expm1(-time * hazards.sum(0))


def sites_of(table):
    """Three sites. A person's rows stay together."""
    if "who" in table:
        return [table[table.who % 3 == site] for site in range(3)]
    return dealt(table, 3)


def learned(table, **settings):
    late = {"entry": "entry"} if "entry" in table else {}
    whose = {"person": "who"} if "who" in table else {}
    named = {} if "formula" in settings else {"guidance": NAMED}
    return arguendo.learn(sites_of(table), **TIME | late | whose | named | settings)


def weights_of(model):
    """2 × column: the weights of the linear terms, and their standard errors."""
    return np.array([(term.weights[0], term.errors[0]) for term in model.linear]).T
