"""`arguendo.RuleClassifier` among scikit-learn's own tools."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV, LeaveOneGroupOut, cross_validate
from sklearn.pipeline import Pipeline
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

import arguendo
from arguendo import RuleClassifier
from support.estimators import inapplicable_checks
from support.reports import patients

ROWS = patients(300, 0, noise=0)
X, Y = ROWS.drop(columns="outcome"), ROWS.outcome
SITES = np.array(["north", "south", "east"] * 100)


@parametrize_with_checks(
    [RuleClassifier(), RuleClassifier("radi")], expected_failed_checks=inapplicable_checks
)
def test_scikit_learns_checks_pass(estimator, check):
    check(estimator)


def test_column_names_are_checked_as_scikit_learn_does():
    check_dataframe_column_names_consistency("RuleClassifier", RuleClassifier())


def test_guidance_and_the_kind_of_model_are_parameters():
    guidance = {"include": ["age", "smokes"], "search": False}
    named = RuleClassifier(guidance=guidance, site_effects=True).fit(X, Y, sites=SITES).model_
    assert sorted(named.terms["kind"]) == ["intercept", "linear", "rule"]
    assert "its own baseline" in str(named)
    kinds = RuleClassifier(rules_only=True).fit(X, Y).model_.terms["kind"]
    assert set(kinds) == {"intercept", "rule"}


def test_it_learns_what_learn_learns():
    fitted = RuleClassifier().fit(X, Y, sites=SITES)
    expected = arguendo.learn(dict(list(ROWS.groupby(SITES))), "outcome").model
    pd.testing.assert_frame_equal(fitted.model_.rules, expected.rules)
    assert list(fitted.result_.metrics["sites"]) == ["east", "north", "south"]
    assert fitted.model_.target == "outcome"


def test_sites_reach_it_through_a_pipeline_in_cross_validation():
    drop = make_column_transformer(("drop", ["weight"]), remainder="passthrough")
    pipeline = Pipeline([("drop", drop), ("rules", RuleClassifier())])
    folds = cross_validate(
        pipeline,
        X,
        Y,
        groups=SITES,
        cv=LeaveOneGroupOut(),
        params={"rules__sites": SITES},
        scoring="roc_auc",
        return_estimator=True,
    )
    assert folds["test_score"].min() > 0.95
    assert [list(fold[-1].result_.metrics["sites"]) for fold in folds["estimator"]] == [
        ["north", "south"],
        ["east", "south"],
        ["east", "north"],
    ]


def test_sites_can_be_routed_to_it_in_a_search():
    with sklearn.config_context(enable_metadata_routing=True):
        rules = RuleClassifier(max_rules=1).set_fit_request(sites=True)
        search = GridSearchCV(rules, {"max_conditions": np.arange(1, 3)}, cv=2)
        search.fit(X, Y, sites=SITES)
    # The classes follow from two conditions together.
    assert search.best_params_ == {"max_conditions": 2}
    assert len(search.best_estimator_.result_.metrics["sites"]) == 3


@pytest.mark.parametrize(
    "labels",
    [
        np.array([10, 9, -1], np.int8),
        np.array([2.0, 1.0, 300.0]),
        np.array([True, False]),
        np.array(["10", "9", "1"]),
        np.array(["a", "A", " a"]),
        np.array(["NA", "", "None"], object),
        np.array(["1", "1.0", "01"]),
        np.array(["1,5", "2,5"]),
        np.array(["+", "-"]),
    ],
    ids=str,
)
def test_labels_keep_their_values_and_type(labels):
    codes = np.arange(60) % len(labels)
    features, y = codes[:, None] * 1.5, labels[codes]
    fitted = pickle.loads(pickle.dumps(RuleClassifier().fit(features, y)))
    assert fitted.predict(features).dtype == labels.dtype
    assert fitted.predict(features).tolist() == y.tolist()
    assert fitted.classes_[fitted.predict_proba(features).argmax(axis=1)].tolist() == y.tolist()


@pytest.mark.parametrize(
    "form", [lambda f: f, pd.DataFrame.convert_dtypes, np.array, lambda f: f.to_numpy().tolist()]
)
def test_text_and_missing_values_need_no_encoding(form):
    frame = pd.DataFrame({"ward": ["icu", None, "day", "day"] * 20, "dose": [1, 1, np.nan, 1] * 20})
    y = ["a", "b", "c", "d"] * 20
    assert RuleClassifier().fit(form(frame), y).predict(form(frame)).tolist() == y


@pytest.mark.parametrize(("dtype", "kind"), [("Int64", "i"), ("boolean", "b")])
def test_nullable_labels_do_not_become_floats(dtype, kind):
    y = (Y == "ill").astype(dtype)
    assert RuleClassifier(max_rules=2).fit(X, y).predict(X).dtype.kind == kind


def test_features_whose_names_differ_only_in_case_stay_apart():
    frame = pd.DataFrame({"ward_icu": [0, 1] * 20, "ward_ICU": [0, 0, 1, 1] * 10})
    assert RuleClassifier().fit(frame, frame.ward_ICU).score(frame, frame.ward_ICU) == 1


def test_a_feature_that_counts_the_rows_or_is_called_class_is_used():
    frame = pd.DataFrame({"class": np.arange(100)}, index=np.arange(100)[::-1])
    y = np.arange(100) >= 50
    assert RuleClassifier("union").fit(frame, y).score(frame, y) == 1


@pytest.mark.parametrize(
    ("settings", "y", "sites", "message"),
    [
        ({}, Y, SITES[1:], "each of the 300 rows"),
        ({}, Y, "north", "each of the 300 rows"),
        ({}, Y, [None, *SITES[1:]], "sites has a missing value"),
        ({}, Y.mask(Y.index == 3), SITES, "y has a missing value"),
        ({"strategy": "individual"}, Y, SITES, "a model of its own"),
        ({"max_rules": 0}, Y, SITES, "max_rules"),
        ({"schema": {"missing": ["ill"]}}, Y, SITES, "schema changes the classes"),
    ],
)
def test_bad_input_is_a_value_error_that_names_it(settings, y, sites, message):
    with pytest.raises(ValueError, match=message):
        RuleClassifier(**settings).fit(X, y, sites=sites)
