"""A deployment of the release is killed in mid-debate, and comes back as today's version."""

import json
from types import SimpleNamespace

import pytest

from support import plugins
from support.cli import invoke
from support.deployment import eventually
from support.versions import TODAY, MixedDeployment, losses

SITES = ("north", "south")


def ledger(study, *run):
    return json.loads(invoke("ledger", *run, "--state", study.state("north"), "--json").stdout)


@pytest.fixture(scope="module")
def upgraded(release, stored, tmp_path_factory):
    folder = tmp_path_factory.mktemp("upgrade")
    sources = dict.fromkeys(("coordinator", *SITES), release)
    with pytest.MonkeyPatch.context() as patch, MixedDeployment(folder, stored, sources) as study:
        signals = plugins.install(folder, patch)
        study.start({site: stored / f"{site}.csv" for site in SITES}, rows=True)
        with study.control() as control:
            done = [control.submit(study.spec(strategy=name)) for name in ("sealed", "radi")]
            files = {run: control.wait(run) for run in done}
            statuses = {run: control.status(run) for run in done}
            paused = dict.fromkeys(SITES, "paused")
            unfinished = control.submit(study.spec(strategy="radi", learners=paused))
        eventually((signals / "paused").exists)
        for name in sources:
            study.kill(name)
        before = release.arguendo("ledger", "--state", study.state("north"), "--json")
        opened = ledger(study)

        (signals / "go").touch()
        for name in sources:
            sources[name] = TODAY
            study.restart(name)
        study.await_sites()
        with study.control() as control:
            yield SimpleNamespace(
                study=study,
                control=control,
                files=files,
                statuses=statuses,
                unfinished=unfinished,
                debate=done[1],
                ledger_before=json.loads(before),
                ledger_opened=opened,
            )


def test_finished_runs_keep_their_status_and_files(upgraded):
    for run, files in upgraded.files.items():
        assert upgraded.control.fetch(run) == files
        status = upgraded.control.status(run)
        for field, value in upgraded.statuses[run].ListFields():
            assert getattr(status, field.name) == value


def test_the_ledger_opens_whole(upgraded):
    assert len(upgraded.ledger_before["runs"]) == 3
    assert upgraded.ledger_before["budget"]["spent"] > 0
    assert losses(upgraded.ledger_before, upgraded.ledger_opened) == []


def test_the_unfinished_run_ends_as_its_twin_did_and_charges_no_row_twice(upgraded):
    """The paused learner is id3, so this debate repeats the one that the release finished."""
    files = upgraded.control.wait(upgraded.unfinished)
    assert files["model.json"] == upgraded.files[upgraded.debate]["model.json"]
    assert ledger(upgraded.study)["budget"] == upgraded.ledger_opened["budget"]
