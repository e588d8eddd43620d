"""What a site's policy, gate and ledger guarantee, whatever the coordinator asks."""

import sqlite3
from contextlib import closing
from dataclasses import dataclass, replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from arguendo.launch.local import MemoryNetwork, local_agent
from arguendo_agent.disclosure.allowance import Allowance
from arguendo_agent.disclosure.budget import reserve
from arguendo_agent.disclosure.exit import Holdings
from arguendo_agent.disclosure.gate import Gate
from arguendo_agent.disclosure.ledger import FILE_NAME, Ledger
from arguendo_agent.disclosure.policy import Policy
from arguendo_agent.disclosure.proposals import Proposals
from arguendo_agent.roles.reporting import hold_out, tally
from arguendo_coordinator.runs.run import execute
from arguendo_core import bits
from arguendo_core.data.conditions import Interval
from arguendo_core.data.profile import Profile
from arguendo_core.data.study import StudySchema
from arguendo_core.errors import InputError, PolicyError, RunError
from arguendo_core.messages.debate import Contribution, Hypothesis, Proposal, Verdict
from arguendo_core.messages.queries import Objections
from arguendo_core.messages.session import Assessment, Ready, Tally
from arguendo_core.messages.statistics import Sums, Vector
from arguendo_core.model.scoring import Scores, score
from arguendo_core.rules.rule import Conjunction, Remainder, Rule
from arguendo_core.settings.spec import RunSpec
from arguendo_core.settings.strategies import STRATEGIES, TRAITS
from arguendo_core.statistics.accounting import rho_for
from arguendo_core.statistics.draft import Draft, OwnFigure
from arguendo_core.statistics.totals import Totals
from arguendo_core.wire.codec import decode
from support.runs import Run, deal, planted
from support.tables import SCHEMA, examples_of

DATA = deal(examples_of(planted(150, noise=0.1)), 3)


def charged(entries):
    return {row for entry in entries for row in (*entry.rows, *entry.exposed)}


@pytest.mark.parametrize(
    ("policy", "strategy", "setting"),
    [
        (Policy(), "sealed", "policy.allow_exact"),
        (Policy(), "radi", "policy.allow_rows"),
        (Policy(allow_exact=True, require_masks=True), "individual", "policy.require_masks"),
        (Policy(), "centralized", "policy.allow_rows"),
        (Policy(strategies=["sealed"]), "union", "policy.strategies"),
        (
            Policy(allow_rows=True, recipients=["s00"]),
            "frugal",
            "policy.recipients does not list s02",
        ),
        (Policy(allow_exact=True, targets=["other"]), "sealed", "policy.targets"),
        (Policy(allow_exact=True, columns=["x"]), "sealed", "policy.columns"),
        (Policy(allow_rows=True, row_budget=49), "centralized", "policy.row_budget"),
    ],
)
def test_a_forbidden_run_is_refused_before_any_rule_or_row_leaves(policy, strategy, setting):
    policies = dict.fromkeys(DATA, Policy.granting(strategy)) | {"s01": policy}
    agents = {site: local_agent(site, DATA[site], policies[site]) for site in DATA}
    with pytest.raises(PolicyError, match=f"site s01: .*{setting}"):
        execute(
            RunSpec(target="class", sites=tuple(DATA), strategy=strategy), MemoryNetwork(agents)
        )
    assert {e.kind for a in agents.values() for e in a.ledger.entries()} <= {"Ready", "Begun"}


SEND_ROWS = {"adi", "radi", "frugal", "centralized", "dagger"}
NOISY = {"sealed", "describe", "validate"}


@pytest.mark.parametrize(
    ("policy", "without_noise"),
    [
        (Policy(), set()),
        (Policy(epsilon_budget=1000, max_epsilon=1000), set()),
        (Policy(allow_exact=True), NOISY | {"merge", "union", "individual"}),
        (Policy(allow_rows=True), SEND_ROWS | {"union", "individual"}),
        (Policy(allow_exact=True, allow_rows=True), set(TRAITS)),
    ],
)
def test_each_level_of_trust_permits_its_own_runs_and_those_with_noise(policy, without_noise):
    def spec(strategy, **noise):
        return RunSpec(target="class", sites=("a", "b"), strategy=strategy, **noise)

    for strategy in NOISY:
        policy.check("a", spec(strategy, epsilon=4))
    for strategy in without_noise:
        policy.check("a", spec(strategy))
    for strategy in TRAITS.keys() - without_noise:
        key = "allow_rows" if strategy in SEND_ROWS else "allow_exact"
        with pytest.raises(PolicyError, match=rf"policy\.{key} is false"):
            policy.check("a", spec(strategy))


