"""A site in `frugal`: RADI's guarantee, with a row sent only where nothing else will do.

Every accepted rule is kept, whoever proposed it, and a site argues only for its own rows that
none of them covers. A new rule is first sounded: the critics accept or object, and send no row.
Only if the site still needs the rule a round later does it ask one objector for a counterexample.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from arguendo_agent.roles.base import Site, Step, only
from arguendo_agent.roles.critic import Critic
from arguendo_agent.roles.debater import Debater
from arguendo_agent.roles.proposer import Case, Proposer
from arguendo_core.bits import Bits, Indices
from arguendo_core.data.table import Cells, Numbers, Table
from arguendo_core.errors import ProtocolError
from arguendo_core.messages import Message
from arguendo_core.messages.debate import (
    Needed,
    Proposal,
    Propose,
    Settle,
    Settled,
    Standing,
    Verdict,
    Winnow,
)
from arguendo_core.rules.rule import Rule

_QUANTILES = np.linspace(0, 1, 6)[1:-1]


class FrugalProposer(Proposer):
    def __init__(self, site: Site) -> None:
        super().__init__(site, one_at_a_time=False)
        self._uncovered = site.examples.table.all_rows
        self._kept: list[Case] = []
        self._covered: dict[Rule, Bits] = {}

    def adopt(self, rule: Rule) -> None:
        """The rule stands, so its rows need no other."""
        self._uncovered &= ~self._own_rows(rule)

    def pending(self) -> list[Case]:
        return [case for case in self._needed() if case.awaits]

    def standing(self) -> list[Case]:
        """A contested rule is not kept: it stands only for as long as it is needed."""
        return [*self._kept, *(case for case in self._needed() if not case.awaits)]

    def propose(self, round_: int) -> dict[str, Proposal]:
        asked: dict[str, list[Case]] = {critic: [] for critic in self._site.peers}
        pending = self.pending()
        for case in pending:
            # Always the first objector, whose rows that have left can then serve other sites too.
            for critic in [min(case.awaits)] if case.objectors else case.awaits:
                asked[critic].append(case)
        return self._proposals(round_, asked, {case for case in pending if not case.objectors})

    def settle(self, verdicts: Mapping[str, Verdict]) -> Standing:
        heard = dict.fromkeys(case for cases in self._asked.values() for case in cases.values())
        self.hear(verdicts)
        accepted = [case for case in heard if not case.awaits and not case.contested]
        self._kept += accepted
        for case in accepted:
            self.adopt(case.argument.rule)
        return Standing(tuple(case.argument.id for case in accepted))

    def _induce(self) -> Sequence[Rule]:
        # The covered rows stay in the training set, or the new rules could be wrong about them.
        return [rule for rule in super()._induce() if self._own_rows(rule) & self._uncovered]

    def _needed(self) -> list[Case]:
        if not self._uncovered:
            return []  # and no induction either
        return [c for c in self.hypothesis if self._own_rows(c.argument.rule) & self._uncovered]

    def _own_rows(self, rule: Rule) -> Bits:
        if rule not in self._covered:
            self._covered[rule] = rule.body.covers(self._site.examples.table)
        return self._covered[rule]


class FrugalCritic(Critic):
    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self._accepted: dict[tuple[str, int], Rule] = {}

    def rebut(self, proposer: str, proposal: Proposal) -> Verdict:
        verdict = super().rebut(proposer, proposal)
        rules = {argument.id: argument.rule for argument in proposal.arguments}
        self._accepted |= {(proposer, number): rules[number] for number in verdict.accepted}
        return verdict

    def accepted_rule(self, proposer: str, number: int) -> Rule:
        if (proposer, number) not in self._accepted:
            raise ProtocolError(f"site {proposer} claims a rule that this site did not accept")
        return self._accepted[proposer, number]

    def _rank(self, sets: list[Indices]) -> NDArray[np.int64]:
        """After the rows that have left already, the most typical of a rule's counterexamples.

        Whatever the proposer learns from that one is likeliest to deal with the others too.
        """
        lottery = super()._rank(sets)
        typicality = np.zeros(len(lottery))
        for rows in sets:
            values = self._values[rows]
            typicality[rows] += np.bincount(values.ravel())[values].sum(axis=1) / len(rows)
        return np.argsort(np.lexsort((lottery, -typicality, lottery >= 0)))

    @cached_property
    def _values(self) -> NDArray[np.int64]:
        """Row × column, with a number of its own for each value of each column."""
        table = self._site.examples.table
        values = np.zeros((table.size, len(table.columns)), dtype=np.int64)
        for index, cells in enumerate(table.columns.values()):
            values[:, index] = _binned(cells) + (values[:, index - 1].max(initial=0) + 1)
        return values


def _binned(cells: Cells) -> NDArray[np.integer]:
    """From 0, which is a missing value. Numbers count as alike within a fifth of their column."""
    if not isinstance(cells, Numbers):
        return cells.codes + 1
    known = ~np.isnan(cells.values)
    edges = np.quantile(cells.values[known] if known.any() else [0], _QUANTILES, method="lower")
    return (np.searchsorted(edges, cells.values) + 1) * known


def first_matches(rules: Sequence[Rule], table: Table) -> tuple[int, ...]:
    """The rules that decide some row. Dropping the rest changes no training row's prediction."""
    undecided, needed = table.all_rows, []
    for position, rule in enumerate(rules):
        if decided := rule.body.covers(table) & undecided:
            undecided ^= decided
            needed.append(position)
    return tuple(needed)


class FrugalDebater(Debater):
    mail_kinds = (Proposal, Verdict, Standing)
    proposer: FrugalProposer
    critic: FrugalCritic

    def _sides(self) -> tuple[Proposer, Critic]:
        return FrugalProposer(self.site), FrugalCritic(self.site)

    def step(self, instruction: Message, inbox: Mapping[str, Message]) -> Step:
        match instruction:
            case Settle():
                standing = self.proposer.settle(only(Verdict, inbox))
                peers = self.site.peers if standing.arguments else ()
                return Step(Settled(), dict.fromkeys(peers, standing))
            case Propose():
                for proposer, standing in only(Standing, inbox).items():
                    for number in standing.arguments:
                        self.proposer.adopt(self.critic.accepted_rule(proposer, number))
                return super().step(instruction, {})
            case Winnow(rules):
                return Step(Needed(first_matches(rules, self.site.examples.table)))
        return super().step(instruction, inbox)
