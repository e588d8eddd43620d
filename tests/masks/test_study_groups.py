"""Masked totals are whole, and the minimum group guards what is published of them."""

import numpy as np
import pandas as pd
import pytest
from test_mask_traps import EXACT, agents_of, attempt, exact, on

import arguendo
from arguendo_core.data.profile import RARE_CLASSES
from arguendo_core.data.study import StudySchema
from arguendo_core.messages.queries import Histogram, NameSearch, Objections, SetBins
from arguendo_core.messages.session import Assessment, Begun, Ready
from arguendo_core.messages.statistics import Sums
from arguendo_core.reading import load
from arguendo_core.statistics.totals import Totals
from arguendo_learners.sealed.shared.names import hashed
from support.runs import Run, deal, planted, pooled
from support.tables import examples_of

DATA = deal(examples_of(planted(240, noise=0.1)), 3)
NAMES = StudySchema(columns={"name": {"type": "category"}})


def site(ill_carriers, well_carriers, others, ill_others=0):
    markers = ["POS"] * (ill_carriers + well_carriers) + ["neg"] * (others + ill_others)
    events = ["yes"] * ill_carriers + ["no"] * (well_carriers + others) + ["yes"] * ill_others
    return pd.DataFrame({"marker": markers, "class": events})


def dealt(frame, sites, study=None):
    schema, examples = load(frame, "class", study or StudySchema())
    return deal(examples, sites, schema)


def carriers_rule(sites):
    rules = arguendo.learn(sites, "class").model.rules
    (rule,) = rules[rules.conditions == "marker is POS"].itertuples()
    return rule


def test_a_category_that_is_rare_at_every_site_makes_a_rule():
    rule = carriers_rule([site(4, 0, 96)] * 10)
    assert (rule.support, rule.precision) == (40, 1)


def test_a_rules_counts_include_the_sites_where_it_is_rare():
    rule = carriers_rule([site(10, 0, 40), *[site(2, 2, 46)] * 9])
    assert (rule.support, rule.precision) == (46, pytest.approx(28 / 46))


def test_the_confusion_matrix_counts_over_the_study_and_marks_what_it_withholds():
    sites = [site(4, 0, 46, ill_others=number < 2) for number in range(10)]
    metrics = arguendo.learn(sites, "class").metrics
    assert metrics["privacy"]["masked"]
    # The 40 found go too, or the 42 ill would give the 2 away, and so must the 460, or the
    # accuracy would give the 40.
    assert metrics["confusion"]["counts"] == [[None, 0], [None, None]]


def test_the_greatest_minimum_group_of_the_sites_holds_for_the_study():
    data = dealt(site(8, 0, 100), 4)
    assert Run(data, "sealed").model.rules
    assert not Run(data, "sealed", {"s03": exact(min_group=9)}).model.rules


@pytest.mark.parametrize("strategy", ["merge", "union"])
def test_a_tiny_site_counts_in_full_in_a_rules_tally(strategy):
    tiny = deal(examples_of(planted(3, seed=1)), 1)["s00"]
    data = DATA | {"tiny": tiny}
    rows = pooled(data)
    rules = [r for r in Run(data, strategy, dict.fromkeys(data, EXACT)).model.rules if r.support]
    assert any(rated.rule.body.covers(tiny.rows.table) for rated in rules)
    assert [r.support for r in rules] == [r.rule.body.covers(rows.table).bit_count() for r in rules]


@pytest.mark.parametrize("strategy", ["merge", "union", "individual"])
def test_no_tally_is_about_less_than_the_studys_group_unless_rows_may_leave(strategy):
    policies = dict.fromkeys(DATA, EXACT) | {"s01": exact(min_group=30)}
    supports = [rated.support for rated in Run(DATA, strategy, policies).model.rules]
    assert 0 in supports
    assert min(filter(None, supports), default=30) >= 30


def test_no_tally_is_about_all_the_rows_but_a_few():
    frame = pd.DataFrame({"x": [0] * 47 + [1] * 3, "class": ["a"] * 47 + ["b"] * 3})
    data = dealt(frame, 2)
    guarded = Run(data, "union", dict.fromkeys(data, EXACT)).model.rules
    assert {rated.support for rated in guarded} == {0}
    assert {rated.support for rated in Run(data, "union").model.rules} == {3, 47}


def people():
    """168 names of one row each, and one name of forty."""
    names = [f"someone{number:03}" for number in range(168)] + ["common"] * 40
    return pd.DataFrame({"name": names, "class": ["a", "b", "b", "b"] * 42 + ["a"] * 40})


@pytest.mark.parametrize("sites", [1, 4])
@pytest.mark.parametrize("strategy", ["sealed", "describe"])
def test_no_rare_name_is_asked_for_or_published(strategy, sites):
    run = Run(dealt(people(), sites, NAMES), strategy, study=NAMES)
    searches = [search for *_, question in run.sent(Histogram) for search in question.searches]
    (spelled,) = {prefix for search in searches if search.lengths for prefix in search.prefixes}
    assert hashed("common").startswith(spelled)
    everything = b"".join([*run.result.files().values(), *(p.data for *_, p in run.packets)])
    assert b"common" in everything
    assert b"someone" not in everything


@pytest.mark.parametrize(("name", "told"), [("someone007", False), ("common", True)])
def test_a_lone_site_does_not_spell_a_rare_name_even_if_asked(name, told):
    question = Histogram((), (NameSearch("name", (hashed(name)[:6],), (len(name),)),))
    agents = agents_of(data=dealt(people(), 1, NAMES))
    replies = attempt(agents, on("Histogram", lambda _: question), Sums, study=NAMES)
    assert Totals(replies).whole("letters", -1).any() == told


