"""A model as a PMML 4.4 document."""

import re
from collections.abc import Iterator, Mapping
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from arguendo.export.derived import inputs_of, remarks
from arguendo.export.outputs import Outputs
from arguendo.export.pmml_expressions import PmmlExpressions
from arguendo.export.pmml_fields import Fields, apply, node
from arguendo.export.pmml_scores import exp, flags, scores_of
from arguendo.export.pmml_values import known, value
from arguendo.export.risks import risks
from arguendo.models.estimates import BOUNDS
from arguendo_core import text
from arguendo_core.errors import InputError
from arguendo_core.model.model import RuleModel

_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
# How far a class that ties with the winner is put behind it: too little to show in a probability.
_BEHIND = -1e-12
_TEXT = {"optype": "categorical", "dataType": "string"}
_NUMERIC = {"optype": "continuous", "dataType": "double"}


def to_pmml(model: RuleModel, asked: Outputs) -> str:
    schema, inputs = model.schema, inputs_of(model)
    fields = Fields(schema, inputs)
    expressions = PmmlExpressions(fields)
    for source in (source for source in inputs if source.derivation):
        expressions.derive(source)
    fields.require([known(name, fields) for name in sorted(model.needed_columns())])
    kind = _TEXT if model.family.has_classes else _NUMERIC
    outputs = [_output(fields, "prediction", "predictedValue", kind)]
    tag, settings = "RegressionModel", {"functionName": "classification"}
    if not model.family.has_classes:
        settings["functionName"] = "regression"
        content, more = _estimates(model, fields, asked)
    elif model.weighted:
        settings["normalizationMethod"] = "softmax"
        content, more = _classes(model, fields, asked)
    else:
        tag, content, more = "RuleSetModel", [_rule_set(model, fields)], []

    classes = (node("Value", value=label) for label in schema.classes if model.family.has_classes)
    target = node("DataField", *classes, name=fields.target, **kind)
    mining = [node("MiningField", name=name) for name in fields.headers]
    document = node(
        "PMML",
        node("Header", node("Application", name="Arguendo"), *map(_annotation, remarks(model))),
        node("DataDictionary", *fields.dictionary(), target),
        node(
            tag,
            node(
                "MiningSchema", *mining, node("MiningField", name=fields.target, usageType="target")
            ),
            node("Output", *outputs, *more),
            node("LocalTransformations", *fields.derived),
            *content,
            **settings,
        ),
        xmlns="http://www.dmg.org/PMML-4_4",
        version="4.4",
    )
    ElementTree.indent(document, " ")
    written = ElementTree.tostring(document, "unicode")
    if bad := _NOT_XML.search(written):
        raise InputError(
            f"this model cannot be written as PMML: one of its names holds the character "
            f"{bad[0]!a}, which XML cannot. Use --format sql, or arguendo predict."
        )
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{written}'


def _annotation(line: str) -> Element:
    """PMML's own comment. One of XML could not hold two dashes."""
    element = node("Annotation")
    element.text = line
    return element


def _output(
    fields: Fields, name: str, feature: str, kind: dict[str, str], *value: Element, **more: str
) -> Element:
    return node("OutputField", *value, name=fields.free_name(name), feature=feature, **kind, **more)


def _computed(fields: Fields, values: Mapping[str, Element]) -> list[Element]:
    for answered in fields.answered:
        values = {n: apply("if", apply("isNotMissing", answered), v) for n, v in values.items()}
    return [_output(fields, name, "transformedValue", _NUMERIC, v) for name, v in values.items()]


def _compound(operator: str, predicates: list[Element]) -> Element:
    if len(predicates) > 1:
        return node("CompoundPredicate", *predicates, booleanOperator=operator)
    return predicates[0] if predicates else node("True" if operator == "and" else "False")


