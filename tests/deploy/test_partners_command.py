"""`arguendo partners`, at running sites under mutual TLS."""

import json
import re
import shutil

import pytest

from arguendo.deploy import partners
from arguendo_agent.service.config import AgentConfig
from arguendo_core.net.fingerprint import fingerprint
from arguendo_core.net.settings import load_config
from support.certificates import Authority
from support.cli import execute, invoke
from support.deployment import eventually, toml
from support.threads import Threads

SITES = ("east", "north", "south")


def write_table(path):
    path.write_text("age,class\n" + "".join(f"{n % 20},{n % 20 > 9}\n" for n in range(60)))
    return path


class Study(Threads):
    def join(self, site):
        table, tls = write_table(self.folder / "table.csv"), self.authority.enrol("site", site)
        config = {"name": site, "data": {"path": table}, "coordinator": self.address, "tls": tls}
        config["state"] = self.folder / f"{site}-state"
        (self.folder / f"{site}.toml").write_text(toml(config))
        self.start_agent(site, table, tls=tls, policy={})

    def at(self, site, command, *words):
        return invoke(command, "--config", self.folder / f"{site}.toml", *words)

    def advice(self):
        study = {"columns": {"age": {"type": "number"}, "class": {"categories": ["False", "True"]}}}
        notes = json.loads(self.run(epsilon=1, max_rules=1, study=study)["metrics.json"])["notes"]
        return " ".join(note for note in notes if "arguendo partners" in note)


@pytest.fixture
def study(tmp_path):
    with Study(tmp_path, Authority(tmp_path)) as study:
        study.start_coordinator()
        for site in SITES:
            study.join(site)
        yield study


def fingerprint_in(done):
    assert done.exit_code == 0, done.stderr
    return re.search(r"^Fingerprint: ((\d{5}-){7}\d{5})$", done.stdout, re.M)[1]


def states(done):
    table = done.stdout.partition("\n\n")[0].splitlines()[1:]
    return {site: state for site, _, state in (line.split(None, 2) for line in table)}


def test_sites_see_one_fingerprint_and_accepting_it_lessens_the_noise_with_no_restart(study):
    (common,) = {fingerprint_in(study.at(site, "partners")) for site in SITES}
    assert states(study.at("north", "partners")) == {
        "east": "not accepted",
        "north": "this site",
        "south": "not accepted",
    }
    assert "east, north and south" in study.advice()
    assert study.at("east", "partners", "--accept", common).exit_code == 0
    assert study.at("north", "partners", "--accept", *common.split("-")).exit_code == 0
    assert "from south," in study.advice()
    done = study.at("south", "partners", "--accept")
    assert states(done)["east"] == "accepted"
    assert "1/2 of the noise" in done.stdout
    assert study.advice() == ""
    ledger = study.at("south", "ledger").stdout
    assert (common in ledger, "starts at 50:50" in ledger) == (True, True)


def test_accepting_works_unattended_and_is_recorded_once(study):
    for _ in range(2):
        done = execute("partners", "--config", study.folder / "east.toml", "--accept", input="")
        assert done.returncode == 0, done.stderr
    (record,) = json.loads(study.at("east", "ledger", "--json").stdout)["acceptances"]
    assert tuple(record["keys"]) == SITES


def test_a_list_that_has_changed_since_it_was_shown_is_not_accepted(study):
    shown = fingerprint_in(study.at("north", "partners"))
    study.join("invented")
    for words in ([], [shown], [shown[:11]]):
        done = study.at("north", "partners", "--accept", *words)
        assert (done.exit_code, "fingerprint" in done.stderr) == (2, True)
    again = study.at("north", "partners")
    assert fingerprint_in(again) != shown
    assert "No partner is accepted" in again.stdout


def test_a_new_key_must_be_accepted_again(study):
    study.at("north", "partners", "--accept")
    study.agents["south"].stop()
    eventually(lambda: not study.sites()["south"].connected)
    shutil.rmtree(study.folder / "site-south")
    study.start_agent("south", study.folder / "table.csv", state=study.folder / "new")
    found = states(study.at("north", "partners"))
    assert (found["east"], found["south"]) == ("accepted", "NOT ACCEPTED: its key has changed")


def test_a_site_that_never_connected_is_shown_and_cannot_be_accepted(study):
    before = fingerprint_in(study.at("north", "partners"))
    study.authority.enrol("site", "west")
    done = study.at("north", "partners", "--accept")
    assert (fingerprint_in(done), states(done)["west"]) == (
        before,
        "away, and not in the fingerprint",
    )


def test_partners_are_withdrawn_without_the_coordinator(study):
    study.at("north", "partners", "--accept")
    study.coordinator.stop()
    assert study.at("north", "partners", "--withdraw", "west").exit_code == 2
    assert (
        "1 partner is accepted (east)"
        in study.at("north", "partners", "--withdraw", "south").stdout
    )
    assert "No partner" in study.at("north", "partners", "--withdraw").stdout
    assert "withdrew every partner" in study.at("north", "ledger").stdout


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"north": "0" * 64}, "does not list site north with the key"),
        ({"\x1b[2J": "0" * 64}, "malformed list"),
        ({"east": "\x1b[2J"}, "malformed list"),
    ],
)
def test_a_list_that_cannot_be_true_is_not_shown(study, monkeypatch, change, complaint):
    answer = partners.asked(load_config(AgentConfig, study.folder / "north.toml", {}))
    answer.keys.update(change)
    monkeypatch.setattr(partners, "asked", lambda _: answer)
    done = study.at("north", "partners", "--accept")
    assert (done.exit_code, done.stdout, complaint in done.stderr) == (1, "", True)


def test_only_a_site_on_the_roster_is_told_the_list(study):
    study.authority.command("remove", "site", "north")
    done = study.at("north", "partners")
    assert (done.exit_code, "not on the study's roster" in done.stderr) == (2, True)


def test_without_tls_there_is_nothing_to_accept(tmp_path):
    (tmp_path / "site.toml").write_text(toml({"name": "a", "data": {"path": "a"}, "state": "s"}))
    done = invoke("partners", "--config", tmp_path / "site.toml", "--accept")
    assert (done.exit_code, "adds the whole noise" in done.stderr) == (2, True)


@pytest.mark.parametrize("how", [[], ["--in-process"]])
def test_run_accepts_its_own_sites_and_its_report_says_what_the_bound_means(tmp_path, how):
    tables = [write_table(tmp_path / f"{site}.csv") for site in SITES]
    options = ["--target", "class", "--epsilon", 1, "--max-rules", 1, "--out", tmp_path / "out"]
    done = invoke("run", *tables, *options, *how)
    assert done.exit_code == 0, done.stderr
    assert "More noise than needed" not in done.stdout
    assert "right at most 54.8% of the time" in (tmp_path / "out/report.html").read_text("utf-8")


def test_the_fingerprint_covers_every_name_and_key_in_any_order():
    lists = [{"a": "1", "b": "2"}, {"a": "2", "b": "1"}, {"a": "1", "c": "2"}, {"a": "1"}]
    assert len(set(map(fingerprint, lists))) == len(lists)
    assert fingerprint({"b": "2", "a": "1"}) == fingerprint(lists[0])
