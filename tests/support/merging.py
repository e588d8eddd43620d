"""Base models and sites for the tests of merging."""

import numpy as np
from hypothesis import strategies as st

from arguendo.launch.local import run_in_process
from arguendo_coordinator.merging.extract import extract
from arguendo_coordinator.merging.table import BaseModel
from arguendo_core import bits
from arguendo_core.data.conditions import complement
from arguendo_core.data.site_data import Prepared
from arguendo_core.rules.rule import Conjunction, Rule
from arguendo_core.settings.spec import RunSpec
from support.tables import CLASSES, GRID, SCHEMA, conditions, examples_of, rules

UNCOVERED = -1


def base(*entries, learner="cart"):
    """A model from (conditions, class, counts in a, b and c)."""
    listed = tuple(Rule(Conjunction.of(tests), label) for tests, label, _ in entries)
    counts = np.array([counts for *_, counts in entries], dtype=float).reshape(-1, len(CLASSES))
    return BaseModel(listed, counts, learner)


def tables_of(*models, cap=10_000, schema=SCHEMA):
    return [found.table for found in extract(dict(enumerate(models)), schema, cap).values()]


def coverage(listed):
    """Rule × point of the grid, by the rules' own `covers`."""
    masks = [bits.to_mask(rule.body.covers(GRID), GRID.size) for rule in listed]
    return np.array(masks, dtype=bool).reshape(len(masks), GRID.size)


def answers(listed):
    """The class that the first matching rule gives to each point of the grid."""
    found = np.full(GRID.size, UNCOVERED)
    for rule, mask in reversed(list(zip(listed, coverage(listed), strict=True))):
        found[mask] = CLASSES.index(rule.label)
    return found


@st.composite
def _counted(draw, listed):
    counts = [draw(st.tuples(*[st.integers(0, 30)] * len(CLASSES))) for _ in listed]
    return BaseModel(tuple(listed), np.array(counts, dtype=float).reshape(-1, len(CLASSES)), "cart")


@st.composite
def _leaves(draw):
    bodies = [Conjunction()]
    for test in draw(st.lists(conditions, min_size=2, max_size=7)):
        body = bodies.pop(draw(st.integers(0, len(bodies) - 1)))
        children = (body & Conjunction((side,)) for side in (test, *complement(test)))
        bodies += [child for child in children if not child.impossible]
    return [Rule(body, draw(st.sampled_from(CLASSES))) for body in bodies]


# Trees cover the whole space. Loose rules overlap, leave gaps and have exceptions.
trees = _leaves().flatmap(_counted)
any_models = trees | st.lists(rules, max_size=5).flatmap(_counted)


def noisy_site(seed, size, flipped=False):
    """Rows whose class depends on all three columns, with gaps and one label in ten at random."""
    rng, rows = np.random.default_rng(seed), []
    for _ in range(size):
        colour = [None, "blue", "green", "red"][rng.integers(4)]
        x, y = rng.uniform(0, 4, 2).round(1).tolist()
        positive = (
            x > 2 or (colour == "red" and y > 1) if rng.random() > 0.1 else rng.random() > 0.5
        )
        rows.append((colour, x, None if rng.random() < 0.1 else y, "ab"[positive != flipped]))
    return rows


def merge_run(sites, learner="id3", min_group=5, observer=None, max_rules=30, **merge):
    """A run in memory over each site's (colour, x, y, class) rows."""
    spec = RunSpec(
        target="class",
        sites=tuple(sites),
        strategy="merge",
        learners=dict.fromkeys(sites, learner),
        max_rules=max_rules,
        merge=merge,
    )
    data = {name: Prepared(SCHEMA, examples_of(rows)) for name, rows in sites.items()}
    return run_in_process(spec, data, min_group, observer=observer)
