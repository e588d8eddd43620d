"""A site's part in one run: it opens the table, takes up a role, and answers each step."""

import logging
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cache, cached_property, partial

import numpy as np

from arguendo_agent import cohort, complete, studies
from arguendo_agent.admission import (
    Agent,
    absent,
    check_schema,
    check_survey,
    is_unread,
    outline,
)
from arguendo_agent.disclosure import budget, class_names
from arguendo_agent.disclosure.allowance import Allowance
from arguendo_agent.disclosure.derivation import derive, words
from arguendo_agent.disclosure.exit import Holdings
from arguendo_agent.disclosure.gate import Gate
from arguendo_agent.disclosure.keys import Keys
from arguendo_agent.disclosure.proposals import Proposals
from arguendo_agent.disclosure.scope import Scope, sources
from arguendo_agent.people import People
from arguendo_agent.roles import faults, make_role, reporting, sampling, survey
from arguendo_agent.roles.base import Role, Site, Step, out_of_turn
from arguendo_agent.roles.inquiries import Inquiries, Inquiry
from arguendo_agent.roles.wild_rows import WildRows
from arguendo_core import bits
from arguendo_core.arrays import Floats
from arguendo_core.data.profile import Profile
from arguendo_core.data.sampling import sampled, with_weights
from arguendo_core.data.site_data import RowData, SiteData, digest_of
from arguendo_core.data.table import Categories, Examples, Table
from arguendo_core.errors import (
    RunError,
)
from arguendo_core.host.interrupt import interruptible
from arguendo_core.messages import Message
from arguendo_core.messages.queries import Histogram
from arguendo_core.messages.sampling import CountPeople, CountWeights, Rescale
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
from arguendo_core.messages.statistics import KeyOffer, Partners
from arguendo_core.messages.survey import CountFlow, CountKinds, CountNames, SpellNames, Survey
from arguendo_core.messages.validation import BeginFold
from arguendo_core.messages.wild_rows import CountMisfits, LeaveOut
from arguendo_core.model.scoring import Scores
from arguendo_core.settings.spec import DEFAULT_DELTA, RunSpec
from arguendo_core.statistics.accounting import rho_for
from arguendo_core.statistics.draft import Draft, OwnFigure, Part
from arguendo_core.statistics.statistic import group_of_people
from arguendo_learners.sealed.site.histograms import Histograms

log = logging.getLogger("arguendo.agent")

