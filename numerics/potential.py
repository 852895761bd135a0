"""Potentials sum_j c_j log(s_j h_j s_j^dagger) + sum_i b_i log |z_i|^2, with their derivatives."""

from __future__ import annotations

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from hymkit.numerics.axes import Axes
from hymkit.numerics.jets import Jet
from hymkit.numerics.small import dagger, matmul, squared, trace


class Potential(NamedTuple):
    """A real function K (N,), with d_mu K (N, m) and d_mu dbar_nu K (N, m, m) along some tangents."""

    value: Array
    d: Array
    hessian: Array

    @classmethod
    def logarithm(cls, gram: Array) -> Potential:
        """Of s h s^dagger, from its table (N, 1 + m, 1 + m, 1, 1)."""
        size = gram[:, 0, 0, 0, 0].real
        table = gram[..., 0, 0] / size[:, None, None]
        return cls(jnp.log(size), table[:, 1:, 0], table[:, 1:, 1:] - table[:, 1:, :1] * table[:, :1, 1:])

    @classmethod
    def fubini_study(cls, weights: Array, axes: Axes, z: Array, tangents: Array) -> Potential:
        """sum_i weights[i] log |z_i|^2, in the adapted coordinates."""
        (z, tangents), membership = axes.adapted(z, tangents), axes.membership
        sizes = (squared(z)[:, None] * membership).sum(-1)
        d = ((tangents * z.conj()[:, None])[:, :, None] * membership).sum(-1) / sizes[:, None]
        spread = ((weights / sizes)[:, :, None] * membership).sum(1)
        hessian = matmul(tangents * spread[:, None], dagger(tangents)) - matmul(d * weights, dagger(d))
        return cls((weights * jnp.log(sizes)).sum(1), (weights * d).sum(-1), hessian)

    def exponential(self) -> Array:
        """The table (N, 1 + m, 1 + m, 1, 1) of exp K, which `logarithm` takes back."""
        d = jnp.pad(self.d, ((0, 0), (1, 0)), constant_values=1)[..., None]
        table = matmul(d, dagger(d)).at[:, 1:, 1:].add(self.hessian)
        return (jnp.exp(self.value)[:, None, None] * table)[..., None, None]

    def plus(self, other: Potential, factor: float | Array = 1.0) -> Potential:
        return Potential(*(mine + factor * theirs for mine, theirs in zip(self, other, strict=True)))

    def along(self, change: Array) -> Potential:
        """Along the new tangents `change @ tangents`."""
        d = matmul(change, self.d[..., None])[..., 0]
        return Potential(self.value, d, matmul(matmul(change, self.hessian), dagger(change)))

    def jet(self) -> Jet:
        parts = self.value[:, None] + 0j, self.d, self.d.conj(), trace(self.hessian)[:, None]
        return Jet(*parts).each(lambda part: part[..., None, None])


class Mixture(NamedTuple):
    """The coefficients c (forms,) and b (factors,) of a potential."""

    logarithms: np.ndarray
    fubini_study: np.ndarray
    axes: Axes

    def potential(self, grams: tuple[Array, ...], z: Array, tangents: Array) -> Potential:
        total = Potential.fubini_study(jnp.asarray(self.fubini_study), self.axes, z, tangents)
        for number, gram in enumerate(grams):
            total = total.plus(Potential.logarithm(gram), self.logarithms[number])
        return total
