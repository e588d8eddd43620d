"""The coordinator in `sealed` under noise: it runs the search, and says what the noise cost."""

from collections.abc import Iterator

from arguendo_coordinator.runs.federation import Federation
from arguendo_coordinator.strategies.refit import given_terms, recorded
from arguendo_core import text
from arguendo_core.model.model import RuleModel
from arguendo_learners.sealed.search.private.rounds import NoisyFit, PublicFacts, learn_under_noise
from arguendo_learners.sealed.search.wishes import Wishes
from arguendo_learners.sealed.shared.threads import one_thread

# Under this size, an odds ratio of 2 between two halves of the rows is often lost in the noise.
_TOO_SMALL = 20


def private(federation: Federation) -> RuleModel:
    spec, schema = federation.spec, federation.schema
    facts = PublicFacts(schema, federation.categories, federation.rows)
    predictors = spec.response.predictors(schema) if spec.response else schema
    wishes = Wishes(predictors, spec.guidance, given_terms(federation))
    with one_thread():
        result = learn_under_noise(
            federation.total, facts, spec, federation.rho, wishes, federation.end_round
        )
    federation.details["stopped"] = "budget_spent"
    federation.details["too_small"] = result.size < _TOO_SMALL
    federation.notes += _notes(result, spec.guidance.search)
    return recorded(federation, result.model)


def _notes(result: NoisyFit, searched: bool) -> Iterator[str]:
    if result.size < _TOO_SMALL:
        yield (
            "The study is small for its ε: only strong effects can show through the noise, so "
            "a term that is absent may still matter. Add rows, drop columns, or raise --epsilon."
        )
    if result.unplaced:
        yield (
            f"Left out, as the noise hid where their values lie: {', '.join(result.unplaced)}. "
            "A `range` in the study schema would place a numeric column."
        )
    if result.dropped:
        yield (
            f"An included term on {', '.join(result.dropped)} is not in the model: its weight went "
            "against increasing or decreasing, or --max-rules left no room for it."
        )
    if searched and not result.model.terms:
        yield "No signal was established: no term predicts better than noise and chance would."
    elif searched:
        yield f"Kept {text.count(result.model.terms, 'term')} that stood out from the noise."
