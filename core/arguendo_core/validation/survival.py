"""How well times to an event are predicted.

The first pass finds bins of risk of equal size. The second fills a life table for each.
"""

import math
from bisect import bisect_left
from functools import partial
from typing import Any, Self

import numpy as np

from arguendo_core.arrays import Floats, significant
from arguendo_core.bits import Indices, Mask
from arguendo_core.data.table import Table
from arguendo_core.families.base import Targets
from arguendo_core.formats.validation import Figures, RiskGroup, SurvivalCurve, Validation
from arguendo_core.model.model import RuleModel
from arguendo_core.statistics.bins import cuts
from arguendo_core.validation import life_table
from arguendo_core.validation.histogram import Histogram
from arguendo_core.validation.intervals import Measured
from arguendo_core.validation.measures import MEASURED, Measures, Setting, Survey, two_groups
from arguendo_core.validation.plan import Pilot, Plan
from arguendo_core.validation.suppression import Claim
from arguendo_core.validation.totals import Found, Histograms, SetTotals

_CELLS, _BINS, _TIMES = 600, 40, 60
_NOISY_SIDES = 4, 30  # under noise: the fewest and the most bins of risk, and intervals of time
_OWN_BINS = 200  # of risk and of time, for a site's own figures
_EVEN_TIMES = 10  # up to the horizon, so that censoring is followed after the last events
_RISKS_SHARE = 0.2  # of the budget, beside the table's
_FAR_PLACE = 60
_CURVES, _MOST_POINTS = 4, 10
_POINT_EVENTS = 25  # what a point of the calibration plot should rest on


