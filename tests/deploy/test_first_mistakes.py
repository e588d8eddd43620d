"""What a study's first day runs into: no TLS, the wrong config, an agent that nobody started."""

import json
import time

import pytest

from arguendo_agent.service.config import AgentConfig
from arguendo_coordinator.service import connections
from arguendo_core.errors import InputError
from arguendo_core.net.settings import load_config
from support.cli import invoke
from support.deployment import toml
from support.threads import Threads

SITE = {"name": "east", "data": "east.csv", "state": "state"}
COORDINATOR = {"state": "state", "listen": "127.0.0.1:0"}


@pytest.fixture
def config(tmp_path):
    (tmp_path / "east.csv").write_text(
        "x,class\n" + "".join(f"{x},{'ab'[x > 20]}\n" for x in range(40))
    )

    def written(values):
        (tmp_path / "config.toml").write_text(toml(values))
        return tmp_path / "config.toml"

    return written


@pytest.fixture
def study(tmp_path, config, monkeypatch):
    monkeypatch.setattr(connections, "_REDIAL_SECONDS", 0)
    with Threads(tmp_path) as study:
        study.start_coordinator()
        study.start_agent("east", tmp_path / "east.csv")
        yield study


@pytest.mark.parametrize(
    ("command", "values"), [("coordinator", COORDINATOR), ("agent", SITE), ("sites", {})]
)
def test_no_party_goes_without_tls_on_loopback_unless_told_to(study, config, command, values):
    link = {} if command == "coordinator" else {"coordinator": study.address}
    done = invoke(command, "--config", config(values | link))
    assert done.exit_code == 2
    assert "any user of this machine" in done.stderr and "insecure_plaintext" in done.stderr


def test_data_may_be_just_a_path_which_starts_at_the_configs_folder(config, tmp_path):
    assert load_config(AgentConfig, config(SITE), {}).data.path == tmp_path / "east.csv"
    other = load_config(AgentConfig, config(SITE), {"data": {"path": tmp_path / "west.csv"}})
    assert other.data.path == tmp_path / "west.csv"


@pytest.mark.parametrize(
    ("command", "values", "whose"),
    [
        ("preflight", COORDINATOR, "the coordinator"),
        ("ledger", COORDINATOR | {"roster": "roster.toml"}, "the coordinator"),
        ("preflight", {"coordinator": "127.0.0.1:0"}, "an operator"),
        ("sites", COORDINATOR, "the coordinator"),
        ("coordinator", SITE, "a site"),
    ],
)
def test_another_partys_config_is_named_as_that(config, command, values, whose):
    done = invoke(command, "--config", config(values))
    assert done.exit_code == 2
    assert f"looks like the config of {whose}" in done.stderr


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"tls": "cert.pem"}, "tls: give a section"),
        ({"tls": {"ca": "ca.pem"}}, "tls.cert: it is not set"),
        ({"polcy": {}}, "polcy: there is no such setting"),
        ({"policy": {"targets": "class"}}, "policy.targets: give a list"),
        ({"policy": {"min_group": "five"}}, "policy.min_group: give a whole number"),
        ({"keepalive_seconds": 0}, "keepalive_seconds: it must be greater"),
        ({"data": "sqlite:///site.db"}, "data: give either table or query"),
    ],
)
def test_a_mistake_in_a_config_is_told_in_our_words(config, change, message):
    with pytest.raises(InputError, match=message):
        load_config(AgentConfig, config(SITE | change), {})


def test_a_site_that_was_never_started_is_named_at_once(study):
    began = time.monotonic()
    done = invoke("submit", "--target", "class", "--sites", "east,west", *study.operator)
    assert time.monotonic() - began < 20  # the wait for a site that is away is 60 s
    assert (done.exit_code, "no agent has connected for west" in done.stderr) == (2, True)
    assert study.control.runs() == []


def test_a_quorum_starts_at_once_without_a_site_that_was_never_started(study):
    began = time.monotonic()
    metrics = json.loads(study.run(sites=("east", "west"), quorum=1)["metrics.json"])
    assert time.monotonic() - began < 20
    assert list(metrics["sites"]) == ["east"]
