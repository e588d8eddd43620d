"""The study schema: optional settings that make every site read its table the same way."""

from __future__ import annotations

import re
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, cast, get_args

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    FiniteFloat,
    PlainSerializer,
    PlainValidator,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from arguendo_core import text
from arguendo_core.data.expression import Expression, column
from arguendo_core.data.parsing import parse
from arguendo_core.data.printing import check_printable
from arguendo_core.errors import InputError

if TYPE_CHECKING:
    from arguendo_core.data.derivations import Derivations

MAX_CRITERIA = 32
MAX_LABEL, MAX_UNIT = 80, 24

Format = Literal["csv", "excel", "parquet", "jsonl", "stata", "sas", "spss", "arff"]
DateOrder = Literal["dmy", "mdy"]

# libpq would take a part of such a password for a host, a port or a name, which messages show.
_SPLIT_PASSWORD = re.compile(
    r"postgres\w*://([^/]*@[^/]*@|[^/]*:[^/]*/[^?]*@|[^/]*password=[^/]*@)"
)


def _written(content: object, info: ValidationInfo) -> Expression:
    """Text is parsed only where its author gave it. JSON, which travels, holds trees."""
    match content:
        case str() if info.mode == "python":
            try:
                content = parse(content)
            except InputError as error:
                raise ValueError(str(error)) from None
        case ["column", str(name)]:
            content = column(name)
        case list() | Expression():
            pass
        case _:
            raise ValueError('give an expression in quotes, as in "age >= 18"')
    tree = Expression.loaded(content, written=True)
    check_printable(tree)
    if not tree.columns:
        raise ValueError("it uses no column")
    return tree


def _dumped(tree: Expression) -> Any:
    return ["column", tree.name] if tree.op == "column" else tree.dumped()


Written = Annotated[Expression, PlainValidator(_written), PlainSerializer(_dumped)]


class ExpressionError(InputError):
    """A criterion or a derivation that does not fit the rest of its schema, at these `keys`."""

    def __init__(self, keys: tuple[str | int, ...], problem: str) -> None:
        super().__init__(f"{'.'.join(map(str, keys))}: {problem}")
        self.keys, self.problem = keys, problem


class _Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)


class Layout(_Settings):
    """How a table was saved. Each setting is needed only where the file itself is ambiguous."""

    format: Format | None = None
    encoding: str | None = None
    delimiter: str | None = Field(None, pattern=r"^[\t -!#-~]$")
    decimal: Literal[".", ","] | None = None
    date_order: DateOrder | None = None
    sheet: str | None = None
    header_row: int | None = Field(None, ge=1)
    skip_rows: tuple[int, ...] | None = None
    column_names: tuple[str, ...] | None = Field(None, min_length=1)

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            "a".encode(name or "utf-8")
        except LookupError:
            raise ValueError('unknown encoding; try "utf-8", "cp1252" or "utf-16"') from None
        return name

    def settings(self) -> dict[str, Any]:
        return self.model_dump(include=set(Layout.model_fields), exclude_none=True)


class Source(Layout):
    """Where one site's table is: a file, or a table or query in a database."""

    path: Path | None = None
    database: str | None = Field(None, repr=False)
    table: str | None = None
    query: str | None = None

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if (self.path is None) == (self.database is None):
            raise ValueError("give either path or database")
        if self.database is None:
            if self.table or self.query:
                raise ValueError("table and query go with database, not with path")
        elif not re.match(r"sqlite:///.|postgres(ql)?://", self.database):
            raise ValueError("database must start with sqlite:/// or postgresql://")
        elif _SPLIT_PASSWORD.match(self.database):
            raise ValueError(
                "in the database's user name, password or name, write @ as %40, / as %2F and % as "
                "%25. The password may stand in PGPASSWORD instead, as it is"
            )
        elif bool(self.table) == bool(self.query):
            raise ValueError("give either table or query with database")
        return self

    def __str__(self) -> str:
        if self.database is None:
            return str(self.path)
        what = f"table {self.table}" if self.table else "the query"
        if self.database.startswith("sqlite"):
            return f"{what} in {self.database.removeprefix('sqlite:///')}"
        # A password may stand before the host or among the parameters, and need not be escaped.
        name = re.fullmatch(r"\w+://[^/?]*/([\w.-]+)(\?[^@]*)?", self.database)
        return f"{what} in PostgreSQL" + (f" database {name[1]}" if name else "")


