import numpy as np
import pytest
import sympy
from class_examples import (
    as_cokernel,
    as_kernel,
    cubes,
    four_lines,
    generic_kernel,
    quartic,
    quintic,
    two_equations,
    up_quark,
    wall_bundle,
    wall_manifold,
    z,
)
from class_numerics import Forms, complex_gaussian, frames

from hymkit.algebra.catalogue import dwork, fermat, two_cubics
from hymkit.algebra.classes import cohomology_class
from hymkit.algebra.errors import InputError
from hymkit.algebra.manifold import CalabiYau
from hymkit.algebra.monad import Monad
from hymkit.algebra.polynomials import multinomial, to_expr
from hymkit.algebra.residues import integral_sign
from hymkit.bridge.class_lowering import class_coordinates, lower_classes, lower_residues
from hymkit.bridge.lowering import lower_bundle


def k3_cokernel():
    return Monad(fermat(4), A=[-3], B=[-1] * 3, g=[[x**2] for x in z[:3]])


BUNDLES = {
    "kernel": cubes,
    "wall": wall_bundle,
    "ambient H1": lambda: four_lines().O(0, 2, -2, 0),
    "ambient H2": lambda: four_lines().O(-1, -3, 2, 2),
    "H2 of a kernel": lambda: as_kernel(four_lines().O(-1, -3, 2, 2)),
    "H2 of a cokernel": lambda: as_cokernel(four_lines().O(-1, -3, 2, 2)),
    "higher differential": lambda: as_kernel(four_lines().O(-4, 2, 2, 2)),
    "two equations": lambda: two_equations().O(-2, -1, 4),
    "dense": lambda: wall_manifold().O(-3, 4),
    "K3 cokernel": k3_cokernel,
    "K3 tangent": lambda: quartic().tangent_bundle,
    "curve": lambda: fermat(3).O(-2),
}


@pytest.mark.parametrize("name", BUNDLES)
def test_forms_are_closed_on_the_manifold(name):
    V = BUNDLES[name]()
    assert lower_classes(V).forms.shape[0] == V.cohomology(1) > 0
    at = frames(V.manifold, 200)
    forms = Forms(V, at, complex_gaussian((1, V.cohomology(1))))
    u, v, bar = at.tangents[0], at.tangents[-1], at.z.conj()
    size = np.abs(forms.eta(u)).max()
    assert size > 1e-3
    image = forms.dbar(forms.c, u) + np.einsum("nlk,nak->nal", forms.f, forms.b(bar, u))
    curl = forms.dbar(lambda w: forms.b(w, v), u) - forms.dbar(lambda w: forms.b(w, u), v)
    assert np.abs(image).max(initial=0) < 1e-7 * size
    assert np.abs(forms.modulo_g(curl)).max() < 1e-7 * size
    for in_factor in at.in_factor:
        assert np.abs(forms.b(bar, at.z * in_factor)).max() < 1e-11 * size


@pytest.mark.parametrize("name", BUNDLES)
def test_every_term_has_the_degree_and_the_charge_of_its_class(name):
    V = BUNDLES[name]()
    data, symmetry, count = lower_classes(V), lower_bundle(V).symmetry, len(V.manifold.ambient.coordinates)
    in_factor = frames(V.manifold, 200).in_factor
    classes, summands, directions = np.unravel_index(data.forms.entries, data.forms.shape)
    m, n, norms = np.split(data.forms.exponents, [count, 2 * count], axis=1)
    n = n + np.eye(count, dtype=int)[directions]
    assert np.array_equal(n @ in_factor.T, norms)
    assert np.array_equal((m - n) @ in_factor.T, np.array(V.B)[summands])
    charges = (m - n) @ symmetry.charges.T - symmetry.fibre_charges.T[summands]
    assert np.array_equal(charges % symmetry.orders, data.charges[classes])
    for row, entries in enumerate(V.f_terms):
        # beta c lies in summand b, times the conjugate of an entry of f.
        b, exponent = next((b, e) for b, terms in enumerate(entries) for e in terms)
        classes, rows = np.divmod(data.potentials.entries, len(V.C))
        m, n, _ = np.split(data.potentials.exponents[rows == row], [count, 2 * count], axis=1)
        charges = (m - n - exponent) @ symmetry.charges.T - symmetry.fibre_charges[:, b]
        assert np.array_equal(charges % symmetry.orders, data.charges[classes[rows == row]])


