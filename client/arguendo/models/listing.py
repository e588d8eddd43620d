"""A model, and its answer for one row, in words."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np
from rich.cells import cell_len

from arguendo_core import text
from arguendo_core.data.table import Table
from arguendo_core.model.model import RatedRule, RuleModel
from arguendo_core.rules.wording import describe_cell, phrases, visible


def listing(model: RuleModel, width: int | None = None) -> Iterator[str]:
    """The model's lines. Without a `width`, each rule takes one, so that `grep` finds it whole."""
    for paragraph in _introduction(model):
        yield from _wrapped(paragraph, width)
    yield ""
    for position in range(len(model.rules)):
        yield from _rule(model, position, width)
    if model.rules:
        yield ""
    for paragraph in _legend(model):
        yield from _wrapped(paragraph, width)


def _introduction(model: RuleModel) -> Iterator[str]:
    schema, origin = model.schema, model.origin
    rules = text.count(len(model.rules), "weighted rule" if model.weighted else "rule")
    yield f"{rules} for {schema.target}: {', '.join(schema.classes)}"
    if origin.strategy or origin.sites:
        strategy = f" by {origin.strategy}" if origin.strategy else ""
        sites = f" at {text.count(len(origin.sites), 'site')}: {', '.join(origin.sites)}"
        yield f"Learned{strategy}{sites if origin.sites else ''}"
    if origin.absent:
        yield f"Sites left out: {', '.join(origin.absent)}"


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


def _by_class(model: RuleModel, scores: Sequence[float]) -> str:
    pairs = zip(model.schema.classes, scores, strict=True)
    return ", ".join(f"{label} {_signed(score)}" for label, score in pairs)


def _signed(score: float) -> str:
    return f"{score + 0.0:+.2f}" if abs(score) >= 0.01 or not score else f"{score:+.1g}"


def _percent(share: float) -> str:
    """Rounding never turns nearly all into all."""
    return f"{min(share, 0.999) if share < 1 else share:.1%}".replace(".0%", "%")


def _figures(model: RuleModel, rated: RatedRule) -> list[str]:
    figures = [f"weight {_signed(model.weight(rated))}"] if model.weighted else []
    figures.append(f"support {rated.support:,}")
    if rated.precision is not None:
        figures.append(f"precision {_percent(rated.precision)}")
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
    first, *others = phrases(rated.rule.body, model.schema) or ["always"]
    tests = [f"IF {first}", *(f"and {phrase}" for phrase in others)]
    outcome = [f"THEN {rated.rule.label}", f"[{', '.join(_figures(model, rated))}]"]
    if width is None:
        yield visible(number + " ".join(tests + outcome))
    else:
        margin = " " * len(number)
        yield from _packed(tests, number, margin + "   ", width)
        yield from _packed(outcome, margin, margin + "   ", width)


def _packed(pieces: Iterable[str], first: str, indent: str, width: int) -> Iterator[str]:
    """Lines that break between pieces, and within one only if it is too long for a line."""
    room = max(width - len(indent), 10)
    parts = chain.from_iterable(
        [piece] if len(piece) <= room else textwrap.wrap(piece, room, break_on_hyphens=False)
        for piece in map(visible, pieces)
    )
    line = first + next(parts, "")
    for part in parts:
        if cell_len(line) + 1 + cell_len(part) <= width:
            line += f" {part}"
        else:
            yield line
            line = indent + part
    yield line


def _wrapped(paragraph: str, width: int | None) -> Iterable[str]:
    return _packed(paragraph.split(" "), "", "", width) if width else [visible(paragraph)]


def explanation(
    model: RuleModel, table: Table, row: int, name: str, width: int | None = None
) -> Iterator[str]:
    """Why the row at a position gets its class. `name` is what to call the row."""
    one = table.take(np.array([row]))
    predictions = model.predict(one)
    (label,), (fired,) = predictions.labels.tolist(), predictions.rules_by_row()
    verdict = f"{name}: the model predicts {label} for {model.schema.target}"
    if fired or model.weighted:
        measure = "probability" if model.weighted else "confidence"
        verdict += f", with {measure} {_percent(predictions.confidence[0])}"
    yield from _wrapped(f"{verdict}.", width)

    if not fired:
        reason = "No rule covers this row, so it gets the default class."
    elif model.weighted:
        fired.sort(key=lambda position: -abs(model.weight(model.rules[position])))
        reason = "The rules that match add their weights, strongest first:"
    else:
        fired.sort(key=lambda position: -model.rules[position].confidence)
        reason = "One rule matches:"
        if len(fired) > 1:
            reason = f"Rule {fired[0] + 1} is the most confident of the {len(fired):,} that match:"
    yield ""
    yield from _wrapped(reason, width)
    for position in fired:
        yield from _rule(model, position, width)
    if predictions.probabilities is not None:
        shares = zip(model.schema.classes, predictions.probabilities[0].tolist(), strict=True)
        ranked = sorted(shares, key=lambda pair: -pair[1])
        yield ""
        yield from _wrapped(f"Starting scores: {_by_class(model, model.intercepts)}", width)
        chances = ", ".join(f"{label} {_percent(share)}" for label, share in ranked)
        yield from _wrapped(f"Probabilities: {chances}", width)

    tested = {c.column for position in fired for c in model.rules[position].rule.conditions()}
    if columns := sorted(tested if fired else model.tested_columns()):
        yield ""
        yield "In this row:"
        for column in columns:
            value = describe_cell(
                one.columns[column], 0, model.schema.by_name[column], model.schema
            )
            yield visible(f"  {column} is {value}")
