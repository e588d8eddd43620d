"""Expiry, renewal and revocation, with services that keep running."""

import logging
import shutil
import socket
import ssl
from datetime import UTC, datetime, timedelta
from urllib.request import ProxyHandler, build_opener

import pytest
from grpc import StatusCode
from prometheus_client.parser import text_string_to_metric_families

from arguendo_core.errors import RunError
from arguendo_core.net import chain
from arguendo_core.net.identity import Identity
from arguendo_core.net.settings import split_address
from arguendo_core.wire.v1.transport_pb2 import Letter, Part
from arguendo_core.wire.v1.transport_pb2_grpc import MailboxStub
from support.certificates import Authority, channel_to, outcome, tls_in
from support.cli import invoke
from support.deployment import eventually, toml
from support.threads import Threads

OWN = "arguendo_certificate_expiry_timestamp_seconds"
SITES = "arguendo_site_certificate_expiry_timestamp_seconds"


@pytest.fixture
def start(tmp_path, caplog, monkeypatch):
    """Starts a coordinator and the site north, with these lifetimes in days."""
    caplog.set_level(logging.INFO, "arguendo")
    monkeypatch.setattr("arguendo_core.net.renewal._LOOK_SECONDS", 0.05)
    table = tmp_path / "north.csv"
    table.write_text("age,class\n" + "".join(f"{n % 20},{n % 20 > 9}\n" for n in range(80)))

    def start(ca=3650, coordinator=365, north=365):
        study.authority = authority = Authority(tmp_path, ca)
        tls = authority.enrol("coordinator", days=coordinator)
        study.start_coordinator(tls=tls, metrics_listen="127.0.0.1:0", site_timeout_seconds=0.1)
        tls = authority.enrol("site", "north", days=north)
        study.start_agent("north", table, tls=tls, listen="127.0.0.1:0")
        config = {"name": "north", "data": {"path": table}, "state": "unused", "tls": tls}
        (tmp_path / "north.toml").write_text(toml(config | {"coordinator": study.address}))
        return study

    with Threads(tmp_path) as study:
        yield start


def logged(caplog, event):
    return [getattr(r, "detail", "") for r in caplog.records if r.getMessage() == event]


def days_left(caplog, metric):
    (address,) = [r.address for r in caplog.records if r.getMessage() == "serving metrics"]
    page = build_opener(ProxyHandler({})).open(f"http://{address}/metrics").read().decode()
    (family,) = [f for f in text_string_to_metric_families(page) if f.name == metric]
    now = datetime.now(UTC).timestamp()
    return {
        label: round((s.value - now) / 86400) for s in family.samples for label in s.labels.values()
    }


def let_days_pass(monkeypatch, days):
    """For the checks on open links. A handshake still goes by the true clock."""

    class Later(datetime):
        @classmethod
        def now(cls, zone):
            return datetime.now(zone) + timedelta(days=days)

    monkeypatch.setattr(chain, "datetime", Later)


def test_a_ca_near_its_end_gives_warnings_and_metrics_until_it_is_renewed(start, caplog, tmp_path):
    study = start(ca=2)
    preflight = invoke("preflight", "--config", tmp_path / "north.toml")
    (line,) = [line for line in preflight.stdout.splitlines() if line.startswith("warning")]
    enrolled = invoke(
        "ca", "enrol", "site", "west", "--ca", tmp_path / "ca", "--out", tmp_path / "w"
    )
    said = [line, enrolled.stderr, invoke("sites", *study.operator).stderr]
    said += logged(caplog, "certificate expiring")
    assert preflight.exit_code == 0
    assert len(said) == 5  # one line from each service, however often it looks
    assert all("the CA 'CN=Arguendo study CA" in s and "expires in 2 days" in s for s in said)
    assert days_left(caplog, OWN) == {"0": 365, "1": 2}

    study.authority.command("renew", "--days", 1000)
    shutil.copy(tmp_path / "ca/ca.pem", tmp_path / "coordinator")
    eventually(lambda: days_left(caplog, OWN) == {"0": 365, "1": 1000})
    # North holds the old ca.pem yet, and the two go together.
    assert "ok       coordinator" in invoke("preflight", "--config", tmp_path / "north.toml").stdout
    shutil.copy(tmp_path / "ca/ca.pem", tmp_path / "site-north")
    assert "warning" not in invoke("preflight", "--config", tmp_path / "north.toml").stdout


