"""A study at a coordinator: its wait, its ends and its owners' command, on threads with TLS."""

import json
import logging
import secrets
from contextlib import closing

import pytest

from arguendo.deploy import partners, studies
from arguendo_agent.disclosure.ledger import Ledger
from arguendo_agent.service.config import AgentConfig
from arguendo_core.errors import InputError, RunError
from arguendo_core.messages.study import MAX_STUDIES
from arguendo_core.net.settings import load_config
from support.certificates import Authority, tls_in
from support.cli import invoke
from support.deployment import eventually, toml
from support.studies import FORMULA, SCHEMA, SITES, TABLE_ONE, plan_of, write_tables
from support.threads import Threads

POLICIES = {"east": {"allow_exact": True}, "north": {}, "south": {}}
PLAN = plan_of(TABLE_ONE, FORMULA)
TIMEOUT_SECONDS = 0.5


class Sites(Threads):
    def join(self, site, tls):
        table = self.folder / f"{site}.csv"
        config = {"name": site, "data": {"path": table}, "tls": tls, "policy": POLICIES[site]}
        config |= {"state": self.folder / f"{site}-state", "coordinator": self.address}
        (self.folder / f"{site}.toml").write_text(toml(config))
        self.start_agent(site, table, tls=tls, policy=POLICIES[site])

    def leave(self, site):
        self.agents[site].stop()
        eventually(lambda: not self.sites()[site].connected)
        eventually(lambda: not self.agents[site]._held._exit_callbacks)  # its folder is free

    def rejoin(self, site):
        self.join(site, tls_in(self.folder / f"site-{site}"))

    def at(self, site, command, *words, **options):
        return invoke(command, "--config", self.folder / f"{site}.toml", *words, **options)

    def decide(self, site, study, *words):
        done = self.at(site, "approve", study, "--yes", "--by", "Grace", *words)
        assert done.exit_code == 0, done.stderr

    def submit(self, plan=PLAN, awaited=("north", "south")):
        self.control.submit_study(study := secrets.token_hex(6), plan)
        self.await_owners(study, *awaited)
        return study

    def await_owners(self, study, *sites):
        eventually(lambda: tuple(self.control.status(study).study.awaited) == sites, 20)

    def ledger(self, site):
        return json.loads(self.at(site, "ledger", "--json").stdout)

    def state(self, site, study):
        return next(
            p["state"] for p in self.ledger(site)["plans"] if p["proposal"]["study"] == study
        )


@pytest.fixture(scope="module")
def deployment(tmp_path_factory):
    write_tables(folder := tmp_path_factory.mktemp("studies"))
    with Sites(folder, Authority(folder)) as sites:
        sites.start_coordinator(site_timeout_seconds=TIMEOUT_SECONDS)
        for site in SITES:
            sites.join(site, sites.authority.enrol("site", site))
        yield sites


@pytest.fixture
def sites(deployment):
    yield deployment
    for run in deployment.control.runs():
        deployment.control.cancel(run.run)
    for agent in deployment.agents.values():
        eventually(lambda agent=agent: not agent._workers)


def test_a_check_says_who_must_approve_and_what_it_costs_and_proposes_nothing(sites):
    before = sites.ledger("north")["plans"], sites.control.runs()
    rows = [line.split() for line in studies.check(sites.control, PLAN).splitlines()]
    assert rows[1:3] == [["east", "take", "part"], ["north", "wait", "for", "approval"]]
    noisy = studies.check(sites.control, plan_of(TABLE_ONE, FORMULA, epsilon=3))
    assert noisy.splitlines()[2].split()[:5] == ["north", "take", "part", "3", "10"]
    assert (sites.ledger("north")["plans"], sites.control.runs()) == before


