"""`--person` and `--weights`: what is read, what is refused, and what a search may publish."""

import numpy as np
import pandas as pd
import pytest

import arguendo
from arguendo_agent.disclosure.policy import Policy
from arguendo_agent.roles.reporting import hold_out
from arguendo_agent.validation.folds import Folds
from arguendo_core.data.table import Categories, Examples, Table
from arguendo_core.errors import InputError, PolicyError
from arguendo_core.messages.validation import FOLDS, BeginFold
from arguendo_core.settings.spec import RunSpec
from support.cli import invoke

NAMED = {"include": ["x"], "search": False}


def small():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"patient_id": np.arange(120) // 2, "x": rng.normal(size=120).round(1)})
    return table.assign(w=rng.integers(1, 4, 120) * 1.0, y=table.x + rng.normal(size=120))


def fit(table, **settings):
    given = {"outcome": "number", "person": "patient_id", "weights": "w", "guidance": NAMED}
    return arguendo.learn([table[:60], table[60:]], "y", **given | settings)


def test_respiratory_visits_have_the_cluster_robust_errors_of_statsmodels(data):
    import statsmodels.formula.api as smf

    table = pd.read_csv(data("studies/respiratory.csv"))
    named = {"include": ["treatment", "sex", "age"], "search": False}
    sites = [own.drop(columns="site") for _, own in table.groupby("site")]
    model = arguendo.learn(sites, "class", person="patient_id", guidance=named).model
    table["ill"], people = (table["class"] == "poor") * 1, table.groupby(["site", "patient_id"])
    oracle = smf.logit("ill ~ treatment + sex + age", table).fit(
        cov_type="cluster", cov_kwds={"groups": people.ngroup()}, disp=False
    )
    errors = sorted(model.terms.standard_error[1:])
    assert errors == pytest.approx(sorted(oracle.bse[1:]), rel=0.02)
    assert "cluster-robust, over 111 people" in " ".join(str(model).split())


@pytest.mark.parametrize("heaviest", [1e4, 1e300])
def test_weights_that_would_make_the_model_one_rows_are_refused(heaviest):
    table = small()
    table.loc[7, "w"] = heaviest
    with pytest.raises(InputError, match="a few rows have most of the weight in 'w'"):
        fit(table)


def test_an_identifier_that_repeats_is_refused_with_the_option_to_give():
    with pytest.raises(InputError, match="Give --person 'patient_id'"):
        fit(small(), person=None)


@pytest.mark.parametrize(
    ("cell", "words"), [(-1, "negative"), (None, "weight is missing|lacks"), ("heavy", "number")]
)
def test_a_bad_weight_is_refused_by_its_column(tmp_path, cell, words):
    table = small().astype({"w": object})
    table.loc[7, "w"] = cell
    table.to_csv(path := tmp_path / "a.csv", index=False)
    flags = ["--target", "y", "--outcome", "number", "--person", "patient_id", "--weights", "w"]
    done = invoke("run", path, *flags, "--in-process", "--out", tmp_path / "out")
    assert done.exit_code == 2
    assert "'w'" in done.stderr
    assert any(word in done.stderr for word in words.split("|"))


def test_a_row_with_no_person_or_a_weight_of_0_is_left_out_and_the_summary_says_so():
    table = small()
    extra = table[:4].assign(y=50.0, w=[0, 0, 1, 1], patient_id=[1, 2, None, None])
    whole, plain = fit(pd.concat([table, extra])), fit(table)
    pd.testing.assert_frame_equal(whole.model.terms, plain.model.terms)
    assert whole.metrics["rows_total"] == 120
    scores = whole.model.evaluate(pd.concat([table, extra]), person="patient_id", weights="w")
    assert scores["rows"] == 120
    said = " ".join(whole.warnings)
    assert "names no person in some rows" in said
    assert "is 0 in some rows" in said


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"weights": "y"}, "--weights cannot be the target"),
        ({"weights": "patient_id"}, "--person cannot be the weights"),
        ({"weights": "mass"}, "no column 'mass'"),
        ({"outcome": "class", "strategy": "radi", "person": None}, "takes no --weights"),
        ({"guidance": {"include": ["w"]}}, "'w'"),
    ],
)
def test_weights_that_cannot_be_used_are_refused(settings, words):
    with pytest.raises(InputError, match=words):
        fit(small(), **settings)


