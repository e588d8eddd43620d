"""Writes what each file of a folder reads as. It runs under the release and under today's code."""

import json
import sys
from pathlib import Path

from arguendo_core.errors import InputError
from arguendo_core.reading import load, read


def reading_of(path):
    try:
        schema, examples = load(path, "class")
    except InputError:
        return None
    columns = {
        name: repr(cells.values.tolist() if hasattr(cells, "values") else cells.tolist())
        for name, cells in examples.table.columns.items()
    }
    kinds = [column.kind.value for column in schema.columns]
    return [kinds, columns, examples.labels.tolist(), examples.ids.tolist(), read(path).digest()]


if __name__ == "__main__":
    readings = {path.name: reading_of(path) for path in Path(sys.argv[1]).iterdir()}
    Path(sys.argv[2]).write_text(json.dumps(readings))
