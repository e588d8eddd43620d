"""Replies in any order change nothing, and a party that breaks the protocol is named."""

import random
from dataclasses import replace

import numpy as np
import pytest

from arguendo.launch.local import MemoryNetwork
from arguendo_core.errors import RunError
from arguendo_core.messages.debate import Contribution, Standing, Verdict
from arguendo_core.settings.strategies import STRATEGIES
from arguendo_core.wire.codec import Packet, decode, encode
from support.runs import Run, deal, planted
from support.tables import examples_of

DATA = deal(examples_of(planted(160, noise=0.05)), 4)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_the_order_in_which_sites_act_and_reply_changes_nothing(strategy):
    rng = random.Random(0)

    class Shuffled(MemoryNetwork):
        def exchange(self, step, requests):
            return super().exchange(step, dict(rng.sample(list(requests.items()), len(requests))))

    plain, shuffled = Run(DATA, strategy), Run(DATA, strategy, network=Shuffled)
    assert shuffled.result.models == plain.result.models
    assert shuffled.metrics.links == plain.metrics.links


def tampering(kind, change):
    """A network on which site s01 changes each message of one kind."""

    class Tampered(MemoryNetwork):
        def _handle(self, site, step, request):
            packets = dict(super()._handle(site, step, request))
            for recipient, packet in packets.items():
                if site == "s01" and packet.kind == kind:
                    changed = change(decode(packet))
                    is_raw = isinstance(changed, Packet)
                    packets[recipient] = changed if is_raw else encode(changed).packet
            return packets

    return Tampered


def with_other_rows(verdict):
    if verdict.examples is None:
        return verdict
    table = verdict.examples.table
    blank = {**table.columns, "x": replace(table.columns["x"], values=np.full(table.size, 1e9))}
    return replace(verdict, examples=replace(verdict.examples, table=replace(table, columns=blank)))


@pytest.mark.parametrize(
    ("strategy", "kind", "change", "complaint"),
    [
        ("radi", "Verdict", lambda v: Verdict(v.round), "did not answer"),
        ("radi", "Verdict", lambda v: replace(v, round=99), "did not answer"),
        ("radi", "Verdict", lambda v: replace(v, accepted=(*v.accepted, 999)), "did not answer"),
        ("radi", "Verdict", lambda v: replace(v, examples=DATA["s01"].rows), "did not cite"),
        ("radi", "Verdict", with_other_rows, "defeats nothing"),
        ("radi", "Proposal", lambda p: Verdict(p.round), "Verdict out of turn"),
        ("frugal", "Standing", lambda _: Standing((999,)), "did not accept"),
        ("radi", "Sums", lambda t: replace(t, vectors=()), "malformed Sums"),
        ("radi", "Hypothesis", lambda _: Packet("Hypothesis", b"\xff"), "malformed Hypothesis"),
        ("radi", "Proposed", lambda _: Contribution(DATA["s01"].rows), "Contribution out of turn"),
    ],
)
def test_a_site_that_breaks_the_protocol_is_named(strategy, kind, change, complaint):
    with pytest.raises(RunError, match=f"site s01 .*{complaint}"):
        Run(DATA, strategy, network=tampering(kind, change))
