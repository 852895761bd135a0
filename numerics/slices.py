"""The kinds of linear slice of a manifold, and the order in which a draw takes them."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from hymkit.bridge.plain import ManifoldData


@dataclass(frozen=True)
class Plan:
    """A run of slices, of the given kinds. The draw is `count` of their roots, after the first `skipped`.

    The roots of slice s are rotated by turns[s], so that their order says nothing about them.
    """

    kinds: np.ndarray
    turns: np.ndarray
    skipped: int
    count: int


class SliceKinds:
    """A slice of an n-fold is n hyperplanes, each in one factor: `factors` (kinds, n) says which.

    It has `roots` = H_i1 ... H_in points. For Gaussian hyperplanes their mean density is the product of the
    Fubini-Study forms of those factors. Mixed as in the expansion of (sum_i H_i)^n, the kinds have the
    density det g of the product metric, which vanishes nowhere. Kinds with no roots are left out.
    """

    def __init__(self, manifold: ManifoldData) -> None:
        choices = combinations_with_replacement(range(len(manifold.dimensions)), manifold.dimension)
        kept = [choice for choice in choices if manifold.intersections[choice]]
        self.factors = np.array(kept)
        self.roots = np.array([int(manifold.intersections[choice]) for choice in kept])
        self.width = int(self.roots.max())
        self.hyperplanes = np.array([np.bincount(row, minlength=len(manifold.dimensions)) for row in kept])
        repeats = np.array([math.prod(map(math.factorial, row)) for row in self.hyperplanes])
        self._rates = (1 / repeats) / np.sum(1 / repeats)
        self.volume = float(np.pi**manifold.dimension * np.sum(self.roots / repeats))

    def plan(self, count: int, random: np.random.Generator) -> Plan:
        """Independent slices with `count` roots between them, each root distributed as det g / volume.

        Slices with many roots are more likely to straddle a given position. Starting at a random root of a
        slice chosen in proportion to its size makes the sequence stationary, so that every position has the
        same distribution and cutting the last slice short biases nothing.
        """
        mean = self._rates @ self.roots
        kinds: np.ndarray
        if len(self.roots) == 1:
            kinds, skipped = np.zeros(-(-count // self.width), np.int32), 0
        else:
            kinds = random.choice(len(self.roots), 1, p=self._rates * self.roots / mean)
            skipped = int(random.integers(self.roots[kinds[0]]))
            while (missing := (count + skipped - self.roots[kinds].sum()) / mean) > 0:
                more = random.choice(len(self.roots), int(missing + 4 * missing**0.5) + 1, p=self._rates)
                kinds = np.concatenate([kinds, more])
            needed = np.searchsorted(np.cumsum(self.roots[kinds]), count + skipped) + 1
            kinds = kinds[:needed].astype(np.int32)
        return Plan(kinds, random.integers(2**30, size=len(kinds), dtype=np.int32), skipped, count)
