"""The linear functional that vanishes on some relations and is 1 on a given vector."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from hymkit.algebra.errors import UndeterminedError
from hymkit.algebra.scalars import Floats
from hymkit.algebra.sparse_map import SparseMap

MAX_WORK = 6_000_000_000  # matrix entries times iterations
MAX_ITERATIONS = 50_000
_TOLERANCE = 1e-14
_MIN_OVERLAP = 1e-9  # of the vector with the complement of the relations


def functional(relations: SparseMap, vector: SparseMap, norms: np.ndarray) -> np.ndarray:
    """A row x with x relations = 0 and x vector = 1. `norms` are the lengths of the unit vectors."""
    scalars, size = relations.scalars, len(norms)
    system = vector | relations.with_columns(relations.columns + 1)
    rows, _, block = next((block for block in system.blocks() if block[1][0] == 0), (None, None, None))
    if rows is None or block is None:
        raise _degenerate("is zero")
    if isinstance(scalars, Floats):
        found = SparseMap.from_dense(_by_projection(block, norms[rows])[:, None], scalars)
    else:
        found = scalars.solve(block.T, SparseMap.units(np.zeros(1, int), scalars))
    return SparseMap(rows[found.rows], found.columns, found.values, scalars).dense(size, 1)[:, 0]


def _by_projection(system: SparseMap, scales: np.ndarray) -> np.ndarray:
    """The part of column 0 that is orthogonal to the other columns, conjugated and normalised."""
    height, width = system.shape
    vector, relations = system[system.columns == 0].dense(height, 1)[:, 0], system[system.columns > 0]
    if not len(relations):
        return vector.conj() / np.vdot(vector, vector)
    values = relations.values * scales[relations.rows]
    lengths = np.sqrt(np.bincount(relations.columns, np.abs(values) ** 2))
    matrix = SparseMap(relations.rows, relations.columns, values / lengths[relations.columns], system.scalars)
    vector = vector * scales
    complement = _orthogonal_part(matrix, vector, width)
    return scales * complement.conj() / np.vdot(complement, vector)


def _orthogonal_part(matrix: SparseMap, vector: np.ndarray, width: int) -> np.ndarray:
    """The residual of the least-squares problem matrix u = vector, by conjugate gradients."""
    forward, transposed = _multiplier(matrix, len(vector)), _multiplier(matrix.T, width)
    residual, direction, previous = vector, np.zeros(width), 1.0
    for _ in range(limit := min(MAX_ITERATIONS, MAX_WORK // len(matrix))):
        if (length := np.linalg.norm(residual)) < _MIN_OVERLAP * np.linalg.norm(vector):
            raise _degenerate("is lost in rounding")
        gradient = transposed(residual.conj()).conj()
        if (square := np.vdot(gradient, gradient).real) <= (_TOLERANCE * length) ** 2:
            return residual
        direction = gradient + square / previous * direction
        step, previous = forward(direction), square
        residual = residual - square / np.vdot(step, step).real * step
    raise _degenerate(f"was not separated from its relations in {limit:,} iterations")


def _multiplier(matrix: SparseMap, height: int) -> Callable[[np.ndarray], np.ndarray]:
    matrix = matrix[np.argsort(matrix.rows, kind="stable")]
    rows, starts = np.unique(matrix.rows, return_index=True)

    def multiply(vector: np.ndarray) -> np.ndarray:
        result = np.zeros(height, complex)
        result[rows] = np.add.reduceat(matrix.values * vector[matrix.columns], starts)
        return result

    return multiply


def _degenerate(finding: str) -> UndeterminedError:
    return UndeterminedError(
        f"Expected a class that normalises the residues, but it {finding}. The manifold may be close to a "
        "singular one, or a map close to dropping rank. Else write it in better scaled coordinates."
    )
