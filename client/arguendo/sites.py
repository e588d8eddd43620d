"""Where the Python API runs: on tables in this process, or on a running deployment."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import pandas as pd

from arguendo.launch.launcher import site_names
from arguendo.launch.local import run_in_process
from arguendo.public_model import FilePath, Rows, is_frame, source_of
from arguendo_agent.disclosure.policy import Policy
from arguendo_core import reading, text
from arguendo_core.data.study import StudySchema
from arguendo_core.errors import InputError
from arguendo_core.host import files
from arguendo_core.reading.flat import FlatSheet
from arguendo_core.reading.lone_sheet import LoneSheet
from arguendo_core.reading.typed import read_frame
from arguendo_core.settings.spec import DEFAULT_MIN_GROUP, RunSpec

if TYPE_CHECKING:
    from arguendo.deploy.control import Control


class Deployment:
    """A running coordinator and its sites. Pass it wherever the sites' tables would go.

    A run on it has noise, at ε = 4 unless you give an `epsilon`, and spends a part of each site's
    privacy budget. Pass `exact=True` beside it for exact sums, which each site must allow.

    Args:
        config: The path of an operator's config, as for `arguendo submit --config`.
        sites: The sites to ask. By default, all that the coordinator knows.
    """

    def __init__(self, config: FilePath, sites: Iterable[str] | None = None) -> None:
        from arguendo.deploy.control import OperatorConfig  # gRPC is slow to import
        from arguendo_core.net.settings import load_config

        self._config = load_config(OperatorConfig, Path(config), {})
        self._chosen = [sites] if isinstance(sites, str) else None if sites is None else [*sites]

    @property
    def sites(self) -> list[str]:
        """The names of the sites that a run would ask."""
        if self._chosen is not None:
            return list(self._chosen)
        with self._control() as control:
            return [site.name for site in control.sites()]

    def _control(self) -> Control:
        from arguendo.deploy.control import Control

        return Control(self._config)

    def _run(self, spec: RunSpec) -> dict[str, bytes]:
        """A run's files. An interrupted notebook cannot fetch them, so its run is cancelled."""
        with self._control() as control:
            run = control.submit(spec)
            try:
                return control.wait(run)
            except KeyboardInterrupt:
                control.cancel(run)
                raise

    def __repr__(self) -> str:
        some = f", {text.count(len(self._chosen), 'site')}" if self._chosen else ""
        return f"<arguendo.Deployment at {self._config.coordinator}{some}>"


Sites: TypeAlias = Iterable[Rows] | Mapping[Any, Rows] | Deployment


def reach(
    sites: Sites,
    study: StudySchema,
    min_group: int,
    outcome: Collection[object] | None = None,
    noisy: bool = False,
) -> tuple[tuple[str, ...], StudySchema, Callable[[RunSpec], dict[str, bytes]]]:
    """The sites' names, their study schema, and a function that gives the files of a run.

    Where the `outcome` columns are named, the others' ordered categories enter the study schema.
    """
    if isinstance(sites, Deployment):
        if min_group != DEFAULT_MIN_GROUP:
            raise InputError("min_group goes with tables: a deployed site has its own policy.")
        if not (names := tuple(sites.sites)):
            raise InputError("the deployment has no site. Start the agents first.")
        return names, study, sites._run
    study, data = read_tables(sites, study, min_group, outcome, noisy)
    return tuple(data), study, lambda spec: run_in_process(spec, data, min_group).files()


def read_tables(
    sites: Iterable[Rows] | Mapping[Any, Rows],
    study: StudySchema,
    min_group: int,
    outcome: Collection[object] | None,
    noisy: bool,
) -> tuple[StudySchema, dict[str, reading.Sheet]]:
    """As `reach`: the study schema, and the tables by their sites' names."""
    tables = _named(sites)
    files.validated(Policy, {"min_group": min_group})
    data = {site: _read(site, table, study, noisy) for site, table in tables.items()}
    if outcome is not None and (ordered := _with_orders(study, data.values(), outcome)) != study:
        study, data = ordered, {s: _read(s, tables[s], ordered, noisy) for s in tables}
    return study, data


def _with_orders(
    study: StudySchema, sheets: Iterable[reading.Sheet], outcome: Collection[object]
) -> StudySchema:
    """With each ordered Categorical's list, unless the study says what the column is."""
    orders: dict[str, list[str]] = {}
    kept = {study.key(str(name)) for name in outcome if name}
    for field in (f for sheet in sheets if isinstance(sheet, FlatSheet) for f in sheet.used()):
        name, settings = field.name, study.column(field.name)[1]
        levels = filter(None, map(field.words.value, field.stored.order))
        own = list({text.key(level): level for level in levels}.values())
        if len(own) > 1 and not (settings.type or settings.categories or text.key(name) in kept):
            shorter, orders[name] = sorted([orders.get(name, []), own], key=len)
            if [level for level in orders[name] if level in shorter] != shorter:
                raise InputError(
                    f"the sites order the categories of {name!r} differently, or none has them "
                    "all. List them under categories in a study schema."
                )
    columns = {name: {"categories": order, "ordered": True} for name, order in orders.items()}
    if not columns:
        return study
    return study.over(files.validated(StudySchema, {"columns": columns}, "ordered categories"))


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


def _read(site: str, table: pd.DataFrame | Path, study: StudySchema, noisy: bool) -> reading.Sheet:
    study = study.without_criteria()  # each run applies its own
    if isinstance(table, Path):
        return reading.read(study.for_file(table), study.shared(), faults=reading.Faults(noisy))
    grid = read_frame(table, study.shared().read, f"the DataFrame for {site!r}")
    return LoneSheet(grid, study) if noisy else FlatSheet(grid, study)
