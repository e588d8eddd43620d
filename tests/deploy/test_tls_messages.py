"""Each fault in a certificate has a message of its own, at the party that can mend it."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
import pytest

from support.certificates import Authority, tls_in
from support.cli import execute, invoke
from support.deployment import toml

PARTIES = {
    "agent": ("site", "north"),
    "preflight": ("site", "north"),
    "coordinator": ("coordinator",),
    "sites": ("operator", "ada"),
}
MESSAGES = {
    "expired": "has expired",
    "wrong CA": "is not signed by the CA",
    "wrong name": "for another name",
    "wrong key": "does not belong to the certificate",
}


def with_flaw(folder, flaw, party):
    authority = Authority(folder)
    good = authority.enrol(*party)
    match flaw:
        case "expired":
            return authority.expired(*party)
        case "wrong CA":
            return Authority(folder / "other").enrol(*party) | {"ca": good["ca"]}
        case "wrong name":
            return authority.enrol("site", "south")
    return good | {"key": authority.enrol("site", "south")["key"]}


def flaws_named(output):
    return [flaw for flaw, message in MESSAGES.items() if message in output]


@pytest.fixture(autouse=True)
def _logging_left_alone(monkeypatch):
    monkeypatch.setattr("arguendo_core.host.logs.log_as_json", lambda: None)


@pytest.mark.parametrize("flaw", MESSAGES)
@pytest.mark.parametrize("command", PARTIES)
def test_a_party_does_not_start_with_a_bad_certificate_of_its_own(study, tmp_path, command, flaw):
    role = PARTIES[command][0]
    config = {
        "site": {"name": "north", "data": {"path": study.folder / "north.csv"}, "state": "state"},
        "coordinator": {"listen": "127.0.0.1:0", "roster": "ca/roster.toml", "state": "state"},
        "operator": {},
    }[role] | {"tls": with_flaw(tmp_path, flaw, PARTIES[command])}
    if role != "coordinator":
        config["coordinator"] = study.address
    (tmp_path / "config.toml").write_text(toml(config))
    done = invoke(command, "--config", tmp_path / "config.toml")
    assert (done.exit_code, flaws_named(done.output)) == (2, [flaw])
    assert not (tmp_path / "state").exists()


@contextmanager
def server_with(tls):
    """Stands for a coordinator whose certificate went bad, since a real one would not start."""
    server = grpc.server(ThreadPoolExecutor(1))
    pair = tls["key"].read_bytes(), tls["cert"].read_bytes()
    port = server.add_secure_port("127.0.0.1:0", grpc.ssl_server_credentials([pair]))
    server.start()
    try:
        yield f"127.0.0.1:{port}"
    finally:
        server.stop(0).wait()


@pytest.mark.parametrize("flaw", ["expired", "wrong CA", "wrong name"])
def test_a_fault_in_the_coordinators_certificate_is_named(tmp_path, site_config, flaw):
    with server_with(with_flaw(tmp_path, flaw, ("coordinator",))) as address:
        invoke("ca", "enrol", "site", "north", "--ca", tmp_path / "ca", "--out", tmp_path)
        tls = {name: f"{name}.pem" for name in ("ca", "cert", "key")}
        done = invoke("preflight", "--config", site_config(coordinator=address, tls=tls))
    assert (done.exit_code, flaws_named(done.stdout)) == (1, [flaw])
    assert "FAILED   coordinator" in done.stdout


def test_the_address_need_not_be_the_certificates_name(study):
    for host in ("127.0.0.1", "localhost"):
        address = f"{host}:{study.address.rpartition(':')[2]}"
        done = invoke("sites", "--config", study.folder / "operator.toml", "--coordinator", address)
        assert done.exit_code == 0
        assert "north" in done.stdout


@pytest.mark.parametrize(
    ("field", "content", "message"),
    [
        ("ca", b"", "holds no PEM certificate"),
        ("cert", b"hello", "must be a PEM certificate"),
        ("key", b"\x30\x82\xff", "not UTF-8"),
        ("key", None, "No such file"),
    ],
)
def test_a_file_that_is_no_pem_is_named(study, site_config, tmp_path, field, content, message):
    if content is not None:
        (tmp_path / "odd.pem").write_bytes(content)
    tls = tls_in(study.folder / "site-north") | {field: "odd.pem"}
    done = invoke("preflight", "--config", site_config(tls=tls))
    assert done.exit_code == 2
    assert message in done.stdout
    assert "odd.pem" in done.stdout


def test_pem_files_saved_on_windows_work(study, site_config, tmp_path):
    tls = {}
    for field, path in tls_in(study.folder / "site-north").items():
        tls[field] = tmp_path / path.name
        tls[field].write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert invoke("preflight", "--config", site_config(tls=tls)).exit_code == 0


# 0.0.0.0 is not loopback, yet a guard that failed would reach no other machine.
@pytest.mark.parametrize("command", ["agent", "coordinator", "sites"])
def test_plaintext_off_loopback_is_refused(study, site_config, tmp_path, command):
    beyond = f"0.0.0.0:{study.address.rpartition(':')[2]}"
    arguments = {
        "agent": ["--config", site_config(tls=None), "--coordinator", beyond],
        "coordinator": ["--state", tmp_path, "--listen", beyond],
        "sites": ["--coordinator", beyond],
    }
    done = invoke(command, *arguments[command])
    assert done.exit_code == 2
    assert "--insecure-plaintext" in done.stderr


def test_the_flag_allows_plaintext_off_loopback(study):
    # The port is taken, so the coordinator gets as far as binding it and exposes nothing.
    beyond = f"0.0.0.0:{study.address.rpartition(':')[2]}"
    state = study.folder / "unused"
    done = execute("coordinator", "--state", state, "--listen", beyond, "--insecure-plaintext")
    assert "the port is in use" in done.stderr
