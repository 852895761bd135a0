"""Corrections with a full matrix of coefficients for each class, fitted matrix-free by Galerkin's method.

The gradient of the norm of eta along a section s is <s, dbar^dagger eta>. Its zero gives the least G of the
ansatz, and its noise vanishes with the residual. Least squares on dbar^dagger eta would square the condition
number, and spend the ansatz on the few places where a map nearly drops rank.
"""

from __future__ import annotations

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from hymkit.bridge.compiled import quick_jit, shared_jit
from hymkit.numerics import kernels
from hymkit.numerics.budget import Budget
from hymkit.numerics.control_variates import volume_weights
from hymkit.numerics.corrections import Sections, exact_divergence, exact_form
from hymkit.numerics.device import block_size, in_slices, slice_size, sum_of_slices
from hymkit.numerics.geometry import Block, Pool
from hymkit.numerics.jets import Jet
from hymkit.numerics.monomials import Monomials
from hymkit.numerics.preconditioner import Matrices
from hymkit.numerics.small import dagger, matmul, squared, transpose
from hymkit.numerics.stochastic import Linearised, Objective, Plan, minimise


def _spread(response: Array, m: Array) -> Array:
    """Products (N, k, rank, rank B * width) of (N, k, rank B, rank) and (N, k, rank B, width)."""
    products = transpose(response)[..., None] * m[:, :, None]
    return products.reshape(*products.shape[:3], -1)


@quick_jit
def _scales(block: Block, factor: float) -> Array:
    return volume_weights(block)[:, None, None] * factor


@quick_jit
def _targets(divergences: Array, mixing: Array) -> Array:
    return jnp.einsum("ab,pbi->pai", mixing, divergences)


@quick_jit
def _flat(divergences: Array) -> Array:
    return jnp.stack([divergences.real, divergences.imag], -1).reshape(len(divergences), -1)


