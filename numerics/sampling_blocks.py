"""Carries out a plan of slices in blocks: draw them, solve them, retry those that lost a root, weigh."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import jax
import numpy as np

from hymkit.bridge.errors import ConvergenceError
from hymkit.bridge.sharding import devices, on_each_part, spread
from hymkit.numerics.roots import LineSolver
from hymkit.numerics.sampling_arrays import (
    Array,
    Random,
    State,
    assign,
    namespace,
    orthogonalise,
    positions,
    product,
)
from hymkit.numerics.sampling_equations import Equations
from hymkit.numerics.slices import Plan, SliceKinds
from hymkit.numerics.tracking import PathSolver

_RETRIES = 6


class Blocks:
    """Runs plans in NumPy. The slices are Gaussian in the coordinates of `equations`."""

    def __init__(self, equations: Equations, kinds: SliceKinds, solver: LineSolver | PathSolver) -> None:
        self.equations = equations
        self.kinds = kinds
        self.solver = solver
        # Lines do best within the cache. Paths need larger blocks, since each waits for its slowest path.
        self._size = (5120 if isinstance(solver, LineSolver) else 12288) // kinds.width
        self._log_volume = np.log(kinds.volume) + 2 * (
            np.linalg.slogdet(equations.frame)[1] - np.log(equations.scales).sum()
        )

    def run(self, plan: Plan, random: np.random.Generator) -> State:
        """The plan's points z (count, coordinates), their masses and their clusters."""
        room = self._room(plan)
        result, source = self._empty(room), self._source(random)
        filled = 0
        with np.errstate(all="ignore"):  # a path that goes astray may overflow; it is retried
            for start in range(0, len(plan.kinds), self._size):
                block = slice(start, start + self._size)
                kinds, turns = self._full(plan.kinds[block]), self._full(plan.turns[block])
                points = self._finish(self._roots(kinds, source, start), kinds, turns, start)
                result = self._store(result, points, filled)
                filled += int(self.kinds.roots[plan.kinds[block]].sum())
        return self._window(result, plan.skipped, plan.count)

    def mass(self, w: Array) -> Array:
        """|Omega|^2 / (density of the roots) = volume / det(J J^dagger), at points w of unit norm."""
        _, lengths = orthogonalise(self.equations.jacobian(w))
        return np.exp(self._log_volume) / namespace(w).stack(lengths).prod(axis=0)

    def _roots(self, kinds: Array, source: Random, start: int) -> Array:
        slices, w, solved = self._first(source, kinds, start)
        attempt = 0
        while len(left := np.flatnonzero(~np.asarray(solved))):
            attempt += 1
            if attempt > _RETRIES:
                raise ConvergenceError(
                    f"expected every random slice to meet the manifold in distinct points, found "
                    f"{len(left)} of {len(kinds)} that did not in {attempt} attempts. The manifold is "
                    "singular or nearly so: check its equations for a repeated factor"
                )
            for columns in self._batches(left):
                w, solved = self._retry(slices, kinds, w, solved, columns, attempt)
        return w

    def _first(self, source: Random, kinds: Array, start: Array) -> State:
        slices = self.solver.slices(source, kinds)
        return slices, *self.solver.solve(slices, kinds)

    def _retry(
        self, slices: Array, kinds: Array, w: Array, solved: Array, columns: Array, attempt: Array
    ) -> State:
        roots, found = self.solver.solve(slices.take(columns, axis=-1), kinds[columns], attempt)
        return assign(w, columns, roots), assign(solved, columns, found)

    def _finish(self, w: Array, kinds: Array, turns: Array, start: Array) -> State:
        """The roots w (coordinates, width, S) slice by slice, as z, mass and cluster."""
        xp, width = namespace(w), self.kinds.width
        sizes = xp.asarray(self.kinds.roots, np.int32)[kinds]
        places = positions((np.arange(width) < sizes[:, None]).reshape(-1)).astype(np.int32)
        owner = places // width
        slot = (places - owner * width + turns[owner]) % sizes[owner]
        w = w.reshape(len(w), -1).take(slot * len(kinds) + owner, axis=1)
        z = self.equations.normalise(product(self.equations.frame, w))
        return z.T, self.mass(w), owner.astype(int) + start

    def _room(self, plan: Plan) -> int:
        return plan.count + 2 * self.kinds.width

    def _empty(self, room: int) -> State:
        return np.empty((room, len(self.equations.frame)), complex), np.empty(room), np.empty(room, int)

    def _full(self, array: np.ndarray) -> Array:
        return array

    def _source(self, random: np.random.Generator) -> Random:
        return random

    def _batches(self, columns: np.ndarray) -> Iterator[np.ndarray]:
        yield columns

    def _store(self, result: State, points: State, start: int) -> State:
        for whole, part in zip(result, points, strict=True):
            whole[start : start + len(part)] = part
        return result

    def _window(self, result: State, start: int, count: int) -> State:
        return tuple(whole[start : start + count] for whole in result)


class DeviceBlocks(Blocks):
    """The same steps under jax.jit, on blocks of one size, so that they are compiled once.

    Only the plan and one flag for each slice pass between host and device. Each slice has a key of its own,
    so neither the size of a block nor the number of devices changes the points.
    """

    def __init__(self, blocks: Blocks, slots: int) -> None:
        super().__init__(blocks.equations, blocks.kinds, blocks.solver)
        self._size = max(slots // self.kinds.width // len(devices()), 1) * len(devices())
        for name in ("_first", "_retry", "_finish"):
            setattr(self, name, jax.jit(getattr(self, name)))

    def _first(self, source: Random, kinds: Array, start: Array) -> State:
        def of_part(kinds: Array, numbers: Array) -> State:
            keys = jax.vmap(jax.random.fold_in, (None, 0))(source, numbers)
            return Blocks._first(self, keys, kinds, start)

        numbers = start + jax.numpy.arange(len(kinds))
        return on_each_part(of_part, *spread((kinds, numbers)), axes=(2, 2, 0))

    def _room(self, plan: Plan) -> int:
        block = self._size * self.kinds.width
        return (super()._room(plan) // block + 2) * block

    def _empty(self, room: int) -> State:
        return _zeros(room, len(self.equations.frame))

    def _full(self, array: np.ndarray) -> Array:
        return jax.device_put(np.pad(array, (0, self._size - len(array))))

    def _source(self, random: np.random.Generator) -> Random:
        words = jax.device_put(random.integers(2**32, size=2, dtype=np.uint32))
        return jax.random.wrap_key_data(words, impl="threefry2x32")

    def _batches(self, columns: np.ndarray) -> Iterator[np.ndarray]:
        size = self._size // 8 + 1
        for start in range(0, len(columns), size):
            yield np.resize(columns[start : start + size], size)

    def _store(self, result: State, points: State, start: int) -> State:
        return _store(result, points, start)

    def _window(self, result: State, start: int, count: int) -> State:
        return _window(result, start, count)


@partial(jax.jit, static_argnums=(0, 1))
def _zeros(room: int, coordinates: int) -> State:
    zeros = jax.numpy.zeros
    return zeros((room, coordinates), complex), zeros(room), zeros(room, int)


@partial(jax.jit, donate_argnums=0)
def _store(result: State, points: State, start: int) -> State:
    return jax.tree.map(
        partial(jax.lax.dynamic_update_slice_in_dim, start_index=start, axis=0), result, points
    )


@partial(jax.jit, static_argnums=2)
def _window(result: State, start: int, count: int) -> State:
    return tuple(jax.lax.dynamic_slice_in_dim(whole, start, count) for whole in result)
