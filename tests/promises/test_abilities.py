"""A run asks only for what every party can do."""

import json

import pytest

from arguendo.launch.local import MemoryNetwork
from arguendo_core.abilities import FIRST_RELEASE, THIS_BUILD, Build, needed_by
from arguendo_core.errors import InputError
from arguendo_core.settings.spec import RunSpec
from support.runs import Run, deal, planted
from support.tables import examples_of
from support.versions import losses


def test_a_silent_party_is_credited_with_just_what_the_release_can_do(stored):
    strategies = json.loads((stored / "strategies.json").read_text())
    settings = json.loads((stored / "spec.json").read_text())
    real = {f"strategy {name}" for name in strategies} | {f"setting {name}" for name in settings}
    assert Build.announced("", []) == Build("0.1.0", frozenset(real))
    assert real <= THIS_BUILD.abilities


def test_the_defaults_which_do_not_travel_are_those_of_the_release(stored):
    spec = RunSpec(target="class", sites=("north",))
    old = json.loads((stored / "spec.json").read_text())
    assert losses(old, json.loads(spec.model_dump_json())) == []
    assert needed_by(spec) <= FIRST_RELEASE.abilities


@pytest.mark.parametrize("lacking", ["strategy radi", "setting seed"])
def test_a_run_that_is_beyond_a_site_is_refused_before_anything_is_sent(lacking):
    class OneOlderSite(MemoryNetwork):
        def builds(self, sites):
            return {"s00": THIS_BUILD, "s01": Build("0.0.9", THIS_BUILD.abilities - {lacking})}

        def exchange(self, step, requests):
            pytest.fail("a request was sent")

    data = deal(examples_of(planted(20)), 2)
    with pytest.raises(InputError, match=rf"site s01 runs Arguendo 0\.0\.9, which lacks {lacking}"):
        Run(data, "radi", network=OneOlderSite, seed=1)


def test_what_a_party_announces_cannot_steer_a_terminal():
    assert Build.announced("9\x1b[2J", ["masks", "\x1b[2J"]) == Build("9[2J", frozenset({"masks"}))
