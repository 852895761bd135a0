"""The Weil-Petersson metric of polynomial deformations p + t P, from derivatives of Omega alone.

The vector field v = -beta P, with dp(beta) = 1, carries X along the family, so that d Omega / dt is
c Omega + eta . Omega with c = div v and eta = dbar v. The second derivative of -log |Omega|^2 is then

    G_ab = <tr(eta_a conj eta_b)> - <c_a conj c_b> + <c_a> <conj c_b>,

in the measure |Omega|^2. No metric enters, and the choice of beta changes only the variance.
"""

from __future__ import annotations

from collections.abc import Iterator

import jax.numpy as jnp
import numpy as np
from jax import Array

from hymkit.bridge.compiled import quick_jit, shared_jit
from hymkit.bridge.evaluators import evaluator
from hymkit.bridge.plain import ManifoldData, Polynomials, Symmetry
from hymkit.numerics.axes import Axes
from hymkit.numerics.budget import Budget, Settings
from hymkit.numerics.control_variates import Average, Controls, controlled_sums, volume_weights
from hymkit.numerics.estimate import Estimate
from hymkit.numerics.fibres import Fibres
from hymkit.numerics.geometry import Block
from hymkit.numerics.groups import trivial
from hymkit.numerics.jets import Jet
from hymkit.numerics.ricci_flat import solve_ricci_flat
from hymkit.numerics.small import matmul, right_inverse, squared, transpose

_CONTROLS = 400


def _lifts(jacobian: Array, axes: Axes, block: Block) -> tuple[Array, Array, Array]:
    """beta (N, coordinates, k), div beta (N, k), and dbar_nu beta^mu (N, nu, mu, k) in the block's frame.

    All is in the adapted coordinates, with the Jacobian (N, 1 + coordinates, k, coordinates) as a jet.
    """
    w, tangents = axes.adapted(block.z, block.tangents)
    same_factor = axes.membership.T @ axes.membership
    sizes, d = (squared(w) @ same_factor)[:, None] + 0j, w.conj()[..., None] * same_factor
    # The factors |w_i|^2 make v homogeneous.
    weight = Jet(sizes, d, d.conj(), 0 * sizes).each(lambda part: part[..., None])
    f = Jet.holomorphic(jacobian)
    adjoint = f.dagger().scaled(weight)
    beta = adjoint.times(f.times(adjoint).inverse())
    dual = right_inverse(jnp.concatenate([tangents, w[:, None] * axes.membership], 1))
    along = (tangents.conj()[..., None, None] * beta.dbar[:, None]).sum(2)
    dbar = matmul(transpose(dual)[:, None, : tangents.shape[1]], along)
    return beta.value[:, 0], jnp.trace(beta.d, axis1=1, axis2=2), dbar


@quick_jit
def _plain_sums(values: Array, weights: Array) -> tuple[Array, Array]:
    return weights.sum(), weights @ values


def _related(deformations: Polynomials, manifold: ManifoldData, symmetry: Symmetry) -> np.ndarray:
    """Which classes have terms of the same charge. The others are orthogonal."""
    number, row = np.unravel_index(deformations.entries, deformations.shape)
    equations = manifold.equations
    leading = equations.exponents[np.unique(equations.entries, return_index=True)[1]]
    charges = (deformations.exponents - leading[row]) @ symmetry.charges.T % symmetry.orders
    sector = np.unique(charges, axis=0, return_inverse=True)[1].reshape(-1)
    member = np.zeros((deformations.shape[0], sector.max() + 1), bool)
    member[number, sector] = True
    return member @ member.T


def relative_error(metric: Estimate) -> float:
    """The largest error of an entry G_ab, over sqrt(G_aa G_bb)."""
    lengths = np.sqrt(abs(metric.value.diagonal()))
    return float((metric.error / np.outer(lengths, lengths)).max(initial=0))


def integrate_weil_petersson(tangent: Fibres, deformations: Polynomials, settings: Settings) -> Estimate:
    """G (classes, classes), for the fibres of TX and the polynomials P (classes, equations)."""
    budget, geometry = Budget(settings.seconds), tangent.geometry
    manifold, axes, count = geometry.manifold, geometry.axes, deformations.shape[0]
    symmetry = manifold.symmetry if settings.symmetry else trivial(manifold.symmetry)
    left, right = np.nonzero(np.triu(_related(deformations, manifold, symmetry)))
    polynomials, back = evaluator(deformations, geometry.backend), jnp.asarray(np.linalg.inv(axes.change))

    @shared_jit
    def integrand(block: Block) -> Array:
        beta, divergence, dbar = _lifts(matmul(tangent.f(block.z, back), back.T), axes, block)
        table = polynomials(block.z, matmul(transpose(beta), back))
        values = table[:, 0]
        c = (values * divergence[:, None]).sum(-1) + jnp.trace(table[:, 1:], axis1=1, axis2=3)
        pairing = (dbar[..., None] * dbar.swapaxes(1, 2).conj()[..., None, :]).sum((1, 2))
        paired = (matmul(values, pairing)[:, left] * values[:, right].conj()).sum(-1)
        entries = jnp.hstack([c, paired - c[:, left] * c[:, right].conj()])
        return squared(block.omega)[:, None] * jnp.column_stack(
            [jnp.ones(len(c)), entries.real, entries.imag]
        )

    def entries_of(means: np.ndarray) -> np.ndarray:
        real, imaginary = np.split(means[..., 1:] / means[..., :1], 2, -1)
        c, products = np.split(real + 1j * imaginary, [count], -1)
        return products + c[..., left] * c[..., right].conj()

    def estimate(average: Average) -> Estimate:
        entries, value, error = entries_of(average.value), *np.zeros((2, count, count), complex)
        value[left, right], value[right, left] = entries, entries.conj()
        scatter = np.linalg.norm(entries_of(average.value + average.deviations) - entries, axis=0)
        error[left, right] = error[right, left] = scatter
        return Estimate((value + value.conj().T) / 2, error.real)

    def pilot_error(sums: Iterator[tuple[Array, Array]]) -> float:
        return relative_error(estimate(Average().gather(sums, lambda: True, budget)))

    with budget.shown("Weil-Petersson metric"):
        # With no time this is the Fubini-Study metric, which only serves the control variates.
        metric = solve_ricci_flat(
            geometry, np.ones(len(manifold.dimensions)), Settings(np.inf, 0, settings.seed)
        )
        blocks = map(metric.unitary, tangent.stream(settings.seed, "Weil-Petersson"))
        plain = (_plain_sums(integrand(block), volume_weights(block)) for block in blocks)
        controlled = controlled_sums(integrand, blocks, Controls(metric, symmetry, _CONTROLS))
        # Control variates follow a smooth integrand, but only add noise to one with sharp peaks.
        sums = controlled if pilot_error(controlled) < 0.75 * pilot_error(plain) else plain
        average = Average()
        average.gather(sums, lambda: relative_error(estimate(average)) <= settings.tol, budget)
    return estimate(average)
