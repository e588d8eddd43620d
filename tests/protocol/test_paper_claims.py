"""Ontañón and Plaza, section 3, claim by claim."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from arguendo_agent.roles.hitting_set import hitting_set
from arguendo_core.messages.debate import Proposal, Verdict
from arguendo_core.model.scoring import score
from arguendo_core.reading import load
from arguendo_core.rules.wording import describe_rule
from arguendo_core.wire.codec import decode
from support import tables
from support.runs import Run, deal, planted, pooled, sites_of
from support.tables import SCHEMA, examples_of

DEBATES = ["adi", "radi", "frugal"]
PAPER_SETS = ["zoo.csv", "soybean-307.csv", "car.csv"]


def transcript(run):
    lines = []
    for sender, recipient, packet in run.packets:
        match decode(packet):
            case Proposal(round_, arguments):
                said = [f"#{a.id} {describe_rule(a.rule, SCHEMA)}" for a in arguments]
            case Verdict(round_, accepted, _, counterexamples):
                said = [f"accepts #{argument}" for argument in accepted]
                said += [f"row {c.example} defeats #{c.argument}" for c in counterexamples]
            case _:
                continue
        lines.append(f"{round_} {sender}>{recipient}: {'; '.join(said)}")
    return lines


# North has never seen a green row, and believes that all rows are of class a.
SMALL = {
    "north": [("red", 1, 1, "a")],
    "south": [("red", 1, 1, "a"), ("green", 1, 1, "b")],
}


def test_a_radi_exchange_in_full():
    green, red = "IF colour is green THEN b", "IF colour is red THEN a"
    assert transcript(Run(sites_of(**SMALL), "radi")) == [
        "1 north>south: #0 IF always THEN a",
        f"1 south>north: #0 {green}; #1 {red}",
        "1 north>south: accepts #0; accepts #1",
        "1 south>north: row 2 defeats #0",
        f"2 north>south: #1 {green}; #2 {red}",
        "2 south>north: accepts #1; accepts #2",
    ]


def test_adi_sends_one_rule_and_at_most_one_counterexample_a_step():
    run = Run(deal(examples_of(planted(120)), 3), "adi")
    assert {len(proposal.arguments) for _, _, proposal in run.sent(Proposal)} == {1}
    assert {v.examples.size if v.examples else 0 for _, _, v in run.sent(Verdict)} == {0, 1}


def test_radi_defeats_every_wrong_rule_with_rows_none_of_which_is_redundant():
    data = deal(examples_of(planted(200)), 2)
    run = Run(data, "radi", learners=dict.fromkeys(data, "indie"))  # whose rules overlap
    proposals = {(s, r, p.round): p for s, r, p in run.sent(Proposal)}
    for critic, proposer, verdict in run.sent(Verdict):
        arguments = proposals[proposer, critic, verdict.round].arguments
        wrong = {a.id for a in arguments if a.rule.defeaters(data[critic].rows)}
        assert {c.argument for c in verdict.counterexamples} == wrong
        for row in {c.example for c in verdict.counterexamples}:
            assert {c.argument for c in verdict.counterexamples if c.example != row} != wrong


@given(st.lists(st.sets(st.integers(0, 9), min_size=1), min_size=1, max_size=8))
def test_the_hitting_set_hits_every_set_and_is_near_the_least(sets):
    def hits(rows):
        return all(group & set(rows) for group in sets)

    picks = hitting_set([np.array(sorted(group)) for group in sets], np.arange(10))
    assert hits(picks)
    assert not any(hits(fewer) for fewer in combinations(picks, len(picks) - 1))
    least = next(n for n in range(1, 11) if any(map(hits, combinations(range(10), n))))
    assert len(picks) <= least * sum(1 / n for n in range(1, len(sets) + 1))  # the greedy bound


@pytest.mark.parametrize("strategy", DEBATES)
@settings(max_examples=30)
@given(rows=tables.consistent_rows(min_size=4, max_size=25), data=st.data())
def test_debates_on_consistent_rows_end_at_full_training_accuracy(strategy, rows, data):
    sites = deal(examples_of(rows), data.draw(st.integers(2, 4)))
    learner = st.sampled_from(["id3", "cart", "cn2", "indie"])
    run = Run(sites, strategy, learners={site: data.draw(learner) for site in sites})
    assert score(run.model, pooled(sites)).accuracy == 1
    assert run.model.predict(pooled(sites).table).covered.all()
    assert run.metrics.contested_rules == 0
    assert not any(a.rule.subsumes(b.rule) for a, b in combinations(run.model.rules, 2))


@pytest.mark.parametrize("strategy", DEBATES)
@settings(max_examples=30)
@given(rows=tables.noisy_rows(min_size=3, max_size=20), sites=st.integers(2, 3))
def test_debates_on_contradictory_rows_end_and_send_no_row_twice(strategy, rows, sites):
    flipped = [(*row[:3], "b" if row[3] == "a" else "a") for row in rows[:3]]
    data = deal(examples_of(rows + flipped), sites)
    run = Run(data, strategy)
    sent = [(s, r, i) for s, r, v in run.sent(Verdict) if v.examples for i in v.examples.ids]
    assert len(sent) == len(set(sent))
    assert all(row in data[sender].rows.ids for sender, _, row in sent)
    assert run.metrics.details["contradictions"]


@pytest.mark.parametrize("strategy", DEBATES)
def test_opposite_labels_at_two_sites_are_reported_as_a_contradiction(strategy):
    shared = [("blue", 50 + i, 50, "a") for i in range(4)]
    opposite = [(*row[:3], "b") for row in shared]
    data = sites_of(north=planted(60, 1, 0.1) + shared, south=planted(60, 2, 0.1) + opposite)
    metrics = Run(data, strategy).metrics
    assert max(metrics.details["contradictions"].values()) >= 4
    assert metrics.contested_rules > 0
    assert any("contradicts itself" in note for note in metrics.notes)


@pytest.mark.parametrize(
    "strategy",
    ["radi", *(pytest.param(name, marks=pytest.mark.slow) for name in ("adi", "frugal"))],
)
@pytest.mark.slow
def test_thirty_two_sites_agree(strategy):
    data = deal(examples_of([row for row in planted(200) if row[1] + row[2] >= 9][:64]), 32)
    assert score(Run(data, strategy).model, pooled(data)).accuracy == 1


@pytest.mark.parametrize("sites", [2, pytest.param(5, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", PAPER_SETS)
@pytest.mark.parametrize(
    ("strategy", "learners"),
    [("adi", ["id3"]), ("radi", ["id3"]), ("radi", ["cart"]), ("radi", ["id3", "cart"])],
)
def test_the_papers_data_is_fitted_exactly(data, name, sites, strategy, learners):
    schema, examples = load(data(name), "class")
    shares = deal(examples, sites, schema, seed=0)
    chosen = {site: learners[i % len(learners)] for i, site in enumerate(shares)}
    assert score(Run(shares, strategy, learners=chosen).model, examples).accuracy == 1


def share(data, name, strategy):
    schema, examples = load(data(name), "class")
    metrics = Run(deal(examples, 2, schema, seed=0), strategy).metrics
    return metrics.rows_shared / metrics.rows_total


def test_radi_shares_no_more_rows_than_in_the_paper(data):
    assert np.mean([share(data, name, "radi") for name in PAPER_SETS]) <= 0.2152


def test_frugal_shares_at_most_half_the_rows_that_radi_does(data):
    names = [*PAPER_SETS, "tic-tac-toe.csv"]
    radi, frugal = (sum(share(data, name, s) for name in names) for s in ("radi", "frugal"))
    assert frugal <= radi / 2
