"""Noise by default, and exact sums or rows only by each site's leave, on real processes."""

import json

import pytest

import arguendo
from support.cli import invoke
from support.deployment import Deployment, toml
from support.runs import planted

POLICIES = {
    "east": {},
    "north": {},
    "south": {"allow_exact": True, "epsilon_budget": 100},
    "west": {"allow_exact": True, "epsilon_budget": 100},
}
WARY, TRUSTING = ["--sites", "east,north"], ["--sites", "south,west"]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("levels")
    with Deployment(folder) as study:
        study.start_coordinator()
        for seed, (site, policy) in enumerate(POLICIES.items()):
            lines = [",".join(map(str, row)) for row in planted(200, seed, noise=0.1)]
            (folder / f"{site}.csv").write_text("\n".join(["colour,x,y,class", *lines, ""]))
            study.start_agent(site, folder / f"{site}.csv", policy=policy)
        study.await_sites()
        study.config = folder / "operator.toml"
        study.config.write_text(toml({"coordinator": study.address, "insecure_plaintext": True}))
        yield study


@pytest.fixture(scope="module")
def model(study):
    """What `run --exact` makes of the tables of south and west, with a baseline for each."""
    tables = [study.folder / f"{site}.csv" for site in ("south", "west")]
    options = ["--target", "class", "--max-rules", 3, "--site-effects", "--exact", "--in-process"]
    assert invoke("run", *tables, *options, "--out", study.folder / "model").exit_code == 0
    return study.folder / "model/model.json"


def operate(study, *arguments):
    return invoke(*arguments, "--config", study.config)


def submit(study, *arguments):
    return operate(study, "submit", "--target", "class", "--max-rules", 3, *arguments)


def epsilon_in(folder):
    return json.loads((folder / "metrics.json").read_text())["privacy"]["epsilon"]


def test_an_empty_policy_takes_part_in_four_runs_with_noise(study, tmp_path):
    for _ in range(4):
        done = submit(study, *WARY, "--out", tmp_path)
        assert done.exit_code == 0, done.stderr
        assert "has noise, and costs each site ε = 4" in done.stderr
        assert epsilon_in(tmp_path) == 4
    fifth = submit(study, *WARY, "--out", tmp_path)
    assert fifth.exit_code == 2
    assert "policy.epsilon_budget has room for" in fifth.stderr
    config = ["--config", study.folder / "east.toml"]
    assert "warning  ledger" in invoke("preflight", *config).stdout
    assert "The budget of 10 has room" in invoke("ledger", *config).stdout
    assert "budget of" not in invoke("ledger", "--state", study.state("east")).stdout


@pytest.mark.parametrize(
    "command",
    [
        "submit --target class --exact",
        "submit --target class --strategy merge",
        "describe --target class --exact",
        "validate MODEL --exact",
        "refit MODEL --exact",
        "generalize --target class",
    ],
)
def test_one_empty_policy_refuses_a_run_without_noise_by_name(study, model, command, tmp_path):
    words = [model if word == "MODEL" else word for word in command.split()]
    done = operate(study, *words, "--sites", "north,south", "--out", tmp_path / "out")
    assert done.exit_code == 2
    assert "site north: " in done.stderr
    assert "policy.allow_exact is false" in done.stderr
    assert not (tmp_path / "out").exists()


def test_exact_sums_give_the_model_that_run_gives_and_the_ledger_says_so(study, model, tmp_path):
    done = submit(study, *TRUSTING, "--exact", "--site-effects", "--out", tmp_path)
    assert done.exit_code == 0, done.stderr
    assert "has noise" not in done.stderr
    assert (tmp_path / "model.json").read_bytes() == model.read_bytes()
    assert "No ε bounds" in invoke("ledger", "--config", study.folder / "west.toml").stdout


@pytest.mark.parametrize("command", ["describe --target class --delta 1e-7", "validate MODEL"])
def test_a_job_has_noise_even_where_the_sites_would_allow_none(study, model, command, tmp_path):
    words = [model if word == "MODEL" else word for word in command.split()]
    done = operate(study, *words, *TRUSTING, "--out", tmp_path)
    assert done.exit_code == 0, done.stderr
    assert epsilon_in(tmp_path) == 4


@pytest.mark.parametrize(
    "command",
    [
        "submit --target class --validate folds",
        "submit --target class --quorum 1",
        "submit --target class --exact --epsilon 1",
        "submit --target class --epsilon 1 --exact",
    ],
)
def test_what_noise_rules_out_is_refused_before_a_run_starts(study, command, tmp_path):
    before = operate(study, "status").stdout
    done = operate(study, *command.split(), *TRUSTING, "--out", tmp_path / "out")
    assert (done.exit_code, "--exact" in done.stderr) == (2, True)
    assert operate(study, "status").stdout == before


@pytest.mark.parametrize("more", [[], ["--recalibrate"]])
def test_a_refit_keeps_its_site_effects_under_noise(study, model, more, tmp_path):
    done = operate(study, "refit", model, *more, *TRUSTING, "--out", tmp_path)
    assert done.exit_code == 0, done.stderr
    assert epsilon_in(tmp_path) == 4
    assert json.loads((tmp_path / "model.json").read_bytes())["site_effects"]["baselines"]


def test_a_fault_that_is_not_of_the_noise_does_not_point_to_exact_sums(study):
    done = submit(study, "--outcome", "time")
    assert (done.exit_code, "--exact" in done.stderr) == (2, False)


def test_python_has_the_same_default_and_the_same_way_out(study):
    sites = arguendo.Deployment(study.config, ["south", "west"])
    assert "with noise at ε = 4" in repr(arguendo.learn(sites, "class", max_rules=2))
    assert arguendo.describe(sites, "class").metrics["privacy"]["epsilon"] == 4
    assert arguendo.describe(sites, "class", exact=True).description["overall"]["rows"] == 400
    with pytest.raises(arguendo.InputError, match=r"site east: .*policy\.allow_exact"):
        arguendo.learn(arguendo.Deployment(study.config, "east"), "class", exact=True)
    with pytest.raises(arguendo.InputError, match="Choose one"):
        arguendo.learn(sites, "class", exact=True, epsilon=1)
