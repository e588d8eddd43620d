"""The chain, copies, losses, and the ledgers of version 1."""

import hmac
import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, nullcontext
from types import SimpleNamespace

import pytest

from arguendo_agent.disclosure.ledger import FILE_NAME, Entry, Ledger
from arguendo_core.errors import LedgerError, PolicyError
from arguendo_core.host import database
from support.cli import invoke
from support.deployment import toml
from support.state import full_disks, rewrite, spoil_page_with, version_1


def send(ledger, step, *rows, budget=None, run="run"):
    entry = Entry(run, step, "south", "Verdict", f"sha-{step}", 50, 0, rows, [], rho=0.125)
    return ledger.append([entry], "table", budget)


def read(state, *flags):
    return invoke("ledger", "--state", state, *flags)


def rows_in(state):
    return json.loads(read(state, "--json").stdout)["budget"]["spent"]


@pytest.fixture
def site(tmp_path):
    """An open ledger that has sent three rows, and a copy of its folder from after the first."""
    state, keys, earlier = tmp_path / "state", tmp_path / "keys", tmp_path / "earlier"
    keys.mkdir()
    tls = dict.fromkeys(("ca", "cert", "key"), "keys/unread.pem")
    config = tmp_path / "site.toml"
    config.write_text(toml({"name": "n", "data": {"path": "t"}, "state": "state", "tls": tls}))
    with closing(Ledger(state, keys)) as ledger:
        ledger.begin("run", ["north", "south"], "radi", "table")
        send(ledger, 1, 7)
        shutil.copytree(state, earlier)
        send(ledger, 2, 8, 9)
        yield SimpleNamespace(
            ledger=ledger,
            state=state,
            keys=keys,
            earlier=earlier,
            file=state / FILE_NAME,
            command=lambda *flags: invoke("ledger", "--config", config, *flags),
        )


def test_commits_are_synced_to_the_drive_and_use_no_shared_memory(tmp_path, monkeypatch):
    opened, connect = [], database.connect
    monkeypatch.setattr(database, "connect", lambda *a: opened.append(connect(*a)) or opened[-1])
    with closing(Ledger(tmp_path)) as ledger:
        send(ledger, 1, 7)
        db, names = opened[-1], ("synchronous", "fullfsync", "journal_mode")
        assert [db.execute(f"PRAGMA {name}").fetchone()[0] for name in names] == [2, 1, "persist"]


def test_a_plain_copy_of_a_running_agents_ledger_is_whole_and_reading_writes_nothing(
    site, tmp_path
):
    (copy := tmp_path / "copy #1?").mkdir()
    shutil.copy(site.file, copy)
    before = copy.stat().st_mtime_ns, (copy / FILE_NAME).read_bytes()
    assert rows_in(copy) == 3
    assert read(copy, "--verify").stdout.split()[-1] == site.ledger.head()
    assert (copy.stat().st_mtime_ns, (copy / FILE_NAME).read_bytes()) == before


def test_a_copy_made_in_the_middle_of_a_commit_is_whole_or_says_that_it_is_not(site, tmp_path):
    old, new = (site.earlier / FILE_NAME).read_bytes(), site.file.read_bytes()
    (copy := tmp_path / "copy").mkdir()
    outcomes = set()
    for cut in range(0, len(new) + 1, 4096):
        for mixed in (new[:cut] + old[cut:], old[:cut] + new[cut:]):
            (copy / FILE_NAME).write_bytes(mixed)
            done = read(copy, "--json")
            assert done.exit_code == 0 or "is damaged" in done.stderr
            outcomes.add(None if done.exit_code else json.loads(done.stdout)["budget"]["spent"])
    assert outcomes == {1, 3, None}


def test_a_commit_that_a_kill_cut_short_is_undone(site):
    site.ledger.close()
    dying = (
        "import os, sqlite3, sys; db = sqlite3.connect(sys.argv[1]);"
        "db.execute('PRAGMA cache_size=1');"
        "db.executemany('INSERT INTO charges VALUES (1, ?, 1)', zip(range(9999))); os._exit(9)"
    )
    size = site.file.stat().st_size
    subprocess.run([sys.executable, "-c", dying, site.file])
    assert site.file.stat().st_size > size
    assert rows_in(site.state) == site.ledger.spent() == 3


