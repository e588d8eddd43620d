"""The questions about a site's rows and a model's risks that no strategy owns."""

from collections.abc import Mapping
from functools import cached_property
from typing import TypeAlias

from arguendo_agent.description.comparing import compare
from arguendo_agent.description.screening import screen
from arguendo_agent.description.summaries import summarise
from arguendo_agent.roles.base import Role, Site, Step, out_of_turn
from arguendo_agent.validation.folds import Folds
from arguendo_agent.validation.scoring import Scorer
from arguendo_core.data.table import Examples, Table
from arguendo_core.messages import Message
from arguendo_core.messages.description import CheckTable, CompareColumns, ListTerms, Summarise
from arguendo_core.messages.sealed import Vocabulary
from arguendo_core.messages.validation import RankRisks, ScoreRisks, Scoring
from arguendo_core.statistics.statistic import Draft
from arguendo_learners.sealed.site.offers import offer

Inquiry: TypeAlias = RankRisks | ScoreRisks | CheckTable | CompareColumns


class Inquiries:
    """What any run may ask. `site` is as the run began, before any fold."""

    def __init__(self, site: Site, held_out: Examples | None) -> None:
        self.site, self._held_out = site, held_out
        self.folds = Folds(site.name, site.spec, site.examples)
        self._latest: tuple[Scoring, Scorer] | None = None

    def answer(self, question: Inquiry) -> Draft:
        match question:
            case RankRisks():
                return self._scorer(question.scoring).ranks()
            case ScoreRisks():
                return self._scorer(question.scoring).score(question)
            case CheckTable():
                return screen(self._every_row)
            case CompareColumns():
                return compare(self._every_row, question, self.site.allowance.min_group)

    @cached_property
    def _every_row(self) -> Examples:
        training = self.site.examples
        return training if self._held_out is None else Examples.concat([training, self._held_out])

    def parts(self, models: int) -> list[Examples]:
        """The rows that each of so many models is to score."""
        scored = self.site.examples if self._held_out is None else self._held_out
        return self.folds.left_out if models > 1 else [scored]

    def _scorer(self, scoring: Scoring) -> Scorer:
        site = self.site
        # A policy that lists strategies permits subgroups only by listing validate.
        if scoring.subgroups and not site.spec.subgroups:
            raise out_of_turn(RankRisks(scoring))
        if self._latest is None or self._latest[0] != scoring:
            parts = self.parts(len(scoring.models))
            scorer = Scorer(site.name, site.schema, scoring, parts, site.allowance.min_group)
            self._latest = scoring, scorer
        return self._latest[1]


class Respondent(Role):
    """A site in `describe` or `validate`, where nothing is learned."""

    def step(self, instruction: Message, inbox: Mapping[str, Message]) -> Step:
        site, describing = self.site, self.site.spec.strategy == "describe"
        table, min_group = site.examples.table, site.allowance.min_group
        if isinstance(instruction, ListTerms) and (describing or site.spec.subgroups):
            named = {n: cells for n, cells in table.columns.items() if n in instruction.columns}
            return Step(Vocabulary(offer(Table(named, table.size), min_group)))
        if isinstance(instruction, Summarise) and describing:
            return Step(summarise(site.schema, site.examples, instruction, min_group))
        raise out_of_turn(instruction)