def test_a_check_gives_every_sites_reasons_once_with_their_analyses(sites):
    with pytest.raises(InputError) as raised:
        studies.check(sites.control, plan_of(TABLE_ONE, FORMULA | {"formula": "dos"}, epsilon=11))
    assert str(raised.value).count("the plan costs ε = 11") == 3
    assert "site south, for 'main': the formula names 'dos'" in str(raised.value)


def test_a_study_waits_in_silence_while_other_runs_go_on_and_ends_when_approved(
    sites, tmp_path, caplog
):
    study = sites.submit()
    shown = invoke("status", study, *sites.operator).stdout
    assert "waiting for approval at north and south" in shown
    assert f"arguendo approve {PLAN.digest[:20]}" in shown
    assert f"Study {study} awaits approval at north" in invoke("status", *sites.operator).stdout
    head = sites.ledger("north")["head"]
    caplog.clear()  # of the submission, which an earlier test's log level may have let in
    with caplog.at_level(logging.INFO):
        assert sites.control.status(study, wait=3 * TIMEOUT_SECONDS).state == "running"
    assert (sites.ledger("north")["head"], caplog.records) == (head, [])
    assert "description.json" in sites.run(target="ill", strategy="describe", sites=["east"])

    sites.decide("north", PLAN.digest[:8])
    sites.await_owners(study, "south")
    assert [a.state for a in sites.control.status(study).study.analyses] == ["", ""]
    sites.decide("south", study)
    done = invoke("fetch", study, "--out", tmp_path, *sites.operator)
    assert done.exit_code == 0, done.stderr
    record = json.loads((tmp_path / "study.json").read_text())
    assert (record["approved_by"], record["deployed"]) == (["north", "south"], True)
    assert (tmp_path / "main" / "model.json").exists()
    listed = sites.at("north", "ledger").stdout
    assert f"digest {PLAN.digest}\n  approved on " in listed
    assert f"-1 is {PLAN.analyses[0].name}\n" in listed
    assert "UTC by Grace" in listed

    sites.control.submit_study(study, PLAN)
    assert sites.control.status(study).state == "done"
    sites.control.prune(0)
    assert sites.control.runs() == []


def test_a_declined_study_ends_everywhere_and_names_the_site(sites):
    study = sites.submit()
    sites.decide("north", study)
    sites.decide("south", study, "--decline")
    with pytest.raises(InputError, match="site south: its owner has declined"):
        sites.control.wait(study)
    assert "site south: its owner has declined" in invoke("status", study, *sites.operator).stdout
    eventually(lambda: sites.state("north", study) == "ended")
    done = sites.at("south", "approve", study, "--yes")
    assert (done.exit_code, "it was declined" in done.stderr) == (2, True)


def test_a_study_outwaits_a_site_and_keeps_what_it_finished_before_a_withdrawal(sites, tmp_path):
    first = TABLE_ONE | {"sites": ["east"]}
    study = sites.submit(plan_of(first, FORMULA))
    sites.decide("north", study)
    with closing(Ledger(sites.folder / "east-state")) as east, east._transaction():
        sites.decide("south", study)  # and the first analysis cannot answer
        eventually(lambda: sites.control.status(study).study.analyses[0].state)
        sites.leave("south")
    eventually(lambda: sites.control.status(study).detail == "waiting for south")
    assert sites.control.status(study, wait=2 * TIMEOUT_SECONDS).state == "running"
    sites.control.prune(0)
    assert sites.control.status(f"{study}-1").state == "done"
    sites.decide("south", study, "--withdraw")
    sites.rejoin("south")
    done = invoke("fetch", study, "--out", tmp_path, *sites.operator)
    assert done.exit_code == 2
    assert "analysis 'main': site south: its owner has withdrawn" in done.stderr
    assert (tmp_path / "table1" / "description.json").exists()
    assert not (tmp_path / "main").exists()


