"""Takes one step's mail to the peers."""

import threading
import time
from collections.abc import Mapping
from typing import Any

import grpc

from arguendo_core.errors import RunError, StateLostError
from arguendo_core.net import links, parts
from arguendo_core.net.identity import Identity
from arguendo_core.net.settings import LinkSettings
from arguendo_core.wire.codec import Packet
from arguendo_core.wire.v1.transport_pb2 import Join, Letter
from arguendo_core.wire.v1.transport_pb2_grpc import MailboxStub

_PASSING = {
    grpc.StatusCode.UNAVAILABLE,
    grpc.StatusCode.DEADLINE_EXCEEDED,
    grpc.StatusCode.CANCELLED,
    grpc.StatusCode.RESOURCE_EXHAUSTED,
    grpc.StatusCode.UNAUTHENTICATED,  # a fresh channel shows a certificate that was renewed
}


class Courier:
    def __init__(
        self, sender: str, settings: LinkSettings, join: Join, stopped: threading.Event
    ) -> None:
        self._sender, self._settings, self._join, self._stopped = sender, settings, join, stopped
        self._channels: dict[str, tuple[grpc.Channel, MailboxStub]] = {}
        self._lock = threading.Lock()

    def deliver(self, step: int, mail: Mapping[str, Packet]) -> int:
        """Returns once every peer has its message, with the bytes that had to be sent again."""
        give_up = time.monotonic() + self._join.patience_seconds
        waiting, repeated = dict(mail), 0
        while True:
            calls = {peer: self._call(peer, step, packet) for peer, packet in waiting.items()}
            waiting = {p: mail[p] for p, call in calls.items() if not self._arrived(p, call)}
            if not waiting or self._stopped.wait(0.2):
                return repeated
            if time.monotonic() > give_up:
                peer = min(waiting)
                address, identity = self._join.addresses[peer], Identity("site", peer)
                raise RunError(links.why_unreachable(self._settings, address, identity))
            repeated += sum(len(packet.data) for packet in waiting.values())
            self.close()  # a fresh channel looks the peer's name up again

    def close(self) -> None:
        with self._lock:
            channels, self._channels = self._channels, {}
        for channel, _ in channels.values():
            channel.close()

    def _call(self, peer: str, step: int, packet: Packet) -> Any:
        join = self._join
        with self._lock:
            if self._stopped.is_set():
                raise StateLostError("the run has ended")
            if peer not in self._channels:
                if not join.addresses.get(peer):
                    raise RunError(f"site {peer} listens on no port")
                channel = links.dial(self._settings, join.addresses[peer], Identity("site", peer))
                self._channels[peer] = channel, MailboxStub(channel)
            pieces = parts.split(packet, join.run, join.attempt, step)
            letters = (Letter(sender=self._sender, part=part) for part in pieces)
            timeout = join.patience_seconds + len(packet.data) / links.SLOWEST_BYTES_PER_SECOND
            return self._channels[peer][1].Deliver.future(letters, timeout=timeout)

    @staticmethod
    def _arrived(peer: str, call: Any) -> bool:
        code = call.code()
        if code is grpc.StatusCode.NOT_FOUND:
            raise StateLostError(f"site {peer} no longer holds the run")
        if code is not grpc.StatusCode.OK and code not in _PASSING:
            raise RunError(f"site {peer} refused a message: {call.details()[:200]}")
        return code is grpc.StatusCode.OK
