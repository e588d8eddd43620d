"""A formula's fit at three sites, against statsmodels' on the pooled rows."""

import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

import arguendo
from arguendo import InputError
from support.cli import invoke


def rcs(x, knots):
    """Harrell, Regression Modeling Strategies, equation 2.25, in the units of x."""
    *inner, before, last = knots

    def cube(knot):
        return np.maximum(np.asarray(x, float) - knot, 0) ** 3

    bends = [
        cube(t) - (cube(before) * (last - t) - cube(last) * (before - t)) / (last - before)
        for t in inner
    ]
    return np.column_stack([x, *(bend / (last - knots[0]) ** 2 for bend in bends)])


def learn(table, formula, target="y", outcome="number", **settings):
    sites = [table.iloc[start::3] for start in range(3)]
    return arguendo.learn(sites, target, formula=formula, outcome=outcome, **settings)


def notes(result):
    return " ".join([*result.metrics["notes"], *result.warnings])


def names(result):
    return [*result.model.terms.formula[1:]]


@pytest.fixture(scope="module")
def table():
    rng, size = np.random.default_rng(0), 300
    rows = pd.DataFrame(
        {
            "year": rng.integers(1995, 2021, size),
            "crp": rng.lognormal(1, 1, size).round(2) + 0.01,
            "arm": rng.choice(["drug", "Placebo", "surgery"], size),
            "grade": rng.choice([2, 10, 25], size),
            "bmi": rng.normal(27, 4, size).round(1),
        }
    )
    score = np.log(rows.crp) + (rows.arm == "drug") + ((rows.year - 2010) / 10) ** 2
    gaps = rng.random(size) < 0.1
    return rows.assign(y=score + rng.normal(size=size), bmi=rows.bmi.mask(gaps))


@pytest.fixture(scope="module")
def dropping(table):
    return learn(table, "log(crp) + bmi + arm")


_STUDIES = {
    "class": ("birth-weight", "class", "rcs(lwt, {}) + race + smoke * log(age)"),
    "number": ("concrete", "outcome", "rcs(cement, {}) * log(age) + water + I(water**2)"),
    "count": ("doctor-visits", "outcome", "rcs(age, {}) + log(school + 1) + health * gender"),
    "time": ("gbsg", "time", "rcs(age, {}) + size + log(nodes) * hormon"),
}


@pytest.mark.parametrize("outcome", _STUDIES)
def test_a_spline_a_logarithm_and_an_interaction_are_the_pooled_fits(data, outcome):
    name, target, formula = _STUDIES[outcome]
    rows = pd.read_csv(data(f"studies/{name}.csv"))
    event = "event" if outcome == "time" else None
    result = learn(rows, formula.format(4), target, outcome, event=event)
    model, stored = result.model, result.model._model
    knots = stored.formula.variables[0].knots
    (column,) = stored.formula.variables[0].expression.columns
    np.testing.assert_allclose(knots, rows[column].quantile([0.05, 0.35, 0.65, 0.95]), rtol=1e-3)
    rows["y"] = 1 * (rows[target] == "yes") if outcome == "class" else rows[target]
    theirs = "y ~ " + formula.format(knots).replace("log(", "np.log(")
    if outcome == "time":
        oracle = smf.phreg(theirs, rows, status="event", ties="efron").fit()
        ratios, expected = model.predict(rows), np.exp(oracle.model.exog @ oracle.params)
        predicted = ratios * np.median(expected / ratios)  # they have other reference cases
    else:
        laws = {"class": "Binomial", "number": "Gaussian", "count": "Poisson"}
        oracle = smf.glm(theirs, rows, family=getattr(sm.families, laws[outcome])())
        oracle = oracle.fit(scale=None if outcome == "class" else "X2")
        predicted = model.predict_proba(rows)["yes"] if outcome == "class" else model.predict(rows)
        expected = oracle.fittedvalues
    np.testing.assert_allclose(predicted, expected, atol=1e-3)
    # Patsy has the columns in another order.
    terms = model.terms.dropna(subset="standard_error")
    own, other = np.argsort(terms.coefficient.to_numpy()), np.argsort(np.asarray(oracle.params))
    errors = terms.standard_error.to_numpy()[own]
    np.testing.assert_allclose(errors, np.asarray(oracle.bse)[other], rtol=0.005)


