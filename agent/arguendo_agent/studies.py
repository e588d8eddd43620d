"""A site's part in a study: it judges the plan as a whole, and admits only the plan's runs."""

import logging
import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace

from arguendo_agent.admission import Agent, check_run
from arguendo_agent.disclosure import budget
from arguendo_agent.disclosure.ledger import Warrant
from arguendo_agent.disclosure.ledger.plans import Proposal
from arguendo_agent.dry_run import header, quote
from arguendo_core.errors import PolicyError, ProtocolError
from arguendo_core.host.interrupt import interruptible
from arguendo_core.messages.study import (
    MOST_PLAN_BYTES,
    STUDY_ID,
    Consent,
    PlanQuote,
    ProposePlan,
    study_of,
)
from arguendo_core.settings.plan import Plan
from arguendo_core.settings.spec import RunSpec, check_name

log = logging.getLogger("arguendo.agent")

# They send no row, and no rule of one site's own.
_PLANNED = ("sealed", "describe", "validate")
_CHANGED = "A changed plan is a new study, and needs a new approval"


@dataclass(frozen=True)
class Planned:
    """A run of a study. Its partners must sign with the `keys` that the owner approved, if any."""

    plan: Plan
    warrant: Warrant
    keys: dict[str, str]


def quote_plan(agent: Agent, run: str, plan: Plan) -> PlanQuote:
    _check_plan(agent, plan)
    quotes = (quote(_once_approved(agent), run, spec, plan) for spec in _own_specs(agent, plan))
    return PlanQuote(tuple(quotes), agent.policy.needs_approval(agent.name, plan))


def consent(
    agent: Agent,
    study: str,
    request: ProposePlan,
    while_open: Callable[[], AbstractContextManager[None]],
) -> Consent:
    """Record a plan that is new here, and say how it stands."""
    plan, ledger = request.plan, agent.ledger
    _check_plan(agent, plan)
    proposal, known = _proposal(agent, study, request), ledger.proposal(study)
    if known and known != proposal:
        raise PolicyError(f"study {study} was proposed with another plan or other keys. {_CHANGED}")
    for spec in _own_specs(agent, plan):
        check_run(_once_approved(agent), spec)
        if not known:  # a table that is being replaced must not end a long wait
            with interruptible():
                header(agent, spec)
    if needed := agent.policy.needs_approval(agent.name, plan):
        _check_keys(agent, proposal)
    if not known:
        with while_open():
            budget.propose(ledger, agent.policy, proposal, plan.rho_at(agent.name))
        event = "plan awaits approval" if needed else "plan recorded"
        log.info(event, extra={"run": study, "digest": proposal.digest})
    return Consent(needed, ledger.is_approved(study))


def admit(agent: Agent, run: str, spec: RunSpec) -> Planned | None:
    """Refuse a run that may not take place. Gives None for one that is part of no study."""
    proposal = agent.ledger.proposal(study_of(run))
    runs = proposal.plan.runs(proposal.study) if proposal else {}
    if proposal is None or run not in runs:
        check_run(agent, spec)
        return None
    plan, later = proposal.plan, list(runs.values())[list(runs).index(run) + 1 :]
    needed = agent.policy.needs_approval(agent.name, plan)
    rho_after = sum(analysis.rho for analysis in later if agent.name in analysis.spec.sites)
    warrant = Warrant(proposal.study, needed, rho_after)
    agent.ledger.check_warrant(run, warrant)
    if spec != runs[run].spec:
        raise PolicyError(f"run {run} is not analysis {runs[run].name} of the plan. {_CHANGED}")
    _check_plan(agent, plan)  # the policy may have changed since
    check_run(_once_approved(agent), spec)
    if needed:
        _check_keys(agent, proposal)
    return Planned(plan, warrant, proposal.keys if needed else {})


def _once_approved(agent: Agent) -> Agent:
    """For the checks alone. A run keeps the owner's own policy, which seeds its masks and noise."""
    return replace(agent, policy=agent.policy.once_approved())


def _own_specs(agent: Agent, plan: Plan) -> list[RunSpec]:
    return [analysis.spec for analysis in plan.analyses if agent.name in analysis.spec.sites]


def _check_plan(agent: Agent, plan: Plan) -> None:
    if agent.name not in plan.sites:
        raise ProtocolError("the plan does not name this site")
    if plan != plan.told():
        raise ProtocolError("the plan holds a model's file")
    if len(plan.model_dump_json(exclude_defaults=True).encode()) > MOST_PLAN_BYTES:
        raise PolicyError(f"the plan is over the limit of {MOST_PLAN_BYTES:,} bytes. Divide it")
    for analysis in plan.analyses:
        spec = analysis.spec
        if spec.strategy not in _PLANNED or spec.learners or spec.hub or spec.quorum:
            raise PolicyError(
                f"analysis {analysis.name} cannot be part of a plan, which takes only "
                f"{', '.join(_PLANNED)}, with no learner, hub or quorum"
            )
    agent.policy.check_plan(agent.name, plan)


def _proposal(agent: Agent, study: str, request: ProposePlan) -> Proposal:
    plan, keys = request.plan, request.keys if agent.credentials() else {}
    sound = re.fullmatch(STUDY_ID, study) and keys.keys() <= set(plan.sites)
    try:
        check_name(request.operator or "nobody")
    except ValueError:
        sound = False
    if not (sound and all(re.fullmatch("[0-9a-f]{64}", key) for key in keys.values())):
        raise ProtocolError("a malformed ProposePlan")
    return Proposal(
        study=study, digest=plan.digest, plan=plan, keys=keys, operator=request.operator
    )


def _check_keys(agent: Agent, proposal: Proposal) -> None:
    """Each site vouches for its own line, which is what gives an equal fingerprint its meaning."""
    if (signer := agent.credentials()) is None:
        return
    own = signer.signing_key(agent.name, b"", signer.prove(b""))
    known = agent.ledger.partners() | {agent.name: own}
    for site in proposal.plan.sites:
        key = proposal.keys.get(site)
        if key is None or known.get(site, key) != key:
            raise PolicyError(
                f"the study does not give site {site} the key that it is known by here. If that "
                "key was replaced, have `arguendo partners` accept it, and submit a new study"
            )
