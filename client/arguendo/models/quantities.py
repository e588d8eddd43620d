"""What a reader can vary in a formula: a column's levels, its step, or the range of its curve."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, starmap
from typing import NamedTuple, TypeAlias

import numpy as np

from arguendo.models.column_card import OTHER, plain_step, ratio_step, step, summary_of
from arguendo_core import text
from arguendo_core.arrays import significant
from arguendo_core.data.conditions import Interval
from arguendo_core.data.expression import COMPARISONS, Expression, column
from arguendo_core.data.schema import Column, Kind
from arguendo_core.data.table import Categories, Cells, Numbers, Table
from arguendo_core.model.formula import Design
from arguendo_core.model.linear import LinearTerm
from arguendo_core.model.model import RuleModel
from arguendo_core.model.training import ColumnSummary
from arguendo_core.rules import wording
from arguendo_core.statistics.round_numbers import roundest, ticks

# A number, a category's key, or None for a missing value.
Value: TypeAlias = float | str | None
_YEAR = 365.25
_MEANT = 12  # a number with more digits was worked out, and not written
_SPLINE = re.compile(r"rcs\((.+?)(, (\w+=)?(\d+|c?[\[(][^()\[\]]*[\])]))?\)")
_LOPSIDED = 5  # a range is skewed if it reaches so many times further on one side of the typical


class Level(NamedTuple):
    label: str
    value: Value


@dataclass(frozen=True)
class Quantity:
    """`levels` are set against the `reference`, which is among them unless it has one `slope`.

    Other quantities' effects are given at its `typical` levels. If it acts by a curve, that is
    drawn over its `span`, which may be `logarithmic`, and steps at its `cuts`.
    """

    name: str
    reference: Level
    levels: Sequence[Level]
    typical: Sequence[Level]
    slope: bool = False
    span: tuple[float, float] | None = None
    logarithmic: bool = False
    cuts: Sequence[float] = ()
    has_gaps: bool = False
    title: str = ""  # its name, for people

    @property
    def is_discrete(self) -> bool:
        return not (self.slope or self.span)


def table_of(case: Mapping[str, float | str], changes: Sequence[Mapping[str, Value]]) -> Table:
    """A row for each of the `changes` to a case."""

    def cells(name: str, usual: Value) -> Cells:
        values = [change.get(name, usual) for change in changes]
        if isinstance(usual, str):
            return Categories.of([None if value is None else str(value) for value in values])
        return Numbers(np.array(values, np.float64))

    return Table({name: cells(name, usual) for name, usual in case.items()}, len(changes))


def bare(expression: Expression) -> Expression:
    """Without what stands in for a missing value."""
    return expression.mapped(lambda node: node.args[0] if node.op == "else" else node)


def _valued(design: Design) -> set[str]:
    """The columns whose values count, and not only their gaps."""
    nodes = (node for own in design.columns for node in bare(own.expression).nodes())
    return {node.name for node in nodes if node.op in ("column", "is")}


def _rewritten(design: Design, swaps: Mapping[Expression, Expression]) -> Design:
    def change(node: Expression) -> Expression:
        return swaps.get(node, node)

    variables = tuple(
        own.model_copy(update={"expression": own.expression.mapped(change)})
        for own in design.variables
    )
    return design.with_columns(
        lambda own: own.model_copy(update={"expression": own.expression.mapped(change)})
    ).model_copy(update={"variables": variables})


def restated(model: RuleModel) -> tuple[RuleModel, dict[str, Expression]]:
    """The model with a column for each quantity such as `weight / height^2`, and their sources.

    That takes a variable of several columns, one of which the formula uses nowhere else. Only then
    can the variable change while the others stay as they are.
    """
    assert model.formula
    design, sources = model.formula, {}
    for variable in model.formula.variables:
        spline, source = _SPLINE.fullmatch(variable.label), variable.expression
        name = spline[1] if spline else variable.label
        if len(source.columns) < 2:
            continue
        nodes = (node for own in design.columns for node in own.expression.nodes())
        forms = [n for n in nodes if n.op == source.op and bare(n) == source]
        swaps = dict.fromkeys([source, *forms], column(name))
        changed = _rewritten(design, swaps)
        if not forms or source.columns <= _valued(changed):
            continue
        summary = _derived(name, source, model, variable.knots)
        design = changed.model_copy(update={"case": {**design.case, name: summary.typical}})
        schema = replace(model.schema, columns=(*model.schema.columns, Column(name, Kind.NUMBER)))
        model = replace(model, schema=schema, summaries=(*model.summaries, summary))
        sources[name] = forms[0]
    return replace(model, formula=design, parts=()), sources


def _derived(
    name: str, source: Expression, model: RuleModel, knots: Sequence[float]
) -> ColumnSummary:
    """Its range is that of its knots, or else what any one of its columns can make of it."""
    assert model.formula
    changes: list[dict[str, Value]] = [{}]
    for own in (summary_of(model, used) for used in sorted(source.columns)):
        changes += [{own.column: value} for value in own.categories or (own.low, own.high)]
    values = source.on(table_of(model.formula.case, changes))
    values = np.nan_to_num(values, nan=float(np.nan_to_num(values[0])))
    ends = (0, 1) if source.op in COMPARISONS else [values[0], *(knots or values)]
    return ColumnSummary(name, float(values[0]), float(min(ends)), float(max(ends)))


def _degree(node: Expression, name: str, units: Callable[[Expression], int | None]) -> int:
    """0 if it does not follow a column, 1 if it is linear in it, and otherwise more.

    `units` gives the degree of the nodes that are not to be looked into.
    """
    if name not in node.columns or node.op == "known":
        return 0
    if (given := units(node)) is not None:
        return given
    degrees = [_degree(arg, name, units) for arg in node.args]
    match node.op:
        case "+" | "-":
            return max(degrees)
        case "*":
            return sum(degrees)
        case "/":
            return degrees[0] + 2 * degrees[1]
    return 2 * max(degrees, default=1)


def _cuts(node: Expression, name: str) -> list[float]:
    """Of a test of a column against a number: the last value before each change of its answer."""
    kinds = [arg.op for arg in node.args]
    if node.op not in COMPARISONS or sorted(kinds) != ["column", "number"]:
        return []
    at = node.args[kinds.index("number")].value
    below, on, above = node.on(
        Table({name: Numbers(np.array([math.nextafter(at, -math.inf), at, at + abs(at) + 1]))}, 3)
    )
    return [math.nextafter(at, -math.inf)] * bool(below != on) + [at] * bool(on != above)


def quantities(model: RuleModel, sources: Mapping[str, Expression]) -> Iterator[Quantity]:
    """Those of a `restated` model, in the formula's order."""
    assert model.formula
    design, valued = model.formula, _valued(model.formula)
    plain = [bare(own.expression) for own in design.columns]
    for name in dict.fromkeys(node.name for own in plain for node in own.nodes() if node.name):
        uses, usual = [own for own in plain if name in own.columns], design.case[name]
        if name not in valued:
            found = _discrete(name, [Level("known", usual)], usual)
        elif name in sources and sources[name].op in COMPARISONS:
            found = _discrete(name, [Level("no", 0.0), Level("yes", 1.0)], usual)
        elif isinstance(usual, str):
            found = _discrete(name, _categories(model, name, uses), usual)
        else:
            found = _number(model, name, usual, uses)
        gaps = any(n.op == "known" and n.name == name for own in uses for n in own.nodes())
        yield replace(found, has_gaps=gaps, title=model.words.term(name))


