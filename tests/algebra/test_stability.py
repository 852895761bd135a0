from fractions import Fraction

import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st

from hymkit.algebra.catalogue import dwork, fermat, tetraquadric
from hymkit.algebra.errors import InputError
from hymkit.algebra.manifold import CalabiYau
from hymkit.algebra.monad import Monad

X = fermat(5)
z = X.ambient.coordinates
V = Monad(X, B=[1] * 4, C=[4], f=[[x**3 for x in z[:4]]])
WALL = Monad(CalabiYau.generic([[1, 2], [3, 4]]), B=[(1, 0), (1, -1), (0, 1), (0, 1)], C=[(2, 1)])
TINY = Fraction(1, 10**12)


@pytest.mark.parametrize("W", [WALL, WALL.dual, WALL(2, -1)], ids=repr)
def test_the_wall_is_exact(W):
    verdicts = [W.stability((1, 4 + step)).verdict for step in (-TINY, 0, TINY)]
    assert verdicts == ["unstable", "semistable", "undecided"]


@given(st.fractions(1, 4 - TINY))
def test_the_slope_below_the_wall(ratio):
    assert WALL.stability((1, ratio)).slopes == ((8 * ratio - 2 * ratio**2) / 2, 0)


def test_sums_of_line_bundles():
    bicubic = CalabiYau.generic([[2, 3], [2, 3]])
    result = (bicubic.O(1, 1) + bicubic.O(-1, -1)).stability()
    assert (result.verdict, result.slopes) == ("unstable", (18, 0))
    assert "18, -18" in result.reason
    L = Monad(tetraquadric(2), B=[(0, 2, -2, 0), (1, 1, 0, -2), (-1, -3, 2, 2)])
    assert [L.stability(t).verdict for t in (None, (1, 0.7, 1.3, 1))] == ["polystable", "unstable"]
    assert X.O(3).stability().verdict == "stable"


@pytest.mark.parametrize(
    "W",
    [
        V,
        V.dual(5),
        Monad(X, A=[-1], B=[0] * 4),
        Monad(X, B=[1] * 6, C=[2] * 3),
        Monad(X, B=[1] * 8, C=[3, 3, 2]),
    ],
    ids=repr,
)
def test_hoppes_criterion(W):
    assert repr(W.stability()).startswith("stable: Hoppe")


def test_hoppes_criterion_needs_picard_number_one():
    assert Monad(dwork(4, 0.5), A=[-3], B=[-1] * 3).stability().verdict == "undecided"


def test_sums_and_products_of_stable_bundles():
    assert [W.stability().verdict for W in (V + V.dual, V.end, V + V(1))] == ["polystable"] * 2 + ["unstable"]
    assert (WALL + WALL.dual).stability((1, 1)).verdict == "unstable"


def test_tangent_bundles():
    assert WALL.manifold.tangent_bundle.dual(1, 0).stability((1, 7)).verdict == "stable"
    assert CalabiYau.generic([[2, 3, 0], [3, 0, 4]]).tangent_bundle.stability().verdict == "polystable"


def test_a_subsheaf_that_no_zero_pattern_shows():
    # Two equal entries hide a summand O(1), and in the dual a summand O(-1).
    W = Monad(X, B=[1] * 5, C=[4], f=[[*V.f, z[0] ** 3]])
    assert (W.stability().verdict, W.stability().slopes) == ("unstable", (5, Fraction(5, 4)))
    assert W.dual.stability().verdict == "unstable"


def test_a_hidden_splitting_is_never_called_stable():
    W = Monad(X, B=[1, 1, 1, 1, 0], C=[4], f=[[*V.f, z[0] ** 4]])
    assert (W.stability().verdict, W.stability().slopes) == ("semistable", (0, 0))


def test_a_sub_monad_in_the_middle_of_three_terms():
    T = X.tangent_bundle
    # An extension of O(-1) by TX.
    W = Monad(X, A=[0], B=[1] * 5 + [-1], C=[5], g=[*T.g.tolist(), [0]], f=[[*T.f, z[0] ** 3 * z[1] ** 3]])
    assert (W.stability().verdict, W.stability().slopes) == ("unstable", (0, Fraction(-5, 4)))


def test_parameters_need_values():
    with pytest.raises(InputError, match="psi"):
        Monad(dwork(5, sympy.Symbol("psi")), B=[1] * 4, C=[4]).stability()