@pytest.mark.parametrize(
    "changes",
    [
        ["UPDATE entries SET rows = '[8]' WHERE id = 2"],
        ["UPDATE entries SET rho = 0"],
        ["UPDATE runs SET data = 'other'"],
        ["DELETE FROM charges WHERE row = 9"],
        ["DELETE FROM entries WHERE id = 2"],
        ["DELETE FROM entries WHERE id = 1", "DELETE FROM chain WHERE position = 3"],
        ["DELETE FROM chain WHERE position = 4"],
        ["DELETE FROM chain"],
        ["DELETE FROM events"],
        ["INSERT INTO events VALUES (2, '', 'loss accepted', '', '', -3, -1)"],
        ["DROP TABLE charges"],
    ],
)
def test_any_change_to_a_record_is_found_and_stops_the_site(site, changes):
    rewrite(site.file, *changes)
    done = site.command("--verify")
    assert (done.exit_code, done.stdout) == (2, "")
    assert "is damaged" in done.stderr
    with pytest.raises(LedgerError, match="is damaged"):
        send(site.ledger, 3, 1)


def test_the_first_link_can_be_checked_as_the_manual_says(site):
    with closing(sqlite3.connect(site.file)) as db:
        record = db.execute("SELECT * FROM events").fetchone()
        (link,) = db.execute("SELECT hash FROM chain").fetchone()
    content = json.dumps(["", "events", record]).encode()
    assert hmac.new(record[3].encode(), content, "sha256").hexdigest() == link


def test_an_auditors_head_shows_a_ledger_that_was_put_back_with_all_its_anchors(site):
    head, first = (read(f, "--verify").stdout.split()[-1] for f in (site.state, site.earlier))
    assert read(site.state, "--extends", first).exit_code == 0
    with closing(Ledger(site.earlier)) as forked:
        send(forked, 2, 1)
    assert "does not pass through" in read(site.earlier, "--extends", head).stderr
    assert "is no head" in read(site.state, "--extends", "yesterday").stderr


def put_back_folder(site):
    shutil.rmtree(site.state)
    shutil.copytree(site.earlier, site.state)


LOSSES = {
    "folder deleted": ("missing", lambda site: shutil.rmtree(site.state)),
    "file deleted": ("missing", lambda site: site.file.unlink()),
    "zero bytes": ("empty", lambda site: site.file.write_bytes(b"")),
    "cut short": ("damaged", lambda site: os.truncate(site.file, 20_000)),
    "no database": ("damaged", lambda site: site.file.write_text("id,age\n" * 99)),
    "bad page": ("damaged", lambda site: spoil_page_with(site.file, b"sha-2")),
    "older file": ("older than", lambda site: shutil.copy(site.earlier / FILE_NAME, site.state)),
    "older folder": ("older than", put_back_folder),
}


@pytest.mark.parametrize("running", [True, False])
@pytest.mark.parametrize("loss", LOSSES)
def test_after_a_loss_nothing_leaves_until_the_owner_says_so_and_no_budget_returns(
    site, loss, running
):
    problem, lose = LOSSES[loss]
    if not running:
        site.ledger.close()
    lose(site)
    with closing(Ledger(site.state, site.keys)) as restarted:
        ledger = site.ledger if running else restarted
        with pytest.raises(LedgerError, match=f"is {problem}") as stop:
            send(ledger, 3, 1)
        assert str(site.state) not in stop.value.public
        assert f"is {problem}" in site.command().stderr

        assert "still counts" in site.command("--accept-loss", "the disk failed").stdout
        assert (ledger.spent(), ledger.rho_spent()) == (3, 0.25)
        assert ledger.begin("next", ["north"], "radi", "table").spent == 3
        send(ledger, 0, 1, budget=4, run="next")
        with pytest.raises(PolicyError):
            send(ledger, 1, 2, budget=4, run="next")
    assert "the owner accepted that: the disk failed" in site.command().stdout
    assert len(list(site.state.glob("damaged-*.sqlite"))) == (problem in ("damaged", "empty"))


