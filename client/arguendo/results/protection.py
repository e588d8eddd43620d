"""The protection that a run had, in the same words for the summary and the report."""

import math

from arguendo_core.formats.metrics import Privacy
from arguendo_core.settings.spec import DEFAULT_DELTA, RunSpec
from arguendo_core.statistics.accounting import epsilon_for, rho_for


def level(privacy: Privacy) -> str:
    if privacy.epsilon is not None:
        return f"differential privacy, with ε = {privacy.epsilon:g} and δ = {privacy.delta:.2g}"
    groups = "over the whole study" if privacy.groups == "study" else "at each site"
    return f"{'masked' if privacy.masked else 'unmasked'} sums, with groups counted {groups}"


def meaning(privacy: Privacy) -> str:
    if privacy.epsilon is None:
        return (
            "No noise was added, so a coordinator that knows the other columns could work out "
            "every row's outcome from the sums. --epsilon prevents that."
        )
    return (
        "The sites added random noise to every figure before it left, so that all of them, "
        "and the model, would be nearly as likely had any one row been left out. Whatever anyone "
        f"concludes about a row is at most {_odds(privacy.epsilon)} times as likely as it would be "
        f"without that row, but for a chance of {privacy.delta:.2g}."
    )


def _odds(epsilon: float) -> str:
    return f"{math.exp(epsilon):,.2f}" if epsilon < 10 else f"e^{epsilon:g}"


def cost(spec: RunSpec) -> str:
    """What a run would take from each site's budget."""
    sites = f"Nothing was started. The run would ask {', '.join(spec.sites)}."
    if spec.epsilon is None:
        rows = "It sends rows, which count against policy.row_budget. " * spec.traits.sends_rows
        return f"{sites}\n{rows}It adds no noise, so it has no privacy bound and spends no ε."
    delta = spec.delta or DEFAULT_DELTA
    rho = rho_for(spec.epsilon, delta)
    two, ten = (epsilon_for(runs * rho, delta) for runs in (2, 10))
    return (
        f"{sites}\nEach would spend at most ε = {spec.epsilon:g} at δ = {delta:g}, or rho = "
        f"{rho:.4g}.\nCosts add in rho: two such runs come to ε = {two:.3g}, and ten to {ten:.3g}."
        "\nAt a site, `arguendo ledger` shows what is left."
    )
