"""What leaves a site under `sealed`."""

from collections import defaultdict

import numpy as np
import pytest
from scipy import stats
from sealed_audit import Audit
from sealed_cases import deal, examples_of, patients, run

from arguendo.launch.local import run_in_process
from arguendo_core.formats import model_file
from arguendo_core.reading import read
from arguendo_core.statistics import residues
from arguendo_core.wire.codec import decode
from arguendo_learners.sealed.site import answers as answers
from support import masks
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


@pytest.fixture(autouse=True)
def unmasked(monkeypatch):
    masks.switch_off(monkeypatch)


def audited(schema, sites, min_group, k):
    packets = defaultdict(list)
    run(schema, sites, min_group, lambda a, b, packet: packets[a, b].append(packet))
    return [
        Audit(rows, k).read(packets["coordinator", site], packets[site, "coordinator"])
        for site, rows in sites.items()
    ]


def test_real_processes_send_no_row_and_no_figure_about_a_small_group(tmp_path, monkeypatch):
    monkeypatch.undo()
    frame, owners = awkward_sites()
    parts = {f"s{site}": frame[owners == site] for site in range(3)}
    files = {site: tmp_path / f"{site}.csv" for site in parts}
    for site, part in parts.items():
        part.to_csv(files[site], index=False)
    with Deployment(tmp_path, tap=True) as study:
        study.start(files, policy={"groups": "study"})
        results = study.run()
        traffic = study.traffic()
        raw = b"".join(
            bytes(side) for r in study.uplinks.values() for c in r.recordings for side in c
        )

    questions = [seen.packet for seen in traffic if seen.recipient == "s0"]
    replies = [[seen.packet for seen in traffic if seen.sender == site] for site in files]
    audit = Audit(examples_of(frame), k=5).read(*masks.as_one_site(questions, replies))
    assert audit.breaches == []
    assert {"bin", "probe", "gradient", "pair", "count"} <= set(+audit.figures)
    assert {"bin", "pair"} <= set(+audit.silences)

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


@pytest.mark.parametrize("k", [2, 12])
def test_each_site_keeps_to_its_minimum_group_with_three_classes(k):
    frame, owners = awkward_sites()
    frame.loc[frame.age < 35, "class"] = "young"
    audits = audited(*deal(frame, owners), k, k)
    assert [audit.breaches for audit in audits] == [[], [], []]
    assert audits[0].figures["counter-rule"]
    assert all(audit.silences["pair"] and audit.figures["pair"] for audit in audits)


def test_a_site_smaller_than_a_group_gives_no_figure_at_all():
    audits = audited(*deal(patients(204)[0], [0] * 200 + [1] * 4), 5, 5)
    assert audits[0].figures.total() > 0
    assert audits[1].figures.total() == 0


def test_a_site_that_searches_on_a_sample_keeps_to_the_minimum_group(monkeypatch):
    monkeypatch.setattr(answers, "SAMPLE_ROWS", 100)
    frame, owners = awkward_sites()
    frame.loc[:299, "smoker"] = ["no"] + ["yes"] * 299
    assert [audit.breaches for audit in audited(*deal(frame, owners), 5, 5)] == [[], [], []]


def test_the_audit_catches_sites_that_have_no_minimum_group():
    audits = audited(*deal(*awkward_sites()), min_group=1, k=5)
    caught = {breach for audit in audits for breach in audit.breaches}
    assert {"threshold", "category", "bin", "probe", "support", "gradient", "pair"} <= caught
