"""Matrix-valued functions carried with the derivatives that curvature needs, by the product rule."""

from __future__ import annotations

from collections.abc import Callable
from itertools import combinations
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from hymkit.numerics import small

Product = Callable[[Array, Array], Array]


class Jet(NamedTuple):
    """f, its derivatives d_mu f and dbar_mu f along m tangents, and laplacian = sum_mu d_mu dbar_mu f.

    Shapes: (N, 1, rows, columns), or (N, m, rows, columns) for the first derivatives. For a g-unitary frame
    of tangents the last is g^{nu mu} d_mu dbar_nu f.
    """

    value: Array
    d: Array
    dbar: Array
    laplacian: Array

    @classmethod
    def of_gram(cls, gram: Array) -> Jet:
        """Of s h s^dagger, from the table (N, 1 + m, 1 + m, rows, rows) of d_mu s h (d_nu s)^dagger."""
        laplacian = jnp.trace(gram[:, 1:, 1:], axis1=1, axis2=2)[:, None]
        return cls(gram[:, :1, 0], gram[:, 1:, 0], gram[:, 0, 1:], laplacian)

    @classmethod
    def holomorphic(cls, table: Array) -> Jet:
        """From values and derivatives stacked on axis 1, as an evaluator gives them."""
        zero = jnp.zeros_like(table)
        return cls(table[:, :1], table[:, 1:], zero[:, 1:], zero[:, :1])

    def each(self, function: Callable[[Array], Array]) -> Jet:
        """Apply a linear map."""
        return Jet(*map(function, self))

    def block(self, rows: slice, columns: slice) -> Jet:
        return self.each(lambda part: part[..., rows, columns])

    def plus(self, other: Jet, factor: complex | Array = 1.0) -> Jet:
        return Jet(*(mine + factor * theirs for mine, theirs in zip(self, other, strict=True)))

    def times(self, other: Jet, product: Product = small.matmul) -> Jet:
        crossed = product(self.d, other.dbar) + product(self.dbar, other.d)
        return Jet(
            product(self.value, other.value),
            product(self.d, other.value) + product(self.value, other.d),
            product(self.dbar, other.value) + product(self.value, other.dbar),
            product(self.laplacian, other.value) + product(self.value, other.laplacian) + _over_mu(crossed),
        )

    def scaled(self, other: Jet) -> Jet:
        """The product entry by entry, with broadcasting."""
        return self.times(other, jnp.multiply)

    def times_holomorphic(self, table: Array) -> Jet:
        """`times(Jet.holomorphic(table))`, without the products by zero."""
        value, d = table[:, :1], table[:, 1:]
        return Jet(
            small.matmul(self.value, value),
            small.matmul(self.d, value) + small.matmul(self.value, d),
            small.matmul(self.dbar, value),
            small.matmul(self.laplacian, value) + _over_mu(small.matmul(self.dbar, d)),
        )

    def dagger(self) -> Jet:
        return Jet(self.value, self.dbar, self.d, self.laplacian).each(small.dagger)

    def inverse(self) -> Jet:
        """Of a positive Hermitian matrix."""
        value = small.inverse(self.value)
        left = small.matmul(value, self.d)
        d = -small.matmul(left, value)
        crossed = small.matmul(left, small.dagger(d)) + small.matmul(small.matmul(value, self.dbar), d)
        laplacian = -small.matmul(small.matmul(value, self.laplacian), value) - _over_mu(crossed)
        return Jet(value, d, small.dagger(d), laplacian)

    def exp(self) -> Jet:
        """Entry by entry."""
        value = jnp.exp(self.value)
        laplacian = self.laplacian + _over_mu(self.d * self.dbar)
        return Jet(value, value * self.d, value * self.dbar, value * laplacian)

    def log_det(self) -> Jet:
        """Of a positive Hermitian matrix, as a 1 x 1 jet."""
        white, log_det = small.whiten(self.value)
        d = small.trace(small.matmul(small.matmul(white, self.d), small.dagger(white)))
        parts = (log_det + 0j, d, d.conj(), -small.trace(self.curvature())[:, None])
        return Jet(*parts).each(lambda part: part[..., None, None])

    def curvature(self) -> Array:
        """sum_mu F_{mu mubar} of the fibre metric H, (N, rank, rank), in the unitary frame `whiten(H)`.

        F = -(d dbar H - dH H^-1 dbar H) H^-1 acts on rows c of components, with |c|^2 = c H c^dagger.
        """
        white = small.whiten(self.value)[0]
        d = small.matmul(small.matmul(white, self.d), small.dagger(white))
        laplacian = small.matmul(small.matmul(white, self.laplacian), small.dagger(white))
        return small.matmul(d, small.dagger(d)).sum(1) - laplacian[:, 0]


def _over_mu(terms: Array) -> Array:
    return terms.sum(1, keepdims=True)


def polarised(along: Callable[[np.ndarray], np.ndarray], tangents: np.ndarray) -> np.ndarray:
    """F(u_mu, conj u_nu), (N, m, m, k, k), from the F(u, conj u) that jets give along one u (N, 1, ...)."""
    lengths = np.linalg.norm(tangents, axis=2)
    units, count = tangents / (lengths[..., None] + 1e-300), tangents.shape[1]
    diagonal = np.stack([along(units[:, mu, None]) for mu in range(count)], 1)
    result = diagonal[:, :, None] * np.eye(count)[:, :, None, None]
    for mu, nu in combinations(range(count), 2):
        both = diagonal[:, mu] + diagonal[:, nu]
        real, imaginary = (along(units[:, mu, None] + w * units[:, nu, None]) - both for w in (1, 1j))
        result[:, mu, nu], result[:, nu, mu] = (real + 1j * imaginary) / 2, (real - 1j * imaginary) / 2
    return result * (lengths[:, :, None] * lengths[:, None])[..., None, None]
