"""`validate` compares a model with another, or with a column, on the same rows."""

import numpy as np
import pytest
from scipy.special import expit

import arguendo
from support.cli import invoke
from support.cohorts import dealt
from support.fitted_cohorts import Z, margin, model_of, table_of
from truth.r import MissingR, r


def delong(events, first, second):
    """The difference between two areas, and its standard error."""
    wins = [np.sign(np.subtract.outer(s[events], s[~events])) / 2 for s in (first, second)]
    gaps = wins[0] - wins[1]
    variance = sum(gaps.mean(axis).var(ddof=1) / gaps.shape[1 - axis] for axis in (0, 1))
    return gaps.mean(), variance**0.5


def assert_paired(contrast, difference, error, within=1e-5):
    assert contrast["difference"]["value"] == pytest.approx(difference, abs=within)
    assert margin(contrast["difference"]) == pytest.approx(Z * error, rel=0.1)


def test_two_models_of_classes_differ_as_by_delong_and_by_paired_losses():
    table, models = (
        table_of("class", 180, 2),
        [model_of("class", "age", t) for t in ("dose", "age")],
    )
    found = arguendo.validate(models[0], dealt(table, 3), against=models[1]).validation
    events = (table.pressure == "yes").to_numpy()
    risks = [model.predict_proba(table)["yes"].to_numpy() for model in models]
    overall = found["comparison"]["overall"]
    assert_paired(overall["auc"], *delong(events, *risks), within=1e-3)
    gaps = (events - risks[0]) ** 2 - (events - risks[1]) ** 2
    assert_paired(overall["brier"], gaps.mean(), gaps.std(ddof=1) / len(gaps) ** 0.5)
    assert overall["auc"]["model"] == found["overall"]["auc"]


def test_points_are_only_ranked_and_rows_without_them_are_left_out_of_both_sides():
    table, model = table_of("class", 180, 2), model_of("class", "age", "dose")
    table["points"] = (1e6 - table.age // 8).mask(table.index % 9 == 0)
    known, sites = table.dropna(), dealt(table, 3)
    backwards = arguendo.validate(model, sites, against_column="points")
    assert any("--column-holds reversed-score" in warning for warning in backwards.warnings)
    result = arguendo.validate(model, sites, against_column="points", column_holds="reversed-score")
    found, risks = result.validation, model.predict_proba(known)["yes"].to_numpy()
    assert (found["overall"]["rows"], found["unscored"]) == (160, 20)
    assert list(found["comparison"]["overall"]) == ["auc"]
    expected = delong((known.pressure == "yes").to_numpy(), risks, -known.points.to_numpy())
    assert_paired(found["comparison"]["overall"]["auc"], *expected, within=1e-3)


@pytest.mark.parametrize("kind", ["number", "count"])
def test_a_column_of_the_models_own_predictions_differs_by_nothing(kind):
    table, model = table_of(kind, 90, 2), model_of(kind, "age", "dose")
    table["guess"] = model.predict(table)
    result = arguendo.validate(model, [table], against_column="guess", column_holds="prediction")
    for contrast in result.validation["comparison"]["overall"].values():
        assert list(contrast["difference"].values()) == pytest.approx([0] * 3, abs=1e-6)


@pytest.mark.slow
def test_concordances_differ_as_by_the_contrast_of_r():
    table, model = table_of("time", 150, 2), model_of("time", "age", "dose")
    table["points"] = table.age // 5
    found = arguendo.validate(model, dealt(table, 3), against_column="points").validation
    code = """held <- function(x) coxph(Surv(days, died) ~ x, cbind(d, x), init = 1, iter.max = 0);
        a <- held(d$own); b <- held(d$points); f <- concordance(a, b);
        k <- c(1, -1); c(k %*% f$concordance, sqrt(k %*% f$var %*% k))"""
    try:
        expected = r(code, table.assign(own=np.log(model.predict(table))))
    except MissingR as error:
        pytest.skip(str(error))
    assert_paired(found["comparison"]["overall"]["concordance"], *expected, within=0.004)


@pytest.mark.slow
def test_under_little_noise_like_models_differ_by_far_less_than_either_varies():
    table, model = table_of("class", 1500, 2), model_of("class", "age", "dose")
    risks = model.predict_proba(table)["yes"].to_numpy()
    table["near"] = expit(
        np.log(risks / (1 - risks)) + np.random.default_rng(0).normal(0, 0.2, 1500)
    )
    options = {"against_column": "near", "column_holds": "prediction", "epsilon": 1000}
    found = arguendo.validate(model, dealt(table, 2), **options).validation["comparison"]
    auc, events = found["overall"]["auc"], (table.pressure == "yes").to_numpy()
    difference, error = delong(events, risks, table.near.to_numpy())
    assert auc["difference"]["low"] < difference < auc["difference"]["high"]
    assert 0.9 * Z * error < margin(auc["difference"]) < margin(auc["model"]) / 2


@pytest.mark.slow
def test_the_command_shows_the_comparison_and_saves_it(tmp_path):
    table_of("number", 120, 2).to_csv(tmp_path / "a.csv", index=False)
    for name, terms in {"new": ("age", "dose"), "old": ("smoker is yes",)}.items():
        model_of("number", *terms).save(tmp_path / name)
    words = f"validate {tmp_path}/new {tmp_path}/a.csv --against {tmp_path}/old --subgroups smoker"
    done = invoke(*words.split(), "--in-process", "--out", f"{tmp_path}/out")
    assert "Difference (95% interval)" in done.output
    assert "R² in subgroups, compared" in (tmp_path / "out/report.html").read_text()
    assert "RMSE" in (tmp_path / "out/table-comparison.csv").read_text()


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("class", {"against": "number"}, "must have the same outcome, but differ in their kind"),
        ("class", {"against": "class", "against_column": "dose"}, "Choose one"),
        ("class", {"against_column": "ward"}, "offers no column 'ward'"),
        ("class", {"against_column": "smoker"}, "'smoker'"),
        ("class", {"against_column": "pressure"}, "part of the outcome"),
        ("class", {"against_column": "age", "column_holds": "prediction"}, "not between 0 and 1"),
        ("class", {"column_holds": "prediction"}, "goes with --against-column"),
        ("number", {"against_column": "dose"}, "add --column-holds prediction"),
        ("time", {"against_column": "dose", "column_holds": "prediction"}, "give --at"),
    ],
)
def test_a_comparison_that_cannot_be_made_is_refused(kind, options, message):
    if "against" in options:
        options = options | {"against": model_of(options["against"], "age", "dose")}
    with pytest.raises(arguendo.InputError, match=message):
        arguendo.validate(model_of(kind, "age", "dose"), [table_of(kind, 60, 2)], **options)
