"""The spectral embedding s s^dagger / |s|^2: inputs that make a network a function on all of X."""

from __future__ import annotations

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from hymkit.numerics.axes import Axes
from hymkit.numerics.layers import Functions
from hymkit.numerics.section_basis import UnitSections
from hymkit.numerics.small import trace


def embedding(sections: UnitSections, whole: bool) -> Functions:
    """The d^2 functions Re + Im of d s_i conj(s_j) / |s|^2, with the `whole` of d dbar or else its trace."""
    (count, _, d), metric = sections.jets.shape, sections.potential.hessian
    value, moved = jnp.split(sections.jets, [1], 1)

    def outer(left: Array, right: Array) -> Array:
        return left[..., None] * right.conj()[..., None, :]

    def real(matrices: Array) -> Array:
        """Re + Im of d times the Hermitian parts."""
        entries = matrices.real + matrices.imag + (matrices.real - matrices.imag).mT
        return d / 2 * entries.reshape(count, -1, d * d)

    plain = outer(value, value)
    if whole:
        second = (1 - 1j) * (
            outer(moved[:, :, None], moved[:, None]) - metric[..., None, None] * plain[:, None]
        )
    else:
        second = outer(moved, moved).sum(1, keepdims=True) - trace(metric)[:, None, None, None] * plain
    return Functions(real(plain), real(outer(jnp.concatenate([moved, -1j * moved], 1), value)), real(second))


def input_count(axes: Axes) -> int:
    return int((axes.membership.sum(1) ** 2).sum())


def spectral_inputs(axes: Axes, z: Array, tangents: Array, whole: bool = False) -> Functions:
    """The embeddings of all projective factors, side by side. `axes` must not be traced."""
    w, moved = axes.adapted(z, tangents)
    jets = jnp.concatenate([w[:, None], moved], 1)
    parts = [embedding(UnitSections.of(jets[..., np.flatnonzero(own)]), whole) for own in axes.membership]
    return jax.tree.map(lambda *each: jnp.concatenate(each, -1), *parts)
