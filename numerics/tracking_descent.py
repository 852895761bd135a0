"""Matrix-free least squares for ansätze that are far from linear in their parameters.

As in `stochastic`, a Kronecker product stands in for J^T J and the step length is Polyak's. But here J keeps
changing, and many of its columns start at zero. So the eigenvectors of the two factors follow the gradients,
and each entry in that basis is scaled by its own running variance.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import count
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from threadpoolctl import threadpool_limits

from hymkit.numerics.budget import Budget
from hymkit.numerics.device import block_size
from hymkit.numerics.geometry import Block
from hymkit.numerics.preconditioner import Matrices
from hymkit.numerics.small import dagger, squared
from hymkit.numerics.stochastic import Gradients, Objective

_KEEP = 0.98  # Of the running moments, at each step.
_FLOOR = 1e-4
# The weight of a long sum of past steps, over the share of the parameters that one batch determines.
_MEMORY = 2.5
_STEADY = 0.3  # The share of a run before the steps begin to shorten.
_WARM_UP, _LEAST_PASS = 10, 10  # Steps.


class _Track(NamedTuple):
    """Of one matrix: the sums of G G^dagger and G^dagger G, their eigenvectors, the variances of the entries
    of G in those bases, and the sum of past steps."""

    moments: tuple[Array, Array]
    bases: tuple[Array, Array]
    variances: Array
    momentum: Array

    @classmethod
    def empty(cls, gradient: Array) -> _Track:
        left, right = (jnp.eye(side, dtype=gradient.dtype) for side in gradient.shape)
        return cls((0 * left, 0 * right), (left, right), 0 * gradient.real, 0 * gradient)


@jax.jit
def _turned(track: _Track) -> _Track:
    left, right = (jnp.linalg.eigh(moment)[1] for moment in track.moments)
    variances = (
        squared(dagger(left) @ track.bases[0]) @ track.variances @ squared(dagger(track.bases[1]) @ right)
    )
    return track._replace(bases=(left, right), variances=variances)


@jax.jit
def _observed(loss: Array, track: _Track, gradient: Array) -> tuple[_Track, Array]:
    """With this gradient counted, and the gradient in the tracked bases. It is divided by the residual."""
    gradient = jnp.nan_to_num(gradient / jnp.sqrt(loss), posinf=0, neginf=0).astype(gradient.dtype)
    turned = dagger(track.bases[0]) @ gradient @ track.bases[1]
    left, right = (_KEEP * moment for moment in track.moments)
    moments = left + gradient @ dagger(gradient), right + dagger(gradient) @ gradient
    return track._replace(moments=moments, variances=_KEEP * track.variances + squared(turned)), turned


@jax.jit
def _moved(
    size: Array, length: float, decay: float, memory: float, matrix: Array, track: _Track, scaled: Array
) -> tuple[Array, _Track]:
    step = track.bases[0] @ (size.astype(scaled.real.dtype) * scaled) @ dagger(track.bases[1])
    momentum = decay * track.momentum + step
    return matrix - length * (step + memory * momentum), track._replace(momentum=momentum)


@jax.jit
def _scaled(
    variances: list[Array], turned: Matrices, loss: Array, curvature: Array
) -> tuple[list[Array], Array, Array]:
    """The preconditioned gradients, Polyak's factor for them, and the running curvature behind it."""
    mean = sum(v.sum() for v in variances) / sum(v.size for v in variances)
    scaled = [g / jnp.sqrt(v / mean + _FLOOR) for g, v in zip(turned, variances, strict=True)]
    ratio = sum(jnp.vdot(g, u).real for g, u in zip(turned, scaled, strict=True))
    curvature = jnp.where(curvature > 0, 0.9 * curvature + 0.1 * ratio, ratio)
    return scaled, jnp.sqrt(loss) / jnp.maximum(curvature, ratio), curvature


class Descent:
    """The runs of one objective over plain matrices. Each goes on with the moments of the one before."""

    def __init__(self, objective: Objective, start: Matrices, blocks: Iterator[Block]) -> None:
        self._gradient = Gradients(objective, start, blocks)
        self._tracks = [_Track.empty(gradient) for gradient in self._gradient(start)[0]]
        unknowns = sum(matrix.size * (1 + np.iscomplexobj(matrix)) for matrix in start)
        self._steps_per_pass = max(unknowns / block_size(), _LEAST_PASS)
        self._memory = float(np.clip(_MEMORY / self._steps_per_pass, 0.03, 0.2))
        self._curvature = jnp.zeros((), "float32")

    def _stepped(self, matrices: Matrices, step: int, length: float) -> tuple[Matrices, float]:
        """The next matrices, and the loss of these."""
        gradients, loss = self._gradient(matrices)
        tracks, turned = zip(*map(partial(_observed, loss), self._tracks, gradients), strict=True)
        variances = [track.variances for track in tracks]
        scaled, size, self._curvature = _scaled(variances, turned, loss, self._curvature * (step > 0))
        move = partial(_moved, size, length, step / (step + 4), self._memory)
        matrices, tracks = zip(*map(move, matrices, tracks, scaled), strict=True)
        self._tracks = list(map(_turned, tracks) if step < _WARM_UP or step % 10 == 0 else tracks)
        return matrices, float(loss)

    def run(self, matrices: Matrices, passes: float, goal: float, budget: Budget) -> Matrices:
        """Use `passes` residuals for each unknown, fewer at the deadline or once their size meets `goal`."""
        steps, began, smoothed = passes * self._steps_per_pass, budget.spent, 0.0
        # Idle BLAS threads spin, and would take the cores from XLA.
        with threadpool_limits(1, "blas"):
            for step in count():
                progress = max(step / steps, (budget.spent - began) / max(budget.seconds - began, 1e-9))
                if progress >= 1:
                    break
                length = min(1, (1 - progress) / (1 - _STEADY), step / _WARM_UP)
                matrices, loss = self._stepped(matrices, step, float(length))
                smoothed = 0.9 * smoothed + 0.1 * loss if step else loss
                if step > 3 * _WARM_UP and smoothed < goal**2 and progress < 0.6:
                    steps = min(steps, 1.6 * step)
                budget.report()
        return matrices
