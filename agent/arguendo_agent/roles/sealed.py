"""A site in `sealed`: it answers with sums over its rows, and objects with counter-rules."""

from collections.abc import Mapping

from arguendo_agent.roles.base import Role, Site, Step, out_of_turn
from arguendo_core.errors import ProtocolError
from arguendo_core.messages import Message
from arguendo_core.messages.queries import MOST_FITS, GradientHistogram, Query, fit_of
from arguendo_core.model.model import RuleModel
from arguendo_learners.sealed.alone import learn_alone
from arguendo_learners.sealed.shared.threads import one_thread
from arguendo_learners.sealed.site.answers import SiteAnswers


class Objector(Role):
    """Each of a run's fits has bins and slopes of its own."""

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self._fits = {0: self._new_fit()}

    def _new_fit(self) -> SiteAnswers:
        site = self.site
        return SiteAnswers(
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
        if (fit := fit_of(instruction)) >= MOST_FITS:
            raise ProtocolError("the coordinator asked for too many fits at once")
        if fit not in self._fits:
            self._fits[fit] = self._new_fit()
        with one_thread():
            return Step(self._fits[fit].answer(instruction))

    def local_model(self) -> RuleModel:
        with one_thread():
            return learn_alone(self.site.schema, self.site.examples, self.site.spec)