class ColumnSettings(_Settings):
    """`names` are other headers for the column. `aliases` lists other spellings of a category.

    `categories` are all that the column may hold. If they are `ordered`, the least comes first,
    and the column is held as numbers: each category's place in the list, from 1.
    """

    type: Literal["number", "date", "category", "ignore"] | None = None
    names: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    aliases: dict[str, tuple[str, ...]] = {}
    # The least and greatest plausible number. `merge` measures volumes in it; no cell is checked.
    range: tuple[FiniteFloat, FiniteFloat] | None = None
    categories: tuple[str, ...] = ()
    ordered: bool = False
    # Whether codes that are equal as numbers, such as 345.1 and 345.10, are one category.
    numeric_codes: bool = False
    # What people read in place of its name.
    label: str | None = Field(None, max_length=MAX_LABEL)
    # What the column's numbers count. Durations are converted to it, if it is a `time_unit`.
    unit: str | None = Field(None, max_length=MAX_UNIT)
    # How each site works the column out from others. A file calls it `from`.
    derivation: Written | None = Field(None, validation_alias="from")

    model_config = ConfigDict(coerce_numbers_to_str=True, populate_by_name=True)

    @property
    def unignored(self) -> ColumnSettings:
        """As an expression reads the column, which it may though no model does."""
        return self.model_copy(update={"type": None}) if self.type == "ignore" else self

    @property
    def time_unit(self) -> str | None:
        return self.unit if self.unit in get_args(text.TimeUnit) else None

    @field_validator("label", "unit")
    @classmethod
    def _one_line(cls, words: str | None) -> str | None:
        if words is not None and not ((words := " ".join(words.split())) and words.isprintable()):
            raise ValueError("give some text, with no control characters")
        return words

    @field_validator("unit")
    @classmethod
    def _no_misspelt_time(cls, unit: str | None) -> str | None:
        from arguendo_core.data.durations import resembled

        if unit and (meant := resembled(unit)) and meant != unit:
            raise ValueError(f'write "{meant}", if that unit of time is meant')
        return unit

    @field_validator("range")
    @classmethod
    def _rising(cls, ends: tuple[float, float] | None) -> tuple[float, float] | None:
        if ends and ends[0] >= ends[1]:
            raise ValueError("give the least number first, then a greater one")
        return ends

    @model_validator(mode="after")
    def _categories_are_distinct(self) -> Self:
        _distinct(self.aliases, "category")
        listed = set(map(text.key, self.categories))
        if len(listed - {""}) < len(self.categories):
            raise ValueError("categories has an empty entry, or lists one twice")
        if self.ordered and len(listed) < 2:
            raise ValueError("ordered needs categories, from the least to the greatest")
        if listed and self.type in ("number", "date"):
            raise ValueError(f'categories do not go with type = "{self.type}"')
        if self.unit and (listed or self.type in ("date", "category")):
            raise ValueError("a unit goes with numbers and durations")
        if listed and not listed.issuperset(map(text.key, self.aliases)):
            raise ValueError("aliases names a category that categories does not list")
        if self.derivation and (self.names or self.missing):
            raise ValueError("names and missing do not go with from. Give them to what it reads")
        return self


def _distinct(spellings: dict[str, tuple[str, ...]], noun: str) -> None:
    owners: dict[str, str] = {}
    for name, others in spellings.items():
        for other in (name, *others):
            if owners.setdefault(text.key(other), name) != name:
                raise ValueError(f"{other!r} stands for more than one {noun}")