def test_a_study_with_no_weight_or_too_few_people_is_refused():
    with pytest.raises(InputError, match="no row has a weight above 0"):
        fit(small().assign(w=0))
    with pytest.raises(InputError, match="fewer people than the minimum group"):
        fit(small().assign(patient_id=np.arange(120) // 30))


def test_a_description_takes_no_weights_and_a_policy_must_list_them():
    with pytest.raises(InputError, match="describe counts rows"):
        arguendo.describe([small()], "y", outcome="number", weights="w")
    with pytest.raises(PolicyError, match="does not list the weights"):
        Policy(columns=["y"]).check("a", RunSpec(target="y", sites=("a",), epsilon=1, weights="w"))


def test_folds_and_held_out_rows_keep_a_person_together():
    people = np.random.default_rng(0).integers(0, 40, 200)
    labels = Categories.of("ab"[n % 2] for n in range(200))
    examples = Examples(Table({}, 200), labels, np.arange(200), people=people)
    kept, held = hold_out(examples, 0.25, np.random.default_rng(0))
    assert len(set(held.people)) == round(len(set(people)) / 4)
    assert set(kept.people).isdisjoint(held.people)
    folds = Folds("a", RunSpec(target="y", sites=("a",), validation="folds"), examples)
    for number in range(FOLDS):
        assert set(folds.begin(BeginFold(number, ())).people).isdisjoint(folds.left_out[-1].people)
    assert sum(part.size for part in folds.left_out) == 200


def test_a_search_does_not_take_visits_for_people():
    """Nothing predicts the outcome, but all ten visits of a person are alike."""
    rng = np.random.default_rng(0)
    people = pd.DataFrame(rng.normal(size=(80, 4)).round(1), columns=[*"abcd"])
    people = people.assign(who=range(80), y=rng.choice(["ill", "well"], 80))
    table = people.loc[people.index.repeat(10)]
    assert arguendo.learn([table[:400], table[400:]], "y", person="who").model._model.terms <= 1
    assert arguendo.learn([table.drop(columns="who")], "y", max_rules=6).model._model.terms > 4


def test_one_persons_visits_are_no_group(tmp_path):
    table = small().assign(town=["north", "south"] * 60)
    loner = table[:9].assign(patient_id=999, town="lonelyville", x=77.0, y=9.0)
    named = {"include": ["x", "town"]}
    for number, result in enumerate(
        [
            fit(pd.concat([table, loner]), guidance=named),
            arguendo.describe(
                [pd.concat([table, loner])], "y", outcome="number", person="patient_id"
            ),
        ]
    ):
        result.save(folder := tmp_path / str(number))
        files = (path for path in folder.rglob("*") if path.is_file())
        assert not any("lonelyville" in path.read_text("utf-8") for path in files)
        assert "a group is 16 of them" in " ".join(result.metrics["notes"])  # 9 + 2 + 2 + 2 + 1


def test_the_estimators_take_weights_and_people():
    table = small()
    estimator = arguendo.RuleRegressor(guidance=NAMED)
    sites = np.arange(120) // 60
    estimator.fit(table[["x"]], table.y, sites, sample_weight=table.w, person=table.patient_id)
    pd.testing.assert_frame_equal(estimator.model_.terms, fit(table).model.terms)
    slope, level = np.polyfit(table.x, table.y, 1, w=np.sqrt(table.w))
    assert estimator.predict(table[["x"]]) == pytest.approx(level + slope * table.x, abs=0.003)
    with pytest.raises(ValueError, match="cannot be negative"):
        estimator.fit(table[["x"]], table.y, sample_weight=-table.w)
