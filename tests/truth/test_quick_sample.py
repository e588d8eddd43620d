"""A quick sample of the simulation suite, and the rule that every figure has an entry."""

from functools import cache

import pytest

from truth import entries, figures
from truth.r import MissingR
from truth.running import findings

SAMPLE = [(trial, shape) for trial in entries.load() for shape in trial.quick]


@cache
def sampled(trial, shape):
    return findings(trial, shape, trial.quick[shape])


@pytest.mark.parametrize(
    ("trial", "shape"), SAMPLE, ids=[f"{trial.name}-{shape}" for trial, shape in SAMPLE]
)
def test_the_figures_hold_the_truth_and_agree_with_the_oracles(trial, shape, unavailable):
    found = sampled(trial, shape)
    assert not found.faults, "\n".join(found.faults)
    if found.lacks_r:
        unavailable(str(MissingR()))
    assert found.readings


def test_every_figure_has_an_entry_or_a_reason_why_it_is_no_estimate():
    reported, accounted = figures.reported(), {*entries.ENTERED, *entries.EXCUSED}
    assert sorted(reported - accounted) == [], "these need an entry in tests/truth"
    assert sorted(accounted - reported) == [], "the product no longer reports these"


def test_every_entry_reads_something_in_the_quick_sample(unavailable):
    found = [sampled(trial, shape) for trial, shape in SAMPLE]
    if any(own.lacks_r for own in found):
        unavailable(str(MissingR()))
    read = set().union(*(own.read for own in found))
    assert {e.__name__ for own in entries.ENTERED.values() for e in own if e not in read} == set()
