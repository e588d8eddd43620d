"""Checks that rules, rows and models from outside fit a schema. Each raises `ValueError`."""

import math
from collections.abc import Iterable

import numpy as np

from arguendo_core.data.conditions import Condition, Values
from arguendo_core.data.schema import Kind, Schema
from arguendo_core.data.table import Categories, Examples
from arguendo_core.families import dumped, loaded
from arguendo_core.families.base import Family
from arguendo_core.model.formula import DesignColumn
from arguendo_core.model.linear import LinearTerm
from arguendo_core.model.model import Combination, RatedRule, RuleModel
from arguendo_core.rules.patterns.pattern import Pattern
from arguendo_core.rules.rule import Rule


def check_rules(rules: Iterable[Rule], schema: Schema) -> None:
    conditions: set[Condition] = set()
    for rule in rules:
        if rule.label not in schema.classes:
            raise ValueError("a rule predicts a class that the schema lacks")
        if isinstance(rule.body, Pattern) and not schema.nested:
            raise ValueError("a rule is relational and the rows are flat")
        conditions.update(rule.conditions())
    for condition in conditions:
        column = schema.by_name.get(condition.column)
        if column is None or (column.kind is Kind.CATEGORY) != isinstance(condition, Values):
            raise ValueError("a rule tests a column that the schema lacks, or as another kind")


def check_examples(examples: Examples, schema: Schema) -> None:
    table = examples.table
    kinds = {name: isinstance(cells, Categories) for name, cells in table.columns.items()}
    if kinds != {column.name: column.kind is Kind.CATEGORY for column in schema.columns}:
        raise ValueError("rows have other columns than the schema")
    if (table.terms is not None) != schema.nested:
        raise ValueError("rows and schema differ on nesting")
    if np.any(examples.labels.recoded(schema.classes) < 0):
        raise ValueError("a row has a class that the schema lacks")


def check_model(model: RuleModel) -> None:
    classes = model.schema.classes
    if list(classes) != sorted(set(classes)):
        raise ValueError("the classes are not sorted and distinct")
    if len(model.schema.by_name) != len(model.schema.columns):
        raise ValueError("a column is listed twice")
    if model.default not in classes:
        raise ValueError("the default is not one of the classes")
    check_rules((rated.rule for rated in model.rules), model.schema)
    if not all(0 <= rated.correct <= rated.support for rated in model.rules):
        raise ValueError("a rule is correct on more rows than it covers")
    width = len(classes) if model.combination is Combination.WEIGHTED else 0
    computed = model.formula.columns if model.formula else []
    terms: list[RatedRule | LinearTerm | DesignColumn] = [*model.rules, *model.linear, *computed]
    baselines = model.site_effects.baselines if model.site_effects else ()
    for weights in (
        model.intercepts,
        *(term.weights for term in terms),
        *(term.missing for term in model.linear if term.missing),
        *(baseline.offsets for baseline in baselines),
    ):
        if len(weights) != width or not all(map(math.isfinite, weights)):
            raise ValueError(f"every rule and the intercepts need {width} finite weights")
    for errors in (model.intercept_errors, *(term.errors for term in terms)):
        if errors and (len(errors) != width or min(errors) < 0):
            raise ValueError(f"a term needs {width} standard errors or none, and none below 0")
    if (model.shares or model.balanced) and (
        len(model.shares) != len(classes) or min(model.shares) < 0
    ):
        raise ValueError("every class needs a share, and none below 0")
    if (bands := model.bands) and not (
        {len(bands.shares), len(bands.errors or bands.shares)} == {len(bands.edges) + 1}
        and min(bands.shares) > 0
        and list(bands.edges) == sorted(bands.edges)
    ):
        raise ValueError("the bands need rising edges, and each a share above 0")
    if not width and (
        model.linear or computed or model.site_effects or not model.family.has_classes
    ):
        raise ValueError("only a weighted model has linear terms, site effects or a family")
    if any(summary.column not in model.schema.by_name for summary in model.summaries):
        raise ValueError("a summary is of a column that the schema lacks")
    for term in model.linear:
        _check_linear(term, model.schema)
    _check_formula(model)
    _check_family(model.family, model.schema)
    for part in model.parts:
        if part.parts or type(part.family) is not type(model.family) or not part.family.has_parts:
            raise ValueError("a part is of another family than its model, or of one with no parts")
        check_model(part)
    for own in baselines:
        if own.times or own.hazards:
            loaded(dumped(model.family) | {"times": own.times, "hazards": own.hazards}).check()


def _check_linear(term: LinearTerm, schema: Schema) -> None:
    column = schema.by_name.get(term.column)
    if column is None or column.kind is Kind.CATEGORY:
        raise ValueError(f"the linear term of {term.column!r} needs a column of numbers or dates")
    if not term.low <= term.reference <= term.high or term.low == term.high:
        raise ValueError(f"the linear term of {term.column!r} needs limits around its reference")
    if term.shift is not None and term.low + term.shift <= 0:
        raise ValueError(f"the linear term of {term.column!r} takes the logarithm of 0 or less")


def covariance_fits(model: RuleModel) -> bool:
    classes = len(model.schema.classes)
    size = (model.terms + 1) * (classes if classes > 2 else 1)
    return {len(model.covariance), len(model.sandwich)} <= {0, size * (size + 1) // 2}


def _check_formula(model: RuleModel) -> None:
    if not covariance_fits(model):
        raise ValueError("the covariance is not that of these terms")
    if (design := model.formula) is None:
        return
    if model.rules or model.linear:
        raise ValueError("a model with a formula has no other terms")
    for variable in design.variables:
        variable.expression.check(model.schema)
    for column in design.columns:
        column.expression.check(model.schema)
    labels, names = [v.label for v in design.variables], [c.name for c in design.columns]
    if len({*labels}) < len(labels) or len({*names}) < len(names):
        raise ValueError("two of the formula's variables or columns have the same name")
    if not all(term.columns and set(term.variables) <= {*labels} for term in design.terms):
        raise ValueError("a term of the formula has no column, or a variable that is not listed")
    for name in design.inputs:
        is_category = model.schema.by_name[name].kind is Kind.CATEGORY
        if name not in design.case or isinstance(design.case[name], str) != is_category:
            raise ValueError(f"the formula's reference case needs a value for {name!r}")


def _check_family(family: Family, schema: Schema) -> None:
    family.check()
    if not family.has_classes and len(schema.classes) != 1:
        raise ValueError(f"a model of a {family.name} has one score")
    numeric = {column.name for column in schema.columns if column.kind is Kind.NUMBER}
    if family.exposure and family.exposure not in numeric:
        raise ValueError("an exposure is one of the numeric columns")
    if family.working & family.model_dump(exclude_defaults=True).keys():
        raise ValueError("the family has a parameter that only a fit has")
