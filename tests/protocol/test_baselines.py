import numpy as np
import pytest

from arguendo_agent.disclosure.policy import Policy
from arguendo_agent.roles.baselines import outline
from arguendo_core.data.conditions import Interval
from arguendo_core.errors import InputError
from arguendo_core.messages.debate import Contribution, Hypothesis
from arguendo_core.messages.session import Assess, Tally
from arguendo_core.model.scoring import score
from arguendo_core.rules.rule import Conjunction, Rule
from arguendo_learners.base import LearnerSettings
from arguendo_learners.registry import make_learner
from support.runs import Run, deal, planted, pooled, sites_of
from support.tables import examples_of

DATA = deal(examples_of(planted(150)), 3)


def id3(examples):
    return set(make_learner("id3", LearnerSettings()).induce(examples))


def rules_of(model):
    return {rated.rule for rated in model.rules}


def test_centralized_sends_every_row_to_the_hub_and_learns_as_if_pooled():
    run = Run(DATA, "centralized", hub="s01")
    assert rules_of(run.model) == id3(pooled(DATA))
    sent = {(s, r): mail.examples.size for s, r, mail in run.sent(Contribution)}
    assert sent == {("s00", "s01"): 50, ("s02", "s01"): 50}
    assert (run.metrics.rows_shared, run.metrics.induction_calls) == (100, 1)


def test_individual_gives_each_site_its_own_model_and_shows_it_no_other():
    run = Run(DATA, "individual")
    assert set(run.result.files()) == {"metrics.json", *(f"model-{site}.json" for site in DATA)}
    for site, data in DATA.items():
        assert rules_of(run.result.model_of(site)) == id3(data.rows)
    assert all(set(tally.rules) == id3(DATA[site].rows) for _, site, tally in run.sent(Tally))
    assert all(rules_of(a.model) == id3(DATA[site].rows) for _, site, a in run.sent(Assess))
    assert run.metrics.rows_shared == 0


def test_union_joins_the_sites_rules_and_rates_them_on_all_rows():
    run, everything = Run(DATA, "union"), pooled(DATA)
    proposed = set().union(*(id3(data.rows) for data in DATA.values()))
    assert rules_of(run.model) <= proposed
    assert all(any(kept.subsumes(rule) for kept in rules_of(run.model)) for rule in proposed)
    for rated in run.model.rules:
        assert rated.support == rated.rule.body.covers(everything.table).bit_count()
        assert rated.support - rated.correct == rated.rule.defeaters(everything).bit_count()
    assert run.metrics.rows_shared == 0


def test_dagger_shows_every_category_and_both_ends_of_each_number_in_a_region():
    rows = [("red", 1, 9, "a"), ("red", 2, 5, "a"), ("blue", 3, 5, "a"), ("red", 4, 1, "a")]
    rules = [Rule(Conjunction.of([Interval("x", high=4)]), "a")]
    examples = examples_of([*rows, ("green", 7, 7, "b")])
    assert sorted(outline(rules, examples, np.random.default_rng(0))) == [0, 2, 3]


def test_dagger_learns_one_model_from_the_rows_that_the_sites_pick():
    run = Run(DATA, "dagger")
    assert 0 < run.metrics.rows_shared < 100
    assert all(score(run.model, mail.examples).accuracy == 1 for *_, mail in run.sent(Contribution))
    assert [site for site, _, h in run.sent(Hypothesis) if h.rules] == ["s00"]


def test_dagger_with_indie_is_refused_with_the_reason():
    with pytest.raises(InputError, match="dagger cannot use indie: it picks rows by"):
        Run(DATA, "dagger", learners={"s02": "indie"})


@pytest.mark.parametrize(("cases", "rows", "told"), [(4, False, 0), (5, False, 5), (1, True, 1)])
def test_a_few_contradictions_at_a_site_are_told_only_if_rows_may_leave(cases, rows, told):
    twins = [("blue", 50 + i, 50, label) for i in range(cases) for label in "ab"]
    policy = Policy(allow_exact=True, allow_rows=rows)
    run = Run(sites_of(north=planted(60) + twins), "union", {"north": policy})
    assert [sent.contradictions for *_, sent in run.sent(Hypothesis)] == [told]
