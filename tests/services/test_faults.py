"""Runs on real processes, with a fault in the middle."""

import json
import shutil
import signal
from contextlib import closing

import pytest

from arguendo.launch.launcher import run_files
from arguendo_agent.disclosure.ledger import Ledger
from arguendo_core.errors import InputError, RunError
from arguendo_core.formats import model_file
from support.deployment import eventually

ROWS = {"listen": "127.0.0.1:0", "policy": {"allow_rows": True}}
PAUSED = {"strategy": "radi", "learners": {"north": "paused"}}


def start(study, files, **coordinator):
    study.start_coordinator(**coordinator)
    for site, path in files.items():
        study.start_agent(site, path, **ROWS)
    study.await_sites()


def submit_and_pause(study, control, signals, **settings):
    run = control.submit(study.spec(**PAUSED | settings))
    eventually((signals / "paused").exists)
    return run


def assert_undisturbed(study, files, results):
    """The model, the counts and the ledgers are those of a run with no fault."""
    calm = run_files(list(files.values()), study.spec(strategy="radi"), in_process=True)
    assert results["model.json"] == calm["model.json"]
    metrics, expected = (json.loads(r["metrics.json"])["sites"] for r in (results, calm))
    for site in files:
        with closing(Ledger(study.state(site))) as ledger:
            entries = ledger.entries()
        assert sum(entry.bytes for entry in entries) == metrics[site]["bytes_sent"]
        rows = {row for entry in entries for row in entry.rows}
        assert len(rows) == metrics[site]["rows_shared"] == expected[site]["rows_shared"] > 0
        assert sum(entry.rules for entry in entries) == expected[site]["rules_sent"]


@pytest.mark.parametrize(
    "victim",
    [*(pytest.param(site, marks=pytest.mark.slow) for site in ("north", "south")), "coordinator"],
)
def test_after_a_kill_and_a_restart_the_run_ends_as_if_undisturbed(study, files, signals, victim):
    start(study, files)
    with study.control() as control:
        run = submit_and_pause(study, control, signals)
        study.restart(victim)
        (signals / "go").touch()
        assert_undisturbed(study, files, control.wait(run))
        study.restart("coordinator")  # a finished run outlasts it too
        assert "model.json" in control.wait(run)


@pytest.mark.slow
def test_a_run_outlasts_a_frozen_coordinator_and_every_site_dying_and_once_over_stays_over(
    study, files, signals
):
    study.start_coordinator()
    for site, path in files.items():
        study.start_agent(site, path, keepalive_seconds=0.5, **ROWS)
    study.await_sites()
    with study.control() as control:
        run = submit_and_pause(study, control, signals)
        shutil.copytree(study.state("coordinator"), study.folder / "backup")
        study.processes["coordinator"].send_signal(signal.SIGSTOP)
        for site in files:
            study.await_event(site, "not connected")
        study.processes["coordinator"].send_signal(signal.SIGCONT)
        eventually(lambda: all(site.connected for site in control.sites()))
        assert control.status(run).state == "running"

        for site in files:
            study.kill(site)
        for site in files:
            study.restart(site, keepalive_seconds=10)
        (signals / "go").touch()
        results = control.wait(run)
        assert_undisturbed(study, files, results)

        # Not even for a coordinator that has forgotten the end.
        study.restart("north")
        study.await_event("north", "connected")
        assert "run joined" not in [line["event"] for line in study.events("north")]
        study.restart("coordinator", state=study.folder / "backup")
        with pytest.raises(RunError, match="it was told that this run had ended"):
            control.wait(run)
    for site in files:
        with closing(Ledger(study.state(site))) as ledger:
            sent = sum(entry.bytes for entry in ledger.entries() if entry.kind != "Refusal")
        assert sent == json.loads(results["metrics.json"])["sites"][site]["bytes_sent"]


