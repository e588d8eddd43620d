"""A model in a language that other programs run."""

from arguendo.export.pmml import to_pmml
from arguendo.export.sql import to_sql
from arguendo_core.errors import InputError
from arguendo_core.model.model import RuleModel

__all__ = ["export_model"]

_WRITERS = {"sql": to_sql, "pmml": to_pmml}


def export_model(model: RuleModel, form: str) -> str:
    """Raises `InputError`, with the reason, for a model that the format cannot express."""
    if form not in _WRITERS:
        raise InputError(f"there is no format {form!r}. Choose from {', '.join(_WRITERS)}.")
    if model.schema.nested:
        raise InputError(
            f"this model cannot be written as {form.upper()}: its rules test nested records, and "
            "the format reads one flat row at a time. Use arguendo predict."
        )
    return _WRITERS[form](model)
