"""A model, and its answer for one row, in words."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from arguendo.models import estimates, notes, points_card
from arguendo.models.effects import Scale, figure, percent
from arguendo.models.lines import packed, wrapped
from arguendo.models.scorecard import Scorecard, reads_as_scorecard, rows_of
from arguendo.models.scorecard_text import contributions, scorecard_lines
from arguendo.models.threshold import Threshold
from arguendo_core import text
from arguendo_core.data import made_up
from arguendo_core.data.printing import printed
from arguendo_core.data.table import Table
from arguendo_core.families.base import COVERAGE
from arguendo_core.model.model import RatedRule, RuleModel
from arguendo_core.rules.wording import visible


def listing(model: RuleModel, width: int | None = None) -> Iterator[str]:
    """The model's lines. Without a `width`, each rule takes one, so that `grep` finds it whole."""
    for paragraph in introduction(model):
        yield from wrapped(paragraph, width)
    yield ""
    if model.card:
        yield from points_card.card_lines(model, width)
        return
    if reads_as_scorecard(model):
        yield from scorecard_lines(Scorecard(model), width)
    else:
        for position in range(len(model.rules)):
            yield from _rule(model, position, width)
        if model.rules:
            yield ""
    for paragraph in (*(() if reads_as_scorecard(model) else _legend(model)), *notes.labels(model)):
        yield from wrapped(paragraph, width)


def introduction(model: RuleModel) -> Iterator[str]:
    schema, origin = model.schema, model.origin
    if origin.made_up:
        yield made_up.NOTICE
    rules = text.count(len(model.rules), "weighted rule" if model.weighted else "rule")
    if reads_as_scorecard(model):
        rules = notes.size_of(model)
    yield f"{rules} for {schema.shown(schema.target)}: {notes.outcome_of(model)}"
    if origin.strategy or origin.sites:
        strategy = f" by {origin.strategy}" if origin.strategy else ""
        sites = f" at {text.count(len(origin.sites), 'site')}: {', '.join(origin.sites)}"
        yield f"Learned{strategy}{sites if origin.sites else ''}"
    if origin.absent:
        yield f"Sites left out: {', '.join(origin.absent)}"
    yield from notes.history(model)
    yield from (f"Only rows where {printed(criterion)}" for criterion in schema.study.where)
    derivations, response = schema.study.derivations, model.family.response
    outcome = [schema.target, *(response.columns if response else ())]
    needed = derivations.behind([*model.tested_columns(), *outcome, *derivations.tested])
    for name in (name for name in derivations.columns if name in needed):
        label = f" ({schema.labels[name]})" if name in schema.labels else ""
        yield f"Derived{label}: {derivations.columns[name].words}"


def _legend(model: RuleModel) -> Iterator[str]:
    first_highest = model.weighted and model.schema.classes[int(np.argmax(model.intercepts))]
    yield f"Default, for a row that no rule covers: {first_highest or model.default}"
    if model.weighted:
        yield f"Starting scores: {_by_class(model, model.intercepts)}"
        yield (
            "Every matching rule adds its weight, in log-odds, to the score of its class. "
            "The highest score wins."
        )
        if any(_uneven(model, rated) for rated in model.rules):
            yield "A rule that lists weights by class adds each of those instead."
    elif model.rules:
        yield "Where several rules match, the most confident wins: high precision on many rows."
    if model.rules:
        yield (
            "Support counts the training rows that a rule covers. "
            "Precision is the share of them that have its class."
        )
    if any(rated.contested for rated in model.rules):
        yield "A contested rule stands although a site has rows against it."
    yield from model.words.fine_print(c for rated in model.rules for c in rated.rule.conditions())


def _by_class(model: RuleModel, scores: Sequence[float]) -> str:
    pairs = zip(model.schema.classes, scores, strict=True)
    return ", ".join(f"{label} {_signed(score)}" for label, score in pairs)


def _signed(score: float) -> str:
    return f"{score + 0.0:+.2f}" if abs(score) >= 0.01 or not score else f"{score:+.1g}"


def _figures(model: RuleModel, rated: RatedRule) -> list[str]:
    figures = [f"weight {_signed(model.weight(rated))}"] if model.weighted else []
    figures.append(f"support {rows_of(model, rated)}")
    if rated.precision is not None:
        figures.append(f"precision {percent(rated.precision)}")
    if rated.contested:
        figures.append("contested")
    if _uneven(model, rated):
        figures.append(f"by class: {_by_class(model, rated.weights)}")
    return figures


