"""A time to an event is read the right way round, in a stated unit, and with all its rows."""

import json
import re
import sqlite3
import tomllib
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

import arguendo
from arguendo import InputError
from arguendo.export import export_model
from arguendo_core import reading
from arguendo_core.data.response import Response
from arguendo_core.data.study import Source, StudySchema
from support.cli import invoke
from support.survival import cox, kaplan_meier

NOISE = pytest.mark.parametrize("noise", [{}, {"epsilon": 20}], ids=["exact", "noisy"])
PLAIN = {"include": ["treated"], "search": False}


def trial(size=500):
    rng = np.random.default_rng(0)
    treated = rng.integers(0, 2, size)
    death, seen = rng.exponential(1000 * 2.5**treated), rng.uniform(300, 3000, size)
    days = np.ceil(np.minimum(death, seen))
    return pd.DataFrame({"treated": treated, "days": days, "died": (death < seen) * 1})


def learn(*tables, target="days", event="died", **settings):
    settings |= {"outcome": "time", "event": event, "guidance": PLAIN}
    return arguendo.learn(list(tables), target, **settings)


def profile(table, event="died", schema=None):
    sheet = reading.read(table, StudySchema(**schema or {}))
    return sheet.profile("days", Response("time", event))


def timed(table):
    return table.assign(days=pd.to_timedelta(table["days"], unit="D"))


@pytest.mark.parametrize(
    "name",
    ["CNSR", "cens", "OS_censor", "isCensored", "pfscens", "Alive", "survived", "event free"],
)
def test_an_event_column_named_for_censoring_is_refused(name):
    with pytest.raises(InputError, match="must say which value is the event"):
        profile(trial(30).rename(columns={"died": name}), name)


@pytest.mark.parametrize(
    "name", ["status", "death", "license_lost", "census_move", "uses_free_bus"]
)
def test_any_other_event_column_is_taken_as_it_stands(name):
    assert profile(trial(30).rename(columns={"died": name}), name).rows == 30


@NOISE
@pytest.mark.parametrize("one_is_censored", [True, False])
def test_the_lines_in_the_refusal_give_the_hazard_ratio_of_cox(noise, one_is_censored):
    table = trial()
    flags = table.pop("died") == (not one_is_censored)
    sites = table[:250].assign(CNSR=flags * 1), table[250:].assign(CNSR=flags)
    with pytest.raises(InputError) as refusal:
        learn(*sites, event="CNSR", **noise)
    lines = re.findall(r"\[columns.*\n.*", refusal.value.public)[not one_is_censored]
    model = learn(*sites, event="CNSR", schema=tomllib.loads(lines), **noise).model
    expected = cox(trial(), table["treated"]).params[0]
    assert model.terms["coefficient"].iloc[-1] == pytest.approx(expected, abs=0.2)


def test_a_code_that_the_schema_does_not_list_is_not_taken_for_the_event():
    table = trial(30).assign(cnsr=[0, 1, "true"] * 10)
    schema = {"columns": {"cnsr": {"aliases": {"event": [0], "censored": [1]}}}}
    with pytest.raises(InputError, match="row 3, column 'cnsr': unknown event code"):
        profile(table, "cnsr", schema)


@pytest.fixture(scope="module")
def of_durations():
    return learn(timed(trial())).model


@NOISE
def test_durations_and_plain_numbers_count_in_the_unit_that_the_name_gives(noise):
    table = trial()
    worded = table[400:].assign(days=table["days"].map("{:.0f} days".format))
    model = learn(timed(table[:200]), table[200:400], worded, **noise).model
    assert model.unit == "days"
    risk = model.predict_risk(table, 730).mean().item()
    assert risk == pytest.approx(1 - kaplan_meier(table, 730), abs=0.06)


@NOISE
def test_durations_are_refused_until_their_unit_is_stated(noise):
    table = timed(trial()).rename(columns={"days": "time"})
    with pytest.raises(InputError, match=r'unit = "days" under \[columns.time\]'):
        learn(table, target="time", **noise)
    model = learn(table, target="time", schema={"columns": {"time": {"unit": "years"}}}, **noise)
    risk = model.model.predict_risk(table, 2).mean().item()
    assert risk == pytest.approx(1 - kaplan_meier(trial(), 730.5), abs=0.06)


def test_a_time_with_its_own_unit_is_converted(of_durations, tmp_path):
    asked = [730.5, "2y", "24 months", timedelta(days=730.5), np.timedelta64(17532, "h")]
    risks = [of_durations.predict_risk(trial(5), at).to_numpy() for at in asked]
    assert np.ptp(risks, axis=0).max() == 0
    assert arguendo.validate(of_durations, [trial()], at="2y").validation["horizon"] == 730.5
    assert learn(trial(), at="2y").validation["horizon"] == 730.5
    of_durations.save(tmp_path)
    assert json.loads((tmp_path / "model.json").read_text())["units"] == {"days": "days"}
    done = invoke("export", tmp_path, "--format", "sql", "--at", "2y")
    assert ("risk_at_2_years" in done.stdout, "in days" in done.stderr) == (True, True)


def test_a_model_scores_durations_and_plain_numbers_alike(of_durations):
    scores = of_durations.evaluate(trial(), at=730.5)
    assert scores == of_durations.evaluate(timed(trial()), at="2y")
    assert scores["observed_risk"] == pytest.approx(1 - kaplan_meier(trial(), 730.5), abs=0.005)
    with pytest.raises(InputError, match="in months by the study schema, and the model has it in"):
        of_durations.evaluate(trial(), schema={"columns": {"days": {"unit": "months"}}})


