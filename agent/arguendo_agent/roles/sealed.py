"""A site in `sealed`: it objects with counter-rules, and answers with sums over its rows."""

from collections.abc import Mapping

from arguendo_agent.roles.base import Role, Site, Step, out_of_turn
from arguendo_core.messages import Message
from arguendo_core.messages.sealed import Question, Survey
from arguendo_core.model.model import RuleModel
from arguendo_learners.sealed.alone import learn_alone
from arguendo_learners.sealed.shared.threads import one_thread
from arguendo_learners.sealed.site.answers import SiteAnswers


class Objector(Role):
    def __init__(self, site: Site) -> None:
        super().__init__(site)
        min_group, spec = site.allowance.min_group, site.spec
        self._answers = SiteAnswers(
            site.schema, site.examples, min_group, spec.max_conditions, site.rng, spec.response
        )

    def step(self, instruction: Message, inbox: Mapping[str, Message]) -> Step:
        if not isinstance(instruction, Question):
            raise out_of_turn(instruction)
        if isinstance(instruction, Survey) and instruction.objections:
            self.site.induction_calls += 1
        with one_thread():
            return Step(self._answers.answer(instruction))

    def local_model(self) -> RuleModel:
        with one_thread():
            return learn_alone(self.site.schema, self.site.examples, self.site.spec)
