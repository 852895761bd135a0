import numpy as np
import pytest
import sympy
from class_examples import (
    as_kernel,
    banded,
    cubes,
    four_lines,
    quartic,
    quintic,
    two_equations,
    up_quark,
    wall_bundle,
    wall_manifold,
    z,
)
from class_numerics import Forms, frames
from hypothesis import given
from hypothesis import strategies as st

from hymkit.algebra.ambient import Ambient
from hymkit.algebra.catalogue import dwork
from hymkit.algebra.classes import cohomology_class
from hymkit.algebra.errors import InputError
from hymkit.algebra.manifold import CalabiYau
from hymkit.algebra.monad import Monad


def exponents(bundle):
    return {c.polynomial.as_poly(*z[:5]).monoms()[0] for c in bundle.h1_basis()}


def test_bundle_33_has_the_fifty_quartics():
    assert exponents(cubes()) == {m for m in quintic().ambient.monomials(4) if max(m[:4]) <= 2}
    assert len(cubes().h1_basis()) == 50


@pytest.mark.parametrize("psi", [0, 0.5, 2, sympy.Symbol("psi")])
def test_the_tangent_bundle_of_the_dwork_family_has_the_101_quintics(psi):
    assert exponents(dwork(5, psi).tangent_bundle) == {
        m for m in quintic().ambient.monomials(5) if max(m) <= 3
    }


@pytest.mark.parametrize("manifold", [four_lines, wall_manifold, two_equations])
@given(data=st.data())
def test_line_bundles_have_as_many_classes_as_their_cohomology(manifold, data):
    X = manifold()
    L = X.O(*(data.draw(st.integers(-3, 3)) for _ in X.ambient.dimensions))
    assert len(L.h1_basis()) == len(as_kernel(L).h1_basis()) == L.cohomology(1)


def test_the_basis_of_a_sum_is_that_of_its_summands_in_turn():
    V = wall_manifold().O(-2, 1) + wall_bundle() + as_kernel(wall_manifold().O(-3, 1))
    parts = [c for summand, _ in V.summands for c in summand.h1_basis()]
    assert [cohomology_class(V, c) for c in parts] == list(V.h1_basis())
    assert [c.polynomial for c in wall_bundle().h1_basis()] == [c.potential[0] for c in V.h1_basis()[4:6]]


def test_polynomials_reduce_to_the_basis():
    V = cubes(2 * z[4] ** 3)
    assert cohomology_class(V, z[1] ** 4).is_zero
    assert cohomology_class(V, z[0] ** 3 * z[1]) == -2 * cohomology_class(V, z[4] ** 3 * z[1])
    assert not cohomology_class(V, z[0] ** 3 * z[1]).is_zero
    assert cohomology_class(banded(), banded().f[:, 2] * z[4]).is_zero
    for c in banded().h1_basis()[::4]:
        assert cohomology_class(banded(), c.polynomial) == c


def test_classes_form_a_vector_space():
    a, b = cubes().h1_basis()[0], cubes().h1_basis()[-1]
    mixed = sympy.sqrt(2) * a - b * 0.1 + 1j * b
    assert (mixed.polynomial - sympy.sqrt(2) * a.polynomial - (sympy.I - sympy.S(1) / 10) * z[4] ** 4).equals(
        0
    )
    assert mixed.coordinates[0] == sympy.sqrt(2)
    assert sum([a, b, a]) / 2 == a + np.float64(0.5) * b
    assert (a - a).is_zero and a != b and len({a, b, 1 * a}) == 2
    assert b + z[0] ** 4 == b and z[4] ** 4 - b == 0 * b


def test_classes_print_by_their_monomials():
    assert repr(2 * cubes().h1_basis()[-1]) == "[2*z4**4]"
    assert cubes().h1_basis()[-1]._repr_latex_() == r"$\left[z_{4}^{4}\right]$"
    c = four_lines().O(0, 2, -2, 0).h1_basis()[0]
    assert repr(c) == "[b0*z2**2/(z4*z5)]" and c.polynomial is None


@pytest.mark.parametrize(
    ("bundle", "name", "message"),
    [
        (cubes, z[0] ** 3, "homogeneous of degree 4"),
        (cubes, z[0] ** 4 + z[1], "its term z1"),
        (cubes, "z4**4", "found the str"),
        (cubes, 1 / z[0], "polynomial in the coordinates"),
        (banded, z[0] ** 2, "each of the 3 rows"),
        (up_quark, z[0], "no map f"),
    ],
)
def test_a_bad_name_is_refused(bundle, name, message):
    with pytest.raises(InputError, match=message):
        cohomology_class(bundle(), name)


def test_classes_of_different_bundles_do_not_mix():
    a = cubes().h1_basis()[0]
    with pytest.raises(InputError, match="another bundle"):
        a + cubes(2 * z[4] ** 3).h1_basis()[0]
    with pytest.raises(InputError, match="constant factor"):
        a * z[0]
    with pytest.raises(InputError, match="finite"):
        a / 0


@pytest.mark.parametrize("degree", [(0, 1, -1, 0), (0, 0, 0, 0), (-2, -2, -2, -2)])
def test_no_cohomology_gives_an_empty_basis(degree):
    assert four_lines().O(*degree).h1_basis() == ()


@pytest.mark.parametrize(
    "bundle",
    [cubes, lambda: four_lines().O(-1, -3, 2, 2), lambda: as_kernel(four_lines().O(1, 1, 0, -2))],
)
def test_the_sympy_representative_is_the_lowered_form(bundle):
    V = bundle()
    basis, at = V.h1_basis(), frames(V.manifold, 200)
    form = sympy.lambdify([V.manifold.ambient.coordinates], (basis[0] + 2 * basis[-1]).representative)
    combination = np.eye(len(basis))[[0]] + 2 * np.eye(len(basis))[[-1]]
    expected = Forms(V, at, combination).eta(at.tangents[0])[0, 0]
    assert np.allclose(form(at.z[0]) @ at.tangents[0, 0].conj(), expected, rtol=1e-6)


def test_the_representative_for_several_rows_and_mixed_degrees_lies_in_the_bundle():
    f = [[z[0], z[1], z[2], 0, z[3] ** 2], [0, z[0], z[1], z[2], z[3] ** 2 + z[0] ** 2]]
    V = Monad(quartic(), B=[1, 1, 1, 1, 0], C=[2, 2], f=f)
    functions = [sympy.lambdify([z[:4]], m, cse=True) for m in (V.f, V.h1_basis()[0].representative)]
    point = frames(quartic(), 200).z[0]
    f, eta = (function(point) for function in functions)
    assert np.abs(f @ eta).max() < 1e-10 * np.abs(eta).max()
    assert np.abs(eta @ point.conj()).max() < 1e-10 * np.abs(eta).max()
    assert np.allclose(functions[1](2j * point), (2j) ** np.array(V.B) / -2j * eta)


def test_coordinates_that_were_declared_real_are_still_conjugated():
    x = sympy.symbols("x:3", real=True)
    X = CalabiYau(Ambient([2], x), [sum(k**3 for k in x)])
    V = Monad(X, B=[0, 0], C=[1], f=[[x[0], sympy.I * x[1]]])
    reference = Monad(dwork(3, 0), B=[0, 0], C=[1], f=[[z[0], sympy.I * z[1]]])
    values = [
        sympy.lambdify([W.manifold.ambient.coordinates], W.h1_basis()[-1].representative)([1j, 2 + 1j, 0.5])
        for W in (V, reference)
    ]
    assert np.allclose(*values) and values[0].any()
