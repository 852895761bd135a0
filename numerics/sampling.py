"""Weighted random points on a complete intersection: all the roots of random linear slices."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import jax

from hymkit.bridge.errors import InputError, SizeError
from hymkit.bridge.plain import ManifoldData
from hymkit.numerics.device import double_precision, fitting, free_memory, on_cpu
from hymkit.numerics.sampling_blocks import DeviceBlocks
from hymkit.numerics.sampling_equations import Equations
from hymkit.numerics.sampling_frame import adapted_blocks
from hymkit.numerics.sampling_seeds import Seed, generator, is_whole

# Fewer points than this cannot fill a GPU. The host draws them as fast, and compiles nothing.
_SMALLEST_DEVICE_DRAW = 2048


class Sample(NamedTuple):
    """Points z (N, coordinates) of unit norm in each factor, with E[mean(mass f)] = Integral f |Omega|^2.

    `cluster` (N,) numbers the slices from 0. Points of different slices are independent. Every point has
    the same distribution, so any run of consecutive points is an unbiased sample too.
    """

    z: jax.Array
    mass: jax.Array
    cluster: jax.Array


class Sampler:
    """Draws points on one manifold, on a GPU if JAX has one."""

    def __init__(self, manifold: ManifoldData) -> None:
        self.manifold = manifold
        self._host = adapted_blocks(manifold)
        self._memory = free_memory()

    @property
    def equations(self) -> Equations:
        """The equations in the well-scaled coordinates in which the slices are drawn."""
        return self._host.equations

    def draw(self, count: int, seed: Seed) -> Sample:
        """Exactly `count` points. A count and seed give the same ones on all CPUs, and on all GPUs."""
        self._check(count)
        random = generator(seed)
        on_device = not on_cpu() and count >= _SMALLEST_DEVICE_DRAW
        blocks = self._device if on_device else self._host
        with double_precision():
            return Sample(*jax.device_put(blocks.run(blocks.kinds.plan(int(count), random), random)))

    @cached_property
    def _device(self) -> DeviceBlocks:
        equations = self.equations
        entries = equations.monomial_count + 4 * len(equations.degrees) * len(equations.frame)
        slots = fitting(16 * entries, self._memory / 16)
        return DeviceBlocks(self._host, min(slots, 2**20 if len(equations.degrees) == 1 else 2**18))

    def _check(self, count: int) -> None:
        if not is_whole(count) or count <= 0:
            raise InputError(f"expected a positive whole number of points, such as 10**5, found {count!r}")
        each = 2 * 16 * (len(self.equations.frame) + 1)  # the result, and one copy of it
        if int(count) * each > self._memory:
            raise SizeError(
                f"{count} points need about {int(count) * each // 10**9} GB, and the device has "
                f"{self._memory / 1e9:.0f} GB. Draw at most {self._memory // each} at a time"
            )
