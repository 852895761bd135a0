"""Matrix-free least squares for ansätze that are far from linear in their parameters.

As in `stochastic`, a Kronecker product stands in for J^T J and the step length is Polyak's. But here J keeps
changing, and many of its columns start at zero. So the eigenvectors of the factors, one for each axis of an
array, follow the gradients, and each entry in that basis is scaled by its own running variance.

Polyak's length overshoots by far while the ansatz can remove only a part of the residual, and a nonlinear one
does not recover from that. So it is cut to a multiple of the best length on one batch, found by a secant.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import count
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from hymkit.bridge.compiled import quick_jit
from hymkit.numerics.device import block_size
from hymkit.numerics.geometry import Block
from hymkit.numerics.preconditioner import Matrices
from hymkit.numerics.small import dagger, squared
from hymkit.numerics.stochastic import Gradients, Objective

_KEEP = 0.98  # Of the running moments, at each step.
_FLOOR = 1e-4
# The weight of a long sum of past steps, over the share of the parameters that one batch determines.
_MEMORY = 2.5
_BEYOND_BEST = 1.4
_DIVERGED = 10.0  # The loss, over its least in this run.
WARM_UP = 10  # Steps.


def _along_axes(matrices: Sequence[Array], array: Array) -> Array:
    """The product of each matrix with its own axis of the array."""
    for matrix in matrices:
        array = jnp.tensordot(array, matrix, (0, 1))
    return array


class _Track(NamedTuple):
    """Of one array: the sums of G G^dagger for each axis, their eigenvectors, the variances of the entries
    of G in those bases, and the sum of past steps."""

    moments: tuple[Array, ...]
    bases: tuple[Array, ...]
    variances: Array
    momentum: Array

    @classmethod
    def empty(cls, gradient: Array) -> _Track:
        bases: Any = tuple(np.eye(side, dtype=gradient.dtype) for side in gradient.shape)
        zero: Any = np.zeros(gradient.shape, gradient.dtype)
        return jax.device_put(cls(tuple(0 * basis for basis in bases), bases, zero.real, zero))


@quick_jit
def _turned(track: _Track) -> _Track:
    bases = tuple(jnp.linalg.eigh(moment)[1] for moment in track.moments)
    overlaps = [squared(dagger(new) @ old) for new, old in zip(bases, track.bases, strict=True)]
    return track._replace(bases=bases, variances=_along_axes(overlaps, track.variances))


@quick_jit
def _observed(loss: Array, track: _Track, gradient: Array) -> tuple[_Track, Array]:
    """With this gradient counted, and the gradient in the tracked bases. It is divided by the residual."""
    gradient = jnp.nan_to_num(gradient / jnp.sqrt(loss), posinf=0, neginf=0).astype(gradient.dtype)
    turned = _along_axes(list(map(dagger, track.bases)), gradient)
    rows = (jnp.moveaxis(gradient, axis, 0).reshape(side, -1) for axis, side in enumerate(gradient.shape))
    moments = tuple(_KEEP * old + new @ dagger(new) for old, new in zip(track.moments, rows, strict=True))
    return track._replace(moments=moments, variances=_KEEP * track.variances + squared(turned)), turned


@quick_jit
def _moved(
    size: Array, length: float, decay: float, memory: float, matrix: Array, track: _Track, scaled: Array
) -> tuple[Array, _Track]:
    step = _along_axes(track.bases, size.astype(scaled.real.dtype) * scaled)
    momentum = decay * track.momentum + step
    return matrix - length * (step + memory * momentum), track._replace(momentum=momentum)


@quick_jit
def _scaled(
    variances: list[Array], turned: Matrices, loss: Array, curvature: Array
) -> tuple[list[Array], Array, Array]:
    """The preconditioned gradients, Polyak's factor for them, and the running curvature behind it."""
    mean = sum(v.sum() for v in variances) / sum(v.size for v in variances)
    scaled = [g / jnp.sqrt(v / (mean + 1e-30) + _FLOOR) for g, v in zip(turned, variances, strict=True)]
    ratio = sum(jnp.vdot(g, u).real for g, u in zip(turned, scaled, strict=True))
    curvature = jnp.where(curvature > 0, 0.9 * curvature + 0.1 * ratio, ratio)
    return scaled, jnp.where(ratio > 0, jnp.sqrt(loss) / jnp.maximum(curvature, ratio), 0), curvature


