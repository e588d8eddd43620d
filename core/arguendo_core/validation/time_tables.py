"""The histograms from which times to an event are scored, and the life tables that they give.

A look at the follow-up sets the horizon and the intervals. The first pass finds bins of risk of
equal size. The second fills a life table for each.
"""

import math
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np

from arguendo_core.arrays import Floats, significant
from arguendo_core.bits import Mask
from arguendo_core.data.response import entries
from arguendo_core.data.table import Table
from arguendo_core.families.base import Targets
from arguendo_core.model.model import RuleModel
from arguendo_core.statistics.look import Grid, below
from arguendo_core.validation import follow_up
from arguendo_core.validation.expected import exposed
from arguendo_core.validation.histogram import Histogram
from arguendo_core.validation.life_table import (
    CENSORED,
    COMPETING,
    ENTERED,
    EVENT,
    LifeTable,
    cells,
    starts,
)
from arguendo_core.validation.measures import Measures, Setting, Survey
from arguendo_core.validation.plan import Pilot, Plan
from arguendo_core.validation.totals import Histograms, SetTotals

_CELLS, _BINS, _EVEN = 600, 40, 16
_NOISY_SIDES = 4, 30  # under noise: the fewest and the most bins of risk, and intervals of time
_MOMENTS, _NOISY_MOMENTS = 65, 17  # of an interval
_OWN_BINS = 200  # of risk and of time, for a site's own figures
_SUMS_SHARE, _MOMENTS_SHARE = 0.15, 0.25  # of the budget, beside the table's
_FOLLOWED_NOISES = 2  # the rows that are followed to a time must be so many times their noise
_FAR_PLACE = 60
_SAME_RISK = 1e-7  # the share of a risk that rounding its place may move it by
_BY_CHANCE = 0.05  # of the late rows, so many may seem to continue another
PLACE, TIME, ENDING, RISK, ENTRY, OBSERVED, EXPECTED = range(7)


