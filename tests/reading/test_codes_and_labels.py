"""Labels, codes for a missing value, ways to write yes and no, and ordered categories."""

import gzip
import zipfile
from datetime import date

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyreadstat
import pytest
import statsmodels.api as sm

import arguendo
from arguendo_core.data.schema import Kind
from arguendo_core.errors import DataError, InputError
from arguendo_core.reading.drafting import draft
from support.saved import contents, frame, save, together

PAIN = {"pain": {0: "none at all", 10: "worst"}, "sex": {1: "male", 2: "female"}}


def labelled(path, labels, **columns):
    write = getattr(pyreadstat, f"write_{path.suffix[1:]}")
    write(pd.DataFrame(columns), path, variable_value_labels=labels)
    return path


def test_a_labelled_row_reads_the_same_alone_and_beside_a_stray_code(tmp_path):
    pain, sex = np.arange(110) % 11, 1 + np.arange(110) % 2
    train = labelled(tmp_path / "a.sav", PAIN, pain=pain, sex=sex, y=2.0 * pain + 5 * (sex == 2))
    named = {"include": ["pain", "sex"], "search": False}
    model = arguendo.learn([train], "y", outcome="number", guidance=named).model
    alone = model.predict(labelled(tmp_path / "b.sav", PAIN, pain=[0], sex=[1]))
    beside = model.predict(labelled(tmp_path / "c.sav", PAIN, pain=[5] * 3, sex=[1, 2, 3]))
    assert [*alone, *beside] == pytest.approx([0, 10, 15, np.nan], abs=0.01, nan_ok=True)


def test_a_site_whose_few_codes_all_have_labels_has_numbers_like_the_others(tmp_path):
    small = labelled(tmp_path / "a.sav", PAIN, pain=[0, 10], CLASS=["a", "b"])
    _, examples = together(small, frame(pain=[3, 4]))
    assert examples[0].table.columns["pain"].values.tolist() == [0, 10]


def test_a_model_of_codes_reads_a_labelled_file(tmp_path):
    rows = frame(sex=[1, 2] * 20, label=["a", "b"] * 20)
    model = arguendo.learn([rows], "class", schema={"columns": {"sex": {"type": "category"}}}).model
    assert model.predict(labelled(tmp_path / "a.dta", PAIN, sex=[2, 1])).tolist() == ["b", "a"]


@pytest.mark.parametrize("codes", [(0, 1), (2, 1)])
def test_a_labelled_target_is_the_codes_of_another_site_or_of_a_model(tmp_path, codes):
    rows = pd.DataFrame({"x": [*"ab"] * 20, "y": codes * 20})
    path = labelled(tmp_path / "a.dta", {"y": {codes[0]: "well", codes[1]: "ill"}}, **rows)
    model = arguendo.learn([path, rows], "y").model
    assert (model.classes, model.evaluate(path)["accuracy"]) == (sorted(codes), 1)
    assert arguendo.validate(model, [path]).validation["overall"]["auc"]["value"] == 1
    other = labelled(tmp_path / "b.dta", {"y": {codes[0]: "ill", codes[1]: "well"}}, **rows)
    assert len(arguendo.learn([path, other, rows], "y").model.classes) == 4


@pytest.mark.parametrize("name", [9, "Unknown"])
@pytest.mark.parametrize("labels", [{1: "some", 2: "much", 9: "unknown"}, {9: "unknown"}])
def test_a_code_and_its_label_both_name_a_missing_value(tmp_path, name, labels):
    path = labelled(tmp_path / "a.dta", {"x": labels}, x=[1, 2, 9], CLASS=[*"aba"])
    expected = [labels.get(1, 1), labels.get(2, 2), None]
    assert contents(path, columns={"x": {"missing": [name]}})["x"] == expected


@pytest.mark.parametrize("gzipped", [False, True])
@pytest.mark.parametrize(
    "labels", [{0: "Alive", 1: "Dead"}, {2: "no", 1: "yes"}, {1: "no", 2: "yes"}]
)
def test_a_labelled_event(tmp_path, labels, gzipped):
    codes, days = np.array([*labels])[[1, 1, 0] * 10], np.arange(1.0, 31)
    path = labelled(tmp_path / "a.dta", {"died": labels}, age=days % 7, days=days, died=codes)
    if gzipped:
        path, packed = tmp_path / "a.dta.gz", gzip.compress(path.read_bytes())
        path.write_bytes(packed)
    model = arguendo.learn([path], "days", outcome="time", event="died").model
    assert model.evaluate(path)["events"] == 20