@quick_jit
def _slopes(before: Array, after: Array, gradient: Array, later: Array) -> Array:
    """Of the loss along a step, at its two ends."""
    return jnp.stack([jnp.vdot(each, before - after).real for each in (gradient, later)])


class Descent:
    """The steps on one objective. Each run of them goes on with the moments of the one before.

    Unless it `searches`, every step has Polyak's length.
    """

    def __init__(
        self, objective: Objective, start: Matrices, blocks: Iterator[Block], searches: bool = True
    ) -> None:
        self._blocks, self._block, self.batch = blocks, next(blocks), block_size()
        self._gradient = Gradients(objective, start, (self._block for _ in count()))
        self._tracks = [_Track.empty(gradient) for gradient in self._gradient(start)[0]]
        unknowns = sum(matrix.size * (1 + np.iscomplexobj(matrix)) for matrix in start)
        self._memory = float(np.clip(_MEMORY * block_size() / unknowns, 0.03, 0.2))
        self._curvature = jnp.zeros((), "float32")
        self._searches, self._best = searches, 0.1 if searches else 1.0
        self._caution, self._smoothed, self._safe = 1.0, np.inf, (np.inf, start)

    def _has_diverged(self, matrices: Matrices, loss: float, number: int) -> bool:
        """A loss of 0 means that no residual was finite. The best arrays of the run are kept."""
        self._smoothed = 0.8 * self._smoothed + 0.2 * loss if number else loss
        if not number or (loss > 0 and self._smoothed < self._safe[0]):
            self._safe = self._smoothed, matrices
        return not (loss > 0 and self._smoothed <= _DIVERGED * self._safe[0])

    def _search(self, matrices: Matrices, gradients: Matrices, moved: Matrices) -> None:
        """Update the best length, as a share of Polyak's, from a step of that length on the same points."""
        first, last = np.sum(list(map(_slopes, matrices, moved, gradients, self._gradient(moved)[0])), 0)
        bend = np.clip(np.nan_to_num(1 - last / first, nan=np.inf), 0.5, 8) if first > 0 else 1
        self._best = min(self._best / float(bend) ** 0.5, 1.0)

    def step(self, matrices: Matrices, number: int, length: float) -> tuple[Matrices, float]:
        self._block, self._caution = next(self._blocks), min(1.002 * self._caution, 1)
        gradients, loss = self._gradient(matrices)
        if self._has_diverged(matrices, float(loss), number):
            (self._smoothed, matrices), self._caution = self._safe, self._caution / 2
            self._tracks = [track._replace(momentum=jnp.zeros_like(track.momentum)) for track in self._tracks]
            return matrices, self._smoothed
        tracks, turned = zip(*map(partial(_observed, loss), self._tracks, gradients), strict=True)
        variances = [track.variances for track in tracks]
        scaled, size, self._curvature = _scaled(variances, turned, loss, self._curvature * (number > 0))

        def moved(length: float, decay: float, memory: float) -> Any:
            return zip(
                *map(partial(_moved, size, length, decay, memory), matrices, tracks, scaled), strict=True
            )

        if (is_due := number < WARM_UP or number % 10 == 0) and self._searches:
            self._search(matrices, gradients, next(moved(self._best, 0.0, 0.0)))
        result, kept = moved(
            length * self._caution * min(_BEYOND_BEST * self._best, 1), number / (number + 4), self._memory
        )
        self._tracks = list(map(_turned, kept) if is_due else kept)
        return result, float(loss)
