"""A run's figures as people read them. Their files name each column as its table does."""

from collections.abc import Mapping
from typing import TypeVar

from arguendo_core.data.conditions import Interval
from arguendo_core.errors import InputError
from arguendo_core.formats.hazards import HazardsCheck, Trend
from arguendo_core.formats.validation import Validation
from arguendo_core.model.model import RuleModel
from arguendo_core.rules.parsing import parse_body

_Value = TypeVar("_Value")


def _term(model: RuleModel, term: str) -> str:
    """A rule, a subgroup or a formula's term."""
    try:
        body = parse_body(term, model.schema)
    except InputError:
        return model.words.term(term)
    # A model knows how to spell only the categories of its own columns.
    spelt = all(
        isinstance(c, Interval) or c.column in model.tested_columns() for c in body.conditions
    )
    return model.words.body(body) if spelt else model.words.term(term)


def validation(found: Validation, model: RuleModel) -> Validation:
    def subgroups(parts: Mapping[str, _Value]) -> dict[str, _Value]:
        return {_term(model, name): figures for name, figures in parts.items()}

    shown = found.model_copy(deep=True)
    shown.target = found.target and model.words.name(found.target)
    shown.unit = found.unit or model.words.unit(model.schema.target)
    shown.event = found.event and model.words.outcome(found.event)
    if found.event in shown.curves:
        shown.curves = {model.words.outcome(found.event): shown.curves[found.event]}
    shown.subgroups = subgroups(shown.subgroups)
    if shown.comparison:
        shown.comparison.subgroups = subgroups(shown.comparison.subgroups)
    for own in shown.cross_validation.terms if shown.cross_validation else ():
        own.term = _term(model, own.term)
    return shown


def hazards(check: HazardsCheck, model: RuleModel) -> HazardsCheck:
    def shown(trend: Trend) -> Trend:
        term = _term(model, trend.term)
        return trend.model_copy(update={"term": term, "within": [*map(shown, trend.within)]})

    return check.model_copy(update={"terms": [*map(shown, check.terms)]})
