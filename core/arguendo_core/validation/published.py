"""A set's figures as they are published: counts are of rows, and the group rule counts people."""

from arguendo_core.formats.validation import Figures
from arguendo_core.validation.measures import Measures
from arguendo_core.validation.suppression import Claim
from arguendo_core.validation.totals import SetTotals


def figures_of(measures: Measures, totals: SetTotals) -> Figures:
    figures = measures.figures(totals)
    if measures.plan.weighted and figures.rows:
        counted = measures.figures(totals.rows)
        if not counted.rows:
            return counted
        _recount(figures, counted)
    if measures.plan.clustered and figures.rows:
        figures.people = max(measures.figures(totals.people).rows or 0, 1)
    return figures


def _recount(figures: Figures, counted: Figures) -> None:
    figures.rows, figures.events, figures.expected = counted.rows, counted.events, counted.expected
    for decision, plain in zip(figures.decisions, counted.decisions, strict=False):
        decision.rows, decision.flagged = plain.rows, plain.flagged
    for label, own in figures.classes.items():
        _recount(own, counted.classes[label])


def claim_of(measures: Measures, figures: Figures, totals: SetTotals, least: int) -> Claim:
    claim = measures.claim(figures, totals.rows, least)
    if not measures.plan.clustered:
        return claim
    return _of_people(claim, measures.claim(measures.figures(totals.people), totals.people, least))


def _of_people(rows: Claim, people: Claim) -> Claim:
    """A person's shares in a set of rows add up to 1 at most. Any row at all is somebody's."""
    sizes = [max(min(some, 1), n) for some, n in zip(rows.sizes, people.sizes, strict=True)]
    within = [_of_people(*pair) for pair in zip(rows.within, people.within, strict=True)]
    reason = people.reason if rows.reason == "covers" else rows.reason
    return rows._replace(sizes=sizes, reason=reason, within=within)