def test_cancelling_a_studys_run_cancels_the_study(sites):
    with closing(Ledger(sites.folder / "east-state")) as east:
        study = sites.submit()
        sites.decide("north", study)
        with east._transaction():
            sites.decide("south", study)
            eventually(lambda: sites.control.status(study).study.analyses[0].state)
            sites.control.cancel(f"{study}-1")
    status = sites.control.status(study)
    assert (status.state, status.cancelled_by) == ("cancelled", "ada")
    assert [analysis.state for analysis in status.study.analyses] == ["cancelled", ""]
    with pytest.raises(RunError, match=f"study {study} was cancelled"):
        sites.control.wait(study)
    with pytest.raises(InputError, match="has no results"):
        sites.control.fetch(study)


def test_a_studys_ids_are_its_own_and_only_so_many_may_wait(sites):
    study, runs = sites.submit(), sites.coordinator._runs
    with pytest.raises(InputError, match=f"belongs to study {study}"):
        runs.submit(f"{study}-2", PLAN.analyses[1].spec)
    with pytest.raises(InputError, match=f"belongs to study {study}"):
        sites.control.submit_study(f"{study}-2", PLAN)
    runs.submit("taken-id-2", PLAN.analyses[1].spec)
    with pytest.raises(InputError, match="already a run taken-id-2"):
        sites.control.submit_study("taken-id", PLAN)
    for _ in range(MAX_STUDIES - 1):
        sites.submit()
    with pytest.raises(InputError, match="8 studies are open"):
        sites.submit()
    assert sites.at("north", "approve").stdout.count(PLAN.digest[:20]) == MAX_STUDIES
    done = sites.at("north", "approve", PLAN.digest, "--yes")
    assert (done.exit_code, "Give the id of one" in done.stderr) == (2, True)


def test_the_owner_is_shown_the_plan_as_text_and_asked(sites, tmp_path):
    assert sites.at("north", "approve").stdout == "No plan waits at site north.\n"
    top = {"title": "Doses\x1b[2J", "target": "ill", "exact": True, "schema": SCHEMA}
    (path := tmp_path / "plan.toml").write_text(toml(top | {"analysis": [FORMULA]}))
    study = sites.submit(plan_of(FORMULA, title=top["title"]))
    assert sites.at("north", "approve", "--yes").exit_code == 2
    for answer in ("", "n\n"):
        done = sites.at("north", "approve", input=answer, color=True)
        assert (r"Doses\x1b[2J" in done.stdout, "\x1b" in done.stdout) == (True, False)
        assert sites.state("north", study) == "proposed"
    assert "\x1b" not in sites.at("north", "ledger", color=True).stdout
    assert sites.at("north", "approve", path, "--by", "Grace", input="y\n").exit_code == 0
    sites.await_owners(study, "south")
    path.write_text(path.read_text().replace("age + dose", "age"))
    done = sites.at("south", "approve", path, "--yes")
    assert (done.exit_code, "no plan that was proposed here" in done.stderr) == (2, True)


def test_an_approval_is_bound_to_the_partners_keys(sites):
    """Whoever holds the CA can make another east, as it is here. It is the last test for that."""
    study = sites.submit()
    shown = [sites.at(site, "approve", input="n\n").stdout for site in ("north", "south")]
    north = load_config(AgentConfig, sites.folder / "north.toml", {})
    keys = partners.listed(north)
    assert all(partners.fingerprint(keys) in words for words in shown)
    partners.accept(north, keys)
    assert "keys that you have accepted" in sites.at("north", "approve", input="n\n").stdout

    sites.leave("east")
    sites.decide("north", study)
    sites.decide("south", study)
    sites.authority.command("enrol", "site", "east", "--out", sites.folder / "new-east")
    sites.join("east", tls_in(sites.folder / "new-east"))
    with pytest.raises(InputError, match="site east signs with another key than the plan"):
        sites.control.wait(study)
    sites.control.submit_study("another-study", PLAN)
    with pytest.raises(InputError, match="site north: the study does not give site east the key"):
        sites.control.wait("another-study")
