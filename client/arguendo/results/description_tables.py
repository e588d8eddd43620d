"""A study's description in tables."""

from collections.abc import Iterator, Mapping

from arguendo.results.group_columns import GroupColumns
from arguendo.results.tables import DASH, INDENT, NO_FIGURE, ResultTable, whole
from arguendo_core import text
from arguendo_core.data.schema import Column, Kind
from arguendo_core.formats.description import Cohort, ColumnFigures, Description, Margins
from arguendo_core.rules.wording import describe_threshold

# A column with more categories than this shows its commonest.
_MOST_LEVELS = 12
_EXACT = Margins(mean=0, quartiles=(0, 0, 0))
_AT_MOST = "≤ "


def of(description: Description) -> dict[str, ResultTable]:
    """The tables that have rows, by name."""
    everyone, sites = {"All": description.overall}, description.by_site
    target = description.shown(description.target)
    by_class = {f"{target} = {c}": own for c, own in description.by_class.items()}
    tables = [_flow(description), _table_one("by-outcome", description, everyone | by_class)]
    if len(sites) > 1:
        tables.append(_table_one("by-site", description, sites))
    tables.append(_missing(description, {"All sites": description.overall} | sites))
    return {table.name: table for table in tables if table.rows}


def methods(description: Description) -> str:
    """For a manuscript: how the groups were compared."""
    return GroupColumns(description).methods()


def _counted(count: int | None, rows: int | None, partial: bool = False) -> str:
    if count is None or (partial and not count):
        return NO_FIGURE
    if partial:
        return f"≥ {count:,}"
    return (
        f"{count:,} ({text.percent(min(count / rows, 1), 1)})" if rows and count else f"{count:,}"
    )


def _note(description: Description) -> str:
    if description.noisy:
        return (
            "Every figure is noisy, so counts need not add up. ± is a 95% margin for the noise. "
            "Missing values, other categories and wild values count only if they stand out from "
            f"it, and {NO_FIGURE} marks a figure that it has drowned."
        )
    note = DASH
    cohorts = (description.overall, *description.by_class.values())
    if any(column.partial for cohort in cohorts for column in cohort.columns.values()):
        note += " ≥ and * mark figures that lack what some sites withheld."
    return note


def _flow(description: Description) -> ResultTable:
    flows = {"All sites": description.flow} | description.flow_by_site
    rows = [
        [site, *map(whole, (flow.read, flow.unlabelled, flow.used, flow.complete))]
        for site, flow in flows.items()
    ]
    header = ["Site", "Eligible rows", "Without an outcome", "Rows used", "Complete rows"]
    note = "A row with missing values is still used. A complete one has none."
    if description.noisy:  # the rows without an outcome were not counted
        header, rows = ["Site", "Rows used"], [["All sites", f"about {description.flow.used:,}"]]
        note = "A row with missing values is still used."
    return ResultTable("flow", "From eligible rows to rows used", header, rows, note)


def _table_one(name: str, description: Description, cohorts: Mapping[str, Cohort]) -> ResultTable:
    each, blank = list(cohorts.values()), [""] * len(cohorts)
    rows = [["Rows", *(whole(cohort.rows) for cohort in each)]]
    rows += _margins(each)
    compared = GroupColumns(description, shown=name == "by-outcome")
    if name == "by-site" and description.by_class:
        rows.append([description.shown(description.target), *blank])
        for label in description.by_class:
            rows.append([INDENT + label, *(_counted(c.classes[label], c.rows) for c in each)])
    for column, kind in description.kinds.items():
        pooled = description.overall.columns.get(column, ColumnFigures())
        shown = description.shown(column)
        figures = [cohort.columns.get(column, ColumnFigures(other=None)) for cohort in each]
        # Under noise, only the levels' own sum makes their shares add up.
        bases = [
            (f, _counted_rows(pooled, f) if description.noisy else _base(pooled, f, cohort.rows))
            for f, cohort in zip(figures, each, strict=True)
        ]
        if yes := description.yes.get(column):
            cells = (_yeses(yes, *base, c.rows) for base, c in zip(bases, each, strict=True))
            rows.append(
                [f"{shown} = {'yes' if yes == '1' else yes}", *cells, *compared.cells(column)]
            )
        elif pooled.levels:
            rows += [[shown, *blank, *compared.cells(column)], *_levels(pooled, bases)]
        else:
            rows.append([shown, *blank])
            if pooled.known != 0:
                means, medians = _numbers(Column(column, kind), figures)
                rows += [means + compared.cells(column), medians + compared.rank_cells(column)]
        if pooled.missing != 0:
            missing = (
                _counted(f.missing, c.rows, f.partial) for f, c in zip(figures, each, strict=True)
            )
            rows.append([f"{INDENT}missing", *missing])
    title = "Table 1"
    if name == "by-site" or description.by_class:
        title += f", {name.replace('-', ' ')}"
    note = (
        "Percentages of a category are of the rows that have a value, where their number is known. "
        f"Those of missing values are of all the rows. {_note(description)}"
    )
    header = ["", *cohorts, *compared.header]
    rows = [row + [""] * (len(header) - len(row)) for row in rows]
    footnotes = compared.footnotes()
    if any(cell.startswith(_AT_MOST) for row in rows for cell in row[1:]):
        footnotes.append(f"{_AT_MOST}marks a withheld count together with the missing values.")
    if any(own.step for cohort in each for own in cohort.columns.values()):
        footnotes.append("Means and SDs have fewer digits where more would show withheld gaps.")
    return ResultTable(name, title, header, rows, note, footnotes, len(compared.header))


