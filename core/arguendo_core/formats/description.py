"""description.json: the study's Table 1. A figure is null if it is withheld or undefined."""

from typing import Literal

from pydantic import BaseModel

from arguendo_core import text
from arguendo_core.data.schema import Kind

DESCRIPTION_FILE = "description.json"
# `anova` is Welch's too. `simulated` is Fisher's test of a larger table than two by two.
TestName = Literal["welch", "anova", "wilcoxon", "kruskal", "pearson", "fisher", "simulated"]


class Margins(BaseModel):
    """Under noise: each figure is within so much of the rows' own, 19 times in 20 or more."""

    mean: float
    deviation: float | None = None
    quartiles: tuple[float, float, float]
    # Where noise hides the deviation: the most that it may be.
    most_deviation: float | None = None


class ColumnFigures(BaseModel):
    """Dates are days since 1970. `other` counts the categories that are too rare to name.

    Where finer digits would give a withheld count of gaps away, the mean and the deviation are
    rounded to a `step`. Only a stored file can be `partial`: its sites kept small counts back, so
    its own may be low.
    """

    known: int | None = None
    missing: int | None = None
    levels: dict[str, int | None] = {}
    other: int | None = 0
    mean: float | None = None
    deviation: float | None = None
    step: float | None = None
    quartiles: tuple[float, float, float] | None = None
    margins: Margins | None = None
    partial: bool = False


class Cohort(BaseModel):
    """A set of rows: all of them, those of one class, or those of one site."""

    rows: int | None
    # Under noise: the 95% margin of each of its counts.
    margin: int | None = None
    classes: dict[str, int | None] = {}
    columns: dict[str, ColumnFigures] = {}


class GroupTest(BaseModel):
    name: TestName
    p_value: float


class GroupComparison(BaseModel):
    """One column between the classes. `difference` is standardised: the mean of each pair's.

    It is `partial` if it had to do without some withheld counts or groups.
    """

    difference: float | None = None
    # The difference's 95% margin for the noise, or how far withheld gaps could move it.
    margin: float | None = None
    test: GroupTest | None = None
    rank_test: GroupTest | None = None
    partial: bool = False


class RowFlow(BaseModel):
    """From the rows read to the rows used. The `complete` ones have a value in every column.

    Under noise only those `used` are counted.
    """

    read: int
    unlabelled: int
    used: int
    complete: int | None = None


class Description(BaseModel):
    """Columns, categories and classes are in the study schema's order, and then the others."""

    format: Literal["arguendo-description"] = "arguendo-description"
    version: Literal[1] = 1
    target: str
    noisy: bool = False
    # Under noise: whether the sites' codings and units could be checked.
    checked: bool = False
    kinds: dict[str, Kind]
    # By column that holds only yes and no: its word for yes.
    yes: dict[str, str] = {}
    # By column, and for the target, as far as the study schema gives them.
    labels: dict[str, str] = {}
    units: dict[str, str] = {}
    overall: Cohort
    by_class: dict[str, Cohort]
    by_site: dict[str, Cohort] = {}
    flow: RowFlow
    flow_by_site: dict[str, RowFlow] = {}
    # Sentences on how the sites differ. Unlike the run's warnings, they suggest no fault.
    differences: list[str] = []
    comparisons: dict[str, GroupComparison] = {}
    # Whether the classes are how follow-up ended.
    endings: bool = False
    # Why the comparisons have no tests, if rows are not independent.
    untested: Literal["", "people", "periods"] = ""

    def shown(self, column: str) -> str:
        """Its label or its name, with any unit."""
        return text.heading(self.labels.get(column, column), self.units.get(column))
