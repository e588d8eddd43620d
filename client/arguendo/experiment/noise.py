"""An experiment on the price of privacy: `sealed` at several values of ε, and with no noise."""

import io
import math
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import astuple, dataclass, fields
from itertools import product
from statistics import fmean, stdev
from typing import Literal, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.metrics import roc_auc_score

from arguendo.experiment import tables
from arguendo.experiment.plan import Cell, DataSet, Plan, Task
from arguendo.experiment.results import csv_of
from arguendo.experiment.trial import run_fold
from arguendo_core import text
from arguendo_core.data.study import ColumnSettings, StudySchema
from arguendo_core.data.table import Categories
from arguendo_core.model.scoring import score_predictions
from arguendo_learners.sealed.shared.cuts import MAX_CUTS

_NO_NOISE = "no noise"


class NoiseTask(NamedTuple):
    cell: Cell
    fold: int
    epsilon: float | None


class NoisePlan(Plan, frozen=True):
    """experiment.json, for an experiment with --epsilon."""

    format: Literal["arguendo-noise-experiment"] = "arguendo-noise-experiment"  # type: ignore[assignment]
    epsilons: tuple[float, ...]
    delta: float | None

    def levels(self) -> tuple[float | None, ...]:
        return (*sorted(self.epsilons), None)

    def noisy_trials(self) -> Iterator[NoiseTask]:
        return (NoiseTask(*task, epsilon) for epsilon in self.levels() for task in self.trials())


@dataclass(frozen=True)
class NoiseFigures:
    """`test_auc` is NaN for a fold with one class."""

    test_auc: float
    test_accuracy: float
    test_log_loss: float
    terms: int


def _codebook(data: DataSet) -> StudySchema:
    """The table is public, so its classes, kinds and categories are declared and cost nothing."""
    columns = {data.schema.target: ColumnSettings(categories=data.schema.classes)}
    for column in data.schema.columns:
        cells = data.examples.table.columns[column.name]
        counts = Counter(filter(None, cells.tolist()) if isinstance(cells, Categories) else ())
        names = tuple(name for name, _ in counts.most_common(MAX_CUTS))
        columns[column.name] = ColumnSettings(type=column.kind.value, categories=names)
    return StudySchema(columns=columns)


def run_noisy_trial(plan: NoisePlan, data: DataSet, trial: NoiseTask) -> NoiseFigures:
    noise = {}
    if trial.epsilon:
        noise = {"epsilon": trial.epsilon, "delta": plan.delta, "study": _codebook(data)}
    _, result, _, test = run_fold(plan, data, Task(trial.cell, trial.fold), **noise)
    (model,) = result.models.values()
    predictions, truth = model.predict(test.table), test.labels.recoded(model.schema.classes)
    scores, chances = score_predictions(predictions, truth), predictions.probabilities
    assert chances is not None and scores.log_loss is not None
    present, auc = np.unique(truth), math.nan
    if len(present) > 1:
        auc = fmean(roc_auc_score(truth == label, chances[:, label]) for label in present)
    return NoiseFigures(auc, scores.accuracy, scores.log_loss, model.terms)


class NoiseResults:
    def __init__(self, plan: NoisePlan, figures: Mapping[NoiseTask, NoiseFigures]) -> None:
        self._plan, self._figures = plan, figures

    def csv(self) -> bytes:
        """One line for each trial."""
        lines = [["data", "sites", "epsilon", "fold", *(f.name for f in fields(NoiseFigures))]]
        for (cell, fold, epsilon), figures in self._figures.items():
            numbers = (cell.sites, epsilon or math.nan, fold, *astuple(figures))
            lines.append([cell.data, *("" if math.isnan(n) else f"{n:.6g}" for n in numbers)])
        return csv_of(lines)

    def markdown(self) -> str:
        plan = self._plan
        rows = [["data", "ε", "sites", "test AUC", "± SD", "test %", "log loss", "terms"]]
        for data, sites, epsilon in product(plan.data, plan.sites, plan.levels()):
            (auc, spread), accuracy, loss, terms = (
                self._summary(data, sites, epsilon, field.name) for field in fields(NoiseFigures)
            )
            numbers = f"{auc:.3f} {spread:.3f} {100 * accuracy[0]:.1f} {loss[0]:.3f} {terms[0]:.0f}"
            level = f"{epsilon:g}" if epsilon else _NO_NOISE
            rows.append([tables.plain(data), level, str(sites), *numbers.split()])
        return (
            f"## `sealed` under noise\n\n{tables.table(rows)}\n\n"
            f"- Means of {plan.folds} folds, with seed {plan.seed}. Each fold has its own noise, "
            "which no seed repeats.\n"
            "- These figures are not private: they come from the pooled rows.\n"
        )

    def png(self) -> bytes:
        names = self._plan.data
        columns = math.ceil(len(names) ** 0.5)
        rows = math.ceil(len(names) / columns)
        figure = Figure(figsize=(5.4 * columns, 3.9 * rows), layout="constrained")
        for at, data in enumerate(names, 1):
            self._draw(figure.add_subplot(rows, columns, at), data)
        picture = io.BytesIO()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # in a file's name
            figure.savefig(picture, format="png", dpi=120)
        return picture.getvalue()

    def _draw(self, axes: Axes, data: str) -> None:
        epsilons = sorted(self._plan.epsilons)
        for at, sites in enumerate(self._plan.sites):
            summaries = [self._summary(data, sites, e, "test_auc") for e in self._plan.levels()]
            means, spreads = np.array(summaries).T
            label, colour = text.count(sites, "site"), f"C{at}"
            axes.errorbar(epsilons, means[:-1], spreads[:-1], fmt="o-", c=colour, label=label)
            axes.axhline(means[-1], color=colour, ls="--", lw=1, label=f"{label}, {_NO_NOISE}")
        axes.set_title(data.encode(errors="replace").decode(), parse_math=False)
        axes.set(
            xscale="log", xlabel="ε (less is more private)", ylabel="Test AUC, ± SD over folds"
        )
        axes.set_xticks(epsilons, [f"{epsilon:g}" for epsilon in epsilons])
        axes.minorticks_off()
        axes.grid(color="0.92")
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False, loc="lower right")

    def _summary(
        self, data: str, sites: int, level: float | None, name: str
    ) -> tuple[float, float]:
        """The mean and the standard deviation over the folds."""
        values = [
            getattr(figures, name)
            for (cell, _, epsilon), figures in self._figures.items()
            if (cell.data, cell.sites, epsilon) == (data, sites, level)
        ]
        known = [value for value in values if not math.isnan(value)]
        return fmean(known or [math.nan]), stdev(known) if len(known) > 1 else 0.0
