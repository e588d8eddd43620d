"""A site's side of a study: proposals, approvals and the one budget, with no coordinator's help."""

import shutil
from contextlib import closing, suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from arguendo.launch.local import MemoryNetwork
from arguendo_agent.admission import Agent
from arguendo_agent.disclosure.ledger import FILE_NAME, Ledger, plans, upkeep
from arguendo_agent.disclosure.policy import Policy
from arguendo_agent.participant import Participant
from arguendo_agent.session import Session
from arguendo_coordinator.runs.run import execute
from arguendo_core.errors import InputError, LedgerError, PolicyError, ProtocolError, RunError
from arguendo_core.messages.session import Begin, Open
from arguendo_core.messages.study import MAX_STUDIES, Consent, ProposePlan, QuotePlan
from arguendo_core.reading import Faults, agree, read
from arguendo_core.settings.spec import COORDINATOR
from arguendo_core.statistics.accounting import rho_for
from arguendo_core.wire.codec import decode, encode
from support.studies import FORMULA, TABLE_ONE, plan_of, write_tables

STUDY = "study-one"
EXACT = plan_of(FORMULA, TABLE_ONE, sites=["north"])
NOISY = plan_of(TABLE_ONE, TABLE_ONE | {"name": "again"}, sites=["north"], epsilon=4)
MAIN = EXACT.analyses[0].spec


class Site:
    def __init__(self, table, ledger):
        self.table, self.ledger, self.policy = table, ledger, Policy()

    @property
    def agent(self):
        def opened(spec):
            return read(self.table, spec.study, faults=Faults(by_row=bool(spec.epsilon)))

        return Agent("north", opened, self.policy, self.ledger)

    def ask(self, run, message, session=None, step=0):
        session = session or Session(self.agent, run)
        return decode(session.handle(step, encode(message).packet)[COORDINATOR])

    def propose(self, plan=EXACT, study=STUDY):
        return self.ask(study, ProposePlan(plan, {}, "ada"))

    def decide(self, verdict, study=STUDY):
        self.ledger.decide(self.ledger.proposal(study), verdict, "Grace")

    def approve(self):
        self.propose()
        self.decide("approved")

    def open(self, run=f"{STUDY}-1", spec=MAIN):
        """Gives a call that takes the run's next step."""
        session = Session(self.agent, run)
        profile = self.ask(run, Open(spec), session).profile
        schema = agree({"north": profile}, spec.study, {}, None).schema
        return lambda: self.ask(run, Begin(schema), session, 1)

    def run(self, run, spec):
        return execute(spec, MemoryNetwork({"north": self.agent}, run))

    def sent(self):
        return {entry.kind for entry in self.ledger.entries()}


@pytest.fixture
def site(tmp_path):
    with closing(Ledger(None)) as ledger:
        yield Site(write_tables(tmp_path)["north"], ledger)


def changed(plan, **settings):
    first, *rest = plan.analyses
    first = first.model_copy(update={"spec": first.spec.model_copy(update=settings)})
    return plan.model_copy(update={"analyses": (first, *rest)})


@pytest.mark.parametrize(
    ("policy", "plan", "needed"),
    [
        ({}, EXACT, True),
        ({}, NOISY, False),
        ({"allow_rows": True}, EXACT, True),
        ({"allow_exact": True}, EXACT, False),
        ({"require_approval": True}, NOISY, True),
        ({"require_approval": True, "allow_exact": True}, EXACT, True),
    ],
)
def test_a_plan_runs_only_once_it_has_the_approval_that_the_policy_asks(site, policy, plan, needed):
    site.policy, opening = Policy(**policy), Open(plan.analyses[0].spec)
    assert site.propose(plan) == Consent(needed, given=False)
    if needed:
        with pytest.raises(PolicyError, match="its owner has not approved"):
            site.ask(f"{STUDY}-1", opening)
        assert site.sent() == {"Consent"}
        site.decide("approved")
    assert site.propose(plan) == Consent(needed, given=needed)
    site.ask(f"{STUDY}-1", opening)
    assert site.sent() == {"Consent", "Ready"}


