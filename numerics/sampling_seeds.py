"""Independent random streams for the sampler."""

from __future__ import annotations

import hashlib
from numbers import Integral

import numpy as np

from hymkit.bridge.errors import InputError

Seed = int | tuple[int, ...]


def is_whole(number: object) -> bool:
    return isinstance(number, Integral) and not isinstance(number, bool)


def generator(seed: Seed, purpose: str = "draw") -> np.random.Generator:
    """A stream for each seed and purpose.

    The seed is hashed. NumPy's own mixing would make (1,) and (1, 0) the same stream, and would repeat the
    numbers from which a user drew the coefficients of the equations.
    """
    words = seed if isinstance(seed, tuple) else (seed,)
    if not all(map(is_whole, words)):
        raise InputError(f"expected a whole number or a tuple of them as the seed, found {seed!r}")
    digest = hashlib.sha256(repr((purpose, *map(int, words))).encode()).digest()
    return np.random.default_rng(int.from_bytes(digest))
