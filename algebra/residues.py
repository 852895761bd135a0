"""The holomorphic couplings of a rank-3 bundle with trivial determinant, as residues.

    Integral_X Omega_123 eps^(mu nu rho) vol(eta_a,mu, eta_b,nu, eta_c,rho) = s pi^3 Res_abc,

in Lebesgue measure, with s = `integral_sign`. The product of three cocycles lies in H^3(Lambda^3 V), which
has dimension 1. It is either compared with a known generator, or contracted with the volume form of V.
Both end in the top cohomology of the ambient space, where integrals are exact.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
import sympy

from hymkit.algebra import dolbeault
from hymkit.algebra.bundle import Bundle
from hymkit.algebra.classes import h1_basis, read_classes
from hymkit.algebra.cochains import Cochain, matching_rows
from hymkit.algebra.errors import InputError, SizeError
from hymkit.algebra.functionals import functional
from hymkit.algebra.manifold import CalabiYau
from hymkit.algebra.monad import Monad
from hymkit.algebra.sparse_map import SparseMap
from hymkit.algebra.zigzag import Chase

MAX_CLASSES = 300
_SIGN = -1

Product = Callable[[Cochain, Cochain, Cochain], Cochain]  # three batches of cocycles -> labelled constants


def integral_sign(bundle: Bundle) -> int:
    """s. It is the same for all bundles, and makes Res of a kernel on a quintic a Grothendieck residue."""
    return _SIGN


def require_threefold(manifold: CalabiYau) -> None:
    if (dimension := manifold.dimension) != 3:
        raise InputError(f"Yukawa couplings need a threefold, found a manifold of dimension {dimension}.")


def require_couplings(bundle: Bundle) -> None:
    """Refuse a bundle for which three classes in H^1(V) have no coupling."""
    require_threefold(bundle.manifold)
    if bundle.rank != 3:
        raise InputError(f"Couplings of three classes in H^1(V) need rank 3, found rank {bundle.rank}.")
    if any(bundle.c1):
        raise InputError(f"Couplings need a trivial determinant, found c1 = {bundle.c1}.")


def holomorphic_yukawas(bundle: Bundle, classes: Any = None) -> sympy.ImmutableSparseNDimArray:
    """Res_abc, exactly, for a list of classes or polynomials; by default for `h1_basis()`."""
    require_couplings(bundle)
    given = read_classes(bundle, h1_basis(bundle) if classes is None else classes)
    chase, exact = given.basis.exact_chase(given.coefficients)
    triples, values = sorted_residues(chase, given.cocycles(chase), len(given))
    entries = {
        index: value
        for triple, value in zip(triples.tolist(), exact.to_sympy(values), strict=True)
        for index in itertools.permutations(triple)
    }
    return sympy.ImmutableSparseNDimArray(entries, (len(given),) * 3)


def sorted_residues(chase: Chase, cocycles: Cochain, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The triples a <= b <= c of labels below `count` whose residue is not zero, and those residues."""
    if count > MAX_CLASSES:
        raise SizeError(
            f"{count} classes have {count**3:,} couplings; the limit is {MAX_CLASSES} classes. Choose fewer."
        )
    if not len(cocycles):
        return np.zeros((0, 3), int), cocycles.values
    dual = Chase(chase.monad, chase.scalars, dual=True)
    product = _by_contraction(dual) if _prefers_dual(chase, dual) else _by_comparison(chase)
    labels = cocycles.labels
    first, second = cocycles.with_labels(labels * count**2), cocycles.with_labels(labels * count)
    found = chase.variables.sum(
        product(first[labels <= b], second[labels == b], cocycles[labels >= b]) for b in np.unique(labels)
    )
    found = found if _orientation(chase.monad) == _SIGN else -found
    return np.column_stack(np.unravel_index(found.labels, (count,) * 3)), found.values


