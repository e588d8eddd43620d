"""A model as a PMML 4.4 document."""

import re
from collections.abc import Iterator
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from arguendo.export.inputs import inputs_of
from arguendo.export.pmml_fields import Fields, apply, constant, data_field, node
from arguendo_core import text
from arguendo_core.errors import InputError
from arguendo_core.model.model import RuleModel
from arguendo_core.rules.rule import Body, Conjunction, Remainder

_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
# How far a class that ties with the winner is put behind it: too little to show in a probability.
_BEHIND = -1e-12


def to_pmml(model: RuleModel) -> str:
    schema, inputs = model.schema, inputs_of(model)
    fields = Fields(schema, inputs)
    outputs = [_output(fields, "prediction", "predictedValue", "categorical", "string")]
    if model.weighted:
        tag, settings = "RegressionModel", {"normalizationMethod": "softmax"}
        content = list(_regression_tables(model, fields))
        outputs += [
            _output(fields, f"probability_{c}", "probability", "continuous", "double", value=c)
            for c in schema.classes
        ]
    else:
        tag, settings, content = "RuleSetModel", {}, [_rule_set(model, fields)]

    classes = (node("Value", value=label) for label in schema.classes)
    target = node(
        "DataField", *classes, name=schema.target, optype="categorical", dataType="string"
    )
    mining = [node("MiningField", name=source.column.name) for source in inputs]
    document = node(
        "PMML",
        node("Header", node("Application", name="Arguendo")),
        node("DataDictionary", *map(data_field, inputs), target),
        node(
            tag,
            node(
                "MiningSchema", *mining, node("MiningField", name=schema.target, usageType="target")
            ),
            node("Output", *outputs),
            node("LocalTransformations", *fields.derived),
            *content,
            functionName="classification",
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


def _output(
    fields: Fields, name: str, feature: str, optype: str, data_type: str, **more: str
) -> Element:
    name = fields.free_name(name)
    return node(
        "OutputField", name=name, feature=feature, optype=optype, dataType=data_type, **more
    )


def _flags(body: Body, fields: Fields) -> tuple[list[str], list[list[str]]]:
    """The fields that must all be 1, and for each exception those that must not all be."""
    base, exceptions = (body.base, body.exceptions) if isinstance(body, Remainder) else (body, ())
    assert isinstance(base, Conjunction)
    first, *others = (list(map(fields.test, part.conditions)) for part in (base, *exceptions))
    return first, others


def _compound(operator: str, predicates: list[Element]) -> Element:
    if len(predicates) > 1:
        return node("CompoundPredicate", *predicates, booleanOperator=operator)
    return predicates[0] if predicates else node("True" if operator == "and" else "False")


def _rule_set(model: RuleModel, fields: Fields) -> Element:
    def are(names: list[str], value: str) -> list[Element]:
        return [node("SimplePredicate", field=n, operator="equal", value=value) for n in names]

    rules = []
    for position in model.by_priority():
        rated = model.rules[position]
        required, exceptions = _flags(rated.rule.body, fields)
        unless = [_compound("or", are(exception, "0")) for exception in exceptions]
        rules.append(
            node(
                "SimpleRule",
                _compound("and", are(required, "1") + unless),
                id=str(position + 1),
                score=rated.rule.label,
                recordCount=str(rated.support),
                nbCorrect=str(rated.correct),
                confidence=text.number(rated.confidence),
            )
        )
    # Scorers do not all fall back on defaultScore, nor all accept a set with no rule.
    rules.append(
        node("SimpleRule", node("True"), id="default", score=model.default, confidence="0")
    )
    method = node("RuleSelectionMethod", criterion="firstHit")
    return node("RuleSet", method, *rules, defaultScore=model.default, defaultConfidence="0")


def _product(factors: list[Element]) -> Element:
    return apply("product", *factors) if len(factors) > 1 else next(iter(factors), constant(1))


def _scores(model: RuleModel, fields: Fields) -> Iterator[Element]:
    """A regression table leaves the order of its additions to the scorer, so they are made here."""
    matches = []
    for number, rated in enumerate(model.rules, 1):
        required, exceptions = _flags(rated.rule.body, fields)
        base, *others = ([node("FieldRef", field=n) for n in p] for p in (required, *exceptions))
        unless = [apply("-", 1, _product(exception)) for exception in others]
        matches.append(fields.add(f"rule {number}", _product(base + unless)))
    for index, label in enumerate(model.schema.classes):
        terms = [
            apply("*", match, rated.weights[index])
            for match, rated in zip(matches, model.rules, strict=True)
            if rated.weights[index]
        ]
        score = constant(model.intercepts[index])
        for count, term in enumerate(terms, 1):
            score = apply("+", score, term)
            if count % 30 == 0 and count < len(terms):  # a parser limits how deep elements nest
                score = fields.add(f"score of {label} after {count} weights", score)
        yield fields.add(f"score of {label}", score)


def _regression_tables(model: RuleModel, fields: Fields) -> Iterator[Element]:
    """Scorers break ties in different ways, so they get none: only the winner's margin is 0."""
    scores = list(_scores(model, fields))
    best = fields.add("highest score", apply("max", *scores) if scores[1:] else scores[0])
    places = [apply("if", apply("equal", s, best), i, len(scores)) for i, s in enumerate(scores)]
    winner = fields.add("first class with that score", apply("min", *places, len(scores)))
    for index, (label, score) in enumerate(zip(model.schema.classes, scores, strict=True)):
        behind = apply("min", apply("-", score, best), _BEHIND)
        margin = apply("if", apply("equal", winner, index), 0, behind)
        name = fields.add(f"margin of {label}", margin).attrib["field"]
        term = node("NumericPredictor", name=name, coefficient="1")
        yield node("RegressionTable", term, intercept="0", targetCategory=label)
