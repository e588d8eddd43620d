"""`sealed` without a network, for a site that learns from its own rows alone."""

import numpy as np

from arguendo_core.data.schema import Schema
from arguendo_core.data.table import Examples
from arguendo_core.messages import Message
from arguendo_core.messages.queries import Query
from arguendo_core.model.model import RuleModel
from arguendo_core.settings.guidance import Guidance
from arguendo_core.settings.spec import DEFAULTS, RunSpec
from arguendo_core.statistics.totals import Total, Totals
from arguendo_learners.sealed.search.learning import learn
from arguendo_learners.sealed.search.sites import Opening
from arguendo_learners.sealed.site.answers import SiteAnswers


def total_of(*sites: SiteAnswers) -> Total:
    """The sites' plain sums, with no exit between them and the search."""

    def total(question: Message, _: type[Message], /) -> Totals:
        assert isinstance(question, Query)
        return Totals.of_drafts([site.answer(question) for site in sites])

    return total


def learn_alone(schema: Schema, examples: Examples, spec: RunSpec) -> RuleModel:
    """The site's own model. Nothing leaves, so no minimum group size holds it back.

    It follows no guidance or formula, which one site's rows may be too few to meet.
    """
    settings = {"guidance": Guidance(), "site_effects": False, "epsilon": None, "sites": ("alone",)}
    alone = spec.model_copy(update={**settings, "report": False, "points": None})
    if spec.formula:
        alone = alone.model_copy(update={"formula": None, "max_rules": DEFAULTS.max_rules})
    answers = SiteAnswers(schema, examples, alone, 1, np.random.default_rng(spec.seed))
    return learn(Opening(total_of(answers), schema, alone, examples.size, 1)).model
