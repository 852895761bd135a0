"""Dense networks of real functions on X that carry d f and d dbar f forward in closed form.

A real function has the Hermitian table M, with M[0, 0] = f, M[mu, 0] = d_mu f and M[mu, nu] = d_mu dbar_nu f.
Many of them are held as the real array Re M + Im M, (N, 1 + m, 1 + m, functions), on which a layer is one
real matrix product. A layer's weights are (inputs + 1, outputs), with the bias as the last row.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.stats import norm


def packed(tables: Array) -> Array:
    return tables.real + tables.imag


def unpacked(functions: Array) -> Array:
    mirrored = functions.swapaxes(1, 2)
    return jax.lax.complex(functions + mirrored, functions - mirrored) / 2


def spectral_features(jets: Array) -> Array:
    """The d^2 real functions Re + Im of d s_i conj(s_j) / |s|^2, from the jets of `UnitSections`."""
    count, orders, d = jets.shape
    tables = jets[:, :, None, :, None] * jets.conj()[:, None, :, None, :]
    metric = jnp.einsum("nmvii->nmv", tables[:, 1:, 1:])
    tables = tables.at[:, 1:, 1:].add(-metric[..., None, None] * tables[:, :1, :1])
    # The table of Re f_ij + Im f_ij is that of (1 - i) f_ij / 2 + (1 + i) f_ji / 2.
    return d * (tables.imag + tables.real.swapaxes(3, 4)).reshape(count, orders, orders, -1)


def gelu(functions: Array) -> Array:
    """x Phi(x) of each function, by the chain rule."""
    x, d = functions[:, 0, 0], unpacked(functions)[:, 1:, 0]
    below, density = norm.cdf(x), norm.pdf(x)
    slope, bend = (below + x * density)[:, None, None], (density * (2 - x**2))[:, None, None]
    bent = bend * packed(d[:, :, None] * d.conj()[:, None])
    return (slope * functions).at[:, 1:, 1:].add(bent).at[:, 0, 0].set(x * below)


def forward(weights: Sequence[Array], functions: Array) -> Array:
    """GELU layers, then a linear one without bias."""
    for layer in weights[:-1]:
        functions = gelu((functions @ layer[:-1]).at[:, 0, 0].add(layer[-1]))
    return functions @ weights[-1]


def layer_shapes(inputs: int, widths: Sequence[int], outputs: int) -> list[tuple[int, ...]]:
    return [*((before + 1, after) for before, after in pairwise([inputs, *widths])), (widths[-1], outputs)]


def initial_weights(shapes: Sequence[tuple[int, ...]], random: np.random.Generator) -> tuple[np.ndarray, ...]:
    """Of a network whose outputs are zero."""
    return *(random.standard_normal(shape) / np.sqrt(shape[0]) for shape in shapes[:-1]), np.zeros(shapes[-1])
