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

_LEAST_BAND = 64  # Monomials. Narrower bands cost more to compile than they save.


def _as_real(values: Array) -> Array:
    return jnp.concatenate([values.real, values.imag], -1)


def _with_turned(values: Array, axis: int) -> Array:
    """The real rows of v, then of i v. Their products with a real row x are Re and Im of x . conj v."""
    return jnp.concatenate([_as_real(values), _as_real(1j * values)], axis)


def _bands(layout: tuple[int, ...]) -> list[tuple[int, int]]:
    """Ranges of summands. Each is paired only with itself and those after it, since h is Hermitian."""
    _, summands, width = layout
    step = -(-_LEAST_BAND // width) if summands * width >= 4 * _LEAST_BAND else summands
    return [(first, min(first + step, summands)) for first in range(0, summands, step)]


def _rows(jets: Array) -> Array:
    """Real rows (bins * summands, N (1 + m), 2 width)."""
    return _as_real(jets).transpose(2, 3, 0, 1, 4).reshape(-1, len(jets) * jets.shape[1], 2 * jets.shape[4])


def real_matrix(matrix: Array, layout: tuple[int, int, int]) -> list[Array]:
    """h as it acts on real rows, by band: (bins * summands in it, 2 width, summands from it * 2 width)."""
    bins, summands, width = layout
    blocks = matrix.reshape(bins, summands, width, summands, width)
    bands = (blocks[:, first:end, :, first:] for first, end in _bands(layout))
    return [_with_turned(band, 2).reshape(bins * band.shape[1], 2 * width, -1) for band in bands]


def gram(real: list[Array], jets: Array) -> Array:
    """The table M[mu, nu, a, b] = d_mu s_a h_ab (d_nu s_b)^dagger, where d_0 s = s, for each point."""
    count, orders, bins, summands, width = jets.shape
    both, bands = _with_turned(jets, 1), []
    for (first, end), band in zip(_bands(jets.shape[2:]), real, strict=True):
        images = (_rows(jets[:, :, :, first:end]) @ band).reshape(
            bins, end - first, count, orders, -1, 2 * width
        )
        parts = jnp.einsum("gapmbw,pngbw->pmnab", images, both[:, :, :, first:])
        bands.append(jnp.pad(parts, [(0, 0)] * 4 + [(first, 0)]))
    table = jax.lax.complex(*jnp.split(jnp.concatenate(bands, 3), 2, 2))
    return table if len(bands) == 1 else jnp.where(_computed(jets.shape[2:]), table, table_dagger(table))


def _computed(layout: tuple[int, ...]) -> np.ndarray:
    """Which pairs (summands, summands) the bands hold."""
    return np.array(
        [np.arange(layout[1]) >= first for first, end in _bands(layout) for _ in range(first, end)]
    )


def table_dagger(table: Array) -> Array:
    """conj M[nu, mu, b, a], on the last four axes."""
    return jnp.swapaxes(jnp.swapaxes(table, -4, -3), -2, -1).conj()


def gram_gradient(cotangent: Array, jets: Array) -> list[Array]:
    """The gradient of Re sum(cotangent * gram(real, jets)) with respect to `real`."""
    count, orders, bins = jets.shape[:3]
    computed = _computed(jets.shape[2:])
    cotangent = cotangent + table_dagger(cotangent * ~computed) if not computed.all() else cotangent
    both = _with_turned(jets, 1).transpose(2, 1, 0, 3, 4)
    weights = jnp.concatenate([cotangent.real, -cotangent.imag], 2).transpose(2, 3, 0, 1, 4)
    bands = []
    for first, end in _bands(jets.shape[2:]):
        images = sum(
            weights[k, first:end, :, :, first:, None] * both[:, k, None, :, None, first:]
            for k in range(2 * orders)
        )
        rows = jnp.swapaxes(_rows(jets[:, :, :, first:end]), 1, 2)
        bands.append(rows @ jnp.reshape(images, (len(rows), count * orders, -1)))
    return bands


def hermitian_gradient(real: list[Array], layout: tuple[int, int, int]) -> Array:
    """The Hermitian G with Re tr(G h) = the sum of real * real_matrix(h) for every Hermitian h."""
    bins, summands, width = layout
    bands = []
    for (first, end), band in zip(_bands(layout), real, strict=True):
        parts = band.reshape(bins, end - first, 2, width, -1, 2, width)
        (rr, ri), (ir, ii) = parts.transpose(2, 5, 0, 1, 3, 4, 6)
        gradient = jax.lax.complex(rr + ii, ri - ir).reshape(bins, (end - first) * width, -1)
        bands.append(jnp.pad(gradient, [(0, 0), (0, 0), (first * width, 0)]))
    gradient = jnp.concatenate(bands, 1)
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
    return from_real(_as_real(a) @ _with_turned(b, -2))


def real_coefficients(coefficients: Array) -> Array:
    """c (classes, left, right) as it acts on real rows, (2 right, classes, 2 left)."""
    return _with_turned(coefficients.transpose(2, 0, 1), 0)


def bilinear(real: Array, right: Array, left: Array) -> Array:
    """sum_nu left_nu c right_nu, (N, classes, k), for left (N, nu, k, left) and right (N, nu, right)."""
    images = _as_real(right).reshape(-1, len(real)) @ real.reshape(len(real), -1)
    images = images.reshape(*right.shape[:2], real.shape[1], -1)
    parts = jnp.einsum("pncw,pnkw->pck", images, _with_turned(left.conj(), 2))
    return from_real(parts)


def outer_sum(a: Array, b: Array) -> Array:
    """The sum of the outer products of rows (N, p) and (N, q), as real and imaginary parts (p, 2 q)."""
    return jnp.concatenate([a.real, a.imag]).T @ _with_turned(b, 0)


def from_real(parts: Array) -> Array:
    return jax.lax.complex(*jnp.split(parts, 2, -1))
