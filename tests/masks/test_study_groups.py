"""What masks and study-wide groups change, and what they do not."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from test_mask_traps import STUDY, agents_of, attempt

import arguendo
from arguendo_agent.disclosure.policy import Policy
from arguendo_core.data.study import StudySchema
from arguendo_core.messages.queries import Objections, Vocabulary
from arguendo_core.messages.session import Assessment, Begun, Ready
from arguendo_core.reading import load
from support import masks
from support.runs import Run, deal, planted
from support.tables import examples_of

DATA = deal(examples_of(planted(240, noise=0.1)), 3)


@pytest.mark.parametrize("strategy", ["sealed", "merge", "radi"])
def test_with_groups_at_each_site_masks_change_no_bit_of_the_model(strategy, monkeypatch):
    policies = dict.fromkeys(DATA, Policy(allow_rows=True))
    masked = Run(DATA, strategy, policies)
    masks.switch_off(monkeypatch)
    plain = Run(DATA, strategy, policies)
    assert (masked.metrics.privacy.masked, plain.metrics.privacy.masked) == (True, False)
    assert masked.result.files()["model.json"] == plain.result.files()["model.json"]
    assert masked.metrics.confusion == plain.metrics.confusion


def site(ill_carriers, well_carriers, others, ill_others=0):
    markers = ["POS"] * (ill_carriers + well_carriers) + ["neg"] * (others + ill_others)
    events = ["yes"] * ill_carriers + ["no"] * (well_carriers + others) + ["yes"] * ill_others
    return pd.DataFrame({"marker": markers, "event": events})


def carriers_rule(sites):
    rules = arguendo.learn(sites, "event").model.rules
    (rule,) = rules[rules.conditions == "marker is POS"].itertuples()
    return rule


def test_four_carriers_at_each_of_ten_sites_make_a_rule():
    rule = carriers_rule([site(4, 0, 96)] * 10)
    assert (rule.support, rule.precision) == (40, 1)


def test_a_rules_counts_include_the_sites_where_it_is_rare():
    rule = carriers_rule([site(10, 0, 40), *[site(2, 2, 46)] * 9])
    assert (rule.support, rule.precision) == (46, pytest.approx(28 / 46))


def test_the_confusion_matrix_counts_over_the_study_and_marks_what_it_withholds():
    sites = [site(4, 0, 46, ill_others=number < 2) for number in range(10)]
    metrics = arguendo.learn(sites, "event").metrics
    assert metrics["privacy"].items() >= {"masked": True, "groups": "study"}.items()
    assert metrics["confusion"]["counts"] == [[460, 0], [None, 40]]
    assert (metrics["confusion"]["withheld"], metrics["version"]) == (2, 2)


def test_one_site_that_counts_groups_alone_makes_all_do_so():
    metrics = Run(DATA, "sealed", {"s01": Policy()}, max_rules=2).metrics
    assert (metrics.privacy.masked, metrics.privacy.groups) == (True, "site")
    assert any('policy.groups is "site" at s01' in note for note in metrics.notes)


def dealt(frame, sites):
    schema, examples = load(frame, "class")
    return deal(examples, sites, schema)


def test_the_greatest_minimum_group_of_the_sites_holds_for_the_study():
    data = dealt(site(8, 0, 100).rename(columns={"event": "class"}), 4)
    assert Run(data, "sealed").model.rules
    strict = Run(data, "sealed", {"s03": Policy(groups="study", min_group=9)})
    assert not strict.model.rules
    assert not any(
        b"pos" in packet.data.lower()
        for *_, packet in strict.packets
        if packet.kind == "Vocabulary"
    )


values = st.sampled_from([0, 1, 2.5, -3, 37.2, 37.25, 1e6, 1e-20, 1e30]) | st.floats(-50, 50)
names = st.sampled_from(["a", "B", "größe", "x" * 40, "y", *(f"rare {n}" for n in range(30))])


@settings(max_examples=25)
@given(st.lists(st.tuples(values, names), min_size=8, max_size=120), st.integers(2, 4))
def test_the_studys_terms_are_its_groups_however_the_rows_are_spread(rows, sites):
    frame = pd.DataFrame(rows, columns=["x", "name"]).assign(**{"class": "a"})
    frame.loc[0, "class"] = "b"
    frame = pd.concat([frame, frame.assign(name="a")[:4]], ignore_index=True)
    schema, examples = load(frame, "class", StudySchema(columns={"name": {"type": "category"}}))
    replies = attempt(agents_of(STUDY, deal(examples, sites, schema)), until=Vocabulary)
    ((name, x),) = {reply.terms for reply in replies.values()}
    counts = frame.name.str.lower().str.replace("ß", "ss").value_counts()
    assert set(name.categories) == set(counts[counts >= 5].index)
    between = np.bincount(np.searchsorted(x.thresholds, frame.x), minlength=len(x.thresholds) + 1)
    assert between.min() >= 5


def test_the_studys_thresholds_are_round_and_fine_where_no_site_could_offer_one():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"fever": rng.normal(37.5, 0.8, 120).round(1), "class": ["a", "b"] * 60})
    ((fever,),) = {
        r.terms for r in attempt(agents_of(STUDY, dealt(frame, 30)), until=Vocabulary).values()
    }
    assert {37, 37.5, 38} <= set(fever.thresholds)
    assert len(fever.thresholds) >= 10


def test_a_site_that_keeps_its_own_figures_sends_none_and_still_counts():
    run = Run(DATA, "sealed", {"s01": Policy(groups="study", own_figures=False)}, holdout=0.25)
    sent = {
        kind: [m for s, _, m in run.sent(kind) if s == "s01"]
        for kind in (Ready, Begun, Objections, Assessment)
    }
    assert (sent[Ready][0].profile.rows, sent[Begun][0].rows, sent[Begun][0].held_out) == (0, 0, 0)
    assert not any(reply.counter_rules for reply in sent[Objections])
    assert (sent[Assessment][0].rows, sent[Assessment][0].joint) == (0, None)
    metrics = run.metrics
    assert (metrics.rows_total, metrics.rows_held_out, metrics.scores.rows) == (180, 60, 60)
    assert [own.rows_total for own in metrics.sites.values()] == [60, None, 60]
    assert run.model.rules