def test_links_cut_mid_round_reconnect_and_count_everything_once(study, files):
    start(study, files)
    cuts = []

    def cut_once(relay, kind):
        def on_data(data):
            if kind in data and kind not in cuts:
                cuts.append(kind)
                relay.cut()

        relay.on_data = on_data

    cut_once(study.mailboxes["east"], b"Verdict")  # rows that are in the ledger and not yet there
    cut_once(study.uplinks["north"], b"Rebutted")  # a reply, after the step's mail has arrived
    cut_once(study.uplinks["south"], b"Tally")  # a request
    results = study.run(strategy="radi")
    assert len(cuts) == 3
    assert_undisturbed(study, files, results)
    assert json.loads(results["metrics.json"])["overhead"]["retransmitted_bytes"] > 0


@pytest.mark.parametrize(
    "fault", [pytest.param(signal.SIGKILL, marks=pytest.mark.slow), signal.SIGSTOP]
)
def test_a_site_that_stays_away_fails_the_run_by_name(study, files, signals, fault):
    start(study, files, site_timeout_seconds=2, keepalive_seconds=2)
    with study.control() as control:
        run = submit_and_pause(study, control, signals)
        study.processes["north"].send_signal(fault)
        with pytest.raises(RunError, match="site north stayed away for more than 2 s"):
            control.wait(run)
    for site in ("east", "south"):  # and they forget the rows that they received
        study.await_event(site, "run ended")


@pytest.mark.slow
def test_under_a_quorum_the_run_goes_on_and_the_model_records_who_left(study, files, signals):
    start(study, files, site_timeout_seconds=2)
    with study.control() as control:
        run = submit_and_pause(study, control, signals, quorum=2)
        study.kill("north")
        results = control.wait(run)
    assert b"north. These figures omit whatever such a site had sent" in results["metrics.json"]
    model = model_file.loads(results["model.json"])
    assert (model.origin.sites, model.origin.absent) == (("east", "south"), ("north",))
    spec = study.spec(strategy="radi", sites=model.origin.sites)
    alone = run_files([files["east"], files["south"]], spec, in_process=True)
    assert model.rules == model_file.loads(alone["model.json"]).rules


@pytest.mark.slow
def test_a_site_that_never_finishes_a_step_fails_the_run_by_name(study, files):
    start(study, files, step_timeout_seconds=5)
    with pytest.raises(RunError, match="site north took longer than step_timeout_seconds"):
        study.run(**PAUSED)


@pytest.mark.slow
def test_a_learner_that_is_busy_for_ten_keepalive_periods_loses_no_site(study, files):
    study.start_coordinator(keepalive_seconds=1)
    study.start_agent("north", files["north"], keepalive_seconds=1, learner="busy")
    study.await_sites()
    assert "model.json" in study.run(strategy="union")
    assert "site disconnected" not in [line["event"] for line in study.events("coordinator")]


@pytest.mark.slow
def test_two_runs_at_once_do_not_mix_and_one_can_be_cancelled(study, files, signals):
    study.start(files, rows=True)
    with study.control() as control:
        halted = submit_and_pause(study, control, signals)
        specs = [study.spec(strategy=strategy, seed=1) for strategy in ("radi", "frugal", "sealed")]
        for spec, run in [(spec, control.submit(spec)) for spec in specs]:
            alone = run_files(list(files.values()), spec, in_process=True)
            assert control.wait(run)["model.json"] == alone["model.json"]
        assert control.cancel(halted).state == "cancelled"
        with pytest.raises(InputError, match="has no results"):
            control.fetch(halted)
    eventually(
        lambda: any(e["event"] == "run ended" and e["run"] == halted for e in study.events("east"))
    )


def test_one_run_at_a_time_spends_a_budget(study, files, signals):
    policy = {"allow_rows": True, "row_budget": 1000}
    study.start(files, rows=True, policy=policy)
    with study.control() as control:
        first = submit_and_pause(study, control, signals)
        with pytest.raises(InputError, match=f"policy.row_budget is in use until run {first} ends"):
            study.run(strategy="radi")
        control.cancel(first)
    assert "model.json" in study.run(strategy="radi")
