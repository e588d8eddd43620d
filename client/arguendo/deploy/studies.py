"""What the sites say of a plan that is not yet proposed, for its operator."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from arguendo.deploy import dry_run
from arguendo.deploy.control import Control
from arguendo.plans import checks
from arguendo.results.summary import aligned, filled
from arguendo_coordinator.runs.exchange import site_error
from arguendo_core import text
from arguendo_core.errors import ArguendoError, ProtocolError
from arguendo_core.messages.dry_run import Quote
from arguendo_core.messages.session import Refusal
from arguendo_core.messages.study import PlanQuote
from arguendo_core.settings.plan import Plan

Answers = Mapping[str, PlanQuote | Refusal]


def check(control: Control, plan: Plan) -> str:
    """Each site's cost and room, and who must approve. Raises if the study would not go ahead."""
    answers = control.quote_study(plan)
    quotes = {site: _by_analysis(plan, site, answer) for site, answer in answers.items()}
    dry_run.raise_all("study", [e for s in answers for e in _errors(s, answers[s], quotes[s])])
    said = {a.name: {site: quotes[site][a.name] for site in a.spec.sites} for a in plan.analyses}
    checks.check(plan, said)
    return _overview(plan, {s: a for s, a in answers.items() if isinstance(a, PlanQuote)})


def _by_analysis(plan: Plan, site: str, answer: PlanQuote | Refusal) -> dict[str, Quote]:
    if isinstance(answer, Refusal):
        return {}
    names = [analysis.name for analysis in plan.analyses if site in analysis.spec.sites]
    if len(names) != len(answer.quotes):
        raise ProtocolError(f"site {site} sent a malformed PlanQuote.")
    return dict(zip(names, answer.quotes, strict=True))


def _errors(
    site: str, answer: PlanQuote | Refusal, quotes: Mapping[str, Quote]
) -> Iterator[ArguendoError]:
    """Each reason once, with its analyses unless it holds for all."""
    if isinstance(answer, Refusal):
        yield site_error(site, answer)
    analyses = defaultdict(list)
    for name, quote in quotes.items():
        for refusal in quote.refusals:
            analyses[refusal].append(repr(name))
    for refusal, names in analyses.items():
        where = site if len(names) == len(quotes) else f"{site}, for {text.listed(names)}"
        yield site_error(where, refusal)


def _overview(plan: Plan, answers: Mapping[str, PlanQuote]) -> str:
    noisy = any(analysis.rho for analysis in plan.analyses)
    rows = [["Site", "Would", *(dry_run.COST_HEADS if noisy else ())]]
    for site, answer in answers.items():
        would = "wait for approval" if answer.needs_approval else "take part"
        rows.append([site, would, *(dry_run.costs(answer.quotes[0], plan.sites) if noisy else ())])
    remarks = ["The sites' policies and headers allow the plan. Their cells were not checked."]
    if awaited := [site for site, answer in answers.items() if answer.needs_approval]:
        remarks.append(
            f"The study starts once the owners of {text.listed(awaited)} have approved it. "
            "Until then nothing about a row leaves."
        )
    if noisy:
        remarks.append(dry_run.ROOM)
    return f"{aligned(rows, left=2)}\n\n{filled(remarks)}"
