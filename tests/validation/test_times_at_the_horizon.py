"""A time's figures at the horizon, its numbers at risk and its follow-up, on awkward studies."""

import math
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

import arguendo
from arguendo.report import plots
from arguendo.results.validation_tables import headline
from arguendo_core.families.survival import Survival
from arguendo_core.formats.validation import Validation
from arguendo_core.statistics.accounting import rho_for
from arguendo_core.validation.pairs import concordance
from support.cohorts import dealt
from support.scorecards import TIME
from support.scoring import examples_in, scores
from truth import horizon_oracles as oracle
from truth.r import MissingR, r

# A hazard of 1 in 1,000 at the age of 50, which doubles every ten years.
PLAIN = replace(TIME, family=Survival(event="died", times=(6000.0,), hazards=(0.001,)))
LATE = replace(PLAIN, family=PLAIN.family.replace(entry="entry"))
NOISE = rho_for(4, 1e-6)


@pytest.fixture
def with_r(unavailable):
    try:
        r("1", pd.DataFrame({"x": [1]}))
    except MissingR as missing:
        unavailable(str(missing))


def followed(size, ends=(200, 3000), entries=(0, 0), seed=0):
    """Rows that follow `PLAIN`, of which those that ended before their entry are not seen."""
    rng = np.random.default_rng(seed)
    age = rng.uniform(30, 60, size)
    death, end = rng.exponential(1000 / 2 ** ((age - 50) / 10)), rng.uniform(*ends, size)
    table = pd.DataFrame({"age": age, "drug": "old", "years": 1, "y": np.minimum(death, end)})
    table = table.assign(died=(death <= end) * 1, entry=rng.uniform(*entries, size).clip(0))
    return table[table.entry < table.y].reset_index(drop=True)


def predicted(table, horizon):
    ratios = 2 ** ((table.age - 50) / 10)
    risks = -np.expm1(-horizon / 1000 * ratios)
    return table.assign(ending=table.died, score=np.log(ratios), risk=risks)


def scored(table, model=PLAIN, rho=math.inf, seed=0, **setting):
    rng = np.random.default_rng(seed)
    return scores(model, examples_in(model, table), rng, rho, **setting).validation


def validated(model, sites, **options):
    found = arguendo.validate(arguendo.Model(model), sites, **options).validation
    return Validation.model_validate(found)


def test_the_weights_for_censoring_are_those_of_rs_rttright(with_r):
    table = predicted(followed(600), 900)
    found = validated(PLAIN, dealt(table[["age", "drug", "years", "y", "died"]], 3), at=900)
    shares = r("rttright(Surv(y, died) ~ 1, d, times = 900)", table)
    expected = oracle.by_the_horizon(table, 900, shares / shares.sum(), 0.5)
    assert found.overall.auc.value == pytest.approx(expected["auc"], abs=2e-3)
    assert found.overall.brier.value == pytest.approx(expected["brier"], abs=1e-3)


def test_rows_that_are_censored_on_the_horizon_were_spared():
    table = predicted(followed(500, (730, 730)), 730)
    found = scored(table, at=730, thresholds=[0.4])
    (decision,), flagged = found.overall.decisions, table.risk >= 0.4
    auc, share = metrics.roc_auc_score(table.died, table.risk), table.died.mean()
    assert found.overall.auc.value == pytest.approx(auc, abs=2e-3)
    assert found.null_brier == pytest.approx(share * (1 - share), abs=1e-6)
    assert decision.flagged == flagged.sum()
    assert decision.sensitivity.value == pytest.approx(flagged[table.died == 1].mean(), abs=1e-6)
    assert found.follow_up.quartiles == [730] * 3


@pytest.mark.slow
def test_whole_weights_count_as_so_many_rows():
    table = followed(300, entries=(-300, 600))
    table["w"] = np.where(table.age > 45, 3, 1)
    weighted = validated(LATE, dealt(table, 2), weights="w", at=900)
    copied = scored(table.loc[table.index.repeat(table.w)], LATE, at=900).overall
    for name in ("auc", "brier", "observed_risk", "observed_expected", "concordance"):
        value = getattr(copied, name).value
        assert getattr(weighted.overall, name).value == pytest.approx(value, abs=4e-3)
    assert sum(curve.at_ticks[0] for curve in weighted.survival) == (table.entry == 0).sum()


