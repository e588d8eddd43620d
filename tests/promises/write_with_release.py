"""Run by the release: `write_with_release.py FOLDER RELEASE` stores what its users would.

Beside each file goes what the release itself reads from it.
"""

import itertools
import json
import os
import pickle
import sys
from pathlib import Path

import pandas as pd
from arguendo.control import OperatorConfig
from arguendo_agent.config import AgentConfig
from arguendo_agent.policy import Policy
from arguendo_coordinator.config import CoordinatorConfig
from arguendo_coordinator.roster import load_roster
from arguendo_core.spec import RunSpec
from arguendo_core.strategies import STRATEGIES
from click.testing import CliRunner

import arguendo
from arguendo.cli import cli
from arguendo.experiment.plan import Plan
from arguendo_core.errors import PolicyError
from arguendo_core.net.settings import load_config
from arguendo_core.reading import load_study

LINK = """
version = 1
insecure_plaintext = true
proxy = "http://127.0.0.1:3128"
keepalive_seconds = 7
tls = {ca = "ca.pem", cert = "cert.pem", key = "key.pem", domain = "study.example"}
"""
LAYOUT = """format = "csv", encoding = "cp1252", delimiter = ";", decimal = ",", \
date_order = "dmy", sheet = "2024", header_row = 2, skip_rows = [3]"""
CONFIGS = {
    "agent": f"""{LINK}
name = "north"
state = "state"
coordinator = "127.0.0.1:7400"
listen = "127.0.0.1:7401"
advertise = "localhost:7401"
learner = "cart"
health_socket = "health.sock"
data = {{path = "north.csv", {LAYOUT}}}
[policy]
strategies = ["sealed", "radi"]
columns = ["x", "class"]
targets = ["class"]
recipients = ["south"]
min_group = 11
allow_rows = true
row_budget = 40
""",
    "agent-least": 'name = "north"\nstate = "s"\ndata = {database = "sqlite:///a", table = "t"}',
    "coordinator": f"""{LINK}
state = "state"
listen = "127.0.0.1:7400"
roster = "roster.toml"
site_timeout_seconds = 30
step_timeout_seconds = 90
health_socket = "health.sock"
metrics_listen = "127.0.0.1:9400"
""",
    "coordinator-least": 'state = "state"',
    "operator": f'{LINK}coordinator = "127.0.0.1:7400"',
}
STUDY = f"""
version = 1
missing = ["-99"]
read = {{decimal = "."}}
files = {{"other.csv" = {{{LAYOUT}}}}}
columns.colour = {{type = "category", names = ["color"], aliases = {{red = ["rot"]}}}}
columns.x = {{type = "number", missing = ["999"], range = [0, 30]}}
"""


def command(line):
    done = CliRunner().invoke(cli, line.split(), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def write_settings(name, text, load):
    path = Path(f"{name}.toml").absolute()
    path.write_text(text)
    path.with_suffix(".json").write_text(load(path).model_dump_json())


def write_configs():
    kinds = {"agent": AgentConfig, "coordinator": CoordinatorConfig, "operator": OperatorConfig}
    for name, text in CONFIGS.items():
        kind = kinds[name.removesuffix("-least")]
        write_settings(name, text, lambda path, kind=kind: load_config(kind, path, {}))
    write_settings("study", STUDY, load_study)
    command("ca create")
    command("ca enrol coordinator --out coordinator")
    command("ca enrol operator ada --out ada")
    for site in ("east", "north", "south", "west"):
        command(f"ca enrol site {site} --out {site}")
    write_settings("roster", Path("ca/roster.toml").read_text(), load_roster)


def write_results():
    cars = [[{"shape": "oval", "wheels": 2 + n % 2}, {"shape": "box"}] for n in range(12)]
    trains = ({"cars": own, "class": "ab"[n % 2]} for n, own in enumerate(cars))
    Path("trains.jsonl").write_text("".join(json.dumps(train) + "\n" for train in trains))
    flat = "north.csv south.csv --schema study.toml"
    for name, line in {
        "sealed": f"run {flat} --holdout 0.2",
        "radi": f"run {flat} --strategy radi",
        "list": "run north.csv --strategy centralized --learner cn2",
        "nested": "run trains.jsonl --strategy radi --learner indie",
        "merged": f"generalize {flat} --base-rules 4",
    }.items():
        command(f"{line} --target class --in-process --out {name}")
        rows = "trains.jsonl" if name == "nested" else "east.csv"
        Path(f"{name}.predicted.csv").write_text(command(f"predict {name}/model.json {rows}"))
    plan = Plan(
        data=("north",), target="class", learners=("id3",), strategies=("radi",), sites=(2,),
        folds=3, seed=1, max_rules=9,
    )  # fmt: skip
    Path("experiment.json").write_text(plan.model_dump_json())


def write_pickles():
    rows = pd.read_csv("north.csv")
    classifier = arguendo.RuleClassifier(max_rules=7).fit(rows.drop(columns="class"), rows["class"])
    result = arguendo.learn(["north.csv", "south.csv"], "class")
    new = pd.read_csv("east.csv").drop(columns="class")
    for name, item, model in (
        ("Model", result.model, result.model),
        ("Result", result, result.model),
        ("RuleClassifier", classifier, classifier),
    ):
        answers = list(model.predict(new)), pd.DataFrame(model.predict_proba(new)).to_numpy()
        Path(f"{name}.pickle").write_bytes(pickle.dumps((item, *answers)))


def write_refusals():
    limits = [
        {},
        {"strategies": ["merge"]},
        {"strategies": []},
        {"columns": ["x"]},
        {"targets": ["x"]},
        {"targets": ["class"]},
        {"recipients": []},
        {"recipients": ["east"]},
    ]
    studies = [{}, {"columns": {"class": {"names": ["colour"]}}}]
    refused = []
    for limit, rows, strategy, study in itertools.product(
        limits, ({}, {"allow_rows": True}), STRATEGIES, studies
    ):
        sites = ["east", "north", "south"]
        spec = {"target": "class", "sites": sites, "strategy": strategy, "study": study}
        try:
            Policy(**limit, **rows).check("north", RunSpec(**spec))
        except PolicyError:
            refused.append([limit | rows, spec])
    Path("refused.json").write_text(json.dumps(refused))
    spec = RunSpec(target="class", sites=("north",))
    Path("spec.json").write_text(spec.model_dump_json())
    Path("strategies.json").write_text(json.dumps(list(STRATEGIES)))


if __name__ == "__main__":
    os.chdir(sys.argv[1])
    write_configs()
    write_results()
    write_pickles()
    write_refusals()
    for name, module in list(sys.modules.items()):
        if name.startswith("arguendo"):
            assert Path(module.__file__).is_relative_to(sys.argv[2]), f"{name} is not the release's"
