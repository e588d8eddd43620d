"""Whether a column holds numbers, dates or words, from noisy counts of its cells."""

from collections.abc import Sequence

from arguendo_coordinator.runs.discovery.surveyor import CLEAR, FAINT, Estimate, Surveyor
from arguendo_core.data.profile import CellKind
from arguendo_core.messages.statistics import Sums
from arguendo_core.messages.survey import CountKinds


def count_kinds(surveyor: Surveyor, columns: Sequence[str], most: float) -> dict[str, Estimate]:
    """Each column's cells of each `CellKind`. Those that show none clearly are counted again.

    It spends at `most` this share of the budget.
    """
    counts = {column: Estimate() for column in columns}
    noise = surveyor.rows / 2 / (CLEAR + FAINT)  # enough for a column that is half empty
    for _ in range(2):
        if not columns:
            break
        rho = surveyor.mechanism.spend(surveyor.share_for(noise, len(columns), most / 2))
        totals = surveyor.total(CountKinds(tuple(columns), rho), Sums)
        for column, own in zip(columns, totals.real("kinds", -1, len(CellKind)), strict=True):
            counts[column].add(own, totals.noise("kinds"))
        columns = [column for column in columns if not counts[column].above(CLEAR).any()]
        noise /= 4
    return counts