def test_powers_of_calendar_years_keep_their_digits_and_their_covariance(table, tmp_path):
    learn(table, "year * crp + I(year^2)").model.save(tmp_path)
    model = arguendo.Model.load(tmp_path)
    oracle = smf.ols("y ~ t + I(t**2) + t * crp", table.assign(t=table.year - 2010)).fit()
    np.testing.assert_allclose(model.predict(table), oracle.fittedvalues, atol=1e-3)
    year, crp = table.year.astype(float), table.crp
    rows = np.c_[year**0, year, crp, year**2, year * crp]
    errors = np.sqrt(((rows @ model._model.covariances()) * rows).sum(axis=1))
    np.testing.assert_allclose(errors, oracle.get_prediction().se_mean, rtol=0.02)
    cubic = learn(table, "year + I(year^2) + I(year^3)")
    oracle = smf.ols("y ~ t + I(t**2) + I(t**3)", table.assign(t=table.year - 2010)).fit()
    np.testing.assert_allclose(cubic.model.predict(table), oracle.fittedvalues, atol=1e-3)
    assert "I(year^3) nearly repeats other terms" in notes(cubic)


def test_a_spline_of_a_logarithm_has_its_knots_there_within_twenty_trips(table):
    result = learn(table, "rcs(log(crp), 3) * arm + rcs(year, 4)")
    knots = result.model._model.formula.variables[0].knots
    np.testing.assert_allclose(knots, np.log(table.crp).quantile([0.1, 0.5, 0.9]), atol=0.006)
    assert result.metrics["round_trips_before_scoring"] <= 20


def test_the_knots_of_a_column_with_many_zeros_lie_among_its_rows(table):
    rows = table.assign(dose=(table.crp - table.crp.median()).clip(0).round(2))
    knots = learn(rows, "rcs(dose, 4)").model._model.formula.variables[0].knots
    taken = rows.dose[rows.dose > 0]
    assert [(taken <= k).mean() for k in knots] == pytest.approx([0.05, 0.35, 0.65, 0.95], abs=0.08)


def test_a_site_with_no_complete_row_is_named_and_the_others_are_fitted(table):
    rows = table.assign(y=table.y > 2, bmi=table.bmi.mask(table.index % 3 == 0))
    result = learn(rows, "bmi + log(crp)", outcome="class")
    oracle = smf.logit("y ~ bmi + np.log(crp)", rows.assign(y=1 * rows.y)).fit(disp=0)
    risks = result.model.predict_proba(rows)[True]
    np.testing.assert_allclose(risks, oracle.predict(rows), atol=1e-3)
    assert "No row is left at site-1" in notes(result)


def test_a_term_that_the_fit_cannot_follow_all_the_way_is_warned_of(table):
    rows = table.assign(crp=[*range(900, 920), *table.crp[20:]])
    assert "thousands of standard deviations" in notes(learn(rows, "I(1 / (crp - 900.0000001))"))


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("relevel(arm, ref='placebo') + C(grade)", "armdrug armsurgery C(grade)10 C(grade)25"),
        ("C(grade, Treatment(reference=10)):crp", "grade10:crp grade2:crp grade25:crp"),
        ("crp + crp:arm + I(2 * crp)", "crp crp:armPlacebo crp:armsurgery"),
    ],
)
def test_factors_are_coded_as_r_codes_them(table, formula, expected):
    result = learn(table, formula)
    assert names(result) == expected.split()
    theirs = formula.replace("relevel(arm, ref='placebo')", "arm")
    oracle = smf.ols(f"y ~ {theirs}", table).fit()
    np.testing.assert_allclose(result.model.predict(table), oracle.fittedvalues, atol=1e-3)


def test_an_ordered_column_is_a_factor_whose_first_category_is_the_reference(table):
    schema = {"columns": {"arm": {"categories": ["surgery", "drug", "Placebo"], "ordered": True}}}
    result = learn(table, "arm", schema=schema)
    assert names(result) == ["armdrug", "armPlacebo"]
    means = table.groupby("arm").y.transform("mean")
    np.testing.assert_allclose(result.model.predict(table), means, atol=1e-3)


