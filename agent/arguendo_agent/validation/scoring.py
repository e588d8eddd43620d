"""The statistics behind a model's discrimination and calibration."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from arguendo_agent.admission import check_models
from arguendo_core import bits
from arguendo_core.arrays import Floats, Integers
from arguendo_core.bits import Mask
from arguendo_core.data.schema import Schema
from arguendo_core.data.table import Examples
from arguendo_core.errors import ProtocolError
from arguendo_core.families.classes import softmax
from arguendo_core.messages.statistics import Sums
from arguendo_core.messages.validation import LOGIT_STEPS, SUM_STEPS, ScoreRisks, Scoring
from arguendo_core.model.model import RuleModel
from arguendo_core.rules.rule import Conjunction
from arguendo_core.statistics.bins import gathered
from arguendo_core.statistics.draft import Draft
from arguendo_core.statistics.statistic import Statistic, counted, is_small, sides
from arguendo_core.validation import measures
from arguendo_core.validation.risks import FAR, MOST_BINS, against_the_rest, closed, expit

_MOST_EDGES = 2_000_000  # in one question
# Of what a question spends under noise. The counts matter more than where a bin's rows lie.
_COUNTS_SHARE = 0.8


class Scorer:
    """`parts` are the rows that each of the question's models scores."""

    def __init__(
        self, site: str, schema: Schema, scoring: Scoring, parts: Sequence[Examples], min_group: int
    ) -> None:
        models = [replace(model, schema=schema) for model in scoring.models]
        _check(scoring, models, schema, len(parts))
        self._scoring, self._min_group = scoring, min_group
        self._pairs = [(at_site(site, m), rows) for m, rows in zip(models, parts, strict=True)]
        self._truth = np.concatenate([rows.labels.recoded(schema.classes) for rows in parts])
        self._size = len(self._truth)
        self._sets = row_sets(scoring.subgroups, parts)

    @cached_property
    def _scores(self) -> Floats:
        """Class × row, free of any balancing."""
        return np.hstack(
            [m.scores(rows.table) + np.array(m.risk_offsets)[:, None] for m, rows in self._pairs]
        )

    @cached_property
    def _guess(self) -> Integers:
        return np.concatenate([m.predict(rows.table).labels.codes for m, rows in self._pairs])

    @cached_property
    def _views(self) -> list["_View"]:
        risks = self._scoring.gives_risks
        return [
            _View(
                self._truth == code,
                self._guess == code,
                against_the_rest(self._scores, code) if risks else np.zeros(self._size),
                self._scoring.edges(view),
            )
            for view, code in enumerate(self._scoring.classes)
        ]

    def _each(self) -> Iterator["_View"]:
        """By set of rows, then by class."""
        return (view.of(rows) for rows in self._sets for view in self._views)

    def ranks(self) -> Draft:
        upto = [np.cumsum(np.bincount(v.cells, minlength=len(v.edges) + 1)) for v in self._each()]
        below = np.concatenate(upto)
        above = np.concatenate([counts[-1] - counts for counts in upto])
        return Draft(Sums(), {"below": Statistic(below, ((below), (above)))})

    def score(self, question: ScoreRisks) -> Draft:
        if question.rho:
            return Draft(Sums(), self._noisy_bins(question))
        sizes = np.array([rows.sum() for rows in self._sets])[:, None]
        about = sides(sizes, self._size)
        moments = np.array([view.moments() for view in self._each()]).reshape(len(sizes), -1)
        sums = np.hstack([[self._losses[:, rows].sum(axis=1) for rows in self._sets], moments])
        figures = {
            "sums": Statistic(_stepped(sums, SUM_STEPS), about, SUM_STEPS, FAR**2 * SUM_STEPS),
            "flags": self._flags(list(self._each())),
        }
        if self._scoring.gives_risks:
            figures |= self._bins(question)
        return Draft(Sums(), figures | self._own(figures["sums"].values[0]))

    @cached_property
    def _losses(self) -> Floats:
        """For each row: 1, whether it is right, and its log loss and Brier score with squares."""
        loss = brier = np.zeros(self._size)
        if self._scoring.gives_risks:
            risks = softmax(self._scores)
            loss = -np.log(risks[self._truth, np.arange(self._size)].clip(np.exp(-FAR)))
            brier = np.sum([(v.events - expit(v.logits)) ** 2 for v in self._views], axis=0)
        right = self._guess == self._truth
        return np.array([np.ones(self._size), right, loss, loss**2, brier, brier**2])

    def _flags(self, views: Sequence["_View"]) -> Statistic:
        """By the model's class, then by each threshold: flagged or not × event or not."""
        counts = np.array([view.flags(self._scoring.thresholds) for view in views])
        sizes = counts.sum(axis=-1, keepdims=True)
        flagged = sizes[:, :, 1:]
        between = np.abs(np.diff(flagged, axis=1, prepend=flagged[:, :1]))
        between[:, :2] = 0  # the model's class is no threshold
        return Statistic(counts, ((sizes[:, :, :1]), (flagged), (between)))

    def _binned(self, question: ScoreRisks) -> Iterator[tuple["_View", Integers, int]]:
        """Each view, the bin of each of its rows, and the number of bins."""
        views, scoring = list(self._each()), self._scoring
        if len(question.binnings) not in (0, len(views)):
            raise ProtocolError("a malformed ScoreRisks")
        for at, view in enumerate(views):
            cells, size = view.cells, len(view.edges) + 1
            if question.binnings:
                kept = np.sort(question.binnings[at].kept)
                cells, size = np.searchsorted(kept, cells), len(kept) + 1
            elif not question.rho:
                least = max(self._min_group, len(cells) // MOST_BINS)
                wanted = np.searchsorted(view.edges, [*scoring.marks, *scoring.thresholds])
                cells = gathered(cells, size, least, wanted.tolist())
            yield view, cells, size

    def _bins(self, question: ScoreRisks) -> dict[str, Statistic]:
        binned = list(self._binned(question))
        counts = np.vstack([view.counts(cells, size) for view, cells, size in binned])
        logits = np.hstack([np.bincount(cells, view.logits, size) for view, cells, size in binned])
        about = ((counts.sum(axis=1)),)
        return {
            "counts": Statistic(counts.T, about),
            "logits": Statistic(
                _stepped(logits, LOGIT_STEPS), about, LOGIT_STEPS, FAR * LOGIT_STEPS
            ),
        }

    def _noisy_bins(self, question: ScoreRisks) -> dict[str, Statistic]:
        """A row is in one bin for each class, among all the rows and in one subgroup at most."""
        if question.binnings or not self._scoring.gives_risks:
            raise ProtocolError("a malformed ScoreRisks")
        counts, places = [], []
        for view, cells, size in self._binned(question):
            ends = closed(view.edges)
            place = np.nan_to_num(2 * (view.logits - ends[cells]) / np.diff(ends)[cells] - 1)
            counts.append(view.counts(cells, size))
            places.append(np.bincount(cells, np.rint(place.clip(-1, 1) * LOGIT_STEPS), size))
        most = float(np.sqrt(len(self._views) * min(len(self._sets), 2)))
        return {
            "counts": counted(np.vstack(counts).T, True, round(most**2), _COUNTS_SHARE),
            "places": Statistic(
                np.hstack(places).astype(np.int64),
                (),
                LOGIT_STEPS,
                LOGIT_STEPS,
                most * LOGIT_STEPS,
                1 - _COUNTS_SHARE,
            ),
        }

    def _own(self, sums: Integers) -> dict[str, Statistic]:
        """A site's AUC would place its one event among its rows, so each class must be a group."""
        classes = np.array([[v.events.sum(), (~v.events).sum()] for v in self._views])
        told = ~is_small(classes, self._min_group).any(axis=1)
        fits = np.zeros((len(self._views), 4, 3))
        for at in np.flatnonzero(told) if self._scoring.gives_risks else ():
            view = self._views[at]
            logits, cells = np.unique(view.logits, return_inverse=True)
            counts = view.counts(cells, len(logits)).astype(np.float64)
            for which, found in enumerate(measures.of_bins(counts, logits)):
                fits[at, which] = (1, *np.clip(found, -1e9, 1e9)) if found else 0

        def about(*shape: int) -> tuple[ArrayLike, ...]:
            return tuple((side.reshape(-1, *shape)) for side in classes.T)

        general, moments = np.split(sums, [len(self._losses)])
        flags = self._flags(self._views)
        # They are a confusion matrix, so one small cell withholds all four.
        four = [(flags.values[:, :, a, b, None, None]) for a in (0, 1) for b in (0, 1)]
        everyone = ((np.array(self._size)),)
        return {
            "own sums": Statistic(general, everyone, SUM_STEPS, own=True),
            "own moments": Statistic(
                moments.reshape(len(classes), -1), about(1), SUM_STEPS, own=True
            ),
            "own fits": Statistic(_stepped(fits, SUM_STEPS), about(1, 1), SUM_STEPS, own=True),
            "own flags": Statistic(flags.values, (*flags.about, *four, *about(1, 1, 1)), own=True),
        }


@dataclass(frozen=True, eq=False)
class _View:
    """One class against the rest. `called` are the rows to which the model gives that class."""

    events: Mask
    called: Mask
    logits: Floats
    edges: Floats

    def of(self, rows: Mask) -> "_View":
        return _View(self.events[rows], self.called[rows], self.logits[rows], self.edges)

    @property
    def cells(self) -> Integers:
        return np.searchsorted(self.edges, self.logits, side="right")

    def counts(self, cells: Integers, size: int) -> Integers:
        return np.bincount(2 * cells + self.events, minlength=2 * size).reshape(size, 2)

    def flags(self, thresholds: Sequence[float]) -> list[Integers]:
        flags = [self.called, *(self.logits >= threshold for threshold in thresholds)]
        return [self.counts(flagged.astype(np.int64), 2) for flagged in flags]

    def moments(self) -> Floats:
        """Rows, Σy, Σp, Σp², Σyp and Σ(y − p)·logit."""
        y, p = self.events.astype(np.float64), expit(self.logits)
        return np.array([len(y), y.sum(), p.sum(), p @ p, y @ p, (y - p) @ self.logits])


def _stepped(values: ArrayLike, steps: int) -> Integers:
    return np.asarray(np.rint(np.multiply(values, steps)), dtype=np.int64)


def row_sets(subgroups: Sequence[Conjunction], parts: Sequence[Examples]) -> list[Mask]:
    """All the rows, and then each subgroup's. A row is in the first subgroup that it fits."""
    sets = [np.ones(sum(part.size for part in parts), dtype=np.bool_)]
    free = sets[0].copy()
    for body in subgroups:
        fits = np.concatenate([bits.to_mask(body.covers(p.table), p.size) for p in parts])
        sets.append(fits & free)
        free &= ~fits
    return sets


def at_site(site: str, model: RuleModel) -> RuleModel:
    """A site whose baseline the model holds is scored with it, and any other as the average one."""
    for baseline in model.site_effects.baselines if model.site_effects else ():
        if baseline.site == site:
            return model.shifted(baseline.offsets)
    return model


def _check(scoring: Scoring, models: Sequence[RuleModel], schema: Schema, parts: int) -> None:
    views = len(scoring.classes) * (1 + len(scoring.subgroups))
    check_models(models)
    if (
        len(models) != parts
        or not 0 < len(set(scoring.classes)) == len(scoring.classes) == len(scoring.centres)
        or max(scoring.classes) >= len(schema.classes)
        or not scoring.cells
        or views * (scoring.cells + len(scoring.marks) + len(scoring.thresholds)) > _MOST_EDGES
    ):
        raise ProtocolError("a malformed question about risks")
