"""A site's config from an earlier release opens whole, and gains no trust that its owner withheld.

Beside each release's configs, meanings.json has what that release read from each, and which runs
among three sites it then permitted.
"""

import json
import shutil
from contextlib import closing
from pathlib import Path

import pytest
from click.testing import CliRunner

from arguendo.deploy import compose
from arguendo_agent.disclosure import budget
from arguendo_agent.disclosure.ledger import Entry, Ledger, RhoCaps
from arguendo_agent.service.config import AgentConfig
from arguendo_core.errors import InputError, PolicyError
from arguendo_core.net.settings import load_config
from arguendo_core.settings.spec import RunSpec
from arguendo_core.settings.strategies import TRAITS
from arguendo_core.statistics.accounting import rho_for

FOLDER = Path(__file__).with_name("policies")
MEANINGS = {
    f"{release}/{name}": meaning
    for release in ("0.1", "0.2")
    for name, meaning in json.loads((FOLDER / release / "meanings.json").read_text()).items()
}


def policy_of(name):
    return load_config(AgentConfig, FOLDER / f"{name}.toml", {}).policy


def permits(policy, strategy, epsilon=None):
    study = {"study": policy.study_schema.shared()} if policy.study_schema else {}
    sites = ("east", "north", "south")
    spec = RunSpec(target="class", sites=sites, strategy=strategy, epsilon=epsilon, **study)
    try:
        policy.check("north", spec)
    except PolicyError:
        return False
    return True


@pytest.mark.parametrize("name", MEANINGS)
def test_every_setting_keeps_its_value_and_an_unbounded_life_gets_the_default_budget(name):
    before = MEANINGS[name]["policy"]
    expected = {key: value for key, value in before.items() if key != "groups"}
    expected |= {"epsilon_budget": before.get("epsilon_budget") or 10, "allow_exact": False}
    assert expected.items() <= policy_of(name).model_dump(mode="json").items()


@pytest.mark.parametrize("name", MEANINGS)
def test_without_noise_only_the_runs_that_allow_rows_permitted_are_left(name):
    policy, before = policy_of(name), MEANINGS[name]["permitted"]
    rows = {s for s, traits in TRAITS.items() if traits.small_rules and policy.allow_rows}
    assert {s for s in TRAITS if permits(policy, s)} == rows.intersection(before)


@pytest.mark.parametrize("name", MEANINGS)
def test_sealed_goes_on_with_noise_wherever_it_ran_at_all(name):
    ran = {"sealed", "sealed with noise"}.intersection(MEANINGS[name]["permitted"])
    assert permits(policy_of(name), "sealed", epsilon=1) == bool(ran)


@pytest.mark.parametrize(
    ("name", "spent", "cap"),
    [
        ("0.2/noise-and-rows", 0, "max_epsilon"),
        ("0.2/small-budget", 0, "epsilon_budget"),
        ("0.2/usual", 4, "epsilon_budget"),
    ],
)
def test_the_owners_caps_hold_and_what_a_ledger_has_spent_still_counts(name, spent, cap):
    rho = rho_for(4, 1e-6)
    with closing(Ledger(None)) as ledger:
        for number in range(spent):
            entry = Entry(f"run-{number}", 1, "coordinator", "Sums", "a", 9, 0, [], [], rho=rho)
            ledger.append([entry], "data", None, RhoCaps(rho))
        with pytest.raises(PolicyError, match=rf"policy\.{cap}"):
            budget.reserve(ledger, policy_of(name), "next", rho)


@pytest.mark.parametrize(("name", "told"), [("0.2/site-groups", True), ("0.2/usual", False)])
def test_an_owner_who_chose_groups_at_the_site_is_told_that_the_choice_is_gone(name, told, caplog):
    policy_of(name)
    assert ("policy.groups" in caplog.text) == told


@pytest.mark.parametrize(
    ("head", "groups", "fault"),
    [
        ("version = 2", "study", "policy.groups"),
        ("", "sit", "policy.groups"),
        ("version = 3", "study", "version"),
    ],
)
def test_only_what_version_1_allowed_is_migrated(tmp_path, head, groups, fault):
    text = (FOLDER / "0.1/empty.toml").read_text()
    (tmp_path / "site.toml").write_text(f'{head}\n{text}\npolicy.groups = "{groups}"')
    with pytest.raises(InputError, match=fault):
        load_config(AgentConfig, tmp_path / "site.toml", {})


def test_the_owners_word_in_a_stored_config_allows_exact_sums(tmp_path):
    text = (FOLDER / "0.2/usual.toml").read_text()
    (tmp_path / "site.toml").write_text(f"{text}allow_exact = true\n")
    assert permits(load_config(AgentConfig, tmp_path / "site.toml", {}).policy, "sealed")


@pytest.mark.parametrize("release", ["0.1", "0.2"])
def test_a_stored_compose_folder_is_prepared_again_with_no_exact_sums(release, tmp_path):
    path = tmp_path / "site-north/config.toml"
    path.parent.mkdir()
    shutil.copy(FOLDER / release / "compose.toml", path)
    done = CliRunner().invoke(compose.main, [str(tmp_path), "/services.yml", "/t/north.csv"])
    assert done.exit_code == 0, done.output
    policy = load_config(AgentConfig, path, {}).policy
    assert (policy.min_group, policy.allow_exact) == (7, False)
    assert "groups" not in path.read_text()
