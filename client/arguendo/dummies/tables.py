"""Dummy tables, by site."""

import logging
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from arguendo.dummies import outcomes, wishes
from arguendo.dummies.brief import Brief
from arguendo.dummies.columns import Column
from arguendo.dummies.rows import Rows
from arguendo_core import text
from arguendo_core.arrays import Floats
from arguendo_core.data import made_up
from arguendo_core.data.printing import printed
from arguendo_core.data.schema import Kind
from arguendo_core.reading.lone_field import DAYS

log = logging.getLogger("arguendo.dummy")


def tables(brief: Brief, sizes: Mapping[str, int], seed: int) -> dict[str, pd.DataFrame]:
    rows = Rows(brief, sizes, seed)
    asked = [*wishes.validity(rows), *wishes.criteria(rows)]
    derived = [rows.columns[name] for name in brief.derived]
    asked += [
        wishes.near(rows, own.name, rows.drawn[own.name])
        for own in derived
        if own.is_told and not (own.part and brief.model)
    ]
    rows.settle(asked)
    # An outcome follows from the predictors, so those are settled first.
    if brief.model:
        outcome = outcomes.modelled(rows, brief.model)
        fixed = brief.inputs(brief.model.tested_columns())
    else:
        outcome, fixed = _unmodelled(rows), set()
    for name, values in outcome.items():
        if name in brief.derived:
            asked.append(wishes.near(rows, name, values))
        else:
            rows.cells[name] = np.where(np.isnan(rows.cells[name]), np.nan, values)
            fixed.add(name)
    if outcome:
        rows.settle(asked, fixed)
    _tell(rows)
    cells = {
        name: _written(rows.columns[name], rows.cells[name])
        for name in brief.columns
        if name in rows.cells
    }
    whole = pd.DataFrame({made_up.HEADER: made_up.CELL, **cells})
    return {site: whole[rows.site == at].reset_index(drop=True) for at, site in enumerate(sizes)}


def _unmodelled(rows: Rows) -> dict[str, Floats]:
    """A count grows with its exposure. A derived outcome of no known law is given signal."""
    brief, cells, found = rows.brief, rows.completed(rows.cells), {}
    for own in (rows.columns[name] for name in brief.derived):
        values = cells[own.name][~np.isnan(cells[own.name])]
        if own.part in ("class", "event", "number", "time") and len(values) and not own.is_told:
            deviates = rows.deviates(own.name, rows.all, rows.rng.normal(size=rows.size))
            law = own.law if own.labels else lambda z: np.quantile(values, ndtr(z))  # noqa: B023
            found[own.name] = law(deviates)
    for outcome in (own for own in brief.outcomes if {"target", "exposure"} <= own.keys()):
        count, lengths = rows.columns[outcome["target"]], np.nan_to_num(cells[outcome["exposure"]])
        scaled = cells[count.name] * lengths / (lengths.mean() or 1)
        found[count.name] = count.rounded(np.floor(scaled + rows.rng.random(rows.size)))
    return found


def _tell(rows: Rows) -> None:
    guessed = defaultdict(list)
    for own in rows.columns.values():
        if own.undeclared:
            guessed[own.undeclared].append(repr(own.name))
    for setting, names in guessed.items():
        log.warning("the values of %s are guesses. Declare %s.", ", ".join(names), setting)
    for written, test in zip(rows.brief.study.where, rows.brief.criteria, strict=True):
        if not 0.5 < (share := float(np.mean(rows.value(test) == 1))) < 1:
            log.warning(
                "%s of the rows pass the criterion %s. Check its columns' `range` or `categories`.",
                *(text.percent(share), repr(printed(written))),
            )


def _written(column: Column, values: Floats) -> "pd.Series[Any]":
    if column.is_listed and not column.names_rows:
        labels = np.array([None, *column.labels], object)
        return pd.Series(labels[np.nan_to_num(values).astype(np.intp)], dtype=object)
    if column.kind is Kind.DATE and not column.names_rows:
        days = values.clip(DAYS[0], DAYS[1] - 1)
        return pd.Series(days.astype("m8[D]") + np.datetime64(0, "s"))
    whole = not ((values % 1 > 0) | (np.abs(values) > 2**53)).any()
    return pd.Series(values, dtype="Int64" if whole else float)
