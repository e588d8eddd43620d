"""The coordinator in `sealed`: it runs the search on the sites' totals, and says how it ended."""

from collections.abc import Iterator
from dataclasses import replace

from arguendo_coordinator.runs.federation import Federation, Outcome
from arguendo_coordinator.strategies import MODEL_FILE
from arguendo_coordinator.strategies.parts import learn_parts
from arguendo_coordinator.strategies.refit import given_terms, recorded
from arguendo_core import text
from arguendo_core.formats.effects import EFFECTS_FILE
from arguendo_core.model.model import RuleModel
from arguendo_core.model.reversals import reversals
from arguendo_learners.sealed.search.learning import learn
from arguendo_learners.sealed.search.proportional import verdict
from arguendo_learners.sealed.search.result import Fit, Stop
from arguendo_learners.sealed.search.sites import Opening
from arguendo_learners.sealed.shared.threads import one_thread


def sealed(federation: Federation) -> Outcome:
    spec = federation.spec
    opening = Opening(
        federation.total,
        federation.schema,
        spec,
        federation.rows,
        federation.min_group,
        federation.mechanism,
        federation.categories,
        federation.marginals,
        dependence=federation.dependence,
        searched=bool(federation.given and federation.given.optimistic),
    )

    def learn_part(start: Opening, given: RuleModel | None, is_own: bool) -> Fit:
        return learn(
            replace(start, design=given.formula if given else None, is_main=is_own),
            lambda terms, loss: federation.end_round(terms, loss=loss) if is_own else None,
            given_terms(given),
            given if spec.recalibrate else None,
        )

    with one_thread():
        fit, *others = learn_parts(federation, opening, learn_part)
    federation.proportional_hazards = [
        part.proportional.model_copy(update={"cause": part.model.family.part})
        for part in (fit, *others)
        if part.proportional
    ]
    federation.details["stopped"] = fit.stop.value
    if fit.model.card:
        federation.details["card"] = True
    if spec.epsilon:
        federation.details["too_small"] = fit.too_small
    noun = "rule" if spec.rules_only else "term"
    if fit.full:
        federation.notes += _of_card(replace(fit, model=fit.full), len(federation.history), noun)
    else:
        federation.notes += [*_warnings(fit), _why(fit, len(federation.history), noun)]
    if federation.given and federation.given.card and not fit.model.card:
        federation.notes.append(
            "The new model is no card of points. A card keeps its points under --recalibrate, "
            "unless its event is no longer the rarer class."
        )
    for other in others:  # what holds for every part has been said
        own = _warnings(replace(other, no_signal=False, too_small=False, unplaced=()))
        about = f"That is in the part for {other.model.family.described(federation.schema)}."
        federation.notes += [f"{note} {about}" for note in own if note not in federation.notes]
    return Outcome(
        {MODEL_FILE: recorded(federation, fit.model)},
        dict.fromkeys(federation.sites, MODEL_FILE),
        {EFFECTS_FILE: fit.effects} if fit.effects else {},
        fit.full and recorded(federation, fit.full),
    )


def _of_card(full: Fit, rounds: int, noun: str) -> Iterator[str]:
    """The full model's notes. Those on single terms may be of some that the card lacks."""
    of_terms = [*_warnings(replace(full, no_signal=False, too_small=False, unplaced=()))]
    for note in _warnings(full):
        yield f"{note} That is in the full model." if note in of_terms else note
    yield f"The card follows a full model. {_why(full, rounds, noun)}"


def _why(fit: Fit, rounds: int, noun: str) -> str:
    terms = text.count(fit.model.terms, noun)
    match fit.stop:
        case Stop.NOTHING_TO_TEST:
            return (
                f"Stopped with no {noun}s: the sites are too small to say anything. No column "
                "divides the rows into two groups of the minimum size."
            )
        case Stop.NO_SEARCH:
            return f"Fitted the {terms} named, with no search."
        case Stop.CONVERGED | Stop.BUDGET_SPENT if not fit.model.terms:
            return f"Stopped with no {noun}s: none predicts the target better than chance would."
        case Stop.CONVERGED:
            return f"Stopped at {terms}: no further {noun} helps more than chance would."
        case Stop.BUDGET_SPENT:
            return f"Kept {terms}, each shrunk as far as the noise calls for."
        case Stop.MAX_RULES:
            return f"Stopped at the limit of {terms}. A higher --max-rules may predict better."
        case Stop.MAX_ROUNDS:
            return f"Stopped at {terms}, after the limit of {rounds} rounds."


def _warnings(fit: Fit) -> Iterator[str]:
    yield from fit.remarks
    yield from reversals(fit.model)
    yield from verdict(fit.proportional) if fit.proportional else ()
    if fit.no_signal:
        warning = (
            "Warning: no signal was established. Chance alone could give a fit as good as this."
        )
        guesses = "Take the terms as guesses, and validate the model before you use it."
        yield f"{warning} {guesses}" if fit.model.terms else warning
    if fit.too_small:
        yield (
            "The study is small for its ε: the noise is as large as most effects, so any one "
            "term may be chance, and one that is absent may matter. Add rows, drop columns, or "
            "raise --epsilon."
        )
    if fit.unplaced:
        yield (
            f"Left out, as the noise hid where their values lie: {', '.join(fit.unplaced)}. "
            "Give each one's `range` or `categories` in the study schema."
        )
    if fit.between_sites:
        yield (
            "Warning: mostly a difference between sites, which may not hold within any of them: "
            f"{'; '.join(fit.between_sites)}. Compare a run with --site-effects."
        )
    if fit.undetermined:
        yield (
            f"Warning: the rows do not determine the weight of: {'; '.join(fit.undetermined)}. "
            "Such a term separates the classes, repeats others, or covers too few rows. Leave it "
            f"out{'' if fit.model.formula else ', or set a penalty in the guidance'}."
        )
