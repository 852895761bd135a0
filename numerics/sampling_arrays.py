"""The few operations that let one sampler run in NumPy on a CPU and under jax.jit on a GPU.

The sampler's arrays have the points on their last axis. NumPy needs no compilation and can drop finished
points from a loop; JAX keeps the work on the device, in fixed shapes.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

Array = Any  # a NumPy array or a JAX array
Random = Any  # a NumPy Generator or a JAX key
State = tuple[Array, ...]


def namespace(array: Array) -> Any:
    """numpy or jax.numpy, whichever the array belongs to."""
    return np if isinstance(array, np.ndarray) else jax.numpy


def squared(array: Array) -> Array:
    return (array * array.conj()).real


def gaussian(random: Random, shape: tuple[int, ...]) -> Array:
    """Complex Gaussians, of variance 2. A JAX key gives the same ones each time."""
    if isinstance(random, np.random.Generator):
        return random.standard_normal((*shape, 2)).view(complex)[..., 0]
    return jax.lax.complex(*jax.random.normal(random, (2, *shape), float))


def product(matrix: np.ndarray, columns: Array) -> Array:
    """A constant matrix times columns (rows, N), in the full precision of the columns."""
    if isinstance(columns, np.ndarray):
        return matrix.astype(columns.dtype, copy=False) @ columns
    return jax.numpy.matmul(matrix.astype(columns.dtype), columns, precision="highest")


def iterate(
    step: Callable[[State, State], tuple[State, Array]], state: State, fixed: State, limit: int
) -> tuple[State, Array]:
    """Repeat `state, done = step(state, fixed)` for each point until it is done, at most `limit` times.

    Returns the last state of each point, and whether it was done. A step must leave a finished point
    finished, since it may be run on it again.
    """
    if isinstance(state[0], np.ndarray):
        return _iterate_shrinking(step, state, fixed, limit)
    _, state, done = jax.lax.while_loop(
        lambda loop: (loop[0] < limit) & ~loop[2].all(),
        lambda loop: (loop[0] + 1, *step(loop[1], fixed)),
        (0, state, jax.numpy.zeros(state[0].shape[-1], bool)),
    )
    return state, done


def _iterate_shrinking(
    step: Callable[[State, State], tuple[State, Array]], state: State, fixed: State, limit: int
) -> tuple[State, Array]:
    result = tuple(np.empty_like(part) for part in state)
    active = np.arange(state[0].shape[-1])
    finished = np.zeros(len(active), bool)
    for remaining in reversed(range(limit)):
        state, done = step(state, fixed)
        count = np.count_nonzero(done)
        last = remaining == 0 or count == len(active)
        # Copying costs about as much as a step, so it waits until it saves a fair share.
        if last or (4 * count > len(active) > 32):
            leaving = np.arange(len(active)) if last else np.flatnonzero(done)
            finished[active[leaving]] = done[leaving]
            for whole, part in zip(result, state, strict=True):
                whole[..., active[leaving]] = part.take(leaving, axis=-1)
            if last:
                break
            staying = np.flatnonzero(~done)
            active = active[staying]
            state = tuple(part.take(staying, axis=-1) for part in state)
            fixed = tuple(part.take(staying, axis=-1) for part in fixed)
    return result, finished


def orthonormalise(rows: Array, sides: Array | None = None) -> tuple[Array, Array, Array]:
    """Gram-Schmidt: rows (r, C, N) = L Q. Returns Q, the squared diagonal of L (r, N), and L^-1 sides."""
    xp = namespace(rows)
    width = rows.shape[1]
    rest = rows if sides is None else xp.concatenate([rows, sides], axis=1)
    units, lengths = [], []
    for _ in range(len(rows)):
        overlaps = (rest[:, :width] * rest[0, :width].conj()).sum(axis=1)
        length = overlaps[0].real
        units.append(rest[0] * (1 / xp.sqrt(length)).astype(rows.dtype))
        lengths.append(length)
        rest = rest[1:] - (overlaps[1:] * (1 / length))[:, None] * rest[0]
    result = xp.stack(units)
    return result[:, :width], xp.stack(lengths), result[:, width:]
