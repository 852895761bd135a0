import itertools

import numpy as np
import pytest
import sympy
from class_examples import (
    as_cokernel,
    as_kernel,
    banded,
    cubes,
    four_lines,
    generic_kernel,
    quartic,
    quintic,
    up_quark,
    z,
)
from sympy.polys.matrices import DomainMatrix

from hymkit.algebra import residues
from hymkit.algebra.catalogue import dwork, two_cubics
from hymkit.algebra.errors import InputError, SizeError
from hymkit.algebra.monad import Monad
from hymkit.bridge.class_lowering import class_coordinates, lower_residues


def entries(tensor):
    return {
        np.unravel_index(int(k), list(map(int, tensor.shape))): x for k, x in tensor._sparse_array.items()
    }


def test_bundle_33_has_147_couplings_equal_to_one():
    names = [c.polynomial for c in cubes().h1_basis()]
    found = entries(cubes().holomorphic_yukawas())
    assert set(found.values()) == {1}
    assert {names[a] * names[b] * names[c] for a, b, c in found} == {sympy.prod(z[:4]) ** 2 * z[4] ** 4}
    assert len({tuple(sorted(index)) for index in found}) == 147


def test_the_fermat_tangent_bundle_couples_through_the_socle():
    V = quintic().tangent_bundle
    powers = np.array([c.polynomial.as_poly(*z[:5]).monoms()[0] for c in V.h1_basis()], np.int8)
    allowed = (powers[:, None, None] + powers[:, None] + powers == 3).all(axis=-1)
    found = entries(V.holomorphic_yukawas())
    assert set(found) == set(map(tuple, np.argwhere(allowed)))
    assert set(found.values()) == {sympy.Rational(1, 5**4)}


def test_the_dwork_coupling_has_its_pole_at_the_conifold():
    psi = sympy.Symbol("psi")
    found = dwork(5, psi).tangent_bundle.holomorphic_yukawas([sympy.prod(z[:5])])
    assert sympy.cancel(found[0, 0, 0] * 5**4 * (1 - psi**5)) == 1


def residue_of_jacobian(V):
    """The residue of the Jacobian of y f and the equation, with one variable y for each row of f."""
    x, y = z[:5], [sympy.Dummy() for _ in V.C]
    functions = sympy.Matrix([*(sympy.Matrix([y]) * V.f), *V.manifold.equations])
    jacobian = DomainMatrix.from_Matrix(functions.jacobian([*x, *y[1:]]))
    tensor, total = lower_residues(V) * residues.integral_sign(V), 0
    for powers, value in sympy.Poly(jacobian.domain.to_sympy(jacobian.det()) / y[0], *x, *y).terms():
        letters, rows = np.repeat(x, powers[:5]).reshape(3, -1), np.repeat(range(len(y)), powers[5:])
        classes = [
            [sympy.prod(m) * int(k == row) for k in range(len(y))]
            for m, row in zip(letters, rows, strict=True)
        ]
        a, b, c = class_coordinates(V, classes)
        total += complex(value) * (tensor @ a @ b @ c)
    return total


def test_the_residue_of_the_jacobian_is_the_product_of_the_degrees():
    V = cubes(sympy.I * z[0] * z[1] * z[4] + z[4] ** 3 / 3)
    assert residue_of_jacobian(V) == pytest.approx(3**4 * 5, rel=1e-11)


def test_the_residue_of_the_toric_jacobian_is_an_intersection_number():
    # (H + Y)^5 on the quintic times P^2.
    assert abs(residue_of_jacobian(banded())) == pytest.approx(50, rel=1e-11)


def test_dense_maps_obey_the_transformation_law():
    """For f_k = l_k^3 and p = sum l^5, with l linear, Res of prod l_k^2 l_4^4 is 1 / det l."""
    change = (
        sympy.eye(5)
        + sympy.Matrix(5, 5, lambda i, j: (i * i + 2 * j) % 5 - 2 + sympy.I * int(i == 2 * j)) / 9
    )
    x = change * sympy.Matrix(z[:5])
    X = type(quintic())(quintic().ambient, [sum(k**5 for k in x)])
    V = Monad(X, B=[1] * 4, C=[4], f=[[k**3 for k in x[:4]]])
    a, b, c, zero = class_coordinates(V, [x[4] ** 4, (x[0] * x[1]) ** 2, (x[2] * x[3]) ** 2, x[0] ** 4])
    tensor = lower_residues(V) * residues.integral_sign(V)
    assert tensor @ a @ b @ c == pytest.approx(1 / complex(change.det()), rel=1e-10)
    assert abs(tensor @ a @ b @ b) < 1e-11 and not zero.any()


