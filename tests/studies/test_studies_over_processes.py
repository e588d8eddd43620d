"""Studies over real processes with TLS, at three sites with an empty policy."""

import json
import sqlite3
import subprocess
import threading
from contextlib import closing, contextmanager

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import arguendo
from arguendo_coordinator.runs.run import execute
from arguendo_coordinator.service import attempts
from arguendo_coordinator.service.config import CoordinatorConfig
from arguendo_coordinator.service.process import CoordinatorService
from arguendo_core.errors import InputError
from arguendo_core.messages.session import Open
from arguendo_core.net.settings import load_config
from arguendo_core.statistics.accounting import rho_for
from arguendo_core.wire.codec import encode
from support.certificates import Authority
from support.cli import COMMAND, invoke
from support.deployment import Deployment, eventually, toml
from support.studies import FORMULA, SCHEMA, SITES, TABLE_ONE, plan_of, write_tables

PLAN = plan_of(FORMULA)
SEARCH = {"name": "search", "job": "learn"}


class Sites(Deployment):
    def ledger(self, site):
        return json.loads(invoke("ledger", "--state", self.state(site), "--json").stdout)

    def sent(self, site, run):
        runs = {own["run"]: own["entries"] for own in self.ledger(site)["runs"]}
        return [entry["kind"] for entry in runs.get(run, ())]

    def operate(self, *words):
        return invoke(*words, "--config", self.folder / "operator.toml")

    def await_owners(self, study, *sites):
        awaited = f"waiting for approval at {', '.join(sites[:-1])} and {sites[-1]}. "
        eventually(lambda: awaited in self.operate("status", study).stdout)

    def approve(self, study, *sites):
        for site in sites:
            done = invoke("approve", study, "--yes", "--config", self.folder / f"{site}.toml")
            assert done.exit_code == 0, done.stderr

    def carry_out(self, study, plan=PLAN, approve=False):
        with self.control(tls=self.operator) as control:
            eventually(lambda: self.operate("sites").stdout.count(" connected ") == len(SITES))
            control.submit_study(study, plan)
            if approve:
                self.await_owners(study, *SITES)
                self.approve(study, *SITES)
            return control.wait(study)

    def submit_and_leave(self, name, *analyses, **top):
        """`arguendo study`, killed once the coordinator has the study. Gives its id and command."""
        path, before = self.folder / f"{name}.toml", self.operate("status").stdout.split()
        path.write_text(toml({"title": name, "target": "ill", "schema": SCHEMA} | top))
        path.write_text(path.read_text() + toml({"analysis": list(analyses)}))
        words = ["study", path, "--out", self.folder / name]
        config = ["--config", self.folder / "operator.toml"]

        def submitted():
            assert client.poll() is None
            rows = map(str.split, self.operate("status").stdout.splitlines())
            return [row[0] for row in rows if row[2] == "study" and row[0] not in before]

        with subprocess.Popen([*COMMAND, *words, *config]) as client:
            try:
                return eventually(submitted)[0], words
            finally:
                client.kill()


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    with Sites(folder := tmp_path_factory.mktemp("processes")) as sites:
        authority, sites.tables = Authority(folder), write_tables(folder)
        sites.operator = authority.enrol("operator", "ada")
        sites.start_coordinator(tls=authority.enrol("coordinator"), roster=authority.roster)
        for site, path in sites.tables.items():
            sites.start_agent(site, path, tls=authority.enrol("site", site), policy={})
        sites.await_sites()
        link = {"coordinator": sites.address, "tls": sites.operator}
        (folder / "operator.toml").write_text(toml(link))
        yield sites


def test_an_approved_formula_is_statsmodels_fit_after_every_party_was_killed_while_it_waited(sites):
    study, again = sites.submit_and_leave("exact", FORMULA, exact=True)
    sites.await_owners(study, *SITES)
    sites.kill("coordinator")
    sites.approve(study, "east")
    sites.restart("north")
    sites.restart("coordinator")
    sites.await_owners(study, "north", "south")
    assert [sites.sent(site, f"{study}-1") for site in SITES] == [[], [], []]
    sites.approve(study, "north", "south")
    done = sites.operate(*again)
    assert done.exit_code == 0, done.stderr

    rows = pd.concat(map(pd.read_csv, sites.tables.values()), ignore_index=True)
    oracle = smf.logit("y ~ age + dose", rows.assign(y=1 * (rows.ill == "yes"))).fit(disp=0)
    model = arguendo.Model.load(sites.folder / "exact" / "main")
    terms = model.terms.set_index("formula").loc[["age", "dose"]]
    np.testing.assert_allclose(terms.coefficient, oracle.params[1:], rtol=1e-4)
    np.testing.assert_allclose(terms.standard_error, oracle.bse[1:], rtol=1e-3)
    np.testing.assert_allclose(model.predict_proba(rows)["yes"], oracle.predict(), atol=1e-4)
    record = json.loads((sites.folder / "exact" / "study.json").read_text())
    assert (record["id"], tuple(record["approved_by"])) == (study, SITES)


