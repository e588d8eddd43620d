"""Masks cancel exactly, at the limits too."""

from dataclasses import replace

import numpy as np
import pytest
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


@pytest.mark.parametrize("change", [{"bits": 65}, {"size": 10**9}, {"masked": b""}])
def test_a_malformed_vector_is_refused(change):
    vector = replace(residues.packed(np.arange(4, dtype=np.uint64), 9, Vector("x", 1)), **change)
    with pytest.raises(ProtocolError):
        totals_of([vector, vector]).whole("x", -1)
