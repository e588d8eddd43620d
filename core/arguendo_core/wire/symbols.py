"""Rules and rows to and from protobuf, by way of a message's symbol table."""

import math
from typing import Any

import numpy as np

from arguendo_core.data.conditions import Condition, Interval, Values
from arguendo_core.data.feature_term import MAX_DEPTH, Term
from arguendo_core.data.table import Categories, Cells, Examples, Numbers, Table
from arguendo_core.rules.patterns.pattern import Pattern
from arguendo_core.rules.rule import Body, Conjunction, Remainder, Rule
from arguendo_core.wire.v1 import rules_pb2 as pb

# Nodes may be shared, so a small message could otherwise spell out a term of astronomic size.
MAX_TERM_NODES = 100_000

Fields = dict[str, Any]


class Writer:
    """Encodes one message's rules and rows, and keeps a list of them for the gate to inspect."""

    def __init__(self) -> None:
        self.bodies: list[Body] = []
        self.row_ids: list[int] = []
        self._words: dict[str, int] = {}
        self._conditions: dict[Condition, int] = {}
        self._exceptions: dict[Conjunction, int] = {}
        self._nodes: dict[tuple[Any, ...], int] = {}

    def rule(self, rule: Rule) -> Fields:
        body, label = rule.body, self._word(rule.label)
        self.bodies.append(body)
        if isinstance(body, Conjunction):
            return {"label": label, "conjunction": self._conjunction(body)}
        if isinstance(body, Pattern):
            return {"label": label, "pattern": self._node(body.term)}
        known = self._exceptions
        exceptions = [known.setdefault(exception, len(known)) for exception in body.exceptions]
        remainder = {"base": self._conjunction(body.base), "exceptions": exceptions}
        return {"label": label, "remainder": remainder}

    def conjunction(self, body: Conjunction) -> Fields:
        self.bodies.append(body)
        return self._conjunction(body)

    def examples(self, examples: Examples) -> Fields:
        ids, table = examples.ids.tolist(), examples.table
        self.row_ids += ids
        return {
            "ids": ids,
            "labels": self._categories(examples.labels),
            "columns": [self._cells(name, cells) for name, cells in table.columns.items()],
            "terms": [self._node(term) for term in table.terms or ()],
            "nested": table.terms is not None,
        }

    def symbols(self) -> Fields:
        """Empty if nothing was written. Each list may add to the ones after it."""
        exceptions = [self._conjunction(exception) for exception in self._exceptions]
        conditions = [self._condition(condition) for condition in self._conditions]
        nodes = [
            {"sort": sort, "features": [{"name": n, "values": v} for n, v in features], "bounds": b}
            for sort, features, b in self._nodes
        ]
        lists = {"exceptions": exceptions, "conditions": conditions, "nodes": nodes}
        return {"words": list(self._words), **lists} if self._words else {}

    def _word(self, word: str) -> int:
        return self._words.setdefault(word, len(self._words))

    def _conjunction(self, body: Conjunction) -> Fields:
        known = self._conditions
        return {"conditions": [known.setdefault(c, len(known)) for c in body.conditions]}

    def _condition(self, condition: Condition) -> Fields:
        fields: Fields = {"column": self._word(condition.column), "missing": condition.missing}
        if isinstance(condition, Values):
            values = [self._word(value) for value in sorted(condition.values)]
            return {**fields, "values": {"values": values, "negated": condition.negated}}
        low = None if condition.low == -math.inf else condition.low
        high = None if condition.high == math.inf else condition.high
        return {**fields, "interval": {"low": low, "high": high}}

    def _node(self, term: Term) -> int:
        features = tuple(
            (self._word(name), tuple(map(self._node, values))) for name, values in term.features
        )
        node = tuple(map(self._word, term.sort)), features, term.bounds
        return self._nodes.setdefault(node, len(self._nodes))

    def _categories(self, cells: Categories) -> list[int]:
        # Cell by cell, so that no category of a row that stays at home is written.
        names = cells.names
        return [-1 if code < 0 else self._word(names[code]) for code in cells.codes.tolist()]

    def _cells(self, name: str, cells: Cells) -> Fields:
        if isinstance(cells, Numbers):
            return {"name": self._word(name), "numeric": True, "numbers": cells.values.tolist()}
        return {"name": self._word(name), "categories": self._categories(cells)}


