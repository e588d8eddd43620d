"""What a reader must be told about a model, in sentences that `show` and the report share."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from arguendo.models.column_card import is_noisy
from arguendo.models.effects import Scale, Z
from arguendo.models.scorecard import Scorecard
from arguendo.models.terms import coefficients
from arguendo_core import text
from arguendo_core.data.schema import Column, Kind
from arguendo_core.data.table import Table
from arguendo_core.families.base import COVERAGE
from arguendo_core.model.model import Missing, RuleModel
from arguendo_core.model.reversals import reversals
from arguendo_core.model.training import PrivacyBound, Sampling
from arguendo_core.rules.wording import describe_threshold
from arguendo_learners.sealed.search.formula.made_up import one_row

BALANCED = (
    "The model was learned with --balance, so it picks a class as if all were equally common, and "
    "that class may not be the likeliest. Its risks are corrected to the classes' true shares."
)


def outcome_of(model: RuleModel) -> str:
    return model.family.described(model.schema)


def size_of(model: RuleModel) -> str:
    if model.card:
        return f"A card of {text.count(model.terms, 'condition')}"
    if model.formula:
        return f"A formula of {text.count(model.terms, 'coefficient')}"
    rules = text.count(len(model.rules), "rule")
    if not model.linear:
        return rules
    linear = text.count(len(model.linear), "linear term")
    return f"{rules} and {linear}" if model.rules else linear


def _bound(privacy: PrivacyBound) -> str:
    unit = " for each person" if privacy.person else ""
    return f"differential privacy{unit} (ε = {privacy.epsilon:g}, δ = {privacy.delta:g})"


def history(model: RuleModel) -> Iterator[str]:
    if privacy := model.origin.privacy:
        yield f"Learned with {_bound(privacy)}."
    for refit in model.origin.refits:
        verb = "Recalibrated" if refit.recalibrated else "Refitted"
        sites = f"{text.count(len(refit.sites), 'site')}: {', '.join(refit.sites)}"
        yield f"{verb}{f' with {_bound(refit.privacy)}' if refit.privacy else ''} at {sites}"
    fits = model.origin.fits
    if is_noisy(model):
        yield "Its weights and counts (~) include noise."
    if (last := fits[-1].privacy) and last.counts_people:
        yield f"Counts are of people, by {last.person!r}."
    if any(fit.privacy for fit in fits) and not all(fit.privacy for fit in fits):
        yield "That bound does not cover the rows of a fit without noise."


def reference(card: Scorecard, times: Sequence[float] = ()) -> str:
    """Where a row starts from, and how the lines take it on."""
    model, scale = card.model, card.scale
    level = scale.level(card.start, card.reference, times)
    if not model.terms:
        return f"The model has no terms, so every row has {level}."
    if not scale.ratios:
        how = "adds to that"
    elif scale.single:
        how = f"multiplies its {scale.quantity}, by the {scale.quantity} ratio shown"
    else:
        how = "multiplies these, which are then scaled to add up to 100%"
    if model.formula:
        start = f"The reference case{case(card)} starts with {level}."
        each = f"A line is for a change in that one column, and {how}."
        gone = "; ".join(model.formula.left_out)
        but = gone and f", without what the rows could not give: {gone}"
        return f"The formula is {model.formula.text}{but}. {start} {each}"
    who = "The reference case has each column's reference value, and" if card.cards else "A row"
    return f"{who} starts with {level}. Each line that fits a row {how}."


def case(card: Scorecard) -> str:
    """A formula's reference case, as a remark in brackets."""
    if not card.model.formula:
        return ""
    return f" ({_cells(card.model, card.reference, card.model.formula.case)})"


def _cells(model: RuleModel, row: Table, names: Iterable[str]) -> str:
    words = model.words
    return ", ".join(f"{words.name(name)} {words.cell(name, row.columns[name])}" for name in names)


def knots(model: RuleModel) -> Iterator[str]:
    for variable in model.formula.variables if model.formula else ():
        if variable.knots:
            column = model.schema.by_name.get(variable.expression.name, Column("", Kind.NUMBER))
            places = ", ".join(describe_threshold(knot, column) for knot in variable.knots)
            where = "at" if variable.expression.name else "where its argument is"
            term = model.words.term(variable.label)
            yield f"{term} is a restricted cubic spline, with knots {where} {places}."


