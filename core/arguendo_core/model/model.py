"""A rule model, and how its terms combine into predictions."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from arguendo_core import bits
from arguendo_core.arrays import Floats
from arguendo_core.bits import Bits, Mask
from arguendo_core.data.complete import lacking
from arguendo_core.data.conditions import Values
from arguendo_core.data.schema import Schema
from arguendo_core.data.table import Categories, Examples, Numbers, Table
from arguendo_core.families.arithmetic import chance_of
from arguendo_core.families.base import Family
from arguendo_core.families.classes import Classes, softmax
from arguendo_core.model.card import Card
from arguendo_core.model.event import event_class
from arguendo_core.model.formula import Design
from arguendo_core.model.linear import LinearTerm
from arguendo_core.model.training import (
    ColumnSummary,
    KeptGuidance,
    PrivacyBound,
    Refit,
    Sampling,
    ScoreBands,
    SiteEffects,
)
from arguendo_core.model.words import Words
from arguendo_core.rules.rule import Rule

# A class with no training row is then all but impossible, and its score is still finite.
_LEAST_SHARE = 1e-12


class Combination(StrEnum):
    MOST_CONFIDENT = "most_confident"  # the most confident matching rule wins; then the earliest
    WEIGHTED = "weighted"  # matching rules add their weights to the intercepts; then a softmax


class Missing(StrEnum):
    """How a model treats a new row that lacks a predictor."""

    INDICATOR = "indicator"  # as the reference, and by any term for missing values
    DROP = "drop"  # it gets no prediction
    IMPUTE = "impute"  # as its column's fill, which a formula's expressions hold


@dataclass(frozen=True)
class RatedRule:
    """A rule with what the sites reported about it.

    It covers `support` training rows, of which `correct` have its class. A support of 0 was
    withheld, and `partial` counts lack some sites' rows. `weights` has one entry for each class in
    a weighted model, and `errors`, if known, the standard error of each of their `effects`. A
    `contested` rule stands although a site could defeat it. One that `reverses` was found by a
    search, with a weight that points the other way than its crude effect.
    """

    rule: Rule
    support: int = 0
    correct: int = 0
    weights: tuple[float, ...] = ()
    contested: bool = False
    partial: bool = False
    errors: tuple[float, ...] = ()
    reverses: bool = False

    @classmethod
    def on(cls, rule: Rule, examples: Examples) -> RatedRule:
        covered = rule.body.covers(examples.table)
        correct = covered & examples.labelled(rule.label)
        return cls(rule, covered.bit_count(), correct.bit_count())

    @property
    def precision(self) -> float | None:
        return self.correct / self.support if self.support else None

    @property
    def confidence(self) -> float:
        """Laplace's estimate of the precision, which favours well-supported rules."""
        return (self.correct + 1) / (self.support + 2)


@dataclass(frozen=True)
class Origin:
    """`absent` are the sites that were asked for and left out under a quorum.

    A model is `made_up` if any of its fits had dummy rows.
    """

    strategy: str = ""
    sites: tuple[str, ...] = ()
    absent: tuple[str, ...] = ()
    privacy: PrivacyBound | None = None
    refits: tuple[Refit, ...] = ()
    made_up: bool = False

    @property
    def fits(self) -> tuple[Refit, ...]:
        """The first fit, and then each later one."""
        return Refit(self.sites, False, self.privacy), *self.refits


@dataclass(frozen=True, eq=False)
class Predictions:
    """`fired` holds each rule's rows. `confidence` is NaN where nothing speaks for the class."""

    labels: Categories
    confidence: NDArray[np.float64]
    probabilities: NDArray[np.float64] | None
    fired: tuple[Bits, ...]
    covered: Mask

    def rules_by_row(self) -> list[list[int]]:
        """For each row, the positions of the rules that fired."""
        rows: list[list[int]] = [[] for _ in range(len(self.covered))]
        for position, fired in enumerate(self.fired):
            for row in bits.to_indices(fired).tolist():
                rows[row].append(position)
        return rows


