"""What really crosses the links of a run on real processes."""

import json
from collections import Counter, defaultdict

import numpy as np
import pytest

from arguendo.launch.demo import TARGET, write_tables
from arguendo.launch.launcher import run_files
from arguendo_core.wire.v1 import debate_pb2
from support.deployment import Deployment


@pytest.fixture(scope="module")
def debate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("traffic")
    files = write_tables(folder)
    with Deployment(folder, tap=True) as study:
        study.start({path.stem: path for path in files}, rows=True)
        study.results = study.run(target=TARGET, strategy="radi", holdout=0.2)
    study.files = files
    study.metrics = json.loads(study.results["metrics.json"])
    # The metrics report and its request are counted apart.
    study.seen = [s for s in study.traffic() if s.packet.kind not in ("Account", "Usage")]
    return study


def verdicts(debate):
    for seen in debate.seen:
        if seen.packet.kind == "Verdict":
            yield seen, debate_pb2.Verdict.FromString(seen.packet.data)


def test_byte_counts_equal_an_independent_count_of_the_traffic(debate):
    on_the_wire = Counter()
    for seen in debate.seen:
        on_the_wire[seen.sender, seen.recipient, seen.packet.kind] += len(seen.packet.data)
    links = {(k["sender"], k["recipient"], k["kind"]): k["bytes"] for k in debate.metrics["links"]}
    assert links == dict(on_the_wire)
    by_sender = Counter()
    for (sender, _, _), size in on_the_wire.items():
        by_sender[sender] += size
    assert by_sender.pop("coordinator") == debate.metrics["coordinator_bytes_sent"]
    assert by_sender == {name: s["bytes_sent"] for name, s in debate.metrics["sites"].items()}
    assert by_sender.total() == debate.metrics["bytes_sent"]


def test_row_counts_equal_an_independent_count_of_the_traffic(debate):
    left = defaultdict(set)
    for seen, verdict in verdicts(debate):
        left[seen.sender].update(verdict.examples.ids)
    counted = {name: site["rows_shared"] for name, site in debate.metrics["sites"].items()}
    assert counted == {site: len(ids) for site, ids in left.items()}
    assert debate.metrics["rows_shared"] == sum(counted.values()) > 0


def test_no_row_goes_twice_to_the_same_agent(debate):
    sent = [(s.sender, s.recipient, i) for s, v in verdicts(debate) for i in v.examples.ids]
    assert len(sent) == len(set(sent)) > 0


def test_no_example_reaches_the_coordinator(debate):
    assert all("coordinator" not in (s.sender, s.recipient) for s, _ in verdicts(debate))
    # Whatever a message is called, a row in it would show as the doubles of its cells.
    uplinks = b"".join(
        bytes(side) for r in debate.uplinks.values() for c in r.recordings for side in c
    )
    mail = b"".join(bytes(sent) for r in debate.mailboxes.values() for sent, _ in r.recordings)
    rows = np.vstack(
        [np.loadtxt(f, delimiter=",", skiprows=1, usecols=range(30)) for f in debate.files]
    )

    def rows_in(traffic):
        return sum(sum(cell.tobytes() in traffic for cell in row) >= 25 for row in rows)

    assert rows_in(mail) == debate.metrics["rows_shared"]
    assert rows_in(uplinks) == 0


def test_grpc_and_the_in_memory_network_give_the_same_model_and_counts(debate):
    spec = debate.spec(target=TARGET, strategy="radi", holdout=0.2)
    results = run_files(debate.files, spec, in_process=True)
    assert results["model.json"] == debate.results["model.json"]
    assert json.loads(results["metrics.json"])["links"] == debate.metrics["links"]
