"""What is public about a study, and so may shape its dummy rows."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from arguendo.launch.formulas import parse_formula
from arguendo.plans.file import PlanFile
from arguendo_core import text
from arguendo_core.data import made_up
from arguendo_core.data.derivations import Derived
from arguendo_core.data.expression import Expression, column
from arguendo_core.data.response import Response
from arguendo_core.data.study import StudySchema
from arguendo_core.formats.description import Description
from arguendo_core.model.model import RuleModel
from arguendo_core.model.training import Sampling
from arguendo_core.settings.formula import Variable

_PARTS = ("target", "event", "exposure", "entry", "person", "weights")


@dataclass(frozen=True)
class Brief:
    study: StudySchema
    description: Description | None = None
    model: RuleModel | None = None
    plan: PlanFile | None = None

    @cached_property
    def _spellings(self) -> dict[str, str]:
        columns = self.study.columns.items()
        read = {text.key(name): name for name in self.study.derivations.inputs}
        return read | {text.key(way): name for name, own in columns for way in (name, *own.names)}

    def name(self, written: str) -> str:
        """A column's one name, however a source writes it."""
        return self._spellings.setdefault(text.key(written), written)

    @cached_property
    def _analyses(self) -> list[dict[str, Any]]:
        return [self.plan.options_of(entry) for entry in self.plan.entries] if self.plan else []

    @cached_property
    def outcomes(self) -> list[dict[str, str]]:
        """Each has its kind, any cause, and the column for each of its parts."""
        found = [*self._analyses, *([_outcome_of(self.description)] if self.description else [])]
        if model := self.model:
            own = {"outcome": model.family.name, "target": model.schema.target}
            found.insert(0, own | model.family.settings | vars(model.sampling or Sampling()))
        return [
            {part: self.name(str(own[part])) for part in _PARTS if own.get(part)}
            | {"outcome": str(own.get("outcome", "class")), "cause": own.get("cause", "")}
            for own in found
        ]

    def outcome_with(self, name: str) -> dict[str, str]:
        return next((own for own in self.outcomes if name in map(own.get, _PARTS)), {})

    def part(self, name: str) -> str:
        """What a column is to an outcome: as in `_PARTS`, but a target gives its kind."""
        outcome = self.outcome_with(name)
        part = next((part for part in _PARTS if outcome.get(part) == name), "")
        return outcome["outcome"] if part == "target" else part

    @cached_property
    def variables(self) -> list[Variable]:
        """Those of the plan's formulas, and the other columns that it names."""
        found: list[Variable] = []
        for own in self._analyses:
            found += parse_formula(own["formula"])[0].variables if "formula" in own else ()
            for option in sorted({"subgroups", "against_column"} & own.keys()):
                name, factor = str(own[option]), option == "subgroups"
                found.append(Variable(label=name, expression=column(name), factor=factor))
        return found

    @property
    def divider(self) -> str:
        """The column by whose classes the description is divided."""
        return self.name(self.description.target) if self.description else ""

    @property
    def derived(self) -> dict[str, Derived]:
        """Each follows from raw columns, and from those before it."""
        return self.study.derivations.columns

    @property
    def criteria(self) -> list[Expression]:
        return self.study.derivations.criteria

    @cached_property
    def deriving(self) -> list[Expression]:
        """The derivations' nodes."""
        return [node for own in self.derived.values() for node in own.expression.nodes()]

    @cached_property
    def optional(self) -> set[str]:
        """The columns whose gaps a derivation turns into values."""
        filled = (node.args[0].name for node in self.deriving if node.op == "else")
        return {*filled, *(node.name for node in self.deriving if node.op == "known")}

    @cached_property
    def terms(self) -> list[Expression]:
        """What a fit needs a value of, wherever the cells are known."""
        design = self.model.formula if self.model else None
        coded = [own.expression for own in design.variables] if design else []
        return [own.expression for own in self.variables] + coded

    @cached_property
    def nodes(self) -> list[Expression]:
        """Of all the expressions, from whose use of a column its kind and range can be guessed."""
        trees = (*self.criteria, *self.terms)
        return [*self.deriving, *(node for tree in trees for node in tree.nodes())]

    def inputs(self, columns: Iterable[str]) -> set[str]:
        """The raw columns that these rest on."""
        return set(map(self.name, self.study.derivations.raw(columns)))

    @cached_property
    def outcome_inputs(self) -> set[str]:
        """The raw columns behind the outcome, the person and the weights."""
        return self.inputs(filter(self.part, self.columns))

    @cached_property
    def columns(self) -> list[str]:
        """Derived ones too, in the schema's order."""
        names = dict.fromkeys(map(self.name, self._mentioned()))
        return [name for name in names if not made_up.is_mark(name)]

    def _mentioned(self) -> Iterator[str]:
        yield from self.study.columns
        yield from self.description.kinds if self.description else ()
        yield from self.model.schema.by_name if self.model else ()
        yield from (node.name for node in self.nodes if node.name)
        yield from (own[part] for own in self.outcomes for part in _PARTS if part in own)


def _outcome_of(description: Description) -> dict[str, str]:
    """A time is the first column that is not compared between its endings, the classes."""
    target, classes = description.target, set(description.by_class)
    censored, event, competing = Response("time", cause="event").endings
    others = sorted(classes - {censored, competing})
    time = next((name for name in description.kinds if name not in description.comparisons), "")
    if censored in classes and time and (others == [event] or competing in classes):
        cause = {"cause": others[0]} if competing in classes and others else {}
        return {"outcome": "time", "target": time, "event": target} | cause
    return {"outcome": "class" if classes else "number", "target": target}
