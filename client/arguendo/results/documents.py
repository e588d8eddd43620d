"""A run's validation or description, and the tables and plots that a manuscript takes from it."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from arguendo.results import (
    comparison_tables,
    description_tables,
    hazards_table,
    relabelled,
    validation_tables,
)
from arguendo.results.tables import ResultTable
from arguendo_core.data import made_up
from arguendo_core.errors import InputError
from arguendo_core.formats import model_file
from arguendo_core.formats.description import DESCRIPTION_FILE, Description
from arguendo_core.formats.hazards import HazardsCheck
from arguendo_core.formats.metrics import Metrics
from arguendo_core.formats.validation import VALIDATION_FILE, Validation

NAMES = (VALIDATION_FILE, DESCRIPTION_FILE)
_METRICS, _MODEL = "metrics.json", "model.json"
_AS_PEOPLE = {"Rows": "People", "Rows used": "People"}


@dataclass(frozen=True)
class Documents:
    """They are for people, and in the words of the run's model."""

    validation: Validation | None
    description: Description | None
    # Whether the run's counts are of people.
    people: bool = False
    hazards: Sequence[HazardsCheck] = ()
    made_up: bool = False

    @classmethod
    def of(cls, files: Mapping[str, bytes]) -> Self:
        validation, description = map(files.get, NAMES)
        people, hazards, dummy = False, [], False
        with suppress(ValueError):  # the documents stand without it
            metrics = Metrics.model_validate_json(files.get(_METRICS, b""))
            people, hazards = metrics.privacy.counts_people, metrics.proportional_hazards
            dummy = metrics.made_up
        scores = Validation.model_validate_json(validation) if validation else None
        with suppress(InputError):  # and without that
            model = model_file.loads(files.get(_MODEL, b""))
            scores = scores and relabelled.validation(scores, model)
            hazards = [relabelled.hazards(check, model) for check in hazards]
        return cls(
            scores,
            Description.model_validate_json(description) if description else None,
            people,
            hazards,
            dummy,
        )

    @classmethod
    def saved_in(cls, folder: Path) -> Self:
        """Files of those names that are someone else's count as absent."""
        try:
            paths = (folder / name for name in (*NAMES, _METRICS, _MODEL))
            return cls.of({path.name: path.read_bytes() for path in paths if path.is_file()})
        except (OSError, ValueError):
            return cls(None, None)

    @cached_property
    def tables(self) -> dict[str, ResultTable]:
        tables = {}
        if self.validation:
            tables = comparison_tables.of(self.validation) | validation_tables.of(self.validation)
        if self.description:
            tables = description_tables.of(self.description)
        tables |= hazards_table.of(self.hazards)
        return {name: _of_people(t) for name, t in tables.items()} if self.people else tables

    @property
    def headline(self) -> str:
        """What a validation scored."""
        told = validation_tables.headline(self.validation) if self.validation else ""
        return re.sub(r"(?<=\d )rows\b", "people", told) if self.people else told

    def for_a_manuscript(self) -> dict[str, bytes]:
        """By file name. Scores on the training rows are not fit to publish, and give none."""
        from arguendo.report import drawing, plots

        if self.validation and self.validation.scored_on == "training":
            return {}
        drawn = plots.of(self.validation) if self.validation else {}
        tables = {name: marked(t) if self.made_up else t for name, t in self.tables.items()}
        return {f"table-{name}.csv": table.csv() for name, table in tables.items()} | {
            f"figure-{name}.svg": drawing.stamped(plot.svg, self.made_up)
            for name, plot in drawn.items()
        }


def marked(table: ResultTable) -> ResultTable:
    return replace(table, rows=[*table.rows, [made_up.NOTICE, *[""] * len(table.header[1:])]])


def _of_people(table: ResultTable) -> ResultTable:
    """With its counts of rows called what they are. Table 1 has them in its first line."""
    first, *others = table.rows
    if not table.header[0]:
        first = [_AS_PEOPLE.get(first[0], first[0]), *first[1:]]
    header = [_AS_PEOPLE.get(heading, heading) for heading in table.header]
    return replace(table, header=header, rows=[first, *others])
