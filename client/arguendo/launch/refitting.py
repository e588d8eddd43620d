"""The settings of a refit: a run of `sealed` that is given a model's terms."""

from dataclasses import replace

from arguendo_coordinator.validation.given import about
from arguendo_core import text
from arguendo_core.data.conditions import Interval
from arguendo_core.errors import InputError
from arguendo_core.host.files import validated
from arguendo_core.model.model import RatedRule, RuleModel
from arguendo_core.rules.rule import Conjunction, Rule
from arguendo_core.settings.guidance import Guidance
from arguendo_core.settings.spec import MOST_RULES, RunSpec
from arguendo_learners.sealed.search.constraints import Constraints

# About the ridge that the search put on its rules. Without one, a pure rule's weight has no bound.
_SEARCH_PENALTY = 1.0


def refitting(model: RuleModel, spec: RunSpec) -> RunSpec:
    """`spec` has what the user asked for. The model says how its outcome is to be fitted."""
    asked, family = spec.guidance, model.family
    if not (model.weighted and all(isinstance(r.rule.body, Conjunction) for r in model.rules)):
        raise InputError(
            "only a model from the sealed strategy has weights to fit again. Learn a new one, and "
            "name the rules that you want under include in --guidance."
        )
    if spec.recalibrate and asked.model_fields_set:
        raise InputError(
            "recalibration keeps the model's weights in proportion, and takes no guidance. Leave "
            "that out, or refit every weight."
        )
    if model.formula and asked.model_fields_set:
        raise InputError("a formula's model takes no guidance. Run again with another --formula.")
    search = asked.search and "search" in asked.model_fields_set
    errors = [*(rated.errors for rated in model.rules), *(term.errors for term in model.linear)]
    searched = model.optimistic or not (any(errors) or model.formula)
    model = replace(_terms_to_fit(model, asked), optimistic=searched)
    terms = max(part.terms for part in model.every_part)
    if not (terms or asked.include or search):
        raise InputError("the model has no term left to fit. Name some in --guidance, or run anew.")
    # With no search, an excluded column only loses the model's terms, so that others can be named.
    columns = set(map(text.key, model.schema.by_name))
    exclude = (w for w in asked.exclude if search or (asked.include and text.key(w) not in columns))
    guidance = {"search": search, "exclude": tuple(exclude)}
    if searched and not spec.recalibrate and "penalty" not in asked.model_fields_set:
        guidance["penalty"] = _SEARCH_PENALTY
    rules = (rated.rule for part in model.every_part for rated in part.rules)
    longest = max((len([*rule.conditions()]) for rule in rules), default=0)
    settings = {
        "guidance": asked.model_copy(update=guidance),
        "max_rules": max(spec.max_rules, terms) if search else MOST_RULES,
        "max_conditions": max(spec.max_conditions, longest),
        "balance": model.balanced,
        "site_effects": spec.site_effects
        or (model.site_effects is not None and len(spec.sites) > 1),
        "missing": model.missing.value if model.formula else spec.missing,
        "outcome": family.name,
        **family.settings,
    }
    return about(model, validated(RunSpec, dict(spec) | settings))


def _terms_to_fit(model: RuleModel, guidance: Guidance) -> RuleModel:
    """Without what is excluded. What a linear term adds for a missing value becomes a rule."""
    constraints = Constraints(model.schema, Guidance(exclude=guidance.exclude))
    gaps = [
        RatedRule(
            Rule(Conjunction((Interval(t.column, 0, 0, True),)), model.default), weights=t.missing
        )
        for t in model.linear
        if t.missing
    ]
    rules = (
        rated
        for rated in (*model.rules, *gaps)
        if isinstance(body := rated.rule.body, Conjunction)
        and body.conditions
        and not constraints.bans(body)
    )
    linear = (
        replace(t, missing=()) for t in model.linear if t.column not in constraints.banned_columns
    )
    parts = tuple(_terms_to_fit(part, guidance) for part in model.parts)
    return replace(
        model, rules=tuple(rules), linear=tuple(linear), parts=parts, covariance=(), sandwich=()
    )
