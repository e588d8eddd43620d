"""Multiple imputation. Its bias and coverage are held to the truth in tests/truth."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats
from scipy.special import expit

import arguendo
from arguendo import InputError
from arguendo_agent.roles.sealed import Objector
from arguendo_core import lockstep
from arguendo_core.errors import ProtocolError
from arguendo_core.families.count import Count
from arguendo_core.messages.imputation import Impute
from arguendo_learners.sealed.search.imputation import fits
from arguendo_learners.sealed.search.imputation.pooling import Pooled
from arguendo_learners.sealed.site.imputing import Imputer

FORMULA = "t + log(x) + g + flag"


@pytest.fixture(autouse=True, scope="module")
def few_imputations():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fits, "_FEWEST_IMPUTATIONS", 4)
        patch.setattr(fits, "_PER_SHARE", 0)
        yield


def study(size, seed=0):
    """All the rows, and the same with gaps that depend on the outcome and on `t`."""
    rng = np.random.default_rng(seed)
    u = rng.normal(size=size)
    table = pd.DataFrame({"x": np.exp(u).round(3), "t": (rng.random(size) < expit(u)) * 1})
    table["g"], table["flag"] = rng.choice(["a", "b", "b", "c"], size), rng.integers(0, 2, size)
    table["y"] = table.t + u + (table.g == "c") + rng.normal(size=size)
    gaps = {"x": 0.1 + 0.5 * ((table.y > 1) == table.t), "g": 0.1, "flag": 0.1}
    return table, table.assign(**{c: table[c].mask(rng.random(size) < p) for c, p in gaps.items()})


def learn(table, formula=FORMULA, **settings):
    """The last site is tiny."""
    sites = [table.iloc[3::2], table.iloc[4::2], table.iloc[:3]]
    settings = {"outcome": "number", "missing": "impute"} | settings
    return arguendo.learn(sites, "y", formula=formula, **settings)


def columns(result):
    return {column.name: column for column in result.model._model.formula.columns}


@pytest.fixture(scope="module")
def run(few_imputations):
    """The tables, the result, and each cycle at each site: its question and its completed rows."""
    whole, table, cycles, cycle = *study(1500), [], Imputer.cycle

    def watched(self, number, question, outcomes):
        rows, draft = cycle(self, number, question, outcomes)
        cycles.append((question, rows))
        return rows, draft

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Imputer, "cycle", watched)
        return whole, table, learn(table), cycles


def test_it_recovers_the_whole_tables_effects_where_complete_rows_do_not(run):
    whole, table, result, _ = run
    ideal, dropped = (smf.ols("y ~ t + np.log(x) + g + flag", t).fit() for t in (whole, table))
    assert abs(dropped.params["t"] - ideal.params["t"]) > 5 * ideal.bse["t"]
    for name, own in {"t": "t", "log(x)": "np.log(x)", "gc": "g[T.c]"}.items():
        column = columns(result)[name]
        assert column.weights[0] == pytest.approx(ideal.params[own], abs=2 * ideal.bse[own])
        assert ideal.bse[own] < column.errors[0] < 2 * ideal.bse[own]
    assert result.model._model.rows == len(whole)


def test_imputed_values_are_like_the_observed(run):
    _, table, _, cycles = run
    for _, rows in cycles:
        x = rows.columns["x"].values
        assert table.x.min() <= x.min() <= x.max() <= table.x.max()
        assert {*rows.columns["flag"].values} <= {0, 1}
        assert {*rows.columns["g"].tolist()} <= {"a", "b", "c"}


def test_unadjusted_effects_are_pooled_and_levels_count_observed_values(run):
    whole, table, result, _ = run
    terms = {term["label"]: term for term in result.effects["terms"]}
    for label, formula, errors in ("t", "t", 0.01), ("log(x)", "np.log(x)", 2):
        ideal, (own,) = smf.ols(f"y ~ {formula}", whole).fit(), terms[label]["coefficients"]
        within = errors * ideal.bse[formula]
        assert own["weights"][0] == pytest.approx(ideal.params[formula], abs=within)
    assert terms["g"]["reference"]["rows"] == (table.g == "a").sum()


def test_a_new_rows_gap_counts_as_the_stated_fill(run, tmp_path):
    _, table, result, _ = run
    result.model.save(tmp_path / "model.json")
    model, fills = arguendo.Model.load(tmp_path / "model.json"), result.model._model.formula.fills
    assert fills["g"] == "b"
    assert fills["x"] == pytest.approx(table.x.median(), rel=0.3)
    assert [*model.predict(table)] == pytest.approx([*model.predict(table.fillna(fills))])
    for words in "Rubin's rules", "missing information", "counts as its column's typical one":
        assert words in " ".join(str(model).split())


@pytest.mark.slow
def test_the_same_tables_give_the_same_model_and_another_seed_another(run):
    _, table, result, _ = run
    assert columns(learn(table)) == columns(result) != columns(learn(table, seed=1))


def test_rubins_rules_and_barnard_and_rubins_freedom():
    pooled = Pooled.of(np.array([[1.0], [2], [3]]), [np.array([[v]]) for v in (3.0, 4, 5)], 20)
    total, ratio = 4 + 4 / 3, 1 / 3
    old, observed = 2 / 0.25**2, 21 / 23 * 20 * 0.75
    freedom = old * observed / (old + observed)
    assert pooled.covariance(1)[0, 0] == pytest.approx(total)
    assert pooled.missing_information[0] == pytest.approx((ratio + 2 / (freedom + 3)) / (ratio + 1))
    assert pooled.widening(0) == pytest.approx(stats.t.isf(0.025, freedom) / 1.96, abs=0.005)


def test_an_overdispersed_count_is_imputed_by_the_negative_binomial():
    counts, means = np.array([0.0, 1, 7]), np.array([0.5, 4])
    first, second = (
        Count(dispersion=3).surprise(counts[None], np.full((1, 3), np.log(mean))) for mean in means
    )
    chances = stats.nbinom(means[:, None] / 2, 1 / 3).logpmf(counts)
    assert first - second == pytest.approx(chances[1] - chances[0])


def test_a_meeting_waits_for_the_jobs_that_are_still_on_their_way():
    meeting, trips = lockstep.Meeting(), []

    def trip(questions):
        trips.append(questions)
        return questions

    def job(name, steps, comes=True):
        with meeting.awaited():
            for _ in range(steps):
                lockstep.ask(trip, [name])
            return comes and meeting.hold(name, lambda names: lockstep.ask(trip, [*names]))

    jobs = lambda: job("a", 1), lambda: job("b", 2), lambda: job("c", 3, comes=False)
    assert lockstep.together(jobs) == ["a", "b", False]
    assert trips == [["a", "b", "c"], ["b", "c"], ["c"], ["a", "b"]]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"epsilon": 4}, "needs --exact"),
        ({"formula": None}, "a search would choose other terms"),
        ({"formula": None, "guidance": {"include": ["x"], "search": False}}, "needs a --formula"),
        ({"formula": "t + x + is.na(x)"}, "tests for a gap"),
    ],
)
def test_what_cannot_be_imputed_is_refused(settings, words):
    with pytest.raises(InputError, match=words):
        learn(study(60)[1], **settings)


def _first_model(question, **change):
    first, *others = question.models
    return replace(question, models=(replace(first, **change), *others))


@pytest.mark.parametrize(
    "spoil",
    [
        lambda q: replace(q, models=()),
        lambda q: replace(q, outcomes=()),
        lambda q: replace(q, drawn=q.drawn[1:]),
        lambda q: replace(q, outcomes=(replace(q.outcomes[0], fit=300),)),
        lambda q: _first_model(q, values=(1.0,)),
        lambda q: _first_model(q, shares=(0.0, 0.0)),
        lambda q: _first_model(q, binning=replace(q.models[0].binning, column="nothing")),
    ],
)
def test_a_site_refuses_a_malformed_question(spoil, monkeypatch):
    step = Objector.step

    def spoiled(self, question, inbox):
        if isinstance(question, Impute):
            with pytest.raises(ProtocolError):
                step(self, spoil(question), inbox)
            raise InputError("it was refused")
        return step(self, question, inbox)

    monkeypatch.setattr(Objector, "step", spoiled)
    with pytest.raises(InputError, match="it was refused"):
        arguendo.learn([study(100)[1]], "y", outcome="number", formula="flag", missing="impute")


@pytest.mark.slow
def test_perfect_prediction_and_a_site_without_the_column():
    whole, _ = study(600)
    whole["flag"] *= whole.t
    table = whole.assign(flag=whole.flag.mask(whole.index % 2 == 1))
    table["y"] = np.where((whole.y > 1) & (whole.g != "a"), "yes", "no")
    result = learn(table, outcome="class", site_effects=True)
    assert abs(columns(result)["flag"].weights[1]) < 3 * columns(result)["flag"].errors[1] < 2
    assert "separates the outcomes" in " ".join(result.warnings)


@pytest.mark.slow
def test_every_cause_helps_to_impute_with_late_entry_weights_and_people():
    rng, (whole, table) = np.random.default_rng(1), study(2000)
    hazards = np.array([np.full(2000, 0.3), np.exp(0.5 * whole.t) * whole.x**0.5, whole.x**-1.0])
    times, entry = rng.exponential(1 / hazards), rng.uniform(0, 0.2, 2000)
    more = {"y": times.min(axis=0), "end": times.argmin(axis=0), "entry": entry}
    more |= {"w": rng.uniform(1, 2, 2000), "who": np.arange(2000) // 4}
    table = table.assign(**more, x=whole.x.mask(rng.random(2000) < 0.6 * (more["end"] == 2) + 0.1))
    settings = {"event": "end", "cause": "1", "entry": "entry", "weights": "w", "person": "who"}
    model = learn(table[table.y > entry], "t + log(x)", outcome="time", **settings).model._model
    for part, truths in zip(model.every_part, [(0.5, 0.5), (0, -1)], strict=True):
        for column, truth in zip(part.formula.columns, truths, strict=True):
            assert column.weights[0] == pytest.approx(truth, abs=3 * column.errors[0])
            assert column.errors[0] < 0.15


@pytest.mark.slow
def test_a_persons_repeated_rows_are_no_more_evidence_than_one():
    table = study(200)[1].dropna(subset=["g", "flag"]).rename_axis("who").reset_index()
    settings = {"outcome": "number", "formula": "t + log(x)", "missing": "impute", "person": "who"}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fits, "_FEWEST_IMPUTATIONS", 30)
        once, repeated = (
            columns(arguendo.learn([pd.concat([table] * times)], "y", **settings))["log(x)"]
            for times in (1, 5)
        )
    assert repeated.errors[0] == pytest.approx(once.errors[0], rel=0.12)


@pytest.mark.slow
def test_held_out_rows_do_not_help_to_impute_and_are_all_scored(monkeypatch):
    sizes, start = [], Imputer.__init__

    def watched(self, examples, table, seed):
        sizes.append(table.size)
        start(self, examples, table, seed)

    monkeypatch.setattr(Imputer, "__init__", watched)
    result = learn(study(400)[1], holdout=0.25)
    assert sum(sizes) == result.model._model.rows == 400 - result.metrics["rows_held_out"]
    assert not result.validation.get("unscored")


@pytest.mark.slow
def test_a_refit_imputes_afresh_and_a_recalibration_takes_the_fills(run):
    model, (whole, table) = run[2].model, study(500, seed=1)
    again, exact = (arguendo.refit(model, [own]).model._model for own in (table, whole))
    assert again.formula.imputations
    assert not exact.formula.imputations
    ideal = smf.ols("y ~ t + np.log(x) + g + flag", whole).fit()
    assert exact.formula.columns[0].weights[0] == pytest.approx(ideal.params["t"], abs=1e-3)
    rescaled = arguendo.refit(model, [table], recalibrate=True).model._model
    assert rescaled.formula.fills == model._model.formula.fills
    assert {again.missing, exact.missing, rescaled.missing} == {"impute"}
    with pytest.raises(InputError, match="needs --exact"):
        arguendo.refit(model, [table], epsilon=4)
