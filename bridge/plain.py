"""The plain data that algebra objects are lowered to: all that numerics knows about them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Polynomials:
    """An array of polynomials, as a list of terms.

    Term k adds coefficients[k] * prod_j x_j ** exponents[k, j] to the entry whose flat (C order) index is
    entries[k]. An entry with no term is zero. Shapes: entries (terms,), exponents (terms, variables),
    coefficients (terms,) complex.
    """

    shape: tuple[int, ...]
    entries: np.ndarray
    exponents: np.ndarray
    coefficients: np.ndarray


@dataclass(frozen=True, eq=False)
class SectionData:
    """Sections of line bundles on X. Section owners[k] equals numerators[k] / denominators[k].

    The denominators of one section are monomials of one degree with no common zero on X; a polynomial has
    just one, which is 1. All three have shape (representatives,), and `owners` does not fall.
    """

    numerators: Polynomials
    denominators: Polynomials
    owners: np.ndarray

    @property
    def count(self) -> int:
        return int(self.owners.max(initial=-1)) + 1

    @property
    def is_polynomial(self) -> bool:
        return not self.denominators.exponents.any()


@dataclass(frozen=True, eq=False)
class MonomialMap:
    """A symmetry (z, v) -> (z', v') of the cone over X and of the vectors v of B above it.

    z'_j = phases[j] z[source[j]] and v'_a = fibre_phases[a] v[fibre_source[a]], with z and v conjugated
    first if `conjugate`. Phases have modulus 1. The map may permute projective factors.
    """

    source: np.ndarray
    phases: np.ndarray
    fibre_source: np.ndarray
    fibre_phases: np.ndarray
    conjugate: bool = False


@dataclass(frozen=True, eq=False)
class Symmetry:
    """Generators of a group of monomial symmetries. A manifold alone has one fibre coordinate, left fixed.

    Phase generator k multiplies z_j by w ** charges[k, j] and v_a by w ** fibre_charges[k, a], with
    w = exp(2 pi i / orders[k]). `maps` generate the rest. Shapes: orders (k,), charges (k, coordinates),
    fibre_charges (k, rank B).
    """

    orders: np.ndarray
    charges: np.ndarray
    fibre_charges: np.ndarray
    maps: tuple[MonomialMap, ...] = ()


@dataclass(frozen=True, eq=False)
class ManifoldData:
    """A complete intersection in a product of projective spaces of the given dimensions.

    Each equation is a section on the variety of those before it, and its degrees may be negative.
    `equations`, `denominators` and `owners` are as in `SectionData`: for a CICY, `equations` are just the
    polynomials. `sections(degree)` lowers a basis of H^0(X, O(degree)). Shapes: degrees (equations, factors),
    intersections (factors,) * dimension.
    """

    dimensions: tuple[int, ...]
    degrees: np.ndarray
    equations: Polynomials
    denominators: Polynomials
    owners: np.ndarray
    intersections: np.ndarray
    symmetry: Symmetry
    sections: Callable[[tuple[int, ...]], SectionData]

    @property
    def equation_sections(self) -> SectionData:
        return SectionData(self.equations, self.denominators, self.owners)

    @property
    def dimension(self) -> int:
        return sum(self.dimensions) - len(self.degrees)

    @property
    def factor_of(self) -> np.ndarray:
        """The projective factor of each coordinate."""
        return np.repeat(np.arange(len(self.dimensions)), np.add(self.dimensions, 1))


@dataclass(frozen=True, eq=False)
class MonadMaps:
    """V = ker f / im g for A -g-> B -f-> C, with g injective and f surjective on every fibre.

    det V is identified with O(c1) by vol(v_1, ..., v_r) = det[g, v_1, ..., v_r, beta], where f beta = 1.
    Shapes: g (rank B, rank A), f (rank C, rank B), source_degrees (rank A, factors), target_degrees
    (rank C, factors).
    """

    g: Polynomials
    f: Polynomials
    source_degrees: np.ndarray
    target_degrees: np.ndarray


@dataclass(frozen=True, eq=False)
class Charts:
    """V as a subbundle of B, by local frames.

    The columns of frames[J] are sections of a twist of V. They span V where volumes[J] = vol(frames[J]) is
    not zero, and the volumes have no common zero on X. Shapes: frames (charts, rank B, rank), volumes
    (charts,).
    """

    frames: Polynomials
    volumes: Polynomials


@dataclass(frozen=True, eq=False)
class BundleData:
    """A subquotient V of B, the sum of line bundles with `degrees` (rank B, factors). c1 is (factors,).

    `tangent_power` is 1 for a twist of `X.tangent_bundle` as that presents it, -1 for its dual, and else 0.
    """

    degrees: np.ndarray
    rank: int
    c1: np.ndarray
    presentation: MonadMaps | Charts
    symmetry: Symmetry
    tangent_power: int = 0


@dataclass(frozen=True, eq=False)
class ClassData:
    """Smooth representatives of a basis of H^1(V): the V-valued (0,1)-forms b + dbar(beta c), f beta = 1.

    b = sum_j forms[class, :, j] d conj(z_j) has values in B, c = potentials[class] has values in C, and
    dbar c + f b = 0 on X. Their variables are z, then conj z, then 1 / |z_i|^2 for each factor i. Each
    class is an eigenvector of the phase symmetries: its terms z^m conj(z)^n d conj(z_j) in summand a all
    have charge `charges[class]` = q . (m - n - e_j) - fibre_charges[:, a], modulo the orders.
    Shapes: forms (classes, rank B, coordinates), potentials (classes, rank C), charges (classes, generators).
    """

    forms: Polynomials
    potentials: Polynomials
    charges: np.ndarray


@dataclass(frozen=True, eq=False)
class ResidueData:
    """The residue of classes a, b, c is the sum of mixing[a, i] mixing[b, j] mixing[c, k] core[i, j, k]."""

    core: np.ndarray
    mixing: np.ndarray
