"""Parties of the release and of today work together, as real processes with mutual TLS."""

import json

import pytest

import arguendo
from arguendo_core import __version__, abilities
from support.cli import invoke
from support.deployment import eventually, toml
from support.versions import TODAY, MixedDeployment

OLD, NEW = ("east", "north"), ("south", "west")


@pytest.fixture(scope="module")
def agents(release, stored, tmp_path_factory):
    sources = dict.fromkeys(("coordinator", *OLD), release) | dict.fromkeys(NEW, TODAY)
    with MixedDeployment(tmp_path_factory.mktemp("mixed"), stored, sources) as study:
        study.start({site: stored / f"{site}.csv" for site in OLD + NEW}, rows=True)
        config = {"coordinator": study.address, "tls": study.tls("ada")}
        (study.folder / "operator.toml").write_text(toml(config))
        yield study


@pytest.fixture(scope="module", params=["old coordinator", "new coordinator"])
def study(request, agents):
    if request.param == "new coordinator":
        agents.sources["coordinator"] = TODAY
        agents.restart("coordinator")
        agents.await_event("coordinator", "listening")
        with agents.control() as control:
            eventually(lambda: all(site.connected for site in control.sites()))
    return agents


def is_new(study):
    return study.sources["coordinator"] is TODAY


def drive(study, *arguments):
    return invoke(*arguments, "--config", study.folder / "operator.toml")


@pytest.mark.parametrize("strategy", ["sealed", "radi", "merge"])
@pytest.mark.parametrize("mixed", [False, True], ids=["sites of the other version", "mixed sites"])
def test_a_run_learns_the_planted_rules(study, stored, strategy, mixed, tmp_path):
    sites = OLD + NEW if mixed else OLD if is_new(study) else NEW
    files = study.run(strategy=strategy, sites=sites, holdout=0.2)
    metrics = json.loads(files["metrics.json"])
    assert tuple(metrics["sites"]) == sites
    assert (metrics["rows_shared"] > 0) is (strategy == "radi")
    (tmp_path / "model.json").write_bytes(files["model.json"])
    model = arguendo.Model.load(tmp_path)
    # Always naming the commoner class scores under 0.7.
    assert model.evaluate(stored / f"{sites[0]}.csv")["accuracy"] > 0.8


def test_the_operators_commands_work_across_versions(study, release, tmp_path):
    config = study.folder / "operator.toml"
    submit = ["submit", "--target", "class", "--max-rules", 3, "--out", tmp_path]
    (release if is_new(study) else TODAY).arguendo(*submit, "--config", config)
    assert 0 < len(arguendo.Model.load(tmp_path).rules) <= 3
    assert (tmp_path / "report.html").exists()


def test_an_operator_of_the_release_can_fetch_a_run_with_withheld_cells(study, release, tmp_path):
    with study.control() as control:
        run = control.submit(study.spec(strategy="merge", sites=NEW, holdout=0.1))
        metrics = json.loads(control.wait(run)["metrics.json"])
    assert metrics["version"] == 1 + is_new(study)
    release.arguendo("fetch", run, "--out", tmp_path, "--config", study.folder / "operator.toml")
    assert json.loads((tmp_path / "metrics.json").read_text())["version"] == 1


def test_sites_shows_the_versions_that_the_coordinator_knows(study):
    done = drive(study, "sites")
    rows = {row[0]: row[3] for row in map(str.split, done.stdout.splitlines()) if row[3:]}
    old, new = ("0.1.0", __version__) if is_new(study) else ("-", "-")
    assert [rows[site] for site in OLD + NEW] == [old, old, new, new]
    assert f"coordinator runs version {__version__ if is_new(study) else '0.1.0'}" in done.stderr


def test_a_new_agent_learns_the_coordinators_version(study):
    def heard(site):
        return [e.get("version") for e in study.events(site) if e["event"] == "connected"][-1]

    eventually(lambda: heard("south") == (__version__ if is_new(study) else "0.1.0"))
    assert heard("north") is None  # it is the release, which knows nothing of versions


def test_a_setting_that_the_coordinator_lacks_is_refused_by_name(study, monkeypatch):
    needed_by = abilities.needed_by
    monkeypatch.setattr(abilities, "needed_by", lambda spec: needed_by(spec) | {"setting future"})
    done = drive(study, "submit", "--target", "class")
    version = __version__ if is_new(study) else "0.1.0"
    assert done.exit_code == 2
    assert f"the coordinator runs Arguendo {version}, which lacks setting future" in done.stderr
