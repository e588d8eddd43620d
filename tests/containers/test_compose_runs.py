"""The one command, on the demo data and on a user's files, and the containers that it starts."""

import json
import os
import subprocess

import pytest

from arguendo.launch.demo import TARGET
from support.cli import execute
from support.composed import CONFIG, Composed, assert_ledger_matches
from support.deployment import eventually
from support.images import call

pytestmark = pytest.mark.containers

SITES = ("east", "north", "south")


def assert_same_as_run(out, files, *options):
    local = out.with_name("from-run")
    done = execute("run", *files, "--out", local, *options)
    assert done.returncode == 0, done.stderr
    assert_same_files(out, local)


def assert_same_files(out, local):
    names = {path.name for path in local.iterdir()}
    assert {path.name for path in out.iterdir()} == names
    for name in names - {"metrics.json", "report.html"}:  # these two hold times
        assert (out / name).read_bytes() == (local / name).read_bytes()


def test_make_compose_with_exact_sums_writes_the_sealed_model_that_run_writes(demo, sealed_by_run):
    result = demo.project / "result"
    assert_same_files(result, sealed_by_run)
    assert str(result / "model.json") in demo.printed
    assert {path.stat().st_uid for path in (result, *result.iterdir())} == {os.getuid()}
    assert demo.containers() == {}


@pytest.fixture(scope="module")
def restarted(demo):
    """The demo's study again, by plain Compose. Its configs are those of the sealed run."""
    demo.compose("up", "--detach")
    for site in SITES:
        demo.await_event(f"site-{site}", "connected")
    yield demo
    demo.compose("down")


@pytest.fixture(scope="module")
def noisy_run(restarted):
    """The metrics of a run with the default noise, which spends a part of the demo's budget."""
    restarted.operator("submit", "--target", TARGET, "--max-rules", "5", "--out", "result/again")
    return json.loads((restarted.project / "result/again/metrics.json").read_text())


def test_sealed_runs_with_no_site_listening_on_any_port(restarted, noisy_run):
    assert [restarted.ports(f"site-{site}") for site in SITES] == [set()] * 3
    assert restarted.ports("coordinator") == {7300}
    assert (noisy_run["rows_shared"], noisy_run["privacy"]["epsilon"]) == (0, 4)


def test_ledgers_outlast_their_containers_and_match_the_metrics(restarted):
    metrics = json.loads((restarted.project / "result/metrics.json").read_text())
    for site in SITES:
        assert_ledger_matches(restarted.ledger(f"site-{site}")["runs"][0], metrics, site)


@pytest.mark.parametrize("site", SITES)
def test_a_site_sees_only_its_own_table_key_and_state(restarted, site):
    service = f"site-{site}"
    script = "find /data /etc/arguendo -type f; find /data /etc/arguendo /opt -writable ! -type l"
    own = [f"/etc/arguendo/{name}" for name in ("ca.pem", "cert.pem", "config.toml", "key.pem")]
    assert sorted(restarted.docker("exec", service, "sh", "-c", script).split()) == [
        f"/data/{site}.csv",
        *own,
    ]
    mounts = restarted.inspect(service)["Mounts"]
    assert len(mounts) == 3
    assert all(site in mount["Source"] for mount in mounts)
    assert [mount["Destination"] for mount in mounts if mount["RW"]] == ["/var/lib/arguendo"]


def test_nothing_runs_as_root_or_with_unlimited_memory(restarted):
    for service in restarted.containers():
        assert restarted.inspect(service)["HostConfig"]["Memory"] == 4 * 2**30
        status = restarted.docker("exec", service, "cat", "/proc/1/status")
        fields = dict(line.split(":", 1) for line in status.splitlines())
        assert "0" not in fields["Uid"].split()
        assert int(fields["CapEff"], 16) == 0
    image = restarted.environment["ARGUENDO_IMAGE"]
    assert call("docker", "run", "--rm", "--entrypoint", "id", image, "-u") == "10001\n"


def test_preflight_passes_inside_a_site_over_mutual_tls(restarted):
    arguments = ["arguendo", "preflight", "--config", CONFIG, "--target", TARGET]
    lines = restarted.docker("exec", "site-north", *arguments).splitlines()
    assert [line.split()[0] for line in lines if not line.startswith(" ")] == ["ok"] * 6


def test_docker_reports_every_container_healthy(restarted):
    def healthy():
        states = [restarted.inspect(service)["State"] for service in restarted.containers()]
        return [state["Health"]["Status"] for state in states] == ["healthy"] * 4

    assert eventually(healthy)


def test_sigterm_stops_each_service_cleanly(restarted):
    for service in ("coordinator", "site-north"):
        call("docker", "stop", "--time", "60", restarted.containers()[service])
        assert restarted.inspect(service)["State"]["ExitCode"] == 0


@pytest.fixture
def own_study(demo, environment, tmp_path):
    def command(*arguments):
        script = [demo.project / "deploy/compose.sh", *arguments, "--no-build"]
        return subprocess.run(script, cwd=tmp_path, env=environment, capture_output=True, text=True)

    with Composed(tmp_path / "arguendo-study", environment) as study:
        study.command = command
        yield study


