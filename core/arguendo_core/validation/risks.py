"""How well classes are predicted: from the confusion matrix, and each class's binned risks."""

import copy
import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any, Self

import numpy as np

from arguendo_core import text
from arguendo_core.arrays import Floats, significant
from arguendo_core.bits import Mask
from arguendo_core.data.table import Table
from arguendo_core.families.base import Targets
from arguendo_core.formats.metrics import Confusion
from arguendo_core.formats.validation import (
    Curves,
    Decision,
    Estimate,
    Figures,
    Guessing,
    Reason,
    Validation,
)
from arguendo_core.model.model import Predictions, RuleModel
from arguendo_core.model.training import ScoreBands
from arguendo_core.statistics.statistic import is_small
from arguendo_core.validation import binary
from arguendo_core.validation.curves import curves
from arguendo_core.validation.histogram import Histogram
from arguendo_core.validation.intervals import FAR, Measured, estimate, expit, logit, share
from arguendo_core.validation.measures import (
    EVERYTHING,
    OF_A_DECISION,
    OF_EVENTS,
    Measures,
    Setting,
    Survey,
)
from arguendo_core.validation.plan import Pilot, Plan
from arguendo_core.validation.stability import bands_of, joined, snapped, stability
from arguendo_core.validation.suppression import Claim, Line, complement, hidden, rows_of
from arguendo_core.validation.totals import Found, Histograms, SetTotals, as_fields, values

# The finest bins of one class, of which many classes share four times as many, and the most that
# noise allows.
_CELLS, _NOISY_CELLS = 800, 48
# Logits are rounded to so many decimals, so that processors agree on a row's bin.
_DECIMALS = 9
_CERTAIN = 1000  # the logit of a risk of 1, beyond that of any other float
_CLASS_NOISES = 3.5  # the rows that a figure divides by must be so many times their noise
_OF_RISKS = (
    "auc",
    "average_precision",
    "calibration_slope",
    "calibration_intercept",
    "observed_expected",
)
_POWERS = np.arange(1, 5)[:, None]
# By loss: what a row with such a loss would have had, with the other outcome.
_SURPRISES: dict[str, Callable[[float], float]] = {
    "log_loss": lambda loss: -math.log(max(-math.expm1(-abs(loss)), math.exp(-FAR))),
    "brier": lambda loss: (1 - math.sqrt(abs(loss))) ** 2,
}


