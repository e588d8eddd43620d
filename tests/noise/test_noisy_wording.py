"""What a run under noise says of itself."""

import json

import pandas as pd

from support.cli import invoke

CODEBOOK = """
[columns]
who = { type = "number" }
x = { type = "number", range = [1, 4] }
y = { categories = ["no", "yes"] }
"""


def said(folder, command, *flags, rows=400):
    """The summary and the page, each as one line."""
    table = pd.DataFrame({"who": range(rows), "x": [1, 2, 3, 4] * (rows // 4), "y": "no"})
    table.assign(y=table.y.where(table.x < 3, "yes")).to_csv(file := folder / "a.csv", index=False)
    (schema := folder / "study.toml").write_text(CODEBOOK)
    flags = ("--target", "y", "--schema", schema, "--in-process", "--out", folder, *flags)
    done = invoke(command, file, *flags)
    assert done.exit_code == 0, done.stderr
    page = (folder / "report.html").read_text("utf-8")
    return " ".join(done.stdout.split()), " ".join(page.split())


def test_a_description_gives_one_number_of_people(tmp_path):
    summary, page = said(tmp_path, "describe", "--epsilon", 1, "--person", "who")
    people = json.loads((tmp_path / "description.json").read_text())["flow"]["used"]
    assert f"Described {people} people" in summary
    assert f"About {people} people" in page
    assert "are counts of people" in page


def test_drowned_scores_are_put_down_to_the_noise_and_fill_no_table(tmp_path):
    summary, page = said(tmp_path, "run", "--epsilon", 0.05, "--holdout", 0.1, rows=40)
    assert "No score stands out from its noise" in page
    for stale in ("site reported a score", "Sensitivity", "Alone"):
        assert stale not in summary + page


def test_a_strategy_that_cannot_add_noise_names_exact_sums(tmp_path):
    (file := tmp_path / "a.csv").write_text("x,y\n1,no\n")
    flags = "--target", "y", "--strategy", "merge", "--epsilon", 4, "--out", tmp_path
    assert "or --exact" in invoke("run", file, *flags).stderr
