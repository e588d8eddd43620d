"""Parties with another protocol number are refused, in words that both ends see."""

import queue
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import grpc
import pytest

from arguendo_agent.disclosure.ledger import Ledger
from arguendo_agent.service.config import AgentConfig
from arguendo_agent.service.process import AgentService
from arguendo_core import __version__
from arguendo_core.net.protocol import PROTOCOL, Software
from arguendo_core.wire.codec import Packet, decode
from arguendo_core.wire.v1 import control_pb2 as pb
from arguendo_core.wire.v1 import control_pb2_grpc, transport_pb2_grpc
from arguendo_core.wire.v1.transport_pb2 import FromAgent, Hello, Join, Part, ToAgent, Welcome
from support.cli import invoke
from support.deployment import Deployment


@pytest.fixture(scope="module")
def coordinator(tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("coordinator")) as deployment:
        deployment.start_coordinator()
        yield deployment


@pytest.fixture
def channel(coordinator):
    with grpc.insecure_channel(coordinator.address, [("grpc.enable_http_proxy", 0)]) as opened:
        yield opened


def attend(channel, **hello):
    stream = transport_pb2_grpc.DispatchStub(channel).Attend(
        iter([FromAgent(hello=Hello(**hello))]), timeout=60
    )
    with pytest.raises(grpc.RpcError) as ending:  # one that is admitted has hung up
        list(stream)
    return ending.value.details()


def logged(coordinator, event):
    return [line["detail"] for line in coordinator.events("coordinator") if line["event"] == event]


@pytest.mark.parametrize(
    ("site", "says", "advice"),
    [
        ("behind", {"version": "0.2.0"}, f"Upgrade site behind to {__version__}"),
        ("ahead", {"version": "9.0", "protocol": PROTOCOL + 1}, "Upgrade the coordinator to 9.0"),
    ],
)
def test_an_agent_is_refused_and_so_is_a_run_that_needs_it(
    coordinator, channel, site, says, advice
):
    attend(channel, site="west", version=__version__, protocol=PROTOCOL)
    told = attend(channel, site=site, **says)
    assert f"site {site} runs Arguendo {says['version']} and the coordinator runs" in told
    assert told.endswith(advice)
    assert told in logged(coordinator, "site refused")
    link = "--coordinator", coordinator.address, "--insecure-plaintext"
    assert told in invoke("sites", *link).stdout
    submit = "submit", "--target", "class", "--strategy", "union", *link
    refused = invoke(*submit, "--sites", f"{site},west")
    assert (refused.exit_code, told in refused.stderr) == (2, True)
    assert invoke(*submit, "--sites", f"{site},west", "--quorum", 1).exit_code == 0

    attend(channel, site=site, version=__version__, protocol=PROTOCOL)
    assert invoke(*submit, "--sites", f"{site},west").exit_code == 0


@pytest.mark.parametrize(
    ("metadata", "words"),
    [
        ({}, "the operator runs Arguendo 0.2.0 or earlier"),
        ({"arguendo-version": "9.0", "arguendo-protocol": "99"}, "Upgrade the coordinator to 9.0"),
        ({"arguendo-version": "9.0", "arguendo-protocol": "x"}, "Upgrade the operator"),
    ],
)
def test_an_operator_is_refused_before_its_run_is_recorded(coordinator, channel, metadata, words):
    request = pb.SubmitRequest(run="unwanted-run", spec='{"target": "class", "sites": ["west"]}')
    with pytest.raises(grpc.RpcError) as refusal:
        control_pb2_grpc.ControlStub(channel).Submit(request, 60, tuple(metadata.items()))
    assert refusal.value.code() is grpc.StatusCode.INVALID_ARGUMENT
    assert words in refusal.value.details()
    assert words in logged(coordinator, "operator refused")[-1]
    with coordinator.control() as control:
        assert "unwanted-run" not in [run.run for run in control.runs()]


class Unnumbered(control_pb2_grpc.ControlServicer, transport_pb2_grpc.DispatchServicer):
    """A coordinator that sends no protocol number, admits anyone, and starts a run."""

    def __init__(self):
        self.replies = queue.SimpleQueue()

    def ListSites(self, request, context):
        return pb.SiteList(version="0.2.0")

    def Attend(self, frames, context):
        next(frames)
        yield ToAgent(welcome=Welcome(version="0.2.0", ledger_head=f"9-{'0' * 8}-{'0' * 32}"))
        yield ToAgent(join=Join(run="first", attempt=1, patience_seconds=600))
        yield ToAgent(part=Part(run="first", attempt=1, kind="Open"))
        for frame in frames:
            self.replies.put(frame.part)


@pytest.fixture
def unnumbered():
    service, server = Unnumbered(), grpc.server(ThreadPoolExecutor(4))
    control_pb2_grpc.add_ControlServicer_to_server(service, server)
    transport_pb2_grpc.add_DispatchServicer_to_server(service, server)
    service.address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    yield service
    server.stop(0).wait()


@pytest.mark.parametrize("command", ["sites", "status", "submit --target class --sites west"])
def test_an_operator_refuses_a_coordinator(unnumbered, command):
    done = invoke(*command.split(), "--coordinator", unnumbered.address, "--insecure-plaintext")
    assert done.exit_code == 2
    assert "the coordinator runs Arguendo 0.2.0" in done.stderr
    assert f"Upgrade the coordinator to {__version__}" in done.stderr


def test_an_agent_refuses_a_coordinator_and_heeds_nothing_that_it_says(
    unnumbered, tmp_path, caplog
):
    settings = {"name": "north", "data": {"path": "unread"}, "state": tmp_path}
    agent = AgentService(
        AgentConfig(**settings, coordinator=unnumbered.address, insecure_plaintext=True)
    )
    thread = threading.Thread(target=agent.serve)
    thread.start()
    try:
        reply = unnumbered.replies.get(timeout=90)
    finally:
        agent.stop()
        thread.join()
    told = decode(Packet(reply.kind, reply.data)).text
    assert (reply.run, reply.attempt, reply.kind) == ("first", 1, "Refusal")
    assert "the coordinator runs Arguendo 0.2.0 and site north runs" in told
    assert told in [getattr(record, "detail", "") for record in caplog.records]
    with closing(Ledger(tmp_path)) as ledger:
        assert ledger.entries() == []  # a head that it had heeded would have stopped the ledger


def test_a_version_cannot_steer_a_terminal():
    assert Software("9\x1b[2J", 0).name == "9[2J"
