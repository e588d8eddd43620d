"""`--dry-run` asks the sites, and ends as the run would."""

import json
from contextlib import closing

import pytest

from arguendo.launch.local import local_agent
from arguendo_agent.disclosure.ledger import Ledger
from arguendo_agent.disclosure.policy import Policy
from arguendo_agent.session import Session
from arguendo_core.errors import StateLostError
from arguendo_core.messages.dry_run import DryRun
from arguendo_core.messages.session import Open
from arguendo_core.reading import Faults, read
from arguendo_core.settings.spec import COORDINATOR, RunSpec
from arguendo_core.statistics.accounting import epsilon_for, rho_for
from arguendo_core.wire.codec import decode, encode
from support.cli import invoke
from support.deployment import eventually
from support.threads import Threads

ROWS = "".join(f"{n % 20},{n % 7},{n % 20 > 9}\n" for n in range(80))
SITES = {
    "north": ("age,dose,class", {"max_epsilon": 4}),
    "south": ("age,dose,class", {"max_epsilon": 4, "allow_exact": True}),
    "other": ("years,dose,class", {"allow_exact": True}),
    "gone": ("age,dose,class", {}),
}
BOTH = ["--sites", "north,south"]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    with Threads(folder := tmp_path_factory.mktemp("dry")) as study:
        study.start_coordinator()
        for site, (header, policy) in SITES.items():
            (folder / f"{site}.csv").write_text(f"{header}\n{ROWS}")
            study.start_agent(site, folder / f"{site}.csv", policy=policy)
        study.agents["gone"].stop()
        eventually(lambda: not study.sites()["gone"].connected)
        learn = ["run", folder / "north.csv", "--target", "class", "--in-process"]
        assert invoke(*learn, "--out", folder / "model").exit_code == 0
        yield study


def operate(study, command, *more):
    words = [study.folder / "model" if word == "MODEL" else word for word in command.split()]
    return invoke(*words, *more, *study.operator)


def row_of(site, done):
    return next(line.split() for line in done.stdout.splitlines() if line.startswith(site))


@pytest.mark.parametrize(
    "command",
    [
        "submit --target class",
        "submit --target class --formula rcs(age,3)*dose",
        "describe --target class",
        "validate MODEL",
        "refit MODEL",
    ],
)
def test_a_dry_run_starts_spends_and_reserves_nothing(study, command):
    with closing(Ledger(study.folder / "north-state")) as ledger:
        before = ledger.rho_left(1), study.control.runs()
        done = operate(study, command, *BOTH, "--dry-run")
        assert done.exit_code == 0, done.stderr
        assert row_of("north", done)[1:4] == ["take", "part", "4"]
        assert (ledger.rho_left(1), study.control.runs()) == before
        assert ledger.entries()[-1].kind == "Quote"


def test_a_dry_run_says_what_each_site_has_left(study, tmp_path):
    command = "submit --target class --max-rules 1 --sites other --epsilon 6"
    after = epsilon_for(rho_for(10, 1e-6) - rho_for(6, 1e-6), 1e-6)
    cost, room, left = map(float, row_of("other", operate(study, command, "--dry-run"))[3:6])
    assert (cost, room, left) == (6, 10, pytest.approx(after, abs=0.01))
    assert operate(study, command, "--out", tmp_path).exit_code == 0
    ledger = json.loads(invoke("ledger", "--state", study.folder / "other-state", "--json").stdout)
    now = epsilon_for(rho_for(10, 1e-6) - ledger["budget"]["rho_spent"], 1e-6)
    room = float(row_of("other", operate(study, command, "--dry-run"))[4])
    assert room == pytest.approx(now, abs=0.01)


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("submit --target nope --epsilon 9 --sites north,south", "policy.max_epsilon allows 4"),
        ("submit --target nope --sites north,south", "site north: it has no column 'nope'"),
        ("submit --target class --person who --sites south", "site south: it has no column 'who'"),
        ("submit --target class --formula log(dos) --sites south", "Did you mean 'dose'"),
        ("submit --target class --formula age --weights w --sites south", "no column 'w'"),
        ("describe --target class --exact --sites north,south", "policy.allow_exact is false"),
        ("submit --target class --exact --sites other,south", "'years'"),
        ("validate MODEL --exact --sites other", "site other offers no column 'age'"),
        ("validate MODEL --exact --subgroups sex --sites south", "offers no column 'sex'"),
    ],
)
def test_a_dry_run_is_refused_as_the_run_is(study, tmp_path, command, words):
    for more in (["--dry-run"], ["--out", tmp_path]):
        done = operate(study, command, *more)
        assert (done.exit_code, words in done.stderr) == (2, True), done.stderr


