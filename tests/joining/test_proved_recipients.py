"""A site that has joined by a token sends rows only to the keys that its owner has accepted."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from arguendo_agent.service import mailbox
from arguendo_agent.service.relay import opened_letter, sealed_letter
from arguendo_core.errors import InputError, ProtocolError
from arguendo_core.wire.codec import Packet
from support.joined import write_table

SITES = ("north", "south")
ROUTES = {"relay": {}, "direct": {"listen": "127.0.0.1:0", "policy": {"relay": False}}}


@pytest.fixture(params=list(ROUTES))
def route(study, request):
    for first, site in zip((20, 40), SITES, strict=True):
        table = write_table(study.folder / f"{site}.csv", first)
        study.add(site, "--allow-rows", table=table, **ROUTES[request.param])
    return request.param


def accept(study, *sites):
    for site in sites:
        assert study.at(site, "partners", "--accept").exit_code == 0


def sent_to_peers(study, site):
    runs = json.loads(study.at(site, "ledger", "--json").stdout)["runs"]
    return [e for run in runs for e in run["entries"] if e["recipient"] != "coordinator"]


def test_rows_go_once_the_partner_is_accepted_and_not_after_it_is_withdrawn(study, route):
    accept(study, "north")
    with pytest.raises(InputError, match=r"site south: .* key of site north is not one of those"):
        study.run(strategy="radi")
    assert not sent_to_peers(study, "south")
    accept(study, "south")
    assert json.loads(study.run(strategy="radi")["metrics.json"])["rows_shared"]
    study.at("south", "partners", "--withdraw")
    with pytest.raises(InputError, match="not one of those"):
        study.run(strategy="radi")


def test_a_certificate_in_a_partners_name_gets_nothing_until_its_key_is_accepted(study, route):
    accept(study, "north")
    study.stop_agent("south")
    (study.folder / "south").rename(study.folder / "the real south")
    assert study.join(study.token("south", "--replace"), "south", "--allow-rows").exit_code == 0
    study.start_agent("south", **ROUTES[route])
    accept(study, "south")
    centralized = {"strategy": "centralized", "hub": "south"}
    with pytest.raises(InputError, match=r"site north: .* key of site south is not one of those"):
        study.run(**centralized)
    assert not sent_to_peers(study, "north")
    accept(study, "north")
    assert json.loads(study.run(**centralized)["metrics.json"])["rows_shared"] == 60


@pytest.mark.parametrize("route", ["direct"], indirect=True)
def test_whoever_answers_at_a_partners_address_cannot_read_the_rows(study, route, monkeypatch):
    seen = []

    def watched(letter, *how):
        seen.append((letter.data, (opened := opened_letter(letter, *how)).data))
        return opened

    monkeypatch.setattr(mailbox, "opened_letter", watched)
    accept(study, *SITES)
    study.run(strategy="centralized", hub="south")
    ((on_the_link, opened),) = seen
    assert (b"quetzal" in opened.lower(), b"quetzal" in on_the_link.lower()) == (True, False)


@given(st.binary(), st.sampled_from(["secret", "no secret", "sender", "step", "bit"]), st.data())
def test_a_letter_opens_only_as_it_was_sealed(content, fault, data):
    packet, how = Packet("Verdict", content), {"secret": bytes(32), "sender": "a", "step": 3}
    letter = sealed_letter(packet, **how)
    assert opened_letter(letter, **how) == packet
    assert sealed_letter(packet, **how) != letter
    changed = bytearray(letter.data)
    changed[data.draw(st.integers(0, len(changed) - 1))] ^= fault == "bit"
    how |= {
        "secret": {"secret": b"x" * 32},
        "no secret": {"secret": None},
        "sender": {"sender": "b"},
        "step": {"step": 4},
    }.get(fault, {})
    with pytest.raises(ProtocolError, match="not sealed with this run's key"):
        opened_letter(Packet(letter.kind, bytes(changed)), **how)
