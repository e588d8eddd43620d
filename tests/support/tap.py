"""A TCP relay on loopback that records plaintext gRPC traffic, and can cut it.

It takes HTTP/2 apart itself, so its count owes nothing to the code under test.
"""

import socket
import threading
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass

from arguendo_core.wire.codec import Packet
from arguendo_core.wire.v1.transport_pb2 import FromAgent, Letter, ToAgent

_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"


class Relay:
    """Passes connections on to `target`, a HOST:PORT that may be set later."""

    def __init__(self, target=None):
        self.target = target
        self.recordings = []  # for each connection: what the caller sent, and what it received
        self.on_data = lambda data: None
        self._sockets = []
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        """Drop every open connection. New ones are still taken."""
        sockets, self._sockets = self._sockets, []
        for end in sockets:
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
            end.close()

    def close(self):
        self._sockets.append(self._listener)
        self.cut()

    def admit(self, caller):
        return True

    def _accept(self):
        with suppress(OSError):
            while True:
                caller, _ = self._listener.accept()
                if not self.admit(caller):
                    caller.close()
                    continue
                try:
                    host, _, port = self.target.rpartition(":")
                    callee = socket.create_connection((host, int(port)))
                except OSError:
                    caller.close()
                    continue
                self._sockets += [caller, callee]
                sent, received = bytearray(), bytearray()
                self.recordings.append((sent, received))
                for ends in ((caller, callee, sent), (callee, caller, received)):
                    ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._pump, args=ends, daemon=True).start()

    def _pump(self, source, sink, recording):
        with suppress(OSError):
            while data := source.recv(2**16):
                recording += data
                self.on_data(data)
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)


def grpc_messages(recording):
    """The whole gRPC messages in one direction of an HTTP/2 connection."""
    data, streams, at = bytes(recording).removeprefix(_PREFACE), defaultdict(bytearray), 0
    while at + 9 <= len(data):
        length, kind = int.from_bytes(data[at : at + 3]), data[at + 3]
        if kind == 0:  # DATA
            streams[data[at + 5 : at + 9]] += data[at + 9 : at + 9 + length]
        at += 9 + length
    for stream in streams.values():
        at = 0
        while at + 5 <= len(stream):
            end = at + 5 + int.from_bytes(stream[at + 1 : at + 5])
            if end <= len(stream):
                yield bytes(stream[at + 5 : end])
            at = end


@dataclass(frozen=True)
class Seen:
    """One message on the wire. `arguendo_core.wire.codec.decode(seen.packet)` opens it."""

    sender: str
    recipient: str
    run: str
    step: int
    packet: Packet


def _whole(sender, recipient, parts):
    data = b""
    for part in parts:
        data += part.data
        if not part.more:
            yield Seen(sender, recipient, part.run, part.step, Packet(part.kind, data))
            data = b""


def on_uplink(relay, site):
    """What passed between a site and the coordinator."""
    for sent, received in relay.recordings:
        for frame, recording, ends in (
            (FromAgent, sent, (site, "coordinator")),
            (ToAgent, received, ("coordinator", site)),
        ):
            frames = map(frame.FromString, grpc_messages(recording))
            yield from _whole(*ends, (f.part for f in frames if f.HasField("part")))


def in_mailbox(relay, site):
    """What a site was sent by its peers."""
    for sent, _ in relay.recordings:
        if letters := [Letter.FromString(message) for message in grpc_messages(sent)]:
            yield from _whole(letters[0].sender, site, (letter.part for letter in letters))
