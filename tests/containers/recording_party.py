"""The `arguendo` command, but it writes what it is sent to /tmp/seen, from inside TLS.

The coordinator writes every frame of its agents' links, both ways. An agent writes its peers' mail.
"""

from pathlib import Path

from arguendo.cli import main
from arguendo_agent.session import Session
from arguendo_coordinator.service.dispatch import Dispatch

attend, deliver = Dispatch.Attend, Session.deliver


def record(data):
    with Path("/tmp/seen").open("ab") as file:
        file.write(data)


def recorded(frames):
    for frame in frames:
        record(frame.SerializeToString())
        yield frame


def record_then_deliver(session, sender, step, packet):
    record(packet.data)
    deliver(session, sender, step, packet)


if __name__ == "__main__":
    Dispatch.Attend = lambda self, frames, call: recorded(attend(self, recorded(frames), call))
    Session.deliver = record_then_deliver
    main()
