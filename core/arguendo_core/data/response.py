"""The columns that make up an outcome that is not a class."""

from dataclasses import dataclass, replace

import numpy as np

from arguendo_core import text
from arguendo_core.arrays import Floats
from arguendo_core.data.schema import Column, Kind, Schema
from arguendo_core.data.table import Categories, Examples, Numbers, Table

# What an event column may hold for a censored row, where any other value is a kind of event.
CENSORED = ("0", "no", "false", "censored", "alive", "none", "no event")


@dataclass(frozen=True)
class Response:
    """How to read a target of numbers, counts or times into `Examples.outcomes`.

    That has a line for the target. A count has a second line for its exposure, which is 1 if no
    column gives it, and a time has one that is 1 for an event and 0 for a censored row. Given a
    `cause`, that line is 2 for an event of another kind. Given an `entry`, a third line has it.
    """

    outcome: str
    event: str = ""
    exposure: str = ""
    entry: str = ""
    cause: str = ""

    @property
    def apart(self) -> list[str]:
        """The columns beside the target that no prediction needs."""
        return [name for name in (self.event, self.entry) if name]

    @property
    def columns(self) -> list[str]:
        """All those beside the target."""
        return [*self.apart, self.exposure] if self.exposure else self.apart

    @property
    def endings(self) -> tuple[str, ...]:
        """For a time: what each code of its second line means."""
        if self.cause:
            return "censored", self.cause, "(competing)"
        return "censored", "event"

    def exposure_in(self, schema: Schema) -> Column | None:
        """It stays among the schema's columns, since a prediction needs it."""
        wanted = self.exposure and schema.study.key(self.exposure)
        return next((c for c in schema.columns if text.key(c.name) == wanted), None)

    def predictors(self, schema: Schema) -> Schema:
        """With only the columns that terms may use."""
        exposure = self.exposure_in(schema)
        return replace(schema, columns=tuple(c for c in schema.columns if c is not exposure))


def entries(outcomes: Floats) -> Floats:
    """For a time: when each row comes to be at risk. With no entry column, that is before 0."""
    return outcomes[2] if len(outcomes) > 2 else np.full(outcomes.shape[-1], -np.inf)


def countable(schema: Schema, examples: Examples, response: Response | None) -> Table:
    """What a histogram may count: the columns, the target, and any events' times and entries."""
    columns, outcomes = dict(examples.table.columns), examples.outcomes
    columns[schema.target] = examples.labels if outcomes is None else Numbers(outcomes[0])
    if response and response.event and outcomes is not None:
        columns[response.event] = Numbers(np.where(outcomes[1] == 1, outcomes[0], np.nan))
        columns |= {response.entry: Numbers(outcomes[2])} if response.entry else {}
    return Table(columns, examples.size)


def tabulated_schema(schema: Schema, response: Response | None) -> Schema:
    """As a description has it: the target is the first column, and a time's class is its event."""
    if response is None:
        return schema
    schema = replace(schema, columns=(Column(schema.target, Kind.NUMBER), *schema.columns))
    endings = tuple(sorted(response.endings))
    return replace(schema, target=response.event, classes=endings) if response.event else schema


def tabulated(schema: Schema, examples: Examples, response: Response | None) -> Examples:
    """The rows in the `tabulated_schema`."""
    outcomes, labels = examples.outcomes, examples.labels
    if response is None or outcomes is None:
        return examples
    if response.event:
        names = Categories.of(response.endings)
        labels = Categories(names.codes[outcomes[1].astype(np.intp)], names.names)
    columns = {schema.target: Numbers(outcomes[0]), **examples.table.columns}
    return replace(examples, table=Table(columns, examples.size), labels=labels, outcomes=None)