_NO_ROWS = Examples.of(Table({}, 0), Categories.of([]))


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
        self._profile = Profile("", (), (), 0)
        self._offer: KeyOffer | None = None
        self._inquiries: Inquiries | None = None
        self._scope: Scope | None = None
        self._planned: studies.Planned | None = None
        self._wild: WildRows | None = None
        self._held_out: Examples | None = None
        self._unlabelled = 0
        self._incomplete: Examples | None = None  # if the run can leave any rows out as such
        # With exact sums and people, it is so many rows that they must be those of a group.
        self._min_group = agent.policy.min_group
        # Whether a Rescale may still come. Until it has, the weights are in no agreed unit.
        self._unscaled = False
        self._people: People | None = None
        # By k: this participant as it would be with only the people who have k rows.
        self._groups: dict[int, Participant] = {}

    def act(self, instruction: Message, inbox: dict[str, Message], cpu_seconds: float) -> Step:
        role, data = self.role, self._data
        if self.spec is None and isinstance(instruction, Open):
            return Step(self._open(instruction.spec))
        if self._scope:
            self._scope.admit(instruction)
        joined = self._gate.exit.holdings is not None
        if self.spec and data and joined and isinstance(instruction, CountFlow):
            return Step(cohort.flow(data, self.spec, self._agent.policy))
        if self.spec and joined and isinstance(instruction, faults.FaultQuestion):
            schema = role.site.schema if role else None
            answer = partial(faults.answer, instruction, self._by_row, self.spec, schema)
            return Step(self._over_rows(answer))
        if self.spec and data and role is None and isinstance(instruction, Begin):
            return Step(self._begin(self.spec, data, instruction))
        if self.spec and data and role is None:
            return Step(self._survey(self.spec, data, instruction))
        if role is None or self._inquiries is None:
            raise out_of_turn(instruction)
        if isinstance(instruction, CountPeople):
            return Step(self._count_people(role.site, instruction))
        if isinstance(instruction, Rescale) and self._unscaled:
            return Step(self._rescale(role.site, instruction))
        if not isinstance(instruction, Partners | CountWeights):
            if self._unscaled and role.site.spec.weights:
                raise out_of_turn(instruction)
            self._unscaled = False
        if self._people and not isinstance(instruction, Partners | Account):
            steps = {k: g.act(instruction, inbox, cpu_seconds) for k, g in self._groups.items()}
            return Step(self._people.answer({k: step.reply for k, step in steps.items()}))
        if isinstance(instruction, Inquiry):
            return Step(self._inquiries.answer(instruction))
        site = role.site
        match instruction:
            case Partners():
                rows = site.examples.size + self._rows_held_out
                return Step(self._gate.exit.partner(instruction, rows))
            case Headcount():
                counts = site.examples.size, self._rows_held_out, self._unlabelled
                incomplete = [self._incomplete.size] if self._incomplete else []
                return Step(reporting.headcount(*counts, *incomplete))
            case CountWeights() if site.spec.weights:
                return Step(sampling.count_weights(instruction, site.examples))
            case Tally() if site.spec.traits.uses_learner:
                return Step(reporting.tally(site, instruction))
            case Spell():
                return Step(reporting.spell(site, instruction))
            case Assess():
                return Step(self._assess(role, self._inquiries, instruction))
            case BeginFold():
                fold = self._take_up(site, self._inquiries.folds.begin(instruction))
                return Step(reporting.headcount(fold.examples.size, 0, 0))
            case CountMisfits() if self._wild:
                return Step(self._wild.count(instruction))
            case LeaveOut() if self._wild and not self._inquiries.folds.left_out:
                training, self._held_out = self._wild.without(instruction)
                tame = self._take_up(site, training)
                self._inquiries = Inquiries(tame, self._held_out)
                return Step(self._begun(site.spec, tame.examples))
            case Account():
                if self._wild:
                    self._wild.tell_owner()
                if self._planned:  # a study costs just what its plan says
                    self._agent.ledger.settle(self._run)
                return Step(self._usage(site, cpu_seconds))
        step = role.step(instruction, inbox)
        if isinstance(step.reply, Draft):  # a role is given no held-out row
            return replace(step, reply=replace(step.reply, part=Part.TRAINING))
        return step

    @property
    def _rows_held_out(self) -> int:
        return 0 if self._held_out is None else self._held_out.size

    @cached_property
    def _by_row(self) -> RowData:
        assert self._data is not None
        return self._data.by_row()

    def _open(self, spec: RunSpec) -> Draft:
        agent, policy = self._agent, self._agent.policy
        self._planned = planned = studies.admit(agent, self._run, spec)
        self._gate.warrant = warrant = planned.warrant if planned else None
        if not (spec.epsilon or spec.traits.uses_learner):
            self._scope = Scope(spec, sources(spec, planned.plan if planned else None, self._run))
        if spec.epsilon:
            self._gate.exit.noisy = True
            cost = rho_for(spec.epsilon, spec.delta or DEFAULT_DELTA)
            with self._while_open():
                self._gate.caps = budget.reserve(agent.ledger, policy, self._run, cost, warrant)
        with interruptible():
            self.spec, self._data = spec, agent.open_data(spec)
            if spec.epsilon:
                profile = outline(self._by_row, spec)
                if spec.person:
                    keys = self._by_row.people(policy.person_headers(spec))
                    self._people = People(keys, self._by_row.ids)
                if spec.weights:  # of no rows: a header without them is refused at no cost
                    self._by_row.weights(spec.weights, self._by_row.ids[:0])
            else:
                profile = self._data.profile(spec.target, spec.response, partial(is_unread, spec))
                if absent(profile, spec):  # the whole header is needed to say what is wrong
                    outline(self._by_row, spec)
                if not (policy.allow_rows and spec.traits.small_rules):
                    profile = class_names.told(profile, self._data, spec, policy.min_group)
                if cohort.is_too_few(profile, spec, policy.min_group):
                    self._gate.exit.own_figures = False
                if spec.study.where and not policy.own_figures:
                    profile = cohort.disguised(profile, self._data, spec, policy.min_group)
        self._profile, self._unlabelled = profile, profile.unlabelled
        ready = Ready(replace(profile, rows=0, unlabelled=0), policy.columns is not None)
        counts = {"profile.rows": profile.rows, "profile.unlabelled": profile.unlabelled}
        return Draft(ready, {path: OwnFigure(count) for path, count in counts.items()})

    def _survey(self, spec: RunSpec, data: SiteData, instruction: Message) -> Message | Draft:
        """The steps that may come between Ready and Begin."""
        joined, rows = self._gate.exit.holdings is not None, self._by_row
        match instruction:
            case Survey() if not joined and (spec.epsilon or spec.strategy == "describe"):
                self._join_by_row(spec)
                return self._begun(spec, _NO_ROWS)
            case Partners() if joined:
                return self._gate.exit.partner(instruction, rows.size)
            case Headcount() if joined and spec.epsilon:
                return self._over_rows(lambda own: reporting.headcount(len(own), 0, 0))
            case CountKinds(every_row=True) if joined and spec.epsilon:
                return cohort.kinds(instruction, data, spec, self._agent.policy)
            case CountKinds() | CountNames() | SpellNames() if joined and spec.epsilon:
                check_survey(survey.columns_of(instruction), self._profile, spec)
                kinds, names = cache(rows.kinds), cache(rows.names)
                return self._over_rows(
                    lambda own: survey.answer(
                        instruction, lambda c: kinds(c)[own], lambda c: names(c).take(own)
                    )
                )
            case Histogram(binnings=(), searches=(search,)) if joined and spec.masked:
                classes = class_names.keyed(rows.names(spec.target))
                table = Table({search.column: classes}, rows.size)
                return Histograms(table, lambda _: data.spellings(spec.target)).answer(instruction)
        raise out_of_turn(instruction)

    def _over_rows(self, answer: Callable[[bits.Indices], Draft]) -> Message | Draft:
        """An answer about all the table's rows, or about all its people."""
        if self._people is None:
            return answer(np.arange(self._by_row.size))
        return self._people.answer({k: answer(rows) for k, rows in self._people.groups.items()})

    def _begin(self, spec: RunSpec, data: SiteData, begin: Begin) -> Draft:
        agent, rng, schema = self._agent, np.random.default_rng(spec.seed), begin.schema
        check_schema(schema, spec)
        held = self._gate.exit.holdings
        if spec.epsilon:
            held = held or self._join_by_row(spec)
            with interruptible():
                examples = self._by_row.examples(schema, spec.response)
                if spec.weights:
                    examples = with_weights(examples, self._by_row, spec.weights)
            self._unlabelled = self._by_row.size - examples.size
            examples = self._complete(examples, begin, spec)
            key = derive(held.seed, "held out")
            coins = self._people.coins(key, examples) if self._people else words(key, examples.size)
            examples, self._held_out = reporting.hold_out_each(examples, spec.holdout, coins)
            allowance = self._narrow(examples)
        else:
            with interruptible():
                examples = data.examples(schema, spec.response)
                examples = sampled(examples, data, agent.policy.person_headers(spec), spec.weights)
                examples = self._complete(examples, begin, spec)
                self._min_group = group_of_people(np.bincount(examples.units), self._min_group)
                if self._profile.rare_classes:
                    examples = class_names.pooled(examples, schema.classes)
                # A row is charged once however its table is saved, but masks follow what was read.
                as_read = digest_of(examples)
                if spec.study.where:  # the rows that are left out are counted too
                    as_read += data.flow(agent.policy.person_headers(spec)).digest()
                digest = data.digest() if spec.traits.small_rules else as_read
            examples, self._held_out = reporting.hold_out(examples, spec.holdout, rng)
            if held:
                allowance = self._narrow(examples)
            else:
                allowance = self._join(spec, examples, digest, as_read).allowance
        learner = spec.learners.get(agent.name, agent.learner)
        site = Site(agent.name, spec, schema, examples, allowance, learner, rng, data.spellings)
        if spec.traits.uses_learner:
            site.new_learner()  # its import is start-up, not learning
        self._unscaled = True
        return self._start(site)

    def _complete(self, examples: Examples, begin: Begin, spec: RunSpec) -> Examples:
        if begin.complete or begin.defined:
            examples, self._incomplete = complete.split(examples, begin, spec, self._agent.name)
        return examples

    def _start(self, site: Site) -> Draft:
        self.role, self._inquiries = make_role(site), Inquiries(site, self._held_out)
        self._wild = None if site.spec.epsilon else WildRows(site, self._held_out)
        if people := self._people:
            self._groups = {k: self._group(site, people, k) for k in people.groups}
        return self._begun(site.spec, site.examples)

    def _periods(self, site: Site) -> Floats | None:
        """Under noise: every row's outcome, if the rows are periods of people's follow-up."""
        if not (self._people and (response := site.spec.response) and response.entry):
            return None
        return self._by_row.outcomes(site.schema, response)

    def _count_people(self, site: Site, question: CountPeople) -> Draft:
        if people := self._people:
            periods = self._periods(site)
            dependent = None if periods is None else people.dependent(periods)
            return sampling.count_people(question, people.sizes(), dependent)
        if not site.spec.person:
            raise out_of_turn(question)
        parts = filter(None, (site.examples, self._held_out))
        return sampling.count_people(question, np.hstack([np.bincount(p.units) for p in parts]))

    def _rescale(self, site: Site, request: Rescale) -> Draft:
        if request.periods:
            # One more row may oust another, so a cap of 1 would not bound a row as well.
            periods = self._periods(site)
            if not self._people or periods is None or request.periods < 2:
                raise out_of_turn(request)
            self._people.cap(request.periods, periods[2])
        rescaled = partial(sampling.rescaled, unit=request.unit, noisy=bool(site.spec.epsilon))
        self._unscaled, self._held_out = False, self._held_out and rescaled(self._held_out)
        return self._start(replace(site, examples=rescaled(site.examples)))

    def _group(self, whole: Site, people: People, k: int) -> "Participant":
        site = replace(whole, examples=people.in_group(k, whole.examples))
        group = Participant(self._agent, self._run, self._gate, self._while_open)
        group._held_out = self._held_out and people.in_group(k, self._held_out)
        group._unlabelled = len(people.groups[k]) - site.examples.size - group._rows_held_out
        if self._incomplete:
            group._incomplete = people.in_group(k, self._incomplete)
            group._unlabelled -= group._incomplete.size
        group.spec, group.role = site.spec, make_role(site)
        group._inquiries = Inquiries(site, group._held_out)
        return group

    def _begun(self, spec: RunSpec, examples: Examples) -> Draft:
        agent = self._agent
        learner = spec.learners.get(agent.name, agent.learner)
        own = {"rows": OwnFigure(examples.size), "held_out": OwnFigure(self._rows_held_out)}
        if self._incomplete:
            own["incomplete"] = OwnFigure(self._incomplete.size)
        if self._data and self.role and not spec.epsilon:
            own["notices"] = OwnFigure(self._data.notices(), about=(examples.size,))
        return Draft(Begun(0, 0, agent.policy.min_group, learner, self._offer), own)

    def _join_by_row(self, spec: RunSpec) -> Holdings:
        """The noise follows from the cells as they are stored, since no schema is agreed yet."""
        with interruptible():
            fingerprint = self._by_row.fingerprint()
        return self._join(spec, _NO_ROWS, fingerprint, fingerprint)

    def _join(self, spec: RunSpec, examples: Examples, digest: str, as_read: str) -> Holdings:
        """Enter the run in the ledger, make its keys, and have the gate guard these rows."""
        agent, policy, context = self._agent, self._agent.policy, self._gate.exit.context
        # Who had to say yes has no bearing on an answer, and so none on a replay.
        limits = policy.model_dump_json(exclude={"require_approval"})
        seed = derive(agent.ledger.secret(), context, as_read, limits)
        learner = spec.learners.get(agent.name, agent.learner)
        allowance = self._enter(spec, examples, digest, f"{learner} {as_read}")
        keys = None
        if spec.masked:
            accepted = partial(agent.ledger.partners_in, self._run, spec.sites)
            signer, approved = agent.credentials(), self._planned.keys if self._planned else {}
            keys = Keys(agent.name, spec.sites, seed, context, signer, accepted, approved)
            self._offer = keys.offer(policy.min_group, policy.colluders, agent.ledger.first_proof)
        proposals = Proposals(examples.table, allowance, policy.own_figures)
        holdings = Holdings(allowance, proposals, keys, seed)
        self._gate.guard(examples, digest, spec, agent.name, holdings)
        return holdings

    def _narrow(self, examples: Examples) -> Allowance:
        """From now on the gate guards these training rows, none of which may leave."""
        policy = self._agent.policy
        allowance = Allowance(examples.table, self._min_group, allow_rows=False)
        proposals = Proposals(examples.table, allowance, policy.own_figures)
        self._gate.narrow(examples, allowance, proposals)
        return allowance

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
        allowance = Allowance(examples.table, self._min_group, allow_rows)
        if allow_rows and policy.row_budget is not None:
            allowance.remaining = max(policy.row_budget - balance.spent, 0)
            allowance.charged = bits.from_mask(np.isin(examples.ids, balance.rows))
        return allowance

    def _take_up(self, site: Site, examples: Examples) -> Site:
        """Take up a new role, which has seen no rows but these."""
        allowance, rng = self._narrow(examples), np.random.default_rng(site.spec.seed)
        self.role = make_role(replace(site, examples=examples, allowance=allowance, rng=rng))
        return self.role.site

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
