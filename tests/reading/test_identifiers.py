"""An identifier is never a predictor, and one that repeats has a run refused."""

import numpy as np
import pandas as pd
import pytest

import arguendo
from arguendo import InputError
from arguendo_core import reading
from arguendo_core.data.study import Source, StudySchema
from arguendo_core.reading import drafting

REPEATS = "is an identifier that repeats"


def visits(name="patient_id", values=100, size=400, form=int):
    """The outcome follows the number."""
    rng, number = np.random.default_rng(0), np.arange(size) * values // size + 1
    y = np.where(rng.random(size) < number / values, "yes", "no")
    return pd.DataFrame({name: [*map(form, number)], "age": rng.integers(30, 80, size), "y": y})


def columns(table, **study):
    return [*reading.load(table, "y", StudySchema(**study))[0].by_name]


@pytest.mark.parametrize("form", [int, "P-{:03}".format], ids=["number", "text"])
@pytest.mark.parametrize(
    "name",
    ["patient_id", "ID", "USUBJID", "Subject", "PatNo", "pid", "MRN", "dog_id", "study id", "case"],
)
def test_an_identifier_that_repeats_is_refused(name, form):
    with pytest.raises(InputError, match=f"row 2, column '{name}': it {REPEATS}"):
        columns(visits(name, form=form))


@pytest.mark.parametrize(("values", "size"), [(3, 12), (399, 400), (8, 400)])
def test_a_patients_id_is_refused_however_often_it_repeats(values, size):
    with pytest.raises(InputError, match=REPEATS):
        columns(visits(values=values, size=size))


@pytest.mark.parametrize("noise", [{}, {"epsilon": 100}], ids=["exact", "noise"])
def test_a_formula_that_does_not_name_it_is_refused_too(noise):
    def learn(table, **more):
        return arguendo.learn([table[::2], table[1::2]], "y", formula="age", **noise, **more)

    with pytest.raises(InputError, match=REPEATS):
        learn(visits())
    for result in learn(visits(values=400)), learn(visits(), person="patient_id"):
        assert [*result.model.terms.formula[1:]] == ["age"]


def test_neither_a_categorical_nor_a_nested_row_nor_an_estimator_lets_it_through(tmp_path):
    table = visits()
    table.assign(tests=[[{"a": 1}]] * 400).to_json(
        nested := tmp_path / "rows.jsonl", orient="records", lines=True
    )
    for source in (table.astype({"patient_id": "category"}), nested):
        with pytest.raises(InputError, match=REPEATS):
            columns(source)
    with pytest.raises(ValueError, match=REPEATS):
        arguendo.RuleClassifier().fit(table.drop(columns="y"), table["y"])


@pytest.mark.parametrize(
    ("name", "values"),
    [
        *(("site_id", 60), ("WardID", 40), ("hospital_no", 30), ("visit_id", 25), ("study_id", 8)),
        *(("case", 2), ("patient", 2), ("lipid", 100), ("pt", 100), ("area_code", 100)),
    ],
)
def test_an_ordinary_code_or_measurement_is_used(name, values):
    assert name in columns(visits(name, values))


def test_the_schema_says_what_it_is_and_a_draft_leaves_that_open(tmp_path):
    assert columns(visits(), columns={"patient_id": {"type": "ignore"}}) == ["age"]
    assert "patient_id" in columns(visits(), columns={"patient_id": {"type": "category"}})
    visits().to_csv(path := tmp_path / "visits.csv", index=False)
    (study := tmp_path / "study.toml").write_text(drafting.draft(path, "y"))
    assert reading.load_study(study).columns["patient_id"].type is None


def test_under_noise_a_total_shows_the_repeats_and_person_settles_them():
    sites = [visits()[:200], visits()[200:]]
    with pytest.raises(InputError, match=f"'patient_id' {REPEATS}"):
        arguendo.learn(sites, "y", epsilon=4)
    model = arguendo.learn(sites, "y", epsilon=20, person="patient_id").model
    assert [*model._model.schema.by_name] == ["age"]


def test_under_noise_a_few_repeats_show_only_at_their_site(tmp_path):
    visits(values=399).to_csv(path := tmp_path / "visits.csv", index=False)
    assert [*arguendo.learn([path], "y", epsilon=4).model._model.schema.by_name] == ["age"]
    with pytest.raises(InputError, match=REPEATS):
        reading.problems(Source(path=path), StudySchema(), None, "y")
    assert not reading.problems(Source(path=path), StudySchema(), None, "y", None, ["patient_id"])


@pytest.mark.parametrize("codes", [[0, 1], [0.0, 1.0], [False, True]])
def test_a_dummy_for_no_is_not_a_persons_number(codes):
    assert "student_No" in columns(
        visits().drop(columns="patient_id").assign(student_No=codes * 200)
    )


def test_under_noise_a_yes_or_no_names_nobody():
    table = (
        visits().drop(columns="patient_id").assign(patient=[1, 2] * 200, member_no=[0.0, 1] * 200)
    )
    assert "age" in arguendo.learn([table], "y", epsilon=20).model._model.schema.by_name


def test_namesakes_and_relatives_are_not_one_person():
    for name in ("Name", "patient_name"):
        assert columns(visits(name, 390, form="Ann {}".format)) == ["age"]
        with pytest.raises(InputError, match=REPEATS):
            columns(visits(name, 300, form="Ann {}".format))
    assert "age" in columns(visits("Surname", form="Lee {}".format))


def test_a_word_in_another_script_is_part_of_the_header():
    assert "医院ID" in columns(visits("医院ID", 8))
    with pytest.raises(InputError, match=REPEATS):
        columns(visits("患者ID"))
