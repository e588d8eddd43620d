"""A row is charged once, in whichever order the database gives it."""

import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from arguendo.launch.local import MemoryNetwork, local_agent
from arguendo_agent.disclosure.policy import Policy
from arguendo_coordinator.runs.run import execute
from arguendo_core.data.study import Source
from arguendo_core.reading import Faults, read
from arguendo_core.settings.spec import RunSpec

ROWS = [("ab"[n % 2], None if n == 7 else n % 25, n / 4, "yn"[n > 19]) for n in range(40)]
UNORDERED = [
    {"query": "SELECT * FROM visits"},
    {"query": "SELECT * FROM visits ORDER BY ward"},
    {"query": "SELECT * FROM visits ORDER BY 1 DESC, class;"},
    {"query": "SELECT * FROM visits ORDER BY random()"},
    {"query": "SELECT * FROM visits -- ORDER BY dose"},
    {"query": "SELECT * FROM (SELECT * FROM visits ORDER BY ward) AS own"},
    {"table": "seen"},
]


def stored(folder, seed):
    """The same rows, in an order that depends on the seed."""
    rows = [ROWS[at] for at in np.random.default_rng(seed).permutation(len(ROWS))]
    with closing(sqlite3.connect(folder / f"{seed}.db")) as database, database:
        database.execute("CREATE TABLE visits (ward text, age int, dose real, class text)")
        database.execute("CREATE VIEW seen AS SELECT * FROM visits")
        database.executemany("INSERT INTO visits VALUES (?, ?, ?, ?)", rows)
    return f"sqlite:///{folder}/{seed}.db"


@pytest.mark.parametrize("what", UNORDERED)
def test_rows_that_leave_again_in_another_order_cost_nothing(tmp_path, what):
    spec = RunSpec(target="class", sites=("hub", "ward"), strategy="centralized")
    policy = Policy(allow_rows=True, row_budget=len(ROWS))
    sheets = [read(Source(database=stored(tmp_path, seed), **what)) for seed in range(2)]
    ledgers = {}
    for run, sheet in enumerate(sheets):
        agents = {site: local_agent(site, sheet, policy) for site in spec.sites}
        ledgers = ledgers or {site: agent.ledger for site, agent in agents.items()}
        agents = {site: replace(agent, ledger=ledgers[site]) for site, agent in agents.items()}
        execute(spec, MemoryNetwork(agents, run=f"run-{run}"))
        for ledger in ledgers.values():
            ledger.end(f"run-{run}")
    assert ledgers["ward"].spent() == len(ROWS)


@pytest.mark.parametrize("what", UNORDERED)
def test_a_run_with_noise_can_resume_on_rows_in_another_order(tmp_path, what):
    sources = (Source(database=stored(tmp_path, seed), **what) for seed in range(2))
    first, second = (read(s, faults=Faults(by_row=True)).by_row().fingerprint() for s in sources)
    assert first == second


@pytest.mark.parametrize("order", ["dose DESC", 'v."dose" desc LIMIT 50;', "3 DESC, 1 -- newest"])
def test_an_order_with_no_ties_is_kept(tmp_path, order):
    source = Source(database=stored(tmp_path, 0), query=f"SELECT * FROM visits v ORDER BY {order}")
    assert list(map(float, read(source).text("dose"))) == [n / 4 for n in reversed(range(40))]
