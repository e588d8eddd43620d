"""How well times to an event are predicted.

A look at the follow-up sets the horizon and the intervals. The first pass finds bins of risk of
equal size. The second fills a life table for each.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Self

import numpy as np

from arguendo_core.arrays import Floats, significant
from arguendo_core.bits import Mask
from arguendo_core.data.response import entries
from arguendo_core.data.table import Table
from arguendo_core.families.base import Targets
from arguendo_core.formats.validation import (
    Decision,
    Estimate,
    Figures,
    FollowUp,
    Reason,
    RiskGroup,
    SurvivalCurve,
    Validation,
)
from arguendo_core.model.model import RuleModel
from arguendo_core.statistics.look import Grid, below
from arguendo_core.validation import follow_up
from arguendo_core.validation.expected import exposed
from arguendo_core.validation.histogram import Histogram
from arguendo_core.validation.horizon import Horizon
from arguendo_core.validation.intervals import Measured, logit
from arguendo_core.validation.life_table import (
    CENSORED,
    COMPETING,
    ENTERED,
    EVENT,
    LifeTable,
    cells,
    starts,
)
from arguendo_core.validation.measures import (
    MEASURED,
    OF_A_DECISION,
    Measures,
    Setting,
    Survey,
    two_groups,
)
from arguendo_core.validation.pairs import concordance
from arguendo_core.validation.plan import Pilot, Plan
from arguendo_core.validation.risk_groups import RiskGroups
from arguendo_core.validation.suppression import Claim
from arguendo_core.validation.totals import Found, Histograms, SetTotals, as_fields, reasons, values

_CELLS, _BINS, _EVEN = 600, 40, 16
_NOISY_SIDES = 4, 30  # under noise: the fewest and the most bins of risk, and intervals of time
_MOMENTS, _NOISY_MOMENTS = 65, 17  # of an interval
_OWN_BINS = 200  # of risk and of time, for a site's own figures
_SUMS_SHARE, _MOMENTS_SHARE = 0.15, 0.25  # of the budget, beside the table's
_FOLLOWED_NOISES = 2  # the rows that are followed to a time must be so many times their noise
_FAR_PLACE = 60
_SAME_RISK = 1e-7  # the share of a risk that rounding its place may move it by
_CURVES, _MOST_POINTS = 4, 10
_POINT_EVENTS = 25  # what a point of the calibration plot should rest on
_OTHER_UNITS = 3  # times that are off by a greater factor may be in other units
_BY_CHANCE = 0.05  # of the late rows, so many may seem to continue another
_BY_THE_HORIZON = ("observed_risk", "observed_expected", "auc", "brier")
_PLACE, _TIME, _ENDING, _RISK, _ENTRY, _OBSERVED, _EXPECTED = range(7)


class Survival(Measures):
    """A row's place is the complementary log-log of its risk by the horizon, less the centre.

    Without competing events, that is the log of its cumulative hazard.
    """

    lines = 7
    ranking = ("concordance", "auc")
    losses = ("brier",)

    def __init__(self, model: RuleModel, plan: Plan, noisy: bool = False) -> None:
        super().__init__(model, plan, noisy)
        self._times, self._bins = np.unique(plan.times), _BINS
        self.pilot_share = 0 if noisy else 0.2  # under noise, a look finds the bins
        self._edge, (self._centre,) = self._times.tolist().index(plan.horizon), plan.centres
        self._moments = _NOISY_MOMENTS if noisy else _MOMENTS
        self._unit = model.schema.units.get(model.schema.target)
        self._end = model.family.baseline_times[-1]
        self._late, self._competing = bool(model.family.entry), bool(model.family.cause)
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
        places = _place(risks) if self._competing else scores + _log_hazard(model, horizon)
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
        both = [rows[_PLACE], np.log(rows[_TIME] / self.plan.horizon)]
        places, late = np.clip(both, -_FAR_PLACE, _FAR_PLACE)
        return np.array([places, np.where(rows[_ENDING] == EVENT, late, np.inf)])

    def _look(self, rows: Floats) -> dict[str, Histogram]:
        """Exact sums can afford a cell for each round time.

        A late row may continue another if its person has several or, where people are not named,
        if it starts when a row stops.
        """
        if self.noisy:
            return super()._look(rows)
        times, late = follow_up.round_times(self._end), rows[_ENTRY][rows[_ENTRY] > 0]
        ended = np.searchsorted(times[:-1], rows[_TIME][rows[_ENDING] == EVENT])
        left = np.searchsorted(times, rows[_TIME], side="right")
        made = {
            "ended": Histogram(ended[None], len(times)),
            "left": Histogram(left[None], len(times) + 1),
        }
        if not self._late:
            return made
        continues = np.isin(late, rows[_TIME])
        if self.plan.clustered:
            continues = rows[self.lines + 1][rows[_ENTRY] > 0] < 1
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
        return self.changed(**timed, marks=timed["times"], edges=(tuple(edges),), pieces=self._late)

    def _horizon(self, times: Floats, ended: Floats, followed: Floats, least: int) -> float:
        found = follow_up.horizon(times, ended, followed, least, self.model.last_time)
        return found if found and not self._setting.at else self.plan.horizon

    def first(self, rows: Floats) -> dict[str, Histogram]:
        return {"ranks": self._ranks(rows[_PLACE], share=1)}

    def pilot(self, totals: SetTotals, least: int) -> Pilot:
        """Evenly spaced edges, which tell the sites nothing more, divide the widest bins."""
        if self.noisy:
            return Pilot(edges=tuple(self._noisy_edges.tolist()))
        edges = np.array(self._quantiles(totals.people.values["ranks"][0], least, self._bins))
        if len(edges):
            reach = max(np.ptp(edges) / 3, 1 / len(edges))
            even = np.linspace(edges[0] - reach, edges[-1] + reach, max(_BINS - len(edges), _EVEN))
            edges = np.union1d(edges, even.round(5))
        return Pilot(edges=tuple(np.union1d(edges, self._cuts).tolist()))

    @property
    def _noisy_edges(self) -> Floats:
        return np.sort([*self.plan.edges[0], *set(self._cuts) - set(self.plan.edges[0])])

    def second(self, rows: Floats, pilot: Pilot) -> dict[str, Histogram]:
        """Where rows may enter late, a second line has their entries, as if they were endings.

        Those of the rows that are there from the start go where events would, and are not read.
        """
        times, ways, entered = rows[[_TIME]], rows[[_ENDING]].astype(np.intp), rows[_ENTRY].clip(0)
        if self._late:
            times, ways = np.vstack([times, entered]), np.vstack([ways, entered == 0])
        bins = np.searchsorted(np.sort(pilot.edges), rows[[_PLACE]], side="right")
        intervals, moments = cells(times, self._times, parts := self._moments)
        ends, size = ways * (len(self._times) + 1) + intervals, len(pilot.edges) + 1
        length = self._endings * (len(self._times) + 1)
        rounded = follow_up.nearest(rows[[_TIME]] - entered, self._end)
        made = {
            "table": Histogram(length * bins + ends, length * size),
            "moments": Histogram(
                parts * ends + moments, length * parts, share=_MOMENTS_SHARE, steady=True
            ),
            "risks": Histogram(bins, size, rows[[_RISK]], self._limit, _SUMS_SHARE),
            "places": Histogram(bins, size, rows[[_PLACE]], _FAR_PLACE, share=0),
            "followed": Histogram(
                2 * rounded + (ways[:1] != CENSORED),
                2 * len(follow_up.round_times(self._end)),
                share=0,
                steady=True,
            ),
        }
        if self._late:
            made["hazards"] = Histogram.sums(rows[[_OBSERVED, _EXPECTED]], self._limit, _SUMS_SHARE)
        return made

    def _by_way(self, total: Floats, cells: int) -> Floats:
        """Part × way × cell, from the table, whose parts are bins, or from the moments."""
        ends, *late = total.reshape(len(total), -1, self._endings, cells)
        found = np.zeros((len(ends), ENTERED + 1, cells))
        found[:, : self._endings], found[:, ENTERED] = ends, late[0][:, 0] if late else 0
        return found

    def _timing(self, drawn: Histograms) -> Floats:
        """Way × interval × moment."""
        (moments,) = self._by_way(drawn["moments"], (len(self._times) + 1) * self._moments)
        return np.asarray(moments.reshape(len(moments), -1, self._moments))

    def _table(self, totals: SetTotals, drawn: Histograms | None = None) -> LifeTable:
        """The moments are never drawn again: only those that stand out from the noise count."""
        counts = self._by_way((drawn or totals.values)["table"], len(self._times) + 1)
        return LifeTable.of(counts, self._timing(totals.values), totals.noise["moments"])

    def _means(self, table: LifeTable, drawn: Histograms) -> Floats:
        """Each bin's mean risk. Noise cannot take it beyond the bin's edges."""
        means = drawn["risks"][0] / np.where(table.rows > 0, table.rows, 1)
        if not self.noisy:
            return np.asarray(means)
        edges = _risk_at(self._noisy_edges + self._centre)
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
        table = self._table(totals.rows)
        table = table if bins is None else table.among(bins)
        moments = starts(self._times, self._moments)[: self._edge + 1].ravel()
        due = np.diff(self.model.family.cumulative_hazard(np.append(moments, self.plan.horizon)))
        return table.starts_late(due, self._fewest(totals, table)[0])

    def _risk(self, totals: SetTotals, table: LifeTable) -> Measured | Reason:
        return table.risk_by(self._edge, self._fewest(totals, table)[self._edge])

    @property
    def _no_prediction(self) -> Reason | None:
        """Why a row may not be a person whose risk by the horizon was foretold at the start."""
        if not self.plan.pieces:
            return None
        return "needs exact sums" if self.noisy else "in pieces"

    def _observed(
        self, totals: SetTotals, table: LifeTable, late: bool
    ) -> tuple[Measured | Reason, Horizon | Reason]:
        """The risk by the horizon, and who had the event, unless follow-up starts too `late`."""
        risk = "entered late" if late else self._risk(totals, table)
        horizon = Horizon(table, self._edge)
        unknown = self._no_prediction or (risk if isinstance(risk, str) else None)
        return risk, unknown or horizon

    def _ratio(
        self, table: LifeTable, risk: Measured | Reason, drawn: Histograms
    ) -> Measured | Reason:
        """Rows that enter late have outlived others, so events are counted and not a risk."""
        if self._beyond:
            return "beyond the model"
        if self._late:
            events, expected = drawn["hazards"][:, 0].tolist()
            if expected <= 0:
                return "none expected"
            return Measured(events / expected, math.sqrt(max(events, 1)) / expected)
        if isinstance(risk, str):
            return risk
        return Horizon(table, self._edge).over_expected(risk, drawn["risks"][0])

    def _slope(
        self, table: LifeTable, horizon: Horizon | Reason, drawn: Histograms
    ) -> Measured | Reason:
        """Cumulative incidences have no proportional hazards, and so are judged at the horizon."""
        if self.noisy:
            return "needs exact sums"
        places = drawn["places"][0] / np.where(table.rows > 0, table.rows, 1)
        if not self._competing:
            return table.slope(places)
        if self._beyond:
            return "beyond the model"
        if isinstance(horizon, str):
            return horizon
        return horizon.slope(logit(_risk_at(places + self._centre)))

    def _ranked(self, table: LifeTable, found: Measured | Reason, timed: bool) -> Measured | Reason:
        if not self.noisy or isinstance(found, str):
            return found
        return table.refined(found, timed) if self.plan.edges[0] else "noise"

    def _measured(self, totals: SetTotals, late: bool, drawn: Histograms) -> Found:
        table = self._table(totals, drawn)
        risk, horizon = self._observed(totals, table, late)
        auc = horizon if isinstance(horizon, str) else horizon.auc()
        brier = horizon if isinstance(horizon, str) else horizon.brier(self._means(table, drawn))
        return {
            "observed_risk": risk,
            "observed_expected": self._ratio(table, risk, drawn),
            "calibration_slope": self._slope(table, horizon, drawn),
            "concordance": self._ranked(table, table.concordance(), timed=True),
            "auc": self._ranked(table, auc, timed=False),
            "brier": "beyond the model" if self._beyond else brier,
        }

    def measurer(self, totals: SetTotals) -> Callable[[Histograms], Found]:
        return partial(self._measured, totals, self._starts_late(totals))

    def _flagged(self, totals: SetTotals) -> Mask:
        """Threshold × bin. Each threshold is an edge of the bins."""
        means = self._means(self._table(totals), totals.values)
        return np.asarray(means >= np.array(self.plan.thresholds)[:, None] * (1 - _SAME_RISK))

    def _decided(self, totals: SetTotals, late: bool, flagged: Mask, drawn: Histograms) -> Found:
        _, horizon = self._observed(totals, self._table(totals, drawn), late)
        if self._beyond:
            horizon = "beyond the model"
        if isinstance(horizon, str):
            return dict.fromkeys(OF_A_DECISION - {"rows", "flagged", "partial"}, horizon)
        return horizon.decision(flagged)

    def figures(self, totals: SetTotals) -> Figures:
        table = self._table(totals)
        if (rows := round(table.rows.sum())) < 1:
            return self._empty()
        found = as_fields(totals.estimates(self.measurer(totals)))
        late = self._starts_late(totals)
        found["decisions"] = [
            {"threshold": threshold, "rows": rows}
            | {"flagged": min(max(round(table.rows[flagged].sum()), 0), rows)}
            | as_fields(totals.estimates(partial(self._decided, totals, late, flagged)))
            for threshold, flagged in zip(self.plan.thresholds, self._flagged(totals), strict=True)
        ]
        figures = Figures(rows=rows, events=min(max(round(table.events.sum()), 0), rows), **found)
        if not (self.noisy or self._beyond):
            expected = totals.values["hazards"][1] if self._late else totals.values["risks"]
            figures.expected = round(float(expected.sum()), 3)
        return figures

    def claim(self, figures: Figures, totals: SetTotals, least: int) -> Claim:
        """The risk by a time that only a few events precede would tell of them."""
        rows, events, table = figures.rows or 0, figures.events or 0, self._table(totals)
        seen, flags = Horizon(table, self._edge).seen.round(6), self._flagged(totals)
        flagged, decisions = flags @ table.rows, []
        for at, bins in enumerate(flags):
            decision = figures.decisions[at] if figures.decisions else Decision()
            four, between = np.array([~bins, bins]) @ seen, flagged[:at] - flagged[at]
            sizes = [*four.ravel(), flagged[at], table.rows @ ~bins, *between]
            decisions.append(Claim(decision, OF_A_DECISION, sizes, "few in a cell"))
        spared, early = seen.sum(axis=0)
        compared = {"auc", "brier", *(["calibration_slope"] if self._competing else [])}
        both = Claim(figures, {*compared, "decisions"}, [spared], "few spared", decisions)
        fields = {*_BY_THE_HORIZON, *both.fields}
        within = [
            Claim(figures, ["events"], [rows - events], "few censored"),
            Claim(figures, fields, [early], "few by the horizon", [both]),
        ]
        return two_groups(figures, rows, [Claim(figures, MEASURED, [events], "few events", within)])

    def complete(self, validation: Validation, totals: SetTotals, least: int) -> None:
        """Add the follow-up, and the curves and the calibration plot of groups by their risk."""
        overall, family = validation.overall, self.model.family
        validation.horizon, validation.unit = self.plan.horizon, self._unit
        validation.cause, validation.entry = family.cause or None, family.entry or None
        if not overall.rows:
            return
        validation.follow_up = self._follow_up(totals, least)
        table, flags = self._table(totals), self._flagged(totals)
        rows, people = self._table(totals.rows), self._table(totals.people)
        groups = RiskGroups(table, rows, people, totals.values["risks"][0], flags, least)
        means = self._means(table, totals.values)
        if overall.brier and overall.observed_risk:
            risk = overall.observed_risk.value
            validation.null_brier = round(risk * (1 - risk), 6)
            if overall.auc and (curves := groups.cutoffs(self._edge, means)):
                validation.curves[family.cause or family.event] = curves
        if overall.concordance and not self._beyond:
            validation.ticks = follow_up.axis(self.plan.marks)
            count = min(_CURVES, groups.people.events.sum() // (2 * max(least, 1)))
            validation.survival = [self._curve(totals, groups, lot) for lot in groups.of(count)]
        if overall.observed_risk and overall.observed_expected and not self.plan.pieces:
            early = groups.people.events[: self._edge + 1].sum()
            for bins in groups.of(np.clip(early // _POINT_EVENTS, 2, _MOST_POINTS)):
                if point := self._point(totals, groups, bins, means):
                    validation.calibration.append(point)

    def _curve(self, totals: SetTotals, groups: RiskGroups, bins: Mask) -> SurvivalCurve:
        fewest = self._fewest(totals, groups.table.among(bins))
        marked = np.isin(self._times, self.plan.marks) & (not self._starts_late(totals, bins))
        axis = np.array(follow_up.axis(self.plan.marks))
        return groups.curve(bins, self._times, marked, self._edge, fewest, axis)

    def _point(
        self, totals: SetTotals, groups: RiskGroups, bins: Mask, means: Floats
    ) -> RiskGroup | None:
        """With late entry, the prediction too is of those whom the group's rows stand for."""

        def risk(drawn: Histograms) -> Found:
            return {"risk": self._risk(totals, self._table(totals, drawn).among(bins))}

        observed, group = totals.estimates(risk)["risk"], groups.summary(bins)
        if not isinstance(observed, Estimate) or self._starts_late(totals, bins):
            return None
        if self._late:
            shares = Horizon(groups.table.among(bins), self._edge).shares.sum(axis=1)
            group["risk"] = round(float(shares @ means[bins] / shares.sum()), 6)
        return RiskGroup(**group, observed=observed)

    def _follow_up(self, totals: SetTotals, least: int) -> FollowUp:
        """Of the rows as they were followed, whatever their weights."""
        if reason := self._no_prediction:
            return FollowUp(reason=reason)
        if not self.noisy:
            rows, people = (
                v.values["followed"].reshape(-1, 2).T for v in (totals.rows, totals.people)
            )
            return follow_up.summary(follow_up.round_times(self._end), rows, people, least)

        def counts(drawn: Histograms) -> Floats:
            """Each interval's moments are made to add up to the table's count, which is surer."""
            moments = self._timing(drawn)
            gaps = self._by_way(drawn["table"], len(self._times) + 1).sum(0) - moments.sum(-1)
            ways = (moments + gaps[..., None] / self._moments).reshape(len(moments), -1)
            return np.array([ways[CENSORED], ways[EVENT : self._endings].sum(axis=0)])

        moments, draws = starts(self._times, self._moments).ravel(), map(counts, totals.draws)
        return follow_up.noisy_summary(moments, counts(totals.values), list(draws))

    def warnings(self, figures: Figures, totals: SetTotals) -> Iterator[str]:
        """In other units, the events come much sooner or later, and follow-up ends so too.

        A short study has the events that the model expects, and a sicker one is followed as long.
        """
        if not figures.concordance or self._starts_late(totals):
            return
        table, moments = self._table(totals), starts(self._times, self._moments).ravel()
        _, incidence, at_risk, _, events, _ = map(np.ravel, table.curve)
        middle = np.argmax(events.cumsum() >= events.sum() / 2)
        time, longest = moments[[middle, np.flatnonzero(at_risk >= at_risk.max() / 10)[-1]]]
        if not min(time, longest) > 0:
            return
        due = self._due(incidence[middle], table.rows.clip(1), totals.values["risks"][0])
        sooner = min(due / time, self._end / longest) > _OTHER_UNITS
        if sooner or min(time / due, longest / self._end) > _OTHER_UNITS:
            trained = f"the model's {self._unit}" if self._unit else "in training"
            yield (
                f"{self.model.schema.target!r} is likely to be in other units than {trained}: "
                f"the risk that the model expects by {due:g} is reached here by about "
                f"{significant(time, 2):g}, and follow-up is {'shorter' if sooner else 'longer'} "
                "too. If so, convert the times: until then only the figures of ranking hold."
            )

    def _due(self, risk: float, rows: Floats, risks: Floats) -> float:
        """When the model expects that risk of the bins' rows, as far as its baseline goes."""
        ratios = -np.log1p(-(risks / rows).clip(0, 1 - 1e-12))
        ratios /= math.exp(_log_hazard(self.model, self.plan.horizon))
        times = follow_up.round_times(self._end)
        hazards = self.model.family.cumulative_hazard(times[times <= self._end])
        expected = -np.expm1(-np.outer(hazards, ratios)) @ rows / rows.sum()
        return float(times[np.searchsorted(expected, min(risk, expected[-1]))])

    def _finest(self, rows: Floats) -> Self:
        horizon = self.plan.horizon
        finest = self.changed(
            times=(*_spaced(rows[_TIME]).tolist(), float(below(horizon)), horizon)
        )
        finest._grid, finest._bins = _spaced(rows[_PLACE]), _OWN_BINS
        return finest

    def evaluated(self, rows: Floats) -> dict[str, Any]:
        finest, totals = self.alone(rows)
        found, events = finest.measurer(totals)(totals.values), rows[_ENDING] == EVENT
        told = values({name: found[name] for name in _BY_THE_HORIZON})
        risk, followed = told["observed_risk"], finest._follow_up(totals, 1)
        lacking = reasons({name: found[name] for name in ("concordance", *_BY_THE_HORIZON)})
        if followed.quartiles[1] is None and followed.reason:
            lacking["median_follow_up"] = followed.reason
        times = np.where(rows[_ENDING] == COMPETING, np.inf, rows[_TIME])
        return {
            "events": int(events.sum()),
            "median_follow_up": followed.quartiles[1],
            "concordance": concordance(times, events, rows[_PLACE], rows[_ENTRY]),
            "horizon": self.plan.horizon,
            **told,
            "null_brier": None if risk is None or told["brier"] is None else risk * (1 - risk),
            "reasons": lacking,
            "warnings": list(finest.warnings(finest.figures(totals), totals)),
        }


def _place(risks: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(-np.log1p(-risks.clip(0, 1))).clip(-_FAR_PLACE, _FAR_PLACE))


def _risk_at(places: Floats) -> Floats:
    return np.asarray(-np.expm1(-np.exp(places.clip(max=_FAR_PLACE))))


def _log_hazard(model: RuleModel, time: float) -> float:
    return math.log(max(float(model.family.cumulative_hazard(time)), 1e-9))


def _timed(model: RuleModel, horizon: float, times: list[float]) -> dict[str, Any]:
    """The parts of a plan that go with a horizon."""
    return {
        "centres": (round(model.intercepts[0] + _log_hazard(model, horizon), 3),),
        "horizon": horizon,
        "times": tuple(sorted({*times, horizon})),
    }


def _spaced(values: Floats) -> Floats:
    """All the different values, or as many evenly spread ones as there may be bins."""
    ranks = np.linspace(0, len(values) - 1, min(len(values), _OWN_BINS)).round().astype(int)
    return np.unique(np.sort(values)[ranks])