def _yeses(yes: str, own: ColumnFigures, base: int | None, rows: int | None) -> str:
    """If only the noes are published, what they leave is given in their place."""
    noes = sum(filter(None, own.levels.values()))
    if own.levels.get(yes) is None and noes and rows:
        return f"{_AT_MOST}{rows - noes:,}"
    return _counted(own.levels.get(yes), base, own.partial)


def _margins(cohorts: list[Cohort]) -> list[list[str]]:
    if not any(cohort.margin for cohort in cohorts):
        return []
    return [["Margin of each count", *(f"± {cohort.margin:,}" for cohort in cohorts)]]


def _levels(
    pooled: ColumnFigures, bases: list[tuple[ColumnFigures, int | None]]
) -> Iterator[list[str]]:
    common = sorted(pooled.levels, key=lambda level: -(pooled.levels[level] or 0))[:_MOST_LEVELS]
    for level in filter(common.__contains__, pooled.levels):
        yield [
            INDENT + level,
            *(_counted(f.levels.get(level), base, f.partial) for f, base in bases),
        ]
    if pooled.other != 0 or len(common) < len(pooled.levels):
        rest = [
            [f.other, *(n for level, n in f.levels.items() if level not in common)]
            for f, _ in bases
        ]
        yield [
            f"{INDENT}any other",
            *(
                _counted(sum(filter(None, counts)), base, f.partial or None in counts)
                for (f, base), counts in zip(bases, rest, strict=True)
            ),
        ]


def _base(pooled: ColumnFigures, own: ColumnFigures, rows: int | None) -> int | None:
    """The rows that have a value. None if those that are withheld may or may not have one."""
    if own.known or pooled.missing == 0:
        return own.known or rows
    return _counted_rows(pooled, own)


def _counted_rows(pooled: ColumnFigures, own: ColumnFigures) -> int | None:
    counts = list(own.levels.values())
    if pooled.other != 0:
        counts.append(own.other)
    return None if None in counts else sum(filter(None, counts))


def _numbers(column: Column, figures: list[ColumnFigures]) -> tuple[list[str], list[str]]:
    def within(margin: float | None, unit: str = "") -> str:
        return f" ± {text.rounded(margin, margin=margin)}{unit}" if margin else ""

    def written(
        value: float, margin: float, spread: float | None, zeros: bool = True, step: float = 0
    ) -> str:
        if column.kind is Kind.DATE:
            return describe_threshold(round(value), column) + within(margin, " days")
        if not (spread or margin):  # a value that the rows share
            return text.rounded(value, abs(value) / 1000, zeros=False)
        return text.rounded(value, spread or margin, margin or 10 * step, zeros) + within(margin)

    unit = ", in days" if column.kind is Kind.DATE else ""
    means, medians = [f"{INDENT}mean (SD{unit})"], [f"{INDENT}median (quartiles)"]
    for own in figures:
        mean = median = deviation = NO_FIGURE
        mark, margins = "*" if own.partial else "", own.margins or _EXACT
        step = own.step or 0
        if own.deviation is not None:
            deviation = text.rounded(own.deviation, margin=margins.deviation or 10 * step)
            deviation += within(margins.deviation)
        if own.mean is not None:
            mean = written(own.mean, margins.mean, own.deviation, step=step)
            mean += f" ({deviation}){mark}"
        if own.quartiles is not None:
            spread = own.quartiles[2] - own.quartiles[0]
            low, middle, high = (
                written(value, margin, spread, zeros=False)
                for value, margin in zip(own.quartiles, margins.quartiles, strict=True)
            )
            median = f"{middle} ({low} to {high}){mark}"
        means.append(mean)
        medians.append(median)
    return means, medians


def _missing(description: Description, cohorts: Mapping[str, Cohort]) -> ResultTable:
    rows = []
    for name in description.kinds:
        each = [(c.columns.get(name, ColumnFigures()), c.rows) for c in cohorts.values()]
        if each[0][0].missing != 0:
            counts = (_counted(own.missing, size, own.partial) for own, size in each)
            rows.append([description.labels.get(name, name), *counts])
    rows += _margins(list(cohorts.values())) if rows else []
    return ResultTable("missing", "Missing values", ["Column", *cohorts], rows, _note(description))
