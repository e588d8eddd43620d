"""Keys from keys, and pseudo-random words from a key."""

import numpy as np
from cryptography.hazmat.primitives import hashes, hmac
from cryptography.hazmat.primitives.ciphers import Cipher, CipherContext, algorithms, modes

from arguendo_core.statistics.residues import Words

_FROM_ZERO = modes.CTR(bytes(16))


def derive(key: bytes, *parts: bytes | str) -> bytes:
    """32 bytes. Each part goes in with its length, so that no two lists of parts read alike."""
    mac = hmac.HMAC(key, hashes.SHA256())
    for part in parts:
        data = part.encode() if isinstance(part, str) else part
        mac.update(len(data).to_bytes(8) + data)
    return mac.finalize()


def stream(key: bytes) -> CipherContext:
    """It always starts alike, so a key must serve one purpose only."""
    return Cipher(algorithms.AES256(key), _FROM_ZERO).encryptor()


def words(key: bytes, count: int) -> Words:
    return np.frombuffer(stream(key).update(bytes(8 * count)), dtype="<u8")
