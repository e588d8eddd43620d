"""A row that cannot be read or answered is never scored as if it could."""

import numpy as np
import openpyxl
import pandas as pd
import pytest

import arguendo
from arguendo import InputError
from arguendo_core import reading
from support.cli import invoke


def study():
    rng = np.random.default_rng(0)
    smokes = rng.random(400) < 0.5
    ill = rng.random(400) < np.where(smokes, 0.8, 0.2)
    return pd.DataFrame({"smokes": np.where(smokes, "yes", "no"), "ill": ill * 1})


def recoded():
    table = study()
    return table.assign(smokes=table["smokes"].mask(table.index < 100, "Sí"))


@pytest.fixture(scope="module")
def model():
    return arguendo.learn([study()], "ill").model


def test_a_third_value_is_not_scored_as_one_of_the_two(model, tmp_path):
    with pytest.raises(InputError, match="100 rows with a third value"):
        model.evaluate(recoded())
    model.save(tmp_path)
    recoded().to_csv(tmp_path / "new.csv", index=False)
    assert invoke("evaluate", tmp_path, tmp_path / "new.csv").exit_code == 2
    for job in (arguendo.validate, arguendo.refit):
        with pytest.raises(InputError, match="'smokes': a value that the model does not know"):
            job(model, [recoded()])
    estimator = arguendo.RuleClassifier().fit(study()[["smokes"]], study()["ill"])
    with pytest.raises(ValueError, match="100 rows with a third value"):
        estimator.predict(recoded()[["smokes"]])


def test_under_noise_such_rows_are_left_out_and_counted(model):
    result, rest = arguendo.validate(model, [recoded()], epsilon=1000), study()[100:]
    right = ((rest["smokes"] == "yes") == rest["ill"]).mean()
    assert result.validation["overall"]["accuracy"]["value"] == pytest.approx(right, abs=0.01)
    assert any("Left out about 100 rows" in note for note in result.metrics["notes"])


@pytest.mark.parametrize(("days", "form"), [(1e10, "[h]:mm"), (-1e20, "yyyy-mm-dd")])
def test_an_impossible_time_in_a_workbook_is_a_fault_of_its_row(tmp_path, days, form):
    book = openpyxl.Workbook()
    for row, cells in enumerate([("when", "y"), (1, "a"), (days, "b"), (2, "c")], 3):
        book.active.cell(row, 2, cells[0]).number_format = form
        book.active.cell(row, 3, cells[1])
    book.save(path := tmp_path / "site.xlsx")
    with pytest.raises(InputError, match="row 5: a date or time lies beyond any calendar"):
        reading.read(path)
    assert reading.read(path, faults=reading.Faults(by_row=True)).text("y") == ["a", "c"]


@pytest.mark.parametrize("values", [(0, 1, 2), ("bus", "car", "tram")])
def test_an_estimator_answers_a_rare_value_that_its_fold_lacked(values):
    table = study()
    features = pd.DataFrame({"x": np.where(table["smokes"] == "yes", values[1], values[0])})
    estimator = arguendo.RuleClassifier().fit(features, table["ill"])
    assert estimator.predict(pd.DataFrame({"x": values})).tolist() in ([0, 1, 0], [0, 1, 1])
