"""The exit under noise: what leaves, how much noise it has, and what it costs."""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from arguendo.launch.local import MemoryNetwork, local_agent
from arguendo_agent.admission import check_schema
from arguendo_agent.disclosure import exit as exits
from arguendo_agent.disclosure import noise
from arguendo_agent.disclosure.policy import Policy
from arguendo_agent.roles import reporting
from arguendo_coordinator.runs.exchange import Exchange
from arguendo_coordinator.runs.opening import open_run
from arguendo_core import lockstep
from arguendo_core.data.study import StudySchema
from arguendo_core.errors import ArguendoError, PolicyError, ProtocolError, RunError
from arguendo_core.families.classes import Classes
from arguendo_core.families.fitting import Limits
from arguendo_core.messages.queries import (
    Binning,
    GradientAndHessian,
    GradientHistogram,
    Histogram,
    LevelCounts,
    Losses,
    NameSearch,
    Objections,
    Predictor,
    Residuals,
    RuleCounts,
    SetBins,
)
from arguendo_core.messages.session import (
    Account,
    Assess,
    Assessment,
    Begin,
    Headcount,
    Spell,
    Tally,
    Usage,
)
from arguendo_core.messages.statistics import Sums
from arguendo_core.model.model import RuleModel
from arguendo_core.reading import load
from arguendo_core.settings.spec import RunSpec
from arguendo_core.statistics.accounting import rho_for
from arguendo_core.statistics.draft import Draft
from arguendo_core.statistics.statistic import Statistic
from arguendo_core.validation.plan import Pilot, Plan
from arguendo_core.wire.codec import decode, encode
from arguendo_learners.sealed.shared.bins import pack
from support.runs import deal, planted
from support.tables import SCHEMA, examples_of

STUDY = StudySchema(
    columns={
        "class": {"categories": list(SCHEMA.classes)},
        "colour": {"categories": ["blue", "green", "red"]},
        "x": {"type": "number"},
        "y": {"type": "number"},
    }
)
DATA = deal(examples_of(planted(200)), 4)
ALLOWS = Policy(max_epsilon=1)
DEMANDS = Policy(max_epsilon=1, require_noise=True, study_schema=STUDY)
RHO = rho_for(1, 1e-6)


def agents_of(policy=ALLOWS, data=DATA, **own):
    return {site: local_agent(site, rows, own.get(site, policy)) for site, rows in data.items()}


def opened(agents, run="run", network=MemoryNetwork, **settings):
    """A run whose rows have been counted, and which is ready for questions."""
    settings = {"epsilon": 1, "study": STUDY} | settings
    spec, network = RunSpec(target="class", sites=tuple(agents), **settings), network(agents, run)
    return open_run(spec, Exchange(network), lambda _: None)


@pytest.fixture
def zeros(monkeypatch):
    """Makes a `Headcount` ask for many zeros too, in a total and from each site."""
    headcount, blank = reporting.headcount, np.zeros(1500, dtype=np.int64)
    more = {
        "total": Statistic(blank, (), 8, sensitivity=8, share=2),
        "own": Statistic(blank, (), 8, sensitivity=8, own=True),
    }
    return lambda: monkeypatch.setattr(
        reporting,
        "headcount",
        lambda *counts: Draft(Sums(), {**headcount(*counts).figures, **more}),
    )


@pytest.mark.parametrize(("colluders", "honest"), [(0, 4), (1, 3), (3, 1), (9, 1)])
def test_the_honest_sites_alone_add_the_noise_that_the_cost_needs(zeros, colluders, honest):
    policy = Policy(max_epsilon=1, colluders=colluders)
    federation = opened(agents_of(policy, s02=policy.model_copy(update={"own_figures": False})))
    zeros()
    totals = federation.total(Headcount(0.02), Sums)
    # Half of the cost goes to the total, and a quarter to each site's own figure.
    expected = math.sqrt(4 / honest / (2 * 0.01))
    assert totals.noise("total") == pytest.approx(expected, rel=0.01)
    assert totals.real("total", -1).std() == pytest.approx(expected, rel=0.12)
    own = totals.by_site("own", -1)
    assert set(own) == {"s00", "s01", "s03"}
    assert own["s00"].std() == pytest.approx(math.sqrt(1 / (2 * 0.005)), rel=0.12)


