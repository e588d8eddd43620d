"""`--person`: each person counts as one, with all their rows."""

import json
import re
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import arguendo
from arguendo.launch.local import MemoryNetwork, local_agent
from arguendo_agent.disclosure.policy import Policy
from arguendo_agent.people import weighed
from arguendo_coordinator.runs.exchange import Exchange
from arguendo_coordinator.runs.opening import open_run
from arguendo_core.data.study import StudySchema
from arguendo_core.errors import ArguendoError, InputError, PolicyError
from arguendo_core.messages.session import Begun, Open, Ready
from arguendo_core.messages.statistics import Sums
from arguendo_core.messages.survey import CountKinds, Survey
from arguendo_core.reading import Faults, read
from arguendo_core.settings.spec import RunSpec
from arguendo_core.statistics.accounting import epsilon_for, rho_for
from arguendo_core.statistics.draft import Draft
from arguendo_core.statistics.statistic import Statistic
from support.cli import invoke
from support.images import ROOT

NO_NOISE = {"epsilon": 10**6, "person": "who"}


def visits():
    """Of 400 treated people 80% are well, and 20% of 400 others. The exceptions come most often."""
    rows = []
    for n in range(800):
        treated, usual = n % 2, n % 10 > 1
        row = f"Ann {n}", ["placebo", "drug"][treated], ["ill", "well"][treated == usual]
        rows += [row] * (1 + n % 3 if usual else 20)
    return pd.DataFrame(rows, columns=["who", "arm", "y"])


def opened(path, policy=None, **settings):
    """The run, and the site's part in it."""
    spec = RunSpec(target="y", sites=("a",), **NO_NOISE, **settings)
    data = read(path, spec.study, faults=Faults(by_row=True))
    agent = local_agent("a", data, policy or Policy.granting("sealed", spec=spec))
    network = MemoryNetwork({"a": agent})
    return open_run(spec, Exchange(network), lambda _: None), network.sessions["a"]._participant


@given(st.dictionaries(st.integers(2, 900), st.integers(-(2**40), 2**40), max_size=30))
def test_the_groups_are_added_exactly_and_rounded_once(values):
    drafts = {
        k: Draft(Sums(), {"x": Statistic(np.array([value]), sensitivity=1)})
        for k, value in {1: 0, **values}.items()
    }
    mixed = weighed(drafts).figures["x"]
    exact = sum(Fraction(value, k) for k, value in values.items()) * mixed.steps
    assert abs(int(mixed.values[0]) - exact) <= Fraction(1, 2)
    assert mixed.steps + 1 <= mixed.sensitivity < 1.001 * mixed.steps
    assert mixed.bound == mixed.steps + 1


def test_a_run_learns_the_effect_among_people_and_says_whom_it_counts(tmp_path):
    table = visits()
    for site, rows in table.groupby(table.who.str[-2:] < "5"):
        rows.to_csv(tmp_path / f"{site}.csv", index=False)
    flags = ["--target", "y", "--person", "who", "--epsilon", 8, "--in-process"]
    done = invoke("run", *tmp_path.glob("*.csv"), *flags, "--out", out := tmp_path / "out")
    assert done.exit_code == 0, done.stderr
    model = arguendo.Model.load(out / "model.json")
    risks = model.predict_proba(pd.DataFrame({"arm": ["drug", "placebo"]}))["well"]
    assert risks.tolist() == pytest.approx([0.8, 0.2], abs=0.1)  # by rows, it is the other way
    metrics = json.loads((out / "metrics.json").read_text())
    assert metrics["rows_total"] == pytest.approx(800, abs=80)
    assert metrics["privacy"]["person"] == model._model.origin.privacy.person == "who"
    assert list(model._model.schema.by_name) == ["arm"]
    for said in (done.stdout, (out / "report.html").read_text("utf-8"), str(model)):
        assert "for each person" in " ".join(said.split())
        assert "of people" in " ".join(said.split())
        assert "Ann " not in said


def test_every_job_and_an_estimator_count_people():
    table = visits()
    fitted = arguendo.RuleClassifier(**NO_NOISE).fit(table[["who", "arm"]], table.y)
    assert fitted.score(table[["who", "arm"]], table.y) < 0.5  # most rows are the exceptions'
    for result in (
        fitted.result_,
        arguendo.describe([table], "y", **NO_NOISE),
        arguendo.validate(fitted.model_, [table], **NO_NOISE),
        arguendo.refit(fitted.model_, [table], **NO_NOISE),
    ):
        assert result.metrics["rows_total"] == 800
    with pytest.raises(InputError, match="the model uses 'arm'"):
        arguendo.validate(fitted.model_, [table], epsilon=1, person="arm")


