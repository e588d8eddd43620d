"""Programs written against the release keep working."""

import json
from pathlib import Path

import pytest

from support.versions import TODAY, losses


def surface_of(source):
    printed = source.run(Path(__file__).with_name("print_surface.py"))
    # Symbols is only ever inside another message, so neither its name nor its field's is sent.
    surface = json.loads(printed.replace("Glossary", "Symbols").replace("glossary", "symbols"))
    assert Path(surface["file"]).is_relative_to(source.root)
    return surface


@pytest.fixture(scope="module")
def surfaces(release):
    return surface_of(release), surface_of(TODAY)


@pytest.mark.parametrize(
    ("part", "example"), [("commands", "--max-rules"), ("python", "proba"), ("wire", "Attend")]
)
def test_all_that_the_release_offered_is_still_there(surfaces, part, example):
    old, new = surfaces
    assert example in json.dumps(old[part])
    assert losses(old[part], new[part]) == []


def test_nothing_more_is_required_of_a_caller(surfaces):
    old, new = (surface["required"] for surface in surfaces)
    added = {name: set(new.get(name, ())) - set(needs) for name, needs in old.items()}
    assert {name: needs for name, needs in added.items() if needs} == {}