class StudySchema(_Settings):
    """`read` holds for every table, and an entry of `files` for the file of that name.

    Only the rows that meet every criterion of `where` are in the study.
    """

    __slots__ = ("_derivations",)  # apart from the fields, so that a changed copy works out its own

    version: Literal[1] = 1
    where: tuple[Written, ...] = Field((), max_length=MAX_CRITERIA)
    missing: tuple[str, ...] = ()
    columns: dict[str, ColumnSettings] = {}
    read: Layout = Layout()
    files: dict[str, Layout] = {}

    model_config = ConfigDict(coerce_numbers_to_str=True)

    @model_validator(mode="after")
    def _names_are_distinct(self) -> Self:
        names = {n: (*c.names, *filter(None, [c.label])) for n, c in self.columns.items()}
        _distinct(names, "column")
        return self

    @model_validator(mode="after")
    def _expressions_fit(self) -> Self:
        try:
            _ = self.derivations
        except ExpressionError as error:
            problem: Any = {"type": "value_error", "loc": error.keys, "input": None}
            problem["ctx"] = {"error": ValueError(error.problem)}
            raise ValidationError.from_exception_data("StudySchema", [problem]) from None
        return self

    @property
    def derivations(self) -> Derivations:
        """The criteria and the derived columns, ready to be worked out."""
        if not hasattr(self, "_derivations"):
            from arguendo_core.data.derivations import Derivations

            object.__setattr__(self, "_derivations", Derivations(self))
        return cast("Derivations", object.__getattribute__(self, "_derivations"))

    @property
    def expressions(self) -> dict[tuple[str | int, ...], Expression]:
        """As they were written, by their keys in a file: the criteria, and then the derivations."""
        derived = ((name, own.derivation) for name, own in self.columns.items())
        return {
            **{("where", place): tree for place, tree in enumerate(self.where)},
            **{("columns", name, "from"): tree for name, tree in derived if tree},
        }

    def column(self, header: str) -> tuple[str, ColumnSettings]:
        """The study's name for the column under a header, and its settings."""
        wanted = text.key(header)
        for name, settings in self.columns.items():
            if wanted in map(text.key, (name, *settings.names)):
                return name, settings
        return " ".join(header.split()), ColumnSettings()

    def labels(self, names: Collection[str]) -> dict[str, str]:
        """Of those columns that have one. No label is left to pass for another column's name."""
        if not any(own.label for own in self.columns.values()):
            return {}
        keys = set(map(text.key, names))
        return {
            name: f"{label} ({name})" if text.key(label) in keys - {text.key(name)} else label
            for name in names
            if (label := self.column(name)[1].label)
        }

    def key(self, header: str) -> str:
        """What all the names and spellings of one column have in common."""
        return text.key(self.column(header)[0])

    def is_any(self, header: str, *others: str | None) -> bool:
        """Whether it names the same column as one of the others."""
        return self.key(header) in map(self.key, filter(None, others))

    def for_file(self, path: Path | str) -> Source:
        """How to read a file: its entry in `files`, and `read` for what that leaves open."""
        own = self.files.get(Path(path).name, Layout())
        return Source(path=Path(path), **self.read.settings() | own.settings())

    def without_criteria(self) -> StudySchema:
        return self.model_copy(update={"where": ()})

    def shared(self) -> StudySchema:
        """What travels with a run and its model: what values mean, and nothing about one file."""
        notation = Layout(decimal=self.read.decimal, date_order=self.read.date_order)
        return self.model_copy(update={"read": notation, "files": {}})

    def complete(self, source: Source) -> Source:
        """A site's source, with the study's notation for numbers and dates where it sets none.

        Only the site chooses its sheet and rows: a study that could name the header row could
        have any row sent to it as column names.
        """
        return source.model_copy(update=self.shared().read.settings() | source.settings())

    def over(self, base: StudySchema) -> StudySchema:
        """These settings, and those of `base` for whatever they leave open."""
        columns = dict(self.columns)
        for name, theirs in base.columns.items():
            own_name, own = self.column(name)
            if theirs.derivation and own.derivation not in (None, theirs.derivation):
                raise InputError(
                    f"the study schema derives {name!r} in another way than the model does. Leave "
                    "its `from` out, or derive the columns that it is made from."
                )
            derivation = own.derivation or theirs.derivation
            columns[own_name] = ColumnSettings.model_construct(
                type=own.type or theirs.type,
                names=() if derivation else tuple(dict.fromkeys(own.names + theirs.names)),
                missing=() if derivation else tuple(dict.fromkeys(own.missing + theirs.missing)),
                aliases=own.aliases or theirs.aliases,
                range=own.range or theirs.range,
                label=own.label or theirs.label,
                unit=own.unit or theirs.unit,
                # A model's thresholds are places in its own list.
                categories=theirs.categories or own.categories,
                ordered=theirs.ordered if theirs.categories else own.ordered,
                numeric_codes=own.numeric_codes if own.type else theirs.numeric_codes,
                derivation=derivation,
            )
        missing = tuple(dict.fromkeys(self.missing + base.missing))
        read = Layout(**base.read.settings() | self.read.settings())
        merged = {"columns": columns, "missing": missing, "read": read}
        return self.model_copy(update=merged | {"where": self.where or base.where})
