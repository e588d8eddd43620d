"""What the sites agree their columns mean."""

from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property

from arguendo_core.data.study import StudySchema


class Kind(StrEnum):
    NUMBER = "number"
    DATE = "date"  # held as `Numbers`: days since 1970-01-01
    CATEGORY = "category"


@dataclass(frozen=True)
class Column:
    """`spellings` are how to write the categories that a model's rules name, and no others."""

    name: str
    kind: Kind
    spellings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Schema:
    """The columns that rules may test, sorted by name, and the classes, sorted.

    For `nested` rows the columns are the flattened ones, and `sorts` gives each sort's parent.
    `study` travels with a model so that new rows are read as the training rows were.
    """

    target: str
    classes: tuple[str, ...]
    columns: tuple[Column, ...]
    nested: bool = False
    sorts: dict[str, str] = field(default_factory=dict)
    study: StudySchema = field(default_factory=StudySchema)

    @cached_property
    def by_name(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}
