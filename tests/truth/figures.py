"""Every number that the product reports, found by looking at the product."""

import dataclasses
from typing import get_args, get_type_hints

from pydantic import BaseModel

import arguendo
from arguendo_core.families import FAMILIES
from arguendo_core.formats import model_file
from arguendo_core.formats.description import Description
from arguendo_core.formats.effects import Effects
from arguendo_core.formats.metrics import Metrics
from arguendo_core.formats.study import StudyMetrics
from arguendo_core.formats.validation import Estimate, Validation
from truth.shapes import SHAPES
from truth.studies import Study


def _fields(record):
    if not isinstance(record, type):
        return {}
    if issubclass(record, BaseModel):
        record.model_rebuild()
        unsaved = getattr(record, "working", ())  # a family's parameters that only a fit has
        fields = record.model_fields.items()
        return {name: f.annotation for name, f in fields if not (name in unsaved or f.exclude)}
    return get_type_hints(record) if dataclasses.is_dataclass(record) else {}


def _types(annotation):
    yield annotation
    for inner in get_args(annotation):
        yield from _types(inner)


def numeric_fields(*records):
    """`Record.field` for each field that holds numbers, in these records and those within them."""
    found, waiting, seen = set(), list(records), {Estimate}
    while waiting:
        if (record := waiting.pop()) in seen:
            continue
        seen.add(record)
        for name, annotation in _fields(record).items():
            types = list(_types(annotation))
            waiting += filter(_fields, types)
            if any(kind in (int, float, Estimate) for kind in types):
                found.add(f"{record.__name__.lstrip('_')}.{name}")
    return found


def _evaluated():
    """The keys of `evaluate`, which no format lists."""
    for name in (name for name in SHAPES if name.endswith("/plain")):
        study = Study(name, SHAPES[name], 0)
        table, guidance = study.sites["s00"], {"include": ["age"], "search": False}
        model = arguendo.learn([table], **study.shape.settings, guidance=guidance).model
        for key, value in model.evaluate(table).items():
            if not isinstance(value, str | bool):
                yield f"evaluate.{key}"


def reported():
    stored = numeric_fields(
        model_file._File,
        StudyMetrics,
        Validation,
        Description,
        Metrics,
        Effects,
        *FAMILIES.values(),
    )
    predicted = (f"Model.{name}" for name in vars(arguendo.Model) if name.startswith("predict"))
    return {*stored, *predicted, *_evaluated()}