def test_incomplete_rows_are_dropped_counted_and_not_predicted(table, dropping, tmp_path):
    gaps, model = table.bmi.isna(), dropping.model
    assert f"Left out {gaps.sum()} incomplete rows" in notes(dropping)
    oracle = smf.ols("y ~ np.log(crp) + bmi + arm", table).fit()
    np.testing.assert_allclose(model.predict(table), oracle.predict(table), atol=1e-3)
    scores = model.evaluate(table)
    assert (scores["rows"], scores["incomplete_rows"]) == ((~gaps).sum(), gaps.sum())
    assert scores["r2"] == pytest.approx(oracle.rsquared, abs=1e-3)
    assert model.predict(table.assign(crp=0)).isna().all()
    model.save(tmp_path)
    table.to_csv(tmp_path / "new.csv", index=False)
    printed = invoke("predict", tmp_path, tmp_path / "new.csv")
    assert [line[0] == "," for line in printed.stdout.splitlines()[1:]] == [*gaps]
    assert f"No prediction for {gaps.sum()} rows" in printed.stderr


def test_a_model_is_validated_refitted_and_recalibrated_on_complete_rows(table, dropping):
    other = table.assign(y=1 + 2 * table.y)
    assert "incomplete rows" in notes(arguendo.validate(dropping.model, [table[:150], table[150:]]))
    expected = 1 + 2 * dropping.model.predict(table)
    for recalibrate in (False, True):
        again = arguendo.refit(dropping.model, [other], recalibrate=recalibrate).model
        np.testing.assert_allclose(again.predict(table), expected, atol=2e-3)


def test_an_indicator_keeps_every_row(table):
    result = learn(table, "bmi + arm", missing="indicator")
    filled = table.assign(gap=table.bmi.isna(), bmi=table.bmi.fillna(0))
    assert "is.na(bmi)" in names(result)
    oracle = smf.ols("y ~ bmi + arm + gap", filled).fit()
    np.testing.assert_allclose(result.model.predict(table), oracle.fittedvalues, atol=1e-3)


def test_guidance_drops_rows_by_its_own_columns_alone(table):
    guidance = {"include": ["bmi"], "search": False}
    result = learn(table.assign(crp=table.crp.shift(50)), None, missing="drop", guidance=guidance)
    oracle = smf.ols("y ~ bmi", table).fit()
    np.testing.assert_allclose(result.model.predict(table), oracle.predict(table), atol=5e-3)
    stored = result.model._model
    assert np.sqrt(stored.covariances()[1, 1]) == pytest.approx(oracle.bse["bmi"], rel=0.005)


def test_other_columns_cannot_fail_a_run_and_a_wild_row_is_left_out(table):
    wild = table.assign(bmi=[27e6, *table.bmi[1:]], junk=["n/a?", *range(len(table) - 1)])
    sites = [wild[:100], wild[100:200].drop(columns="year"), wild[200:].assign(arm=1.5)]
    model = arguendo.learn(sites, "y", outcome="number", formula="bmi * log(crp)").model
    oracle = smf.ols("y ~ bmi * np.log(crp)", table[1:]).fit()
    np.testing.assert_allclose(model.predict(table[1:]), oracle.predict(table[1:]), atol=1e-3)


def test_no_weight_tells_of_a_few_rows(table):
    """Three rows are in the cell of both references, which has no column of its own."""
    order, cut = np.arange(len(table)), np.sort(table.crp)[-3]
    rows = table.assign(a=1 * (order >= 100), b=1 * ((order >= 3) & (order < 200)))
    result = learn(rows, f"C(a) * C(b) + I(crp >= {cut}) + pmax(crp, {cut})")
    assert names(result) == ["C(a)1", "C(b)1"]
    assert "fewer than 5 rows" in notes(result)


def test_a_small_cell_of_the_reference_is_found_beside_pooled_categories(table):
    kinds = [*["a"] * 40, *["b"] * 240, *(f"rare{n}" for n in range(20))]
    rows = table.assign(kind=kinds, z=[0, 0, *[1] * 38, *[0, 1] * 130])
    result = learn(rows, "kind * C(z)")
    assert names(result) == ["kindb", "kind(others)", "C(z)1"]
    assert "could not give: kind:C(z)." in " ".join(str(result.model).split())


