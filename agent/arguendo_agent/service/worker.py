"""The thread that takes one run's steps, away from the threads that serve the network."""

import logging
import queue
import threading
from collections.abc import Callable
from dataclasses import replace

from arguendo_agent.admission import Agent
from arguendo_agent.disclosure.refusals import refusal_for
from arguendo_agent.service.courier import Courier
from arguendo_agent.service.relay import Relay, sealed_letter
from arguendo_agent.session import Session
from arguendo_core.errors import ArguendoError, DataError
from arguendo_core.host.interrupt import interrupt
from arguendo_core.net import parts
from arguendo_core.net.settings import LinkSettings
from arguendo_core.settings.spec import COORDINATOR
from arguendo_core.wire.codec import Packet
from arguendo_core.wire.v1.transport_pb2 import Join, Part

log = logging.getLogger("arguendo.agent")

Envelopes = dict[str, bytes]


class Worker:
    def __init__(
        self,
        agent: Agent,
        settings: LinkSettings,
        join: Join,
        send: Callable[[list[Part]], None],
    ) -> None:
        self.join = join
        # The coordinator's list counts only as far as the site's own policy allows.
        relays = agent.policy.relay and agent.name in join.relaying
        relayed = frozenset(join.relaying if relays else ()) - {agent.name}
        self._agent = replace(agent, relayed=relayed)
        self.session = Session(self._agent, join.run)
        self._relay = Relay(agent.name, ())  # until the first step says who the peers are
        self._envelopes: Envelopes = {}
        self._send = send
        self._stopped = threading.Event()
        self._courier = Courier(agent.name, settings, join, self._stopped)
        self._requests: queue.SimpleQueue[tuple[int, Packet, Envelopes] | None] = (
            queue.SimpleQueue()
        )
        self._answered: tuple[int, list[Part]] | None = None
        self._thread = threading.Thread(target=self._work, name=f"run {join.run}", daemon=True)
        self._thread.start()

    def keep_envelope(self, sender: str, envelope: bytes) -> None:
        """For the request that follows."""
        if sender in self._agent.relayed:
            self._envelopes[sender] = envelope

    def ask(self, step: int, request: Packet) -> None:
        envelopes, self._envelopes = self._envelopes, {}
        self._requests.put((step, request, envelopes))

    def stop(self) -> None:
        self._stopped.set()
        self.session.close()
        self._requests.put(None)
        self._courier.close()
        interrupt(self._thread)

    def _work(self) -> None:
        while (item := self._requests.get()) is not None and not self._stopped.is_set():
            step, request, envelopes = item
            if self._answered and self._answered[0] == step:
                # Only the reply was lost. The peers have the mail, and may have moved on.
                self.session.gate.retransmitted_bytes += sum(len(p.data) for p in self._answered[1])
            elif reply := self._take(step, request, envelopes):
                self._answered = step, reply
            else:
                return
            self._send(self._answered[1])

    def _take(self, step: int, request: Packet, envelopes: Envelopes) -> list[Part] | None:
        """What to send the coordinator. None if the run ended first."""
        session, place = self.session, (self.join.run, self.join.attempt, step)
        try:
            for sender, packet in self._relay.open(step - 1, envelopes).items():
                session.deliver(sender, step - 1, packet)
            mail = dict(session.handle(step, request))
            reply = mail.pop(COORDINATOR)
            if step == 0:
                self._relay = Relay(self._agent.name, self._relayed_peers())
            sealed = self._relay.seal(step, mail, session.pairwise)
            direct = {peer: packet for peer, packet in mail.items() if peer not in sealed}
            if self._agent.proves_recipients:
                for peer, packet in direct.items():
                    secret = session.pairwise[peer]
                    direct[peer] = sealed_letter(packet, secret, self._agent.name, step)
            session.gate.retransmitted_bytes += self._courier.deliver(step, direct)
        # Whatever went wrong, the run ends and the agent lives on. A plug-in's `sys.exit` and a
        # compiled library's panic are no `Exception`, and would leave the step unanswered.
        except BaseException as error:
            if self._stopped.is_set():
                return None
            context = {"run": self.join.run, "step": step}
            if isinstance(error, ArguendoError):
                event = "data refused" if isinstance(error, DataError) else "step refused"
                log.error(event, extra={**context, "detail": str(error)})
            else:
                log.exception("step failed", extra=context)
            return parts.split(session.refuse(step, refusal_for(error)), *place)
        return parts.split_envelopes(sealed, *place) + parts.split(reply, *place)

    def _relayed_peers(self) -> list[str]:
        """Those with which this site may have mail to exchange, either way."""
        spec = self.session.spec
        recipients = spec.recipients_of(self._agent.name) if spec else ()
        return [s for s in self._agent.relayed if s in recipients or self.session.hears_from(s)]
