import itertools
from fractions import Fraction

import numpy as np
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st

from hymkit.algebra.bundle import Bundle
from hymkit.algebra.catalogue import dwork, fermat, tetraquadric
from hymkit.algebra.divisors import effective_bound
from hymkit.algebra.errors import InputError
from hymkit.algebra.manifold import CalabiYau
from hymkit.algebra.monad import Monad
from hymkit.algebra.stability import stability
from hymkit.algebra.subsheaves import Polarised

X = fermat(5)
z = X.ambient.coordinates
V = Monad(X, B=[1] * 4, C=[4], f=[[x**3 for x in z[:4]]])
WALL = Monad(CalabiYau.generic([[1, 2], [3, 4]]), B=[(1, 0), (1, -1), (0, 1), (0, 1)], C=[(2, 1)])
TINY = Fraction(1, 10**12)
BICUBIC = CalabiYau.generic([[2, 3], [2, 3]])
TETRAQUADRIC = CalabiYau.generic([[1, 2]] * 4)
POSITIVE = Monad(BICUBIC, B=[(1, 0)] * 3 + [(0, 1)] * 3, C=[(1, 1)] * 3)
CYCLIC = Monad(TETRAQUADRIC, B=[(1, 1, 0, 0), (0, 1, 1, 0), (0, 0, 1, 1), (1, 0, 0, 1)], C=[(2, 2, 2, 2)])


def hidden_sum(W, line):
    """W + O(line), in a basis of B in which no entry shows the splitting."""
    factors = W.manifold.ambient.factors
    shear = sympy.Matrix(
        [
            sympy.prod(x[b % len(x)] ** (d - e) for x, d, e in zip(factors, degree, line, strict=True))
            if all(d >= e for d, e in zip(degree, line, strict=True))
            else 0
            for b, degree in enumerate(W.B)
        ]
    )
    g = {"A": W.A, "g": [*W.g.tolist(), [0] * len(W.A)]} if W.A else {}
    return Monad(W.manifold, B=[*W.B, line], C=W.C, f=W.f.row_join(W.f * shear).expand().tolist(), **g)


@pytest.mark.parametrize("W", [WALL, WALL.dual, WALL(2, -1)], ids=repr)
def test_the_wall_is_exact(W):
    verdicts = [W.stability((1, 4 + step)).verdict for step in (-TINY, 0, TINY)]
    assert verdicts == ["unstable", "semistable", "stable"]


@given(st.fractions(1, 4 - TINY))
def test_the_slope_below_the_wall(ratio):
    assert WALL.stability((1, ratio)).slopes == ((8 * ratio - 2 * ratio**2) / 2, 0)


def test_sums_of_line_bundles():
    result = (BICUBIC.O(1, 1) + BICUBIC.O(-1, -1)).stability()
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


@pytest.mark.parametrize("ratio", [5, 8, 50, 10**30, sympy.sqrt(17)])
def test_stable_above_the_wall_in_either_order_of_rows(ratio):
    swapped = Monad(CalabiYau.generic([[3, 4], [1, 2]]), B=[d[::-1] for d in WALL.B], C=[(1, 2)])
    assert WALL.stability((1, ratio)).verdict == swapped.stability((ratio, 1)).verdict == "stable"
    assert swapped.stability((1, ratio)).verdict == "unstable"


@pytest.mark.parametrize("t", [(1, 1), (1, 1.3)])
@pytest.mark.parametrize(
    ("count", "C"), [(3, [(1, 1)] * 3), (2, [(1, 1), (2, 1)]), (3, [(1, 1), (2, 2)])], ids=str
)
def test_positive_monads_on_the_bicubic(count, C, t):
    W = Monad(BICUBIC, B=[(1, 0)] * 3 + [(0, 1)] * count, C=C)
    assert W.stability(t).verdict == W.dual(1, -2).stability(t).verdict == "stable"


@pytest.mark.parametrize("t", [None, (1, 0.7, 1.3, 1)])
def test_a_monad_on_the_tetraquadric(t):
    assert CYCLIC.stability(t).verdict == "stable"


@pytest.mark.parametrize("manifold", [BICUBIC, WALL.manifold], ids=repr)
def test_three_terms_agree_with_yaus_theorem(manifold):
    T = manifold.tangent_bundle
    W = Monad(manifold, A=T.A, B=T.B, C=T.C, g=T.g.tolist(), f=(2 * T.f).tolist())
    assert repr(W.stability((1, 2))).startswith("stable: Hoppe")