def labels(model: RuleModel) -> Iterator[str]:
    """Which of a table's columns the labels stand for."""
    names = [model.schema.target, *sorted(model.tested_columns())]
    if key := model.words.key(name for name in names if name in model.schema.labels):
        yield f"The labels stand for these columns. {'; '.join(key)}."


def part_heading(part: RuleModel) -> str:
    """What introduces the table of one of a model's other parts."""
    if not part.terms:
        return f"The model has no terms for {outcome_of(part)}."
    return f"The model also has {size_of(part).lower()} for {outcome_of(part)}."


def cautions(card: Scorecard) -> Iterator[str]:
    """What bears on how far the figures can be trusted, and where."""
    model, family = card.model, card.model.family
    if model.optimistic and any(line.effect and line.effect.errors for line in card.lines):
        yield (
            "The intervals are optimistic: they do not allow for the search that chose the terms. "
            "Weak effects are also shrunk, which predicts better. To estimate an effect, name the "
            "predictors in --guidance and turn the search off."
        )
    if model.sampling and model.sampling.weights:
        yield f"The fit is weighted by {model.sampling.weights!r}. Counts are not."
    yield from imputations(model)
    yield from intervals(model)
    yield from constraints(model)
    yield from reversals(model)
    if model.balanced:
        yield BALANCED
    if model.site_effects:
        yield from _sites(model, card.scale)
    if family.residuals:
        low, high = map(card.scale.number, family.residuals)
        yield f"For {COVERAGE:.0%} of rows, the true value is {low} to {high} from the prediction."
    yield from family.cautions()


def constraints(model: RuleModel) -> Iterator[str]:
    for way, columns in (
        ("rises", model.constraints.increasing),
        ("falls", model.constraints.decreasing),
    ):
        if columns:
            of = model.constraints.risk_of or model.event
            subject = f"risk of {model.words.outcome(of)}" if of else "prediction"
            names = ", ".join(map(model.words.name, columns))
            yield f"By constraint, the {subject} only {way} with {names}."


def imputations(model: RuleModel) -> Iterator[str]:
    if not (model.formula and (pooled := model.formula.imputations)):
        return
    gaps = [f"{model.words.name(s.column)} {s.missing:.1%}" for s in model.summaries if s.missing]
    shares = f" Missing in training: {', '.join(gaps)}." if gaps else ""
    yield (
        f"Gaps were imputed {pooled.count} times, by chained equations that agree with the "
        "formula, and the fits were pooled by Rubin's rules. That takes values to be missing at "
        f"random, given the outcome and the formula's columns.{shares} Counts by level are of "
        "observed values."
    )
    lost = (f"{column.name} {column.missing_information:.0%}" for column in model.formula.columns)
    yield f"The fraction of missing information is: {'; '.join(lost)}."
    if pooled.widened > 1:
        yield (
            f"The standard errors are {pooled.widened:g} times Rubin's, which makes the intervals "
            "Student's, on the fewest of Barnard and Rubin's degrees of freedom."
        )


def intervals(model: RuleModel) -> Iterator[str]:
    """How the intervals were made, or why there are none."""
    recalibrated = any(refit.recalibrated for refit in model.origin.refits)
    if any(own.effect.errors for own in coefficients(model)[1:]):
        if model.sampling:
            yield from _sampling(model.sampling, noisy=bool(model.origin.fits[-1].privacy))
        elif model.family.robust:
            yield (
                "The residuals vary more in some rows than in others, so the intervals are robust "
                "ones (HC3)."
            )
        elif model.sandwich:
            yield (
                "By White's test the residuals vary more in some rows than in others, so the "
                "model's own intervals may be too narrow or too wide. The report's tables give "
                "the sandwich's (HC3) beside them. P values use the model's own."
            )
    elif model.terms and len(model.schema.classes) > 2 and not recalibrated:
        why = "Under noise" if is_noisy(model) else "In this fit"
        yield (
            f"{why} the classes' weights were not measured together, so there are no intervals. "
            "For intervals, model one class against the rest."
        )


