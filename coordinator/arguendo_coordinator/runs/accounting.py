"""A run's metrics, from the sites' ledgers and the coordinator's own count."""

from collections.abc import Mapping
from dataclasses import asdict

import numpy as np

from arguendo_coordinator.runs.exchange import Exchange
from arguendo_coordinator.runs.federation import Federation, Outcome
from arguendo_core import text
from arguendo_core.arrays import Integers
from arguendo_core.formats.metrics import (
    Confusion,
    Costs,
    Link,
    Metrics,
    Overhead,
    Privacy,
    SiteMetrics,
    SiteScores,
    StudyScores,
)
from arguendo_core.messages.session import Assessment, Usage
from arguendo_core.statistics.totals import Totals

# ADI can take thousands of rounds; a sample of them draws the same curve.
MAX_HISTORY = 300


def metrics(
    federation: Federation,
    line: Exchange,
    outcome: Outcome,
    usage: Mapping[str, Usage],
    assessments: Mapping[str, Assessment],
    seconds: float,
) -> Metrics:
    sites = {
        site: _site(federation, site, usage[site], assessments.get(site))
        for site in federation.sites
    }
    totals = {name: sum(getattr(s, name) for s in sites.values()) for name in Costs.model_fields}
    scored = Totals(assessments)
    rules = [rated for model in outcome.models.values() for rated in model.rules]
    links = [Link(sender=site, **asdict(t)) for site, u in usage.items() for t in u.transfers]
    stride = len(federation.history) // MAX_HISTORY + 1
    return Metrics(
        **totals,
        rows_total=federation.rows,
        rows_held_out=federation.rows_held_out,
        rows_unlabelled=federation.rows_unlabelled,
        privacy=_privacy(federation),
        scores=_scores(federation, scored) if assessments else None,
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
        confusion=_confusion(federation, assessments, scored),
        notes=[*federation.warnings, *federation.notes, *_policy_notes(usage)],
        warnings=federation.warnings,
        details=federation.details,
        models=dict(outcome.assigned),
        sites=sites,
        links=[*links, *line.links()],
        history=federation.history[::-1][::stride][::-1],
    )


def _site(
    federation: Federation, site: str, usage: Usage, assessment: Assessment | None
) -> SiteMetrics:
    begun, scores = federation.sites[site], None
    if assessment is not None:
        scores = SiteScores(rows=assessment.rows, joint=assessment.joint, local=assessment.local)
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
    return Privacy(masked=masked, groups=None, **asdict(bound), unprotected=federation.unprotected)


def _noisy_cells(federation: Federation, scored: Totals) -> Integers:
    classes = len(federation.schema.classes)
    return scored.whole("confusion", classes, classes)


def _scores(federation: Federation, scored: Totals) -> StudyScores | None:
    if federation.privacy:
        cells = _noisy_cells(federation, scored)
        # With many classes, the many cells of mistakes would add up to more noise than count.
        scored_rows = federation.rows_held_out if federation.spec.holdout else federation.rows
        total = int(cells.clip(0).sum()) if len(cells) == 2 else scored_rows
        right = float(np.clip(cells.trace(), 0, total))
        return StudyScores(rows=total, accuracy=right / total) if total else None
    if not federation.spec.masked:
        return None
    rows, right, right_alone, loss = scored.real("sums", 4).tolist()
    if rows < 1:
        return None
    return StudyScores(
        rows=round(rows),
        accuracy=right / rows,
        local_accuracy=right_alone / rows if federation.spec.holdout else None,
        log_loss=loss / rows or None,
    )


def _confusion(
    federation: Federation, assessments: Mapping[str, Assessment], scored: Totals
) -> Confusion | None:
    classes = federation.schema.classes
    if federation.privacy and assessments:
        cells = _noisy_cells(federation, scored).clip(0).tolist()
        return Confusion(classes=classes, counts=cells, withheld=0, noise=scored.noise("confusion"))
    if federation.spec.masked and assessments:
        rows = round(scored.real("sums", 4)[0])
    else:  # a site of the first release gives no cell at all if it has too few rows
        told = {site: assessment for site, assessment in assessments.items() if assessment.rows}
        rows, scored = sum(assessment.rows for assessment in told.values()), Totals(told)
    if not rows:
        return None
    counts = scored.whole("confusion", len(classes), len(classes))
    counts = np.where(counts < federation.min_group, 0, counts)
    withheld = rows - int(counts.sum())
    unknown = (counts == 0) & bool(withheld)
    return Confusion(
        classes=classes,
        counts=np.where(unknown, np.array(None), counts).tolist(),
        withheld=withheld,
        partial=bool(withheld) and not federation.spec.masked and len(assessments) > 1,
    )


def _policy_notes(usage: Mapping[str, Usage]) -> list[str]:
    notes = []
    for site, used in usage.items():
        if used.budget_spent:
            notes.append(f"The row budget of site {site} ran out, so it kept some rows back.")
        if used.rules_withheld:
            rules = text.count(used.rules_withheld, "rule")
            notes.append(f"Site {site} withheld {rules} for covering less than its minimum group.")
    return notes
