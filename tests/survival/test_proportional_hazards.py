"""The check of proportional hazards, beside R's cox.zph."""

import numpy as np
import pytest

from support.event_histories import CODEBOOK, by_age, competing, fading, learned, start_stop


def checked(result):
    (check,) = result.metrics["proportional_hazards"]
    return check


def squares(check):
    return [trend["chi_square"] for trend in (*check["terms"], check["overall"])]


@pytest.mark.parametrize("strata", ["", "+ strata(site)"])
@pytest.mark.parametrize("table", [fading(300, late=0.6), start_stop(200)], ids=["days", "entry"])
def test_it_is_coxzphs_score_test(in_r, table, strata):
    check, late = checked(learned(table, site_effects=bool(strata))), "entry," * ("entry" in table)
    fit = f"coxph(Surv({late} time, event) ~ x + z {strata}, d)"
    wanted = in_r(
        f"cox.zph({fit})$table[, 1]", table.assign(site=table.get("who", table.index) % 3)
    )
    assert check["method"] == "score"
    assert squares(check) == pytest.approx(wanted, rel=0.02, abs=0.02)


def test_a_formula_is_checked_by_whole_term_and_by_column(in_r):
    table = by_age(500).assign(ward=lambda t: np.array([*"abcd"])[t.index % 4])
    check = checked(learned(table, formula="ward + x + I(x^2) + x:z"))
    fit = "f <- coxph(Surv(entry, time, event) ~ ward + x + I(x^2) + x:z, d)"
    wanted = in_r(
        f"{fit}; c(cox.zph(f)$table[, 1], cox.zph(f, terms = FALSE)$table[1:3, 1])", table
    )
    found = [*squares(check), *(trend["chi_square"] for trend in check["terms"][0]["within"])]
    assert found == pytest.approx(wanted, rel=0.02, abs=0.02)
    assert [trend["df"] for trend in (*check["terms"], check["overall"])] == [3, 1, 1, 1, 6]


@pytest.mark.parametrize("strata", [False, True])
@pytest.mark.slow
def test_a_person_whose_row_is_there_twice_counts_once(strata):
    once = fading(240, late=0.6).assign(who=lambda table: table.index)
    plain, twice = (
        checked(learned(table, site_effects=strata))
        for table in (once, once.loc[once.index.repeat(2)])
    )
    assert twice["method"] == "robust score"
    assert squares(twice) == pytest.approx(squares(plain), rel=0.25, abs=0.1)


def test_a_failure_is_warned_of_and_tabulated():
    result = learned(fading(600, late=0.6))
    (warning,) = [w for w in result.warnings if "not the same at all times" in w]
    assert "that of z rises" in warning
    assert "rises" in result.tables["proportional-hazards"].to_numpy()
    assert not [w for w in learned(fading(600)).warnings if "same at all times" in w]


@pytest.mark.slow
def test_each_cause_is_checked():
    checks = learned(competing(300), cause="relapse").metrics["proportional_hazards"]
    assert [check["cause"] for check in checks] == ["relapse", "death", "moved"]


def test_under_noise_a_large_study_shows_a_failure_and_a_small_one_says_why_it_cannot():
    large = checked(learned(fading(4000, late=0.6), epsilon=4, schema=CODEBOOK))
    assert (large["method"], large["terms"][1]["rising"]) == ("early against late", True)
    assert large["terms"][1]["p"] < 0.001 < large["terms"][0]["p"]
    small = learned(fading(200), epsilon=4, schema=CODEBOOK)
    assert "too few events" in checked(small)["reason"]
    assert any("not checked" in note for note in small.metrics["notes"])
