"""A site's answer to a dry run. It reserves nothing, and takes only the header from the table."""

import logging

from arguendo_agent.admission import Agent, check_run, outline
from arguendo_agent.disclosure import budget
from arguendo_agent.disclosure.refusals import refusal_for
from arguendo_core.errors import DataError, InputError, PolicyError
from arguendo_core.host.interrupt import interruptible
from arguendo_core.messages.dry_run import Quote
from arguendo_core.settings.plan import Plan
from arguendo_core.settings.spec import DEFAULT_DELTA, RunSpec
from arguendo_core.statistics.accounting import epsilon_for, rho_for

log = logging.getLogger("arguendo.agent")


def quote(agent: Agent, run: str, spec: RunSpec, plan: Plan | None = None) -> Quote:
    """If the run is part of a `plan`, the cost and the partners are those of the whole."""
    policy, ledger = agent.policy, agent.ledger
    rho = rho_for(spec.epsilon, spec.delta or DEFAULT_DELTA) if spec.epsilon else 0
    rho = plan.rho_at(agent.name) if plan else rho
    errors: list[InputError] = []
    columns: tuple[str, ...] = ()
    try:
        check_run(agent, spec)
        try:
            budget.check(ledger, policy, rho, "plan" if plan else "run")
        except PolicyError as error:  # a cheaper run would be told the header, so this one may be
            errors.append(error)
        with interruptible():
            columns = header(agent, spec)
    except InputError as error:
        if isinstance(error, DataError):
            log.error("data refused", extra={"run": run, "detail": str(error)})
        errors.append(error)
    left, rows_left = ledger.rho_left(rho_for(policy.epsilon_budget, policy.delta)), None
    if policy.row_budget is not None and spec.traits.small_rules:
        rows_left = max(policy.row_budget - ledger.spent(), 0)
    partners = ledger.partners_in(run, (plan or spec).sites).keys() - {agent.name}
    return Quote(
        refusals=tuple(map(refusal_for, errors)),
        columns=columns,
        epsilon=epsilon_for(rho, policy.delta),
        room=epsilon_for(left, policy.delta),
        room_after=epsilon_for(max(left - rho, 0), policy.delta),
        rows_left=rows_left,
        partners=len(partners),
    )


def header(agent: Agent, spec: RunSpec) -> tuple[str, ...]:
    """The columns to learn from. Raises `DataError` if the header lacks one that is named."""
    # A dry run costs nothing, so even an exact one reads as under noise, where no row can refuse.
    data = agent.open_data(spec.model_copy(update={"epsilon": spec.epsilon or 1}))
    rows = data.by_row()
    if spec.person:
        rows.people(agent.policy.person_headers(spec))
    if spec.weights:
        rows.weights(spec.weights, rows.ids[:0])
    return tuple(column.name for column in outline(rows, spec).columns)
