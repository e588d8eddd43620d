"""The terms whose weights point the other way than they would alone, in words."""

from collections import defaultdict
from collections.abc import Iterator

from arguendo_core import text
from arguendo_core.model.linear import LinearTerm
from arguendo_core.model.model import RuleModel


def reversals(model: RuleModel) -> Iterator[str]:
    """A sentence for those that the other terms turn downwards, and one for upwards."""
    terms = [(model.words.body(r.rule.body), r.weights) for r in model.rules if r.reverses]
    terms += [(_slope(model, term), term.weights) for term in model.linear if term.reverses]
    by_way = defaultdict(list)
    for words, weights in terms:
        by_way[_ways(model, weights)].append(f'"{words}"')
    for (crude, adjusted), names in by_way.items():
        verb = "each go" if len(names) > 1 else "goes"
        yield (
            f"A reversal: taken alone, {text.listed(names, None)} {verb} with {crude}. Among rows "
            f"that are alike in the other terms it is {adjusted}, which is what the model shows."
        )


def _ways(model: RuleModel, weights: tuple[float, ...]) -> tuple[str, str]:
    """The crude direction of a reversed term, and the adjusted one."""
    if len(weights) > 2:
        return "one shift among the classes", "the opposite"
    if model.event:
        outcome = f"risk of {model.words.outcome(model.event)}"
        rises = model.effects(weights)[model.schema.classes.index(model.event)] > 0
    else:
        outcome = "hazard" if model.family.baseline_times else model.words.name(model.schema.target)
        rises = weights[0] > 0
    return (f"a lower {outcome}", "higher") if rises else (f"a higher {outcome}", "lower")


def _slope(model: RuleModel, term: LinearTerm) -> str:
    low, high = (model.words.value(term.column, end) for end in (term.low, term.high))
    return f"a rise in {model.words.name(term.column)} from {low} to {high}"
