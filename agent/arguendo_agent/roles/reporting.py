"""The figures that a site gives about a finished model, whatever the strategy."""

import numpy as np

from arguendo_agent.disclosure.names import may_name
from arguendo_agent.roles.base import Role, Site
from arguendo_core import bits, text
from arguendo_core.data.schema import Column, Kind
from arguendo_core.data.site_data import SiteData
from arguendo_core.data.table import Examples
from arguendo_core.messages.session import Assessment, Spell, Spellings, Tallies, Tally
from arguendo_core.model import scoring
from arguendo_core.model.model import RuleModel
from arguendo_core.statistics.statistic import Draft, OwnFigure, RowSets, Statistic, all_rows, sides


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


def tally(site: Site, request: Tally) -> Draft:
    examples, everything = site.examples, site.examples.table.all_rows
    covers = [rule.body.covers(examples.table) for rule in request.rules]
    right = [c & examples.labelled(r.label) for c, r in zip(covers, request.rules, strict=True)]
    classes = bits.counts(map(examples.labelled, site.schema.classes))
    about = sides(bits.counts(covers), examples.size)
    figures = {
        "support": Statistic(bits.counts(covers), about, payable=covers),
        "correct": Statistic(bits.counts(right), about, payable=covers),
        "classes": Statistic(classes[None], all_rows(examples.size), payable=[everything]),
    }
    return Draft(Tallies(), figures)


def spell(site: Site, data: SiteData, request: Spell) -> Spellings:
    """An answer shows that the site has the category, so none is given for a rare one."""
    allowance, table, columns = site.allowance, site.examples.table, []
    for column in request.columns:
        known = site.schema.by_name.get(column.name)
        if known is None or known.kind is not Kind.CATEGORY:
            continue
        written = data.spellings(column.name)
        spellings = tuple(
            written[key]
            for key in map(text.key, column.spellings)
            if key in written
            and may_name(table, column.name, key, allowance.min_group, allowance.charged)
        )
        columns.append(Column(column.name, column.kind, spellings))
    return Spellings(tuple(columns))


def assess(role: Role, held_out: Examples | None, model: RuleModel) -> Draft:
    site = role.site
    examples = site.examples if held_out is None else held_out
    if not examples.size:
        return Draft(Assessment(), {})
    truth = examples.labels.recoded(site.schema.classes)
    predictions = model.predict(examples.table)
    cells = scoring.confusion(truth, predictions.labels.codes, len(site.schema.classes))
    joint, local = scoring.score_predictions(predictions, truth), None
    if held_out is not None:
        local = scoring.score(role.local_model(), held_out)
    about = all_rows(examples.size, "scored")
    figures: dict[str, Statistic | OwnFigure] = {
        "rows": OwnFigure(examples.size, about),
        "joint": OwnFigure(joint, about),
        "local": OwnFigure(local, about),
        "confusion": Statistic(cells, (RowSets(cells),)),
    }
    return Draft(Assessment(), figures)