@pytest.mark.parametrize(
    ("policy", "words"),
    [
        ({"require_noise": True}, "require_noise is true"),
        ({"targets": ["age"]}, "policy.targets does not list 'ill'"),
        ({"strategies": ["sealed"]}, "policy.strategies does not list describe"),
        ({"min_partners": 1}, "policy.min_partners is 1"),
    ],
)
def test_the_rest_of_the_policy_holds_before_an_approval_and_after(site, policy, words):
    site.approve()
    site.policy = Policy(**policy)
    with pytest.raises(PolicyError, match=words):
        site.propose(study="study-two")
    with pytest.raises(PolicyError, match=words):
        site.ask(f"{STUDY}-2", Open(EXACT.analyses[1].spec))
    assert site.ledger.proposal("study-two") is None


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"strategy": "centralized", "formula": None}, "cannot be part of a plan"),
        ({"strategy": "merge", "formula": None}, "cannot be part of a plan"),
        ({"learners": {"north": "id3"}}, "cannot be part of a plan"),
        ({"quorum": 1}, "cannot be part of a plan"),
        ({"model": "{}"}, "ProposePlan|a model's file"),
        ({"positive": "y" * 2**20}, "over the limit of 1,048,576 bytes"),
        ({"target": "nope"}, "no column 'nope'"),
    ],
)
def test_a_plan_that_holds_what_it_should_not_is_not_recorded(site, settings, words):
    site.policy = Policy(allow_rows=True)
    with pytest.raises((InputError, ProtocolError), match=words):
        site.propose(changed(EXACT, **settings))
    assert site.ledger.plan_records() == []


@pytest.mark.parametrize(("study", "operator"), [("\x1b[2J-a-study", "ada"), (STUDY, "a\nb")])
def test_a_proposal_cannot_bring_its_own_terminal_codes(site, study, operator):
    with pytest.raises(ProtocolError, match="malformed"):
        site.ask(study, ProposePlan(EXACT, {}, operator))


def test_an_approval_is_for_that_plan_alone(site):
    site.approve()
    other = changed(EXACT, seed=1)
    with pytest.raises(PolicyError, match="proposed with another plan"):
        site.propose(other)
    for spec in (other.analyses[0].spec, EXACT.analyses[1].spec):
        with pytest.raises(PolicyError, match="is not analysis main of the plan"):
            site.open(spec=spec)
    for run in (f"{STUDY}-3", f"{STUDY}-01", f"{STUDY}-1-1", STUDY, "bare-run"):
        with pytest.raises(PolicyError, match=r"allow_exact is false.* in a plan"):
            site.open(run)
    assert site.sent() == {"Consent"}


def test_a_plan_that_is_exact_only_at_other_sites_gives_no_exact_sum_here(site):
    south = {"sites": ("south",)}
    elsewhere = EXACT.analyses[0].model_copy(update={"spec": MAIN.model_copy(update=south)})
    plan = NOISY.model_copy(update={"analyses": (elsewhere, *NOISY.analyses)})
    assert site.propose(plan) == Consent(needed=False, given=False)
    with pytest.raises(ProtocolError, match="does not name this site"):
        site.open(spec=elsewhere.spec)
    with pytest.raises(PolicyError, match="is not analysis"):
        site.open()


def test_a_plan_that_needed_no_approval_needs_one_once_allow_exact_is_gone(site):
    site.policy = Policy(allow_exact=True)
    site.propose()
    site.policy = Policy()
    with pytest.raises(PolicyError, match="its owner has not approved"):
        site.open()


