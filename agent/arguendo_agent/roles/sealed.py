"""A site in `sealed`: it answers with sums over its rows, and objects with counter-rules."""

from collections.abc import Mapping

from arguendo_agent.roles.base import Role, Site, Step, out_of_turn
from arguendo_core.messages import Message
from arguendo_core.messages.queries import GradientHistogram, Query
from arguendo_core.model.model import RuleModel
from arguendo_learners.sealed.alone import learn_alone
from arguendo_learners.sealed.shared.threads import one_thread
from arguendo_learners.sealed.site.answers import SiteAnswers


class Objector(Role):
    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self._answers = SiteAnswers(
            site.schema,
            site.examples,
            site.spec,
            site.allowance.min_group,
            site.rng,
            site.spellings,
            site.name,
        )

    def step(self, instruction: Message, inbox: Mapping[str, Message]) -> Step:
        if not isinstance(instruction, Query):
            raise out_of_turn(instruction)
        if isinstance(instruction, GradientHistogram) and instruction.counter_rules:
            self.site.induction_calls += 1
        with one_thread():
            return Step(self._answers.answer(instruction))

    def local_model(self) -> RuleModel:
        with one_thread():
            return learn_alone(self.site.schema, self.site.examples, self.site.spec)
