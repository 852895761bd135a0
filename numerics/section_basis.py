"""A basis s of the sections that the monomials of one degree span on X, orthonormal for a base metric."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from hymkit.bridge.compiled import shared_jit
from hymkit.bridge.errors import SizeError
from hymkit.numerics.geometry import Block, Geometry, Pool
from hymkit.numerics.groups import trivial
from hymkit.numerics.hermitian import Form, FormSpace
from hymkit.numerics.potential import Potential
from hymkit.numerics.small import dagger, matmul, matrix_power, squared, whiten

# Eigenvalues of a Gram matrix below this share of the largest are relations between the sections.
RELATION = 1e-12
_MOST_PRODUCTS, _CHECK_POINTS = 2500, 16384


class UnitSections(NamedTuple):
    """log |s|^2, and the jets (N, 1 + m, d) of s in a holomorphic frame with |s| = 1 and d|s| = 0 there."""

    potential: Potential
    jets: Array

    @classmethod
    def of(cls, jets: Array) -> UnitSections:
        """From the jets in any holomorphic frame."""
        size = squared(jets[:, 0]).sum(-1)
        value, moved = jnp.split(jets / jnp.sqrt(size)[:, None, None], [1], 1)
        d = matmul(moved, dagger(value))
        across = moved - d * value
        potential = Potential(jnp.log(size), d[..., 0], matmul(across, dagger(across)))
        return cls(potential, jnp.concatenate([value, across], 1))


def plain_space(geometry: Geometry, degree: np.ndarray) -> FormSpace:
    """Without symmetry a form is one matrix, on the monomials in their own order."""
    none = replace(
        trivial(geometry.manifold.symmetry), fibre_charges=np.zeros((0, len(np.atleast_2d(degree))), int)
    )
    return FormSpace(geometry, degree, none)


@dataclass(frozen=True, eq=False)
class SectionBasis:
    """s = monomials @ matrix, with `matrix` of shape (monomials, d). The base metric is |s|^2."""

    space: FormSpace
    matrix: np.ndarray

    @classmethod
    def of(cls, form: Form, blocks: list[Block]) -> SectionBasis | None:
        """The basis with |s|^2 = m h m^dagger up to scale, or None if h is not positive on the sections."""
        space = plain_space(form.space.geometry, form.space.degrees[0])
        values = np.concatenate([np.asarray(space.sections(b.z, b.tangents))[:, 0, 0, 0] for b in blocks])
        sizes, vectors = np.linalg.eigh(values.conj().T @ values)
        span = vectors[:, sizes > RELATION * sizes[-1]]
        restricted = span.conj().T @ form.lifted(space).matrix[0] @ span
        if not np.linalg.eigvalsh(restricted)[0] > 0:
            return None
        return cls(space, span @ matrix_power(restricted, 0.5))

    def __len__(self) -> int:
        return self.matrix.shape[1]

    def at(self, z: Array, tangents: Array) -> UnitSections:
        monomials = self.space.sections(z, tangents)[:, :, 0, 0]
        return UnitSections.of(monomials @ jnp.asarray(self.matrix, monomials.dtype))


class SectionChecks(NamedTuple):
    """What the positivity and the reach of a tensor network rest on.

    `dimension` is d, and `expected` is h^0 at the base degree. Against the ambient Fubini-Study metric,
    `base_point_margin` is the least |s|^2 and `immersion_margin` the least eigenvalue of d dbar log |s|^2,
    over some points and as shares of their means. `product_rank` is the rank of the multiplication map, and
    `product_expected` is h^0 at the degree of the products.
    """

    dimension: int
    expected: int
    base_point_margin: float
    immersion_margin: float
    product_rank: int
    product_expected: int


def check_sections(
    sections: SectionBasis | FormSpace, factors: int, expected: int, products: int
) -> SectionChecks:
    """Of a basis, or of all monomials of a space. `expected` and `products` are the two values of h^0."""
    if products > _MOST_PRODUCTS:
        raise SizeError(
            f"Expected at most {_MOST_PRODUCTS:,} sections for the rank of the multiplication map, found "
            f"{products:,}. Check fewer sites=."
        )
    space = sections if isinstance(sections, FormSpace) else sections.space
    geometry, degree = space.geometry, space.degrees[0].astype(float)
    blocks = Pool(geometry.stream(0, "section checks"), lambda block: block).take(_CHECK_POINTS)
    basis = SectionBasis.of(space.fubini_study(), blocks) if isinstance(sections, FormSpace) else sections
    assert basis is not None

    @shared_jit
    def measured(z: Array, tangents: Array) -> tuple[Array, Array, Array]:
        own, jets = basis.at(z, tangents)
        ambient = Potential.fubini_study(np.maximum(degree, 1), geometry.axes, z, tangents)
        eigenvalues = jnp.linalg.eigvalsh(own.along(whiten(ambient.hessian)[0]).hessian)
        return jets[:, 0], jnp.exp(own.value), eigenvalues

    tables = zip(*(measured(block.z, block.tangents) for block in blocks), strict=True)
    values, sizes, eigenvalues = map(np.concatenate, tables)
    # The Gram matrix of the tensor powers of s at some points is (s s^dagger)^factors, entry by entry. Points
    # of one slice soon depend on each other, so they are taken far apart.
    values = values[np.linspace(0, len(values) - 1, products + products // 2 + 32).astype(int)]
    rank = np.linalg.matrix_rank((values @ values.conj().T) ** factors, rtol=RELATION, hermitian=True)
    margins = float(sizes.min() / sizes.mean()), float(max(eigenvalues.min(), 0) / eigenvalues.mean())
    return SectionChecks(len(basis), expected, *margins, int(rank), products)
