"""What the coordinator does with a token, and with a stranger who has none."""

import logging
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from arguendo_coordinator.membership import door
from arguendo_core import __version__
from arguendo_core.host.logs import JsonFormatter
from arguendo_core.net import credentials, pki, tokens
from arguendo_core.net.identity import THE_COORDINATOR, Identity
from arguendo_core.net.protocol import PROTOCOL
from arguendo_core.wire.v1.control_pb2 import ListSitesRequest
from arguendo_core.wire.v1.control_pb2_grpc import ControlStub
from arguendo_core.wire.v1.membership_pb2 import Entrance, SigningRequest
from arguendo_core.wire.v1.membership_pb2_grpc import DoorStub, RenewalStub
from arguendo_core.wire.v1.transport_pb2 import Hello
from arguendo_core.wire.v1.transport_pb2_grpc import DispatchStub
from support.certificates import channel_to, outcome
from support.cli import invoke
from support.joined import Joined

Code = grpc.StatusCode


def stranger(study, address=None):
    return channel_to(address or study.door, THE_COORDINATOR, {"ca": study.ca / "ca.pem"})


def entrance(token, asks_for=THE_COORDINATOR, **fields):
    request = pki.new_request(pki.new_key(), asks_for, "arguendo.internal")
    usual = {"token": token, "request": request, "version": __version__, "protocol": PROTOCOL}
    return Entrance(**usual | fields)


def knock(study, message):
    with stranger(study) as channel:
        return outcome(lambda: DoorStub(channel).Enter(message, timeout=30))


def refused(done, words):
    return done.exit_code == 2 and words in done.stderr


def test_a_token_works_once_and_who_came_in_is_recorded(study):
    token = study.token("north")
    assert study.join(token, "north").exit_code == 0
    assert refused(study.join(token, "thief"), "was used on")
    assert not (study.folder / "thief/tls/cert.pem").exists()
    _, line = study.invite().stdout.splitlines()
    key = credentials.own_key(study.settings("north").tls)
    assert line.split()[-2:] == ["127.0.0.1", key[:16]]
    assert "joined on" in line


def test_an_expired_token_is_refused(study):
    assert refused(study.join(study.token("north", "--days", 1e-9), "north"), "token expired on")
    assert "expired on" in study.invite().stdout
    assert study.join(study.token("north"), "north").exit_code == 0


@pytest.mark.parametrize("how", ["withdrawn", "invited again", "taken off the roster"])
def test_a_withdrawn_token_is_refused(study, how):
    token = study.token("north")
    if how == "taken off the roster":
        invoke("ca", "remove", "site", "north", "--ca", study.ca)
    else:
        study.invite("north", *["--withdraw"] * (how == "withdrawn"))
    assert refused(study.join(token, "north"), "has been withdrawn")
    assert ("north" in study.sites()) == (how == "invited again")


def test_a_site_that_has_joined_is_not_withdrawn_or_invited_again_by_a_slip(study):
    study.add("north")
    other = study.token("south")
    assert refused(study.invite("south", "north", "--withdraw"), "ca remove site")
    assert refused(study.invite("south", "north"), "--replace")
    assert study.sites()["north"].connected
    assert study.join(other, "south").exit_code == 0


@pytest.mark.parametrize("change", [{"site": "south"}, {"secret": bytes(16)}])
def test_a_token_that_is_altered_with_care_is_refused(study, change):
    token, _ = study.token("north"), study.token("south")
    invitation = tokens.read(token)
    for field, value in change.items():
        setattr(invitation, field, value)
    assert refused(study.join(tokens.written(invitation), "other"), "has not issued that token")
    assert study.join(token, "north").exit_code == 0


def test_a_coordinator_with_another_ca_is_not_sent_the_token(tmp_path, caplog):
    (tmp_path / "other").mkdir()
    real = Joined(tmp_path)
    with Joined(tmp_path / "other") as impostor:
        impostor.init("--address", real.address, "--join-port", real.door_port)
        impostor.start_coordinator()
        assert refused(real.join(real.token("north"), "north"), "has another CA")
    assert not [record for record in caplog.records if "join" in record.message]