@pytest.mark.parametrize("manifold", [quintic, four_lines, lambda: two_cubics(0.5)])
def test_the_cotangent_bundle_has_the_intersection_numbers(manifold):
    X = manifold()
    assert X.tangent_bundle.dual.holomorphic_yukawas().tolist() == X.intersection_numbers.tolist()


@pytest.mark.parametrize(
    "extra",
    [
        2 * z[4] ** 3,
        sympy.sqrt(2) * z[4] ** 3,
        (0.5 + 1j) * z[1] * z[4] ** 2,
        sympy.pi * z[4] ** 3,
        2 * sympy.exp(2 * sympy.pi * sympy.I / 5) * z[4] ** 3,
    ],
)
def test_exact_and_floating_point_residues_agree(extra):
    V = cubes(extra)
    expected = lower_residues(V) * residues.integral_sign(V)
    found = entries(V.holomorphic_yukawas())
    assert set(found) == set(map(tuple, np.argwhere(expected)))
    assert all(complex(x) == pytest.approx(expected[index], rel=1e-12) for index, x in found.items())


def test_residues_do_not_depend_on_the_representative():
    V = cubes(z[0] * z[1] * z[4])
    names = [z[4] ** 4, z[0] ** 2 * z[1] ** 2, z[2] ** 2 * z[3] ** 2 + sympy.sqrt(3) * z[0] ** 4]
    shifted = [name + (k + 2) * V.f[k] * z[4 - k] for k, name in enumerate(names)]
    assert V.holomorphic_yukawas(shifted) == V.holomorphic_yukawas(names)
    assert V.holomorphic_yukawas(names)[0, 1, 2] != 0
    assert not entries(V.holomorphic_yukawas([V.f[0] * z[4], 0]))


def test_residues_are_trilinear_in_class_objects():
    basis, tensor = up_quark().h1_basis(), up_quark().holomorphic_yukawas()
    a, b, c = min(entries(tensor))
    found = up_quark().holomorphic_yukawas([2 * basis[a] + basis[b], sympy.I * basis[b], basis[c]])
    assert found[0, 1, 2] == 2 * sympy.I * tensor[a, b, c] and found[0, 0, 2] == 4 * tensor[a, b, c]


@pytest.mark.parametrize(("first", "second"), [(None, None), (None, as_kernel), (None, as_cokernel)])
def test_comparison_and_contraction_agree(first, second, monkeypatch):
    results = []
    for dual in False, True:
        monkeypatch.setattr(residues, "_prefers_dual", lambda *_, dual=dual: dual)
        results.append(up_quark(first, second).holomorphic_yukawas())
    assert results[0] == results[1] and entries(results[0])


def test_the_order_of_the_summands_only_changes_the_sign():
    lines = [summand for summand, _ in up_quark().summands]
    classes = [sum(k * c for k, c in enumerate(line.h1_basis(), 1)) for line in lines]
    expected = up_quark().holomorphic_yukawas(classes)[0, 1, 2]
    assert expected != 0
    for i, j, k in itertools.permutations(range(3)):
        found = (lines[i] + lines[j] + lines[k]).holomorphic_yukawas(classes)[0, 1, 2]
        assert found == sympy.LeviCivita(i, j, k) * expected


def test_empty_bases_give_empty_tensors():
    V = Monad(four_lines(), B=[(0, 1, -1, 0), (0, -1, 1, 0), (0, 0, 0, 0)])
    assert V.holomorphic_yukawas().shape == lower_residues(V).shape == (0, 0, 0)
    assert cubes().holomorphic_yukawas([]).shape == (0, 0, 0)


@pytest.mark.parametrize(
    ("bundle", "message"),
    [
        (lambda: quartic().tangent_bundle, "need a threefold"),
        (lambda: quintic().O(0), "need rank 3"),
        (lambda: cubes()(1), "trivial determinant"),
    ],
)
@pytest.mark.parametrize("function", [residues.holomorphic_yukawas, lower_residues])
def test_bundles_without_couplings_say_why(bundle, message, function):
    with pytest.raises(InputError, match=message):
        function(bundle())


def test_dense_exact_residues_are_refused_with_the_size():
    with pytest.raises(SizeError, match="1,820 x 3,190"):
        generic_kernel().holomorphic_yukawas()
