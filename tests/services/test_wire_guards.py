"""Large, malformed and indiscreet traffic on real processes."""

from contextlib import closing

import grpc
import numpy as np
import pytest

from arguendo_core.errors import InputError, RunError
from arguendo_core.messages.debate import Conclude, Verdict
from arguendo_core.net.protocol import PROTOCOL
from arguendo_core.wire.codec import encode
from arguendo_core.wire.v1.transport_pb2 import FromAgent, Hello, Letter, Part
from arguendo_core.wire.v1.transport_pb2_grpc import DispatchStub, MailboxStub
from support.cli import execute
from support.deployment import eventually
from support.tap import Relay

Code = grpc.StatusCode


def channel(address):
    return grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)])


def test_a_batch_over_four_mebibytes_is_split_and_arrives(study, tmp_path):
    numbers = np.random.default_rng(0).integers(0, 50, (20_000, 30))
    numbers[:, -1] = numbers[:, 0] > 25
    header = ",".join([*(f"m{i}" for i in range(29)), "class"])
    for site, rows in (("a", numbers[:50]), ("b", numbers)):
        np.savetxt(tmp_path / f"{site}.csv", rows, "%d", ",", header=header, comments="")
    study.start({site: tmp_path / f"{site}.csv" for site in "ab"}, rows=True)
    assert b'"support": ' in (results := study.run(strategy="centralized"))["model.json"]
    (batch,) = [seen for seen in study.traffic() if seen.packet.kind == "Contribution"]
    assert len(batch.packet.data) > 4 * 2**20
    assert b'"rows_shared": 20000' in results["metrics.json"]


def test_bad_messages_are_refused_and_the_run_goes_on(study, files, signals):
    study.start(files, rows=True)
    with study.control() as control:
        run = control.submit(study.spec(strategy="radi", learners={"north": "paused"}))
        eventually((signals / "paused").exists)

        def letter(sender="south", **changes):
            verdict = encode(Verdict(1)).packet
            part = {"run": run, "attempt": 1, "step": 4, "kind": verdict.kind, "data": verdict.data}
            return Letter(sender=sender, part=Part(**part | changes))

        refusals = [
            (letter(data=b"\xff\xff"), Code.INVALID_ARGUMENT),
            (letter(kind="NoSuchKind"), Code.INVALID_ARGUMENT),
            (letter(kind=Conclude.__name__, data=b""), Code.INVALID_ARGUMENT),
            (letter(step=1), Code.INVALID_ARGUMENT),
            (letter(step=400), Code.INVALID_ARGUMENT),
            (letter(run="another-run"), Code.NOT_FOUND),
            (letter(attempt=7), Code.NOT_FOUND),
            (letter(sender="stranger"), Code.PERMISSION_DENIED),
            (letter(more=True), Code.CANCELLED),
            (letter(data=bytes(5 * 2**20)), Code.RESOURCE_EXHAUSTED),
        ]
        with channel(study.mailboxes["north"].target) as mailbox:
            deliver = MailboxStub(mailbox).Deliver
            codes = [deliver.future(iter([bad]), timeout=60).code() for bad, _ in refusals]
        assert codes == [code for _, code in refusals]

        hello = FromAgent(hello=Hello(site="intruder", protocol=PROTOCOL))
        with channel(study.address) as coordinator:
            for frames in ([FromAgent()], [FromAgent(hello=Hello(site="a/b"))], [hello, hello]):
                with pytest.raises(grpc.RpcError) as refusal:
                    list(DispatchStub(coordinator).Attend(iter(frames), timeout=60))
                assert refusal.value.code() is Code.INVALID_ARGUMENT

        (signals / "go").touch()
        assert "model.json" in control.wait(run)
    assert [process.poll() for process in study.processes.values()] == [None] * 4


def test_a_marker_in_a_bad_cell_an_excluded_column_or_an_exception_goes_nowhere(study, files):
    header, *rows = files["east"].read_text().splitlines()
    secrets = [f"{row},Quetzal{index % 2}" for index, row in enumerate(rows)]
    files["east"].write_text("\n".join([f"{header},note", *secrets]))
    study.start(
        files,
        rows=True,
        policy={"allow_exact": True, "allow_rows": True, "columns": header.split(",")},
    )
    for strategy in ("sealed", "radi", "centralized"):
        assert "model.json" in study.run(strategy=strategy)
    with pytest.raises(InputError, match=r"no column 'note'|policy.columns"):
        study.run(target="note")
    with pytest.raises(InputError, match=r"site east: .*'other'"):  # nor under another name
        study.run(study={"columns": {"other": {"names": ["note"]}}}, target="other")

    files["north"].write_text(files["north"].read_text() + "red,Quetzal,1,a\n")
    with pytest.raises(InputError, match=r"site north: .*'x'.*own log"):
        study.run(strategy="radi")
    assert "row 62" in study.await_event("north", "data refused")["detail"]

    files["south"].write_text(files["south"].read_text() + "Quetzal,1,1,a\n")
    with pytest.raises(RunError, match=r"site south: an internal error \(ValueError\)"):
        study.run(strategy="union", sites=["south"], learners={"south": "indiscreet"})

    relays = [*study.uplinks.values(), *study.mailboxes.values()]
    everything = [side for relay in relays for sides in relay.recordings for side in sides]
    kept = [*study.folder.glob("*-state/*"), *study.folder.glob("*.log")]
    everything += [path.read_bytes() for path in kept]
    assert len(kept) >= 8
    assert not any(b"quetzal" in bytes(content).lower() for content in everything)


def test_a_column_that_one_policy_keeps_back_is_named_with_the_setting(study, files):
    study.start_coordinator()
    study.start_agent(
        "east", files["east"], policy={"allow_exact": True, "columns": ["colour", "x", "class"]}
    )
    study.start_agent("north", files["north"])
    study.await_sites()
    with pytest.raises(InputError, match=r"site east: policy\.columns does not offer 'y'"):
        study.run()
    assert "model.json" in study.run(study={"columns": {"y": {"type": "ignore"}}})


def test_a_second_server_on_a_port_exits_with_a_clear_message(study, files, tmp_path):
    study.start_coordinator()
    agent = [
        "agent",
        "--name",
        "north",
        "--data",
        files["north"],
        "--coordinator",
        study.address,
        "--insecure-plaintext",
    ]
    for command in (["coordinator", "--insecure-plaintext"], agent):
        second = execute(*command, "--listen", study.address, "--state", tmp_path / "second")
        assert second.returncode == 2
        assert f"cannot listen on {study.address}: the port is in use" in second.stderr


def test_a_proxy_in_the_environment_does_not_capture_loopback(study, files, monkeypatch):
    study.start_coordinator()
    with closing(Relay(study.address)) as proxy:
        monkeypatch.setenv("https_proxy", f"http://{proxy.address}")
        study.start_agent("east", files["east"])
        study.await_sites()
        assert proxy.recordings == []
        study.start_agent("north", files["north"], proxy=f"http://{proxy.address}")
        eventually(lambda: any(sent.startswith(b"CONNECT ") for sent, _ in proxy.recordings))
