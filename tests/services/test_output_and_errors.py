"""Other people's files in an output folder, and faults of the machine."""

import subprocess

import pytest

import arguendo
from arguendo import cli
from arguendo.results import output
from arguendo_agent.disclosure.refusals import refusal_for
from arguendo_core.errors import InputError
from support.cli import COMMAND, invoke

QUICK = ["--target", "class", "--in-process", "--strategy"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("model.json", '{"format": "layers-model"}'),
        ("model.json", "[" * 9999),
        ("metrics.json", "[0.9]"),
        ("report.html", "<title>My report on Arguendo</title>"),
    ],
    ids=range(4),
)
def test_an_unrelated_file_is_kept_and_named_before_the_run(files, tmp_path, name, content):
    (out := tmp_path / "out").mkdir()
    (out / name).write_text(content)
    done = invoke("run", files["north"], "unread.csv", *QUICK, "union", "--out", out)
    assert (done.exit_code, f"{name} was not written by Arguendo" in done.stderr) == (2, True)
    assert [path.read_text() for path in out.iterdir()] == [content]


def test_our_own_results_are_replaced_and_a_file_in_the_way_loses_neither_side(files, tmp_path):
    def run(strategy):
        return invoke("run", files["north"], *QUICK, strategy, "--out", out)

    out = tmp_path / "out"
    assert run("radi").exit_code == run("union").exit_code == 0
    assert not (out / "debate.json").exists()
    (out / "debate.json").write_text("mine")
    assert run("union").exit_code == 0
    assert "The results are in" in run("radi").stderr
    assert (out / "debate.json").read_text() == "mine"
    names = {path.stem for path in out.glob("results-*/*")}
    assert names == {"model", "metrics", "debate", "validation", "report", "table-rules"}


def test_a_table_with_no_document_of_ours_beside_it_is_kept(tmp_path):
    (tmp_path / "results.csv").write_text("mine")
    with pytest.raises(InputError, match=r"results\.csv was not written by Arguendo"):
        output.replace(tmp_path, {"results.csv": b"ours"})
    assert (tmp_path / "results.csv").read_text() == "mine"


@pytest.mark.parametrize(("redirect", "cause"), [(">/dev/full", "No space"), (">&-", "Bad file")])
def test_a_result_that_cannot_be_written_is_one_message(redirect, cause):
    shell = ["sh", "-c", f'"$@" {redirect}', "sh", *COMMAND, "--version"]
    done = subprocess.run(shell, capture_output=True, text=True)
    (message,) = done.stderr.splitlines()
    assert (done.returncode, cause in message) == (1, True)


@pytest.mark.parametrize(
    "command",
    [
        "run loop --target class --in-process --out out",
        "run north.csv --target class --out loop",
        "run north.csv --target class --schema loop --out out",
        "generalize loop north.csv --target class --in-process --out out",
        "show loop",
        "schema loop",
        "ledger --state loop",
        "agent --config loop",
        "agent --name north --data north.csv --state loop --insecure-plaintext",
        "coordinator --state loop",
    ],
)
def test_a_symlink_loop_is_one_message(files, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("arguendo_core.host.logs.log_as_json", lambda: None)
    (tmp_path / "loop").symlink_to("loop")
    done = invoke(*command.split())
    (message,) = done.stderr.splitlines()
    assert (done.exit_code, "loop" in message) == (2, True)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a = " + "[" * 5000 + "]" * 5000, "nested more than 32 deep"),
        ("[" + ".".join("a" * 2000) + "]", "nested more than 32 deep"),
        ('data = { path = "a\\u0000b" }', "data.path holds a NUL"),
    ],
    ids=["arrays", "tables", "nul"],
)
def test_an_outlandish_config_is_one_message(tmp_path, content, message):
    (tmp_path / "site.toml").write_text(content)
    done = invoke("preflight", "--config", tmp_path / "site.toml")
    assert (done.exit_code, message in done.stderr) == (2, True)


def test_a_nul_in_a_path_from_python_is_named(files):
    with pytest.raises(InputError, match="NUL"):
        arguendo.Model.load("a\0b")
    with pytest.raises(InputError, match="NUL"):
        arguendo.learn(["a\0b"], target="class")


def test_running_out_of_memory_is_one_message(monkeypatch, capsys):
    def hungry():
        raise MemoryError

    monkeypatch.setattr(cli, "cli", hungry)
    monkeypatch.setattr("sys.stdout", None)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr("logging.basicConfig", lambda **_: None)
    with pytest.raises(SystemExit, match="1"):
        cli.main()
    assert "ran out of memory" in capsys.readouterr().err
    assert "ran out of memory" in refusal_for(MemoryError()).text