def test_a_running_agent_is_the_anchor_of_a_folder_that_is_deleted_under_it(tmp_path):
    with closing(Ledger(tmp_path / "state")) as ledger:
        send(ledger, 1, 7)
        shutil.rmtree(tmp_path / "state")
        with pytest.raises(LedgerError, match="is missing"):
            ledger.check()
    with closing(Ledger(tmp_path / "state")) as ledger, pytest.raises(LedgerError):
        ledger.check()


def test_the_coordinators_word_stops_a_new_ledger_until_the_old_one_is_back(site, tmp_path):
    head, state = site.ledger.head(), tmp_path / "new"
    with closing(Ledger(state)) as ledger:
        for harmless in ("", "nonsense", "9" * 40 + head):
            ledger.hear(harmless)
        ledger.check()
        ledger.hear(head)
    assert "the coordinator knows of one with 4 records" in read(state).stderr
    with closing(Ledger(state)) as ledger:
        with pytest.raises(LedgerError, match="lost or replaced"):
            send(ledger, 3, 1)
        shutil.copy(site.file, state)
        assert send(ledger, 2, 8, 9) == [False]


@pytest.mark.parametrize("restart", [True, False])
@pytest.mark.parametrize("order", [1, -1])
def test_a_coordinator_that_is_restored_too_does_not_lift_the_stop(site, restart, order):
    with closing(Ledger(site.earlier)) as ledger:
        first, second = [site.ledger.head(), ledger.head()][::order]
        ledger.hear(first)
        with closing(Ledger(site.earlier)) if restart else nullcontext(ledger) as later:
            later.hear(second)
            with pytest.raises(LedgerError, match="the coordinator knows of one with 4 records"):
                send(later, 2, 1)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("restored", ["backup", "state"])
def test_a_head_from_before_an_accepted_loss_does_not_hide_a_later_one(
    site, tmp_path, order, restored
):
    heads = [site.ledger.head()]
    with closing(Ledger(tmp_path / "new")) as ledger:
        ledger.hear(heads[0])
        read(tmp_path / "new", "--accept-loss", "a new host")
        read(tmp_path / "new", "--backup", tmp_path / "backup")
        send(ledger, 1, 7)
        heads.append(ledger.head())
    with closing(Ledger(tmp_path / "third")) as ledger:
        for head in heads[::order]:
            ledger.hear(head)
        shutil.copy(tmp_path / restored / FILE_NAME, tmp_path / "third")
        with pytest.raises(LedgerError, match="the coordinator knows of one with 3 records"):
            send(ledger, 5, 1)
        read(tmp_path / "third", "--accept-loss", "restored")
        assert send(ledger, 5, 1) == [True]


def test_what_the_coordinator_knew_at_one_loss_does_not_cloud_the_next(site, tmp_path):
    state = tmp_path / "new"
    with closing(Ledger(state)) as ledger:
        ledger.hear(site.ledger.head())
        assert "not known" in read(state, "--accept-loss", "a new host").stdout
        send(ledger, 1, 7)
    (state / FILE_NAME).write_bytes(b"")
    assert "still counts" in read(state, "--accept-loss", "the disk failed").stdout


def test_one_word_of_the_owner_covers_every_anchor_of_that_loss_and_no_later_loss(site, tmp_path):
    coordinators = site.ledger.head()
    put_back_folder(site)
    site.command("--accept-loss", "restored")
    site.ledger.hear(coordinators)
    shutil.copy(site.file, tmp_path)
    send(site.ledger, 3, 1)
    shutil.copy(tmp_path / FILE_NAME, site.state)
    with pytest.raises(LedgerError, match="older than it was"):
        site.ledger.check()


def test_a_site_that_lost_entries_is_never_said_to_have_sent_nothing(site, tmp_path):
    with closing(Ledger(tmp_path / "new")) as ledger:
        ledger.hear(site.ledger.head())
    assert "is not known" in read(tmp_path / "new", "--accept-loss", "a new host").stdout
    assert "Nothing has left" not in read(tmp_path / "new").stdout