@pytest.mark.slow
def test_radi_on_four_files_of_a_user_writes_the_model_that_run_writes(
    own_study, demo_tables, tmp_path
):
    header, *rows = demo_tables[1].read_text().splitlines(keepends=True)
    names = ["St. Mary's $1.csv", "Zürich.csv", "operator.csv", "west.txt"]
    for index, name in enumerate(names):
        (tmp_path / name).write_text("".join([header, *rows[index::4]]), encoding="utf-8")
    (tmp_path / "west.txt").write_text("".join([header.upper(), header, *rows[3::4]]))
    schema = tmp_path / "study.toml"
    schema.write_text(
        '[columns."mean radius"]\ntype = "ignore"\n[files."west.txt"]\nheader_row = 2'
    )
    options = ["--target", TARGET, "--strategy=radi", "--seed", "3", "--schema", schema]

    done = own_study.command(*names, *options, "--out", "my results")

    assert done.returncode == 0, done.stderr
    assert_same_as_run(tmp_path / "my results", [tmp_path / name for name in names], *options)
    assert json.loads((tmp_path / "my results/metrics.json").read_text())["rows_shared"] > 0


@pytest.mark.slow
def test_a_study_outlasts_a_new_table_and_a_new_folder_and_stops_at_a_lost_ledger(
    own_study, tmp_path
):
    def write(name, rows):
        lines = (f"{n % 20},{n % 20 > 9}\n" for n in range(rows))
        (tmp_path / name).write_text("age,outcome\n" + "".join(lines))

    def rows_in(folder):
        return json.loads((folder / "metrics.json").read_text())["sites"]["north"]["rows_total"]

    write("north.csv", 60)
    done = own_study.command("north.csv", "--target", "outcom", "--exact", "--keep")
    assert done.returncode == 2
    assert "Did you mean 'outcome'?" in done.stderr  # the site's own message, from its log

    write("export.csv", 100)
    (tmp_path / "export.csv").replace(tmp_path / "north.csv")
    own_study.operator("submit", "--target", "outcome", "--exact", "--out", "result")
    assert rows_in(own_study.project / "result") == 100

    own_study.project = own_study.project.rename(tmp_path / "renamed")
    again = ["north.csv", "--target", "outcome", "--exact", "--study", "renamed", "--keep"]
    done = own_study.command(*again)
    assert done.returncode == 0, done.stderr
    assert len(own_study.ledger("site-north")["runs"]) == 3

    (volume,) = [m["Name"] for m in own_study.inspect("site-north")["Mounts"] if "Name" in m]
    own_study.docker("rm", "site-north", "--force")
    call("docker", "volume", "rm", volume)
    done = own_study.command(*again)
    assert (done.returncode, "a ledger is gone" in done.stderr) == (2, True)
    assert "site-north" not in own_study.containers()
    done = own_study.command(*again, "--accept-loss", "The disk failed")
    assert done.returncode == 0, done.stderr


def test_a_study_has_noise_by_default_and_is_told_when_its_budget_is_spent(own_study, tmp_path):
    lines = (f"{n % 20},{n % 20 > 9}\n" for n in range(200))
    (tmp_path / "north.csv").write_text("age,outcome\n" + "".join(lines))
    done = own_study.command("north.csv", "--target", "outcome")
    assert done.returncode == 0, done.stderr
    assert json.loads((tmp_path / "result/metrics.json").read_text())["privacy"]["epsilon"] == 4
    done = own_study.command("north.csv", "--target", "outcome", "--epsilon", "10")
    assert done.returncode == 2
    assert "To go on, raise policy.epsilon_budget in each" in done.stderr


@pytest.mark.slow
def test_make_compose_starts_afresh_when_its_budget_has_no_room_and_shares_the_noise(
    restarted, noisy_run, tmp_path
):
    options = f"ARGS=--no-build --keep --epsilon 10 --max-rules 2 --out {tmp_path}"
    call("make", "compose", options, cwd=restarted.project, env=restarted.environment)
    notes = json.loads((tmp_path / "metrics.json").read_text())["notes"]
    assert not [note for note in notes if "arguendo partners" in note]
    ledger = restarted.ledger("site-north")
    assert (len(ledger["runs"]), tuple(ledger["acceptances"][0]["keys"])) == (1, SITES)


@pytest.mark.slow
def test_the_demo_never_starts_afresh_once_it_has_mounted_another_table(
    demo, demo_tables, new_clone, environment
):
    def attempt(*arguments):
        script = [clone / "deploy/compose.sh", "--no-build", "--max-rules", "2", *arguments]
        return subprocess.run(script, env=environment, capture_output=True, text=True)

    with Composed(clone := new_clone(), environment):
        file = clone / "docker-compose.yml"
        original = file.read_text()
        (clone / "mine.csv").write_bytes(demo_tables[1].read_bytes())
        file.write_text(original.replace("./arguendo-demo/study/data/north.csv", "./mine.csv"))
        assert attempt("--epsilon", "10").returncode == 0
        file.write_text(original)
        done = attempt()
        assert (done.returncode, "raise policy.epsilon_budget" in done.stderr) == (2, True)


@pytest.mark.slow
def test_a_site_that_cannot_start_ends_the_command_with_its_own_message(own_study, tmp_path):
    (tmp_path / "north.csv").write_text("age,outcome\n40,well\n70,ill\n")
    for service in ("operator", "site-north"):
        (own_study.project / service).mkdir(parents=True)
    (own_study.project / "site-north/config.toml").write_text('learner = "id4"')
    done = own_study.command("north.csv", "--target", "outcome")
    assert done.returncode == 2
    assert "stopped as it started" in done.stderr
    assert "id4" in done.stderr
    assert own_study.containers() == {}
