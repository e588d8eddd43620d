"""Sites agree on what their columns mean, however the rows fall among them."""

import numpy as np
import pandas as pd
import pytest

from arguendo_core.data.schema import Kind
from arguendo_core.data.study import StudySchema
from arguendo_core.errors import DataError, InputError
from arguendo_core.reading import load, load_study, read
from support.saved import contents, frame, listed, save, together

AGES = list(range(20, 80, 3))


def kinds(agreement):
    return {column.name: column.kind for column in agreement.schema.columns}


def test_a_site_may_hold_a_single_class():
    agreement, _ = together(frame(x=[1, 2], label=["b", "b"]), frame(x=[1, 2], label=["b", "a"]))
    assert agreement.schema.classes == ("a", "b")
    assert agreement.notes == ()


def test_one_label_written_three_ways_is_one_class():
    sites = [frame(x=[1, 2], label=[one, "0"]) for one in ("1", "1.0", " 1")]
    agreement, examples = together(*sites)
    assert agreement.schema.classes == ("0", "1")
    assert [part.labels.tolist() for part in examples] == [["1", "0"]] * 3


def test_names_and_classes_take_their_usual_spelling():
    sites = [frame(Age=[1], label=["Sick"]), frame(AGE=[1], label=["SICK"])]
    agreement, examples = together(*sites)
    assert (kinds(agreement), agreement.schema.classes) == ({"Age": Kind.NUMBER}, ("Sick",))
    assert examples[1].labels.tolist() == ["Sick"]


def test_classes_that_no_other_site_has_are_noted():
    agreement, _ = together(frame(x=[1, 2]), frame(x=[1, 2], label=["ill", "well"]))
    assert "No other site has any of the classes" in agreement.notes[0]


def test_the_order_of_columns_and_sites_does_not_matter():
    one, other = frame(b=[1, 2], A=["x", "y"]), frame(a=["x", "z"], B=[3, 4])
    assert together(one, other)[0] == together(other, one)[0]
    assert list(kinds(together(one, other)[0])) == ["a", "b"]


def test_a_new_row_reads_the_same_alone_or_in_a_batch():
    sites = frame(side=["north", "south"], n=["2", "x"]), frame(side=["east", "south"], n=["x"] * 2)
    schema = together(*sites, columns={"n": {"type": "category"}})[0].schema
    batch = pd.DataFrame({"extra": 0, "N": [2.0, 7.0, 2.0], "side": ["West", "-", "north"]})
    for row, expected in enumerate([["2", "west"], ["7", "-"], ["2", "north"]]):
        for rows, at in ((batch, row), (batch[row : row + 1], 0)):
            assert [listed(c)[at] for c in read(rows).table(schema).columns.values()] == expected


def test_only_the_needed_columns_must_be_there_to_predict():
    schema, _ = load(frame(x=[1, 2], y=[3, 4]), "class")
    sheet = read(pd.DataFrame({"x": [5]}))
    assert listed(sheet.table(schema, needed={"x"}).columns["y"]) == [None]
    for needed in (None, {"y"}):
        with pytest.raises(DataError, match="no column 'y'"):
            sheet.table(schema, needed)


def test_labels_keep_unknown_classes_and_unlabelled_rows():
    schema, _ = load(frame(x=[1, 2]), "class")
    labels = read(frame(x=[1, 2, 3], label=["YES", "", "Maybe"])).labels(schema)
    assert labels.tolist() == ["yes", None, "Maybe"]


def test_a_column_absent_at_one_site_stops_the_run():
    with pytest.raises(InputError, match="column 'y' is at s0 and s2 but not at s1"):
        together(frame(x=[1], y=[1]), frame(x=[1]), frame(x=[1], y=[1]))


@pytest.mark.parametrize(("cells", "noun"), [(["m", "f"], "text"), (["2024-01-31"], "dates")])
def test_a_column_of_another_kind_at_one_site_stops_the_run(cells, noun):
    with pytest.raises(InputError, match=f"column 'x' holds numbers at s0 and {noun} at s1"):
        together(frame(x=[0, 1]), frame(x=cells))


