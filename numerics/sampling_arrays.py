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
Random = Any  # a NumPy Generator or a JAX key for each point
State = tuple[Array, ...]
Step = Callable[[State, State], tuple[State, Array]]

_ONE_THREAD = 2**15  # multiplications
_CACHE_BYTES = 2**21


def namespace(array: Array) -> Any:
    """numpy or jax.numpy, whichever the array belongs to."""
    return np if isinstance(array, np.ndarray) else jax.numpy


def squared(array: Array) -> Array:
    return (array * array.conj()).real


def gaussian(random: Random, shape: tuple[int, ...]) -> Array:
    """Complex Gaussians, of variance 2. JAX keys, one for each place of the last axis, fix them."""
    if isinstance(random, np.random.Generator):
        return random.standard_normal((*shape, 2)).view(complex)[..., 0]
    parts = jax.vmap(lambda key: jax.random.normal(key, (2, *shape[:-1]), float), out_axes=-1)(random)
    return jax.lax.complex(*parts)


def product(matrix: np.ndarray, columns: Array) -> Array:
    """A constant matrix times columns (rows, N), in the full precision of the columns."""
    matrix = matrix.astype(columns.dtype, copy=False)
    if not isinstance(columns, np.ndarray):
        return jax.numpy.matmul(matrix, columns, precision="highest")
    # BLAS gives larger products to its threads, whose waits cost ten times the work when the cores are busy.
    width = max(_ONE_THREAD // matrix.size, 8)
    result = np.empty((len(matrix), columns.shape[1]), columns.dtype)
    for start in range(0, columns.shape[1], width):
        np.matmul(matrix, columns[:, start : start + width], out=result[:, start : start + width])
    return result


def positions(mask: Array) -> Array:
    """Where a flat mask is true. JAX pads the list to the length of the mask."""
    if isinstance(mask, np.ndarray):
        return np.flatnonzero(mask)
    return jax.numpy.flatnonzero(mask, size=len(mask))


def assign(array: Array, columns: Array, values: Array) -> Array:
    """The array with array[..., columns] = values. NumPy writes in place."""
    if not isinstance(array, np.ndarray):
        return array.at[..., columns].set(values)
    array[..., columns] = values
    return array


def iterate(
    step: Step, state: State, fixed: State, limit: int, wanted: Array | None = None
) -> tuple[State, Array]:
    """Repeat `state, done = step(state, fixed)` for each wanted point, until done or `limit` times.

    Returns the last state of each point, and whether it was wanted and done. A step must leave a finished
    point finished, since it may be run on it again.
    """
    if wanted is None:
        wanted = namespace(state[0]).ones(state[0].shape[-1], bool)
    if isinstance(state[0], np.ndarray):
        return _iterate_shrinking(step, state, fixed, limit, wanted)
    _, state, done = jax.lax.while_loop(
        lambda loop: (loop[0] < limit) & (wanted & ~loop[2]).any(),
        lambda loop: (loop[0] + 1, *step(loop[1], fixed)),
        (0, state, jax.numpy.zeros_like(wanted)),
    )
    return state, done & wanted


def _iterate_shrinking(
    step: Step, state: State, fixed: State, limit: int, wanted: Array
) -> tuple[State, Array]:
    result = tuple(part.copy() for part in state)
    finished = np.zeros(len(wanted), bool)
    active, staying = np.arange(len(wanted)), np.flatnonzero(wanted)
    while limit and len(staying):
        if len(staying) < len(active):
            active = active[staying]
            state = tuple(part.take(staying, axis=-1) for part in state)
            fixed = tuple(part.take(staying, axis=-1) for part in fixed)
        # Copying costs about as much as a step, so it waits until it saves a fair share.
        enough = len(active) // 4 if len(active) > 32 else len(active)
        done = np.zeros(len(active), bool)
        while limit and np.count_nonzero(done) < enough:
            state, done = step(state, fixed)
            limit -= 1
        leaving, staying = np.flatnonzero(done | (limit == 0)), np.flatnonzero(~done)
        finished[active] = done
        for whole, part in zip(result, state, strict=True):
            whole[..., active[leaving]] = part.take(leaving, axis=-1)
    return result, finished


def orthogonalise(rows: Array, width: int | None = None) -> tuple[list[Array], list[Array]]:
    """Gram-Schmidt on rows (r, C, N), without the scaling: r orthogonal rows and their squared lengths.

    Only the first `width` columns enter the inner product. The others are carried along.
    """
    width = width or rows.shape[1]
    orthogonal, lengths = [], []
    while len(rows):
        overlaps = (rows[:, :width] * rows[0, :width].conj()).sum(axis=1)
        orthogonal.append(rows[0])
        lengths.append(overlaps[0].real)
        update = (overlaps[1:] * (-1 / lengths[-1]))[:, None] * rows[0]
        update += rows[1:]
        rows = update
    return orthogonal, lengths


def unit_rows(rows: Array) -> Array:
    """Orthonormal rows (r, C, N), of which the first k span the same space as the first k given."""
    xp = namespace(rows)
    orthogonal, lengths = orthogonalise(rows)
    return xp.stack(orthogonal) * (1 / xp.sqrt(xp.stack(lengths)))[:, None]


def least_norm(augmented: Array, width: int) -> Array:
    """The shortest solutions x (k, width, N) of A x = b, given the rows [A, b] (r, width + k, N)."""
    if isinstance(augmented, np.ndarray) and augmented.nbytes > _CACHE_BYTES and augmented.shape[-1] > 1:
        return np.concatenate([least_norm(half, width) for half in np.array_split(augmented, 2, -1)], -1)
    solution = 0
    for row, length in zip(*orthogonalise(augmented, width), strict=True):
        solution += (row[width:] * (1 / length))[:, None] * row[:width].conj()
    return solution
