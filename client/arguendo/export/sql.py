"""A model as one SELECT that SQLite and PostgreSQL both run.

Each output is a subquery on the row: a chain of steps that each hand one row to the next. SQLite
has no lateral join, so every output repeats the chain.
Users' text appears only in quoted names and strings, and in opening comments that it cannot end.
"""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest

from arguendo.export import sql_scores
from arguendo.export.derived import inputs_of, remarks
from arguendo.export.inputs import Input, last_moment
from arguendo.export.outputs import Outputs
from arguendo.export.risks import risks
from arguendo.export.sql_cells import BLANKS, days, number, reading, string, strings
from arguendo.export.sql_expressions import SqlExpressions
from arguendo.models.scaling import Scaling
from arguendo_core.data.conditions import Condition, Interval, Values
from arguendo_core.data.schema import Kind
from arguendo_core.errors import InputError
from arguendo_core.model.expressions import Term
from arguendo_core.model.formula import DesignColumn
from arguendo_core.model.model import RuleModel
from arguendo_core.rules.rule import Body, Conjunction, Remainder
from arguendo_core.rules.wording import visible

# SQLite refuses an expression deeper than 1,000, and each + or AND in a row is one deeper.
_IN_A_ROW = 100
_SHARES_IN_A_STEP = 40  # each names some tens of values
_MAX_WIDTH = 1_664  # the columns that PostgreSQL lets a step have
_MAX_PROBABILITIES = 50  # the query grows with the square of their number
_EVERY = {"*": "*"}


class _Steps:
    def __init__(self) -> None:
        self.written: list[str] = []
        self.last = ""
        self._width = 0

    def add(self, name: str, columns: Mapping[str, str], tests: Sequence[str] = ()) -> None:
        """A step with these columns, or with none if a test fails. `*` keeps the last step's."""
        self._width = len(columns) + (self._width - 1 if "*" in columns else 0)
        if self._width > _MAX_WIDTH:
            raise InputError(
                f"this model cannot be written as SQL: it needs {self._width:,} values at once for "
                f"each row, and PostgreSQL allows {_MAX_WIDTH:,}. Use --format pmml."
            )
        while any(step.startswith(f"{name} ") for step in self.written):
            name += "_"
        kept = [name for name, value in columns.items() if value == name]
        lines = [", ".join(kept)] if kept else []
        lines += [f"{value} AS {name}" for name, value in columns.items() if value != name]
        select = ",\n      ".join(lines)
        source = f"FROM {self.last} " if self.last else ""
        where = "WHERE " + _all(tests, "\n      ") + " " if tests else ""
        # The OFFSET keeps a planner from copying a step's work into each use of its result.
        self.written.append(
            f"{name} AS (\n    SELECT\n      {select}\n    {source}{where}LIMIT 1 OFFSET 0\n  )"
        )
        self.last = name

    def select(self, value: str) -> str:
        """A subquery for a value that follows from the steps so far."""
        chain = "  WITH " + ", ".join(self.written) + "\n" if self.written else ""
        source = f"\n  FROM {self.last}" if self.last else ""
        return f"(\n{chain}  SELECT {value}{source}\n)"


def to_sql(model: RuleModel, asked: Outputs) -> str:
    inputs = inputs_of(model)
    if asked.probabilities and len(model.schema.classes) > _MAX_PROBABILITIES:
        raise InputError(
            f"SQL can give the probabilities of up to {_MAX_PROBABILITIES} classes, and this model "
            f"has {len(model.schema.classes):,}. Leave out --probabilities, or use --format pmml."
        )
    cells = {s.column.name: _plain_name(s.column.name, n) for n, s in enumerate(inputs, 1)}
    steps = _Steps()
    raw = [source for source in inputs if not source.derivation]
    dates = {source.name for source in raw if source.column.kind is Kind.DATE}
    if raw:
        _read(raw, cells, steps)
    if derived := [source for source in inputs if source.derivation]:
        cells = _derive(derived, cells, dates, model.tested_columns(), steps)
    if needed := sorted(model.needed_columns()):
        steps.add("complete", _EVERY, [f"{cells[name]} IS NOT NULL" for name in needed])
    bodies = [_body(rated.rule.body, cells, dates) for rated in model.rules]
    if asked.times or model.parts:  # any part may leave a row with no answer
        ratios = _ratios(model, cells, dates, steps)
        columns = {"prediction": ratios[0]}
        columns |= risks(model, ratios, asked.times, sql_scores.joined, sql_scores.chance)
    elif not (family := model.family).has_classes:
        (score,) = _scores(model, bodies, cells, dates, steps)
        mean = score if family.link == "identity" else sql_scores.exp(score)
        steps.add("means", (_EVERY if steps.last else {}) | {"mean": mean})
        exposure = cells[family.exposure] if family.exposure else None
        columns = sql_scores.estimate_columns(family, "mean", exposure)
    elif model.weighted:
        scores = _scores(model, bodies, cells, dates, steps)
        columns = sql_scores.class_columns(model, scores, asked)
    else:
        columns = {"prediction": _first_match(model, bodies)}
    outputs = {name: steps.select(value) for name, value in columns.items()}
    comments = remarks(model)
    if asked.scaling:
        outputs |= _reasons(asked.scaling, cells, dates, steps)
        comments += map(visible, asked.scaling.statements())
    prediction = outputs.pop("prediction")
    # After the table's own columns, so that those keep their places.
    others = "".join(f", {value} AS {_quoted(name)}" for name, value in outputs.items())
    query = f"SELECT {prediction} AS prediction, data.*{others}\nFROM data"
    if "\0" in query:
        raise InputError(
            "this model cannot be written as SQL: one of its names holds a NUL character, which a "
            "query cannot. Use arguendo predict."
        )
    return "".join(f"-- {line}\n" for line in comments) + query


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _plain_name(column: str, position: int) -> str:
    """A name that recalls the column, needs no quotes, and is no keyword or other step's name."""
    words = re.findall(r"[a-z][a-z0-9]*", column.lower())
    return f"{'_'.join(words)[:40] or 'column'}_{position}"


