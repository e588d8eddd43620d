"""A study's CA and roster, and each party's folder of key and certificates."""

import glob
import os
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import tomlkit
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from arguendo_coordinator.service.roster import Roster, load_roster
from arguendo_core.errors import InputError
from arguendo_core.host import files, state
from arguendo_core.net import chain, pki
from arguendo_core.net.identity import Identity
from arguendo_core.net.settings import DEFAULT_DOMAIN

CA, CA_KEY, ROSTER = "ca.pem", "ca.key", "roster.toml"
CERT, KEY, REQUEST = "cert.pem", "key.pem", "request.pem"
CA_DAYS, CERTIFICATE_DAYS = 3650, 365

# A copy of each key's last certificate, by which to revoke a key that is lost with its host.
ISSUED = "issued"

_NEW_ROSTER = "# Who belongs to the study.\nversion = 1\nsites = []\noperators = []\n"


def create(folder: Path, days: int) -> None:
    for name in (CA_KEY, CA):
        if os.path.lexists(folder / name):
            raise InputError(f"{folder / name} exists already, and a CA is never replaced.")
    complete(folder, days)


def complete(folder: Path, days: int) -> None:
    """Make what the folder lacks of a CA. A certificate whose key is gone is left as it is."""
    if os.path.lexists(folder / CA):
        return
    key = _own_key(folder / CA_KEY)
    # A name of its own lets a verifier tell two studies' CAs apart.
    name = f"Arguendo study CA {os.urandom(4).hex()}"
    files.write_files(folder, {CA: pki.new_authority(key, name, days)})


def renew(folder: Path, days: int) -> None:
    ca, ca_key = _authority_in(folder)
    try:
        renewed = pki.renewed_authority(ca_key, ca, days)
    except ValueError as error:
        raise InputError(f"cannot renew the CA in {folder}: {error}.") from error
    (new,), kept = x509.load_pem_x509_certificates(renewed), [renewed]
    for old in x509.load_pem_x509_certificates(ca):
        if chain.key_id(old) != chain.key_id(new):
            kept.append(old.public_bytes(Encoding.PEM))
        elif chain.expiry(old) > chain.expiry(new):
            until = chain.moment(chain.expiry(old))
            raise InputError(f"the CA in {folder} lasts until {until} already. Give more --days.")
    files.write_files(folder, {CA: b"".join(kept)})
    state.hand_back(folder, CA)


def _authority_in(folder: Path) -> tuple[bytes, bytes]:
    if not (folder / CA_KEY).exists():
        raise InputError(f"there is no {folder / CA_KEY}. Make a CA with `arguendo ca create`.")
    return _pem(folder / CA), _pem(folder / CA_KEY)


def bundle(folder: Path) -> bytes:
    return _authority_in(folder)[0]


def _own_certificate(folder: Path) -> x509.Certificate:
    ca, ca_key = _authority_in(folder)
    try:
        return pki.own_certificate(ca_key, ca)
    except ValueError as error:
        raise InputError(f"cannot use the CA in {folder}: {error}.") from error


def key_id(folder: Path) -> str:
    return chain.key_id(_own_certificate(folder))


def ends_within(folder: Path, time: timedelta) -> bool:
    return chain.expiry(_own_certificate(folder)) - datetime.now(UTC) < time


def certify(
    who: Identity, asked: bytes, folder: Path, domain: str, days: int = CERTIFICATE_DAYS
) -> bytes:
    """Sign a request, and keep a copy of the certificate."""
    try:
        certificate = pki.issue(asked, who, domain, *_authority_in(folder), days)
    except ValueError as error:
        raise InputError(f"cannot sign with the CA in {folder}: {error}.") from error
    key = chain.key_id(x509.load_pem_x509_certificate(certificate))
    files.write_files(folder / ISSUED, {f"{_label(who, domain)}.{key[:8]}.pem": certificate})
    return certificate


def certified_keys(folder: Path, who: Identity, domain: str) -> list[str]:
    """The party's keys whose last certificate has not ended."""
    copies = sorted((folder / ISSUED).glob(f"{_label(who, domain)}.*.pem"))
    issued = (_certificates(path)[0] for path in copies)
    return [chain.key_id(own) for own in issued if not chain.is_past(chain.expiry(own))]


def _label(who: Identity, domain: str) -> str:
    return who.dns_name(domain).removesuffix(f".{domain}")


def request(who: Identity, out: Path, domain: str = DEFAULT_DOMAIN) -> None:
    """Make a signing request for the key in `out`, and that key if there is none."""
    _check_owner(out, who, domain)
    files.write_files(out, {REQUEST: request_for(out / KEY, who, domain)})


def enrol(
    who: Identity,
    ca_folder: Path,
    out: Path,
    roster: Path,
    days: int,
    domain: str = DEFAULT_DOMAIN,
    request_file: Path | None = None,
) -> list[str]:
    """Certify the key of a request or else the one in `out`, which is made if there is none.

    Gives a warning for each CA that ends before the new certificate does.
    """
    ca = bundle(ca_folder)
    members = load_roster(roster) if roster.exists() else Roster()
    if (ca_folder / ROSTER).exists():
        members = revoking(members, *load_roster(ca_folder / ROSTER).revoked)
    _check_owner(out, who, domain)
    if request_file is None:
        asked = request_for(out / KEY, who, domain)
    else:
        asked = _pem(request_file)
        _check_names(request_file, who, domain, "Check the role and the name, and --domain.")
    try:
        key = chain.key_id(pki.checked_request(asked))
    except ValueError as error:
        raise InputError(f"cannot sign for {who}: {error}.") from error
    if key in members.revoked:
        raise InputError(
            f"the key of {request_file or out / KEY} has been revoked. "
            f"Delete the party's {KEY}, and the same commands make a new one."
        )
    certificate = certify(who, asked, ca_folder, domain, days)
    issued = x509.load_pem_x509_certificate(certificate)
    files.write_files(out, {CERT: certificate, CA: ca})
    if who.role != "coordinator":
        members = _listing(members, who, {*_listed(members, who), who.name})
    save_roster(roster, members)
    return [
        f"the CA {link.subject.rfc4514_string()!r} {chain.ending(chain.expiry(link))}, and this "
        "certificate fails with it. Renew the CA, as with `arguendo ca renew`."
        for link in chain.path_up(issued, x509.load_pem_x509_certificates(ca))
        if chain.expiry(link) < chain.expiry(issued)
    ]


