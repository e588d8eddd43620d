"""A plan's analyses, their sites and their costs, as a terminal shows them."""

from collections.abc import Iterator

from arguendo.results.protection import best_guess
from arguendo.results.summary import aligned, filled
from arguendo_core import text
from arguendo_core.data import guesses
from arguendo_core.data.study import StudySchema
from arguendo_core.messages.study import SHOWN_DIGITS
from arguendo_core.settings.plan import Analysis, Plan
from arguendo_core.statistics.accounting import rho_for


def overview(plan: Plan) -> str:
    rows = [["Analysis", "Job", "Sites", *(["Share", "ε alone"] if plan.epsilon else [])]]
    for analysis in plan.analyses:
        sites = analysis.spec.sites
        where = "all" if sites == plan.sites else text.listed(sites)
        rows.append([analysis.name, _job(analysis), where])
        if plan.epsilon:
            share = analysis.rho / rho_for(plan.epsilon, plan.delta)
            rows[-1] += [text.percent(share), f"{analysis.spec.epsilon:.3g}"]
    heading = f"{plan.title} (plan {plan.digest[:SHOWN_DIGITS]}), at {text.listed(plan.sites)}"
    return "\n\n".join([filled([heading], ""), aligned(rows, left=3), filled(_costs(plan))])


def _job(analysis: Analysis) -> str:
    spec = analysis.spec
    if spec.strategy != "validate":
        return analysis.job
    words = f"{analysis.job} {analysis.model or 'a saved model'}"
    if analysis.job == "compare":
        return f"{words} with {analysis.against or spec.against_column or 'a saved model'}"
    return words


def _costs(plan: Plan) -> list[str]:
    if not plan.epsilon:
        return ["The study asks for exact sums. It has no privacy bound, and spends no ε."]
    costs = {site: plan.epsilon_at(site) for site in plan.sites}
    less = [f"{site} ({cost:.3g})" for site, cost in costs.items() if cost < plan.epsilon]
    return [
        f"The whole study costs each site ε = {plan.epsilon:g} at δ = {plan.delta:g}"
        + (f", but less at {text.listed(less)}" if less else "")
        + ". At each site the shares add up, and the analyses' own ε do not.",
        best_guess(rho_for(plan.epsilon, plan.delta), plan.person),
        *_guesses(plan.analyses[0].spec.study),
    ]


def _guesses(study: StudySchema) -> Iterator[str]:
    """Dummy rows follow these too, so only a reader can see a wrong one before it costs."""
    inputs = study.derivations.inputs
    if names := guesses.guessed(study, study.derivations.columns):
        taken = text.listed(f"{name!r} for {guesses.NOUNS[inputs[name].kind]}" for name in names)
        yield (
            f"The schema's expressions take {taken}. To check that costs 2% of each analysis, "
            "which a type for each column saves, with a date_order for dates."
        )
