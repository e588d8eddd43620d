"""Proxies that are slow or refuse, and callers that say nothing."""

import base64
import os
import queue
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import grpc
import pytest

from arguendo.deploy.control import Control, OperatorConfig
from arguendo_core.errors import RunError
from arguendo_core.net import links, parts, proxy
from arguendo_core.net.identity import THE_COORDINATOR, Identity
from arguendo_core.net.settings import LinkSettings
from arguendo_core.wire.codec import Packet
from arguendo_core.wire.v1.transport_pb2 import Part
from support.certificates import Authority, channel_to, outcome, tls_in
from support.cli import execute
from support.tap import Relay
from support.threads import Threads

VARIABLES = ("grpc_proxy", "https_proxy", "http_proxy", "no_grpc_proxy", "no_proxy")


class Proxy(Relay):
    """Answers CONNECT with `status`, and then leads to `target`, whatever was asked for."""

    def __init__(self, target=None, status="200 OK"):
        self.status, self.requests = status, []
        super().__init__(target)
        self.url = f"http://{self.address}"

    def admit(self, caller):
        request = b""
        while not request.endswith(b"\r\n\r\n") and (data := caller.recv(4096)):
            request += data
        self.requests.append(request)
        caller.sendall(f"HTTP/1.1 {self.status}\r\n\r\n".encode())
        return self.status.startswith("200")


@pytest.fixture(autouse=True)
def _no_proxy_of_this_machine(monkeypatch):
    for name in VARIABLES:
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    (folder / "north.csv").write_text("age,class\n40,well\n70,ill\n")
    with Threads(folder, Authority(folder)) as study:
        study.start_coordinator(keepalive_seconds=0.5)
        study.start_agent(
            "north", folder / "north.csv", listen="127.0.0.1:0", keepalive_seconds=0.5
        )
        # Not loopback by its spelling, so the variables count, and yet this very coordinator.
        study.beyond = f"0.0.0.0:{study.address.rpartition(':')[2]}"
        study.tls = tls_in(folder / "operator-ada")
        yield study


def complaint(**settings):
    with Control(OperatorConfig(**settings)) as control, pytest.raises(RunError) as error:
        control.sites()
    return str(error.value)


@pytest.mark.parametrize("direction", ["up", "down"])
def test_a_message_that_takes_longer_than_the_keepalive_arrives(direction):
    """As at 60 kB/s under the default of 10 s, with time running five times as fast."""
    settings, packet = (
        LinkSettings(keepalive_seconds=2, insecure_plaintext=True),
        Packet("Big", bytes(1_300_000)),
    )
    sent, arrived = {"up": [Part()], "down": [], direction: parts.split(packet, "run")}, []

    def answer(requests, context):
        arrived.extend(requests)
        yield from sent["down"]

    server = links.new_server(settings, 2)
    handler = grpc.stream_stream_rpc_method_handler(answer, Part.FromString, Part.SerializeToString)
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("t", {"m": handler})])
    address = links.bind(server, settings, "127.0.0.1:0", None)
    server.start()
    with closing(Proxy(address)) as slow:
        slow.on_data = lambda data: time.sleep(len(data) / 300_000)
        through = settings.model_copy(update={"proxy": slow.url})
        with links.dial(through, address, THE_COORDINATOR) as channel:
            call = channel.stream_stream("/t/m", Part.SerializeToString, Part.FromString)
            arrived.extend(call(iter(sent["up"]), timeout=120))
    server.stop(0).wait()
    assert b"".join(part.data for part in arrived) == packet.data
    assert len(slow.requests) == 1


