"""What is public about a study, and so may shape its dummy rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from arguendo_core import text
from arguendo_core.data.expression import Expression, column
from arguendo_core.data.response import Response
from arguendo_core.data.study import StudySchema
from arguendo_core.formats.description import Description
from arguendo_core.model.model import RuleModel
from arguendo_core.settings.formula import Variable

_PARTS = ("target", "event", "exposure", "entry", "person", "weights")


@dataclass(frozen=True)
class Brief:
    """A plan gives the `settings` of its outcome, its formulas' `variables` and its `sites`."""

    study: StudySchema
    description: Description | None = None
    model: RuleModel | None = None
    settings: Mapping[str, str] = field(default_factory=dict)
    variables: Sequence[Variable] = ()
    sites: Sequence[str] = ()
    lists_every_site: bool = False

    @cached_property
    def _spellings(self) -> dict[str, str]:
        columns = self.study.columns.items()
        return {text.key(way): name for name, own in columns for way in (name, *own.names)}

    def name(self, written: str) -> str:
        """A column's one name, however a source writes it."""
        return self._spellings.setdefault(text.key(written), written)

    @cached_property
    def outcome(self) -> dict[str, str]:
        """The kind of outcome, any cause, and the column for each of its parts."""
        given = dict(self.settings)
        if model := self.model:
            sampling = vars(model.sampling) if model.sampling else {}
            own = {"outcome": model.family.name, "target": model.schema.target}
            given |= own | model.family.settings
            given |= {part: sampling[part] for part in _PARTS if sampling.get(part)}
        elif self.description and not given:
            given = _outcome_of(self.description)
        return {key: self.name(value) if key in _PARTS else value for key, value in given.items()}

    def part(self, column: str) -> str:
        """What a column is to the outcome: as in `_PARTS`, but a target gives its kind."""
        part = next((part for part in _PARTS if self.outcome.get(part) == column), "")
        return self.outcome.get("outcome", "class") if part == "target" else part

    @cached_property
    def derived(self) -> dict[str, Expression]:
        """Each follows from raw columns, and from those before it."""
        return {}

    @cached_property
    def criteria(self) -> dict[str, Expression]:
        return {}

    @cached_property
    def terms(self) -> list[Expression]:
        """What a fit needs a value of, wherever the cells are known."""
        design = self.model.formula if self.model else None
        coded = [own.expression for own in design.variables] if design else []
        return [own.expression for own in self.variables] + coded

    @cached_property
    def nodes(self) -> list[Expression]:
        """Of all the expressions, from whose use of a column its kind and range can be guessed."""
        trees = (*self.derived.values(), *self.criteria.values(), *self.terms)
        return [node for tree in trees for node in tree.nodes()]

    def inputs(self, expression: Expression) -> list[str]:
        """The raw columns that it rests on."""
        found: set[str] = set()
        wanted = set(map(self.name, expression.columns))
        for name, derivation in reversed(self.derived.items()):
            if name in wanted:
                found.add(name)
                wanted |= set(map(self.name, derivation.columns))
        return sorted(wanted - found)

    def inputs_of(self, name: str) -> list[str]:
        return self.inputs(column(name))

    @cached_property
    def outcome_inputs(self) -> set[str]:
        """The raw columns behind the outcome, the person and the weights."""
        parts = (column(self.outcome[part]) for part in _PARTS if part in self.outcome)
        return {name for part in parts for name in self.inputs(part)}

    @cached_property
    def columns(self) -> list[str]:
        """Derived ones too, in the schema's order."""
        return list(dict.fromkeys(map(self.name, self._mentioned())))

    def _mentioned(self) -> Iterator[str]:
        yield from self.study.columns
        yield from self.description.kinds if self.description else ()
        yield from self.model.schema.by_name if self.model else ()
        yield from (node.name for node in self.nodes if node.name)
        yield from (self.description.target,) if self.description else ()
        yield from (self.outcome[part] for part in _PARTS if part in self.outcome)


def _outcome_of(description: Description) -> dict[str, str]:
    """A time is described as the first column, with its endings for classes."""
    target, classes = description.target, set(description.by_class)
    censored, event, competing = Response("time", cause="event").endings
    others = sorted(classes - {censored, competing})
    if censored in classes and description.kinds and (others == [event] or competing in classes):
        cause = {"cause": others[0]} if competing in classes and others else {}
        return {"outcome": "time", "target": next(iter(description.kinds)), "event": target} | cause
    return {"outcome": "class" if classes else "number", "target": target}
