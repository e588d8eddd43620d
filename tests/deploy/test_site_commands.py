"""`preflight`, `ledger`, `health` and the Prometheus metrics."""

import json
import socket
import urllib.request

import pytest
from prometheus_client.parser import text_string_to_metric_families

from arguendo_agent.disclosure.ledger import Entry, Ledger
from arguendo_core.net.links import Health
from arguendo_core.net.settings import LinkSettings
from support.cli import execute, invoke
from support.composed import assert_ledger_matches
from support.deployment import toml


def verdicts(done):
    return {line.split()[1]: line.split()[0] for line in done.stdout.splitlines() if line[0] != " "}


def failures(done):
    return [check for check, verdict in verdicts(done).items() if verdict == "FAILED"]


def test_preflight_passes_and_leaves_the_running_agent_and_its_ledger_alone(study):
    config = ["--config", study.folder / "north.toml"]
    before = invoke("ledger", *config, "--json").stdout
    done = invoke("preflight", *config, "--target", "class", "--strategy", "radi")
    assert done.exit_code == 0
    assert list(verdicts(done).values()) == ["ok"] * 6
    assert "30 rows" in done.stdout
    assert invoke("ledger", *config, "--json").stdout == before
    connections = [e for e in study.events("coordinator") if e["event"] == "site connected"]
    assert [e["site"] for e in connections].count("north") == 1


@pytest.mark.parametrize("flags", [[], ["--exact"]])
def test_preflight_applies_criteria_and_derives_the_target(site_config, tmp_path, flags):
    (tmp_path / "rows.csv").write_text("age,grade\n50,0\n60,2\n9,unseen\n")
    (tmp_path / "s.toml").write_text('where = ["age > 17"]\ncolumns.ill.from = "grade > 0"')
    policy = {"allow_exact": True, "targets": ["grade"], "study_schema": "s.toml"}
    config = site_config(data={"path": "rows.csv"}, policy=policy)
    done = invoke("preflight", "--config", config, "--target", "ill", *flags)
    assert [verdicts(done)[check] for check in ("data", "schema", "policy")] == ["ok"] * 3
    assert "criteria leave 2 of them" in done.stdout


def test_preflight_warns_of_dummy_rows(site_config, tmp_path):
    (tmp_path / "rows.csv").write_text("arguendo_dummy,age,class\nmade up,50,yes\n")
    done = invoke("preflight", "--config", site_config(data={"path": "rows.csv"}))
    assert (done.exit_code, verdicts(done)["data"]) == (0, "warning")
    assert "marks them as made up" in done.stdout


def test_preflight_creates_nothing_and_says_what_it_left_out(site_config, tmp_path):
    done = invoke("preflight", "--config", site_config())
    assert (done.exit_code, verdicts(done)["schema"]) == (0, "skipped")
    assert "no row may leave" in done.stdout
    assert [path.name for path in tmp_path.iterdir()] == ["site.toml"]


@pytest.mark.parametrize(
    ("settings", "flags", "check", "message"),
    [
        ({"data": {"path": "absent.csv"}}, "", "data", "absent.csv"),
        ({}, "--target clas", "schema", "Did you mean 'class'?"),
        ({}, "--exact", "policy", "policy.allow_exact"),
        ({}, "--strategy merge", "policy", "policy.allow_exact"),
        ({"policy": {"allow_rows": True}}, "--exact", "policy", "policy.allow_exact"),
        ({}, "--strategy radi", "policy", "policy.allow_rows"),
        ({"policy": {"allow_rows": True}}, "--strategy radi", "policy", "`listen` is not set"),
        ({"policy": {"strategies": ["radi"]}}, "", "policy", "policy.allow_rows"),
        ({"policy": {"strategies": ["merge"]}}, "--strategy sealed", "policy", "policy.strategies"),
        ({"policy": {"targets": ["age"]}}, "--target class", "policy", "policy.targets"),
        ({"learner": "id4"}, "", "policy", "no learner 'id4'"),
        ({"state": "site.toml/state"}, "", "ledger", "not a folder"),
        ({"policy": {"max_epsilon": 4}}, "--epsilon 9", "ledger", "policy.max_epsilon allows 4"),
        ({}, "--epsilon 11", "ledger", "policy.epsilon_budget has room for 10"),
        ({"policy": {"strategies": ["describe"]}}, "--epsilon 1", "policy", "policy.strategies"),
    ],
)
def test_preflight_names_the_one_check_that_fails(site_config, settings, flags, check, message):
    done = invoke("preflight", "--config", site_config(**settings), *flags.split())
    assert (done.exit_code, failures(done)) == (2, [check])
    assert message in done.stdout


