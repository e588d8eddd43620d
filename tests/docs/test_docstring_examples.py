"""The examples in the source's docstrings."""

import doctest
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
MODULES = sorted(
    ".".join(path.relative_to(ROOT / part).with_suffix("").parts)
    for part in ("core", "learners", "agent", "coordinator", "client")
    for path in (ROOT / part).rglob("*.py")
    if ">>> " in path.read_text("utf-8")
)


@pytest.mark.parametrize("module", MODULES)
def test_the_examples_give_what_they_show(module):
    failed, attempted = doctest.testmod(import_module(module))
    assert attempted
    assert not failed
