"""Mail that is encrypted from site to site, as all that the coordinator relays is. It does no I/O.

At step 0, two sites that relay send each other a random salt. Once they have agreed a secret, each
sends the other one envelope at every step, with a message in it or none, so that one that is held
back is missed. The secret is the same when a run is replayed, and the salts are not: no key and
nonce are used twice, and an envelope of one attempt is void in any other.
"""

import secrets
from collections.abc import Collection, Mapping
from contextlib import suppress

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

from arguendo_agent.disclosure.derivation import derive
from arguendo_core.errors import ProtocolError
from arguendo_core.net.parts import ENVELOPE
from arguendo_core.wire.codec import Packet

_SALT_BYTES = 16
_NONCE_BYTES = 12


class Relay:
    """One site's end, for one attempt at a run. `peers` are the other sites that relay."""

    def __init__(self, site: str, peers: Collection[str]) -> None:
        self._site, self._peers = site, sorted(peers)
        self._salts = {site: secrets.token_bytes(_SALT_BYTES)}
        self._pairwise: dict[str, bytes] = {}
        self._sealed = -1

    def seal(
        self, step: int, mail: Mapping[str, Packet], pairwise: Mapping[str, bytes]
    ) -> dict[str, bytes]:
        """The envelopes to send with this step's reply, by recipient."""
        if step <= self._sealed:  # the step is the nonce
            raise ProtocolError("a step was asked for twice")
        self._sealed = step
        if step > 0 and pairwise:
            self._pairwise = {peer: pairwise[peer] for peer in self._peers}
        if (mail.keys() & self._peers) - self._pairwise.keys():
            raise ProtocolError("the coordinator asked for mail before the sites had agreed keys")
        if step == 0:
            return dict.fromkeys(self._peers, self._salts[self._site])
        envelopes = {}
        for peer in self._pairwise:
            content = _content(mail[peer]) if peer in mail else b""
            envelopes[peer] = self._cipher(self._site, peer).encrypt(_nonce(step), content, None)
        return envelopes

    def open(self, step: int, envelopes: Mapping[str, bytes]) -> dict[str, Packet]:
        """The messages in the envelopes that the peers sealed at that step, by sender."""
        if step == 0:
            self._salts |= {peer: envelopes.get(peer, b"") for peer in self._peers}
            return {}
        mail = {}
        for peer in self._pairwise:
            cipher = self._cipher(peer, self._site)
            try:
                content = cipher.decrypt(_nonce(step), envelopes.get(peer, b""), None)
            except InvalidTag:
                raise ProtocolError(
                    f"the mail from site {peer} was altered, replayed or held back on its way "
                    "through the coordinator"
                ) from None
            if content:
                mail[peer] = _packet(content)
        return mail

    def _cipher(self, sender: str, recipient: str) -> ChaCha20Poly1305:
        secret = self._pairwise[recipient if sender == self._site else sender]
        salts = self._salts[sender], self._salts[recipient]
        return ChaCha20Poly1305(derive(secret, "relay", sender, recipient, *salts))


def sealed_letter(packet: Packet, secret: bytes, sender: str, step: int) -> Packet:
    """For a direct link, whose other end may hold another key than the one that was accepted."""
    salt = secrets.token_bytes(_SALT_BYTES)
    cipher = ChaCha20Poly1305(derive(secret, "letter", sender, salt))
    return Packet(ENVELOPE, salt + cipher.encrypt(_nonce(step), _content(packet), None))


def opened_letter(letter: Packet, secret: bytes | None, sender: str, step: int) -> Packet:
    """`secret` is None until it has been agreed with the sender."""
    if letter.kind != ENVELOPE:
        return letter
    salt, sealed = letter.data[:_SALT_BYTES], letter.data[_SALT_BYTES:]
    if secret:
        with suppress(InvalidTag):
            cipher = ChaCha20Poly1305(derive(secret, "letter", sender, salt))
            return _packet(cipher.decrypt(_nonce(step), sealed, None))
    raise ProtocolError("the mail is not sealed with this run's key")


def _content(packet: Packet) -> bytes:
    return packet.kind.encode() + b"\0" + packet.data


def _packet(content: bytes) -> Packet:
    kind, _, data = content.partition(b"\0")
    return Packet(kind.decode(errors="replace"), data)


def _nonce(step: int) -> bytes:
    return step.to_bytes(_NONCE_BYTES)