@pytest.mark.parametrize(
    ("policy", "said"),
    [
        ({}, ["allows sealed\n", "ε = 10 in all", "gives no exact sums\n", "no row may leave"]),
        (
            {"allow_exact": True},
            ["allows sealed, merge, union, individual\n", "trusts the coordinator's host"],
        ),
        ({"allow_rows": True}, ["centralized, dagger, union", "rows may go to any site"]),
        ({"allow_exact": True, "require_masks": True}, ["merge, union\n", "demands masks"]),
        (
            {"require_noise": True, "allow_rows": True, "study_schema": "study.toml"},
            ["allows sealed\n", "demands noise", "no row may leave"],
        ),
    ],
)
def test_preflight_says_what_each_level_of_trust_lets_leave(site_config, tmp_path, policy, said):
    (tmp_path / "study.toml").write_text('[columns.age]\ntype = "number"')
    done = invoke("preflight", "--config", site_config(policy=policy))
    assert done.exit_code == 0
    assert [words for words in said if words not in done.stdout] == []


def test_preflight_points_out_a_misspelt_column_in_the_policy(site_config):
    done = invoke("preflight", "--config", site_config(policy={"columns": ["Age", "clas"]}))
    assert "policy.columns lists 'clas'" in done.stdout
    assert "'Age'" not in done.stdout


def test_preflight_reads_the_table_under_the_study_schema(site_config, tmp_path):
    (tmp_path / "t.csv").write_text("age,class\n40,well\nMARKER,ill\n")
    (tmp_path / "study.toml").write_text('[columns.age]\ntype = "number"')
    config = ["--config", site_config(data={"path": "t.csv"}), "--target", "class"]
    done = invoke("preflight", *config, "--schema", tmp_path / "study.toml")
    assert verdicts(done)["schema"] == "warning"
    assert "MARKER" not in done.output


def test_preflight_names_a_bad_cell_in_each_column_since_a_run_with_noise_will_not(
    site_config, tmp_path
):
    (tmp_path / "t.csv").write_text("age,sex,class\n40,f,well\nold,m,ill\n50,x,ill\n")
    (tmp_path / "study.toml").write_text(
        '[columns]\nage = {type = "number"}\nsex = {categories = ["f", "m"]}'
    )
    config = ["--config", site_config(data={"path": "t.csv"}), "--target", "class"]
    done = invoke("preflight", *config, "--schema", tmp_path / "study.toml")
    for words in ("row 3, column 'age'", "row 4, column 'sex'", "only you can mend"):
        assert words in done.stdout
    assert (done.exit_code, verdicts(done)["schema"]) == (0, "warning")
    exact = invoke("preflight", *config, "--schema", tmp_path / "study.toml", "--exact")
    assert verdicts(exact)["schema"] == "FAILED"
    assert "row 4, column 'sex'" in exact.stdout


def test_preflight_takes_the_policys_person_and_names_a_row_with_none(site_config, tmp_path):
    (tmp_path / "t.csv").write_text("who,age,class\nMARKER,40,well\n,50,ill\n")
    config = site_config(data={"path": "t.csv"}, policy={"person": "who"})
    done = invoke("preflight", "--config", config, "--target", "class")
    assert (done.exit_code, "MARKER" in done.output) == (0, False)
    for words in ("1 column beside", "row 3, column 'who': no person", "for each person, by 'who'"):
        assert words in done.stdout


def test_preflight_says_what_a_run_and_the_whole_budget_mean_for_one_person(site_config):
    done = invoke("preflight", "--config", site_config(), "--epsilon", 1)
    said = " ".join(done.stdout.split())
    assert done.exit_code == 0
    assert "at most 54.8% of the time" in said
    assert "at most 82.3% of the time" in said
    assert "adds the whole noise" in said


def test_preflight_only_warns_of_a_cap_under_the_default(site_config):
    done = invoke("preflight", "--config", site_config(policy={"max_epsilon": 1}))
    assert (done.exit_code, verdicts(done)["ledger"]) == (0, "warning")


def test_preflight_fails_as_a_run_would_when_the_coordinator_is_down(site_config):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        config = site_config(coordinator=f"127.0.0.1:{closed.getsockname()[1]}")
        done = invoke("preflight", "--config", config)
    assert (done.exit_code, failures(done)) == (1, ["coordinator"])


def scrape(study):
    address = study.await_event("coordinator", "serving metrics")["address"]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://{address}/metrics") as reply:
        families = text_string_to_metric_families(reply.read().decode())
    return {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}


@pytest.fixture(scope="module")
def finished(study):
    before = scrape(study)
    with study.control(tls=study.operator) as control:
        run = control.submit(study.spec(sites=["north", "south"], strategy="radi"))
        return run, json.loads(control.wait(run)["metrics.json"]), before


