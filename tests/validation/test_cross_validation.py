"""--validate folds and sites."""

from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.metrics import log_loss

import arguendo
from arguendo_agent.disclosure.policy import Policy
from arguendo_agent.validation.folds import Folds
from arguendo_coordinator.validation.folds import left_out
from arguendo_core.errors import InputError, PolicyError, ProtocolError
from arguendo_core.messages.session import Assess
from arguendo_core.messages.validation import BeginFold
from arguendo_core.reading import read
from arguendo_core.settings.spec import RunSpec
from support.risks import SCHEMA, job, rows

SITES = {"a": rows(90, 1, slope=2), "b": rows(70, 2, slope=2)}


def run_on(frames, validation):
    return job(frames, "sealed", validation=validation, max_rules=2, max_conditions=1)


@cache
def clean(validation):
    return run_on(SITES, validation)


def questions_of_fold(run, number):
    """All that the search asks in a fold, its thresholds included."""
    asked = [p for _, recipient, p in run.packets if recipient == "a"]
    starts = [at for at, packet in enumerate(asked) if packet.kind == "BeginFold"]
    return asked[starts[number] : starts[number + 1]]


def fold_models(run):
    return run.sent(Assess)[-1][2].folds


def folds_at(site, validation="folds"):
    spec = RunSpec(target="class", sites=tuple(SITES), validation=validation)
    return Folds(site, spec, read(SITES[site]).examples(SCHEMA))


@pytest.mark.parametrize("validation", ["folds", "sites"])
def test_rows_that_are_left_out_reach_neither_training_nor_its_thresholds(validation):
    folds = folds_at("a", validation)
    folds.begin(BeginFold(0, ("a",) * (validation == "sites")))
    out = np.isin(read(SITES["a"]).examples(SCHEMA).ids, folds.left_out[0].ids)
    changed = SITES["a"].copy()
    changed.loc[out, "x"] = 1000 - 7 * changed.x[out]
    changed.loc[out, "sex"] = "unheard of"
    if validation == "sites":
        changed["class"] = changed["class"].to_numpy()[::-1]
    before, after = clean(validation), run_on(SITES | {"a": changed}, validation)
    assert "SetBins" in [packet.kind for packet in questions_of_fold(before, 0)]
    assert questions_of_fold(before, 0) == questions_of_fold(after, 0)
    assert fold_models(before)[0] == fold_models(after)[0]
    assert fold_models(before)[1] != fold_models(after)[1]


def test_each_site_is_scored_by_the_model_that_never_saw_it():
    run = clean("sites")
    found = run.result.documents["validation.json"]
    assert (found.scored_on, found.cross_validation.left_out) == ("sites", [("a",), ("b",)])
    for (site, frame), model in zip(SITES.items(), fold_models(run), strict=True):
        risks = arguendo.Model(model).predict_proba(frame)
        assert found.sites[site].log_loss.value == pytest.approx(
            log_loss(frame["class"], risks), 1e-4
        )
    assert run.metrics.rows_shared == 0


def test_the_model_is_the_one_that_a_plain_run_learns():
    assert clean("folds").model == run_on(SITES, None).model


def test_a_strong_column_recurs_in_every_fold():
    found = clean("folds").result.documents["validation.json"]
    assert found.overall.rows == 160
    term = next(t for t in found.cross_validation.terms if t.in_model and "sex" not in t.term)
    assert term.similar == 5 >= term.same


def test_every_row_is_left_out_once_and_no_fold_can_be_asked_twice():
    folds = folds_at("a")
    assert [folds.begin(BeginFold(number)).size for number in range(5)] == [72] * 5
    assert len({row for part in folds.left_out for row in part.ids}) == 90
    for number in (0, 5):
        with pytest.raises(ProtocolError):
            folds.begin(BeginFold(number))


def test_many_sites_are_left_out_in_groups():
    sites = {f"s{n:02}": SimpleNamespace(rows=10 + n) for n in range(60)}
    groups = left_out(SimpleNamespace(spec=SimpleNamespace(validation="sites"), sites=sites))
    assert sorted(site for group in groups for site in group) == list(sites)
    sizes = [sum(sites[site].rows for site in group) for group in groups]
    assert (len(groups), max(sizes) < 1.1 * min(sizes)) == (10, True)


def test_a_site_that_keeps_its_own_figures_is_not_left_out():
    with pytest.raises(PolicyError, match=r"site b: policy\.own_figures is false"):
        job(SITES, "sealed", {"b": Policy(allow_exact=True, own_figures=False)}, validation="sites")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"epsilon": 1}, "does not go with epsilon"),
        ({"holdout": 0.2}, "takes the place of a holdout"),
        ({"strategy": "radi"}, "radi cannot be cross-validated"),
    ],
)
def test_what_cannot_be_cross_validated_is_refused_by_name(settings, message):
    with pytest.raises(InputError, match=message):
        arguendo.learn(SITES, "class", validate="folds", **settings)
