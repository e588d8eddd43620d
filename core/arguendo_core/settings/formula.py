"""A model formula as it travels: parsed, but not yet matched with the sites' columns."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Annotated, Literal, Self, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, model_validator

from arguendo_core import text
from arguendo_core.data.expression import Expression, column
from arguendo_core.data.parsing import MAX_LENGTH
from arguendo_core.data.schema import Kind, Schema
from arguendo_core.errors import InputError

MAX_COLUMNS = 200  # of the design, and so also the most terms
MIN_KNOTS, MAX_KNOTS = 3, 10


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Variable(_Record):
    """What a term is a product of, such as `age`, `log(crp)`, `C(grade)` or `rcs(bmi, 4)`.

    A `factor` is a column that is taken as categories, whatever it holds. A spline has a number of
    `knots`, which are `at` the places given or else at quantiles.
    """

    label: str
    expression: Expression
    factor: bool = False
    reference: str | None = None
    knots: int = Field(0, ge=0, le=MAX_KNOTS)
    at: tuple[float, ...] = ()

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if 0 < self.knots < MIN_KNOTS or len(self.at) not in (0, self.knots):
            raise ValueError(f"a spline has {MIN_KNOTS} to {MAX_KNOTS} knots")
        if list(self.at) != sorted(set(self.at)):
            raise ValueError("a spline's knots must rise")
        if self.factor and (self.knots or self.expression.op != "column"):
            raise ValueError("a factor is one column")
        return self

    @property
    def column(self) -> str:
        """Its column, if it is no more than one."""
        return "" if self.knots or self.expression.op != "column" else self.expression.name


# A variable's place; the intercept; every column; or an operator, on the two results before it.
# ("^", n) raises the one before it to a power.
Step: TypeAlias = (
    Annotated[int, Field(ge=0)]
    | Literal["1", ".", "+", "-", "*", ":", "/"]
    | tuple[Literal["^"], int]
)
_Terms: TypeAlias = list[frozenset[int]]


class Formula(_Record):
    """`steps` are the right-hand side in postfix order, since only the sites know what `.` is."""

    text: str = Field(max_length=MAX_LENGTH)
    variables: tuple[Variable, ...] = Field(max_length=MAX_LENGTH)
    steps: tuple[Step, ...] = Field(max_length=MAX_LENGTH)

    @model_validator(mode="after")
    def _well_formed(self) -> Self:
        depth = 0
        for step in self.steps:
            if isinstance(step, int) or step in ("1", "."):
                depth += 1
            elif isinstance(step, str):
                depth -= 1
            if depth < 1 or (isinstance(step, int) and step >= len(self.variables)):
                raise ValueError("the formula is malformed")
        if depth != 1:
            raise ValueError("the formula is malformed")
        return self

    @classmethod
    def of(cls, written: str, terms: Sequence[Sequence[Variable]]) -> Self:
        """The formula that lists these terms, and has no other variable."""
        if len(terms) > MAX_COLUMNS:
            raise too_large()
        variables = list(dict.fromkeys(variable for term in terms for variable in term))
        steps: list[Step] = ["1"]
        for first, *others in (map(variables.index, term) for term in terms):
            steps.append(first)
            for other in others:
                steps += [other, ":"]
            steps.append("+")
        return cls(text=written, variables=tuple(variables), steps=tuple(steps))

    @property
    def has_dot(self) -> bool:
        return "." in self.steps

    @property
    def columns(self) -> set[str]:
        """Those that it names."""
        return {name for variable in self.variables for name in variable.expression.columns}

    def matched(self, schema: Schema) -> Self:
        """With the schema's names for the columns that it has, and with `grade == 2` as a test
        for a category where that column holds categories."""
        names = {text.key(name): name for name in schema.by_name}
        categories = {c.name for c in schema.columns if c.kind is Kind.CATEGORY}

        def matched(node: Expression) -> Expression:
            if node.name:
                key = schema.study.key(node.name)
                return replace(node, name=names.get(key, node.name))
            match node.op, sorted(node.args, key=lambda arg: arg.op):
                case "==", [Expression("column", name=name), Expression("number", value=value)]:
                    if name in categories:
                        return Expression("is", name=name, level=text.number(value))
            return node

        variables = tuple(
            variable.model_copy(update={"expression": variable.expression.mapped(matched)})
            for variable in self.variables
        )
        return self.model_copy(update={"variables": variables})

    def terms(self, every_column: Sequence[str] = ()) -> list[tuple[Variable, ...]]:
        """In R's order: main effects, and then interactions of two, of three, and so on."""
        found: dict[Variable, int] = {}

        def lone(variable: Variable) -> frozenset[int]:
            if variable.column and not variable.factor:  # however its name was written
                variable = Variable(label=variable.column, expression=variable.expression)
            return frozenset([found.setdefault(variable, len(found))])

        stack: list[_Terms] = []
        for step in self.steps:
            if isinstance(step, int):
                stack.append([lone(self.variables[step])])
            elif isinstance(step, tuple):
                stack.append(_power(stack.pop(), step[1]))
            elif step in ("1", "."):
                names = every_column if step == "." else ()
                stack.append([lone(Variable(label=n, expression=column(n))) for n in names])
            else:
                right = stack.pop()
                stack.append(_combined(step, stack.pop(), right))
        variables, terms = list(found), sorted(_distinct(stack[0]), key=len)
        return [tuple(variables[place] for place in sorted(term)) for term in terms]


def too_large() -> InputError:
    return InputError(
        f"the formula makes more than {MAX_COLUMNS} columns, counting each category and each part "
        "of a spline. Leave out some terms or interactions."
    )


def _distinct(terms: Iterable[frozenset[int]]) -> _Terms:
    kept: dict[frozenset[int], None] = {}
    for term in terms:
        kept[term] = None
        if len(kept) > 5 * MAX_COLUMNS:  # some may yet be taken out again
            raise too_large()
    return list(kept)


def _combined(op: str, left: _Terms, right: _Terms) -> _Terms:
    if op == "-":
        return [term for term in left if term not in right]
    if op == "+":
        return _distinct([*left, *right])
    if op == "/":
        return _distinct([*left, *(term.union(*left) for term in right)])
    products = _distinct(a | b for a in left for b in right)
    return products if op == ":" else _distinct([*left, *right, *products])


def _power(terms: _Terms, power: int) -> _Terms:
    raised = terms
    for _ in range(min(power, len(terms)) - 1):
        raised = _combined(":", terms, raised)
    return raised