def test_a_sites_certificate_is_warned_of_and_renewed_with_no_restart(start, caplog):
    study = start(north=5)
    warning = "the certificate of site north expires in 5 days"
    assert warning in invoke("sites", *study.operator).stdout
    assert warning in eventually(lambda: logged(caplog, "site's certificate expiring"))[0]
    assert days_left(caplog, SITES) == {"north": 5}
    study.authority.enrol("site", "north", days=200)
    eventually(lambda: days_left(caplog, SITES) == {"north": 200})
    assert "expires" not in invoke("sites", *study.operator).stdout


def test_a_connected_site_is_dropped_with_the_reason_when_its_certificate_expires(
    start, caplog, monkeypatch
):
    study = start(north=5)
    let_days_pass(monkeypatch, 6)
    reason = "the certificate of site north expired on"
    assert reason in eventually(lambda: logged(caplog, "site dropped"))[0]
    assert reason in eventually(lambda: logged(caplog, "not connected"))[0]
    assert "cert.pem expired on" in eventually(lambda: logged(caplog, "certificate expired"))[0]
    assert reason in invoke("sites", *study.operator).stdout
    with pytest.raises(RunError, match=reason):
        study.run()
    study.authority.enrol("site", "north")
    eventually(lambda: study.sites()["north"].connected)
    assert "model.json" in study.run()


def test_the_sites_are_dropped_with_the_reason_when_the_ca_expires(start, caplog, monkeypatch):
    start(ca=2)
    let_days_pass(monkeypatch, 3)
    assert "the study's CA expired on" in eventually(lambda: logged(caplog, "not connected"))[0]


def test_a_server_shows_a_new_certificate_only_once_it_is_whole(start, caplog, tmp_path):
    study = start()
    home, fresh = tmp_path / "coordinator", tmp_path / "fresh"
    study.authority.command("enrol", "coordinator", "--out", fresh, "--days", 99)
    shutil.copy(fresh / "key.pem", home)
    eventually(
        lambda: any("does not belong" in s for s in logged(caplog, "certificate not renewed"))
    )
    assert shown_by(study.address, tls_in(tmp_path / "site-north")) == 365
    shutil.copy(fresh / "cert.pem", home)
    eventually(lambda: logged(caplog, "certificate renewed"))
    assert shown_by(study.address, tls_in(tmp_path / "site-north")) == 99


def shown_by(address, tls):
    """The days left to the certificate that a server shows."""
    context = ssl.create_default_context(cafile=tls["ca"])
    context.check_hostname = False
    context.set_alpn_protocols(["h2"])
    context.load_cert_chain(tls["cert"], tls["key"])
    with context.wrap_socket(socket.create_connection(split_address(address))) as link:
        end = ssl.cert_time_to_seconds(link.getpeercert()["notAfter"])
    return round((end - datetime.now(UTC).timestamp()) / 86400)


def test_a_revoked_certificate_is_shut_out_and_its_site_goes_on_under_its_name(start, tmp_path):
    study = start()
    study.start_agent("south", tmp_path / "north.csv")
    lost = tls_in(shutil.copytree(tmp_path / "site-south", tmp_path / "lost"))

    def mail_to(site, tls):
        letter = Letter(sender="south", part=Part(run="no-such-run"))
        with channel_to(study.agents[site].address, Identity("site", site), tls) as channel:
            return outcome(lambda: MailboxStub(channel).Deliver(iter([letter]), timeout=60))

    assert mail_to("north", lost)[0] is StatusCode.NOT_FOUND
    study.authority.command("revoke", lost["cert"])
    eventually(lambda: "has been revoked" in study.sites()["south"].warning)
    assert not study.sites()["south"].connected
    eventually(lambda: "has been revoked" in mail_to("north", lost)[1])

    (tmp_path / "site-south/key.pem").unlink()
    renewed = study.authority.enrol("site", "south")
    eventually(lambda: study.sites()["south"].connected)
    assert "model.json" in study.run()
    assert mail_to("north", renewed)[0] is StatusCode.NOT_FOUND
    study.start_agent("west", tmp_path / "north.csv", listen="127.0.0.1:0")
    eventually(lambda: mail_to("west", lost)[0] is StatusCode.UNAUTHENTICATED)
    assert mail_to("north", lost)[0] is StatusCode.UNAUTHENTICATED


def test_a_revoked_operator_is_told_so(start, tmp_path):
    study = start()
    study.authority.command("revoke", tmp_path / "operator-ada/cert.pem")
    done = invoke("sites", *study.operator)
    assert (done.exit_code, "has been revoked" in done.stderr) == (2, True)
