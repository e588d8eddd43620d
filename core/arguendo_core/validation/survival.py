"""How well times to an event are predicted: the figures and the curves of a life table."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from arguendo_core.arrays import Floats, significant
from arguendo_core.bits import Mask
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
from arguendo_core.validation import follow_up
from arguendo_core.validation.horizon import Horizon
from arguendo_core.validation.intervals import Measured, logit
from arguendo_core.validation.life_table import CENSORED, COMPETING, EVENT, LifeTable, starts
from arguendo_core.validation.measures import MEASURED, OF_A_DECISION, two_groups
from arguendo_core.validation.pairs import concordance
from arguendo_core.validation.risk_groups import RiskGroups
from arguendo_core.validation.suppression import Claim
from arguendo_core.validation.time_tables import (
    ENDING,
    ENTRY,
    PLACE,
    TIME,
    TimeTables,
    log_hazard,
    risk_at,
)
from arguendo_core.validation.totals import Found, Histograms, SetTotals, as_fields, reasons, values

_CURVES, _MOST_POINTS = 4, 10
_POINT_EVENTS = 25  # what a point of the calibration plot should rest on
_OTHER_UNITS = 3  # times that are off by a greater factor may be in other units
_BY_THE_HORIZON = ("observed_risk", "observed_expected", "auc", "brier")


class Survival(TimeTables):
    """Concordance, and any slope of Cox's, span the follow-up. The rest are at the horizon."""

    ranking = ("concordance", "auc")
    losses = ("brier",)

    def _risk(self, totals: SetTotals, table: LifeTable) -> Measured | Reason:
        return table.risk_by(self._edge, self._fewest(totals, table)[self._edge])

    @property
    def _no_prediction(self) -> Reason | None:
        """Why a row may not be a person whose risk by the horizon was foretold at the start."""
        return "in pieces" if self.plan.pieces else None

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
        places = table.means(drawn["places"][0])
        if not self._competing:
            return table.slope(places)
        if self._beyond:
            return "beyond the model"
        if isinstance(horizon, str):
            return horizon
        return horizon.slope(logit(risk_at(places + self._centre)))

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
        validation.cause, validation.entry = family.part or None, family.entry or None
        if (overall.rows or 0) < max(2 * least, 1):
            return
        validation.follow_up = self._follow_up(totals, least)
        table, flags = self._table(totals), self._flagged(totals)
        rows = self._table(totals.rows)
        # Under noise the unweighted view has little of the budget.
        sizes = table if self.noisy else rows
        groups = RiskGroups(table, rows, sizes, totals.values["risks"][0], flags, least)
        means = self._means(table, totals.values)
        if overall.brier and overall.observed_risk:
            risk = overall.observed_risk.value
            validation.null_brier = round(risk * (1 - risk), 6)
            if overall.auc and (curves := groups.cutoffs(self._edge, means)):
                validation.curves[family.part or family.event] = curves
        if overall.concordance and not self._beyond:
            validation.ticks = follow_up.axis(self.plan.marks)
            count = min(_CURVES, sizes.events.sum() // (2 * max(least, 1)))
            validation.survival = [self._curve(totals, groups, lot) for lot in groups.of(count)]
        if overall.observed_risk and overall.observed_expected and not self.plan.pieces:
            early = sizes.events[: self._edge + 1].sum()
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
            shares = Horizon(groups.table.among(bins), self._edge).shares.sum(axis=1).clip(0)
            group["risk"] = round(float(shares @ means[bins] / shares.sum()), 6)
        return RiskGroup(**group, observed=observed)

    def _follow_up(self, totals: SetTotals, least: int) -> FollowUp:
        """Of the rows as they were followed, whatever their weights."""
        if reason := self._no_prediction:
            return FollowUp(reason=reason)
        if not self.noisy:
            rows = totals.rows.values["followed"].reshape(-1, 2).T
            return follow_up.summary(follow_up.round_times(self._end), rows, least)
        if self._late:  # the life table does not tell how long after its entry a row ends
            return FollowUp(reason="needs exact sums")

        def counts(drawn: Histograms) -> Floats:
            """Each interval's moments are made to add up to the table's count, which is surer."""
            moments = self._timing(drawn)
            gaps = self._counts(drawn).sum(axis=0) - moments.sum(axis=-1)
            ways = (moments + gaps[..., None] / self._moments).reshape(len(moments), -1)
            return np.array([ways[CENSORED], ways[EVENT : self._endings].sum(axis=0)])

        moments, draws = starts(self._times, self._moments).ravel(), map(counts, totals.rows.draws)
        return follow_up.noisy_summary(moments, counts(totals.rows.values), list(draws))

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
        ratios /= math.exp(log_hazard(self.model, self.plan.horizon))
        times = follow_up.round_times(self._end)
        hazards = self.model.family.cumulative_hazard(times[times <= self._end])
        expected = -np.expm1(-np.outer(hazards, ratios)) @ rows / rows.sum()
        return float(times[np.searchsorted(expected, min(risk, expected[-1]))])

    def evaluated(self, rows: Floats) -> dict[str, Any]:
        finest, totals = self.alone(rows)
        found, events = finest.measurer(totals)(totals.values), rows[ENDING] == EVENT
        told = values({name: found[name] for name in _BY_THE_HORIZON})
        risk, followed = told["observed_risk"], finest._follow_up(totals, 1)
        lacking = reasons({name: found[name] for name in ("concordance", *_BY_THE_HORIZON)})
        if followed.quartiles[1] is None and followed.reason:
            lacking["median_follow_up"] = followed.reason
        ranked = values(found)["concordance"]
        if not self.plan.weighted:
            times = np.where(rows[ENDING] == COMPETING, np.inf, rows[TIME])
            ranked = concordance(times, events, rows[PLACE], rows[ENTRY])
        return {
            "events": int(events.sum()),
            "median_follow_up": followed.quartiles[1],
            "concordance": ranked,
            "horizon": self.plan.horizon,
            **told,
            "null_brier": None if risk is None or told["brier"] is None else risk * (1 - risk),
            "reasons": lacking,
            "warnings": list(finest.warnings(finest.figures(totals), totals)),
        }
