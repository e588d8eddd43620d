"""A model in a language that other programs run."""

from collections.abc import Sequence

from arguendo.export.outputs import Outputs
from arguendo.export.pmml import to_pmml
from arguendo.export.sql import to_sql
from arguendo.launch import times
from arguendo.models.threshold import Asked, Threshold
from arguendo_core.data import made_up
from arguendo_core.errors import InputError
from arguendo_core.model.model import RuleModel

__all__ = ["export_model"]

_WRITERS = {"sql": to_sql, "pmml": to_pmml}


def export_model(
    model: RuleModel,
    form: str,
    *,
    threshold: Asked = None,
    probabilities: bool = False,
    at: Sequence[times.Time] = (),
) -> str:
    """Raises `InputError`, with the reason, for a model that the format cannot express."""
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
    asked = Outputs(Threshold.of(model, threshold), probabilities, times.of_model(model, at))
    written = _WRITERS[form](model, asked)
    return _marked(written, form) if model.origin.made_up else written


def _marked(written: str, form: str) -> str:
    if form == "sql":
        return f"-- {made_up.NOTICE}\n{written}"
    return written.replace("<PMML", f"<!-- {made_up.NOTICE} -->\n<PMML", 1)
