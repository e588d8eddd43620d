"""The figures of a finished experiment: by fold, averaged, and compared."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import astuple, fields
from itertools import product
from statistics import fmean

import numpy as np
from scipy.special import stdtr

from arguendo.experiment.plan import Cell, Plan, Task
from arguendo.experiment.trial import Impossible, TrialFigures
from arguendo.models import spreadsheet

SIGNIFICANCE = 0.05


def differ(a: list[float], b: list[float]) -> bool:
    """A two-sided paired t-test over the folds."""
    gaps = np.subtract(a, b)
    if np.ptp(gaps) < 1e-12:  # no spread, so no t: the gap is either certain or absent
        return bool(abs(gaps[0]) > 1e-12)
    t = gaps.mean() / gaps.std(ddof=1) * len(gaps) ** 0.5
    return bool(2 * stdtr(len(gaps) - 1, -abs(t)) < SIGNIFICANCE)


def csv_of(lines: Iterable[Iterable[str]]) -> bytes:
    return "".join(spreadsheet.line(cells) + "\n" for cells in lines).encode(errors="replace")


class Results:
    """A cell with any fold refused is `impossible`; the others are `measured`."""

    def __init__(self, plan: Plan, outcomes: Mapping[Task, TrialFigures | Impossible]) -> None:
        self.plan, self._outcomes = plan, outcomes
        self.impossible = {
            trial.cell: outcome.reason
            for trial, outcome in outcomes.items()
            if isinstance(outcome, Impossible)
        }
        measured = defaultdict(list)
        for trial, outcome in outcomes.items():
            if isinstance(outcome, TrialFigures) and trial.cell not in self.impossible:
                measured[trial.cell].append(outcome)
        self.measured: dict[Cell, list[TrialFigures]] = dict(measured)

    def by_fold(self, cell: Cell, figure: str) -> list[float]:
        return [getattr(figures, figure) for figures in self.measured[cell]]

    def mean(self, cells: Iterable[Cell], figure: str) -> float:
        return fmean(value for cell in cells for value in self.by_fold(cell, figure))

    def cells(self, strategy: str, sites: int, learners: Iterable[str]) -> list[Cell]:
        """The measured cells of one strategy, over every data set and these learners."""
        cells = (Cell.of(*pair, strategy, sites) for pair in product(self.plan.data, learners))
        return [cell for cell in cells if cell in self.measured]

    def best(self, cells: Iterable[Cell], figure: str) -> set[Cell]:
        """The cell with the highest mean, and those not significantly below it."""
        scores = {cell: self.by_fold(cell, figure) for cell in cells if cell in self.measured}
        top = max(scores.values(), key=fmean, default=[])
        return {cell for cell, folds in scores.items() if not differ(top, folds)}

    def csv(self) -> bytes:
        """One line for each trial."""
        figures = [field.name for field in fields(TrialFigures)]
        lines = [[*Cell._fields, "fold", *figures, "impossible"]]
        for (cell, fold), outcome in self._outcomes.items():
            if isinstance(outcome, TrialFigures):
                rest = [*(f"{round(value, 6):.15g}" for value in astuple(outcome)), ""]
            else:
                rest = [*[""] * len(figures), outcome.reason]
            lines.append([*map(str, cell), str(fold), *rest])
        return csv_of(lines)