def _rule_set(model: RuleModel, fields: Fields) -> Element:
    def are(names: list[str], value: str) -> list[Element]:
        return [node("SimplePredicate", field=n, operator="equal", value=value) for n in names]

    rules, answered = [], are([field.attrib["field"] for field in fields.answered], "1")
    for position in model.by_priority():
        rated = model.rules[position]
        required, exceptions = flags(rated.rule.body, fields)
        unless = [_compound("or", are(exception, "0")) for exception in exceptions]
        counts = {"recordCount": str(rated.support), "nbCorrect": str(rated.correct)}
        rules.append(
            node(
                "SimpleRule",
                _compound("and", answered + are(required, "1") + unless),
                id=str(position + 1),
                score=rated.rule.label,
                **(counts if rated.support else {}),
                confidence=text.number(rated.confidence),
            )
        )
    # Scorers do not all fall back on defaultScore, nor all accept a set with no rule.
    rules.append(
        node(
            "SimpleRule",
            _compound("and", answered),
            id="default",
            score=model.default,
            confidence="0",
        )
    )
    method = node("RuleSelectionMethod", criterion="firstHit")
    default = {} if answered else {"defaultScore": model.default, "defaultConfidence": "0"}
    return node("RuleSet", method, *rules, **default)


def _estimates(
    model: RuleModel, fields: Fields, asked: Outputs
) -> tuple[list[Element], list[Element]]:
    """The regression table, and the outputs that follow the prediction."""
    family = model.family
    (mean,) = scores_of(model, fields)
    if family.link == "log":
        mean = exp(mean)
    if family.exposure:
        exposure = value(family.exposure, fields)
        count = apply("if", apply("greaterOrEqual", exposure, 0), apply("*", mean, exposure))
        mean = apply("if", known(family.exposure, fields), count)
    mean = fields.add("expected", mean)
    values = {n: apply("+", mean, end) for n, end in zip(BOUNDS, family.residuals, strict=False)}
    ratios = [mean]
    for part in model.parts:  # even with no risk asked for, one may leave a row with no answer
        (score,) = scores_of(part, fields)
        ratios.append(fields.add("ratio in another part", exp(score)))
    values |= risks(model, ratios, asked.times, apply, _chance)
    return [_table(fields, mean)], _computed(fields, values)


def _chance(hazard: Element) -> Element:
    return apply("-", 1, exp(apply("-", 0, hazard)))


def _classes(
    model: RuleModel, fields: Fields, asked: Outputs
) -> tuple[list[Element], list[Element]]:
    """A regression table for each class, and the outputs of their probabilities."""
    classes, scores = model.schema.classes, list(scores_of(model, fields))
    names = [f"probability_{label}" for label in classes]
    if not (model.balanced or asked.threshold):
        pairs = zip(names, classes, strict=True)
        outputs = [_output(fields, name, "probability", _NUMERIC, value=c) for name, c in pairs]
        return list(_regression_tables(model, fields, scores)), outputs
    # The tables' likeliest class is the prediction, so they cannot also give the probabilities.
    logs = [apply("+", *pair) for pair in zip(scores, model.risk_offsets, strict=True)]
    top = fields.add("highest log of a chance", apply("max", logs[0], *logs))
    odds = [exp(apply("-", log, top)) for log in logs]
    total = fields.add("sum of the chances", apply("sum", 0, *odds))
    shares = [
        fields.add(f"chance of {label}", apply("/", own, total))
        for label, own in zip(classes, odds, strict=True)
    ]
    if threshold := asked.threshold:
        code, scores = classes.index(threshold.label), list(shares)
        passes = apply("greaterOrEqual", shares[code], threshold.least)
        scores[code] = fields.add("rank under the threshold", apply("if", passes, 2, -1))
    outputs = _computed(fields, dict(zip(names, shares, strict=True)))
    return list(_regression_tables(model, fields, scores)), outputs


def _table(fields: Fields, field: Element, **more: str) -> Element:
    """A table gives no result if one of its predictors is missing."""
    pairs = ((field, "1"), *((answered, "0") for answered in fields.answered))
    terms = (node("NumericPredictor", name=f.attrib["field"], coefficient=c) for f, c in pairs)
    return node("RegressionTable", *terms, intercept="0", **more)


def _regression_tables(
    model: RuleModel, fields: Fields, scores: list[Element]
) -> Iterator[Element]:
    """Scorers break ties in different ways, so they get none: only the winner's margin is 0."""
    best = fields.add("highest score", apply("max", *scores) if scores[1:] else scores[0])
    places = [apply("if", apply("equal", s, best), i, len(scores)) for i, s in enumerate(scores)]
    winner = fields.add("first class with that score", apply("min", *places, len(scores)))
    for index, (label, score) in enumerate(zip(model.schema.classes, scores, strict=True)):
        behind = apply("min", apply("-", score, best), _BEHIND)
        margin = apply("if", apply("equal", winner, index), 0, behind)
        yield _table(fields, fields.add(f"margin of {label}", margin), targetCategory=label)
