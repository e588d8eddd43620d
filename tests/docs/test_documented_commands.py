"""The commands and Python examples of the README and the docs, run in order as a reader would."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pandas as pd
import pytest

from arguendo.cli.demo import demo
from arguendo.launch.demo import write_tables

ROOT = Path(__file__).parents[2]
HOSPITALS = ("cleveland", "hungarian", "switzerland", "va")
# The UCI files' codes, from 0. Their classes 1 to 4 are all disease.
CODES = {
    "sex": ["female", "male"],
    "cp": ["", "typical-angina", "atypical-angina", "non-anginal-pain", "asymptomatic"],
    "fbs": ["no", "yes"],
    "restecg": ["normal", "st-t-abnormality", "lv-hypertrophy"],
    "exang": ["no", "yes"],
    "slope": ["", "upsloping", "flat", "downsloping"],
    "thal": ["", "", "", "normal", "", "", "fixed-defect", "reversible-defect"],
    "class": ["healthy", "", "", "disease"],
}


def blocks(page, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.S | re.M)
    return [code for language, code in found if language in languages]


def commands(page):
    lines = "".join(blocks(page, "console", "sh")).replace("\\\n", "").splitlines()
    bare = (line.removeprefix("$ ") for line in lines)
    return [line for line in bare if line.split()[:1] == ["arguendo"]]


def run(command, folder):
    """A string goes to the shell, for the sake of `>` and `|`."""
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    done = subprocess.run(
        command,
        shell=isinstance(command, str),
        cwd=folder,
        env=os.environ | {"PATH": path},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=400,
    )
    # In a pipe, the exit status is that of the last command.
    failed = done.returncode or re.search("^(Error|Traceback)", done.stderr, re.M)
    assert not failed, f"{command}\n{done.stderr}"


def run_python(page, folder):
    if examples := blocks(page, "python"):
        run([sys.executable, "-c", "\n".join(examples)], folder)


def run_commands(page, folder):
    assert commands(page), f"{page} shows no command"
    for command in commands(page):
        run(command, folder)


@pytest.fixture
def study(data, tmp_path):
    for name in HOSPITALS:
        shutil.copyfile(data(f"heart-{name}.csv"), tmp_path / f"{name}.csv")
    return tmp_path


def test_the_readmes_first_example_runs_as_pasted_after_make_demo(tmp_path):
    install, example, *_ = blocks("README.md", "sh")
    assert install.startswith("make demo")
    # What `make demo` leaves behind.
    [out] = (option.default for option in demo.params if option.name == "out")
    write_tables(tmp_path / out / "data")
    (tmp_path / ".venv/bin").mkdir(parents=True)
    (tmp_path / ".venv/bin/activate").write_text(f'PATH="{sysconfig.get_path("scripts")}"')

    run([shutil.which("bash"), "-ec", f"PATH=\n{example}"], tmp_path)
    assert (tmp_path / "result/report.html").is_file()
    predicted = pd.read_csv(tmp_path / "predictions.csv")["prediction"]
    assert (predicted == pd.read_csv(tmp_path / out / "data/east.csv")["diagnosis"]).mean() > 0.9


@pytest.mark.parametrize(
    "page", [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")], ids=lambda p: p.name
)
def test_every_link_leads_to_a_file_and_heading(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_python_page_runs(study):
    run_python("docs/python.md", study)
    run_commands("docs/python.md", study)


def test_the_plan_of_the_studies_page_runs(study):
    (study / "plan.toml").write_text(blocks("docs/studies.md", "toml")[0])
    run(f"{commands('docs/studies.md')[0]} --in-process", study)
    assert (study / "study/external/validation.json").is_file()


def test_the_tutorial_runs_and_leaves_the_files_that_it_names(study):
    run_commands("docs/tutorial.md", study)
    # Learned at three hospitals, and validated at the fourth by processes with mutual TLS.
    checked = json.loads((study / "check/metrics.json").read_text())
    assert (list(checked["sites"]), checked["rows_shared"]) == (["va"], 0)
    overall = json.loads((study / "check/validation.json").read_text())["overall"]
    assert (overall["rows"], overall["auc"]["low"] > 0.5) == (200, True)
    reports = [f"{name}/report.html" for name in ("study", "result", "check", "debate")]
    for name in (*reports, "check/figure-roc.svg", "model.sql", "model.pmml"):
        assert (study / name).stat().st_size > 1000
    assert len(pd.read_csv(study / "predictions.csv")) == 200


def test_the_tutorials_script_turns_the_uci_files_into_the_studys(data, tmp_path):
    expected = {name: pd.read_csv(data(f"heart-{name}.csv")) for name in HOSPITALS}
    for name, table in expected.items():
        coded = table.fillna({"chol": 0})
        for column, words in CODES.items():
            coded[column] = table[column].map(words.index, na_action="ignore")
        coded.to_csv(tmp_path / f"processed.{name}.data", header=False, index=False, na_rep="?")
    run_python("docs/tutorial.md", tmp_path)
    for name, table in expected.items():
        pd.testing.assert_frame_equal(pd.read_csv(tmp_path / f"{name}.csv"), table)
