"""`arguendo.dummy`."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from arguendo.api import Result
from arguendo.dummies.brief import Brief
from arguendo.dummies.sites import sizes_of
from arguendo.dummies.tables import tables
from arguendo.plans.file import PlanFile, is_plan, read_plan
from arguendo.public_model import FilePath, Model, Study, study_of
from arguendo_core.errors import InputError
from arguendo_core.formats.description import DESCRIPTION_FILE, Description
from arguendo_core.host import files
from arguendo_core.reading.opening import ANALYSES

Described = Result | FilePath | Mapping[str, Any] | None


def dummy(
    schema: Study = None,
    *,
    sites: int | Iterable[str] | None = None,
    rows: int | Sequence[int] | None = None,
    seed: int = 0,
    description: Described = None,
    model: Model | FilePath | None = None,
) -> dict[str, pd.DataFrame]:
    """Made-up rows for several sites, by name. Whatever is learned from them says that it is.

    Args:
        schema: A study schema or a plan: a path, or its contents.
        sites: How many, or their names. By default those of the plan, the description or the
            model, or else three.
        rows: In all, or one number for each site. By default as many as the description or the
            model had, or else 1,000.
        seed: The same seed gives the same rows.
        description: The result of `describe`, or its description.json. The rows then follow its
            figures.
        model: A model or its path. The outcome is then drawn from its predictions.
    """
    if seed < 0:
        raise InputError("the seed is 0 or more.")
    brief = brief_of(schema, description, model)
    return tables(brief, sizes_of(brief, sites, rows), seed)


def brief_of(schema: Study, description: Described, model: Model | FilePath | None) -> Brief:
    plan, given = _plan(schema), None
    study = plan.schema if plan else study_of(schema)
    if plan and model is None:
        model = _outside_model(plan)
    if model is not None:
        given = (model if isinstance(model, Model) else Model.load(model))._model
        if given.schema.nested:
            raise InputError("the model is of nested rows, and dummy rows are flat.")
        study = study.over(given.schema.study)
    brief = Brief(study, _description(description), given, plan)
    if not brief.columns:
        raise InputError(
            "no column is named. Give a schema with [columns], which `arguendo schema` drafts, or "
            "a description or a model."
        )
    return brief


def _plan(schema: Study) -> PlanFile | None:
    if schema is None:
        return None
    planned = ANALYSES in schema if isinstance(schema, Mapping) else is_plan(Path(schema))
    return read_plan(schema) if planned else None


def _outside_model(plan: PlanFile) -> Path | None:
    """The rows must suit a model that the plan validates, and does not learn."""
    learned = {entry.name for entry in plan.entries}
    named = (plan.options_of(entry).get("model") for entry in plan.entries)
    return next((plan.folder / name for name in named if name and name not in learned), None)


def _description(given: Described) -> Description | None:
    if given is None:
        return None
    origin: object = "description"
    if isinstance(given, Result):
        given = given.description or {}
    elif not isinstance(given, Mapping):
        origin = path = Path(given) / DESCRIPTION_FILE if Path(given).is_dir() else Path(given)
        try:
            given = dict(json.loads(files.read_text(path)))
        except (ValueError, TypeError, RecursionError):
            given = {}
    if given.get("format") != "arguendo-description" or not given.get("target"):
        raise InputError(f"{origin} is not the {DESCRIPTION_FILE} that `describe` writes.")
    return files.validated(Description, given, origin)
