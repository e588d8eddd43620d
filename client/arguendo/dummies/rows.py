"""Dummy rows: a Gaussian copula, whose cells are drawn again until the study's wishes are met."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy.special import ndtri

from arguendo.dummies import ties
from arguendo.dummies.brief import Brief
from arguendo.dummies.columns import Column
from arguendo_core.arrays import Floats
from arguendo_core.bits import Indices
from arguendo_core.data.expression import Expression
from arguendo_core.data.schema import Kind
from arguendo_core.data.table import Table
from arguendo_core.formats.description import Cohort

Values: TypeAlias = Mapping[str, Floats]

# Every column's correlation with one hidden factor, through which any of them can be learned from
# the others. It is high because noise widens intervals far more where predictors go together.
# Where a description's classes or a model give the signal, the factor only adds ties.
_LOADING, _OUTCOME_LOADING, _WEAK_LOADING = 0.75, 0.6, 0.5
_GAPS_LOADING = 0.8  # gaps gather in the same rows
_SITE_SHIFT = 0.15  # in deviates
_ROWS_OF_A_PERSON = 2
_ATTEMPTS = 150
_TRIED_GAPS = 0.3  # of the new draws of a column that is tested for gaps
_WIDEST = 2.5  # what the last attempt's deviates are multiplied by, to reach rare values
_READ_AS = {"column": Kind.NUMBER, "is": Kind.CATEGORY}


@dataclass(frozen=True)
class Wish:
    """`miss` says how badly the values of an expression or a column fail it, in some rows."""

    about: Expression | str
    miss: Callable[[Floats, Indices], Floats]


class Rows:
    """`cells` has the raw columns. `drawn` also has what a derived one would be, if it were raw."""

    def __init__(self, brief: Brief, sizes: Mapping[str, int], seed: int) -> None:
        self.brief, self.rng = brief, np.random.default_rng(seed)
        self.columns = {name: Column(name, brief) for name in brief.columns}
        self.site = np.repeat(np.arange(len(sizes)), [*sizes.values()])
        self.size, self.all = len(self.site), np.arange(len(self.site))
        self.person = self._people()
        by_site = brief.description.by_site if brief.description else {}
        self._site_cohorts = [by_site.get(name) for name in sizes]
        self._groups = dict[str, Indices]()
        self._laws = {name: [own.law] for name, own in self.columns.items()}
        self._common: dict[str, Floats] = {}
        self._loadings: dict[str, float] = {}
        factor, lack = self._normal(), self._normal()
        names, root = ties.correlations(brief, self.columns)
        tied = dict(zip(names, root @ self._normal(len(names)), strict=True))
        self.drawn: dict[str, Floats] = {}
        for column in sorted(self.columns.values(), key=lambda own: not own.is_class):
            name = column.name
            self._group(column)
            loading = self._loadings[name] = 0 if name in tied else self._loading(column)
            shifts = self.rng.normal(0, _SITE_SHIFT, len(sizes))[self.site]
            self._common[name] = loading * factor + shifts - shifts.mean()
            own = self.rng.normal(size=self.size) if column.part else self._normal()
            values = self.draw(name, self.all, tied.get(name, own))
            shares = np.array([column.gaps(cohort) for cohort in self._site_cohorts]).clip(0, 1)
            deviates = _GAPS_LOADING * lack + np.sqrt(1 - _GAPS_LOADING**2) * self._normal()
            self.drawn[name] = np.where(deviates < ndtri(shares)[self.site], np.nan, values)
            if column.names_rows:
                self.drawn[name] = 1.0 + (self.person if column.part else self.all)
        self.cells = {n: own.copy() for n, own in self.drawn.items() if n not in brief.derived}

    def _people(self) -> Indices:
        """A person's rows are together, at one site. Periods after an entry must not overlap."""
        parts, model = {own.part for own in self.columns.values()}, self.brief.model
        if "person" not in parts or "entry" in parts:
            return self.all
        counted = model and model.sampling and model.rows and model.sampling.people / model.rows
        starts = self.rng.random(self.size) < (counted or 1 / _ROWS_OF_A_PERSON)
        return np.cumsum(starts | (np.diff(self.site, prepend=-1) > 0)) - 1

    def _normal(self, *lines: int) -> Floats:
        """The same in all of a person's rows."""
        return self.rng.normal(size=(*lines, self.size))[..., self.person]

    def _group(self, column: Column) -> None:
        """A description's classes follow each site's shares, and other columns each class's law."""
        description, cohorts = self.brief.description, list[Cohort | None]()
        if description and column.is_class:
            cohorts, self._groups[column.name] = self._site_cohorts, self.site
        elif description and description.by_class:
            classes = self.columns[self.brief.divider]
            cohorts, groups = [None, *description.by_class.values()], np.zeros_like(self.site)
            for at, label in enumerate(description.by_class, 1):
                groups[self.drawn[classes.name] == classes.value(label)] = at
            self._groups[column.name] = groups
        if cohorts:
            found = (cohort and column.law_of(column.figures(cohort)) for cohort in cohorts)
            self._laws[column.name] = [law or column.law for law in found]

    def _loading(self, column: Column) -> float:
        if column.is_class or column.part in ("weights", "exposure", "entry"):
            return 0
        description, sign = self.brief.description, self.rng.choice([-1, 1])
        if self.brief.model or (description and description.by_class):
            return float(sign * _WEAK_LOADING)
        if column.part:  # an event goes with a short time
            return -_OUTCOME_LOADING if column.part == "time" else _OUTCOME_LOADING
        return float(sign * _LOADING)

    def deviates(self, name: str, rows: Indices, own: Floats) -> Floats:
        return np.asarray(self._common[name][rows] + np.sqrt(1 - self._loadings[name] ** 2) * own)

    def draw(self, name: str, rows: Indices, own: Floats) -> Floats:
        """A column's values in these rows, from the deviates that are its `own`."""
        deviates, values = self.deviates(name, rows, own), np.empty(len(rows))
        groups = self._groups[name][rows] if name in self._groups else np.zeros_like(rows)
        for group in np.unique(groups):
            values[groups == group] = self._laws[name][group](deviates[groups == group])
        return self.columns[name].rounded(values)

    def table(self, kinds: Mapping[str, Kind | None], cells: Values) -> Table:
        """The columns of these names, read as those kinds or else as their own."""
        own = {written: self.brief.name(written) for written in kinds}
        found = {w: self.columns[name].cells(cells[name], kinds[w]) for w, name in own.items()}
        return Table(found, len(next(iter(cells.values()))))

    def _on(self, expression: Expression, cells: Values) -> Floats:
        kinds: dict[str, Kind | None] = dict.fromkeys(expression.columns)
        kinds |= {
            node.name: _READ_AS[node.op] for node in expression.nodes() if node.op in _READ_AS
        }
        return expression.on(self.table(kinds, cells))

    def completed(self, cells: Values, wanted: Iterable[str] | None = None) -> Values:
        """With the derived columns, or with those that the `wanted` ones need."""
        cells, derived = dict(cells), self.brief.derived
        needed = self.brief.study.derivations.behind(derived if wanted is None else wanted)
        for name in filter(needed.__contains__, derived):
            results = self._on(derived[name].expression, cells)
            cells[name] = self.columns[name].from_derivation(results)
        return cells

    def value(self, of: Expression | str, cells: Values | None = None) -> Floats:
        """An expression's values, or a column's own."""
        cells = self.completed(cells or self.cells, _named(of))
        return cells[of] if isinstance(of, str) else self._on(of, cells)

    def settle(self, wishes: Sequence[Wish], fixed: Collection[str] = ()) -> None:
        """Where a row misses a wish, draw some of its inputs again, and keep them if that helps."""
        inputs = [self.brief.inputs(_named(wish.about)) for wish in wishes]
        misses = np.array([wish.miss(self.value(wish.about), self.all) for wish in wishes])
        asked = (node.name for node in self.brief.nodes if node.op == "known")
        tested = {*map(self.brief.name, asked), *self.brief.optional}
        for reach in _WIDEST ** np.linspace(0, 1, _ATTEMPTS) ** 3:
            for own, used in zip(misses, inputs, strict=True):
                rows, free = np.flatnonzero(own), sorted(used.difference(fixed))
                if not (len(rows) and free):
                    continue
                tied = [at for at, others in enumerate(inputs) if others & used]
                trial = {n: self.cells[n][rows] for at in tied for n in inputs[at]}
                for name in free:
                    values = self.draw(name, rows, reach * self.rng.normal(size=len(rows)))
                    gaps = self.rng.random(len(rows)) < _TRIED_GAPS
                    values[gaps if name in tested else np.isnan(trial[name])] = np.nan
                    kept = self.rng.random(len(rows)) < (len(free) > 1) / 2
                    trial[name] = np.where(kept, trial[name], values)
                found = np.array(
                    [wishes[at].miss(self.value(wishes[at].about, trial), rows) for at in tied]
                )
                better = found.sum(axis=0) < misses[:, rows][tied].sum(axis=0)
                misses[np.array(tied)[:, None], rows[better]] = found[:, better]
                for name in free:
                    self.cells[name][rows[better]] = trial[name][better]


def _named(of: Expression | str) -> Collection[str]:
    return [of] if isinstance(of, str) else of.columns
