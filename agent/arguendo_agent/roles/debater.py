"""A site in ADI or RADI: the proposer in its own debate, and a critic in all the others."""

from collections.abc import Mapping
from typing import ClassVar

from arguendo_agent.roles.base import Role, Site, Step, only, out_of_turn
from arguendo_agent.roles.critic import Critic
from arguendo_agent.roles.proposer import Proposer
from arguendo_core.messages import Message
from arguendo_core.messages.debate import (
    Conclude,
    Proposal,
    Propose,
    Proposed,
    Rebut,
    Rebutted,
    Recount,
    Verdict,
)


class Debater(Role):
    mail_kinds: ClassVar[tuple[type[Message], ...]] = (Proposal, Verdict)
    one_at_a_time = False

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self.proposer, self.critic = self._sides()

    def _sides(self) -> tuple[Proposer, Critic]:
        return Proposer(self.site, self.one_at_a_time), Critic(self.site)

    def step(self, instruction: Message, inbox: Mapping[str, Message]) -> Step:
        match instruction:
            case Propose(round_):
                self.proposer.hear(only(Verdict, inbox))
                proposals = self.proposer.propose(round_)
                pending, standing = self.proposer.pending(), self.proposer.standing()
                return Step(Proposed(len(pending), len(standing)), proposals)
            case Rebut():
                # The inbox is in name order, and so the row budget is allotted in that order.
                verdicts = {
                    proposer: self.critic.rebut(proposer, proposal)
                    for proposer, proposal in only(Proposal, inbox).items()
                }
                return Step(Rebutted(self.critic.shared.bit_count()), verdicts)
            case Conclude():
                return Step(self.proposer.conclude())
            case Recount(limit):
                return Step(self.proposer.transcript(limit))
        raise out_of_turn(instruction)


class AdiDebater(Debater):
    one_at_a_time = True
