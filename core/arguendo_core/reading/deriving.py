"""A study's criteria and derived columns, worked out on one table."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
import pyarrow as pa

from arguendo_core.bits import Mask
from arguendo_core.data import headings
from arguendo_core.data.derivations import Derived
from arguendo_core.data.expression import Expression
from arguendo_core.data.schema import Kind
from arguendo_core.data.table import Categories, Cells, Numbers, Table
from arguendo_core.errors import DataError
from arguendo_core.reading import meaning, outcomes
from arguendo_core.reading.field import Context, Field
from arguendo_core.reading.grid import Floats, Stored
from arguendo_core.reading.lone_field import DAYS
from arguendo_core.reading.texts import Texts

_ENOUGH = 20  # rows among which a value that the study names would be expected


class Deriver:
    """Reads each cell by itself, as what the study schema shows its column to be.

    `find` gives one of the table's own columns. A derived one becomes a `Field` of this `kind`, so
    that it is read as if the table had held it.
    """

    def __init__(self, context: Context, kind: type[Field], find: Callable[[str], Field]) -> None:
        self._context, self._kind, self._find = context, kind, find
        self._study, self._derivations = context.study, context.study.derivations
        self._fields: dict[str, Field] = {}
        self._cells: dict[str, Cells] = {}

    def meets(self, criterion: Expression) -> Mask:
        """A row is out where the criterion is unknown."""
        self._derive_for(criterion.columns)
        return np.asarray(self._on(criterion, "a criterion") == 1)

    def field(self, name: str) -> Field:
        self._derive_for([name])
        return self._fields[name]

    def _derive_for(self, columns: Iterable[str]) -> None:
        needed = self._derivations.behind(columns) - self._fields.keys()
        for name, derived in self._derivations.columns.items():
            if name in needed:
                self._derive(derived)

    def _on(self, expression: Expression, purpose: str) -> Floats:
        """`purpose` says in an error what needed a column."""
        for name in sorted(expression.columns - self._cells.keys()):
            try:
                self._cells[name] = self._read(name)
            except DataError as error:
                public = f"{error.public}. It is read for {purpose}"
                raise DataError(f"{error} It is read for {purpose}.", public) from None
        return expression.on(Table(self._cells, len(self._context.grid.rows)))

    def _derive(self, derived: Derived) -> None:
        name, settings = derived.name, self._study.columns[derived.name]
        values = self._on(derived.expression, f"the derivation of {name!r}")
        if not (settings.type or settings.categories):
            settings = settings.model_copy(update={"type": derived.kind.value})
        self._fields[name] = self._kind(name, _stored(derived, values), settings, self._context)

    def _read(self, name: str) -> Cells:
        column, settings = self._derivations.inputs[name], self._study.column(name)[1].unignored
        field = self._fields.get(name) or self._find(name)
        if name in self._derivations.only_known:
            field = replace(field, settings=settings, in_expression=True)
            _refuse_sentinels(field, field.as_numbers)
            return Categories(-field.blank.astype(np.int32), ("",))
        if column.kind is not Kind.NUMBER:
            settings = settings.model_copy(update={"type": column.kind.value})
        read_as = None if settings.ordered else column
        field = replace(field, settings=settings, column=read_as, in_expression=True)
        if column.kind is Kind.CATEGORY:
            return _categories(field, column.spellings)
        return Numbers(field.dates() if column.kind is Kind.DATE else _numbers(field))


def _stored(derived: Derived, values: Floats) -> Stored:
    if derived.kind is Kind.CATEGORY:
        texts = Texts(pa.array(["", *derived.levels]), np.nan_to_num(values).astype(np.int32))
        return Stored(derived.name, texts.take(np.arange(len(values))))
    if derived.kind is Kind.DATE:
        days = np.where((values >= DAYS[0]) & (values < DAYS[1]), values, np.nan)
        return Stored(derived.name, np.round(days * 86_400e6).astype("datetime64[us]"))
    return Stored(derived.name, values + 0.0)


def _categories(field: Field, tested: tuple[str, ...]) -> Categories:
    cells = field.categories()
    named = field.listed or field.settings.derivation or not tested
    if not (named or {*tested} & {*cells.names}) and (cells.codes >= 0).sum() >= _ENOUGH:
        problem = "has none of the values that the study schema compares it with"
        field.warn(f"it {problem}. If it spells them otherwise, give aliases.", public=problem)
    return cells


def _numbers(field: Field) -> Floats:
    if field.settings.ordered:
        return field.numbers()
    unreadable = not field.alone and np.isinf(field.as_numbers).any()
    if field.stored.unit == "days" or (unreadable and meaning.mostly_dates(field)):
        advice = f'Write type = "date" under {headings.section(field.name)}, or put it in date()'
        raise field.error(f"it holds dates. {advice}.", f"holds dates. {advice}")
    values = np.where(outcomes.check_unit(field), np.nan, field.numbers())
    _refuse_sentinels(field, values)
    return values


def _refuse_sentinels(field: Field, values: Floats) -> None:
    """One site may find a code where another cannot, and the model would know of neither."""
    codes = () if field.alone else meaning.sentinels(field, values[np.isfinite(values)])
    advice = "In the study schema list it under missing, or give the column a range that holds it"
    field.refuse(
        np.isin(values, codes),
        f"this number looks like a code for a missing value. {advice}.",
        f"has a number that looks like a code for a missing value. {advice}",
    )