@pytest.mark.parametrize("site", ["north", "south"])
def test_a_ledgers_totals_equal_the_coordinators_metrics(study, finished, site):
    run, metrics, _ = finished
    done = invoke("ledger", run, "--config", study.folder / f"{site}.toml", "--json")
    ledger = json.loads(done.stdout)
    assert_ledger_matches(ledger["runs"][0], metrics, site)
    assert metrics["sites"][site]["rows_shared"] > 0
    assert ledger["budget"]["limit"] == 500


def test_status_shows_who_submitted_and_cancelled_a_run_and_its_settings(study):
    study.start_agent(
        "idle", study.folder / "unread.csv", tls=study.authority.enrol("site", "idle")
    )
    study.await_event("idle", "connected")
    study.kill(study.sites.pop())  # so the run waits for it
    config = ["--config", study.folder / "operator.toml"]
    run = invoke("submit", *config, "--target", "class", "--sites", "idle", "--seed", 7).stdout
    invoke("cancel", run.strip(), *config)
    shown = invoke("status", run.strip(), *config).stdout
    lines = [line.split() for line in shown.splitlines()]
    assert lines[1][1:3] + lines[1][4:] == ["cancelled", "sealed", "ada", "class"]
    assert "Cancelled by ada at" in shown
    assert ["seed", "7"] in lines


def test_prometheus_counts_a_finished_run_once(study, finished):
    _, metrics, before = finished
    scrape(study)
    after = scrape(study)
    assert after["arguendo_runs", "done"] == before["arguendo_runs", "done"] + 1
    assert after["arguendo_site_connected", "east"] == 1
    for figure in ("rows_shared", "rows_exposed", "rules_sent", "bytes_sent"):
        key = f"arguendo_{figure}_total", "north"
        assert after[key] - before.get(key, 0) == metrics["sites"]["north"][figure]


def test_prometheus_shows_a_site_that_is_away(study):
    study.authority.enrol("site", "absent")
    assert scrape(study)["arguendo_site_connected", "absent"] == 0


@pytest.mark.parametrize(("host", "message"), [("0.0.0.0", "plain HTTP"), ("127.0.0.1", "in use")])
def test_a_bad_metrics_address_stops_the_coordinator(study, tmp_path, host, message):
    taken = f"{host}:{study.address.rpartition(':')[2]}"
    config = {
        "state": "state",
        "listen": "127.0.0.1:0",
        "metrics_listen": taken,
        "insecure_plaintext": host == "127.0.0.1",
    }
    (tmp_path / "c.toml").write_text(toml(config))
    done = execute("coordinator", "--config", tmp_path / "c.toml")
    assert done.returncode == 2
    assert message in done.stderr


def test_the_ledger_lists_each_message_and_counts_a_row_once(tmp_path):
    ledger = Ledger(tmp_path)
    ledger.begin("run-1", ["north", "south", "west"], "radi", "data")
    entries = [
        Entry("run-1", 3, "south", "Verdict", "a", 100, 0, [7, 9], []),
        Entry("run-1", 3, "west", "Verdict", "b", 1000, 0, [9], []),
        Entry("run-1", 4, "west", "Proposal", "c", 10, 2, [], [9, 12]),
        Entry("\x1b[2J", 0, "coordinator", "Refusal", "d", 5, 0, [], []),
    ]
    ledger.append(entries, "data", None)
    ledger.close()
    whole = invoke("ledger", "--state", tmp_path).stdout
    lines = [line.split() for line in whole.splitlines()]
    assert lines[1][:2] + lines[1][4:] == ["run-1", "radi", "-", "3", "2", "2", "2", "1,110"]
    assert lines[3] == ["to", "west", "2", "1", "2", "2", "1,010"]
    assert lines[4][:3] == [r"\x1b[2J", "not", "begun"]
    assert "3 distinct rows" in whole
    one = invoke("ledger", "run-1", "--state", tmp_path).stdout.splitlines()
    assert one[1].endswith("sent 7 9")
    assert one[3].endswith("exposed 9 12")
    assert invoke("ledger", "run-2", "--state", tmp_path).exit_code == 2


@pytest.mark.parametrize("state", [".", "absent"])
def test_the_ledger_command_creates_no_ledger(tmp_path, state):
    done = invoke("ledger", "--state", tmp_path / state)
    assert done.exit_code == 2
    assert "there is no ledger" in done.stderr
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("name", ["c.sock", "east.sock"])
def test_a_connected_service_is_healthy(study, name):
    done = invoke("health", study.folder / name)
    assert (done.exit_code, done.stdout) == (0, "serving\n")


def test_a_service_that_is_not_connected_or_not_there_is_unhealthy(study):
    path = study.folder / "idle.sock"
    health = Health(LinkSettings(), path)
    waiting = invoke("health", path)
    health.close()
    gone = invoke("health", path)
    assert (waiting.exit_code, gone.exit_code) == (1, 1)
    assert "not connected" in waiting.stderr
    assert "nothing answers" in gone.stderr
