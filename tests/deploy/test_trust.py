"""Whom the coordinator and the agents turn away. Each refusal stands beside a call that passes."""

import json
import queue
from contextlib import contextmanager

import grpc
import pytest
from grpc import StatusCode

from arguendo.launch.cluster import local_cluster
from arguendo_agent.disclosure.policy import Policy
from arguendo_core.data.study import Source
from arguendo_core.errors import InputError
from arguendo_core.net.identity import THE_COORDINATOR, Identity
from arguendo_core.net.protocol import METADATA, PROTOCOL
from arguendo_core.wire.v1 import control_pb2 as pb
from arguendo_core.wire.v1.control_pb2_grpc import ControlStub
from arguendo_core.wire.v1.transport_pb2 import FromAgent, Hello, Letter, Part
from arguendo_core.wire.v1.transport_pb2_grpc import DispatchStub, MailboxStub
from support.certificates import Authority, channel_to, outcome
from support.cli import invoke
from support.deployment import eventually

NORTH = Identity("site", "north")


def list_sites(address, tls):
    with channel_to(address, THE_COORDINATOR, tls) as channel:
        return outcome(
            lambda: ControlStub(channel).ListSites(
                pb.ListSitesRequest(), timeout=60, metadata=METADATA
            )
        )


@contextmanager
def attending(study, site, tls):
    """The frames sent to a caller that says it is `site`, and answers nothing."""
    frames = queue.SimpleQueue()
    frames.put(
        FromAgent(hello=Hello(site=site, instance="test", address="127.0.0.1:1", protocol=PROTOCOL))
    )
    with channel_to(study.address, THE_COORDINATOR, tls) as channel:
        try:
            yield DispatchStub(channel).Attend(iter(frames.get, None), timeout=120)
        finally:
            frames.put(None)


def attend(study, site, tls):
    with attending(study, site, tls) as stream:
        return outcome(lambda: next(stream))


def deliver(address, sender, tls, run="no-such-run"):
    letter = Letter(sender=sender, part=Part(run=run, attempt=1, kind="Verdict"))
    with channel_to(address, NORTH, tls) as channel:
        return outcome(lambda: MailboxStub(channel).Deliver(iter([letter]), timeout=60))


@pytest.fixture(scope="module")
def mailbox(study):
    return study.await_event("north", "listening")["address"]


@pytest.fixture(scope="module")
def flawed(study, tmp_path_factory):
    """Ways to hold a party's name without a certificate that the study accepts."""
    trusting = {"ca": study.operator["ca"]}
    other = Authority(tmp_path_factory.mktemp("other"))
    parties = {"operator": ("operator", "ada"), "site": ("site", "west")}
    return {
        "no certificate": dict.fromkeys(parties, trusting),
        "another CA": {role: other.enrol(*who) | trusting for role, who in parties.items()},
        "expired": {role: study.authority.expired(*who) for role, who in parties.items()},
    }


def test_the_studys_own_certificates_get_through_the_handshake(study, mailbox):
    west = study.authority.enrol("site", "west")
    assert list_sites(study.address, study.operator)[0] is StatusCode.OK
    assert attend(study, "west", west)[0] is StatusCode.OK
    assert deliver(mailbox, "west", west) == (StatusCode.NOT_FOUND, "no such run")


@pytest.mark.parametrize("flaw", ["no certificate", "another CA", "expired"])
def test_a_caller_without_a_valid_certificate_reaches_no_service(study, mailbox, flawed, flaw):
    assert list_sites(study.address, flawed[flaw]["operator"])[0] is StatusCode.UNAVAILABLE
    assert attend(study, "west", flawed[flaw]["site"])[0] is StatusCode.UNAVAILABLE
    assert deliver(mailbox, "west", flawed[flaw]["site"])[0] is StatusCode.UNAVAILABLE


def test_a_plaintext_caller_reaches_no_service(study):
    with grpc.insecure_channel(study.address, [("grpc.enable_http_proxy", 0)]) as channel:
        code, _ = outcome(
            lambda: ControlStub(channel).ListSites(
                pb.ListSitesRequest(), timeout=60, metadata=METADATA
            )
        )
    assert code is StatusCode.UNAVAILABLE


@pytest.mark.parametrize("holder", [("site", "west"), ("operator", "north"), ("coordinator",)])
def test_nobody_else_can_pose_as_a_site_towards_the_coordinator(study, holder):
    refusal = attend(study, "north", study.authority.enrol(*holder))
    assert refusal == (StatusCode.PERMISSION_DENIED, "the certificate is not that of site north")
    assert study.processes["north"].poll() is None
    assert not [e for e in study.events("north") if e["event"] == "not connected"]


