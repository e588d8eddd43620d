"""The folders that `init` and `join` write, and what becomes of them when a command is repeated."""

import json
import os
import shutil
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing

import pytest

from arguendo.deploy import folders
from arguendo.plans.file import read_plan
from arguendo.plans.settling import settle
from arguendo_agent.disclosure.policy import Policy
from arguendo_coordinator.service.config import CoordinatorConfig
from arguendo_core.data.study import ColumnSettings
from arguendo_core.errors import PolicyError
from arguendo_core.host.state import is_in_use
from arguendo_core.net import credentials, tokens
from arguendo_core.net.settings import load_config
from support.cli import invoke
from support.deployment import eventually, toml
from support.joined import Joined, tokens_in

# Dies, with no unwinding, just before the file that it is given would take its place.
KILLED = """
import os, sys
from arguendo.cli import main
victim = sys.argv.pop(1)
sys.addaudithook(
    lambda event, args: event == "os.rename" and str(args[1]).endswith(victim) and os._exit(9)
)
main()
"""


def services(folder):
    return json.loads((folder / folders.COMPOSE).read_text().partition("\n")[2])["services"]


def test_with_no_option_but_the_table_a_site_gives_noise_alone(tmp_path, monkeypatch):
    with Joined(tmp_path) as study:
        study.start_coordinator()
        monkeypatch.chdir(study.lead)
        (token,) = tokens_in(invoke("invite", "north"))
        monkeypatch.chdir(tmp_path)
        done = invoke("join", token[:50], token[50:], "--data", "table.csv")
        assert done.exit_code == 0, done.stderr
        assert "every cell fits" in done.stdout
        assert "ok       coordinator" in invoke("preflight").stdout
        (tmp_path / "arguendo-lead").symlink_to(study.lead)
        assert "north" in invoke("sites").stdout
    config = study.settings("arguendo-site")
    assert (config.policy, config.listen, config.proves_recipients) == (Policy(), None, True)
    for path in (study.lead, tmp_path / "arguendo-site", config.tls.key, study.ca / "ca.key"):
        assert not stat.S_IMODE(path.stat().st_mode) & 0o077
    key = config.tls.key.read_bytes()
    assert not [path for path in study.lead.rglob("*.pem") if path.read_bytes() == key]


def test_the_sites_container_can_write_only_its_keys_and_ledger(study):
    table = study.table.rename(study.folder / "a $table.csv")
    assert study.join(study.token("north"), "north", table=table).exit_code == 0
    (site,) = services(study.folder / "north").values()
    mounts = {mount["source"]: mount["read_only"] for mount in site["volumes"]}
    assert [source for source in mounts if not mounts[source]] == ["./tls", "./state"]
    assert mounts[str(table).replace("$", "$$")]
    assert "ports" not in site
    assert not site["user"].startswith("0:")
    assert (study.folder / "north").stat().st_uid == os.geteuid()


@pytest.mark.parametrize(
    "victim", ["tls/key.pem", "tls/cert.pem", "token.sha256", "config.toml", "docker-compose.yml"]
)
def test_a_join_that_is_killed_halfway_is_finished_by_the_same_command(study, victim):
    token = study.token("north")
    words = ["join", token, "--data", study.table, "--out", study.folder / "north"]
    assert subprocess.run([sys.executable, "-c", KILLED, victim, *words]).returncode == 9
    assert invoke(*words).exit_code == 0
    study.start_agent("north")
    assert services(study.folder / "north")
    assert len(list((study.ca / "issued").glob("north.*"))) == 1


@pytest.mark.parametrize(
    ("content", "status", "words"),
    [
        ("age,ward,klass\n50,Quetzal,ill\n", 2, "no column 'class'. Did you mean 'klass'?"),
        ("ward,class\nQuetzal,ill\n", 2, "no column 'age'"),
        ("age,class\n50,ill\nQuetzal,well\n", 0, "row 3, column 'age': not a number"),
        ("age,class\n50,ill\n60,Quetzal\n", 0, "row 3, column 'class': not among"),
        ("age,class\n50,\n60,\n", 0, "column 'class': no row has a value"),
    ],
)
def test_the_table_is_checked_against_the_studys_schema(study, content, status, words):
    token, table = study.token("north"), study.folder / "odd.csv"
    table.write_text(content)
    done = study.join(token, "north", table=table)
    assert (done.exit_code, words in done.stdout) == (status, True)
    assert "quetzal" not in done.output.lower()
    study.coordinator.stop()
    again = invoke("join", "--data", study.table, "--out", study.folder / "north")
    assert (again.exit_code, "every cell fits" in again.stdout) == (0, True)


