"""Whole runs in memory: folds, disclosure, small sites and groups."""

from collections import Counter
from dataclasses import replace
from itertools import combinations
from statistics import fmean

import numpy as np
import pytest

from arguendo_agent.roles.base import Site
from arguendo_agent.roles.merge import UnitRole, deal_folds
from arguendo_coordinator.merging.group import make_groups
from arguendo_core.data.conditions import Interval
from arguendo_core.errors import InputError, ProtocolError
from arguendo_core.model import scoring
from arguendo_core.model.model import RatedRule, RuleModel
from arguendo_core.settings.merge import MergeSettings
from arguendo_core.wire.codec import decode
from arguendo_learners.base import LearnerSettings
from arguendo_learners.registry import make_learner
from support.merging import base, coverage, merge_run, noisy_site
from support.tables import SCHEMA, examples_of

SITES = {"north": noisy_site(1, 120), "south": noisy_site(2, 90)}
FOLDS = {s: deal_folds(examples_of(rows), np.random.default_rng(0)) for s, rows in SITES.items()}


def observed(sites, **settings):
    """The result, and each message by its kind and its site."""
    seen = {}

    def keep(sender, recipient, packet):
        seen[packet.kind, recipient if sender == "coordinator" else sender] = decode(packet)

    return merge_run(sites, observer=keep, **settings), seen


def document_of(result):
    return result.documents["generalization.json"]


@pytest.fixture(scope="module")
def evaluated():
    return observed(SITES, evaluate=True)


def test_folds_are_even_in_size_and_in_each_class():
    labels = examples_of(SITES["north"]).labels.codes
    assert np.bincount(FOLDS["north"]).tolist() == [12] * 10
    assert np.ptp(np.bincount(FOLDS["north"][labels == 0])) <= 1


def test_each_model_is_learned_without_its_fold_or_pair_of_folds(monkeypatch):
    induce, left_out = Site.induce, []

    def spy(site, learner, examples):
        absent = np.setdiff1d(site.examples.ids, examples.ids) - 1
        folds = tuple(np.unique(FOLDS["north"][absent]).tolist())
        assert len(absent) == 12 * len(folds)
        left_out.append(folds)
        return induce(site, learner, examples)

    monkeypatch.setattr(Site, "induce", spy)
    merge_run({"north": SITES["north"]}, evaluate=True, base_rules=2)
    assert left_out == [(), *((fold,) for fold in range(10)), *combinations(range(10), 2)]


def test_the_held_back_fold_reaches_neither_its_models_nor_its_eta(evaluated):
    fold = 3
    spoiled = {
        site: [
            ("spoiled", -9, 99, row[3]) if at == fold else row
            for row, at in zip(rows, FOLDS[site], strict=True)
        ]
        for site, rows in SITES.items()
    }
    (_, clean), (_, changed) = evaluated, observed(spoiled, evaluate=True)
    for site in SITES:
        for kind in ("BaseModels", "ScoreFolds"):
            pairs = zip(clean[kind, site].folds, changed[kind, site].folds, strict=True)
            assert [a == b for a, b in pairs] == [at == fold for at in range(10)]
        before, after = (seen["FoldScores", site].folds[fold] for seen in (clean, changed))
        assert (before.base == after.base, before.generalized == after.generalized) == (True, False)


def test_eta_delta_and_sigma_equal_the_papers_loop_written_out(evaluated):
    result, seen = evaluated
    examples, folds, fold = examples_of(SITES["south"]), FOLDS["south"], 7
    schema = replace(SCHEMA, classes=("a", "b"))

    def score(rules, test):
        model = RuleModel(schema, tuple(map(RatedRule, rules)), "a")
        return scoring.score(model, examples.take(np.flatnonzero(folds == test))).macro_f1

    def learn(*without):
        training = examples.take(np.flatnonzero(~np.isin(folds, without)))
        return make_learner("id3", LearnerSettings(0, 5, 30)).induce(training)

    eta = fmean(score(learn(fold, test), test) for test in range(10) if test != fold)
    delta = score(seen["ScoreFolds", "south"].folds[fold].rules, fold) - eta
    units = document_of(result).units
    found = units["south"].folds[fold]
    assert (found.eta, found.delta) == pytest.approx((eta, delta))
    sigma = fmean(fmean(unit.folds[at].delta for unit in units.values()) for at in range(10))
    assert document_of(result).groups[0].improvement == pytest.approx(sigma)


@pytest.mark.parametrize("learner", ["id3", "cart", "cn2", "indie"])
def test_the_model_is_a_bounded_partition_with_real_counts(learner):
    model = merge_run(SITES, learner, min_group=1, max_rules=6).models["model.json"]
    assert 1 < len(model.rules) <= 6
    assert (coverage([rated.rule for rated in model.rules]).sum(axis=0) == 1).all()
    pooled = examples_of(SITES["north"] + SITES["south"])
    assert model.rules == tuple(RatedRule.on(rated.rule, pooled) for rated in model.rules)


@pytest.mark.parametrize("learner", ["id3", "cart", "cn2"])
def test_the_model_finds_the_concept_that_the_sites_share(learner):
    model = merge_run(SITES, learner).models["model.json"]
    # Nine labels in ten follow the concept, and half of the rest do by chance.
    assert scoring.score(model, examples_of(noisy_site(3, 500))).accuracy > 0.8


