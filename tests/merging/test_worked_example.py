"""The example that docs/strategies.md works out."""

from dataclasses import replace

import numpy as np
import pytest

from arguendo_coordinator.merging.combine import RESOLVERS, create_rules, resolve_conflicts
from arguendo_coordinator.merging.table import BaseModel
from arguendo_core import bits
from arguendo_core.data.study import StudySchema
from arguendo_core.messages.merge import BaseModels
from arguendo_core.wire.codec import decode
from support.merging import merge_run, tables_of
from support.tables import SCHEMA, table_of

SITES = {
    "north": [(None, 1, 3, "a")] * 60 + [(None, 3, 3, "b")] * 60,
    "south": [(None, 1, 1, "a")] * 40 + [(None, 1, 3, "b")] * 40,
}
# A point in each cell of the combined table, in the order of the page, on both sides of each cut.
CELLS = table_of([(None, x, y) for x in (2, 2.001) for y in (2, 2.001)])
CLASSES = ("a", "b")


@pytest.fixture(scope="module")
def example():
    models = []

    def keep(sender, recipient, packet):
        if packet.kind == BaseModels.__name__:
            sent = decode(packet).whole
            counts = np.reshape(sent.counts, (-1, len(SCHEMA.classes)))[:, : len(CLASSES)]
            models.append(BaseModel(sent.rules, counts.astype(float), "id3"))

    return merge_run(SITES, observer=keep, evaluate=True), models


def cells_of(rule):
    return bits.to_indices(rule.body.covers(CELLS)).tolist()


def intersection(models, **study):
    schema = replace(SCHEMA, classes=CLASSES, study=StudySchema(**study))
    pairs = create_rules(*tables_of(*models, schema=schema))
    regions = pairs.first.regions[pairs.left] & pairs.second.regions[pairs.right]
    rules = pairs.first.holding(regions, pairs.left, pairs.counts).rules(CLASSES)
    return pairs, sorted(range(len(rules)), key=lambda at: cells_of(rules[at]))


def test_the_base_tables(example):
    tables = [
        {r.label: (cells_of(r), n) for r, n in zip(m.rules, m.counts.tolist(), strict=True)}
        for m in example[1]
    ]
    assert tables == [
        {"a": ([0, 1], [60, 0]), "b": ([2, 3], [0, 60])},
        {"a": ([0, 2], [40, 0]), "b": ([1, 3], [0, 40])},
    ]


def test_the_counts_of_the_combined_table(example):
    pairs, order = intersection(example[1])
    both, north, south = 60 * 50 / 80 + 40 * 50 / 70, 60 * 30 / 80, 40 * 20 / 70
    expected = [both, 0, north, south, south, north, 0, both]
    assert pairs.counts[order].ravel().tolist() == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize(
    ("conflicts", "classes"), [("votes", "aabb"), ("examples", "aabb"), ("volume", "abbb")]
)
def test_the_classes_of_the_combined_table(example, conflicts, classes):
    pairs, order = intersection(
        example[1], columns={"x": {"range": (0, 10)}, "y": {"range": (0, 4)}}
    )
    labels = resolve_conflicts(pairs, RESOLVERS[conflicts])[order]
    assert "".join(CLASSES[label] for label in labels) == classes


def test_the_joined_table_and_the_model(example):
    (group,) = example[0].documents["generalization.json"].groups
    steps = [(s.site, s.created, s.conflicts, s.table_rules) for s in group.steps]
    assert steps == [("north", 2, 0, 2), ("south", 4, 2, 2)]
    rules = example[0].models["model.json"].rules
    assert {r.rule.label: (cells_of(r.rule), r.support, r.correct) for r in rules} == {
        "a": ([0, 1], 140, 100),
        "b": ([2, 3], 60, 60),
    }


def test_the_improvement_score(example):
    document = example[0].documents["generalization.json"]
    north, south = document.units.values()
    assert (north.eta, north.delta, south.eta) == (1, 0, 1)
    assert [fold.delta for fold in south.folds] == pytest.approx([1 / 3 - 1] * 10)
    assert document.groups[0].improvement == pytest.approx(-1 / 3)


def test_the_improvement_score_in_accuracy():
    result = merge_run(SITES, evaluate=True, metric="accuracy")
    assert result.documents["generalization.json"].groups[0].improvement == pytest.approx(-1 / 4)