def _orientation(monad: Monad) -> int:
    """The integral, over pi^3, of a product of cocycles that equals the volume section times `_top_class`.

    Signs come from one step of Stokes' theorem per equation, from moving the Euler vectors to the front of
    Omega, and from moving three odd summands past three odd differentials.
    """
    count, dimensions = len(monad.manifold.degrees), monad.manifold.ambient.dimensions
    return (-1) ** (3 * count + count * (count - 1) // 2 + sum(itertools.accumulate(dimensions[:-1])) + 3)


def _prefers_dual(chase: Chase, dual: Chase) -> bool:
    """Whether the volume section of the dual is the easier one: it starts from fewer Laurent monomials."""
    if not (len(chase.sources) and len(chase.targets)):
        return not len(chase.targets)

    def cost(candidate: Chase) -> float:
        try:
            return candidate.space(0, 3)[:, chase.variables.dw].any(axis=1).sum()
        except SizeError:
            return np.inf

    return cost(dual) < cost(chase)


def _by_comparison(chase: Chase) -> Product:
    """Divide by the generator, modulo the boundaries in the finite complex of Lambda^3 V."""
    space = chase.space(3, 3)
    relations = chase.matrix(chase.space(2, 3), space)
    chase.scalars.check_blocks(relations)  # before the long chase
    generator = chase.descend(_volume_section(chase) * _top_class(chase), space)
    weights = functional(relations, generator, chase.norms(space))
    return lambda x, y, z: _evaluate(chase, weights, chase.descend(x * y * z, space))


def _by_contraction(dual: Chase) -> Product:
    """Let the cocycles act as derivations on the volume section of the dual, and integrate what is left."""
    v, volume = dual.variables, _volume_section(dual)
    if (len(v.a) + len(v.c) + len(v.a) * len(v.c)) % 2:  # (f, dual frame, splitting of g) is reordered
        volume = -volume

    def images(x: Cochain) -> dict[int, Cochain]:
        return {int(k): x.derivative(k) if k in v.c else -x.derivative(k) for k in v.summands}

    def product(x: Cochain, y: Cochain, z: Cochain) -> Cochain:
        rest = volume.derivation(images(y)).derivation(images(x))
        return v.sum(_integral(dual, image, rest.derivative(k)) for k, image in images(z).items())

    return product


def _volume_section(chase: Chase) -> Cochain:
    """The cocycle in H^0(Lambda^3 V) that has volume 1."""
    v = chase.variables
    minors = v.product_of(v.b)
    for target in chase.targets:
        minors = chase.d(minors).derivative(target)
    if len(chase.targets) * (len(v.b) - len(chase.targets)) % 2:
        minors = -minors
    if not len(chase.sources):
        return minors

    # The wedge product with the columns of g must take the section to the minors of f, modulo boundaries.
    columns = v.product_of([])
    for source in chase.sources:
        columns = columns * chase.images[source]
    shape = 3 + len(chase.sources), -chase.degrees[chase.sources].sum(axis=0)
    before, wide = (chase.space(degree, *shape, sources=False) for degree in (-1, 0))
    weights = functional(chase.matrix(before, wide), chase.descend(minors, wide), chase.norms(wide))
    space = chase.space(0, 3)
    lifts = chase.lift(v.monomials(space))
    volumes = _evaluate(
        chase, weights, chase.descend(columns * lifts[lifts.degree(chase.sources) == 0], wide)
    )
    volume = SparseMap(volumes.labels, np.zeros_like(volumes.labels), volumes.values, chase.scalars)
    return _cocycle(chase, space, chase.space(1, 3), volume)


def _top_class(chase: Chase) -> Cochain:
    """The cocycle in H^3(O_X) that holds the top monomial with coefficient 1."""
    space = chase.space(3, 0)
    top = SparseMap.units(matching_rows(_top_monomial(chase), space)[1], chase.scalars)
    return _cocycle(chase, space, chase.space(4, 0), top)


def _top_monomial(chase: Chase) -> np.ndarray:
    """The generator e_1 ... e_K / prod z of the top cohomology of the ambient canonical bundle."""
    v = chase.variables
    powers = v.product_of([*v.e, *(column for factor in v.factors for column in v.dw[factor[1:]])]).powers
    powers[:, v.z] = -1
    return powers


def _cocycle(chase: Chase, space: np.ndarray, after: np.ndarray, measure: SparseMap) -> Cochain:
    """A cocycle in `space` on which the functional `measure` is 1."""
    vector = functional(chase.matrix(space, after).T, measure, 1 / chase.norms(space))
    return chase.lift(chase.vectors(space, SparseMap.from_dense(vector[:, None], chase.scalars)))


def _evaluate(chase: Chase, weights: np.ndarray, vectors: SparseMap) -> Cochain:
    """A functional on each column, as a constant labelled by the column."""
    v = chase.variables
    constants = Cochain(v, np.zeros((len(vectors), v.width), np.int16), vectors.columns, vectors.values)
    return v.sum([constants.scaled(weights[vectors.rows])])


def _integral(chase: Chase, left: Cochain, right: Cochain) -> Cochain:
    """The coefficient of the top monomial in a product, from the pairs of terms of the right weight."""
    v = chase.variables

    def weights(powers: np.ndarray) -> np.ndarray:
        return np.column_stack([powers[:, : v.z[0]], powers[:, v.z] - powers[:, v.w] - powers[:, v.dw]])

    top = _top_monomial(chase)
    wanted = np.column_stack([top[:, : v.z[0]], top[:, v.z]])
    pairs = matching_rows(wanted - weights(left.powers), weights(right.powers), chase.scalars.check_terms)
    found = dolbeault.project(left.paired(right, *pairs))
    return found.with_powers(np.zeros_like(found.powers))
