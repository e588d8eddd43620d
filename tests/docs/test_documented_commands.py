"""The commands and Python examples of the README and the docs, run in order as a reader would."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import sysconfig
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from sklearn.metrics import roc_auc_score

from arguendo.cli.demo import demo
from arguendo.launch.demo import write_tables
from support.deployment import eventually

ROOT = Path(__file__).parents[2]
PATH = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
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
    done = subprocess.run(
        command,
        shell=isinstance(command, str),
        cwd=folder,
        env=os.environ | {"PATH": PATH},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=400,
    )
    # In a pipe, the exit status is that of the last command.
    failed = done.returncode or re.search("^(Error|Traceback)", done.stderr, re.M)
    assert not failed, f"{command}\n{done.stderr}"
    return done.stdout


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


@contextmanager
def terminal(folder):
    """A shell to type into, which writes to terminal.log. What it starts ends with it."""
    with (
        (folder / "terminal.log").open("w") as log,
        subprocess.Popen(
            ["bash", "-e"],
            cwd=folder,
            env=os.environ | {"PATH": PATH},
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            text=True,
            bufsize=1,
            start_new_session=True,
        ) as shell,
    ):
        try:
            yield shell
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)


def follow_the_tutorial(folder):
    """Returns what its first terminal showed."""
    page = "docs/tutorial.md"
    for name, settings in zip(("schema", "plan"), blocks(page, "toml"), strict=True):
        (folder / f"{name}.toml").write_text(settings)
    dummy, rehearse, start, propose, approve, stop, use = blocks(page, "console", "sh")
    with socket.create_server(("127.0.0.1", 0)) as free:
        start = start.replace(":7300", f":{free.getsockname()[1]}")
    shown = folder / "terminal.log"

    def wait_for(words, log):
        eventually(lambda: shell.poll() is not None or (log.exists() and words in log.read_text()))
        assert shell.poll() is None, shown.read_text()

    run(["bash", "-ec", dummy + rehearse], folder)
    with terminal(folder) as shell:
        shell.stdin.write(start)
        for site in HOSPITALS:
            wait_for('"connected"', folder / f"{site}.log")
        shell.stdin.write(propose)
        wait_for("waiting for approval", shown)
        for site in HOSPITALS:
            wait_for("plan awaits approval", folder / f"{site}.log")
        # Each command has an input of its own, since the first would read all four answers.
        answering = 'arguendo() { echo y | command arguendo "$@"; }\n'
        run(["bash", "-ec", answering + approve], folder)
        shell.communicate(f"{stop}wait\n", timeout=400)
        assert shell.returncode == 0, shown.read_text()
    return shown.read_text() + run(["bash", "-ec", use], folder)


def test_the_tutorial_runs_and_its_figures_are_those_of_the_pooled_rows(study):
    shown = follow_the_tutorial(study)
    [summary] = blocks("docs/tutorial.md", "text")
    assert " ".join(summary.split()) in " ".join(shown.split())  # lines wrap to the terminal
    reports = {out: (study / out / "report.html").read_text() for out in ("rehearsal", "study")}
    assert [out for out, page in reports.items() if "dummy rows" in page] == ["rehearsal"]
    assert "approved beforehand at every site" in reports["study"]
    assert json.loads((study / "noisy/main/metrics.json").read_text())["privacy"]["epsilon"] < 4

    read = pd.concat(pd.read_csv(study / f"{site}.csv").assign(site=site) for site in HOSPITALS)
    older = read.query("age >= 40")
    rows = older.dropna(subset="thalach").eval("effort = 100 * thalach / (220 - age)")
    rows["ill"] = (rows["class"] == "disease").astype(int)
    formula = "ill ~ age + sex + exang + oldpeak + effort"
    fit = smf.logit(formula, rows.query("site != 'va'")).fit(disp=0)
    odds, low, high = np.exp([fit.params["sex[T.male]"], *fit.conf_int().loc["sex[T.male]"]])
    va = rows.query("site == 'va'").dropna(subset=["exang", "oldpeak"]).reset_index()
    va["score"] = fit.predict(va, which="linear")
    auc = roc_auc_score(va["ill"], va["score"])
    slope = smf.logit("ill ~ score", va).fit(disp=0).params["score"]
    swiss = rows.query("site == 'switzerland'")["ill"]
    # The tutorial's words, and the figures in them, which the report must have too.
    quoted = {
        "Described {} rows": [len(rows)],
        "from {} rows": [int(fit.nobs)],
        "Of {} patients, {} were under 40, and {} more": [
            len(read),
            len(read) - len(older),
            len(older) - len(rows),
        ],
        "{} of {} have the disease": [swiss.sum(), len(swiss)],
        "odds ratio of {} ({} to {})": [f"{odds:.2f}", f"{low:.2f}", f"{high:.2f}"],
        "the AUC is {}": [f"{auc:.3f}"],
        "calibration slope is {}": [f"{slope:.2f}"],
    }
    tutorial = " ".join((ROOT / "docs/tutorial.md").read_text("utf-8").split())
    reported = re.findall(r"\d+(?:\.\d+)?", re.sub(r"<[^>]*>", " ", reports["study"]))
    for words, figures in quoted.items():
        assert words.format(*figures) in tutorial
        assert set(map(str, figures)) <= set(reported)
    risks = pd.read_csv(study / "predictions.csv")["probability_disease"][va["index"]]
    assert risks.to_numpy() == pytest.approx(fit.predict(va).to_numpy(), abs=1e-4)
    assert f" is {va['effort'][1]:.6g} " in shown  # in the reasons for the second row
    assert "thalach" in (study / "model.sql").read_text()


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
