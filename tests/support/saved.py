"""A small clean table, and ways to save it and to compare what is read."""

import csv
import io
from datetime import date, timedelta

from arguendo_core.data.study import StudySchema
from arguendo_core.data.table import Numbers
from arguendo_core.reading import agree, load, read

HEADER = ["age", "chol", "doors", "pain", "seen", "weight", "class"]
ROWS = [
    [
        str(30 + 7 * n % 41),
        "" if n % 9 == 4 else str(180 + 13 * n % 97),
        ["2", "3", "4", "5more"][n % 4],
        ["None", "mild", "très fort", "", "mild"][n % 5],
        str(date(2024, 1, 1) + timedelta(days=11 * n)),
        str(1000.25 + 37.5 * n),
        ["healthy", "disease", "disease"][n % 3],
    ]
    for n in range(30)
]
EXPECTED = {
    "age": [float(row[0]) for row in ROWS],
    "chol": [float(row[1]) if row[1] else None for row in ROWS],
    "doors": [row[2] for row in ROWS],
    "pain": [row[3].lower() or None for row in ROWS],
    "seen": [19_723.0 + 11 * n for n in range(30)],  # 54 years, with 13 leap days, after 1970
    "weight": [1000.25 + 37.5 * n for n in range(30)],
    "class": [row[6] for row in ROWS],
}


def as_csv(rows=ROWS, header=HEADER, **dialect):
    out = io.StringIO()
    csv.writer(out, **{"lineterminator": "\n", **dialect}).writerows([header, *rows])
    return out.getvalue()


def changed(column, change, rows=ROWS):
    at = HEADER.index(column)
    return [[*row[:at], change(row[at]), *row[at + 1 :]] for row in rows]


def with_cell(row, column, value):
    """`row` counts as a spreadsheet does, with the header as row 1."""
    rows = [list(cells) for cells in ROWS]
    rows[row - 2][HEADER.index(column)] = value
    return rows


def listed(cells):
    if isinstance(cells, Numbers):
        return [None if value != value else value for value in cells.values.tolist()]
    return cells.tolist()


def contents(source, **study):
    _, examples = load(source, "class", StudySchema(**study))
    columns = {name.lower(): listed(cells) for name, cells in examples.table.columns.items()}
    return columns | {"class": examples.labels.tolist()}


def frame(**columns):
    """A DataFrame of text cells, with two classes unless they are given."""
    import pandas as pd

    size = len(next(iter(columns.values())))
    labels = columns.pop("label", ["no", "yes"] * size)[:size]
    return pd.DataFrame({**columns, "class": labels}).map(str)


def together(*sources, **study):
    """The agreement of sites s0, s1, ... and the examples of each."""
    study = StudySchema(**study)
    sheets = {f"s{n}": read(source, study) for n, source in enumerate(sources)}
    agreement = agree({site: sheet.profile("class") for site, sheet in sheets.items()}, study, {})
    return agreement, [sheet.examples(agreement.schema) for sheet in sheets.values()]


def save(folder, content, name="site.csv", encoding="utf-8"):
    path = folder / name
    path.write_bytes(content.encode(encoding))
    return path
