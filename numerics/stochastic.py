"""Least squares over matrices on a stream of points, with no Jacobian ever formed.

Each step is a Gauss-Newton step in which J^T J is replaced by a Kronecker product, one factor for each side
of the matrix. Its length is Polyak's, loss / |gradient|^2, so there is no learning rate to tune.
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

from hymkit.numerics.budget import Budget
from hymkit.numerics.device import block_size, on_cpu
from hymkit.numerics.geometry import Block, Pool
from hymkit.numerics.kernels import product
from hymkit.numerics.small import dagger

Matrices = tuple[Array, ...]
Linearise = Callable[[Matrices, Block], tuple[Array, Callable[[Array], Matrices]]]
"""Gives real residuals (N, equations), and the map from their cotangents to the direction of ascent."""

OPTIONS = dict(clip=2.5, power=0.25, memory=0.02, a=1.0, flat=0.3, batch=3.0, fisher=1.0)
_POOL_BYTES = 1.5e9
# Residuals for each parameter: enough to start the next ansatz well, and the least that a last one needs.
_PASSING, _LAST = 3, 5


@dataclass(frozen=True)
class Objective:
    """The residuals of some stacks of matrices. Their squares are minimised, about the mean if `centred`.

    If `hermitian`, each matrix of a stack is Hermitian and has its own preconditioner. If not, the matrices
    are solutions of one system with many right-hand sides, and share one.
    """

    linearise: Linearise
    hermitian: bool
    centred: bool = False
    project: Callable[[Matrices], Matrices] = lambda matrices: matrices


def _cast(tree: Any, single: bool) -> Any:
    narrow = {"c": jnp.complex64, "f": jnp.float32} if single else {}
    return jax.tree.map(lambda a: jnp.asarray(a, narrow.get(jnp.result_type(a).kind)), tree)


def _gradient(objective: Objective, single: bool, matrices: Matrices, block: Block, probe: Array) -> Any:
    """The gradient and loss of a block. Where `probe` is not zero, it stands in for the residuals."""
    residuals, pull_back = objective.linearise(*_cast((matrices, block), single))
    valid = jnp.isfinite(residuals).all(1, keepdims=True)
    residuals, weights = jnp.where(valid, residuals, 0), block.weight[:, None] * valid / len(block.weight)
    if objective.centred:
        residuals -= (weights * residuals).sum() / weights.sum()
    # Huber's loss: the few points with huge residuals would otherwise set the step for all.
    sizes = jnp.sqrt((residuals**2).sum(1, keepdims=True))
    residuals *= jnp.minimum(1, OPTIONS["clip"] * (weights * sizes).sum() / (sizes + 1e-30))
    residuals = jnp.where(probe == 0, residuals, probe)
    gradients = pull_back(_cast(weights * residuals, single))
    return gradients, (weights * residuals**2).sum()


class _Sides(NamedTuple):
    """One matrix for each side of a stack; `right` is unused for Hermitian stacks."""

    left: Any
    right: Any


def _sandwich(sides: _Sides, middle: Array, hermitian: bool) -> Array:
    return product(product(sides.left, middle), sides.left if hermitian else sides.right)


def _moments(gradient: Array, inverses: _Sides, hermitian: bool) -> _Sides:
    """G B G^dagger and G^dagger A G, for the inverses A and B of the factors of the Kronecker product."""
    left = product(product(gradient, inverses.left if hermitian else inverses.right), dagger(gradient))
    if hermitian:
        return _Sides(left, jnp.zeros((1, 1, 1), left.dtype))
    right = product(dagger(gradient), product(inverses.left, gradient))
    return _Sides(left.sum(0, keepdims=True), right.sum(0, keepdims=True))


_all_moments = jax.jit(
    lambda gradients, inverses, hermitian: tuple(
        map(partial(_moments, hermitian=hermitian), gradients, inverses)
    ),
    static_argnums=2,
)


def _power(matrix: np.ndarray, exponent: float, floor: float) -> np.ndarray:
    """Of a stack of positive matrices scaled to a mean eigenvalue of 1, and zero on their null spaces."""
    sizes, vectors = np.linalg.eigh(matrix) if on_cpu() else map(np.asarray, jnp.linalg.eigh(matrix))
    sizes = sizes / max(sizes.mean(), 1e-300)
    return (vectors * ((sizes > 0.01 * floor) * (abs(sizes) + floor) ** exponent)[:, None]) @ _dagger(vectors)


def _dagger(matrices: np.ndarray) -> np.ndarray:
    return matrices.swapaxes(-1, -2).conj()


class _State(NamedTuple):
    matrices: Matrices
    momenta: Matrices
    curvature: Array
    loss: Array


@partial(jax.jit, static_argnums=0)
def _step(
    hermitian: bool, state: _State, gradients: Matrices, loss: Array, inverses: Any, rates: Array
) -> _State:
    length, memory, decay = rates
    directions = [
        _sandwich(sides, gradient, hermitian) for sides, gradient in zip(inverses, gradients, strict=True)
    ]
    directions = [(u + dagger(u)) / 2 if hermitian else u for u in directions]
    ratio = sum(jnp.vdot(g, u).real for g, u in zip(gradients, directions, strict=True)) / loss
    valid = jnp.isfinite(ratio)
    curvature = jnp.where(
        valid, jnp.where(state.curvature > 0, 0.9 * state.curvature + 0.1 * ratio, ratio), state.curvature
    )
    scale = 1 / jnp.maximum(curvature, ratio)
    directions = [jnp.where(valid, u * scale.astype(u.real.dtype), 0) for u in directions]
    momenta = tuple(
        decay.astype(u.real.dtype) * m + u for m, u in zip(state.momenta, directions, strict=True)
    )
    moves = zip(state.matrices, directions, momenta, strict=True)
    matrices = tuple(matrix - length * (u + memory * m) for matrix, u, m in moves)
    return _State(matrices, momenta, curvature, jnp.where(valid, loss, state.loss))


@jax.jit
def _plus(total: Any, part: Any, keep: float = 1.0, weight: float = 1.0) -> Any:
    return jax.tree.map(lambda a, b: (keep * a + weight * jnp.nan_to_num(b)).astype(a.dtype), total, part)


def recycled(pool: Pool, reuse: int, random: np.random.Generator) -> Iterator[Block]:
    """Blocks without end, of which one in `reuse` is new while memory lasts."""
    yield from list(pool.kept)
    pool.take(1)
    most = (
        _POOL_BYTES
        * (1 if on_cpu() else 8)
        / sum(np.asarray(a).nbytes for a in jax.tree.leaves(pool.kept[0]))
    )
    for number in count():
        if number % reuse:
            yield pool.kept[random.integers(len(pool.kept))]
        elif reuse == 1:
            yield next(pool.fresh)
        elif len(pool.kept) < most:
            yield pool.take(block_size() * (len(pool.kept) + 1))[-1]
        else:
            pool.kept[number // reuse % len(pool.kept)] = block = next(pool.fresh)
            yield block


class Plan(NamedTuple):
    """Use `points`, unless the deadline leaves no time for `after` times as many more: then run up to it."""

    points: float
    after: float


def plan_for(points_per_pass: float, growth: float | None) -> Plan:
    """For an ansatz with one residual per parameter at so many points, if the next costs `growth` times more."""
    if growth is None:
        return Plan(10 * _PASSING * points_per_pass, 0)
    return Plan(_PASSING * points_per_pass, _LAST / _PASSING * growth)


def minimise(
    objective: Objective, start: Matrices, blocks: Iterator[Block], plan: Plan, budget: Budget
) -> Matrices:
    """Improve on `start`. Single precision is used if it gives the residuals there to a few percent."""
    hermitian, first = objective.hermitian, next(blocks)
    residuals = jax.jit(
        lambda single, *arrays: objective.linearise(*_cast(arrays, single))[0], static_argnums=0
    )
    exact, rounded = (np.asarray(residuals(single, start, first)) for single in (False, True))
    with np.errstate(invalid="ignore"):
        single = bool(
            np.mean(abs(rounded - exact) > 0.03 * np.nanstd(exact))
            + np.mean(np.isfinite(exact) != np.isfinite(rounded))
            < 0.01
        )
    gradient = jax.jit(partial(_gradient, objective, single))
    project = jax.jit(objective.project)
    side = max(max(matrix.shape[1:]) for matrix in start)
    batch = int(np.ceil(OPTIONS["batch"] * side / block_size())) if hermitian else 1
    signs, no_probe = np.random.default_rng(0), jnp.zeros(exact.shape)

    def batch_gradient(matrices: Matrices, probing: bool = False) -> tuple[Matrices, Array]:
        parts = (
            gradient(matrices, next(blocks), signs.choice([-1.0, 1.0], exact.shape) if probing else no_probe)
            for _ in range(batch)
        )
        total = next(parts)
        for part in parts:
            total = _plus(total, part)
        return project(total[0]), total[1]

    def on_device(tree: Any) -> Any:
        return _cast(tree, single)

    # With random signs for residuals, the gradient has the covariance J^T J. Fit its factors in turn.
    def identities(matrix: Array) -> _Sides:
        stack = (len(matrix) if hermitian else 1, 1, 1)
        return _Sides(
            *(
                np.tile(np.eye(n, dtype=complex), stack)
                for n in (matrix.shape[1], 1 if hermitian else matrix.shape[2])
            )
        )

    roots = tuple(map(identities, start))
    inverses = on_device(roots)
    for probes in (1, 4):
        moments = _all_moments(batch_gradient(start, True)[0], inverses, hermitian)
        for _ in range(probes - 1):
            moments = _plus(moments, _all_moments(batch_gradient(start, True)[0], inverses, hermitian))
        exponent = -0.5 * OPTIONS["fisher"] * (0.5 if probes == 1 else 1)
        roots = jax.tree.map(lambda m, e=exponent: _power(np.asarray(m, complex), e, 1e-3), moments)
        inverses = on_device(jax.tree.map(lambda root: root @ root, roots))

    # The true gradient also shows where the residuals are large, and a fractional power of that helps.
    def adapted(root: np.ndarray, moment: Array) -> np.ndarray:
        return root @ _power(root @ np.asarray(moment, complex) @ root, -OPTIONS["power"], 1e-3) @ root

    zeros = jax.tree.map(jnp.zeros_like, on_device(start))
    state, steps = (
        _State(start, zeros, jnp.zeros(()), jnp.ones(())),
        max(plan.points / (batch * block_size()), 20),
    )
    current, moments, began, last = inverses, jax.tree.map(jnp.zeros_like, moments), budget.spent, False
    for step in count():
        by_time = (budget.spent - began) / max(budget.seconds - began, 1e-9)
        progress = by_time if last else max(step / steps, by_time)
        if progress >= 1:
            break
        gradients, loss = batch_gradient(state.matrices)
        if step % 4 == 0 or step < 12:
            moments = _plus(moments, _all_moments(gradients, inverses, hermitian), 0.95, 1 / float(loss))
        if step in (11, 40) or step % 100 == 99:
            current = on_device(jax.tree.map(adapted, roots, moments))
        length = OPTIONS["a"] * min(1, (1 - progress) / (1 - OPTIONS["flat"]), (step + 1) / 5)
        rates = np.array([length, OPTIONS["memory"], 1 - 4 / (step + 5)])
        state = _step(hermitian, state, gradients, loss, current, rates)
        if step == 2:
            timed = jax.block_until_ready(state) and budget.spent
        if step == 10:
            each = (jax.block_until_ready(state) and budget.spent - timed) / 8
            last = each * steps * (1 + plan.after) > budget.left
        budget.report()
    return state.matrices
