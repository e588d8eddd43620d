"""The switch that pauses a site."""

import json
import sqlite3
from contextlib import closing

import pytest

from arguendo_agent.disclosure.ledger import Entry, Ledger, PausedError
from arguendo_agent.session import Session
from arguendo_core.errors import RunError
from arguendo_core.messages.session import PAUSED
from arguendo_core.settings.spec import RunSpec
from support.deployment import eventually
from support.joined import Joined


def ledger(study, site):
    return json.loads(study.at(site, "ledger", "--json").stdout)


def is_known_as_paused(study, site):
    return (seen := study.sites()[site]).warning == PAUSED and not seen.connected


def test_a_paused_ledger_takes_no_message_not_even_a_refusal():
    with closing(Ledger(None)) as own:
        assert (own.switch(True, "Grace"), own.switch(True, "Ada")) == (True, False)
        for kinds in (["Sums"], ["Refusal"], []):
            entries = [Entry("run", 0, "coordinator", k, "0" * 64, 1, 0, [], []) for k in kinds]
            with pytest.raises(PausedError):
                own.append(entries, "", None)
        assert (own.entries(), [one.by for one in own.switchings()]) == ([], ["Grace"])


def test_a_pause_outlasts_a_restart_and_the_lead_is_told_why(study):
    study.add("north")
    assert "Nothing more leaves" in study.at("north", "pause", "--by", "Grace").stdout
    eventually(lambda: is_known_as_paused(study, "north"))
    study.stop_agent("north")
    study.start_agent("north", connects=False)
    answers = study.control.dry_run(RunSpec(target="class", sites=["north"], epsilon=1))
    assert PAUSED in answers["north"].text
    assert "The site is paused" in study.at("north", "preflight").stdout
    assert not ledger(study, "north")["runs"]
    study.at("north", "pause", "--resume", "--by", "Ada")
    eventually(lambda: study.sites()["north"].connected)
    switched = [(one["paused"], one["by"]) for one in ledger(study, "north")["pauses"]]
    assert switched == [(True, "Grace"), (False, "Ada")]


def test_a_pause_that_no_agent_would_see_says_so(study):
    assert study.join(study.token("north"), "north").exit_code == 0
    assert "No agent is running on" in study.at("north", "pause").stdout


@pytest.mark.parametrize("moment", ["and at once resumed", "for a while"])
def test_a_study_paused_in_a_step_goes_on_at_no_further_cost(study, monkeypatch, moment):
    for site in ("north", "south"):
        study.add(site)
    handle, pauses, config = Session.handle, [5], study.settings("north")

    def switch(paused):
        with closing(Ledger(config.state, config.keys)) as own:
            own.switch(paused, "Grace")

    def interrupted(session, step, request):
        if session._name != "north" or step not in pauses:
            return handle(session, step, request)
        pauses.clear()
        switch(True)
        try:
            return handle(session, step, request)
        finally:
            if moment == "and at once resumed":
                switch(False)

    monkeypatch.setattr(Session, "handle", interrupted)
    study.propose("paused-study", "Age", "epsilon = 4")
    if moment == "for a while":
        eventually(lambda: PAUSED in study.control.status("paused-study").detail)
        switch(False)
    assert "main/model.json" in study.control.wait("paused-study")
    assert ledger(study, "north")["budget"]["epsilon_spent"] == pytest.approx(4, rel=1e-5)
    with closing(sqlite3.connect(config.state / "ledger.sqlite")) as db:
        query = "SELECT time FROM events WHERE kind LIKE 'site %' ORDER BY id"
        span = [time for (time,) in db.execute(query)]
        assert not db.execute("SELECT 1 FROM entries WHERE time > ? AND time < ?", span).fetchall()


def test_a_long_pause_fails_a_run_that_is_no_study_and_names_the_cause(tmp_path):
    with Joined(tmp_path) as study:
        study.config.write_text(f"site_timeout_seconds = 1\n{study.config.read_text()}")
        study.start_coordinator()
        study.add("north")
        study.at("north", "pause")
        eventually(lambda: is_known_as_paused(study, "north"))
        with pytest.raises(RunError, match=PAUSED):
            study.run(epsilon=1)
        assert ledger(study, "north")["budget"]["rho_spent"] == 0
