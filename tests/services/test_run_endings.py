"""However a run ends, the services say so, and keep nothing of it."""

import queue
import threading
import weakref
from contextlib import closing
from dataclasses import replace

import pytest

from arguendo.launch.local import MemoryNetwork, local_agent
from arguendo.report import render
from arguendo.results.summary import summary
from arguendo_agent.disclosure.ledger import Ledger
from arguendo_agent.disclosure.policy import Policy
from arguendo_agent.service.config import AgentConfig
from arguendo_agent.service.process import AgentService
from arguendo_agent.service.worker import Worker
from arguendo_agent.session import Session
from arguendo_coordinator.runs.run import execute
from arguendo_core.messages.session import Begin, Cause, Open
from arguendo_core.net import links
from arguendo_core.net.protocol import PROTOCOL
from arguendo_core.net.settings import LinkSettings
from arguendo_core.settings.spec import RunSpec
from arguendo_core.wire.codec import Packet, decode, encode
from arguendo_core.wire.v1.transport_pb2 import Join, ToAgent, Welcome
from arguendo_core.wire.v1.transport_pb2_grpc import (
    DispatchServicer,
    add_DispatchServicer_to_server,
)
from support.deployment import eventually
from support.runs import deal, planted
from support.state import full_disks
from support.tables import SCHEMA, examples_of

DATA = deal(examples_of(planted(30)), 1)["s00"]
SPEC = RunSpec(target="class", sites=("north",), strategy="radi")


class Asker:
    """A worker, and the coordinator's side of it."""

    def __init__(self, agent):
        self._replies = queue.SimpleQueue()
        self.worker = Worker(
            agent, LinkSettings(insecure_plaintext=True), Join(run="first"), self._replies.put
        )
        (self._thread,) = [t for t in threading.enumerate() if t.name == "run first"]

    def ask(self, step, request):
        self.worker.ask(step, encode(request).packet)

    def reply(self):
        (part,) = self._replies.get(timeout=20)
        return decode(Packet(part.kind, part.data))

    def close(self):
        self.worker.stop()
        self._thread.join()


@pytest.fixture
def agent():
    agent = local_agent("north", DATA, Policy(allow_rows=True, row_budget=10))
    with closing(agent.ledger):
        yield agent


def test_a_site_that_cannot_write_its_ledger_says_so_and_nothing_else(agent, tmp_path):
    with full_disks() as full, closing(Ledger(tmp_path)) as ledger:
        full.add(tmp_path)
        with closing(Asker(replace(agent, ledger=ledger))) as asker:
            asker.ask(0, Open(SPEC))
            refusal = asker.reply()
    assert refusal.cause is Cause.FAILED
    assert "cannot write its ledger" in refusal.text


@pytest.mark.parametrize(("strategy", "certain"), [("radi", False), ("union", True)])
def test_no_row_is_said_to_have_stayed_if_a_site_that_was_left_out_could_send_rows(
    agent, strategy, certain, tmp_path
):
    spec = SPEC.model_copy(update={"strategy": strategy})
    outputs = execute(spec, MemoryNetwork({"north": agent}), absent=("south",))
    assert outputs.metrics.rows_shared == 0
    for shown in (summary(outputs.metrics, tmp_path), render(outputs.files()).decode()):
        assert ("No row left its site" in shown) is certain
        assert ("left out may have" in " ".join(shown.split())) is not certain


def test_a_library_that_exits_or_panics_fails_the_step(agent):
    def open_data(_):
        raise SystemExit

    with closing(Asker(replace(agent, open_data=open_data))) as asker:
        asker.ask(0, Open(SPEC))
        assert "an internal error (SystemExit)" in asker.reply().text


def test_a_step_that_outlives_its_run_neither_holds_the_budget_nor_writes_the_ledger(agent):
    reading, ended = threading.Event(), threading.Event()

    class Slow(type(DATA)):
        def examples(self, schema, response=None):
            reading.set()
            ended.wait()
            return self.rows

    with closing(Asker(replace(agent, open_data=lambda _: Slow(SCHEMA, DATA.rows)))) as asker:
        asker.ask(0, Open(SPEC))
        asker.ask(1, Begin(SCHEMA))
        reading.wait()
        asker.worker.stop()
        agent.ledger.end("first")
        ended.set()
    agent.ledger.reserve("second")
    assert [entry.kind for entry in agent.ledger.entries()] == ["Ready"]


def test_a_run_whose_link_dropped_is_not_kept_in_memory_after_its_end(tmp_path, monkeypatch):
    calls, hang_up = [], threading.Event()

    class Coordinator(DispatchServicer):
        def Attend(self, frames, context):
            calls.append(context)
            yield ToAgent(welcome=Welcome(protocol=PROTOCOL))  # the second one ends the run
            if len(calls) == 1:
                yield ToAgent(join=Join(run="dropped", patience_seconds=600))
            else:
                hang_up.wait()

    sessions = []

    def session(*arguments):
        sessions.append(weakref.ref(made := Session(*arguments)))
        return made

    monkeypatch.setattr("arguendo_agent.service.worker.Session", session)
    monkeypatch.setattr("gc.set_threshold", lambda _: None)
    server = links.new_server(LinkSettings(insecure_plaintext=True), 4)
    add_DispatchServicer_to_server(Coordinator(), server)
    address = links.bind(server, LinkSettings(insecure_plaintext=True), "127.0.0.1:0", None)
    server.start()
    config = AgentConfig(
        name="north",
        data={"path": "unread"},
        state=tmp_path,
        coordinator=address,
        insecure_plaintext=True,
    )
    service = AgentService(config)
    serving = threading.Thread(target=service.serve)
    serving.start()
    try:
        eventually(lambda: sessions and sessions[0]() is None, seconds=20)
    finally:
        service.stop()
        serving.join()
        hang_up.set()
        server.stop(0).wait()