def test_a_replay_repeats_the_noise_for_nothing_and_another_run_draws_anew(zeros):
    agents = agents_of()
    zeros()

    def draw(run):
        return opened(agents, run).total(Headcount(0.01), Sums).whole("total", -1).tolist()

    first, spent = draw("one"), agents["s00"].ledger.rho_spent()
    assert spent == pytest.approx(0.01 + 0.01 * RHO)
    assert (draw("one"), agents["s00"].ledger.rho_spent()) == (first, spent)
    assert draw("two") != first


def test_a_question_asked_twice_gets_new_noise_and_is_paid_twice(zeros):
    federation = opened(agents := agents_of())
    zeros()
    first, second = (federation.total(Headcount(0.01), Sums).whole("total", -1) for _ in range(2))
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.15
    assert agents["s01"].ledger.rho_spent() == pytest.approx(0.02 + 0.01 * RHO)


def test_a_run_cannot_spend_more_than_it_said_even_if_the_policy_would_let_it():
    federation = opened(agents := agents_of(Policy(max_epsilon=10)))
    with pytest.raises(PolicyError, match="would be overdrawn"):
        federation.total(Headcount(RHO), Sums)
    assert agents["s00"].ledger.rho_spent() == pytest.approx(0.01 * RHO)


def test_two_runs_at_once_cannot_overdraw_a_budget_and_an_ended_one_frees_the_rest():
    agents = agents_of(Policy(epsilon_budget=1.2))
    opened(agents, "one")
    with pytest.raises(PolicyError, match=r"ε = 1 .*policy\.epsilon_budget has room for 0\.\d"):
        opened(agents, "two")
    for agent in agents.values():
        agent.ledger.end("one")
    assert opened(agents, "three").privacy.epsilon == 1


@pytest.mark.parametrize(
    ("policy", "settings", "complaint"),
    [
        (Policy(), {"epsilon": 10.1}, "policy.epsilon_budget has room for 10"),
        (Policy(), {"epsilon": None}, "policy.allow_exact is false"),
        (ALLOWS, {"epsilon": 1.01}, "policy.max_epsilon allows 1"),
        (ALLOWS, {"delta": 1e-3}, "policy.max_epsilon allows 1"),
        (DEMANDS, {"epsilon": None}, "policy.require_noise is true"),
        (DEMANDS, {"epsilon": None, "strategy": "merge"}, "policy.require_noise is true"),
        (DEMANDS, {"study": StudySchema()}, "not the one in policy.study_schema"),
    ],
)
def test_a_run_that_the_policy_does_not_cover_is_refused_before_any_figure(
    policy, settings, complaint
):
    agents = agents_of(s00=policy)
    with pytest.raises(PolicyError, match=f"site s00: .*{complaint}"):
        opened(agents, **settings)
    assert agents["s00"].ledger.entries() == []


NULL = Predictor(pack([()]), np.zeros(2, np.int64), Classes())
CLIPPED = replace(NULL, limits=Limits(1, 1))
BINS = tuple(Binning(name) for name in ("colour", "x", "y"))


@pytest.mark.parametrize(
    "question",
    [
        Tally(()),
        Spell(SCHEMA.columns),
        Headcount(0),
        Headcount(-1),
        Histogram(BINS),
        RuleCounts(pack([()])),
        GradientHistogram(CLIPPED, pack([()]), pack([])),
        GradientAndHessian(NULL, pack([])),
        Losses(NULL),
        Losses(CLIPPED),
        LevelCounts(NULL, pack([()]), (1,)),
        Residuals(NULL),
    ],
)
def test_a_figure_with_no_bound_or_no_cost_is_refused(question):
    with pytest.raises(PolicyError, match="not covered by the privacy bound"):
        opened(agents_of()).total(question, Sums)


