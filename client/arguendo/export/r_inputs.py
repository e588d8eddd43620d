"""R code that goes before a model's equation: it reads raw columns, and derives the others."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from arguendo.export.derived import definitions, inputs_of
from arguendo.export.inputs import Input
from arguendo.models.equation import Writer, exact, string
from arguendo_core.data.expression import Expression
from arguendo_core.data.lowering import lowered
from arguendo_core.data.schema import Kind
from arguendo_core.model.model import RuleModel
from arguendo_core.reading.vocabulary import MISSING, PLACEHOLDERS
from arguendo_core.rules import wording


def _vector(parts: Iterable[str]) -> str:
    return f"c({', '.join(parts)})"


def _call(function: str, cell: str, *vectors: Sequence[str]) -> str:
    """Empty vectors come last, and are left to their defaults."""
    return f"{function}({', '.join([cell, *map(_vector, filter(None, vectors))])})"


def _words(words: Iterable[str]) -> str:
    return _vector(map(json.dumps, sorted(words)))


# `.cell` makes a word missing if it stands in `from` beyond the end of `to`.
# Each is given only if a line calls it. An unreadable number or date stops R, as it does `predict`.
_FUNCTIONS = {
    ".cell": "function(x, from = NULL, to = character()) { "
    'x <- if (is.numeric(x)) sprintf("%.15g", x) else gsub("[[:space:]]+", " ", x); '
    f"x <- tolower(trimws(x)); at <- match(x, c(from, {_words(MISSING)})); "
    "ifelse(is.na(at), x, to[at]) }",
    ".number": "function(x, codes = NULL) { "
    f"x[x %in% {_words(PLACEHOLDERS)}] <- NA; number <- as.numeric(x); "
    "stopifnot(is.finite(number) | is.na(x)); replace(number, number %in% codes, NA) }",
    ".date": 'function(x, order = "\\\\0") { '
    f"x[x %in% {_words(PLACEHOLDERS)}] <- NA; "
    'x <- chartr("/t", "- ", sub("^(..)[-/.](..)[-/.](....)", order, sub("z$", "", x))); '
    'whole <- paste0(x, substring("0000-00-00 00:00:00", nchar(x) + 1)); '
    'days <- as.numeric(as.POSIXct(whole, "UTC", format = "%Y-%m-%d %H:%M:%OS")) / 86400; '
    'stopifnot(is.na(x) | !is.na(days) & grepl("^[0-9]{4}-..-..( [0-9:.]+)?$", x)); .Date(days) }',
    ".finite": "function(x) replace(x, !is.finite(x), NA)",
    ".power": "function(x, y) ifelse(is.finite(x^y) & !is.na(x + y), x^y, NA)",
    ".coalesce": "function(x, y) ifelse(is.na(x) | logical(length(y)), y, x)",
    ".cases": "function(...) { parts <- cbind(...); x <- parts[, ncol(parts)]; "
    "for (at in seq(ncol(parts) - 2, 1, -2)) "
    "x <- ifelse(parts[, at] == 1, parts[, at + 1], ifelse(parts[, at] == 0, x, NA)); x }",
}
_CALLS = {"^": ".power", "else": ".coalesce", "if": ".cases"}
_YEAR_FIRST = {"dmy": r"\3-\2-\1", "mdy": r"\3-\1-\2"}


class Line(NamedTuple):
    """An assignment to `name`. Its `kind` is `function`, `input` or `derived`."""

    kind: str
    name: str
    code: str


def preparation(model: RuleModel) -> list[Line]:
    """What to run among the raw columns, in order. Nothing, if no term needs a derived one."""
    if not definitions(model):
        return []
    inputs = inputs_of(model)
    writer = _Preparing(model, inputs)
    lines = [Line("derived" if s.derivation else "input", s.name, writer.value(s)) for s in inputs]
    functions = (
        Line("function", name, code)
        for name, code in _FUNCTIONS.items()
        if any(f"{name}(" in line.code for line in lines)
    )
    return [
        Line(kind, name, f"{name if kind == 'function' else Writer.name(name)} <- {code}")
        for kind, name, code in (*functions, *lines)
    ]


class _Preparing(Writer):
    """Gives each column the form that the equation takes, with NA wherever `predict` has a gap."""

    def __init__(self, model: RuleModel, inputs: Sequence[Input]) -> None:
        study = model.schema.study
        settings = {source.name: study.column(source.header)[1] for source in inputs}
        columns = tuple(source.column for source in inputs)
        study = study.model_copy(update={"columns": settings})
        super().__init__(replace(model.schema, columns=columns, study=study))

    def expression(self, node: Expression) -> str:
        if node == lowered("missing"):
            return "NA"
        if node.op in _CALLS:
            return f"{_CALLS[node.op]}({', '.join(map(self.expression, node.args))})"
        code = super().expression(node)
        if node.op in ("+", "-", "*", "/"):
            return f".finite{code}"
        return f".finite({code})" if node.op in ("log", "exp") else code

    def value(self, source: Input) -> str:
        if source.derivation is None:
            return self._read(source)
        code = self.expression(source.derivation)
        if not source.coded:
            return f".Date({code})" if source.column.kind is Kind.DATE else code
        meanings = [*(self._spelled(source, key) for key in source.cases.values()), "NA", "NA"]
        other = "NA" if source.ordered else string(source.other)
        values = _vector([*map(exact, source.cases), "NA", "NaN"])
        return f"{_vector([*meanings, other])}[match({code}, {values}, {len(meanings) + 1})]"

    def _spelled(self, source: Input, key: str) -> str:
        if labels := wording.ordered_categories(source.column, self._schema):
            return string(labels[int(key) - 1])
        return string(wording.spelling(key, source.column))

    def _read(self, source: Input) -> str:
        cell = self.name(source.header)
        for letter, small in source.foldings():
            if letter == letter.lower():  # which `tolower` would leave
                cell = f"gsub({string(letter)}, {string(small)}, {cell})"
        meanings = {key: key for key in sorted(source.categories.difference(source.missing))}
        meanings |= source.aliases
        spelled = {own: self._spelled(source, key) for own, key in meanings.items()}
        changed = {own: new for own, new in spelled.items() if new != string(own) or own in MISSING}
        usual = MISSING if source.coded else MISSING | PLACEHOLDERS
        words = [*changed, *(word for word in source.missing if word not in usual)]
        cell = _call(".cell", cell, [*map(string, words)], [*changed.values()])
        if source.coded:
            return cell
        if source.column.kind is Kind.DATE:
            order = _YEAR_FIRST.get(source.date_order or "")
            return _call(".date", cell, [string(order)] if order else [])
        return _call(".number", cell, [*map(exact, source.codes)])
