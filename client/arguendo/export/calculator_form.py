"""The calculator's form, and the steps that take its numbers to anything that the page shows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

from arguendo.export.derived import as_cell, inputs_of
from arguendo.export.inputs import Input, free_name
from arguendo.models.column_card import summary_of
from arguendo_core import text
from arguendo_core.data.expression import Expression, apply, column, known, negated
from arguendo_core.data.lowering import lowered
from arguendo_core.data.printing import printed
from arguendo_core.data.schema import Kind
from arguendo_core.model.model import RuleModel
from arguendo_core.rules.wording import describe_threshold, describe_value, spelling


@dataclass(frozen=True)
class Field:
    """It gives a number, a date's days, or the place from 1 of one of its `options`.

    The step `known` is 0 if that counts as no value. `mark` is the training rows' decimal mark.
    Only a `signed` number needs a minus key.
    """

    column: str
    heading: str
    kind: Kind
    known: int
    options: Sequence[str]
    hint: str
    mark: str
    signed: bool


class Form:
    """Has a field for each raw column, and lists expressions in the model's columns as `steps`.

    A step is a number, a field's position, or an operation on the results of earlier steps. So what
    several expressions share is listed once.
    """

    def __init__(self, model: RuleModel) -> None:
        self.fields: list[Field] = []
        self.steps: list[list[Any]] = []
        self._model, self._study, self._words = model, model.schema.study, model.words
        self._places: dict[Expression, int] = {}
        self._criteria = [*self._testable()]
        inputs = inputs_of(model, [test for _, test in self._criteria])
        self._inputs = {source.name: source for source in inputs}
        self._tests = inputs[len(inputs) - len(self._criteria) :]
        readings: dict[str, list[Input]] = {text.key(name): [] for name in self._study.columns}
        # The model's own reading of a column comes before that of a derivation.
        for source in sorted(inputs, key=lambda own: own.name not in model.tested_columns()):
            if not source.derivation:
                readings.setdefault(text.key(source.header), []).append(source)
        for own in filter(None, readings.values()):
            self._ask(own)
        for name in self._inputs:  # in order, so that a long chain of them does not recurse
            self.place(self._tree(name))

    def place(self, node: Expression) -> int:
        """The position of the step that gives its value."""
        if node not in self._places:
            if node.name:
                self._places[node] = self.place(self._of_cell(node))
            else:
                args: list[float] = [*map(self.place, node.args)]
                self.steps.append([node.op, *(args or [node.value])])
                self._places[node] = len(self.steps) - 1
        return self._places[node]

    def needs(self) -> Iterator[tuple[Expression, str]]:
        """Tests that a row must pass to get a prediction, and what to say if it does not."""
        for name in sorted(self._model.needed_columns()):
            yield known(name), f"The model needs a value for {self._words.name(name)}."
        for source in self._inputs.values():
            if test := source.answered():
                yield test, f"The model does not know this value of {self._name(source)}."

    def doubts(self) -> Iterator[tuple[Expression, str]]:
        """Tests that hold for a row that the model was not learned on, and what to say then."""
        for (words, _), test in zip(self._criteria, self._tests, strict=True):
            fails = apply("else", negated(column(test.name)), 1)
            yield fails, f"The model is only for cases known to meet this: {words}."
        for source in self._inputs.values():
            value, name = column(source.name), self._name(source)
            for low, high, whose in self._ranges(source):
                outside = apply("or", apply(">", low, value), apply(">", value, high))
                yield outside, f"{name} is outside {whose}, {self._span(source, low, high)}."
            if seen := summary_of(self._model, source.name).categories:
                among = (Expression("is", name=source.name, level=key) for key in seen)
                yield negated(apply("max", *among)), f"This {name} was rare or absent in training."

    def shown(self, name: str) -> dict[str, Any]:
        """How the page writes the value of one of the model's columns."""
        source, words = self._inputs[name], self._words
        names = {0.0: "no", 1.0: "yes"} if words.is_yes_or_no(name) else {}
        for value, key in source.cases.items() if source.coded else ():
            own = source.ordered and describe_value(float(key), source.column, self._model.schema)
            names[value] = own or spelling(key, source.column)
        return {
            "name": words.name(name),
            "value": self.place(self._tree(name)),
            "kind": source.column.kind.value,
            "names": [*names.items()],
            "unit": self._study.column(name)[1].unit or "",
        }

    def _testable(self) -> Iterator[tuple[str, Expression]]:
        """The criteria, or the parts of them, that need no more columns than the model does."""
        derivations = self._study.derivations
        asked = derivations.raw(self._model.tested_columns())
        for written, test in zip(self._study.where, derivations.criteria, strict=True):
            parts = test.args if test.op == "and" else [test]
            if parts := [part for part in parts if derivations.raw(part.columns) <= asked]:
                yield printed(written), apply("and", 1, *parts)

    def _name(self, source: Input) -> str:
        return self._words.name(source.header)

    def _ranges(self, source: Input) -> Iterator[tuple[float, float, str]]:
        summary = summary_of(self._model, source.name)
        if source.coded or (summary.typical is not None and self._words.is_yes_or_no(source.name)):
            return
        if summary.low is not None and summary.high is not None and summary.low < summary.high:
            yield summary.low, summary.high, "the range of nearly all the training rows"
        elif ends := self._study.column(source.header)[1].range:
            yield *ends, "the study's range"

    def _span(self, source: Input, *ends: float) -> str:
        return " to ".join(describe_threshold(end, source.column) for end in ends)

    def _options(self, readings: Sequence[Input]) -> dict[str, str]:
        """By the cell that each stands for. A number or a date has none."""
        first = readings[0]
        if first.name in self._model.tested_columns() and self._words.is_yes_or_no(first.name):
            return {"0": "no", "1": "yes"}
        if first.name in self._study.derivations.only_known - self._model.tested_columns():
            return {"known": "known"}
        if not first.coded:
            return {}
        if listed := self._study.column(first.header)[1].categories:
            return {name: name for name in listed}
        seen = summary_of(self._model, first.header).categories
        keys = chain(seen, *(own.categories for own in readings))
        named = {first.aliases.get(key, key) for key in keys}
        options = {key: spelling(key, first.column) for key in sorted(first.closed or named)}
        return options if first.closed else options | {free_name("other", first.words): "any other"}

    def _ask(self, readings: Sequence[Input]) -> None:
        """Add a raw column's field, and derive each of its readings from that."""
        first, options = readings[0], self._options(readings)
        entered = Expression("field", value=len(self.fields))
        for source in readings:
            gaps = (
                x for code in source.codes for x in (apply("==", entered, code), lowered("missing"))
            )
            tree = apply("if", *gaps, entered) if source.codes and not options else entered
            self._inputs[source.name] = (
                replace(source, derivation=entered)
                if first.column.kind is Kind.DATE
                else as_cell(source, tree, [*options], self._study)
            )
        ends = next((own[:2] for own in self._ranges(first)), ())
        self.fields.append(
            Field(
                first.header,
                self._words.heading(first.header),
                Kind.CATEGORY if options else first.column.kind,
                self.place(known(first.name)),
                [*options.values()],
                self._span(first, *ends),
                "," if first.decimal_comma or first.trained_on_commas else ".",
                not ends or ends[0] < 0,
            )
        )

    def _tree(self, name: str) -> Expression:
        tree = self._inputs[name].derivation
        assert tree
        return tree

    def _of_cell(self, node: Expression) -> Expression:
        source, tree = self._inputs[node.name], self._tree(node.name)
        if node.op == "known":
            return apply("else", apply("==", tree, tree), 0)
        cases = [(apply("==", tree, value), key) for value, key in source.cases.items()]
        if node.op == "is":
            return apply("max", apply("*", tree, 0), *(t for t, key in cases if key == node.level))
        if source.ordered:
            return apply("if", *(part for test, key in cases for part in (test, float(key))), 0)
        return tree
