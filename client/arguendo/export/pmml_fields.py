"""PMML fields that read a row's cells and test them."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from xml.etree.ElementTree import Element

from arguendo.export.inputs import Input, free_name, last_moment
from arguendo_core import text
from arguendo_core.data.conditions import Condition, Values
from arguendo_core.data.derivations import Derivations
from arguendo_core.data.schema import Kind, Schema
from arguendo_core.reading.vocabulary import BOOLEANS
from arguendo_core.rules.wording import describe_condition

_USUAL_SPELLINGS = (str.lower, str.upper, str.title, lambda word: word.replace("nan", "NaN"))
# pypmml loses part of a constant that holds ], < or &, so no pattern has a character class.
_BLANKS = r"(?:\s|\p{Z})+"
_MARK = r"(?:-|/|\.)"
_TIME = r"(?: |t)(\d\d):(\d\d)(?::(\d\d(?:\.\d+)?))?(?:z|\+00:?0*)?"
_MOMENT = rf"^(\d{{4}}){_MARK}?(\d\d){_MARK}?(\d\d)(?:{_TIME})?$"


def node(tag: str, *children: Element, **attributes: str) -> Element:
    element = Element(tag, attributes)
    element.extend(children)
    return element


def constant(value: str | float) -> Element:
    element = node("Constant", dataType="string" if isinstance(value, str) else "double")
    element.text = value if isinstance(value, str) else text.number(value)
    return element


def apply(function: str, *arguments: Element | str | float, **attributes: str) -> Element:
    parts = (a if isinstance(a, Element) else constant(a) for a in arguments)
    return node("Apply", *parts, function=function, **attributes)


def every(tests: list[Element]) -> Element:
    return tests[0] if len(tests) == 1 else apply("and", *tests)


def _needs_text(source: Input, derivations: Derivations) -> bool:
    """A column of numbers stays one for the scorer, though words for yes and no are lost by it.

    One that a derivation takes for 1 and 0 may have held those words all along.
    """
    aliased = set(source.aliases)
    if derivations.name(source.header) not in derivations.inputs:
        aliased -= {word for pair in BOOLEANS for word in pair}
    plain = source.column.kind is Kind.NUMBER and not source.ordered
    return not plain or bool(aliased or source.decimal_comma)


class Fields:
    """The derived fields of a model, under names that no column of the user's has."""

    def __init__(self, schema: Schema, inputs: Sequence[Input]) -> None:
        raw = [source for source in inputs if not source.derivation]
        self.derived: list[Element] = []
        self.headers = {source.header: source for source in raw}
        self.target = free_name(schema.target, self.headers)  # a derivation may read that column
        self._schema = replace(schema, columns=tuple(source.column for source in inputs))
        self._taken = {self.target, *schema.by_name, *self.headers}
        self._texts = {
            source.header for source in raw if _needs_text(source, schema.study.derivations)
        }
        self._tests: dict[Condition, str] = {}
        self._sources = {source.name: source for source in inputs}
        self._cells = {source.name: self._read(source) for source in raw}
        self.answered: list[Element] = []  # a field that is 1, or missing where there is no answer
        self.require([self._is_known(source) for source in raw if source.closed])

    def dictionary(self) -> Iterator[Element]:
        """No category is listed, since a scorer would then call an unseen one invalid."""
        for name, source in self.headers.items():
            if name in self._texts:
                yield node("DataField", name=name, optype="categorical", dataType="string")
                continue
            words = {spell(word) for word in source.missing for spell in _USUAL_SPELLINGS}
            missing = (node("Value", value=word, property="missing") for word in sorted(words))
            yield node("DataField", *missing, name=name, optype="continuous", dataType="double")

    def define(self, source: Input, value: Element) -> None:
        """Give a derived column its cell, from the value of its derivation. A date is its days."""
        cell = self.add(f"{source.name} (derived)", value)
        if source.coded:
            bins = (_bin(text.number(v), meant) for v, meant in source.cases.items())
            data_type = "double" if source.ordered else "string"
            cases = node("Discretize", *bins, field=cell.attrib["field"], dataType=data_type)
            found = self.add(f"{source.name} (case)", cases, data_type)
            # pypmml heeds no defaultValue here.
            meant = apply("if", apply("isNotMissing", found), found, source.other)
            cell = self._derive(f"{source.name} (value)", cell, meant, data_type)
        self._cells[source.name] = [cell]

    def require(self, tests: list[Element]) -> None:
        """Give no answer for a row that fails one of these."""
        if tests:
            self.answered.append(self.add("has an answer", apply("if", every(tests), 1)))

    def _is_known(self, source: Input) -> Element:
        (cell,) = self._cells[source.column.name]
        if source.column.kind is Kind.NUMBER:
            known = apply("isIn", cell, 0, 1, *source.codes)
        else:
            known = _among(cell, source.spellings(source.closed))
        flag = apply("if", apply("isMissing", cell), 1, apply("if", known, 1, 0))
        return apply("equal", flag, 1)

    def free_name(self, name: str) -> str:
        self._taken.add(name := free_name(name, self._taken))
        return name

    def add(self, name: str, expression: Element, data_type: str = "double") -> Element:
        """A reference to a new field."""
        name = self.free_name(name)
        optype = "continuous" if data_type == "double" else "categorical"
        self.derived.append(
            node("DerivedField", expression, name=name, optype=optype, dataType=data_type)
        )
        return node("FieldRef", field=name)

    def _derive(
        self, name: str, cell: Element, value: Element, data_type: str = "string"
    ) -> Element:
        """A field that is missing where the cell is: a text function may refuse that."""
        return self.add(name, apply("if", apply("isNotMissing", cell), value), data_type)

    def _read(self, source: Input) -> list[Element]:
        """One field, or a date's day and time, since a double cannot hold both exactly."""
        name, kind = source.column.name, source.column.kind
        if source.header not in self._texts:
            return [node("FieldRef", field=source.header)]
        cell = self._key(source)
        pattern = "^(?:" + "|".join(map(_escaped, source.missing)) + ")$"
        known = apply("if", apply("not", apply("matches", cell, pattern)), cell)
        cell = self._derive(f"{name} (value)", cell, known)
        if kind is Kind.CATEGORY:
            return [cell]
        written = cell
        if source.ordered:  # no scorer takes this for a number
            cell = self._derive(f"{name} (unlisted)", written, constant("unlisted"))
        for count, (meant, spellings) in enumerate(source.meanings().items(), 1):
            renamed = apply("if", _among(written, spellings), meant, cell)
            cell = self._derive(f"{name} (alias {count})", cell, renamed)
        if kind is Kind.NUMBER:
            digits = cell
            if source.decimal_comma:
                digits = apply("replace", cell, r"(\d)\.(?=\d{3}(?:\.|,|$))", "$1")
                digits = apply("replace", digits, ",", ".")
            return [self._derive(f"{name} (number)", cell, digits, "double")]
        moment = cell
        if source.date_order:
            order = "$3-$2-$1" if source.date_order == "dmy" else "$3-$1-$2"
            moment = apply("replace", cell, rf"^(\d\d){_MARK}(\d\d){_MARK}(\d{{4}})", order)
        day = apply("replace", moment, _MOMENT, "$1$2$3")
        time = apply("replace", moment, _MOMENT, "0$4$5$6")
        time = apply("replace", time, r"^0(\d{4})$", r"$1\00")  # no seconds were given
        return [
            self._derive(f"{name} (day)", cell, day, "double"),
            self._derive(f"{name} (time)", cell, time, "double"),
        ]

    def _key(self, source: Input) -> Element:
        """As `text.key`."""
        name = source.column.name
        raw = node("FieldRef", field=source.header)
        cell = apply("lowercase", apply("trimBlanks", apply("replace", raw, _BLANKS, " ")))
        small = [(old, new) for old, new in source.foldings() if old == old.lower()]
        for count, (old, new) in enumerate(small + source.compositions(), 1):
            cell = apply("replace", cell, _escaped(old), new)
            if count % 20 == 0:  # a parser limits how deep elements nest
                cell = self._derive(f"{name} (text {count})", raw, cell)
        if source.numerals:
            mark = r"(?:\.|,)" if source.decimal_comma else r"\."
            wholes = "|".join(_escaped(word) for word in source.numerals if "." not in word)
            parts = "|".join(_escaped(word) for word in source.numerals if "." in word)
            cell = apply("replace", cell, rf"^(-?\d+){mark}(\d+)$", "$1.$2")
            cell = apply("replace", cell, rf"^({wholes or 'x^'})\.0+$", "$1")
            cell = apply("replace", cell, rf"^({parts or 'x^'})0+$", "$1")
        return self._derive(f"{name} (text)", raw, cell)

    def value(self, column: str) -> list[Element]:
        """A number's field, or a raw date's two: `yyyymmdd` and `hhmmss.f`."""
        return self._cells[column]

    def test(self, condition: Condition) -> str:
        """The name of a field that is 1 where the condition holds, 0 elsewhere, never missing."""
        if condition not in self._tests:
            source = self._sources[condition.column]
            cell, *clock = self._cells[condition.column]
            if condition.no_value or condition.any_value:
                known = constant(condition.any_value)
            else:
                known = apply("if", _passes(condition, source, cell, clock), 1, 0)
            if source.codes:
                known = apply("if", apply("isIn", cell, *source.codes), condition.missing, known)
            flag = apply("if", apply("isMissing", cell), condition.missing, known)
            name = describe_condition(condition, self._schema)
            self._tests[condition] = self.add(name, flag).attrib["field"]
        return self._tests[condition]


