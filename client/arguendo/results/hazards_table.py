"""The check of proportional hazards, as a table."""

from collections.abc import Iterator, Sequence

from arguendo.results.tables import INDENT, NO_FIGURE, ResultTable
from arguendo_core.formats.hazards import HazardsCheck, Trend

_METHODS = {
    "score": "It is the score test on Kaplan–Meier's scale of time, as in R's cox.zph.",
    "robust score": "It is the score test on Kaplan–Meier's scale of time, with a robust variance.",
    "early against late": (
        "It sets the later half of the events against the earlier, and allows for the noise, so "
        "it misses more than a test with exact sums would."
    ),
}
_WAYS = {None: NO_FIGURE, True: "rises", False: "falls"}
_CLEAR = 0.05


def _rows(trend: Trend, indent: str) -> Iterator[list[str]]:
    chance = "<0.001" if trend.p < 0.001 else f"{trend.p:.{2 if trend.p >= 0.1 else 3}f}"
    way = _WAYS[trend.rising if trend.p < _CLEAR else None]
    yield [indent + trend.term, f"{trend.chi_square:.2f}", str(trend.df), chance, way]
    for part in trend.within:
        yield from _rows(part, indent + INDENT)


def of(checks: Sequence[HazardsCheck]) -> dict[str, ResultTable]:
    """Where events compete, each cause's model has its rows."""
    rows: list[list[str]] = []
    for check in checks:
        if check.overall and check.cause:
            rows.append([f"Hazard of {check.cause!r}", "", "", "", ""])
        for trend in (*check.terms, check.overall) if check.overall else ():
            rows += _rows(trend, INDENT if check.cause else "")
    methods = dict.fromkeys(_METHODS[check.method] for check in checks if check.method)
    note = " ".join(["A small p says that a hazard ratio changes with time.", *methods])
    header = ["Term", "χ²", "df", "p", "With time"]
    name = "proportional-hazards"
    return {name: ResultTable(name, "Proportional hazards", header, rows, note)} if rows else {}
