"""`sealed` without a network, for a site that learns from its own rows alone."""

import numpy as np

from arguendo_core.data.schema import Schema
from arguendo_core.data.table import Examples
from arguendo_core.messages import Message
from arguendo_core.messages.sealed import Question
from arguendo_core.model.model import RuleModel
from arguendo_core.statistics.totals import Total, Totals
from arguendo_learners.sealed.search.rounds import learn
from arguendo_learners.sealed.site.answers import SiteAnswers


def total_of(*sites: SiteAnswers) -> Total:
    """The sites' plain sums, with no exit between them and the search."""

    def total(question: Message, _: type[Message], /) -> Totals:
        assert isinstance(question, Question)
        return Totals.of_drafts([site.answer(question) for site in sites])

    return total


def learn_alone(
    schema: Schema,
    examples: Examples,
    max_rules: int,
    max_conditions: int,
    balance: bool,
    rng: np.random.Generator,
) -> RuleModel:
    """Nothing leaves the site, so no minimum group size holds this model back."""
    answers = SiteAnswers(schema, examples, 1, max_conditions, rng)

    return learn(total_of(answers), schema, max_rules, max_conditions, balance).model