def _discrete(name: str, levels: Sequence[Level], usual: Value) -> Quantity:
    return Quantity(name, next(own for own in levels if own.value == usual), levels, levels)


def _categories(model: RuleModel, name: str, uses: Sequence[Expression]) -> list[Level]:
    """Those that no column of the design tells apart share a level."""
    assert model.formula
    usual, summary = model.formula.case[name], summary_of(model, name)
    ways = (way for own in model.formula.columns for way in own.levels)
    references = (own.reference for own in model.formula.variables if own.reference)
    spellings = {text.key(way): way for way in (*ways, *references)}

    def spelled(key: str) -> str:
        way = wording.spelling(key, model.schema.by_name[name])
        return wording.unmistakable(spellings.get(key, way) if way == key else way)

    tests = (node for own in uses for node in own.nodes() if node.op == "is" and node.name == name)
    keys = list(dict.fromkeys(node.level for node in tests))
    levels = [Level(spelled(key), key) for key in keys]
    rest = [key for key in dict.fromkeys([str(usual), *summary.categories]) if key not in keys]
    if rest:
        levels.insert(0, Level(" or ".join(map(spelled, rest)), rest[0]))
    elif not summary.closed:
        changes = [{name: key} for key in (OTHER, *keys)]
        other, *named = model.formula.matrix(table_of(model.formula.case, changes)).T
        home = next((at for at, own in enumerate(named) if (other == own).all()), None)
        if home is None:
            levels.append(Level("any other", OTHER))
        elif keys[home] != usual:
            levels[home] = Level(f"{levels[home].label} or any other", keys[home])
    return sorted(levels, key=lambda level: level.value != usual)


