"""A deployment of each release, killed with runs in progress, starts again as this version."""

import json
import sqlite3
from contextlib import closing, nullcontext
from datetime import timedelta

import pytest

from arguendo_agent.disclosure.ledger import Ledger
from arguendo_coordinator.service.config import CoordinatorConfig
from arguendo_coordinator.service.connections import Connections
from arguendo_coordinator.service.scheduler import Runs
from arguendo_coordinator.service.store import Store
from arguendo_core.errors import InputError, LedgerError
from arguendo_core.reading import load_study
from support.cli import invoke
from support.stored import RELEASES, STORED, losses, restore
from support.threads import Threads

POLICY = {"allow_rows": True, "row_budget": 60, "epsilon_budget": 6}
STUDY = load_study(STORED / "0.1.0/settings/study.toml").shared()


@pytest.fixture(params=RELEASES)
def release(request):
    return request.param


def statement(state):
    done = invoke("ledger", "--state", state, "--json")
    assert done.exit_code == 0, done.stderr
    return json.loads(done.stdout)


def stated_by(release):
    return json.loads((STORED / release / "state/ledger.json").read_bytes())


def query(state, sql, *values):
    with closing(sqlite3.connect(state / "runs.sqlite")) as db:
        return dict(db.execute(sql, values))


def start(there, release, **limits):
    """Start the coordinator and site north on the release's state."""
    restore(release, "ledger", there.folder / "north-state")
    restore(release, "runs", there.folder / "coordinator-state")
    there.start_coordinator()
    there.start_agent("north", STORED / "north.csv", policy=POLICY | limits, listen="127.0.0.1:0")


def test_a_ledger_reads_as_it_did_before_and_after_an_agent_has_opened_it(release, tmp_path):
    stated = stated_by(release)
    assert stated["budget"]["spent"] > 0
    assert (stated["budget"].get("rho_spent", 0) > 0) is (release != "0.1.0")
    assert losses(stated, statement(restore(release, "ledger", tmp_path))) == []
    with closing(Ledger(tmp_path)) as ledger:
        ledger.check()
    assert losses(stated, statement(tmp_path)) == []


def test_an_anchor_outlasts_its_ledger_and_keeps_the_budgets_spent(tmp_path):
    (restore("0.2.0", "ledger", tmp_path) / "ledger.sqlite").unlink()
    with closing(Ledger(tmp_path)) as ledger, pytest.raises(LedgerError, match="is missing"):
        ledger.check()
    assert invoke("ledger", "--state", tmp_path, "--accept-loss", "a fire").exit_code == 0
    assert losses(stated_by("0.2.0")["budget"], statement(tmp_path)["budget"]) == []


def test_finished_runs_keep_their_records_and_files_until_they_are_pruned(release, tmp_path):
    restore(release, "runs", tmp_path)
    records = query(tmp_path, "SELECT id, record FROM runs WHERE state != 'running'")
    files = {
        r: query(tmp_path, "SELECT name, content FROM files WHERE run = ?", r) for r in records
    }
    assert any("model.json" in own for own in files.values())
    with closing(Store(tmp_path)) as store:
        runs = Runs(CoordinatorConfig(state=tmp_path), store, Connections())
        for run, record in records.items():
            # `builds` was of use only while a run could be replayed.
            stored = {key: value for key, value in json.loads(record).items() if key != "builds"}
            assert losses(stored, json.loads(runs.get(run).model_dump_json())) == []
            assert store.files(run) == files[run]
        assert runs.prune(timedelta(36500)) == []
        assert set(runs.prune(timedelta(0))) >= records.keys()
        assert [store.files(run) for run in records] == [{}] * len(records)


def test_unfinished_runs_end_with_a_message_and_nothing_more_is_sent_or_spent(release, tmp_path):
    states = query(restore(release, "runs", tmp_path / "copy"), "SELECT id, state FROM runs")
    unfinished = [run for run, state in states.items() if state == "running"]
    assert unfinished
    with Threads(tmp_path) as there:
        start(there, release)
        for run in unfinished:
            status = there.control.status(run)
            assert (status.state, bool(status.ended)) == ("failed", True)
            assert "another version of Arguendo" in status.detail
        done = next(run for run, state in states.items() if state == "done")
        fetched = invoke("fetch", done, "--out", tmp_path / "out", *there.operator)
        assert fetched.exit_code == 0, fetched.stderr
    stated = stated_by(release)
    stated.pop("head", None)  # the ledger has recorded the runs' ends
    assert losses(stated, statement(tmp_path / "north-state")) == []
    assert "running" not in query(tmp_path / "coordinator-state", "SELECT state, 1 FROM runs")


@pytest.mark.parametrize(("budget", "spent"), [(65, 26), (66, 66)])
def test_no_row_budget_comes_back(release, budget, spent, tmp_path):
    """26 rows were charged under the table's text, and `centralized` needs all 40."""
    assert stated_by(release)["budget"]["spent"] == 26
    with Threads(tmp_path) as there:
        start(there, release, row_budget=budget)
        there.start_agent("east", STORED / "south.csv", policy=POLICY, listen="127.0.0.1:0")
        with pytest.raises(InputError, match="row_budget") if budget < 66 else nullcontext():
            there.run(strategy="centralized", hub="east", study=STUDY)
    assert statement(tmp_path / "north-state")["budget"]["spent"] == spent


def test_no_privacy_budget_comes_back(tmp_path):
    """A run of ε = 2 fits a new budget of 2.5, but not one from which ε = 1.97 is gone."""
    with Threads(tmp_path) as there:
        start(there, "0.2.0", epsilon_budget=2.5)
        with pytest.raises(InputError, match=r"site north: .*epsilon_budget"):
            there.run(epsilon=2)