def _sampling(sampling: Sampling, noisy: bool) -> Iterator[str]:
    if noisy:
        given = {"a person's rows being alike": sampling.person, "the weights": sampling.weights}
        causes = [cause for cause, column in given.items() if column]
        yield f"The intervals allow for {' and for '.join(causes)}, and are cautious."
    elif sampling.person:
        people = text.count(sampling.people, "person", "people")
        yield f"The intervals are cluster-robust, over {people} by {sampling.person!r}."
    else:
        yield "The intervals are robust ones, from a sandwich that allows for the weights."
    if sampling.widened > 1:
        yield (
            f"With so few {'people' if sampling.person else 'rows'}, the standard errors are "
            f"{sampling.widened:g} times the usual sandwich's, which makes the intervals Student's."
        )


def _sites(model: RuleModel, scale: Scale) -> Iterator[str]:
    assert model.site_effects
    if len(model.origin.fits[-1].sites) == 1:
        yield "The model was fitted at one site, so it cannot say how much sites differ."
        return
    spread = scale.effect(
        np.zeros(len(model.intercepts)), [model.site_effects.spread] * len(model.intercepts)
    ).errors[0]
    differ = "The sites' baselines do not differ by more than chance."
    if spread:
        differ = (
            f"Against the average site, {COVERAGE:.0%} of sites are expected to have "
            f"{scale.quantity} {scale.amount(-Z * spread)} to {scale.amount(Z * spread)}."
        )
    yield (
        f"Each site had its own baseline, so the terms compare rows within a site. {differ} "
        "Predictions use one common baseline, which is what a new site gets."
    )
    if baselines := model.site_effects.baselines:
        each = (f"{b.site} {scale.words(scale.effect(b.offsets))}" for b in baselines)
        yield f"The sites' own baselines, which --site chooses: {'; '.join(each)}."


def missing(model: RuleModel) -> Iterator[str]:
    """How a new row is treated where it lacks a value."""
    if model.missing is Missing.DROP:
        yield "A row that lacks a value in one of the model's columns gets no prediction."
    elif model.formula and model.formula.fills:
        fills = _cells(model, one_row(model.formula.fills), model.formula.fills)
        yield (
            f"In a new row a missing value counts as its column's typical one ({fills}). The "
            "prediction is then less sure than any interval says."
        )
    elif model.formula:
        yield (
            "A missing value counts as the reference case's, and any term for missing values "
            "applies on top."
        )


def how_to_read(card: Scorecard) -> Iterator[str]:
    """The legend of a scorecard's lines, less that of their counts."""
    model, lines = card.model, card.lines
    yield from missing(model)
    if card.formula:
        yield from knots(model)
        if any(line.where for line in lines):
            yield (
                "Where columns interact, a line sets a value against its reference while the "
                "others stay as it says."
            )
        if any(isinstance(usual, str) for usual in card.formula.contrasts.design.case.values()):
            yield 'A category that is not listed counts as the reference, or as "any other".'
    elif card.cards and model.missing is not Missing.DROP:
        yield (
            "A missing value, or a category that is not listed, counts as the reference unless a "
            "line names it."
        )
    yield from model.words.fine_print(card.conditions)
    if any(line.slope for own in card.cards for line in own.lines):
        yield "A slope holds between any limits given, and a value beyond one counts as that limit."
    if any(line.until for line in lines):
        yield (
            "Where a column has a slope and bands, the bands give its whole effect, slope "
            "included, from their lower end to their upper."
        )
    for number in card.divided:
        rule = model.words.body(model.rules[number - 1].rule.body)
        yield (
            f"The reference case meets rule {number} ({rule}), so its columns' lines include it. "
            "Its joining line keeps a row that fails several conditions from counting it twice."
        )
    if not card.scale.single:
        yield "A line names the classes that it moves most. The model file has them all."


def legend(card: Scorecard) -> Iterator[str]:
    yield from how_to_read(card)
    model, counted = card.model, [line.counted for line in card.lines if line.counted]
    if counted:
        crude = f" Their share of {card.scale.event} is crude: it allows for no other term."
        unit = card.unit
        yield f"{unit.capitalize()} counts the training {unit} that a line fits." + (
            crude if model.event else ""
        )
    if any(rated.partial for rated in counted):
        yield "A count with + lacks the rows of sites that had too few to report."
    if any(not rated.support for rated in counted):
        if is_noisy(model):
            yield "A count is withheld where the noise would drown it."
        else:
            yield "A count is withheld where a line fits too few rows, or all but a few."
