"""How well times to an event are predicted.

A look at the follow-up sets the horizon and the intervals. The first pass finds bins of risk of
equal size. The second fills a life table for each.
"""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any, Self

import numpy as np

from arguendo_core.arrays import Floats, significant
from arguendo_core.bits import Indices, Mask
from arguendo_core.data.table import Table
from arguendo_core.families.base import Targets
from arguendo_core.formats.validation import (
    Estimate,
    Figures,
    Reason,
    RiskGroup,
    SurvivalCurve,
    Validation,
)
from arguendo_core.model.model import RuleModel
from arguendo_core.statistics.bins import cuts
from arguendo_core.statistics.look import Grid
from arguendo_core.validation import follow_up
from arguendo_core.validation.histogram import Histogram
from arguendo_core.validation.intervals import Measured
from arguendo_core.validation.life_table import LifeTable, cells, starts
from arguendo_core.validation.measures import MEASURED, Measures, Setting, Survey, two_groups
from arguendo_core.validation.plan import Pilot, Plan
from arguendo_core.validation.suppression import Claim
from arguendo_core.validation.totals import Found, Histograms, SetTotals, as_fields, reasons, values

_CELLS, _BINS, _EVEN = 600, 40, 16
_NOISY_SIDES = 4, 30  # under noise: the fewest and the most bins of risk, and intervals of time
_MOMENTS, _NOISY_MOMENTS = 65, 17  # of an interval
_OWN_BINS = 200  # of risk and of time, for a site's own figures
_RISKS_SHARE, _MOMENTS_SHARE = 0.15, 0.25  # of the budget, beside the table's
_FOLLOWED_NOISES = 2  # the rows that are followed to a time must be so many times their noise
_FAR_PLACE = 60
_CURVES, _MOST_POINTS = 4, 10
_POINT_EVENTS = 25  # what a point of the calibration plot should rest on
_OTHER_UNITS = 3  # times that are off by a greater factor may be in other units
_BY_THE_HORIZON = ("observed_risk", "observed_expected")


