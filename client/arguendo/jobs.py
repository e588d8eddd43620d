"""`arguendo.describe`, `arguendo.validate` and `arguendo.refit`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from arguendo.api import Result
from arguendo.launch.refitting import refitting
from arguendo.launch.settings import Completion, run_spec, unchanged
from arguendo.launch.times import Time
from arguendo.models.own_site import without_numbered_sites
from arguendo.public_model import FilePath, Model, Study, study_of
from arguendo.sites import Deployment, Sites, reach
from arguendo_coordinator.validation.against import compared
from arguendo_core.data.sorts import load_sorts
from arguendo_core.model.model import RuleModel
from arguendo_core.settings.guidance import read_guidance
from arguendo_core.settings.spec import DEFAULT_MIN_GROUP, DEFAULTS, ColumnHolds


def _run(
    sites: Sites,
    settings: Mapping[str, Any],
    schema: Study,
    min_group: int,
    exact: bool,
    complete: Completion = unchanged,
) -> Result:
    outcome = [settings.get("target"), settings.get("event")] if complete is unchanged else None
    names, study, run = reach(
        sites, study_of(schema), min_group, outcome, bool(settings.get("epsilon"))
    )
    settings = {**settings, "sites": names, "study": study.shared()}
    deployed = isinstance(sites, Deployment)
    return Result(run(run_spec(settings, deployed=deployed, exact=exact, complete=complete)))


def _opened(model: Model | FilePath) -> RuleModel:
    return (model if isinstance(model, Model) else Model.load(model))._model


def describe(
    sites: Sites,
    target: str,
    *,
    outcome: str = DEFAULTS.outcome,
    event: str | None = None,
    exposure: str | None = None,
    entry: str | None = None,
    cause: str | int | None = None,
    exact: bool = False,
    epsilon: float | None = None,
    delta: float | None = None,
    person: str | None = None,
    weights: str | None = None,
    min_group: int = DEFAULT_MIN_GROUP,
    schema: Study = None,
    sorts: FilePath | None = None,
) -> Result:
    """Make the study's Table 1 and check its tables, as `arguendo describe` does.

    The arguments are those of `learn`. See the result's `tables`, `warnings` and `description`.
    """
    settings = {
        "strategy": "describe",
        "target": str(target),
        "outcome": outcome,
        "event": event,
        "exposure": exposure,
        "entry": entry,
        "cause": None if cause is None else str(cause),
        "epsilon": epsilon,
        "delta": delta,
        "person": person,
        "weights": weights,
        "sorts": load_sorts(Path(sorts)) if sorts else {},
    }
    return _run(sites, settings, schema, min_group, exact)


def validate(
    model: Model | FilePath,
    sites: Sites,
    *,
    thresholds: float | Iterable[float] = (),
    subgroups: str | None = None,
    positive: object = None,
    against: Model | FilePath | None = None,
    against_column: str | None = None,
    column_holds: ColumnHolds = DEFAULTS.column_holds,
    at: Time | None = None,
    exact: bool = False,
    epsilon: float | None = None,
    delta: float | None = None,
    person: str | None = None,
    weights: str | None = None,
    min_group: int = DEFAULT_MIN_GROUP,
    schema: Study = None,
) -> Result:
    """Score a model at the sites, as `arguendo validate` does.

    See the result's `tables`, `warnings` and `validation`. The other arguments are `learn`'s.

    Args:
        model: A model, or the path of its file.
        thresholds: Risks at which to give sensitivity, specificity and predictive values.
        subgroups: A column, each part of which is also scored on its own.
        positive: Of two classes, the one whose risk is judged. By default it is the one beside a
            class such as `no`, or else the rarer.
        against: A model of the same outcome, or its path, to compare with on the same rows.
        against_column: Or a column that holds an existing score.
        column_holds: A `score` that rises with the risk, a `reversed-score`, or a `prediction`: a
            risk from 0 to 1, or the target's expected value.
        at: For a model of a time, the one by which its risks are judged.
    """
    given = _opened(model)
    rival = None if against is None else _opened(against)
    if not isinstance(sites, Mapping | Deployment):
        given, rival = without_numbered_sites(given), rival and without_numbered_sites(rival)
    settings = {
        "strategy": "validate",
        "target": given.schema.target,
        "thresholds": [*thresholds] if np.iterable(thresholds) else [thresholds],
        "subgroups": None if subgroups is None else str(subgroups),
        "against_column": None if against_column is None else str(against_column),
        "column_holds": column_holds,
        "at": at,
        "positive": None if positive is None else str(positive),
        "epsilon": epsilon,
        "delta": delta,
        "person": person,
        "weights": weights,
    }
    return _run(sites, settings, schema, min_group, exact, partial(compared, given, rival))


def refit(
    model: Model | FilePath,
    sites: Sites,
    *,
    guidance: FilePath | Mapping[str, Any] | None = None,
    recalibrate: bool = False,
    site_effects: bool = False,
    holdout: float = 0,
    exact: bool = False,
    epsilon: float | None = None,
    delta: float | None = None,
    person: str | None = None,
    weights: str | None = None,
    min_group: int = DEFAULT_MIN_GROUP,
    schema: Study = None,
) -> Result:
    """Fit a model's weights again, as `arguendo refit` does. The other arguments are `learn`'s.

    Args:
        model: A model, or the path of its file.
        guidance: Terms to add (`include`) or to drop (`exclude`), and monotone columns.
        recalibrate: Fit only the intercept, and one factor for all the other weights.
    """
    given = _opened(model)
    settings = {
        "target": given.schema.target,
        "guidance": read_guidance(guidance),
        "recalibrate": recalibrate,
        "site_effects": site_effects,
        "holdout": holdout,
        "epsilon": epsilon,
        "delta": delta,
        "person": person,
        "weights": weights,
    }
    return _run(sites, settings, schema, min_group, exact, partial(refitting, given))
