"""`arguendo study` on a deployment: its folder names the study, so nothing is spent twice."""

import json

import numpy as np
import pandas as pd
import pytest

import arguendo
from arguendo.deploy.control import Control
from support.cli import invoke
from support.deployment import eventually
from support.threads import Threads

PLAN = """\
title = "Relapse"
target = "relapse"
epsilon = 2

[schema.columns]
age = {type = "number", range = [30, 90]}
relapse = {type = "category"}

[[analysis]]
name = "main"
job = "formula"
formula = "age"

[[analysis]]
name = "check"
job = "validate"
model = "main"
"""


class Sites(Threads):
    def join(self, site, **policy):
        draw = np.random.default_rng(len(self.agents))
        rows = {"age": draw.integers(30, 90, 300), "relapse": draw.choice(["no", "yes"], 300)}
        pd.DataFrame(rows).to_csv(self.folder / f"{site}.csv", index=False)
        self.start_agent(site, self.folder / f"{site}.csv", policy=policy)

    def study(self, plan=PLAN, *options):
        (self.folder / "plan.toml").write_text(plan)
        out = ("--out", self.folder / "out")
        return invoke("study", self.folder / "plan.toml", *self.operator, *out, *options)

    def spent(self, site):
        ledger = invoke("ledger", "--state", self.folder / f"{site}-state", "--json")
        return json.loads(ledger.stdout)["budget"]["epsilon_spent"]

    def record(self):
        return json.loads((self.folder / "out/study.json").read_bytes())


@pytest.fixture
def sites(tmp_path):
    with Sites(tmp_path) as sites:
        sites.start_coordinator()
        sites.join("north")
        sites.join("south")
        yield sites


def interrupted(*_):
    raise KeyboardInterrupt


@pytest.mark.parametrize("call", ["submit_study", "wait"])
def test_the_same_command_follows_the_same_study_wherever_it_was_stopped(sites, monkeypatch, call):
    with monkeypatch.context() as patch:
        patch.setattr(Control, call, interrupted)
        assert sites.study().exit_code == 1
    begun = sites.record()
    changed = sites.study(PLAN, "--epsilon", 1)
    assert f"belongs to study {begun['id']}" in changed.stderr
    assert (changed.exit_code, sites.record()) == (2, begun)

    sites.join("late")
    assert sites.study().exit_code == 0
    assert sites.record()["id"] == begun["id"]
    assert "Nothing more was spent" in sites.study().stderr
    deployment = arguendo.Deployment(sites.operator[1])
    result = arguendo.study(sites.folder / "plan.toml", deployment, out=sites.folder / "out")
    assert result.metrics["privacy"]["epsilon_by_site"] == {"north": 2, "south": 2}
    assert [sites.spent(site) for site in sites.agents] == pytest.approx([2, 2, 0])

    files = [sites.folder / f"{site}.csv" for site in ("north", "south")]
    rehearsal = invoke("study", sites.folder / "plan.toml", *files, "--out", sites.folder / "out")
    for refused in (rehearsal, sites.study(PLAN, "--epsilon", 1)):
        assert "cannot be had again for free" in refused.stderr


def test_a_dry_run_and_a_plan_with_a_fault_spend_and_write_nothing(sites):
    dry = sites.study(PLAN, "--dry-run")
    assert "costs each site ε = 2" in dry.stdout
    assert "take part" in dry.stdout
    misspelt = sites.study(PLAN + 'subgroups = "aeg"\n')
    assert "line 18: analysis 'check': site north offers no column 'aeg'" in misspelt.stderr
    assert "epsilon_budget has room for 10" in sites.study(PLAN, "--epsilon", 11).stderr
    assert not (sites.folder / "out").exists()
    assert (sites.spent("north"), sites.control.runs()) == (0, [])


def test_what_was_paid_for_before_a_failure_is_saved_and_not_paid_for_again(sites):
    failing, spent = PLAN + 'positive = "perhaps"\n', []
    for _ in range(2):
        done = sites.study(failing)
        assert "no class 'perhaps'" in done.stderr
        assert "The results of main are saved in" in done.stderr
        spent.append(sites.spent("north"))
    assert 0 < spent[0] == spent[1] < 2
    assert sites.study(PLAN).exit_code == 2
    assert (sites.folder / "out/main/model.json").is_file()
    assert (sites.folder / "out/report.html").is_file()


def test_a_study_that_ended_with_nothing_gives_its_folder_to_a_changed_plan(sites, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Control, "wait", interrupted)
        sites.study(PLAN, "--exact")
    waiting = sites.record()["id"]
    eventually(lambda: sites.control.status(waiting).study.awaited)
    sites.control.cancel(waiting)
    assert sites.study().exit_code == 0
    assert sites.record()["id"] != waiting