def test_a_few_rare_rows_do_not_bend_a_small_reference(table):
    rows = table.assign(kind=[*["a"] * 6, "y", "z", *["b"] * 92, *["c"] * 200])
    rows.loc[6:7, "y"] += 10
    result = learn(rows, "kind")
    means = rows.groupby(rows.kind.replace(["y", "z"], "c")).y.transform("mean")
    np.testing.assert_allclose(result.model.predict(rows), means, atol=1e-3)
    assert "count as its commonest, 'c'" in notes(result)
    effects = result.tables["effects"].dropna(subset="rows").set_index("level").rows
    assert [effects[level] for level in ("a", "b", "c or any other")] == [6, 92, 202]


def test_an_empty_cell_has_no_column_and_the_rest_of_its_term_is_tested(table):
    rows = table[(table.arm != "surgery") | (table.grade != 25)]
    result = learn(rows, "arm * C(grade)")
    assert "armsurgery:C(grade)25" not in names(result)
    cells = rows.assign(cell=rows.arm + rows.grade.astype(str))
    whole, main = (smf.ols(f"y ~ {terms}", cells).fit() for terms in ("cell", "arm + C(grade)"))
    test = result.tables["effects"].query("test == 'whole term'").iloc[-1]
    assert (test.statistic, test.p_value, test.freedom) == pytest.approx(
        whole.compare_f_test(main), rel=0.002
    )


@pytest.mark.slow
def test_a_weight_midway_between_two_that_can_be_sent_does_not_keep_a_fit_going(data):
    formula = "rcs(Gr_Liv_Area, 5) * rcs(Year_Built, 5) + rcs(Lot_Area, 4) * Bldg_Type"
    result = learn(pd.read_csv(data("studies/ames.csv")), formula, "outcome")
    assert result.metrics["round_trips_before_scoring"] <= 20


def test_an_undefined_value_is_refused_but_under_noise_counts_as_incomplete(table):
    rows = table.assign(crp=table.crp.mask(table.index < 90, 0))
    with pytest.raises(InputError, match=r"site-1: log\(crp\) is undefined.*log\(x \+ 1\)"):
        learn(rows, "log(crp)")
    told = re.search(r"about (\d+) incomplete rows", notes(learn(rows, "log(crp)", epsilon=1e5)))
    assert int(told[1]) == pytest.approx(90, abs=20)


@pytest.mark.parametrize(
    ("formula", "settings", "advice"),
    [
        ("crpp", {}, "Did you mean 'crp'"),
        ("bmi ~ crp", {}, "left-hand side"),
        ("y + crp", {}, "Leave it out of the formula"),
        ("log(arm)", {}, "holds categories"),
        ("I(arm == 'drgu')", {}, "no category 'drgu'"),
        ("C(arm, Treatment('none'))", {}, "Choose from"),
        ("rcs(grade, 4)", {}, "too few distinct values"),
        ("crp", {"guidance": {"include": ["bmi"]}}, "no --guidance"),
        ("crp", {"rules_only": True}, "no --rules-only"),
    ],
)
def test_a_formula_that_does_not_fit_the_study_says_why(table, formula, settings, advice):
    with pytest.raises(InputError, match=advice):
        learn(table, formula, **settings)


def test_a_site_that_lacks_a_column_to_impute_is_told_to_add_it_empty(table):
    sites = [table[:150], table[150:].drop(columns="crp")]
    with pytest.raises(InputError, match="add it as an empty column"):
        arguendo.learn(sites, "y", formula="crp", outcome="number", missing="impute")


@pytest.mark.parametrize("seed", [3, 4])
def test_a_level_with_one_class_of_four_ends_well_before_the_limit_of_fifty_steps(seed):
    rng = np.random.default_rng(seed)
    level = rng.integers(0, 3, 1500)
    label = np.where(level == 0, 0, rng.choice(4, 1500, p=[0.5, 0.35, 0.08, 0.07]))
    table = pd.DataFrame({"g": np.array([*"abc"])[level], "y": np.array([*"wxyz"])[label]})
    result = arguendo.learn([table[at::4] for at in range(4)], "y", formula="g")
    assert result.metrics["round_trips"] < 50
    shares = pd.crosstab(table.g, table.y, normalize="index")
    fitted = result.model.predict_proba(pd.DataFrame({"g": shares.index}))
    np.testing.assert_allclose(fitted[shares.columns], shares, atol=0.005)
