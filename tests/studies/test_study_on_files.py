"""`arguendo study` and `arguendo.study` on files: the same figures, and nothing lost."""

import json

import numpy as np
import pandas as pd
import pytest

import arguendo
from arguendo.launch import local
from arguendo.plans.file import read_plan
from arguendo.plans.settling import settle
from support.cli import invoke

PLAN = """\
title = "Relapse"
target = "relapse"

[[analysis]]
name = "table1"
job = "describe"

[[analysis]]
name = "main"
job = "formula"
formula = "age + sex"
sites = ["north", "south"]

[[analysis]]
name = "external"
job = "validate"
model = "main"
sites = ["east"]
"""


def table(seed, rows=120):
    draw = np.random.default_rng(seed)
    age, dose = draw.integers(30, 90, rows), draw.normal(5, 1, rows).round(1)
    risk = 1 / (1 + np.exp(-(age - 60) / 12))
    relapse = np.where(draw.random(rows) < risk, "yes", "no")
    sex = draw.choice(["f", "m"], rows)
    return pd.DataFrame({"age": age, "sex": sex, "dose": dose, "relapse": relapse})


class Folder:
    """A plan and three files. `runs` lists the strategies of the runs that took place."""

    def __init__(self, path, monkeypatch):
        self.path, self.out, self.runs, self.stop_at = path, path / "out", [], None
        self.files = [path / f"{site}.csv" for site in ("east", "north", "south")]
        for seed, file in enumerate(self.files):
            table(seed).to_csv(file, index=False)
        real = local.run_in_process

        def run(spec, *more):
            if spec.strategy == self.stop_at:
                raise KeyboardInterrupt
            self.runs.append(spec.strategy)
            return real(spec, *more)

        monkeypatch.setattr(local, "run_in_process", run)

    def study(self, plan=PLAN, *options):
        self.runs.clear()
        (self.path / "plan.toml").write_text(plan)
        arguments = (self.path / "plan.toml", *self.files, "--out", self.out, *options)
        return invoke("study", *arguments, "--in-process")

    def saved(self):
        files = filter(lambda path: path.is_file(), self.out.rglob("*"))
        return {str(path.relative_to(self.out)): path.read_bytes() for path in files}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    return Folder(tmp_path, monkeypatch)


HEART = """\
title = "Heart disease"
target = "class"

[schema]
where = ["age >= 40", "chol is known"]

[schema.columns.chol]
missing = ["0"]

[schema.columns.reserve]
from = "220 - age - thalach"

[[analysis]]
name = "table1"
job = "describe"

[[analysis]]
name = "main"
job = "formula"
formula = "age + sex + cp + chol + reserve"
sites = ["cleveland", "hungarian"]

[[analysis]]
name = "search"
job = "learn"
max_rules = 6
sites = ["cleveland", "hungarian"]

[[analysis]]
name = "external"
job = "compare"
model = "main"
against = "search"
threshold = 0.5
sites = ["va"]
"""


def test_a_plan_on_the_heart_data_gives_the_figures_of_edited_files_and_separate_commands(
    data, tmp_path
):
    raw, edited = [], []
    for site in ("cleveland", "hungarian", "va"):
        rows = pd.read_csv(data(f"heart-{site}.csv"), keep_default_na=False, na_values=[""])
        kept = rows[(rows.age >= 40) & (rows.chol > 0)]
        kept = kept.assign(reserve=220 - kept.age - kept.thalach)
        for files, kind, own in ((raw, "raw", rows), (edited, "edited", kept)):
            (tmp_path / kind).mkdir(exist_ok=True)
            files.append(tmp_path / kind / f"{site}.csv")
            own.to_csv(files[-1], index=False, float_format="%g")
    (tmp_path / "plan.toml").write_text(HEART)
    study, apart, target = tmp_path / "study", tmp_path / "apart", ("--target", "class")
    formula = "age + sex + cp + chol + reserve"
    rival = ("--against", apart / "search", "--threshold", 0.5)
    commands = {
        study: ("study", tmp_path / "plan.toml", *raw),
        apart / "table1": ("describe", *edited, *target),
        apart / "main": ("run", *edited[:2], *target, "--formula", formula),
        apart / "search": ("run", *edited[:2], *target, "--max-rules", 6),
        apart / "external": ("validate", apart / "main", edited[2], *rival),
    }
    for out, command in commands.items():
        done = invoke(*command, "--out", out, "--in-process")
        assert done.exit_code == 0, done.stderr

    def both(path):
        return [json.loads((top / path).read_bytes()) for top in (study, apart)]

    paths = ("table1/description", "main/effects", "main/validation", "external/validation")
    for path in (*paths, "main/model", "search/model"):
        planned, separate = both(f"{path}.json")
        planned.pop("study", None)  # a model keeps the schema
        assert planned == separate, path
    flow = [step["rows"] for step in both("table1/metrics.json")[0]["flow"]]
    assert (flow[0], flow[-1]) == tuple(
        sum(len(pd.read_csv(f)) for f in own) for own in (raw, edited)
    )


