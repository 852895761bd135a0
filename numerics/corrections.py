"""Smooth sections s of V, whose dbar s corrects a reference form towards the harmonic one.

s = phi R, where phi_a = sum c conj(m_a) t over monomials t of degree k and m_a of degree k - b_a, and R is
the inverse of the HYM metric of V(k). Only first derivatives of m and t enter dbar^dagger dbar s.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from hymkit.bridge.evaluators import evaluator
from hymkit.bridge.plain import Polynomials, Symmetry
from hymkit.numerics.device import in_slices, on_cpu, slice_size
from hymkit.numerics.geometry import Block
from hymkit.numerics.jets import Jet
from hymkit.numerics.monomials import Monomials
from hymkit.numerics.potential import Potential
from hymkit.numerics.ricci_flat import KahlerMetric
from hymkit.numerics.small import matmul


@jax.jit
def inverse_weight(multiple: float, rest: Array, membership: Array, kahler: Potential, block: Block) -> Jet:
    """exp(-K_k), for the nearly harmonic potential K_k that `KahlerMetric.share` describes."""
    return (
        Potential.fubini_study(-rest, membership, block.z, block.tangents).plus(kahler, -multiple).jet().exp()
    )


@jax.jit
def _responses(block: Block, weight: Jet) -> tuple[Jet, Array]:
    """R, and the matrices (N, 2 + 2m, rank B, rank) by which the jet of phi enters -dbar^dagger dbar s."""
    raising, connection = block.data.raising.scaled(weight), block.data.connection
    of_value = raising.laplacian + matmul(raising.dbar, connection).sum(1, keepdims=True)
    of_dbar = raising.d + matmul(raising.value, connection)
    return raising, jnp.concatenate([of_value, raising.dbar, of_dbar, raising.value], 1)


class Corrections:
    """The sections of one twist k, sorted into the sectors with the given charges (sectors, generators).

    Coefficients have the shape (sectors, rank B, width, classes of a sector); `used` (sectors, rank B, width)
    marks those that are not padding.
    """

    def __init__(
        self,
        metric: KahlerMetric,
        degrees: np.ndarray,
        twist: np.ndarray,
        symmetry: Symmetry,
        charges: np.ndarray,
    ) -> None:
        geometry = metric.geometry
        self.twist = twist
        self._weight = partial(inverse_weight, *metric.share(twist), geometry.membership)
        left = Monomials(geometry.manifold.dimensions, twist - degrees)
        right = Monomials(geometry.manifold.dimensions, twist)
        by_charge: dict[bytes, list[int]] = {}
        for number, charge in enumerate(right.exponents @ symmetry.charges.T % symmetry.orders):
            by_charge.setdefault(charge.tobytes(), []).append(number)
        pairs: list[list[list[tuple[int, int]]]] = [[[] for _ in degrees] for _ in charges]
        for sector, charge in zip(pairs, charges, strict=True):
            for number, wanted in enumerate((left.charges(symmetry) + charge) % symmetry.orders):
                sector[left.summand[number]] += [(number, t) for t in by_charge.get(wanted.tobytes(), ())]
        width = max(1, *(len(summand) for sector in pairs for summand in sector))
        self._pairs = np.zeros((len(charges), len(degrees), width, 2), np.int32)
        self.used = np.zeros(self._pairs.shape[:3], bool)
        for sector_number, summand in np.ndindex(*self.used.shape[:2]):
            found = pairs[sector_number][summand]
            self._pairs[sector_number, summand, : len(found)] = np.reshape(found, (-1, 2))
            self.used[sector_number, summand, : len(found)] = True

        def compiled(monomials: Monomials) -> Callable[..., Array]:
            count = len(monomials)
            terms = Polynomials((count,), np.arange(count), monomials.exponents, monomials.scale + 0j)
            return evaluator(terms, geometry.backend)

        self._left, self._right = compiled(left), compiled(right)
        self._tables = jax.jit(self._monomial_tables)
        self._exact_forms = jax.jit(self._dbar)

    @property
    def unknowns(self) -> np.ndarray:
        """Of each sector."""
        return self.used.sum((1, 2))

    def _monomial_tables(self, z: Array, tangents: Array) -> tuple[Array, Array]:
        """conj m and t, as (1 + m, monomials, N): gathers are fast with the points last."""
        return self._left(z, tangents).conj().transpose(1, 2, 0), self._right(z, tangents).transpose(1, 2, 0)

    def designs(self, block: Block) -> Callable[[int], Array]:
        """For each sector, the matrix (N * rank, rank B * width) of -sqrt(weight) dbar^dagger dbar."""
        tables = self._tables(block.z, block.tangents)
        responses = _responses(block, self._weight(block.data.kahler, block))[1]
        return lambda sector: _design(
            *tables, self._pairs[sector], self.used[sector], responses, block.weight
        )

    def _dbar(self, pairs: Array, coefficients: Array, raising: Jet, z: Array, tangents: Array) -> Array:
        def of_slice(raising: Jet, z: Array, tangents: Array) -> Array:
            left, right = jax.lax.optimization_barrier(self._monomial_tables(z, tangents))

            def of_sector(arrays: tuple[Array, Array]) -> Array:
                pair, coefficient = arrays
                features = left[:, pair[..., 0]] * right[0, pair[..., 1]]
                if coefficient.shape[-1] > 2:
                    return jnp.einsum("maep,aec->pmca", features, coefficient)
                return (features[:, :, :, None] * coefficient[..., None]).sum(2).transpose(3, 0, 2, 1)

            phi = jnp.moveaxis(jax.lax.map(of_sector, (pairs, coefficients)), 0, 2)
            phi = phi.reshape(*phi.shape[:2], -1, phi.shape[-1])
            return matmul(phi[:, 1:], raising.value) + matmul(phi[:, :1], raising.dbar)

        size = slice_size((256 if on_cpu() else 64) * self.used[0].size)
        return in_slices(of_slice, size, raising, z, tangents)

    def exact_forms(self, coefficients: Array, block: Block) -> Array:
        """dbar s (N, m, sectors * classes of a sector, rank)."""
        raising = _responses(block, self._weight(block.data.kahler, block))[0]
        return self._exact_forms(self._pairs, coefficients, raising, block.z, block.tangents)


@jax.jit
def _design(left: Array, right: Array, pairs: Array, used: Array, responses: Array, weight: Array) -> Array:
    m, t = left[:, pairs[..., 0], None], right[:, pairs[..., 1], None]
    tangents = range(1, len(left))
    jet = [m[0] * t[0], *(m[0] * t[mu] for mu in tangents), *(m[mu] * t[0] for mu in tangents)]
    jet.append(jnp.asarray(sum(m[mu] * t[mu] for mu in tangents)))
    factors = responses.transpose(1, 2, 3, 0)[:, :, None] * jnp.sqrt(weight)
    columns = sum(part * factor for part, factor in zip(jet, factors, strict=True)) * used[:, :, None, None]
    return columns.transpose(3, 2, 0, 1).reshape(-1, used.size)