def revoke(certificate_file: Path, ca_folder: Path, roster: Path) -> tuple[str, list[Path]]:
    """Gives the name in the certificate, and the rosters that now refuse its key.

    The roster of the CA that issued it is one of them, since it may be copied over the other.
    """
    certificate, *above = _certificates(certificate_file)
    names = pki.names_in(_pem(certificate_file))
    if not any({"site", "operator"} & set(name.split(".")[1:2]) for name in names):
        raise InputError(
            f"{certificate_file} is not the certificate of a site or an operator. If the "
            "coordinator's key or the CA's is lost, make a new CA."
        )
    rosters, own = [roster], ca_folder / ROSTER
    if own.exists() and (ca_folder / CA).exists():
        trusted = _certificates(ca_folder / CA)
        issued = any(link in trusted for link in chain.path_up(certificate, [*trusted, *above]))
        is_own = own.resolve() == roster.resolve()
        if issued and not is_own:
            rosters.append(own)
        if is_own and not issued:
            raise InputError(
                f"{certificate_file} is not from the CA in {ca_folder}. Give its own study's --ca "
                "or --roster, or a file that has the certificate's whole chain."
            )
    for path in rosters:
        save_roster(path, revoking(load_roster(path), chain.key_id(certificate)))
    return ", ".join(names), rosters


def revoking(members: Roster, *keys: str) -> Roster:
    return members.model_copy(update={"revoked": tuple(dict.fromkeys([*members.revoked, *keys]))})


def remove(who: Identity, roster: Path) -> None:
    members = load_roster(roster)
    if who.name not in (names := _listed(members, who)):
        raise InputError(f"{roster} does not list {who}. It lists: {', '.join(names) or 'none'}.")
    save_roster(roster, _listing(members, who, {*names} - {who.name}))


def lists(roster: Path, who: Identity) -> bool:
    return roster.exists() and who.name in _listed(load_roster(roster), who)


def lists_holder(roster: Path, certificate_file: Path) -> bool:
    starts = tuple(who.dns_name("") for who in load_roster(roster).parties())
    return any(name.startswith(starts) for name in pki.names_in(_pem(certificate_file)))


def save_roster(path: Path, members: Roster) -> None:
    """Keeps comments. Replaces the file whole, as a coordinator may read it at any moment."""
    path = path.resolve()  # a link to the coordinator's copy must stay a link
    document = tomlkit.parse(files.read_text(path) if path.exists() else _NEW_ROSTER)
    for name, wanted in members.model_dump(exclude={"version"}).items():
        if wanted and name not in document:
            document[name] = []
        listed = document.get(name, [])
        for index in reversed(range(len(listed))):
            if listed[index] not in wanted:
                del listed[index]
        for entry in wanted:
            if entry not in listed:
                listed.append(entry)
    files.write_files(path.parent, {path.name: document.as_string().encode()})
    state.hand_back(path.parent, glob.escape(path.name))


def _listed(members: Roster, who: Identity) -> tuple[str, ...]:
    return members.sites if who.role == "site" else members.operators


def _listing(members: Roster, who: Identity, names: set[str]) -> Roster:
    return members.model_copy(update={f"{who.role}s": tuple(sorted(names))})


def _pem(path: Path) -> bytes:
    return files.read_text(path).encode()


def _certificates(path: Path) -> list[x509.Certificate]:
    try:
        return x509.load_pem_x509_certificates(_pem(path))
    except ValueError as error:
        raise InputError(f"{path} is not a PEM certificate.") from error


def _own_key(path: Path) -> bytes:
    """The key in a file. A new one is private from its first byte, and is there whole or not."""
    if not os.path.lexists(path):
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".", delete=False) as draft:
                draft.write(pki.new_key())
                draft.flush()
                os.fsync(draft.fileno())
            Path(draft.name).replace(path)
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}") from error
    return _pem(path)


def request_for(key: Path, who: Identity, domain: str) -> bytes:
    try:
        return pki.new_request(_own_key(key), who, domain)
    except ValueError as error:
        raise InputError(f"cannot use {key}: {error}.") from error


def _check_owner(out: Path, who: Identity, domain: str) -> None:
    """Two parties with one key could each speak as the other."""
    for name in (CERT, REQUEST):
        if (out / name).exists():
            _check_names(out / name, who, domain, "Give each party a folder of its own with --out.")


def _check_names(path: Path, who: Identity, domain: str, advice: str) -> None:
    try:
        names = pki.names_in(_pem(path))
    except ValueError as error:
        raise InputError(f"{path} is not a PEM certificate or signing request.") from error
    if names and who.dns_name(domain) not in names:
        raise InputError(f"{path} is for {', '.join(names)}, not {who.dns_name(domain)}. {advice}")
