"""Checks that rules, rows and models from outside fit a schema. Each raises `ValueError`."""

import math
from collections.abc import Iterable

import numpy as np

from arguendo_core.data.conditions import Condition, Values
from arguendo_core.data.schema import Kind, Schema
from arguendo_core.data.table import Categories, Examples
from arguendo_core.model.model import Combination, RuleModel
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
    for weights in (model.intercepts, *(rated.weights for rated in model.rules)):
        if len(weights) != width or not all(map(math.isfinite, weights)):
            raise ValueError(f"every rule and the intercepts need {width} finite weights")
