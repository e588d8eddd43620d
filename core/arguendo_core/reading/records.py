"""JSON Lines files: one object on each line."""

import json
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from arguendo_core import text
from arguendo_core.data.study import Layout, StudySchema
from arguendo_core.errors import DataError
from arguendo_core.reading.faults import Faults
from arguendo_core.reading.files import opened_text
from arguendo_core.reading.grid import Grid, check_size, empty, frame_of, grid_of
from arguendo_core.reading.lone_records import LoneRecords
from arguendo_core.reading.nested.sheet import NestedSheet


def records_of(
    path: Path, layout: Layout, faults: Faults
) -> Iterator[tuple[int, str, dict[str, Any]]]:
    """Each record, after the number and the text of its line."""
    skipped = frozenset(layout.skip_rows or ())
    with opened_text(path, layout, faults.by_row) as file:
        for number, line in enumerate(file, 1):
            if (line := line.removeprefix("\ufeff")).strip() and number not in skipped:
                try:
                    yield number, line, _record(line, f"{path}, row {number}")
                except DataError as error:
                    faults.meet(error)


def _record(line: str, place: str) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        record = json.loads(line)
        if "\\ud" in line or "\\uD" in line:  # half of a surrogate pair is not text
            json.dumps(record, ensure_ascii=False).encode()
        if isinstance(record, dict):
            return record
    raise DataError(
        f"{place} is not a JSON object. JSON Lines has one whole object on each line, with no "
        "array around them and no comma between them."
    )


def read_flat_records(path: Path, layout: Layout, gaps: bool, faults: Faults) -> Grid | None:
    """The table, or None if the records are nested, or may not say what the columns are."""
    if faults.by_row:
        return None
    numbers, nested = [], False

    def records() -> Iterator[dict[str, Any]]:
        nonlocal nested
        for number, _, record in records_of(path, layout, faults):
            if nested := "@sort" in record or bool({dict, list} & {*map(type, record.values())}):
                return
            numbers.append(number)
            yield record

    frame = frame_of(str(path), records())
    if not nested and frame.columns.empty:
        raise empty(path)
    return None if nested else grid_of(str(path), layout, frame, faults, numbers)


def read_nested(
    path: Path, layout: Layout, study: StudySchema, only: Collection[str] | None, faults: Faults
) -> NestedSheet:
    allowed = {"@sort", *map(text.key, only or ())}
    numbers, records = [], []
    for number, _, record in records_of(path, layout, faults):
        numbers.append(number)
        records.append({k: v for k, v in record.items() if only is None or text.key(k) in allowed})
        check_size(str(path), len(records), 1)
    sheet = LoneRecords if faults.by_row else NestedSheet
    return sheet(records, numbers, str(path), study, layout, faults).under(study)
