import csv
import io
import json

import numpy as np
import pytest
from hypothesis import given, settings

from arguendo.launch.local import run_in_process
from arguendo_core import reading
from arguendo_core.data.site_data import Prepared
from arguendo_core.data.sorts import load_sorts
from arguendo_core.model.model import RuleModel
from arguendo_core.settings.spec import RunSpec
from arguendo_learners.base import LearnerSettings
from arguendo_learners.registry import make_learner
from relational.term_strategies import labelled, load, noisy_records, term
from support.cli import execute


@pytest.fixture(scope="module")
def sponges(data):
    sorts = load_sorts(data("sponges-sorts.json"))
    return reading.load(data("sponges-280.jsonl"), "class", sorts=sorts)


def learn(schema, examples, strategy):
    """The model of two sites that are dealt the examples in turn."""
    rows = np.arange(examples.size)
    sites = {name: Prepared(schema, examples.take(rows[i::2])) for i, name in enumerate("ab")}
    spec = RunSpec(
        target="class",
        sites=tuple(sites),
        strategy=strategy,
        learners=dict.fromkeys(sites, "indie"),
        sorts=schema.sorts,
        report=False,
    )
    return run_in_process(spec, sites).model_of("a")


def right(model, examples):
    predicted = model.predict(examples.table).labels.tolist()
    return sum(a == b for a, b in zip(predicted, examples.labels.tolist(), strict=True))


@pytest.mark.parametrize("strategy", ["centralized", pytest.param("radi", marks=pytest.mark.slow)])
def test_indie_fits_the_sponges_and_gets_nine_in_ten_new_ones_right(sponges, strategy):
    schema, examples = sponges
    rows = np.random.default_rng(0).permutation(examples.size)
    correct = 0
    for fold in range(10):
        training = examples.take(np.delete(rows, np.s_[fold::10]))
        model = learn(schema, training, strategy)
        assert right(model, training) == training.size
        correct += right(model, examples.take(rows[fold::10]))
    assert correct >= 0.9 * examples.size


@pytest.mark.parametrize("name", ["id3", "cart", "cn2"])
def test_flat_learners_fit_the_flattened_sponges(sponges, name):
    schema, examples = sponges
    rules = make_learner(name, LearnerSettings()).induce(examples)
    assert right(RuleModel.local(schema, rules, examples), examples) == examples.size


@pytest.mark.parametrize("strategy", ["adi", "radi"])
def test_a_debate_fits_the_trains(data, strategy):
    sorts = load_sorts(data("trains-sorts.json"))
    schema, examples = reading.load(data("trains-10.jsonl"), "class", sorts=sorts)
    assert right(learn(schema, examples, strategy), examples) == 10


def test_a_debate_fits_rows_that_subsume_the_other_sites_rows():
    chain = [{"f": "tree"}, {"f": "oak"}, {"f": ["oak", "elm"]}, {"f": ["oak", "elm"], "g": 1}]
    schema, examples = load(labelled(zip(chain, "abab", strict=True)))
    assert right(learn(schema, examples, "radi"), examples) == 4


@settings(max_examples=25)
@given(noisy_records.filter(lambda rows: len({term(record) for record, _ in rows}) > 1))
def test_a_debate_fits_any_consistent_nested_rows(rows):
    distinct = {term(record): (record, label) for record, label in rows}
    schema, examples = load(labelled(distinct.values()))
    assert right(learn(schema, examples, "radi"), examples) == examples.size


def arguendo(*arguments):
    done = execute(*arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.slow
def test_radi_with_indie_runs_over_grpc_and_its_model_can_be_used(data, tmp_path):
    whole = data("sponges-280.jsonl")
    lines = whole.read_text().splitlines()
    sites = [tmp_path / "north.jsonl", tmp_path / "south.jsonl"]
    for first, path in enumerate(sites):
        path.write_text("\n".join(lines[first::2]))
    run = ["run", *sites, "--target", "class", "--strategy", "radi", "--learner", "indie"]
    run += ["--sorts", data("sponges-sorts.json")]
    arguendo(*run, "--out", tmp_path / "grpc")
    arguendo(*run, "--out", tmp_path / "memory", "--in-process")

    model = tmp_path / "grpc" / "model.json"
    assert model.read_bytes() == (tmp_path / "memory" / "model.json").read_bytes()
    assert 0 < json.loads((tmp_path / "grpc" / "metrics.json").read_text())["rows_shared"] < 140
    predictions = csv.DictReader(io.StringIO(arguendo("predict", model, whole)))
    assert [row["prediction"] for row in predictions] == [json.loads(x)["class"] for x in lines]
    assert json.loads(arguendo("evaluate", model, whole, "--json"))["accuracy"] == 1
    # Sponges name kinds of triaena, so a rule needs the hierarchy to speak of them all.
    assert "triaena" in arguendo("show", model).split()