def test_a_model_with_no_unit_converts_nothing():
    table = trial().rename(columns={"days": "time"})
    model = learn(table, target="time").model
    with pytest.raises(InputError, match="no stated unit"):
        model.predict_risk(table, "1y")
    with pytest.raises(InputError, match="no unit is stated that the model was learned in"):
        model.evaluate(table.assign(time=timed(trial())["days"]))


def test_sites_whose_headers_give_different_units_are_refused():
    other = trial().rename(columns={"days": "months"})
    with pytest.raises(InputError, match="different units of time: days and months"):
        learn(trial(), other, schema={"columns": {"days": {"names": ["months"]}}})


def test_an_exposure_of_durations_gives_a_rate_in_its_unit_also_in_sql():
    table = timed(trial()).rename(columns={"days": "years"})
    model = arguendo.learn([table], "died", outcome="count", exposure="years", guidance=PLAIN).model
    treated = trial().query("treated == 1")
    rate = treated["died"].sum() / (treated["days"].sum() / 365.25)
    rows = pd.DataFrame({"treated": 1, "years": ["2", "17532:00:00"]})
    assert [*model.predict(rows)] == pytest.approx([2 * rate] * 2, rel=0.01)
    database = sqlite3.connect(":memory:")
    rows.to_sql("data", database)
    found = [row[0] for row in database.execute(export_model(model._model, "sql"))]
    database.close()
    assert found == pytest.approx([2 * rate] * 2, rel=0.01)


def spoilt(fault, size=500):
    table = trial(size)
    censored, half = table["died"] == 0, table.index % 2 == 0
    column, rows, value = {
        "censored": ("days", censored, np.nan),
        "half the censored": ("days", censored & half, np.nan),
        "events": ("days", ~censored, np.nan),
        "zero": ("days", censored, 0),
        "no code": ("died", censored, np.nan),
        "at random": ("days", table.index % 3 == 0, np.nan),
    }[fault]
    return table.assign(**{column: table[column].mask(rows, value)})


CAUSES = {
    "censored": "censored rows lack a time in 'days'.*too high",
    "half the censored": "censored rows lack a time",
    "events": "events lack a time in 'days'.*too low",
    "no code": "lack a known code in 'died'",
}


@NOISE
@pytest.mark.parametrize("fault", CAUSES)
def test_rows_that_would_be_left_out_by_their_outcome_have_the_run_refused(noise, fault):
    with pytest.raises(InputError, match=CAUSES[fault]):
        learn(spoilt(fault), **noise)


def test_a_time_of_zero_in_every_censored_row_is_no_time():
    with pytest.raises(InputError, match=CAUSES["censored"]):
        profile(spoilt("zero"))


def test_sites_too_small_to_tell_are_refused_by_their_total():
    table = spoilt("censored").sort_values("died")
    sites = [table.iloc[[site, -1 - site, -30 - site]] for site in range(8)]
    with pytest.raises(InputError, match="in the study as a whole, censored rows lack a time"):
        learn(*sites)


@NOISE
def test_times_that_are_missing_at_random_are_left_out(noise):
    table = spoilt("at random")
    risk = learn(table[:250], table[250:], **noise).model.predict_risk(table, 730).mean().item()
    assert risk == pytest.approx(1 - kaplan_meier(table.dropna(), 730), abs=0.06)


def test_an_empty_event_cell_can_be_declared_to_mean_censored():
    schema = {"columns": {"died": {"aliases": {"censored": [""]}}}}
    assert profile(spoilt("no code"), schema=schema).rows == 500


def test_a_sites_own_check_fails_on_what_noise_could_hide(tmp_path):
    spoilt("censored", 40).to_csv(path := tmp_path / "site.csv", index=False)
    with pytest.raises(InputError, match=CAUSES["censored"]):
        reading.problems(Source(path=path), StudySchema(), None, "days", Response("time", "died"))


def test_a_code_for_a_missing_target_is_left_out_and_told():
    sheet = reading.read(pd.DataFrame({"x": range(40), "y": [*range(17), 999, 999, 999] * 2}))
    assert sheet.profile("y", Response("count")).unlabelled == 6
    assert "its column 'y' has numbers that look like a code" in sheet.notices()[0]


@pytest.mark.parametrize(
    ("values", "left_out"),
    [
        ([99, *range(360, 380)], 0),
        ([999, *range(1820, 1840)], 0),
        ([999, *range(100, 900, 40)], 0),
        ([9999, *[0] * 15, 40, 90, 300, 1500], 0),
        ([-8, *range(30)], 0),
        ([-9, -9, *range(30)], 2),
        ([-99, *range(30)], 1),
    ],
)
def test_an_outcome_that_only_resembles_a_code_is_kept(values, left_out):
    sheet = reading.read(pd.DataFrame({"x": 1, "y": values}))
    assert sheet.profile("y", Response("number")).unlabelled == left_out


def test_an_earlier_releases_model_still_counts_an_exposure_of_durations_in_hours(tmp_path):
    table = trial(100).rename(columns={"days": "stay"})
    model = arguendo.learn([table], "died", outcome="count", exposure="stay", guidance=PLAIN).model
    durations = table.assign(stay=pd.to_timedelta(table["stay"], unit="h"))
    with pytest.raises(InputError, match="no unit is stated"):
        model.predict(durations)
    model.save(path := tmp_path / "model.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"version": 2}))
    arguendo.Model.load(path).save(path)
    found = arguendo.Model.load(path).predict(durations)
    assert [*found] == pytest.approx([*model.predict(table)])
