"""Renewals by a coordinator that holds the CA: of its members' certificates, and of its own."""

import logging
from datetime import timedelta
from pathlib import Path

import grpc

from arguendo_coordinator.membership import authority
from arguendo_coordinator.service.roster import Roster, RosterFile
from arguendo_core.errors import InputError
from arguendo_core.net import chain, credentials, issuance, links, pki
from arguendo_core.net.callers import CallerCertificate
from arguendo_core.net.identity import THE_COORDINATOR, Identity
from arguendo_core.net.settings import LinkSettings, Tls
from arguendo_core.wire.v1.membership_pb2 import Certificates, SigningRequest
from arguendo_core.wire.v1.membership_pb2_grpc import RenewalServicer

log = logging.getLogger("arguendo.coordinator")


def _issued(who: Identity, request: bytes, ca: Path, domain: str) -> Certificates:
    """The CA is renewed first if it would end before the certificate's successor does."""
    if authority.ends_within(ca, timedelta(days=2 * authority.CERTIFICATE_DAYS)):
        try:
            authority.renew(ca, authority.CA_DAYS)
        except InputError as error:
            log.error("CA not renewed", extra={"detail": str(error)})
    return Certificates(own=authority.certify(who, request, ca, domain), ca=authority.bundle(ca))


def renew_own(tls: Tls, ca: Path) -> None:
    pem = credentials.read_pem(tls)
    request = pki.new_request(pem.key, THE_COORDINATOR, tls.domain)
    issued = _issued(THE_COORDINATOR, request, ca, tls.domain)
    issuance.install(tls, THE_COORDINATOR, issued, pem.ca)


class Renewals(RenewalServicer):
    def __init__(self, settings: LinkSettings, ca: Path, roster: RosterFile) -> None:
        self._settings, self._ca, self._roster = settings, ca, roster

    def Renew(self, request: SigningRequest, context: grpc.ServicerContext) -> Certificates:
        shown, tls = CallerCertificate.of(context), self._settings.tls
        assert shown and tls
        try:
            who = self._entitled(shown, request.pem, context)
        except ValueError as error:
            log.warning("renewal refused", extra={"detail": str(error), "from": context.peer()})
            context.abort(grpc.StatusCode.PERMISSION_DENIED, str(error))
        try:
            issued = _issued(who, request.pem, self._ca, tls.domain)
        except InputError as error:
            log.error("renewal failed", extra={"detail": str(error)})
            context.abort(grpc.StatusCode.INTERNAL, "it has a fault, which its log names")
        log.info("certificate issued", extra={"party": str(who), "key": shown.key})
        return issued

    def _entitled(
        self, shown: CallerCertificate, request: bytes, context: grpc.ServicerContext
    ) -> Identity:
        roster = self._roster.current() or Roster()
        if fault := shown.fault(roster.revoked):
            raise ValueError(f"the certificate {fault}")
        if chain.key_id(pki.checked_request(request)) != shown.key:
            raise ValueError("a renewal keeps the key. A new key needs a new invitation")
        for who in roster.parties():
            if links.is_caller(context, self._settings, who):
                return who
        raise ValueError("the certificate is not that of a party on the study's roster")
