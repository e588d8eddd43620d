"""The services over their years, on threads of this process and real links."""

import errno
import json
import shutil
import sys
import threading
from contextlib import ExitStack, closing, contextmanager, suppress
from types import SimpleNamespace

import pytest

from arguendo.launch import child
from arguendo_agent.service import mounts
from arguendo_agent.service.config import AgentConfig
from arguendo_agent.service.process import AgentService
from arguendo_coordinator.service.config import CoordinatorConfig
from arguendo_coordinator.service.connections import Connection, Connections
from arguendo_coordinator.service.monitoring import Monitor
from arguendo_coordinator.service.process import CoordinatorService
from arguendo_coordinator.service.store import FILE_NAME, Run, Store
from arguendo_core.errors import InputError, RunError
from arguendo_core.host import state
from arguendo_core.host.interrupt import Interrupted, interrupt, interruptible
from arguendo_core.settings.spec import RunSpec
from arguendo_core.wire.v1.transport_pb2 import Hello
from support.cli import invoke
from support.deployment import EXACT, PLAINTEXT, eventually, toml
from support.state import full_disks, rewrite, spoil_page_with

UNION = ["--target", "class", "--strategy", "union"]


@contextmanager
def serving(service):
    thread = threading.Thread(target=service.serve)
    thread.start()
    try:
        yield service
    finally:
        service.stop()
        thread.join()


@pytest.fixture
def services(tmp_path, files, monkeypatch):
    monkeypatch.setattr("gc.set_threshold", lambda _: None)
    monkeypatch.chdir(tmp_path)  # a socket's path must be short
    hub = {"state": "hub", "listen": "127.0.0.1:0", "health_socket": "hub.sock"} | PLAINTEXT
    site = {"name": "north", "data": {"path": files["north"]}, "state": "north"}
    site |= {"health_socket": "north.sock", "policy": EXACT} | PLAINTEXT

    @contextmanager
    def coordinator(**settings):
        with serving(CoordinatorService(CoordinatorConfig(**hub | settings))) as service:
            site["coordinator"] = service.address
            eventually(lambda: invoke("health", "hub.sock").exit_code == 0)
            yield service

    @contextmanager
    def agent():
        (tmp_path / "north.toml").write_text(toml(site))
        with serving(AgentService(AgentConfig(**site))):
            eventually(lambda: "connected" in operate("sites").stdout)
            yield

    def operate(*arguments):
        return invoke(*arguments, "--coordinator", site["coordinator"], "--insecure-plaintext")

    return SimpleNamespace(coordinator=coordinator, agent=agent, operate=operate)


def complaints(services):
    """What health, preflight and submit say, each of which must fail."""
    done = (
        invoke("health", "north.sock"),
        invoke("preflight", "--config", "north.toml"),
        services.operate("submit", *UNION, "--out", "refused"),
    )
    assert [d.exit_code for d in done] == [1, 2, 1]
    return [d.output for d in done]


def test_a_second_service_on_one_state_folder_refuses_to_start(services):
    with services.coordinator(), services.agent(), ExitStack() as second:
        with pytest.raises(InputError, match="another coordinator is using the state folder hub"):
            second.enter_context(services.coordinator())
        with pytest.raises(InputError, match="another agent is using the state folder north"):
            second.enter_context(services.agent())


def test_the_coordinator_remembers_a_ledger_that_its_site_has_lost(services):
    with services.coordinator(), services.agent():
        assert services.operate("submit", *UNION, "--out", "first").exit_code == 0
    shutil.rmtree("north")
    with services.coordinator(), services.agent():
        for said in complaints(services):
            assert "is lost or replaced" in said
        assert invoke("ledger", "--config", "north.toml", "--accept-loss", "moved").exit_code == 0
        assert invoke("health", "north.sock").stdout == "serving\n"
        assert services.operate("submit", *UNION, "--out", "second").exit_code == 0
    assert len(json.loads(invoke("ledger", "--state", "north", "--json").stdout)["runs"]) == 1