def _read(inputs: Sequence[Input], cells: Mapping[str, str], steps: _Steps) -> None:
    """A row with a cell that cannot be read is dropped here, so it predicts NULL."""
    readings = {cells[source.name]: reading(source, cells[source.name]) for source in inputs}
    steps.add("blanks", {name: string(blank) for name, blank in BLANKS.items()})
    for index in range(max(len(r.steps) for r in readings.values())):
        columns = {
            cell: r.steps[index] if index < len(r.steps) else cell for cell, r in readings.items()
        }
        steps.add(f"text{index + 1}", columns)
    tests = [f"({cell} IS NULL OR {r.readable})" for cell, r in readings.items() if r.readable]
    steps.add("cells", {cell: r.value for cell, r in readings.items()}, tests)


def _derive(
    derived: Sequence[Input],
    cells: Mapping[str, str],
    dates: set[str],
    tested: set[str],
    steps: _Steps,
) -> dict[str, str]:
    """Work out the derived cells, and keep only those that the model's terms name."""
    expressions = SqlExpressions(cells, dates)
    values = {**cells} | {source.name: expressions.derive(source).code for source in derived}
    tests = [f"{expressions.value(t)} = 1" for source in derived if (t := source.answered())]
    for step in expressions.steps:
        steps.add(f"derivation{len(steps.written)}", _EVERY | step)
    kept = {name: cell for name, cell in cells.items() if name in tested}
    steps.add("derived", {cell: values[name] for name, cell in kept.items()}, tests)
    return kept


def _first_match(model: RuleModel, bodies: Sequence[str]) -> str:
    if not bodies:
        return string(model.default)
    branches = "".join(
        f"    WHEN {bodies[p]} THEN {string(model.rules[p].rule.label)} /* rule {p + 1} */\n"
        for p in model.by_priority()
    )
    return f"CASE\n{branches}    ELSE {string(model.default)}\n  END"


def _scores(
    model: RuleModel,
    bodies: Sequence[str],
    cells: Mapping[str, str],
    dates: set[str],
    steps: _Steps,
    carried: Sequence[str] = (),
) -> list[str]:
    """Terms are added as doubles, one by one in order, so that near ties fall alike."""
    kept = {name: name for name in (*cells.values(), *carried)}
    values = {
        t.column: cells[t.column] + ("_days" if t.column in dates else "") for t in model.linear
    }
    if counted := {values[name]: days(cells[name]) for name in values if name in dates}:
        steps.add("days", kept | counted)
        kept |= {name: name for name in counted}

    terms: list[tuple[str, str, list[str]]] = []  # a name, its value, and what each class gets
    for at, (body, rated) in enumerate(zip(bodies, model.rules, strict=True), 1):
        added = [
            f"CASE WHEN rule{at} THEN {number(w)} ELSE 0 END" if w else "" for w in rated.weights
        ]
        terms.append((f"rule{at}", f"({body})", added))
    for at, term in enumerate(model.linear, len(terms) + 1):
        pairs = zip_longest(term.weights, term.missing, fillvalue=0.0)
        added = [f"coalesce({number(w)} * term{at}, {number(gap)})" for w, gap in pairs]
        terms.append((f"term{at}", sql_scores.distance(term, values[term.column]), added))

    scores = {
        f"score{at}": sql_scores.double(start) for at, start in enumerate(model.intercepts, 1)
    }
    for part, start in enumerate(range(0, len(terms), _IN_A_ROW), 1):
        some = terms[start : start + _IN_A_ROW]
        steps.add(f"matches{part}", kept | scores | {name: value for name, value, _ in some})
        sums = {
            name: "\n        + ".join([name, *(added[code] for _, _, added in some if added[code])])
            for code, name in enumerate(scores)
        }
        steps.add(f"scores{part}", kept | sums)
        scores = {name: name for name in scores}
    columns = model.formula.columns if model.formula else []
    for start in range(0, len(columns), _IN_A_ROW):
        expressions = SqlExpressions(cells, dates)
        _add_columns(columns[start : start + _IN_A_ROW], expressions, kept, scores, steps)
        scores = {name: name for name in scores}
    return list(scores.values())


