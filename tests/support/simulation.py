"""One run under seeded faults, on a simulated network with a simulated clock.

The coordinator's scheduler, store and exchanges are the real ones, and so are each agent's
service, workers, mailbox, sessions and ledger, on real files. Only gRPC, threads and time are
replaced: wherever a party would wait, the world takes one step that the seed chooses.
"""

import hashlib
import queue
import random
from collections import deque
from contextlib import ExitStack, nullcontext, suppress
from dataclasses import dataclass, replace
from types import SimpleNamespace
from unittest import mock

import grpc

from arguendo_agent.service import worker
from arguendo_agent.service.config import AgentConfig
from arguendo_agent.service.process import AgentService
from arguendo_coordinator.service import connections
from arguendo_coordinator.service.config import CoordinatorConfig
from arguendo_coordinator.service.connections import Connection, Connections
from arguendo_coordinator.service.scheduler import Runs
from arguendo_coordinator.service.store import Store, StoreError
from arguendo_core.errors import RunError, StateLostError
from arguendo_core.host import database, state
from arguendo_core.net import parts
from arguendo_core.net.protocol import PROTOCOL
from arguendo_core.wire.v1.transport_pb2 import Hello, Letter, ToAgent, Welcome
from support.state import full_disks

RUN, COORDINATOR = "simulated-run", "coordinator"
SITE_TIMEOUT_SECONDS = 5
# Most faults pass well within the timeout, and some outlast every party's patience.
FAULT_SECONDS = (0, 0, 0, 0.01, 0.1, 0.3, 1, 1, 3, 20)
_MAX_TICKS = 200_000


@dataclass(frozen=True)
class Fault:
    tick: int
    kind: str
    party: str
    seconds: float


def schedule(seed, sites, ticks):
    """One to four faults, anywhere in a run that takes this many ticks undisturbed."""
    rng = random.Random(seed)
    kinds = {"crash": 6, "crash after commit": 4, "cut": 4, "delay": 3, "full disk": 2, "cancel": 1}
    return [
        Fault(rng.randrange(ticks), kind, rng.choice([*sites, COORDINATOR]), seconds)
        for kind in rng.choices(list(kinds), list(kinds.values()), k=rng.randint(1, 4))
        for seconds in [rng.choice(FAULT_SECONDS)]
    ]


class _Killed(BaseException):
    pass


class _Drained(queue.SimpleQueue):
    """A worker's loop ends, for now, when it has nothing left to do."""

    def get(self):
        return None if self.empty() else super().get()


class _Waiting(nullcontext):
    """The coordinator's condition variable."""

    def __init__(self, world):
        super().__init__()
        self._world, self._notified = world, False

    def notify_all(self):
        self._notified = True

    def wait(self, seconds):
        world, self._notified = self._world, False
        until = world.now + seconds
        while not self._notified and world.now < until:
            world.tick()
            if world.runs is None:
                raise _Killed


class _Scheduler(Runs):
    def _start(self, active):
        self.started = active


class _Refused(Exception):
    pass


class _Call:
    """What a mailbox asks of gRPC."""

    def peer(self):
        return "a peer"

    def auth_context(self):
        return {}

    def abort(self, code, reason):
        raise _Refused(code, reason)


class _Courier:
    def __init__(self, world, sender, join, stopped):
        self._world, self._site = world, world.sites[sender]
        self._join, self._stopped = join, stopped

    def deliver(self, step, mail):
        world, give_up = self._world, self._world.now + self._join.patience_seconds
        for peer in world.rng.sample(sorted(mail), len(mail)):
            if world.rng.random() < 0.5:
                self._site.die_if_doomed()
            while not self._stopped.is_set() and not world.sites[peer].is_reachable():
                if world.now > give_up:
                    raise RunError(f"cannot reach site {peer}")
                world.tick()
            for _ in range(0 if self._stopped.is_set() else world.copies()):
                self._post(peer, step, mail[peer])
        self._site.die_if_doomed()
        return 0

    def _post(self, peer, step, packet):
        self._site.note(step, peer, packet)
        pieces = parts.split(packet, self._join.run, self._join.attempt, step)
        letters = (Letter(sender=self._site.name, part=part) for part in pieces)
        try:
            self._world.sites[peer].service._mailbox.Deliver(letters, _Call())
        except _Refused as refusal:
            if refusal.args[0] is grpc.StatusCode.NOT_FOUND:
                raise StateLostError(f"site {peer} no longer holds the run") from None
            raise RunError(f"site {peer} refused a message: {refusal.args[1]}") from None

    def close(self):
        pass