@pytest.mark.parametrize("demand", [{"require_masks": True}, {"own_figures": False}])
def test_a_site_that_demands_masks_does_not_run_alone(demand):
    Policy(**demand).check("a", RunSpec(target="class", sites=("a", "b"), epsilon=4))
    with pytest.raises(PolicyError, match=f"{next(iter(demand))} demands masks"):
        Policy(**demand).check("a", RunSpec(target="class", sites=("a",), epsilon=4))


def test_a_policy_cannot_both_demand_noise_and_allow_exact_sums():
    with pytest.raises(ValueError, match="contradicts allow_exact"):
        Policy(require_noise=True, allow_exact=True, study_schema=StudySchema())


@pytest.mark.parametrize("epsilon", [0.001, 4, 10**6])
def test_whoever_holds_the_files_grants_any_epsilon_and_then_no_exact_sums(epsilon):
    spec = RunSpec(target="class", sites=("a",), epsilon=epsilon, delta=1e-9)
    policy, rho = Policy.granting("sealed", spec=spec), rho_for(epsilon, 1e-9)
    with closing(Ledger(None)) as ledger:
        assert reserve(ledger, policy, "run", rho).run == rho
    assert not policy.allow_exact


def test_a_study_cannot_pass_another_column_off_as_an_allowed_target():
    study = StudySchema(columns={"class": {"names": ["colour"]}})
    with pytest.raises(PolicyError, match=r"policy\.targets does not list 'colour'"):
        Run(DATA, "sealed", {"s01": Policy(allow_exact=True, targets=["class"])}, study=study)


def test_without_leave_to_send_rows_no_small_rule_or_figure_leaves():
    run = Run(DATA, "individual", dict.fromkeys(DATA, Policy(allow_exact=True, min_group=4)))
    for site, _, hypothesis in run.sent(Hypothesis):
        assert min(r.body.covers(DATA[site].rows.table).bit_count() for r in hypothesis.rules) >= 4
    for kind, name in ((Sums, "support"), (Assessment, "confusion")):
        vectors = [v for *_, reply in run.sent(kind) for v in reply.vectors if v.name == name]
        assert len(vectors) == len(DATA)
        assert not {n for vector in vectors for n in vector.values} & {1, 2, 3}
    assert run.metrics.rules_withheld > 0
    assert run.metrics.rows_exposed == 0


def test_an_unmasked_tally_is_silent_on_a_rule_that_covers_few_rows_or_all_but_a_few():
    site = SimpleNamespace(examples=ROWS, schema=SCHEMA, allowance=Allowance(ROWS.table, 5, False))
    rules = tuple(Rule(Conjunction.of([Interval("x", high=n - 1)]), "a") for n in range(21))
    packets = guarded(Policy(), Ledger(None)).release(2, {"coordinator": tally(site, Tally(rules))})
    support = Totals({"me": decode(packets["coordinator"])}).whole("support", -1).tolist()
    assert support == [n if 5 <= n <= 15 or n == 20 else 0 for n in range(21)]


def test_rows_under_small_rules_and_figures_are_charged_apart_from_rows_shared():
    run = Run(DATA, "union")
    for site, data in DATA.items():
        own = [rule for s, _, h in run.sent(Hypothesis) if s == site for rule in h.rules]
        rules = own + list(run.sent(Tally)[0][2].rules)
        covered = [bits.to_indices(rule.body.covers(data.rows.table)) for rule in rules]
        small = {row for rows in covered if len(rows) < 5 for row in data.rows.ids[rows].tolist()}
        assert charged(run.entries[site]) == small
        assert run.metrics.sites[site].rows_exposed == len(small) > 0
    assert run.metrics.rows_shared == 0


@pytest.mark.parametrize("strategy", ["sealed", "merge"])
def test_a_strategy_that_needs_no_rows_takes_none_from_a_policy_that_allows_them(strategy):
    generous = Run(DATA, strategy, dict.fromkeys(DATA, Policy(allow_exact=True, allow_rows=True)))
    assert generous.model == Run(DATA, strategy).model
    assert not any(map(charged, generous.entries.values()))


@settings(max_examples=15)
@given(
    st.sampled_from(["adi", "radi", "frugal", "dagger", "union"]),
    st.integers(0, 45),
    st.sampled_from([1, 5]),
)
def test_a_budget_is_never_overdrawn_and_the_run_still_ends(strategy, budget, min_group):
    policy = Policy(allow_rows=True, row_budget=budget, min_group=min_group)
    run = Run(DATA, strategy, dict.fromkeys(DATA, policy))
    assert all(len(charged(entries)) <= budget for entries in run.entries.values())


