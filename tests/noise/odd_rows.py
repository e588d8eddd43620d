"""A table's rows as people and faults write them, for tests in which one row changes."""

import csv
import io
import json

import numpy as np
from hypothesis import strategies as st

HEADER = ["seen", "dose", "ward", "unused", "span", "died", "y"]
PERSON = "unused"

_CELLS = [
    *[
        "",
        "NA",
        "-",
        "0",
        "1",
        "7",
        "-3",
        "2.5",
        "2,5",
        "1,250",
        "1.250",
        "1.234,5",
        "1e308",
        "-999",
    ],
    *["inf", "1e999", "72 kg", "<5", "18:30", "45m", "2024-02-31", "2024-01-31", "03/04/2024"],
    *[
        "31/01/2020",
        "01/31/2020",
        "31/01/54",
        "45000",
        "yes",
        "TRUE",
        "No",
        "Cardiology",
        "y",
        "ill",
    ],
    *["Ann Lee", "Zürich", 'say "no"', "two\nlines", "a;b", "x" * 70, "\0", "9" * 5000],
]
_CELLS.append("rows in a cell\n1,2,x,,1,1,well\n1,2,x,,1,1,well\n1;2;x;;1;1;well\n")
_TYPED = [None, True, 3, 2.5, 1.25, 10**30, float("nan"), float("inf"), [], [1, 2], {"Ann": 1}]
_FAULTS = [b"\xff", b"\xc3", b'"', b',"', b';"', b",", b";;", b"\t", b"\0", b"\xef\xbb\xbf", b"{"]

cells = st.sampled_from(_CELLS) | st.text(st.characters(codec="utf-8", exclude_characters="\r\n"))


def usual_rows(size, outcome="class"):
    rng = np.random.default_rng(0)
    for _ in range(size):
        dose, ward = round(rng.gamma(4), 1), rng.choice(["Cardiology", "Oncology"])
        count = rng.poisson(dose / 3 + (ward == "Oncology"))
        y = ["well", "Relapsed"][count > 1] if outcome == "class" else count
        seen = f"{rng.integers(1, 29)}/0{rng.integers(1, 10)}/2020"
        yield list(map(str, [seen, dose, ward, "", rng.integers(1, 4), rng.integers(2), y]))


def line(row, form):
    """`form` is a delimiter, or "jsonl"."""
    if form == "jsonl":
        return json.dumps(dict(zip([*HEADER, "Ann Lee"], row, strict=False))).encode() + b"\n"
    out = io.StringIO()
    csv.writer(out, delimiter=form, lineterminator="\n").writerow(row)
    return out.getvalue().encode()


@st.composite
def lines(draw, form, outcome="class"):
    """A usual row, with any of its cells changed, too few or too many, and perhaps a stray byte."""
    row = draw(st.sampled_from([*usual_rows(5, outcome), HEADER]))
    odd = cells | st.sampled_from(_TYPED) if form == "jsonl" else cells
    changes = draw(st.dictionaries(st.integers(0, len(row) - 1), odd, max_size=4))
    row = [changes.get(place, cell) for place, cell in enumerate(row)]
    written = line([*row, "more"][: draw(st.sampled_from([7, 7, 7, 7, 1, 6, 8]))], form)
    # A row over several lines that is also faulty has no one reading: it could be two rows.
    if written.count(b"\n") == 1 and draw(st.integers(0, 3)) == 0:
        place = draw(st.integers(0, len(written) - 1))
        written = written[:place] + draw(st.sampled_from(_FAULTS)) + written[place:]
    return written


def tables(form, outcome="class", least=0):
    """Two stray quotes could pair up, and then the rows between them are one well-formed cell."""
    rows = st.lists(lines(form, outcome), min_size=least, max_size=6)
    return rows.filter(lambda rows: sum(row.count(b'"') % 2 for row in rows) < 2)


def of_person(row, name):
    return [name if column == PERSON else cell for column, cell in zip(HEADER, row, strict=True)]


@st.composite
def histories(draw, name, form, outcome):
    """One person's rows, up to hundreds, with any cell changed but their name."""
    rows = []
    for row in draw(st.lists(st.sampled_from([*usual_rows(5, outcome)]), min_size=1, max_size=3)):
        changes = draw(st.dictionaries(st.integers(0, len(row) - 1), cells, max_size=3))
        row = of_person([changes.get(place, cell) for place, cell in enumerate(row)], name)
        rows += [line(row, form)] * draw(st.sampled_from([1, 2, 7, 150]))
    return rows


def saved(folder, rows, form):
    path = folder / ("site.jsonl" if form == "jsonl" else "site.csv")
    path.write_bytes(b"".join([b"" if form == "jsonl" else line(HEADER, form), *rows]))
    return path
