"""With exact sums: the rows, events and people at each level of a term, under the group rule."""

from collections.abc import Sequence
from itertools import combinations, islice

import numpy as np

from arguendo_core.arrays import Integers
from arguendo_core.bits import Mask
from arguendo_core.data.table import Categories, Cells, Numbers, Table
from arguendo_core.formats.effects import Counts
from arguendo_core.messages.queries import Slope
from arguendo_core.statistics.statistic import is_small
from arguendo_core.validation.suppression import hidden
from arguendo_learners.sealed.search.effects.whole_terms import WholeTerm
from arguendo_learners.sealed.search.sites import Sites


def count_levels(sites: Sites, wholes: Sequence[WholeTerm]) -> tuple[Counts, list[list[Counts]]]:
    """The study's counts and, for each whole term, its levels' and then the other rows'."""
    lots = [[part.level for part in whole.parts if part.level is not None] for whole in wholes]
    lines = iter(sites.level_counts([[()], *filter(None, lots)]))
    study, _ = islice(lines, 2)
    (overall,) = _published(sites, study[None], study, study[None][:0])
    levels = [np.array([*islice(lines, len(lot) + 1)]) if lot else None for lot in lots]

    def published(whole: WholeTerm, own: Integers) -> list[Counts]:
        less_gaps = [
            _holding_gaps(other, theirs) - own[0]
            for other, theirs in zip(wholes, levels, strict=True)
            if theirs is not None
            and whole.parts[0].is_gap
            and whole.label in (beside.label for beside in other.beside)
        ]
        return _published(sites, own, study, np.reshape(less_gaps, (-1, len(study))))

    pairs = zip(wholes, levels, strict=True)
    return overall, [[] if own is None else published(whole, own) for whole, own in pairs]


def _holding_gaps(whole: WholeTerm, lines: Integers) -> Integers:
    """Of a formula's term: the line of the level that a row with no values counts as."""
    levels = (part.level for part in whole.parts if isinstance(part.level, Slope))
    for line, test in zip(lines, filter(None, (own.expression for own in levels)), strict=False):
        nothing: dict[str, Cells] = {
            node.name: Categories.of([None]) if node.op == "is" else Numbers(np.full(1, np.nan))
            for node in test.nodes()
        }
        if test.on(Table(nothing, 1))[0] == 1:
            return np.asarray(line)
    return np.asarray(lines[-1])


def _sizes(sites: Sites, lines: Integers, study: Integers) -> Integers:
    """Line × size: the sets of rows that the outcome's counts tell of."""
    if sites.family.has_classes:
        return lines[:, 2:]
    # Where no row has two events, their number also gives that of the rows with none.
    if len(study) > 2 and study[2] == study[3]:
        return np.column_stack([lines[:, 2], lines[:, 0] - lines[:, 2]])
    return lines[:, 2:3]


def _published(sites: Sites, lines: Integers, study: Integers, implied: Integers) -> list[Counts]:
    """Each line, as the `study`'s, has the rows, the people, and then the outcome's counts.

    Beside another term's, the outcome's counts would give the `implied` lines too.
    """
    rows, people, outcomes = lines[:, 0], lines[:, 1], lines[:, 2:]
    least, has_classes = sites.min_group, sites.family.has_classes
    overlap = rows.sum() > study[0]
    no_rows = _withheld(rows[:, None], least, overlap)
    no_outcomes = _withheld(_sizes(sites, lines, study), least, overlap, no_rows)
    no_outcomes |= is_small(_sizes(sites, implied, study), least).any()
    # The people who are at several levels show by subtraction too.
    no_people = no_rows | is_small(people.sum() - study[1], least)
    found = []
    for at, line in enumerate(outcomes.tolist()):
        figures = {"rows": (int(rows[at]), no_rows[at])}
        if sites.spec.person:
            figures["people"] = int(people[at]), no_people[at]
        if line:
            name, value = ("by_class", line) if has_classes else ("events", line[1])
            figures[name] = value, no_outcomes[at]
        told = {name: value for name, (value, withheld) in figures.items() if not withheld}
        reasons = {name: "few or covers" for name in figures if name not in told}
        found.append(Counts.model_validate({**told, "reasons": reasons}))
    return found


def _withheld(sizes: Integers, least: int, overlap: bool, already: Mask | bool = False) -> Mask:
    """Given level × size. Of levels that `overlap`, one may lie within another: all or none go."""
    withheld = hidden(sizes / 1, least, already)
    if not overlap:
        return withheld
    near = any(is_small(abs(one - other), least).any() for one, other in combinations(sizes, 2))
    return np.full(len(sizes), near or withheld.any())
