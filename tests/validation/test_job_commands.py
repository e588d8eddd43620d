"""`describe` and `validate` from the command line and on a deployment, and what they save."""

import csv
import json
from xml.etree import ElementTree

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import arguendo
from support.certificates import Authority
from support.cli import invoke
from support.reports import HOSTILE
from support.risks import PUBLIC, rows
from support.threads import Threads

SITES = {"east": rows(150, 1), "north": rows(150, 2), "south": rows(150, 3)}


@pytest.fixture
def files(tmp_path):
    PUBLIC.save(tmp_path / "model.json")
    for site, frame in SITES.items():
        frame.to_csv(tmp_path / f"{site}.csv", index=False)
    return [tmp_path / f"{site}.csv" for site in SITES]


def test_validate_leads_with_auc_and_saves_tables_and_plots(files, tmp_path):
    out = tmp_path / "out"
    done = invoke("validate", tmp_path / "model.json", *files, "--in-process", "--out", out)
    auc = json.loads((out / "validation.json").read_text())["overall"]["auc"]["value"]
    assert f"{auc:.3f}" in done.stdout.split("Accuracy")[0]
    for name in ("roc", "calibration", "decision-curve", "sites"):
        assert len(ElementTree.parse(out / f"figure-{name}.svg").getroot()) > 10
    assert pd.read_csv(out / "table-sites.csv")["Site"].tolist() == list(SITES)
    page = (out / "report.html").read_text()
    assert page.index("Discrimination") < page.index('id="roc-plot"') < page.index("Appendix")

    invoke("describe", *files, "--target", "class", "--in-process", "--out", out)
    assert [path.name for path in out.glob("*.svg")] == []
    assert (out / "table-by-outcome.csv").is_file()


def test_a_job_does_not_replace_a_runs_model(files, tmp_path):
    before = (tmp_path / "model.json").read_bytes()
    for job in (["validate", tmp_path, *files], ["describe", *files, "--target", "class"]):
        done = invoke(*job, "--in-process", "--out", tmp_path)
        assert (done.exit_code, "holds a model" in done.stderr) == (2, True)
    assert (tmp_path / "model.json").read_bytes() == before


def test_a_users_table_beside_earlier_results_is_kept(tmp_path):
    arguendo.describe(SITES, "class").save(tmp_path)
    (tmp_path / "table-sites.csv").write_text("mine")
    with pytest.raises(arguendo.InputError, match="not written by Arguendo"):
        arguendo.validate(PUBLIC, SITES).save(tmp_path)
    assert (tmp_path / "table-sites.csv").read_text() == "mine"


def test_files_and_a_deployment_do_not_go_together(files, tmp_path):
    for where in ([], [*files, "--config", "operator.toml"]):
        done = invoke("describe", *where, "--target", "class", "--out", tmp_path / "out")
        assert (done.exit_code, "either a FILE for each site" in done.stderr) == (2, True)


def test_users_text_stays_text_in_pages_plots_and_tables(tmp_path):
    def site(seed):
        return rows(150, seed).replace({"F": HOSTILE["value"], "M": HOSTILE["other value"]})

    sites = {HOSTILE["site"]: site(1), "=1+1": site(2)}
    arguendo.describe(sites, "class").save(tmp_path / "described")
    result = arguendo.validate(PUBLIC, sites, subgroups="sex")
    result.save(tmp_path / "validated")
    for page in tmp_path.glob("*/report.html"):
        assert [tag for tag in ("<img src=x", "<i onclick") if tag in page.read_text()] == []
    assert "<script" not in result._repr_html_()
    plot = ElementTree.parse(tmp_path / "validated/figure-sites.svg").getroot()
    assert HOSTILE["site"] in plot.itertext()
    for table in tmp_path.glob("*/*.csv"):
        cells = [c for row in csv.reader(table.read_text("utf-8-sig").splitlines()) for c in row]
        assert [cell for cell in cells if cell.lstrip().startswith("=")] == []


def test_a_notebook_and_the_command_drive_a_deployment_over_tls(files, tmp_path):
    with Threads(tmp_path, Authority(tmp_path)) as study:
        study.start_coordinator()
        for site, path in zip(SITES, files, strict=True):
            study.start_agent(site, path)
        config = study.operator[1]
        assert arguendo.Deployment(config).sites == list(SITES)
        described = arguendo.describe(arguendo.Deployment(config), "class", exact=True)
        two = arguendo.Deployment(config, ["east", "north"])
        arguendo.learn(two, "class", max_rules=2, exact=True).save(tmp_path / "result")
        at_south = [*study.operator, "--exact", "--sites", "south", "--out", tmp_path / "check"]
        assert invoke("validate", tmp_path / "result", *at_south).exit_code == 0
    assert described.description["overall"]["rows"] == 450
    found = json.loads((tmp_path / "check/validation.json").read_text())
    risks = arguendo.Model.load(tmp_path / "result").predict_proba(SITES["south"])["yes"]
    auc = roc_auc_score(SITES["south"]["class"] == "yes", risks)
    assert found["sites"]["south"]["auc"]["value"] == pytest.approx(auc, abs=1e-4)
    assert json.loads((tmp_path / "check/metrics.json").read_text())["rows_shared"] == 0
