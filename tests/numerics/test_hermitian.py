"""Invariant Hermitian forms, their lifts and Jacobians, stabilisers, and the adapted coordinates."""

from functools import cache
from itertools import permutations

import numpy as np
import pytest
import sympy
from discs import assert_close, complex_normal, dagger

import hymkit as hk
from hymkit.bridge.lowering import lower_bundle, lower_manifold
from hymkit.bridge.plain import MonomialMap
from hymkit.numerics.axes import Axes
from hymkit.numerics.device import double_precision
from hymkit.numerics.geometry import Geometry
from hymkit.numerics.groups import factor_source, phases_only, stabiliser, trivial
from hymkit.numerics.hermitian import Form, FormSpace
from hymkit.numerics.monomials import Monomials, monomial_count


@pytest.fixture(autouse=True)
def float64():
    with double_precision():
        yield


def twisted_kernel():
    """Its permutations and its conjugation need phases, on the coordinates and on the fibre."""
    P = hk.Ambient([2])
    x, y, z = P.coordinates
    X = hk.CalabiYau(P, [x**3 + sympy.I * y**3 - z**3])
    return hk.Monad(X, B=[0] * 3, C=[1], f=[[x, -y, sympy.I * z]])


def three_lines():
    """Its symmetries permute the factors."""
    P = hk.Ambient([1, 1, 1])
    squares = sympy.prod(a**2 + b**2 for a, b in P.factors) + 2 * sympy.prod(a**2 for a, _ in P.factors)
    return hk.CalabiYau(P, [squares + 3 * sympy.prod(P.coordinates)]).O(0, 0, 0)


@cache
def lowered(example):
    V = example()
    return Geometry(lower_manifold(V.manifold)), lower_bundle(V).symmetry


EXAMPLES = [(twisted_kernel, [[2]] * 3), (three_lines, [[2, 2, 2]])]


def form_of(space, parameters):
    return Form(space, (space.expansion @ parameters).reshape(space.shape))


def random_form(space):
    return form_of(space, np.random.default_rng(0).normal(size=space.parameter_count))


def dense(form):
    matrix = np.zeros((len(form.space.monomials),) * 2, complex)
    matrix[form.space.pairs] = form.matrix.reshape(-1)[form.space.place(*form.space.pairs)]
    return matrix


def sections(space, z, v):
    monomials = space.monomials
    return monomials.scale * (z[:, None] ** monomials.exponents).prod(-1) * v[:, monomials.summand]


def size(form, z, v):
    """The squared length that the form gives the vectors v of B."""
    s = sections(form.space, z, v)
    return np.einsum("pi,ij,pj->p", s, dense(form), s.conj())


def random_vectors(space, count=4):
    return complex_normal(1, count, space.monomials.exponents.shape[1]), complex_normal(
        2, count, len(space.degrees)
    )


def generators(symmetry):
    yield from symmetry.maps
    for order, *charges in zip(symmetry.orders, symmetry.charges, symmetry.fibre_charges, strict=True):
        on_z, on_v = (np.exp(2j * np.pi * q / order) for q in charges)
        yield MonomialMap(np.arange(len(on_z)), on_z, np.arange(len(on_v)), on_v)


def moved(element, z, v):
    z, v = (z.conj(), v.conj()) if element.conjugate else (z, v)
    return element.phases * z[:, element.source], element.fibre_phases * v[:, element.fibre_source]


def test_monomials_square_to_powers_of_the_norms():
    degrees, z = np.array([[2, 1], [0, 3]]), complex_normal(0, 5)
    monomials = Monomials((1, 2), degrees)
    squares = abs(monomials.scale * (z**monomials.exponents).prod(1)) ** 2
    norms = np.array([np.linalg.norm(z[:2]), np.linalg.norm(z[2:])])
    assert len(monomials) == monomial_count((1, 2), degrees) == 19
    assert_close(np.bincount(monomials.summand, squares), (norms ** (2 * degrees)).prod(1))


@pytest.mark.parametrize(("example", "degrees"), EXAMPLES)
def test_the_space_is_exactly_the_invariant_forms(example, degrees):
    geometry, symmetry = lowered(example)
    assert any(m.conjugate for m in symmetry.maps) and len(symmetry.orders)
    space = FormSpace(geometry, np.array(degrees), symmetry)
    form, (z, v) = random_form(space), random_vectors(space, 800)
    assert_close(dense(form), dagger(dense(form)))
    for element in generators(symmetry):
        assert_close(size(form, *moved(element, z, v)), size(form, z, v))

    def products(z, v):
        s = sections(space, z / abs(z).mean(1, keepdims=True), v)
        table = (s[:, :, None] * s[:, None].conj()).reshape(len(z), -1)
        return table.real + table.imag

    conditions = np.vstack([products(*moved(g, z, v)) - products(z, v) for g in generators(symmetry)])
    sizes = np.linalg.eigvalsh(conditions.T @ conditions)
    assert space.parameter_count == np.count_nonzero(sizes < 1e-11 * sizes[-1])


