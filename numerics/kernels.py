"""The inner loops over sections: the table d_mu s h (d_nu s)^dagger, its transpose and its Jacobian.

Sections come as jets (N, 1 + m, bins, summands, width) and h as (bins, summands * width, summands * width).
Products are done in real arithmetic, where XLA is more than twice as fast as in complex.
"""

from __future__ import annotations

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array


def _as_real(values: Array) -> Array:
    return jnp.concatenate([values.real, values.imag], -1)


def _rows(jets: Array) -> Array:
    """Real rows (bins * summands, N (1 + m), 2 width)."""
    return _as_real(jets).transpose(2, 3, 0, 1, 4).reshape(-1, len(jets) * jets.shape[1], 2 * jets.shape[4])


def _with_turned(values: Array, axis: int) -> Array:
    """The real rows of v, then of i v. Their products with a real row x are Re and Im of x . conj v."""
    return jnp.concatenate([_as_real(values), _as_real(1j * values)], axis)


def real_matrix(matrix: Array, layout: tuple[int, int, int]) -> Array:
    """h as it acts on real rows, one summand at a time: (bins * summands, 2 width, summands * 2 width)."""
    bins, summands, width = layout
    blocks = matrix.reshape(bins * summands, width, summands, width)
    return _with_turned(blocks, 1).reshape(len(blocks), 2 * width, -1)


def gram(real: Array, jets: Array) -> Array:
    """The table M[mu, nu, a, b] = d_mu s_a h_ab (d_nu s_b)^dagger, where d_0 s = s, for each point."""
    count, orders, bins, summands, width = jets.shape
    images = (_rows(jets) @ real).reshape(bins, summands, count, orders, summands, 2 * width)
    parts = jnp.einsum("gapmbw,pngbw->pmnab", images, _with_turned(jets, 1))
    return jax.lax.complex(parts[:, :, :orders], parts[:, :, orders:])


def gram_gradient(cotangent: Array, jets: Array) -> Array:
    """The gradient of Re sum(cotangent * gram(real, jets)) with respect to `real`."""
    count, orders, bins, summands, _ = jets.shape
    both = _with_turned(jets, 1).transpose(2, 1, 0, 3, 4)
    weights = jnp.concatenate([cotangent.real, -cotangent.imag], 2).transpose(2, 3, 0, 1, 4)
    images = sum(weights[k][..., None] * both[:, k, None, :, None] for k in range(2 * orders))
    return jnp.swapaxes(_rows(jets), 1, 2) @ jnp.reshape(images, (bins * summands, count * orders, -1))


def hermitian_gradient(real: Array, layout: tuple[int, int, int]) -> Array:
    """The Hermitian G with Re tr(G h) = sum(real * real_matrix(h)) for every Hermitian h."""
    bins, summands, width = layout
    parts = real.reshape(bins * summands, 2, width, summands, 2, width)
    real_part = parts[:, 0, :, :, 0] + parts[:, 1, :, :, 1]
    gradient = jax.lax.complex(real_part, parts[:, 0, :, :, 1] - parts[:, 1, :, :, 0])
    gradient = gradient.reshape(bins, summands * width, -1)
    return (gradient + jnp.swapaxes(gradient, 1, 2).conj()) / 2


class Runs(NamedTuple):
    """The entries of h that each parameter moves, cut into runs of one length and padded with zeros.

    Shapes: parameter (runs,); left, right and coefficient (runs, length).
    """

    parameter: np.ndarray
    left: np.ndarray
    right: np.ndarray
    coefficient: np.ndarray

    @classmethod
    def of(cls, parameter: np.ndarray, *columns: np.ndarray) -> Runs:
        sizes = np.bincount(parameter)
        length = int(np.clip(sizes.mean() // 2, 1, 16))
        runs = -(-sizes // length)
        starts = (runs.cumsum() - runs) * length - (sizes.cumsum() - sizes)
        places = np.arange(len(parameter)) + starts[parameter]
        padded = [np.zeros(runs.sum() * length, column.dtype) for column in columns]
        for table, column in zip(padded, columns, strict=True):
            table[places] = column
        return cls(np.repeat(np.arange(len(sizes)), runs), *(table.reshape(-1, length) for table in padded))


def jacobian(parameters: int, runs: Runs, jets: Array, sensitivities: Array) -> Array:
    """d residual / d parameter (N, residuals, parameters), given d residual = Re sum(sensitivities * dM).

    The sensitivities (N, residuals, 1 + m, 1 + m, summands, summands) are Hermitian like M.
    """
    count, orders = jets.shape[:2]
    sections = jets.transpose(1, 2, 3, 4, 0)
    weights = sensitivities.transpose(2, 3, 4, 5, 1, 0)
    left = sum(weights[mu][:, None, :, None] * sections[mu][:, :, :, None, None] for mu in range(orders))
    left = jnp.reshape(left, (orders, -1, *weights.shape[-2:]))
    left, sections = jax.lax.optimization_barrier((left, sections.conj().reshape(orders, -1, 1, count)))
    entries = sum(left[nu][runs.left] * sections[nu][runs.right] for nu in range(orders))
    sums = (entries * runs.coefficient[:, :, None, None]).real.sum(1)
    if len(sums) > parameters:
        sums = jax.ops.segment_sum(sums, runs.parameter, parameters, indices_are_sorted=True)
    return sums.transpose(2, 1, 0)


def product(a: Array, b: Array) -> Array:
    """a @ b for large complex matrices, as one real product."""
    real, imaginary = jnp.split(_as_real(a) @ _with_turned(b, -2), 2, -1)
    return jax.lax.complex(real, imaginary)


def real_coefficients(coefficients: Array) -> Array:
    """c (classes, left, right) as it acts on real rows, (2 right, classes, 2 left)."""
    return _with_turned(coefficients.transpose(2, 0, 1), 0)


def bilinear(real: Array, right: Array, left: Array) -> Array:
    """sum_nu left_nu c right_nu, (N, classes, k), for left (N, nu, k, left) and right (N, nu, right)."""
    images = _as_real(right).reshape(-1, len(real)) @ real.reshape(len(real), -1)
    images = images.reshape(*right.shape[:2], real.shape[1], -1)
    parts = jnp.einsum("pncw,pnkw->pck", images, _with_turned(left.conj(), 2))
    return jax.lax.complex(*jnp.split(parts, 2, -1))