def test_empty_columns_and_unlabelled_rows_are_reported():
    full = frame(x=[1, 2], y=["a", "b"], z=["", "NA"])
    sparse = frame(x=["", "-", "?"], y=["", "", ""], label=["no", "", "yes"])
    agreement, examples = together(full, sparse)
    assert kinds(agreement) == {"x": Kind.NUMBER, "y": Kind.CATEGORY}
    assert [listed(cells) for cells in examples[1].table.columns.values()] == [[None, None]] * 2
    assert agreement.notes == (
        "Column 'x' has no values at s1.",
        "Column 'y' has no values at s1.",
        "Column 'z' has no values, and is left out.",
        "Left out 1 unlabelled row, with no value for 'class': 1 at s1.",
    )


def test_a_word_that_recurs_at_one_site_makes_a_category_at_all():
    doors = [[2, 3, "5more", "5more"], [2, 3, "4.0"], [2, 3, 4, "5more"], ["5more"]]
    agreement, examples = together(*(frame(doors=cells) for cells in doors))
    assert kinds(agreement) == {"doors": Kind.CATEGORY}
    assert examples[1].table.columns["doors"].tolist() == ["2", "3", "4"]
    assert "so it is a category" in agreement.notes[0]


@pytest.mark.parametrize(
    "sites",
    [
        [[0, 1, 2, 1, 0, "word"], [0, 1, 2]],
        [[*AGES, "word", "word", "word"]],
        [[233, 250, 199, "word", "word"]],
        [[3, 5, "word", "word"], AGES],
    ],
)
def test_words_do_not_turn_a_measurement_into_a_category(sites):
    with pytest.raises(DataError, match=r"row \d+, column 'x': not a number"):
        together(*(frame(x=cells) for cells in sites))


@pytest.mark.parametrize("name", ["credit-g.csv", "car.csv", "soybean-307.csv", "student-por.csv"])
@pytest.mark.slow
def test_sites_of_five_rows_agree_on_the_schema_of_the_whole_table(data, tmp_path, name):
    header, *lines = data(name).read_text().splitlines(keepends=True)
    lines = np.random.default_rng(0).permutation(lines)[: 128 * 5 if name == "car.csv" else 150]
    parts = lines.reshape(-1, 5)
    paths = [save(tmp_path, header + "".join(p), f"{n}.csv") for n, p in enumerate(parts)]
    assert together(*paths)[0].schema.columns == load(data(name), "class")[0].columns


IDENTIFIERS = {
    "animal": [f"creature {n}" for n in range(59)] + ["creature 0"],
    "PatientID": [7 * n + 1000 for n in range(60)],
    "record_no": [n if n % 9 else f"A{n}" for n in range(60)],
    "lfd": list(range(1, 61)),
}
MEASUREMENTS = {
    "income": [20_000 + 317 * n for n in range(60)],
    "loan": [20_000 + 317 * n for n in range(60)],
    "year": list(range(1960, 2020)),
    "lipid": [n * n for n in range(60)],
    "body mass index": [15 + 2 * n for n in range(60)],
    "index": [n / 7 for n in range(60)],
    "born": [f"{1950 + n}-03-14" for n in range(60)],
    "pressure": [f"{100 + n}/80" for n in range(60)],
}


@pytest.mark.parametrize("name", IDENTIFIERS)
def test_an_identifier_is_reported_and_kept_out_unless_asked_for(name):
    table = frame(x=[1] * 60, **{name: IDENTIFIERS[name]})
    agreement, _ = together(table)
    assert list(kinds(agreement)) == ["x"]
    assert f"{name!r} is likely an identifier" in agreement.notes[0]
    assert name in kinds(together(table, columns={name: {"type": "category"}})[0])


@pytest.mark.parametrize("name", ["animal", "PatientID", "record_no"])
def test_small_sites_find_an_identifier_together(name):
    table = frame(x=[1] * 60, **{name: IDENTIFIERS[name]})
    assert list(kinds(together(*(table[n : n + 5] for n in range(0, 60, 5)))[0])) == ["x"]


