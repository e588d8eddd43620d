"""New rows beside what a model knows of the rows that it was trained on."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from arguendo_core import text
from arguendo_core.bits import Mask
from arguendo_core.data import durations
from arguendo_core.data.conditions import Condition, Interval
from arguendo_core.data.schema import Column, Kind, Schema
from arguendo_core.data.table import Categories, Cells, Numbers, Table
from arguendo_core.errors import InputError
from arguendo_core.model.model import RuleModel
from arguendo_core.model.training import ColumnSummary
from arguendo_core.reading import outcomes, vocabulary
from arguendo_core.rules.wording import spelling

if TYPE_CHECKING:
    from arguendo_core.reading.field import Field
    from arguendo_core.reading.flat import FlatSheet

_ENOUGH = 10  # rows that say something of their population
_CHECK = "Check its coding and units before you rely on the predictions."


def _conditions(model: RuleModel) -> dict[str, list[Condition]]:
    by_column = defaultdict(list)
    rules = (rated for part in model.every_part for rated in part.rules)
    for condition in {test for rated in rules for test in rated.rule.conditions()}:
        by_column[condition.column].append(condition)
    return by_column


def _landmarks(conditions: list[Condition]) -> list[float]:
    ends = (end for c in conditions if isinstance(c, Interval) for end in (c.low, c.high))
    return sorted(set(filter(np.isfinite, ends)))


def _is_binary(summary: ColumnSummary | None, conditions: list[Condition]) -> bool:
    if summary is None:
        return _landmarks(conditions) in ([0], [0.5])
    return (summary.low, summary.high) == (0, 1)


def reading_schema(model: RuleModel) -> Schema:
    """The model's schema, with all that it knows of how its columns are written."""
    named, conditions = model.named_categories(), _conditions(model)
    summaries = {summary.column: summary for summary in model.summaries}

    def known(column: Column) -> Column:
        summary, keys = summaries.get(column.name), sorted(named.get(column.name, ()))
        if column.kind is Kind.NUMBER and _is_binary(summary, conditions[column.name]):
            keys = [] if model.schema.study.column(column.name)[1].ordered else ["0", "1"]
        pair = vocabulary.pair_of(keys) if summary and summary.categories else ""
        spellings = tuple(spelling(key, column) for key in keys)
        return replace(column, spellings=spellings, notation=column.notation or pair)

    columns = model.schema.columns if model.schema.nested else map(known, model.schema.columns)
    return replace(model.schema, columns=tuple(columns), trained=True)


def closed_columns(model: RuleModel, worded: bool = False) -> dict[str, list[str]]:
    """The used columns that held only two values. A third is another coding of one of them.

    It can be nothing else in those that are `worded` as yes and no.
    """
    closed = {s.column: [*s.categories] for s in model.summaries if s.closed}
    closed |= {column.name: column.pair for column in model.schema.columns if column.pair}
    if worded:
        closed = {n: k for n, k in closed.items() if vocabulary.pair_of(k) not in ("", "1/0")}
    tested = () if model.schema.nested else model.tested_columns()
    return {
        name: sorted(keys) for name, keys in closed.items() if name in tested and len(keys) == 2
    }


def _others(cells: Cells, known: Collection[str]) -> Mask:
    if isinstance(cells, Numbers):
        return ~np.isin(cells.values, [0, 1]) & ~np.isnan(cells.values)
    return np.asarray((cells.recoded(sorted(known)) < 0) & (cells.codes >= 0))


def third_values(field: Field, column: Column, cells: Cells, rows: Mask) -> Mask:
    """Those of the `rows` that a model cannot score, as a `closed` column has another value there.

    The others alone would give a biased score, so the table is refused if it can be.
    """
    rows, known = rows & _others(cells, column.closed), text.listed(map(repr, column.closed))
    field.refuse(
        rows,
        f"a value that the model does not know (it knows {known}). In a study schema (--schema), "
        "give it aliases if it is another coding, or list it under missing.",
        f"has a value that the model does not know (it knows {known})",
    )
    return rows