class Survival(Measures):
    """A row's place is the log of its cumulative hazard at the horizon, less the centre."""

    lines = 4

    def __init__(self, model: RuleModel, plan: Plan, noisy: bool = False) -> None:
        super().__init__(model, plan, noisy)
        self._times, self._bins = np.unique(plan.times), _BINS
        self.pilot_share = 0 if noisy else 0.2  # under noise, a look finds the bins
        self._edge, (self._centre,) = self._times.tolist().index(plan.horizon), plan.centres
        self._moments = _NOISY_MOMENTS if noisy else _MOMENTS
        self._unit = model.schema.units.get(model.schema.target)
        self._end = model.family.baseline_times[-1]
        # Whether the user chose the horizon. Only the party that plans knows.
        self._chosen = False

    @classmethod
    def suited(cls, model: RuleModel, setting: Setting) -> Self:
        measures = super().suited(model, setting)
        measures._chosen = bool(setting.at)
        return measures

    @classmethod
    def planned(cls, model: RuleModel, setting: Setting) -> Plan:
        """Until a look finds a horizon, it is where the baseline has half of its hazard."""
        times = follow_up.round_times(end := model.family.baseline_times[-1])
        hazards = model.family.cumulative_hazard(times[times <= end])
        horizon = setting.at or float(times[np.searchsorted(hazards, hazards[-1] / 2)])
        return Plan(cells=_CELLS, **_timed(model, horizon, []))

    def scored(self, model: RuleModel, table: Table, targets: Targets) -> Floats:
        """The place, the time, the event, and the risk by the horizon."""
        family, horizon, scores = model.family, self.plan.horizon, model.scores(table)[0]
        # Rounded, so that processors agree on a row's bin, and folds on one level are tied.
        places = (scores + _log_hazard(model, horizon) - self._centre).round(9)
        return np.array([places, *targets, family.risk(family.expected(scores), horizon)])

    def watched(self, rows: Floats) -> Floats:
        """The place, and the logarithm of an event's time over the horizon."""
        late = np.log(rows[1] / self.plan.horizon).clip(-_FAR_PLACE, _FAR_PLACE)
        return np.array([rows[0].clip(-_FAR_PLACE, _FAR_PLACE), np.where(rows[2], late, np.inf)])

    def _look(self, rows: Floats) -> dict[str, Histogram]:
        """Exact sums can afford a cell for each round time."""
        if self.noisy:
            return super()._look(rows)
        times = follow_up.round_times(self._end)
        ended = np.searchsorted(times[:-1], rows[1][rows[2] == 1])
        left = np.searchsorted(times, rows[1], side="right")
        return {
            "ended": Histogram(ended[None], len(times)),
            "left": Histogram(left[None], len(times) + 1),
        }

    def focused(self, survey: Survey) -> Self:
        """With a horizon that suits the events, and intervals that divide them evenly."""
        if self.noisy:
            return self._focused_under_noise(survey)
        times, look = follow_up.round_times(self._end), self.changed(grids=(Grid(),))
        totals = survey.ask(look, 1).values
        ended, left = (totals[name][0].cumsum() for name in ("ended", "left"))
        horizon = self._horizon(times, ended, left[-1] - left[:-1], survey.least)
        marks = sorted({horizon, *follow_up.marks(times, ended, survey.least)})
        return self.changed(**_timed(self.model, horizon, follow_up.edges(marks)), marks=marks)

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
        return self.changed(**timed, marks=timed["times"], edges=(tuple(edges),))

    def _horizon(self, times: Floats, ended: Floats, followed: Floats, least: int) -> float:
        found = follow_up.horizon(times, ended, followed, least, self.model.last_time)
        return found if found and not self._chosen else self.plan.horizon

    def first(self, rows: Floats) -> dict[str, Histogram]:
        return {"ranks": self._ranks(rows[0], share=1)}

    def pilot(self, totals: SetTotals, least: int) -> Pilot:
        """Evenly spaced edges, which tell the sites nothing more, divide the widest bins."""
        if self.noisy:
            return Pilot(edges=self.plan.edges[0])
        edges = np.array(self._quantiles(totals.values["ranks"][0], least, self._bins))
        if len(edges):
            reach = max(np.ptp(edges) / 3, 1 / len(edges))
            even = np.linspace(edges[0] - reach, edges[-1] + reach, max(_BINS - len(edges), _EVEN))
            edges = np.union1d(edges, even.round(5))
        return Pilot(edges=tuple(edges.tolist()))

    def second(self, rows: Floats, pilot: Pilot) -> dict[str, Histogram]:
        places, events, length = rows[0], rows[2] == 1, len(self._times) + 1
        bins = np.searchsorted(np.sort(pilot.edges), places, side="right")[None]
        intervals, moments = cells(rows[1], self._times, parts := self._moments)
        ends, size = (events * length + intervals)[None], len(pilot.edges) + 1
        return {
            "table": Histogram(2 * length * bins + ends, 2 * length * size),
            "moments": Histogram(parts * ends + moments, 2 * length * parts, share=_MOMENTS_SHARE),
            "risks": Histogram(bins, size, rows[3:], self._limit, _RISKS_SHARE),
            "places": Histogram(bins, size, rows[:1], _FAR_PLACE, share=0),
        }

    def _table(self, totals: SetTotals, drawn: Histograms | None = None) -> LifeTable:
        """The moments are never drawn again: only those that stand out from the noise count."""
        counts = (drawn or totals.values)["table"].reshape(-1, 2, len(self._times) + 1)
        moments = totals.values["moments"].reshape(2, -1, self._moments)
        return LifeTable.of(counts, moments, totals.noise["moments"])

    def _fewest(self, totals: SetTotals, table: LifeTable) -> Floats:
        """For each edge, the rows that must be followed to it."""
        later = 2 * len(table.counts) * np.arange(len(self._times), 0, -1)
        return np.asarray(0.5 + _FOLLOWED_NOISES * totals.noise["table"] * np.sqrt(later))

    def _risk(self, totals: SetTotals, table: LifeTable) -> Measured | Reason:
        return table.risk_by(self._edge, self._fewest(totals, table)[self._edge])

    def _measured(self, totals: SetTotals, drawn: Histograms) -> Found:
        table, found = self._table(totals, drawn), dict[str, Measured | Reason]()
        ratio = found["observed_risk"] = self._risk(totals, table)
        if isinstance(ratio, Measured):
            ratio = table.over_expected(ratio, self._edge, drawn["risks"][0])
        late = self.plan.horizon > self.model.last_time
        found["observed_expected"] = "beyond the model" if late else ratio
        ranked, found["calibration_slope"] = table.concordance(), "needs exact sums"
        if not self.noisy:
            found["calibration_slope"] = table.slope(drawn["places"][0] / table.rows.clip(1))
        elif isinstance(ranked, Measured):
            ranked = table.refined(ranked) if len(table.counts) > 1 else "noise"
        return found | {"concordance": ranked}

    def figures(self, totals: SetTotals) -> Figures:
        table = self._table(totals)
        if (rows := round(table.counts.sum())) < 1:
            return self._empty()
        found = as_fields(totals.estimates(partial(self._measured, totals)))
        figures = Figures(rows=rows, events=min(max(round(table.events.sum()), 0), rows), **found)
        if not self.noisy and self.plan.horizon <= self.model.last_time:
            figures.expected = round(float(totals.values["risks"].sum()), 3)
        return figures

    def claim(self, figures: Figures, totals: SetTotals, least: int) -> Claim:
        """The risk by a time that only a few events precede would tell of them."""
        rows, events = figures.rows or 0, figures.events or 0
        early = self._table(totals).events[: self._edge + 1].sum()
        within = [
            Claim(figures, ["events"], [rows - events], "few censored"),
            Claim(figures, _BY_THE_HORIZON, [early], "few by the horizon"),
        ]
        return two_groups(figures, rows, [Claim(figures, MEASURED, [events], "few events", within)])

    def complete(self, validation: Validation, totals: SetTotals, least: int) -> None:
        """Add the Kaplan–Meier curves and the calibration plot, for groups by their risk."""
        validation.horizon, validation.unit = self.plan.horizon, self._unit
        table = self._table(totals)
        rows = table.rows.clip(0)
        risks = totals.values["risks"][0].clip(0, rows)

        def group(bins: Mask) -> dict[str, Any]:
            size = rows[bins].sum()
            return {"rows": round(size), "risk": round(float(risks[bins].sum() / size), 6)}

        def risk(bins: Mask, drawn: Histograms) -> Found:
            return {"risk": self._risk(totals, self._table(totals, drawn).among(bins))}

        if validation.overall.concordance and self.plan.horizon <= self.model.last_time:
            count = min(_CURVES, table.events.sum() // (2 * max(least, 1)))
            for bins in _groups(rows, count, least):
                points = self._curve(totals, table.among(bins), least)
                validation.survival.append(SurvivalCurve(**group(bins), **points))
        if validation.overall.observed_expected:
            count = np.clip(table.events[: self._edge + 1].sum() // _POINT_EVENTS, 2, _MOST_POINTS)
            for bins in _groups(rows, count, least):
                if isinstance(found := totals.estimates(partial(risk, bins))["risk"], Estimate):
                    validation.calibration.append(RiskGroup(**group(bins), observed=found))

    def _curve(self, totals: SetTotals, table: LifeTable, least: int) -> dict[str, Any]:
        """Its points lie `least` events apart, for as long as so many rows are followed."""
        survival, at_risk, _ = table.curve
        followed = at_risk[:-1, -1] >= np.maximum(self._fewest(totals, table), least)
        known = np.logical_and.accumulate(followed) & np.isin(self._times, self.plan.marks)
        events = np.rint(table.events.clip(0).cumsum()).astype(np.int64)
        edges = np.flatnonzero(known)
        wanted = np.flatnonzero(edges == self._edge).tolist()
        kept = edges[sorted(set(cuts(events[edges], events[-1] + least, least, wanted)))]
        entered = at_risk[np.append(0, kept + 1)[:-1], 0]
        return {
            "times": self._times[kept].tolist(),
            "survival": survival[kept, -1].round(6).tolist(),
            "at_risk": [round(count) for count in entered.clip(0).tolist()],
        }

    def warnings(self, figures: Figures, totals: SetTotals) -> Iterator[str]:
        """In other units, the events come much sooner or later, and follow-up ends so too.

        A short study has the events that the model expects, and a sicker one is followed as long.
        """
        if not figures.concordance:
            return
        table, moments = self._table(totals), starts(self._times, self._moments).ravel()
        survival, at_risk, events = map(np.ravel, table.curve)
        middle = np.argmax(events.cumsum() >= events.sum() / 2)
        time, longest = moments[[middle, np.flatnonzero(at_risk >= at_risk[0] / 10)[-1]]]
        if not min(time, longest) > 0:
            return
        due = self._due(1 - survival[middle], table.rows.clip(1), totals.values["risks"][0])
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
        finest = self.changed(times=(*_spaced(rows[1]).tolist(), self.plan.horizon))
        finest._grid, finest._bins = _spaced(rows[0]), _OWN_BINS
        return finest

    def evaluated(self, rows: Floats) -> dict[str, Any]:
        finest, totals = self.alone(rows)
        found = finest._measured(totals, totals.values)
        return {
            "events": int(rows[2].sum()),
            "concordance": concordance(rows[1], rows[2] == 1, rows[0]),
            "horizon": self.plan.horizon,
            **values({name: found[name] for name in _BY_THE_HORIZON}),
            "reasons": reasons({name: found[name] for name in ("concordance", *_BY_THE_HORIZON)}),
            "warnings": list(finest.warnings(finest.figures(totals), totals)),
        }


def concordance(times: Floats, events: Mask, risks: Floats) -> float | None:
    """Harrell's C over every pair: the chance that the earlier event had the greater risk.

    A tie in risk counts half. A row that is censored at the time of an event outlasted it.
    """
    moments = 2 * np.unique(times, return_inverse=True)[1] + ~events
    ranks, size = np.unique(risks, return_inverse=True)[1], 2 * len(times)

    def outlasted(first: Mask, among: Indices, by: Indices) -> int:
        """Pairs of an event in `first` and a later row, whose `by` equals the event's `among`."""
        later, group = np.sort(by * size + moments), among[first] * size
        after = np.searchsorted(later, group + moments[first], "right")
        return int((np.searchsorted(later, group + size) - after).sum())

    # Of two ranks, the greater has a 1 at the highest bit in which they differ.
    shifted = (ranks >> bit for bit in range(int(ranks.max()).bit_length()))
    right = sum(outlasted(events & (high % 2 == 1), high - 1, high) for high in shifted)
    pairs = outlasted(events, 0 * ranks, 0 * ranks)
    return (right + outlasted(events, ranks, ranks) / 2) / pairs if pairs else None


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


def _groups(rows: Floats, count: float, least: int) -> list[Mask]:
    """The bins of each of at most so many groups of about equal size, none with under `least`."""
    upto = np.rint(rows.cumsum()).astype(np.int64)
    ends = [int(np.abs(upto - upto[-1] * at / count).argmin()) for at in range(1, int(count))]
    kept = [end for end in cuts(upto, upto[-1], max(least, 1), ends) if end in ends]
    group = np.searchsorted(kept, np.arange(len(rows)))
    return [bins for at in range(len(kept) + 1) if rows[bins := group == at].sum() >= 1]