def test_a_holdout_keeps_a_person_together(tmp_path):
    path, study = tmp_path / "t.csv", StudySchema(columns={"y": {"categories": ["a", "b"]}})
    path.write_text("who,x,y\n" + "".join(f"{n % 40},1,a\n" for n in range(800)))
    found, participant = opened(path, holdout=0.5, study=study)
    groups = participant._groups
    kept, held = ({*(r.ids % 40)} for r in (groups[20].role.site.examples, groups[20]._held_out))
    assert kept.isdisjoint(held)
    assert (found.rows, found.rows_held_out) == (len(kept), len(held))
    assert min(len(kept), len(held)) > 2


@pytest.mark.parametrize("form", ["csv", "jsonl"])
def test_a_row_with_no_person_is_left_out_and_no_schema_can_split_one(tmp_path, caplog, form):
    table = pd.DataFrame({"id": ["p1", "P1 ", "p2", None], "visit": [*"wxyz"]})
    table = table.assign(x=1, y="a")
    path = tmp_path / f"t.{form}"
    lines = table.to_json(orient="records", lines=True)
    path.write_text(table.to_csv(index=False) if form == "csv" else lines)
    columns = {
        "who": {"names": ["visit", "id"], "type": "ignore", "missing": ["p2"]},
        "x": {"type": "number"},
        "y": {"categories": ["a", "b"]},
    }
    policy = Policy(person="id", epsilon_budget=10**6)
    assert opened(path, policy, study=StudySchema(columns=columns))[0].rows == 2
    assert "no person, so the row is left out (1 row in all)" in caplog.text


@pytest.mark.parametrize("decimal", ".,")
def test_an_identifier_keeps_its_last_zeros_whatever_the_studys_decimal_mark(tmp_path, decimal):
    (path := tmp_path / "t.csv").write_text("who,y\n17,a\n17.0,a\n3.1,a\n3.10,a\n")
    data = read(path, StudySchema(read={"decimal": decimal}), faults=Faults(by_row=True))
    assert data.by_row().people(["who"]).tolist() == ["17", "17", "3.1", "3.10"]


@pytest.mark.parametrize("column", ["WHO", "max(who)"])
def test_a_site_answers_no_question_about_the_person(tmp_path, column):
    visits().to_json(path := tmp_path / "t.jsonl", orient="records", lines=True)
    spec = RunSpec(target="y", sites=("a",), **NO_NOISE)
    data = read(path, faults=Faults(by_row=True))
    agent = local_agent("a", data, Policy.granting("sealed", spec=spec))
    line = Exchange(MemoryNetwork({"a": agent}))
    line.ask({"a": Open(spec)}, Ready)
    line.ask({"a": Survey()}, Begun)
    with pytest.raises(ArguendoError, match="the person's column"):
        line.ask({"a": CountKinds(columns=(column,), rho=1)}, Sums)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"person": "Y"}, "cannot be the target"),
        ({"outcome": "time", "event": "who"}, "cannot be the event"),
        ({"outcome": "count", "exposure": "who"}, "cannot be the exposure"),
        ({"person": "whom"}, "no column 'whom'"),
    ],
)
def test_a_person_that_cannot_be_used_is_refused(settings, words):
    with pytest.raises(InputError, match=words):
        arguendo.learn([visits()], "y", **NO_NOISE | settings)


@pytest.mark.parametrize(
    ("policy", "person", "words"),
    [
        ({"person": "who"}, None, "policy.person .* --person who"),
        ({"person": "who"}, "visit", "policy.person .* --person who"),
        ({"columns": ["arm", "y"]}, "who", "policy.columns does not list the person"),
    ],
)
def test_a_policy_can_demand_the_person_and_must_list_it(policy, person, words):
    with pytest.raises(PolicyError, match=words):
        Policy(**policy).check("a", RunSpec(target="y", sites=("a",), epsilon=1, person=person))


def test_the_page_gives_the_true_bound_for_a_person_with_k_rows():
    page = " ".join((ROOT / "docs/differential-privacy.md").read_text("utf-8").split())
    figures = r"([\d.,]+), ([\d.,]+) and ([\d.,]+\d)"
    said = re.findall(rf"ε = (\d) becomes {figures}", page.partition("For 2, 10 and 50 rows")[2])
    assert len(said) == 2
    for epsilon, *told in said:
        for k, figure in zip((2, 10, 50), told, strict=True):
            true = epsilon_for(k**2 * rho_for(int(epsilon), 1e-6), 1e-6)
            digits = len(figure.partition(".")[2])
            assert float(figure.replace(",", "")) == round(true, digits)
