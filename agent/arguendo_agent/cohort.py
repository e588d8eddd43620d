"""What a site tells of a study's criteria, and of the columns that its expressions read."""

from dataclasses import replace
from functools import cache, partial

import numpy as np

from arguendo_agent.admission import is_unread
from arguendo_agent.disclosure.policy import Policy
from arguendo_agent.people import People
from arguendo_agent.roles import survey
from arguendo_core.bits import Indices
from arguendo_core.data import declared, guesses
from arguendo_core.data.flow import remaining, showable
from arguendo_core.data.profile import Profile
from arguendo_core.data.site_data import SiteData
from arguendo_core.errors import ProtocolError
from arguendo_core.messages import Message
from arguendo_core.messages.statistics import Sums
from arguendo_core.messages.survey import CountKinds
from arguendo_core.settings.spec import RunSpec
from arguendo_core.statistics.draft import Draft
from arguendo_core.statistics.statistic import Statistic, counted


def flow(data: SiteData, spec: RunSpec, policy: Policy) -> Draft:
    """A row is in one count, and so is a person. Unmasked sums keep to the group rule here."""
    if not (criteria := len(spec.study.where)):
        raise ProtocolError("the coordinator asked about criteria, and the run has none")
    own = (data.by_row() if spec.epsilon else data).flow(policy.person_headers(spec))
    if spec.epsilon:
        return Draft(Sums(), {"leaving": counted(own.units(criteria), noisy=True)})
    rows, units = remaining(own.rows(criteria)), remaining(own.excluded(criteria).units(criteria))
    shown = np.array(showable(rows.tolist(), units.tolist(), policy.min_group)) | spec.masked
    # The masks' width is agreed for the rows that remain, and these may be many more.
    counts = Statistic(np.array([rows * shown, units * shown, ~shown]), bound=None)
    return Draft(Sums(), {"flow": counts})


def kinds(question: CountKinds, data: SiteData, spec: RunSpec, policy: Policy) -> Message | Draft:
    """Under noise, and of every row: a criterion that misreads its column leaves none."""
    inputs = spec.study.derivations.inputs
    if any(name not in inputs or spec.is_apart(name) for name in question.columns):
        raise ProtocolError("the coordinator asked about a column that no expression may read")
    rows = data.under(guesses.for_counting(spec.study, question.columns)).by_row()
    cells = cache(rows.kinds)

    def answer(own: Indices) -> Draft:
        return survey.answer(question, lambda column: cells(column)[own], rows.names)

    if not spec.person:
        return answer(np.arange(rows.size))
    people = People(rows.people(policy.person_headers(spec)), rows.ids)
    return people.answer({k: answer(own) for k, own in people.groups.items()})


def is_too_few(profile: Profile, spec: RunSpec, min_group: int) -> bool:
    """Whether criteria leave less than a group, whose figures can then show in the totals alone.

    A site with no row left does say so: it may only spell a category in another way.
    """
    summed = spec.masked and not spec.traits.uses_learner
    return bool(spec.study.where) and summed and 0 < profile.rows < min_group


def disguised(profile: Profile, data: SiteData, spec: RunSpec, min_group: int) -> Profile:
    """For a site that keeps its own figures: no sign of whether criteria leave it a group.

    If they do not, its columns are described as in the whole table. Its classes are the schema's.
    """
    if profile.rows < min_group:
        whole = data.under(spec.study.without_criteria())
        columns = whole.profile(spec.target, spec.response, partial(is_unread, spec)).columns
        profile = replace(profile, columns=columns)
    classes = () if spec.response else declared.classes_of(spec.study, spec.target)
    return replace(profile, classes=classes, codes=(), rare_classes=False)
