"""Whole runs with the real noise: what leaves a site, and what a coordinator can make of it."""

import hashlib
import json
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from arguendo import RuleClassifier, describe
from arguendo_agent.disclosure import fields
from arguendo_agent.disclosure.fields import Nature
from arguendo_agent.disclosure.ledger import Ledger
from arguendo_agent.disclosure.policy import Policy
from arguendo_core.data.site_data import Prepared
from arguendo_core.formats import model_file
from arguendo_core.reading import load
from arguendo_core.settings.spec import COORDINATOR
from arguendo_core.statistics.accounting import rho_for
from arguendo_core.wire.codec import decode
from audit import a_tenth_of_the_noise, audit, planted_tables, reconstruct
from support.deployment import Deployment, eventually
from support.runs import Run, deal, planted

SCHEMA, WITHOUT, PLANTED = planted_tables(600)


def noisy_run(examples, **settings):
    data = deal(examples, 3, SCHEMA)
    policy = Policy(max_epsilon=4, require_noise=True, study_schema=SCHEMA.study)
    policies = dict.fromkeys(data, policy)
    return Run(data, "sealed", policies, epsilon=4, study=SCHEMA.study, holdout=0.2, **settings)


def replies(run):
    return [packet for sender, _, packet in run.packets if sender != COORDINATOR]


def test_every_field_that_leaves_is_noisy_or_public():
    run = noisy_run(PLANTED)
    assert run.model.terms
    seen = set()
    for message in map(decode, replies(run)):
        for path, nature in fields.filled(message):
            seen.add(f"{type(message).__name__}.{path}")
            assert nature in (Nature.PUBLIC, Nature.COST) or path == "vectors", (message, path)
        for vector in getattr(message, "vectors", ()):
            assert vector.variance > 0
            assert vector.own or not vector.values.size  # masked
    assert {"Sums.vectors", "Objections.vectors"} <= seen


def test_a_replys_size_follows_from_its_question_whatever_the_rows():
    """Sites with one row, and with many, are asked the same questions."""
    cuts = [0, 1, 30, PLANTED.size]
    parts = (PLANTED.take(np.arange(*cuts[n : n + 2])) for n in range(3))
    data = {f"s{n}": Prepared(SCHEMA, rows) for n, rows in enumerate(parts)}
    policies = dict.fromkeys(data, Policy(max_epsilon=4, own_figures=False))
    run = Run(data, "sealed", policies, epsilon=4, study=SCHEMA.study, holdout=0.2)
    sizes = {site: [len(p.data) for sender, _, p in run.packets if sender == site] for site in data}
    assert len(sizes["s0"]) > 10
    assert sizes["s0"] == sizes["s1"] == sizes["s2"]


def test_two_runs_with_one_seed_have_different_noise(real_secrets):
    """A site alone has no masks, which would differ too."""
    first, second = (
        Run({"s": Prepared(SCHEMA, PLANTED)}, "sealed", epsilon=4, seed=7) for _ in range(2)
    )
    assert replies(first) != replies(second)


def test_a_tests_own_secrets_decide_its_noise(request):
    """Or any test of a run with noise could fail by chance."""
    with closing(Ledger(None)) as first, closing(Ledger(None)) as second:
        assert first.secret() == hashlib.sha256(f"{request.node.name} 0".encode()).digest()
        assert second.secret() != first.secret()


def test_a_run_spends_nearly_all_that_it_says_and_no_more():
    for entries in noisy_run(PLANTED).entries.values():
        assert 0.9 < sum(entry.rho for entry in entries) / rho_for(4, 1e-6) <= 1


def test_least_squares_recovers_no_more_than_the_model_predicts():
    """Without noise it recovers every outcome: see tests/masks/test_reconstruction.py."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(5, 1, size=(250, 3)).round(1), columns=list("abc"))
    truth = frame.a > 5
    sick = truth ^ (rng.random(len(frame)) < 0.2)
    schema, rows = load(frame.assign(outcome=np.where(sick, "ill", "well")), "outcome")
    ((plain, informed, _),) = reconstruct(schema, rows, 1)
    # No model can beat the true one, which this one's own noise may keep it well under.
    assert max(plain, informed) < (truth == sick).mean() + 0.05


def test_a_planted_row_stays_hidden_and_a_tenth_of_the_noise_gives_it_away():
    """With so few runs, a bound over 8 takes a guess that is right every time."""
    assert audit(8, runs=16, sites=2) < 8
    with a_tenth_of_the_noise():
        assert audit(8, runs=16, sites=2) > 8


def test_the_estimator_takes_a_bound():
    x = PLANTED.table.columns["x"].values[:, None]
    fitted = RuleClassifier(epsilon=8).fit(x, PLANTED.labels.codes, sites=np.arange(len(x)) % 3)
    assert fitted.score(x, PLANTED.labels.codes) > 0.6
    assert fitted.result_.metrics["privacy"]["epsilon"] == 8


def test_killing_an_agent_and_then_the_coordinator_spends_nothing_twice(tmp_path):
    """test_simulation.py shows that the model is also that of an undisturbed run."""
    files = {site: tmp_path / f"{site}.csv" for site in ("north", "south")}
    for seed, path in enumerate(files.values()):
        lines = [",".join(map(str, row)) for row in planted(900, seed)]
        path.write_text("\n".join(["colour,x,y,class", *lines, ""]))
    with Deployment(tmp_path, tap=True) as study:
        study.start(files, policy={"epsilon_budget": 4})
        victims, killed = {b"GradientHistogram": "north", b"GradientAndHessian": "coordinator"}, []

        def kill_at_a_question(data):
            for kind in [kind for kind in victims if kind in data]:
                study.kill(victims[kind])
                killed.append(victims.pop(kind))

        study.uplinks["south"].on_data = kill_at_a_question
        with study.control() as control:
            run = control.submit(study.spec(epsilon=4))
            for count in (1, 2):
                eventually(lambda count=count: len(killed) >= count)
                study.restart(killed[count - 1])
            results = control.wait(run)
    assert model_file.loads(results["model.json"]).origin.privacy.epsilon == 4
    for site in files:
        with closing(Ledger(study.state(site))) as ledger:
            entries = ledger.entries()
        assert len({entry.step for entry in entries}) == len(entries)
        assert 0.9 < sum(entry.rho for entry in entries) / rho_for(4, 1e-6) <= 1
    assert json.loads(results["metrics.json"])["overhead"]["retransmitted_bytes"] > 0


@pytest.mark.parametrize("identifier", ["patient id", "phone"])
def test_only_its_header_makes_a_column_an_identifier(identifier):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"ward": [*"abc"] * 100, "class": rng.choice(["ill", "well"], 300)})
    table[identifier] = np.arange(300) + 5000
    sites = {"large": table[4:], "tiny": table[:2], "tinier": table[2:4]}
    notes = " ".join(describe(sites, "class", epsilon=4).metrics["notes"])
    assert "'ward' is likely an identifier" not in notes
    assert f"'{identifier}' is likely an identifier" in notes
