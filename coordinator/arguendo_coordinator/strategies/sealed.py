"""The coordinator in `sealed`: it adds up the sites' sums, and tells the user how the run ended."""

from collections.abc import Iterator
from dataclasses import replace

from arguendo_coordinator.runs.federation import Federation
from arguendo_coordinator.strategies.refit import given_terms, recorded
from arguendo_core import text
from arguendo_core.model.model import RuleModel
from arguendo_learners.sealed.search.learning import Fit, learn
from arguendo_learners.sealed.search.rounds import Stop
from arguendo_learners.sealed.shared.threads import one_thread

# With fewer groups than this, a site is silent on most rules of more than one condition.
_FEW_GROUPS = 6


def sealed(federation: Federation) -> RuleModel:
    spec = federation.spec
    with one_thread():
        result = learn(
            federation.total,
            federation.schema,
            spec,
            lambda terms, loss: federation.end_round(terms, loss=loss),
            given_terms(federation),
            federation.given if spec.recalibrate else None,
        )
    study = federation.protection.study_groups
    sizes = [(federation.rows if study else s.rows, s.min_group) for s in federation.sites.values()]
    mute = all(0 < rows < 2 * min_group for rows, min_group in sizes)
    if mute and not result.model.terms:
        result = replace(result, stop=Stop.NOTHING_TO_TEST)
    federation.details["stopped"] = result.stop.value
    federation.notes += [
        *_warnings(result),
        _why(result, len(federation.history), "rule" if spec.rules_only else "term"),
        *(() if study else _small_sites(federation)),
    ]
    return recorded(federation, result.model)


def _why(result: Fit, rounds: int, noun: str) -> str:
    terms = text.count(result.model.terms, noun)
    match result.stop:
        case Stop.NOTHING_TO_TEST:
            return (
                f"Stopped with no {noun}s: the sites are too small to say anything. No column "
                "divides the rows into two groups of the minimum size."
            )
        case Stop.NO_SEARCH:
            return f"Fitted the {terms} named, with no search."
        case Stop.CONVERGED if not result.model.terms:
            return f"Stopped with no {noun}s: none predicts the target better than chance would."
        case Stop.CONVERGED:
            return f"Stopped at {terms}: no further {noun} helps more than chance would."
        case Stop.MAX_RULES:
            return f"Stopped at the limit of {terms}. A higher --max-rules may predict better."
        case Stop.MAX_ROUNDS:
            return f"Stopped at {terms}, after the limit of {rounds} rounds."


def _warnings(result: Fit) -> Iterator[str]:
    if result.no_signal:
        guesses = " Take the terms as guesses, and validate the model before you use it."
        yield (
            "Warning: no signal was established. Chance alone could give a fit as good as this."
            + guesses * bool(result.model.terms)
        )
    if result.between_sites:
        yield (
            "Warning: mostly a difference between sites, which may not hold within any of them: "
            f"{'; '.join(result.between_sites)}. Compare a run with --site-effects."
        )
    if result.undetermined:
        yield (
            f"Warning: the rows do not determine the weight of: {'; '.join(result.undetermined)}. "
            "Such a term separates the classes, repeats others, or covers too few rows. Leave it "
            "out, or set a penalty in the guidance."
        )


def _small_sites(federation: Federation) -> list[str]:
    groups = {
        name: site.rows // site.min_group for name, site in federation.sites.items() if site.rows
    }
    mute = [name for name, count in groups.items() if count < 2]
    quiet = [name for name, count in groups.items() if 2 <= count < _FEW_GROUPS]
    advice = "Add rows, join sites together, or lower --min-group (policy.min_group)."
    notes = []
    if mute:
        notes.append(
            "Too small to say anything about a rule that divides their rows (fewer than twice "
            f"the minimum group size): {', '.join(mute)}. {advice}"
        )
    if quiet:
        notes.append(
            f"So small that they stay silent on most narrow rules: {', '.join(quiet)}. {advice}"
        )
    return notes