class FullCorrections:
    """Corrections for the given classes, with coefficients (classes, rank B * width, monomials t)."""

    def __init__(self, sections: Sections, classes: np.ndarray) -> None:
        self.sections, self._classes = sections, classes
        self._coefficients = jnp.zeros((len(classes), np.prod(sections.layout), len(sections.right)), complex)
        self._slice = slice_size(32 * len(classes) * sections.layout[1], least=64)
        self._summed_slice = slice_size(
            8 * len(classes) * self._coefficients.shape[1], least=len(sections.right)
        )
        self._compiled_divergences, self._compiled_dbar = (
            shared_jit(self._divergences),
            shared_jit(self._dbar),
        )

    def _tables(self, coefficients: Array, z: Array, tangents: Array, orders: int) -> Array:
        """d_nu dbar_mu phi (N, orders, 1 + m, classes, rank B), where index 0 takes no derivative."""
        sections = self.sections
        real = kernels.real_coefficients(coefficients.reshape(len(coefficients), *sections.layout, -1))

        def of_slice(z: Array, tangents: Array) -> Array:
            m, t = sections.jets(z, tangents)
            return kernels.bilinear(real, t[:, :orders], m)

        return in_slices(of_slice, self._slice, z, tangents)

    def _divergences(self, coefficients: Array, responses: Jet, z: Array, tangents: Array) -> Array:
        phi = Jet.of_gram(self._tables(coefficients, z, tangents, 1 + tangents.shape[1]))
        return exact_divergence(phi, responses)

    def _dbar(self, coefficients: Array, raising: Jet, z: Array, tangents: Array) -> Array:
        phi = self._tables(coefficients, z, tangents, 1)[:, 0]
        return exact_form(phi[:, :1], phi[:, 1:], raising)

    def start_from(self, lower: FullCorrections, block: Block) -> None:
        """Take over corrections of a lower twist, times powers of |z|^2. `block` is any gauged one."""
        old, new = lower.sections, self.sections
        factors = Monomials(new.dimensions, new.twist - old.twist)
        known = (
            np.asarray(lower._coefficients)[:, old.slots] * old.mean_weight(block) / new.mean_weight(block)
        )
        coefficients = np.zeros(self._coefficients.shape, complex)
        for shift, scale in zip(factors.exponents, factors.scale, strict=True):
            (i, left), (j, right) = old.left.shifted(shift, new.left), old.right.shifted(shift, new.right)
            coefficients[:, new.slots[i, None], j] += known * np.outer(scale * left, scale * right)
        self._coefficients = jnp.asarray(coefficients)

    def _mean_eigenvalue(self, raising: Jet, block: Block) -> Array:
        """|dbar s|^2 / |s|^2 for random coefficients."""
        m, t = self.sections.jets(block.z, block.tangents)
        weights = block.weight * squared(t[:, 0]).sum(1)
        dbar = _spread(raising.value, m[:, 1:]) + _spread(raising.dbar, m[:, :1])
        factors = dbar, _spread(raising.value, m[:, :1])
        derivatives, values = (weights @ squared(part).sum((1, 2, 3)) for part in factors)
        return derivatives / values

    def _tested(self, residuals: Array, raising: Array, z: Array) -> Array:
        """The products of residuals (N, classes, rank) with the section of each coefficient."""

        def of_slice(residuals: Array, raising: Array, z: Array) -> Array:
            m, t = (jet[:, 0].conj() for jet in self.sections.jets(z, z[:, None]))
            lowered = matmul(residuals, dagger(raising[:, 0]))[..., None] * m[:, None]
            return kernels.outer_sum(lowered.reshape(len(z), -1), t)

        total = sum_of_slices(of_slice, self._summed_slice, residuals, raising, z)
        return kernels.from_real(total).reshape(self._coefficients.shape)

    def _linearise(self, matrices: Matrices, block: Block) -> Linearised:
        """dbar^dagger eta over the largest eigenvalue, which a Gauss-Newton step then takes off s."""
        raising, responses, targets, scales = block.data
        divergences = targets + self._divergences(matrices[0], responses, block.z, block.tangents)

        def ascent(cotangent: Array) -> Matrices:
            pairs = cotangent.reshape(*divergences.shape, 2)
            return (self._tested(jax.lax.complex(pairs[..., 0], pairs[..., 1]), raising, block.z),)

        return _flat(scales * divergences), ascent

    def solve(self, train: Pool, white: np.ndarray, plan: Plan, budget: Budget) -> None:
        """Fit the nearly orthonormal classes `white @ classes`, so that all come out equally well."""
        (first,) = train.take(1)
        mixing = white @ np.eye(first.data.divergences.shape[1])[self._classes]
        mean = shared_jit(self._mean_eigenvalue)(self.sections.responses(first)[0], first)
        # Eigenvalues grow like k (k + n) and their mean like k n. Steps need this only roughly.
        largest = float(mean) * (1 + self.sections.twist.max() / first.tangents.shape[1])
        # A batch that determines many of the coefficients must take shorter steps, and can afford to.
        scale = -1 / largest / min(1 + 20 * (block_size() / plan.points_per_pass) ** 2, 4)
        volume = float(np.mean(volume_weights(first)))

        def prepared(block: Block) -> Block:
            raising, responses = self.sections.responses(block)
            # Only in the measure det g is dbar^dagger the adjoint. The weights go into the residuals, or the
            # large ones at points of little weight would make the steps too long.
            scales = _scales(block, scale / volume)
            data = raising.value, responses, _targets(block.data.divergences, mixing), scales
            return block._replace(weight=jnp.ones(len(scales)), data=data)

        def exact(block: Block) -> np.ndarray:
            _, responses, targets, scales = block.data
            corrected = targets + self._compiled_divergences(start, responses, block.z, block.tangents)
            return np.asarray(_flat(scales * corrected))

        start = jnp.asarray(np.tensordot(white, np.asarray(self._coefficients), 1))
        # Clipping the residuals would move the zero of the gradient.
        objective = Objective(self._linearise, exact, hermitian=False, outlier=1e6)
        blocks = map(prepared, train.recycled(2, self._coefficients.size))
        (fitted,) = minimise(objective, (start,), blocks, plan, budget)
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