def _uneven(model: RuleModel, rated: RatedRule) -> bool:
    """One weight tells the whole of a rule only if it treats the other classes alike."""
    pairs = zip(model.schema.classes, rated.weights, strict=False)
    return len({weight for label, weight in pairs if label != rated.rule.label}) > 1


def _rule(model: RuleModel, position: int, width: int | None) -> Iterator[str]:
    rated = model.rules[position]
    number = f"{position + 1:>{len(str(len(model.rules)))}}  "
    first, *others = model.words.phrases(rated.rule.body) or ["always"]
    tests = [f"IF {first}", *(f"and {phrase}" for phrase in others)]
    outcome = [f"THEN {rated.rule.label}", f"[{', '.join(_figures(model, rated))}]"]
    if width is None:
        yield visible(number + " ".join(tests + outcome))
    else:
        margin = " " * len(number)
        yield from packed(tests, number, margin + "   ", width)
        yield from packed(outcome, margin, margin + "   ", width)


def _estimate(model: RuleModel, one: Table, times: Mapping[str, float]) -> str:
    target = model.words.heading(model.schema.target)
    mean, *others = (values[0] for values in estimates.estimates(model, one, times).values())
    if np.isnan(mean):
        return "the model predicts no count, since the exposure is missing or below 0"
    if model.family.baseline_times:
        pairs = zip(times.values(), others, strict=True)
        risks = "".join(f", a risk of {percent(p)} by {model.schema.time(t)}" for t, p in pairs)
        return f"the model gives a hazard ratio of {figure(mean)}{risks}"
    written = Scale(model).estimate
    bounds = " to ".join(map(written, others))
    interval = f" ({COVERAGE:.0%} prediction interval {bounds})" if bounds else ""
    return f"the model predicts {written(mean)} for {target}{interval}"


def _steps(
    model: RuleModel, one: Table, width: int | None, times: Sequence[float] = ()
) -> Iterator[str]:
    if model.card:
        return points_card.row_lines(model, one, width)
    return contributions(Scorecard(model), one, width, times)


def explanation(
    model: RuleModel,
    table: Table,
    row: int,
    name: str,
    width: int | None = None,
    threshold: Threshold | None = None,
    times: Mapping[str, float] | None = None,
) -> Iterator[str]:
    """Why the row at a position gets its prediction. `name` is what to call the row."""
    one = table.take(np.array([row]))
    if not model.family.has_classes:
        yield from wrapped(f"{name}: {_estimate(model, one, times or {})}.", width)
        yield ""
        yield from _steps(model, one, width, [*(times or {}).values()])
        return
    predictions = model.predict(one)
    if threshold:
        predictions = threshold.applied(predictions)
    (label,), (fired,) = predictions.labels.tolist(), predictions.rules_by_row()
    verdict = f"{name}: the model predicts {label} for {model.words.name(model.schema.target)}"
    if fired or model.weighted:
        measure = "probability" if model.weighted else "confidence"
        verdict += f", with {measure} {percent(predictions.confidence[0])}"
    yield from wrapped(f"{verdict}.", width)
    if threshold:
        yield from wrapped(f"{threshold}.", width)
    elif model.balanced:
        yield from wrapped(notes.BALANCED, width)
    if reads_as_scorecard(model):
        yield ""
        yield from _steps(model, one, width)
        return

    if not fired:
        reason = (
            f"No rule covers this row, so it gets the default {'scores' if threshold else 'class'}."
        )
    elif model.weighted:
        fired.sort(key=lambda position: -abs(model.weight(model.rules[position])))
        reason = "The rules that match add their weights, strongest first:"
    else:
        fired.sort(key=lambda position: -model.rules[position].confidence)
        reason = "One rule matches:"
        if len(fired) > 1:
            reason = f"Rule {fired[0] + 1} is the most confident of the {len(fired):,} that match:"
    yield ""
    yield from wrapped(reason, width)
    for position in fired:
        yield from _rule(model, position, width)
    if predictions.probabilities is not None:
        shares = zip(model.schema.classes, predictions.probabilities[0].tolist(), strict=True)
        ranked = sorted(shares, key=lambda pair: -pair[1])
        yield ""
        yield from wrapped(f"Starting scores: {_by_class(model, model.intercepts)}", width)
        chances = ", ".join(f"{label} {percent(share)}" for label, share in ranked)
        yield from wrapped(f"Probabilities: {chances}", width)

    tested = {c.column for position in fired for c in model.rules[position].rule.conditions()}
    if columns := sorted(tested if fired else model.tested_columns()):
        yield ""
        yield "In this row:"
        for column in columns:
            value = model.words.cell(column, one.columns[column])
            yield visible(f"  {model.words.name(column)} is {value}")
