import math

import numpy as np
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st
from sympy.combinatorics import Permutation, PermutationGroup
from sympy.matrices.normalforms import invariant_factors

from hymkit.algebra.ambient import Ambient
from hymkit.algebra.catalogue import bumpy_quintic, dwork, fermat, tetraquadric, two_cubics
from hymkit.algebra.errors import InputError
from hymkit.algebra.lattice import PhaseEquations
from hymkit.algebra.manifold import CalabiYau
from hymkit.algebra.monad import Monad
from hymkit.bridge.lowering import lower_bundle, lower_manifold
from hymkit.bridge.plain import MonomialMap
from hymkit.numerics.groups import stabiliser

X, K3, TETRAQUADRIC, CUBICS = fermat(5), dwork(4, 0.5), tetraquadric(2), two_cubics(0.5)
z = X.ambient.coordinates
V = Monad(X, B=[1] * 4, C=[4], f=[[x**3 for x in z[:4]]])


def quintic(*coefficients, psi=0):
    terms = (c * x**5 for c, x in zip(coefficients, z, strict=True))
    return CalabiYau(Ambient([4]), [sum(terms) + psi * math.prod(z)])


def values(polynomials, point):
    flat = np.zeros(math.prod(polynomials.shape), complex)
    np.add.at(
        flat, polynomials.entries, polynomials.coefficients * np.prod(point**polynomials.exponents, axis=1)
    )
    return flat.reshape(polynomials.shape)


def generators(symmetry):
    yield from symmetry.maps
    for order, q, fibre in zip(symmetry.orders, symmetry.charges, symmetry.fibre_charges, strict=True):
        w = np.exp(2j * np.pi / order)
        yield MonomialMap(np.arange(len(q)), w**q, np.arange(len(fibre)), w**fibre)


def assert_same_rows_up_to_phases(left, right):
    for row in left:
        ratios = [np.vdot(other, row) / np.vdot(other, other) for other in right]
        matches = (
            np.allclose(row, r / abs(r) * other, rtol=1e-11, atol=1e-12)
            for r, other in zip(ratios, right, strict=True)
            if r
        )
        assert any(matches)


def permutations(symmetry):
    identity = Permutation(symmetry.charges.shape[1] - 1)
    return PermutationGroup(
        [identity, *(Permutation(m.source.tolist()) for m in symmetry.maps if not m.conjugate)]
    )


ROOT = sympy.exp(2 * sympy.pi * sympy.I / 7)
CASES = {  # bundle, phases, permutations of the coordinates, whether there is an antiholomorphic map
    "Fermat": (X.O(0), 625, 120, True),
    "Fermat fourfold": (fermat(6).O(1), 6**5, 720, True),
    "Dwork": (dwork(5, 0.5).O(-2), 125, 120, True),
    "complex Dwork": (dwork(5, 0.5 + 0.5j).O(0), 125, 120, False),
    "imaginary Dwork": (dwork(4, 0.5j).O(0), 16, 24, True),
    "signs": (quintic(1, -1, 1j, ROOT, 0.6 + 0.8j).O(0), 625, 120, True),
    "signs and a product": (quintic(1, -1, 1j, 1j, 1, psi=2).O(0), 125, 120, True),
    "unequal sizes": (quintic(1, 1, 2, 2, 1 + 2j).O(0), 625, 4, True),
    "nearly equal sizes": (quintic(1, 1, 1, 1, 1 + sympy.Rational(1, 10**30)).O(0), 625, 24, True),
    "nearly real": (quintic(1, 1, 1, 1, 1, psi=1 + sympy.I / 10**30).O(0), 125, 120, False),
    "bumpy": (bumpy_quintic().O(1), 1, 1, False),
    "3.1": (Monad(X, A=[-1], B=[0] * 4, g=[[x] for x in z[:4]]), 625, 24, True),
    "3.2": (Monad(K3, A=[-3], B=[-1] * 3, g=[[x**2] for x in z[:3]]), 16, 6, True),
    "3.3": (V, 625, 24, True),
    "3.3 with phases": (Monad(X, B=V.B, C=V.C, f=V.f * sympy.diag(1, 1j, -1, ROOT)), 625, 24, True),
    "3.3 and its dual": (V + V.dual, 625, 24, True),
    "generic map": (Monad(X, B=V.B, C=V.C), 1, 1, False),
    "tangent": (X.tangent_bundle, 625, 120, True),
    "two cubics": (CUBICS.tangent_bundle, 81, 72, True),
    "tetraquadric": (TETRAQUADRIC.tangent_bundle, 8, 192, True),
    "line bundle": (TETRAQUADRIC.O(1, 1, 0, -2), 8, 16, True),
    "swapped lines": (TETRAQUADRIC.O(1, -1, 0, 0) + TETRAQUADRIC.O(-1, 1, 0, 0), 8, 32, True),
}


