"""One attempt at one run, at one site: numbered steps that a replay repeats exactly."""

import logging
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from arguendo_agent import studies
from arguendo_agent.admission import Agent
from arguendo_agent.disclosure.gate import Gate
from arguendo_agent.disclosure.ledger import PausedError
from arguendo_agent.disclosure.refusals import refusal_for
from arguendo_agent.dry_run import quote
from arguendo_agent.participant import Participant
from arguendo_agent.roles.base import Step, out_of_turn
from arguendo_core.errors import LedgerError, ProtocolError, StateLostError
from arguendo_core.host.interrupt import interruptible
from arguendo_core.messages import Message
from arguendo_core.messages.batch import Batch
from arguendo_core.messages.dry_run import DryRun
from arguendo_core.messages.session import Account, Begin, Open, Refusal
from arguendo_core.messages.study import ProposePlan, QuotePlan
from arguendo_core.messages.survey import Survey
from arguendo_core.messages.validation import BeginFold
from arguendo_core.messages.wild_rows import LeaveOut
from arguendo_core.settings.spec import COORDINATOR, RunSpec
from arguendo_core.wire.codec import Packet, decode, encode

log = logging.getLogger("arguendo.agent")

# Never part of a batch: the gate judges that as a whole, by the rows that count at its end.
_ALONE = (Batch, Account, BeginFold, LeaveOut)


class _Door:
    """Once it is closed, a step under way can neither reserve the budget nor spend it."""

    def __init__(self) -> None:
        self._closed, self._lock = False, threading.Lock()

    def close(self) -> None:
        with self._lock:
            self._closed = True

    @contextmanager
    def while_open(self) -> Iterator[None]:
        with self._lock:
            if self._closed:
                raise StateLostError("the run has ended")
            yield


class Session:
    """Keeps a run's steps and mail in order, and passes every reply through the gate.

    Rows received from peers live in this object alone, and go when it does.
    """

    def __init__(self, agent: Agent, run: str) -> None:
        self.gate = Gate(run, agent.policy, agent.ledger, agent.proves_recipients)
        # Then this is no run, but a study that has been put to the site.
        self.has_proposal = False
        self._door = _Door()
        self._participant = Participant(agent, run, self.gate, self._door.while_open)
        self._agent, self._name, self._run = agent, agent.name, run
        self._cpu_seconds = 0.0
        self._mail_cpu_seconds = 0.0  # apart, because mail arrives on other threads
        self._step = self._finished = -1
        self._mail: dict[tuple[int, str], tuple[Packet, Message]] = {}
        self._mail_lock = threading.Lock()

    @property
    def spec(self) -> RunSpec | None:
        return self._participant.spec

    @property
    def pairwise(self) -> Mapping[str, bytes]:
        """The secret that this site shares with each other one. Empty until they are agreed."""
        held = self.gate.exit.holdings
        return held.keys.pairwise if held and held.keys else {}

    def close(self) -> None:
        self._door.close()

    def handle(self, step: int, request: Packet) -> dict[str, Packet]:
        """Take the next step, and give what to send, by recipient."""
        # A step that was refused may be half done, so none may follow it.
        if step != self._step + 1 or self._finished != self._step:
            raise StateLostError("it does not hold the run's last step")
        with self._mail_lock:
            self._step = step
            arrived = sorted(key for key in self._mail if key[0] < step)
            inbox = {key[1]: self._mail.pop(key)[1] for key in arrived}
        if self.gate.warrant:  # or a refusal could still tell of a row, after a withdrawal
            self._agent.ledger.check_warrant(self._run, self.gate.warrant)
        started, role = time.thread_time(), self._participant.role
        instruction = decode(request, role.site.schema if role else None)
        if step == 0 and (answer := self._ahead(instruction)):  # unfinished, so no step follows
            with self._door.while_open():
                return self.gate.release(step, {COORDINATOR: answer})
        if isinstance(instruction, Batch):
            packets = self._answer_each(step, instruction)
        else:
            result = self._act(step, instruction, request, inbox)
            with self._door.while_open():
                packets = self.gate.release(step, {**result.mail, COORDINATOR: result.reply})
        if not isinstance(instruction, Open | Survey | Begin):
            self._cpu_seconds += time.thread_time() - started
        # No step follows one that is not in the ledger: a replay could ask something else there.
        if not isinstance(instruction, Account):
            self._finished = step
        return packets

    def _ahead(self, instruction: Message) -> Message | None:
        """The answer to a question about runs that have not begun."""
        match instruction:
            case DryRun():
                return quote(self._agent, self._run, instruction.spec)
            case QuotePlan():
                return studies.quote_plan(self._agent, self._run, instruction.plan)
            case ProposePlan():
                self.has_proposal = True
                return studies.consent(self._agent, self._run, instruction, self._door.while_open)
        return None

    def _act(
        self, step: int, instruction: Message, request: Packet, inbox: dict[str, Message]
    ) -> Step:
        self.gate.exit.hear(step, instruction, request.data, common=not self._has_learner)
        with interruptible(
            not isinstance(instruction, Open | Survey | Begin | Account)
        ):  # the ledger
            seconds = self._cpu_seconds + self._mail_cpu_seconds
            return self._participant.act(instruction, inbox, seconds)

    @property
    def _has_learner(self) -> bool:
        """Only such strategies have mail, and may put different questions to different sites."""
        role = self._participant.role
        return role is not None and role.site.spec.traits.uses_learner

    def _answer_each(self, step: int, batch: Batch) -> dict[str, Packet]:
        """Each part passes the exit by itself. They leave together, or not at all."""
        role = self._participant.role
        if role is None or self._has_learner or len(batch.parts) < 2:
            raise out_of_turn(batch)
        cleared = []
        for part in batch.parts:
            question = decode(part, role.site.schema)
            if isinstance(question, _ALONE):
                raise out_of_turn(question)
            reply = self._act(step, question, part, {}).reply
            with self._door.while_open():
                cleared.append(self.gate.clear(reply))
        with self._door.while_open():
            return self.gate.send(step, {COORDINATOR: cleared})

    def refuse(self, step: int, refusal: Refusal) -> Packet:
        try:
            return self.gate.release(step, {COORDINATOR: refusal})[COORDINATOR]
        except (LedgerError, PausedError) as error:
            if isinstance(error, LedgerError):
                log.error("ledger fault", extra={"run": self._run, "detail": str(error)})
            return encode(refusal_for(error)).packet  # fixed words, and so safe to send unrecorded

    def hears_from(self, sender: str) -> bool:
        spec = self.spec
        return bool(spec and sender in spec.sites and self._name in spec.recipients_of(sender))

    def deliver(self, sender: str, step: int, packet: Packet) -> None:
        """Keep a peer's message for the next step. A repeat changes nothing."""
        role = self._participant.role
        if role is None or not self.hears_from(sender):
            raise ProtocolError("the sender is not in this debate")
        started = time.thread_time()
        message = decode(packet, role.site.schema, role.mail_kinds)
        with self._mail_lock:
            self._mail_cpu_seconds += time.thread_time() - started
            # The sender may have begun the step that we are about to be asked for.
            if step not in (self._step, self._step + 1):
                raise ProtocolError(f"a {packet.kind} out of turn")
            if self._mail.setdefault((step, sender), (packet, message))[0] != packet:
                raise ProtocolError("a second message for one step")