def test_when_a_budget_runs_out_the_rules_that_it_could_not_defeat_are_contested():
    run = Run(DATA, "radi", {"s01": Policy(allow_rows=True, row_budget=3, min_group=1)})
    assert run.metrics.sites["s01"].rows_shared == 3
    wrong = [rated for rated in run.model.rules if rated.rule.defeaters(DATA["s01"].rows)]
    assert wrong
    assert all(rated.contested for rated in wrong)
    assert any("budget of site s01 ran out" in note for note in run.metrics.notes)


def test_a_budget_goes_to_the_proposers_in_name_order():
    run = Run(DATA, "radi", {"s02": Policy(allow_rows=True, row_budget=1, min_group=1)})
    first = next((r, v) for s, r, v in run.sent(Verdict) if s == "s02")
    assert (first[0], first[1].examples.size) == ("s00", 1)


class Study:
    """Sites whose ledgers are on disk, and whose agents start afresh for each attempt."""

    def __init__(self, folder, **policy):
        self.folder, self.data = folder, dict(DATA)
        self.policy = Policy(allow_exact=True, allow_rows=True, **policy)

    def attempt(self, run, steps=None, strategy="radi", **settings):
        agents = {
            site: replace(local_agent(site, data, self.policy), ledger=Ledger(self.folder / site))
            for site, data in self.data.items()
        }

        class Crashing(MemoryNetwork):
            def exchange(self, step, requests):
                replies = super().exchange(step, requests)
                if step == steps:
                    raise InterruptedError
                return replies

        spec = RunSpec(target="class", sites=tuple(agents), strategy=strategy, **settings)
        try:
            return execute(spec, Crashing(agents, run))
        finally:
            for agent in agents.values():
                agent.ledger.close()

    def entries(self, site):
        with closing(Ledger(self.folder / site)) as ledger:
            return [replace(entry, time="") for entry in ledger.entries()]


@pytest.mark.parametrize("steps", [1, 3, 6])
@pytest.mark.parametrize("budget", [None, 30])
def test_a_replay_gives_the_same_model_and_adds_nothing_to_the_ledger(
    tmp_path, monkeypatch, steps, budget
):
    monkeypatch.setattr(Ledger, "secret", lambda _: bytes(32))  # the same masks in both studies
    calm, stormy = (Study(tmp_path / name, row_budget=budget) for name in ("calm", "stormy"))
    expected = calm.attempt("run")
    with pytest.raises(InterruptedError):
        stormy.attempt("run", steps)
    for _ in range(2):  # the second time, after the run has ended
        result = stormy.attempt("run")
        assert result.files()["model.json"] == expected.files()["model.json"]
        assert result.metrics.links == expected.metrics.links
        assert result.metrics.overhead.retransmitted_bytes > 0
        assert all(stormy.entries(site) == calm.entries(site) for site in DATA)


def test_a_resumed_run_may_ask_only_what_it_asked_before(tmp_path):
    study = Study(tmp_path)
    with pytest.raises(InterruptedError):
        study.attempt("run", 12, "sealed")
    before = study.entries("s00")
    with pytest.raises(RunError, match="site s00: the resumed run asks what it did not ask"):
        study.attempt("run", None, "sealed", balance=True)
    assert study.entries("s00") == before


def test_a_budget_holds_across_runs_and_restarts(tmp_path):
    study = Study(tmp_path, row_budget=12, min_group=1)
    for seed in range(3):
        study.attempt(f"run-{seed}", seed=seed)
    assert [len(charged(study.entries(site))) for site in DATA] == [12, 12, 12]


def test_a_run_is_not_replayed_on_a_table_that_has_changed(tmp_path):
    study = Study(tmp_path)
    with pytest.raises(InterruptedError):
        study.attempt("run", 3)
    study.data["s01"] = deal(examples_of(planted(50, seed=9)), 1)["s00"]
    with pytest.raises(RunError, match="site s01: its table, learner or policy has changed"):
        study.attempt("run")


@pytest.mark.parametrize("change", [{"row_budget": 40}, {"min_group": 2}, {"learner": "cn2"}])
def test_a_run_is_not_replayed_under_another_policy_or_learner(tmp_path, change):
    study = Study(tmp_path)
    with pytest.raises(InterruptedError):
        study.attempt("run", 5)
    before = study.entries("s01")
    learner = change.get("learner")
    study = Study(tmp_path, **{} if learner else change)
    with pytest.raises(RunError, match="site s00: its table, learner or policy has changed"):
        study.attempt("run", learners={"s00": learner or "id3"})
    assert study.entries("s01") == before