@dataclass(frozen=True)
class RuleModel:
    """A row that no rule covers gets `default`: in a weighted model, the top intercept's class.

    A weighted model's terms are its `rules` and its `linear` terms. If its `family` has no classes
    it has one score: its schema's only class, which every rule names, stands for that.

    The standard errors are `optimistic` if a search chose the terms on the same rows. `shares` are
    the classes' shares of the training `rows`, and a `balanced` model picks a class as if they were
    equal, though its probabilities are true ones. The typical values in `summaries` make the
    reference case. An `open_ended` baseline stops short of the follow-up that it was fitted to, and
    its last hazard goes on.

    The columns of a `formula` are terms too. A fit with no search has the `covariance` of its
    `effects`: the lower triangle of `covariances`. If a formula's errors are the family's own
    although the residuals belie them, `sandwich` has the robust one.

    If its family fits an outcome in several parts, the model is that of the first, and has the
    others' as its `parts`. They share its schema, origin and summaries.

    With a `card`, its terms are rules whose weights are whole points. `bands` say how its
    scores lay in training.
    """

    schema: Schema
    rules: tuple[RatedRule, ...]
    default: str
    combination: Combination = Combination.MOST_CONFIDENT
    intercepts: tuple[float, ...] = ()
    origin: Origin = Origin()
    linear: tuple[LinearTerm, ...] = ()
    intercept_errors: tuple[float, ...] = ()
    optimistic: bool = False
    shares: tuple[float, ...] = ()
    balanced: bool = False
    site_effects: SiteEffects | None = None
    summaries: tuple[ColumnSummary, ...] = ()
    family: Family = field(default_factory=Classes)
    rows: int = 0
    constraints: KeptGuidance = field(default_factory=KeptGuidance)
    open_ended: bool = False
    parts: tuple[RuleModel, ...] = ()
    sampling: Sampling | None = None
    formula: Design | None = None
    covariance: tuple[float, ...] = ()
    sandwich: tuple[float, ...] = ()
    missing: Missing = Missing.INDICATOR
    card: Card | None = None
    bands: ScoreBands | None = None

    def __post_init__(self) -> None:
        parts = (
            replace(part, schema=self.schema, origin=self.origin, summaries=self.summaries)
            for part in self.parts
        )
        object.__setattr__(self, "parts", tuple(parts))

    @cached_property
    def words(self) -> Words:
        return Words(self.schema, self.summaries)

    @property
    def every_part(self) -> tuple[RuleModel, ...]:
        return self, *self.parts

    @classmethod
    def ranked(cls, schema: Schema, rules: Iterable[RatedRule], default: str) -> RuleModel:
        """A most-confident model, with its rules in the order in which they win."""
        order = sorted(rules, key=lambda r: (-r.confidence, -r.support, r.rule.sort_key()))
        return cls(schema, tuple(order), default)

    @classmethod
    def local(cls, schema: Schema, rules: Iterable[Rule], examples: Examples) -> RuleModel:
        """One site's own model: its rules, rated on its own rows."""
        default = max(schema.classes, key=lambda label: examples.labelled(label).bit_count())
        return cls.ranked(schema, (RatedRule.on(rule, examples) for rule in rules), default)

    @property
    def weighted(self) -> bool:
        return self.combination is Combination.WEIGHTED

    @property
    def terms(self) -> int:
        return (
            len(self.rules) + len(self.linear) + len(self.formula.columns if self.formula else ())
        )

    def covariances(self, sandwich: bool = False) -> NDArray[np.float64] | None:
        """Of the intercept, the rules, the linear terms and a formula's columns, in that order.

        With three classes or more, each has a line for every class. With no `intercept_errors`,
        it holds only for differences between rows.
        """
        if not (triangle := self.sandwich if sandwich else self.covariance):
            return None
        matrix = np.zeros((math.isqrt(2 * len(triangle)),) * 2)
        first, second = np.tril_indices(len(matrix))
        matrix[first, second] = matrix[second, first] = triangle
        return matrix

    def incomplete(self, table: Table) -> Mask:
        """The rows that get no prediction: a value is missing, or a term is undefined there."""
        rows = lacking(table, self.needed_columns())
        for design in filter(None, (part.formula for part in self.every_part)):
            rows |= design.unanswered(table)
        return rows

    @property
    def event(self) -> str | None:
        """Of two classes, the one whose risk the model is read as giving."""
        classes = self.schema.classes
        shares = self.shares or [float(label == self.default) for label in classes]
        return classes[event_class(classes, shares)] if len(classes) == 2 else None

    @property
    def risk_offsets(self) -> tuple[float, ...]:
        """What to add to the scores, so that their softmax is free of the balancing."""
        if not self.balanced:
            return (0.0,) * len(self.intercepts)
        return tuple(math.log(max(share, _LEAST_SHARE)) for share in self.shares)

    @property
    def last_time(self) -> float:
        """The latest time by which a model of a time to an event gives a risk."""
        ends = (part.family.baseline_times[-1] for part in self.every_part)
        return math.inf if self.open_ended else min(ends)

    def tested_columns(self) -> set[str]:
        """Those that a prediction needs."""
        tested = {test.column for rated in self.rules for test in rated.rule.conditions()}
        if self.family.exposure:
            tested.add(self.family.exposure)
        tested = tested.union(*(part.tested_columns() for part in self.parts))
        tested |= self.formula.inputs if self.formula else set()
        return tested | {term.column for term in self.linear}

    def needed_columns(self) -> set[str]:
        """The predictors in which a gap leaves a row with no prediction, whatever the terms."""
        dropping = self.missing is Missing.DROP
        return self.tested_columns() - {self.family.exposure} if dropping else set()

    def named_categories(self) -> dict[str, set[str]]:
        """By column, the categories that the model has to spell."""
        named = {s.column: set(s.categories) for s in self.summaries if s.categories}
        for rated in (rated for part in self.every_part for rated in part.rules):
            for test in rated.rule.conditions():
                if isinstance(test, Values):
                    named.setdefault(test.column, set()).update(test.values)
        for design in filter(None, (part.formula for part in self.every_part)):
            for node in (node for column in design.columns for node in column.expression.nodes()):
                if node.op == "is":
                    named.setdefault(node.name, set()).add(node.level)
        return named

    @staticmethod
    def effects(weights: Sequence[float]) -> tuple[float, ...]:
        """Each class's weight less the others' mean: with two classes, its log odds ratio."""
        others = max(len(weights) - 1, 1)
        return tuple(own - (sum(weights) - own) / others for own in weights)

    def weight(self, rated: RatedRule) -> float:
        """The log-odds that a weighted rule adds to its class, against the others' mean."""
        return self.effects(rated.weights)[self.schema.classes.index(rated.rule.label)]

    def shifted(self, offsets: Sequence[float]) -> RuleModel:
        """The model at a site whose baseline adds these to the intercepts."""
        intercepts = tuple(a + b for a, b in zip(self.intercepts, offsets, strict=True))
        default = self.schema.classes[int(np.argmax(intercepts))]
        return replace(self, intercepts=intercepts, default=default)

    def at_site(self, site: str) -> RuleModel:
        """With that site's own baseline, if the model holds it."""
        if self.parts and self.site_effects:
            alone = replace(self, parts=())
            first, parts = alone.at_site(site), tuple(part.at_site(site) for part in self.parts)
            return self if first is alone else replace(first, parts=parts)
        for own in self.site_effects.baselines if self.site_effects else ():
            if own.site == site and own.times:
                return replace(
                    self, family=self.family.replace(times=own.times, hazards=own.hazards)
                )
            if own.site == site:
                return self.shifted(own.offsets)
        return self

    def by_priority(self) -> list[int]:
        """Rule positions, in the order in which a most-confident model tries them."""
        return sorted(range(len(self.rules)), key=lambda index: -self.rules[index].confidence)

    def predict(self, table: Table) -> Predictions:
        fired = tuple(rated.rule.body.covers(table) for rated in self.rules)
        covered = 0
        for rows in fired:
            covered |= rows
        if self.linear or self.formula:
            covered = table.all_rows
        probabilities = None
        if self.weighted:
            scores = self._scores(fired, table)
            codes = scores.argmax(axis=0).astype(np.int32)
            if self.balanced:
                scores += np.array(self.risk_offsets)[:, None]
            probabilities = softmax(scores).T
            confidence = probabilities[np.arange(table.size), codes]
        else:
            codes, confidence = self._winners(fired, table)
        labels = Categories(codes, self.schema.classes)
        return Predictions(
            labels, confidence, probabilities, fired, bits.to_mask(covered, table.size)
        )

    def scores(self, table: Table) -> NDArray[np.float64]:
        """A weighted model's sums of terms: class × row."""
        return self._scores(tuple(rated.rule.body.covers(table) for rated in self.rules), table)

    def ratios(self, table: Table) -> NDArray[np.float64]:
        """For a time: part × row, the hazard ratios."""
        return np.array([part.family.expected(part.scores(table)[0]) for part in self.every_part])

    def risk(self, ratios: Floats, time: float, since: float | Floats | None = None) -> Floats:
        """The chance of the event by a time, for rows with these `ratios`.

        With `since`, it is that of rows that have had no event by then.
        """
        others = [part.family for part in self.parts]
        return np.asarray(self.family.incidence(list(ratios), others, (since, time), chance_of))

    def risks(self, table: Table, time: float, since: float | Floats | None = None) -> Floats:
        return self.risk(self.ratios(table), time, since)

    def _scores(self, fired: tuple[Bits, ...], table: Table) -> NDArray[np.float64]:
        """Terms are added in order, so a row scores alike in any batch."""
        scores = np.repeat(np.array(self.intercepts, dtype=np.float64)[:, None], table.size, axis=1)
        for rated, rows in zip(self.rules, fired, strict=True):
            indices = bits.to_indices(rows)
            for score, weight in zip(scores, rated.weights, strict=True):
                if weight:
                    score[indices] += weight
        for term in self.linear:
            cells = table.columns.get(term.column)
            if not isinstance(cells, Numbers):
                raise ValueError(f"the table has no numeric column {term.column!r}")
            scores += term.scores(cells.values)
        if self.formula:
            self.formula.add_to(scores, table)
        return scores

    def _winners(
        self, fired: tuple[Bits, ...], table: Table
    ) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
        code = {label: index for index, label in enumerate(self.schema.classes)}
        codes = np.full(table.size, code[self.default], dtype=np.int32)
        confidence = np.full(table.size, np.nan)
        undecided = table.all_rows
        for position in self.by_priority():
            if won := fired[position] & undecided:
                undecided ^= won
                rows = bits.to_indices(won)
                codes[rows] = code[self.rules[position].rule.label]
                confidence[rows] = self.rules[position].confidence
        return codes, confidence
