"""`sealed` without a network, for a site that learns from its own rows alone."""

import numpy as np

from arguendo_core.data.schema import Schema
from arguendo_core.data.table import Examples
from arguendo_core.messages.sealed import Question
from arguendo_core.model.model import RuleModel
from arguendo_learners.sealed.search.pooled import A
from arguendo_learners.sealed.search.rounds import learn
from arguendo_learners.sealed.site.answers import SiteAnswers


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

    def ask(question: Question, kind: type[A]) -> dict[str, A]:
        answer = answers.answer(question)
        assert isinstance(answer, kind)
        return {"": answer}

    return learn(ask, schema, max_rules, max_conditions, balance).model
