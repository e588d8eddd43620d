"""The model file: versioned JSON that holds no time, run id or path."""

from __future__ import annotations

import json
import math
import os
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError

from arguendo_core import families, text
from arguendo_core.data.conditions import Condition, Interval, Values
from arguendo_core.data.feature_term import Term
from arguendo_core.data.schema import Column, Kind, Schema
from arguendo_core.data.sorts import lineages
from arguendo_core.data.study import StudySchema
from arguendo_core.errors import InputError
from arguendo_core.families.classes import Classes
from arguendo_core.host import files
from arguendo_core.migrations.model import is_open_ended, upgraded_columns, upgraded_study
from arguendo_core.model.card import Card
from arguendo_core.model.card_table import card_fits
from arguendo_core.model.consistency import check_model, covariance_fits
from arguendo_core.model.formula import Design
from arguendo_core.model.linear import LinearTerm
from arguendo_core.model.model import Combination, Missing, Origin, RatedRule, RuleModel
from arguendo_core.model.training import (
    ColumnSummary,
    KeptGuidance,
    PrivacyBound,
    Refit,
    Sampling,
    ScoreBands,
    SiteEffects,
)
from arguendo_core.rules.patterns.pattern import Pattern
from arguendo_core.rules.rule import Body, Conjunction, Remainder, Rule
from arguendo_core.rules.wording import spelled, spelling, visible

VERSION = 3


