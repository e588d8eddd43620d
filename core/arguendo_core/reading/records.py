"""JSON Lines files: one object on each line."""

import json
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from arguendo_core import text
from arguendo_core.data.study import Layout, StudySchema
from arguendo_core.errors import DataError
from arguendo_core.reading.files import opened_text
from arguendo_core.reading.grid import Grid, check_size, empty, frame_of, grid_of
from arguendo_core.reading.nested.sheet import NestedSheet


def records_of(path: Path, layout: Layout) -> Iterator[tuple[int, str, dict[str, Any]]]:
    """Each record, after the number and the text of its line."""
    skipped = frozenset(layout.skip_rows or ())
    with opened_text(path, layout) as file:
        for number, line in enumerate(file, 1):
            if (line := line.removeprefix("\ufeff")).strip() and number not in skipped:
                yield number, line, _record(line, f"{path}, row {number}")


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


def read_flat_records(path: Path, layout: Layout, gaps: bool) -> Grid | None:
    """The table, or None if the records are nested."""
    numbers, nested = [], False

    def records() -> Iterator[dict[str, Any]]:
        nonlocal nested
        for number, _, record in records_of(path, layout):
            if nested := "@sort" in record or bool({dict, list} & {*map(type, record.values())}):
                return
            numbers.append(number)
            yield record

    frame = frame_of(str(path), records())
    if not nested and frame.columns.empty:
        raise empty(path)
    return None if nested else grid_of(str(path), layout, frame, numbers)


def read_nested(
    path: Path, layout: Layout, study: StudySchema, only: Collection[str] | None
) -> NestedSheet:
    allowed = {"@sort", *map(text.key, only or ())}
    numbers, records = [], []
    for number, _, record in records_of(path, layout):
        numbers.append(number)
        records.append({k: v for k, v in record.items() if only is None or text.key(k) in allowed})
        check_size(str(path), len(records), 1)
    return NestedSheet(records, numbers, str(path), study, layout)
