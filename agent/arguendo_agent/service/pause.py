"""What an agent does about a pause. The ledger itself keeps any message from leaving."""

import math
import time
from contextlib import suppress
from pathlib import Path

import grpc

from arguendo_agent.disclosure.ledger import FILE_NAME, Ledger
from arguendo_agent.service.config import AgentConfig
from arguendo_core.errors import InputError, LedgerError
from arguendo_core.host.state import stamp_of
from arguendo_core.net import links
from arguendo_core.net.identity import THE_COORDINATOR
from arguendo_core.wire.v1.transport_pb2 import FromAgent, Hello
from arguendo_core.wire.v1.transport_pb2_grpc import DispatchStub

_CALL_SECONDS = _RETRY_SECONDS = 5


class PauseSwitch:
    """Asks the ledger when its file has changed, and seldom else: a damaged one is slow to ask."""

    def __init__(self, ledger: Ledger, state: Path) -> None:
        self._ledger, self._file = ledger, state / FILE_NAME
        self._seen: tuple[tuple[int, ...] | None, bool] = None, False
        self._retry_at = math.inf

    def is_on(self) -> bool:
        stamp, (before, paused) = stamp_of(self._file), self._seen
        if stamp != before or time.monotonic() > self._retry_at:
            try:
                paused, self._retry_at = self._ledger.is_paused(), math.inf
            except LedgerError:
                self._retry_at = time.monotonic() + _RETRY_SECONDS
            self._seen = stamp, paused
        return paused


def announce(config: AgentConfig, hello: Hello) -> None:
    """Tell the coordinator why the site is away. Nothing that it answers is acted on."""
    frame = FromAgent(hello=hello)
    frame.hello.paused = True
    with (
        suppress(grpc.RpcError, InputError),
        links.dial(config, config.coordinator, THE_COORDINATOR) as channel,
    ):
        next(DispatchStub(channel).Attend(iter([frame]), timeout=_CALL_SECONDS), None)
