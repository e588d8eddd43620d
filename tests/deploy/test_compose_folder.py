"""The folder that deploy/compose.sh prepares. These need no Docker."""

import json
import re
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner

from arguendo.deploy import compose
from arguendo_agent.service.config import AgentConfig
from arguendo_coordinator.service.roster import load_roster
from arguendo_core.net.settings import load_config
from support.images import ROOT


def prepare(folder, *arguments):
    done = CliRunner().invoke(compose.main, [str(folder), "/clone/services.yml", *arguments])
    assert done.exit_code == 0, done.output


def config_of(folder, service):
    return load_config(AgentConfig, folder / service / "config.toml", {})


def test_a_strategy_is_granted_what_it_needs_and_the_next_takes_that_back(tmp_path):
    prepare(tmp_path, "/t/a.csv", "--strategy", "radi")
    config = config_of(tmp_path, "site-a")
    assert (config.policy.allow_rows, config.advertise) == (True, "site-a:7301")
    prepare(tmp_path, "/t/a.csv")
    config = config_of(tmp_path, "site-a")
    assert (config.policy.allow_rows, config.listen) == (False, None)


@pytest.mark.parametrize("asked", ["--exact", "--strategy=merge"])
def test_exact_sums_are_granted_only_to_a_run_that_asks_for_them(tmp_path, asked):
    prepare(tmp_path, "/t/a.csv", asked)
    policy = config_of(tmp_path, "site-a").policy
    assert (policy.allow_exact, policy.allow_rows) == (True, False)
    prepare(tmp_path, "/t/a.csv")
    assert not config_of(tmp_path, "site-a").policy.allow_exact


def test_relaying_is_granted_only_by_its_option(tmp_path):
    prepare(tmp_path, "/t/a.csv", "--strategy", "radi", "--relay")
    config = config_of(tmp_path, "site-a")
    assert (config.policy.relay, config.listen) == (True, None)
    prepare(tmp_path, "/t/a.csv", "--strategy", "radi")
    assert not config_of(tmp_path, "site-a").policy.relay


def test_preparing_again_keeps_keys_and_the_owners_policy_and_drops_a_site(tmp_path):
    prepare(tmp_path, "/t/a.csv", "/t/b.csv", "--min-group", "9")
    path, key = tmp_path / "site-a/config.toml", (tmp_path / "site-a/key.pem").read_bytes()
    path.write_text(path.read_text().replace("[policy]", "[policy]\nrow_budget = 7"))
    prepare(tmp_path, "/t/a.csv")
    policy = config_of(tmp_path, "site-a").policy
    assert (policy.row_budget, policy.min_group) == (7, 9)
    assert (tmp_path / "site-a/key.pem").read_bytes() == key
    assert load_roster(tmp_path / "coordinator/roster.toml").sites == ("a",)


def test_preparing_again_keeps_comments_and_revoked_keys(tmp_path):
    prepare(tmp_path, "/t/a.csv")
    paths = [tmp_path / "site-a/config.toml", tmp_path / "coordinator/roster.toml"]
    for path in paths:
        path.write_text(f"# As agreed in May.\n{path.read_text()}")
    paths[1].write_text(f'{paths[1].read_text()}revoked = ["{"0" * 64}"]\n')
    prepare(tmp_path, "/t/a.csv", "--strategy", "radi")
    assert all(path.read_text().startswith("# As agreed in May.") for path in paths)
    assert load_roster(paths[1]).revoked == ("0" * 64,)
    assert config_of(tmp_path, "site-a").listen == "0.0.0.0:7301"


def test_a_typo_in_a_config_is_named_before_any_container_starts(tmp_path):
    prepare(tmp_path, "/t/a.csv")
    path = tmp_path / "site-a/config.toml"
    path.write_text(path.read_text().replace("[policy]", "[policy]\nrow_budgte = 7"))
    done = CliRunner().invoke(compose.main, [str(tmp_path), "/services.yml", "/t/a.csv"])
    assert done.exit_code == 2
    assert done.stderr.startswith("Error: site-a/config.toml: policy.row_budgte")


def test_each_site_gets_a_host_name_of_its_own():
    names = ["north", "North", "north!", "北", "南", "x" * 64, "x" * 63, "-", "operator"]
    services = set(map(compose.service_name, names))
    assert len(services) == len(names)
    assert all(re.fullmatch(r"site(-[a-z0-9]+)+", s) and len(s) < 64 for s in services)


def test_a_site_mounts_only_what_is_its_own():
    tables = {"a": Path("/t/$HOME/a.csv"), "b": Path("/t/b.csv")}
    services = json.loads(compose.compose_file(tables, Path("/services.yml")))["services"]
    *binds, volume = services["site-a"]["volumes"]
    assert [(bind["source"], bind["read_only"]) for bind in binds] == [
        ("./site-a", True),
        ("/t/$$HOME/a.csv", True),
    ]
    assert volume == "site-a:/var/lib/arguendo"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent.csv --target class", "cannot read absent.csv"),
        ("a.csv", "with --target"),
        ("a.csv --target", "--target needs a value"),
        ("a.csv --target class --study .", "holds other files"),
        ("a.csv --target class --exact --epsilon=1", "Choose one"),
        ("--target class a.csv", "come before the options"),
    ],
)
def test_the_script_names_a_mistake_before_it_starts_anything(tmp_path, arguments, message):
    (tmp_path / "a.csv").touch()
    command = [ROOT / "deploy/compose.sh", *arguments.split()]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 2
    assert message in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["a.csv"]
