"""A model as one web page that works out a risk. The page holds it as data, for a fixed script."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from arguendo.export.calculator_form import Form
from arguendo.export.outputs import Outputs
from arguendo.export.risks import risks
from arguendo.models import notes, points_card
from arguendo.models.effects import round_times
from arguendo.models.listing import introduction
from arguendo.models.shares import Shares
from arguendo.pages import templates
from arguendo_core.data import made_up
from arguendo_core.data.expression import Expression, apply, number
from arguendo_core.data.lowering import lowered
from arguendo_core.errors import InputError
from arguendo_core.families.base import FAR
from arguendo_core.model.expressions import covers, terms_of, weighted_sum
from arguendo_core.model.model import RuleModel


def to_html(model: RuleModel, asked: Outputs) -> str:
    if not (model.weighted and (model.family.has_classes or model.family.baseline_times)):
        raise InputError(
            "the page works out a risk, which only a sealed model of classes or of a time gives. "
            "Use --format sql or pmml."
        )
    if asked.threshold:
        raise InputError("the page gives risks, and chooses no class. Leave out --threshold.")
    form, shares = Form(model), Shares(model)
    times = _times(model, asked)
    chances = _risks_by(model, times) if times else _probabilities(model)
    figures = [(label, form.place(risk), "risk") for label, risk in chances.items()]
    if scaling := asked.scaling:
        start = scaling.offset + float(scaling.by_class @ model.intercepts)
        score = weighted_sum(start, [*terms_of(model)], scaling.by_class)
        figures.append(("Score", form.place(score), "score"))
    card = _card(model, form)
    data = {
        "needs": [(form.place(test), words) for test, words in form.needs()],
        "doubts": [(form.place(test), words) for test, words in form.doubts()],
        "drivers": [] if card else [*_drivers(shares, form)],
        "classes": [] if shares.card.scale.single else [*map(model.words.outcome, _names(model))],
        "steps": form.steps,
    }
    environment = templates("arguendo.export", "calculator.css", "calculator.js")
    return environment.get_template("calculator.html").render(
        title=_title(model),
        made_up=made_up.NOTICE if model.origin.made_up else "",
        fields=form.fields,
        figures=figures,
        card=card,
        scale=shares.card.scale,
        remarks=[*_remarks(model, asked)],
        provenance=[
            line.removesuffix(".") for line in introduction(model) if line != made_up.NOTICE
        ],
        data=data,
    )


def _names(model: RuleModel) -> tuple[str, ...]:
    return (model.event,) if model.event else model.schema.classes


def _title(model: RuleModel) -> str:
    words, family = model.words, model.family
    if model.event:
        return f"Risk of {words.outcome(model.event)}"
    if family.has_classes:
        return f"Chances for {words.name(model.schema.target)}"
    return f"Risk of {family.cause or words.name(family.event)}"


def _times(model: RuleModel, asked: Outputs) -> list[float]:
    """Those asked for, or else round ones. A card's own always comes first."""
    if not model.family.baseline_times:
        return []
    own = [model.card.at] if model.card and model.card.at else []
    last = min(model.last_time, model.family.baseline_times[-1])
    return [*dict.fromkeys([*own, *asked.times.values()])] or round_times(last)


def _scores(model: RuleModel) -> list[Expression]:
    terms, starts = [*terms_of(model)], np.add(model.intercepts, model.risk_offsets)
    return [
        weighted_sum(start, terms, own)
        for start, own in zip(starts, np.eye(len(starts)), strict=True)
    ]


def _probabilities(model: RuleModel) -> dict[str, Expression]:
    scores = _scores(model)
    highest = apply("max", *scores)
    odds = [apply("exp", apply("-", score, highest)) for score in scores]
    total, by_class = apply("+", *odds), dict(zip(model.schema.classes, odds, strict=True))
    return {
        "Risk" if model.event else model.words.outcome(name): apply("/", by_class[name], total)
        for name in _names(model)
    }


def _risks_by(model: RuleModel, times: Sequence[float]) -> dict[str, Expression]:
    clipped = (
        lowered("min", apply("max", *_scores(p), -FAR), number(FAR)) for p in model.every_part
    )
    return risks(
        model,
        [apply("exp", score) for score in clipped],
        {f"Risk by {model.schema.time(time)}": time for time in times},
        apply,
        lambda hazard: apply("-", 1, apply("exp", apply("*", -1, hazard))),
    )


def _drivers(shares: Shares, form: Form) -> Iterator[dict[str, Any]]:
    """Each column, with the step that gives its log ratio for each of the scale's classes."""
    scale, classes = shares.card.scale, len(shares.model.intercepts)
    factors = np.array([scale.effect(unit).values for unit in np.eye(classes)]).T
    for name, terms in shares.by_column.items():
        effects = [form.place(weighted_sum(0, terms, own)) for own in factors]
        yield form.shown(name) | {"usual": shares.usual(name), "effects": effects}


def _card(model: RuleModel, form: Form) -> dict[str, Any] | None:
    if not model.card:
        return None
    bodies = [rated.rule.body for rated in model.rules]
    lines = [*zip(bodies, model.card.points, strict=True)]
    total = apply("+", 0, *(apply("*", points, covers(body)) for body, points in lines))
    return {
        "lines": [(model.words.body(b), points, form.place(covers(b))) for b, points in lines],
        "total": form.place(total),
        "table": points_card.risks(model)[1:],
    }


def _remarks(model: RuleModel, asked: Outputs) -> Iterator[str]:
    if asked.scaling:
        yield str(asked.scaling)
    if model.parts:
        yield (
            "The risk allows for competing events. What drives it is shown for this cause's own "
            "hazard, though a column may act through theirs too."
        )
    if asked.site:
        yield f"The baseline is that of the site {asked.site}."
    if model.site_effects:
        yield "Each site had its own baseline. This page has the common one, as for a new site."
    yield from points_card.legend(model) if model.card else notes.missing(model)
