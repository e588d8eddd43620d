"""A study schema's criteria and derived columns, matched with its other settings.

What each column is follows from the schema alone, so every site, an export and a run with noise
read it alike.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter

from arguendo_core import text
from arguendo_core.data import durations
from arguendo_core.data.expression import Expression, apply
from arguendo_core.data.meanings import Meanings
from arguendo_core.data.printing import name as printed_name
from arguendo_core.data.printing import printed
from arguendo_core.data.schema import Column, Kind
from arguendo_core.data.study import ExpressionError, StudySchema
from arguendo_core.errors import InputError

MAX_DERIVED = 200
MAX_PARTS = 4000  # of all the expressions together
_COSTLY = {"age": 20}  # it is lowered to many parts


@dataclass(frozen=True)
class Derived:
    """`expression` gives a number, a date's days, or a category's place in `levels`, from 1.

    That value is then read under the column's own settings, as a cell would be, except that no
    code makes it missing. A `test` is 1 or 0. `words` say for people how it is derived.
    """

    name: str
    expression: Expression
    kind: Kind
    levels: tuple[str, ...]
    test: bool
    words: str


class Derivations:
    """Every name here is the study's own, and every expression is lowered.

    `columns` are the derived ones, each after those that it reads. `inputs` says how to read each
    column that an expression names. One that is `only_known` is just tested for having a value,
    and its kind is open: a dash or a dot is then no value, as among numbers.
    """

    def __init__(self, study: StudySchema) -> None:
        self.columns: dict[str, Derived] = {}
        self.criteria: list[Expression] = []
        self.inputs: dict[str, Column] = {}
        self.only_known: set[str] = set()
        self._study, self._names = study, dict[str, str]()
        self._reads: dict[str, frozenset[str]] = {}
        if study.expressions:
            self._match()

    def __bool__(self) -> bool:
        return bool(self.columns or self.criteria)

    def name(self, column: str) -> str:
        """The one spelling of a column's name that is used here."""
        return self._names.get(text.key(column), column)

    def get(self, column: str) -> Derived | None:
        return self.columns.get(self.name(column)) if self.columns else None

    def behind(self, columns: Iterable[str]) -> set[str]:
        """These columns, and all that they are derived from, directly or not."""
        names = set(map(self.name, columns))
        return names.union(*(self._reads.get(name, ()) for name in names))

    def raw(self, columns: Iterable[str]) -> set[str]:
        """What a table must hold to give these columns."""
        return self.behind(columns) - self.columns.keys()

    def telling(self, outcome: Iterable[str]) -> set[str]:
        """The columns that could give an outcome away: its sources, and what is derived from any.

        A date that is only subtracted starts the follow-up, so an age at that date is not one.
        """
        sources, uses = self.behind(outcome), Counter[str]()
        for name in sources & self.columns.keys():
            for node in self.columns[name].expression.nodes():
                uses[node.name] += 1
                if node.op == "-":
                    start = node.args[1].args[0] if node.args[1].op == "floor" else node.args[1]
                    if found := self.inputs.get(start.name):
                        uses[found.name] -= found.kind is Kind.DATE
        later = {name for name in sources if uses[name] or name not in uses}
        return sources | {name for name, read in self._reads.items() if read & later}

    @property
    def tested(self) -> set[str]:
        """The columns that the criteria name."""
        return {name for criterion in self.criteria for name in criterion.columns}

    def _match(self) -> None:
        study = self._study
        for name, settings in study.columns.items():
            self._names |= dict.fromkeys(map(text.key, (name, *settings.names)), name)
        written = study.expressions
        if len(written) - len(study.where) > MAX_DERIVED:
            raise ExpressionError(("columns",), f"at most {MAX_DERIVED} columns can be derived")
        parts = 0
        for keys, tree in written.items():
            if (parts := parts + sum(_COSTLY.get(node.op, 1) for node in tree.nodes())) > MAX_PARTS:
                problem = f"the expressions have over {MAX_PARTS:,} parts in all. Simplify them"
                raise ExpressionError(keys, problem)
        trees = {keys: tree.mapped(self._renamed) for keys, tree in written.items()}
        derived = _in_order({str(k[1]): t for k, t in trees.items() if k[0] == "columns"})
        criteria = {keys: tree for keys, tree in trees.items() if keys[0] == "where"}
        meanings = Meanings(study, derived, criteria.values())
        for name, tree in derived.items():
            with _at("columns", name, "from"):
                self.columns[name] = self._derived(name, tree, meanings)
            self._reads[name] = frozenset(self.behind(tree.columns))
        for keys, tree in criteria.items():
            with _at(*keys):
                self.criteria.append(meanings.test(tree))
        names = sorted({name for tree in trees.values() for name in tree.columns})
        self.inputs = {name: meanings.column(name) for name in names}
        self.only_known = set(filter(meanings.is_open, names))

    def _renamed(self, node: Expression) -> Expression:
        if not node.name:
            return node
        return replace(node, name=self._names.setdefault(text.key(node.name), node.name))

    def _derived(self, name: str, tree: Expression, meanings: Meanings) -> Derived:
        settings, sort = self._study.columns[name], meanings.sort(tree)
        assert settings.derivation
        if not name.isprintable() or "`" in name:
            raise InputError("the column's name has a character that cannot be shown")
        levels = meanings.given[name] = []
        expression = meanings.choice(tree, levels) if sort == "text" else meanings.value(tree)
        kind = {"text": Kind.CATEGORY, "date": Kind.DATE}.get(sort, Kind.NUMBER)
        fitting = (None, "ignore", kind, "category" if kind is Kind.NUMBER else kind)
        if settings.type not in fitting:
            raise InputError(f'it gives a {kind}, and the column has type = "{settings.type}"')
        for level in levels if settings.categories else ():
            meanings.category(name, level)
        words = f"{printed_name(name)} = {printed(settings.derivation)}"
        if sort == "days" and settings.unit and not settings.time_unit:
            raise InputError(
                f"it gives a length of time, and {durations.not_of_time(settings.unit)}"
            )
        if sort == "days" and (unit := durations.stated(name, settings.unignored)):
            words += f", in {unit}"
            if unit != "days":
                meanings.check_convertible(tree, unit)
                expression = apply("/", expression, durations.HOURS[unit] / 24)
        return Derived(name, expression, kind, tuple(levels), sort == "test", words)


def _in_order(trees: dict[str, Expression]) -> dict[str, Expression]:
    graph = {name: sorted(tree.columns & trees.keys()) for name, tree in trees.items()}
    try:
        return {name: trees[name] for name in TopologicalSorter(graph).static_order()}
    except CycleError as error:
        first, *others = error.args[1][:-1]
        way = f", by way of {text.listed(map(repr, others))}" if others else ""
        problem = f"{first!r} is derived from itself{way}. A derived column needs a name of its own"
        raise ExpressionError(("columns", first, "from"), problem) from None


@contextmanager
def _at(*keys: str | int) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise ExpressionError(keys, str(error)) from None
