"""A Kronecker product that stands in for J^T J, with one factor for each side of a stack of matrices."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from hymkit.bridge.compiled import quick_jit
from hymkit.numerics.device import on_cpu
from hymkit.numerics.kernels import product
from hymkit.numerics.small import dagger

Matrices = tuple[Array, ...]
_FLOOR = 1e-3
_ADAPTION = 0.7


class Sides(NamedTuple):
    """The two factors. Each matrix of a Hermitian stack has its own, twice, and `right` is then None."""

    left: Any
    right: Any

    def around(self, middle: Array) -> Array:
        if self.right is not None:
            return product(product(self.left, middle), self.right)
        both = product(product(self.left, middle), self.left)
        return (both + dagger(both)) / 2

    def moments(self, gradient: Array) -> Sides:
        """G B G^dagger and G^dagger A G, if these are the inverse factors A and B."""
        if self.right is None:
            return Sides(product(product(gradient, self.left), gradient), None)
        left = product(product(gradient, self.right), dagger(gradient))
        right = product(dagger(gradient), product(self.left, gradient))
        return Sides(left.sum(0, keepdims=True), right.sum(0, keepdims=True))


@quick_jit
def _gathered(total: Any, inverses: Any, gradients: Matrices, keep: float, loss: Array) -> Any:
    moments = tuple(map(Sides.moments, inverses, gradients))
    return jax.tree.map(lambda a, b: (keep * a + jnp.nan_to_num(b / loss)).astype(a.dtype), total, moments)


def _power(exponent: float, matrix: Any) -> np.ndarray:
    """Of a stack of positive matrices, scaled to a mean eigenvalue of 1. Zero on their null spaces."""
    matrix = np.asarray(matrix, complex)
    sizes, vectors = np.linalg.eigh(matrix) if on_cpu() else map(np.asarray, jnp.linalg.eigh(matrix))
    sizes = sizes / max(sizes.mean(), 1e-300)
    powers = (sizes > 0.01 * _FLOOR) * (abs(sizes) + _FLOOR) ** exponent
    return (vectors * powers[:, None]) @ vectors.swapaxes(1, 2).conj()


class Preconditioner:
    """`probe()` gives the gradient and loss with random signs for residuals: its covariance is J^T J."""

    def __init__(self, probe: Callable[[], tuple[Matrices, Array]], hermitian: bool) -> None:
        def identity(stack: Array, axis: int) -> np.ndarray:
            return np.tile(np.eye(stack.shape[axis]), (len(stack) if hermitian else 1, 1, 1))

        gradients, loss = probe()
        self._dtype = gradients[0].dtype
        self._roots = tuple(Sides(identity(g, 1), None if hermitian else identity(g, 2)) for g in gradients)
        self._start_from_roots()
        # A direction that no probe reaches would never move, so tall matrices need more of them.
        needed = max(-(-max(g.shape[1:]) // (len(g) * min(g.shape[1:]))) for g in gradients)
        # Each factor is fitted given the other, so the first pass only goes half way.
        for probes, exponent in (needed, -0.25), (4 * needed, -0.5):
            for _ in range(probes):
                self.observe(gradients, loss, keep=1.0)
                gradients, loss = probe()
            self._roots = jax.tree.map(partial(_power, exponent), self._moments)
            self._start_from_roots()

    def _start_from_roots(self) -> None:
        self._plain = self.inverses = self._on_device(jax.tree.map(lambda root: root @ root, self._roots))
        self._moments = self._on_device(jax.tree.map(np.zeros_like, self._roots))

    def _on_device(self, tree: Any) -> Any:
        return jax.device_put(jax.tree.map(lambda matrix: matrix.astype(self._dtype), tree))

    def observe(self, gradients: Matrices, loss: Array, keep: float = 0.95) -> None:
        self._moments = _gathered(self._moments, self._plain, gradients, keep, loss)

    def adapt(self) -> None:
        """True gradients also show where the residuals are large, and a fractional power of that helps."""

        def adapted(root: np.ndarray, moment: Array) -> np.ndarray:
            return root @ _power(-_ADAPTION, root @ np.asarray(moment) @ root) @ root

        self.inverses = self._on_device(jax.tree.map(adapted, self._roots, self._moments))
