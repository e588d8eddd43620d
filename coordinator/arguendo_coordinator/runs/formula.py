"""A run's formula, matched with the sites' columns, and the rows that are complete for a run."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from difflib import get_close_matches

from arguendo_coordinator.runs.federation import Federation
from arguendo_core import text
from arguendo_core.arrays import significant
from arguendo_core.data.expression import Expression
from arguendo_core.data.profile import Profile
from arguendo_core.data.schema import Column, Kind, Schema
from arguendo_core.errors import InputError
from arguendo_core.messages.session import Begin
from arguendo_core.model.model import Missing, RuleModel
from arguendo_core.settings.formula import Formula
from arguendo_core.settings.spec import RunSpec
from arguendo_learners.sealed.search.constraints import Constraints


def narrowed(profiles: Mapping[str, Profile], spec: RunSpec) -> dict[str, Profile]:
    """With only the columns that the run needs. A site may have offered identifiers too."""
    return {
        site: replace(p, columns=tuple(c for c in p.columns if not spec.leaves_out(c.name)))
        for site, p in profiles.items()
    }


def is_factor(name: str, spec: RunSpec) -> bool:
    """Whether the formula takes a column as categories, although it may be held as numbers.

    An ordered one is, as in R, unless the formula does arithmetic on it.
    """
    key, variables = spec.study.key(name), spec.formula.variables if spec.formula else ()
    if any(v.factor and spec.study.key(v.column) == key for v in variables):
        return True
    nodes = (node for v in variables if not v.column for node in v.expression.nodes())
    counted = any(node.op == "column" and spec.study.key(node.name) == key for node in nodes)
    return bool(variables) and spec.study.column(name)[1].ordered and not counted


def with_factors(schema: Schema, spec: RunSpec) -> Schema:
    columns = (
        Column(c.name, Kind.CATEGORY) if c.kind is Kind.NUMBER and is_factor(c.name, spec) else c
        for c in schema.columns
    )
    return replace(schema, columns=tuple(columns))


def check_named(schema: Schema, spec: RunSpec) -> None:
    """Refuse a formula that names what is not a predictor."""
    names = {text.key(name): name for name in _predictors(schema, spec).by_name}
    for name in sorted(spec.formula.columns) if spec.formula else ():
        if (key := spec.study.key(name)) not in names:
            close = get_close_matches(key, names, 1)
            hint = f"Did you mean {names[close[0]]!r}? " if close else ""
            raise InputError(
                f"the formula names {name!r}, which is not a predictor. {hint}A column is none if "
                "it has no values, looks like an identifier, or shows too few values through "
                "noise. If it is one, give it a `type` in a study schema."
            )


def _predictors(schema: Schema, spec: RunSpec) -> Schema:
    return spec.response.predictors(schema) if spec.response else schema


def bound(spec: RunSpec, schema: Schema) -> RunSpec:
    """The settings, with the schema's names in the formula, and the terms that `.` stands for."""
    if spec.formula is None:
        return spec
    check_named(schema, spec)
    formula = spec.formula.matched(schema)
    formula = Formula.of(formula.text, formula.terms([*_predictors(schema, spec).by_name]))
    if not formula.variables:
        raise InputError("the formula has no term left. Name a predictor.")
    for variable in formula.variables:
        try:
            if not variable.column:
                variable.expression.check(schema)
            elif variable.factor and schema.by_name[variable.column].kind is Kind.DATE:
                raise ValueError(f"column {variable.column!r} holds dates")
        except ValueError as error:
            raise InputError(
                f"formula: {variable.label} cannot be worked out, as {error}. A category is tested "
                'as in I(sex == "female"), and a column in C() is categories throughout.'
            ) from None
    return spec.model_copy(update={"formula": formula})


def beginning(spec: RunSpec, schema: Schema, given: RuleModel | None) -> Begin:
    """It tells the sites which of their rows the run can use."""
    formula, needed = bound(spec, schema).formula, set[str]()
    variables = {v.label: v.expression for v in formula.variables} if formula else {}
    if formula:
        needed = formula.columns
    elif spec.drops and spec.strategy == "sealed":
        further = given.tested_columns() if given else ()
        constraints = Constraints(_predictors(schema, spec), spec.guidance, further=further)
        needed = constraints.columns(spec.guidance.search)
    if given:
        dropping = (replace(p, parts=()) for p in given.every_part if p.missing is Missing.DROP)
        needed = needed.union(*(part.tested_columns() for part in dropping))
        designs = filter(None, (part.formula for part in given.every_part))
        variables = {v.label: v.expression for design in designs for v in design.variables}
    if spec.imputes:
        _check_imputable(variables, bool(formula or (given and given.formula)))
    computed = {label: own for label, own in variables.items() if own.args}
    complete = sorted(needed) if spec.drops else ()
    return Begin(schema, tuple(complete), tuple(computed.values()), tuple(computed))


def _check_imputable(variables: Mapping[str, Expression], of_formula: bool) -> None:
    if not of_formula:
        raise InputError("--missing impute needs a --formula. Name the terms there.")
    for label, expression in variables.items():
        if any(node.op == "known" for node in expression.nodes()):
            raise InputError(
                f"formula: {label} tests for a gap, and --missing impute leaves none. Take it "
                "out, or use --missing indicator."
            )


def _any(names: Iterable[str]) -> str:
    return " or ".join(text.listed(names).rsplit(" and ", 1))


def left_out(federation: Federation, begin: Begin) -> str:
    """What the summary says of the incomplete rows."""
    rows = federation.rows_incomplete
    gap = "a gap in at least one of" if begin.complete[1:] else "no value in"
    reasons = [f"{gap} {text.listed(map(repr, begin.complete))}"] * bool(begin.complete)
    if not federation.spec.epsilon:
        lost = [name for name, own in federation.sites.items() if own.incomplete and not own.rows]
        sites = f" No row is left at {text.listed(lost)}." if lost else ""
        return f"Left out {text.count(rows, 'incomplete row')}, with {reasons[0]}.{sites}"
    if begin.labels:
        reasons.append(f"a value for which {_any(begin.labels)} is undefined")
    if not rows:
        return f"Any row with {', or '.join(reasons)} was left out. The noise would hide a few."
    unit = "people's worth of incomplete rows" if federation.spec.person else "incomplete rows"
    count, margin = (f"{significant(n, 2):,.0f}" for n in (rows, 2 * federation.rows_noise))
    return f"Left out about {count} {unit}, give or take {margin}, with {', or '.join(reasons)}."