def test_the_ledger_cannot_be_rewritten_and_a_newer_one_is_not_opened(tmp_path):
    Study(tmp_path).attempt("run")
    with closing(sqlite3.connect(tmp_path / "s00" / FILE_NAME)) as db:
        for change in (
            "DELETE FROM entries",
            "UPDATE entries SET rows = '[]'",
            "DELETE FROM charges",
        ):
            with pytest.raises(sqlite3.IntegrityError, match="append-only"):
                db.execute(change)
        db.rollback()
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="format version 99"):
        Ledger(tmp_path / "s00")


ROWS = examples_of([("red", x, 0, "a") for x in range(20)])
ONE_ROW = ROWS.take(np.array([0]))
SMALL_RULE = Rule(Conjunction.of([Interval("x", high=1)]), "a")
ALL_BUT_SMALL_RULE = Rule(Remainder(Conjunction(), (SMALL_RULE.body,)), "b")


def guarded(policy, ledger):
    gate, spec = (
        Gate("run", policy, ledger),
        RunSpec(target="c", sites=("me", "peer"), strategy="adi"),
    )
    allowance = Allowance(ROWS.table, 5, policy.allow_rows)
    proposals = Proposals(ROWS.table, allowance, own=True)
    gate.guard(ROWS, "digest", spec, "me", Holdings(allowance, proposals, None))
    return gate


@dataclass(frozen=True)
class Novel:
    mean_age: float


def test_a_small_rule_does_not_leave_as_another_rules_exception():
    assert not Allowance(ROWS.table, 5, allow_rows=False).releases(ALL_BUT_SMALL_RULE.body)
    allowance = Allowance(ROWS.table, 5, allow_rows=True, remaining=3)
    assert allowance.releases(ALL_BUT_SMALL_RULE.body)
    assert (allowance.charged, allowance.remaining) == (0b11, 1)


@pytest.mark.parametrize(
    ("policy", "recipient", "message"),
    [
        (Policy(), "peer", Contribution(ONE_ROW)),
        # A new kind of figure, and figures that were written straight into a reply.
        (Policy(), "coordinator", Novel(61.5)),
        (Policy(), "coordinator", Draft(Novel(0), {"mean_age": OwnFigure(61.5)})),
        (Policy(), "coordinator", Sums((Vector("support", values=np.array([20])),))),
        (Policy(), "coordinator", Objections(vectors=(Vector("gradient", values=np.array([3])),))),
        (Policy(), "coordinator", Assessment(joint=Scores(0.5, 0.5))),
        (Policy(), "coordinator", Ready(Profile("c", (), (), rows=20))),
        (Policy(), "coordinator", Hypothesis((SMALL_RULE,))),
        (Policy(), "coordinator", Hypothesis((ALL_BUT_SMALL_RULE,))),
        (Policy(allow_rows=True), "coordinator", Contribution(ONE_ROW)),
        (Policy(allow_rows=True), "stranger", Proposal(1, ())),
        (Policy(allow_rows=True), "peer", Contribution(replace(ONE_ROW, ids=np.array([99])))),
        (Policy(allow_rows=True, row_budget=19), "peer", Contribution(ROWS)),
        (Policy(allow_rows=True, row_budget=1), "coordinator", Hypothesis((SMALL_RULE,))),
    ],
)
def test_the_gate_stops_what_a_faulty_role_would_send(policy, recipient, message):
    ledger = Ledger(None)
    gate = guarded(policy, ledger)
    with pytest.raises(PolicyError):
        gate.release(2, {recipient: message})
    assert (ledger.entries(), ledger.spent()) == ([], 0)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_held_out_rows_take_no_part_in_learning_and_only_their_scores_leave(strategy):
    run = Run(DATA, strategy, holdout=0.3)
    halves = {site: hold_out(d.rows, 0.3, np.random.default_rng(0)) for site, d in DATA.items()}
    # The same training rows, beside held-out rows that are nothing like the real ones.
    altered = {}
    for site, data in DATA.items():
        rows = data.rows.take(np.arange(50))
        rows.table.columns["x"].values[np.isin(rows.ids, halves[site][1].ids)] = -77
        altered[site] = replace(data, rows=rows)
    assert Run(altered, strategy, holdout=0.3).result.models == run.result.models
    for site, (_, held) in halves.items():
        metrics = run.metrics.sites[site]
        assert (metrics.rows_total, metrics.rows_held_out) == (35, 15)
        assert metrics.scores.joint == score(run.result.model_of(site), held)
        assert metrics.scores.local is not None
        assert not charged(run.entries[site]) & set(held.ids.tolist())