def test_a_changed_plan_a_second_use_and_a_bare_run_are_refused(sites):
    sites.carry_out("used-once", approve=True)
    with pytest.raises(InputError, match="A changed plan is a new study"):
        sites.carry_out("used-once", plan_of(FORMULA | {"formula": "age"}))
    sites.operate("prune", "--older-than", 0)  # so that it is for the sites to refuse
    with pytest.raises(InputError, match=r"site east: .* proposed with another plan"):
        sites.carry_out("used-once", plan_of(FORMULA | {"formula": "age"}))
    sites.operate("prune", "--older-than", 0)
    with pytest.raises(InputError, match=r"site east: .* a plan is approved for one use"):
        sites.carry_out("used-once")
    done = sites.operate("submit", "--target", "ill", "--exact", "--out", sites.folder / "bare")
    assert (done.exit_code, "write the analysis in a plan" in done.stderr) == (2, True)

    with sites.control(tls=sites.operator) as control:
        control.submit_study("used-anew", PLAN)
        sites.await_owners("used-anew", *SITES)
        control.cancel("used-anew")
    assert [sites.sent(site, "used-anew-1") for site in SITES] == [[], [], []]


@contextmanager
def held_in(sites, run):
    """Holds north's ledger, and so the run, from a moment at which that run has spent something."""
    with closing(sqlite3.connect(sites.state("north") / "ledger.sqlite", 30)) as db:

        def has_spent():
            db.rollback()
            db.execute("BEGIN IMMEDIATE")
            found = db.execute("SELECT 1 FROM entries WHERE run = ? AND rho > 0", (run,)).fetchall()
            return found or db.rollback()

        eventually(has_spent)
        yield


def test_four_analyses_at_4_charge_each_ledger_just_that_after_kills_in_the_third(sites):
    check = {"name": "check", "job": "validate", "model": "main"}
    plan, study = plan_of(TABLE_ONE, FORMULA, SEARCH, check, epsilon=4), "four-analyses"
    with sites.control(tls=sites.operator) as control:
        control.submit_study(study, plan)
        with held_in(sites, f"{study}-3"):
            states = [analysis.state for analysis in control.status(study).study.analyses]
            sites.kill("coordinator")
            sites.kill("north")
    assert states == ["done", "done", "running", ""]
    assert 0 < sites.ledger("north")["runs"][-1]["rho"] < 0.9 * plan.analyses[2].rho
    sites.restart("coordinator")
    sites.restart("north")
    files = sites.carry_out(study, plan)
    assert {path.partition("/")[0] for path in files} >= {"table1", "main", "search", "check"}
    started = [
        line["run"] for line in sites.events("coordinator") if line["event"] == "run started"
    ]
    assert started == [f"{study}-3", f"{study}-4"]
    for site in SITES:
        budget = sites.ledger(site)["budget"]
        assert budget["rho_spent"] == pytest.approx(rho_for(4, 1e-6), rel=1e-6)
        assert budget["rho_spent"] <= rho_for(4, 1e-6)


class Straying:
    """The network of a coordinator that opens the approved run, whatever it goes on to ask."""

    def __init__(self, network, spec):
        self.assemble, self._network, self._spec = network.assemble, network, spec

    def exchange(self, step, requests):
        opening = dict.fromkeys(requests, encode(Open(self._spec)).packet)
        return self._network.exchange(step, requests if step else opening)


def test_under_an_approved_formula_the_sites_refuse_a_search(sites, monkeypatch):
    """The last test, since it puts a coordinator of its own in the place of the process."""
    sites.restart("coordinator")  # which writes its address into its config
    sites.kill("coordinator")
    service = CoordinatorService(
        load_config(CoordinatorConfig, sites.folder / "coordinator.toml", {})
    )
    (thread := threading.Thread(target=service.serve)).start()
    search = plan_of(SEARCH).analyses[0].spec
    try:
        monkeypatch.setattr(attempts, "execute", lambda _, links, *__: execute(search, links))
        with pytest.raises(InputError, match="is not analysis main of the plan"):
            sites.carry_out("other-settings", approve=True)
        monkeypatch.setattr(
            attempts, "execute", lambda own, links, *_: execute(search, Straying(links, own))
        )
        with pytest.raises(InputError, match="do not call for this GradientHistogram"):
            sites.carry_out("other-questions", approve=True)
    finally:
        service.stop()
        thread.join()
    assert sites.sent("east", "other-settings-1") == ["Refusal"]
