"""A job about a model that is given."""

from arguendo_core import text
from arguendo_core.errors import InputError
from arguendo_core.formats import model_file
from arguendo_core.model.model import Missing, RuleModel
from arguendo_core.settings.spec import RunSpec


def about(model: RuleModel, spec: RunSpec) -> RunSpec:
    """The settings with the model in them, so that rows are read as its training rows were."""
    classes = model.schema.classes
    family = model.family
    timed = "at" in family.options
    needs_classes = spec.positive or (spec.thresholds and not timed)
    if needs_classes and not family.has_classes:
        raise InputError(
            "a positive class needs a model of classes, and a threshold one of classes or of a "
            f"time. This one predicts a {family.name}. Leave it out."
        )
    parts = {"target": model.schema.target, "event": family.event, "exposure": family.exposure}
    for part, column in parts.items():
        if column and text.key(spec.subgroups or "") == text.key(column):
            raise InputError(f"the {part} cannot make the subgroups. Name another column.")
    outcome = family.response.columns if family.response else []
    for column in filter(spec.is_apart, [*model.tested_columns(), *outcome]):
        option = "--person" if spec.is_person(column) else "--weights"
        raise InputError(f"the model uses {column!r}, so {option} must name another column.")
    if spec.at and not timed:
        raise InputError(f"--at needs a model of a time, and this one predicts a {family.name}.")
    if spec.thresholds and not model.weighted:
        raise InputError(
            "a threshold needs risks, and this model gives classes alone. Leave the threshold out, "
            "or learn with the sealed strategy."
        )
    if spec.positive is not None and len(classes) != 2:
        raise InputError("the positive class is one of two. With more, each is judged in turn.")
    if spec.positive is not None and text.key(spec.positive) not in map(text.key, classes):
        raise InputError(
            f"the model has no class {spec.positive!r}. It has {text.listed(map(repr, classes))}."
        )
    # A site may hold runs to one study schema, so the model's own is left just as it is.
    own = model.schema.study
    study = own if spec.study == own else spec.study.over(own).shared()
    return spec.model_copy(
        update={
            "model": model_file.dumps(model).decode(),
            "outcome": family.name,
            **family.settings,
            "at": spec.at or (model.card.at if model.card else None),
            "study": study,
            "sorts": model.schema.sorts,
            "missing": spec.missing if model.missing is Missing.INDICATOR else model.missing.value,
        }
    )
