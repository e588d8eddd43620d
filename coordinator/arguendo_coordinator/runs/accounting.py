"""A run's metrics, from the sites' ledgers and the coordinator's own count."""

from collections.abc import Mapping
from dataclasses import asdict

import numpy as np

from arguendo_coordinator.runs.exchange import Exchange
from arguendo_coordinator.runs.federation import Federation, Outcome
from arguendo_core import text
from arguendo_core.data.profile import Profile
from arguendo_core.errors import ProtocolError
from arguendo_core.formats.metrics import (
    Confusion,
    Costs,
    Link,
    Metrics,
    Overhead,
    SiteMetrics,
    SiteScores,
)
from arguendo_core.messages.session import Assessment, Usage

# ADI can take thousands of rounds; a sample of them draws the same curve.
MAX_HISTORY = 300


def metrics(
    federation: Federation,
    line: Exchange,
    outcome: Outcome,
    profiles: Mapping[str, Profile],
    usage: Mapping[str, Usage],
    assessments: Mapping[str, Assessment],
    seconds: float,
) -> Metrics:
    sites = {
        site: _site(federation, site, profiles[site], usage[site], assessments.get(site))
        for site in federation.sites
    }
    totals = {name: sum(getattr(s, name) for s in sites.values()) for name in Costs.model_fields}
    rules = [rated for model in outcome.models.values() for rated in model.rules]
    links = [Link(sender=site, **asdict(t)) for site, u in usage.items() for t in u.transfers]
    stride = len(federation.history) // MAX_HISTORY + 1
    return Metrics(
        **totals,
        strategy=federation.spec.strategy,
        rules=len(rules),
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
        confusion=_confusion(federation.schema.classes, assessments),
        notes=[*federation.notes, *_policy_notes(usage)],
        details=federation.details,
        models=dict(outcome.assigned),
        sites=sites,
        links=[*links, *line.links()],
        history=federation.history[::-1][::stride][::-1],
    )


def _site(
    federation: Federation, site: str, profile: Profile, usage: Usage, assessment: Assessment | None
) -> SiteMetrics:
    begun, scores = federation.sites[site], None
    if assessment is not None:
        scores = SiteScores(rows=assessment.rows, joint=assessment.joint, local=assessment.local)
    return SiteMetrics(
        rows_total=begun.rows,
        rows_held_out=begun.held_out,
        rows_unlabelled=profile.unlabelled,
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


def _confusion(classes: tuple[str, ...], assessments: Mapping[str, Assessment]) -> Confusion | None:
    scored = {site: assessment for site, assessment in assessments.items() if assessment.rows}
    if not scored:
        return None
    for site, assessment in scored.items():
        if len(assessment.confusion) != len(classes) ** 2:
            raise ProtocolError(f"site {site} sent a malformed Assessment.")
    counts = np.sum([a.confusion for a in scored.values()], axis=0).reshape(len(classes), -1)
    withheld = sum(assessment.rows for assessment in scored.values()) - int(counts.sum())
    return Confusion(classes=classes, counts=counts.tolist(), withheld=withheld)


def _policy_notes(usage: Mapping[str, Usage]) -> list[str]:
    notes = []
    for site, used in usage.items():
        if used.budget_spent:
            notes.append(f"The row budget of site {site} ran out, so it kept some rows back.")
        if used.rules_withheld:
            rules = text.count(used.rules_withheld, "rule")
            notes.append(f"Site {site} withheld {rules} for covering less than its minimum group.")
    return notes
