"""What a reader of a manuscript's tables must be told, so that each can stand alone."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from arguendo.models import notes
from arguendo.models.column_card import is_noisy
from arguendo.models.effects import Scale
from arguendo.models.scorecard import Scorecard
from arguendo.results import protection, remarks
from arguendo.results.effect_rows import WIDER
from arguendo.results.effect_tables import EffectTables
from arguendo.results.reasons import worded
from arguendo_core import text
from arguendo_core.data.printing import printed
from arguendo_core.formats.effects import Reason
from arguendo_core.formats.metrics import Metrics
from arguendo_core.model.model import RuleModel

# Those of a run's notes that bear on which rows and terms a table has.
_BEARING = re.compile(r"left out|imput|too rare to name|do not determine|digits", re.IGNORECASE)
WALD = "CI is a 95% confidence interval: 1.96 standard errors to each side of the coefficient."
_WHY: dict[Reason, str] = {
    "searched": "a search chose the term on the same rows, so a P value would be too small",
    "beside a search": "a search chose other terms on the same rows",
    "penalised": "a penalty has shrunk the weights",
    "recalibrated": "the weights were only rescaled, and not fitted afresh",
    "many classes": "the classes' weights were not measured together",
    "separated": "it separates the outcomes, so only the near end of its interval is known",
    "undetermined": "the rows do not determine its weight",
    "aliased": "it repeats other terms",
    "noise": "the noise would drown it, or the budget did not reach it",
    "few or covers": "it would be about too few rows, or would give away a figure that is",
}


def of_effects(parts: Sequence[EffectTables], metrics: Metrics) -> Iterator[str]:
    first, model = parts[0], parts[0].model
    yield from _rows(model, metrics)
    yield from notes.history(model)
    yield from _effects(parts)
    yield from of_errors(first)
    yield from notes.cautions(Scorecard(model))
    if tests := [test for block in first.blocks for test in block.tests]:
        law = "F" if any(t.adjusted and t.adjusted.residual_freedom for t in tests) else "χ²"
        classes = "" if Scale(model).single else ", for all the classes at once"
        yield (
            f"P values are two-sided, from Wald's {law} test of all of a term's coefficients"
            f"{classes}. They do not allow for making many tests."
        )
    if any(test.kind == WIDER for test in tests):
        yield (
            "A test of any effect takes a term together with its interactions, and with other "
            "functions of its column."
        )
    if any(term.nonlinear_test for b in first.blocks if b.conditional for term in b.terms):
        yield (
            "A spline's own nonlinear part is tested where the columns that it interacts with are "
            "at their reference level, or 0."
        )
    gaps: dict[tuple[str, Reason], list[str]] = defaultdict(list)
    for block in first.blocks:
        for gap in dict.fromkeys(block.gaps):
            gaps[gap].append(block.title)
    yield from worded(
        (what, label, _WHY[why])
        for (what, why), labels in gaps.items()
        for label in (labels if len(labels) < len(first.blocks) else ["any term"])
    )


def _rows(model: RuleModel, metrics: Metrics) -> Iterator[str]:
    unit, about = protection.unit(metrics), "about " if is_noisy(model) else ""
    rows = text.count(model.rows or metrics.rows_total, *unit)
    yield f"The model was fitted to {about}{rows} at {text.count(len(metrics.sites), 'site')}."
    for count, why in (
        (metrics.rows_held_out, "Held out for testing"),
        (metrics.rows_unlabelled, "Left out for having no outcome"),
    ):
        if count:
            yield f"{why}: {about}{text.count(count, *unit)}."
    for note in filter(_BEARING.search, (*remarks.notes(metrics), *remarks.warnings(metrics))):
        yield note[:1].upper() + note[1:]


def _effects(parts: Sequence[EffectTables]) -> Iterator[str]:
    first, model = parts[0], parts[0].model
    yield "An adjusted effect is from the model, which has all of its table's terms."
    if first.effects:
        beside = any(term.beside for term in first.effects.terms)
        yield "An unadjusted one is from the same rows and that term alone" + (
            ", with any main effects or lower powers." if beside else "."
        )
    if not all(part.effects for part in parts):
        which = "The competing events have" if first.effects else "This run made"
        yield f"{which} no unadjusted effects, tests or counts by level."
    if any(row.where for block in first.blocks for row in block.rows):
        yield (
            "Where columns interact, their effects are given under the interaction, at each level "
            "or at typical values of the other. Beside the main effects, its P value tests whether "
            "they differ."
        )
    if model.optimistic and any(block.terms[0].coefficients[1:] for block in first.blocks):
        yield "Where several of a column's lines fit a row, they all apply."
    if not Scale(model).single and first.against is None:
        yield "To compare two classes, divide their ratios."
    yield from notes.knots(model)


def of_errors(first: EffectTables) -> Iterator[str]:
    model, family = first.model, first.model.family
    if not any(row.adjusted and row.adjusted.errors for b in first.blocks for row in b.rows):
        return
    yield WALD
    if is_noisy(model):
        yield "The standard errors allow for the noise."
    elif not (model.sampling or family.robust):
        dispersed = family.has_dispersion and not family.has_classes
        which = "Each imputation's" if model.formula and model.formula.imputations else "The"
        yield f"{which} standard errors are model-based" + (
            ", with the dispersion estimated from the residuals." if dispersed else "."
        )
        if model.sandwich:
            yield "Where few rows bear on a coefficient, its sandwich error is at least its own."
        if robust := [b.title for b in first.blocks if any(term.robust for term in b.terms)]:
            yield f"The unadjusted intervals are robust ones for {', '.join(robust)}."


def of_equation(model: RuleModel) -> Iterator[str]:
    scale, family = Scale(model), model.family
    score = "A row's score is the sum of each term's coefficient times its expression."
    if model.event is not None:
        yield f"{score} The risk of {scale.event} is 1 / (1 + exp(-score))."
    elif family.has_classes:
        yield f"{score} Each class has one, and its chance is its share of their exp(score)."
    elif family.baseline_times:
        yield f"{score} The hazard ratio is exp(score)."
    else:
        yield f"{score} The prediction is {'exp(score)' if scale.ratios else 'the score'}."
    yield "Expressions are R code, in which TRUE counts as 1."
    if key := model.words.key(sorted(model.tested_columns())):
        yield f"They go by the columns' names ({'; '.join(key)})."
    from arguendo.export.derived import definitions  # the exports load pandas

    if derived := definitions(model):
        yield (
            f"The derived columns are: {'; '.join(derived)}. The assignments that open "
            "table-equation.csv work them out from the raw columns."
        )
    if where := model.schema.study.where:
        yield f"The model is for the rows where {'; '.join(map(printed, where))}."
    yield from notes.missing(model)
    if model.site_effects:
        yield "This is the common baseline. The model file has any of the sites' own."


def of_baseline(model: RuleModel) -> Iterator[str]:
    who = "the reference case, whose" if model.formula else "a row whose"
    target, words = model.schema.target, model.words
    unit = (
        model.schema.units.get(target) or words.unit(target) or f"the unit of {words.name(target)}"
    )
    yield (
        f"The cumulative hazard H is that of {who} score is 0. It runs in a straight line from "
        f"each time to the next, and survival is exp(-H). Times are in {unit}."
    )
    if not model.parts:
        yield "A row's risk by a time is 1 - exp(-H × exp(score))."
        return
    yield (
        "For a row, multiply each cause's H by its own exp(score), and let S be exp(-their sum). "
        "Between two neighbouring times of any cause, a cause's cumulative incidence rises by the "
        "fall in S, times its share of the rise in that sum. One cause's survival is no risk."
    )
