"""What a report draws and says is true of the run that it is about."""

import csv
import html
import io
import re
from dataclasses import replace
from xml.etree.ElementTree import fromstring

import numpy as np
import pandas as pd
import pytest

import arguendo
from arguendo.report.drawing import label
from arguendo.report.forest import forest
from arguendo.report.scorecard import ScorecardView
from arguendo.results.progress import headline
from arguendo.results.summary import summary
from arguendo_core.formats import model_file
from arguendo_core.formats.metrics import Metrics, Progress, SiteProgress
from arguendo_core.formats.validation import Estimate, Figures, RandomEffects, Validation
from arguendo_core.statistics.round_numbers import ticks
from support import reports
from support.scorecards import trial


def said(result, folder):
    """The summary, and the words of the page."""
    result.save(folder)
    page = re.sub(r"<[^>]*>", " ", (folder / "report.html").read_text("utf-8"))
    told = summary(Metrics.model_validate(result.metrics), folder)
    return " ".join(told.split()), " ".join(html.unescape(page).split())


@pytest.mark.parametrize("delimiter", ",;\t")
def test_text_stays_text_wherever_a_spreadsheet_splits_a_line(tmp_path, delimiter):
    names = ["u;=5+6;", "v\t@SUM(1)", 'w;"=7;', "x,=8"]
    table = pd.DataFrame({"g;=1;": np.repeat(names, 30), "y": np.repeat(names, 30)})
    arguendo.describe([table], "y").save(tmp_path)
    written = (tmp_path / "table-by-outcome.csv").read_text("utf-8-sig")
    lines = list(csv.reader(io.StringIO(written), delimiter=delimiter))
    assert [cell for line in lines for cell in line if re.match(r"\s*[=@]", cell)] == []
    assert any(line[0].startswith("  u;=5+6;") for line in lines)


@pytest.mark.parametrize(("low", "high", "arrows"), [(0.9, 1.1, 0), (0.9, 30, 1), (0.01, 30, 2)])
def test_a_diamond_has_an_arrow_at_each_end_that_is_cut_off(low, high, arrows):
    own = Figures(rows=100, observed_expected=Estimate(value=1, low=0.6, high=1.8))
    effects = RandomEffects.model_construct(
        scale="log", mean=Estimate(value=1, low=low, high=high), new_site=None
    )
    validation = Validation(scored_on="given", overall=own, sites={"a": own, "b": own})
    validation.between_sites["observed_expected"] = effects
    shapes = fromstring(forest(validation).svg())
    bent = [s for s in shapes if s.tag.endswith("polyline") and len(s.get("points").split()) == 3]
    assert len(bent) == arrows


def test_a_scorecards_interval_has_an_arrow_at_each_end_that_is_cut_off():
    """The axis reaches at most twice as far as the largest effect, which is ln 5."""
    first, *others = trial().rules
    view = ScorecardView(trial(rules=(replace(first, errors=(9, 9)), *others)))
    assert view.cut_ends(-1, 1) == ""
    assert view.cut_ends(-1, 2.1 * np.log(5)) == "off-right"
    assert view.cut_ends(-9, 9) == "off-left off-right"


@pytest.mark.parametrize(("low", "high"), [(4e-19, 7e-19), (4e19, 7e19), (1e9, 1e9 + 0.3)])
def test_an_axis_fits_its_values_at_any_scale_and_no_two_ticks_read_the_same(low, high):
    found = ticks(low, high)
    assert found[0] <= low < high <= found[-1] < found[0] + 2 * (high - low)
    assert len({label(tick) for tick in found}) == len(found) > 2


def test_a_cross_validated_run_gives_one_count_of_terms_and_does_not_ask_for_a_holdout(tmp_path):
    """Every fold has the one named slope, which is then cut in two, as at a bend."""
    frames = {"east": reports.patients(200, 0)}
    named = {"include": ["age"], "search": False}
    files = reports.run(frames, validation="folds", guidance=named)
    model = model_file.loads(files["model.json"])
    (slope,) = model.linear
    halves = replace(slope, high=slope.reference), replace(slope, low=slope.reference)
    metrics = Metrics.model_validate_json(files["metrics.json"])
    metrics.terms, metrics.notes = 2, []
    files["model.json"] = model_file.dumps(replace(model, linear=halves))
    files["metrics.json"] = metrics.model_dump_json().encode()
    told, page = said(arguendo.Result(files), tmp_path)
    assert "Learned 2 terms" in told and "Of 2 terms, 2 recurred in every fold." in told
    assert "held out" not in told + page