def test_a_stopped_study_goes_on_and_a_finished_one_runs_nothing(folder):
    folder.stop_at = "validate"
    assert folder.study().exit_code == 1
    stopped, folder.stop_at = folder.saved(), None
    assert json.loads(stopped["study.json"])["ended"] == ""

    assert folder.study().exit_code == 0
    whole = folder.saved()
    assert folder.runs == ["validate"]
    assert json.loads(whole["study.json"])["id"] == json.loads(stopped["study.json"])["id"]
    assert whole["main/metrics.json"] == stopped["main/metrics.json"]
    assert {"report.html", "methods.txt", "external/validation.json"} <= whole.keys()
    metrics = json.loads(whole["metrics.json"])
    sent = {name: json.loads(whole[f"{name}/metrics.json"]) for name in metrics["analyses"]}
    assert list(sent) == ["table1", "main", "external"]
    assert metrics["bytes_sent"] == sum(own["bytes_sent"] for own in sent.values())

    again = folder.study(f"# A comment changes nothing.\n{PLAN}")
    assert "Nothing was run again" in again.stderr
    assert "External validation of model “main” at east: AUC" in again.stdout
    assert (folder.runs, folder.saved()) == ([], whole)


def test_a_changed_plan_or_file_replaces_the_results_and_nobody_elses_file(folder):
    short = PLAN[: PLAN.index('[[analysis]]\nname = "main"')]
    folder.study(short)
    (folder.out / "table1/notes.txt").write_text("mine")
    renamed = short.replace("table1", "baseline")
    assert folder.study(renamed).exit_code == 0
    assert [path for path in folder.saved() if "table1" in path] == ["table1/notes.txt"]

    table(9, rows=80).to_csv(folder.files[0], index=False)
    folder.study(renamed)
    assert json.loads(folder.saved()["baseline/metrics.json"])["rows_total"] == 320

    before = folder.saved()
    run = invoke("describe", folder.files[0], "--target", "relapse", "--out", folder.out)
    assert "holds a study" in run.stderr
    assert folder.study(renamed.replace("relapse", "dose")).exit_code == 2
    assert folder.saved() == before


@pytest.mark.parametrize("name", ["study.json", "methods.txt", "report.html", "main/model.json"])
def test_a_file_in_the_way_stops_the_study_before_it_starts(folder, name):
    (folder.out / "main").mkdir(parents=True)
    (folder.out / name).write_text("{}")
    done = folder.study()
    assert "was not written by Arguendo" in done.stderr
    assert (done.exit_code, folder.runs, folder.saved()) == (2, [], {name: b"{}"})


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("age + sex", "age + sx", 11, "Did you mean 'sex'?"),
        ('"relapse"', '"relaps"', 2, "'relaps'"),
        ('model = "main"', 'model = "main"\nsubgroups = "sexx"', 18, "no column 'sexx'"),
        ('model = "main"', 'model = "main"\nweights = "wt"', 18, "'wt'"),
        ('model = "main"', 'model = "main"\nsubgroups = "relapse"', 18, "the target cannot"),
        ('age + sex"', 'log(sex)"', 11, "holds categories"),
        ('"validate"', '"compare"\nagainst_column = "score"', 17, "no column 'score'"),
        ('"formula"\nformula = "age + sex"', '"learn"\nguidance.include = ["agee"]', 8, "'age'"),
    ],
)
def test_a_wrong_column_is_found_before_any_analysis_runs(folder, old, new, line, cause):
    done = folder.study(PLAN.replace(old, new) + '[schema.columns.sex]\ntype = "category"')
    assert (done.exit_code, folder.runs, folder.out.exists()) == (2, [], False)
    assert f"line {line}:" in done.stderr
    assert cause in done.stderr