def _add_columns(
    columns: Sequence[DesignColumn | Term],
    expressions: SqlExpressions,
    kept: Mapping[str, str],
    scores: Mapping[str, str],
    steps: _Steps,
) -> None:
    """Add some of a formula's columns to the scores. A row in which one is NULL is dropped."""
    values = [expressions.value(column.expression) for column in columns]
    for step in expressions.steps:
        steps.add(f"formula{len(steps.written)}", (_EVERY if steps.last else {}) | step)
    sums = {}
    for code, (name, start) in enumerate(scores.items()):
        weights = (column.weights[code] for column in columns)
        added = (sql_scores.weighed(v, w) for v, w in zip(values, weights, strict=True) if w)
        sums[name] = "\n        + ".join([start, *added])
    steps.add("sums", {**kept, **sums}, [f"{value} IS NOT NULL" for value in values])


def _reasons(
    scaling: Scaling, cells: Mapping[str, str], dates: set[str], steps: _Steps
) -> dict[str, str]:
    """As `Scaling.ranked`. Each column's cost is summed as a formula's score is."""
    by_column, kept = scaling.shares.by_column, {name: name for name in cells.values()}
    shares = [
        Term(
            [-float(scaling.by_class @ term.weights) * (own == name) for own in by_column],
            term.expression,
        )
        for name, terms in by_column.items()
        for term in terms
    ]
    costs = {f"cost{at}": sql_scores.double(0) for at in range(len(by_column))}
    for start in range(0, len(shares) if scaling.reasons else 0, _SHARES_IN_A_STEP):
        some = shares[start : start + _SHARES_IN_A_STEP]
        _add_columns(some, SqlExpressions(cells, dates), kept, costs, steps)
        costs = {name: name for name in costs}
    return {
        name: steps.select(sql_scores.reason([*costs], scaling.causes, rank))
        for rank, name in enumerate(scaling.reason_columns)
    }


def _ratios(
    model: RuleModel, cells: Mapping[str, str], dates: set[str], steps: _Steps
) -> list[str]:
    """For a time: the names of the hazard ratios in each of the model's parts."""
    ratios: list[str] = []
    for at, part in enumerate(model.every_part, 1):
        bodies = [_body(rated.rule.body, cells, dates) for rated in part.rules]
        (score,) = _scores(part, bodies, cells, dates, steps, ratios)
        kept = {name: name for name in (*cells.values(), *ratios)}
        steps.add(f"ratios{at}", kept | {f"ratio{at}": sql_scores.exp(score)})
        ratios.append(f"ratio{at}")
    return ratios


def _body(body: Body, cells: Mapping[str, str], dates: set[str]) -> str:
    """True where the body covers the row. Elsewhere it is false or NULL."""
    if isinstance(body, Remainder):
        # Not `IS NOT TRUE`: to SQLite that could be a column of the user's named true.
        unless = [f"NOT coalesce({_body(e, cells, dates)}, 1 = 0)" for e in body.exceptions]
        return _all([_body(body.base, cells, dates), *unless])
    assert isinstance(body, Conjunction)
    return _all([_condition(c, cells[c.column], c.column in dates) for c in body.conditions])


def _all(tests: Sequence[str], gap: str = " ") -> str:
    while len(tests) > _IN_A_ROW:
        groups = range(0, len(tests), _IN_A_ROW)
        tests = [f"({_all(tests[start : start + _IN_A_ROW], gap)})" for start in groups]
    return f"{gap}AND ".join(tests) or "1 = 1"


def _condition(condition: Condition, cell: str, dated: bool) -> str:
    if condition.no_value:
        return f"{cell} IS NULL" if condition.missing else "1 = 0"
    if condition.any_value:
        return "1 = 1" if condition.missing else f"{cell} IS NOT NULL"
    if isinstance(condition, Values):
        test = (
            f"{cell} {'NOT IN' if condition.negated else 'IN'} {strings(sorted(condition.values))}"
        )
    else:
        test = " AND ".join(_bounds(condition, cell, dated))
    return f"({test} OR {cell} IS NULL)" if condition.missing else test


def _bounds(condition: Interval, cell: str, dated: bool) -> Iterator[str]:
    for operator, bound in ((">", condition.low), ("<=", condition.high)):
        if bound == -math.ulp(0) and not dated:  # which SQLite would read as 0
            yield f"{cell} {'>=' if operator == '>' else '<'} 0"
        elif math.isfinite(bound):
            yield f"{cell} {operator} {string(last_moment(bound)) if dated else number(bound)}"
