"""A site's privacy budget: the policy's caps in ε, against the ledger's charges in rho."""

from arguendo_agent.disclosure.ledger import Ledger, OverdrawnError, RhoCaps
from arguendo_agent.disclosure.policy import Policy
from arguendo_core.errors import PolicyError
from arguendo_core.statistics.accounting import epsilon_for, rho_for


def caps_of(policy: Policy) -> RhoCaps:
    caps = (policy.max_epsilon, policy.epsilon_budget)
    return RhoCaps(*(None if cap is None else rho_for(cap, policy.delta) for cap in caps))


def reserve(ledger: Ledger, policy: Policy, run: str, rho: float) -> RhoCaps:
    """Set a run's whole cost aside, before any of it is spent. Gives the caps for its figures."""
    caps = caps_of(policy)
    try:
        ledger.reserve_rho(run, rho, caps)
    except OverdrawnError as error:
        needed, left = (epsilon_for(part, policy.delta) for part in (error.needed, error.left))
        cap = "max_epsilon allows" if error.cap == "run" else "epsilon_budget has room for"
        raise PolicyError(
            f"the run costs ε = {needed:.3g} at δ = {policy.delta:g}, and policy.{cap} {left:.3g}"
        ) from error
    return RhoCaps(rho, caps.lifetime)
