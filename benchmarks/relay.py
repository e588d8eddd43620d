"""A cluster each of whose agents' links passes through a relay on loopback that delays it."""

import queue
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import BaseModel

from arguendo.launch.cluster import Cluster
from arguendo_agent.service.config import AgentConfig
from arguendo_core.net.identity import Identity
from arguendo_core.net.settings import split_address


def _carry(source: socket.socket, sink: socket.socket, delay: float) -> None:
    """Reading goes on while bytes wait, so the delay puts no limit on the bandwidth."""
    waiting: queue.SimpleQueue[tuple[float, bytes] | None] = queue.SimpleQueue()

    def read() -> None:
        with suppress(OSError):
            while data := source.recv(2**16):
                waiting.put((time.monotonic() + delay, data))
        waiting.put(None)

    def write() -> None:
        with suppress(OSError):
            for due, data in iter(waiting.get, None):
                time.sleep(max(0, due - time.monotonic()))
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    for work in (read, write):
        threading.Thread(target=work, daemon=True).start()


class _DelayedCluster(Cluster):
    def __init__(self, folder: Path, stack: ExitStack, round_trip: float) -> None:
        super().__init__(folder, stack)
        self._delay = round_trip / 2

    def _spawn(self, who: Identity, config: BaseModel) -> None:
        if isinstance(config, AgentConfig):
            coordinator = config.coordinator
            relayed = {"coordinator": self._relay(lambda: coordinator)}
            if config.listen:
                relayed["advertise"] = self._relay(
                    lambda: self._await(who, "listening", 60)["address"]
                )
            config = config.model_copy(update=relayed)
        super()._spawn(who, config)

    def _relay(self, target: Callable[[], str]) -> str:
        listener = self._stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        self._stack.callback(listener.shutdown, socket.SHUT_RDWR)  # which ends `accept`

        def accept() -> None:
            with suppress(OSError):
                while True:
                    caller = self._stack.enter_context(listener.accept()[0])
                    callee = socket.create_connection(split_address(target()))
                    self._stack.enter_context(callee)
                    _carry(caller, callee, self._delay)
                    _carry(callee, caller, self._delay)

        threading.Thread(target=accept, daemon=True).start()
        return f"127.0.0.1:{listener.getsockname()[1]}"


@contextmanager
def delayed_cluster(round_trip: float) -> Iterator[Cluster]:
    with ExitStack() as stack:
        folder = stack.enter_context(TemporaryDirectory(prefix="arguendo-"))
        yield _DelayedCluster(Path(folder), stack, round_trip)
