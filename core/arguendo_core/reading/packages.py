"""The files of statistics packages: Stata, SAS, SPSS and Weka's ARFF."""

import logging
import re
from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np

from arguendo_core.data.study import Layout
from arguendo_core.reading.delimited import lines_of, opened
from arguendo_core.reading.grid import Grid
from arguendo_core.reading.notation import written
from arguendo_core.reading.typed import damaged, grid_of, within_calendar

log = logging.getLogger("arguendo.reading")

_1960, _1582 = datetime(1960, 1, 1), datetime(1582, 10, 14)


def _month(count: float) -> datetime:
    years, month = divmod(int(count), 12)
    return datetime(1960 + years, month + 1, 1)


def _clock(seconds: float) -> timedelta:
    """A format that hides the day shows a duration, or else the time of a date after 1960."""
    return timedelta(seconds=seconds if abs(seconds) < 366 * 86_400 else seconds % 86_400)


# A date or a duration is a count, and only its display format says of what. The library knows few
# of these formats, and would wrap a duration at 24 hours. The first pattern that matches holds.
_COUNTS: dict[str, dict[str, Callable[[float], object]]] = {
    "stata": {
        r"%-?t[cC][HhMSs][HhMmSsAa:._!+]*": lambda n: _clock(n / 1000),
        r"%-?t[cC].*": lambda n: _1960 + timedelta(milliseconds=n),
        r"%-?t?d.*": lambda n: _1960 + timedelta(days=n),
        r"%-?tw.*": lambda n: _month(n // 52 * 12) + timedelta(weeks=n % 52),
        r"%-?tm.*": _month,
        r"%-?tq.*": lambda n: _month(3 * n),
        r"%-?th.*": lambda n: _month(6 * n),
    },
    "sas": {
        r"TOD": _clock,
        r"TIME(AMPM)?|HHMM|HOUR|MMSS|NLTIM\w+|([BE]|IS)8601(T[MXZ]|LZ)": (
            lambda n: timedelta(seconds=n)
        ),
        r"DATETIME|(DATE|MDY)AMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC)|NLDATM\w*|EURDFDT"
        r"|([BE]|IS)8601(D[NTXZ]|LX)": lambda n: _1960 + timedelta(seconds=n),
        r"(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|DATE|DAY|(DOW|MON)NAME|MONTH|MONYY|YYMON"
        r"|JUL(DAY|IAN)|QTRR?|YEAR|WEEK(DAY|[UVW])|(WEEK|WORD)DAT[EX]|NLDATE\w*|EURDF\w+"
        r"|([BE]|IS)8601DA": lambda n: _1960 + timedelta(days=n),
    },
    "spss": {
        r"[DM]?TIME": lambda n: timedelta(seconds=n),
        r"[AEJS]?DATE|DATETIME|YMDHMS|(MO|Q|WK)YR": lambda n: _1582 + timedelta(seconds=n),
    },
}


def _converter(package: str, display: str) -> Callable[[float], object] | None:
    family = display if package == "stata" else display.upper().rstrip("0123456789.")
    return next((to for form, to in _COUNTS[package].items() if re.fullmatch(form, family)), None)


def _short(value: float) -> float:
    """Stata's usual type has four bytes, and its 2.3 is another site's 2.3, not 2.2999999523."""
    return value if value.is_integer() else float(str(np.float32(value)))


def read_statistics(path: Path, layout: Layout) -> Grid:
    """Stata, SAS and SPSS. The library gives their declared missing values as missing."""
    import pyreadstat

    package = layout.format or ""
    kinds = {"stata": "dta", "sas": "sas7bdat", "spss": "sav", ".xpt": "xport"}
    kind = kinds.get(path.suffix.lower()) or kinds[package]
    catalogs = (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat"))
    with path.open("rb") as file:
        try:
            columns, about = getattr(pyreadstat, f"read_{kind}")(
                file,
                encoding=layout.encoding,
                output_format="dict",
                disable_datetime_conversion=True,
            )
            labels = about.value_labels
            if package == "sas" and (catalog := next(filter(Path.is_file, catalogs), None)):
                labels = pyreadstat.read_sas7bcat(catalog, output_format="dict")[1].value_labels
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError):
            raise damaged(path, f"a .{kind} file", ", or set encoding") from None

    def meant(name: str, values: list[Any]) -> Iterable[Any]:
        names = labels.get(about.variable_to_label.get(name), {})
        present = {value for value in values if written(value)}
        if present <= names.keys():
            return [names.get(value) for value in values]
        if present & names.keys():
            log.warning(
                "%s, column %r: only some values have labels, so none is used. If those are codes "
                "for a missing value, list them under missing.",
                *(path, name),
            )
        short = _short if about.readstat_variable_types[name] == "float" else None
        if convert := _converter(package, about.original_variable_types[name] or "") or short:
            cells = (convert(v) if isinstance(v, int | float) and v == v else v for v in values)
            return within_calendar(cells, str(path), name)
        return values

    return grid_of(str(path), layout, ((name, meant(name, v)) for name, v in columns.items()))


def read_arff(path: Path, layout: Layout) -> Grid:
    # LIAC-ARFF, which has no wheel of its own. SciPy's reader refuses text and sparse files.
    from sklearn.externals import _arff as arff

    # The library knows no dates, and cuts off an integer's fraction, which Weka keeps.
    typed = re.compile(
        r"""(?i)^(\s*@attribute\s+(?:'[^']*'|"[^"]*"|\S+)\s+)(?:(date)|integer)\b.*"""
    )

    def retyped(line: str) -> str:
        return typed.sub(lambda found: found[1] + ("string" if found[2] else "numeric"), line)

    try:
        with opened(path, layout) as file:
            content = arff.load(map(retyped, lines_of(file)))
    except (arff.ArffException, ValueError) as error:  # its message would quote the cell
        raise damaged(path, "an ARFF file", f", or see row {getattr(error, 'line', 1)}") from None
    names, kinds = zip(*content["attributes"], strict=True)
    columns = ((name, [row[n] for row in content["data"]]) for n, name in enumerate(names))
    return grid_of(str(path), layout, columns, [isinstance(kind, list) for kind in kinds])