def _bin(value: str, meant: str) -> Element:
    point = node("Interval", closure="closedClosed", leftMargin=value, rightMargin=value)
    return node("DiscretizeBin", point, binValue=meant)


def _escaped(word: str) -> str:
    return re.sub(r"[^a-z0-9]", lambda match: rf"\x{{{ord(match[0]):x}}}", word)


def _among(cell: Element, words: list[str]) -> Element:
    """Users' text goes in attributes, where pypmml reads any character."""
    flags = (node("NormDiscrete", field=cell.attrib["field"], value=word) for word in words)
    return apply("greaterThan", apply("sum", 0, *flags), 0)


def _passes(condition: Condition, source: Input, cell: Element, clock: list[Element]) -> Element:
    if isinstance(condition, Values):
        named = _among(cell, source.spellings(condition.values))
        return apply("not", named) if condition.negated else named
    tests = []
    if math.isfinite(condition.low):
        tests.append(_compared("greaterThan", condition.low, cell, clock))
    if math.isfinite(condition.high):
        tests.append(_compared("lessOrEqual", condition.high, cell, clock))
    return every(tests)


def _compared(function: str, bound: float, cell: Element, clock: list[Element]) -> Element:
    if not clock:
        return apply(function, cell, bound)
    day, time = map(float, re.sub("[-:]", "", last_moment(bound)).split())
    same_day = apply("equal", cell, day)
    return apply("if", same_day, apply(function, clock[0], time), apply(function, cell, day))
