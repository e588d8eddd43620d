"""What the schema, the plan, a description and a model say of one column."""

import math
from collections.abc import Iterable
from functools import cached_property
from typing import TypeVar

from arguendo.dummies.brief import Brief
from arguendo_core.data import declared, headings
from arguendo_core.data.conditions import Interval
from arguendo_core.data.expression import COMPARISONS, Expression
from arguendo_core.data.schema import Kind
from arguendo_core.errors import InputError
from arguendo_core.formats.description import Cohort, ColumnFigures
from arguendo_core.model.training import ColumnSummary
from arguendo_core.reading import identifiers

_T = TypeVar("_T")
# The parts of an outcome that hold no categories.
AMOUNTS = ("number", "count", "time", "exposure", "entry", "weights")


class Facts:
    """`uses` are its nodes in the study's expressions. A description is by its `is_class` one."""

    def __init__(self, name: str, brief: Brief) -> None:
        description, model = brief.description, brief.model
        self.name, self.brief, self.settings = name, brief, brief.study.column(name)[1]
        self.outcome, self.part = brief.outcome_with(name), brief.part(name)
        self.derived = brief.derived.get(name)
        self.words = set(headings.words(name).split())
        self.uses = {node for node in brief.nodes if node.name and brief.name(node.name) == name}
        self.factors = [
            own for own in brief.variables if own.factor and own.expression in self.uses
        ]
        self.is_class = bool(description and description.by_class) and name == brief.divider
        self.overall = self.figures(description.overall) if description else ColumnFigures()
        summaries = ((own.column, own) for own in (model.summaries if model else ()))
        self.summary = self._mine(summaries) or ColumnSummary(name)
        self.modelled = self._mine(model.schema.by_name.items()) if model else None
        # The model that predicts it.
        self.predicted_by = model if model and brief.name(model.schema.target) == name else None

    def _mine(self, named: Iterable[tuple[str, _T]]) -> _T | None:
        return next((item for name, item in named if self.brief.name(name) == self.name), None)

    def figures(self, cohort: Cohort) -> ColumnFigures:
        if self.is_class:
            return ColumnFigures(known=cohort.rows, missing=0, levels=cohort.classes)
        return self._mine(cohort.columns.items()) or ColumnFigures()

    @property
    def is_told(self) -> bool:
        """Whether a description or a model says how it is spread."""
        summarised = self.summary.typical is not None or bool(self.summary.categories)
        return summarised or bool(self.overall.levels) or self.overall.mean is not None

    @property
    def names_rows(self) -> bool:
        """Whether it is an identifier, or is of as little use."""
        if self.part or self.uses or self.modelled or self.derived or self.is_told:
            return self.part == "person"
        undeclared = not (self.settings.type or self.settings.categories or self.settings.range)
        return self.settings.type == "ignore" or (undeclared and identifiers.named(self.name))

    @cached_property
    def kind(self) -> Kind:
        brief, stated = self.brief, declared.kind_of(self.brief.study, self.name)
        modelled = self.modelled.kind if self.modelled else None
        if stated and modelled not in (None, stated, Kind.CATEGORY):
            raise InputError(
                f"the schema makes {self.name!r} a {stated}, and the model has it as a {modelled}. "
                "Give a model of the same study."
            )
        if self.derived:
            return stated if stated and self.settings.categories else self.derived.kind
        if self.part in AMOUNTS:
            return Kind.NUMBER
        derivations = brief.study.derivations
        read = None if self.name in derivations.only_known else derivations.inputs.get(self.name)
        described = self._mine(brief.description.kinds.items()) if brief.description else None
        if kind := stated or (read.kind if read else None) or modelled or described:
            return kind
        if self.settings.range or self.settings.unit or self.cuts or not self.is_bare:
            return Kind.NUMBER
        if self.words & {"date", "dob", "born"}:
            return Kind.DATE
        tested = any(node.op == "is" for node in self.uses)
        named = tested or self.settings.aliases or self.part or self.words & {"sex", "gender"}
        return Kind.CATEGORY if named else Kind.NUMBER

    def _operands(self, nodes: Iterable[Expression]) -> list[Expression]:
        """Those of the operations that take its value."""
        values = {node for node in self.uses if node.op == "column"}
        return [arg for node in nodes if values.intersection(node.args) for arg in node.args]

    @cached_property
    def is_bare(self) -> bool:
        """Whether no arithmetic is done on it."""
        knotted = any(own.knots and own.expression in self.uses for own in self.brief.variables)
        sums = (node for node in self.brief.nodes if node.op not in COMPARISONS)
        return not (knotted or self._operands(sums))

    @cached_property
    def cuts(self) -> list[float]:
        """The numbers that it is compared with, and the limits of its slopes."""
        tests = (node for node in self.brief.nodes if node.op in COMPARISONS)
        cuts = [arg.value for arg in self._operands(tests) if arg.op == "number"]
        if (model := self.brief.model) and self.modelled:
            conditions = (test for rated in model.rules for test in rated.rule.conditions())
            spans = [own for own in conditions if isinstance(own, Interval)]
            spans += [Interval(term.column, term.low, term.high) for term in model.linear]
            for span in spans:
                cuts += [span.low, span.high] if span.column == self.modelled.name else []
        return list(filter(math.isfinite, cuts))

    @property
    def is_code(self) -> bool:
        """Whether it is only ever tested for being equal to a number."""
        others = (node for node in self.brief.nodes if node.op != "==")
        return bool(self.uses and self.cuts) and not self._operands(others)

    def counted(self, level: str = "") -> float:
        """The share of a category's key or, with none, of the 1s. NaN unless a formula has it."""
        model = self.brief.model
        for own in model.formula.columns if model and model.formula and model.rows else ():
            tested = own.expression.name and self.brief.name(own.expression.name) == self.name
            if model and own.rows and tested and own.expression.level == level:
                return own.rows / model.rows
        return math.nan
