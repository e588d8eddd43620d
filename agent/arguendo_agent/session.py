"""One attempt at one run, at one site: numbered steps that a replay repeats exactly."""

import logging
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from arguendo_agent.admission import Agent, check_models, check_run, check_schema
from arguendo_agent.disclosure import budget
from arguendo_agent.disclosure.allowance import Allowance
from arguendo_agent.disclosure.derivation import derive, words
from arguendo_agent.disclosure.exit import Holdings
from arguendo_agent.disclosure.gate import Gate
from arguendo_agent.disclosure.keys import Keys
from arguendo_agent.disclosure.proposals import Proposals
from arguendo_agent.disclosure.refusals import refusal_for
from arguendo_agent.roles import make_role, reporting
from arguendo_agent.roles.base import Role, Site, Step, out_of_turn
from arguendo_agent.roles.inquiries import Inquiries, Inquiry
from arguendo_core import bits
from arguendo_core.data import declared
from arguendo_core.data.response import tabulated, with_outcome
from arguendo_core.data.schema import Kind
from arguendo_core.data.site_data import SiteData
from arguendo_core.data.table import Examples
from arguendo_core.errors import (
    LedgerError,
    ProtocolError,
    RunError,
    StateLostError,
)
from arguendo_core.host.interrupt import interruptible
from arguendo_core.messages import Message
from arguendo_core.messages.sealed import ListCategories
from arguendo_core.messages.session import (
    Account,
    Assess,
    Begin,
    Begun,
    Headcount,
    Open,
    Ready,
    Refusal,
    Spell,
    Tally,
    Usage,
)
from arguendo_core.messages.statistics import GroupSecret, Partners, Pooled, Protection
from arguendo_core.messages.validation import BeginFold
from arguendo_core.model.scoring import Scores
from arguendo_core.settings.spec import COORDINATOR, DEFAULT_DELTA, RunSpec
from arguendo_core.statistics.accounting import rho_for
from arguendo_core.statistics.statistic import Draft, OwnFigure
from arguendo_core.wire.codec import Packet, decode, encode

log = logging.getLogger("arguendo.agent")


