"""The thread that takes one run's steps, away from the threads that serve the network."""

import logging
import queue
import threading
from collections.abc import Callable

from arguendo_agent.service.courier import Courier
from arguendo_agent.session import Agent, Session, refusal_for
from arguendo_core.abilities import THIS_BUILD, Build
from arguendo_core.errors import ArguendoError, DataError
from arguendo_core.host.interrupt import interrupt
from arguendo_core.net import parts
from arguendo_core.net.settings import LinkSettings
from arguendo_core.settings.spec import COORDINATOR
from arguendo_core.wire.codec import Packet
from arguendo_core.wire.v1.transport_pb2 import Join, Part

log = logging.getLogger("arguendo.agent")


class Worker:
    def __init__(
        self,
        agent: Agent,
        settings: LinkSettings,
        join: Join,
        send: Callable[[list[Part]], None],
        coordinator: Build = THIS_BUILD,
    ) -> None:
        self.join = join
        self.session = Session(agent, join.run, coordinator)
        self._send = send
        self._stopped = threading.Event()
        self._courier = Courier(agent.name, settings, join, self._stopped)
        self._requests: queue.SimpleQueue[tuple[int, Packet] | None] = queue.SimpleQueue()
        self._answered: tuple[int, Packet] | None = None
        self._thread = threading.Thread(target=self._work, name=f"run {join.run}", daemon=True)
        self._thread.start()

    def ask(self, step: int, request: Packet) -> None:
        self._requests.put((step, request))

    def stop(self) -> None:
        self._stopped.set()
        self.session.close()
        self._requests.put(None)
        self._courier.close()
        interrupt(self._thread)

    def _work(self) -> None:
        while (item := self._requests.get()) is not None and not self._stopped.is_set():
            step, request = item
            if self._answered and self._answered[0] == step:
                # Only the reply was lost. The peers have the mail, and may have moved on.
                self.session.gate.retransmitted_bytes += len(self._answered[1].data)
            elif reply := self._take(step, request):
                self._answered = step, reply
            else:
                return
            self._send(parts.split(self._answered[1], self.join.run, self.join.attempt, step))

    def _take(self, step: int, request: Packet) -> Packet | None:
        """None if the run ended first."""
        try:
            mail = dict(self.session.handle(step, request))
            reply = mail.pop(COORDINATOR)
            self.session.gate.retransmitted_bytes += self._courier.deliver(step, mail)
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
            return self.session.refuse(step, refusal_for(error))
        return reply
