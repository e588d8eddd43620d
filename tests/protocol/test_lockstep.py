"""Conversations that share their round trips get the answers that they would get alone."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from arguendo.launch.local import MemoryNetwork, local_agent
from arguendo_agent.disclosure.exit import Cleared
from arguendo_agent.disclosure.policy import Policy
from arguendo_coordinator.runs.exchange import Exchange
from arguendo_coordinator.runs.opening import open_run
from arguendo_core import lockstep
from arguendo_core.data.conditions import Interval
from arguendo_core.errors import ArguendoError, PolicyError
from arguendo_core.messages.batch import Batch
from arguendo_core.messages.queries import Binning, Histogram, Objections
from arguendo_core.messages.session import Account
from arguendo_core.messages.statistics import Sums
from arguendo_core.messages.validation import BeginFold
from arguendo_core.rules.rule import Conjunction, Rule
from arguendo_core.settings.guidance import Guidance
from arguendo_core.settings.spec import COORDINATOR, RunSpec
from arguendo_learners.sealed.search.learning import learn
from arguendo_learners.sealed.search.sites import Opening
from support.runs import deal, planted
from support.tables import examples_of

ROWS = planted(300, noise=0.1)
DATA = deal(examples_of(ROWS), 3)
COUNT = Histogram((Binning("x", (9.0,)),))


def opened(**settings):
    spec = RunSpec(target="class", sites=tuple(DATA), **settings)
    policy = Policy.granting("sealed", spec=spec)
    agents = {site: local_agent(site, DATA[site], policy) for site in DATA}
    return open_run(spec, Exchange(MemoryNetwork(agents)), lambda _: None), agents["s00"].ledger


def counted(federation, *questions):
    return lockstep.together(partial(federation.total, question, Sums) for question in questions)


def test_nested_jobs_share_a_trip_and_an_error_ends_them_all():
    trips, ended = [], []

    def echo(questions):
        trips.append(questions)
        return questions

    def job(*words):
        try:
            return [1 / lockstep.ask(echo, [word])[0] for word in words]
        finally:
            ended.append(words)

    inner = partial(lockstep.together, [partial(job, 1, 2), partial(job), partial(job, 4)])
    assert lockstep.both(inner, partial(job, 5, 10)) == ([[1, 0.5], [], [0.25]], [0.2, 0.1])
    assert trips == [[1, 4, 5], [2, 10]]
    with pytest.raises(ZeroDivisionError):
        lockstep.both(inner, partial(job, 0))
    assert sorted(ended[4:]) == [(), (0,), (1, 2), (4,)]


def test_fits_with_their_own_bins_and_slopes_are_the_same_together_as_alone():
    def fit(federation, number, columns):
        guidance = Guidance(include=columns, search=False)
        spec = federation.spec.model_copy(update={"guidance": guidance})
        opening = Opening(federation.total, federation.schema, spec, federation.rows, 5, fit=number)
        return learn(opening).model

    wanted, alone, trips = [("x", "colour"), ("y",)], [], []
    for columns in wanted:
        federation, _ = opened()
        alone.append(fit(federation, 0, columns))
        trips.append(federation.line.steps)
    federation, _ = opened()
    assert lockstep.together(partial(fit, federation, *job) for job in enumerate(wanted)) == alone
    assert federation.line.steps == max(trips)


def test_the_same_question_twice_in_a_batch_gets_other_masks():
    first, second = counted(opened()[0], COUNT, COUNT)
    low = sum(x <= 9 for _, x, *_ in ROWS)
    assert first.whole("counts", 3).tolist() == [0, low, 300 - low]
    assert second.whole("counts", 3).tolist() == [0, low, 300 - low]
    assert first._vectors("counts")["s00"].masked != second._vectors("counts")["s00"].masked


def test_under_noise_each_part_pays_for_noise_of_its_own_within_the_runs_budget():
    federation, ledger = opened(epsilon=2)
    rho, before = federation.mechanism.rho / 16, ledger.rho_spent()
    asked = (replace(COUNT, rho=cost) for cost in (rho, rho, 4 * rho))
    first, second, dearer = counted(federation, *asked)
    assert ledger.rho_spent() - before == pytest.approx(6 * rho)
    assert first.noise("counts") == pytest.approx(2 * dearer.noise("counts"), rel=0.01)
    assert not np.array_equal(first.whole("counts", 3), second.whole("counts", 3))
    with pytest.raises(PolicyError):
        counted(federation, *[replace(COUNT, rho=9 * rho)] * 2)
    assert ledger.rho_spent() - before == pytest.approx(6 * rho)


def test_under_noise_a_part_that_pays_nothing_is_refused():
    with pytest.raises(PolicyError, match="privacy bound"):
        counted(opened(epsilon=2)[0], replace(COUNT, rho=1e-4), COUNT)


def test_a_rule_about_a_few_rows_may_not_leave_as_part_of_a_batch():
    federation, _ = opened()
    gate, table = federation.line._network.sessions["s00"].gate, DATA["s00"].rows.table
    x, y = (float(table.columns[name].values[0]) for name in "xy")
    body = Conjunction.of([Interval("x", x - 1, x), Interval("y", y - 1, y)])
    parts = [Cleared(Sums()), Cleared(Objections((Rule(body, "a"),)))]
    with pytest.raises(PolicyError, match="fewer rows"):
        gate.send(federation.line.steps, {COORDINATOR: parts})


@pytest.mark.parametrize("question", [Account(), BeginFold(0, ()), Batch(())])
def test_what_changes_the_run_is_refused_as_part_of_a_batch(question):
    with pytest.raises(ArguendoError, match="out of turn"):
        counted(opened(validation="folds")[0], COUNT, question)
