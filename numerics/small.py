"""Linear algebra on batches of small matrices, whose rows and columns are the last two axes."""

import jax.numpy as jnp
import numpy as np
from jax import Array


def matmul(a: Array, b: Array) -> Array:
    """The matrix product. XLA fuses this form, which makes it far faster than `@` on tiny matrices."""
    return (a[..., :, :, None] * b[..., None, :, :]).sum(-2)


def transpose(a: Array) -> Array:
    return jnp.swapaxes(a, -1, -2)


def dagger(a: Array) -> Array:
    return transpose(a).conj()


def trace(a: Array) -> Array:
    return jnp.trace(a, axis1=-2, axis2=-1)


def squared(a: Array) -> Array:
    """|a|^2, entry by entry."""
    return a.real**2 + a.imag**2


def whiten(hermitian: Array) -> tuple[Array, Array]:
    """The lower triangular W with W H W^dagger = 1, and log det H. NaN unless H is positive."""
    size = hermitian.shape[-1]
    rows = jnp.broadcast_to(jnp.eye(size, dtype=hermitian.dtype), hermitian.shape)
    log_det = jnp.zeros(hermitian.shape[:-2], hermitian.real.dtype)
    done = []
    for _ in range(size):
        pivot = hermitian[..., :1, :1].real
        ratio = hermitian[..., 1:, :1] / pivot
        done.append(rows[..., :1, :] / jnp.sqrt(pivot))
        log_det += jnp.log(pivot[..., 0, 0])
        rows = rows[..., 1:, :] - ratio * rows[..., :1, :]
        hermitian = hermitian[..., 1:, 1:] - ratio * hermitian[..., :1, 1:]
    return (jnp.concatenate(done, -2) if done else rows), log_det


def inverse(positive: Array) -> Array:
    """The inverse of a positive Hermitian matrix."""
    white = whiten(positive)[0]
    return matmul(dagger(white), white)


def right_inverse(rows: Array) -> Array:
    """The pseudo-inverse A^dagger (A A^dagger)^-1 of a matrix with independent rows."""
    return matmul(dagger(rows), inverse(matmul(rows, dagger(rows))))


def matrix_power(positive: np.ndarray, power: float) -> np.ndarray:
    """Of positive Hermitian matrices, on the host."""
    sizes, vectors = np.linalg.eigh(positive)
    return (vectors * sizes[..., None, :] ** power) @ np.swapaxes(vectors, -1, -2).conj()


def complement(rows: Array) -> Array:
    """Orthonormal rows that span the orthogonal complement of independent rows: (k, n) -> (n - k, n)."""
    count, size = rows.shape[-2:]
    identity = jnp.broadcast_to(jnp.eye(size, dtype=rows.dtype), (*rows.shape[:-2], size, size))
    basis = identity
    for _ in range(count):
        # A Householder reflection turns the first row onto the first axis, which is then dropped.
        first = rows[..., :1, :]
        length = jnp.sqrt(squared(first).sum(-1, keepdims=True))
        phase = jnp.exp(1j * jnp.angle(first[..., :1]))
        mirror = first.at[..., :1].add(phase * length)
        mirror = mirror * jnp.sqrt(2 / squared(mirror).sum(-1, keepdims=True))
        rows = (rows - matmul(rows, dagger(mirror)) * mirror)[..., 1:, 1:]
        basis = (basis - dagger(mirror) * matmul(mirror, basis))[..., 1:, :]
    return basis