def unanswered(model: RuleModel, sheet: FlatSheet, table: Table, worded: bool = False) -> Mask:
    """The rows in a coding that the model does not know. It is an error if a whole column is.

    A column that is otherwise unlike the training rows gets a warning. `worded` is as in
    `closed_columns`.
    """
    named, conditions = model.named_categories(), _conditions(model)
    closed = closed_columns(model, worded)
    exposure = model.schema.by_name.get(model.family.exposure)
    if exposure and exposure.notation != durations.UNSTATED:
        outcomes.check_unit(sheet.field(exposure.name))
    summaries, strays = {s.column: s for s in model.summaries}, np.zeros(table.size, np.bool_)
    for name in sorted(model.tested_columns()) if table.size else ():
        field, cells, summary = sheet.field(name), table.columns[name], summaries.get(name)
        gaps = np.isnan(cells.values) if isinstance(cells, Numbers) else cells.codes < 0
        known = closed.get(name) or sorted(named.get(name, "01"))
        rows, doubt = _others(cells, known), "a value that the model does not know"
        doubt += f" (it knows {text.listed(map(repr, known))})"
        advice = "If it is another coding, give it aliases in a study schema (--schema)."
        recoded = _is_recoded(cells, rows, gaps, summary, conditions[name])
        field.refuse(rows & recoded, f"{doubt}, as in the whole column. {advice}", "is recoded")
        # With no figure, rules that provide for gaps show that training had some.
        usual = summary.missing if summary else None
        if usual is None:
            usual = 0.99 if any(condition.missing for condition in conditions[name]) else 0
        if name in closed and rows.any():
            strays |= rows
            advice = f"The model has no answer for such a row. {advice}"
        elif gaps.mean() > (1 + usual) / 2:
            rows, doubt, advice = gaps, "no value", _CHECK
        elif isinstance(cells, Numbers):
            rows = _far(cells.values, summary or ColumnSummary(name), _landmarks(conditions[name]))
            doubt, advice = "a value far from those that the model was trained on", _CHECK
        elif name not in named or not _is_common(cells, rows, known, summary):
            continue
        share = f"{rows.sum():,} of {text.count(table.size, 'row')}"
        field.warn(f"{doubt}, in {share}. {advice}", rows)
    return strays


def _is_recoded(
    cells: Cells, unknown: Mask, gaps: Mask, summary: ColumnSummary | None, tests: list[Condition]
) -> bool:
    """One new category may be a new ward. Access writes yes as -1, and codebooks have 1 and 2."""
    enough = (~gaps).sum() >= _ENOUGH
    if isinstance(cells, Numbers):
        codes = set(np.unique(cells.values[~gaps])[:3])
        return bool(
            enough and summary and _is_binary(summary, tests) and codes in ({-1, 0}, {1, 2})
        )
    several = (unknown | gaps).all() and len(np.unique(cells.codes[unknown])) > 1
    return bool(several and summary and summary.categories and (summary.closed or enough))


def _is_common(
    cells: Categories, unknown: Mask, known: list[str], summary: ColumnSummary | None
) -> bool:
    """Whether unknown values are too many to be what training had: rules name only some of the
    categories, and a summary all but the rare ones."""
    yes_and_no, filled = vocabulary.pair_of(known), (cells.codes >= 0).sum()
    rarest = np.bincount(cells.recoded(known) + 1, minlength=len(known) + 1)[1:].min()
    if not (summary and summary.categories):
        return bool(unknown.sum() == filled or (yes_and_no and not rarest))
    # A common value may be another spelling of a category that it outnumbers.
    respelt = np.bincount(cells.codes[unknown]).max(initial=0) > max(rarest, filled / 20)
    return bool(yes_and_no or respelt or 2 * unknown.sum() > filled)


def _far(values: np.ndarray, summary: ColumnSummary, thresholds: list[float]) -> Mask:
    known = values[~np.isnan(values)]
    middle, enough = np.median(known) if len(known) else np.nan, len(known) >= _ENOUGH
    if summary.low is not None and summary.high is not None and summary.low < summary.high:
        low, high = summary.low, summary.high
        below = (summary.typical if summary.typical is not None else low) - low
        margin = 0 if enough else high - low
        if not low - margin <= middle <= high + margin:
            return np.asarray((values < low) | (values > high))
        # A stray value counts only on a side that has no long tail.
        tails = np.array([below, high - low - below]) > 0.75 * (high - low)
        under, over = np.where(tails, np.inf, 3 * (high - low))
        return np.asarray((values < low - under) | (values > high + over))
    if not thresholds or not len(known):
        return np.zeros(len(values), np.bool_)
    # Thresholds lie among the training values, so a like table has values near them.
    low, high = thresholds[0], thresholds[-1]
    distance = np.fmax(low - values, values - high)
    scale = np.ptp(known) if enough and np.ptp(known) else 10 * max(abs(low), abs(high), 1)
    return np.asarray((distance > 0) & (np.nanmin(distance) > scale))


def check_answered(unanswered: Mask, origin: object = "the table") -> None:
    """For what needs an answer in every row. A score of the others alone would be biased."""
    if unanswered.any():
        raise InputError(
            f"{origin} has {text.count(int(unanswered.sum()), 'row')} with a third value in a "
            "column that had two in training, and the model has no answer there. In a study "
            "schema, give the value aliases if it is another coding, or list it under missing."
        )
