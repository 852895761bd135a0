"""Linear coordinates in which X is well scaled. Monomials and Fubini-Study metrics are taken in these."""

from __future__ import annotations

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from hymkit.bridge.plain import ManifoldData
from hymkit.numerics.small import matmul, squared


class Axes(NamedTuple):
    """w = z @ change. `membership` (factors, coordinates) marks the coordinates of each factor."""

    membership: np.ndarray
    change: np.ndarray

    @classmethod
    def of(cls, manifold: ManifoldData, frame: np.ndarray) -> Axes:
        """From the coordinates z = frame w, averaged so that the symmetries act on w as they do on z."""
        membership = manifold.factor_of == np.arange(len(manifold.dimensions))[:, None]
        symmetry = manifold.symmetry
        charges = symmetry.charges.T % symmetry.orders
        form = np.linalg.inv(frame @ frame.conj().T).T * (charges[:, None] == charges).all(-1)
        for _ in range(200):
            for element in symmetry.maps:
                back = np.argsort(element.source)
                moved = (form * np.outer(element.phases, element.phases.conj()))[np.ix_(back, back)]
                form = (form + (moved.T if element.conjugate else moved)) / 2
        # Equilibrate first, so that the root of a badly scaled form keeps its small entries.
        scales = np.sqrt(form.diagonal().real)
        sizes, vectors = np.linalg.eigh(form / np.outer(scales, scales))
        root = scales[:, None] * (vectors * np.sqrt(sizes)) @ vectors.conj().T
        return cls(membership.astype(float), root * (abs(root) > 1e-14 * scales[:, None]))

    def adapted(self, z: Array, tangents: Array) -> tuple[Array, Array]:
        change = jnp.asarray(self.change, z.dtype)
        return matmul(z[:, None], change)[:, 0], matmul(tangents, change)

    def lengths(self, z: Array) -> Array:
        """|w_i|, (N, factors)."""
        w = self.adapted(z, z[:, None])[0]
        return jnp.sqrt((squared(w)[:, None] * self.membership).sum(-1))
