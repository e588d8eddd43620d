"""A dummy outcome, drawn from a model's predictions."""

import numpy as np
from scipy.special import ndtri

from arguendo.dummies import laws
from arguendo.dummies.rows import Rows
from arguendo_core.arrays import Floats
from arguendo_core.data.table import Table
from arguendo_core.families.base import COVERAGE
from arguendo_core.model.model import RuleModel

_TRUSTED = 0.75  # how often a rule list's default is right
_TIMES = np.linspace(0, 1, 513)
# Follow-up is cut short by a uniform share to one of these powers: from nobody's to nearly all's.
_POWERS = np.geomspace(0.01, 30, 60)
_USUAL_POWER = 1.0


def modelled(rows: Rows, model: RuleModel) -> dict[str, Floats]:
    """By column. A row that the model cannot score takes the scores of one that it can."""
    cells, outcome = rows.completed(rows.cells), rows.brief.outcomes[0]
    table = rows.table({own.name: own.kind for own in model.schema.columns}, cells)
    if len(complete := np.flatnonzero(~(lacking := model.incomplete(table)))):
        table = table.take(np.where(lacking, rows.rng.choice(complete, rows.size), rows.all))
    family, target = model.family, rows.columns[outcome["target"]]
    if family.baseline_times:
        return _follow_up(rows, model, table, np.nan_to_num(cells.get(outcome.get("entry", ""), 0)))
    if family.has_classes:
        labels = np.array(list(map(target.value, model.schema.classes)))
        return {target.name: labels[_chosen(rows, _chances(model, table))]}
    means = family.expected(model.scores(table)[0])
    if target.part == "count":
        means = means * np.nan_to_num(cells.get(outcome.get("exposure", ""), 1))
        if (excess := family.scale - 1) > 0:
            means = rows.rng.gamma(means / excess, excess)
        values = rows.rng.poisson(means.clip(0, 1e15)).astype(np.float64)
    else:
        width = np.ptp(family.residuals or [0]) / 2 / ndtri((1 + COVERAGE) / 2)
        values = rows.rng.normal(means, width or means.std() or 1)
    return {target.name: target.rounded(values)}


def _chances(model: RuleModel, table: Table) -> Floats:
    """Class × row."""
    found, count = model.predict(table), len(model.schema.classes)
    if found.probabilities is not None:
        return found.probabilities.T
    right = np.nan_to_num(found.confidence, nan=_TRUSTED)
    chosen = np.arange(count)[:, None] == found.labels.codes
    return np.where(chosen, right, (1 - right) / max(count - 1, 1))


def _chosen(rows: Rows, chances: Floats) -> np.typing.NDArray[np.intp]:
    return np.asarray((chances.cumsum(axis=0)[:-1] < rows.rng.random(rows.size)).sum(axis=0))


def _follow_up(rows: Rows, model: RuleModel, table: Table, entry: Floats) -> dict[str, Floats]:
    """The first of the causes' times. A model says nothing of censoring, but a description does."""
    time, event = (rows.columns[rows.brief.outcomes[0][part]] for part in ("target", "event"))
    last = min(model.family.baseline_times[-1], time.ends[1])
    grid, times = last * _TIMES**2, []
    for part, ratios in zip(model.every_part, model.ratios(table), strict=True):
        hazards = part.family.cumulative_hazard(grid)
        reached = part.family.cumulative_hazard(entry) + rows.rng.exponential(1 / ratios)
        times.append(np.interp(reached, hazards, grid, right=np.inf))
    first, shares = np.min(times, axis=0), rows.rng.random(rows.size)
    power, censored = _USUAL_POWER, event.value("censored")
    seen = rows.drawn[time.name][rows.drawn[event.name] == censored]
    lengths = np.sort(seen[~np.isnan(seen)]) if time.is_told else np.zeros(0)

    def ends(power: float) -> Floats:
        if len(lengths):
            return np.maximum(lengths[(shares**power * (len(lengths) - 1)).astype(np.intp)], entry)
        return np.asarray(entry + np.maximum(last - entry, 0) * shares**power)

    if event.is_told:
        wanted = np.mean(event.law(laws.GRID) != censored)
        power = min(_POWERS, key=lambda power: abs(np.mean(first <= ends(power)) - wanted))
    causes = np.array([event.value(part.family.part or "event") for part in model.every_part])
    exits = np.maximum(np.minimum(first, ends(power)), entry + 10.0**-time.decimals)
    return {
        time.name: time.rounded(exits),
        event.name: np.where(first <= ends(power), causes[np.argmin(times, axis=0)], censored),
    }
