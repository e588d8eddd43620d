"""What `validate` compares a model with, checked before any site is asked."""

from collections.abc import Iterator

from arguendo_coordinator.validation.given import about
from arguendo_core import text
from arguendo_core.errors import InputError
from arguendo_core.formats import model_file
from arguendo_core.model.model import RuleModel
from arguendo_core.settings.spec import RunSpec
from arguendo_core.validation.registry import MEASURES
from arguendo_core.validation.rival import stand_in


def compared(model: RuleModel, rival: RuleModel | None, spec: RunSpec) -> RunSpec:
    """The settings with the model in them, and with any `rival` or the one for their column."""
    spec = about(model, spec)
    if rival and spec.against_column:
        raise InputError("--against and --against-column each name a rival. Choose one.")
    if spec.against_column:
        rival = _of_column(model, spec, spec.study.column(spec.against_column)[0])
    elif spec.column_holds != "score":
        raise InputError("--column-holds goes with --against-column. Name the column.")
    if rival is None:
        return spec
    if not (model.weighted and rival.weighted):
        raise InputError(
            "a comparison needs risks, and a model here gives classes alone. Validate each by "
            "itself, or learn with the sealed strategy."
        )
    for what, own, other in _outcomes(model, rival):
        if own != other:
            raise InputError(
                f"the two models must have the same outcome, but differ in their {what}: "
                f"{own or 'none'} and {other or 'none'}."
            )
    for column in sorted(model.tested_columns() & rival.tested_columns()):
        if not spec.against_column and _reading(model, column) != _reading(rival, column):
            raise InputError(
                f"the two models read column {column!r} differently, in its type, unit, coding, "
                "order or derivation. Learn them with one study schema."
            )
    theirs = about(rival, spec.model_copy(update={"thresholds": ()}))
    study = spec.study if rival.schema.study == model.schema.study else theirs.study
    content = model_file.dumps(rival).decode()
    return spec.model_copy(update={"against": content, "study": study, "missing": theirs.missing})


def _of_column(model: RuleModel, spec: RunSpec, name: str) -> RuleModel:
    schema, family = model.schema, model.family
    if spec.study.is_any(name, *spec.outcome_columns) or spec.is_apart(name):
        raise InputError(
            f"{name!r} is a part of the outcome, the person or the weights, and so no score. Give "
            "--against-column another column."
        )
    if len(schema.classes) > 2:
        raise InputError(
            f"one column cannot score {len(schema.classes)} classes. Compare with a model, by "
            "--against."
        )
    if spec.column_holds != "prediction" and not MEASURES[family.measures].ranking:
        raise InputError(
            f"a model of a {family.name} is judged by its errors, which points do not have. If "
            f"{name!r} predicts {schema.target!r} in its own units, add --column-holds prediction."
        )
    if spec.column_holds == "prediction" and "at" in family.options and not spec.at:
        raise InputError(f"give --at, the time by which {name!r} is the risk of the event.")
    own = next((c for c in schema.columns if text.key(c.name) == text.key(name)), None)
    if own and own.name in model.tested_columns() and own.kind != "number":
        raise InputError(f"the model reads {name!r} as a {own.kind}, and a score is a number.")
    named = (c for c in schema.classes if text.key(c) == text.key(spec.positive or ""))
    return stand_in(model, own.name if own else name, next(named, model.event))


def _outcomes(*models: RuleModel) -> Iterator[tuple[str, ...]]:
    """Each part of an outcome, and what the models have for it."""
    yield "target", *(text.key(model.schema.target) for model in models)
    yield "kind", *(model.family.name for model in models)
    if models[0].family.has_classes:
        yield "classes", *(", ".join(model.schema.classes) for model in models)
    yield "unit", *(model.schema.units.get(model.schema.target, "") for model in models)
    yield "rows", *("nested" if model.schema.nested else "flat" for model in models)
    for part in ("event", "exposure", "entry", "cause"):
        yield part, *(text.key(getattr(model.family, part)) for model in models)


def _reading(model: RuleModel, name: str) -> object:
    column, settings = model.schema.by_name[name], model.schema.study.column(name)[1]
    order = settings.categories if settings.ordered else ()
    return (
        column.kind,
        column.pair,
        model.schema.units.get(name),
        order,
        settings.aliases,
        settings.derivation,
    )