def test_a_damaged_ledger_is_named_by_health_preflight_and_submit(services, tmp_path):
    with services.coordinator(), services.agent():
        spoil_page_with(tmp_path / "north" / "ledger.sqlite", b"started")
        for said in complaints(services):
            assert "is damaged" in said


def test_a_full_disk_is_named_by_health_preflight_and_submit(services, tmp_path, monkeypatch):
    def check_room(folder):
        if folder.absolute() in full:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(state, "check_room", check_room)
    with full_disks() as full, services.coordinator(), services.agent():
        full.add(tmp_path / "north")
        health, preflight, submit = complaints(services)
        assert "No space left" in health
        assert "No space left" in preflight
        assert "site north: it cannot write its ledger (database or disk is full)" in submit
        full.add(tmp_path / "hub")
        assert "No space left" in invoke("health", "hub.sock").stderr
        assert "disk is full" in services.operate("submit", *UNION).stderr
        full.clear()
        assert services.operate("submit", *UNION, "--out", "result").exit_code == 0


def test_unreadable_records_are_named_and_all_the_others_listed_counted_and_pruned(
    services, tmp_path, monkeypatch
):
    spec, names = RunSpec(target="\x1b[2J", sites=("north",)), [f"run-{n:04}" for n in range(30)]
    with closing(Store(tmp_path / "hub")) as store:
        for name in names:
            store.save(Run(id=name, spec=spec, state="done", detail="x" * 2000))
    newer = "json_set(record, '$.spec.from_the_future', 1)"
    rewrite(tmp_path / "hub" / FILE_NAME, f"UPDATE runs SET record = {newer} WHERE id = 'run-0003'")
    with services.coordinator():
        assert services.operate("prune", "--older-than", 1).stdout == "Deleted 0 runs.\n"
    shutil.copytree("hub", "sound")
    spoil_page_with(tmp_path / "hub" / FILE_NAME, b'"id":"run-0020"')
    monitors = []
    monkeypatch.setattr(Monitor, "describe", lambda m: monitors.append(m) or [], raising=False)
    monkeypatch.setattr("arguendo_coordinator.service.control.MAX_LISTED_RUNS", 7)
    with services.coordinator(metrics_listen="127.0.0.1:0"):
        listed = services.operate("status", "--all").stdout
        states = dict(line.split()[:2] for line in listed.splitlines() if line.startswith("run-"))
        assert list(states) == names[::-1]
        assert [n for n in names if states[n] == "unreadable"] == ["run-0003", "run-0020"]
        assert "\x1b" not in listed
        assert len(services.operate("status").stdout.splitlines()) == 1 + 7
        assert "a newer release" in services.operate("status", "run-0003").stderr
        assert "a damaged part" in services.operate("status", "run-0020").stderr
        (runs,) = [m for m in monitors[0].collect() if m.name == "arguendo_runs"]
        counts = {sample.labels["state"]: sample.value for sample in runs.samples}
        assert (counts["done"], counts["unreadable"]) == (28, 2)
    with services.coordinator(state="sound"):
        assert services.operate("prune", "--older-than", 0).stdout == "Deleted 29 runs.\n"


@pytest.mark.parametrize(
    "function",
    [
        "arguendo_agent.service.process.read",
        "arguendo_agent.roles.base.Site.induce",
        "arguendo_agent.roles.inquiries.Inquiries.answer",
        "arguendo_coordinator.strategies.learn",
        "arguendo_coordinator.runs.run.review",
    ],
)
def test_a_step_that_would_never_end_stops_when_its_run_is_cancelled(
    services, monkeypatch, function
):
    def endless(*_, **__):
        threads.append(threading.current_thread())
        while True:
            sum(range(99))

    threads = []
    monkeypatch.setattr(function, endless)
    with services.coordinator(), services.agent():
        run = services.operate("submit", *UNION).stdout.strip()
        eventually(lambda: threads)
        assert "is cancelled" in services.operate("cancel", run).stdout
        eventually(lambda: not threads[0].is_alive())
        assert services.operate("status", run).stdout.splitlines()[1].split()[1] == "cancelled"


