"""What is particular to an outcome in scoring a model. A family names its `Measures`."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.data.table import Table
from arguendo_core.families.base import Targets
from arguendo_core.formats.metrics import Confusion
from arguendo_core.formats.validation import Decision, Figures, Validation
from arguendo_core.model.model import RuleModel
from arguendo_core.model.training import ScoreBands
from arguendo_core.statistics.bins import cuts
from arguendo_core.statistics.look import Grid, Look
from arguendo_core.statistics.mechanism import Mechanism
from arguendo_core.validation import design
from arguendo_core.validation.histogram import Histogram
from arguendo_core.validation.plan import Pilot, Plan
from arguendo_core.validation.suppression import Claim
from arguendo_core.validation.totals import Found, Histograms, SetTotals

# Every field of a set's figures, those that tell more than its size, and those that tell of events.
EVERYTHING = frozenset(Figures.model_fields) - {"reasons"}
MEASURED = EVERYTHING - {"rows"}
OF_EVENTS = MEASURED - {"accuracy", "log_loss", "brier"}
OF_A_DECISION = frozenset(Decision.model_fields) - {"threshold", "reasons"}

# Shares of the budget: of a look that chooses bins, and of all those that come before a last one.
_SCORES_LOOK, _EARLIER_LOOKS = 0.15, 0.2
_MOST_LOOKS = 8
_FINEST_ROWS = 2000  # no more of them get a bin of their own, where bins are summed by group
_LOOK_NOISES = 40  # an earlier look needs the rows to be so many times its noise


@dataclass(frozen=True)
class Setting:
    """What a plan may depend on, besides the model. `rho` is infinite if the sums are exact."""

    rows: int = 1
    rho: float = math.inf
    # Of two classes: the one to judge, unless each of them is.
    positive: str = ""
    every_class: bool = False
    thresholds: Sequence[float] = ()
    at: float | None = None
    # Whether the rows are only a sample of the sites' tables.
    held_out: bool = False
    # Whether the rows have weights, whether they belong to people, and whether two models are to
    # be compared on them.
    weighted: bool = False
    clustered: bool = False
    paired: bool = False
    # Under noise: whether each person was seen to have one row.
    one_row_each: bool = False
    coarse: bool = False

    @property
    def noisy(self) -> bool:
        return self.rho < math.inf


@dataclass(frozen=True)
class Survey:
    """About so many `rows`, a first pass at a share of the `budget`, and the `least` group."""

    rows: int
    budget: Mechanism
    ask: Callable[["Measures", float], SetTotals]
    least: int = 0

    def earlier_shares(self, quantities: int) -> list[float]:
        """Those of the looks that the study can afford before the last, to find its rows."""
        share = self.budget.share_for(max(self.rows, 1) / _LOOK_NOISES, quantities)
        share = max(share, _EARLIER_LOOKS / _MOST_LOOKS)
        return [share] * int(_EARLIER_LOOKS / share)

    def scores(self, measures: "Measures", centres: Sequence[float]) -> list[Look]:
        """A look at quantities on a log scale, with cells as fine as the rows can fill."""
        step = 20 * self.budget.noise(_SCORES_LOOK, len(centres)) / max(self.rows, 1)
        step = 2.0 ** min(max(round(math.log2(step)), -5), 0)
        grids = [Grid(centre, step) for centre in centres]
        for share in self.earlier_shares(4 * len(grids))[
            :2
        ]:  # bins gain less from them than limits
            looks = self.look(measures, grids, share)
            grids = [
                look.closer() or (Grid(round(look.median, 2), grid.step) if look.found else grid)
                for grid, look in zip(grids, looks, strict=True)
            ]
            if not any(look.closer() for look in looks):
                break
        return self.look(measures, grids, _SCORES_LOOK)

    def look(self, measures: "Measures", grids: Sequence[Grid], share: float) -> list[Look]:
        """At each of the quantities that the measures watch."""
        totals = self.ask(measures.changed(grids=tuple(grids)), share)
        rows, noise = float(totals.values["rows"].sum()), totals.noise["look"]
        lines = zip(grids, totals.values["look"], strict=True)
        return [Look(grid.edges, counts, noise, rows) for grid, counts in lines]


class Measures(ABC):
    """How the scores of one kind of outcome follow from histograms, which add over sites.

    A site makes `scored` rows of its table, and histograms of each set of them, in up to two
    passes. Looks at all the rows may come first, to suit the plan to them. Under noise, a row's
    part in a histogram must depend on no other row.
    """

    # The first pass's share of the budget that the looks leave. With none, there is no first pass.
    pilot_share: float
    # Whether the figures' `events` count rows, and so are held to a group.
    events_are_rows: ClassVar[bool] = True
    # The lines of `scored`.
    lines: int
    # What a comparison pairs: the measures that need only an order, and those that need more.
    ranking: ClassVar[tuple[str, ...]] = ()
    losses: ClassVar[tuple[str, ...]] = ()

    def __init__(self, model: RuleModel, plan: Plan, noisy: bool = False) -> None:
        """Raises `ValueError` or `IndexError` if the plan does not suit the model."""
        self.model, self.plan, self.noisy = model, plan, noisy
        # The most that a row adds to a sum. With no limit, the sum also keeps all its digits.
        self._limit = 1 if noisy else math.inf
        # The edges of the first pass's bins: close together near 0, and out to ±50.
        self._grid: Floats = (np.sinh(np.linspace(-6, 6, plan.cells - 1)) / 4).round(5)

    @classmethod
    @abstractmethod
    def planned(cls, model: RuleModel, setting: Setting) -> Plan: ...

    @classmethod
    def suited(cls, model: RuleModel, setting: Setting) -> Self:
        """The measures with which the party that plans starts."""
        plan = dict(cls.planned(model, setting))
        plan |= {"weighted": setting.weighted, "coarse": setting.coarse}
        # Under noise no group could be seen, and a site has already counted each person as one.
        if not setting.noisy and (setting.weighted or setting.clustered or setting.paired):
            plan |= {"clustered": setting.clustered, "groups": design.GROUPS}
        return cls(model, Plan(**plan), setting.noisy)

    def changed(self, **plan: Any) -> Self:
        return type(self)(self.model, Plan(**dict(self.plan) | plan), self.noisy)

    def focused(self, survey: Survey) -> Self:
        """With a plan that suits the rows, which the model may say little of."""
        return self

    # At a site.

    @abstractmethod
    def scored(self, model: RuleModel, table: Table, targets: Targets) -> Floats:
        """Line × row: all that the histograms need. The model may be a fold's, or a site's."""

    def watched(self, rows: Floats) -> Floats:
        """Quantity × row: what a look is at."""
        return rows[:0]

    def _look(self, rows: Floats) -> dict[str, Histogram]:
        edges = [Grid(*grid).edges for grid in self.plan.grids]
        cells = np.array([*map(np.searchsorted, edges, self.watched(rows))], dtype=np.intp)
        if len(cells) != len(edges):
            raise ValueError("each grid needs a quantity")
        return {
            "look": Histogram(cells, len(edges[0]) + 1),
            "rows": Histogram(0 * cells[:1], 1, share=0.05),
        }

    def first(self, rows: Floats) -> dict[str, Histogram]:
        return {}

    @abstractmethod
    def second(self, rows: Floats, pilot: Pilot) -> dict[str, Histogram]: ...

    def no_rows(self) -> Floats:
        return np.zeros((self.lines + design.LINES * self.plan.has_design, 0))

    def histograms(
        self, rows: Floats, pilot: Pilot | None, part: bool = False
    ) -> dict[str, Histogram]:
        """Those of the first pass or, given what that found, of the second, in every view.

        The `rows` may be only a `part` of the study's. A look takes them as they are.
        """
        scored, looking = rows[: self.lines], pilot is None and bool(self.plan.grids)
        with np.errstate(all="ignore"):
            if looking:
                made = self._look(scored if self.noisy else rows)
            else:
                made = self.first(scored) if pilot is None else self.second(scored, pilot)
        made = {name: lot for name, lot in made.items() if lot.share or not self.noisy}
        if looking or not self.plan.has_design:
            return made
        return design.views(made, rows[self.lines :], self.plan, part)

    # From the totals.

    def pilot(self, totals: SetTotals, least: int) -> Pilot:
        """Each of its bins holds `least` rows."""
        return Pilot()

    @abstractmethod
    def figures(self, totals: SetTotals) -> Figures: ...

    def counted(self, totals: SetTotals) -> Figures:
        """The `figures`, with counts that are of rows whatever their weights."""
        figures = self.figures(totals)
        if totals.rows is totals or not figures.rows:
            return figures
        unweighted = self.figures(totals.rows)
        return _recounted(figures, unweighted) if unweighted.rows else unweighted

    def measurer(self, totals: SetTotals) -> Callable[[Histograms], Found]:
        """What gives the `ranking` and the `losses`, of these totals or of nearby ones."""
        return lambda _: {}

    def _empty(self) -> Figures:
        return Figures(reasons={"rows": "noise" if self.noisy else "no rows"})

    @abstractmethod
    def claim(self, figures: Figures, totals: SetTotals, least: int) -> Claim:
        """Which rows the figures tell of, in the same shape for every set."""

    @abstractmethod
    def complete(self, validation: Validation, totals: SetTotals, least: int) -> None:
        """Add what only all the rows have, such as curves, whose points lie `least` rows apart."""

    def bands(self, totals: SetTotals, least: int) -> ScoreBands | None:
        """How the rows' scores lie, for a stability index. Each band holds `least` rows."""
        return None

    def warnings(self, figures: Figures, totals: SetTotals) -> Iterator[str]:
        """Of a target that is so unlike the predictions that it may be in other units."""
        return iter(())

    def confusion(self, totals: SetTotals, least: int) -> Confusion | None:
        """The confusion matrix, if the model predicts classes."""
        return None

    # For a party that holds the rows.

    def _finest(self, rows: Floats) -> Self:
        """With a plan that loses next to nothing of these rows."""
        return self

    def first_alone(self, rows: Floats) -> SetTotals:
        """The first pass, or a look, at one site."""
        totals = SetTotals()
        for name, histogram in self.histograms(rows, None, True).items():
            totals.add(name, histogram.total())
        return totals

    def alone(self, rows: Floats) -> tuple[Self, SetTotals]:
        """Both passes at one site: the totals, and the measures that can read them."""
        step = 1 + rows.shape[1] // _FINEST_ROWS if self.plan.groups else 1
        measures = self._finest(rows[: self.lines, ::step])
        totals = measures.first_alone(rows)
        for name, histogram in measures.histograms(rows, measures.pilot(totals, 1), True).items():
            totals.add(name, histogram.total())
        return measures, totals

    @abstractmethod
    def evaluated(self, rows: Floats) -> dict[str, Any]:
        """What `evaluate` gives of some rows, unrounded. None stands for what is undefined."""

    # Bins of equal size, for the outcomes that need a first pass to find them.

    def _ranks(self, places: Floats, share: float) -> Histogram:
        cells = np.searchsorted(self._grid, places, side="right")
        return Histogram(cells[None], len(self._grid) + 1, share=share, steady=True)

    def _quantiles(self, counts: Floats, least: float, bins: int) -> tuple[float, ...]:
        """The edges of about so many bins, of which none has less than `least` rows."""
        *below, rows = np.rint(counts.cumsum()).astype(np.int64)
        upto, bins = np.array(below), max(min(bins, int(rows // max(least, 1))), 1)
        wanted = [int(np.abs(upto - rows * at / bins).argmin()) for at in range(1, bins)]
        kept = cuts(upto, rows, round(max(least, 0.6 * rows / bins, 1)), wanted)
        return tuple(self._grid[kept].tolist())


def _recounted(figures: Figures, plain: Figures) -> Figures:
    figures.rows, figures.events, figures.expected = plain.rows, plain.events, plain.expected
    for decision, own in zip(figures.decisions, plain.decisions, strict=False):
        decision.rows, decision.flagged = own.rows, own.flagged
    for label, lot in figures.classes.items():
        _recounted(lot, plain.classes[label])
    return figures


def two_groups(figures: Figures, rows: float, within: Sequence[Claim] = ()) -> Claim:
    """So many sums of numbers would give away the values of one group, so they need two."""
    half = max(rows // 2, min(rows, 1))
    measured = Claim(figures, MEASURED, [half], "few rows", within)
    return Claim(figures, EVERYTHING, [rows], "few rows", [measured])