class Survival(Measures):
    """A row's place is the log of its cumulative hazard at the horizon, less the centre."""

    lines = 5

    def __init__(self, model: RuleModel, plan: Plan, noisy: bool = False) -> None:
        super().__init__(model, plan, noisy)
        self._times, self._bins = np.unique(plan.times), _BINS
        self.pilot_share = 0 if noisy else 0.2  # under noise, a look finds the bins
        self._edge, (self._centre,) = self._times.tolist().index(plan.horizon), plan.centres

    @classmethod
    def planned(cls, model: RuleModel, setting: Setting) -> Plan:
        ends = setting.event_times or model.family.baseline_times
        # The roundest of the times by which half to three quarters of the events have happened.
        # A baseline's last time is none of them: under noise it may lie beyond every row's.
        inner = setting.event_times or ends[:-1] or ends
        late = inner[min(len(ends) // 2, len(inner) - 1) : 3 * len(ends) // 4 + 1]
        horizon = setting.at or min(
            late, key=lambda time: len(f"{time:e}".split("e")[0].strip("0"))
        )
        count = min(_NOISY_SIDES[0] if setting.noisy else _TIMES, len(ends))
        times = [ends[end * len(ends) // count - 1] for end in range(1, count + 1)]
        if setting.noisy:
            times[min(bisect_left(times, horizon), count - 1)] = horizon
        else:
            even = (significant(horizon * at / _EVEN_TIMES, 2) for at in range(1, _EVEN_TIMES))
            times += [time for time in even if time > ends[-1]]
        return Plan(
            cells=_CELLS,
            centres=(round(model.intercepts[0] + _log_hazard(model, horizon), 3),),
            horizon=horizon,
            times=tuple(sorted({*times, horizon})),
        )

    def scored(self, model: RuleModel, table: Table, targets: Targets) -> Floats:
        """The place, the time, the event, the risk by the horizon, and the events expected."""
        family, horizon, scores = model.family, self.plan.horizon, model.scores(table)[0]
        ratios = family.expected(scores)
        places = scores + _log_hazard(model, horizon) - self._centre
        expected = family.cumulative_hazard(targets[0]) * ratios
        return np.array([places, *targets, family.risk(ratios, horizon), expected])

    def watched(self, rows: Floats) -> Floats:
        """The place, and the logarithm of an event's time over the horizon."""
        late = np.log(rows[1] / self.plan.horizon).clip(-_FAR_PLACE, _FAR_PLACE)
        return np.array([rows[0].clip(-_FAR_PLACE, _FAR_PLACE), np.where(rows[2], late, np.inf)])

    def focused(self, survey: Survey) -> Self:
        """With bins that divide the rows evenly, and intervals that so divide their events."""
        places, ends = survey.scores(self, (0, 0))
        events = ends.seen.sum()
        # Noise grows with the table's side, and what its cells hide falls with the square of that.
        side = math.cbrt(events / survey.budget.noise(survey.budget.left))
        shares = np.linspace(0, 1, int(np.clip(side, *_NOISY_SIDES)) + 1)[1:]
        times, horizon = self.plan.times, self.plan.horizon
        if events:
            late = ends.quantiles(shares.clip(0, 1 - shares[0] / 4)).clip(max=_FAR_PLACE)
            times = tuple(sorted({horizon, *(significant(horizon * math.exp(x), 3) for x in late)}))
        edges = places.cuts(len(shares)).round(6).tolist() if places.found else ()
        return self.changed(times=times, edges=(tuple(edges),))

    def first(self, rows: Floats) -> dict[str, Histogram]:
        return {"ranks": self._ranks(rows[0], share=1)}

    def pilot(self, totals: SetTotals, least: int) -> Pilot:
        if self.noisy:
            return Pilot(edges=self.plan.edges[0])
        return Pilot(edges=self._quantiles(totals.values["ranks"][0], least, self._bins))

    def second(self, rows: Floats, pilot: Pilot) -> dict[str, Histogram]:
        places, times, events, length = rows[0], rows[1], rows[2] == 1, len(self._times) + 1
        bins = np.searchsorted(np.sort(pilot.edges), places, side="right")[None]
        intervals, size = life_table.intervals(times, events, self._times), len(pilot.edges) + 1
        ties = np.array([_others(times[events]), _others(intervals[events])], dtype=np.float64)
        return {
            "table": Histogram((2 * bins + events) * length + intervals, 2 * size * length),
            "risks": Histogram(bins, size, rows[3:4], self._limit, _RISKS_SHARE),
            "places": Histogram(bins, size, rows[:1], _FAR_PLACE, share=0),
            "ties": Histogram.sums(ties, math.inf, share=0),
        }

    def _table(self, totals: Histograms) -> Floats:
        return totals["table"].reshape(-1, 2, len(self._times) + 1)

    def _measured(self, totals: Histograms) -> Found:
        table, untied, found = self._table(totals), 1.0, dict[str, Measured | None]()
        rows = table.sum(axis=(1, 2))
        if "ties" in totals:
            # Of the pairs of events in one interval at one site, the share at different times.
            untied = 1 - totals["ties"][0, 0] / max(totals["ties"][1, 0], 1)
            places = totals["places"][0] / rows.clip(1)
            found["calibration_slope"] = life_table.slope(table, places, untied)
        observed, expected = life_table.risk_by(table, self._edge), totals["risks"].sum()
        if observed and observed.value > 0 and expected > 0:
            mean = expected / observed.rows
            found["observed_expected"] = Measured(observed.value / mean, observed.error / mean)
        ranked = life_table.concordance(table, untied)
        if self.noisy:
            ranked = life_table.refined(ranked, table) if ranked and len(table) > 1 else None
        return found | {"concordance": ranked}

    def figures(self, totals: SetTotals) -> Figures:
        table = self._table(totals.values)
        if (rows := round(table.sum())) < 1:
            return Figures()
        events = min(max(round(table[:, 1].sum()), 0), rows)
        expected = None if self.noisy else round(float(totals.values["risks"].sum()), 3)
        counts = {"rows": rows, "events": events, "expected": expected}
        return Figures.model_validate(counts | totals.estimates(self._measured))

    def claim(self, figures: Figures, totals: SetTotals, least: int) -> Claim:
        """The risk by a time that only a few events precede, or follow, would tell of them."""
        rows, events = figures.rows or 0, figures.events or 0
        early = self._table(totals.values)[:, 1, : self._edge + 1].sum()
        within = [
            Claim(figures, ["events"], [rows - events]),
            Claim(figures, ["observed_expected"], [early, events - early]),
        ]
        return two_groups(figures, rows, [Claim(figures, MEASURED, [events], within)])

    def complete(self, validation: Validation, totals: SetTotals, least: int) -> None:
        """Add the Kaplan–Meier curves and the calibration plot, for groups by their risk."""
        validation.horizon = self.plan.horizon
        table, noise = self._table(totals.values), totals.noise["table"]
        rows, events = table.sum(axis=(1, 2)).clip(0), table[:, 1].sum(axis=0)
        risks = totals.values["risks"][0].clip(0, rows)

        def group(bins: Mask) -> dict[str, Any]:
            size = rows[bins].sum()
            return {"rows": round(size), "risk": round(float(risks[bins].sum() / size), 6)}

        def risk(bins: Mask, totals: Histograms) -> Found:
            return {"risk": life_table.risk_by(self._table(totals)[bins], self._edge)}

        if validation.overall.concordance:
            for bins in _groups(rows, min(_CURVES, events.sum() // (2 * max(least, 1)))):
                points = self._curve(table[bins], least, max(least, 2 * noise, 1))
                validation.survival.append(SurvivalCurve(**group(bins), **points))
        if validation.overall.observed_expected:
            count = min(max(events[: self._edge + 1].sum() // _POINT_EVENTS, 2), _MOST_POINTS)
            for bins in _groups(rows, count):
                if observed := totals.estimates(partial(risk, bins)).get("risk"):
                    validation.calibration.append(RiskGroup(**group(bins), observed=observed))

    def _curve(self, table: Floats, least: int, followed: float) -> dict[str, Any]:
        """Its points lie `least` events apart, for as long as so many rows are `followed`."""
        survival, _, at_risk = life_table.kaplan_meier(table)
        known = int(np.cumprod(at_risk >= followed).sum())
        events = np.rint(table[:, 1].sum(axis=0).clip(0).cumsum()).astype(np.int64)
        wanted = [self._edge] if self._edge < known else []
        kept = sorted(set(cuts(events[:known], events[-1] + least, least, wanted)))
        left = table.sum() - np.append(0, table.sum(axis=(0, 1)).cumsum()[kept])[:-1]
        return {
            "times": self._times[kept].tolist(),
            "survival": survival[kept].round(6).tolist(),
            "at_risk": [round(count) for count in left.clip(0).tolist()],
        }

    def _finest(self, rows: Floats) -> Self:
        times = (*_spaced(rows[1]).tolist(), self.plan.horizon)
        finest = type(self)(self.model, self.plan.model_copy(update={"times": times}))
        finest._grid, finest._bins = _spaced(rows[0]), _OWN_BINS
        return finest

    def evaluated(self, rows: Floats) -> dict[str, Any]:
        places, times, events, _, expected = rows
        return {
            "events": int(events.sum()),
            "concordance": concordance(times, events == 1, places),
            "observed_expected": float(events.sum() / expected.sum()) if expected.any() else None,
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


def _others(values: Floats | Indices) -> Indices:
    """For each value, how many others equal it."""
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return counts[places] - 1


def _spaced(values: Floats) -> Floats:
    """All the different values, or as many evenly spread ones as there may be bins."""
    ranks = np.linspace(0, len(values) - 1, min(len(values), _OWN_BINS)).round().astype(int)
    return np.unique(np.sort(values)[ranks])


def _groups(rows: Floats, count: float) -> list[Mask]:
    """The bins of each of at most so many groups, of about equal size."""
    group = ((rows.cumsum() - rows / 2) * max(count, 1) // (rows.sum() + 1e-9))[:, None]
    return [bins for bins in (group == np.unique(group)).T if rows[bins].sum() >= 1]