class TimeTables(Measures):
    """A row's place is the complementary log-log of its risk by the horizon, less the centre.

    Without competing events, that is the log of its cumulative hazard.
    """

    lines = 7

    def __init__(self, model: RuleModel, plan: Plan, noisy: bool = False) -> None:
        super().__init__(model, plan, noisy)
        self._times, self._bins = np.unique(plan.times), _BINS
        self.pilot_share = 0 if noisy else 0.2  # under noise, a look finds the bins
        self._edge, (self._centre,) = self._times.tolist().index(plan.horizon), plan.centres
        self._moments = _NOISY_MOMENTS if noisy else _MOMENTS
        self._unit = model.schema.units.get(model.schema.target)
        self._end = model.family.baseline_times[-1]
        self._late, self._competing = bool(model.family.entry), model.family.has_parts
        self._endings = 1 + (COMPETING if self._competing else EVENT)
        self._beyond = plan.horizon > model.last_time
        self._cuts = (_place(np.array(plan.thresholds)) - self._centre).round(9)
        # What only the party that plans knows.
        self._setting = Setting()

    @classmethod
    def suited(cls, model: RuleModel, setting: Setting) -> Self:
        measures = super().suited(model, setting)
        measures._setting = setting
        return measures

    @classmethod
    def planned(cls, model: RuleModel, setting: Setting) -> Plan:
        """Until a look finds a horizon, it is where the baseline has half of its hazard."""
        times = follow_up.round_times(end := model.family.baseline_times[-1])
        hazards = model.family.cumulative_hazard(times[times <= end])
        horizon = setting.at or float(times[np.searchsorted(hazards, hazards[-1] / 2)])
        thresholds = tuple(sorted(set(setting.thresholds)))
        return Plan(cells=_CELLS, thresholds=thresholds, **_timed(model, horizon, []))

    def scored(self, model: RuleModel, table: Table, targets: Targets) -> Floats:
        """The place, time, ending, risk by the horizon, entry, and events seen and expected."""
        horizon, scores = self.plan.horizon, model.scores(table)[0]
        risks, entered = model.risks(table, horizon), entries(np.asarray(targets, np.float64))
        places = _place(risks) if self._competing else scores + log_hazard(model, horizon)
        # Rounded, so that processors agree on a row's bin, and folds on one level are tied.
        places = (places - self._centre).round(9)
        times, endings = targets[0], np.minimum(targets[1], self._endings - 1)
        span, ended = np.clip([entered, times], 0, horizon), (endings > 0) & (times <= horizon)
        ratios = model.family.expected(scores)
        expected, seen = exposed(model.family, ratios, span, ended, self._limit)
        seen *= endings == EVENT
        return np.array([places, times, endings, risks, entered, seen, expected])

    def watched(self, rows: Floats) -> Floats:
        """The place, and the logarithm of an event's time over the horizon."""
        both = [rows[PLACE], np.log(rows[TIME] / self.plan.horizon)]
        places, late = np.clip(both, -_FAR_PLACE, _FAR_PLACE)
        return np.array([places, np.where(rows[ENDING] == EVENT, late, np.inf)])

    def _look(self, rows: Floats) -> dict[str, Histogram]:
        """Exact sums can afford a cell for each round time.

        A late row may continue another if its person has several or, where people are not named,
        if it starts when a row stops.
        """
        if self.noisy:
            return super()._look(rows)
        times, late = follow_up.round_times(self._end), rows[ENTRY][rows[ENTRY] > 0]
        ended = np.searchsorted(times[:-1], rows[TIME][rows[ENDING] == EVENT])
        left = np.searchsorted(times, rows[TIME], side="right")
        made = {
            "ended": Histogram(ended[None], len(times)),
            "left": Histogram(left[None], len(times) + 1),
        }
        if not self._late:
            return made
        continues = np.isin(late, rows[TIME])
        if self.plan.clustered:
            continues = rows[self.lines + 1][rows[ENTRY] > 0] < 1
        return made | {
            "entered": Histogram(np.searchsorted(times, late, side="right")[None], len(times) + 1),
            "continues": Histogram(continues[None].astype(np.intp), 2),
        }

    def focused(self, survey: Survey) -> Self:
        """With a horizon that suits the events, and intervals that divide them evenly."""
        if self.noisy:
            return self._focused_under_noise(survey)
        times, look = follow_up.round_times(self._end), self.changed(grids=(Grid(),))
        totals = survey.ask(look, 1).values
        ended, left = totals["ended"][0].cumsum(), (totals["left"] - totals.get("entered", 0))[0]
        horizon = self._horizon(times, ended, left.sum() - left.cumsum()[:-1], survey.least)
        marks = sorted({horizon, *follow_up.marks(times, ended, survey.least)})
        # The rows that end on the horizon, or on a tick of the curves' axis, are counted apart.
        points = [horizon, *follow_up.axis(marks)[1:]]
        edges = [*follow_up.edges(marks), *points, *below(points).tolist()]
        pieces = self._late and self._in_pieces(totals["continues"][0])
        return self.changed(**_timed(self.model, horizon, edges), marks=marks, pieces=pieces)

    def _in_pieces(self, late: Floats) -> bool:
        """Given the late rows that do not seem to continue another, and those that do."""
        if self._setting.held_out and not self.plan.clustered:
            return bool(late.any())  # the rows that they continue may not have been held out
        return bool(late[1] > _BY_CHANCE * late.sum())

    def _focused_under_noise(self, survey: Survey) -> Self:
        """The look also finds the bins of risk."""
        places, ends = survey.scores(self, (0, 0))
        events, horizon, times = ends.seen.sum(), self.plan.horizon, list[float]()
        # Noise grows with the table's side, and what its cells hide falls with the square of that.
        side = math.cbrt(events / survey.budget.noise(survey.budget.left))
        shares = np.linspace(0, 1, int(np.clip(side, *_NOISY_SIDES)) + 1)[1:]
        if events:
            late = ends.quantiles(shares.clip(0, 1 - shares[0] / 4)).clip(max=_FAR_PLACE)
            times = [significant(horizon * math.exp(x), 3) for x in late]
            grid = follow_up.round_times(self._end)
            ended = np.interp(np.log(grid / horizon), ends.edges, np.append(0, ends.seen.cumsum()))
            horizon = self._horizon(grid, ended, np.full(len(grid), survey.rows), 0)
        timed = _timed(self.model, horizon, times)
        edges = places.cuts(len(shares)).round(6).tolist() if places.found else ()
        pieces = self._late and not self._setting.one_row_each
        return self.changed(**timed, marks=timed["times"], edges=(tuple(edges),), pieces=pieces)

    def _horizon(self, times: Floats, ended: Floats, followed: Floats, least: int) -> float:
        found = follow_up.horizon(times, ended, followed, least, self.model.last_time)
        return found if found and not self._setting.at else self.plan.horizon

    def first(self, rows: Floats) -> dict[str, Histogram]:
        return {"ranks": self._ranks(rows[PLACE], share=1)}

    def pilot(self, totals: SetTotals, least: int) -> Pilot:
        """Evenly spaced edges, which tell the sites nothing more, divide the widest bins."""
        if self.noisy:
            return Pilot(edges=tuple(self._noisy_edges.tolist()))
        edges = np.array(self._quantiles(totals.rows.values["ranks"][0], least, self._bins))
        if len(edges):
            reach = max(np.ptp(edges) / 3, 1 / len(edges))
            even = np.linspace(edges[0] - reach, edges[-1] + reach, max(_BINS - len(edges), _EVEN))
            edges = np.union1d(edges, even.round(5))
        return Pilot(edges=tuple(np.union1d(edges, self._cuts).tolist()))

    @property
    def _noisy_edges(self) -> Floats:
        return np.sort([*self.plan.edges[0], *set(self._cuts) - set(self.plan.edges[0])])

    def second(self, rows: Floats, pilot: Pilot) -> dict[str, Histogram]:
        bins = np.searchsorted(np.sort(pilot.edges), rows[[PLACE]], side="right")
        size, length, parts = len(pilot.edges) + 1, len(self._times) + 1, self._moments
        endings, entered = rows[[ENDING]].astype(np.intp), rows[[ENTRY]].clip(0)
        intervals, moments = cells(rows[[TIME]], self._times, parts)
        ends, span = endings * length + intervals, self._endings * length
        rounded = 2 * follow_up.nearest(rows[[TIME]] - entered, self._end) + (endings != CENSORED)
        timing = partial(Histogram, share=_MOMENTS_SHARE, steady=True)
        made = {
            "table": Histogram(span * bins + ends, span * size),
            "moments": timing(parts * ends + moments, span * parts),
            "risks": Histogram(bins, size, rows[[RISK]], self._limit, _SUMS_SHARE),
            "places": Histogram(bins, size, rows[[PLACE]], _FAR_PLACE, share=0),
            "followed": timing(rounded, 2 * len(follow_up.round_times(self._end)), share=0),
        }
        if not self._late:
            return made
        (intervals, moments), late = cells(entered, self._times, parts), np.sign(entered)
        return made | {
            "entries": Histogram(length * bins + intervals, length * size, late),
            "entry moments": timing(parts * intervals + moments, length * parts, late),
            "hazards": Histogram.sums(rows[[OBSERVED, EXPECTED]], self._limit, _SUMS_SHARE),
        }

    def _by_way(self, ends: Floats, entries: Floats | None, cells: int) -> Floats:
        """Part × way × cell, from the table, whose parts are bins, or from the moments."""
        found = np.zeros((ends.size // (self._endings * cells), ENTERED + 1, cells))
        found[:, : self._endings] = ends.reshape(len(found), -1, cells)
        if entries is not None:
            found[:, ENTERED] = entries.reshape(-1, cells)
        return found

    def _counts(self, drawn: Histograms) -> Floats:
        return self._by_way(drawn["table"], drawn.get("entries"), len(self._times) + 1)

    def _timing(self, drawn: Histograms) -> Floats:
        """Way × interval × moment."""
        cells = (len(self._times) + 1) * self._moments
        (moments,) = self._by_way(drawn["moments"], drawn.get("entry moments"), cells)
        return np.asarray(moments.reshape(len(moments), -1, self._moments))

    def _table(self, totals: SetTotals, drawn: Histograms | None = None) -> LifeTable:
        """The moments are never drawn again: only those that stand out from the noise count."""
        drawn = drawn or totals.values
        table = LifeTable.of(
            self._counts(drawn), self._timing(totals.values), totals.noise["moments"]
        )
        return replace(table, varied=drawn is not totals.values and drawn is not totals.by_people)

    def _means(self, table: LifeTable, drawn: Histograms) -> Floats:
        """Each bin's mean risk. Noise cannot take it beyond the bin's edges."""
        means = table.means(drawn["risks"][0])
        if not self.noisy:
            return means
        edges = risk_at(self._noisy_edges + self._centre)
        return np.asarray(
            means.clip(np.append(0, edges), np.append(edges, 1) * (1 - 9 * _SAME_RISK))
        )

    def _fewest(self, totals: SetTotals, table: LifeTable) -> Floats:
        """For each edge, the rows that must be followed to it."""
        ways = self._endings + self._late
        later = ways * len(table.counts) * np.arange(len(self._times), 0, -1)
        return np.asarray(0.5 + _FOLLOWED_NOISES * totals.noise["table"] * np.sqrt(later))

    def _starts_late(self, totals: SetTotals, bins: Mask | None = None) -> bool:
        """Whether these bins have too few rows at risk for part of the time up to the horizon."""
        if not self._late:
            return False
        table = self._table(totals if self.noisy else totals.rows)
        table = table if bins is None else table.among(bins)
        moments = starts(self._times, self._moments)[: self._edge + 1].ravel()
        due = np.diff(self.model.family.cumulative_hazard(np.append(moments, self.plan.horizon)))
        # The rows at the start are the difference of two noisy totals, and all else rests on them.
        return table.starts_late(due, 2 * self._fewest(totals, table)[0] - 0.5)

    def _flagged(self, totals: SetTotals) -> Mask:
        """Threshold × bin. Each threshold is an edge of the bins."""
        means = self._means(self._table(totals), totals.values)
        return np.asarray(means >= np.array(self.plan.thresholds)[:, None] * (1 - _SAME_RISK))

    def _finest(self, rows: Floats) -> Self:
        horizon = self.plan.horizon
        finest = self.changed(times=(*_spaced(rows[TIME]).tolist(), float(below(horizon)), horizon))
        finest._grid, finest._bins = _spaced(rows[PLACE]), _OWN_BINS
        return finest


def _place(risks: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(-np.log1p(-risks.clip(0, 1))).clip(-_FAR_PLACE, _FAR_PLACE))


def risk_at(places: Floats) -> Floats:
    return np.asarray(-np.expm1(-np.exp(places.clip(max=_FAR_PLACE))))


def log_hazard(model: RuleModel, time: float) -> float:
    return math.log(max(float(model.family.cumulative_hazard(time)), 1e-9))


def _timed(model: RuleModel, horizon: float, times: list[float]) -> dict[str, Any]:
    """The parts of a plan that go with a horizon."""
    return {
        "centres": (round(model.intercepts[0] + log_hazard(model, horizon), 3),),
        "horizon": horizon,
        "times": tuple(sorted({*times, horizon})),
    }


def _spaced(values: Floats) -> Floats:
    """All the different values, or as many evenly spread ones as there may be bins."""
    ranks = np.linspace(0, len(values) - 1, min(len(values), _OWN_BINS)).round().astype(int)
    return np.unique(np.sort(values)[ranks])
