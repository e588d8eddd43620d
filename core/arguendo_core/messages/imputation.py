"""The questions by which a formula's gaps are imputed. No imputed value is in any answer."""

from dataclasses import dataclass

from arguendo_core.messages import Message
from arguendo_core.messages.queries import Binning, Predictor, Slope

# The most numbers in a site's answers about the columns' models, over all the imputations.
MOST_SUMS = 2**23


@dataclass(frozen=True)
class CellSums(Message):
    binning: Binning
    unit: float


@dataclass(frozen=True)
class ColumnModel:
    """The chance of each of a column's cells, given a row's `predictors`.

    It is the cell's share, times exp(the cell's scores · weights · (1, the predictors)).
    """

    binning: Binning
    values: tuple[float, ...]
    shares: tuple[float, ...]
    scores: tuple[float, ...]
    predictors: tuple[Slope, ...]
    site_ridges: tuple[float, ...] = ()

    @property
    def shape(self) -> tuple[int, int]:
        """That of its weights."""
        return len(self.scores) // len(self.shares), 1 + len(self.predictors)

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]


@dataclass(frozen=True, eq=False)
class Impute(Message):
    outcomes: tuple[Predictor, ...]
    drawn: tuple[float, ...]
    centre: tuple[float, ...]
    models: tuple[ColumnModel, ...] = ()
