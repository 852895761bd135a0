"""Tangent frames on the cone over X, which stand in for charts."""

import jax.numpy as jnp
from jax import Array

from hymkit.numerics.small import complement, dagger, matmul, squared, whiten


def tangent_frames(z: Array, gradients: Array, membership: Array) -> tuple[Array, Array]:
    """Orthonormal vectors e of the cone that span the tangent space of X, and Omega(e_1, ..., e_n).

    Omega(e) = det[z_(1), ..., z_(m), e, nu], with the Euler vectors z_(i) and dp_a(nu_b) = delta_ab.
    Shapes: z (N, coordinates), gradients (N, equations, coordinates), membership (factors, coordinates)
    of zeros and ones; e is (N, n, coordinates).
    """
    euler = z[:, None, :] * membership
    lengths = jnp.sqrt(squared(gradients).sum(-1, keepdims=True))
    normals = gradients.conj() / lengths
    tangents = complement(jnp.concatenate([euler, normals], 1))
    scale = jnp.exp(whiten(matmul(normals, dagger(normals)))[1]) * lengths.prod((1, 2))
    return tangents, jnp.linalg.det(jnp.concatenate([euler, tangents, normals], 1)) / scale
