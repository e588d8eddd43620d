"""A site in the paper's baselines: individual, union, centralized and DAGGER."""

from collections.abc import Mapping, Sequence

import numpy as np

from arguendo_agent.roles.base import Role, Site, Step, only, out_of_turn
from arguendo_agent.roles.contradictions import count_contradictions
from arguendo_agent.roles.hitting_set import hitting_set
from arguendo_core import bits, text
from arguendo_core.bits import Indices
from arguendo_core.data.table import Cells, Examples, Numbers
from arguendo_core.errors import InputError, PolicyError
from arguendo_core.messages import Message
from arguendo_core.messages.debate import (
    Conclude,
    Contribute,
    Contribution,
    Hypothesis,
    Rebutted,
)
from arguendo_core.rules.rule import Rule


def _hypothesis(site: Site, examples: Examples) -> Hypothesis:
    rules = site.induce(site.new_learner(), examples)
    released = tuple(rule for rule in rules if site.allowance.releases(rule.body))
    cases = count_contradictions(examples)
    if cases < site.allowance.min_group and not site.allowance.allow_rows:
        cases = 0  # a figure about this site alone, with no group behind it
    return Hypothesis(released, contradictions=cases)


class Loner(Role):
    """Learns from its own rows, and hands over the rules."""

    def step(self, instruction: Message, inbox: Mapping[str, Message]) -> Step:
        if not isinstance(instruction, Conclude):
            raise out_of_turn(instruction)
        return Step(_hypothesis(self.site, self.site.examples))


class Contributor(Role):
    """Gives the hub all of its rows. The hub learns from those."""

    mail_kinds = (Contribution,)

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self._is_hub = site.name == site.spec.hub_site
        self._own = site.examples
        self._check(site)

    def _check(self, site: Site) -> None:
        if not self._is_hub and not site.allowance.take(site.examples.table.all_rows):
            rows = text.count(site.examples.size, "row")
            raise PolicyError(f"centralized sends {rows}, more than policy.row_budget has left")

    def _chosen(self, site: Site) -> Examples:
        return site.examples

    def step(self, instruction: Message, inbox: Mapping[str, Message]) -> Step:
        site = self.site
        if isinstance(instruction, Contribute):
            self._own = self._chosen(site)
            if self._is_hub:
                return Step(Rebutted(0))
            return Step(Rebutted(self._own.size), {site.spec.hub_site: Contribution(self._own)})
        if not isinstance(instruction, Conclude):
            raise out_of_turn(instruction)
        if not self._is_hub:
            return Step(Hypothesis())
        parts = {name: mail.examples for name, mail in only(Contribution, inbox).items()}
        parts[site.name] = self._own
        return Step(_hypothesis(site, Examples.concat([parts[name] for name in sorted(parts)])))


class DaggerContributor(Contributor):
    """Gives the hub only the rows that outline its own model."""

    def _check(self, site: Site) -> None:
        if site.learner_name == "indie":
            raise InputError(
                "dagger cannot use indie: it picks rows by their attribute values, and "
                "indie's rules are relational. Choose id3, cn2 or cart"
            )

    def _chosen(self, site: Site) -> Examples:
        picks = outline(site.induce(site.new_learner(), site.examples), site.examples, site.rng)
        picks = picks if self._is_hub else site.allowance.take_some(picks)
        return site.examples.take(np.array(sorted(picks), dtype=np.intp))


def outline(rules: Sequence[Rule], examples: Examples, rng: np.random.Generator) -> list[int]:
    """DAGGER's choice: in each rule's region, few rows that show every value that occurs there."""
    rank = rng.permutation(examples.size)
    picks: dict[int, None] = {}
    for rule in rules:
        region = bits.to_indices(rule.body.covers(examples.table))
        if len(region):
            columns = examples.table.columns.values()
            showing = [rows for cells in columns for rows in _showing(cells, region)]
            picks |= dict.fromkeys(hitting_set([region, *showing], rank))
    return list(picks)


def _showing(cells: Cells, region: Indices) -> list[Indices]:
    """For each value to be shown, the rows that show it. Of numbers, the least and the greatest."""
    if isinstance(cells, Numbers):
        values = cells.values[region]
        known = values[~np.isnan(values)]
        return [region[values == end] for end in ((known.min(), known.max()) if len(known) else ())]
    codes = cells.codes[region]
    return [region[codes == code] for code in np.unique(codes[codes >= 0])]
