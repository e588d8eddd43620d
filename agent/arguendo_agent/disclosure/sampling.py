"""Exact draws from the discrete Gaussian, as a function of a secret key.

This is the sampler of Canonne, Kamath and Steinke, "The Discrete Gaussian for Differential Privacy"
(2020), algorithms 1 to 3. It uses whole numbers only: the gaps between floats would show through
the noise.
"""

import math
import struct
from collections.abc import Iterator

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

_WORD_BITS = 64
_BLOCK = struct.Struct("<512Q")


def discrete_gaussian(key: bytes, variance: int, size: int) -> list[int]:
    """Independent draws, in which x has a chance proportional to exp(−x² / (2 · variance)).

    The same 32-byte key gives the same draws, so a key must serve one statistic only.
    """
    if variance < 1:
        raise ValueError("the variance must be a positive whole number")
    coins = _Coins(key)
    return [_gaussian(coins, variance) for _ in range(size)]


def _words(key: bytes) -> Iterator[int]:
    stream = Cipher(algorithms.AES256(key), modes.CTR(bytes(16))).encryptor()
    while True:
        yield from _BLOCK.unpack(stream.update(bytes(_BLOCK.size)))


class _Coins:
    def __init__(self, key: bytes) -> None:
        self._word = _words(key).__next__

    def below(self, bound: int) -> int:
        """Uniform on 0 to `bound` − 1."""
        bits = (bound - 1).bit_length()
        while True:
            number, drawn = self._word(), _WORD_BITS
            while drawn < bits:
                number, drawn = number << _WORD_BITS | self._word(), drawn + _WORD_BITS
            number >>= drawn - bits
            if number < bound:
                return number

    def bernoulli(self, top: int, bottom: int) -> bool:
        """Whether a uniform real is under top / bottom. Digits are drawn until that is clear."""
        while 0 < top < bottom:
            top = (top << _WORD_BITS) - self._word() * bottom
        return top > 0

    def bernoulli_exp(self, top: int, bottom: int) -> bool:
        """True with the chance exp(−top / bottom)."""
        while top > bottom:
            if not self.bernoulli_exp(1, 1):
                return False
            top -= bottom
        tosses = 1
        while self.bernoulli(top, bottom * tosses):
            tosses += 1
        return tosses % 2 == 1


def _laplace(coins: _Coins, scale: int) -> int:
    while True:
        magnitude, negative = divmod(coins.below(2 * scale), 2)
        if not coins.bernoulli_exp(magnitude, scale):
            continue
        while coins.bernoulli_exp(1, 1):
            magnitude += scale
        if magnitude or not negative:
            return -magnitude if negative else magnitude


def _gaussian(coins: _Coins, variance: int) -> int:
    scale = math.isqrt(variance) + 1
    while True:
        draw = _laplace(coins, scale)
        if coins.bernoulli_exp((abs(draw) * scale - variance) ** 2, 2 * variance * scale**2):
            return draw
