"""Weighted random points on a complete intersection: all the roots of random linear slices."""

from __future__ import annotations

import hashlib
from numbers import Integral
from typing import NamedTuple

import jax
import numpy as np

from hymkit.bridge.errors import InputError, SingularError
from hymkit.bridge.plain import ManifoldData
from hymkit.numerics.roots import LineSolver
from hymkit.numerics.sampling_arrays import orthonormalise
from hymkit.numerics.sampling_equations import Equations
from hymkit.numerics.slices import SliceKinds

Seed = int | tuple[int, ...]


class Sample(NamedTuple):
    """Points z (N, coordinates) of unit norm in each factor, with E[mean(mass f)] = Integral f |Omega|^2.

    `cluster` (N,) numbers the slices from 0. Points of different slices are independent.
    """

    z: jax.Array
    mass: jax.Array
    cluster: jax.Array


class Sampler:
    """Draws points on one manifold."""

    def __init__(self, manifold: ManifoldData) -> None:
        self.manifold = manifold
        self._kinds = SliceKinds(manifold)
        self._kahler = np.ones(len(manifold.dimensions))
        self._equations = Equations(manifold, np.eye(len(manifold.factor_of)))
        self._solver = LineSolver(self._equations, self._kinds)

    def draw(self, count: int, seed: Seed) -> Sample:
        """Exactly `count` points. The same count and seed give the same points."""
        if not isinstance(count, Integral) or count <= 0:
            raise InputError(f"expected a positive whole number of points, found {count!r}")
        words = tuple(map(int, seed if isinstance(seed, tuple) else (seed,)))
        random = np.random.default_rng(int.from_bytes(hashlib.sha256(repr(words).encode()).digest()))
        plan = self._kinds.plan(self._kahler, count, random)
        volume = self._kinds.volumes(self._kahler).sum() / np.prod(self._equations.scales) ** 2
        points, masses = [], []
        for start in range(0, len(plan.kinds), 512):
            kinds = plan.kinds[start : start + 512]
            slices = self._solver.slices(random, kinds)
            w, solved = self._solver.solve(slices, kinds, 0)
            for attempt in range(1, 5):
                if not solved.all():
                    left = np.flatnonzero(~solved)
                    w[..., left], solved[left] = self._solver.solve(slices[..., left], kinds[left], attempt)
            if not solved.all():
                raise SingularError("a random line meets the manifold in a multiple point")
            sizes = self._kinds.roots[kinds]
            owner = np.repeat(np.arange(len(kinds)), sizes)
            slot = (np.arange(len(owner)) + random.integers(sizes)[owner]) % sizes[owner]
            w = w.reshape(len(w), -1).take(slot * len(kinds) + owner, axis=1)
            points.append(w.T)
            masses.append(volume / orthonormalise(self._equations.jacobian(w))[1].prod(axis=0))
        cluster = np.repeat(np.arange(len(plan.kinds)), self._kinds.roots[plan.kinds])
        window = slice(plan.skipped, plan.skipped + count)
        arrays = np.concatenate(points)[window], np.concatenate(masses)[window], cluster[window]
        with jax.enable_x64(True):
            return Sample(*jax.device_put(arrays))