def test_an_approval_is_for_one_use(site):
    site.approve()
    first = site.run(f"{STUDY}-1", MAIN).files()["model.json"]
    sent = site.ledger.entries()
    assert site.run(f"{STUDY}-1", MAIN).files()["model.json"] == first  # a replay
    assert site.ledger.entries() == sent
    site.ledger.end(f"{STUDY}-1")
    with pytest.raises(PolicyError, match="each analysis of a plan runs once"):
        site.open()
    site.ledger.end(STUDY)
    with pytest.raises(PolicyError, match="approved for one use"):
        site.open(f"{STUDY}-2", EXACT.analyses[1].spec)
    with pytest.raises(PolicyError, match="approved for one use"):
        site.propose()
    assert site.propose(study="study-two") == Consent(needed=True, given=False)


def test_a_run_that_is_kept_open_cannot_watch_the_table_grow(site):
    site.approve()
    site.open()
    site.table.write_text(site.table.read_text() + "50,5,yes\n")
    with pytest.raises(RunError, match="A second answer would disclose more"):
        site.open()


def test_a_withdrawal_stops_the_next_message(site):
    site.approve()
    step = site.open()
    site.decide("withdrawn")
    for call in (step, site.open, site.propose):
        with pytest.raises(PolicyError, match="its owner has withdrawn the approval"):
            call()
    assert site.sent() == {"Consent", "Ready"}


def test_after_a_withdrawal_no_question_reaches_the_rows_to_be_refused_by_them(site, monkeypatch):
    site.approve()
    step = site.open()
    site.decide("withdrawn")
    monkeypatch.setattr(Participant, "act", lambda *_: pytest.fail("the rows were read"))
    with pytest.raises(PolicyError, match="withdrawn"):
        step()


@pytest.mark.parametrize(
    "verdicts",
    [
        "withdrawn",
        "approved approved",
        "approved declined",
        "declined approved",
        "approved withdrawn approved",
    ],
)
def test_a_no_is_final_and_only_an_approval_can_be_withdrawn(site, verdicts):
    site.propose()
    *allowed, last = verdicts.split()
    for verdict in allowed:
        site.decide(verdict)
    with pytest.raises(InputError, match=f"can be {last}"):
        site.decide(last)
    (record,) = site.ledger.plan_records()
    decided = [(one.verdict, one.by, one.digest) for one in record.decisions]
    assert decided == [(verdict, "Grace", EXACT.digest) for verdict in allowed]


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return write_tables(tmp_path_factory.mktemp("approvals"), rows=20)["north"]


@given(st.lists(st.sampled_from(["approved", "declined", "withdrawn", "end", "again"]), max_size=4))
def test_in_any_order_of_events_a_run_opens_only_while_a_first_yes_stands(table, events):
    with closing(Ledger(None)) as ledger:
        site = Site(table, ledger)
        site.propose()
        acts = {"end": lambda: ledger.end(STUDY), "again": site.propose}
        for event in events:
            with suppress(InputError):
                acts[event]() if event in acts else site.decide(event)
        with suppress(PolicyError):
            site.ask(f"{STUDY}-1", Open(MAIN))
        yes = events.index("approved") if "approved" in events else None
        stands = yes is not None and not (
            "end" in events or "declined" in events[:yes] or "withdrawn" in events[yes:]
        )
        assert ("Ready" in site.sent()) == stands


def test_require_approval_refuses_every_bare_run(site):
    site.policy = Policy(require_approval=True, allow_exact=True)
    for plan in (EXACT, NOISY):
        with pytest.raises(PolicyError, match="require_approval is true"):
            site.ask("bare-run", Open(plan.analyses[0].spec))


@pytest.mark.parametrize("loss", ["restored", "deleted"])
def test_a_lost_ledger_brings_no_approval_back(site, tmp_path, loss):
    state = tmp_path / "state"
    with closing(Ledger(state)) as site.ledger:
        site.approve()
        step = site.open()
        upkeep.back_up(state, tmp_path / "backup")
        site.decide("withdrawn")
        (state / FILE_NAME).unlink()
        if loss == "restored":
            shutil.copy(tmp_path / "backup" / FILE_NAME, state)
        with pytest.raises(LedgerError):
            site.open()
        upkeep.accept_loss(state, None, "a fire")
        for call in (step, site.open):
            with pytest.raises(PolicyError, match=r"its ledger|allow_exact is false"):
                call()