def test_showing_the_right_ca_without_its_signature_proves_nothing(tmp_path, caplog):
    (tmp_path / "other").mkdir()
    real = Joined(tmp_path)
    with Joined(tmp_path / "other") as impostor:
        impostor.init("--address", real.address, "--join-port", real.door_port)
        with (impostor.lead / "coordinator/tls/ca.pem").open("a") as shown:
            shown.write((real.ca / "ca.pem").read_text())
        impostor.start_coordinator()
        done = real.join(real.token("north"), "north")
    assert (done.exit_code, "did not prove itself" in done.stderr) == (1, True)
    assert not [record for record in caplog.records if "join" in record.message]


def test_of_several_joins_at_once_with_one_token_one_is_admitted(study):
    token, together = study.token("north"), threading.Barrier(6)

    def enter(message):
        together.wait()
        return knock(study, message)[0]

    with ThreadPoolExecutor(6) as pool:
        codes = list(pool.map(enter, [entrance(token) for _ in range(6)]))
    assert (codes.count(Code.OK), codes.count(Code.PERMISSION_DENIED)) == (1, 5)
    assert len(list((study.ca / "issued").glob("north.*"))) == 1


def test_a_token_buys_its_own_sites_name_whatever_is_asked_for(study):
    with stranger(study) as channel:
        asked = entrance(study.token("north"), Identity("operator", "lead"))
        issued = DoorStub(channel).Enter(asked, timeout=30).certificates
    assert pki.names_in(issued.own) == ["north.site.arguendo.internal"]


@pytest.mark.parametrize(
    ("fields", "code", "words"),
    [
        ({"request": b"nonsense"}, Code.PERMISSION_DENIED, "PEM signing request"),
        ({"protocol": PROTOCOL - 1}, Code.PERMISSION_DENIED, "Upgrade the site"),
        ({"version": "x" * door.MOST_BYTES}, Code.RESOURCE_EXHAUSTED, "larger than max"),
    ],
)
def test_a_bad_call_is_refused_and_spends_no_token(study, fields, code, words):
    token = study.token("north")
    got, said = knock(study, entrance(token, **fields))
    assert (got, words in said) == (code, True)
    assert study.join(token, "north").exit_code == 0


def test_the_door_does_nothing_else_and_the_other_port_takes_no_stranger(study):
    calls = [
        lambda channel: ControlStub(channel).ListSites(ListSitesRequest(), timeout=30),
        lambda channel: DispatchStub(channel).ListPartners(Hello(site="north"), timeout=30),
        lambda channel: RenewalStub(channel).Renew(SigningRequest(), timeout=30),
        lambda channel: health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest()),
    ]
    for address, code in {study.door: Code.UNIMPLEMENTED, study.address: Code.UNAVAILABLE}.items():
        with stranger(study, address) as channel:
            assert {outcome(lambda call=call: call(channel))[0] for call in calls} == {code}


def test_guesses_are_limited_in_rate(study, monkeypatch):
    monkeypatch.setattr(door, "CALLS_FROM_ONE", 3)
    codes = [knock(study, entrance(f"guess {n}"))[0] for n in range(5)]
    assert codes == [Code.PERMISSION_DENIED] * 3 + [Code.RESOURCE_EXHAUSTED] * 2
    done = study.join(study.token("north"), "north")
    assert (done.exit_code, "Try in a minute" in done.stderr) == (1, True)


def test_one_address_cannot_use_up_the_room_and_the_room_comes_back(monkeypatch):
    clock = [0]
    monkeypatch.setattr(door, "time", type("Clock", (), {"monotonic": lambda: clock[0]}))
    throttle = door._Throttle()
    assert sum(throttle.lets_in("one") for _ in range(1000)) == door.CALLS_FROM_ONE
    others = sum(throttle.lets_in(f"host {n}") for n in range(1000))
    assert others == door.CALLS_FROM_ALL - door.CALLS_FROM_ONE
    clock[0] = 61
    assert throttle.lets_in("one")


def test_no_token_is_logged_or_stored(study, caplog):
    caplog.set_level(logging.DEBUG)
    token = study.token("north")
    outputs = [study.join(token, "north"), study.join(token, "again"), study.invite()]
    kept = [path.read_bytes() for path in study.folder.rglob("*") if path.is_file()]
    kept += [done.output.encode() for done in outputs]
    kept += [JsonFormatter().format(record).encode() for record in caplog.records]
    assert {"site joined", "join refused"} <= {record.message for record in caplog.records}
    secret = tokens.read(token).secret
    for form in (token[-40:].encode(), secret, secret.hex().encode()):
        assert not [content for content in kept if form in content]
