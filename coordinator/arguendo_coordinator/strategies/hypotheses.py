"""From the sites' hypotheses to a model."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from arguendo_coordinator.runs.federation import Federation
from arguendo_core import text
from arguendo_core.data.schema import Schema
from arguendo_core.errors import ProtocolError
from arguendo_core.messages.debate import Conclude, Hypothesis
from arguendo_core.messages.session import Tallies, Tally
from arguendo_core.model.model import RatedRule, RuleModel
from arguendo_core.rules.relations import without_subsumed
from arguendo_core.rules.rule import Rule


def collect(federation: Federation) -> dict[str, Hypothesis]:
    hypotheses = federation.ask_all(Conclude(), Hypothesis)
    found = {site: h.contradictions for site, h in hypotheses.items() if h.contradictions}
    if found:
        federation.details["contradictions"] = dict(found)
        where = ", ".join(f"{text.count(n, 'case')} seen by {site}" for site, n in found.items())
        federation.notes.append(
            f"The data contradicts itself: identical rows have different classes ({where}). "
            "No model can fit them all."
        )
    return hypotheses


def tally(federation: Federation, rules: Mapping[str, Sequence[Rule]]) -> dict[str, Tallies]:
    """Each site's counts for the rules that it is asked about."""
    requests = {id(asked): Tally(tuple(asked)) for asked in rules.values()}
    tallies = federation.ask({site: requests[id(asked)] for site, asked in rules.items()}, Tallies)
    for site, counts in tallies.items():
        if (
            {len(counts.support), len(counts.correct)} != {len(rules[site])}
            or len(counts.classes) != len(federation.schema.classes)
            or any(c > s for c, s in zip(counts.correct, counts.support, strict=True))
        ):
            raise ProtocolError(f"site {site} sent malformed Tallies.")
    return tallies


def rate(
    schema: Schema,
    rules: Sequence[Rule],
    tallies: Collection[Tallies],
    contested: Collection[Rule] = (),
) -> RuleModel:
    """The most confident rule wins, and the commonest class is the default."""

    def total(counts: Iterable[Sequence[int]]) -> list[int]:
        return [sum(column) for column in zip(*counts, strict=True)]

    support, correct = total(t.support for t in tallies), total(t.correct for t in tallies)
    classes = total(t.classes for t in tallies)
    rated = (
        RatedRule(rule, support[index], correct[index], contested=rule in contested)
        for index, rule in enumerate(rules)
    )
    return RuleModel.ranked(schema, rated, schema.classes[classes.index(max(classes))])


def unite(federation: Federation, hypotheses: Collection[Hypothesis]) -> RuleModel:
    """The union of the hypotheses, less every rule that another subsumes (the paper's step 4)."""
    rules = without_subsumed(rule for hypothesis in hypotheses for rule in hypothesis.rules)
    contested = {h.rules[i] for h in hypotheses for i in h.contested if i < len(h.rules)}
    tallies = tally(federation, dict.fromkeys(federation.sites, rules))
    return rate(federation.schema, rules, tallies.values(), contested)
