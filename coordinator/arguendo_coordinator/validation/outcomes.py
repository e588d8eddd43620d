"""Validates a model of a number, a count or a time to an event."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from arguendo_coordinator.runs.federation import Federation
from arguendo_coordinator.validation import between_sites, follow_up, intervals
from arguendo_core.arrays import Floats, Integers
from arguendo_core.formats.validation import Estimate, Figures, RiskGroup, Scored, Validation
from arguendo_core.messages.outcome_scores import (
    LIMB,
    OutcomeScoring,
    RankedSet,
    RankOutcomes,
    ScoreOutcomes,
)
from arguendo_core.messages.statistics import Sums
from arguendo_core.model.model import RuleModel
from arguendo_core.rules.rule import Conjunction
from arguendo_core.statistics.bins import cuts
from arguendo_core.statistics.totals import Totals
from arguendo_core.validation import errors, survival
from arguendo_core.validation.measures import Measured

_CELLS, _NOISY_CELLS = 600, 40
_CALIBRATION_BINS, _RISK_BINS = 10, 40
_MINOR_SHARE = 0.2  # of the budget, for the bins of a time or the standard errors of the others
_CELL_NOISES = 3  # under noise, a cell of a life table should hold so many times its noise


def validate(
    federation: Federation,
    model: RuleModel,
    scored_on: Scored,
    subgroups: Mapping[str, Conjunction] | None = None,
    folds: Sequence[RuleModel] = (),
    rho: float = 0,
) -> Validation:
    """With `folds`, each of those scores the rows that it left out, in place of the model."""
    rows = federation.rows_held_out if scored_on == "held-out" else federation.rows
    subgroups, horizon, times = subgroups or {}, 0.0, tuple[float, ...]()
    if model.family.name == "time":
        horizon, times = follow_up.horizon_and_times(federation, model, rows, bool(rho))
    centre, unit = _scale(federation, model, horizon, bool(rho))
    models, cells = tuple(folds or [model]), _NOISY_CELLS if rho else _CELLS
    scoring = OutcomeScoring(models, tuple(subgroups.values()), centre, unit, horizon, cells)
    validation = Validation(
        scored_on=scored_on,
        outcome=model.family.name,
        target=model.schema.target,
        horizon=horizon or None,
        noisy=bool(rho),
        overall=Figures(),
    )
    asking = _Asking(federation, scoring, validation, times)
    if not rho:
        validation.overall, *parts = asking.exact()
        validation.overall.partial |= 0 < (validation.overall.rows or 0) < rows
    else:
        validation.overall, *parts = (
            asking.noisy_survival(rho) if times else asking.noisy_errors(rho)
        )
    validation.subgroups = dict(zip(subgroups, parts, strict=True))
    validation.between_sites = between_sites.summaries(validation.sites, asking.least)
    return validation


def _scale(
    federation: Federation, model: RuleModel, horizon: float, noisy: bool
) -> tuple[float, float]:
    """The centre and the unit. Under noise, no value counts as more than a unit from the centre."""
    family, (centre,) = model.family, model.intercepts
    assert family
    declared = federation.spec.study.column(model.schema.target)[1].range if noisy else None
    if family.name == "time":
        return round(centre + math.log(max(float(family.cumulative_hazard(horizon)), 1e-9)), 3), 1
    if family.name == "count":
        mean = math.exp(min(centre, 20))
        most = declared[1] if declared else round(3 * mean + 6 * math.sqrt(mean * family.scale))
        return centre, max(most, 1) if noisy else 1
    if declared:
        return sum(declared) / 2, (declared[1] - declared[0]) / 2
    width = float(np.ptp(family.residuals or [0])) or 4
    return centre, width * (2 if noisy else 0.25)


def _wide(totals: Totals, name: str, *shape: int) -> Floats:
    high, low = totals.real(name, 2, *shape)
    return np.asarray(high * LIMB + low)


def _kept(below: Floats, rows: float, least: float, bins: int) -> Integers:
    """The edges of about so many bins of equal size, of which none has less than `least` rows."""
    counts, bins = np.rint(below).astype(np.int64), max(min(bins, int(rows // least)), 1)
    wanted = [int(np.abs(below - rows * at / bins).argmin()) for at in range(1, bins)]
    kept = cuts(counts, round(rows), round(max(least, 0.6 * rows / bins)), wanted)
    return np.array(kept, dtype=np.int64)


class _Asking:
    """Each way of asking gives the figures of all the rows, and then of each subgroup.

    It adds the curves and the sites' own figures to the `validation`.
    """

    def __init__(
        self,
        federation: Federation,
        scoring: OutcomeScoring,
        validation: Validation,
        times: tuple[float, ...],
    ) -> None:
        self._federation, self._scoring, self._validation = federation, scoring, validation
        self._outcome, self._times, self._sets = (
            validation.outcome,
            times,
            1 + len(scoring.subgroups),
        )
        self._names = survival.NAMES if times else errors.NAMES[self._outcome]
        self._gather = False
        self.least = max(site.min_group for site in federation.sites.values())

    def exact(self) -> list[Figures]:
        near = follow_up.around(self._times, self._scoring.horizon)
        ranked = self._federation.total(RankOutcomes(self._scoring, around=near), Sums)
        if near:
            self._times = follow_up.with_horizon(self._times, near, ranked.whole("around", 2))
        sums = _wide(ranked, "sums", self._sets, -1)
        below, above = ranked.real("sides", 2, self._sets, self._scoring.cells)[..., :-1]
        bins, sets = _RISK_BINS if self._times else _CALIBRATION_BINS, []
        for own, under, over in zip(sums, below, above, strict=True):
            # A site that has only a few rows on one side of an edge gives neither side.
            share, means = under / (under + over).clip(1), own / max(own[0], 1)
            kept = _kept(share * own[0], own[0], self.least, bins)
            sets.append(RankedSet(kept, () if self._times else tuple(means.tolist())))
        question = ScoreOutcomes(self._scoring, tuple(sets), self._times, self._gather)
        totals, ends = self._federation.total(question, Sums), _ends(sets)
        by_bin = np.split(_wide(totals, "bins", 3, ends[-1]), ends[:-1], axis=1)
        self._own(totals)
        if self._times:
            return self._survival(totals, sums, by_bin, ends)
        spreads, found = np.sqrt(_wide(totals, "influences", self._sets, len(self._names))), []
        for own, spread in zip(sums, spreads, strict=True):
            values, _ = errors.measures(self._outcome, own / max(own[0], 1))
            found.append(self._figures(own, _measured(values, spread / max(own[0], 1))))
        self._calibration(by_bin[0], sums[0])
        return found

    def _survival(
        self, totals: Totals, sums: Floats, by_bin: Sequence[Floats], ends: Integers
    ) -> list[Figures]:
        tables = np.split(totals.real("table", ends[-1], 2, len(self._times) + 1), ends[:-1])
        tied, alike = totals.whole("ties", 2).tolist()
        found, edge = [], self._times.index(self._scoring.horizon)
        self._validation.coarse = self._gather
        for at, (own, binned, told) in enumerate(zip(sums, by_bin, tables, strict=True)):
            table = follow_up.completed(told, binned[0], self._gather)
            measured = survival.measures(table, binned, edge, 1 - tied / max(alike, 1))
            found.append(self._figures(own, measured))
            if not at:
                follow_up.draw(self._validation, table, binned, self._times, self.least)
        return found

    def noisy_survival(self, rho: float) -> list[Figures]:
        ranked = self._federation.total(RankOutcomes(self._scoring, _MINOR_SHARE * rho), Sums)
        counts, noise = ranked.real("cells", self._sets, _NOISY_CELLS), ranked.noise("cells")
        below = np.where(counts > 1.5 * noise, counts, 0).cumsum(axis=1)
        least = _CELL_NOISES * noise * (len(self._times) + 1)
        sets = tuple(
            RankedSet(_kept(b[:-1], b[-1], min(least, b[-1] / 3 + 1), 12), ()) for b in below
        )
        left = (1 - _MINOR_SHARE) * rho * (1 - 1e-12)
        question, ends = ScoreOutcomes(self._scoring, sets, self._times, False, left), _ends(sets)
        totals, found = self._federation.total(question, Sums), list[Figures]()
        tables = np.split(totals.real("table", ends[-1], 2, len(self._times) + 1), ends[:-1])
        noise, edge = totals.noise("table"), self._times.index(self._scoring.horizon)
        self._validation.coarse = True
        for table, risks in zip(
            tables, np.split(totals.real("risks", ends[-1]), ends[:-1]), strict=True
        ):
            rows = table.sum(axis=(1, 2)).clip(0)
            binned = np.array([rows, risks.clip(0, rows), np.zeros_like(rows)])
            measured = survival.measures(table, binned, edge, 1, noise)
            if ratio := measured[-1]:
                doubt = totals.noise("risks") * math.sqrt(len(rows)) / binned[1].sum()
                measured[-1] = Measured(ratio.value, math.hypot(ratio.error, ratio.value * doubt))
            if not found:
                follow_up.draw(self._validation, table, binned, self._times, 1, noise)
            found.append(self._figures(np.array([rows.sum(), table[:, 1].sum(), 0]), measured))
        return found

    def noisy_errors(self, rho: float) -> list[Figures]:
        first = RankOutcomes(self._scoring, (1 - _MINOR_SHARE) * rho * (1 - 1e-12))
        totals, found = self._federation.total(first, Sums), []
        sums, noise = totals.real("sums", self._sets, errors.FEATURES), totals.noise("sums")
        sums[:, 0] = sums[:, 0].clip(1)
        sets = tuple(RankedSet(np.zeros(0, np.int64), tuple((s / s[0]).tolist())) for s in sums)
        second = ScoreOutcomes(self._scoring, sets, (), False, _MINOR_SHARE * rho)
        squares = self._federation.total(second, Sums).real("influences", self._sets, -1).clip(0)
        for own, spread in zip(sums, squares, strict=True):
            means = own / own[0]
            values, slopes = errors.measures(self._outcome, means)
            # The noise is on each sum, and on the rows by which all of them are divided.
            noisy = ((slopes**2).sum(axis=1) + (slopes @ means) ** 2) * noise**2
            doubts = np.sqrt(spread + noisy) / own[0]
            # The delta method fails for a figure that does not stand out from its noise.
            limits = np.where(np.isin(self._names, ["rmse", "mae"]), values / 3, 0.25)
            found.append(
                self._figures(own, _measured(np.where(doubts < limits, values, np.nan), doubts))
            )
        return found

    def _own(self, totals: Totals) -> None:
        fits = totals.by_site("own fits", len(self._names) + 1, 3)
        for site, (rows,) in totals.by_site("own rows", 1).items():
            *lines, (told, observed, expected) = fits[site].tolist()
            measured = [Measured(value, error) if given else None for given, value, error in lines]
            figures = self._figures(np.array([rows, observed, expected]), measured)
            self._validation.sites[site] = figures if told else Figures(rows=figures.rows)

    def _figures(self, sums: Floats, measured: Sequence[Measured | None]) -> Figures:
        """`sums` start with the rows, and what was observed and predicted in them."""
        rows, unit = round(sums[0]), self._scoring.unit
        if rows < 1:
            return Figures()
        figures = Figures(rows=rows)
        if self._outcome != "number":
            figures.events = max(round(sums[1] * unit), 0)
            figures.expected = None if self._validation.noisy else round(sums[2] * unit, 3)
        for name, found in zip(self._names, measured, strict=True):
            setattr(figures, name, _estimate(name, found, rows, unit))
        if not all(model.family and model.family.residuals for model in self._scoring.models):
            figures.interval_coverage = None
        return figures

    def _calibration(self, by_bin: Floats, sums: Floats) -> None:
        """Every bin's interval comes from the errors of all the rows."""
        scoring, is_number = self._scoring, self._outcome == "number"
        for rows, predicted, observed in by_bin.T[by_bin[0] > 0].tolist():
            variance = (
                sums[4] / sums[0] if is_number else sums[4] / max(sums[2], 1e-9) * predicted / rows
            )
            mean, margin = observed / rows, intervals.Z * math.sqrt(variance / rows)
            low = mean - margin if is_number else max(mean - margin, 0)
            values = np.array([predicted / rows, mean, low, mean + margin])
            at, *ends = (values * scoring.unit + scoring.centre * is_number).tolist()
            group = RiskGroup(rows=round(rows), risk=_digits(at), observed=_written(*ends))
            self._validation.calibration.append(group)