def test_a_site_cannot_submit_a_run_even_if_an_operator_has_its_name(study):
    study.authority.enrol("operator", "west")
    request = pb.SubmitRequest(run="from-a-site", spec=study.spec().model_dump_json())
    with channel_to(study.address, THE_COORDINATOR, study.authority.enrol("site", "west")) as link:
        code, _ = outcome(lambda: ControlStub(link).Submit(request, timeout=60))
    assert code is StatusCode.PERMISSION_DENIED
    with study.control(tls=study.operator) as control:
        assert "from-a-site" not in [run.run for run in control.runs()]


@pytest.fixture
def debate(study):
    """The id of a debate between north and a site that stays silent, which keeps it open."""
    with (
        attending(study, "idle", study.authority.enrol("site", "idle")) as stream,
        study.control(tls=study.operator) as control,
    ):
        next(stream)
        run = control.submit(study.spec(sites=["north", "idle"], strategy="radi"))
        opened = ["ledger", run, "--state", study.state("north")]
        eventually(lambda: invoke(*opened).exit_code == 0)
        yield run
        control.cancel(run)


def test_a_peer_takes_mail_only_from_the_debates_own_sites(study, mailbox, debate):
    idle, west = (study.authority.enrol("site", name) for name in ("idle", "west"))
    # A member is let in, to be told that its message is out of turn.
    assert deliver(mailbox, "idle", idle, debate)[0] is StatusCode.INVALID_ARGUMENT
    posing = deliver(mailbox, "idle", west, debate)
    assert posing == (StatusCode.PERMISSION_DENIED, "the certificate is not the sender's")
    joining = deliver(mailbox, "west", west, debate)
    assert joining == (StatusCode.PERMISSION_DENIED, "the sender is not in this debate")


def test_a_removed_site_is_cut_off_at_once_and_kept_out(study):
    tls = study.authority.enrol("site", "leaver")
    refusal = (StatusCode.PERMISSION_DENIED, "this site is not on the study's roster")
    with attending(study, "leaver", tls) as stream:
        assert next(stream).HasField("welcome")
        study.authority.command("remove", "site", "leaver")
        assert outcome(lambda: next(stream)) == refusal
    assert attend(study, "leaver", tls) == refusal
    with study.control(tls=study.operator) as control, pytest.raises(InputError, match="roster"):
        control.submit(study.spec(sites=["north", "leaver"]))


def test_a_removed_operator_is_kept_out(study):
    tls = study.authority.enrol("operator", "bob")
    assert list_sites(study.address, tls)[0] is StatusCode.OK
    study.authority.command("remove", "operator", "bob")
    assert list_sites(study.address, tls)[0] is StatusCode.PERMISSION_DENIED


@pytest.mark.parametrize("strategy", ["radi", "centralized"])
def test_a_request_for_rows_against_policy_is_refused_before_any_row_leaves(study, strategy):
    with study.control(tls=study.operator) as control:
        run = control.submit(study.spec(sites=["east", "north"], strategy=strategy, hub="north"))
        with pytest.raises(InputError, match=r"site east.*policy\.allow_rows"):
            control.wait(run)
    for site in ("east", "north"):
        ledger = json.loads(invoke("ledger", run, "--state", study.state(site), "--json").stdout)
        (record,) = ledger["runs"]
        assert (record["strategy"], record["rows_shared"], record["rules_sent"]) == (None, 0, 0)


def test_the_processes_of_run_refuse_a_caller_with_no_certificate(study):
    with local_cluster() as cluster:
        sources = {"north": Source(path=study.folder / "north.csv")}
        control = cluster.start(sources, Policy.granting("radi"), listen=True)
        coordinator, agent = (
            next(e["address"] for e in cluster.events(who) if e["event"] == "listening")
            for who in (THE_COORDINATOR, NORTH)
        )
        trusting = {"ca": cluster._folder / "ca.pem"}
        assert [site.name for site in control.sites()] == ["north"]
        assert list_sites(coordinator, trusting)[0] is StatusCode.UNAVAILABLE
        assert deliver(agent, "south", trusting)[0] is StatusCode.UNAVAILABLE
        assert cluster._folder.stat().st_mode & 0o077 == 0  # the keys are in there
