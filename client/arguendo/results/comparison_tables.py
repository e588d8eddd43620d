"""A model beside its rival."""

from collections.abc import Iterator, Mapping

from arguendo.results.reasons import explained
from arguendo.results.tables import ResultTable
from arguendo.results.validation_tables import MEASURES, horizon, written
from arguendo_core.formats.validation import Comparison, Contrast, Validation

_LOWER_IS_BETTER = ("brier", "log_loss", "rmse")
_FINER = 0.02  # a difference whose interval is narrower gets one more decimal


def of(validation: Validation) -> dict[str, ResultTable]:
    """By name. A subgroup has only the first measure."""
    if not (comparison := validation.comparison):
        return {}
    rival = repr(comparison.column) if comparison.column else "the other model"
    header = ["Model", comparison.column or "Other model", "Difference (95% interval)"]
    overall = {MEASURES[name][0]: (name, lot) for name, lot in comparison.overall.items()}
    first = next(iter(comparison.overall))
    parts = {part: (first, lot[first]) for part, lot in comparison.subgroups.items()}
    tables = (
        _table(
            "comparison",
            f"Compared with {rival}",
            ["Measure", *header],
            overall,
            validation,
            *_notes(validation, comparison),
        ),
        _table(
            "comparison-subgroups",
            f"{MEASURES[first][0]} in subgroups, compared with {rival}",
            [f"{MEASURES[first][0]} in subgroup", *header],
            parts,
            validation,
        ),
    )
    return {table.name: table for table in tables if table.rows}


def _table(
    name: str,
    title: str,
    header: list[str],
    lines: Mapping[str, tuple[str, Contrast]],
    validation: Validation,
    *notes: str,
) -> ResultTable:
    rows = [[label, *_cells(*line)] for label, line in lines.items()]
    gaps = [("", label, lot.reason) for label, (_, lot) in lines.items() if lot.reason]
    note = " ".join([*notes, *explained(gaps, validation.noisy)])
    return ResultTable(name, title, header, rows, note)


def _cells(measure: str, contrast: Contrast) -> list[str]:
    form, gap = MEASURES[measure][1], contrast.difference
    width = gap.high - gap.low if gap else 0
    finer = ".4f" if form == ".3f" and width < _FINER else form
    sides = [written(side, form) for side in (contrast.model, contrast.against)]
    return [*sides, written(gap, finer, width)]


def _notes(validation: Validation, comparison: Comparison) -> Iterator[str]:
    yield "Both are scored on the same rows. A difference is the model's figure less the other's,"
    yield "and its interval is paired."
    if lower := [MEASURES[name][0] for name in comparison.overall if name in _LOWER_IS_BETTER]:
        yield f"Lower is better for: {', '.join(lower)}."
    if validation.horizon and "auc" in comparison.overall:
        yield f"All but the concordance are by {horizon(validation)}."
    if comparison.holds in ("score", "reversed-score"):
        way = "higher" if comparison.holds == "score" else "lower"
        yield f"Only the column's order is used, with {way} values for a higher risk."
        yield "If it holds risks, add --column-holds prediction."
