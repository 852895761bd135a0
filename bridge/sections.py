"""Evaluates sections that are given by representatives on charts, with no chart to choose."""

from __future__ import annotations

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from hymkit.bridge.compiled import shared_jit
from hymkit.bridge.evaluators import evaluator
from hymkit.bridge.plain import SectionData


class SectionEvaluator:
    """s = sum conj(D) N / sum |D|^2 over the representatives N / D of each section, and ds likewise.

    It is called like an `Evaluator`, at points of X. Derivatives hold along X. For the equations of X they
    hold in every direction, up to the derivatives of earlier equations.
    """

    def __init__(self, sections: SectionData, backend: str = "jax") -> None:
        self.shape = (sections.count,)
        self._numerators = evaluator(sections.numerators, backend)
        self.source = self._numerators.source
        self._denominators = None if sections.is_polynomial else evaluator(sections.denominators, backend)
        self._owners = sections.owners
        self._combine = shared_jit(self._quotients)

    def __call__(self, z: ArrayLike, tangents: ArrayLike | None = None) -> jax.Array:
        """The values at z (N, coordinates), then the derivatives along the tangents: (N, 1 + m, count)."""
        top = self._numerators(z, tangents)
        return top if self._denominators is None else self._combine(top, self._denominators(z, tangents))

    def _quotients(self, top: jax.Array, bottom: jax.Array) -> jax.Array:
        def total(rows: jax.Array) -> jax.Array:
            return jnp.zeros((*rows.shape[:2], *self.shape), rows.dtype).at[..., self._owners].add(rows)

        weights = bottom[:, :1].conj()
        sizes = total(weights * bottom)
        jets = total(weights * top) / sizes[:, :1]
        is_derivative = np.arange(top.shape[1])[:, None] > 0
        return jets - jnp.where(is_derivative, jets[:, :1] * sizes / sizes[:, :1], 0)
