import json

import numpy as np
import pytest
from sklearn import metrics

from arguendo_core.data.conditions import Interval
from arguendo_core.model.model import RuleModel
from support import tables
from support.cli import invoke
from support.models import rule, save, schema_of, weighted

SCHEMA = schema_of({"x": "number"})
RANKED = RuleModel(SCHEMA, (rule("yes", Interval("x", 5)),), "no")
WEIGHTED = weighted(SCHEMA, [rule("yes", Interval("x", 5), weights=(0.0, 900.0))], (0.0, 0.0))


def scores(folder, model, rows):
    result = invoke("evaluate", *save(folder, model, ["x", "class"], rows), "--json")
    return json.loads(result.stdout, parse_constant=pytest.fail)


def test_scores_agree_with_scikit_learn(tmp_path):
    generator = np.random.default_rng(0)
    weights = generator.normal(size=(6, 3)).tolist()
    rules = [rule("a", Interval("x", n), weights=tuple(w)) for n, w in enumerate(weights)]
    model = weighted(schema_of({"x": "number"}, "abc"), rules, (0.1, 0.0, 0.0))
    values, truth = generator.integers(0, 8, 300).tolist(), generator.choice(list("abc"), 300)
    answers = model.predict(tables.table_of([(None, x, None) for x in values]))
    guess, shares = answers.labels.tolist(), answers.probabilities

    result = scores(tmp_path, model, zip(values, truth, strict=True))
    assert [result[name] for name in ("accuracy", "macro_f1", "log_loss", "auc")] == pytest.approx(
        [
            metrics.accuracy_score(truth, guess),
            metrics.f1_score(truth, guess, average="macro"),
            metrics.log_loss(truth, shares),
            metrics.roc_auc_score(truth, shares, multi_class="ovr"),
        ]
    )
    expected = metrics.precision_recall_fscore_support(truth, guess, zero_division=0)
    for name, by_class in zip(("precision", "recall", "f1", "support"), expected, strict=True):
        assert [result["classes"][c][name] or 0 for c in "abc"] == pytest.approx(list(by_class))
    matrix = [list(row.values()) for row in result["confusion"].values()]
    assert matrix == metrics.confusion_matrix(truth, guess).tolist()
    assert (result["rows"], result["uncovered_rows"]) == (300, values.count(0))


def test_with_a_single_class_undefined_scores_are_unavailable(tmp_path):
    rows = [[1, "no"], [2, "no"]]
    result = scores(tmp_path, WEIGHTED, rows)
    assert (result["accuracy"], result["macro_f1"], result["auc"]) == (1, 1, None)
    assert result["classes"]["yes"] == {
        **dict.fromkeys(("precision", "recall", "f1", "auc")),
        "support": 0,
    }
    shown = invoke("evaluate", *save(tmp_path, WEIGHTED, ["x", "class"], rows)).stdout
    assert ["AUC", "unavailable"] in map(str.split, shown.splitlines())


def test_a_model_without_probabilities_has_no_auc_or_log_loss(tmp_path):
    result = scores(tmp_path, RANKED, [[1, "no"], [9, "yes"]])
    assert (result["accuracy"], result["auc"], result["log_loss"]) == (1, None, None)


def test_a_certain_mistake_has_a_finite_log_loss(tmp_path):
    assert scores(tmp_path, WEIGHTED, [[9, "no"]])["log_loss"] == pytest.approx(15 * np.log(10))


def test_unlabelled_rows_are_left_out_and_unknown_classes_are_wrong(tmp_path):
    rows = [[9, " YES"], [1, "no"], [1, ""], [9, "NA"], [9, "maybe"], [1, "yes"]]
    result = scores(tmp_path, WEIGHTED, rows)
    assert (result["rows"], result["accuracy"], result["unlabelled_rows"]) == (4, 0.5, 2)
    assert (result["unknown_class_rows"], result["unknown_classes"]) == (1, ["maybe"])
    assert result["confusion"]["maybe"] == {"no": 0, "yes": 1}
    assert result["log_loss"] == pytest.approx(2 * np.log(2) / 3)
    shown = invoke("evaluate", *save(tmp_path, WEIGHTED, ["x", "class"], rows)).stdout
    assert "2 unlabelled rows" in shown
    assert "does not know: maybe" in shown


@pytest.mark.parametrize(
    ("header", "rows", "named"),
    [
        (["x"], [[1]], "no column 'class'"),
        (["x", "class"], [[1, ""]], "nothing to score"),
        (["x", "class"], [[1, f"p{n}"] for n in range(1001)], "not classes of the model"),
    ],
)
def test_a_table_without_classes_is_refused(tmp_path, header, rows, named):
    result = invoke("evaluate", *save(tmp_path, RANKED, header, rows), "--json")
    assert (result.exit_code, result.stdout) == (2, "")
    assert named in result.stderr
