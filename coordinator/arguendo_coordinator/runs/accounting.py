"""A run's metrics, from the sites' ledgers and the coordinator's own count."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import asdict

from arguendo_coordinator.runs import cohort
from arguendo_coordinator.runs.exchange import Exchange
from arguendo_coordinator.runs.federation import Federation, Outcome
from arguendo_coordinator.validation.scoring import Scores
from arguendo_core import text
from arguendo_core.formats.metrics import (
    Costs,
    Link,
    Metrics,
    Overhead,
    Privacy,
    SiteMetrics,
    SiteScores,
)
from arguendo_core.messages.session import Usage

# ADI can take thousands of rounds; a sample of them draws the same curve.
MAX_HISTORY = 300


def metrics(
    federation: Federation,
    line: Exchange,
    outcome: Outcome,
    usage: Mapping[str, Usage],
    scores: Scores,
    seconds: float,
) -> Metrics:
    sites = {
        site: _site(federation, site, usage[site], scores.sites.get(site))
        for site in federation.sites
    }
    totals = {name: sum(getattr(s, name) for s in sites.values()) for name in Costs.model_fields}
    rules = [rated for model in outcome.models.values() for rated in model.rules]
    links = [Link(sender=site, **asdict(t)) for site, u in usage.items() for t in u.transfers]
    stride = len(federation.history) // MAX_HISTORY + 1
    warnings = [*_notices(federation), *federation.warnings]
    return Metrics(
        **totals,
        rows_total=federation.rows,
        rows_held_out=federation.rows_held_out,
        rows_unlabelled=federation.rows_unlabelled,
        rows_incomplete=federation.rows_incomplete,
        rows_wild=federation.rows_wild,
        flow=cohort.published(federation),
        made_up=federation.made_up,
        privacy=_privacy(federation),
        scores=scores.study,
        strategy=federation.spec.strategy,
        rules=len(rules),
        terms=sum(model.terms for model in outcome.models.values()),
        single_row_rules=sum(rated.support == 1 for rated in rules),
        contested_rules=sum(rated.contested for rated in rules),
        rounds=len(federation.history),
        round_trips=line.steps,
        seconds=seconds,
        coordinator_bytes_sent=sum(link.bytes for link in line.links()),
        overhead=Overhead(
            retransmitted_bytes=sum(u.retransmitted_bytes for u in usage.values()),
            metrics_report_bytes=line.metrics_report_bytes,
        ),
        scored_on="held-out" if federation.spec.holdout else "training",
        at=federation.spec.at,
        confusion=scores.confusion,
        notes=[*warnings, *federation.notes, *_policy_notes(usage)],
        warnings=warnings,
        proportional_hazards=federation.proportional_hazards,
        details=federation.details,
        models=dict(outcome.assigned),
        sites=sites,
        links=[*links, *line.links()],
        history=federation.history[::-1][::stride][::-1],
    )


def _site(
    federation: Federation, site: str, usage: Usage, scores: SiteScores | None
) -> SiteMetrics:
    begun = federation.sites[site]
    told = begun.rows or not (federation.spec.masked or federation.privacy)
    return SiteMetrics(
        rows_total=begun.rows if told else None,
        rows_held_out=begun.held_out if told else None,
        rows_unlabelled=federation.unlabelled[site] if told else None,
        rows_shared=usage.rows_shared,
        rows_exposed=usage.rows_exposed,
        rules_sent=sum(transfer.rules for transfer in usage.transfers),
        rules_withheld=usage.rules_withheld,
        bytes_sent=sum(transfer.bytes for transfer in usage.transfers),
        induction_calls=usage.induction_calls,
        cpu_seconds=usage.cpu_seconds,
        learner=begun.learner if federation.spec.traits.uses_learner else None,
        min_group=begun.min_group,
        scores=scores,
    )


def _privacy(federation: Federation) -> Privacy:
    masked, bound = federation.spec.masked, federation.privacy
    if bound is None:
        return Privacy(masked=masked, groups="study")
    return Privacy(masked=masked, groups=None, **asdict(bound))


def _notices(federation: Federation) -> Iterator[str]:
    """What the sites noticed of their own tables, once for all those that say the same."""
    told: dict[str, list[str]] = defaultdict(list)
    for site, begun in federation.sites.items():
        for notice in begun.notices:
            told["".join(filter(str.isprintable, notice[:1000]))].append(site)
    for notice, sites in told.items():
        who = f"Site {sites[0]}" if len(sites) == 1 else f"Each of {text.listed(sites)}"
        yield f"{who} says that {notice}. Its own log has the details."


def _policy_notes(usage: Mapping[str, Usage]) -> list[str]:
    notes = []
    for site, used in usage.items():
        if used.budget_spent:
            notes.append(f"The row budget of site {site} ran out, so it kept some rows back.")
        if used.rules_withheld:
            rules = text.count(used.rules_withheld, "rule")
            notes.append(f"Site {site} withheld {rules} for covering less than its minimum group.")
    return notes
