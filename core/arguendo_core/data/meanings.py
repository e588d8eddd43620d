"""What a study schema's expressions mean: which parts are numbers, dates, categories or tests."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, TypeAlias

from arguendo_core import text
from arguendo_core.data import durations, headings
from arguendo_core.data.expression import Expression, apply, negated, number
from arguendo_core.data.lowering import TOLERANCE, day, lowered, tolerant
from arguendo_core.data.parsing import LIKE_DATE
from arguendo_core.data.printing import RELATIONS, printed
from arguendo_core.data.schema import Column, Kind
from arguendo_core.data.study import ColumnSettings, StudySchema
from arguendo_core.errors import InputError

# `days` is a difference of dates. What is `open` is taken for a number.
Sort: TypeAlias = Literal["open", "number", "days", "date", "text", "test"]

_TESTS = (*RELATIONS, "in", "known", "and", "or", "not")
_PICKING = ("min", "max", "else", "if")  # their value is one of their arguments
_KEEPING = ("+", "-", "abs", "floor")  # of days, these give days
_DATED = re.compile(r".*\b(dates?|dob|dod)\b.*")
_AGED = re.compile(r".*\bage\b.*")
_MEASURING = ("<", "<=", ">", ">=", "*", "/", "^")  # beside a number, these take only numbers
_PASSES = 3  # what one use shows of a column may settle another's
_NOTHING = ColumnSettings()
_AS_DATE = 'A date needs type = "date" or date(x), or is written as in "2020-03-01"'


class Meanings:
    """A column is what its settings say, or else what the expressions' use of it shows.

    `derived` has each column after those that it reads. Errors are `InputError`s.
    """

    def __init__(
        self, study: StudySchema, derived: Mapping[str, Expression], criteria: Iterable[Expression]
    ) -> None:
        self._settings = defaultdict(lambda: _NOTHING, study.columns)
        self._sorts = defaultdict[str, Sort](lambda: "open")
        self._sorts.update({name: _declared(own) for name, own in study.columns.items()})
        self._valued: set[str] = set()
        self._levels = defaultdict[str, set[str]](set)  # the keys that tests name
        self.given: dict[str, list[str]] = {}  # all that a derived category can be
        self._meant: dict[str, dict[str, str]] = {}
        trees = [*derived.items(), *(("", tree) for tree in criteria)]
        for node in (node for _, tree in trees for node in tree.nodes()):
            if node.op in _MEASURING and any(arg.op == "number" for arg in node.args):
                self._expect(node.args, "number")
        for name, tree in trees * _PASSES:
            own = self._settings[name]
            if own.type == "date":
                self._expect([tree], "date")
            for node in tree.nodes():
                self._infer(node)
            if unit := self._unit(name):
                self._timed(tree)
            if name and _declared(own) != "text":
                sort = self.sort(tree)
                converted = sort == "days" and unit not in (None, "days")
                self._sorts[name] = "number" if converted or sort == "open" else sort

    def _unit(self, name: str) -> str | None:
        return durations.stated(name, self._settings[name].unignored)

    def _is_length(self, name: str) -> bool:
        """Whether its name or its unit says that it holds lengths of time, and so no dates."""
        return bool(self._unit(name) or _AGED.fullmatch(headings.words(name)))

    def _infer(self, node: Expression) -> None:
        alike = _picked(node) if node.op in _PICKING else node.args
        sorts = {*map(self.sort, alike)}
        if node.op in ("date", "age") or (
            node.op in (*RELATIONS, "in", *_PICKING) and "date" in sorts
        ):
            self._expect(alike, "date")
        elif node.op in ("==", "!=", "in") and "text" in sorts:
            self._expect(alike, "text")
        elif node.op in ("-", *RELATIONS):
            named = any(_DATED.fullmatch(headings.words(arg.name)) for arg in alike)
            if "date" in sorts or (named and sorts == {"open"}):
                self._expect([arg for arg in alike if not self._is_length(arg.name)], "date")

    def _timed(self, node: Expression) -> None:
        """A length of time that is the difference of two other columns is one of dates."""
        if node.op == "-" and {*map(self.sort, node.args)} == {"open"}:
            if not any(map(self._is_length, node.columns)):
                self._expect(node.args, "date")
        else:
            for arg in _picked(node) if node.op in _PICKING else node.args:
                self._timed(arg)

    def _expect(self, nodes: Iterable[Expression], sort: Sort) -> None:
        for node in nodes:
            if node.op in _PICKING:
                self._expect(_picked(node), sort)
            elif node.op == "column" and self.sort(node) == "open":
                self._sorts[node.name] = sort

    def sort(self, node: Expression) -> Sort:
        if node.op == "column":
            return self._sorts[node.name]
        if node.op in _TESTS:
            return "test"
        if node.op in ("text", "date"):
            return "text" if node.op == "text" and day(node.level) is None else "date"
        if node.op not in (*_PICKING, *_KEEPING, "missing"):
            return "number"
        sorts = [*map(self.sort, _picked(node))]
        if node.op in _KEEPING:
            if "date" in sorts:
                return "days" if sorts == ["date", "date"] else "date"
            return "days" if "days" in sorts else "number"
        ranked: list[Sort] = ["text", "date", "days", "number", "test"]
        return next((sort for sort in ranked if sort in sorts), "open")

    def is_open(self, name: str) -> bool:
        """Whether nothing has shown what the column is. It holds once all has been lowered."""
        return self._sorts[name] == "open" and name not in self._valued

    def column(self, name: str) -> Column:
        """How to read it. Its `spellings` let a site write yes and no in its own way."""
        sort = "number" if self._settings[name].ordered else self._sorts[name]
        kind = {"text": Kind.CATEGORY, "date": Kind.DATE}.get(sort, Kind.NUMBER)
        spellings = tuple(sorted(self._levels[name]))
        return Column(name, Kind.CATEGORY if self.is_open(name) else kind, spellings)

    def test(self, node: Expression) -> Expression:
        if self.sort(node) != "test":
            raise InputError(f"{printed(node)} is not true or false. Compare it, as in x == 1")
        return self.value(node)

    def value(self, node: Expression) -> Expression:
        """A number, a date or a test, lowered."""
        op, args = node.op, node.args
        if op in RELATIONS:
            return self._compared(op, *args)
        if op == "in":
            if args[0].op != "column":
                raise InputError(f"before `in` stands a column, and not {printed(args[0])}")
            tests = [self._compared("==", args[0], member) for member in args[1:]]
            return apply("or", *tests) if tests[1:] else tests[0]
        if op in ("and", "or", "not"):
            return lowered(op, *map(self.test, args))
        if op in ("column", "text") and self.sort(node) == "text":
            raise InputError(
                f"{printed(node)} is a category, so it can only be compared with its values, as "
                f'in sex == "female". {_AS_DATE}'
            )
        if op == "text":
            return number(day(node.level) or 0)
        if op in ("column", "known", "number"):
            self._valued |= {node.name} if op == "column" else set()
            return node
        self._check_dates(op, _picked(node), node)
        if op == "if":
            parts = (
                self.test(a) if _is_test(node, at) else self.value(a) for at, a in enumerate(args)
            )
            return apply(op, *parts)
        if op == "age" and any(inner.op == op for arg in args for inner in arg.nodes()):
            raise InputError("one age() stands in another. Derive it as a column of its own")
        values = self._sides(args) if op == "-" else [*map(self.value, args)]
        if op == "floor":
            return apply(op, apply("+", *values, TOLERANCE))
        return apply("floor", *values) if op == "date" else lowered(op, *values)

    def _sides(self, args: Sequence[Expression]) -> list[Expression]:
        """Lowered. Beside date(x) or a quoted date, which are whole days, no time of day counts."""
        values = [*map(self.value, args)]
        if {*map(self.sort, args)} != {"date"} or not {"date", "text"} & {a.op for a in args}:
            return values
        return [x if x.op in ("floor", "number") else apply("floor", x) for x in values]

    def _check_dates(self, op: str, args: Sequence[Expression], whole: Expression) -> None:
        dated = [self.sort(arg) == "date" for arg in args if arg.op != "missing"]
        if op in ("date", "age"):
            fits = all(dated)
        elif op in (*RELATIONS, *_PICKING):
            fits = all(dated) or not any(dated)
        else:
            fits = not any(dated) or (dated[0] if op == "-" else op == "+" and sum(dated) == 1)
        if not fits:
            raise InputError(
                f"{printed(whole)} mixes up dates and numbers. Dates can be compared, subtracted "
                f"from each other, and moved by days. {_AS_DATE}"
            )

    def _compared(self, op: str, left: Expression, right: Expression) -> Expression:
        for own, other in (left, right), (right, left):
            if other.op == "missing" or (other.op == "text" and not text.key(other.level)):
                raise InputError(
                    "nothing equals a missing value. Write x is missing, or x is known"
                )
            miswritten = self.sort(other) == "text" and re.match(LIKE_DATE, other.level)
            if miswritten and _declared(self._settings[own.name]) != "text":
                raise InputError(
                    f'{printed(other)} is no date as in "2020-03-01". If it is a category, give '
                    f'{printed(own)} type = "category"'
                )
            if own.op == "column" and self.sort(own) == "text" and _is_literal(other):
                key = self.category(own.name, _literal(other))
                if self._settings[own.name].ordered:
                    place = number([*self._categories(own.name)].index(key) + 1)
                    return lowered(op, *((own, place) if own is left else (place, own)))
                if op not in ("==", "!="):
                    raise InputError(f"to compare {own.name!r} by {op}, give it ordered categories")
                self._levels[own.name].add(key)
                test = Expression("is", name=own.name, level=key)
                return test if op == "==" else negated(test)
            if other.op == "text" and self.sort(other) == "text" and own.op != "text":
                raise InputError(
                    f"{printed(other)} is text, and {printed(own)} is no column of categories. To "
                    f"compare by order, give it ordered categories. {_AS_DATE}"
                )
            binary = op in ("==", "!=") and other.op == "number" and other.value in (0, 1)
            if binary and own.op == "column" and self.sort(own) == "open":
                self._levels[own.name] = {"0", "1"}
        sides = self._sides((left, right))
        self._check_dates(op, (left, right), apply(op, left, right))
        worked_out = any(side.args or side.name in self.given for side in (left, right))
        return (tolerant if worked_out and self.sort(left) != "date" else lowered)(op, *sides)

    def _key(self, name: str, value: str) -> str:
        """As a cell that is a code is held."""
        zeros = r"\.?0+$" if self._settings[name].numeric_codes else r"\.0$"
        key = text.key(value)
        return re.sub(zeros, "", key) if re.fullmatch(r"-?\d+\.\d+", key) else key

    def _categories(self, name: str) -> dict[str, str]:
        """The key that each known spelling's key stands for. Those that are listed come first."""
        if name not in self._meant:
            settings = self._settings[name]
            held = settings.categories or self.given.get(name, ())
            pairs = [(own, own) for own in (*held, *settings.aliases)]
            pairs += [(other, own) for own, others in settings.aliases.items() for other in others]
            self._meant[name] = {self._key(name, a): self._key(name, b) for a, b in pairs}
        return self._meant[name]

    def category(self, name: str, value: str) -> str:
        """The key of the category that a value stands for, if the column can hold it."""
        key, held = self._key(name, value), self._settings[name].categories or self.given.get(name)
        if meant := self._categories(name).get(key, "" if held else key):
            return meant
        listed = f": {text.listed(map(repr, held))}" if held else ""
        raise InputError(f"{value!r} is none of the categories of {name!r}{listed}")

    def check_convertible(self, tree: Expression, unit: str) -> None:
        """In min(end - start, 5), the 5 could be days or could be in the column's unit."""
        for node in (n for n in tree.nodes() if n.op in _PICKING and self.sort(n) == "days"):
            for arg in _picked(node):
                if self.sort(arg) != "days" and arg not in (number(0), Expression("missing")):
                    raise InputError(
                        f"{printed(arg)} could be in days or in {unit}. Derive the difference of "
                        "the dates as a column of its own, with a unit, and use that here"
                    )

    def choice(self, node: Expression, levels: list[str]) -> Expression:
        """A category, as its place in `levels`, which gain those that it can be."""
        if node.op == "missing":
            return lowered(node.op)
        if _is_literal(node) and text.key(level := _literal(node)):
            if text.key(level) not in map(text.key, levels):
                levels.append(level)
            return number([*map(text.key, levels)].index(text.key(level)) + 1)
        if node.op in ("if", "else"):
            parts = (
                self.test(arg) if _is_test(node, at) else self.choice(arg, levels)
                for at, arg in enumerate(node.args)
            )
            return apply(node.op, *parts)
        raise InputError(
            f"{printed(node)} stands where a category is needed. Give each in quotes, as in "
            '"high" if x > 5 else "low"'
        )


def _declared(settings: ColumnSettings) -> Sort:
    worded = any(not re.fullmatch(r"[-+\d.,e]+", name) for name in settings.aliases)
    if settings.type in ("number", "date"):
        return "date" if settings.type == "date" else "number"
    if settings.type == "category" or settings.categories or worded:
        return "text"
    return "number" if settings.unit or settings.range else "open"


def _is_test(node: Expression, place: int) -> bool:
    return node.op == "if" and place % 2 == 0 and place < len(node.args) - 1


def _picked(node: Expression) -> list[Expression]:
    """The arguments but for the tests of its cases."""
    return [arg for place, arg in enumerate(node.args) if not _is_test(node, place)]


def _is_literal(node: Expression) -> bool:
    return node.op in ("text", "number")


def _literal(node: Expression) -> str:
    return node.level if node.op == "text" else text.number(node.value)