@pytest.mark.parametrize("group", [lambda symmetry: symmetry, phases_only, trivial])
def test_symmetrising_is_a_projection_on_the_space(group):
    geometry, symmetry = lowered(twisted_kernel)
    space = FormSpace(geometry, np.array([[2]] * 3), group(symmetry))
    noise = complex_normal(0, *space.shape) + dagger(complex_normal(0, *space.shape))
    assert_close(space.symmetrised(random_form(space).matrix), random_form(space).matrix)
    assert abs(np.vdot(noise - space.symmetrised(noise), random_form(space).matrix)) < 1e-9


@pytest.mark.parametrize(("example", "degrees"), EXAMPLES)
def test_a_lift_multiplies_by_the_multipliers_and_then_by_the_norm(example, degrees):
    geometry, symmetry = lowered(example)
    degrees, ones = np.array(degrees), np.ones_like(degrees[0])
    form = random_form(FormSpace(geometry, degrees - 1, symmetry))
    scalar = random_form(FormSpace(geometry, 2 * ones, geometry.manifold.symmetry))
    lifted = form.lifted(FormSpace(geometry, degrees + 2, symmetry), (scalar,))
    z, v = random_vectors(form.space)
    norms = (abs(z) ** 2 @ geometry.axes.membership.T).prod(1)
    ratio = size(lifted, z, v) / (size(form, z, v) * size(scalar, z, np.ones_like(v)) * norms)
    assert_close(ratio, np.full(4, abs(ratio[0])))


@pytest.mark.parametrize("group", [lambda symmetry: symmetry, trivial])
def test_the_table_and_its_jacobian(group):
    geometry, symmetry = lowered(twisted_kernel)
    space = FormSpace(geometry, np.array([[2]] * 3), group(symmetry))
    form, (z, v), u = random_form(space), random_vectors(space), complex_normal(3, 4, 2, 3)
    table = np.asarray(form.gram(z, u))
    assert_close(
        np.einsum("pa,pab,pb->p", v, table[:, 0, 0], v.conj()), size(form, z @ geometry.axes.change, v)
    )

    weights = complex_normal(4, 4, 2, *table.shape[1:])
    weights += weights.transpose(0, 1, 3, 2, 5, 4).conj()
    step = np.random.default_rng(5).normal(size=space.parameter_count)
    change = np.asarray(form_of(space, step).gram(z, u))
    assert_close(
        np.asarray(space.jacobian(z, u, weights)) @ step, np.einsum("prmnab,pmnab->pr", weights, change)
    )


@pytest.mark.parametrize("marks", [[1, 1, 1], [1, 1, 2], [2, 1, 1], [1, 2, 3]])
def test_the_stabiliser_holds_exactly_the_symmetries_that_keep_the_marks(marks):
    geometry, symmetry = lowered(three_lines)
    kept, marks = stabiliser(symmetry, geometry.manifold, np.array(marks)), np.array(marks)
    group = {(0, 1, 2)}
    for _ in range(6):
        group |= {tuple(np.take(p, factor_source(m, geometry.manifold))) for p in group for m in kept.maps}
    assert group == {p for p in permutations(range(3)) if (marks[list(p)] == marks).all()}


@pytest.mark.parametrize("example", [twisted_kernel, three_lines])
def test_stabilisers_are_symmetries_and_commute_with_the_axes(example):
    geometry, symmetry = lowered(example)
    manifold, membership = geometry.manifold, geometry.axes.membership
    z, v = complex_normal(0, 4, len(manifold.factor_of)), np.ones((4, symmetry.fibre_charges.shape[1]))
    axes = Axes.of(manifold, complex_normal(1, z.shape[1], z.shape[1]) * (membership.T @ membership))
    equation = manifold.equations

    def value(z):
        return abs((z[:, None] ** equation.exponents).prod(-1) @ equation.coefficients)

    for element in generators(stabiliser(symmetry, manifold, np.arange(len(membership)) > 0)):
        assert_close(value(moved(element, z, v)[0]), value(z))
        assert_close(moved(element, z, v)[0] @ axes.change, moved(element, z @ axes.change, v)[0])


def test_without_symmetry_the_axes_undo_the_frame():
    manifold, frame = (
        lower_manifold(hk.CalabiYau.generic([[2, 3]])),
        complex_normal(0, 3, 3) * [[1], [1e4], [1e-3]],
    )
    change = frame.T @ Axes.of(manifold, frame).change
    assert_close(change @ dagger(change), np.eye(3), 1e-6)
