"""Masks cancel exactly, at the limits too, and a locked count opens only if it is not small."""

from dataclasses import replace

import numpy as np
import pytest
from arguendo_agent.disclosure.study_groups import StudyGroups
from hypothesis import given
from hypothesis import strategies as st

from arguendo_agent.disclosure.derivation import derive
from arguendo_agent.disclosure.keys import Keys
from arguendo_agent.disclosure.masks import masked
from arguendo_core.errors import ProtocolError
from arguendo_core.messages.statistics import Sums, Vector
from arguendo_core.settings.strategies import MAX_SITES
from arguendo_core.statistics import residues
from arguendo_core.statistics.totals import Totals


def agreed(count):
    names = [f"s{number:03}" for number in range(count)]
    sites = [Keys(name, names, derive(b"secret", name), b"run", None) for name in names]
    offers = [keys.offer(5, 1, None) for keys in sites]
    for keys in sites:
        keys.agree(offers)
    return sites


FIVE = agreed(5)


def totals_of(vectors):
    return Totals({str(site): Sums((vector,)) for site, vector in enumerate(vectors)})


def total(sites, values, bits):
    shares = [
        masked(keys, b"question", [(np.array(own), bits)])[0]
        for keys, own in zip(sites, values, strict=True)
    ]
    return (
        totals_of(residues.packed(s, bits, Vector("x", 1)) for s in shares).whole("x", -1).tolist()
    )


@given(st.integers(0, 59), st.data())
def test_the_masks_cancel_in_every_width(power, data):
    entry = st.integers(-(2**power), 2**power)
    values = data.draw(st.lists(st.lists(entry, min_size=3, max_size=3), min_size=5, max_size=5))
    assert total(FIVE, values, residues.bits_for(5 * 2**power)) == np.sum(values, axis=0).tolist()


def test_the_most_sites_at_their_bounds_do_not_wrap():
    sites = agreed(MAX_SITES)
    for each in (1, 2**24 - 1, 2**24, 2**55):
        most = MAX_SITES * each
        found = total(sites, [[each, -each, 0]] * MAX_SITES, residues.bits_for(most))
        assert found == [most, -most, 0]


@given(
    st.integers(2, 12), st.lists(st.lists(st.integers(0, 4), min_size=5, max_size=5), min_size=1)
)
def test_a_locked_count_opens_unless_its_total_is_under_the_group_size(k, cells):
    counts = np.array([*cells, [0] * 5, [residues.MAX_ROWS // 5] * 5]).T
    totals = totals_of(
        StudyGroups(keys, b"common", k, lambda: b"question").locked("x", own)
        for keys, own in zip(FIVE, counts, strict=True)
    )
    true = counts.sum(axis=0)
    small = (true > 0) & (true < k)
    assert totals.withheld("x", -1).tolist() == small.tolist()
    assert totals.whole("x", -1).tolist() == (true * ~small).tolist()


def test_what_the_coordinator_holds_of_a_small_count_does_not_depend_on_it():
    for count in (1, 4):
        own = [np.full(4000, count * (site == 2)) for site in range(5)]
        groups = (StudyGroups(keys, b"common", 5, lambda: b"question") for keys in FIVE)
        held = residues.added([g.locked("x", c) for g, c in zip(groups, own, strict=True)]).reshape(
            9, -1
        )
        places = np.bincount((held[:4] == 0).argmax(axis=0))
        assert places == pytest.approx([1000] * 4, abs=110)  # 4 standard deviations
        assert held[-1].mean() / residues.PRIME == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("change", [{"bits": 65}, {"size": 10**9}, {"masked": b""}, {"locks": 7}])
def test_a_malformed_vector_is_refused(change):
    vector = replace(residues.packed(np.arange(4, dtype=np.uint64), 9, Vector("x", 1)), **change)
    with pytest.raises(ProtocolError):
        totals_of([vector, vector]).whole("x", -1)
