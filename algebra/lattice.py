"""Smith normal forms of tall integer matrices, and the equations among phases that they solve."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from hymkit.algebra.errors import SizeError

_MAX_ENTRY = 2**40
_NEW_ROWS = 32


def _diagonalise(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(U, d, V) with U matrix V = diag(d), d_1 | d_2 | ..., V unimodular and one row of U per d."""
    height, width = matrix.shape
    work = np.zeros((height + width, width + height), dtype=object)  # [[matrix, U], [V, 0]]
    work[:height, :width] = matrix
    work[:height, width:], work[height:, :width] = np.eye(height, dtype=int), np.eye(width, dtype=int)
    k = 0
    while len(entries := np.argwhere(work[k:height, k:width]) + k):
        i, j = entries[np.abs(work[tuple(entries.T)]).argmin()]
        work[[k, i]] = work[[i, k]]
        work[:, [k, j]] = work[:, [j, k]]
        if work[k, k] < 0:
            work[k] *= -1
        pivot = work[k, k]
        for i in k + 1 + np.flatnonzero(work[k + 1 : height, k]):
            work[i] -= work[i, k] // pivot * work[k]
        for j in k + 1 + np.flatnonzero(work[k, k + 1 : width]):
            work[:, j] -= work[k, j] // pivot * work[:, k]
        if work[k + 1 : height, k].any() or work[k, k + 1 : width].any():
            continue
        if pivot > 1 and len(indivisible := np.argwhere(work[k + 1 : height, k + 1 : width] % pivot)):
            work[k] += work[k + 1 + indivisible[0, 0]]
            continue
        k += 1
    if np.abs(work).max() > _MAX_ENTRY:
        raise SizeError(f"A Smith form needs integers above {_MAX_ENTRY:,}, the limit.")
    result = work.astype(np.int64)
    return result[:k, width:], result.diagonal()[:k], result[height:, :width]


class PhaseEquations:
    """The equations rows @ theta = target modulo 1, for angles theta measured in turns.

    There may be very many rows; the Smith form is taken of a few that generate the same lattice.
    """

    def __init__(self, rows: np.ndarray) -> None:
        self.rows = rows
        self._basis = np.zeros(0, dtype=int)
        while True:
            self._left, self._diagonal, self._right = _diagonalise(rows[self._basis])
            image, rank = rows @ self._right, len(self._diagonal)
            outside = np.flatnonzero((image[:, :rank] % self._diagonal).any(1) | image[:, rank:].any(1))
            if not len(outside):
                return
            self._basis = np.concatenate([self._basis, outside[:: 1 + len(outside) // _NEW_ROWS]])

    @property
    def torsion(self) -> tuple[np.ndarray, np.ndarray]:
        """(orders, charges): the solutions charges[k] / orders[k] for target 0, modulo continuous ones."""
        finite = np.flatnonzero(self._diagonal > 1)
        orders = self._diagonal[finite]
        return orders, self._right[:, finite].T % orders[:, None]

    def solve(self, target: np.ndarray) -> np.ndarray | None:
        """A solution in floating point, or None. Its existence is exact only if all `relations` hold."""
        reduced = self._left @ target[self._basis] % 1 / self._diagonal
        theta = self._right[:, : len(reduced)] @ reduced % 1
        residual = (target - self.rows @ theta + 0.5) % 1 - 0.5
        if np.abs(residual).max() > 1e-7:
            return None
        return theta + self._pseudo_inverse @ residual[self._basis]

    @cached_property
    def _pseudo_inverse(self) -> np.ndarray:
        return np.linalg.pinv(self.rows[self._basis])

    def relations(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Generators (indices, n) of the integer relations sum_k n[k] rows[indices[k]] = 0."""
        coordinates = self.rows @ self._right[:, : len(self._diagonal)] // self._diagonal
        for row, combination in enumerate(coordinates @ self._left):
            yield np.append(self._basis, row), np.append(combination, -1)