def awkward_study(seed):
    """Rare classes, categories, codes and gaps, at sites of any size."""
    rng = np.random.default_rng(seed)
    size = int(rng.integers(25, 140))

    def skewed(values):
        return rng.choice(values, size, p=rng.dirichlet(np.full(len(values), 0.6)))

    frame = pd.DataFrame(
        {
            "name": skewed(["ash", "beech", "cedar", "elm", "fir"]),
            "code": skewed([0.0, 1.0, 2.0]),
            "x": rng.normal(50, 10, size).round(1),
        }
    )
    frame = frame.mask(rng.random(frame.shape) < rng.choice([0, 0.03, 0.5], 3))
    frame["class"] = np.where(frame.x + rng.normal(0, 4, size) > 52, "a", skewed(["b", "c"]))
    frame.loc[0, "class"], frame.loc[1, "class"] = "a", "b"
    ends = [0, *np.sort(rng.choice(np.arange(1, size), seed % 4, replace=False)), size]
    sites = {f"s{at}": frame[ends[at] : ends[at + 1]] for at in range(len(ends) - 1)}
    return frame, sites, int(rng.choice([3, 5, 8]))


def true_counts(column, values):
    """The counts that a column of description.json stands for, each with the one that it shows."""
    known = values.dropna().map(lambda value: value if isinstance(value, str) else f"{value:g}")
    pairs = [((known == level).sum(), shown) for level, shown in column["levels"].items()]
    if values.name == "name":
        pairs.append(((~known.isin(column["levels"])).sum(), column["other"]))
    return [*(pairs or [(len(known), column["known"])]), (values.isna().sum(), column["missing"])]


@pytest.mark.parametrize("seed", range(40))
def test_nothing_in_a_description_is_about_less_than_a_group(seed):
    frame, sites, k = awkward_study(seed)
    found = arguendo.describe(sites, "class", min_group=k, schema=NAMES).description
    sizes = frame["class"].map(frame["class"].value_counts())
    frame = frame.assign(**{"class": frame["class"].where(sizes >= k, RARE_CLASSES)})
    sites = {site: frame.loc[rows.index] for site, rows in sites.items()}
    by_class = [(found["by_class"][label], rows) for label, rows in frame.groupby("class")]
    by_site = [(found["by_site"][site], rows) for site, rows in sites.items()]
    whole = found["overall"], frame

    def assert_safe(total, pairs):
        """What is shown is true, and neither it nor what it leaves of the total is a few rows."""
        told = [(true, shown) for true, shown in pairs if shown is not None]
        assert all(true == shown and not 0 < true < k for true, shown in told)
        assert total is None or not 0 < total - sum(true for true, _ in told) < k

    for cohort, rows in [whole, *by_site]:
        classes = [((rows["class"] == c).sum(), n) for c, n in cohort["classes"].items()]
        assert_safe(len(rows) if len(rows) >= k else None, classes)
    assert_safe(len(frame), [(len(frame.dropna()), found["flow"]["complete"])])
    for name, overall in found["overall"]["columns"].items():
        totals = true_counts(overall, frame[name])
        assert all(true >= k for true, _ in totals[: len(overall["levels"])])
        for parts in ([whole], by_class, by_site):
            shown = [(c["columns"][name], rows[name]) for c, rows in parts if c["columns"]]
            lines = [true_counts(*part) for part in shown]
            for line, (_, values) in zip(lines, shown, strict=True):
                assert_safe(len(values) if len(values) >= k else None, line)
            for (_, total), *cells in zip(totals, *lines, strict=True):
                # A site's cell that holds all its rows is its size, which is published.
                assert_safe(None if total == len(frame) else total, cells)
            means = [(v.count(), v.count()) for column, v in shown if column["mean"] is not None]
            assert_safe(None if overall["mean"] is None else frame[name].count(), means)
            for column, values in shown:
                assert column["mean"] is None or column["mean"] == pytest.approx(
                    values.mean(), abs=1e-4 + (column["step"] or 0) / 2
                )
                assert column["mean"] is not None or not (
                    column["deviation"] or column["quartiles"]
                )


@pytest.mark.parametrize("seed", range(12))
def test_nothing_in_a_model_is_about_less_than_a_group(seed):
    frame, _, k = awkward_study(seed)
    data = dealt(frame, 1 + seed % 4, NAMES)
    policies = dict.fromkeys(data, exact(min_group=k))
    run, table = Run(data, "sealed", policies, study=NAMES), pooled(data).table
    for rated in run.model.rules:
        assert rated.support == rated.rule.body.covers(table).bit_count()
        assert k <= rated.support <= len(frame) - k
    saved = run.result.files()["model.json"].decode()
    counts = frame.name.value_counts()
    assert [name for name in counts[counts < k].index if f'"{name}"' in saved] == []
    for term in run.model.linear:
        values = frame[term.column]
        assert min((values <= term.low).sum(), (values >= term.low).sum()) >= k


def test_the_studys_thresholds_are_round_and_fine_where_no_site_could_offer_one():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"fever": rng.normal(37.5, 0.8, 120).round(1), "class": ["a", "b"] * 60})
    *_, question = Run(dealt(frame, 30), "sealed", max_rules=1).sent(SetBins)[-1]
    (fever,) = question.binnings
    assert {37, 37.5, 38} <= set(fever.thresholds)
    assert len(fever.thresholds) >= 10
    assert np.bincount(np.searchsorted(fever.thresholds, frame.fever)).min() >= 5


def test_a_site_that_keeps_its_own_figures_sends_none_and_still_counts():
    run = Run(DATA, "sealed", {"s01": exact(own_figures=False)}, holdout=0.25)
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
