"""Linear least squares through the normal equations, gathered block by block."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import scipy.linalg
from jax import Array

from hymkit.bridge.compiled import quick_jit
from hymkit.numerics.device import on_cpu


def most_unknowns() -> int:
    """The largest real system that is worth forming and factorising."""
    return 3000 if on_cpu() else 16000


@quick_jit
def _products(rows: Array, targets: Array) -> tuple[Array, Array]:
    return rows.conj().T @ rows, rows.conj().T @ targets


@quick_jit
def _device_solve(matrix: Array, right: Array, added: Array) -> Array:
    return jax.scipy.linalg.cho_solve(jax.scipy.linalg.cho_factor(matrix + jnp.diag(added)), right)


class NormalEquations:
    """Minimises |A x - b|^2 for each column b, with real or complex rows of A that arrive in blocks."""

    def __init__(self) -> None:
        self._matrix: Any = None
        self._right: Any = 0

    def add(self, rows: Array | np.ndarray, targets: Array | np.ndarray) -> None:
        """Shapes: rows (count, unknowns), targets (count, systems)."""
        if not on_cpu():
            matrix, right = _products(rows, targets)
            self._matrix = matrix if self._matrix is None else self._matrix + matrix
            self._right += right
            return
        # BLAS has a rank-k update, which is half the work of the product that XLA would form.
        rows = np.asarray(rows)
        update = scipy.linalg.get_blas_funcs("herk" if np.iscomplexobj(rows) else "syrk", (rows,))
        beta = float(self._matrix is not None)
        self._matrix = update(1.0, rows.T, beta=beta, c=self._matrix, overwrite_c=True)
        self._right += scipy.linalg.get_blas_funcs("gemm", (rows,))(1.0, rows.T, np.conj(targets))

    def matrix(self) -> np.ndarray:
        """A^T A, for real rows."""
        upper = np.triu(np.asarray(self._matrix))
        return upper + np.triu(upper, 1).T

    def solve(self, damping: float) -> np.ndarray:
        """x (unknowns, systems), with `damping` times each column's own square added. NaN if that fails."""
        sizes = np.asarray(self._matrix.diagonal()).real
        added = damping * (sizes + 1e-6 * sizes.mean()) + 1e-300
        if not on_cpu():
            return np.asarray(_device_solve(self._matrix, self._right, added))
        matrix = self._matrix.copy(order="F")
        matrix[np.diag_indices(len(added))] += added
        try:
            factor = scipy.linalg.cho_factor(matrix, overwrite_a=True, check_finite=False)
        except np.linalg.LinAlgError:
            return np.full(self._right.shape, np.nan)
        # What was gathered is the conjugate system.
        return scipy.linalg.cho_solve(factor, self._right, check_finite=False).conj()
