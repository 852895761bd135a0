"""The holomorphic couplings of three classes, as residues.

    Integral_X Omega_123 eps^(mu nu rho) T(eta_a,mu, eta_b,nu, eta_c,rho) = s pi^3 Res_abc,

in Lebesgue measure, with s = `integral_sign` and the T of `vertices`. Where T is a volume, the product of the
cocycles lies in H^3(det V), which has dimension 1. It is either compared with a known generator, or
contracted with the volume form. Any other T is a contraction itself. All end in the top cohomology of the
ambient space, where integrals are exact.
"""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import sympy

from hymkit.algebra.bundle import Bundle
from hymkit.algebra.classes import GivenClasses, h1_basis, read_classes
from hymkit.algebra.cochains import Cochain, matching_rows
from hymkit.algebra.constructions import Construction, read_leg
from hymkit.algebra.doubled import Doubled, top_monomial
from hymkit.algebra.errors import SizeError
from hymkit.algebra.functionals import functional
from hymkit.algebra.levelled_chase import LevelledChase
from hymkit.algebra.manifold import CalabiYau
from hymkit.algebra.representatives import require_monad
from hymkit.algebra.scalars import Exact
from hymkit.algebra.sparse_map import SparseMap
from hymkit.algebra.vertices import Vertex, three_legs
from hymkit.algebra.zigzag import Chase, coefficients_of

MAX_CLASSES = 300
_SIGN = -1
_BATCH = 200_000  # products of three terms

Pairing = Callable[[Cochain, Cochain], Cochain]  # cocycles of degrees 2 and 1 -> labelled constants


def integral_sign(bundle: Bundle) -> int:
    """s. It is the same for all bundles, and makes Res of a kernel on a quintic a Grothendieck residue."""
    return _SIGN


def holomorphic_yukawas(bundle: Bundle, classes: Any = None, *others: Any) -> sympy.ImmutableSparseNDimArray:
    """Res_abc, exactly: of one list of classes, by default `h1_basis()`, or of three lists or bundles."""
    asked = three_legs(lambda given: read_leg(bundle, given), classes, others)
    vertex = Vertex(tuple(construction for construction, _ in asked))

    def read(leg: tuple[Construction, Any]) -> GivenClasses:
        return read_classes(leg[0].bundle, h1_basis(leg[0].bundle) if leg[1] is None else leg[1])

    legs = three_legs(read, asked[0], asked[1:])
    exact = Exact({x for leg in legs for x in leg.coefficients | coefficients_of(leg.basis.monad)})
    cocycles = three_legs(lambda leg: leg.cocycles(Chase(leg.basis.monad, exact)), legs[0], legs[1:])
    shape = tuple(map(len, legs))
    triples, values = residues(vertex, cocycles, shape)
    entries = zip(map(tuple, triples.tolist()), exact.to_sympy(values), strict=True)
    return sympy.ImmutableSparseNDimArray(dict(entries), shape)