@pytest.mark.parametrize(
    "question",
    [
        Histogram(BINS, (NameSearch("colour", ("",)),), rho=0.01),
        SetBins(BINS, class_weights=(1, 1, 1)),
        GradientHistogram(NULL, pack([()]), pack([]), rho=0.01),
        GradientAndHessian(NULL, pack([]), rho=0.01),
        GradientAndHessian(CLIPPED, pack([]), rho=0.01),
        Residuals(NULL, rho=0.01),
        Residuals(replace(CLIPPED, site_ridge=1), rho=0.01),
    ],
)
def test_a_question_of_the_exact_search_is_refused_even_if_it_pays(question):
    with pytest.raises(RunError, match="malformed"):
        opened(agents_of()).total(question, Sums)


def test_no_counter_rule_and_no_probe_leaves_beside_a_noisy_histogram():
    federation = opened(agents_of())
    federation.total(SetBins((BINS[0], Binning("x", (9,), coarse=(9,)), BINS[2])), Sums)
    question = GradientHistogram(CLIPPED, pack([()]), pack([()]), counter_rules=5, rho=0.01)
    totals = federation.total(question, Objections)
    assert totals.noise("gradient") > 0
    assert totals.proposed("counter_rules") == []
    assert {vector.name for vector in totals.proposed("vectors")} == {"gradient", "curvature"}


def test_a_site_that_demands_noise_needs_no_schema():
    policy = Policy(require_noise=True, epsilon_budget=100)
    federation = opened(agents_of(policy), study=StudySchema(), epsilon=100)
    assert federation.categories == {"colour": ("blue", "green", "red")}


def test_delta_falls_on_a_large_table(monkeypatch):
    headcount = reporting.headcount
    assert opened(agents_of()).privacy.delta == 1e-6
    monkeypatch.setattr(reporting, "headcount", lambda *_: headcount(250_000, 0, 0))
    assert opened(agents_of()).privacy.delta == 1e-7


def test_adding_a_row_moves_no_other_between_training_and_held_out():
    rows, coins = (
        DATA["s00"].rows,
        np.random.default_rng(0).integers(2**64, size=50, dtype=np.uint64),
    )
    _, held = reporting.hold_out_each(rows, 0.3, coins)
    _, fewer = reporting.hold_out_each(rows.take(np.arange(1, 50)), 0.3, coins[1:])
    assert 5 < held.size < 25
    assert set(held.ids) - set(fewer.ids) <= {rows.ids[0]} >= set(fewer.ids) - set(held.ids)


def test_a_replay_with_another_question_is_refused_even_if_its_noisy_answer_is_the_same(
    monkeypatch,
):
    """Or being refused would tell, for nothing and again and again, how near that answer is."""
    monkeypatch.setattr(noise, "discrete_gaussian", lambda key, variance, size: [0] * size)
    agents = agents_of(data={"s00": DATA["s00"]})

    def count(threshold):
        return opened(agents).total(Histogram((Binning("x", (threshold,)),), rho=0.01), Sums)

    assert count(1e6).real("counts", -1).tolist() == [0, 50, 0]
    with pytest.raises(RunError, match="asks what it did not ask before"):
        count(2e6)


def test_a_question_with_no_cost_is_refused_before_it_meets_a_row(monkeypatch):
    """How it failed on them would otherwise show in the refusal."""
    federation = opened(agents_of())
    monkeypatch.setattr(reporting, "tally", lambda *_: 1 / 0)
    with pytest.raises(PolicyError, match="Tally is not covered by the privacy bound"):
        federation.total(Tally(()), Sums)


def test_rows_of_a_class_that_the_coordinator_omits_are_left_out_and_cause_no_refusal():
    kept, rows = SCHEMA.classes[:1], DATA["s00"].rows

    class Omitting(MemoryNetwork):
        def exchange(self, step, requests):
            if step == 1:
                narrower = Begin(replace(decode(requests["s00"]).schema, classes=kept))
                requests = dict.fromkeys(requests, encode(narrower).packet)
            return super().exchange(step, requests)

    agents = agents_of(Policy(epsilon_budget=1000), {"s00": DATA["s00"]})
    federation = opened(agents, network=Omitting, epsilon=1000)
    counts = federation.total(RuleCounts(pack([()]), 100), Sums).real("counts", 1)
    assert counts[0] == pytest.approx(rows.labelled(*kept).bit_count(), abs=1)