def test_repeats_record_nothing_and_the_open_proposals_are_bounded(site):
    for number in range(MAX_STUDIES):
        site.propose(study=f"study-{number:02}")
    head = site.ledger.head()
    site.propose(study="study-00")
    assert site.ledger.head() == head
    with pytest.raises(PolicyError, match="8 open studies"):
        site.propose()
    site.ledger.end_all_but(["study-00"])
    site.propose()
    states = [record.state for record in site.ledger.plan_records()]
    assert states == ["proposed", *["ended"] * 7, "proposed"]


def test_proposing_and_cancelling_cannot_fill_the_disk(site, monkeypatch):
    monkeypatch.setattr(plans, "MOST_PLAN_BYTES", 10)
    site.propose()
    site.ledger.end(STUDY)
    with pytest.raises(PolicyError, match="as many plans as it records in a day"):
        site.propose(study="study-two")


@pytest.mark.parametrize("cap", ["max_epsilon", "epsilon_budget"])
def test_the_caps_hold_the_whole_plan(site, cap):
    site.policy = Policy(**{cap: 3.5})
    assert all(analysis.spec.epsilon < 3.5 for analysis in NOISY.analyses)
    words = rf"the plan costs ε = 4 .*policy.{cap}"
    with pytest.raises(PolicyError, match=words):
        site.propose(NOISY)
    for quote in site.ask("dry-run-1", QuotePlan(NOISY)).quotes:
        assert f"policy.{cap}" in quote.refusals[0].text
    assert site.ledger.plan_records() == []


def test_a_plans_cost_is_set_aside_once_and_its_runs_draw_on_it(site):
    site.policy, whole = Policy(epsilon_budget=4), rho_for(4, 1e-6)
    small = NOISY.analyses[0].spec.model_copy(update={"epsilon": 0.1})
    for run, analysis in NOISY.runs(STUDY).items():
        site.propose(NOISY)  # as after a restart
        with pytest.raises(PolicyError, match="epsilon_budget has room for"):
            site.ask("bare-run", Open(small))
        site.ask(run, Open(analysis.spec))  # and then replayed
        assert site.ledger.rho_left(2 * whole) == pytest.approx(whole)
        site.run(run, analysis.spec)
        site.run(run, analysis.spec)
        site.ledger.end(run)
    assert site.ledger.rho_spent() == pytest.approx(whole)


@pytest.mark.parametrize("end", ["cancelled", "declined"])
def test_a_study_that_does_not_run_gives_its_reservation_back(site, end):
    site.policy = Policy(require_approval=True)
    site.ask("dry-run-1", QuotePlan(NOISY))
    assert site.ledger.rho_left(1) == 1
    site.propose(NOISY)
    assert site.ledger.rho_left(1) == pytest.approx(1 - rho_for(4, 1e-6))
    site.ledger.end(STUDY) if end == "cancelled" else site.decide(end)
    assert site.ledger.rho_left(1) == 1


def test_a_finished_analysis_costs_its_part_once_through_a_replay_a_cancel_and_a_loss(
    site, tmp_path
):
    state, first = tmp_path / "state", NOISY.analyses[0]
    state.mkdir()
    with closing(Ledger(state)) as site.ledger:
        site.propose(NOISY)
        for _ in range(2):
            site.run(f"{STUDY}-1", first.spec)
        site.ledger.end_all_but([])
        assert site.ledger.rho_left(1) == pytest.approx(1 - first.rho)
    (state / FILE_NAME).unlink()
    assert upkeep.accept_loss(state, None, "the disk failed")
    with closing(Ledger(state)) as ledger:
        assert ledger.rho_spent() == pytest.approx(first.rho)
