"""Models for tests: literal ones, random ones, and the files that the commands take."""

import csv
import io

from hypothesis import strategies as st

from arguendo_core.data.schema import Column, Kind, Schema
from arguendo_core.data.study import StudySchema
from arguendo_core.formats import model_file
from arguendo_core.model.model import Combination, RatedRule, RuleModel
from arguendo_core.rules.rule import Conjunction, Rule
from support import tables
from support.cli import invoke


def schema_of(columns, /, classes=("no", "yes"), target="class", **study):
    """`columns` maps each name to its kind."""
    listed = tuple(Column(name, Kind(kind)) for name, kind in sorted(columns.items()))
    return Schema(target, tuple(sorted(classes)), listed, study=StudySchema(**study))


def rule(label, *conditions, support=8, correct=8, weights=(), contested=False):
    return RatedRule(Rule(Conjunction.of(conditions), label), support, correct, weights, contested)


def weighted(schema, rules, intercepts):
    default = schema.classes[list(intercepts).index(max(intercepts))]
    return RuleModel(schema, tuple(rules), default, Combination.WEIGHTED, tuple(intercepts))


# Few supports make confidences tie, and these weights tie or nearly tie: 0.1 + 0.2 > 0.3.
_weights = st.tuples(*[st.sampled_from([0.0, 0.1, 0.2, 0.3, -0.1, -0.3, 1e-17, 800.0])] * 3)
_ranked_rules = st.builds(RatedRule, tables.rules, st.integers(2, 4), st.integers(1, 2))
_weighted_rules = st.builds(RatedRule, tables.rules, weights=_weights)
random_models = st.builds(
    RuleModel,
    st.just(tables.SCHEMA),
    st.lists(_ranked_rules, max_size=6).map(tuple),
    st.sampled_from(tables.CLASSES),
) | st.builds(weighted, st.just(tables.SCHEMA), st.lists(_weighted_rules, max_size=6), _weights)


def save(folder, model, header=(), rows=()):
    """The paths of the model's file and of a CSV file with these rows."""
    (folder / "model.json").write_bytes(model_file.dumps(model))
    with (folder / "rows.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return folder / "model.json", folder / "rows.csv"


def predicted(*arguments):
    """The lines of `arguendo predict`, each as a mapping."""
    result = invoke("predict", *arguments)
    assert result.exit_code == 0, result.stderr
    return list(csv.DictReader(io.StringIO(result.stdout_bytes.decode(), newline="")))
