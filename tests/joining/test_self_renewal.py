"""Certificates that a coordinator with the CA renews."""

from datetime import UTC, datetime

import grpc
import pytest

from arguendo.deploy.control import OperatorConfig
from arguendo_coordinator.membership import authority
from arguendo_coordinator.service.config import CoordinatorConfig
from arguendo_core.errors import RunError
from arguendo_core.net import credentials, issuance, pki
from arguendo_core.net.identity import THE_COORDINATOR, Identity
from arguendo_core.net.settings import load_config
from arguendo_core.wire.v1.membership_pb2 import Certificates, SigningRequest
from arguendo_core.wire.v1.membership_pb2_grpc import RenewalStub
from support.certificates import Authority, channel_to, outcome, tls_in
from support.cli import invoke
from support.deployment import eventually
from support.joined import Joined

NORTH = Identity("site", "north")


def shorten(study, tls, who, days):
    request = authority.request_for(tls.key, who, tls.domain)
    tls.cert.write_bytes(authority.certify(who, request, study.ca, tls.domain, days))


def days_left(tls):
    return [(end.time - datetime.now(UTC)).days for end in credentials.expiries(tls)]


def test_a_site_renews_its_certificate_and_stays_accepted(study):
    for site in ("north", "south"):
        study.add(site)
    assert study.at("south", "partners", "--accept").exit_code == 0
    study.stop_agent("north")
    tls = study.settings("north").tls
    shorten(study, tls, NORTH, 3)
    study.start_agent("north")
    eventually(lambda: days_left(tls)[0] == 364)
    eventually(lambda: (site := study.sites()["north"]).connected and not site.warning)
    assert "1 partner is accepted (north)" in (shown := study.at("south", "partners").stdout)
    assert "NOT ACCEPTED" not in shown


def test_the_coordinator_the_ca_and_the_operator_renew_too(tmp_path):
    with Joined(tmp_path) as study:
        own = load_config(CoordinatorConfig, study.config, {}).tls
        operator = load_config(OperatorConfig, study.operator[1], {}).tls
        ending = pki.renewed_authority((study.ca / "ca.key").read_bytes(), own.ca.read_bytes(), 90)
        for path in (study.ca / "ca.pem", own.ca, operator.ca):
            path.write_bytes(ending)
        token = study.token("north")
        shorten(study, own, THE_COORDINATOR, -1)
        shorten(study, operator, Identity("operator", "lead"), 3)
        study.start_coordinator()
        assert days_left(own) == days_left(operator) == [364, 3649]
        assert study.join(token, "north").exit_code == 0


def test_a_site_whose_certificate_has_ended_joins_again_with_the_same_key(study):
    assert study.join(study.token("north"), "north").exit_code == 0
    tls = study.settings("north").tls
    key = credentials.own_key(tls)
    shorten(study, tls, NORTH, -1)
    assert "needs a new token" in study.at("north", "preflight").stdout
    assert study.join(study.token("north"), "north").exit_code == 0
    assert (credentials.own_key(tls), days_left(tls)[0]) == (key, 364)


@pytest.mark.parametrize(
    ("fault", "words"),
    [("another key", "keeps the key"), ("revoked", "revoked"), ("removed", "roster")],
)
def test_a_renewal_is_only_for_a_members_own_key(study, fault, words):
    assert study.join(study.token("north"), "north").exit_code == 0
    tls = study.settings("north").tls
    if fault == "revoked":
        invoke("ca", "revoke", tls.cert, "--ca", study.ca)
    if fault == "removed":
        invoke("ca", "remove", "site", "north", "--ca", study.ca)
    key = pki.new_key() if fault == "another key" else tls.key.read_bytes()
    request = SigningRequest(pem=pki.new_request(key, NORTH, tls.domain))
    with channel_to(study.address, THE_COORDINATOR, tls_in(tls.key.parent)) as channel:
        code, said = outcome(lambda: RenewalStub(channel).Renew(request, timeout=30))
    assert (code, words in said) == (grpc.StatusCode.PERMISSION_DENIED, True)


def test_a_renewal_cannot_bring_another_ca(study):
    assert study.join(study.token("north"), "north").exit_code == 0
    tls, other = study.settings("north").tls, Authority(study.folder / "other").folder / "ca"
    before = credentials.read_pem(tls)
    foreign = authority.certify(
        NORTH, authority.request_for(tls.key, NORTH, tls.domain), other, tls.domain
    )
    both = before.ca + authority.bundle(other)
    with pytest.raises(RunError, match="of no use"):
        issuance.install(tls, NORTH, Certificates(own=foreign, ca=both), before.ca)
    issuance.install(tls, NORTH, Certificates(own=before.cert, ca=both), before.ca)
    assert credentials.read_pem(tls) == before