class _Site:
    def __init__(self, world, name, data, policy):
        self.world, self.name, self._data = world, name, data
        self.config = AgentConfig(
            name=name,
            data={"path": "unread"},
            state=world.folder / name,
            policy=policy,
            insecure_plaintext=True,
        )
        self.service = self.link = self.doom = None
        self.starts_at = self.dials_at = self.stalled_until = self.left_at = self.starts = 0
        self.busy = False
        # Everything that the site put on the network.
        self.sent = set()

    def note(self, step, recipient, packet):
        self.sent.add((step, recipient, packet.kind, hashlib.sha256(packet.data).hexdigest()))

    def is_reachable(self):
        return self.service is not None and self.world.now >= self.dials_at

    def is_settled(self):
        """A site that is stalled has no action due, but may have a Welcome still to read."""
        return self.link and self.world.now >= self.stalled_until and not self.actions()

    def actions(self):
        now = self.world.now
        if self.service is None:
            return [self.start] if now >= self.starts_at and not self.busy else []
        workers = self.service._workers.values()
        due = [self.work] * (not self.busy and any(not w._requests.empty() for w in workers))
        if self.link is None:
            due += [self.give_up] * any(
                now - self.left_at > w.join.patience_seconds for w in workers
            )
            return due + [self.dial] * (self.world.runs is not None and now >= self.dials_at)
        if now >= self.stalled_until:
            due += [self.receive] * bool(self.down or not self.link.outbox.empty())
            due += [self.reply] * (not self.service._outbox.empty())
        return due

    def start(self):
        self.starts += 1
        self.service = service = AgentService(self.config)
        service._agent = replace(service._agent, open_data=lambda _: self._data, takes_mail=True)

    def crash(self, seconds):
        self.cut(0)
        self.starts_at, self.doom = self.world.now + seconds, None
        service, self.service = self.service, None
        if service is not None:
            for running in service._workers.values():
                running.stop()
            service._held.close()

    def die_if_doomed(self):
        if self.doom is not None:
            self.crash(self.doom)
            raise _Killed

    def dial(self):
        runs = self.world.runs
        hello = Hello(
            site=self.name, instance=str(self.starts), address="peer:1", protocol=PROTOCOL
        )
        hello.relays = self.config.policy.relay
        self.link, self.down = Connection(hello), deque()
        self.service._outbox = queue.SimpleQueue()
        head = runs.ledger_heads.get(self.name, "")
        welcome = Welcome(runs=runs.active_for(self.name), ledger_head=head, protocol=PROTOCOL)
        self.link.outbox.put([ToAgent(welcome=welcome)])
        self.world.agents.connect(self.link)

    def cut(self, seconds):
        """What was on its way, in either direction, is lost."""
        self.dials_at = max(self.dials_at, self.world.now + seconds)
        if self.link is not None:
            self.world.agents.disconnect(self.link)
            self.link = self.service._outbox = None
            self.left_at = self.world.now

    def give_up(self):
        self.service._forget(RUN)

    def receive(self):
        if not self.down:
            self.down += [f for f in self.link.outbox.get() for _ in range(self.world.copies())]
        self.service._receive(self.down.popleft(), parts.Assembler())

    def work(self):
        self.busy = True
        self.service._workers[RUN]._work()
        self.busy = False

    def reply(self):
        *envelopes, frame = message = self.service._outbox.get()
        for part in (envelope.part for envelope in envelopes):
            self.world.agents.keep_envelope(self.name, part, parts.Assembler().add(part))
        packet = parts.Assembler().add(frame.part)
        self.note(frame.part.step, COORDINATOR, packet)
        if frame.ledger_head:
            self.world.runs.ledger_heads[self.name] = frame.ledger_head
        self.world.agents.reply(self.name, frame.part, packet)
        if self.world.copies() > 1:  # the copy comes after whatever is behind it
            self.service._outbox.put(message)