@pytest.mark.parametrize(("size", "seed"), [(60, 0), (60, 1), (150, 2), (700, 3)])
def test_no_two_numbers_at_risk_differ_by_a_few_rows(size, seed):
    found = scored(followed(size, seed=seed))
    assert sum(n is not None for curve in found.survival for n in curve.at_ticks[1:]) > 1
    for curve in found.survival:
        told = {0, curve.rows, *curve.at_ticks, *curve.at_risk} - {None}
        assert min(abs(a - b) for a, b in combinations(told, 2)) >= 5


def test_no_follow_up_is_told_of_a_few_censored_rows():
    table = followed(100, (1e6, 1e6))
    table.loc[table.y.nlargest(3).index, "died"] = 0
    found = scored(table).follow_up
    assert (found.quartiles, found.reason) == ([None] * 3, "few rows")


def test_no_auc_is_told_of_a_few_rows_that_were_spared():
    table = followed(200)
    found = scored(table, at=float(table.y.nlargest(3).min()), thresholds=[0.5])
    assert found.overall.reasons["auc"] == found.overall.reasons["brier"] == "few spared"
    assert (found.curves, found.null_brier, found.overall.decisions) == ({}, None, [])


def in_pieces(table):
    """Every other person is cut in two, and has aged by the second piece."""
    table = table.assign(id=table.index)
    cut = table[::2]
    first, second = cut.assign(y=cut.y / 2, died=0), cut.assign(entry=cut.y / 2, age=cut.age + 3)
    return pd.concat([table[1::2], first, second], ignore_index=True)


@pytest.mark.parametrize("person", [None, pytest.param("id", marks=pytest.mark.slow)])
def test_start_and_stop_rows_have_only_the_figures_of_risk_sets(person, with_r):
    table = in_pieces(followed(300))
    sites = [rows if person else rows.drop(columns="id") for _, rows in table.groupby(table.id % 2)]
    found, table = validated(LATE, sites, at=900, person=person), predicted(table, 900)
    overall = found.overall
    assert overall.concordance.value == pytest.approx(oracle.concordance(table), abs=3e-3)
    assert overall.calibration_slope.value == pytest.approx(oracle.cox_slope(table), abs=0.04)
    assert overall.observed_risk.value == pytest.approx(oracle.incidence(table, [900]), abs=1e-3)
    assert overall.reasons == {"auc": "in pieces", "brier": "in pieces"}
    assert (found.calibration, found.curves, found.follow_up.reason) == ([], {}, "in pieces")
    assert "a piece of a person's follow-up" in headline(found)


