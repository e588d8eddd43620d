"""A site in `sealed`: it answers with sums over its rows, and objects with counter-rules."""

from collections.abc import Mapping
from copy import copy
from functools import cached_property

import numpy as np

from arguendo_agent.roles import parts
from arguendo_agent.roles.base import Role, Site, Step, out_of_turn
from arguendo_core import text
from arguendo_core.data.response import countable
from arguendo_core.messages import Message
from arguendo_core.messages.imputation import CellSums, Impute
from arguendo_core.messages.parts import SetParts
from arguendo_core.messages.queries import MOST_FITS, GradientHistogram, Query, fit_of
from arguendo_core.messages.statistics import Sums
from arguendo_core.model.model import RuleModel
from arguendo_core.statistics.draft import Draft
from arguendo_learners.sealed.alone import learn_alone
from arguendo_learners.sealed.shared.threads import one_thread
from arguendo_learners.sealed.site.answers import SiteAnswers
from arguendo_learners.sealed.site.clipping import require
from arguendo_learners.sealed.site.imputing import Imputer

_MOST_KINDS = 16


class Objector(Role):
    """Each of a run's fits has bins and slopes of its own."""

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self._kinds: tuple[str, ...] = (text.key(site.spec.family.part),)
        self._fits = {0: self._new_fit(0)}

    def _new_fit(self, fit: int) -> SiteAnswers:
        site = self.site
        return SiteAnswers(
            site.schema,
            parts.in_part(site, self._kinds, fit // MOST_FITS),
            site.spec,
            site.allowance.min_group,
            site.rng,
            site.spellings,
            site.name,
        )

    def step(self, instruction: Message, inbox: Mapping[str, Message]) -> Step:
        if isinstance(instruction, SetParts) and 0 < len(instruction.keys) <= _MOST_KINDS:
            self._kinds, self._fits = instruction.keys, {}
            return Step(Draft(Sums(), {}))
        if parts.is_about_kinds(instruction):
            return Step(parts.count_kinds(self.site, instruction))
        if isinstance(instruction, CellSums | Impute) and self.site.spec.imputes:
            with one_thread(), np.errstate(all="ignore"):
                return Step(self._impute(instruction))
        if not isinstance(instruction, Query):
            raise out_of_turn(instruction)
        if isinstance(instruction, GradientHistogram) and instruction.counter_rules:
            self.site.induction_calls += 1
        if (fit := fit_of(instruction)) not in self._fits:
            self._fits[fit] = self._new_fit(fit)
        with one_thread():
            return Step(self._fits[fit].answer(instruction))

    @cached_property
    def _imputer(self) -> Imputer:
        site = self.site
        table = countable(site.schema, site.examples, site.spec.response)
        return Imputer(site.examples, table, site.spec.seed)

    def _impute(self, question: CellSums | Impute) -> Draft:
        """An imputation's fits start as copies of their parts' first, whose slopes they share."""
        if isinstance(question, CellSums):
            return self._imputer.cell_sums(question)
        fits = [predictor.fit for predictor in question.outcomes]
        require(len({fit % MOST_FITS for fit in fits}) == 1 and len({*fits}) == len(fits))
        number, outcomes = fits[0] % MOST_FITS, []
        for fit, predictor in zip(fits, question.outcomes, strict=True):
            require(fit - number in self._fits)
            answers = self._fits.setdefault(fit, copy(self._fits[fit - number]))
            outcomes.append(answers.outcome(predictor))
        table, draft = self._imputer.cycle(number, question, outcomes)
        for fit in fits:
            self._fits[fit].complete(table)
        return draft

    def local_model(self) -> RuleModel:
        with one_thread():
            return learn_alone(self.site.schema, self.site.examples, self.site.spec)