@pytest.mark.parametrize("source", ["config", "https_proxy"])
def test_a_proxy_that_refuses_is_blamed_and_its_password_is_not_shown(served, monkeypatch, source):
    with closing(Proxy(status="403 Forbidden")) as refusing:
        url = f"http://ada:qu%2Fetzal@{refusing.address}"
        settings = {"proxy": url} if source == "config" else {}
        if not settings:
            monkeypatch.setenv(source, url)
        said = complaint(coordinator=served.beyond, tls=served.tls, **settings)
    assert f"the proxy at {refusing.address} answers 403" in said
    assert "certificate" not in said
    assert "etzal" not in said
    assert all(base64.b64encode(b"ada:qu/etzal") in request for request in refusing.requests)


def test_a_proxy_that_is_down_is_blamed(served):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}"
        said = complaint(coordinator=served.address, tls=served.tls, proxy=url)
    assert "does not answer (Connection refused)" in said


def test_no_piece_of_a_password_with_a_slash_is_taken_for_the_proxy(served):
    settings = LinkSettings(proxy="http://localhost:0/etzal@127.0.0.1:0")
    said = links.why_unreachable(settings, served.address, THE_COORDINATOR)
    assert "Percent-encode" in said
    assert "etzal" not in said


def test_behind_a_proxy_that_works_the_certificate_is_blamed(served, tmp_path):
    stranger = Authority(tmp_path).enrol("operator", "ada")
    with closing(Proxy(served.address)) as working:
        said = complaint(coordinator=served.address, tls=stranger, proxy=working.url)
    assert "is not signed by the CA" in said


@pytest.mark.parametrize(
    ("variables", "taken"),
    [
        ("grpc_proxy=A https_proxy=B", "A"),
        ("https_proxy=A http_proxy=B", "A"),
        ("http_proxy=A", "A"),
        ("https_proxy= http_proxy=A", None),
        ("HTTPS_PROXY=A", None),
        ("https_proxy=A no_proxy=example.org,0.0.0.0", None),
        ("https_proxy=A no_proxy=0.0.0.0/8", None),
        ("https_proxy=A no_grpc_proxy=example.org no_proxy=0.0.0.0", "A"),
        ("https_proxy=A NO_PROXY=0.0.0.0", "A"),
    ],
)
def test_the_documented_variables_are_those_that_grpc_reads(served, monkeypatch, variables, taken):
    with closing(Proxy(served.address)) as a, closing(Proxy(served.address)) as b:
        proxies = {"A": a, "B": b}
        for name, value in (pair.split("=") for pair in variables.split()):
            monkeypatch.setenv(name, proxies[value].url if value in proxies else value)
        config = OperatorConfig(coordinator=served.beyond, tls=served.tls)
        with Control(config) as control:
            control.sites()
    assert [name for name, used in proxies.items() if used.requests] == [taken] * bool(taken)
    expected = proxy.proxy_for(config, served.beyond)
    assert (expected and expected.geturl()) == (taken and proxies[taken].url)


def test_a_certified_caller_that_owes_a_message_is_timed_out(served):
    south = served.authority.enrol("site", "south")
    coordinator = served.address, THE_COORDINATOR
    calls = [
        (coordinator, "Dispatch/Attend"),
        (coordinator, "Control/ListSites"),
        (coordinator, "Control/Fetch"),
        ((served.agents["north"].address, Identity("site", "north")), "Mailbox/Deliver"),
    ]

    def stay_silent(server, method):
        nothing = queue.SimpleQueue()
        with channel_to(*server, south) as channel:
            call = channel.stream_stream(f"/arguendo.v1.{method}")
            code, _ = outcome(lambda: list(call(iter(nothing.get, None), timeout=60)))
        nothing.put(None)
        return code

    with ThreadPoolExecutor(len(calls)) as pool:
        assert set(pool.map(stay_silent, *zip(*calls, strict=True))) == {grpc.StatusCode.CANCELLED}


def test_a_health_probe_loads_no_heavy_library(tmp_path):
    done = execute(
        "health", tmp_path / "none.sock", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    )
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "nothing answers" in done.stderr
    assert loaded & {"grpc", "numpy", "pydantic", "cryptography"} == {"grpc"}