class _Record(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class _Interval(_Record):
    kind: Literal["interval"]
    column: str
    above: float | None = None
    at_most: float | None = None
    missing: bool = False


class _Values(_Record):
    kind: Literal["in", "not_in"]
    column: str
    values: list[str]
    missing: bool = False


class _Missing(_Record):
    """A numeric column has no value."""

    kind: Literal["missing"]
    column: str


_Condition = Annotated[_Interval | _Values | _Missing, Field(discriminator="kind")]


class _Term(_Record):
    sort: tuple[str, ...] = ()
    features: dict[str, list[_Term]] = {}
    bounds: tuple[float, float] | None = None


class _Rule(_Record):
    label: str
    conditions: list[_Condition] = []
    exceptions: list[list[_Condition]] | None = None
    pattern: _Term | None = None
    support: int = Field(lt=2**63)
    correct: int
    weights: tuple[float, ...] = ()
    contested: bool = False
    partial: bool = False
    errors: tuple[float, ...] = ()
    reverses: bool = False


class _Column(_Record):
    name: str
    kind: Kind
    notation: str = Field("", pattern=r"^(|[.,]|dmy|mdy|hours|unstated|\w+/\w+)$")
    missing: tuple[float, ...] = ()


class _Header(BaseModel):
    format: Literal["arguendo-model"]
    version: int = Field(ge=1, strict=True)


class _File(_Record, _Header):
    made_up: bool = False
    strategy: str
    sites: tuple[str, ...]
    absent_sites: tuple[str, ...] = ()
    target: str
    classes: tuple[str, ...]
    columns: list[_Column]
    units: dict[str, text.TimeUnit] = {}
    nested: bool = False
    sorts: dict[str, str] = {}
    study: StudySchema = StudySchema()
    combination: Combination
    default: str
    intercepts: tuple[float, ...] = ()
    rules: list[_Rule]
    # These dataclasses are written as they are, so their fields' names are the format.
    linear: tuple[LinearTerm, ...] = ()
    formula: Design | None = None
    card: Card | None = None
    missing: Missing = Missing.INDICATOR
    intercept_errors: tuple[float, ...] = ()
    optimistic: bool = False
    family: dict[str, JsonValue] | None = None
    open_ended: bool = False
    constraints: KeptGuidance = KeptGuidance()
    rows: int = Field(0, ge=0, lt=2**63)
    shares: tuple[float, ...] = ()
    bands: ScoreBands | None = None
    balanced: bool = False
    site_effects: SiteEffects | None = None
    sampling: Sampling | None = None
    privacy: PrivacyBound | None = None
    refits: tuple[Refit, ...] = ()
    summaries: tuple[ColumnSummary, ...] = ()
    covariance: tuple[float, ...] = ()
    sandwich: tuple[float, ...] = ()
    # Each is a file of its own, less the keys that it shares with this one.
    parts: list[dict[str, JsonValue]] = []


_SHARED = {
    *("format", "version", "strategy", "sites", "absent_sites", "privacy", "refits", "summaries"),
    *("target", "classes", "columns", "units", "nested", "sorts", "study", "made_up"),
}


def _parts_in(document: _File) -> list[_File]:
    shared = document.model_dump(mode="json", include=_SHARED, exclude_defaults=True)
    return [_File.model_validate_json(json.dumps(part | shared)) for part in document.parts]


def _conditions_out(body: Conjunction, schema: Schema) -> list[_Condition]:
    records: list[_Condition] = []
    for c in body.conditions:
        if isinstance(c, Values):
            kind: Literal["in", "not_in"] = "not_in" if c.negated else "in"
            values = spelled(c, schema.by_name[c.column])
            records.append(_Values(kind=kind, column=c.column, values=values, missing=c.missing))
        elif c.no_value and c.missing:
            records.append(_Missing(kind="missing", column=c.column))
        else:
            bounds = (0.0, 0.0) if c.no_value else (c.low, c.high)
            low, high = (None if math.isinf(bound) else bound for bound in bounds)
            records.append(
                _Interval(
                    kind="interval", column=c.column, above=low, at_most=high, missing=c.missing
                )
            )
    return records


def _condition_in(record: _Condition) -> Condition:
    if isinstance(record, _Values):
        values = frozenset(map(text.key, record.values))
        return Values(record.column, values, record.kind == "not_in", record.missing)
    if isinstance(record, _Missing):
        return Interval(record.column, 0, 0, missing=True)
    low = -math.inf if record.above is None else record.above
    high = math.inf if record.at_most is None else record.at_most
    return Interval(record.column, low, high, record.missing)


def _term_out(term: Term) -> _Term:
    features = {name: [_term_out(value) for value in values] for name, values in term.features}
    bounds = (term.bounds[0], term.bounds[1]) if term.bounds else None
    return _Term(sort=term.sort, features=features, bounds=bounds)


def _term_in(record: _Term) -> Term:
    features = ((name, tuple(sorted(map(_term_in, v)))) for name, v in record.features.items())
    return Term(record.sort, tuple(sorted(features)), record.bounds or ())


def _rule_out(rated: RatedRule, schema: Schema) -> _Rule:
    body = rated.rule.body
    record = _Rule(
        label=rated.rule.label,
        support=rated.support,
        correct=rated.correct,
        weights=rated.weights,
        contested=rated.contested,
        partial=rated.partial,
        errors=rated.errors,
        reverses=rated.reverses,
    )
    if isinstance(body, Conjunction):
        record.conditions = _conditions_out(body, schema)
    elif isinstance(body, Remainder):
        record.conditions = _conditions_out(body.base, schema)
        record.exceptions = [_conditions_out(exception, schema) for exception in body.exceptions]
    else:
        record.pattern = _term_out(body.term)
    return record


def _rule_in(record: _Rule) -> RatedRule:
    base, *exceptions = (
        Conjunction.of(map(_condition_in, conditions))
        for conditions in (record.conditions, *(record.exceptions or ()))
    )
    body: Body = base if record.exceptions is None else Remainder(base, tuple(exceptions))
    if record.pattern is not None:
        if record.conditions or record.exceptions:
            raise ValueError("a rule has both a pattern and conditions")
        body = Pattern(_term_in(record.pattern))
    return RatedRule(
        Rule(body, record.label),
        record.support,
        record.correct,
        record.weights,
        record.contested,
        record.partial,
        record.errors,
        record.reverses,
    )


def _columns_in(document: _File) -> tuple[Column, ...]:
    spellings: dict[str, set[str]] = {column.name: set() for column in document.columns}
    for rule in chain(document.rules, *(part.rules for part in _parts_in(document))):
        for conditions in (rule.conditions, *(rule.exceptions or ())):
            for record in conditions:
                if isinstance(record, _Values) and record.column in spellings:
                    spellings[record.column].update(v for v in record.values if v != text.key(v))
    for summary in document.summaries:
        if summary.column in spellings:
            spellings[summary.column].update(v for v in summary.categories if v != text.key(v))
    return tuple(
        Column(spellings=tuple(sorted(spellings[c.name])), **dict(c)) for c in document.columns
    )


def _summary_out(summary: ColumnSummary, schema: Schema) -> ColumnSummary:
    column = schema.by_name[summary.column]
    return replace(summary, categories=tuple(spelling(key, column) for key in summary.categories))


def _document(model: RuleModel) -> _File:
    schema, named = model.schema, {model.schema.target, *model.schema.by_name}
    return _File(
        format="arguendo-model",
        version=VERSION,
        made_up=model.origin.made_up,
        strategy=model.origin.strategy,
        sites=model.origin.sites,
        absent_sites=model.origin.absent,
        target=schema.target,
        classes=schema.classes,
        columns=[_Column.model_validate(c, from_attributes=True) for c in schema.columns],
        units={n: u for n, u in sorted(schema.units.items()) if n in named},
        nested=schema.nested,
        sorts=dict(sorted(schema.sorts.items())),
        study=schema.study,
        combination=model.combination,
        default=model.default,
        intercepts=model.intercepts,
        rules=[_rule_out(rated, schema) for rated in model.rules],
        linear=model.linear,
        formula=model.formula,
        card=model.card,
        missing=model.missing,
        covariance=model.covariance,
        sandwich=model.sandwich,
        intercept_errors=model.intercept_errors,
        optimistic=model.optimistic,
        family=None if model.family.has_classes else families.dumped(model.family),
        open_ended=model.open_ended,
        constraints=model.constraints,
        rows=model.rows,
        shares=model.shares,
        bands=model.bands,
        balanced=model.balanced,
        site_effects=model.site_effects,
        sampling=model.sampling,
        privacy=model.origin.privacy,
        refits=model.origin.refits,
        summaries=tuple(_summary_out(summary, schema) for summary in model.summaries),
        parts=[
            _document(part).model_dump(mode="json", exclude=_SHARED, exclude_defaults=True)
            for part in model.parts
        ],
    )


def dumps(model: RuleModel) -> bytes:
    # One line for each column and term: easy to read and to compare, and small.
    entries = []
    for name, value in _document(model).model_dump(mode="json", exclude_defaults=True).items():
        body = json.dumps(value, ensure_ascii=False)
        if name in ("columns", "rules", "linear", "summaries", "parts") and value:
            lines = ",\n".join(f"    {json.dumps(item, ensure_ascii=False)}" for item in value)
            body = f"[\n{lines}\n  ]"
        entries.append(f'  "{name}": {body}')
    return ("{\n" + ",\n".join(entries) + "\n}\n").encode()


def _check_usable(model: RuleModel) -> None:
    schema = model.schema
    if len(set(map(text.key, schema.classes))) < len(schema.classes):
        raise ValueError("two classes differ only in case or spacing")
    if schema.target in schema.by_name:
        raise ValueError("the target is listed among the columns")
    kept = model.constraints
    numeric = {column.name for column in schema.columns if column.kind is not Kind.CATEGORY}
    monotone = [*kept.increasing, *kept.decreasing]
    if len(numeric.intersection(monotone)) < len(monotone):
        raise ValueError("a monotone column is listed twice, or is none of the numbers and dates")
    if kept.risk_of not in (None, *schema.classes):
        raise ValueError("the constraints are on the risk of a class that the model lacks")
    with np.errstate(all="ignore"):
        ends = [t.scores(np.array([t.low, t.high, np.nan])).ravel().tolist() for t in model.linear]
    weights = chain(model.intercepts, *(rated.weights for rated in model.rules), *ends)
    if not math.isfinite(2 * sum(map(abs, weights))):
        raise ValueError("the weights are too large to add up")
    try:
        lineages(schema.sorts)
    except InputError as error:
        raise ValueError("the sorts do not form a tree") from error


def _model_in(file: _File) -> RuleModel:
    version = file.version
    study = upgraded_study(file.study, version, file.nested)
    family = Classes() if file.family is None else families.loaded(file.family)
    columns = upgraded_columns(_columns_in(file), family, version)
    model = RuleModel(
        Schema(
            file.target,
            file.classes,
            columns,
            file.nested,
            file.sorts,
            study,
            units={**file.units},
        ),
        tuple(map(_rule_in, file.rules)),
        file.default,
        file.combination,
        file.intercepts,
        Origin(
            file.strategy, file.sites, file.absent_sites, file.privacy, file.refits, file.made_up
        ),
        linear=file.linear,
        formula=file.formula,
        card=file.card,
        missing=file.missing,
        covariance=file.covariance,
        sandwich=file.sandwich,
        intercept_errors=file.intercept_errors,
        optimistic=file.optimistic,
        rows=file.rows,
        shares=file.shares,
        bands=file.bands,
        balanced=file.balanced,
        site_effects=file.site_effects,
        sampling=file.sampling,
        summaries=tuple(
            replace(summary, categories=tuple(map(text.key, summary.categories)))
            for summary in file.summaries
        ),
        family=family,
        constraints=file.constraints,
        open_ended=file.open_ended or is_open_ended(family, version),
        parts=tuple(map(_model_in, _parts_in(file))),
    )
    # A user may add a term to the file, or delete one.
    return model if covariance_fits(model) else replace(model, covariance=(), sandwich=())


def loads(content: str | bytes, origin: object = "the model") -> RuleModel:
    try:
        version = _Header.model_validate_json(content).version
        if version > VERSION:
            raise InputError(
                f"{origin} has format version {version}, and this release reads up to "
                f"version {VERSION}. Upgrade arguendo."
            )
        model = _model_in(_File.model_validate_json(content))
        check_model(model)
        for part in model.every_part:
            _check_usable(part)
        if model.card and not card_fits(model):  # a user has changed its terms
            model = replace(model, card=None)
    except ValueError as error:
        problem = files.first_problem(error) if isinstance(error, ValidationError) else error
        raise InputError(
            f"{origin} is damaged or is not an Arguendo model ({visible(str(problem))[:200]}). "
            "Use the model.json that a run wrote."
        ) from error
    return model


def load(path: Path) -> RuleModel:
    """Read a model file, or the model in a run's output folder."""
    if os.path.isdir(path):  # noqa: PTH112 - unlike Path's, it never raises
        several = sorted(other.name for other in path.glob("model-*.json"))
        if several and not (path / "model.json").exists():
            raise InputError(f"{path} holds several models. Name one: {', '.join(several)}.")
        path /= "model.json"
    return loads(files.read_text(path), path)
