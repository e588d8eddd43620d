"""A site's part in one run: it opens the table, takes up a role, and answers each step."""

import logging
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace

import numpy as np

from arguendo_agent.admission import Agent, check_run, check_schema
from arguendo_agent.disclosure import budget
from arguendo_agent.disclosure.allowance import Allowance
from arguendo_agent.disclosure.derivation import derive, words
from arguendo_agent.disclosure.exit import Holdings
from arguendo_agent.disclosure.gate import Gate
from arguendo_agent.disclosure.keys import Keys
from arguendo_agent.disclosure.proposals import Proposals
from arguendo_agent.roles import make_role, reporting
from arguendo_agent.roles.base import Role, Site, Step, out_of_turn
from arguendo_agent.roles.inquiries import Inquiries, Inquiry
from arguendo_core import bits
from arguendo_core.data import declared
from arguendo_core.data.schema import Schema
from arguendo_core.data.site_data import SiteData, digest_of
from arguendo_core.data.table import Examples
from arguendo_core.errors import (
    RunError,
)
from arguendo_core.host.interrupt import interruptible
from arguendo_core.messages import Message
from arguendo_core.messages.queries import ListCategories
from arguendo_core.messages.session import (
    Account,
    Assess,
    Begin,
    Begun,
    Headcount,
    Open,
    Ready,
    Spell,
    Tally,
    Usage,
)
from arguendo_core.messages.statistics import Partners
from arguendo_core.messages.validation import BeginFold
from arguendo_core.model.scoring import Scores
from arguendo_core.settings.spec import DEFAULT_DELTA, RunSpec
from arguendo_core.statistics.accounting import rho_for
from arguendo_core.statistics.draft import Draft, OwnFigure

log = logging.getLogger("arguendo.agent")