def test_a_config_that_is_there_keeps_its_settings_and_has_its_files_mounted(study):
    home, token, store = study.folder / "north", study.token("north"), study.folder / "store"
    home.mkdir()
    store.mkdir()
    with closing(sqlite3.connect(store / "clinic.db")) as db, db:
        db.execute("CREATE TABLE visits AS SELECT 50 AS age, 'ill' AS class")
    data = {"database": f"sqlite:///{store}/clinic.db", "table": "visits"}
    (home / "config.toml").write_text(toml({"state": "../ledger", "data": data}))
    assert "every cell fits" in invoke("join", token, "--out", home).stdout
    mounts = {mount["source"]: mount["target"] for mount in services(home)["site"]["volumes"]}
    assert (mounts[str(store)], mounts[str(study.folder / "ledger")]) == (str(store), "/etc/ledger")
    assert (study.folder / "ledger").stat().st_uid == (home / "tls").stat().st_uid
    assert "names a database" in study.join(token, "north").stderr
    study.start_agent("north")
    path = home / "config.toml"
    path.write_text(path.read_text().replace(study.address, "localhost:1"))
    again = invoke("join", token, "--out", home, "--require-approval")
    assert "holds only once you restart it" in again.stdout
    assert invoke("join", "--out", home, "--proxy", "nonsense").exit_code == 2
    assert study.settings("north").coordinator == "localhost:1"


def test_a_ledger_that_is_lost_is_missed_under_any_path_to_the_sites_folder(study):
    study.add("north")
    study.propose("with-noise", "Age", "epsilon = 4")
    study.control.wait("with-noise")
    study.at("north", "pause")
    study.stop_agent("north")
    eventually(lambda: not is_in_use(study.folder / "north/state", "agent"))
    (study.folder / "north").rename(study.folder / "as mounted")
    shutil.rmtree(study.folder / "as mounted/state")
    assert "is missing" in study.at("as mounted", "preflight").stdout
    assert study.at("as mounted", "ledger", "--accept-loss", "a slip").exit_code == 0
    after = json.loads(study.at("as mounted", "ledger", "--json").stdout)
    assert after["budget"]["epsilon_spent"] == pytest.approx(4, rel=1e-5)
    assert after["pauses"][-1]["paused"]
    home = study.folder / "as mounted"
    assert len({(home / p).stat().st_uid for p in ("tls", "state", "state/ledger.sqlite")}) == 1


def test_what_root_writes_under_a_strict_umask_stays_the_coordinators(study, unavailable):
    if os.geteuid():
        unavailable("it needs root")
    usual = os.umask(0o077)
    try:
        study.token("north")
    finally:
        os.umask(usual)
    assert {path.stat().st_uid for path in study.ca.iterdir()} == {folders.IMAGE_USER}


def test_a_plan_has_the_table_checked_for_all_that_it_reads(study):
    plan = study.plan("Age and weight")
    plan.write_text(plan.read_text().replace('"age"', '"age + log(weight)"'))
    assert invoke("init", "--out", study.lead, "--schema", plan).exit_code == 0
    done = study.join(study.token("north"), "north")
    assert (done.exit_code, "no column 'weight'" in done.stdout) == (2, True)
    (analysis,) = settle(read_plan(plan), ["north"], deployed=True, epsilon=1).analyses
    Policy(study_schema=study.settings("north").study_schema).check("north", analysis.spec)
    wider = analysis.spec.study.model_copy(update={"columns": {"ward": ColumnSettings()}})
    with pytest.raises(PolicyError, match="not the one in"):
        Policy(study_schema=wider.model_copy(update={"columns": {}})).check(
            "north", analysis.spec.model_copy(update={"study": wider})
        )


def test_a_table_that_the_containers_user_cannot_read_is_named(study, unavailable):
    if os.geteuid():
        unavailable("it needs root")
    study.table.chmod(0o600)
    assert "runs as user 10001" in study.join(study.token("north"), "north").stdout
    study.table.chmod(0o644)
    assert "runs as user" not in study.at("north", "preflight").stdout


def test_json_lines_are_checked_too(study):
    table = study.folder / "rows.jsonl"
    table.write_text('{"age": 50, "class": "ill"}\n{"age": 60, "class": "Quetzal"}\n')
    done = study.join(study.token("north"), "north", table=table)
    assert "row 2, column 'class': not among" in done.stdout


