"""A debate among sites that listen on no port and have no route to each other."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from support.cli import execute
from support.composed import Composed, assert_ledger_matches, log_of
from support.images import call

pytestmark = pytest.mark.containers

SITES = ("east", "north", "south")
RADI = ("--target", "outcome", "--strategy", "radi")
MARKER = b"quetzal"


@pytest.fixture(scope="module")
def study(demo, environment, tmp_path_factory):
    """Left running after the debate. Each site sees other ages, and every row bears the marker."""
    folder = tmp_path_factory.mktemp("relay")
    tables = [folder / f"{site}.csv" for site in SITES]
    for first, table in zip((20, 40, 60), tables, strict=True):
        ages = [*range(first, first + 30, 2)] * 3
        rows = (f"{age},Quetzal,{'ill' if 30 < age < 55 or age > 80 else 'well'}\n" for age in ages)
        table.write_text("age,ward,outcome\n" + "".join(rows))
    project = folder / "arguendo-study"
    (project / "operator").mkdir(parents=True)
    shutil.copy(Path(__file__).with_name("recording_party.py"), folder)
    recording = {
        "entrypoint": ["python", "/recording_party.py"],
        "volumes": [f"{folder}/recording_party.py:/recording_party.py:ro"],
    }
    override = {"services": {"coordinator": recording, "site-north": recording}}
    (project / "docker-compose.override.yml").write_text(json.dumps(override))
    with Composed(project, environment) as study:
        script = [demo.project / "deploy/compose.sh", *tables, *RADI, "--relay"]
        call(*script, "--keep", "--no-build", cwd=folder, env=environment)
        study.tables, study.result = tables, folder / "result"
        yield study


def test_radi_writes_the_model_that_it_does_over_direct_links(study, tmp_path):
    assert execute("run", *study.tables, *RADI, "--out", tmp_path).returncode == 0
    for name in ("model.json", "debate.json"):
        assert (study.result / name).read_bytes() == (tmp_path / name).read_bytes()
    metrics = json.loads((study.result / "metrics.json").read_text())
    assert metrics["rows_shared"] > 0
    assert_ledger_matches(study.ledger("site-north")["runs"][0], metrics, "north")


def test_no_site_listens_or_has_a_route_to_another(study):
    assert [study.ports(f"site-{site}") for site in SITES] == [set()] * 3
    networks = [study.inspect(f"site-{site}")["NetworkSettings"]["Networks"] for site in SITES]
    names = [name for own in networks for name in own]
    assert len(names) == len(set(names)) == 3
    inspected = json.loads(call("docker", "network", "inspect", *names))
    assert all(network["Internal"] and len(network["Containers"]) == 2 for network in inspected)


def test_the_marker_reaches_a_peer_and_nothing_of_the_coordinators(study):
    def contents(service, path):
        command = ["docker", "exec", study.containers()[service], "find", path, "-type", "f"]
        return subprocess.check_output([*command, "-exec", "cat", "{}", "+"]).lower()

    assert MARKER in contents("site-north", "/tmp/seen")
    traffic, files = contents("coordinator", "/tmp"), contents("coordinator", "/var/lib/arguendo")
    log = log_of(study.containers()["coordinator"]).lower().encode()
    assert b"envelope" in traffic
    assert b"envelope" not in files
    assert b"outcome" in files
    assert b"run ended" in log
    assert MARKER not in traffic + files + log