class Participant:
    """Gives each instruction to whatever answers it. `while_open` guards a change to the ledger."""

    def __init__(
        self,
        agent: Agent,
        run: str,
        gate: Gate,
        while_open: Callable[[], AbstractContextManager[None]],
    ) -> None:
        self.spec: RunSpec | None = None
        self.role: Role | None = None
        self._agent, self._run, self._gate, self._while_open = agent, run, gate, while_open
        self._data: SiteData | None = None
        self._inquiries: Inquiries | None = None
        self._held_out: Examples | None = None
        self._unlabelled = 0

    def act(self, instruction: Message, inbox: dict[str, Message], cpu_seconds: float) -> Step:
        role, data = self.role, self._data
        if self.spec is None and isinstance(instruction, Open):
            return Step(self._open(instruction.spec))
        if self.spec and data and role is None and isinstance(instruction, Begin):
            return Step(self._begin(self.spec, data, instruction.schema))
        if role is None or self._inquiries is None:
            raise out_of_turn(instruction)
        if isinstance(instruction, Inquiry):
            return Step(self._inquiries.answer(instruction))
        site = role.site
        match instruction:
            case Partners():
                rows = site.examples.size + self._rows_held_out
                return Step(self._gate.exit.partner(instruction, rows))
            case Headcount():
                counts = site.examples.size, self._rows_held_out, self._unlabelled
                return Step(reporting.headcount(*counts))
            case ListCategories():
                return Step(reporting.list_categories(site, instruction))
            case Tally() if site.spec.traits.uses_learner:
                return Step(reporting.tally(site, instruction))
            case Spell():
                return Step(reporting.spell(site, instruction))
            case Assess():
                return Step(self._assess(role, self._inquiries, instruction))
            case BeginFold():
                return Step(self._fold(site, self._inquiries.folds.begin(instruction)))
            case Account():
                return Step(self._usage(site, cpu_seconds))
        return role.step(instruction, inbox)

    @property
    def _rows_held_out(self) -> int:
        return 0 if self._held_out is None else self._held_out.size

    def _open(self, spec: RunSpec) -> Draft:
        agent, policy = self._agent, self._agent.policy
        check_run(agent, spec)
        if spec.epsilon:
            self._gate.exit.noisy_study = spec.study
            cost = rho_for(spec.epsilon, spec.delta or DEFAULT_DELTA)
            with self._while_open():
                self._gate.caps = budget.reserve(agent.ledger, policy, self._run, cost)
        with interruptible():
            self.spec, self._data = spec, agent.open_data(spec.study)
            profile = (
                policy.public_profile(spec)
                if policy.require_noise
                else self._data.profile(spec.target, spec.response)
            )
        self._unlabelled = profile.unlabelled
        restricted = policy.columns is not None or policy.require_noise
        ready = Ready(replace(profile, rows=0, unlabelled=0), restricted)
        counts = {"profile.rows": profile.rows, "profile.unlabelled": profile.unlabelled}
        return Draft(ready, {path: OwnFigure(count) for path, count in counts.items()})

    def _begin(self, spec: RunSpec, data: SiteData, schema: Schema) -> Draft:
        agent, policy = self._agent, self._agent.policy
        check_schema(schema, spec)
        policy.check_schema(schema, spec)
        with interruptible():
            examples = data.examples(schema, spec.response)
            # A row is charged once however its table is saved, but noise follows what was read.
            as_read = digest_of(examples)
            digest = data.digest() if spec.traits.small_rules else as_read
        rng, context = np.random.default_rng(spec.seed), self._gate.exit.context
        seed = derive(agent.ledger.secret(), context, as_read, policy.model_dump_json())
        closed = []
        if spec.epsilon:
            # A question that failed on a row of some other class would show that row.
            examples = examples.take(np.flatnonzero(examples.labels.recoded(schema.classes) >= 0))
            coins = words(derive(seed, "held out"), examples.size)
            examples, self._held_out = reporting.hold_out_each(examples, spec.holdout, coins)
            closed = [c.name for c in schema.columns if declared.kind_of(spec.study, c.name)]
        else:
            examples, self._held_out = reporting.hold_out(examples, spec.holdout, rng)
        learner = spec.learners.get(agent.name, agent.learner)
        allowance = self._enter(spec, examples, digest, f"{learner} {as_read}")
        site = Site(agent.name, spec, schema, examples, allowance, learner, rng, data.spellings)
        role = make_role(site)
        if spec.traits.uses_learner:
            site.new_learner()  # its import is start-up, not learning
        keys = offer = None
        if spec.masked:
            keys = Keys(agent.name, spec.sites, seed, context, agent.credentials())
            offer = keys.offer(policy.min_group, policy.colluders, agent.ledger.first_proof)
        proposals = Proposals(examples.table, allowance, policy.own_figures, closed)
        holdings = Holdings(allowance, proposals, keys, seed)
        self._gate.guard(examples, digest, spec, agent.name, holdings)
        self.role, self._inquiries = role, Inquiries(site, self._held_out)
        counts = {"rows": OwnFigure(examples.size), "held_out": OwnFigure(self._rows_held_out)}
        return Draft(Begun(0, 0, policy.min_group, learner, offer), counts)

    def _enter(self, spec: RunSpec, examples: Examples, digest: str, basis: str) -> Allowance:
        """Enter the run in the ledger, and give what it may release of the training rows."""
        policy, ledger = self._agent.policy, self._agent.ledger
        if policy.row_budget is not None and spec.traits.small_rules:
            with self._while_open():
                ledger.reserve(self._run)
        settings = f"{basis} {policy.min_group} {policy.allow_rows} {policy.row_budget}"
        changed = "its table, learner or policy has changed since the run began"
        if not policy.own_figures:  # the same totals without one site would be about that site
            settings += f" {spec.sites}"
            changed += ", or the other sites have"
        balance = ledger.begin(self._run, spec.sites, spec.strategy, digest, settings)
        if balance is None:
            raise RunError(f"{changed}. Submit a new run")
        # A strategy that needs no rows gets none, whatever the policy would allow another.
        allow_rows = policy.allow_rows and spec.traits.small_rules
        allowance = Allowance(examples.table, policy.min_group, allow_rows)
        if allow_rows and policy.row_budget is not None:
            allowance.remaining = max(policy.row_budget - balance.spent, 0)
            allowance.charged = bits.from_mask(np.isin(examples.ids, balance.rows))
        return allowance

    def _fold(self, site: Site, examples: Examples) -> Draft:
        """Take up a new role, which has seen nothing of the rows that a fold leaves out."""
        policy, rng = self._agent.policy, np.random.default_rng(site.spec.seed)
        allowance = Allowance(examples.table, policy.min_group, allow_rows=False)
        proposals = Proposals(examples.table, allowance, policy.own_figures)
        self._gate.narrow(examples, allowance, proposals)
        self.role = make_role(replace(site, examples=examples, allowance=allowance, rng=rng))
        return reporting.headcount(examples.size, 0, 0)

    def _assess(self, role: Role, inquiries: Inquiries, request: Assess) -> Draft:
        assessment = inquiries.scorer.answer(request, role.local_model)
        scores = {
            name: figure.value.accuracy
            for name, figure in assessment.figures.items()
            if isinstance(figure, OwnFigure) and isinstance(figure.value, Scores)
        }
        if "local" in scores:
            with interruptible(False):
                log.info("held-out accuracy", extra={"run": self._run, **scores})
        return assessment

    def _usage(self, site: Site, cpu_seconds: float) -> Usage:
        totals = self._agent.ledger.totals(self._run)
        return Usage(
            totals.transfers,
            totals.rows_shared,
            totals.rows_exposed,
            len(site.allowance.withheld),
            site.allowance.budget_spent,
            site.induction_calls,
            self._gate.retransmitted_bytes,
            cpu_seconds,
        )
