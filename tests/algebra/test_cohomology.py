from math import comb

import pytest
import sympy

from hymkit.algebra import catalogue
from hymkit.algebra.ambient import Ambient
from hymkit.algebra.bundle import Bundle
from hymkit.algebra.coefficients import exact
from hymkit.algebra.cohomology import cohomology_dimension, resolution
from hymkit.algebra.complexes import monad_complex
from hymkit.algebra.errors import InputError, SizeError, UndeterminedError
from hymkit.algebra.manifold import CalabiYau
from hymkit.algebra.monad import Monad
from hymkit.algebra.spectral import SpectralSequence

FERMAT = catalogue.fermat(5)
Z = FERMAT.ambient.coordinates
KERNEL = Monad(FERMAT, B=[1, 1, 1, 1], C=[4], f=[[z**3 for z in Z[:4]]])
TETRAQUADRIC = catalogue.tetraquadric(2)
BICUBIC = CalabiYau.generic([[2, 3], [2, 3]])

POSITIVE_MONADS = [
    ([[4, 5]], [1] * 6, [2] * 3, 15, 46),
    ([[4, 5]], [2, 2, 1, 1, 1], [4, 3], 60, 141),
    ([[4, 5]], [1] * 7, [3, 2, 2], 30, 112),
    ([[4, 5]], [1] * 8, [3, 3, 2], 45, 202),
    ([[5, 3, 3]], [1] * 4, [4], 90, 200),
    ([[7, 2, 2, 2, 2]], [1] * 6, [2] * 3, 48, 100),
]


def test_the_kernel_of_four_cubes_on_the_fermat_quintic():
    assert KERNEL.cohomology() == (0, 50, 0, 0)
    assert KERNEL.dual.cohomology() == KERNEL.wedge(2).cohomology() == (0, 0, 50, 0)
    assert KERNEL.wedge(3).cohomology() == (1, 0, 0, 1)
    assert KERNEL.end.cohomology() == (1, 124, 124, 1)
    assert [KERNEL.dual(k).cohomology(0) for k in (4, 5)] == [139, 275]


@pytest.mark.parametrize("configuration, B, C, families, moduli", POSITIVE_MONADS)
def test_generic_positive_monads(configuration, B, C, families, moduli):
    V = Monad(CalabiYau.generic(configuration), B=B, C=C)
    assert V.cohomology() == (0, families, 0, 0)
    assert V.end.cohomology() == (1, moduli, moduli, 1)
    if V.rank > 3:
        expected = (0, (V.rank - 4) * families, 0, 0)
        assert V.wedge(2).cohomology() == expected
        assert V.wedge(V.rank - 2).cohomology() == expected[::-1]


def test_the_third_wedge_of_a_rank_five_bundle_from_its_own_complex():
    X = CalabiYau.generic([[3, 4]])
    V = Monad(X, B=[0] * 6, C=[1])
    direct = SpectralSequence(X.ambient, X.terms, monad_complex(V).wedge(3).twist([1]))
    assert len(resolution(V.wedge(3)).summands) == 22  # through the second wedge of the dual
    assert V.wedge(3)(1).cohomology() == tuple(direct.dimension(q) for q in range(3))


def test_sections_of_twisted_cokernels():
    assert Monad(FERMAT, A=[-1], B=[0] * 4, g=[[z] for z in Z[:4]])(2).cohomology() == (55, 0, 0, 0)
    # In 0 -> O -> O(2)^3 -> V(3) -> 0 on a K3 surface, H^1(V(3)) = H^2(O).
    assert Monad(catalogue.dwork(4, 0.5), A=[-3], B=[-1] * 3)(3).cohomology() == (29, 1, 0)


def test_large_line_bundles_agree_with_pycicy():
    assert CalabiYau.generic([[1, 2]] * 4).O(7, 7, -7, -7).cohomology() == (0, 0, 0, 0)
    assert BICUBIC.O(-10, 10).cohomology() == (0, 0, 0, 0)
    assert CalabiYau.generic([[2, 1, 1, 1]] * 3).O(-2, 3, 5).cohomology() == (0, 36, 0, 0)


def test_the_monad_at_the_stability_wall():
    X = CalabiYau.generic([[1, 2], [3, 4]])
    assert Monad(X, B=[(1, 0), (1, -1), (0, 1), (0, 1)], C=[(2, 1)]).cohomology() == (0, 2, 0, 0)


def test_the_tangent_bundle_of_the_quintic():
    assert FERMAT.tangent_bundle.cohomology() == (0, 101, 1, 0)
    assert FERMAT.tangent_bundle.wedge(2).cohomology() == (0, 1, 101, 0)
    assert FERMAT.tangent_bundle.end.cohomology() == (1, 224, 224, 1)


