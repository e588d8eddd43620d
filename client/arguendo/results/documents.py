"""A run's validation or description, and the tables and plots that a manuscript takes from it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from arguendo.results import description_tables, validation_tables
from arguendo.results.tables import ResultTable
from arguendo_core.formats.description import DESCRIPTION_FILE, Description
from arguendo_core.formats.validation import VALIDATION_FILE, Validation

NAMES = (VALIDATION_FILE, DESCRIPTION_FILE)


@dataclass(frozen=True)
class Documents:
    validation: Validation | None
    description: Description | None

    @classmethod
    def of(cls, files: Mapping[str, bytes]) -> Self:
        validation, description = map(files.get, NAMES)
        return cls(
            Validation.model_validate_json(validation) if validation else None,
            Description.model_validate_json(description) if description else None,
        )

    @classmethod
    def saved_in(cls, folder: Path) -> Self:
        """Files of those names that are someone else's count as absent."""
        try:
            return cls.of({n: (folder / n).read_bytes() for n in NAMES if (folder / n).is_file()})
        except (OSError, ValueError):
            return cls(None, None)

    @cached_property
    def tables(self) -> dict[str, ResultTable]:
        if self.description:
            return description_tables.of(self.description)
        return validation_tables.of(self.validation) if self.validation else {}

    def for_a_manuscript(self) -> dict[str, bytes]:
        """By file name. Scores on the training rows are not fit to publish, and give none."""
        from arguendo.report import plots

        if self.validation and self.validation.scored_on == "training":
            return {}
        drawn = plots.of(self.validation) if self.validation else {}
        return {f"table-{name}.csv": table.csv() for name, table in self.tables.items()} | {
            f"figure-{name}.svg": plot.svg for name, plot in drawn.items()
        }
