"""The sites as the search sees them: each question is a round trip, and it is shown only totals."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from arguendo_core.data.schema import Schema
from arguendo_core.errors import InputError
from arguendo_core.losses.classes import ClassLoss
from arguendo_core.losses.loss import Floats
from arguendo_core.messages import sealed as messages
from arguendo_core.messages.sealed import MOMENT_STEPS, SURVEY_STEPS
from arguendo_core.messages.statistics import Integers
from arguendo_core.rules.rule import Conjunction
from arguendo_core.statistics.totals import Total
from arguendo_learners.sealed.search.agreement import agree
from arguendo_learners.sealed.shared.bins import CellGrid, Clause, pack
from arguendo_learners.sealed.shared.layout import ScoreLayout


@dataclass(frozen=True, eq=False)
class Joint:
    """The joint model. The first clause is the empty one, whose weights are the intercepts."""

    clauses: tuple[Clause, ...]
    weights: Floats


@dataclass(frozen=True, eq=False)
class Findings:
    histograms: Floats  # parent × channel × bin
    totals: Floats  # probe × channel
    objections: list[Clause]


@dataclass(frozen=True, eq=False)
class Evidence:
    """The pooled loss to second order, around the joint model, in the weights of `clauses`."""

    clauses: tuple[Clause, ...]
    support: Integers
    gradient: Floats  # clause × coordinate
    curvature: Floats  # contrast × clause × clause


class PooledLoss:
    """Making one takes two round trips, which agree the terms."""

    def __init__(self, total: Total, schema: Schema, balance: bool) -> None:
        self._total = total
        classes = len(schema.classes)
        self.layout = ScoreLayout(ClassLoss(classes))
        offers = total(messages.Canvass(), messages.Vocabulary)
        counts = offers.whole("class_counts", classes)
        self.sites, self.rows = offers.sites, int(counts.sum())
        if not self.rows:
            raise InputError(
                "the sites are too small to say anything: each has fewer rows than its minimum "
                "group size. Add rows, join sites together, or lower --min-group (policy.min_group)"
            )
        terms = agree(offers.proposed("terms"), self.rows, offers.parts)
        self.grid = CellGrid(schema, terms)

        weights = np.ones(classes)
        if balance:
            weights = self.rows / np.count_nonzero(counts) / np.maximum(counts, 1)
        self.class_mass: Floats = counts * weights
        samples = total(messages.Convene(terms, tuple(weights.tolist())), messages.Sample)
        squares = samples.whole("squares", classes) / MOMENT_STEPS
        # Weighted rows hold less evidence than their sums suggest: this is the design effect.
        surprise = (1 - (self.class_mass + 1) / (self.rows + classes)) ** 2
        self._dispersion = float((squares @ surprise + 1) / (self.class_mass @ surprise + 1))
        shares = (self.class_mass + 0.5) / (self.class_mass + 0.5).sum()
        # The loss of a model with no rules.
        self.stake = float(-self.class_mass @ np.log(shares)) / self._dispersion

    def per_row(self, loss: float) -> float:
        return loss * self._dispersion / self.rows

    def survey(
        self, joint: Joint, parents: Sequence[Clause], probes: Sequence[Clause], objections: int
    ) -> Findings:
        weights = self.layout.to_wire(joint.weights)
        question = messages.Survey(
            pack(joint.clauses), weights, pack(parents), pack(probes), objections
        )
        answers = self._total(question, messages.Objections)
        channels, scale = 2 * self.layout.channels, SURVEY_STEPS * self._dispersion
        raised = {
            self.grid.clause(counter.rule.body)
            for counter in answers.proposed("counter_rules")[: objections * self.sites]
            if isinstance(counter.rule.body, Conjunction)
        }
        return Findings(
            answers.whole("histograms", len(parents), channels, self.grid.coarse.size) / scale,
            answers.whole("totals", len(probes), channels) / scale,
            sorted(raised),
        )

    def weigh(
        self, joint: Joint, candidates: Sequence[Clause] = (), every_row: bool = False
    ) -> Evidence:
        clauses = (*joint.clauses, *candidates)
        question = messages.Weigh(pack(clauses), self.layout.to_wire(joint.weights), every_row)
        answers = self._total(question, messages.Moments)
        size, contrasts = len(clauses), len(self.layout.contrasts)
        first, second = np.triu_indices(size)
        pairs = answers.whole("curvature", contrasts, len(first))
        curvature = np.zeros((contrasts, size, size))
        curvature[:, first, second] = curvature[:, second, first] = pairs
        gradient = answers.whole("gradient", size, self.layout.free)
        scale = MOMENT_STEPS * self._dispersion
        return Evidence(
            clauses,
            answers.whole("support", size),
            self.layout.free_gradient(gradient / scale),
            curvature / scale,
        )

    def losses(self, trials: Sequence[Joint], every_row: bool = False) -> Floats:
        clauses = dict.fromkeys(clause for trial in trials for clause in trial.clauses)
        place = {clause: index for index, clause in enumerate(clauses)}
        weights = np.zeros((len(trials), len(place), self.layout.free))
        for row, trial in zip(weights, trials, strict=True):
            row[[place[clause] for clause in trial.clauses]] = trial.weights
        question = messages.Trial(pack(clauses), self.layout.to_wire(weights), every_row)
        answers = self._total(question, messages.Losses)
        losses = answers.whole("losses", len(trials))
        return losses / (MOMENT_STEPS * self._dispersion)

    def counts(self, clauses: Sequence[Clause]) -> Integers:
        """Clause × class."""
        answers = self._total(messages.Census(pack(clauses)), messages.Counts)
        return answers.whole("counts", len(clauses), self.layout.outputs)
