"""The coordinator in `sealed`: it adds up the sites' sums, and tells the user how the run ended."""

from dataclasses import replace

from arguendo_coordinator.runs.federation import Federation
from arguendo_core import text
from arguendo_core.model.model import RuleModel
from arguendo_learners.sealed.search.rounds import Fit, Stop, learn
from arguendo_learners.sealed.shared.threads import one_thread

# With fewer groups than this, a site is silent on most rules of more than one condition.
_FEW_GROUPS = 6


def sealed(federation: Federation) -> RuleModel:
    spec = federation.spec
    with one_thread():
        result = learn(
            federation.total,
            federation.schema,
            spec.max_rules,
            spec.max_conditions,
            spec.balance,
            lambda rules, loss: federation.end_round(rules, loss=loss),
        )
    study = federation.protection.study_groups
    sizes = [(federation.rows if study else s.rows, s.min_group) for s in federation.sites.values()]
    mute = all(0 < rows < 2 * min_group for rows, min_group in sizes)
    if mute and not result.model.rules:
        result = replace(result, stop=Stop.NOTHING_TO_TEST)
    federation.details["stopped"] = result.stop.value
    federation.notes += [
        _why(result, len(federation.history)),
        *(() if study else _small_sites(federation)),
    ]
    return result.model


def _why(result: Fit, rounds: int) -> str:
    rules = text.count(len(result.model.rules), "rule")
    match result.stop:
        case Stop.NOTHING_TO_TEST:
            return (
                "Stopped with no rules: the sites are too small to say anything. No column divides "
                "a site's rows into two groups of the minimum size."
            )
        case Stop.CONVERGED if not result.model.rules:
            return "Stopped with no rules: none predicts the class better than chance would."
        case Stop.CONVERGED:
            return f"Stopped at {rules}: no further rule helps more than chance would."
        case Stop.MAX_RULES:
            return f"Stopped at the limit of {rules}. A higher --max-rules may predict better."
        case Stop.MAX_ROUNDS:
            return f"Stopped at {rules}, after the limit of {rounds} rounds."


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
