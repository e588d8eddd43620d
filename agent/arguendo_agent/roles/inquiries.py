"""The questions about a site's rows and a model's risks that no strategy owns."""

from collections.abc import Mapping
from functools import cached_property
from typing import TypeAlias

from arguendo_agent.description.comparing import compare
from arguendo_agent.description.screening import screen
from arguendo_agent.description.summaries import own_counts, rank_rows, summarise
from arguendo_agent.roles.base import Role, Site, Step, out_of_turn
from arguendo_agent.validation.folds import Folds
from arguendo_agent.validation.scoring import Scorer
from arguendo_core.data.response import countable, tabulated, tabulated_schema
from arguendo_core.data.table import Examples, Table
from arguendo_core.messages import Message
from arguendo_core.messages.description import (
    CheckTable,
    CompareColumns,
    RankRows,
    Summarise,
)
from arguendo_core.messages.queries import Histogram
from arguendo_core.statistics.draft import Draft
from arguendo_learners.sealed.site.histograms import Histograms

Inquiry: TypeAlias = CheckTable | CompareColumns


class Inquiries:
    """What any run may ask. `site` is as the run began, before any fold."""

    def __init__(self, site: Site, held_out: Examples | None) -> None:
        self.site, self._held_out = site, held_out
        self.folds = Folds(site.name, site.spec, site.examples)
        self.scorer = Scorer(site, held_out, self.folds.left_out)

    def answer(self, question: Inquiry) -> Draft:
        match question:
            case CheckTable(levels, rho) if rho:
                schema = tabulated_schema(self.site.schema, self.site.spec.response)
                return own_counts(schema, self._every_row, levels)
            case CheckTable():
                return screen(self._every_row)
            case CompareColumns():
                return compare(self._every_row, question, self.site.allowance.min_group)

    @cached_property
    def _every_row(self) -> Examples:
        site, rows = self.site, self.site.examples
        rows = rows if self._held_out is None else Examples.concat([rows, self._held_out])
        return tabulated(site.schema, rows, site.spec.response)


class Respondent(Role):
    """A site in `describe` or `validate`, where nothing is learned."""

    @cached_property
    def _histograms(self) -> Histograms:
        """A policy that lists `validate` alone permits no survey of the other columns."""
        site, spec = self.site, self.site.spec
        table = countable(site.schema, site.examples, spec.response)
        if spec.strategy != "describe":
            outcome = spec.outcome_columns if spec.response else []
            asked = (spec.subgroups, spec.against_column, *outcome)
            named = {spec.study.key(name) for name in asked if name}
            kept = {
                name: cells
                for name, cells in table.columns.items()
                if spec.study.key(name) in named
            }
            table = Table(kept, table.size)
        return Histograms(table, site.spellings)

    def step(self, instruction: Message, inbox: Mapping[str, Message]) -> Step:
        site, describing = self.site, self.site.spec.strategy == "describe"
        response = site.spec.response if describing else None
        examples = tabulated(site.schema, site.examples, response)
        min_group = site.allowance.min_group
        # An expression could cross columns, which only a policy that lists `sealed` permits.
        if isinstance(instruction, Histogram) and not any(
            b.expression for b in instruction.binnings
        ):
            return Step(self._histograms.answer(instruction))
        schema = tabulated_schema(site.schema, response)
        if isinstance(instruction, Summarise) and describing:
            return Step(summarise(schema, examples, instruction, min_group))
        if isinstance(instruction, RankRows) and describing and not site.spec.epsilon:
            return Step(rank_rows(schema, examples, instruction))
        raise out_of_turn(instruction)