class World:
    """`folder` holds a state folder for each site, by its name."""

    def __init__(self, folder, data, policy, seed=0, faults=()):
        self.folder, self.rng, self.faults = folder, random.Random(seed), list(faults)
        self.now = self.ticks = self.starts_at = 0
        self.sites = {name: _Site(self, name, rows, policy) for name, rows in data.items()}
        self.runs = self.agents = self.store = None
        # Each end that an operator was told of.
        self.reported = []
        self._duplicates = 0.1 if faults else 0
        self._room_at = {}

    def copies(self):
        return 1 + (self.rng.random() < self._duplicates)

    def play(self, spec):
        """Run to the end, restart everything, and let it settle. Gives the run and its files."""
        with ExitStack() as stack:
            self._replace_the_machine(stack)
            self._start_coordinator()
            self.runs.submit(RUN, spec)
            while not self.reported:
                self._advance()
            self._strike(Fault(0, "crash", COORDINATOR, 0))
            self.faults.clear()
            while self.runs is None or not all(site.is_settled() for site in self.sites.values()):
                self._advance()
            self._full.clear()
            for site in self.sites.values():
                assert not site.service._ledger_fault()
            run = self.runs.get(RUN)
            return run, self.store.files(RUN)

    def _replace_the_machine(self, stack):
        def unsynced(db):
            db.execute("PRAGMA synchronous = OFF")
            db.execute("PRAGMA journal_mode = MEMORY")

        def courier(sender, settings, join, stopped, *_):
            return _Courier(self, sender, join, stopped)

        threads = SimpleNamespace(**vars(worker.threading) | {"Thread": lambda **_: _NO_THREAD})
        for module, name, stand_in in [
            (database, "make_durable", unsynced),
            (state, "check_room", lambda _: None),
            (connections, "time", SimpleNamespace(monotonic=lambda: self.now)),
            (worker, "threading", threads),
            (worker, "queue", SimpleNamespace(SimpleQueue=_Drained)),
            (worker, "interrupt", lambda _: None),
            (worker, "Courier", courier),
        ]:
            stack.enter_context(mock.patch.object(module, name, stand_in))
        self._full = stack.enter_context(full_disks())
        stack.callback(self._strike, Fault(0, "crash", COORDINATOR, 0))
        for site in self.sites.values():
            stack.callback(site.crash, 0)

    def _advance(self):
        if self.runs is None and self.now >= self.starts_at:
            self._start_coordinator()
        if active := self.runs and vars(self.runs).pop("started", None):
            with suppress(_Killed):
                self.runs._drive(active)
        else:
            self.tick()
        self._ask(lambda: self.runs.get(RUN))

    def _ask(self, call):
        with suppress(StoreError):
            if self.runs is not None and (run := call()).state != "running":
                self.reported.append(run)

    def _start_coordinator(self):
        config = CoordinatorConfig(
            state=self.folder / COORDINATOR,
            site_timeout_seconds=SITE_TIMEOUT_SECONDS,
            keepalive_seconds=1,
        )
        self.store, self.agents = Store(config.state), Connections()
        self.agents.changed = _Waiting(self)
        self.runs = _Scheduler(config, self.store, self.agents)
        self.runs.resume()

    def tick(self):
        self.ticks += 1
        assert self.ticks < _MAX_TICKS, "the run neither ends nor fails"
        for fault in self.faults:
            if fault.tick + 1 == self.ticks:
                self._strike(fault)
        self._full.clear()
        self._full.update(folder for folder, time in self._room_at.items() if self.now <= time)
        actions = [action for site in self.sites.values() for action in site.actions()]
        self.now += 0.001 if actions else 0.1
        if actions:
            self.rng.choice(actions)()

    def _strike(self, fault):
        until, site = self.now + fault.seconds, self.sites.get(fault.party)
        if fault.kind == "cancel":
            self._ask(lambda: self.runs.cancel(RUN))
        elif fault.kind == "full disk":
            self._room_at[self.folder / fault.party] = until + 0.01
        elif fault.kind.startswith("crash") and site is None:
            self.starts_at = until
            if self.runs is not None:
                for each in self.sites.values():
                    each.cut(0)
                self.runs = None
                self.store.close()
        else:
            for each in [site] if site else self.sites.values():
                if fault.kind == "crash":
                    each.crash(fault.seconds)
                elif fault.kind == "crash after commit":
                    each.doom = fault.seconds
                elif fault.kind == "cut":
                    each.cut(fault.seconds)
                else:
                    each.stalled_until = until


_NO_THREAD = SimpleNamespace(start=lambda: None)