def test_serre_duality_pairs_the_classes_of_a_k3_cokernel_with_those_of_its_dual():
    V, at = k3_cokernel(), frames(fermat(4), 3000)
    left, right = (Forms(W, at, np.eye(W.cohomology(1))) for W in (V, V.dual))
    u, v = at.tangents
    wedge = np.einsum("nak,nbk->nab", left.eta(u), right.eta(v))
    value, error = at.integral(wedge - np.einsum("nak,nbk->nab", left.eta(v), right.eta(u)))
    assert np.linalg.svd(value)[1].min() > 2 * np.linalg.norm(error, 2)


@pytest.mark.parametrize(
    "bundle",
    [
        cubes,
        up_quark,
        lambda: up_quark(None, as_kernel),
        lambda: up_quark(None, as_cokernel),
        lambda: up_quark(as_cokernel),
        lambda: quintic().tangent_bundle.dual,
        lambda: two_cubics(0.5).tangent_bundle.dual,
        lambda: wall_manifold().tangent_bundle.dual,
    ],
)
def test_residues_are_the_monte_carlo_integrals(bundle):
    V = bundle()
    tensor = lower_residues(V)
    triple = np.unravel_index(np.abs(tensor).argmax(), tensor.shape)
    value, error = Forms(V, frames(V.manifold, 12000), np.eye(len(tensor))[list(triple)]).coupling()
    assert abs(value - tensor[triple]) < 4 * error
    assert error < 0.15 * abs(tensor[triple])


def test_residues_stay_accurate_near_a_singular_manifold():
    psi = 1 + sympy.Rational(1, 10**5)
    V = dwork(5, psi).tangent_bundle
    (x,) = class_coordinates(V, [sympy.prod(z[:5])])
    assert integral_sign(V) * lower_residues(V) @ x @ x @ x == pytest.approx(
        1 / (625 * (1 - psi**5)), rel=1e-7
    )


def test_residues_follow_the_scale_of_the_equation_and_of_the_map():
    V, name = cubes(z[0] * z[1] * z[4] + z[4] ** 3 / 2), z[4] ** 4 + (z[0] * z[1]) ** 2 + (z[2] * z[3]) ** 2
    X = CalabiYau(quintic().ambient, [10**9 * quintic().equations[0]])
    scaled = Monad(X, B=V.B, C=V.C, f=V.f * sympy.diag(1e-12, 1, 1e6, 1))
    values = [lower_residues(W) @ x @ x @ x for W in (V, scaled) for x in class_coordinates(W, [name])]
    assert values[1] == pytest.approx(values[0] / 1e3, rel=1e-10)


def test_couplings_that_vanish_are_exact_zeros():
    assert lower_residues(wall_bundle()).tolist() == np.zeros((2, 2, 2)).tolist()


def test_coordinates_agree_with_exact_reduction():
    V = cubes(sympy.sqrt(2) * z[0] * z[1] * z[4] + 1j * z[4] ** 3)
    names = [z[0] ** 4 + 3 * z[4] ** 4, z[0] * z[1] ** 2 * z[4], 2 * V.h1_basis()[7], V.f[0] * z[2], 0]
    expected = np.array([cohomology_class(V, name).coordinates for name in names], complex)
    assert np.allclose(class_coordinates(V, names), expected, rtol=1e-13, atol=0)
    assert expected.any(axis=1).tolist() == [True, True, True, False, False]


def test_the_basis_of_a_generic_bundle_is_well_conditioned():
    V = generic_kernel()
    P = V.manifold.ambient
    lengths = {to_expr({m: 1}, P): multinomial(m, P) ** -0.5 for m in P.monomials(4)}
    own = [lengths[c.polynomial] for c in V.h1_basis()]
    orthonormal = class_coordinates(V, list(lengths)) * own / np.array([list(lengths.values())]).T
    assert np.linalg.cond(orthonormal) < 12
    assert not class_coordinates(V, [V.f[0] * z[1] - 0.3 * V.f[2] * z[4]]).any()


def test_empty_bases_lower_to_empty_arrays():
    L = four_lines().O(0, 1, -1, 0)
    data = lower_classes(L)
    assert data.forms.shape == (0, 1, 8) and data.potentials.shape == (0, 0) and len(data.charges) == 0
    assert class_coordinates(L, []).shape == (0, 0) and class_coordinates(cubes(), []).shape == (0, 50)


def test_symbols_need_values():
    psi = sympy.Symbol("psi")
    with pytest.raises(InputError, match="psi has no value"):
        lower_classes(dwork(5, psi).tangent_bundle)
    with pytest.raises(InputError, match="psi has no value"):
        class_coordinates(cubes(), [psi * z[4] ** 4])


def test_lowered_arrays_are_read_only():
    data = lower_classes(cubes())
    assert not any(a.flags.writeable for a in (data.charges, data.potentials.coefficients))