def test_a_lost_key_is_replaced_and_the_ledger_and_policy_stay(study):
    study.add("north", "--require-approval")
    study.at("north", "pause")
    study.at("north", "pause", "--resume")
    old, token = credentials.own_key(study.settings("north").tls), study.token("north", "--replace")
    eventually(lambda: "revoked" in study.sites()["north"].warning)
    assert invoke("join", token, "--out", study.folder / "north").exit_code == 0
    eventually(lambda: study.sites()["north"].connected)
    config = study.settings("north")
    assert credentials.own_key(config.tls) != old
    assert config.policy.require_approval
    assert "paused the site" in study.at("north", "ledger").stdout


def test_a_folder_that_is_in_use_is_left_alone_and_the_token_is_not_spent(study):
    assert study.join(study.token("north"), "north").exit_code == 0
    for name in ("elsewhere", "project/tls"):
        (study.folder / name).mkdir(parents=True)
    with Joined(study.folder / "elsewhere") as other:
        other.start_coordinator()
        before = {p: p.read_bytes() for p in (study.folder / "north").rglob("*") if p.is_file()}
        south, foreign = study.token("south"), other.token("north")
        for token, home, words in [
            (south, "north", "is the folder of site north"),
            (south, "project", "holds other files"),
            (foreign, "north", "another study's CA"),
        ]:
            done = study.join(token, home)
            assert (done.exit_code, words in done.stderr) == (2, True)
        assert before == {path: path.read_bytes() for path in before}
        assert other.join(foreign, "north").exit_code == study.join(south, "south").exit_code == 0


def test_a_coordinator_that_is_away_is_named_and_invitations_need_none(tmp_path):
    with Joined(tmp_path) as study:
        token = study.token("north")
        done = study.join(token, "north")
        assert (done.exit_code, study.door in done.stderr) == (1, True)
        study.start_coordinator()
        assert study.join(token, "north").exit_code == 0


def test_a_config_of_ones_own_joins_only_if_it_proves_its_recipients(study):
    token, path = study.token("north"), study.folder / "own.toml"
    config = {"name": "north", "data": "table.csv", "state": "state", "coordinator": study.address}
    tls = {name: f"keys/{name}.pem" for name in ("ca", "cert", "key")}
    path.write_text(toml(config | {"tls": tls}))
    done = invoke("join", token, "--config", path)
    assert (done.exit_code, "from_coordinator = true" in done.stderr) == (2, True)
    path.write_text(toml(config | {"tls": tls | {"from_coordinator": True}}))
    assert invoke("join", "--config", path, env={"ARGUENDO_TOKEN": token}).exit_code == 0
    assert "joined already" in invoke("join", "--config", path).stdout
    assert invoke("preflight", "--config", path).exit_code == 0


def test_init_again_changes_the_address_and_keeps_keys_and_settings(tmp_path):
    lead = tmp_path / "lead"
    assert "Only sites on this machine" in invoke("init", "--out", lead).stdout
    assert services(lead)["coordinator"]["ports"] == ["127.0.0.1:7300:7300", "127.0.0.1:7301:7301"]
    path = lead / "coordinator/config.toml"
    edited = path.read_text().replace('state = "state"', 'state = "runs"')
    path.write_text(f"site_timeout_seconds = 5\n{edited}")
    keys = {key: key.read_bytes() for key in [lead / "ca/ca.key", *lead.rglob("key.pem")]}
    assert invoke("init", "--out", lead, "--address", "study.example.org:443").exit_code == 0
    assert invoke("init", "--out", lead).exit_code == 0
    config = load_config(CoordinatorConfig, path, {})
    assert (config.listen, config.site_timeout_seconds) == ("0.0.0.0:443", 5)
    assert config.state.name == "runs"
    assert keys == {key: key.read_bytes() for key in keys}
    (token,) = tokens_in(invoke("invite", "north", "--config", path))
    assert tokens.door_of(tokens.read(token)) == "study.example.org:444"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("init --address https://study.example.org/", "HOST or HOST:PORT"),
        ("init --address 0.0.0.0", "at which the sites reach"),
        ("init --join-port 7300", "a port other than 7300"),
        ("invite north", "There is no arguendo-lead/coordinator/config.toml"),
        ("join arguendo1_abc table.csv", "--data FILE"),
        ("join arguendo1_abc", "altered or cut short"),
        ("join", "Give the TOKEN"),
        ("console", "There is no arguendo-site/config.toml"),
    ],
)
def test_a_first_mistake_is_named_and_writes_nothing(tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    done = invoke(*words.split())
    assert (done.exit_code, message in done.stderr, list(tmp_path.iterdir())) == (2, True, [])
