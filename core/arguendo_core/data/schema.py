"""What the sites agree their columns mean."""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property

from arguendo_core.data import durations
from arguendo_core.data.study import StudySchema
from arguendo_core.errors import InputError


class Kind(StrEnum):
    NUMBER = "number"
    DATE = "date"  # held as `Numbers`: days since 1970-01-01
    CATEGORY = "category"


@dataclass(frozen=True)
class Column:
    """`spellings` are how to write the categories that a model's rules name, and no others.

    `notation` is how the training rows were written, where a cell alone could leave that open: a
    decimal mark, an order of dates, `hours`, or the words for yes and no, as in `true/false`.
    `missing` are the numbers that were found to be codes for a missing value. In a job about a
    model, `closed` are the keys of the only values that it has an answer for, if it has such.
    """

    name: str
    kind: Kind
    spellings: tuple[str, ...] = ()
    notation: str = ""
    missing: tuple[float, ...] = ()
    closed: tuple[str, ...] = ()

    @property
    def pair(self) -> list[str]:
        """Its words for yes and no, if it holds no others."""
        return self.notation.split("/") if "/" in self.notation else []


@dataclass(frozen=True)
class Schema:
    """The columns that rules may test, sorted by name, and the classes, sorted.

    For `nested` rows the columns are the flattened ones, and `sorts` gives each sort's parent.
    `study` travels with a model so that new rows are read as the training rows were. If the schema
    is `trained`, it is a model's, and no column is inferred from the rows at hand. `units` has
    the unit of time of the target and of each column whose settings or name state one.
    """

    target: str
    classes: tuple[str, ...]
    columns: tuple[Column, ...]
    nested: bool = False
    sorts: dict[str, str] = field(default_factory=dict)
    study: StudySchema = field(default_factory=StudySchema)
    trained: bool = field(default=False, compare=False)
    units: dict[str, str] = field(default_factory=dict)

    def time(self, value: float) -> str:
        """A value of the target, as in "365 days"."""
        unit = self.units.get(self.target) or self.study.column(self.target)[1].unit
        return durations.worded(value, unit, self.shown(self.target))

    def shown(self, name: str) -> str:
        """What people read for a column or the target: its label, or else its name."""
        return self.labels.get(name, name)

    def relabelled(self, study: StudySchema) -> "Schema":
        """With the labels and units that another study schema gives, and nothing else of it."""
        columns = dict(self.study.columns)
        for header, given in study.columns.items():
            name, own = self.study.column(header)
            learned = durations.learned_in(self, name) or own.unit
            if given.unit and learned and given.unit != learned:
                raise InputError(
                    f"the study schema has {name!r} in {given.unit}, and the model has it in "
                    f"{learned}. No number is converted, so leave that unit out."
                )
            words = given.model_dump(include={"label", "unit"}, exclude_none=True)
            columns[name] = own.model_copy(update=words)
        return replace(self, study=self.study.model_copy(update={"columns": columns}))

    @cached_property
    def labels(self) -> dict[str, str]:
        return self.study.labels([self.target, *self.by_name, *self.study.columns])

    @cached_property
    def by_name(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}