@pytest.mark.slow
def test_naming_the_people_tells_late_entry_from_pieces_where_times_are_round():
    table = followed(400, entries=(-300, 600))
    table = table.assign(y=np.ceil(table.y / 50) * 50, entry=table.entry // 50 * 50, id=table.index)
    assert validated(LATE, [table], at=900).overall.reasons["auc"] == "in pieces"
    table, shares = predicted(table, 900), oracle.weights(predicted(table, 900), 900)
    told = validated(LATE, [table], at=900, person="id").overall.auc.value
    assert told == pytest.approx(oracle.by_the_horizon(table, 900, shares, 0.5)["auc"], abs=3e-3)


def test_a_sample_of_the_rows_cannot_show_that_none_is_a_piece():
    table = followed(300, entries=(-300, 600))
    assert scored(table, LATE, at=900).overall.auc
    assert scored(table, LATE, at=900, held_out=True).overall.reasons["auc"] == "in pieces"
    assert scored(table, LATE, NOISE, at=900).overall.reasons["auc"] == "in pieces"


@pytest.mark.slow
def test_under_noise_the_people_show_whether_rows_are_pieces():
    table = followed(5000, entries=(-900, 600))
    whole, cut = table.assign(id=table.index), in_pieces(table)
    found, other = (validated(LATE, [t], at=900, person="id", epsilon=8) for t in (whole, cut))
    table = predicted(table, 900)
    wanted = oracle.by_the_horizon(table, 900, oracle.weights(table, 900), 0.5)
    assert found.overall.auc.value == pytest.approx(wanted["auc"], abs=0.04)
    assert found.follow_up.reason == "needs exact sums"
    assert other.overall.reasons["auc"] == "in pieces"


@pytest.mark.parametrize("rho", [math.inf, NOISE])
def test_no_risk_from_the_start_is_told_of_rows_that_all_entered_later(rho):
    table = followed(4000, entries=(400, 800))
    found = scored(table, LATE, rho, at=1200)
    assert found.overall.reasons["observed_risk"] == "entered late"
    assert not found.calibration
    assert not any(curve.times for curve in found.survival)
    table = predicted(table, 1200)
    expected = np.exp(table.score) @ (table.y.clip(upper=1200) - table.entry) / 1000
    ratio = table.died[table.y <= 1200].sum() / expected
    assert found.overall.observed_expected.value == pytest.approx(
        ratio, abs=min(1 / rho, 0.05) + 1e-5
    )


@pytest.mark.parametrize("rho", [math.inf, NOISE])
def test_a_true_model_expects_the_events_that_are_found_at_visits(rho):
    visits = LATE.family.replace(times=(500.0, 1000.0, 1500.0, 2000.0), hazards=(0.001,) * 4)
    table = followed(40_000, (2000, 2000))
    table = table.assign(y=np.ceil(table.y / 500) * 500, entry=500 * (table.index % 2))
    found = scored(table[table.entry < table.y], replace(LATE, family=visits), rho, at=1500)
    assert found.overall.observed_expected.value == pytest.approx(1, abs=0.025)


ROW = st.tuples(st.integers(-1, 3), st.integers(1, 3), st.booleans(), st.integers(0, 3))


@given(st.lists(ROW, min_size=1, max_size=12))
def test_the_concordance_of_rows_is_that_of_every_pair_at_risk(rows):
    entries, lengths, events, risks = np.array(rows).T
    times, events = entries + lengths, events == 1
    outlasts = (times[:, None] < times) | ((times[:, None] == times) & ~events)
    pairs = np.sign(risks[:, None] - risks)[events[:, None] & outlasts & (entries < times[:, None])]
    expected = pytest.approx((pairs.mean() + 1) / 2) if len(pairs) else None
    assert concordance(times, events, risks, entries) == expected


def test_the_curves_are_drawn_over_their_numbers_at_risk():
    found = scored(followed(3000))
    drawn = plots.of(found)
    assert set(drawn) == {"roc", "decision-curve", "survival", "calibration"}
    page = drawn["survival"].svg.decode()
    assert all(f">{count:,}<" in page for curve in found.survival for count in curve.at_ticks[:3])


@pytest.mark.parametrize(
    ("file", "cause", "columns"),
    [("melanoma", "melanoma", ["thickness", "ulcer"]), ("liver-waiting-list", "ltx", ["year"])],
)
def test_incidences_of_public_studies_are_aalen_johansens(file, cause, columns, data, with_r):
    table = pd.read_csv(data(f"studies/{file}.csv"))[[*columns, "time", "event"]]
    settings = {"target": "time", "outcome": "time", "event": "event", "cause": cause}
    named = {"include": columns, "search": False}
    result = arguendo.learn(dealt(table, 3), **settings, guidance=named)
    found = Validation.model_validate(result.validation)
    risks = result.model.predict_risk(table, found.horizon).to_numpy().ravel()
    endings = np.select([table.event == cause, table.event == "censored"], [1, 0], 2)
    table = table.assign(entry=0, y=table.time, ending=endings, risk=risks, score=np.log(risks))
    (observed,), shares = (
        oracle.incidence(table, [found.horizon]),
        oracle.weights(table, found.horizon),
    )
    expected = oracle.by_the_horizon(table, found.horizon, shares, 0.5)
    expected |= {"observed_risk": observed, "observed_expected": observed / risks.mean()}
    expected["concordance"] = oracle.concordance(table)
    for name in ("observed_risk", "observed_expected", "auc", "brier", "concordance"):
        assert getattr(found.overall, name).value == pytest.approx(expected[name], abs=5e-3)
    top = found.survival[-1]
    incidence = oracle.incidence(table.nlargest(top.rows, "risk"), top.times)
    assert 1 - np.array(top.survival) == pytest.approx(incidence, abs=0.01)
    assert plots.of(found)["survival"].title == "Cumulative incidence by risk group"
