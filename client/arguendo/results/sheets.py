"""A table for a spreadsheet or a program: each number in a cell of its own, in full."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from arguendo.models.equation import exact
from arguendo.results.tables import ResultTable

Record: TypeAlias = Mapping[str, str | float | None]

# By name. Every run's table has all the columns, whichever of them it fills.
HEADERS = {
    name: header.split()
    for name, header in {
        "effects": "cause class against term label level where reference rows people events "
        "measure unadjusted unadjusted_low unadjusted_high adjusted adjusted_low adjusted_high "
        "sandwich_low sandwich_high test statistic freedom residual_freedom p_value "
        "unadjusted_p_value",
        "equation": "cause class kind term coefficient standard_error sandwich_standard_error "
        "value expression",
        "baseline": "cause time cumulative_hazard survival",
        "points": "condition points rows",
        "risks": "total time risk low high",
        "rules": "model rule conditions class support correct precision",
        "notes": "table note",
    }.items()
}


@dataclass(frozen=True)
class Sheet:
    name: str
    records: Sequence[Record]

    @property
    def header(self) -> list[str]:
        return HEADERS[self.name]

    def csv(self) -> bytes:
        def cell(value: str | float | None) -> str:
            return "" if value is None else value if isinstance(value, str) else exact(value)

        rows = [[cell(record.get(name)) for name in self.header] for record in self.records]
        return ResultTable(self.name, "", self.header, rows).csv()