def test_a_formula_that_was_never_worked_out_is_refused(tmp_path):
    book = openpyxl.Workbook()
    for row in (["x", "twice", "class"], [1, 2, "a"], [2, "=2*A3", "b"]):
        book.active.append(row)
    book.save(tmp_path / "site.xlsx")
    with pytest.raises(DataError, match="cell B3: its formula was never worked out"):
        contents(tmp_path / "site.xlsx")


def with_formula(path, saved, recalculate=False):
    """B3 is `saved` as other programs do. The sheets' files are not numbered in their order."""
    book = openpyxl.Workbook()
    book.create_sheet("table")
    for row in (["x", "twice", "class"], [1, 2, "a"], [2, 4, "b"]):
        book["table"].append(row)
    book.calculation.fullCalcOnLoad = recalculate
    book.save(path)
    with zipfile.ZipFile(path) as file:
        parts = {name: file.read(name).decode() for name in file.namelist()}
    with zipfile.ZipFile(path, "w") as file:
        for name, xml in parts.items():
            xml = xml.replace('<c r="B3" t="n"><v>4</v>', f'<c r="B3"{saved}')
            file.writestr(name.replace("sheet2", "sheet7"), xml.replace("sheet2.", "sheet7."))
    return path


@pytest.mark.parametrize(
    ("saved", "recalculate"), [("><f>2*A3</f><v>0</v>", True), (' t="str"><f>2*A3</f>', False)]
)
def test_other_ways_to_leave_a_formula_matter_unless_its_row_is_skipped(
    tmp_path, saved, recalculate
):
    path = with_formula(tmp_path / "site.xlsx", saved, recalculate)
    with pytest.raises(DataError, match="cell B3: its formula was never worked out"):
        contents(path)
    assert contents(path, read={"skip_rows": [3]})["twice"] == [2]


@pytest.mark.parametrize(
    ("saved", "expected"),
    [
        ('><f aca="false">0*A3</f><v>0</v>', 0),
        ('><f t="shared" si="0"/><v>4</v>', 4),
        (' t="str"><f>""</f><v/>', None),
        (' t="str"><f>""</f><v></v>', None),
    ],
)
def test_a_formula_that_was_worked_out_is_its_result(tmp_path, saved, expected):
    assert contents(with_formula(tmp_path / "site.xlsx", saved))["twice"] == [2, expected]


@pytest.mark.parametrize("code", [-999, 9999, -9, 999])
def test_an_undeclared_code_does_not_bend_a_slope_and_the_operator_hears_of_it(code):
    rng = np.random.default_rng(0)
    age = rng.integers(20, 90, 600).astype(float)
    rows = pd.DataFrame({"age": age, "y": age / 8 + rng.normal(size=600)})
    rows.loc[::100, "age"] = code
    named = {"include": ["age"], "search": False}
    result = arguendo.learn(
        [rows[:595], rows[595:].assign(age=code)], "y", outcome="number", guidance=named
    )
    known = rows[:595][rows.age[:595] != code]
    slope = sm.OLS(known.y, sm.add_constant(known.age)).fit().params["age"]
    predicted = result.model.predict(pd.DataFrame({"age": [50, 51, code, None]}))
    assert predicted[1] - predicted[0] == pytest.approx(slope, rel=1e-3)
    assert predicted[2] == predicted[3]
    assert any(f"'age' holds {code}" in note for note in result.metrics["notes"])


@pytest.mark.parametrize(
    ("cells", "study"),
    [
        ([*range(20, 90, 3), 99], {}),
        ([0] * 50 + [3_103, 7_688, 15_024, 99_999], {}),
        ([*range(-40, 40, 3), -9], {}),
        ([1, 2, 3, -999], {}),
        ([*range(20, 90, 3), 999], {"x": {"range": [0, 1000]}}),
    ],
)
def test_a_number_that_could_be_real_is_kept(cells, study):
    assert contents(frame(x=cells), columns=study)["x"] == cells


