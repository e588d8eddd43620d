"""The coordinator's store when its disk is full, its file damaged or its records of another age."""

import json
import sqlite3
import threading
from contextlib import ExitStack, closing
from datetime import timedelta
from types import SimpleNamespace

import pytest

from arguendo_coordinator.service import attempts
from arguendo_coordinator.service.config import CoordinatorConfig
from arguendo_coordinator.service.connections import Connection, Connections
from arguendo_coordinator.service.scheduler import Runs
from arguendo_coordinator.service.store import FILE_NAME, Run, Store, StoreError
from arguendo_core.errors import InputError
from arguendo_core.net.protocol import PROTOCOL
from arguendo_core.settings.spec import RunSpec
from arguendo_core.wire.v1.transport_pb2 import Hello
from support.deployment import eventually
from support.state import full_disks, spoil_page_with

SPEC = RunSpec(target="class", sites=("north",), strategy="radi")


@pytest.fixture
def start(tmp_path):
    """Each call is a start of the coordinator, with no thread for the runs that it would resume."""
    with ExitStack() as stack:

        def started():
            store, agents = stack.enter_context(closing(Store(tmp_path))), Connections()
            runs = Runs(CoordinatorConfig(state=tmp_path), store, agents)
            stack.callback(runs.stop)
            return runs, store, agents

        yield started


@pytest.fixture
def full():
    with full_disks() as folders:
        yield folders


@pytest.mark.parametrize("room_at_restart", [True, False])
def test_a_run_cancelled_on_a_full_disk_stays_cancelled(start, full, tmp_path, room_at_restart):
    start()[1].save(Run(id="first", spec=SPEC, protocol=PROTOCOL))
    runs, _, _ = start()
    full.add(tmp_path)
    assert runs.cancel("first").state == "cancelled"
    if room_at_restart:
        full.clear()
    runs, store, _ = start()
    assert (runs.active_for("north"), runs.get("first").state) == ([], "cancelled")
    full.clear()
    assert runs.trouble() == ""
    assert (store.get("first").state, store.marked_end("first")) == ("cancelled", None)


def test_an_end_that_leaves_no_trace_on_the_disk_is_not_reported(
    start, full, tmp_path, monkeypatch
):
    def read_only(_):
        raise StoreError("Read-only file system")

    start()[1].save(Run(id="first", spec=SPEC, protocol=PROTOCOL))
    runs, store, _ = start()
    full.add(tmp_path)
    monkeypatch.setattr(store, "mark_ended", read_only)
    with pytest.raises(StoreError, match=r"may start again .* disk is full"):
        runs.cancel("first", "ada")
    assert (runs.find("first").state, runs.active_for("north")) == ("running", [])
    full.clear()
    assert (runs.get("first").state, store.get("first").cancelled_by) == ("cancelled", "ada")


def test_a_run_whose_results_cannot_be_stored_fails_for_good_and_frees_its_sites(
    start, full, tmp_path, monkeypatch
):
    def execute(*_):
        full.add(tmp_path)
        return SimpleNamespace(files=dict)

    runs, _, agents = start()
    agents.connect(north := Connection(Hello(site="north")))
    monkeypatch.setattr(attempts, "execute", execute)
    runs.submit("first", SPEC)
    run = runs.get("first", wait=60)
    assert (run.state, "disk is full" in run.detail) == ("failed", True)
    assert north.outbox.get_nowait()[0].leave.run == "first"
    with pytest.raises(StoreError, match="disk is full"):
        runs.submit("second", SPEC)
    assert start()[0].active_for("north") == []


def test_a_record_of_a_newer_release_is_not_resumed_pruned_or_overwritten(start, tmp_path):
    record = json.dumps({"id": "newer", "spec": SPEC.model_dump() | {"from_the_future": 1}})
    start()
    with closing(sqlite3.connect(tmp_path / FILE_NAME)) as db, db:
        db.execute("INSERT INTO runs VALUES ('newer', 'running', ?)", (record,))
    runs, _, _ = start()
    assert (runs.active_for("north"), runs.prune(timedelta(0))) == ([], [])
    with pytest.raises(InputError, match="already a run"):
        runs.submit("newer", SPEC)


def test_a_store_too_damaged_to_take_a_run_is_unwell(start, tmp_path):
    start()[1].save(Run(id="first", spec=SPEC, state="done"))
    spoil_page_with(tmp_path / FILE_NAME, b'"id":"first"')
    assert "is damaged" in start()[0].trouble()


def test_a_run_that_finishes_as_the_coordinator_stops_is_left_to_resume(start, monkeypatch):
    def execute(*_):
        threads.append(threading.current_thread())
        runs.stop()
        store.close()
        return SimpleNamespace(files=dict)

    (runs, store, _), threads = start(), []
    monkeypatch.setattr(attempts, "execute", execute)
    runs.submit("first", SPEC)
    eventually(lambda: threads)[0].join()
    assert start()[0].active_for("north") == ["first"]


def test_a_store_that_is_no_database_is_named_and_left_alone(tmp_path):
    (tmp_path / FILE_NAME).write_text(text := "id,age\n" * 99)
    with pytest.raises(InputError, match=r"runs\.sqlite is damaged .* Restore a backup"):
        Store(tmp_path)
    assert (tmp_path / FILE_NAME).read_text() == text