@pytest.mark.parametrize(
    "degree, expected",
    [
        ((0, 2, -2, 0), (0, 3, 3, 0)),
        ((1, 1, 0, -2), (0, 4, 0, 0)),
        ((-1, -3, 2, 2), (0, 8, 0, 0)),
        ((0, 1, -1, 0), (0, 0, 0, 0)),
        ((0, 0, 0, 0), (1, 0, 0, 1)),
    ],
)
def test_line_bundles_on_the_tetraquadric(degree, expected):
    assert TETRAQUADRIC.O(degree).cohomology() == expected


def test_line_bundles_on_the_bicubic():
    assert BICUBIC.O(0, 0).cohomology() == (1, 0, 0, 1)
    assert BICUBIC.O(0, -3).cohomology() == (0, 0, 1, 10)
    assert BICUBIC.O(-2, -2).cohomology() == (0, 0, 0, 36)


@pytest.mark.parametrize("a, b", [(-1, 3), (-2, 5), (2, -3), (1, -4), (-3, 2), (-1, 5)])
def test_a_conic_gives_the_same_answers_as_a_line(a, b):
    line, conic = CalabiYau.generic([[1, 2], [3, 4]]), CalabiYau.generic([[2, 2, 1], [3, 0, 4]])
    assert conic.O(a, b).cohomology() == line.O(2 * a, b).cohomology()


@pytest.mark.parametrize(
    "unit", [sympy.sqrt(2), sympy.I, 0.1, 2 * sympy.exp(2 * sympy.pi * sympy.I / 5)], ids=str
)
def test_cohomology_jumps_exactly_at_a_special_map(unit):
    f = [[*Z[:3], Z[3] + unit * Z[4], unit * Z[3] + exact(unit) ** 2 * Z[4]]]
    assert Monad(FERMAT, B=[0] * 5, C=[1], f=f).cohomology()[:2] == (1, 1)
    f[0][4] += Z[4] / 10**12
    assert Monad(FERMAT, B=[0] * 5, C=[1], f=f).cohomology()[:2] == (0, 0)


def test_sums_and_their_products_split():
    V = KERNEL + FERMAT.O(1)
    assert V.cohomology() == (5, 50, 0, 0)
    pieces = zip(KERNEL.wedge(2).cohomology(), KERNEL(1).cohomology(), strict=True)
    assert V.wedge(2).cohomology() == tuple(map(sum, pieces))
    assert (FERMAT.O(1) + FERMAT.O(1) + FERMAT.O(-2)).end.cohomology() == (75, 0, 0, 75)


def test_vanishing_theorems_reach_any_degree():
    k = 10**6
    assert FERMAT.O(k).cohomology() == (comb(k + 4, 4) - comb(k - 1, 4), 0, 0, 0)
    assert KERNEL(k).cohomology() == (KERNEL(k).index, 0, 0, 0)
    assert KERNEL.dual(-k).cohomology() == (0, 0, 0, KERNEL(k).index)


def test_a_huge_rank_is_refused_but_other_degrees_are_still_given():
    L = BICUBIC.O(-1000, 1000)
    assert cohomology_dimension(L, 0) == cohomology_dimension(L, 3) == 0
    with pytest.raises(SizeError, match=r"h\^1 of O\(-1000, 1000\).* \d[\d,]+ x \d[\d,]+ matrix"):
        L.cohomology()


def test_parameters_need_values_only_where_a_rank_depends_on_them():
    psi = sympy.Symbol("psi")
    X = catalogue.tetraquadric(psi)
    assert X.O(1, 1, 0, -2).cohomology() == (0, 4, 0, 0)
    with pytest.raises(InputError, match="psi has no value"):
        X.O(3, 3, -3, -3).cohomology()


def test_a_three_term_monad_whose_composite_vanishes_only_on_the_manifold():
    P = Ambient([2])
    x, y, z = P.coordinates
    curve = CalabiYau(P, [x**3 + y**3 + z**3])
    V = Monad(curve, A=[0], B=[1, 1, 1], C=[3], g=[[x], [y], [z]], f=[[x**2, y**2, z**2]])
    assert [V(k).cohomology() for k in (-1, 0, 1)] == [(0, 3), (1, 1), (3, 0)]


class Opaque(Bundle):
    manifold, k_class, dual, twist, subs = FERMAT, KERNEL.k_class, None, None, None


class Resolved(Opaque):
    def resolution(self):
        return monad_complex(KERNEL)


def test_other_bundles_may_bring_their_own_resolution():
    assert Resolved().cohomology() == (0, 50, 0, 0)
    with pytest.raises(UndeterminedError, match="resolution"):
        Opaque().cohomology()


def test_a_loop_prints_nothing(capfd):
    answers = [BICUBIC.O(a, b).cohomology() for a in range(-2, 3) for b in range(-5, 5)]
    assert all(type(h) is int for answer in answers for h in answer)
    assert capfd.readouterr() == ("", "")
