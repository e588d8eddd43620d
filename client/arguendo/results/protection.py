"""The protection that a run had, in the same words for the summary and the report."""

import math

from arguendo_core.formats.metrics import Metrics
from arguendo_core.settings.spec import DEFAULT_DELTA
from arguendo_core.settings.strategies import TRAITS
from arguendo_core.statistics.accounting import best_accuracy, rho_for


def level(metrics: Metrics) -> str:
    """The run's level of trust: noise, exact sums, or exact sums and rows."""
    privacy = metrics.privacy
    if privacy.epsilon is not None:
        name = f"differential privacy{' for each person' if privacy.person else ''}"
        return f"{name}, with ε = {privacy.epsilon:g} and δ = {privacy.delta:.2g}"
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
    part = "person's rows" if privacy.person else "row"
    return (
        "The sites added random noise to every figure before it left, so that all of them, "
        f"and the model, would be nearly as likely had any one {part} been left out. "
        f"{best_guess(rho_for(privacy.epsilon, privacy.delta or DEFAULT_DELTA), privacy.person)}"
    )


def unit(metrics: Metrics) -> tuple[str, str]:
    """What the run's counts are of: one, and several."""
    return ("person", "people") if metrics.privacy.counts_people else ("row", "rows")


def counting(person: str) -> str:
    """What the figures of a run with a `person` column are about."""
    return (
        f"Each {person!r} counts as one, so the counts here are counts of people. Someone with "
        "rows at two sites counts at each, and has a bound at each."
    )


def best_guess(rho: float, person: str | None = None) -> str:
    """What a cost of `rho` means for one person, in plain words."""
    present, fact = (_at_most(best_accuracy(rho, rows)) for rows in (1, 2))
    who, where = ("", "about them") if person else (" with one row", "in that row")
    return (
        f"Someone who knows everything else, and starts at 50:50, is right at most {present} of "
        f"the time on whether a person{who} is in the study, and at most {fact} on a "
        f"yes-or-no fact {where}."
    )


def _at_most(chance: float) -> str:
    return f"{math.ceil(1000 * chance) / 10:g}%"
