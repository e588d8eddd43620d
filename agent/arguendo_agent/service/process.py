"""The agent's process: it dials the coordinator, and takes its work over that connection."""

import gc
import logging
import queue
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from functools import partial

import grpc

from arguendo_agent.admission import Agent
from arguendo_agent.disclosure.ledger import Ledger
from arguendo_agent.service import in_force, pause
from arguendo_agent.service.config import AgentConfig
from arguendo_agent.service.mailbox import Mailbox
from arguendo_agent.service.mounts import MountedFile
from arguendo_agent.service.worker import Worker
from arguendo_core import __version__
from arguendo_core.data.site_data import SiteData
from arguendo_core.errors import InputError, LedgerError, ProtocolError, RunError
from arguendo_core.host.state import sole_use
from arguendo_core.messages.session import PAUSED, Cause, Refusal
from arguendo_core.messages.study import MAX_STUDIES
from arguendo_core.net import credentials, issuance, links, parts
from arguendo_core.net.identity import THE_COORDINATOR, Identity
from arguendo_core.net.protocol import PROTOCOL, Software
from arguendo_core.net.renewal import OwnCertificate
from arguendo_core.net.signing import Signer
from arguendo_core.reading import Faults, read
from arguendo_core.settings.spec import MAX_RUNS, RunSpec
from arguendo_core.settings.strategies import MAX_SITES
from arguendo_core.wire.codec import encode
from arguendo_core.wire.v1.transport_pb2 import (
    Decided,
    FromAgent,
    Hello,
    Join,
    Part,
    ToAgent,
    Welcome,
)
from arguendo_core.wire.v1.transport_pb2_grpc import DispatchStub, add_MailboxServicer_to_server
from arguendo_learners.registry import check_learner

log = logging.getLogger("arguendo.agent")

_RETRY_SECONDS = 0.5
# How often a paused site says so, for a coordinator that has restarted.
_REMIND_SECONDS = 30
# A study has a worker for its proposal, and one for its run.
_MOST_WORKERS = MAX_RUNS + 2 * MAX_STUDIES


