"""From the columns that a model's terms name back to the raw ones that they are derived from."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from arguendo.export.inputs import Input, free_name, read_as, tested_inputs
from arguendo_core import text
from arguendo_core.data import durations
from arguendo_core.data.expression import Expression, apply, number
from arguendo_core.data.lowering import lowered
from arguendo_core.data.printing import printed
from arguendo_core.data.schema import Column, Kind
from arguendo_core.data.study import StudySchema
from arguendo_core.model.model import RuleModel
from arguendo_core.reading import notation, vocabulary
from arguendo_core.reading.lone_field import DAYS

_NOTHING = lowered("missing")


def inputs_of(model: RuleModel, tests: Sequence[Expression] = ()) -> list[Input]:
    """All that an export reads or works out, each after those that it is derived from.

    A derivation reads a column by the study alone, and a model by its training rows too. Where the
    two may differ, the derivation's reading is an input with a name of its own. Last comes an
    input for each of the `tests`, which are read as derivations are.
    """
    study, derivations = model.schema.study, model.schema.study.derivations
    tested = {derivations.name(source.name): source for source in tested_inputs(model)}
    used = derivations.behind([*tested, *(name for test in tests for name in test.columns)])
    derived = [name for name in derivations.columns if name in used]
    trees = [*(derivations.columns[name].expression for name in derived), *tests]
    leaves = [node for tree in trees for node in tree.nodes() if node.name]
    operands = {leaf.name for leaf in leaves}
    inputs: dict[str, Input] = {}
    names = {"": ""}

    def renamed(tree: Expression) -> Expression:
        return tree.mapped(lambda node: replace(node, name=names[node.name]))

    def add(source: Input) -> None:
        if found := derivations.get(source.header):
            source = as_cell(source, renamed(found.expression), found.levels, study)
        inputs[source.name] = source

    for name in (*sorted(operands.difference(derived)), *(n for n in derived if n in operands)):
        source = _operand(name, study, {n.level for n in leaves if n.name == name and n.level})
        if (twin := tested.get(name)) and _read_alike(twin, source):
            source = tested.pop(name)
        elif twin:
            own = free_name(twin.name, {*model.schema.by_name, *used, *inputs})
            source = replace(source, header=twin.header, column=replace(source.column, name=own))
        names[name] = source.name
        add(source)
    for source in tested.values():
        add(source)
    for test in tests:
        column = Column(free_name("`test`", inputs), Kind.NUMBER)
        inputs[column.name] = replace(read_as(column, study, ()), derivation=renamed(test))
    return list(inputs.values())


def definitions(model: RuleModel) -> list[str]:
    """Of the derived columns that the model's terms need, for people."""
    derivations = model.schema.study.derivations
    used = derivations.behind(model.tested_columns())
    return [derived.words for name, derived in derivations.columns.items() if name in used]


def remarks(model: RuleModel) -> list[str]:
    """For an export's comment. Each is one line, since a study's own words are printable."""
    columns = model.schema.study.derivations.behind(model.tested_columns())
    lines = [f"Column {words}" for words in model.words.key(sorted(columns))]
    lines += [f"Derived: {words}" for words in definitions(model)]
    if where := model.schema.study.where:
        lines.append("Every row is scored, but the model is for those that meet these criteria.")
    return lines + [f"Criterion: {printed(criterion)}" for criterion in where]


def _operand(name: str, study: StudySchema, named: Collection[str]) -> Input:
    source = read_as(study.derivations.inputs[name], study, named, operand=True)
    if name in study.derivations.only_known:
        missing = {*source.missing, *vocabulary.PLACEHOLDERS.difference(source.aliases)}
        source = replace(source, missing=tuple(sorted(missing)))
    unit = durations.stated(name, study.column(name)[1].unignored)
    return replace(source, hours=durations.HOURS.get(unit or "hours"))


def _read_alike(a: Input, b: Input) -> bool:
    ways = "aliases", "missing", "codes", "date_order", "trained_on_commas", "hours"
    alike = all(getattr(a, way) == getattr(b, way) for way in ways)
    return alike and a.column.kind is b.column.kind is not Kind.CATEGORY


def as_cell(source: Input, tree: Expression, levels: Sequence[str], study: StudySchema) -> Input:
    """The input with a value that is read as its cell would be: under aliases, among categories.

    With `levels`, the tree gives a place among those, from 1.
    """
    cells = {float(word): word for word in source.words if _is_number(word)}
    if levels:
        cells = {at: _key(level, source, study) for at, level in enumerate(levels, 1)}
    listed = {v: cell for v, cell in cells.items() if cell in source.aliases or not source.ordered}
    cases = {value: source.aliases.get(cell, cell) for value, cell in listed.items()}
    changes = {value: _NOTHING for value, cell in cells.items() if cell in source.missing}
    if not source.coded:
        changes |= {
            v: number(float(n)) for v, n in cases.items() if _is_number(n) and float(n) != v
        }
    if changes:
        parts = (part for value, new in changes.items() for part in (apply("==", tree, value), new))
        tree = apply("if", *parts, tree)
    if source.column.kind is Kind.DATE and any(node.op in ("+", "-") for node in tree.nodes()):
        within = apply("and", apply(">=", tree, DAYS[0]), apply(">", DAYS[1], tree))
        tree = apply("if", within, tree, _NOTHING)
    return replace(source, aliases={}, codes=(), derivation=tree, cases=cases)


def _key(level: str, source: Input, study: StudySchema) -> str:
    code = not study.column(source.header)[1].numeric_codes
    if (aliased := vocabulary.key(level, code)) in source.aliases:
        return aliased
    return text.key(notation.canonical(level, study.read.decimal or ".", code))


def _is_number(word: str) -> bool:
    """Whether a derived number can be written just so."""
    return notation.is_number(word) and text.number(notation.number(word, ".")) == word