def test_a_listed_category_has_the_key_that_the_reader_gives_its_cells():
    listed = STUDY.columns["colour"].model_copy(update={"categories": ("1.0", "2.50", "Red ")})
    study = STUDY.model_copy(update={"columns": STUDY.columns | {"colour": listed}})
    frame = pd.DataFrame({"colour": ["1", "2.50", "RED"], "class": ["a", "b", "a"]})
    _, rows = load(frame, "class", study)
    assert (
        opened(agents_of(), study=study).categories["colour"] == rows.table.columns["colour"].names
    )


def spend(federation, rows, share):
    """Ask about the "training" rows, the "held-out" ones, or "every" row."""
    model = RuleModel(federation.schema, (), federation.schema.classes[0])
    question, reply = {
        "training": (Histogram((Binning("x"),)), Sums),
        "held-out": (Assess(model, Plan(classes=(0,)), pilots=(Pilot(),)), Assessment),
        "every": (Headcount(0), Sums),
    }[rows]
    federation.total(replace(question, rho=share * RHO), reply)


@pytest.mark.parametrize("last", ["training", "held-out", "every"])
def test_training_and_held_out_rows_each_have_the_whole_budget_and_no_more(last):
    agents = agents_of()
    federation = opened(agents, holdout=0.3)
    ledger = next(iter(agents.values())).ledger
    left = 1 - ledger.rho_spent() / RHO
    for rows, share in (("training", 0.2), ("held-out", 0.7), ("every", 0.2), ("training", 0.5)):
        spend(federation, rows, share * left)
    assert ledger.rho_spent() == pytest.approx(RHO * (1 - 0.1 * left))
    with pytest.raises(ArguendoError, match=r"budget|rho|ε"):
        spend(federation, last, 0.11 * left)


def test_a_replay_cannot_spend_the_held_out_rows_budget_again():
    """The ledger has no entry for an `Account`, so a replay could put a question in its place."""
    agents, answers = agents_of(data={"s00": DATA["s00"]}), 0
    for accounts in (3, 2, 1, 0):
        federation = opened(agents, holdout=0.3)
        spend(federation, "training", 0.9)
        with suppress(ArguendoError):
            for _ in range(accounts):
                federation.ask_all(Account(), Usage)
            spend(federation, "held-out", 0.9)
            answers += 1
    assert answers == 1


def test_with_no_holdout_scoring_and_learning_share_one_budget():
    federation = opened(agents_of())
    spend(federation, "training", 0.55)
    with pytest.raises(ArguendoError, match=r"budget|rho|ε"):
        spend(federation, "held-out", 0.55)


def test_each_part_of_a_batch_has_its_own_noise_and_cost_and_their_shapes_must_fit(
    zeros, monkeypatch
):
    federation = opened(agents := agents_of())
    zeros()
    # Room for two answers at ten bytes an entry. Three would fit at the bytes that they take.
    monkeypatch.setattr(exits, "MAX_MESSAGE_BYTES", 70_000)

    def ask():
        return federation.total(Headcount(0.004), Sums).whole("total", -1)

    for _ in range(2):
        assert abs(np.corrcoef(lockstep.together([ask] * 2))[0, 1]) < 0.15
    with pytest.raises(ArguendoError, match="more than one message can hold"):
        lockstep.together([ask] * 3)
    assert agents["s01"].ledger.rho_spent() == pytest.approx(0.016 + 0.01 * RHO)


def test_a_site_refuses_a_schema_with_a_column_that_the_study_ignores():
    study = StudySchema(columns={"x": {"type": "ignore"}})
    spec = RunSpec(target="class", sites=("a",), study=study)
    with pytest.raises(ProtocolError, match="a column that the study ignores"):
        check_schema(replace(SCHEMA, study=study), spec)
