"""`arguendo.learn`: a whole run in the caller's process."""

from __future__ import annotations

import json
import os
import warnings
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from arguendo.launch.launcher import site_names
from arguendo.launch.local import run_in_process
from arguendo.public_model import FilePath, Model, Rows, Study, is_frame, source_of, study_of
from arguendo.results import output
from arguendo_agent.disclosure.policy import Policy
from arguendo_core import reading, text
from arguendo_core.data.sorts import load_sorts
from arguendo_core.data.study import StudySchema
from arguendo_core.errors import InputError
from arguendo_core.formats import model_file
from arguendo_core.host import files
from arguendo_core.reading.flat import FlatSheet
from arguendo_core.reading.typed import read_frame
from arguendo_core.settings.guidance import read_guidance
from arguendo_core.settings.spec import DEFAULT_MIN_GROUP, DEFAULTS, RunSpec
from arguendo_core.settings.strategies import ignored


class Result:
    """What `arguendo.learn` returns: the model, and what it cost."""

    def __init__(self, outputs: Mapping[str, bytes]) -> None:
        self._outputs = dict(outputs)

    @property
    def metrics(self) -> dict[str, Any]:
        """The contents of metrics.json."""
        return dict(json.loads(self._outputs["metrics.json"]))

    @cached_property
    def models(self) -> dict[str, Model]:
        """Each site's model. They are all the same one, except under `individual`."""
        assigned: dict[str, str] = self.metrics["models"]
        loaded = {
            name: Model(model_file.loads(self._outputs[name])) for name in {*assigned.values()}
        }
        return {site: loaded[name] for site, name in assigned.items()}

    @property
    def model(self) -> Model:
        """The joint model."""
        model, *others = set(self.models.values())
        if others:
            raise InputError(
                f"{self.metrics['strategy']} gives each site a model of its own. Take one from "
                "the `models` of arguendo.learn's result, or choose another strategy."
            )
        return model

    def save(self, folder: FilePath) -> None:
        """Write what `arguendo run --out` writes: the model, metrics.json and report.html."""
        output.save(Path(folder), self._outputs)

    def __repr__(self) -> str:
        metrics = self.metrics
        return (
            f"<arguendo.Result: {text.count(metrics['rules'], 'rule')} by {metrics['strategy']} "
            f"at {text.count(len(metrics['sites']), 'site')}, "
            f"{metrics['rows_shared']:,} of {text.count(metrics['rows_total'], 'row')} shared>"
        )


def _named(sites: Iterable[Rows] | Mapping[Any, Rows]) -> dict[str, pd.DataFrame | Path]:
    if isinstance(sites, str | os.PathLike) or is_frame(sites) or not isinstance(sites, Iterable):
        raise InputError(
            "sites is a list of tables, one for each site, or a mapping from names to tables. "
            'To divide a DataFrame by a column, pass dict(list(frame.groupby("hospital"))).'
        )
    if isinstance(sites, Mapping):
        names, tables = list(map(str, sites)), list(map(source_of, sites.values()))
    else:
        tables = list(map(source_of, sites))
        stems = iter(site_names([table for table in tables if isinstance(table, Path)]))
        # With leading zeros, name order is list order: the first site is the default hub.
        digits = len(str(len(tables)))
        names = [
            next(stems) if isinstance(table, Path) else f"site-{number:0{digits}}"
            for number, table in enumerate(tables, 1)
        ]
    if not tables:
        raise InputError("sites is empty. Give one table for each site.")
    if len({name.casefold() for name in names}) < len(names):
        raise InputError("two sites have the same name (letter case aside). Give each its own.")
    return dict(zip(names, tables, strict=True))


def _read(site: str, table: pd.DataFrame | Path, study: StudySchema) -> reading.Sheet:
    if isinstance(table, Path):
        return reading.read(study.for_file(table), study.shared())
    return FlatSheet(read_frame(table, study.shared().read, f"the DataFrame for {site!r}"), study)


