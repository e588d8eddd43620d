"""Who gets a training site's own baseline."""

import io

import pandas as pd
import pytest

import arguendo
from support.cli import invoke
from support.cohorts import PREDICTORS, SETTINGS, cohort

SITES = [cohort("number", 200, seed, shift) for seed, shift in enumerate([-2, 2])]


@pytest.fixture(scope="module")
def model():
    guidance = {"include": PREDICTORS, "search": False}
    return arguendo.learn(SITES, **SETTINGS["number"], guidance=guidance, site_effects=True).model


def test_a_named_site_gets_its_own_mean_and_any_other_the_studys(model, tmp_path):
    table, pooled = SITES[0], pd.concat(SITES)
    assert model.predict(pooled).mean() == pytest.approx(pooled.pressure.mean(), abs=0.05)
    own = model.at_site("site-1").predict(table)
    assert own.mean() == pytest.approx(table.pressure.mean(), abs=0.05)
    model.save(tmp_path)
    table.to_csv(tmp_path / "rows.csv", index=False)
    written = invoke("predict", tmp_path, tmp_path / "rows.csv", "--site", "site-1").stdout
    assert pd.read_csv(io.StringIO(written)).prediction.tolist() == pytest.approx(own, rel=1e-4)
    with pytest.raises(arguendo.InputError, match="those of site-1 and site-2"):
        model.at_site("north")


def test_a_table_in_a_list_is_not_taken_for_the_training_site_in_that_place(model):
    listed, elsewhere = (
        arguendo.validate(model, sites).validation["overall"]["rmse"]
        for sites in ([SITES[1]], {"elsewhere": SITES[1]})
    )
    assert listed == elsewhere