class Risks(Measures):
    """Each of the plan's classes is a view: that class against the rest.

    A view's histograms count the other rows and the events in each bin of its logit, and sum where
    in the bin they lie. Exact sums also give the losses and the risks themselves, which under noise
    come from the bins. A model without risks has only the confusion matrix.
    """

    pilot_share = 0
    ranking, losses = ("auc",), ("brier", "log_loss")

    def __init__(self, model: RuleModel, plan: Plan, noisy: bool = False) -> None:
        super().__init__(model, plan, noisy)
        self.labels, self.lines = model.schema.classes, 2 + len(plan.centres)
        self._views = [self.labels[code] for code in plan.classes]
        # One view stands for both of two classes.
        self._lone = len(self._views) < len(self.labels)
        if len(plan.centres) != (len(plan.classes) if model.weighted else 0):
            raise ValueError("each class with a risk needs a centre")
        self._cuts = logit(np.clip(plan.thresholds, 0, 1)).round(_DECIMALS)
        spread = 2 * np.sinh(np.linspace(-2.7, 2.7, plan.cells))  # closest where most risks lie
        self._bin(np.array(plan.edges or np.add.outer(plan.centres, spread).round(4)))
        if plan.limits:
            low, high = np.reshape(plan.limits, (len(plan.centres), 2, 1)).swapaxes(0, 1)
            self._ends = np.hstack([low, self._edges.clip(low, high), high])

    def _bin(self, edges: Floats) -> None:
        """View × edge. The first and last bins get outer ends, which bound a row's place."""
        marks = np.tile([*self.plan.marks, *self._cuts], (len(edges), 1))
        self._edges = edges = np.sort(np.hstack([edges, marks]))
        self._ends = np.hstack([edges[:, :1] - 3, edges, edges[:, -1:] + 3])

    @classmethod
    def planned(cls, model: RuleModel, setting: Setting) -> Plan:
        labels = model.schema.classes
        event = next((c for c in labels if text.key(c) == text.key(setting.positive)), model.event)
        codes = (labels.index(event),) if event and not setting.every_class else range(len(labels))
        if not model.weighted:
            return Plan(classes=tuple(codes))
        shares = model.shares or [1 / len(labels)] * len(labels)
        thresholds, marks = sorted(set(setting.thresholds)), [] if setting.noisy else [-FAR, FAR]
        if len(codes) < len(labels):
            (code,) = codes
            if not setting.noisy:
                offsets = model.risk_offsets
                marks.append(round(offsets[code] - offsets[1 - code], _DECIMALS))
            if not (thresholds or model.balanced) and model.terms and 0.001 < shares[code] < 0.4:
                thresholds = [significant(shares[code], 2)]  # where both errors weigh alike
        # As many as leave most bins well above their noise.
        cells = math.sqrt(max(setting.rows, 1) * math.sqrt(setting.rho / len(codes))) / 2
        most = _NOISY_CELLS if setting.noisy else min(_CELLS, 4 * _CELLS // len(codes))
        return Plan(
            cells=int(max(min(cells, most), 3 if setting.noisy else 6)),
            centres=tuple(round(float(logit(shares[code]).clip(-8, 8)), 2) for code in codes),
            classes=tuple(codes),
            thresholds=tuple(thresholds),
            marks=tuple(marks),
        )

    def watched(self, rows: Floats) -> Floats:
        return rows[2:].clip(-FAR, FAR)

    def focused(self, survey: Survey) -> Self:
        """The bins divide the rows and the expected events alike, so that none is mere noise."""
        if not (self.noisy and self.model.weighted):
            return self
        looks = survey.scores(self, self.plan.centres)
        edges, limits = np.zeros((len(looks), self.plan.cells)), np.zeros((len(looks), 2))
        for view, look in enumerate(looks):
            if look.found:
                risks = expit(look.middles)
                weights = sum(part / (part @ look.seen) for part in (risks, 1 - risks))
                edges[view] = look.cuts(self.plan.cells + 1, weights).round(6)
                limits[view] = look.limits
        if self.model.bands and looks[0].found:
            edges[0] = snapped(edges[0], self._way * np.array(self.model.bands.edges))
        return self.changed(edges=edges.tolist(), limits=limits.tolist())

    def _located(self, view: int) -> bool:
        """Whether its bins suit its risks. Under noise, a look must have found those."""
        return self.model.weighted and bool(np.ptp(self._ends[view]))

    def scored(self, model: RuleModel, table: Table, targets: Targets) -> Floats:
        return self.of_predictions(model.predict(table), targets)

    def of_predictions(self, predictions: Predictions, truth: Targets) -> Floats:
        """The true class, the predicted one, and each view's logit."""
        lines = [truth, predictions.labels.codes]
        if predictions.probabilities is not None:
            risks = predictions.probabilities.T
            # 1 − p would lose the digits of a risk near 1.
            rest = np.where(risks > 0.5, reduce(np.add, np.where(risks > 0.5, 0, risks)), 1 - risks)
            with np.errstate(all="ignore"):
                logits = np.log(risks / rest)[list(self.plan.classes)]
            lines += [*np.nan_to_num(logits, posinf=_CERTAIN, neginf=-_CERTAIN).round(_DECIMALS)]
        return np.array(lines, dtype=np.float64)

    def second(self, rows: Floats, pilot: Pilot) -> dict[str, Histogram]:
        (truth, guess), logits, size = rows[:2].astype(np.intp), rows[2:], len(self.labels)
        made = {
            "headcount": Histogram(0 * truth[None], 1, share=0.02),
            "confusion": Histogram((truth * size + guess)[None], size**2, share=0.2),
        }
        if not len(logits):
            return made
        events = truth == np.array(self.plan.classes)[:, None]
        views = zip(self._edges, logits, strict=True)
        bins = np.array([np.searchsorted(edges, line, side="right") for edges, line in views])
        low, high = (np.take_along_axis(self._ends, bins + side, axis=1) for side in (0, 1))
        cells, size = 2 * bins + events, 2 * (self._edges.shape[1] + 1)
        own, risks = events | self._lone, expit(logits)
        loss = (own * np.logaddexp(0, np.where(events, -logits, logits)).clip(0, FAR)).sum(axis=0)
        brier = ((events - risks) ** 2).sum(axis=0)
        parts = np.array([own.any(axis=0), *loss**_POWERS, *brier**_POWERS])
        return made | {
            "counts": Histogram(cells, size, share=0.63),
            "places": Histogram(cells, size, 2 * (logits - low) / (high - low) - 1, share=0.15),
            "losses": Histogram.sums(parts, math.inf, share=0),
            "risks": Histogram.sums(risks, math.inf, share=0),
        }

    def _matrix(self, totals: SetTotals, drawn: Histograms) -> Floats:
        """The confusion matrix, drawn towards the number of rows as far as that is less noisy."""
        cells = drawn["confusion"].reshape(len(self.labels), -1)
        if not (noise := totals.noise["confusion"]):
            return cells
        weight = 1 / (cells.size + (totals.noise["headcount"] / noise) ** 2)
        return np.asarray(cells + weight * (drawn["headcount"].sum() - cells.sum()))

    def _binned(self, totals: SetTotals, drawn: Histograms, view: int) -> tuple[Floats, ...]:
        """Bin × (other rows, events): the counts and their logits. Then each whole bin's logit."""
        counts, places = (drawn[name][view].reshape(-1, 2) for name in ("counts", "places"))
        ends, noise = self._ends[view][:, None], totals.noise["places"]

        def place(rows: Floats, sums: Floats, guess: Floats) -> Floats:
            """Rows that are few beside the noise are drawn towards the guess."""
            weights = rows.clip(0) / (rows**2 + 2 * noise**2 + 1e-300)
            return np.asarray(guess + (sums - rows * guess) * weights).clip(-1, 1)

        def logits(within: Floats) -> Floats:
            return np.asarray(ends[:-1] + np.diff(ends, axis=0) * (within + 1) / 2).clip(-FAR, FAR)

        whole = place(counts.sum(axis=1)[:, None], places.sum(axis=1)[:, None], np.zeros(1))
        return counts, logits(place(counts, places, whole)), logits(whole)[:, 0]

    def _firsts(self, view: int, logits: Floats) -> list[int]:
        """The first bin that each of these logits flags."""
        return [int(bin) for bin in np.searchsorted(self._edges[view], logits, side="right")]

    def _flags(self, totals: SetTotals, drawn: Histograms, view: int) -> list[Floats]:
        """By the model's class, then by each threshold: cleared, missed, false alarms and found."""
        cells, code = self._matrix(totals, drawn), self.plan.classes[view]
        found, events, flagged = cells[code, code], cells[code].sum(), cells[:, code].sum()
        cleared = cells.sum() - events - flagged + found
        flags = [np.array([cleared, events - found, flagged - found, found])]
        for first in self._firsts(view, self._cuts) if self.model.weighted else ():
            sides = np.split(drawn["counts"][view].reshape(-1, 2), [first])
            flags.append(np.concatenate([side.sum(axis=0) for side in sides]))
        return flags

    def _of_view(self, totals: SetTotals, view: int, drawn: Histograms) -> Found:
        """Raising noisy counts to 0 would bias the figures."""
        counts, logits, whole = self._binned(totals, drawn, view)
        filled, places = counts.any(axis=1), drawn["places"][view].reshape(-1, 2)
        expected = counts.sum(axis=1) @ expit(whole) if self.noisy else drawn["risks"][view, 0]
        return {
            "auc": binary.auc(counts, places) or "one class",
            "average_precision": binary.average_precision(counts, coarse=self.noisy),
            "calibration_slope": binary.calibration(counts[filled], whole[filled]),
            "calibration_intercept": binary.calibration(counts[filled], whole[filled], slope=False),
            "observed_expected": binary.observed_expected(counts, logits, float(expected)),
        }

    def _of_decision(self, totals: SetTotals, view: int, at: int, drawn: Histograms) -> Found:
        cleared, missed, alarms, found = self._flags(totals, drawn, view)[at]
        return {
            "sensitivity": share(found, found + missed, "one class"),
            "specificity": share(cleared, cleared + alarms, "one class"),
            "positive_predictive_value": share(found, found + alarms, "none flagged"),
            "negative_predictive_value": share(cleared, cleared + missed, "all flagged"),
        }

    def _of_all(self, totals: SetTotals, drawn: Histograms) -> Found:
        cells = self._matrix(totals, drawn)
        found = {"accuracy": share(cells.trace(), cells.sum())}
        if not self.model.weighted:
            return found
        found |= dict.fromkeys(_SURPRISES, "no rows")
        if not all(map(self._located, range(len(self._views)))):
            return found
        (rows,), *losses = drawn["losses"] if "losses" in drawn else self._losses(totals, drawn)
        if rows >= 1:
            for name, sums in zip(_SURPRISES, np.reshape(losses, (2, -1)), strict=True):
                found[name] = binary.loss(rows, sums, _SURPRISES[name])
        return found

    def _losses(self, totals: SetTotals, drawn: Histograms) -> Floats:
        """The histogram of that name, as nearly as the bins give it."""
        views = [self._binned(totals, drawn, view)[:2] for view in range(len(self._views))]
        counts, logits = np.swapaxes(views, 0, 1)
        losses = np.logaddexp(0, logits * [1, -1])
        briers = np.expm1(-losses) ** 2
        # With a view of each class, a row's Brier score is at most twice its part in its own.
        own, most = (counts, briers) if self._lone else (counts * [0, 1], 2 * briers)
        parts = [own * losses**power for power in range(5)]
        parts += [counts * briers, *(own * most**power for power in range(2, 5))]
        return np.array([[part.sum()] for part in parts])

    def _of_class(self, totals: SetTotals, view: int) -> dict[str, Estimate | Reason]:
        if not self._located(view):
            return dict.fromkeys(_OF_RISKS if self.model.weighted else (), "noise")
        # Judged by other totals than their own, lest those that noise raised be the ones told.
        counts, _, logits = self._binned(totals, totals.values, view)
        least = _CLASS_NOISES * totals.noise["counts"] * math.sqrt(len(counts))
        ranked = self._flags(totals, totals.values, view)[0].reshape(2, 2).sum(axis=0).min()
        expected = counts.sum(axis=1) @ expit(logits)
        return {
            name: "noise" if (expected if name == "observed_expected" else ranked) < least else lot
            for name, lot in totals.estimates(partial(self._of_view, totals, view)).items()
        }

    def _class(self, totals: SetTotals, view: int, more: dict[str, Estimate | Reason]) -> Figures:
        flags = np.rint(self._flags(totals, totals.values, view)).astype(int).tolist()
        rows, found = max(sum(flags[0]), 0), as_fields(self._of_class(totals, view) | more)
        if "risks" in totals.values:
            found["expected"] = round(float(totals.values["risks"][view, 0]), 2)
        found["decisions"] = [
            {"threshold": threshold, "rows": rows, "flagged": min(max(sum(four[2:]), 0), rows)}
            | as_fields(totals.estimates(partial(self._of_decision, totals, view, at)))
            for at, (threshold, four) in enumerate(
                zip((None, *self.plan.thresholds), flags, strict=False)
            )
        ]
        return Figures(rows=rows, events=min(max(sum(flags[0][1::2]), 0), rows), **found)

    def figures(self, totals: SetTotals) -> Figures:
        """The one view's figures or, with more, the mean of their areas."""
        general = totals.estimates(partial(self._of_all, totals))
        if len(self._views) == 1:
            figures = self._class(totals, 0, general)
            return figures if figures.rows else self._empty()
        classes = {label: self._class(totals, view, {}) for view, label in enumerate(self._views)}
        first = classes[self._views[0]]
        for name in ("auc", "average_precision"):
            if areas := [area for figures in classes.values() if (area := getattr(figures, name))]:
                general[name] = _mean(areas)
            elif name in first.reasons:
                general[name] = first.reasons[name]
        figures = Figures(rows=first.rows, classes=classes, **as_fields(general))
        return figures if figures.rows else self._empty()

    def measurer(self, totals: SetTotals) -> Callable[[Histograms], Found]:
        def measure(drawn: Histograms) -> Found:
            views = zip(drawn["counts"], drawn["places"], strict=True)
            areas = [binary.auc(*(lot.reshape(-1, 2) for lot in view)) for view in views]
            told = [area.value for area in areas if area]
            mean: Measured | Reason = Measured(float(np.mean(told))) if told else "one class"
            return {**self._of_all(totals, drawn), "auc": mean}

        return measure

    def claim(self, figures: Figures, totals: SetTotals, least: int) -> Claim:
        """An AUC would place a lone event among the rows, so each class must be a group."""
        cells = self._matrix(totals, totals.values)
        sizes, within = cells.sum(axis=1), []
        # Over the classes, the rows found add up to the accuracy, and those flagged to all rows.
        shows = _withheld(cells, least).diagonal() | hidden(cells.sum(axis=0)[:, None], least)
        rare, covers = sizes[sizes < least].sum(), hidden(sizes[:, None], least)
        for view, (code, label) in enumerate(zip(self.plan.classes, self._views, strict=True)):
            own = figures.classes.get(label, figures)
            flags = self._flags(totals, totals.values, view)
            flagged, decisions = np.sum(flags, axis=1, where=[False, False, True, True]), []
            for at, four in enumerate(flags):
                decision = own.decisions[at] if own.decisions else Decision()
                between = np.abs(flagged[:at] - flagged[at])
                shown = 1 if at == 0 and shows[code] else 0
                reason: Reason = "few in a cell" if is_small(four, least).any() else "covers"
                decisions.append(Claim(decision, OF_A_DECISION, [*four, *between, shown], reason))
            # A class that is withheld to cover the rare ones counts as telling of them.
            about = [sizes[code], sizes.sum() - sizes[code], rare if covers[code] else 0]
            reason = "few events" if is_small(about[:2], least).any() else "covers"
            within.append(Claim(own, OF_EVENTS, about, reason, decisions))
        return Claim(figures, EVERYTHING, [sizes.sum()], "few rows", within)

    def _curves(self, totals: SetTotals, view: int, least: int) -> Curves | None:
        counts, _, logits = self._binned(totals, totals.values, view)
        marks = self._firsts(view, np.array([*self.plan.marks[::-1], *self._cuts]))
        noise = np.where(counts.any(axis=1), totals.noise["counts"], 0)
        wanted = [bin - 1 for bin in marks]
        return curves(totals, partial(_counts, view), logits, noise, least, wanted)

    def complete(self, validation: Validation, totals: SetTotals, least: int) -> None:
        overall, lone = validation.overall, len(self._views) == 1
        validation.event = self._views[0] if lone else None
        figures = [overall.classes.get(label, overall) for label in self._views]
        for view, label in enumerate(self._views):
            if figures[view].auc and (lines := self._curves(totals, view, least)):
                validation.curves[label] = lines
        if lone and overall.auc and validation.scored_on == "given":
            self._add_for_lenders(validation, overall.auc, totals)
        sizes = self._matrix(totals, totals.values).sum(axis=1).clip(0)
        if all(lot.events is not None for lot in figures) and sizes.any():
            shares = sizes / sizes.sum()
            present = shares[shares > 0]
            validation.guessing = Guessing(
                label=self.labels[int(shares.argmax())],
                accuracy=round(shares.max(), 6),
                average_precision=round(
                    shares[self.plan.classes[0]] if lone else present.mean(), 6
                ),
                log_loss=round(abs(present @ np.log(present)), 6),
                brier=round(shares @ (1 - shares) / (2 if lone else 1), 6),
            )

    def _add_for_lenders(self, validation: Validation, auc: Estimate, totals: SetTotals) -> None:
        validation.gini = estimate(2 * auc.value - 1, 2 * auc.low - 1, 2 * auc.high - 1)
        (ks,) = totals.estimates(_widest_gap).values()
        if isinstance(ks, Estimate):
            if totals.robust:  # the jackknife sees only one point, on a scale that never reaches 0
                margin = binary.KS_REACH * max(ks.value - ks.low, ks.high - ks.value)
                ks = estimate(ks.value, max(ks.value - margin, 0), ks.high)
            validation.ks = ks
        if not (bands := self.model.bands):
            return
        counts, logits, _ = self._binned(totals, totals.values, 0)
        if self.noisy:  # a bin's noisy mean could lie on its edge, or beyond the rows' limits
            edges = np.hstack([-np.inf, self._edges[0], np.inf])
            bands = joined(bands, self._way * edges)
            logits = np.repeat(edges[:-1] + edges[1:], 2) / 2
        rows, noise = totals.rows.values["counts"].sum(), totals.noise["counts"]
        validation.stability = stability(
            bands, self._way * logits.ravel(), counts.ravel(), rows, noise
        )

    @property
    def _way(self) -> int:
        """Whether the first view's logit rises or falls with that of the model's event."""
        return 1 if self._views[0] == self.model.event else -1

    def bands(self, totals: SetTotals, least: int) -> ScoreBands | None:
        if not (self.model.event and self._located(0)):
            return None
        way, noise = self._way, totals.noise["counts"] * math.sqrt(2)
        sizes, rows = (
            own.values["counts"][0].reshape(-1, 2).sum(axis=1)[::way]
            for own in (totals, totals.rows)
        )
        if sizes.sum() <= 0:
            return None
        return bands_of(way * self._edges[0, ::way], sizes, rows, least, noise)

    def confusion(self, totals: SetTotals, least: int) -> Confusion:
        totals = totals.rows
        cells = np.rint(self._matrix(totals, totals.values)).clip(0)
        hide = _withheld(cells, least)
        return Confusion(
            classes=self.labels,
            counts=np.where(hide, np.array(None), cells.astype(int)).tolist(),
            withheld=round(cells[hide].sum()),
            noise=totals.noise["confusion"],
        )

    def _finest(self, rows: Floats) -> Self:
        """Each different risk has a bin of its own."""
        finest = copy.copy(self)
        finest._bin(rows[2:])
        return finest

    def evaluated(self, rows: Floats) -> dict[str, Any]:
        """`labels` may go on beyond the model's, for classes that it lacks."""
        finest, totals = self.alone(rows)
        cells, classes = self._matrix(totals, totals.values), dict[str, Any]()
        found = finest._of_all(totals, totals.values)
        plain = self._matrix(totals.rows, totals.rows.values)
        for code, label in enumerate(self.labels):
            right, support, flagged = cells[code, code], cells[code].sum(), cells[:, code].sum()
            ranked = code < len(self.plan.centres)
            counts = totals.values["counts"][code].reshape(-1, 2) if ranked else np.zeros((0, 2))
            measured: Found = {
                "precision": share(right, flagged),
                "recall": share(right, support),
                "f1": share(2 * right, support + flagged),
                "auc": binary.auc(counts) or "one class",
            }
            classes[label] = values(measured) | {"support": int(plain[code].sum())}
        aucs = [scores["auc"] for scores in classes.values() if scores["auc"] is not None]
        return values({name: found.get(name, "no rows") for name in ("accuracy", "log_loss")}) | {
            "macro_f1": float(np.mean([lot["f1"] for lot in classes.values() if lot["support"]])),
            "auc": float(np.mean(aucs)) if aucs else None,
            "classes": classes,
            "confusion": {
                label: dict(zip(self._views, line, strict=False))
                for label, line in zip(self.labels, plain.astype(int).tolist(), strict=True)
            },
        }


def _counts(view: int, drawn: Histograms) -> Floats:
    return np.asarray(drawn["counts"][view].reshape(-1, 2).clip(0))


def _widest_gap(drawn: Histograms) -> Found:
    return {"ks": binary.kolmogorov_smirnov(drawn["counts"][0].reshape(-1, 2))}


def _withheld(cells: Floats, least: int) -> Mask:
    """Of a confusion matrix, whose rows', columns' and diagonal's sums other figures give.

    An empty cell is always shown. The sums that are themselves withheld need no cover.
    """
    counts = np.vstack([cells.sum(axis=0), cells])
    counts = np.column_stack([counts.sum(axis=1), counts])
    fixed = counts == 0
    fixed[0] = fixed[:, 0] = True
    hide: Mask = is_small(counts, least)
    hide[1:, 0], hide[0, 1:] = (hidden(cells.sum(axis=a)[:, None], least) for a in (1, 0))
    right = np.append(cells.trace(), cells.diagonal())
    diagonal = Line(right, hide.reshape(-1)[:: len(hide) + 1], fixed.diagonal())
    rows, columns = rows_of(counts, hide, fixed, True), rows_of(counts.T, hide.T, fixed.T, True)
    complement([*rows, *columns, diagonal], least)
    return hide[1:, 1:]


def _mean(estimates: list[Estimate]) -> Estimate:
    """The limits are averaged too, which errs on the wide side."""
    ends = [(lot.value, lot.low, lot.high) for lot in estimates]
    return estimate(*np.mean(ends, axis=0))