class AgentService:
    def __init__(self, config: AgentConfig, ledger: Ledger | None = None) -> None:
        """`ledger` stands in for that of the state folder."""
        config.check_protected(config.coordinator)
        self._holder = Identity("site", config.name), bool(config.listen)
        ask = partial(issuance.renew, config, config.coordinator, self._holder[0])
        self._own = OwnCertificate(config.tls, *self._holder, ask) if config.tls else None
        if config.tls:
            Signer(config.tls).check(config.name)
        check_learner(config.learner)
        self._config = config
        self._held = ExitStack()
        self._held.enter_context(sole_use(config.state, "agent"))
        in_force.note(config)
        ledger = self._held.enter_context(closing(ledger or Ledger(config.state, config.keys)))
        self._table = MountedFile(config.data.path)
        self._agent = Agent(
            config.name,
            self._read,
            config.policy,
            ledger,
            config.learner,
            takes_mail=config.listen is not None,
            credentials=lambda: Signer(config.tls) if config.tls else None,
            proves_recipients=config.proves_recipients,
        )
        self._pause = pause.PauseSwitch(ledger, config.state)
        self._workers: dict[str, Worker] = {}
        self._outbox: queue.SimpleQueue[list[FromAgent] | None] | None = None
        self._channel: grpc.Channel | None = None
        self._stopped = threading.Event()
        self._attended = time.monotonic()
        self._trouble = self._logged_fault = ""
        self._ledger_fault()
        # Why the coordinator that last sent a Welcome is refused, if it is.
        self._mismatch = ""
        self._health = links.Health(config, config.health_socket, self._fault)
        self._server: grpc.Server | None = None
        self._mailbox = Mailbox(config, self._workers.get)
        self.address = ""
        if config.listen:
            self._server = links.new_server(config, 2 * MAX_SITES)
            add_MailboxServicer_to_server(self._mailbox, self._server)
            self._health.add_to(self._server)
            self.address = links.bind(self._server, config, config.listen, self._own)
            self._server.start()
            log.info("listening", extra={"address": self.address})

    def serve(self) -> None:
        """Returns after `stop`. Dials again, for as long as it takes, whenever the link drops."""
        # A debate keeps millions of small objects, which by default are searched for cycles often.
        gc.set_threshold(100_000)
        config = self._config
        address = config.advertise or self.address
        hello = Hello(
            site=config.name,
            instance=secrets.token_hex(8),
            address=address,
            relays=config.policy.relay,
            version=__version__,
            protocol=PROTOCOL,
        )
        if self._own:
            self._own.watch(self._stopped, self._hang_up)  # so the coordinator sees the new one
        watcher = threading.Thread(target=self._watch_decisions, daemon=True)
        watcher.start()
        try:
            while not self._stopped.is_set():
                if self._pause.is_on():
                    self._stand_aside(hello)
                    continue
                self._attend(hello)
                away = time.monotonic() - self._attended
                # By name: a variable here would keep a worker, and its peers' rows, for good.
                for run in list(self._workers):
                    if away > self._workers[run].join.patience_seconds:
                        self._forget(run)  # a coordinator that comes back will replay it
                self._stopped.wait(_RETRY_SECONDS)
        finally:
            self._stopped.set()
            watcher.join()
            for run in list(self._workers):
                self._forget(run)
            if self._server is not None:
                self._server.stop(0).wait()
            self._health.close()
            self._held.close()

    def stop(self) -> None:
        self._stopped.set()
        self._hang_up()

    def _watch_decisions(self) -> None:
        """The owner's command writes to the ledger alone, so that it needs no link to anyone."""
        told = 0
        while not self._stopped.wait(_RETRY_SECONDS):
            if self._pause.is_on():
                self._hang_up()
            elif any(worker.session.has_proposal for worker in list(self._workers.values())):
                with suppress(LedgerError):
                    if told != (told := self._agent.ledger.count_decisions()):
                        self._send_frames([FromAgent(decided=Decided())])

    def _stand_aside(self, hello: Hello) -> None:
        """Stay away until the pause ends. The coordinator then replays what was under way."""
        self._report(PAUSED)
        for run in list(self._workers):
            self._forget(run)
        due = time.monotonic()
        while self._pause.is_on() and not self._stopped.is_set():
            if time.monotonic() >= due:
                pause.announce(self._config, hello)
                due = time.monotonic() + _REMIND_SECONDS
            self._stopped.wait(_RETRY_SECONDS)

    def _hang_up(self) -> None:
        if channel := self._channel:
            channel.close()

    def _read(self, spec: RunSpec) -> SiteData:
        if self._table.is_replaced():
            raise RunError(
                "its table was replaced during another run. Submit again when that one has ended"
            )
        faults = Faults(by_row=bool(spec.epsilon))
        return read(self._config.data, spec.study, self._config.policy.columns, faults=faults)

    def _attend(self, hello: Hello) -> None:
        config = self._config
        outbox: queue.SimpleQueue[list[FromAgent] | None] = queue.SimpleQueue()

        def frames() -> Iterator[FromAgent]:
            yield FromAgent(hello=hello)
            while (message := outbox.get()) is not None:
                yield from message

        # A fresh channel each time looks the coordinator's name up again.
        try:
            channel = links.dial(config, config.coordinator, THE_COORDINATOR)
        except InputError as error:  # a file of [tls] may be in the middle of its renewal
            self._report(str(error))
            return
        with channel:
            stream = DispatchStub(channel).Attend(frames())
            self._channel, self._outbox = channel, outbox
            assembler = parts.Assembler()
            try:
                for frame in () if self._stopped.is_set() else stream:
                    self._receive(frame, assembler)
            except grpc.RpcError as error:
                self._dropped(error)
            except ProtocolError as error:
                self._report(f"the coordinator broke the protocol: {error}")
            finally:
                self._channel = self._outbox = None
                outbox.put(None)
                self._health.set(False)

    def _dropped(self, error: grpc.RpcError) -> None:
        config = self._config
        if self._stopped.is_set():
            return
        if error.code() is grpc.StatusCode.ALREADY_EXISTS:
            raise RunError(f"another agent has connected as site {config.name}, so this one stops.")
        if self._trouble == "none":
            self._attended = time.monotonic()
        if error.code() is grpc.StatusCode.CANCELLED and self._trouble == "none":
            self._trouble = ""  # we hung up, for a pause or to show a renewed certificate
        elif error.code() is not grpc.StatusCode.UNAVAILABLE:
            self._report(error.details() or error.code().name)
        elif self._trouble == "none":
            self._report("the link to the coordinator dropped")
        else:
            self._report(self._why_unreachable())

    def _why_unreachable(self) -> str:
        config = self._config
        try:
            credentials.check_own(config.tls, *self._holder)
        except InputError as error:
            return str(error)
        return links.why_unreachable(config, config.coordinator, THE_COORDINATOR)

    def _report(self, trouble: str) -> None:
        if trouble != self._trouble:
            log.warning("not connected", extra={"detail": trouble})
        self._trouble = trouble

    def _receive(self, frame: ToAgent, assembler: parts.Assembler) -> None:
        match frame.WhichOneof("frame"):
            case "welcome":
                self._welcomed(frame.welcome)
            case _ if self._mismatch:
                self._turn_down(frame)
            case "join":
                self._join(frame.join)
            case "leave":
                self._forget(frame.leave.run)
                self._agent.ledger.end(frame.leave.run)
            case "revoked":
                self._mailbox.revoked = frozenset(frame.revoked.keys)
            case "part":
                part, worker = frame.part, self._workers.get(frame.part.run)
                if worker is None or worker.join.attempt != part.attempt:
                    raise ProtocolError("a request for a run that was not joined")
                packet = assembler.add(part)
                if packet and part.peer:
                    worker.keep_envelope(part.peer, packet.data)
                elif packet:
                    worker.ask(part.step, packet)

    def _welcomed(self, welcome: Welcome) -> None:
        config, ledger = self._config, self._agent.ledger
        software = Software(welcome.version, welcome.protocol)
        self._mismatch = software.mismatch("the coordinator", f"site {config.name}")
        if self._mismatch:
            self._report(self._mismatch)
            return
        self._trouble = "none"
        self._mailbox.revoked = frozenset(welcome.revoked)
        ledger.hear(welcome.ledger_head)
        self._ledger_fault()
        self._health.set(True)
        log.info("connected", extra={"coordinator": config.coordinator, "version": software.name})
        for run in self._workers.keys() - set(welcome.runs):
            self._forget(run)
        ledger.end_all_but(welcome.runs)

    def _turn_down(self, frame: ToAgent) -> None:
        """Answer a request, unread, with the mismatch: only so does its operator learn of it."""
        if frame.HasField("part") and not frame.part.more and self._outbox:
            refusal, asked = encode(Refusal(Cause.INPUT, self._mismatch)).packet, frame.part
            reply = parts.split(refusal, asked.run, asked.attempt, asked.step)
            self._outbox.put([FromAgent(part=part) for part in reply])

    def _join(self, join: Join) -> None:
        if worker := self._workers.get(join.run):
            if worker.join.attempt == join.attempt:
                return
            worker.stop()
        elif len(self._workers) >= _MOST_WORKERS:
            raise ProtocolError(f"more than {_MOST_WORKERS} runs at once")
        elif self._is_idle() and self._table.is_replaced():
            # The coordinator waits for the restart, and the run then reads the new table.
            raise RunError(
                f"{self._config.data} has been replaced, and its mount still holds the old file. "
                "The agent stops, so that its container starts again with the new one."
            )
        self._workers[join.run] = Worker(self._agent, self._config, join, self._send)
        log.info("run joined", extra={"run": join.run, "attempt": join.attempt})

    def _is_idle(self) -> bool:
        """A proposal may wait for days, and holds no table."""
        return all(worker.session.has_proposal for worker in self._workers.values())

    def _forget(self, run: str) -> None:
        if worker := self._workers.pop(run, None):
            worker.stop()
            self._agent.ledger.suspend(run)
            log.info("run ended", extra={"run": run})

    def _send(self, message: list[Part]) -> None:
        self._send_frames([FromAgent(part=part) for part in message])

    def _send_frames(self, frames: list[FromAgent]) -> None:
        # With no link they are dropped: the coordinator asks again once there is one.
        if not (outbox := self._outbox):
            return
        with suppress(LedgerError):  # the coordinator keeps the head that it knows
            if self._agent.ledger.is_paused():
                self._hang_up()
                return
            frames[-1].ledger_head = self._agent.ledger.head()
        outbox.put(frames)

    def _fault(self) -> str:
        if fault := self._ledger_fault():
            return fault
        return "" if self._trouble in ("", "none") else f"not connected: {self._trouble}"

    def _ledger_fault(self) -> str:
        fault = ""
        try:
            self._agent.ledger.check()
        except LedgerError as error:
            fault = str(error)
        if fault and fault != self._logged_fault:
            log.error("ledger fault", extra={"detail": fault})
        self._logged_fault = fault
        return fault
