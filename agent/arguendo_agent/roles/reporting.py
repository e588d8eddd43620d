"""What a site counts and names, whatever the strategy, and the rows that it holds out."""

import numpy as np

from arguendo_agent.roles.base import Site
from arguendo_core import bits, text
from arguendo_core.data.schema import Column, Kind
from arguendo_core.data.table import Examples
from arguendo_core.messages.session import Spell, Spellings, Tally
from arguendo_core.messages.statistics import Sums
from arguendo_core.statistics.draft import Draft
from arguendo_core.statistics.residues import Words
from arguendo_core.statistics.statistic import Statistic, sides


def hold_out(
    examples: Examples, share: float, rng: np.random.Generator
) -> tuple[Examples, Examples | None]:
    """Training rows and held-out rows, with the classes in the same proportions in both.

    A person's rows stay together, and `share` is then of the people.
    """
    if not share:
        return examples, None
    units = len(strata := examples.unit_strata())
    by_class = np.lexsort((rng.random(units), strata))
    count = min(round(share * units), units - 1)
    chosen = by_class[((np.arange(count) + 0.5) * units / max(count, 1)).astype(int)]
    held = np.isin(examples.units, chosen)
    return examples.take(np.flatnonzero(~held)), examples.take(np.flatnonzero(held))


def hold_out_each(
    examples: Examples, share: float, coins: Words
) -> tuple[Examples, Examples | None]:
    """Under noise: each row by a secret coin of its own, so that no row moves another."""
    if not share:
        return examples, None
    held = coins < np.uint64(min(share * 2**64, 2**64 - 1))
    return examples.take(np.flatnonzero(~held)), examples.take(np.flatnonzero(held))


def tally(site: Site, request: Tally) -> Draft:
    """Each rule's rows and those that it gets right, and whether small counts must be withheld."""
    examples, everything = site.examples, site.examples.table.all_rows
    covers = [rule.body.covers(examples.table) for rule in request.rules]
    right = [c & examples.labelled(r.label) for c, r in zip(covers, request.rules, strict=True)]
    classes = bits.counts(map(examples.labelled, site.schema.classes))
    about = sides(bits.counts(covers), examples.size)
    figures = {
        "support": Statistic(bits.counts(covers), about, payable=covers),
        "correct": Statistic(bits.counts(right), about, payable=covers),
        "classes": Statistic(classes[None], (examples.size,), payable=[everything]),
        "guarded": Statistic(np.array([int(not site.allowance.allow_rows)])),
    }
    return Draft(Sums(), figures)


def spell(site: Site, request: Spell) -> Spellings:
    columns = []
    for column in request.columns:
        known = site.schema.by_name.get(column.name)
        if known is None or known.kind is not Kind.CATEGORY:
            continue
        written = site.spellings(column.name)
        spellings = tuple(written[key] for key in map(text.key, column.spellings) if key in written)
        columns.append(Column(column.name, column.kind, spellings))
    return Spellings(tuple(columns))


def headcount(*rows: int) -> Draft:
    """Of sets that share no row."""
    return Draft(Sums(), {"rows": Statistic(np.array(rows), sensitivity=1)})
