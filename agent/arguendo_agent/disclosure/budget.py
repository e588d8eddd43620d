"""A site's privacy budget: the policy's caps in ε, against the ledger's charges in rho."""

from collections.abc import Iterator
from contextlib import contextmanager
from decimal import ROUND_DOWN, Context

from arguendo_agent.disclosure.ledger import Ledger, OverdrawnError, RhoCaps, Warrant
from arguendo_agent.disclosure.ledger.plans import Proposal
from arguendo_agent.disclosure.policy import Policy
from arguendo_core.errors import PolicyError
from arguendo_core.statistics.accounting import epsilon_for, rho_for


def rounded_down(epsilon: float) -> str:
    """An ε that there is room for, to three digits, so that a run at the printed figure fits.

    >>> rounded_down(3.6789), rounded_down(0.9999999998)
    ('3.67', '1')
    """
    return f"{float(Context(3, ROUND_DOWN).create_decimal(f'{epsilon:.8g}')):g}"


def reserve(
    ledger: Ledger, policy: Policy, run: str, rho: float, warrant: Warrant | None = None
) -> RhoCaps:
    """Set a run's whole cost aside, before any of it is spent. Gives the caps for its figures."""
    with _caps_of(policy) as caps:
        ledger.reserve_rho(run, rho, caps, warrant)
    return RhoCaps(rho, caps.lifetime)


def propose(ledger: Ledger, policy: Policy, proposal: Proposal, rho: float) -> None:
    """Record a plan, and set its whole cost aside. The caps hold it as they would one run."""
    with _caps_of(policy, "plan") as caps:
        ledger.propose(proposal, rho, caps)


def check(ledger: Ledger, policy: Policy, rho: float, what: str = "run") -> None:
    """Raises as `reserve` would for a new run, and sets nothing aside. An exact run costs 0."""
    if rho:
        with _caps_of(policy, what) as caps:
            ledger.check_rho(rho, caps)


@contextmanager
def _caps_of(policy: Policy, what: str = "run") -> Iterator[RhoCaps]:
    """The policy's caps in rho. An overdraft is put in the policy's own terms."""
    most = None if policy.max_epsilon is None else rho_for(policy.max_epsilon, policy.delta)
    try:
        yield RhoCaps(most, rho_for(policy.epsilon_budget, policy.delta))
    except OverdrawnError as error:
        needed, left = (epsilon_for(part, policy.delta) for part in (error.needed, error.left))
        cap = "max_epsilon allows" if error.cap == "run" else "epsilon_budget has room for"
        raise PolicyError(
            f"the {what} costs ε = {needed:.3g} at δ = {policy.delta:g}, and policy.{cap} "
            f"{rounded_down(left)}. Give a lower --epsilon, or ask the site's owner to raise it"
        ) from error