def _number(model: RuleModel, name: str, usual: float, uses: Sequence[Expression]) -> Quantity:
    assert model.formula
    design, schema, own = model.formula, model.schema, model.schema.by_name[name]
    nodes = [node for use in uses for node in use.nodes() if node.columns == {name}]
    cuts = sorted({cut for node in nodes for cut in _cuts(node, name)})

    def degree(units: Callable[[Expression], int | None]) -> int:
        return max(_degree(use, name, units) for use in uses)

    def plain(node: Expression) -> int | None:
        return 1 if node.op == "column" else None

    def on(node: Expression, values: Sequence[float]) -> list[float]:
        return list(node.on(table_of(design.case, [{name: value} for value in values])).tolist())

    def level(value: float) -> Level:
        return Level(written(value, own, model), value)

    if not degree(lambda node: 0 if node.columns == {name} and _cuts(node, name) else None):
        return _discrete(name, list(_bands(model, name, cuts, usual)), usual)
    low, high = _span(model, name, usual)
    if model.words.is_yes_or_no(name) and usual in (0, 1):
        low, high = 0.0, 1.0
    if high - low == 1 and usual in (low, high) and not usual % 1:
        return _discrete(name, [level(low), level(high)], usual)
    whole = not (low % 1 or high % 1 or usual % 1) or own.kind is Kind.DATE

    def among(values: Iterable[float]) -> list[Level]:
        return [*map(level, sorted({usual, *(float(round(v)) if whole else v for v in values)}))]

    halfway = (sorted(usual + (end - usual) * part for part in (0.3, 0.6)) for end in (low, high))
    typical = among(starmap(roundest, halfway))
    logs = {node for node in nodes if node.op == "log"}
    shift = None
    if len(logs) == 1 and _degree((inner := next(iter(logs)).args[0]), name, plain) == 1:
        start, end = on(inner, [0, 1])
        if end > start and degree(lambda node: 1 if node in logs else None) == 1:
            shift = float(f"{start / (end - start):.12g}")
    if shift is None and degree(plain) > 1:
        skewed = low > 0 and high - usual > _LOPSIDED * (usual - low)
        levels = among(_round_values(low, high, usual, own))
        return Quantity(name, level(usual), levels, typical, False, (low, high), skewed, cuts)
    term, unit = LinearTerm(name, low, high, usual, (), shift), model.words.unit(name)
    words, distance = step(term, high - low, schema)
    variable = next(v.expression for v in design.variables if name in v.expression.columns)
    if shift is not None:
        distance = (usual + shift) * math.expm1(distance)
        if shift:  # the sum is the formula's own
            signed = f"{'+' if shift > 0 else '-'} {text.number(abs(shift))}"
            words = f"{ratio_step(term, unit)[0]} of {model.words.term(name)} {signed}"
    elif variable.columns == {name} and variable.op in ("/", "*"):  # I(age / 10) names its own step
        distance = float(f"{1 / (np.ptp(on(variable, [0, 1])) or 1):.9g}")
        amount = text.number(distance)
        words = f"each {amount} days later" if own.kind is Kind.DATE else plain_step(amount, unit)
    return Quantity(name, level(usual), [Level(words, usual + distance)], typical, slope=True)


def written(value: float, own: Column, model: RuleModel) -> str:
    """A derived quantity's typical value has digits that mean nothing."""
    if own.kind is not Kind.DATE and significant(value, _MEANT) != value:
        value = significant(value, 4)
    return model.words.value(own.name, value)


def round_ticks(low: float, high: float, own: Column, most: int) -> list[float]:
    """As `ticks`, but the dates of several years fall on the first of January."""
    if own.kind is not Kind.DATE or high - low < 2 * _YEAR:
        return ticks(low, high, most)
    first, last = (1970 + math.floor(day / _YEAR) for day in (low, high + _YEAR))
    years = {round(year) - 1970 for year in ticks(first, last, most)}
    return [float(np.datetime64(year, "Y").astype("M8[D]").astype(int)) for year in sorted(years)]


def _span(model: RuleModel, name: str, usual: float) -> tuple[float, float]:
    """Where nearly all the rows lie, and any knots. Noise may have hidden the rows' range."""
    assert model.formula
    summary = summary_of(model, name)
    knots = (k for v in model.formula.variables if v.expression == column(name) for k in v.knots)
    ends = [usual, *knots, *(end for end in (summary.low, summary.high) if end is not None)]
    if min(ends) == max(ends):
        ends.append(usual + (abs(usual) or 1))
    return min(ends), max(ends)


def _round_values(low: float, high: float, usual: float, own: Column) -> list[float]:
    """A few, on both sides of the typical value."""
    near = (high - low) / 20
    values = [
        v for v in round_ticks(low, high, own, 6) if low <= v <= high and abs(v - usual) > near
    ]
    for end in low, high:
        if end != usual and not any((v - usual) * (end - usual) > 0 for v in values):
            values.append(roundest(*sorted((end, (end + usual) / 2))))
    return values


def _bands(model: RuleModel, name: str, cuts: Sequence[float], usual: float) -> Iterator[Level]:
    for low, high in pairwise([-math.inf, *cuts, math.inf]):
        inside = high if math.isfinite(high) else math.nextafter(low, math.inf)
        words = model.words.band(Interval(name, low, high))
        yield Level(words, usual if low < usual <= high else inside)
