"""From the sites' hypotheses to a model."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from arguendo_coordinator.runs.federation import Federation
from arguendo_core import text
from arguendo_core.errors import ProtocolError
from arguendo_core.messages.debate import Conclude, Hypothesis
from arguendo_core.messages.session import Tally
from arguendo_core.messages.statistics import Sums
from arguendo_core.model.model import RatedRule, RuleModel
from arguendo_core.rules.relations import without_subsumed
from arguendo_core.rules.rule import Rule
from arguendo_core.statistics.statistic import is_small, sides
from arguendo_core.statistics.totals import Totals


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


def tally(
    federation: Federation, rules: Mapping[tuple[str, ...], Sequence[Rule]]
) -> dict[tuple[str, ...], Totals]:
    """For each group of sites, the counts of the rules that it is asked about."""
    requests = {sites: Tally(tuple(asked)) for sites, asked in rules.items()}
    asked = {site: requests[sites] for sites in rules for site in sites}
    replies = federation.ask(dict(sorted(asked.items())), Sums)
    return {sites: Totals({site: replies[site] for site in sites}) for sites in rules}


def rate(
    federation: Federation,
    rules: Sequence[Rule],
    tallies: Totals,
    contested: Collection[Rule] = (),
) -> RuleModel:
    """The model in which the most confident rule wins, and the commonest class is the default.

    Unless every site allows rows to leave, a rule's counts are withheld if it covers less than a
    group, or all the rows but so few.
    """
    schema = federation.schema
    support, correct = (tallies.whole(name, len(rules)).tolist() for name in ("support", "correct"))
    classes = tallies.whole("classes", len(schema.classes)).tolist()
    if not all(0 <= right <= rows for right, rows in zip(correct, support, strict=True)):
        raise ProtocolError("the sites' tallies have a rule right on more rows than it covers.")
    if tallies.whole("guarded", 1).any():
        small = is_small(sides(support, sum(classes)), federation.min_group).any(axis=0)
        for index in np.flatnonzero(small):
            support[index] = correct[index] = 0
    rated = (
        RatedRule(rule, support[index], correct[index], contested=rule in contested)
        for index, rule in enumerate(rules)
    )
    return RuleModel.ranked(schema, rated, schema.classes[classes.index(max(classes))])


def unite(federation: Federation, hypotheses: Collection[Hypothesis]) -> RuleModel:
    """The union of the hypotheses, less every rule that another subsumes (the paper's step 4)."""
    rules = without_subsumed(rule for hypothesis in hypotheses for rule in hypothesis.rules)
    contested = {h.rules[i] for h in hypotheses for i in h.contested if i < len(h.rules)}
    (tallies,) = tally(federation, {tuple(federation.sites): rules}).values()
    return rate(federation, rules, tallies, contested)
