"""A manifold as the solvers see it: blocks of weighted points, each with a tangent frame."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import count
from math import factorial
from typing import Any, NamedTuple
from zlib import crc32

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from hymkit.bridge.evaluators import evaluator
from hymkit.bridge.plain import ManifoldData
from hymkit.numerics.axes import Axes
from hymkit.numerics.device import block_size
from hymkit.numerics.points import Points
from hymkit.numerics.sampling import Sample, Sampler
from hymkit.numerics.tangent import tangent_frames

_BLOCKS_PER_DRAW = 8


class Block(NamedTuple):
    """Points z (N, coordinates) with tangents (N, m, coordinates), and whatever a stage keeps for each.

    `omega` is Omega of the tangents. The weights have mean about 1 in the measure |Omega|^2.
    """

    z: Array
    tangents: Array
    omega: Array
    weight: Array
    cluster: Array
    data: Any = ()


class Geometry:
    """The sampler and tangent frames of one manifold."""

    def __init__(self, manifold: ManifoldData, backend: str = "jax") -> None:
        self.manifold, self.backend = manifold, backend
        self.sampler = Sampler(manifold)
        self.axes = Axes.of(manifold, self.sampler.equations.frame)
        self.equations = evaluator(manifold.equations, backend)
        self.frames = jax.jit(self._frames)
        self._split = jax.jit(self._blocks)

    @cached_property
    def rough_omega_volume(self) -> float:
        """The integral of |Omega|^2 to some percent, which only sets scales."""
        return float(np.mean(np.asarray(self.sampler.draw(block_size() * _BLOCKS_PER_DRAW, (0, 0, 0)).mass)))

    def intersection(self, *classes: np.ndarray) -> float:
        """The integral over X of a product of n combinations of the hyperplane classes."""
        numbers = self.manifold.intersections.astype(float)
        for vector in classes:
            numbers = numbers @ vector
        return float(numbers)

    def volume(self, kahler: np.ndarray) -> float:
        """The integral of det g, pi^n (sum t_i H_i)^n / n!."""
        n = self.manifold.dimension
        return np.pi**n * self.intersection(*[kahler] * n) / factorial(n)

    def mean_curvature(self, c1: np.ndarray, kahler: np.ndarray) -> float:
        """Lambda F of the harmonic metric on a line bundle of class c1, n c1.t^(n-1) / t^n."""
        n = self.manifold.dimension
        return n * self.intersection(c1, *[kahler] * (n - 1)) / self.intersection(*[kahler] * n)

    def _frames(self, z: Array) -> tuple[Array, Array]:
        gradients = self.equations(z, jnp.eye(z.shape[1], dtype=z.dtype))[:, 1:]
        return tangent_frames(z, jnp.swapaxes(gradients, 1, 2), jnp.asarray(self.axes.membership))

    def _blocks(self, sample: Sample, scale: float, offset: int) -> list[Block]:
        z = sample.z / self.axes.lengths(sample.z)[:, self.manifold.factor_of]
        whole = Block(z, *self._frames(z), sample.mass / scale, sample.cluster + offset)
        size = block_size()
        return [
            jax.tree.map(lambda array, first=first: array[first : first + size], whole)
            for first in range(0, len(sample.z), size)
        ]

    def stream(self, seed: int, purpose: str) -> Iterator[Block]:
        """Endless blocks. Streams of different seeds or purposes are independent."""
        size = block_size() * _BLOCKS_PER_DRAW
        for draw in count():
            sample = self.sampler.draw(size, (seed, crc32(purpose.encode()), draw))
            yield from self._split(sample, self.rough_omega_volume, draw * size)


class Pool:
    """A stream of blocks, each prepared once and kept."""

    def __init__(self, stream: Iterator[Block], prepare: Callable[[Block], Block]) -> None:
        self.fresh = map(prepare, stream)
        self.kept: list[Block] = []

    def take(self, points: int) -> list[Block]:
        """The first blocks, with at least this many points."""
        blocks = -(-points // block_size())
        while len(self.kept) < blocks:
            self.kept.append(next(self.fresh))
        return self.kept[:blocks]


def as_points(blocks: list[Block]) -> Points:
    parts = [(block.z, block.weight, block.cluster) for block in blocks]
    return Points(Sample(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True))))
