"""Holomorphic frames of a bundle near each point, as rows of components in B."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from hymkit.bridge.compiled import shared_jit
from hymkit.bridge.evaluators import evaluator
from hymkit.bridge.plain import BundleData, Charts
from hymkit.numerics.geometry import Block, Geometry
from hymkit.numerics.jets import Jet
from hymkit.numerics.sharpness import Sharpness
from hymkit.numerics.small import complement, dagger, matmul, right_inverse, trace, transpose, whiten


class Frame(NamedTuple):
    """A holomorphic frame to first order: values, then derivatives along the tangents, on axis 1.

    V is the span of `quotient` (N, 1 + m, rank, rank B) modulo that of `divided` (N, 1 + m, rank A, rank B).
    `log_volume` (N, 1 + m) is the logarithm of the frame's holomorphic volume.
    """

    divided: Array
    quotient: Array
    log_volume: Array

    @property
    def rows(self) -> Array:
        return jnp.concatenate([self.divided, self.quotient], 2)

    def components(self) -> Array:
        """The holomorphic matrix (N, 1 + m, rank B, rank) that takes a vector of V to its components."""
        inverse = right_inverse(self.rows[:, :1])
        d = -matmul(inverse, matmul(self.rows[:, 1:], inverse))
        return jnp.concatenate([inverse, d], 1)[..., self.divided.shape[2] :]

    def inherited(self, gram: Array) -> Jet:
        """The metric that V inherits from one on B with this table: restrict, then a Schur complement."""
        # E M E^dagger, by transposes, so that both holomorphic factors stand on the right.
        columns = transpose(self.rows)
        half = Jet.of_gram(gram).each(transpose).times_holomorphic(columns)
        metric = half.dagger().times_holomorphic(columns).each(transpose)
        if not self.divided.shape[2]:
            return metric
        low, high = slice(self.divided.shape[2]), slice(self.divided.shape[2], None)
        mixed = metric.block(high, low)
        lost = mixed.times(metric.block(low, low).inverse()).times(mixed.dagger())
        return metric.block(high, high).plus(lost, -1.0)


class Fibres:
    """Makes the frames of one bundle."""

    def __init__(self, geometry: Geometry, bundle: BundleData) -> None:
        self.geometry, self.bundle = geometry, bundle
        presentation = bundle.presentation
        if isinstance(presentation, Charts):
            self._frames = evaluator(presentation.frames, geometry.backend)
            self._volumes = evaluator(presentation.volumes, geometry.backend)
            self.frame = shared_jit(self._best_chart)
        else:
            self.f = evaluator(presentation.f, geometry.backend)
            self._g = evaluator(presentation.g, geometry.backend)
            self.frame = shared_jit(self._monad_frame)

    @cached_property
    def sharpness(self) -> Sharpness | None:
        """Of the maps of a monad, if it has any."""
        presentation = self.bundle.presentation
        if isinstance(presentation, Charts):
            return None
        f, g = presentation.f, presentation.g
        maps = (f, self.f, f.shape[0]), (g, lambda *point: transpose(self._g(*point)), g.shape[1])
        return Sharpness.largest(
            [Sharpness.of_map(self.geometry, rows, rank) for terms, rows, rank in maps if len(terms.entries)]
        )

    def stream(self, seed: int, purpose: str) -> Iterator[Block]:
        return self.geometry.stream(seed, purpose, self.sharpness)

    def _monad_frame(self, z: Array, tangents: Array) -> Frame:
        f, g = transpose(self.f(z, tangents)), transpose(self._g(z, tangents))
        beta = transpose(right_inverse(transpose(f[:, :1])))
        rows = complement(jnp.concatenate([g[:, :1], dagger(f[:, :1])], 2))
        d_rows = -matmul(matmul(rows, f[:, 1:]), beta)
        volume = jnp.linalg.det(jnp.concatenate([g[:, :1], rows, beta], 2))
        d_log = trace(matmul(g[:, 1:], right_inverse(g[:, :1]))) - trace(matmul(beta, f[:, 1:]))
        return Frame(g, jnp.concatenate([rows, d_rows], 1), jnp.concatenate([jnp.log(volume), d_log], 1))

    def _best_chart(self, z: Array, tangents: Array) -> Frame:
        volumes, each = self._volumes(z, tangents), jnp.arange(len(z))
        chart = jnp.argmax(abs(volumes[:, 0]), 1)
        rows, volume = transpose(self._frames(z, tangents)[each, :, chart]), volumes[each, :, chart]
        white, log_det = whiten(matmul(rows[:, :1], dagger(rows[:, :1])))
        log_volume = jnp.concatenate([jnp.log(volume[:, :1]) - log_det / 2, volume[:, 1:] / volume[:, :1]], 1)
        return Frame(rows[:, :, :0], matmul(white, rows), log_volume)


def sharpest(summands: Sequence[Fibres]) -> Sharpness | None:
    """The largest `sharpness` among several bundles."""
    return Sharpness.largest([fibres.sharpness for fibres in summands if fibres.sharpness])