@pytest.mark.parametrize("restored", [True, False])
def test_an_anchor_from_a_backup_is_not_said_to_show_all_that_was_spent(site, tmp_path, restored):
    shutil.copytree(site.keys, tmp_path / "old keys")
    send(site.ledger, 3, 1, 2)
    head = site.ledger.head()
    site.ledger.close()
    shutil.copytree(tmp_path / "old keys", site.keys, dirs_exist_ok=True)
    put_back_folder(site) if restored else shutil.rmtree(site.state)
    with closing(Ledger(site.state, site.keys)) as ledger:
        ledger.hear(head)
    assert "the coordinator knows of one with 5 records" in site.command().stderr
    assert "not all of it" in site.command("--accept-loss", "the host failed").stdout
    assert rows_in(site.state) == 3
    assert "count only what an anchor" in site.command().stdout


def test_a_sound_ledger_has_no_loss_to_accept_and_a_key_may_serve_a_second_folder(site, tmp_path):
    assert "none to accept" in site.command("--accept-loss", "just in case").stderr
    assert "give the reason" in site.command("--accept-loss", " ").stderr
    with closing(Ledger(tmp_path / "second", site.keys)) as ledger:
        assert send(ledger, 1, 7) == [True]


def test_a_backup_is_verified_restores_and_overwrites_nothing(site, tmp_path):
    assert site.ledger.head() in site.command("--backup", tmp_path / "backup").stdout
    assert "already holds" in site.command("--backup", site.earlier).stderr
    assert rows_in(site.earlier) == 1
    shutil.rmtree(site.state)
    shutil.copytree(tmp_path / "backup", site.state)
    assert send(site.ledger, 2, 8, 9) == [False]


def tables(path):
    columns = {
        "runs": "*",
        "charges": "*",
        "entries": "id, time, run, step, recipient, kind, sha256, bytes, rules, rows, exposed",
    }
    with closing(sqlite3.connect(path)) as db:
        return [db.execute(f"SELECT {c} FROM {table}").fetchall() for table, c in columns.items()]


def test_version_1_migrates_whole_from_the_log_of_a_killed_agent_or_not_at_all(tmp_path):
    with closing(version_1(tmp_path / "live", "ledger")):
        state = shutil.copytree(tmp_path / "live", tmp_path / "killed")
    before = json.loads(read(state, "--json").stdout)
    assert (before["budget"]["spent"], before["whole"], before["head"]) == (3, True, None)
    with full_disks() as full:
        full.add(state)
        with closing(Ledger(state)) as ledger, pytest.raises(LedgerError, match="disk is full"):
            ledger.check()
    with closing(Ledger(state)) as ledger:
        balance = ledger.begin("first-run", ["north", "süd"], "radi", "table", "id3 5 True 5")
        repeat = Entry("first-run", 3, "süd", "Verdict", "b2", 80, 0, [7, 9], [])
        assert (balance.spent, ledger.append([repeat], "table", 5)) == (0, [False])
        head = ledger.head()
    assert tables(state / FILE_NAME) == tables(tmp_path / "live" / FILE_NAME)
    assert json.loads(read(state, "--json").stdout) == before | {"head": head}


def test_a_copy_of_version_1_without_its_log_says_so_and_a_backup_is_whole(tmp_path):
    live, copy = tmp_path / "live", tmp_path / "copy"
    copy.mkdir()
    with closing(version_1(live, "ledger")) as db:
        shutil.copy(live / FILE_NAME, copy)
        assert "copied without ledger.sqlite-wal" in read(copy).stderr
        db.execute("PRAGMA wal_checkpoint")
        shutil.copy(live / FILE_NAME, copy)
        assert "may not be whole" in read(copy).stdout
        assert "may not be whole" in read(copy, "--backup", tmp_path / "doubtful").stdout
        assert "may not be whole" not in read(live, "--backup", tmp_path / "backup").stdout
        assert db.execute("PRAGMA user_version").fetchone() == (1,)
    assert tables(tmp_path / "backup" / FILE_NAME) == tables(live / FILE_NAME)
