"""The kinds of linear slice of a manifold, and the order in which a draw takes them."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from hymkit.bridge.plain import ManifoldData


@dataclass(frozen=True)
class Plan:
    """A run of slices, of the given kinds. The draw leaves out the first `skipped` of their roots."""

    kinds: np.ndarray
    skipped: int


class SliceKinds:
    """A slice of an n-fold is n hyperplanes, each in one factor: `factors` (kinds, n) says which.

    It has `roots` = H_i1 ... H_in points. For Gaussian hyperplanes their mean density is the product of the
    Fubini-Study forms of those factors. Kinds with no roots are left out.
    """

    def __init__(self, manifold: ManifoldData) -> None:
        choices = combinations_with_replacement(range(len(manifold.dimensions)), manifold.dimension)
        kept = [choice for choice in choices if manifold.intersections[choice]]
        self.factors = np.array(kept)
        self.roots = np.array([int(manifold.intersections[choice]) for choice in kept])
        self.width = int(self.roots.max())
        self.hyperplanes = np.array([np.bincount(row, minlength=len(manifold.dimensions)) for row in kept])
        self._repeats = np.array([math.prod(map(math.factorial, row)) for row in self.hyperplanes])

    def volumes(self, kahler: np.ndarray) -> np.ndarray:
        """The terms of pi^n (sum_i t_i H_i)^n / n!, one for each kind."""
        return np.prod(np.pi * kahler[self.factors], axis=1) * self.roots / self._repeats

    def plan(self, kahler: np.ndarray, count: int, random: np.random.Generator) -> Plan:
        """Independent slices with `count` roots between them, each root distributed as det g_t.

        Slices with many roots are more likely to straddle a given position. Starting at a random root of a
        slice chosen in proportion to its size makes the sequence stationary, so that every position has the
        same distribution and cutting the last slice short biases nothing.
        """
        if len(self.roots) == 1:
            return Plan(np.zeros(-(-count // self.width), np.int32), 0)
        shares = self.volumes(kahler)
        rates = shares / self.roots
        kinds = random.choice(len(shares), 1, p=shares / shares.sum())
        skipped = int(random.integers(self.roots[kinds[0]]))
        while (missing := count + skipped - self.roots[kinds].sum()) > 0:
            expected = missing * rates.sum() / shares.sum()
            more = random.choice(len(rates), int(expected + 4 * expected**0.5) + 1, p=rates / rates.sum())
            kinds = np.concatenate([kinds, more])
        needed = np.searchsorted(np.cumsum(self.roots[kinds]), count + skipped) + 1
        return Plan(kinds[:needed].astype(np.int32), skipped)
