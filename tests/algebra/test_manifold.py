from fractions import Fraction

import numpy as np
import pytest
import sympy

from hymkit.algebra.ambient import Ambient
from hymkit.algebra.catalogue import bumpy_quintic, dwork, fermat, tetraquadric, two_cubics
from hymkit.algebra.errors import InputError, SizeError
from hymkit.algebra.manifold import CalabiYau

P4 = Ambient([4])
z = P4.coordinates
FERMAT = sum(x**5 for x in z)


@pytest.mark.parametrize(
    ("configuration", "euler"),
    [
        ([[2, 3]], 0),
        ([[3, 4]], 24),
        ([[4, 5]], -200),
        ([[5, 6]], 2610),
        ([[5, 3, 3]], -144),
        ([[7, 2, 2, 2, 2]], -128),
        ([[2, 3], [2, 3]], -162),
        ([[1, 1, 1], [2, 3, 0], [2, 0, 3]], 0),
        ([[3, 4, 0], [3, 0, 4]], 24 * 24),
    ],
)
def test_euler_numbers(configuration, euler):
    X = CalabiYau.generic(configuration)
    assert (X.euler_number, X.configuration) == (euler, configuration)


def test_intersections_and_c2_follow_the_order_of_the_rows():
    X, Y = CalabiYau.generic([[1, 2], [3, 4]]), CalabiYau.generic([[3, 4], [1, 2]])
    assert X.intersection_numbers.tolist() == [[[0, 0], [0, 4]], [[0, 4], [4, 2]]]
    assert X.c2.tolist() == [24, 44]
    assert np.array_equal(Y.intersection_numbers, X.intersection_numbers[::-1, ::-1, ::-1])
    assert X.O(1, -1).slope((2, 3)) == Y.O(-1, 1).slope((3, 2))


def test_writing_into_results_changes_nothing():
    X = fermat(5)
    X.c2[0] = X.intersection_numbers[0, 0, 0] = 7
    X.terms[0].clear()
    assert (X.c2[0], X.intersection_numbers.item(), len(X.terms[0])) == (50, 5, 5)


def test_seeds_are_values():
    quintics = [CalabiYau.generic([[4, 5]], seed=seed) for seed in (0, 0, 1)]
    assert quintics[0] == quintics[1] != quintics[2]
    assert CalabiYau(P4, quintics[0].equations) == quintics[0]
    assert len(bumpy_quintic(0).terms[0]) == 126


@pytest.mark.parametrize(
    ("equations", "message"),
    [
        ([FERMAT + z[1] ** 4], r"z1\*\*4 has degree 4"),
        ([sum(x**4 for x in z)], "sum to 4"),
        ([FERMAT, 0], "Equation 1 is zero"),
        ([FERMAT, 1], "empty"),
        ([], "c1 = 0"),
        ([FERMAT + z[0] ** 6 / z[1]], "has a pole"),
        ([sympy.sin(z[0])], "polynomial"),
        (["z0**5"], "str"),
        ("z0**5", "list"),
        ([sympy.Eq(FERMAT, 0)], "Equality"),
        ([True], "bool"),
        ([FERMAT + float("nan") * z[0] ** 5], "finite"),
        ([FERMAT + float("inf") * z[0] ** 5], "finite"),
    ],
)
def test_bad_equations_are_named(equations, message):
    with pytest.raises(InputError, match=message):
        CalabiYau(P4, equations)


@pytest.mark.parametrize(
    ("configuration", "message"),
    [
        ([[6, 7]], "dimension 5"),
        ([[1, 2]], "dimension 0"),
        ([[1, 2, 0], [4, 0, 5]], "connected"),
        ([[1, 1, 1, 0], [4, 0, 0, 5]], "empty"),
        ([[1, 3, -1], [4, 5, 0]], "empty"),
        ([[1, 2], [3, 4, 0]], "one length"),
        ([[4, 5.0]], "integer"),
        ([[True, 2], [3, 4]], "integer"),
        ([4, 5], "list"),
        ([], "rows"),
    ],
)
def test_bad_configurations_are_named(configuration, message):
    with pytest.raises(InputError, match=message):
        CalabiYau.generic(configuration)


@pytest.mark.parametrize("dimensions", [4, [], [0], [1.5], "4", {4}])
def test_bad_ambient_spaces(dimensions):
    with pytest.raises(InputError):
        Ambient(dimensions)


def test_a_huge_ambient_space_is_refused():
    with pytest.raises(SizeError):
        Ambient([10**9])


def test_parameters_take_values_by_symbol_or_name():
    psi = sympy.Symbol("psi")
    family = dwork(5, psi)
    assert family.parameters == (psi,)
    assert family.euler_number == -200
    assert not family.smoothness.proved
    assert family.subs({psi: 0}) == fermat(5)
    assert family.subs({"psi": 0.5}) == dwork(5, Fraction(1, 2))
    for values in ({"phi": 1}, {psi: "1"}, {psi: z[0]}, [1]):
        with pytest.raises(InputError):
            family.subs(values)
    with pytest.raises(InputError, match="psi has no value"):
        _ = family.symmetries


def test_kahler_classes_are_exact():
    X = tetraquadric(2)
    assert X.kahler_class() == (1, 1, 1, 1)
    assert X.kahler_class(np.array([1, 0.7, 1.3, 1], complex)) == (1, Fraction(7, 10), Fraction(13, 10), 1)
    assert abs(fermat(5).kahler_class(sympy.sqrt(2))[0] ** 2 - 2) < 1e-45


@pytest.mark.parametrize(
    "t", [(-1, 8), (0, 1), (1,), (1, 1j), (1, "2"), (1, True), (1, float("nan")), (1, sympy.Symbol("t"))]
)
def test_classes_outside_the_cone_are_refused(t):
    with pytest.raises(InputError):
        CalabiYau.generic([[1, 2], [3, 4]]).kahler_class(t)


def test_printing():
    assert repr(fermat(3)) == "CalabiYau(Ambient([2]), [z0**3 + z1**3 + z2**3])"
    assert r"\subset \mathbb{P}^{5}" in two_cubics(0.5)._repr_latex_()
    assert r"\mathbb{P}^{4} & 5" in bumpy_quintic()._repr_latex_()
