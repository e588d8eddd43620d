"""Asks the sites about a model's risks, and puts the figures together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from arguendo_coordinator.runs.federation import Federation
from arguendo_coordinator.validation import between_sites, figures, noisy
from arguendo_coordinator.validation.curves import curves
from arguendo_coordinator.validation.figures import GENERAL, MOMENTS
from arguendo_core import text
from arguendo_core.arrays import Floats
from arguendo_core.formats.validation import Curves, Figures, Scored, Validation
from arguendo_core.messages.statistics import Sums
from arguendo_core.messages.validation import RankRisks, RiskBins, ScoreRisks, Scoring
from arguendo_core.model.model import RuleModel
from arguendo_core.rules.rule import Conjunction
from arguendo_core.statistics.bins import cuts
from arguendo_core.statistics.totals import Totals
from arguendo_core.validation import measures
from arguendo_core.validation.measures import Measured
from arguendo_core.validation.risks import MOST_BINS, logit, settled

# The finest bins of one class. Many classes share four times as many.
_EDGES = 800


def validate(
    federation: Federation,
    model: RuleModel,
    scored_on: Scored,
    subgroups: Mapping[str, Conjunction] | None = None,
    folds: Sequence[RuleModel] = (),
    rho: float = 0,
) -> Validation:
    """With `folds`, each of those scores the rows that it left out, in place of the model."""
    spec, classes, subgroups = federation.spec, federation.schema.classes, subgroups or {}
    event = next((c for c in classes if text.key(c) == text.key(spec.positive or "")), model.event)
    codes = (classes.index(event),) if event else tuple(range(len(classes)))
    shares = model.shares or [1 / len(classes)] * len(classes)
    thresholds = sorted(set(spec.thresholds)) if model.weighted else []
    marks = []
    if event and model.weighted:
        marks = [model.risk_offsets[codes[0]] - model.risk_offsets[1 - codes[0]]]
        if not thresholds and not model.balanced and 0.001 < shares[codes[0]] < 0.4:
            thresholds = [float(f"{shares[codes[0]]:.2g}")]  # where both errors weigh alike
    scoring = Scoring(
        tuple(folds or [model]),
        codes,
        tuple(round(float(logit(shares[code]).clip(-8, 8)), 2) for code in codes),
        min(_EDGES, 4 * _EDGES // len(codes)) if model.weighted else 1,
        tuple(settled(marks).tolist()),
        tuple(settled(logit(thresholds)).tolist()),
        tuple(subgroups.values()),
    )
    reading = _Reading(federation, scoring, [classes[code] for code in codes], thresholds)
    rows = federation.rows_held_out if scored_on == "held-out" else federation.rows
    (overall, *parts), drawn, sites = reading.noisy(rows, rho) if rho else reading.exact()
    lacking = not rho and sum(part.rows or 0 for part in parts) < rows
    if not rho:
        overall.partial = 0 < (overall.rows or 0) < rows
        for part in parts:
            part.partial = bool(part.rows) and lacking and reading.counts_at_sites
    least = max(site.min_group for site in federation.sites.values())
    return Validation(
        scored_on=scored_on,
        event=event,
        noisy=bool(rho),
        overall=overall,
        guessing=figures.guessing(overall, classes, event),
        curves={label: lines for label, lines in drawn.items() if lines},
        sites=sites,
        between_sites=between_sites.summaries(sites, least),
        subgroups={
            n: part for n, part in zip(subgroups, parts, strict=True) if part.rows or lacking
        },
    )


# The figures of all the rows and then of each subgroup, the curves by class, and the sites' own.
_Found = tuple[list[Figures], dict[str, Curves | None], dict[str, Figures]]


@dataclass
class _Reading:
    federation: Federation
    scoring: Scoring
    labels: Sequence[str]
    thresholds: Sequence[float]

    @property
    def counts_at_sites(self) -> bool:
        return False

    @property
    def _sets(self) -> int:
        return 1 + len(self.scoring.subgroups)

    def _edges(self) -> list[Floats]:
        """By set of rows, then by class."""
        return [self.scoring.edges(view) for view in range(len(self.labels))] * self._sets

    def _binnings(self) -> tuple[RiskBins, ...]:
        """Where groups count over the study, the finest bins that each hold one."""
        federation, scoring = self.federation, self.scoring
        if not scoring.gives_risks:
            return ()
        edges = self._edges()
        ends = np.cumsum([len(lot) + 1 for lot in edges])
        below = federation.total(RankRisks(scoring), Sums).whole("below", ends[-1])
        least = max(site.min_group for site in federation.sites.values())
        binnings = []
        for lot, upto in zip(edges, np.split(below, ends[:-1]), strict=True):
            rows = int(upto[-1])
            wanted = np.searchsorted(lot, [*scoring.marks, *scoring.thresholds]).tolist()
            kept = cuts(upto[:-1], rows, max(least, rows // MOST_BINS), wanted)
            binnings.append(RiskBins(np.array(kept, dtype=np.int64)))
        return tuple(binnings)

    def _histograms(
        self, totals: Totals, sizes: Sequence[int], name: str
    ) -> list[tuple[Floats, Floats]]:
        counts, sums = totals.real("counts", 2, sum(sizes)).T, totals.real(name, sum(sizes))
        ends = np.cumsum(sizes)[:-1]
        return list(zip(np.split(counts, ends), np.split(sums, ends), strict=True))

    def exact(self) -> _Found:
        binnings, views, risks = self._binnings(), len(self.labels), self.scoring.gives_risks
        totals = self.federation.total(ScoreRisks(self.scoring, binnings), Sums)
        sums = totals.real("sums", self._sets, GENERAL + views * MOMENTS)
        moments = sums[:, GENERAL:].reshape(-1, MOMENTS)
        flags = totals.real("flags", len(moments), 1 + len(self.thresholds), 2, 2)
        fits: list[list[Measured | None] | None] = [None] * len(moments)
        drawn: dict[str, Curves | None] = {}
        if risks:
            sizes = [len(lot) + 1 for lot in [b.kept for b in binnings] or self._edges()]
            for at, (counts, logits) in enumerate(self._histograms(totals, sizes, "logits")):
                logits = logits / counts.sum(axis=1).clip(1)
                _, events, expected, *_, tilt = moments[at]
                fits[at] = measures.of_bins(counts, logits, np.array([events - expected, tilt]))
                if at < views:
                    drawn[self.labels[at]] = curves(counts, logits)
        spans = [slice(at * views, (at + 1) * views) for at in range(self._sets)]
        found = [
            self._figures(sums[at], moments[s], fits[s], flags[s]) for at, s in enumerate(spans)
        ]
        return found, drawn, self._own(totals)

    def _own(self, totals: Totals) -> dict[str, Figures]:
        views, found = len(self.labels), {}
        moments = totals.by_site("own moments", views, MOMENTS)
        fits = totals.by_site("own fits", views, 4, 3)
        flags = totals.by_site("own flags", views, 1 + len(self.thresholds), 2, 2)
        for site, sums in totals.by_site("own sums", GENERAL).items():
            if site in moments and site in fits and site in flags:
                measured = [
                    [Measured(value, error) if told else None for told, value, error in fit]
                    if self.scoring.gives_risks
                    else None
                    for fit in fits[site].tolist()
                ]
                found[site] = self._figures(sums, moments[site], measured, flags[site])
        return found

    def _figures(
        self,
        sums: Floats,
        moments: Floats,
        fits: Sequence[Sequence[Measured | None] | None],
        flags: Floats,
    ) -> Figures:
        classes = {
            label: figures.of_class(moments[at], fits[at], flags[at], self.thresholds)
            for at, label in enumerate(self.labels)
        }
        return figures.joined(classes, figures.general(sums[:GENERAL], self.scoring.gives_risks))

    def noisy(self, rows: int, rho: float) -> _Found:
        views = len(self.labels)
        scoring = replace(self.scoring, cells=noisy.edges_for(rows, rho, views))
        self.scoring, marks = scoring, [*scoring.marks, *scoring.thresholds]
        totals, edges = self.federation.total(ScoreRisks(scoring, rho=rho), Sums), self._edges()
        noise, named = totals.noise("counts"), [*[None] * len(scoring.marks), *self.thresholds]
        classes: list[dict[str, Figures]] = [{} for _ in range(self._sets)]
        drawn = {}
        sizes = [len(lot) + 1 for lot in edges]
        for at, (counts, places) in enumerate(self._histograms(totals, sizes, "places")):
            label, counts = self.labels[at % views], noisy.cleaned(counts, noise)
            logits = noisy.logits_of(edges[at], counts, places, totals.noise("places"))
            firsts = np.searchsorted(edges[at], marks, side="right").tolist()
            marked = list(zip(named, firsts, strict=True))
            classes[at // views][label] = noisy.of_class(counts, logits, noise, marked)
            if at < views:
                drawn[label] = curves(counts.clip(0), logits, noise)
        rows_of = [round(np.mean([part.rows or 0 for part in lot.values()])) for lot in classes]
        found = [
            figures.joined(lot, {"rows": size or None})
            for lot, size in zip(classes, rows_of, strict=True)
        ]
        return found, drawn, {}
