"""Nested records, terms and patterns for tests: literal ones and random ones."""

from hypothesis import strategies as st

from arguendo_core.data.feature_term import UNBOUNDED, Term
from arguendo_core.data.schema import Schema
from arguendo_core.data.study import Layout, StudySchema
from arguendo_core.reading.nested.flattening import agree_nested
from arguendo_core.reading.nested.parsing import TermParser
from arguendo_core.reading.nested.sheet import NestedSheet

SORTS = {"oak": "tree", "elm": "tree", "tree": "plant", "fern": "plant", "plant": "any"}


def term(record):
    return TermParser(StudySchema(), SORTS, lambda path: path).parse(record, "a test")


def sheet(records, study=None):
    return NestedSheet(
        records, range(1, len(records) + 1), "rows.jsonl", study or StudySchema(), Layout()
    )


def load(records, study=None, sorts=SORTS):
    data = sheet(records, study)
    profile = data.profile("class")
    schema = Schema("class", profile.classes, agree_nested({"a": profile}), True, sorts)
    return schema, data.examples(schema)


def _objects(values):
    members = st.lists(values, min_size=1, max_size=3)
    optional = {"@sort": st.sampled_from(["tree", "oak"]), "f": members, "g": members}
    return st.fixed_dictionaries({}, optional=optional)


_leaves = st.sampled_from(["oak", "elm", "tree", "fern", "stone", 1, 2, 3])
records = _objects(_leaves | _objects(_leaves))
terms = records.map(term)


@st.composite
def generalisations(draw, specific):
    """A term that subsumes `specific` by construction."""
    bounds = specific.bounds
    if bounds:
        low, high = bounds
        bounds = draw(st.sampled_from([bounds, (), (low - 1, high), (low, UNBOUNDED)]))
    features = []
    for name, members in specific.features:
        kept = [draw(generalisations(member)) for member in members if draw(st.integers(0, 3))]
        features += [(name, tuple(sorted(kept)))] * bool(kept)
    return Term(specific.sort[: draw(st.integers(0, 3))], tuple(features), bounds)


def labelled(rows):
    """With a constant key, since a table of classes alone is refused."""
    return [{**record, "constant": "x", "class": label} for record, label in rows]


noisy_records = st.lists(st.tuples(records, st.sampled_from("abc")), min_size=1, max_size=12)
