"""JSON Lines files: one object on each line."""

import hashlib
import json
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from arguendo_core import text
from arguendo_core.data.study import Layout, StudySchema
from arguendo_core.errors import DataError
from arguendo_core.reading.delimited import lines_of, opened
from arguendo_core.reading.grid import Grid, Row, check_size, collect, empty
from arguendo_core.reading.nested.sheet import NestedSheet
from arguendo_core.reading.notation import written


def records_of(path: Path, layout: Layout) -> Iterator[tuple[int, str, dict[str, Any]]]:
    """Each record, after the number and the text of its line."""
    skipped = frozenset(layout.skip_rows or ())
    with opened(path, layout) as file:
        for number, line in enumerate(lines_of(file), 1):
            if line.strip() and number not in skipped:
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


def read_flat_records(path: Path, layout: Layout) -> Grid | None:
    """The table, or None if the records are nested."""
    headers: list[str] = []
    nested = False

    def rows() -> Iterator[Row]:
        nonlocal nested
        known: set[str] = set()
        for number, _, record in records_of(path, layout):
            if "@sort" in record or not {dict, list}.isdisjoint(map(type, record.values())):
                nested = True
                return
            if not known.issuperset(record):
                headers.extend(name for name in record if name not in known)
                known.update(record)
                check_size(str(path), 0, len(headers))
            yield number, [written(record.get(name), layout.decimal) for name in headers]

    grid = collect(str(path), layout, headers, rows())
    if not nested and not headers:
        raise empty(path)
    return None if nested else grid


def read_nested(
    path: Path, layout: Layout, study: StudySchema, only: Collection[str] | None
) -> NestedSheet:
    allowed = {"@sort", *map(text.key, only or ())}
    numbers, records, digest = [], [], hashlib.sha256()
    for number, line, record in records_of(path, layout):
        numbers.append(number)
        records.append({k: v for k, v in record.items() if only is None or text.key(k) in allowed})
        check_size(str(path), len(records), 1)
        digest.update(f"{number} {line.strip()}\n".encode())
    return NestedSheet(records, numbers, str(path), study, digest.hexdigest())
