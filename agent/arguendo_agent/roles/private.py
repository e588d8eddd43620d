"""A site in `sealed` under noise: it proposes nothing, and answers with bounded sums."""

from collections.abc import Mapping

from arguendo_agent.roles.base import Role, Site, Step, out_of_turn
from arguendo_core.data.response import OutcomeKind
from arguendo_core.messages import Message
from arguendo_core.messages.private import NoisyQuestion
from arguendo_learners.sealed.shared.threads import one_thread
from arguendo_learners.sealed.site.private.answers import BoundedAnswers


class NoisyRole(Role):
    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self._answers = BoundedAnswers(site.schema, site.examples, OutcomeKind(site.spec.outcome))

    def step(self, instruction: Message, inbox: Mapping[str, Message]) -> Step:
        if not isinstance(instruction, NoisyQuestion):
            raise out_of_turn(instruction)
        with one_thread():
            return Step(self._answers.answer(instruction))
