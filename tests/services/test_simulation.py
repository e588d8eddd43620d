"""Seeded fault schedules. `make simulate` plays a thousand, and this file alone a sample.

To play one again, set ARGUENDO_SCHEDULES to its seed and the next, as in `417:418`.
"""

import json
import logging
import os
import re
import shutil
from collections import Counter
from contextlib import closing
from dataclasses import dataclass

import pytest

from arguendo.launch.formulas import parse_formula
from arguendo_agent.disclosure.ledger import Ledger, upkeep
from arguendo_agent.disclosure.policy import Policy
from arguendo_core.settings.spec import RunSpec
from support.runs import deal, planted
from support.simulation import RUN, World, schedule
from support.tables import examples_of

SEEDS = range(*map(int, os.environ.get("ARGUENDO_SCHEDULES", "0:20").split(":")))
ROWS = examples_of(planted(24, noise=0.05))
SMALL = {"max_rules": 1, "max_conditions": 1, "rules_only": True, "report": False}
DEBATE, DEBATING = {"strategy": "radi", "report": False}, {"allow_rows": True, "row_budget": 3}
FORMULA = {"formula": parse_formula("colour + x + log(y + 1)")[0]}
# The number of sites, the run's settings and the sites' policy.
STUDIES = {
    "masked": (2, SMALL, Policy(allow_exact=True, min_group=3)),
    # So few rows show their classes only through very little noise.
    "noisy": (2, {"max_rules": 1, "epsilon": 200, "report": False}, Policy(epsilon_budget=200)),
    "radi": (3, DEBATE, Policy(min_group=1, **DEBATING)),
    "relayed radi": (2, DEBATE, Policy(min_group=1, relay=True, **DEBATING)),
    "merge": (2, {"strategy": "merge", "report": False}, Policy(allow_exact=True, min_group=3)),
    # Their unadjusted fits travel in batches.
    "formula": (2, FORMULA, Policy(allow_exact=True, min_group=3)),
    "noisy formula": (2, FORMULA | {"epsilon": 2000}, Policy(epsilon_budget=2000)),
}
NAMED = r"sites? s0\d.* (stayed away|cannot write its ledger|cannot reach)|coordinator cannot use"


@dataclass
class Ending:
    world: World
    run: object
    files: dict
    # By site.
    entries: dict
    rho_held: dict


def play(folder, study, seed=0, faults=()):
    """Each play starts from the same ledgers, whose secrets decide the masks and the noise."""
    sites, settings, policy = STUDIES[study]
    data = deal(ROWS, sites)
    shutil.rmtree(folder / "play", ignore_errors=True)
    world = World(shutil.copytree(folder / "start", folder / "play"), data, policy, seed, faults)
    run, files = world.play(RunSpec(target="class", sites=tuple(data), **settings))
    ending = Ending(world, run, files, {}, {})
    for site in data:
        with closing(Ledger(upkeep.snapshot(world.folder / site, None).db)) as ledger:
            ending.entries[site] = ledger.entries(RUN)
            ending.rho_held[site] = 1e4 - ledger.rho_spent() - ledger.rho_left(1e4)
    return ending


def disclosures(entries):
    return {
        (e.step, e.recipient, e.kind, e.sha256, *e.rows, *e.exposed, e.rho)
        for e in entries
        if e.kind != "Refusal"
    }


def check(ending, calm):
    run, world = ending.run, ending.world
    assert {told.state for told in world.reported} == {run.state}
    if run.state == "done":
        assert ending.files["model.json"] == calm.files["model.json"]
    elif run.state != "cancelled":
        assert re.search(NAMED, world.reported[0].detail)
    for site, entries in ending.entries.items():
        recorded = {(e.step, e.recipient, e.kind, e.sha256) for e in entries}
        assert {kind for _, _, kind, _ in world.sites[site].sent - recorded} <= {"Usage", "Refusal"}
        assert disclosures(entries) <= disclosures(calm.entries[site])
        assert sum(e.rho for e in entries) <= sum(e.rho for e in calm.entries[site])
        if run.state == "done":
            metrics = json.loads(ending.files["metrics.json"])["sites"][site]
            assert metrics["bytes_sent"] == sum(e.bytes for e in entries)
            assert metrics["rules_sent"] == sum(e.rules for e in entries)
            assert metrics["rows_shared"] == len({row for e in entries for row in e.rows})
            assert metrics["rows_exposed"] == len({row for e in entries for row in e.exposed})
        assert ending.rho_held[site] == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("study", STUDIES)
def test_a_run_ends_as_if_undisturbed_or_fails_by_name_and_discloses_no_more(
    study, tmp_path, caplog
):
    caplog.set_level(logging.CRITICAL, "arguendo")
    for site in deal(ROWS, STUDIES[study][0]):
        with closing(Ledger(tmp_path / "start" / site)) as ledger:
            ledger.secret()
    calm = play(tmp_path, study)
    assert calm.run.state == "done", calm.run.detail
    assert json.loads(calm.files["metrics.json"])["privacy"]["masked"]
    assert all(any(e.rho for e in own) is ("noisy" in study) for own in calm.entries.values())
    assert "formula" not in study or any(e.kind == "Batch" for e in calm.entries["s00"])
    assert all(any(e.rows for e in own) is ("radi" in study) for own in calm.entries.values())
    outcomes = Counter()
    for seed in SEEDS:
        if list(STUDIES)[seed % len(STUDIES)] == study:
            faults = schedule(seed, calm.entries, calm.world.ticks)
            try:
                check(ending := play(tmp_path, study, seed, faults), calm)
            except Exception as error:
                error.add_note(f"Schedule {seed}: {faults}")
                raise
            outcomes[ending.run.state + " after a replay" * (ending.run.attempt > 1)] += 1
    print(f"\n{study}, {calm.world.ticks} ticks undisturbed: {dict(sorted(outcomes.items()))}")
    # Failing by name is allowed, but not as the answer to every fault.
    assert SEEDS.start or outcomes["done after a replay"] >= outcomes.total() // 4
