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

from hymkit.bridge.compiled import shared_jit
from hymkit.bridge.plain import ManifoldData
from hymkit.bridge.sections import SectionEvaluator
from hymkit.bridge.sharding import spread
from hymkit.numerics.axes import Axes
from hymkit.numerics.device import block_size, bytes_to_keep
from hymkit.numerics.points import Points
from hymkit.numerics.sampling import Sample, Sampler
from hymkit.numerics.sharpness import Candidates, Sharpness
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
        self.equations = SectionEvaluator(manifold.equation_sections, backend)
        self.frames = shared_jit(self._frames)
        self.scaled, self._gather = shared_jit(self._scaled), shared_jit(self._gathered)
        # Points are cheap on a hypersurface, and dear where roots must be tracked.
        self._spare = 4 if len(manifold.degrees) == 1 else 1

    @cached_property
    def pilot(self) -> Sample:
        """Points that only set scales and guide searches."""
        return self.sampler.draw(block_size() * _BLOCKS_PER_DRAW, (0, 0, 0))

    @cached_property
    def rough_omega_volume(self) -> float:
        """The integral of |Omega|^2 to some percent."""
        return float(np.mean(np.asarray(self.pilot.mass)))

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

    def _scaled(self, z: Array) -> Array:
        return z / self.axes.lengths(z)[:, self.manifold.factor_of]

    def _gathered(self, z: Array, chosen: Array) -> Array:
        return self._scaled(z[chosen])

    def stream(self, seed: int, purpose: str, sharpness: Sharpness | None = None) -> Iterator[Block]:
        """Endless blocks. Streams of different seeds or purposes are independent.

        Heavy points lie where X is nearly singular and fits are hardest, so more points are drawn than kept,
        and the heavy ones are favoured. So are those of large `sharpness`, and more are drawn in its cores.
        """
        size = block_size() * _BLOCKS_PER_DRAW
        drawn = size * self._spare * (1 if sharpness is None else 4)
        for draw in count():
            key = (seed, crc32(purpose.encode()), draw)
            sample, random = self.sampler.draw(drawn, key), np.random.default_rng(key)
            weights = np.asarray(sample.mass) / self.rough_omega_volume
            offered = Candidates(sample.z, weights, np.sqrt(1 + weights**2), np.asarray(sample.cluster))
            offered = offered if sharpness is None else sharpness.favouring(offered, size, random)
            chosen, chance = _priority_sample(offered.weight * offered.need, size, random)
            order = np.argsort(offered.place[chosen], kind="stable")
            chosen, weights = chosen[order], (offered.weight[chosen] / chance * size / drawn)[order]
            clusters = np.unique(offered.place[chosen], return_inverse=True)[1] + draw * size
            for part in np.split(np.arange(size), _BLOCKS_PER_DRAW):
                z = spread(self._gather(offered.z, chosen[part]))
                yield spread(Block(z, *self.frames(z), *jax.device_put((weights[part], clusters[part]))))


def _priority_sample(
    priority: np.ndarray, size: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """`size` positions in order, and chances that make sums over them unbiased: priority sampling."""
    if size == len(priority):
        return np.arange(size), np.ones(size)
    keys = priority / (1 - random.random(len(priority)))
    order = np.argpartition(-keys, size)
    chosen = np.sort(order[:size])
    return chosen, np.minimum(1, priority[chosen] / keys[order[size]])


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

    def recycled(self, reuse: int, seed: int) -> Iterator[Block]:
        """Endless blocks, of which one in `reuse` is new. The rest are among those that memory can keep."""
        random = np.random.default_rng(seed)
        most = bytes_to_keep() / sum(leaf.nbytes for leaf in jax.tree.leaves(self.take(1)))
        yield from list(self.kept)
        for number in count():
            if number % reuse:
                yield self.kept[random.integers(len(self.kept))]
                continue
            block = next(self.fresh)
            if reuse > 1 and len(self.kept) < most:
                self.kept.append(block)
            elif reuse > 1:
                self.kept[number // reuse % len(self.kept)] = block
            yield block


def as_points(blocks: list[Block]) -> Points:
    parts = [(block.z, block.weight, block.cluster) for block in blocks]
    joined: list[Any] = [np.concatenate(arrays) for arrays in zip(*parts, strict=True)]
    return Points(Sample(*joined))
