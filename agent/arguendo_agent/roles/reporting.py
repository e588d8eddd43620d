"""The figures that a site gives about a finished model, whatever the strategy."""

import numpy as np

from arguendo_agent.roles.base import Role, Site, Step
from arguendo_core import text
from arguendo_core.data.conditions import Values
from arguendo_core.data.schema import Column, Kind
from arguendo_core.data.site_data import SiteData
from arguendo_core.data.table import Examples
from arguendo_core.messages.session import Assessment, Spell, Spellings, Tallies, Tally
from arguendo_core.model import scoring
from arguendo_core.model.model import RuleModel


def hold_out(
    examples: Examples, share: float, rng: np.random.Generator
) -> tuple[Examples, Examples | None]:
    """Training rows and held-out rows, with the classes in the same proportions in both."""
    if not share:
        return examples, None
    by_class = np.lexsort((rng.random(examples.size), examples.labels.codes))
    count = min(round(share * examples.size), examples.size - 1)
    held = np.zeros(examples.size, dtype=np.bool_)
    held[by_class[((np.arange(count) + 0.5) * examples.size / max(count, 1)).astype(int)]] = True
    return examples.take(np.flatnonzero(~held)), examples.take(np.flatnonzero(held))


def tally(site: Site, request: Tally) -> Step:
    examples, allowance = site.examples, site.allowance
    exposed = 0

    def reportable(rows: int) -> int:
        nonlocal exposed
        if not allowance.reports_on(rows):
            return 0
        exposed |= rows if allowance.is_small(rows) else 0
        return rows

    support, correct = [], []
    for rule in request.rules:
        rows = reportable(rule.body.covers(examples.table))
        support.append(rows.bit_count())
        correct.append((rows & examples.labelled(rule.label)).bit_count())
    rows = reportable(examples.table.all_rows)
    classes = tuple((rows & examples.labelled(label)).bit_count() for label in site.schema.classes)
    return Step(Tallies(tuple(support), tuple(correct), classes), exposed=exposed)


def spell(site: Site, data: SiteData, request: Spell) -> Spellings:
    """An answer shows that the site has the category, so none is given for a rare one."""
    allowance, columns = site.allowance, []
    for column in request.columns:
        known = site.schema.by_name.get(column.name)
        if known is None or known.kind is not Kind.CATEGORY:
            continue
        written = data.spellings(column.name)
        spellings = []
        for key in map(text.key, column.spellings):
            rows = site.examples.table.passing(Values(column.name, frozenset([key])))
            told = allowance.allow_rows and rows & allowance.charged
            if key in written and (told or rows.bit_count() >= allowance.min_group):
                spellings.append(written[key])
        columns.append(Column(column.name, column.kind, tuple(spellings)))
    return Spellings(tuple(columns))


def assess(role: Role, held_out: Examples | None, model: RuleModel) -> Assessment:
    site = role.site
    examples = site.examples if held_out is None else held_out
    if examples.size < site.allowance.min_group:
        return Assessment()
    truth = examples.labels.recoded(site.schema.classes)
    predictions = model.predict(examples.table)
    cells = scoring.confusion(truth, predictions.labels.codes, len(site.schema.classes)).ravel()
    cells[cells < site.allowance.min_group] = 0
    return Assessment(
        examples.size,
        scoring.score_predictions(predictions, truth),
        None if held_out is None else scoring.score(role.local_model(), held_out),
        tuple(cells.tolist()),
    )
