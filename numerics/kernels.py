"""The inner loops over sections: the table d_mu s h (d_nu s)^dagger, its transpose and its Jacobian.

Sections come as jets (N, 1 + m, bins, summands, width) and h as (bins, summands * width, summands * width).
If there is one bin, and all summands have the same sections, the jets may hold those of the first alone.
Products are done in real arithmetic, where XLA is more than twice as fast as in complex. As h is Hermitian,
the real matrix C = Re h + Im h determines it, and costs half as much to multiply.
"""

from __future__ import annotations

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array


def _as_real(values: Array) -> Array:
    return jnp.concatenate([values.real, values.imag], -1)


def _with_turned(values: Array, axis: int) -> Array:
    """The real rows of v, then of i v. Their products with a real row x are Re and Im of x . conj v."""
    return jnp.concatenate([_as_real(values), _as_real(1j * values)], axis)


def _rows(jets: Array) -> Array:
    """The real parts of all orders, then the imaginary parts."""
    return jnp.concatenate([jets.real, jets.imag], 1)


def real_matrix(matrix: Array, layout: tuple[int, int, int], alike: bool) -> Array:
    """C as (bins, summands, width, summands, width), or as (width, summands, summands, width) if `alike`."""
    real = (matrix.real + matrix.imag).reshape(*layout, *layout[1:])
    return jnp.swapaxes(real[0], 0, 1) if alike else real


def gram(real: Array, jets: Array) -> Array:
    """The table M[mu, nu, a, b] = d_mu s_a h_ab (d_nu s_b)^dagger, where d_0 s = s, for each point."""
    rows, orders = _rows(jets), jets.shape[1]
    if real.ndim == 4:
        # One wide product, whose result the second reads in place: twice as fast as the general case.
        rows = rows[:, :, 0, 0]
        images = (rows.reshape(-1, len(real)) @ real.reshape(len(real), -1)).reshape(len(rows), -1, len(real))
        parts = jnp.einsum("pkw,pnw->pkn", images, rows).reshape(*rows.shape[:2], *real.shape[1:3], -1)
        parts = jnp.moveaxis(parts, -1, 2)
    else:
        parts = jnp.einsum("gapmbw,pngbw->pmnab", jnp.einsum("pmgai,gaibw->gapmbw", rows, real), rows)
    x, y = slice(orders), slice(orders, None)
    table = jax.lax.complex(parts[:, x, x] + parts[:, y, y], parts[:, y, x] - parts[:, x, y]) * (0.5 + 0.5j)
    return table + table_dagger(table)


def table_dagger(table: Array) -> Array:
    """conj M[nu, mu, b, a], on the last four axes."""
    return jnp.swapaxes(jnp.swapaxes(table, -4, -3), -2, -1).conj()


def gram_gradient(cotangent: Array, jets: Array, alike: bool) -> Array:
    """The gradient of Re sum(cotangent * gram(real, jets)) with respect to `real`."""
    rows, table = _rows(jets), (cotangent + table_dagger(cotangent)) * (0.5 + 0.5j)
    weights = jnp.concatenate([_rows(table.swapaxes(1, 2)), _rows(1j * table.swapaxes(1, 2))], 2)
    if not alike:
        return jnp.einsum("pmgai,gapmbw->gaibw", rows, jnp.einsum("pnmab,pngbw->gapmbw", weights, rows))
    rows, width = rows[:, :, 0, 0], jets.shape[-1]
    images = jnp.moveaxis(weights, 1, -1).reshape(len(rows), -1, rows.shape[1]) @ rows
    rows = rows.reshape(-1, width)
    return (rows.T @ images.reshape(len(rows), -1)).reshape(width, *table.shape[-2:], width)


def hermitian_gradient(real: Array) -> Array:
    """The Hermitian G with Re tr(G h) = the sum of real * real_matrix(h) for every Hermitian h."""
    real = jnp.swapaxes(real, 0, 1)[None] if real.ndim == 4 else real
    real = real.reshape(len(real), real.shape[1] * real.shape[2], -1)
    return jax.lax.complex(real + real.mT, real - real.mT) / 2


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
    """c (classes, summands, width, right) as it acts on real rows, (summands, 2 right, classes, 2 width)."""
    return _with_turned(coefficients.transpose(1, 3, 0, 2), 1)


def bilinear(real: Array, right: Array, left: Array) -> Array:
    """The table left_mu c right_nu, (N, nu, mu, classes, summands).

    Shapes: right (N, nu, right) and left (N, mu, summands, width).
    """
    rows = _as_real(right).reshape(-1, real.shape[1])

    # A summand at a time, so that the second product reads the result of the first in place.
    def of_summand(pair: tuple[Array, Array]) -> Array:
        matrix, turned = pair
        images = (rows @ matrix.reshape(len(matrix), -1)).reshape(len(right), -1, matrix.shape[2])
        return jnp.einsum("pkw,pmw->pkm", images, turned).reshape(*right.shape[:2], matrix.shape[1], -1)

    parts = jax.lax.map(of_summand, (real, jnp.moveaxis(_with_turned(left.conj(), 1), 2, 0)))
    return from_real(parts).transpose(1, 2, 4, 3, 0)


def outer_sum(a: Array, b: Array) -> Array:
    """The sum of the outer products of rows (N, p) and (N, q), as real and imaginary parts (p, 2 q)."""
    return jnp.concatenate([a.real, a.imag]).T @ _with_turned(b, 0)


def from_real(parts: Array) -> Array:
    return jax.lax.complex(*jnp.split(parts, 2, -1))
