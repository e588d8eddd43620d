"""What an experiment will run, and on which rows."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from pydantic import BaseModel

from arguendo_core import text
from arguendo_core.bits import Indices
from arguendo_core.data.schema import Schema
from arguendo_core.data.study import StudySchema
from arguendo_core.data.table import Examples
from arguendo_core.errors import InputError
from arguendo_core.reading import agree, read
from arguendo_core.settings.strategies import STRATEGIES

log = logging.getLogger("arguendo.experiment")

NO_LEARNER = ""
# ADI induces once for each counterexample, which on a larger table can take hours.
ADI_MAX_ROWS = 5000


@dataclass(frozen=True)
class DataSet:
    schema: Schema
    examples: Examples


class Cell(NamedTuple):
    data: str
    learner: str
    strategy: str
    sites: int

    @classmethod
    def of(cls, data: str, learner: str, strategy: str, sites: int) -> "Cell":
        """A strategy that ignores the learner has one cell for all learners."""
        return cls(
            data, learner if STRATEGIES[strategy].uses_learner else NO_LEARNER, strategy, sites
        )


class Task(NamedTuple):
    cell: Cell
    fold: int  # from 1


class Plan(BaseModel, frozen=True):
    """experiment.json. Its version is that of results.csv too."""

    format: Literal["arguendo-experiment"] = "arguendo-experiment"
    version: Literal[1] = 1
    data: tuple[str, ...]
    target: str
    learners: tuple[str, ...]
    strategies: tuple[str, ...]
    sites: tuple[int, ...]
    folds: int
    seed: int
    max_rules: int

    def trials(self) -> Iterator[Task]:
        grid = product(self.data, self.learners, self.strategies, self.sites)
        for cell in dict.fromkeys(Cell.of(*point) for point in grid):
            yield from (Task(cell, fold) for fold in range(1, self.folds + 1))

    def check(self, data: Mapping[str, DataSet]) -> None:
        for name, data_set in data.items():
            size = data_set.examples.size
            if size < self.folds:
                raise InputError(
                    f"{name} has {text.count(size, 'labelled row')}, too few for {self.folds} "
                    "folds. Lower --folds."
                )
            if (training := size * (self.folds - 1) // self.folds) < max(self.sites):
                raise InputError(
                    f"a fold of {name} has {text.count(training, 'training row')}, too few for "
                    f"{max(self.sites)} sites. Lower --sites."
                )

    def rows(self, examples: Examples, trial: Task) -> tuple[list[Indices], Indices]:
        """Each site's training rows, and the test rows: the same for every learner and strategy.

        Each class is dealt over the folds in turn, so a class of one row is simply tested once.
        """
        rng = np.random.default_rng(self.seed)
        by_class = np.lexsort((rng.random(examples.size), examples.labels.codes))
        test = np.sort(by_class[trial.fold - 1 :: self.folds])
        training = np.delete(np.arange(examples.size), test)
        dealt = np.random.default_rng([self.seed, trial.fold]).permutation(training)
        sites = trial.cell.sites
        return [np.sort(dealt[site::sites]) for site in range(sites)], test


def read_data(
    files: Sequence[Path], target: str, study: StudySchema, sorts: Mapping[str, str]
) -> dict[str, DataSet]:
    """Each file's table, by its stem or, if two files share a stem, by its path."""
    named = {file.stem: file for file in files}
    if len(named) < len(set(files)):
        named = {str(file): file for file in files}
    data = {}
    for name, file in named.items():
        sheet = read(file, study)
        profile = sheet.profile(target)
        try:
            agreement = agree({name: profile}, study, sorts if profile.nested else {})
        except InputError as error:
            raise InputError(f"{file}: {error}") from error
        data[name] = DataSet(agreement.schema, sheet.examples(agreement.schema))
        for note in agreement.notes:
            log.warning("%s: %s", name, note)
    if sorts and not any(data_set.schema.nested for data_set in data.values()):
        log.warning("--sorts is unused, since no file is nested.")
    return data
