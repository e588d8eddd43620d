"""A policy that was written for the release permits no more than it did."""

import json

import pytest

from arguendo_agent.disclosure.policy import Policy
from arguendo_agent.service.config import AgentConfig
from arguendo_core.errors import PolicyError
from arguendo_core.net.settings import load_config
from arguendo_core.settings.spec import RunSpec
from support.runs import Run, sites_of


def test_every_run_that_it_refused_is_still_refused(stored):
    refused = json.loads((stored / "refused.json").read_text())
    assert len(refused) > 100
    for policy, spec in refused:
        with pytest.raises(PolicyError):
            Policy(**policy).check("north", RunSpec(**spec))


@pytest.mark.parametrize(("carriers", "named"), [(4, False), (5, True)])
def test_groups_are_still_counted_at_the_site(stored, carriers, named):
    """Only the red rows fall ill. Over the study they are many, but the policy asks for 5 here."""
    policy = load_config(AgentConfig, stored / "agent-least.toml", {}).policy
    rows = [("red", 1, 1, "a")] * carriers + [("blue", 1, 1, "b"), ("green", 1, 1, "b")] * 20
    data = sites_of(**{f"s{number}": rows for number in range(6)})
    run = Run(data, "sealed", dict.fromkeys(data, policy))
    predicted = run.model.predict(data["s0"].rows.table).labels
    assert (predicted.names[predicted.codes[0]] == "a") is named
    assert not any(entry.rows or entry.exposed for own in run.entries.values() for entry in own)
