import json
from dataclasses import replace

import pytest

from arguendo_core import reading
from arguendo_core.data.feature_term import MAX_DEPTH, MAX_SET, Term
from arguendo_core.data.schema import Kind
from arguendo_core.data.sorts import load_sorts
from arguendo_core.data.study import StudySchema
from arguendo_core.data.table import Categories
from arguendo_core.errors import DataError, InputError
from arguendo_core.reading.nested.flattening import agree_nested
from arguendo_core.rules.wording import describe_rule
from arguendo_learners.base import LearnerSettings
from arguendo_learners.indie import Indie
from relational.term_strategies import SORTS, load, sheet, term


def rows(*records):
    return [{**record, "class": "ab"[row % 2]} for row, record in enumerate(records)]


def cells(examples, name):
    column = examples.table.columns[name]
    if isinstance(column, Categories):
        return column.tolist()
    return [None if value != value else value for value in column.values.tolist()]


def saved(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def agreed(**sheets):
    profiles = {site: data.profile("class") for site, data in sheets.items()}
    return reading.agree(profiles, StudySchema(), SORTS)


def test_a_symbol_carries_its_sorts_and_an_unlisted_one_hangs_from_the_root():
    members = (Term(("plant", "tree", "oak")), Term(("stone",)))
    assert term({"f": ["stone", "oak"]}) == Term((), (("f", members),))


@pytest.mark.parametrize(
    ("written", "clean"),
    [
        ({"f": ["oak"]}, {"f": "oak"}),
        ({"f": {"@sort": "oak"}}, {"f": "oak"}),
        ({" f ": " OAK"}, {"f": "oak"}),
        ({"g": 1, "f": ["oak", "elm"]}, {"f": ["elm", "oak"], "g": 1}),
        ({"f": None, "g": [], "h": "", "i": [None], "j": float("nan"), "k": "N/A"}, {}),
        ({"f": ["1", 1.0, "1.0"]}, {"f": [1, 1, 1]}),
        ({"f": True}, {"f": "true"}),
        ({"f": [[1, 2]]}, {"f": {"item": [1, 2]}}),
    ],
)
def test_other_ways_to_write_a_record_give_the_same_term(written, clean):
    assert term(written) == term(clean)


def test_paths_become_columns():
    _, examples = load(
        rows(
            {"@sort": "wood", "trees": [{"@sort": "oak", "age": 9}, {"@sort": "elm", "age": 4}]},
            {"trees": {"age": 7}, "area": 2.5},
            {},
        )
    )
    assert {name: cells(examples, name) for name in examples.table.columns} == {
        "@sort": ["wood", None, None],
        "area": [None, 2.5, None],
        "trees": ["elm + oak", "any", None],
        "count(trees)": [2, 1, 0],
        "count(trees.age)": [2, 1, 0],
        "min(trees.age)": [4, 7, None],
        "max(trees.age)": [9, 7, None],
    }


def test_a_profile_names_paths_and_classes_and_no_value():
    records = rows({"@sort": "secret", "f": [{"@sort": "secret", "g": 98765}, "secret"]}, {})
    profile = sheet(records).profile("class")
    assert "f.g" in repr(profile) and profile.classes == ("a", "b")
    assert "secret" not in repr(profile) and "98765" not in repr(profile)


def test_the_class_is_no_part_of_a_term_and_is_read_as_in_a_flat_table():
    records = [{"f": {}, "class": label} for label in (1, 1.0, " 1", None, [2])]
    schema, examples = load(records)
    assert schema.classes == ("1", "2") and examples.ids.tolist() == [1, 2, 3, 5]
    assert set(examples.table.terms) == {term({"f": {}})}


def test_sites_agree_on_the_union_of_their_paths_whatever_the_case():
    a, b = sheet(rows({"F": {"x": 1}})), sheet(rows({"f": {"X": 1, "y": "oak"}}))
    schema = agreed(a=a, b=b).schema
    assert [column.name.lower() for column in schema.columns] == ["f", "f.x", "f.y"]
    assert cells(a.examples(schema), "f.y") == [None]
    without_y = replace(schema, columns=schema.columns[:2])
    assert a.table(without_y).terms == b.table(without_y).terms


def test_numbers_at_one_site_and_text_at_another_are_refused_unless_a_site_has_both():
    sites = {"north": sheet(rows({"f": [1]})), "south": sheet(rows({"f": ["oak"]}))}
    with pytest.raises(InputError, match="'f' holds text or objects at south and numbers at north"):
        agree_nested({site: data.profile("class") for site, data in sites.items()})
    schema = agreed(**sites, west=sheet(rows({"f": [2, "elm"]}))).schema
    assert cells(sites["north"].examples(schema), "f") == ["1"]


def test_rows_that_happen_to_be_flat_at_one_site_are_read_as_nested(tmp_path):
    flat = reading.read(saved(tmp_path / "a.jsonl", rows({"f": "oak", "g": 1}, {"f": "elm"})))
    nested = reading.read(saved(tmp_path / "b.jsonl", rows({"f": ["oak", "elm"]})))
    schema = agreed(a=flat, b=nested).schema
    assert flat.examples(schema).table.terms == (term({"f": "oak", "g": 1}), term({"f": "elm"}))


def test_sorts_with_flat_tables_are_reported_as_unused(tmp_path):
    agreement = agreed(a=reading.read(saved(tmp_path / "a.jsonl", rows({"f": 1}, {"f": 2}))))
    assert not agreement.schema.nested and not agreement.schema.sorts
    assert "The sorts are unused, since every table is flat." in agreement.notes


def test_identifiers_and_ignored_paths_stay_out_of_terms_and_columns():
    records = rows(*({"who": {"id": n, "income": 7 * n, "note": {"text": "x"}}} for n in range(20)))
    data = sheet(records, StudySchema(columns={"who.note": {"type": "ignore"}}))
    agreement = agreed(a=data)
    assert list(agreement.schema.by_name) == ["who", "who.income"]
    assert "'who.id' is likely an identifier" in agreement.notes[0]
    assert data.table(agreement.schema).terms[1] == term({"who": {"income": 7}})


def test_the_study_schema_applies_to_paths():
    columns = {
        "f.kind": {"names": ["f.type"], "aliases": {"oak": ["quercus"]}},
        "f.code": {"type": "category"},
        "f.age": {"missing": [-1]},
    }
    _, examples = load(
        rows({"f": {"type": "Quercus", "code": "007", "age": -1}}), StudySchema(columns=columns)
    )
    found = {name: cells(examples, name) for name in examples.table.columns}
    assert found == {"f": ["any"], "f.code": ["007"], "f.kind": ["oak"]}


def test_dates_are_ordered_and_shown_as_dates():
    schema, examples = load(rows({"visit": {"on": "2024-01-01"}}, {"visit": {"on": "2024-01-03"}}))
    assert schema.by_name["visit.on"].kind is Kind.DATE
    first = Indie(LearnerSettings()).induce(examples)[0]
    assert describe_rule(first, schema) == "IF visit.on <= 2024-01-02 THEN a"


def nested_to(depth):
    value = "secret"
    for _ in range(depth - 1):
        value = {"f": value}
    return value


@pytest.mark.parametrize(
    ("record", "problem"),
    [
        (nested_to(MAX_DEPTH + 1), f"nested more than {MAX_DEPTH} levels"),
        ({"f": json.loads("[" * 200 + "1" + "]" * 200)}, f"nested more than {MAX_DEPTH} levels"),
        ({"f": ["secret"] * (MAX_SET + 1)}, f"f has more than {MAX_SET} members"),
        ({"f": {"@sort": ["secret"]}}, "f has a @sort that is not text"),
        ({"f": float("inf")}, "f holds an infinite number"),
        ({"f": "01/02/2024"}, "date_order"),
        ({"class": {"secret": 1}}, "the class 'class' is an object or a list"),
    ],
)
def test_a_bad_record_is_refused_by_row_without_its_values(record, problem):
    with pytest.raises(DataError, match=rf"rows\.jsonl, row 2\b.*{problem}") as caught:
        sheet([{"f": "oak", "class": "a"}, {"class": "b", **record}]).profile("class")
    assert "secret" not in str(caught.value) + caught.value.public


def test_an_unknown_target_lists_the_keys():
    with pytest.raises(DataError, match=r"no column 'kind'\. Its columns are 'f', 'class'"):
        sheet(rows({"f": {}})).profile("kind")


def test_a_sorts_file_gives_each_sort_its_parent_and_drops_the_root(tmp_path):
    path = tmp_path / "sorts.json"
    path.write_text('{"any": null, "Oak": "Tree", "tree": "any", "stone": null}', "utf-8-sig")
    assert load_sorts(path) == {"oak": "tree", "tree": "any", "stone": "any"}


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        ('{"a": "b", "b": "c", "c": "b"}', "'b' is its own ancestor"),
        ('{"a": "a"}', "'a' is its own ancestor"),
        ('{"any": "a"}', "is the root"),
        ('{"a": "b", "A": "c"}', "two parents"),
        ('{"a": "b", "a": "c"}', "two parents"),
        ('{"a": ["b", "c"]}', "not a sorts file"),
        ('["a"]', "not a sorts file"),
        ("a: b", "not a sorts file"),
        (json.dumps({f"s{n}": f"s{n + 1}" for n in range(MAX_DEPTH)}), "more than 32 levels"),
    ],
)
def test_a_bad_sorts_file_is_refused_by_name(tmp_path, content, problem):
    path = tmp_path / "sorts.json"
    path.write_text(content)
    with pytest.raises(InputError, match=rf"sorts\.json.*{problem}"):
        load_sorts(path)
