"""`sealed` without a network, for a site that learns from its own rows alone."""

import numpy as np

from arguendo_core.data.schema import Schema
from arguendo_core.data.table import Examples
from arguendo_core.messages import Message
from arguendo_core.messages.sealed import Question
from arguendo_core.model.model import RuleModel
from arguendo_core.settings.guidance import Guidance
from arguendo_core.settings.spec import RunSpec
from arguendo_core.statistics.totals import Total, Totals
from arguendo_learners.sealed.search.learning import learn
from arguendo_learners.sealed.site.answers import SiteAnswers


def total_of(*sites: SiteAnswers) -> Total:
    """The sites' plain sums, with no exit between them and the search."""

    def total(question: Message, _: type[Message], /) -> Totals:
        assert isinstance(question, Question)
        return Totals.of_drafts([site.answer(question) for site in sites])

    return total


def learn_alone(schema: Schema, examples: Examples, spec: RunSpec) -> RuleModel:
    """Nothing leaves the site, so no minimum group size holds this model back.

    It follows no guidance, which one site's rows may be too few to meet.
    """
    rng = np.random.default_rng(spec.seed)
    answers = SiteAnswers(schema, examples, 1, spec.max_conditions, rng, spec.response)
    alone = spec.model_copy(update={"guidance": Guidance(), "site_effects": False})
    return learn(total_of(answers), schema, alone).model
