"""A time with exact sums is Cox's model, by Efron's method, on studies of awkward shapes."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from statsmodels.duration.hazard_regression import PHReg

import arguendo
from arguendo_core.families.risk_sets import RiskSets
from support.cohorts import dealt
from support.survival import kaplan_meier

TIME = {"outcome": "time", "target": "days", "event": "died"}
NAMED = {"include": ["marker", "treated"], "search": False}


def study(rows=300, effect=0.7, seed=0, longest=2000.0, level=0.0):
    rng = np.random.default_rng(seed)
    marker, treated = rng.normal(size=rows).round(2), rng.integers(0, 2, rows)
    death = rng.exponential(1000 / np.exp(level + effect * marker - 0.6 * treated))
    last_seen = rng.uniform(0, longest, rows)
    days, died = np.minimum(death, last_seen), (death < last_seen) * 1
    return pd.DataFrame({"marker": marker, "treated": treated, "days": days, "died": died})


def at_visits(table, gap, rounding=np.ceil):
    return table.assign(days=rounding(table.days / gap) * gap)


def levelling_off(table):
    return table.assign(
        days=np.where(table.days > 300, 3 * table.days, table.days),
        died=table.died * (table.days <= 300),
    )


SHAPES = {
    "30 events": study(55),
    "a strong marker": study(150, effect=3.5),
    "visits": at_visits(study(800, longest=4000), 730),
    "visits at no round time": at_visits(study(800), 1000 / 3),
    "events at time 0": at_visits(study(800), 300, np.floor),
    "one time": study().assign(days=5.0),
    "a curve that levels off": levelling_off(study(600)),
    "no censoring": study(longest=1e9),
    "huge times": study().assign(days=lambda table: table.days * 1e19),
    "tiny times": study().assign(days=lambda table: table.days * 1e-19),
}


def effects(model):
    """The weights of the marker and of treatment, and their standard errors."""
    terms = model._model.linear
    return [term.weights[0] for term in terms], [term.errors[0] for term in terms]


@pytest.mark.parametrize("strata", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
def test_hazard_ratios_and_their_errors_are_efrons(shape, strata):
    table = SHAPES[shape]
    sites = dealt(table, 2)
    model = arguendo.learn(sites, **TIME, guidance=NAMED, site_effects=strata).model
    pooled = pd.concat(sites, keys=range(2))
    groups = pooled.index.get_level_values(0).to_numpy() if strata else None
    predictors = pooled[NAMED["include"]].to_numpy(float)
    oracle = PHReg(pooled.days.values, predictors, pooled.died.values, ties="efron", strata=groups)
    fit, (weights, errors) = oracle.fit(), effects(model)
    assert weights == pytest.approx(fit.params, abs=0.015)
    assert errors == pytest.approx(fit.bse, rel=0.01)


@pytest.mark.parametrize("search", [False, True])
@pytest.mark.parametrize(
    ("shape", "min_group"), [("visits", 5), ("a curve that levels off", 5), ("events at time 0", 1)]
)
def test_risks_average_to_kaplan_meiers_wherever_twenty_rows_are_followed(shape, min_group, search):
    """In the third, fewer events than a group are tied at a late visit."""
    table, guidance = SHAPES[shape], None if search else NAMED
    model = arguendo.learn(dealt(table, 2), **TIME, guidance=guidance, min_group=min_group).model
    times = np.unique(np.sort(table.days)[:-19].clip(1))
    risks = model.predict_risk(table, times).mean().to_numpy()
    assert risks == pytest.approx(1 - kaplan_meier(table, times), abs=0.02)


def test_the_baseline_covers_all_follow_up_and_tells_of_no_wild_time():
    table = SHAPES["a curve that levels off"].copy()
    times = arguendo.learn([table], **TIME, guidance=NAMED).model._model.family.times
    assert table.days.max() <= times[-1] <= 1.1 * table.days.max()
    table.loc[0, ["days", "died"]] = 1e12, 1
    assert arguendo.learn([table], **TIME, guidance=NAMED).model._model.family.times[-1] < 1e4


def test_a_search_finds_a_strong_marker():
    table = SHAPES["a strong marker"].drop(columns="treated")
    (marker,) = arguendo.learn([table], **TIME).model._model.linear
    oracle = PHReg(table.days.values, table[["marker"]].values, table.died.values).fit()
    assert marker.weights[0] == pytest.approx(oracle.params[0], abs=2 * oracle.bse[0])


def test_with_site_effects_each_site_has_its_own_curve_and_a_new_one_gets_the_studys(tmp_path):
    sites = {f"s{n}": study(600, seed=n, level=1.5 * (n - 1)) for n in range(3)}
    sites["s2"]["marker"] -= 2
    sites["s1"] = levelling_off(sites["s1"])
    result = arguendo.learn(sites, **TIME, guidance=NAMED, site_effects=True)
    result.model.save(tmp_path / "model.json")
    stored, times = arguendo.Model.load(tmp_path / "model.json")._model, [100, 300, 600]
    for site, table in (sites | {"new": pd.concat(sites.values())}).items():
        own, ratios = stored.at_site(site), result.model.predict(table).to_numpy()
        risks = [own.risk(ratios[None], time).mean() for time in times]
        assert risks == pytest.approx(1 - kaplan_meier(table, times), abs=0.02)


def test_a_group_with_no_events_gets_an_interval_that_shows_its_effect():
    table = study().assign(died=lambda table: table.died * (1 - table.treated))
    result = arguendo.learn([table], **TIME, guidance=NAMED)
    (_, weight), (_, error) = effects(result.model)
    # By the rule of three, with the events that are expected there. Wald's end is more cautious.
    bound = (
        3 / table.died.sum() * table.days[table.treated == 0].sum() / (table.days @ table.treated)
    )
    assert bound < np.exp(weight + 1.96 * error) < 5 * bound
    assert any("held by a prior" in warning for warning in result.warnings)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.tuples(st.integers(0, 6), st.booleans(), st.floats(-3, 3)), max_size=16))
def test_the_sums_by_cell_give_efrons_likelihood_and_information(rows):
    times, died, x = np.array([(0, True, 0.0), *rows], float).T
    targets, ratios = np.array([times, died]), np.exp(x)
    steps = RiskSets.of_rows(targets, np.ones(len(x)))
    cells = steps.cells(targets)
    steps = steps.fitted(np.bincount(cells, ratios, steps.size) * steps.hazards)
    expected = steps.hazards[cells] * ratios
    sums = np.array([np.bincount(cells, expected * term, steps.size) for term in (1, x)])
    loss, information = -died @ x, 0
    for time in set(times[died == 1]):
        ended = (times == time) * died
        for gone in range(int(ended.sum())):
            mass = ratios * ((times >= time) - ended * gone / ended.sum())
            loss += np.log(mass.sum())
            information += np.cov(x, aweights=mass, ddof=0)
    assert expected.sum() - died @ x + steps.profiled(sums[0]) == pytest.approx(loss, abs=1e-9)
    assert expected @ x**2 - steps.explained(sums)[1, 1] == pytest.approx(information, abs=1e-9)


@pytest.mark.parametrize("site_effects", [False, True])
def test_a_term_whose_effect_the_rows_cannot_give_is_left_out(site_effects):
    """With site effects it is the same in all of a site's rows. Without, it repeats the marker."""
    sites = dealt(study(), 3)
    for beds, table in zip((200, 500, 900), sites, strict=True):
        table["z"] = beds if site_effects else 1.8 * table.marker + 32
    settings, more = TIME | {"site_effects": site_effects}, {"include": [*NAMED["include"], "z"]}
    result = arguendo.learn(sites, **settings, guidance=NAMED | more)
    without = arguendo.learn(sites, **settings, guidance=NAMED)
    assert np.array(effects(result.model)) == pytest.approx(np.array(effects(without.model)))
    assert any("cannot give its effect: z." in warning for warning in result.warnings)
