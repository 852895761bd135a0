"""Plain data for products of the summands of V and V*, and for the couplings between them.

A word is a row of letters, and stands for their exterior product.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hymkit.bridge.plain import Symmetry


@dataclass(frozen=True, eq=False)
class Words:
    """A product of exterior powers, as a part of one exterior power of the direct sum of its factors.

    The letters of `vectors` and `targets` number the summands of B of each factor in turn, then those of C.
    `vectors` (rank B, length) are the product's own B, and `targets` end in one letter of C. The letters of
    `frames` (rank, length) number the vectors of a frame of each factor in turn.
    """

    vectors: np.ndarray
    targets: np.ndarray
    frames: np.ndarray


@dataclass(frozen=True, eq=False)
class ProductData:
    """One direct summand of an exterior power or of End V. Its `factors` are (summand of V, whether dual).

    `positions` place its B in that of the whole. `degrees` and `symmetry` are as in `BundleData`.
    """

    factors: tuple[tuple[int, bool], ...]
    words: Words
    positions: tuple[int, ...]
    degrees: np.ndarray
    symmetry: Symmetry

    @property
    def rank(self) -> int:
        return len(self.words.frames)


@dataclass(frozen=True, eq=False)
class VertexData:
    """T(x, y, z) = vol(frame)^volume tensor[I, J, K] x_I y_J z_K, in any frame of V and its dual frame.

    The `words` of each leg are in the letters of V + V*.
    """

    words: tuple[Words, ...]
    tensor: np.ndarray
    volume: int