def test_a_dry_run_gives_every_sites_every_reason(study):
    done = operate(study, "submit --target nope --epsilon 9", *BOTH, "--dry-run")
    assert (done.stderr.count("max_epsilon"), done.stderr.count("no column 'nope'")) == (2, 2)
    assert row_of("south", done)[1:4] == ["refuse", "9", "10"]


@pytest.mark.parametrize("flags", ["", "--exact"])
def test_a_ragged_row_cannot_refuse_a_dry_run(study, flags):
    table = study.folder / "south.csv"
    whole = table.read_text()
    table.write_text(f'{whole}1,2,3,4\n5,"6\n')
    try:
        done = operate(study, f"submit --target class --sites south --dry-run {flags}")
    finally:
        table.write_text(whole)
    assert done.exit_code == 0, done.stderr


def test_a_site_that_is_away_fails_a_dry_run_unless_a_quorum_can_do_without_it(study):
    command = "submit --target class --exact --sites gone,south --dry-run"
    done = operate(study, command)
    assert (done.exit_code, "site gone: it is not connected" in done.stderr) == (1, True)
    done = operate(study, command, "--quorum", 1)
    assert (done.exit_code, row_of("gone", done)[1:]) == (0, ["be", "left", "out"])


def test_a_dry_run_needs_a_deployment_and_a_real_job_its_folder(study):
    done = invoke("describe", study.folder / "north.csv", "--target", "class", "--dry-run")
    assert (done.exit_code, "--dry-run goes with --config" in done.stderr) == (2, True)
    done = operate(study, "describe --target class")
    assert (done.exit_code, "--out" in done.stderr) == (2, True)


SPEC = RunSpec(target="class", sites=("north",), epsilon=1)


def asked(path, content, policy=Policy()):  # noqa: B008 - it is frozen
    path.write_text(content)
    session = Session(local_agent("north", read(path, faults=Faults(by_row=True)), policy), "dry")
    return session, decode(session.handle(0, encode(DryRun(SPEC)).packet)[COORDINATOR])


@pytest.mark.parametrize(
    ("name", "table", "row"),
    [
        ("t.csv", f"age,dose,class\n{ROWS}", "old,,a rare disease\n"),
        ("t.jsonl", '{"age": 1, "class": "a"}\n', '{"Ann Lee": 1, "class": "b"}\n'),
    ],
    ids=["csv", "jsonl"],
)
def test_one_more_row_changes_nothing_in_the_answer(tmp_path, name, table, row):
    assert asked(tmp_path / name, table)[1] == asked(tmp_path / name, table + row)[1]


def test_a_site_whose_policy_forbids_the_run_keeps_its_header(tmp_path):
    table = f"age,dose,class\n{ROWS}"
    assert asked(tmp_path / "t.csv", table)[1].columns == ("age", "dose")
    assert asked(tmp_path / "t.csv", table, Policy(targets=["age"]))[1].columns == ()


def test_no_step_follows_a_dry_run(tmp_path):
    session, _ = asked(tmp_path / "t.csv", f"age,dose,class\n{ROWS}")
    with pytest.raises(StateLostError):
        session.handle(1, encode(Open(SPEC)).packet)