def test_a_validating_site_needs_the_columns_that_the_model_may_use_and_no_others(folder):
    table(0).drop(columns="dose").to_csv(folder.files[0], index=False)
    plan = PLAN.replace('"describe"', '"describe"\nsites = ["north", "south"]')
    done = folder.study(plan, "--dry-run", "--epsilon", 2)
    assert (done.exit_code, folder.runs, folder.out.exists()) == (0, [], False)
    assert "costs each site ε = 2 at δ = 1e-06" in done.stdout
    search = folder.study(plan.replace('"formula"\nformula = "age + sex"', '"learn"'))
    assert "east offers no column 'dose', which the model of 'main' may use" in search.stderr


def test_only_one_site_may_have_a_column_if_it_is_empty(folder):
    table(0).assign(note=None).to_csv(folder.files[0], index=False)
    assert folder.study(PLAN, "--dry-run").exit_code == 0
    table(0).assign(note=table(1).sex).to_csv(folder.files[0], index=False)
    assert "north offers no column 'note', which another site has" in folder.study().stderr


def test_when_a_later_analysis_fails_the_earlier_ones_are_kept(folder):
    done = folder.study(PLAN + 'positive = "perhaps"\n')
    assert done.exit_code == 2
    assert "analysis 'external': the model has no class 'perhaps'" in done.stderr
    assert f"The results of table1 and main are saved in {folder.out}." in done.stderr
    assert "main/model.json" in folder.saved()


def timed(seed):
    rows, draw = table(seed, 150).drop(columns="relapse"), np.random.default_rng(seed)
    days = np.ceil(draw.exponential(900 * np.exp(-(rows.age - 60) / 30)))
    return rows.assign(Days=days, End=draw.choice(["censored", "Relapse", "death"], len(rows)))


def test_in_python_a_later_analysis_gets_what_a_separate_call_would(tmp_path):
    tables = {"a": timed(1), "b": timed(2)}
    outcome = {"outcome": "time", "event": "end", "cause": "relapse"}
    schema = {"columns": {"Days": {"unit": "days"}}}
    common = {"at": "1y", "schema": schema}
    saved = arguendo.learn([timed(3)], "days", formula="dose", **outcome, schema=schema).model
    saved.save(tmp_path / "old.json")
    analyses = [
        {"name": "main", "job": "formula", "formula": "age", "sites": ["a"]},
        {"name": "old", "job": "compare", "model": "main", "against": tmp_path / "old.json"},
    ]
    plan = {"title": "t", "target": "days", **outcome, **common, "analysis": analyses}
    result = arguendo.study(plan, tables)
    alone = arguendo.validate(result["main"].model, tables, against=saved, **common)
    assert list(result) == ["main", "old"]
    assert result["old"].validation == alone.validation
    assert alone.validation["horizon"] == 365.25

    result.save(tmp_path / "out")
    assert json.loads((tmp_path / "out/metrics.json").read_bytes()) == result.metrics
    result["main"].model.save(tmp_path / "old.json")
    other = settle(read_plan(plan), ["a", "b"], deployed=False)
    assert result.metrics["digest"] != other.digest == other.told().digest


@pytest.mark.slow
def test_child_processes_give_the_same_study(folder):
    folder.study()
    done = invoke("study", folder.path / "plan.toml", *folder.files, "--out", folder.path / "other")
    assert done.exit_code == 0, done.stderr
    for path in ("table1/description.json", "main/model.json", "external/validation.json"):
        assert (folder.path / "other" / path).read_bytes() == folder.saved()[path]
