"""Least squares over matrices on a stream of points, with no Jacobian ever formed.

Each step is a Gauss-Newton step in which a Kronecker product replaces J^T J. Its length is Polyak's,
loss / |gradient|^2, so there is no learning rate to tune. It falls to zero at the end to remove the noise.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from threadpoolctl import threadpool_limits

from hymkit.bridge.compiled import quick_jit, shared_jit
from hymkit.numerics.budget import Budget
from hymkit.numerics.device import block_size
from hymkit.numerics.geometry import Block
from hymkit.numerics.preconditioner import Matrices, Preconditioner, Sides

Linearised = tuple[Array, Callable[[Array], Matrices]]
"""Real residuals (N, equations), and the map from their cotangents to the direction of ascent."""

# A long sum of past steps speeds up the slow directions. Noise limits its weight to below the share of the
# parameters that one batch determines.
_MEMORY = 0.5
STEADY = 0.3  # The share of a run before the steps begin to shorten.
_LEAST_STEPS = 150
# Residuals for each parameter: enough to start the next ansatz well, and the least that a last one needs.
_PASSING, _LAST = 3, 5


@dataclass(frozen=True)
class Objective:
    """The residuals of some stacks of matrices. Their squares are minimised, about the mean if `centred`.

    If not `hermitian`, the matrices of a stack solve one system for many right-hand sides. `exact` gives the
    residuals of the start in double precision. Those beyond `outlier` times the mean count linearly (Huber).
    """

    linearise: Callable[[Matrices, Block], Linearised]
    exact: Callable[[Block], np.ndarray]
    hermitian: bool
    outlier: float
    centred: bool = False
    project: Callable[[Matrices], Matrices] = tuple


class Plan(NamedTuple):
    """A pass is one residual for each parameter. The next ansatz, if any, costs `growth` times more.

    The run winds down once the root mean square of the residuals is below `goal`. A last ansatz has the
    rest of the time, up to `most_passes`.
    """

    points_per_pass: float
    growth: float
    goal: float = 0.0
    most_passes: float = np.inf

    @property
    def passes(self) -> float:
        return _PASSING if self.growth else min(10 * _PASSING, self.most_passes)


def cast(tree: Any, single: bool) -> Any:
    narrow = {"c": jnp.complex64, "f": jnp.float32} if single else {}
    return jax.tree.map(lambda a: jnp.asarray(a, narrow.get(jnp.result_type(a).kind)), tree)


def _gradient(objective: Objective, single: bool, matrices: Matrices, block: Block, probe: Array) -> Any:
    """(gradient, loss) of a block, and its residuals. Where `probe` is not zero, it stands in for them."""
    raw, pull_back = objective.linearise(*cast((matrices, block), single))
    valid = jnp.isfinite(raw).all(1, keepdims=True)
    residuals, weights = jnp.where(valid, raw, 0), block.weight[:, None] * valid / len(block.weight)
    if objective.centred:
        residuals -= (weights * residuals).sum() / weights.sum()
    sizes = jnp.sqrt((residuals**2).sum(1, keepdims=True))
    residuals *= jnp.minimum(1, objective.outlier * (weights * sizes).sum() / (sizes + 1e-30))
    residuals = jnp.where(probe == 0, residuals, probe)
    return (pull_back(cast(weights * residuals, single)), (weights * residuals**2).sum()), raw


@quick_jit
def _plus(total: Any, part: Any) -> Any:
    return jax.tree.map(jnp.add, total, part)


class Gradients:
    """Gradients on at least `batch` points, in single precision if that keeps the residuals to 3%."""

    def __init__(
        self, objective: Objective, start: Matrices, blocks: Iterator[Block], batch: int = 1
    ) -> None:
        first = next(blocks)
        exact = objective.exact(first)
        self._blocks, self._project = blocks, shared_jit(objective.project)
        self._signs, self._no_probe = np.random.default_rng(0), jnp.zeros(exact.shape)
        self._of_block = shared_jit(partial(_gradient, objective, True))
        rounded = np.asarray(self._of_block(start, first, self._no_probe)[1])
        valid = np.isfinite(exact)
        if np.mean(abs(rounded - exact)[valid] <= 0.03 * exact[valid].std()) < 0.99:
            self._of_block = shared_jit(partial(_gradient, objective, False))
        self.blocks_per_batch = -(-batch // block_size())

    def __call__(self, matrices: Matrices, probing: bool = False) -> tuple[Matrices, Array]:
        total = None
        for _ in range(self.blocks_per_batch):
            probe = self._signs.choice([-1.0, 1.0], self._no_probe.shape) if probing else self._no_probe
            part = self._of_block(matrices, next(self._blocks), probe)[0]
            total = part if total is None else _plus(total, part)
        assert total is not None
        return self._project(total[0]), total[1]


class _State(NamedTuple):
    matrices: Matrices
    momenta: Matrices
    curvature: Array


@quick_jit
def _step(
    state: _State, gradients: Matrices, loss: Array, inverses: Any, length: float, memory: float, decay: float
) -> _State:
    directions = list(map(Sides.around, inverses, gradients))
    ratio = sum(jnp.vdot(g, u).real for g, u in zip(gradients, directions, strict=True)) / loss
    valid = jnp.isfinite(ratio) & (ratio > 0)
    smoothed = jnp.where(state.curvature > 0, 0.9 * state.curvature + 0.1 * ratio, ratio)
    curvature = jnp.where(valid, smoothed, state.curvature)
    scale = (1 / jnp.maximum(curvature, ratio)).astype(directions[0].real.dtype)
    directions = [jnp.where(valid, u * scale, 0) for u in directions]
    momenta = tuple(decay * m + u for m, u in zip(state.momenta, directions, strict=True))
    moves = zip(state.matrices, directions, momenta, strict=True)
    return _State(tuple(matrix - length * (u + memory * m) for matrix, u, m in moves), momenta, curvature)


def minimise(
    objective: Objective, start: Matrices, blocks: Iterator[Block], plan: Plan, budget: Budget
) -> Matrices:
    """Improve on `start`: briefly if there is time for the next ansatz too, and else up to the deadline."""
    # Idle BLAS threads spin, and would take the cores from XLA.
    with threadpool_limits(1, "blas"):
        # The preconditioner costs about as much as one point for each row of a matrix.
        rows = max(stack.shape[1] for stack in start)
        gradient = Gradients(objective, start, blocks, 3 * rows if objective.hermitian else 3 * rows // 2)
        preconditioner = Preconditioner(partial(gradient, start, True), objective.hermitian)
        precision = preconditioner.inverses[0].left.dtype
        state = _State(start, tuple(jnp.zeros(stack.shape, precision) for stack in start), jnp.zeros(()))
        share = gradient.blocks_per_batch * block_size() / plan.points_per_pass
        planned, memory = plan.passes / share, min(_MEMORY * share, 0.2)
        steps, began, times = max(planned, _LEAST_STEPS), budget.spent, []
        smoothed, losses, initial, caution = 0.0, [], state, 1.0
        for step in count():
            by_time = (budget.spent - began) / max(budget.seconds - began, 1e-9)
            progress = max(step / steps, by_time)
            if progress >= 1:
                break
            gradients, loss = gradient(state.matrices)
            if step % 4 == 0 or step < 12:
                preconditioner.observe(gradients, loss)
            if step in (11, 40) or step % 100 == 99:
                preconditioner.adapt()
            length = caution * float(min(1, (1 - progress) / (1 - STEADY), (step + 1) / 5))
            previous, state = (
                state,
                _step(state, gradients, loss, preconditioner.inverses, length, memory, 1 - 4 / (step + 5)),
            )
            jax.block_until_ready(previous)  # Stay one step ahead of the device, so that the clock is true.
            times.append(budget.spent)
            if step == 32:
                each = (times[32] - times[16]) / 16
                following = max(_LAST / share * plan.growth, steps * plan.growth**0.5) if plan.growth else 0
                if each * (steps - step + following) > budget.left:
                    steps = max(steps, plan.most_passes / share)
            losses.append(float(loss))
            if len(losses) >= 12 and np.median(losses[-7:]) > 1.5 * np.median(losses[:3]):
                state, losses, caution = initial, [], caution / 3  # The steps were too long to be stable.
            smoothed = 0.9 * smoothed + 0.1 * float(loss) / gradient.blocks_per_batch if step else float(loss)
            if step > 32 and smoothed < plan.goal**2 and progress < 0.6:
                steps = 1.6 * step
            budget.report()
    return state.matrices