@pytest.mark.parametrize(
    ("W", "line", "t"),
    [
        (POSITIVE, (1, -1), (1, 1.3)),
        (POSITIVE, (-2, 1), (5, 1)),
        (POSITIVE, (1, -9), (1, 20)),
        (BICUBIC.tangent_bundle, (1, -2), (1, 4)),
        (CYCLIC, (1, 1, -1, -1), (1, 1, 1.1, 1.1)),
    ],
    ids=str,
)
def test_a_hidden_line_bundle_of_mixed_degree(W, line, t):
    hidden, steepest = hidden_sum(W, line), W.manifold.O(line).slope(t)
    assert len(hidden.summands) == 1
    assert hidden.slope(t) < hidden.stability(t).slopes[0] <= steepest
    assert hidden.stability(t).verdict == hidden.dual.stability(t).verdict == "unstable"


def test_a_hidden_line_bundle_on_and_around_its_wall():
    W = hidden_sum(POSITIVE, (1, -1))
    verdicts = [W.stability((1, 1 + step)).verdict for step in (-TINY, 0, TINY)]
    assert verdicts == ["unstable", "semistable", "unstable"]


def test_an_irrational_wall_is_not_decided_by_rounding():
    # O(-1, 2) has slope 0 at t2 / t1 = 1 + sqrt 3. The function does not use that W is an extension.
    W, wall = Bundle.extension(BICUBIC.O(-1, 2), BICUBIC.O(1, -2)), 1 + sympy.sqrt(3)
    verdicts = [stability(W, (1, wall + step)).verdict for step in (-TINY, 0, TINY)]
    assert verdicts == ["unstable", "undecided", "stable"]
    assert {stability(W, (k, k * wall)).verdict for k in range(2, 8)} == {"undecided"}


def test_a_middle_power_destabilises_only_with_a_larger_slope():
    # The sum of two bundles of rank 2, with slopes that are equal at t1 = t2.
    x, y = BICUBIC.ambient.factors
    mixing = sympy.Matrix(6, 6, lambda i, j: (i + 1) ** j)
    f = sympy.Matrix([[*x, 0, 0, 0], [0, 0, 0, *y]]) * mixing
    W = Monad(BICUBIC, B=[(0, 0)] * 6, C=[(1, 0), (0, 1)], f=f.tolist())
    assert "Hoppe's criterion fails" in repr(W.stability((1, 1)))
    assert W.stability((1, 1 + TINY)).verdict == "unstable"


def test_undecided_says_why():
    assert "too large" in POSITIVE.stability((1, 10**40)).reason
    split = CalabiYau.generic([[1, 1, 1], [2, 3, 0], [2, 0, 3]])  # h11 = 19
    W = Monad(split, B=[(0, 0, 0)] * 3, C=[(0, 1, 0)])
    assert "Pic X" in W.stability().reason


def test_the_cone_depends_on_the_equation():
    assert effective_bound(WALL.manifold).rays == [(-1, 4), (1, 0)]
    x, y = WALL.manifold.ambient.factors
    p, r = sum(u**4 for u in y), sum((i + 1) * u**4 for i, u in enumerate(y))
    special = CalabiYau(WALL.manifold.ambient, [x[0] ** 2 * p + x[1] ** 2 * r])
    assert special.O(-2, 4).cohomology(0) == 1
    assert effective_bound(special).rays == [(-1, 2), (1, 0)]


def test_the_cone_holds_every_effective_divisor():
    curves = effective_bound(TETRAQUADRIC).curves
    for degree in itertools.combinations_with_replacement(range(-2, 5), 4):
        if (curves @ degree).min() < 0:
            assert TETRAQUADRIC.O(degree).cohomology(0) == 0


@given(
    st.lists(st.tuples(*[st.integers(-1, 1)] * 4), min_size=1, max_size=3),
    st.tuples(*[st.integers(2, 4)] * 4),
    st.integers(0, 200),
)
def test_no_candidate_is_missed(tops, t, least):
    bound, weights = effective_bound(TETRAQUADRIC), Polarised(CYCLIC, t).weights
    grid, integers = np.indices((13,) * 4).reshape(4, -1).T - 6, np.array(weights, int)
    degrees = grid @ integers
    slab = grid[(least <= degrees) & (degrees < least + integers.min())]
    expected = {tuple(L) for top in tops for L in slab[((top - slab) @ bound.curves.T >= 0).all(axis=1)]}
    found = bound.lowest_lines(tops, weights, Fraction(least))
    assert {L for L in found if max(map(abs, L)) <= 6} == expected
