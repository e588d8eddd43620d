"""Faults in the middle of a debate, each after rows are in a ledger and before they are settled."""

import json
import shutil
from datetime import UTC, datetime
from pathlib import Path

import pytest

from arguendo.launch.demo import TARGET
from support.cli import execute
from support.composed import Composed, assert_ledger_matches
from support.images import call

pytestmark = [pytest.mark.containers, pytest.mark.slow]

SITES = ("east", "north", "south")
RADI = ("--target", TARGET, "--strategy", "radi")


@pytest.fixture(scope="module")
def study(demo, new_clone, environment):
    """The demo's study, left running after an undisturbed run whose results are in result/."""
    clone = new_clone()
    (clone / "holds").mkdir()
    shutil.copy(Path(__file__).with_name("holding_agent.py"), clone / "holds")
    holding = {
        "entrypoint": ["python", "/holds/holding_agent.py"],
        "volumes": ["./holds:/holds:ro"],
    }
    override = {"services": {"site-north": holding}}
    (clone / "docker-compose.override.yml").write_text(json.dumps(override))
    for service in ("coordinator", *(f"site-{site}" for site in SITES)):
        home = clone / "arguendo-demo/study" / service
        home.mkdir(parents=True)
        (home / "config.toml").write_text("keepalive_seconds = 2\n")  # a cut is noticed sooner
    with Composed(clone, environment) as study:
        call(clone / "deploy/compose.sh", *RADI, "--keep", "--no-build", cwd=clone, env=environment)
        study.undisturbed = {site: study.ledger(f"site-{site}") for site in SITES}
        yield study


class HeldRun:
    def __init__(self, study, point):
        self.study, self._hold = study, study.project / "holds/north"
        self._hold.write_text(point)
        self.id = study.operator("submit", *RADI).strip()
        step = study.await_event("site-north", "held", run=self.id)["step"]
        entries = study.ledger("site-north", self.id)["runs"][0]["entries"]
        assert any(entry["rows"] for entry in entries if entry["step"] == step)
        assert not [e for e in study.events("coordinator", "run ended") if e["run"] == self.id]

    def release(self):
        self._hold.unlink()

    def attempts(self):
        return sum(e["run"] == self.id for e in self.study.events("coordinator", "run started"))

    def assert_ends_as_if_undisturbed(self, out):
        study = self.study
        study.fetch(self.id, out)
        assert (out / "model.json").read_bytes() == (
            study.project / "result/model.json"
        ).read_bytes()
        metrics = json.loads((out / "metrics.json").read_text())
        for site, undisturbed in study.undisturbed.items():
            ledger = study.ledger(f"site-{site}", self.id)
            assert_ledger_matches(ledger["runs"][0], metrics, site)
            assert rows_sent(ledger) == rows_sent(undisturbed) != []
            assert ledger["budget"] == undisturbed["budget"]


def rows_sent(ledger):
    entries = ledger["runs"][0]["entries"]
    return sorted((entry["recipient"], row) for entry in entries for row in entry["rows"])


def test_radi_on_the_demo_writes_the_model_that_run_writes(study, demo_tables, tmp_path):
    assert execute("run", *demo_tables, *RADI, "--out", tmp_path).returncode == 0
    for name in ("model.json", "debate.json"):
        assert (study.project / "result" / name).read_bytes() == (tmp_path / name).read_bytes()
    assert study.ports("site-south") == {7301}


def test_an_agent_is_killed_with_rows_in_its_ledger_that_have_not_left(study, tmp_path):
    run = HeldRun(study, "recorded")
    study.docker("kill", "site-north")
    run.release()
    study.docker("start", "site-north")
    run.assert_ends_as_if_undisturbed(tmp_path / "out")
    assert run.attempts() > 1


def test_the_coordinator_is_killed_before_it_hears_of_rows_that_have_left(study, tmp_path):
    run = HeldRun(study, "delivered")
    study.docker("kill", "coordinator")
    run.release()
    study.docker("start", "coordinator")
    study.await_event("coordinator", "run started", run=run.id, attempt=2)
    run.assert_ends_as_if_undisturbed(tmp_path / "out")


def test_a_site_is_cut_off_with_rows_to_send_and_reconnected(study, tmp_path):
    run = HeldRun(study, "recorded")
    north = study.containers()["site-north"]
    (network,) = study.inspect("site-north")["NetworkSettings"]["Networks"]
    cut = datetime.now(UTC).isoformat(timespec="milliseconds")
    call("docker", "network", "disconnect", network, north)
    run.release()
    study.await_event("coordinator", "site disconnected", since=cut, site="north")
    assert "waiting for north" in study.operator("status", run.id)
    call("docker", "network", "connect", "--alias", "site-north", network, north)
    run.assert_ends_as_if_undisturbed(tmp_path / "out")
