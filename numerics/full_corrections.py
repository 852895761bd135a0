"""Corrections with a full matrix of coefficients for each class, fitted matrix-free."""

from __future__ import annotations

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from hymkit.bridge.compiled import shared_jit
from hymkit.numerics import kernels
from hymkit.numerics.budget import Budget
from hymkit.numerics.corrections import Sections
from hymkit.numerics.device import in_slices, slice_size
from hymkit.numerics.geometry import Block, Pool
from hymkit.numerics.jets import Jet
from hymkit.numerics.preconditioner import Matrices
from hymkit.numerics.small import transpose
from hymkit.numerics.stochastic import Linearised, Objective, Plan, minimise


def _spread(response: Array, m: Array) -> Array:
    """Products (N, k, rank, rank B * width) of (N, k, rank B, rank) and (N, k, rank B, width)."""
    products = transpose(response)[..., None] * m[:, :, None]
    return products.reshape(*products.shape[:3], -1)


@jax.jit
def _targets(divergences: Array, mixing: Array) -> Array:
    return jnp.einsum("ab,pbi->pai", mixing, divergences)


def _flat(divergences: Array) -> Array:
    return jnp.stack([divergences.real, divergences.imag], -1).reshape(len(divergences), -1)


class FullCorrections:
    """Corrections for the given classes, with coefficients (classes, rank B * width, monomials t)."""

    def __init__(self, sections: Sections, classes: np.ndarray) -> None:
        self.sections, self._classes = sections, classes
        self._coefficients = jnp.zeros((len(classes), np.prod(sections.layout), len(sections.right)), complex)
        self._slice = slice_size(
            32 * len(classes) * self._coefficients.shape[1], least=len(sections.right) // 4
        )
        self._compiled_divergences, self._compiled_dbar = (
            shared_jit(self._divergences),
            shared_jit(self._dbar),
        )

    def _divergences(self, coefficients: Array, responses: Jet, z: Array, tangents: Array) -> Array:
        real = kernels.real_coefficients(coefficients)

        def of_slice(responses: Jet, z: Array, tangents: Array) -> Array:
            m, t = self.sections.jets(z, tangents)
            with_t = _spread(responses.value, m[:, :1]) + _spread(responses.dbar, m[:, 1:]).sum(
                1, keepdims=True
            )
            with_dt = _spread(responses.d, m[:, :1]) + _spread(responses.laplacian, m[:, 1:])
            return kernels.bilinear(real, t, jnp.concatenate([with_t, with_dt], 1))

        return in_slices(of_slice, self._slice, responses, z, tangents)

    def _dbar(self, coefficients: Array, raising: Jet, z: Array, tangents: Array) -> Array:
        real = kernels.real_coefficients(coefficients)

        def of_slice(raising: Jet, z: Array, tangents: Array) -> Array:
            m, t = self.sections.jets(z, tangents)
            factors = _spread(raising.value, m[:, 1:]) + _spread(raising.dbar, m[:, :1])
            forms = kernels.bilinear(real, t[:, :1], factors.reshape(len(z), 1, -1, factors.shape[-1]))
            return forms.reshape(*forms.shape[:2], *factors.shape[1:3]).swapaxes(1, 2)

        return in_slices(of_slice, self._slice, raising, z, tangents)

    def _linearise(self, matrices: Matrices, block: Block) -> Linearised:
        responses, targets = block.data

        def residuals(coefficients: Array) -> Array:
            return _flat(targets + self._divergences(coefficients, responses, block.z, block.tangents))

        values, pull_back = jax.vjp(residuals, matrices[0])
        return values, lambda cotangent: (pull_back(cotangent)[0].conj(),)

    def solve(self, train: Pool, white: np.ndarray, plan: Plan, budget: Budget) -> None:
        """Fit the nearly orthonormal classes `white @ classes`, so that all come out equally well."""
        mixing = white @ np.eye(train.take(1)[0].data.divergences.shape[1])[self._classes]
        blocks = (
            block._replace(data=(self.sections.responses(block)[1], _targets(block.data.divergences, mixing)))
            for block in train.recycled(2, self._coefficients.size)
        )
        # The coefficients start at zero, where the residuals are the targets.
        objective = Objective(
            self._linearise, lambda block: np.asarray(_flat(block.data[1])), False, outlier=4.0
        )
        (fitted,) = minimise(objective, (self._coefficients,), blocks, plan, budget)
        self._coefficients = jnp.asarray(np.tensordot(np.linalg.inv(white), np.asarray(fitted), 1))

    def divergences(self, block: Block) -> np.ndarray:
        """-dbar^dagger dbar s, (N, classes, rank)."""
        responses = self.sections.responses(block)[1]
        return np.asarray(self._compiled_divergences(self._coefficients, responses, block.z, block.tangents))

    def exact_forms(self, block: Block) -> Array:
        """dbar s, (N, m, classes, rank)."""
        return self._compiled_dbar(
            self._coefficients, self.sections.responses(block)[0], block.z, block.tangents
        )