def _ends(sets: Sequence[RankedSet]) -> Integers:
    return np.cumsum([len(chosen.kept) + 1 for chosen in sets])


def _measured(values: Floats, spreads: Floats) -> list[Measured | None]:
    pairs = zip(values.tolist(), spreads.tolist(), strict=True)
    return [None if math.isnan(value) else Measured(value, error) for value, error in pairs]


def _digits(number: float) -> float:
    return float(f"{number:.9g}")


def _written(value: float, low: float, high: float) -> Estimate:
    """In the target's units, which may be too small for a fixed number of decimals."""
    return Estimate(value=_digits(value), low=_digits(low), high=_digits(high))


def _estimate(name: str, found: Measured | None, rows: int, unit: float) -> Estimate | None:
    if found is None:
        return None
    match name:
        case "r2" | "deviance_explained":
            left = intervals.on_logs(max(1 - found.value, 0), found.error)
            return intervals.estimate(1 - left.value, 1 - left.high, 1 - left.low)
        case "rmse" | "mae":
            size = intervals.on_logs(*found)
            return _written(size.value * unit, size.low * unit, size.high * unit)
        case "observed_expected":
            return intervals.on_logs(*found) if found.value > 0 else None
        case "concordance" | "interval_coverage":
            return intervals.on_logits(found, rows)
    return intervals.plain(found)