def learn(
    sites: Iterable[Rows] | Mapping[Any, Rows],
    target: str,
    *,
    outcome: str = DEFAULTS.outcome,
    event: str | None = DEFAULTS.event,
    exposure: str | None = DEFAULTS.exposure,
    strategy: str = DEFAULTS.strategy,
    learner: str | Mapping[Any, str] | None = None,
    holdout: float = DEFAULTS.holdout,
    seed: int = DEFAULTS.seed,
    max_rules: int = DEFAULTS.max_rules,
    max_conditions: int = DEFAULTS.max_conditions,
    min_group: int = DEFAULT_MIN_GROUP,
    balance: bool = DEFAULTS.balance,
    epsilon: float | None = DEFAULTS.epsilon,
    delta: float | None = DEFAULTS.delta,
    rules_only: bool = DEFAULTS.rules_only,
    site_effects: bool = DEFAULTS.site_effects,
    guidance: FilePath | Mapping[str, Any] | None = None,
    schema: Study = None,
    sorts: FilePath | None = None,
) -> Result:
    """Learn one model from the sites' tables, as `arguendo run --in-process` does.

    This process holds every table, so it keeps nothing from its caller. The messages and their
    counts are those of a real run. For tables that must stay apart, run an agent at each site.

    Args:
        sites: One DataFrame or path for each site, in a list or by the site's name.
        target: The column to predict.
        outcome: What the target holds: `class`, `number`, `count`, or the `time` to an event.
        event: For a time, the column that is 1 if it ended in the event, and 0 if censored.
        exposure: For a count, the column to which it is proportional, such as years at risk.
        strategy: What crosses sites. `sealed` sends rules and sums, and never a row.
        learner: `id3`, `cart`, `cn2` or `indie`, for all sites or by site. `sealed` uses none.
        holdout: The share of each site's rows to set aside for scoring.
        seed: The same seed on the same tables gives the same model.
        max_rules: The most rules in a `sealed` or `merge` model, linear terms included.
        max_conditions: The most conditions in a rule of a `sealed` model.
        min_group: The fewest rows about which a site gives a rule or a figure.
        balance: Under `sealed`, let every class count alike, however rare.
        epsilon: Add noise, so that the result is (ε, δ)-differentially private for each row.
        delta: With `epsilon`: by default 1e-6, or a tenth of 1/rows if that is less.
        rules_only: Under `sealed`, use no linear terms or weak effects.
        site_effects: Under `sealed`, give each site its own baseline.
        guidance: Under `sealed`, terms to include or exclude, and monotone columns: the path of a
            TOML file, or the same settings as a dict.
        schema: A study schema: the path of its TOML file, or the same settings as a dict.
        sorts: The sorts file of nested rows.

    Warns:
        UserWarning: The strategy ignores a setting that is not at its default.

    Raises:
        InputError: A table or a setting cannot be used.
        RunError: The run started and could not finish.
    """
    # A keyword that has the name of a setting goes to the run as it is.
    settings = {name: value for name, value in locals().items() if name in RunSpec.model_fields}
    tables, study = _named(sites), study_of(schema)
    if isinstance(learner, Mapping):
        learners = {str(site): name for site, name in learner.items()}
    else:
        learners = dict.fromkeys(tables, learner) if learner else {}
    settings |= {
        "target": str(target),
        "sites": tuple(tables),
        "learners": learners,
        "study": study.shared(),
        "guidance": read_guidance(guidance),
        "sorts": load_sorts(Path(sorts)) if sorts else {},
    }
    spec = files.validated(RunSpec, settings)
    policy = files.validated(Policy, {"min_group": min_group})
    changed = [*spec.model_dump(exclude_defaults=True), *["learner"] * bool(learners)]
    for name, warning in ignored(changed, strategy):
        warnings.warn(f"{name} {warning}", stacklevel=2)
    data = {site: _read(site, tables[site], study) for site in spec.sites}
    return Result(run_in_process(spec, data, policy.min_group).files())
