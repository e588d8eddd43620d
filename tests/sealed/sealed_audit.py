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
        self._table, self._k, self._ramps = examples.table, k, []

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
        self._rule_on(what, self._small(counts) | self._small(self._table.size - counts), figures)

    def _rule_on(self, what, small, figures):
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
        self._columns = [self._table.columns[terms.column] for terms in question.terms]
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

    def _heights(self, ramp):
        values = np.append(self._columns[ramp.column].values, [ramp.low, ramp.high, ramp.reference])
        values = values.clip(ramp.low, ramp.high)
        values = values if ramp.shift is None else np.log(values + ramp.shift)
        heights = np.nan_to_num(np.round(4096 * (values - values[-1]) / ramp.unit))
        return heights[:-3], heights[-3:]

    def _covers(self, numbers):
        masks = [rows for rows, _ in self._terms(numbers)]
        return np.array(masks, dtype=float).reshape(-1, self._table.size)

    def _terms(self, numbers):
        """Each term's value in each row, and the levels at which most rows may share one."""
        numbers, masks = iter(numbers.tolist()), []
        for conditions in numbers:
            if conditions >= 100:
                masks.append(self._ramps[conditions - 100])
                continue
            mask = np.ones(self._table.size, dtype=bool)
            for _ in range(conditions):
                cells = self._cells[next(numbers)]
                edges = [next(numbers) for _ in range(next(numbers))]
                assert all(low < high for low, high in pairwise(edges))
                mask &= sum(cells < edge for edge in edges) % 2 == 1
            masks.append((mask, (0, 1, 0)))
        return masks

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
        self._ramps += map(self._heights, question.ramps)
        terms = self._terms(question.rules)
        # For each term, the rows in which it is not 0, not at its top, and not at its foot.
        sizes = np.array([[(rows != level).sum() for level in levels] for rows, levels in terms])
        small = self._small(sizes).any(axis=1)
        covers = np.array([rows != 0 for rows, _ in terms], dtype=float)
        first, second = np.triu_indices(len(terms))
        signed = [vector.values for vector in answer.vectors if vector.name == "hessian"]
        pairs = (signed[0] if signed else answer.curvature).reshape(-1, len(first)).T
        shared = self._small((covers @ covers.T)[first, second])
        self._rule_on("support", small, answer.support[:, None])
        self._rule_on("gradient", small, answer.gradient.reshape(len(terms), -1))
        self._rule_on("pair", shared | small[first] | small[second], pairs)

    def _losses(self, _, answer):
        self._judge("loss", [self._table.size], [answer.losses])

    def _counts(self, question, answer):
        if len(rules := self._covers(question.rules)):
            self._judge("count", rules.sum(axis=1), answer.counts.reshape(len(rules), -1))

    def _sums(self, _, answer):
        """The checks and scores that close a run. tests/validation holds their bins to groups."""
        for vector in answer.vectors:
            self._judge("score", [self._table.size], [vector.values])