@pytest.mark.parametrize("noise", [{}, {"epsilon": 0.5}])
def test_the_reference_risk_is_by_the_time_that_was_asked_for(tmp_path, noise):
    """With much noise the model is not scored, so no validation has the time."""
    rng = np.random.default_rng(0)
    days = rng.exponential(1000, 3000)
    table = pd.DataFrame(
        {"x": rng.normal(size=3000), "days": days.clip(0, 2000), "died": days < 2000}
    )
    result = arguendo.learn([table], "days", outcome="time", event="died", at=730, **noise)
    (risk,) = re.findall(r"a risk of ([\d.]+)% by 730 days\.", said(result, tmp_path)[1])
    assert float(risk) == pytest.approx(100 * -np.expm1(-0.73), abs=15 if noise else 3)


def test_a_noisy_run_about_people_counts_people_and_claims_nothing_of_an_exact_one(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"who": np.arange(3000) // 2, "x": rng.integers(0, 2, 3000)})
    table["y"] = np.where(rng.random(3000) < 0.2 + 0.5 * table.x, "yes", "no")
    told, page = said(arguendo.learn([table], "y", epsilon=4, person="who", holdout=0.3), tmp_path)
    assert re.findall(r"\d rows", told + page) == []
    assert "Ready Column names, and nothing that depends on a row" in page
    assert "`" not in page.partition("Arguendo report Rules")[2].partition("A row is one")[0]
    assert "<code>arguendo describe</code>" in (tmp_path / "report.html").read_text("utf-8")
    counts = arguendo.describe([table], "y", epsilon=4, person="who").tables
    assert (counts["by-outcome"].index[0], counts["flow"].columns[0]) == ("People", "People")


def test_progress_counts_the_terms_of_a_fit_and_the_rules_of_sites():
    assert "3 terms accepted" in headline(Progress(round=1, rules=3))
    sites = {"north": SiteProgress(rules=3)}
    assert "3 rules accepted" in headline(Progress(round=1, rules=3, sites=sites))


def test_a_cross_validation_with_too_few_events_for_an_auc_still_leads_with_unseen_rows(tmp_path):
    """No model predicts the three events, so 197 of 200 rows are right."""
    table = pd.DataFrame({"x": np.arange(200) % 7, "y": ["yes"] * 3 + ["no"] * 197})
    _, page = said(arguendo.learn([table], "y", validate="folds"), tmp_path)
    assert "Right on unseen rows 98.5% on rows left out of each fold" in page
    assert "not tested on unseen rows" not in page


def test_a_fits_warning_stands_with_the_others_and_not_among_the_notes(tmp_path):
    table = pd.DataFrame({"x": np.arange(200) % 5, "y": np.arange(200) // 5 % 4})
    told, page = said(arguendo.learn([table], "y", outcome="number"), tmp_path)
    cautions, _, notes = page.partition("Check before you rely on this")[2].partition("Notes from")
    assert "No signal was established" in cautions and "signal was" not in notes
    assert "Warning: no signal" in told and "- Warning" not in told


def test_a_validation_calls_no_row_a_training_row_and_no_model_its_sites_own(tmp_path):
    model = arguendo.Result(reports.ordinary("sealed")).model
    _, page = said(arguendo.validate(model, [reports.patients(120, 9)]), tmp_path)
    assert "in the saved model" in page and "Training rows" not in page


def test_a_count_of_terms_that_changed_after_the_last_round_is_explained(tmp_path):
    files = dict(reports.ordinary("sealed"))
    metrics = Metrics.model_validate_json(files["metrics.json"])
    metrics.history[-1].rules = metrics.terms + 2
    files["metrics.json"] = metrics.model_dump_json().encode()
    _, page = said(arguendo.Result(files), tmp_path)
    assert f"had {metrics.terms + 2} terms. Tidying and the final fit left {metrics.terms}." in page
