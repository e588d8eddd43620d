"""Checks one site's traffic against its rows, from the .proto's description of the messages.

It shares no code with the strategy: each figure's rows are worked out again from the table.
"""

from collections import Counter
from itertools import pairwise

import numpy as np

from arguendo_core import bits
from arguendo_core.data.table import Numbers
from arguendo_core.messages import sealed
from arguendo_core.wire.codec import decode, encode

OPENING_AND_CLOSING = {"Ready", "Begun", "Spellings", "Assessment", "Usage"}


class Audit:
    """`breaches` names each disclosure about 1 to k-1 rows. `silences` counts those avoided."""

    def __init__(self, examples, k):
        self.breaches, self.silences, self.figures = [], Counter(), Counter()
        self._table, self._k = examples.table, k

    def read(self, questions, answers):
        for asked, answered in zip(questions, answers, strict=True):
            question, answer = decode(asked), decode(answered)
            if encode(answer).row_ids:
                self.breaches.append("a row")
            if answered.kind not in OPENING_AND_CLOSING:
                getattr(self, f"_{answered.kind.lower()}")(question, answer)
        return self

    def _small(self, count):
        return (count > 0) & (count < self._k)

    def _judge(self, what, counts, figures):
        """`figures` has the shape of `counts`, and then one axis more."""
        counts = np.asarray(counts)
        small = self._small(counts) | self._small(self._table.size - counts)
        given = np.asarray(figures).any(axis=-1)
        self.breaches += [what] * int((small & given).sum())
        self.silences[what] += int((small & ~given).sum())
        self.figures[what] += int(given.sum())

    def _named(self, what, mask):
        self._judge(what, [mask.sum()], [[1]])

    def _vocabulary(self, _, answer):
        self._judge("classes", [self._table.size], [answer.class_counts])
        for terms in answer.terms:
            cells = self._table.columns[terms.column]
            for threshold in terms.thresholds:
                self._named("threshold", cells.values <= threshold)
                self.breaches += ["threshold"] * int(self._small((cells.values > threshold).sum()))
            for name in terms.categories:
                self._named("category", np.array(cells.tolist()) == name)

    def _sample(self, question, _):
        self._cells, self._bins = [], []
        for terms in question.terms:
            column = self._table.columns[terms.column]
            if isinstance(column, Numbers):
                cells, bins = (
                    np.where(np.isnan(column.values), 0, 1 + (column.values[:, None] > cuts).sum(1))
                    for cuts in (np.array(terms.thresholds), np.array(terms.coarse))
                )
                size = len(terms.coarse) + 2
            else:
                place = {name: i for i, name in enumerate((None, *terms.categories))}
                cells = bins = np.array([place.get(name, len(place)) for name in column.tolist()])
                size = len(place) + 1
            self._cells.append(cells)
            self._bins += [bins == number for number in range(size)]
        self._bins = np.array(self._bins, dtype=float)

    def _covers(self, numbers):
        numbers, masks = iter(numbers.tolist()), []
        for conditions in numbers:
            mask = np.ones(self._table.size, dtype=bool)
            for _ in range(conditions):
                cells = self._cells[next(numbers)]
                edges = [next(numbers) for _ in range(next(numbers))]
                assert all(low < high for low, high in pairwise(edges))
                mask &= sum(cells < edge for edge in edges) % 2 == 1
            masks.append(mask)
        return np.array(masks, dtype=float).reshape(-1, self._table.size)

    def _objections(self, question, answer):
        parents, probes = self._covers(question.parents), self._covers(question.probes)
        if len(parents):
            histograms = answer.histograms.reshape(len(parents), -1, len(self._bins))
            self._judge("bin", parents @ self._bins.T, histograms.transpose(0, 2, 1))
            self._judge("parent", parents.sum(axis=1), histograms.reshape(len(parents), -1))
        if len(probes):
            self._judge("probe", probes.sum(axis=1), answer.totals.reshape(len(probes), -1))
        for counter in answer.counter_rules:
            assert isinstance(counter, sealed.CounterRule)
            rows = counter.rule.body.covers(self._table)
            self._named("counter-rule", bits.to_mask(rows, self._table.size))
            for condition in counter.rule.conditions():
                cells = self._table.columns[condition.column]
                for name in getattr(condition, "values", ()):
                    self._named("category", np.array(cells.tolist()) == name)

    def _moments(self, question, answer):
        rules = self._covers(question.rules)
        counts, (first, second) = rules.sum(axis=1), np.triu_indices(len(rules))
        self._judge("support", counts, answer.support[:, None])
        self._judge("gradient", counts, answer.gradient.reshape(len(rules), -1))
        pairs = answer.curvature.reshape(-1, len(first)).T
        for rows in ((rules @ rules.T)[first, second], counts[first], counts[second]):
            self._judge("pair", rows, pairs)

    def _losses(self, _, answer):
        self._judge("loss", [self._table.size], [answer.losses])

    def _counts(self, question, answer):
        if len(rules := self._covers(question.rules)):
            self._judge("count", rules.sum(axis=1), answer.counts.reshape(len(rules), -1))