def test_an_interruption_never_lands_in_a_shielded_call():
    def work():
        with suppress(Interrupted), interruptible():
            while True:
                sum(range(500))
                with interruptible(False):
                    open_calls.append(1)
                    for _ in range(50):
                        sum(range(9))
                    open_calls.pop()

    open_calls, usual = [], sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        for _ in range(40):
            (thread := threading.Thread(target=work, daemon=True)).start()
            interrupt(thread)
            thread.join()
    finally:
        sys.setswitchinterval(usual)
    assert open_calls == []


def test_health_says_why_a_site_is_not_connected(services):
    with ExitStack() as hub:
        hub.enter_context(services.coordinator())
        with services.agent():
            hub.close()
            eventually(lambda: "connected: cannot reach" in invoke("health", "north.sock").stderr)


def test_an_agents_own_stale_connection_does_not_evict_it():
    connections = Connections()
    first, stale, other = (Connection(Hello(site="n", instance=name)) for name in "aab")
    for connection in (first, stale, other):
        connections.connect(connection)
    assert [c.outbox.get().code.name for c in (first, stale)] == ["UNAVAILABLE", "ALREADY_EXISTS"]


def test_a_table_that_is_renamed_over_its_mount_is_noticed(tmp_path, monkeypatch):
    def mount(source):
        target = str(table).replace(" ", r"\040")
        info.write_text(
            f"1 0 8:1 / / rw - ext4 sda rw\n2 1 8:1 {source} {target} ro - ext4 sda rw\n"
        )

    table, info = tmp_path.resolve() / "my table.csv", tmp_path / "mountinfo"
    monkeypatch.setattr(mounts, "_MOUNTS", info)
    mount("/srv/north.csv")
    mounted, plain = mounts.MountedFile(table), mounts.MountedFile(info)
    for source, replaced in {"/moved/north.csv": False, "/srv/north.csv//deleted": True}.items():
        mount(source)
        assert (mounted.is_replaced(), plain.is_replaced()) == (replaced, False)


@pytest.mark.parametrize(("classes", "warnings"), [(100, 1), (10, 0)])
def test_the_cost_of_very_many_classes_is_told_before_the_first_round(
    services, files, monkeypatch, caplog, classes, warnings
):
    def learn(_):
        raise RunError("no round was needed")

    rows = [[*((n * k) % 7 for k in range(1, 41)), f"c{n % classes}"] for n in range(1000)]
    lines = [[*(f"x{k}" for k in range(40)), "class"], *rows]
    files["north"].write_text("\n".join(",".join(map(str, line)) for line in lines))
    monkeypatch.setattr("arguendo_coordinator.strategies.learn", learn)
    with services.coordinator(), services.agent():
        done = services.operate("submit", "--target", "class", "--exact", "--out", "o")
        assert "no round" in done.stderr
    told = [record.message for record in caplog.records if record.name == "arguendo.operator"]
    assert [("100 classes" in line, "2 min" in line) for line in told] == [(True, True)] * warnings


def test_a_launched_process_waits_on_no_pipe_until_its_imports_are_done(tmp_path, monkeypatch):
    order = []
    (config := tmp_path / "config.json").write_text("{}")
    monkeypatch.setattr(child, "log_as_json", lambda: None)
    monkeypatch.setattr(child, "_service", lambda *_: order.append("imports") or sys.exit)
    monkeypatch.setattr(child, "_follow_launcher", lambda: order.append("wait"))
    with pytest.raises(SystemExit):
        child.main("agent", config)
    assert order == ["imports", "wait"]