@pytest.mark.parametrize("other", [("TRUE", "FALSE"), ("1", "0"), ("Y", "N"), ("Ja", "Nein")])
def test_yes_and_no_are_two_values_however_a_site_writes_them(other):
    ways = ["Yes", "No"], ["Yes", "No"], list(other)
    agreement, examples = together(*(frame(x=way, label=way) for way in ways))
    assert (agreement.schema.classes, agreement.schema.columns[0].kind) == (
        ("No", "Yes"),
        Kind.CATEGORY,
    )
    assert examples[2].labels.tolist() == ["Yes", "No"]
    assert examples[2].table.columns["x"].tolist() == ["yes", "no"]
    assert sum("several ways" in note for note in agreement.notes) == 2


def test_letters_that_only_look_like_yes_and_no_stay_apart():
    assert contents(frame(odour=[*"nfy"]))["odour"] == [*"nfy"]


@pytest.mark.parametrize("cell", ["31/01/54", "31-Jan-54", "1/31/68 10:00"])
def test_a_year_whose_century_is_in_doubt_is_refused(cell):
    with pytest.raises(DataError, match=r"row 2, column 'born'.*this century or the last"):
        contents(frame(born=["13 Jan 99", cell]))


@pytest.mark.parametrize(
    ("attribute", "rows", "expected"),
    [
        ('date "yyyyMMdd"', "19700102,a\n?,b", [1, None]),
        ("date \"dd/MM/yyyy 'at' HH:mm\"", "'02/01/1970 at 12:00',a", [1.5]),
        ("date yyyy.MM.dd", "9999.12.31,a\n?,b", [(date.max - date(1970, 1, 1)).days, None]),
        ("{5%,9%}", "5%,a\n5%,b", ["5%", "5%"]),
        ("date", "1970-01-02T06:00:00,a", [1.25]),
        ("numeric", "3 a\n4.5\tb % a comment", [3, 4.5]),
        ("numeric", "{1 b}\n{0 7}", [0, 7]),
        ("string", "'it\\'s',a\n'it\\'s',b", ["it's", "it's"]),
    ],
)
def test_arff_as_weka_reads_it(tmp_path, attribute, rows, expected):
    content = f"@relation r\n@attribute x {attribute}\n@attribute class {{a,b}}\n@data\n{rows}\n"
    assert contents(save(tmp_path, content, "site.arff"))["x"] == expected


@pytest.mark.parametrize("row", ["{0 1, 2 5}", ",a", "1,c"])
def test_an_arff_row_that_does_not_fit_the_attributes_is_refused(tmp_path, row):
    content = f"@relation r\n@attribute x numeric\n@attribute class {{a,b}}\n@data\n{row}\n"
    with pytest.raises(DataError, match="row 5"):
        contents(save(tmp_path, content, "site.arff"))


STAGES = ["low", "medium", "high", "very high"]


def test_an_ordered_categorical_keeps_its_order(tmp_path):
    rows = pd.DataFrame(
        {"stage": pd.Categorical(STAGES * 20, STAGES, True), "y": [0, 0, 1, 1] * 20}
    )
    rows.to_parquet(path := tmp_path / "site.parquet")
    enum = pl.DataFrame({"stage": pl.Series(STAGES * 20, dtype=pl.Enum(STAGES)), "y": rows.y})
    for table in (rows, path, enum):
        model = arguendo.learn([table], "y", strategy="centralized").model
        assert set(model.rules.conditions) <= {"stage is at least high", "stage is at most medium"}
        assert model.predict(table).tolist() == rows.y.tolist()
    assert "ordered = true" in draft(path, "y")
    with pytest.raises(InputError, match="order the categories of 'stage' differently"):
        arguendo.learn(
            [rows, rows.assign(stage=rows.stage.cat.reorder_categories(STAGES[::-1]))], "y"
        )


def test_an_estimator_keeps_the_order_of_a_polars_enum():
    X = pl.DataFrame({"stage": pl.Series(STAGES * 20, dtype=pl.Enum(STAGES))})
    fitted = arguendo.RuleClassifier(strategy="centralized").fit(X, y := [0, 0, 1, 1] * 20)
    conditions = {*fitted.model_.rules.conditions}
    assert conditions <= {
        "stage is at least high",
        "stage is at most medium",
    }
    assert fitted.predict(X).tolist() == y


def test_ordered_categories_that_differ_in_case_are_one():
    levels = ["low", "Low", "high"]
    rows = pd.DataFrame({"x": pd.Categorical(levels * 20, levels, True), "y": [0, 0, 1] * 20})
    assert arguendo.learn([rows], "y").model.predict(rows).tolist() == rows.y.tolist()