class Reader:
    """Decodes one message's rules and rows. Bad input raises `ValueError` or `IndexError`."""

    def __init__(self, symbols: pb.Symbols) -> None:
        self.rules: list[Rule] = []
        self.bodies: list[Conjunction] = []
        self.rows: list[Examples] = []
        self._words = list(symbols.words)
        self._conditions = [self._condition(condition) for condition in symbols.conditions]
        self._exceptions = [self._conjunction(exception) for exception in symbols.exceptions]
        self._terms: list[Term] = []
        self._extents: list[tuple[int, int]] = []
        for node in symbols.nodes:
            self._add_node(node)

    def rule(self, proto: pb.Rule) -> Rule:
        body: Body
        match proto.WhichOneof("body"):
            case "conjunction":
                body = self._conjunction(proto.conjunction)
            case "remainder":
                exceptions = tuple(self._exceptions[i] for i in proto.remainder.exceptions)
                body = Remainder(self._conjunction(proto.remainder.base), exceptions)
            case "pattern":
                body = Pattern(self._terms[proto.pattern])
            case _:
                raise ValueError("a rule has no body")
        self.rules.append(Rule(body, self._words[proto.label]))
        return self.rules[-1]

    def conjunction(self, proto: pb.Conjunction) -> Conjunction:
        self.bodies.append(self._conjunction(proto))
        return self.bodies[-1]

    def examples(self, proto: pb.Examples) -> Examples:
        size = len(proto.ids)
        lengths = {len(c.numbers if c.numeric else c.categories) for c in proto.columns}
        if lengths | {len(proto.labels)} != {size} or len(proto.terms) != size * proto.nested:
            raise ValueError("columns differ in length")
        columns = {self._words[cells.name]: self._cells(cells) for cells in proto.columns}
        terms = tuple(self._terms[index] for index in proto.terms) if proto.nested else None
        labels = Categories.of(self._words[index] for index in proto.labels)
        ids = np.array(list(proto.ids), dtype=np.int64)
        self.rows.append(Examples(Table(columns, size, terms), labels, ids))
        return self.rows[-1]

    def _cells(self, proto: pb.Cells) -> Cells:
        if not proto.numeric:
            return Categories.of(None if i < 0 else self._words[i] for i in proto.categories)
        values = np.array(list(proto.numbers), dtype=np.float64)
        if np.isinf(values).any():
            raise ValueError("a cell is infinite")
        return Numbers(values)

    def _conjunction(self, proto: pb.Conjunction) -> Conjunction:
        tests = tuple([self._conditions[index] for index in proto.conditions])
        columns = [test.column for test in tests]
        if columns != sorted(set(columns)):
            raise ValueError("a body needs one condition for each column, in order")
        return Conjunction(tests)

    def _condition(self, proto: pb.Condition) -> Condition:
        column = self._words[proto.column]
        if proto.HasField("values"):
            values = frozenset(self._words[index] for index in proto.values.values)
            return Values(column, values, proto.values.negated, proto.missing)
        if not proto.HasField("interval"):
            raise ValueError("a condition has no test")
        low = proto.interval.low if proto.interval.HasField("low") else -math.inf
        high = proto.interval.high if proto.interval.HasField("high") else math.inf
        return Interval(column, low, high, proto.missing)

    def _add_node(self, node: pb.Node) -> None:
        children = [self._extents[index] for feature in node.features for index in feature.values]
        depth = 1 + max((depth for depth, _ in children), default=0)
        size = 1 + sum(size for _, size in children)
        if depth > MAX_DEPTH + 1 or size > MAX_TERM_NODES:
            raise ValueError("a term is too deep or too large")
        if len(node.bounds) not in (0, 2) or any(map(math.isnan, node.bounds)):
            raise ValueError("a number needs two bounds")
        features = tuple(
            (self._words[feature.name], tuple(self._terms[index] for index in feature.values))
            for feature in node.features
        )
        sort = tuple(self._words[index] for index in node.sort)
        self._terms.append(Term(sort, features, tuple(node.bounds)))
        self._extents.append((depth, size))
