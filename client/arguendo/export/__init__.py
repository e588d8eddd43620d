"""A model in a language that other programs run."""

from collections.abc import Sequence
from typing import Any

from arguendo.export.calculator import to_html
from arguendo.export.outputs import Outputs
from arguendo.export.pmml import to_pmml
from arguendo.export.sql import to_sql
from arguendo.launch import times
from arguendo.models import spreadsheet
from arguendo.models.own_site import for_site
from arguendo.models.scaling import Scaling
from arguendo.models.threshold import Asked, Threshold
from arguendo_core.data import made_up
from arguendo_core.errors import InputError
from arguendo_core.model.model import RuleModel

__all__ = ["export_model"]


def _to_csv(model: RuleModel, asked: Outputs) -> str:
    """The table of points by attribute."""
    if asked.threshold or asked.times:
        raise InputError("the table of points takes no --threshold or --at. Leave it out.")
    lines = [["column", "attribute", "points", "points_at_upper_end"]]
    for name, words, *points in (asked.scaling or Scaling.of(model)).attributes():
        lines.append([name, words, *("" if end is None else f"{end:z.2f}" for end in points)])
    return "\n".join(map(spreadsheet.line, lines))


_WRITERS = {"sql": to_sql, "pmml": to_pmml, "html": to_html, "csv": _to_csv}


def export_model(
    model: RuleModel,
    form: str,
    *,
    threshold: Asked = None,
    probabilities: bool = False,
    at: Sequence[times.Time] = (),
    site: str | None = None,
    **scale: Any,
) -> str:
    """Raises `InputError`, with the reason, for a model that the format cannot express.

    `scale` has the settings of a `Scaling`.
    """
    model = for_site(model, site)
    if form not in _WRITERS:
        raise InputError(f"there is no format {form!r}. Choose from {', '.join(_WRITERS)}.")
    if model.schema.nested:
        raise InputError(
            f"this model cannot be written as {form.upper()}: its rules test nested records, and "
            "the format reads one flat row at a time. Use arguendo predict."
        )
    if probabilities and not (model.family.has_classes and model.weighted):
        raise InputError(
            "only a model of classes from the sealed strategy has probabilities. Leave out "
            "--probabilities."
        )
    if (scaling := Scaling.if_asked(model, **scale)) and form == "pmml":
        raise InputError("PMML is written with no score or reasons. Use --format sql.")
    chosen = Threshold.of(model, threshold)
    asked = Outputs(chosen, probabilities, times.of_model(model, at), scaling, site)
    written = _WRITERS[form](model, asked)
    return _marked(written, form) if model.origin.made_up else written


def _marked(written: str, form: str) -> str:
    if form == "sql":
        return f"-- {made_up.NOTICE}\n{written}"
    if form == "csv":
        return f"{written}\n{spreadsheet.line(['', made_up.NOTICE, '', ''])}"
    if form == "pmml":
        return written.replace("<PMML", f"<!-- {made_up.NOTICE} -->\n<PMML", 1)
    return written  # the page shows the mark itself
