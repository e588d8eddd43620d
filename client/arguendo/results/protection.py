"""The protection that a run had, in the same words for the summary and the report."""

import math

from arguendo_core.formats.metrics import Metrics
from arguendo_core.settings.spec import DEFAULT_DELTA, RunSpec
from arguendo_core.settings.strategies import TRAITS
from arguendo_core.statistics.accounting import epsilon_for, rho_for


def level(metrics: Metrics) -> str:
    """The run's level of trust: noise, exact sums, or exact sums and rows."""
    privacy = metrics.privacy
    if privacy.epsilon is not None:
        return f"differential privacy, with ε = {privacy.epsilon:g} and δ = {privacy.delta:.2g}"
    words = f"exact sums, {'masked' if privacy.masked else 'unmasked'}"
    if privacy.groups == "site":
        words += ", with groups counted at each site"
    if TRAITS[metrics.strategy].sends_rows:
        words += ", and rows between the sites"
    return words


def meaning(metrics: Metrics) -> str:
    """Whom that level trusts, and how to get a safer one."""
    privacy, traits = metrics.privacy, TRAITS[metrics.strategy]
    if privacy.epsilon is None:
        trusted = "the coordinator's host"
        if traits.sends_rows:
            trusted += " and the sites that get rows"
        remedy = "leave out --exact on a deployment, or add --epsilon on your own files"
        if traits.uses_learner:
            remedy = "use the sealed strategy, which has it by default on a deployment"
        return (
            f"The sites trust {trusted}: a coordinator that knows the other columns could work "
            f"out rows' outcomes from the sums. For noise, which prevents that, {remedy}."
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
        rows = ""
        if spec.traits.sends_rows:
            rows = "It sends rows, which count against policy.row_budget. "
        return f"{sites}\n{rows}It adds no noise, so it has no privacy bound and spends no ε."
    delta = spec.delta or DEFAULT_DELTA
    rho = rho_for(spec.epsilon, delta)
    two, ten = (epsilon_for(runs * rho, delta) for runs in (2, 10))
    return (
        f"{sites}\nEach would spend at most ε = {spec.epsilon:g} at δ = {delta:g}, or rho = "
        f"{rho:.4g}.\nCosts add in rho: two such runs come to ε = {two:.3g}, and ten to {ten:.3g}."
        "\nAt a site, `arguendo ledger` shows what is left."
    )
