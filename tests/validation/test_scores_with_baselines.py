"""Scores that count the sites' own baselines say so."""

import arguendo
from arguendo.results.validation_tables import headline
from arguendo_core.formats.validation import Validation
from support.cohorts import PREDICTORS, SETTINGS, cohort


def headline_of(result):
    return headline(Validation(**result.validation))


def test_the_summary_names_a_site_that_was_scored_with_the_common_baseline():
    sites = {f"s{at}": cohort("number", 60, at, shift=5 * at) for at in range(3)}
    new, guidance = sites.pop("s2"), {"include": PREDICTORS, "search": False}
    learned = arguendo.learn(sites, **SETTINGS["number"], guidance=guidance, site_effects=True)
    assert "Each site was scored with its own baseline. " in headline_of(learned)
    mixed = arguendo.validate(learned.model, {"s0": sites["s0"], "s2": new})
    assert mixed.validation["own_baselines"] == {"s0": True, "s2": False}
    assert "but s2 with the common one" in headline_of(mixed)
    assert not arguendo.validate(learned.model, {"s2": new}).validation["own_baselines"]
