"""New rows beside what a model knows of the rows that it was trained on."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from arguendo_core.bits import Mask
from arguendo_core.data.conditions import Condition, Interval
from arguendo_core.data.schema import Kind, Schema
from arguendo_core.data.table import Categories, Numbers, Table
from arguendo_core.model.model import RuleModel
from arguendo_core.model.training import ColumnSummary
from arguendo_core.reading import vocabulary

_ENOUGH = 10  # rows whose median says something of their population


def _conditions(model: RuleModel) -> dict[str, list[Condition]]:
    by_column = defaultdict(list)
    for condition in {test for rated in model.rules for test in rated.rule.conditions()}:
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
    """The model's schema, with aliases for every way to write its columns of yes and no."""
    study, named, conditions = model.schema.study, model.named_categories(), _conditions(model)
    summaries = {summary.column: summary for summary in model.summaries}
    columns = dict(study.columns)
    for column in model.schema.columns if not model.schema.nested else ():
        name, summary = study.column(column.name)[0], summaries.get(column.name)
        settings = columns.get(name) or study.column(name)[1]
        known = {*named.get(column.name, ()), *map(vocabulary.key, settings.categories)}
        complete = bool(settings.categories or (summary and summary.categories))
        binary = _is_binary(summary, conditions[column.name])
        if column.kind is Kind.NUMBER and binary and not settings.ordered:
            known, complete = {"0", "1"}, False
        words = vocabulary.ColumnWords(study, settings)
        aliases = dict(settings.aliases)
        for word, others in vocabulary.booleans(known, complete).items():
            own = next(
                (n for n in (*aliases, *settings.categories) if vocabulary.key(n) == word), word
            )
            # Where the study gives its own codes, such as 1 and 2, a 0 is none of them.
            free = (o for o in others if o not in {*words.aliases, *words.declared})
            more = (o for o in free if len(o) > 1 or not settings.aliases)
            if word not in words.declared and words.aliases.get(word, own) == own:
                aliases[own] = (*aliases.get(own, ()), *more)
        if aliases != settings.aliases:
            columns[name] = settings.model_copy(update={"aliases": aliases})
    return replace(model.schema, study=study.model_copy(update={"columns": columns}))


def doubts(model: RuleModel, table: Table) -> Iterator[tuple[str, Mask, str]]:
    """Each column that is unlike the training rows, with the rows in question and what is amiss."""
    named, conditions = model.named_categories(), _conditions(model)
    summaries = {summary.column: summary for summary in model.summaries}
    for name in sorted(model.tested_columns()) if table.size else ():
        cells, summary = table.columns[name], summaries.get(name, ColumnSummary(name))
        gaps = np.isnan(cells.values) if isinstance(cells, Numbers) else cells.codes < 0
        # With no figure, rules that provide for gaps show that training had some.
        usual = summary.missing
        if usual is None:
            usual = 0.99 if any(condition.missing for condition in conditions[name]) else 0
        if gaps.mean() > (1 + usual) / 2:
            yield (
                name,
                gaps,
                "no value" + ("" if summary.missing is None else ", unlike in training"),
            )
        elif isinstance(cells, Categories) and name in named:
            if (unknown := _unknown(cells, named[name], summary)).any():
                listed = ", ".join(map(repr, sorted(named[name])[:5]))
                yield name, unknown, f"a value that the model does not know (it knows {listed})"
        elif isinstance(cells, Numbers) and not gaps.all():
            far = _far(cells.values, summary, _landmarks(conditions[name]))
            if far.any():
                yield name, far, "a value far from those that the model was trained on"
            elif (odd := _other_codes(cells.values, summaries.get(name), conditions[name])).any():
                yield name, odd, "a code other than the 0 and 1 that the model knows"


def _other_codes(
    values: np.ndarray, summary: ColumnSummary | None, conditions: list[Condition]
) -> Mask:
    """Where training had 0 and 1: Access writes yes as -1, and codebooks often have 1 and 2."""
    if _is_binary(summary, conditions):
        known = values[~np.isnan(values)]
        # With no summary, training may have had these too, and a few rows show nothing.
        if (summary or len(values) >= _ENOUGH) and np.isin(known, [-1, 0]).all():
            return np.asarray(values == -1)
        if summary and np.isin(known, [1, 2]).all():
            return np.asarray(values == 2)
    return np.zeros(len(values), np.bool_)


def _unknown(cells: Categories, named: Collection[str], summary: ColumnSummary) -> Mask:
    """The rows with a category that the model does not know, unless training had their like.

    Rules name only some of the categories, and a summary all but the rare ones.
    """
    yes_and_no, filled = vocabulary.booleans(named, False), cells.codes >= 0
    unknown = (cells.recoded(sorted({*named, *yes_and_no})) < 0) & filled
    commonest = np.bincount(cells.codes[unknown]).max(initial=0)
    rarest = np.bincount(cells.recoded(sorted(named)) + 1, minlength=len(named) + 1)[1:].min()
    if summary.categories:
        # A common value may be another spelling of a category that it outnumbers.
        respelt = commonest > max(rarest, filled.sum() / 20)
        return unknown & bool(yes_and_no or respelt or 2 * unknown.sum() > filled.sum())
    return unknown & bool((unknown == filled).all() or (yes_and_no and not rarest))


def _far(values: np.ndarray, summary: ColumnSummary, thresholds: list[float]) -> Mask:
    known = values[~np.isnan(values)]
    middle, enough = np.median(known), len(known) >= _ENOUGH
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
    if not thresholds:
        return np.zeros(len(values), np.bool_)
    # Thresholds lie among the training values, so a like table has values near them.
    low, high = thresholds[0], thresholds[-1]
    distance = np.fmax(low - values, values - high)
    scale = np.ptp(known) if enough and np.ptp(known) else 10 * max(abs(low), abs(high), 1)
    return np.asarray((distance > 0) & (np.nanmin(distance) > scale))
