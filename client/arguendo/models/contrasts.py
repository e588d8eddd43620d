"""A formula's effects, as the differences that they make between two rows of its design."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import TypeAlias

import numpy as np

from arguendo.models.quantities import (
    Level,
    Quantity,
    Value,
    bare,
    quantities,
    restated,
    table_of,
    written,
)
from arguendo_core.arrays import Floats
from arguendo_core.data.table import Numbers, Table
from arguendo_core.model.model import RuleModel

# The levels of some other quantities, by name.
Setting: TypeAlias = Mapping[str, Level]
GAP = Level("missing", None)
_MOST_SETTINGS = 24  # beyond these, an interaction's other quantities are varied one at a time


@dataclass(frozen=True, eq=False)
class Contrast:
    """What a level adds to each of a model's terms. The reference has no `change`."""

    level: Level
    change: Floats | None
    where: str = ""


class Contrasts:
    """`owners` has the quantities that each whole term uses, and `places` its columns.

    The reference is the model's case. `as_coded`, a quantity with a few levels has the one that
    its coefficients are against instead, such as 0 or FALSE.
    """

    def __init__(self, model: RuleModel, as_coded: bool = False) -> None:
        self.model, self._sources = restated(model)
        assert self.model.formula
        self.design = self.model.formula
        self.quantities = {own.name: own for own in quantities(self.model, self._sources)}
        self.owners: dict[str, tuple[str, ...]] = {}
        self.places: dict[str, list[int]] = {}
        for term in self.design.terms:
            nodes = (node for own in term.columns for node in bare(own.expression).nodes())
            self.owners[term.label] = tuple(dict.fromkeys(n.name for n in nodes if n.name))
            start = sum(map(len, self.places.values()))
            self.places[term.label] = [*range(start, start + len(term.columns))]
        for name, own in self.quantities.items():
            if as_coded and own.is_discrete:
                self.quantities[name] = replace(own, reference=self._coded(own))

    def terms_of(self, *names: str) -> list[str]:
        """The whole terms of just these quantities."""
        return [label for label, used in self.owners.items() if set(used) == set(names)]

    def _coded(self, own: Quantity) -> Level:
        levels = [own.reference, *own.levels]
        places = [at for label in self.terms_of(own.name) for at in self.places[label]]
        rows = self.rows({own.name: level.value} for level in levels)[:, places]
        return levels[int(np.abs(rows).sum(axis=1).argmin())]

    def rows(self, changes: Iterable[Mapping[str, Value]]) -> Floats:
        """Row × column of the design, for these changes to the reference."""
        usual = {name: own.reference.value for name, own in self.quantities.items()}
        return self.design.matrix(table_of(self.design.case, [usual | dict(c) for c in changes])).T

    def modifiers(self, name: str) -> list[str]:
        """The quantities that it interacts with."""
        shared = (other for used in self.owners.values() if name in used for other in used)
        return [other for other in dict.fromkeys(shared) if other != name]

    def settings(self, name: str, varied: Iterable[str] = ()) -> list[Setting]:
        """Of all that a quantity interacts with. Those not `varied` stay at their reference."""
        usual = {other: self.quantities[other].reference for other in self.modifiers(name)}
        levels = {other: self.quantities[other].typical for other in varied if other != name}
        if math.prod(map(len, levels.values())) > _MOST_SETTINGS:
            changes = [{other: level} for other, own in levels.items() for level in own]
        else:
            changes = [dict(zip(levels, each, strict=True)) for each in product(*levels.values())]
        return distinct(usual | change for change in changes)

    def every_setting(self, name: str) -> list[Setting]:
        """Those of each of its interactions in turn."""
        terms = (used for used in self.owners.values() if name in used and used[1:])
        settings = distinct(setting for used in terms for setting in self.settings(name, used))
        return settings or [{}]

    def changes(self, name: str, values: Sequence[Value], setting: Setting) -> Floats:
        """Value × column: what differs from the quantity's reference. NaN where it is undefined."""
        others = {other: level.value for other, level in setting.items()}
        rows = self.rows([others, *(others | {name: value} for value in values)])
        used = [name in self.owners[label] for label, own in self.places.items() for _ in own]
        return np.where(used, rows[1:] - rows[0], 0.0)

    def of(self, name: str, settings: Sequence[Setting]) -> Iterator[Contrast]:
        """The reference comes once: among the levels or, with several settings, before them."""
        own = self.quantities[name]
        if settings[1:] and not own.slope:
            yield Contrast(own.reference, None)
        for setting in settings:
            changes = self.changes(name, [level.value for level in own.levels], setting)
            for level, change in zip(own.levels, changes, strict=True):
                if level == own.reference and not settings[1:]:
                    yield Contrast(level, None)
                elif level != own.reference and np.isfinite(change).all():
                    yield Contrast(level, change, self.where(setting))

    def gaps(self, name: str, settings: Sequence[Setting]) -> list[Contrast]:
        """Those of a missing value, if the formula has a term for one: once, if they are alike."""
        if not self.quantities[name].has_gaps:
            return []
        changes = np.array([self.changes(name, [None], setting)[0] for setting in settings])
        if not np.isfinite(changes).all():
            return []
        if (changes == changes[0]).all():
            return [Contrast(GAP, changes[0])]
        return [
            Contrast(GAP, *pair) for pair in zip(changes, map(self.where, settings), strict=True)
        ]

    def where(self, setting: Setting) -> str:
        return " and ".join(
            f"{self.quantities[n].title} is {own.label}" for n, own in setting.items()
        )

    def widened(self, table: Table) -> Table:
        """With the quantities that are made from several columns."""
        columns = dict(table.columns)
        for name, source in self._sources.items():
            columns[name] = Numbers(source.on(Table(columns, table.size)))
        return Table(columns, table.size)

    def value(self, name: str, one: Table) -> str:
        """That of a `widened` row, in words."""
        cells, column = one.columns[name], self.model.schema.by_name[name]
        if name not in self._sources or not isinstance(cells, Numbers):
            return self.model.words.cell(name, cells)
        value, levels = float(cells.values[0]), self.quantities[name].levels
        named = (
            own.label for own in levels if own.value == value and not self.quantities[name].slope
        )
        return next(named, written(value, column, self.model))

    def steps(self, one: Table) -> dict[tuple[str, ...], Floats]:
        """What takes the reference to a `widened` row: each quantity alone, and then together."""
        usual = table_of(self.design.case, [{}])
        start = np.nan_to_num(self.design.matrix(usual)[:, 0])
        whole = self.design.matrix(one)[:, 0] - start
        alone = {
            name: self.design.matrix(Table({**usual.columns, name: one.columns[name]}, 1))[:, 0]
            - start
            for name in self.quantities
        }
        steps = {(name,): np.nan_to_num(change) for name, change in alone.items()}
        found: dict[tuple[str, ...], Floats] = dict(steps.items())
        left = whole - sum(steps.values())
        for label, used in self.owners.items():
            names, places = tuple(n for n in self.quantities if n in used), self.places[label]
            if left[places].any():
                found.setdefault(names, np.zeros(len(left)))[places] += left[places]
        return found


def distinct(settings: Iterable[Setting]) -> list[Setting]:
    return list({tuple(setting.items()): setting for setting in settings}.values())
