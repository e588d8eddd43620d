"""The columns of a formula's design, by R's rules: levels, splines and their products."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from arguendo_core import text
from arguendo_core.data.expression import COMPARISONS, Expression, apply, known, negated
from arguendo_core.data.schema import Kind, Schema
from arguendo_core.errors import InputError
from arguendo_core.model.formula import Coding, Design, DesignColumn, WholeTerm
from arguendo_core.reading import notation
from arguendo_core.settings.formula import MAX_COLUMNS, Variable, too_large
from arguendo_core.statistics.distribution import Frequencies, Marginal
from arguendo_learners.sealed.search.columns import CategoryColumn, Column, NumberColumn
from arguendo_learners.sealed.shared.splines import spline

OTHERS = "(others)"


class _Part(NamedTuple):
    level: str
    expression: Expression


@dataclass(frozen=True)
class _Coded:
    """A variable's columns. A factor's `base` is the one for its reference."""

    coding: Coding
    parts: Sequence[_Part]
    base: _Part | None = None


class Coder:
    """Codes variables by what is known of the `columns`. `remarks` say what a reader must hear."""

    def __init__(
        self, schema: Schema, columns: Sequence[Column], marginals: Mapping[str, Marginal]
    ) -> None:
        self._schema, self._marginals = schema, marginals
        self._columns = {column.binning.column: column for column in columns}
        self._case: dict[str, float | str] = {}
        self.remarks: list[str] = []

    def design(
        self,
        written: str,
        terms: Sequence[Sequence[Variable]],
        knots: Mapping[Variable, tuple[float, ...]],
        indicators: bool,
    ) -> Design:
        """With `indicators`, a missing value counts as the reference, and has a term of its own."""
        variables = dict.fromkeys(variable for term in terms for variable in term)
        coded = {variable: self._coded(variable, knots.get(variable, ())) for variable in variables}
        names = sorted({name for variable in variables for name in variable.expression.columns})
        case = {name: self._case.get(name, typical(self._columns[name])) for name in names}
        whole, room = [], MAX_COLUMNS
        for place, term in enumerate(terms):
            parts = [_parts(coded[v], set(term) - {v}, terms[:place]) for v in term]
            if (room := room - math.prod(map(len, parts))) < 0:
                raise too_large()
            codings = [coded[variable].coding for variable in term]
            # The first variable's levels change fastest.
            columns = tuple(_column(codings, each[::-1]) for each in product(*parts[::-1]))
            whole.append(WholeTerm(variables=tuple(c.label for c in codings), columns=columns))
        codings = [own.coding for own in coded.values()]
        design = Design(text=written, variables=tuple(codings), terms=tuple(whole), case=case)
        return self._with_indicators(design) if indicators else design

    def _with_indicators(self, design: Design) -> Design:
        gaps = [
            Coding(label=f"is.na({name})", expression=negated(known(name)))
            for name in design.case
            if self._columns[name].missing
        ]
        terms = [
            WholeTerm(
                variables=(gap.label,), columns=(_column([gap], [_Part("", gap.expression)]),)
            )
            for gap in gaps
        ]
        design = design.filled(design.case)
        more = {"variables": (*design.variables, *gaps), "terms": (*design.terms, *terms)}
        return design.model_copy(update=more)

    def _coded(self, variable: Variable, knots: tuple[float, ...]) -> _Coded:
        label, expression, name = variable.label, variable.expression, variable.column
        self._check_levels(variable)
        if knots:
            parts = [_Part("'" * at, part) for at, part in enumerate(spline(expression, knots))]
            return _Coded(Coding(label=label, expression=expression, knots=knots), parts)
        if name and self._schema.by_name[name].kind is Kind.CATEGORY:
            return self._factor(variable, self._columns[name])
        if expression.op in COMPARISONS:
            coding = Coding(label=label, expression=expression, reference="FALSE")
            return _Coded(coding, [_Part("TRUE", expression)], _Part("FALSE", negated(expression)))
        return _Coded(Coding(label=label, expression=expression), [_Part("", expression)])

    def _check_levels(self, variable: Variable) -> None:
        """Refuse a test for a category that no group of rows has, as it is likely misspelled."""
        for test in (node for node in variable.expression.nodes() if node.op == "is"):
            if test.level not in (keys := self._columns[test.name].summary.categories):
                raise InputError(
                    f"formula: {test.name!r} has no category {test.level!r} with enough rows for "
                    f"{variable.label}. It has {text.listed(map(repr, keys)) or 'none'}."
                )

    def _factor(self, variable: Variable, column: Column) -> _Coded:
        name, named = variable.column, column.binning.categories
        cells = column.levels() if isinstance(column, CategoryColumn) else []
        keys = self._in_order(name, [named[cell - 1] for cell in cells if cell <= len(named)])
        if not keys:
            raise InputError(
                f"formula: no category of {name!r} has enough rows to be named. Leave it out. If "
                "it is a measurement, write it without C(). Under noise, list its `categories` in "
                "the study schema."
            )
        reference = keys[0] if variable.reference is None else _key(variable.reference)
        if reference not in keys:
            raise InputError(
                f"formula: {name!r} has no category {variable.reference!r} with enough rows to be "
                f"the reference. Choose from {text.listed(map(repr, keys))}."
            )
        self._case[name] = reference
        tests = {key: Expression("is", name=name, level=key) for key in keys}
        parts = {key: _Part(self._spelled(name, key), test) for key, test in tests.items()}
        base = parts.pop(reference)
        coding = Coding(label=variable.label, expression=base.expression, reference=base.level)
        marginal = self._marginals.get(name)
        if len(cells) > len(keys):
            parts[OTHERS] = _Part(OTHERS, negated(apply("+", *tests.values())))
            self.remarks.append(f"The categories of {name!r} that are too rare to name are pooled.")
        elif parts and isinstance(marginal, Frequencies) and marginal.other:
            # They are no group. The commonest level is the one whose effect they bend least.
            home = str(typical(column))
            if home in parts:  # its own test stays in, since that is how a model knows its name
                rest = negated(apply("+", *(tests[key] for key in keys if key != home)))
                parts[home] = _Part(parts[home].level, apply("max", tests[home], rest))
            self.remarks.append(
                f"Warning: the rows in categories of {name!r} that are too rare to name count as "
                f"its commonest, {parts.get(home, base).level!r}."
            )
        if levels := list(parts.values()):  # the reference takes the rest, however it is coded
            base = _Part(base.level, negated(apply("+", *(part.expression for part in levels))))
        else:
            self.remarks.append(f"Warning: left out, as only one category has enough rows: {name}.")
        return _Coded(coding, levels, base)

    def _in_order(self, name: str, keys: list[str]) -> list[str]:
        """As the study schema lists them, or else sorted."""
        listed = [_key(level) for level in self._schema.study.column(name)[1].categories]
        with suppress(ValueError):
            keys = sorted(keys, key=float)
        return sorted(keys, key=lambda key: listed.index(key) if key in listed else len(listed))

    def _spelled(self, name: str, key: str) -> str:
        marginal = self._marginals.get(name)
        ways = [
            *self._schema.study.column(name)[1].categories,
            *(marginal.spellings.values() if isinstance(marginal, Frequencies) else ()),
            *self._schema.by_name[name].spellings,
        ]
        return next((way for way in ways if text.key(way) == key), key)


def _key(level: str) -> str:
    return text.key(notation.canonical(notation.cleaned(level), ".", code=True))


def typical(column: Column) -> float | str:
    """What may be published as a column's usual value."""
    if isinstance(column, NumberColumn):
        return column.typical
    return next(iter(column.summary.categories), "") if isinstance(column, CategoryColumn) else 0.0


def _parts(
    coded: _Coded, rest: set[Variable], earlier: Sequence[Sequence[Variable]]
) -> list[_Part]:
    """A factor's reference needs no column if an earlier term holds the `rest` of this one."""
    if coded.base is None or not rest or any(rest <= set(term) for term in earlier):
        return list(coded.parts)
    return [coded.base, *coded.parts]


def _column(codings: Sequence[Coding], parts: Sequence[_Part]) -> DesignColumn:
    pairs = list(zip(codings, parts, strict=True))
    return DesignColumn(
        name=":".join(coding.label + part.level for coding, part in pairs),
        expression=apply("*", *(part.expression for part in parts)),
        levels=tuple(part.level for part in parts) if any(part.level for part in parts) else (),
        nonlinear=any(coding.knots and part.level for coding, part in pairs),
    )
