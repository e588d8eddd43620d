"""A study's invitations, and who came in by each. They are kept in the CA's folder.

`arguendo invite` and the door share the file, so neither needs the other to be running.
"""

import secrets
import sqlite3
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime

from cryptography import x509
from pydantic import BaseModel

from arguendo_coordinator.membership import authority
from arguendo_coordinator.service.config import CoordinatorConfig
from arguendo_coordinator.service.roster import Roster, load_roster
from arguendo_core import text
from arguendo_core.errors import InputError, RunError
from arguendo_core.host import database, state
from arguendo_core.net import chain, pki, tokens
from arguendo_core.net.identity import Identity
from arguendo_core.net.settings import DEFAULT_DOMAIN
from arguendo_core.wire.v1.membership_pb2 import Invitation

FILE_NAME = "invitations.sqlite"
_SECRET_BYTES = 16
_ASK = "Ask the study's lead for a new one"


def _version_1(db: sqlite3.Connection) -> None:
    db.execute(
        "CREATE TABLE invitations (digest TEXT PRIMARY KEY, site TEXT, invited TEXT, expires TEXT, "
        "withdrawn TEXT, joined TEXT, key TEXT, address TEXT, certificate BLOB)"
    )


class Record(BaseModel, frozen=True):
    """One invitation. Once it is used, `key` and `address` are those of the site that came in."""

    site: str
    invited: datetime
    expires: datetime
    withdrawn: datetime | None
    joined: datetime | None
    key: str | None
    address: str | None
    certificate: bytes | None


class RefusedError(InputError):
    """Why a token does not let its bearer in, in words for that bearer."""


class RevokedKeyError(RefusedError):
    """The token is good, and stays so for another key."""


class Invitations:
    def __init__(self, config: CoordinatorConfig) -> None:
        if not (config.joining and config.tls and config.roster):
            raise InputError(
                "this coordinator holds no CA, since its config has no [joining] section. Set a "
                "study up with `arguendo init`, or enrol the site with `arguendo ca`."
            )
        self._joining, self._roster, self._domain = config.joining, config.roster, config.tls.domain

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        path = self._joining.ca / FILE_NAME
        try:
            with closing(database.connect(path)) as db:
                database.make_durable(db)
                database.migrate(db, path, [_version_1])
                with database.transaction(db):
                    yield db
        except sqlite3.Error as error:
            raise RunError(f"cannot use {path}: {state.cause(error)}.") from error
        finally:
            state.hand_back(self._joining.ca, f"{FILE_NAME}*")

    def roster(self) -> Roster:
        return load_roster(self._roster)

    def records(self) -> list[Record]:
        """The oldest first."""
        with self._transaction() as db:
            return _records(db, "1")

    def invite(self, sites: Sequence[str], until: datetime, replace: bool) -> dict[str, str]:
        """A token for each site, in place of any that is open. `replace` revokes a site's keys."""
        ca, made = self._joining.ca, {}
        pin = bytes.fromhex(authority.key_id(ca))
        with self._transaction() as db:
            roster = self.roster()
            held = {site: self._live_keys(site, roster) for site in sites}
            if not replace and (members := [site for site in sites if held[site]]):
                raise InputError(
                    f"there is a certificate for {text.listed(members)} already. To revoke "
                    "its key, as when that is lost, and invite the site anew, add --replace."
                )
            for site in sites:
                invitation = Invitation(
                    site=site,
                    coordinator=self._joining.address,
                    door_port=self._joining.port,
                    ca_key=pin,
                    secret=secrets.token_bytes(_SECRET_BYTES),
                    domain="" if self._domain == DEFAULT_DOMAIN else self._domain,
                )
                made[site], now = tokens.written(invitation), datetime.now(UTC)
                _close(db, site)
                db.execute(
                    "INSERT INTO invitations (digest, site, invited, expires) VALUES (?, ?, ?, ?)",
                    (tokens.digest(made[site]), site, now.isoformat(), until.isoformat()),
                )
            roster = authority.revoking(roster, *(key for keys in held.values() for key in keys))
            self._list(roster, {*roster.sites, *sites})
        return made

    def withdraw(self, sites: Sequence[str]) -> None:
        """Void their tokens, and have the study go on without the sites."""
        with self._transaction() as db:
            roster = self.roster()
            for site in sites:
                if not _close(db, site):
                    raise InputError(
                        f"no unused token is out for {site!r}. To shut out a site that has joined: "
                        f"arguendo ca remove site NAME --ca {self._joining.ca}"
                    )
            gone = {site for site in sites if not self._live_keys(site, roster)}
            self._list(roster, {*roster.sites} - gone)

    def _list(self, roster: Roster, sites: Collection[str]) -> None:
        listed = roster.model_copy(update={"sites": tuple(sorted(sites))})
        authority.save_roster(self._roster, listed)

    def _live_keys(self, site: str, roster: Roster) -> list[str]:
        keys = authority.certified_keys(self._joining.ca, Identity("site", site), self._domain)
        return [key for key in keys if key not in roster.revoked]

    def spend(self, token: str, request: bytes, address: str, roster: Roster) -> Record:
        """Certify the request's key. Of several that come with one token, the first has it.

        That one may ask again, since its answer may have been lost.
        """
        digest = tokens.digest(token)
        try:
            key = chain.key_id(pki.checked_request(request))
        except ValueError as error:
            raise RefusedError(str(error)) from None
        with self._transaction() as db:
            found = _records(db, "digest = ?", digest)
            if not found:
                raise RefusedError(f"this study has not issued that token. {_ASK}")
            (record,) = found
            _check(record, key, roster)
            if not record.joined:
                who, ca = Identity("site", record.site), self._joining.ca
                certificate = authority.certify(who, request, ca, self._domain)
                db.execute(
                    "UPDATE invitations SET joined = ?, key = ?, address = ?, certificate = ? "
                    "WHERE digest = ?",
                    (datetime.now(UTC).isoformat(), key, address, certificate, digest),
                )
            return _records(db, "digest = ?", digest)[0]


def _check(record: Record, key: str, roster: Roster) -> None:
    if record.withdrawn or record.site not in roster.sites:
        raise RefusedError(f"the token has been withdrawn. {_ASK}")
    if record.joined and record.certificate:
        ended = chain.is_past(chain.expiry(x509.load_pem_x509_certificate(record.certificate)))
        if key != record.key or key in roster.revoked or ended:
            raise RefusedError(
                f"the token was used on {chain.moment(record.joined)}, and works once. If that "
                "was not you, tell the study's lead now. To finish a join that was cut short, "
                "repeat it with the same folder. If the key is lost, ask the lead for a new token"
            )
    elif chain.is_past(record.expires):
        raise RefusedError(f"the token {chain.ending(record.expires)}. {_ASK}")
    elif key in roster.revoked:
        raise RevokedKeyError("the key has been revoked")


def _close(db: sqlite3.Connection, site: str) -> int:
    """Withdraw the site's unused tokens, and say how many there were."""
    query = (
        "UPDATE invitations SET withdrawn = ? "
        "WHERE site = ? AND withdrawn IS NULL AND joined IS NULL"
    )
    return db.execute(query, (datetime.now(UTC).isoformat(), site)).rowcount


def _records(db: sqlite3.Connection, condition: str, *values: str) -> list[Record]:
    names = list(Record.model_fields)
    query = f"SELECT {', '.join(names)} FROM invitations WHERE {condition} ORDER BY rowid"
    return [Record(**dict(zip(names, row, strict=True))) for row in db.execute(query, values)]