def residues(
    vertex: Vertex, cocycles: Sequence[Cochain], shape: Sequence[int]
) -> tuple[np.ndarray, np.ndarray]:
    """The triples of labels, which lie below `shape`, whose residue is not zero, and those residues."""
    if math.prod(shape) > MAX_CLASSES**3:
        raise SizeError(
            f"These classes have {math.prod(shape):,} couplings; the limit is that of {MAX_CLASSES} classes, "
            f"{MAX_CLASSES**3:,}. Choose fewer."
        )
    if not all(map(len, cocycles)):
        return np.zeros((0, 3), int), cocycles[0].values[:0]
    doubled = Doubled(require_monad(vertex.base, "couplings"), cocycles[0].variables.scalars)
    x, y, z = (doubled.embedded(cocycles[n], vertex.legs[n]) for n in vertex.order)
    first, second, _ = vertex.standard
    multiply = operator.mul if first.charge else doubled.act
    pair, z, sign = (_by_volume if vertex.volume else _by_contraction)(vertex, doubled, (x, y, z))
    # The second factor's summands pass the first one's differential.
    sign *= _orientation(vertex.base.manifold) * (-1) ** sum(second.powers) * _SIGN

    is_symmetric = cocycles[0] is cocycles[1] is cocycles[2] and abs(first.charge) < 2
    strides = np.array([shape[1] * shape[2], shape[2], 1])[vertex.order]

    def batch(labels: np.ndarray) -> Cochain:
        parts = (x[x.labels <= labels[0]], z[z.labels >= labels[0]]) if is_symmetric else (x, z)
        left, middle, right = (
            part.with_labels(part.labels * stride)
            for part, stride in zip((parts[0], y[np.isin(y.labels, labels)], parts[1]), strides, strict=True)
        )
        return pair(multiply(left, middle), right)

    labels = np.unique(y.labels)
    count = len(labels) if is_symmetric else min(len(labels), 1 + len(x) * len(y) * len(z) // _BATCH)
    rows = list(map(batch, np.array_split(labels, count)))
    found = rows[0].variables.sum(rows)
    triples = np.column_stack(np.unravel_index(found.labels, shape))
    values = (found if sign > 0 else -found).values
    if not is_symmetric:
        return triples, values
    triples = np.concatenate([triples[:, order] for order in itertools.permutations(range(3))])
    kept = np.unique(triples @ strides, return_index=True)[1]
    return triples[kept], np.tile(values, 6)[kept]


def _orientation(manifold: CalabiYau) -> int:
    """The integral of `_top_class`, over pi^3.

    Signs come from one step of Stokes' theorem per equation, and from moving the Euler vectors to the front
    of Omega.
    """
    count, dimensions = len(manifold.degrees), manifold.ambient.dimensions
    return (-1) ** (3 * count + count * (count - 1) // 2 + sum(itertools.accumulate(dimensions[:-1])))


def _pairing_sign(count: int, side: int) -> int:
    """The full trace of a product of `count` vectors (or covectors, for side -1) and then their duals."""
    return (-1) ** (count * (count - 1) // 2) * side**count


def _by_contraction(
    vertex: Vertex, doubled: Doubled, legs: Sequence[Cochain]
) -> tuple[Pairing, Cochain, int]:
    """The pairing, its second argument, and the sign that makes it T."""
    count = sum(vertex.standard[2].powers)
    return partial(doubled.integral, pairs=count), legs[2], _pairing_sign(count, vertex.side)


def _by_volume(vertex: Vertex, doubled: Doubled, legs: Sequence[Cochain]) -> tuple[Pairing, Cochain, int]:
    """As `_by_contraction`. The third leg is first contracted with the volume form, if that is the easier."""
    z, sides = legs[2], [Construction(vertex.base), Construction(vertex.base, 0, 1)][:: vertex.volume]
    chase, dual = (Chase(require_monad(side.bundle, "couplings"), z.variables.scalars) for side in sides)
    if not _prefers_dual(chase, dual):
        compare = _by_comparison(chase if chase.monad.A else LevelledChase.of(chase, legs))

        def pair(left: Cochain, right: Cochain) -> Cochain:
            return compare(
                operator.mul(*(doubled.restricted(f, chase.variables, sides[0]) for f in (left, right)))
            )

        return pair, z, 1
    rank, count = vertex.base.rank, sum(vertex.standard[2].powers)
    z = doubled.trace(z * doubled.embedded(_volume_section(dual), sides[1]), count)
    sign = _pairing_sign(rank, vertex.volume) * (-1) ** rank * vertex.dual_sign
    return partial(doubled.integral, pairs=rank - count), z, sign


def _prefers_dual(chase: Chase, dual: Chase) -> bool:
    """Whether the volume section of the dual is the easier one: it starts from fewer Laurent monomials."""
    monad = chase.monad
    if not (monad.A and monad.C):
        return not monad.C

    def cost(candidate: Chase) -> float:
        try:
            return candidate.space(0, monad.rank)[:, candidate.variables.dw].any(axis=1).sum()
        except SizeError:
            return np.inf

    return cost(dual) < cost(chase)


def _by_comparison(chase: Chase) -> Callable[[Cochain], Cochain]:
    """Divide by the generator, modulo the boundaries in the finite complex of det V."""
    space = chase.space(3, chase.monad.rank)
    relations = chase.matrix(chase.space(2, chase.monad.rank), space)
    chase.scalars.check_blocks(relations)  # before the long chase
    generator = chase.descend(_volume_section(chase) * _top_class(chase), space)
    weights = functional(relations, generator, chase.norms(space))
    return lambda product: _evaluate(chase, weights, chase.descend(product, space))


def _volume_section(chase: Chase) -> Cochain:
    """The cocycle in H^0(det V) that has volume 1."""
    v, rank = chase.variables, chase.monad.rank
    minors = v.product_of(v.b)
    for target in v.c:
        minors = chase.d(minors).derivative(target)
    if len(v.c) * (len(v.b) - len(v.c)) % 2:
        minors = -minors
    if not len(v.a):
        return minors

    # The wedge product with the columns of g must take the section to the minors of f, modulo boundaries.
    columns = v.product_of([])
    for source in v.a:
        columns = columns * chase.images[source]
    grading, twist = [(np.concatenate([v.b, v.c]), rank + len(v.a))], -chase.degrees[v.a].sum(axis=0)
    before, wide = (chase.space(degree, grading, twist) for degree in (-1, 0))
    weights = functional(chase.matrix(before, wide), chase.descend(minors, wide), chase.norms(wide))
    space = chase.space(0, rank)
    lifts = chase.lift(v.monomials(space))
    volumes = _evaluate(chase, weights, chase.descend(columns * lifts[lifts.degree(v.a) == 0], wide))
    volume = SparseMap(volumes.labels, np.zeros_like(volumes.labels), volumes.values, chase.scalars)
    return _cocycle(chase, space, chase.space(1, rank), volume)


def _top_class(chase: Chase) -> Cochain:
    """The cocycle in H^3(O_X) that holds the top monomial with coefficient 1."""
    space = chase.space(3, 0)
    top = SparseMap.units(matching_rows(top_monomial(chase.variables), space)[1], chase.scalars)
    return _cocycle(chase, space, chase.space(4, 0), top)


def _cocycle(chase: Chase, space: np.ndarray, after: np.ndarray, measure: SparseMap) -> Cochain:
    """A cocycle in `space` on which the functional `measure` is 1."""
    vector = functional(chase.matrix(space, after).T, measure, 1 / chase.norms(space))
    return chase.lift(chase.vectors(space, SparseMap.from_dense(vector[:, None], chase.scalars)))


def _evaluate(chase: Chase, weights: np.ndarray, vectors: SparseMap) -> Cochain:
    """A functional on each column, as a constant labelled by the column."""
    v = chase.variables
    constants = Cochain(v, np.zeros((len(vectors), v.width), np.int16), vectors.columns, vectors.values)
    return v.sum([constants.scaled(weights[vectors.rows])])
