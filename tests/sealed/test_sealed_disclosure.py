"""What leaves a site under `sealed` with exact sums, and what is published."""

from itertools import pairwise

import numpy as np
import pytest
from scipy import stats
from sealed_cases import deal, examples_of, patients, run

from arguendo.launch.local import run_in_process
from arguendo_core import bits
from arguendo_core.data.conditions import Values
from arguendo_core.formats import model_file
from arguendo_core.reading import read
from arguendo_core.settings.guidance import Guidance
from arguendo_core.statistics import residues
from arguendo_core.wire.codec import decode, encode
from arguendo_learners.sealed.site import rows as site_rows
from support.deployment import Deployment

RARE = "zz-only-four-rows"


def awkward_sites():
    """Sites of 300, 60 and 40 rows. The second is all smokers but two; the first has an outlier."""
    frame, _ = patients(400)
    owners = np.repeat([0, 1, 2], [300, 60, 40])
    frame.loc[300:359, "smoker"] = ["no"] * 2 + ["yes"] * 58
    frame.loc[:3, ["ward", "class"]] = RARE, "ill"
    frame.loc[7, "dose"] = 123456.0
    return frame, owners


def small_sets(body, table, k):
    """The sizes of the sets of 1 to k − 1 rows that a rule, or a part of it, sets apart."""
    names = [
        Values(test.column, frozenset([name]))
        for test in body.conditions
        for name in getattr(test, "values", ())
    ]
    sizes = bits.counts([body.covers(table), *map(table.passing, names)])
    return [size for size in (*sizes, table.size - sizes[0]) if 0 < size < k]


def counter_rules(schema, sites, min_group):
    sent = {site: [] for site in sites}

    def observe(sender, _, packet):
        if packet.kind == "Objections":
            sent[sender] += [rule.body for rule in decode(packet).counter_rules]

    run(schema, sites, min_group, observe)
    return sent


def test_real_processes_send_no_row_and_only_masked_sums(tmp_path):
    frame, owners = awkward_sites()
    parts = {f"s{site}": frame[owners == site] for site in range(3)}
    files = {site: tmp_path / f"{site}.csv" for site in parts}
    for site, part in parts.items():
        part.to_csv(files[site], index=False)
    with Deployment(tmp_path, tap=True) as study:
        study.start(files, policy={"allow_exact": True})
        results = study.run()
        traffic = study.traffic()
        raw = b"".join(
            bytes(side) for r in study.uplinks.values() for c in r.recordings for side in c
        )

    replies = [[seen.packet for seen in traffic if seen.sender == site] for site in files]
    assert not any(encode(decode(packet)).row_ids for packets in replies for packet in packets)
    vectors = [v for packet in replies[0] for v in getattr(decode(packet), "vectors", ())]
    assert all(vector.own or not len(vector.values) for vector in vectors)

    # A site's vectors look uniform, as does any sum of them but that over all the sites.
    for some in ([0], [1], [2], [0, 1]):
        steps = zip(*(map(decode, replies[site]) for site in some), strict=True)
        lots = [zip(*(getattr(r, "vectors", ()) for r in step), strict=True) for step in steps]
        shares = [
            residues.added(v) / 2.0 ** v[0].bits for lot in lots for v in lot if v[0].bits > 12
        ]
        assert stats.kstest(np.concatenate(shares), "uniform").pvalue > 1e-6
    assert all("coordinator" in (seen.sender, seen.recipient) for seen in traffic)
    assert b"north" in raw
    assert RARE.encode() not in raw

    here = run_in_process(study.spec(), {site: read(path) for site, path in files.items()})
    assert model_file.dumps(here.models["model.json"]) == results["model.json"]
    assert here.metrics.rules > 0
    assert here.metrics.rows_shared == here.metrics.rows_exposed == 0


@pytest.mark.parametrize(("k", "sample"), [(2, 1000), (12, 1000), (5, 100)])
def test_a_counter_rule_keeps_to_its_own_sites_groups(k, sample, monkeypatch):
    monkeypatch.setattr(site_rows, "SAMPLE_ROWS", sample)
    frame, owners = awkward_sites()
    frame.loc[frame.age < 35, "class"] = "young"
    frame.loc[:299, "smoker"] = ["no"] + ["yes"] * 299
    schema, sites = deal(frame, owners)
    sent = counter_rules(schema, sites, k)
    assert sent["s0"]
    assert not any(small_sets(b, sites[s].table, k) for s, bodies in sent.items() for b in bodies)


def test_with_no_minimum_group_counter_rules_do_set_a_few_rows_apart():
    schema, sites = deal(*awkward_sites())
    sent = counter_rules(schema, sites, 1)
    assert any(small_sets(b, sites[s].table, 5) for s, bodies in sent.items() for b in bodies)


@pytest.mark.parametrize("k", [5, 30])
def test_every_published_rule_threshold_and_name_has_a_group_of_the_study_behind_it(k):
    frame, owners = awkward_sites()
    frame.loc[10:11, "age"], frame.loc[10:11, "class"] = np.nan, "ill"
    model, _ = run(*deal(frame, owners), k)
    table = examples_of(frame).table
    assert model.rules
    assert not any(small_sets(rated.rule.body, table, k) for rated in model.rules)
    assert RARE.encode() not in model_file.dumps(model)
    assert all(not summary.missing or summary.missing * 400 >= k for summary in model.summaries)
    for column in ("age", "dose"):
        tests = [t for r in model.rules for t in r.rule.conditions() if t.column == column]
        cuts = {-np.inf, np.inf, *(end for t in tests if not t.no_value for end in (t.low, t.high))}
        between = (frame[column].between(*pair, "right").sum() for pair in pairwise(sorted(cuts)))
        assert min(between) >= k


def test_a_named_rule_on_a_few_rows_gets_no_weight_and_no_count():
    guidance = Guidance(include=("age", f"ward is {RARE}"), search=False)
    model, metrics = run(*deal(*awkward_sites()), guidance=guidance)
    (rated,) = model.rules
    assert (rated.support, rated.correct, rated.weights) == (0, 0, (0, 0))
    assert any("covers too few rows" in note for note in metrics.notes)