def test_no_rule_covers_less_than_a_group_of_its_own_fold_whatever_the_learner(monkeypatch):
    new_learner = Site.new_learner
    monkeypatch.setattr(Site, "new_learner", lambda site, *_: new_learner(site, 1, 30))
    result, seen = observed({"north": SITES["north"]}, evaluate=True, max_rules=2)
    examples = examples_of(SITES["north"])
    for fold, model in enumerate(seen["BaseModels", "north"].folds):
        training = examples.take(np.flatnonzero(FOLDS["north"] != fold))
        assert min(rule.body.covers(training.table).bit_count() for rule in model.rules) >= 5
    assert result.metrics.rules_withheld > 0
    assert result.metrics.rows_shared == result.metrics.rows_exposed == 0


def test_small_sites_give_only_what_their_minimum_group_allows():
    sites = {"north": SITES["north"], "few": noisy_site(4, 25), "nine": noisy_site(5, 9)}
    sites |= {"three": noisy_site(6, 3), "one-class": [("red", 3, 3, "b")] * 50}
    document = document_of(merge_run(sites, evaluate=True, base_rules=4))
    told = {site: (u.delta is not None, len(u.folds)) for site, u in document.units.items()}
    assert told == {
        "north": (True, 10),
        "one-class": (True, 10),
        "few": (True, 0),
        "nine": (False, 0),
        "three": (False, 0),
    }
    (group,) = document.groups
    scored = [document.units[site].delta for site in ("north", "one-class", "few")]
    assert group.improvement == pytest.approx(fmean(scored))
    order = [("north", False), ("one-class", False), ("few", False), ("nine", False)]
    assert [(step.site, step.skipped) for step in group.steps] == [*order, ("three", True)]
    for phrase in ("Skipped three", "no part in σ, for nine, three", "ten folds for few"):
        assert phrase in " ".join(document.notes)


def test_a_group_with_no_model_gets_the_commonest_class_and_a_run_with_none_is_refused():
    sites = {"big": [("red", 1, 1, "b")] * 9, "tiny": [("red", 1, 1, "a")] * 2}
    result = merge_run(sites, groups={"big": "x", "tiny": "y"})
    assert [rated.rule.label for rated in result.model_of("tiny").rules] == ["b"]
    with pytest.raises(InputError, match="minimum group size"):
        merge_run(sites, min_group=10)


def test_a_plain_merge_sends_one_model_and_no_score_of_a_fold():
    result, seen = observed(SITES)
    assert seen["BaseModels", "north"].folds == ()
    assert not {kind for kind, _ in seen} & {"ScoreFolds", "FoldScores"}
    assert Counter(site.induction_calls for site in result.metrics.sites.values()) == {1: 2}
    assert document_of(result).groups[0].improvement is None


@pytest.mark.parametrize(
    "grouping",
    [{"cluster": "agreement"}, {"groups": {"a": "1", "c": "1", "b": "2", "d": "2"}}],
    ids=["clustered", "named"],
)
def test_sites_with_opposite_concepts_get_a_model_for_each(grouping):
    sites = {name: noisy_site(at, 80, flipped=at % 2 == 1) for at, name in enumerate("abcd")}
    result = merge_run(sites, evaluate=True, base_rules=4, **grouping)
    document = document_of(result)
    assert [(g.sites, g.model) for g in document.groups] == [
        (("a", "c"), "model-1.json"),
        (("b", "d"), "model-2.json"),
    ]
    for group in document.groups:
        assert group.improvement == fmean(document.units[site].delta for site in group.sites)
    assert min(unit.generalized for unit in document.units.values()) > 0.7


def test_a_site_is_scored_with_its_cluster_of_each_fold_and_averaged_in_its_final_one():
    # With all five rows of b, "rare" has two rules. Without any one of them, it has one.
    plain = [("red", 1, 1, "a")] * 50
    halves = [("red", 1, 1, "a"), ("red", 3, 1, "b")] * 30
    sites = {"plain": plain, "halves": halves, "rare": plain + [("red", 3, 1, "b")] * 5}
    document = document_of(merge_run(sites, evaluate=True, cluster="size", metric="accuracy"))
    assert [group.sites for group in document.groups] == [("halves", "rare"), ("plain",)]
    assert "not these in 5 of 10 folds" in " ".join(document.notes)
    # In those five folds its cluster always says a, and one row in six is b.
    assert document.units["rare"].generalized == pytest.approx((5 * 1 + 5 * 5 / 6) / 10)


def test_clusters_by_size_are_found_or_as_many_as_asked_and_none_among_equals():
    def groups(sizes, **choices):
        models = {
            name: base(*(([Interval("x", at, at + 1)], "a", (5, 0, 0)) for at in range(size)))
            for name, size in zip("abcdef", sizes, strict=False)
        }
        found = make_groups(models, SCHEMA, MergeSettings(cluster="size", **choices), 0)
        return ["".join(sites) for sites in found.values()]

    assert groups([2, 20, 3, 21, 22, 0]) == ["bdef", "ac"]
    assert groups([2, 3, 12, 30], clusters=3) == ["ab", "c", "d"]
    assert groups([4, 4, 4], clusters=2) == ["abc"]
    assert groups([4]) == ["a"]


def test_a_site_outside_every_named_group_stops_the_run():
    with pytest.raises(InputError, match="no group is named for south"):
        merge_run(SITES, groups={"north": "up"})


def test_a_site_that_miscounts_its_rules_is_named(monkeypatch):
    base_rules = UnitRole._base_rules
    monkeypatch.setattr(UnitRole, "_base_rules", lambda *a: replace(base_rules(*a), counts=(50,)))
    with pytest.raises(ProtocolError, match="site north sent malformed BaseModels"):
        merge_run(SITES)
