"""What a site notices about its own table reaches the operator, as far as it may leave."""

from contextlib import closing

import numpy as np
import pytest

from arguendo.launch.local import MemoryNetwork, local_agent
from arguendo_agent.disclosure.policy import Policy
from arguendo_coordinator.runs.run import execute
from arguendo_core.errors import RunError
from arguendo_core.messages.session import Begun
from arguendo_core.messages.wild_rows import Fences, Gauge, LeaveOut
from arguendo_core.reading import read
from arguendo_core.settings.spec import RunSpec
from support.cohorts import PREDICTORS, SETTINGS, cohort, dealt

NAMED = {"include": PREDICTORS, "search": False}


def tables():
    """At south, one pressure is wild, and another row has a spreadsheet's error for an age."""
    north, south = (t.reset_index(drop=True) for t in dealt(cohort("number", 200), 2))
    south.loc[41, "pressure"] = 54321.0
    south["age"] = np.where(south.index == 3, "#DIV/0!", south.age.astype(str))
    return {"north": north, "south": south}


def warnings_of(south=None, **settings):
    data = tables()
    spec = RunSpec(sites=tuple(data), strategy="sealed", **SETTINGS["number"], **settings)
    policy = Policy.granting("sealed", spec=spec)
    policies = {"north": policy, "south": policy.model_copy(update=south)}
    agents = {site: local_agent(site, read(data[site]), policies[site]) for site in data}
    with closing(agents["north"].ledger), closing(agents["south"].ledger):
        return " ".join(execute(spec, MemoryNetwork(agents)).metrics.warnings)


def test_the_operator_hears_of_the_site_and_column_but_of_no_cell_or_row():
    told = warnings_of(guidance=NAMED)
    assert "Site south says that its column 'age' has spreadsheet errors" in told
    assert "Left out fewer than 5 wild rows at south, where 'pressure'" in told
    assert not any(secret in told for secret in ("north", "54321", "42", "DIV"))


def test_a_site_that_keeps_its_own_figures_is_not_named():
    told = warnings_of({"own_figures": False}, guidance=NAMED)
    assert "Left out fewer than 5 wild rows at a site that keeps its own figures" in told
    assert not any(secret in told for secret in ("south", "spreadsheet"))


def test_under_noise_nothing_that_a_cell_causes_is_told():
    told = warnings_of(guidance=NAMED, epsilon=50)
    assert not any(secret in told for secret in ("south", "spreadsheet", "wild"))


def test_a_site_refuses_to_be_asked_with_and_without_each_row(monkeypatch):
    def probing(federation):
        for band in range(90, 93):
            federation.ask_all(LeaveOut(Fences((Gauge("dose", 0, 1, band),)), ()), Begun)

    monkeypatch.setattr("arguendo_coordinator.runs.wild_rows.learn", probing)
    with pytest.raises(RunError, match="too often"):
        warnings_of(guidance=NAMED)
