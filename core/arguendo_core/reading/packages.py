"""The files of statistics packages: Stata, SAS and SPSS."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from arguendo_core.data.study import Layout
from arguendo_core.reading.faults import Faults
from arguendo_core.reading.files import contents, damaged
from arguendo_core.reading.grid import Floats, Grid, grid_of
from arguendo_core.reading.notation import written

_1960, _1582, _DAY = np.datetime64("1960-01-01"), np.datetime64("1582-10-14"), 86_400


def _span(seconds: Floats) -> Any:
    """One that no calendar holds is cut to a length that is still refused, and cannot overflow."""
    return (seconds.clip(-1e12, 1e12) * 1e6).round().astype("m8[us]")


def _month(count: Floats) -> Any:
    return (np.datetime64("1960-01") + np.floor(count).clip(-1e6, 1e6).astype("m8[M]")).astype(
        "M8[us]"
    )


def _clock(seconds: Floats) -> Any:
    """A format that hides the day shows a duration, or else the time of a date after 1960."""
    return _span(np.where(abs(seconds) < 366 * _DAY, seconds, seconds % _DAY))


# A date or a duration is a count, and only its display format says of what. The library knows few
# of these formats, and would wrap a duration at 24 hours. The first pattern that matches holds.
_COUNTS: dict[str, dict[str, Callable[[Floats], Any]]] = {
    "stata": {
        r"%-?t[cC][HhMSs][HhMmSsAa:._!+]*": lambda n: _clock(n / 1000),
        r"%-?t[cC].*": lambda n: _1960 + _span(n / 1000),
        r"%-?t?d.*": lambda n: _1960 + _span(n * _DAY),
        r"%-?tw.*": lambda n: _month(n // 52 * 12) + _span(n % 52 * 7 * _DAY),
        r"%-?tm.*": _month,
        r"%-?tq.*": lambda n: _month(3 * n),
        r"%-?th.*": lambda n: _month(6 * n),
    },
    "sas": {
        r"TOD": _clock,
        r"TIME(AMPM)?|HHMM|HOUR|MMSS|NLTIM\w+|([BE]|IS)8601(T[MXZ]|LZ)": _span,
        r"DATETIME|(DATE|MDY)AMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC)|NLDATM\w*|EURDFDT"
        r"|([BE]|IS)8601(D[NTXZ]|LX)": lambda n: _1960 + _span(n),
        r"(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|DATE|DAY|(DOW|MON)NAME|MONTH|MONYY|YYMON"
        r"|JUL(DAY|IAN)|QTRR?|YEAR|WEEK(DAY|[UVW])|(WEEK|WORD)DAT[EX]|NLDATE\w*|EURDF\w+"
        r"|([BE]|IS)8601DA": lambda n: _1960 + _span(n * _DAY),
    },
    "spss": {
        r"[DM]?TIME": _span,
        r"[AEJS]?DATE|DATETIME|YMDHMS|(MO|Q|WK)YR": lambda n: _1582 + _span(n),
    },
}


def _typed(cells: "pd.Series[Any]", package: str, display: str, kind: str) -> Any:
    family = display if package == "stata" else display.upper().rstrip("0123456789.")
    for form, convert in _COUNTS[package].items() if kind != "string" else ():
        if re.fullmatch(form, family):
            return convert(cells.to_numpy(float, na_value=np.nan))
    return cells.astype(np.float32) if kind == "float" else cells  # Stata's usual type


def read_statistics(path: Path, layout: Layout, gaps: bool, faults: Faults) -> Grid:
    """The library gives their declared missing values as missing."""
    import pyreadstat

    package = layout.format or ""
    kinds = {"stata": "dta", "sas": "sas7bdat", "spss": "sav", ".xpt": "xport"}
    plain = path.with_suffix("") if path.suffix.lower() == ".gz" else path
    kind = kinds.get(plain.suffix.lower()) or kinds[package]
    catalogs = (plain.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat"))
    try:
        frame, about = getattr(pyreadstat, f"read_{kind}")(
            contents(path), encoding=layout.encoding, disable_datetime_conversion=True
        )
        labels = about.value_labels
        if package == "sas" and (catalog := next(filter(Path.is_file, catalogs), None)):
            labels = pyreadstat.read_sas7bcat(catalog)[1].value_labels
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError):
        raise damaged(path, f"a .{kind} file", ", or set encoding") from None
    for name in frame:
        display = about.original_variable_types[name] or ""
        frame[name] = _typed(frame[name], package, display, about.readstat_variable_types[name])
    grid, columns = grid_of(str(path), layout, frame, faults), []
    for column in grid.columns:
        names = labels.get(about.variable_to_label.get(column.header), {})
        columns.append(replace(column, labels={written(code): names[code] for code in names}))
    return replace(grid, columns=tuple(columns))
