"""Slips in expressions that noise would hide, and cohorts of a row or two."""

import re

import numpy as np
import pandas as pd
import pytest
from test_cohort_runs import EDITED, SCHEMA, SITES, study, table

import arguendo
from arguendo.launch.local import MemoryNetwork, local_agent
from arguendo_agent.disclosure.policy import Policy
from arguendo_core import reading
from arguendo_core.data.study import Source
from arguendo_core.errors import DataError, InputError, PolicyError
from arguendo_core.messages.session import Open
from arguendo_core.settings.spec import RunSpec
from arguendo_core.wire.codec import decode, encode
from support.cli import invoke
from support.secrets import secrets_from

DAYS = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(600), "D")
VISITS = (
    table(0, 600)
    .assign(
        first=DAYS.strftime("%Y-%m-%d"), last=DAYS.strftime("%d/%m/%Y"), start=1, stop=range(600)
    )
    .assign(dose="5 mg")
)
SLIPS = {
    "dates as numbers": ({"where": ["first > 2019"]}, 'type = "date" under .columns.first'),
    "text as numbers": ({"where": ["ward > 2"]}, 'type = "category" under .columns.ward'),
    "numbers as dates": (
        {"columns": {"stay": {"from": "stop - start", "unit": "days"}}},
        'type = "number" under .columns.start',
    ),
    "units": ({"where": ["dose > 1"]}, "column 'dose' holds text"),
    "days first": ({"where": ["last > '2020-02-01'"]}, 'date_order = "dmy"'),
}


def noisy(schema):
    with secrets_from("slips"):
        return arguendo.learn([VISITS], "weight", outcome="number", epsilon=4, schema=schema)


@pytest.mark.parametrize(("schema", "advice"), SLIPS.values(), ids=SLIPS)
def test_a_misread_column_is_refused_by_the_first_question_and_by_preflight(
    tmp_path, schema, advice
):
    with pytest.raises(InputError, match=f"{advice}.*took 2% of"):
        noisy(schema)
    VISITS.to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(DataError, match=advice):
        reading.problems(Source(path=tmp_path / "t.csv"), study(**schema), None, "grade")


def test_labelled_codes_are_the_numbers_that_a_criterion_takes_them_for(tmp_path):
    labels = {"grade": dict(enumerate(["none", "mild", "marked", "severe"]))}
    VISITS[["grade", "ward"]].to_stata(tmp_path / "t.dta", value_labels=labels, write_index=False)
    source = Source(path=tmp_path / "t.dta")
    assert reading.problems(source, study(where=["grade >= 2"]), None, "ward") == []


def test_an_empty_cohort_is_refused_with_its_criterion_before_the_columns_are_sought(tmp_path):
    schema = {"where": ["chol is known", "ward == 'A ward'"]}
    with pytest.raises(InputError, match=r'left out by ward == "A ward".*took 2% of'):
        noisy(schema)
    VISITS.to_csv(tmp_path / "t.csv", index=False)
    found = reading.problems(Source(path=tmp_path / "t.csv"), study(**schema), None, "grade")
    assert "No row meets" in found[-1]


def test_no_figure_is_published_of_a_cohort_smaller_than_a_group():
    sites = [rows.assign(n=range(120)) for rows in SITES.values()]
    with pytest.raises(InputError, match="fewer rows than the minimum group size meet"):
        arguendo.describe(sites, "weight", outcome="number", schema={"where": ["n < 2"]})


def test_nothing_tells_the_count_or_the_gaps_of_a_site_that_criteria_leave_one_row():
    west = table(4).assign(age=[50] + [10] * 119, ward=[None] + ["a"] * 119, chol=200)
    result = arguendo.describe(SITES | {"west": west}, "ill", schema=SCHEMA)
    assert result.metrics["sites"]["west"]["rows_total"] is None
    assert "west" not in result.tables["by-site"]
    assert not any("west" in note for note in result.metrics["notes"])


def test_what_makes_the_outcome_is_described_and_is_a_predictor_if_it_is_asked_for():
    options = {"outcome": "number", "schema": {"columns": {"gain": {"from": "chol - weight"}}}}
    assert "weight" in arguendo.describe(SITES, "gain", **options).tables["by-site"].to_string()
    guidance = {"include": ["weight"]}
    model = arguendo.learn(SITES, "gain", guidance=guidance, max_rules=1, **options).model
    assert [column.name for column in model._model.schema.columns if column.name == "chol"] == []
    assert "weight" in model._model.tested_columns()


def test_a_site_that_keeps_its_own_figures_opens_alike_with_no_row_one_or_many():
    policy = Policy(allow_exact=True, own_figures=False)
    spec = RunSpec(target="ill", sites=("north", "south"), study=study(**SCHEMA))

    def opened(adults):
        rows = table(1).assign(age=[50] * adults + [10] * (120 - adults))
        agent = local_agent("north", reading.read(rows), policy)
        reply = MemoryNetwork({"north": agent}).exchange(0, {"north": encode(Open(spec)).packet})
        agent.ledger.close()
        return decode(reply["north"]).profile

    none, one, many = map(opened, (0, 1, 60))
    assert none == one
    assert none.classes == many.classes == ("no", "yes")
    assert [(c.name, c.kind) for c in none.columns] == [(c.name, c.kind) for c in many.columns]
    with pytest.raises(PolicyError, match="List the categories of 'grade'"):
        policy.check("north", spec.model_copy(update={"target": "grade"}))


@pytest.mark.parametrize(
    ("schema", "place"),
    [
        ('[schema]\nwhere = [\n"age > 1",\n"chl > 1"]', "plan.toml, line 6"),
        ('[schema.columns.x]\nfrom = "chl + 1"', "plan.toml, line 4"),
        ('schema = "schema.toml"', "schema.toml, line 2"),
    ],
)
def test_a_plan_names_the_line_of_an_expression_whose_column_is_absent(tmp_path, schema, place):
    plan = f'title = "t"\ntarget = "ward"\n{schema}\n[[analysis]]\nname = "a"\njob = "describe"'
    (tmp_path / "plan.toml").write_text(plan)
    (tmp_path / "schema.toml").write_text('\nwhere = ["chl > 1"]')
    table(0, 20).to_csv(tmp_path / "t.csv", index=False)
    done = invoke("study", tmp_path / "plan.toml", tmp_path / "t.csv", "--dry-run")
    assert re.search(f"{place}: .*has no column 'chl'", done.stderr)


def test_no_excluded_row_and_no_ignored_source_is_sent_to_a_hub():
    sent = arguendo.learn(SITES, "ill", schema=SCHEMA, strategy="centralized").metrics
    by_hand = arguendo.learn(EDITED, "ill", strategy="centralized").metrics
    assert sent["rows_shared"] == len(EDITED["south"])
    to_hub = [[own for own in m["links"] if own["rows"]] for m in (sent, by_hand)]
    assert to_hub[0] == to_hub[1] != []