@pytest.mark.parametrize("name", CASES)
def test_the_whole_group_is_found_and_every_generator_is_a_symmetry(name):
    bundle, phases, permuted, has_conjugation = CASES[name]
    manifold, data = lower_manifold(bundle.manifold), lower_bundle(bundle)
    symmetry, maps = data.symmetry, data.presentation
    assert (np.prod(symmetry.orders), permutations(symmetry).order()) == (phases, permuted)
    assert any(m.conjugate for m in symmetry.maps) == has_conjugation

    points = np.random.default_rng(0).standard_normal((3, len(manifold.factor_of), 2)) @ [1, 1j]
    for m in generators(symmetry):
        flip = np.conj if m.conjugate else np.asarray
        before, after = (
            [np.array([values(p, point) for point in where]) for p in (manifold.equations, maps.f, maps.g)]
            for where in (points, m.phases * flip(points)[:, m.source])
        )
        lift = m.fibre_phases[:, None] * np.eye(len(data.degrees))[m.fibre_source]
        assert_same_rows_up_to_phases(after[0].T, flip(before[0]).T)
        assert_same_rows_up_to_phases((after[1] @ lift).swapaxes(0, 1), flip(before[1]).swapaxes(0, 1))
        assert_same_rows_up_to_phases(after[2].T, (lift @ flip(before[2])).T)
        factor_source = manifold.factor_of[m.source][np.cumsum(np.add(manifold.dimensions, 1)) - 1]
        assert np.array_equal(data.degrees, data.degrees[np.ix_(m.fibre_source, factor_source)])


def test_a_manifold_has_one_fixed_fibre_coordinate():
    symmetry = lower_manifold(CUBICS).symmetry
    assert sorted(symmetry.orders) == [3, 3, 9]
    assert not symmetry.fibre_charges.any()
    assert all(m.fibre_phases.tolist() == [1] for m in symmetry.maps)


def test_a_kahler_class_selects_its_stabiliser():
    data = lower_manifold(TETRAQUADRIC)
    assert permutations(stabiliser(data.symmetry, data, np.array([1, 0.7, 1.3, 1]))).order() == 16


def test_a_huge_group_needs_few_generators():
    assert len(lower_bundle(Monad(X, B=[1] * 20)).symmetry.maps) == 4 + 19 + 1


@given(st.lists(st.lists(st.integers(-6, 6), min_size=4, max_size=4), min_size=1, max_size=6))
def test_torsion_against_sympys_smith_form(rows):
    orders, charges = PhaseEquations(np.array(rows)).torsion
    assert orders.tolist() == [d for d in invariant_factors(sympy.Matrix(rows)) if d > 1]
    assert not (np.array(rows) @ charges.T % orders).any()


def test_lowered_polynomials_have_the_same_values():
    bundle = Monad(bumpy_quintic(), B=[2, 2, 1, 1, 1], C=[4, 3])
    point = np.array([1, 2, -1, 3, 0])
    expected = np.array(bundle.f.xreplace(dict(zip(z, map(sympy.Integer, point), strict=True))), complex)
    data = lower_bundle(bundle)
    assert values(data.presentation.f, point) == pytest.approx(expected)
    assert (data.presentation.g.shape, data.rank, data.c1.tolist()) == ((5, 0), 3, [0])
    assert not data.presentation.f.coefficients.flags.writeable


def test_what_cannot_be_lowered_says_why():
    with pytest.raises(InputError, match="psi has no value"):
        lower_manifold(dwork(5, sympy.Symbol("psi")))
    with pytest.raises(InputError, match="no local frames"):
        lower_bundle(V.end)