class Session:
    """Rows received from peers live in this object alone, and go when it does."""

    def __init__(self, agent: Agent, run: str) -> None:
        self.gate = Gate(run, agent.policy, agent.ledger)
        self.spec: RunSpec | None = None
        self._agent, self._run = agent, run
        self._data: SiteData | None = None
        self._role: Role | None = None
        self._inquiries: Inquiries | None = None
        self._held_out: Examples | None = None
        self._unlabelled = 0
        self._cpu_seconds = 0.0
        self._mail_cpu_seconds = 0.0  # apart, because mail arrives on other threads
        self._step = self._finished = -1
        self._mail: dict[tuple[int, str], tuple[Packet, Message]] = {}
        self._mail_lock = threading.Lock()
        self._closed = False
        self._closing = threading.Lock()

    @property
    def pairwise(self) -> Mapping[str, bytes]:
        """The secret that this site shares with each other one. Empty until they are agreed."""
        held = self.gate.exit.holdings
        return held.keys.pairwise if held and held.keys else {}

    def close(self) -> None:
        """A step that is still under way can no longer reserve the budget, or spend it."""
        with self._closing:
            self._closed = True

    @contextmanager
    def _while_open(self) -> Iterator[None]:
        with self._closing:
            if self._closed:
                raise StateLostError("the run has ended")
            yield

    def handle(self, step: int, request: Packet) -> dict[str, Packet]:
        """Take the next step, and give what to send, by recipient."""
        # A step that was refused may be half done, so none may follow it.
        if step != self._step + 1 or self._finished != self._step:
            raise StateLostError("it does not hold the run's last step")
        with self._mail_lock:
            self._step = step
            arrived = sorted(key for key in self._mail if key[0] < step)
            inbox = {key[1]: self._mail.pop(key)[1] for key in arrived}
        started = time.thread_time()
        instruction = decode(request, self._role.site.schema if self._role else None)
        # Strategies with a learner at each site may put different questions to different sites.
        common = self._role is None or not self._role.site.spec.traits.uses_learner
        self.gate.exit.hear(step, instruction, request.data, common)
        if isinstance(instruction, Pooled):
            with self._while_open():
                packets = self.gate.resume(step, instruction)
        else:
            with interruptible(not isinstance(instruction, Open | Begin | Account)):  # the ledger
                result = self._act(instruction, inbox)
            with self._while_open():
                packets = self.gate.release(step, {**result.mail, COORDINATOR: result.reply})
        if not isinstance(instruction, Open | Begin):
            self._cpu_seconds += time.thread_time() - started
        self._finished = step
        return packets

    def refuse(self, step: int, refusal: Refusal) -> Packet:
        try:
            return self.gate.release(step, {COORDINATOR: refusal})[COORDINATOR]
        except LedgerError as error:
            log.error("ledger fault", extra={"run": self._run, "detail": str(error)})
            return encode(refusal_for(error)).packet  # fixed words, and so safe to send unrecorded

    def hears_from(self, sender: str) -> bool:
        spec = self.spec
        return bool(
            spec and sender in spec.sites and self._agent.name in spec.recipients_of(sender)
        )

    def deliver(self, sender: str, step: int, packet: Packet) -> None:
        """Keep a peer's message for the next step. A repeat changes nothing."""
        role = self._role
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

    def _act(self, instruction: Message, inbox: dict[str, Message]) -> Step:
        role, data = self._role, self._data
        if self.spec is None and isinstance(instruction, Open):
            return Step(self._open(instruction.spec))
        if self.spec and data and role is None and isinstance(instruction, Begin):
            return Step(self._begin(self.spec, data, instruction))
        if role is None or data is None or self._inquiries is None:
            raise out_of_turn(instruction)
        if isinstance(instruction, Inquiry):
            return Step(self._inquiries.answer(instruction))
        match instruction:
            case Partners() | GroupSecret():
                held_out = 0 if self._held_out is None else self._held_out.size
                return Step(self.gate.exit.partner(instruction, role.site.examples.size + held_out))
            case Headcount():
                held_out = 0 if self._held_out is None else self._held_out.size
                return Step(
                    reporting.headcount(role.site.examples.size, held_out, self._unlabelled)
                )
            case ListCategories():
                return Step(reporting.list_categories(role.site, instruction))
            case Tally():
                return Step(reporting.tally(role.site, instruction))
            case Spell():
                return Step(reporting.spell(role.site, data, instruction))
            case Assess():
                return Step(self._assess(role, instruction))
            case BeginFold():
                return Step(self._fold(role.site, data, self._inquiries.folds.begin(instruction)))
            case Account():
                return Step(self._usage(role.site))
        return role.step(instruction, inbox)

    def _open(self, spec: RunSpec) -> Draft:
        agent = self._agent
        check_run(agent, spec)
        policy = agent.policy
        if spec.epsilon:
            self.gate.exit.noisy_study = spec.study
            cost = rho_for(spec.epsilon, spec.delta or DEFAULT_DELTA)
            with self._while_open():
                self.gate.caps = budget.reserve(agent.ledger, policy, self._run, cost)
        with interruptible():
            self.spec, self._data = spec, agent.open_data(spec.study)
            profile = (
                policy.public_profile(spec)
                if policy.require_noise
                else self._data.profile(spec.target, spec.response)
            )
        self._unlabelled = profile.unlabelled
        shape = replace(profile, rows=0, unlabelled=0)
        study_groups = not spec.traits.small_rules
        ready = Ready(shape, policy.columns is not None, study_groups)
        counts = {"profile.rows": profile.rows, "profile.unlabelled": profile.unlabelled}
        return Draft(ready, {path: OwnFigure(count) for path, count in counts.items()})

    def _begin(self, spec: RunSpec, data: SiteData, request: Begin) -> Draft:
        agent, policy, schema = self._agent, self._agent.policy, request.schema
        check_schema(schema, spec)
        protection = request.protection or Protection()
        rng = np.random.default_rng(spec.seed)
        policy.check_schema(schema, spec)
        with interruptible():
            examples, digest = data.examples(schema, spec.response), data.digest()
        context = self.gate.exit.context
        seed = derive(agent.ledger.secret(), context, digest, policy.model_dump_json())
        if spec.epsilon:
            # A question that failed on a row of some other class would show that row.
            examples = examples.take(np.flatnonzero(examples.labels.recoded(schema.classes) >= 0))
            coins = words(derive(seed, "held out"), examples.size)
            examples, self._held_out = reporting.hold_out_each(examples, spec.holdout, coins)
        else:
            examples, self._held_out = reporting.hold_out(examples, spec.holdout, rng)
        if policy.row_budget is not None and spec.traits.small_rules:
            with self._while_open():
                agent.ledger.reserve(self._run)
        learner = spec.learners.get(agent.name, agent.learner)
        settings = f"{learner} {policy.min_group} {policy.allow_rows} {policy.row_budget}"
        if not policy.own_figures:  # the same totals without one site would be about that site
            settings += f" {spec.sites}"
        balance = agent.ledger.begin(self._run, spec.sites, spec.strategy, digest, settings)
        if balance is None:
            raise RunError(
                "its table, learner or policy has changed since the run began"
                f"{', or the other sites have' * (not policy.own_figures)}. Submit a new run"
            )
        # A strategy that needs no rows gets none, whatever the policy would allow another.
        allow_rows = policy.allow_rows and spec.traits.small_rules
        allowance = Allowance(examples.table, policy.min_group, allow_rows)
        if allow_rows and policy.row_budget is not None:
            allowance.remaining = max(policy.row_budget - balance.spent, 0)
            allowance.charged = bits.from_mask(np.isin(examples.ids, balance.rows))
        role = make_role(Site(agent.name, spec, schema, examples, allowance, learner, rng))
        if spec.traits.uses_learner:
            role.site.new_learner()  # its import is start-up, not learning
        keys = None
        if protection.masked:
            keys = Keys(agent.name, spec.sites, seed, context, agent.credentials())
        closed = [
            column.name
            for column in schema.columns
            if spec.epsilon
            and (column.kind is not Kind.CATEGORY or declared.kind_of(spec.study, column.name))
        ]
        table = with_outcome(schema, examples, spec.response)
        if spec.strategy == "describe":
            table = tabulated(schema, examples, spec.response).table
        closed += [schema.target] * bool(spec.epsilon)
        proposals = Proposals(table, data.spellings, allowance, policy.own_figures, closed)
        holdings = Holdings(protection, allowance, proposals, keys, seed)
        self.gate.guard(examples, digest, spec, agent.name, holdings)
        self._role, self._inquiries = role, Inquiries(role.site, self._held_out)
        held_out = 0 if self._held_out is None else self._held_out.size
        counts = {"rows": OwnFigure(examples.size), "held_out": OwnFigure(held_out)}
        terms = policy.min_group, policy.colluders
        offer = keys.offer(*terms, agent.ledger.first_proof) if keys else None
        return Draft(Begun(0, 0, policy.min_group, learner, offer), counts)

    def _fold(self, site: Site, data: SiteData, examples: Examples) -> Draft:
        """A new role, which has seen nothing of the rows that the fold leaves out."""
        policy, rng = self._agent.policy, np.random.default_rng(site.spec.seed)
        allowance = Allowance(examples.table, policy.min_group, allow_rows=False)
        table = with_outcome(site.schema, examples, site.spec.response)
        proposals = Proposals(table, data.spellings, allowance, policy.own_figures)
        self.gate.narrow(examples, allowance, proposals)
        self._role = make_role(replace(site, examples=examples, allowance=allowance, rng=rng))
        return reporting.headcount(examples.size, 0, 0)

    def _assess(self, role: Role, request: Assess) -> Draft:
        model = replace(request.model, schema=role.site.schema)
        check_models([model])
        assessment = reporting.assess(role, self._held_out, model, bool(self.pairwise))
        scores = {
            name: figure.value.accuracy
            for name, figure in assessment.figures.items()
            if isinstance(figure, OwnFigure) and isinstance(figure.value, Scores)
        }
        if "local" in scores:
            with interruptible(False):
                log.info("held-out accuracy", extra={"run": self._run, **scores})
        return assessment

    def _usage(self, site: Site) -> Usage:
        totals = self._agent.ledger.totals(self._run)
        return Usage(
            totals.transfers,
            totals.rows_shared,
            totals.rows_exposed,
            len(site.allowance.withheld),
            site.allowance.budget_spent,
            site.induction_calls,
            self.gate.retransmitted_bytes,
            self._cpu_seconds + self._mail_cpu_seconds,
        )
