"""Debates among sites that open no port, whose mail passes through the coordinator."""

import json
import logging
import threading
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from arguendo_agent.service.relay import Relay
from arguendo_coordinator.service.connections import Connections
from arguendo_core.errors import InputError, ProtocolError, RunError
from arguendo_core.wire.codec import Packet
from support import tap
from support.certificates import Authority
from support.threads import Threads

RELAYING = {"policy": {"allow_rows": True, "relay": True}}
LISTENING = {"policy": {"allow_rows": True}, "listen": "127.0.0.1:0"}
SECRET = {"a": bytes(32), "b": bytes(32)}
ROW = {"b": Packet("Verdict", b"a whole row")}


def pair():
    """Sites a and b after step 0. They have the same secret every time, as on a replay."""
    a, b = Relay("a", ["b"]), Relay("b", ["a"])
    to_b, to_a = a.seal(0, {}, {})["b"], b.seal(0, {}, {})["a"]
    a.open(0, {"b": to_a})
    b.open(0, {"a": to_b})
    return a, b


@given(st.lists(st.none() | st.binary(), max_size=5))
def test_each_step_brings_what_was_sent_in_it(contents):
    a, b = pair()
    for step, data in enumerate(contents, 1):
        packet = None if data is None else Packet("Verdict", data)
        b.seal(step, {}, SECRET)
        sent = a.seal(step, {"b": packet} if packet else {}, SECRET)
        assert b.open(step, {"a": sent["b"]}).get("a") == packet


@given(st.data())
def test_any_changed_bit_is_noticed(data):
    a, b = pair()
    b.seal(1, {}, SECRET)
    envelope = bytearray(a.seal(1, ROW, SECRET)["b"])
    envelope[data.draw(st.integers(0, len(envelope) - 1))] ^= 1 << data.draw(st.integers(0, 7))
    with pytest.raises(ProtocolError, match="from site a was altered"):
        b.open(1, {"a": bytes(envelope)})


@pytest.mark.parametrize("fault", ["held back", "earlier step", "earlier attempt", "sent back"])
def test_an_envelope_out_of_its_place_is_noticed(fault):
    (a, b), (former, _) = pair(), pair()
    wrong = {
        "held back": {},
        "earlier step": {"a": a.seal(1, ROW, SECRET)["b"]},
        "earlier attempt": {"a": former.seal(2, ROW, SECRET)["b"]},
        "sent back": {"a": b.seal(2, {"a": ROW["b"]}, SECRET)["a"]},
    }
    with pytest.raises(ProtocolError, match="altered, replayed or held back"):
        b.open(2, wrong[fault])
    assert b.open(2, {"a": a.seal(2, ROW, SECRET)["b"]}) == {"a": ROW["b"]}


def test_no_keystream_is_used_twice_even_if_the_coordinator_repeats_a_salt():
    envelopes = set()
    for _ in range(2):
        a = Relay("a", ["b"])
        a.seal(0, {}, {})
        a.open(0, {"b": bytes(16)})
        envelopes.add(a.seal(1, ROW, SECRET)["b"])
    assert len(envelopes) == 2
    with pytest.raises(ProtocolError, match="twice"):
        a.seal(1, {}, SECRET)


def test_no_mail_leaves_before_there_are_keys():
    with pytest.raises(ProtocolError, match="before the sites had agreed keys"):
        pair()[0].seal(1, ROW, {})


@pytest.fixture
def files(files):
    """Short ones, since adi takes two steps for each row that it sends."""
    for path in files.values():
        path.write_text("".join(path.read_text().splitlines(keepends=True)[:13]))
    return files


@pytest.fixture
def start(tmp_path_factory, files):
    studies = []

    def start(east=RELAYING, north=RELAYING, south=RELAYING):
        folder = tmp_path_factory.mktemp("study")
        studies.append(study := Threads(folder, Authority(folder)))
        study.start_coordinator()
        for site, settings in {"east": east, "north": north, "south": south}.items():
            study.start_agent(site, files[site], **settings)
        return study

    yield start
    for study in studies:
        study.close()


def disclosed(results):
    metrics = json.loads(results["metrics.json"])
    return results["model.json"], [link for link in metrics["links"] if link["rows"]]


@pytest.mark.slow
def test_every_strategy_sends_the_same_rows_and_gives_the_same_model_as_directly(start):
    relayed, direct = start(), start(LISTENING, LISTENING, LISTENING)
    assert not any(site.address for site in relayed.sites().values())
    for strategy in ("adi", "radi", "frugal", "dagger", "centralized"):
        sites = ("east", "north") if strategy in ("adi", "frugal") else tuple(relayed.agents)
        model, rows = disclosed(relayed.run(strategy=strategy, sites=sites))
        assert rows
        assert (model, rows) == disclosed(direct.run(strategy=strategy, sites=sites))


def test_mail_is_relayed_only_between_sites_whose_policies_both_allow_it(start, monkeypatch):
    both, seen, keep = LISTENING | RELAYING, set(), Connections.keep_envelope

    def watch(agents, sender, part, packet):
        seen.add((sender, part.peer))
        keep(agents, sender, part, packet)

    monkeypatch.setattr(Connections, "keep_envelope", watch)
    assert "model.json" in start(both, both, LISTENING).run(strategy="radi")
    assert seen == {("east", "north"), ("north", "east")}


def test_a_site_with_no_port_names_the_site_that_does_not_relay(start):
    study = start(south=LISTENING)
    with pytest.raises(InputError, match=r"site east: .*`listen`.*policy\.relay at south"):
        study.run(strategy="radi")
    assert "model.json" in study.run(strategy="centralized", hub="south")


def test_a_coordinator_that_alters_mail_fails_the_run(start, monkeypatch):
    study, keep = start(), Connections.keep_envelope

    def alter(agents, sender, part, packet):
        data = packet.data[::-1] if sender == "north" and len(packet.data) > 16 else packet.data
        keep(agents, sender, part, Packet(packet.kind, data))

    monkeypatch.setattr(Connections, "keep_envelope", alter)
    with pytest.raises(RunError, match="the mail from site north was altered"):
        study.run(strategy="radi")


@pytest.mark.parametrize("direction", ["from the sender", "to the recipient"])
def test_a_link_that_drops_with_mail_on_it_changes_nothing(tmp_path, files, caplog, direction):
    caplog.set_level(logging.INFO, "arguendo")
    with Threads(tmp_path) as study:
        study.start_coordinator()
        with closing(tap.Relay(study.address)) as link:
            study.start_agent("east", files["east"], **RELAYING)
            study.start_agent("north", files["north"], coordinator=link.address, **RELAYING)
            settings = {"strategy": "centralized"}
            settings["hub"] = "east" if direction == "from the sender" else "north"
            undisturbed, cut = study.run(**settings), threading.Event()

            def cut_once(data):
                if b"Envelope" in data and len(data) > 300 and not cut.is_set():
                    cut.set()
                    link.cut()

            link.on_data = cut_once
            assert disclosed(study.run(**settings)) == disclosed(undisturbed)
    assert cut.is_set()
    assert "replaying" not in caplog.messages