@pytest.mark.parametrize("name", MEASUREMENTS)
def test_a_measurement_is_never_an_identifier(name):
    assert list(kinds(together(frame(**{name: MEASUREMENTS[name]}))[0])) == [name]


def test_five_different_words_are_not_yet_an_identifier():
    assert kinds(together(frame(job=list("abcde")), frame(job=list("cdefg")))[0])


@pytest.mark.parametrize(
    "labels",
    [
        [1.5, 2.25, 0.1, 7.0, 3.3],
        [233, 250, 199, 204, 187],
        [*AGES, *range(21, 80, 3)] * 9,
        [*(n / 7 for n in range(99)), "refused"],
        ["2024-01-13", "2024-01-14", "2024-01-15"],
        [f"person {n}" for n in range(30)],
    ],
)
def test_a_continuous_or_unique_target_is_refused_at_the_site(labels):
    with pytest.raises(DataError, match="column 'class'") as caught:
        read(frame(x=[1] * len(labels), label=labels)).profile("class")
    assert "the target" in caught.value.public


@pytest.mark.parametrize("labels", [[3, 7, 1, 19, 4], [100, 200] * 2, [*range(26)] * 5])
def test_numbered_classes_are_classes(labels):
    profile = read(frame(x=[1] * len(labels), label=labels)).profile("class")
    assert set(profile.classes) == set(map(str, labels))


def test_a_table_with_nothing_to_learn_from_is_refused():
    with pytest.raises(InputError, match=r"no column to learn from.*'id'"):
        together(frame(id=[1, 2, 3]))


STUDY = """
version = 1
missing = [-999]

[read]
date_order = "dmy"
encoding = "utf-8"

[files."b.csv"]
skip_rows = [2]

[columns.sex]
names = ["Gender"]
aliases = { male = ["m", 1], female = ["f", 2] }

[columns.region]
aliases = { NA = [] }

[columns.weight]
type = "number"
missing = [0]

[columns.seen]
type = "date"

[columns.comment]
type = "ignore"

[columns.class]
names = ["outcome"]
aliases = { yes = [1], no = [0] }
"""


def test_a_study_schema_makes_different_exports_alike(tmp_path):
    study = load_study(save(tmp_path, STUDY, "study.toml"))
    a = "sex,region,weight,seen,class\nM,NA,70.5 kg,02/01/1970,yes\nf,-999,0,,no\n"
    b = (
        "gender,region,weight,seen,comment,outcome\n,,kg,,,\n"
        "1.0,na,70.5,25570,secret,1\n2,,-999.0,,,0\n"
    )
    paths = save(tmp_path, a, "a.csv"), save(tmp_path, b, "b.csv")
    expected = {
        "region": ["na", None],
        "seen": [1, None],
        "sex": ["male", "female"],
        "weight": [70.5, None],
        "class": ["yes", "no"],
    }
    assert [contents(path, **dict(study)) for path in paths] == [expected] * 2

    schema = together(*paths, **dict(study))[0].schema
    shared = schema.study.model_dump(exclude_defaults=True)
    assert "files" not in shared
    assert shared["read"] == {"date_order": "dmy"}
    # The model's own settings still hold when a new file needs a layout of its own.
    sheet = read(paths[1], StudySchema(read={"skip_rows": [2]}))
    assert sheet.table(schema).columns["sex"].tolist() == ["male", "female"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("version = 2", "version"),
        ("[columns.x]\ntype = 'integer'", "columns.x.type"),
        ("[read]\nencoding = 'klingon'", "unknown encoding"),
        ("[read]\nsheeet = 'a'", "read.sheeet"),
        ("[columns.x]\naliases = { a = ['z'], b = ['Z'] }", "more than one category"),
        ("[columns.x]\nnames = ['y']\n[columns.Y]", "more than one column"),
        ("version = ", "not valid TOML"),
    ],
)
def test_a_faulty_study_schema_is_refused_with_the_setting(tmp_path, content, message):
    with pytest.raises(InputError, match=f"study.toml.*{message}"):
        load_study(save(tmp_path, content, "study.toml"))
