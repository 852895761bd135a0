from fractions import Fraction

import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st

from hymkit.algebra.catalogue import dwork, fermat, two_cubics
from hymkit.algebra.coefficients import to_complex
from hymkit.algebra.errors import InputError, NotABundleError, SizeError
from hymkit.algebra.manifold import CalabiYau
from hymkit.algebra.monad import Monad
from hymkit.algebra.polynomials import dot, transpose
from hymkit.algebra.products import Tensor, Wedge

X = fermat(5)
z = X.ambient.coordinates
V = Monad(X, B=[1, 1, 1, 1], C=[4], f=[[x**3 for x in z[:4]]])
WALL = CalabiYau.generic([[1, 2], [3, 4]])


def test_topology_of_the_papers_bundles():
    assert (V.rank, V.c1, V.c2.tolist(), V.c3, V.index, V.anomaly.tolist()) == (
        3,
        (0,),
        [30],
        -100,
        -50,
        [20],
    )
    first = Monad(X, A=[-1], B=[0] * 4, g=[[x] for x in z[:4]])
    assert (first.c1, first.slope(), first.slope(2), first(2).index) == (
        (1,),
        Fraction(5, 3),
        Fraction(20, 3),
        55,
    )
    second = Monad(dwork(4, 0.5), A=[-3], B=[-1] * 3)
    assert (second.c1, second.c2, second(3).index) == ((0,), 12, 28)
    assert V.dual(5).index == 275


@pytest.mark.parametrize(
    ("B", "C", "families"), [([1] * 6, [2] * 3, 15), ([2, 2, 1, 1, 1], [4, 3], 60), ([1] * 8, [3, 3, 2], 45)]
)
def test_index_of_positive_monads(B, C, families):
    W = Monad(X, B=B, C=C)
    assert (W.index, W.dual.index, W.end.index) == (-families, families, 0)
    assert W.wedge(2).index == (W.rank - 4) * W.index
    assert W.wedge(2).c2 == (W.rank - 2) * W.c2
    assert W.end.c2 == 2 * W.rank * W.c2


@pytest.mark.parametrize("n", [3, 4, 5, 6])
def test_the_index_of_an_ample_line_bundle_counts_polynomials(n):
    Y = fermat(n)
    assert Y.O(0).index == 1 + (-1) ** n
    for k in (1, 2, 7):
        assert Y.O(k).index == Y.ambient.monomial_count(k) - Y.ambient.monomial_count(k - n)


def test_the_tangent_bundle_is_a_valid_monad():
    Y = two_cubics(0.5)
    T = Y.tangent_bundle
    assert Monad(Y, A=T.A, B=T.B, C=T.C, g=T.g, f=T.f) == T
    assert (T.c3, 2 * T.index, T.anomaly.tolist()) == (-144, -144, [0])


@given(st.lists(st.tuples(st.integers(-3, 3), st.integers(-3, 3)), min_size=4, max_size=5))
def test_products_of_line_bundles_agree_with_the_general_formulae(degrees):
    L = Monad(WALL, B=degrees)
    assert L.wedge(2).k_class == Wedge(L, 2).k_class
    assert L.end.k_class == Tensor(L, L.dual).k_class
    assert L.index == sum(part.index for part, _ in L.summands) == -L.dual.index
    assert L(1, -2).slope((2, 3)) == L.slope((2, 3)) + WALL.O(1, -2).slope((2, 3))


def test_identities_between_constructions():
    assert V.dual.dual == V(0) == V(2)(-2) == V.wedge(1) == V.tensor(X.O(0))
    assert V(1).wedge(2) == V.dual(2)
    assert (V(1).wedge(3), V(1).wedge(0)) == (X.O(3), X.O(0))
    W = V + X.O(1)
    left, right = Wedge(W, 2)(1).dual, (V.wedge(2) + V(1))(1).dual
    assert (left.rank, left.c1, left.c2, left.c3) == (right.rank, right.c1, right.c2, right.c3)
    assert (V.end + V).cohomology() == (1, 174, 124, 1)
    assert (V + V.dual + X.O(2)).summands == ((V, (0, 1, 2, 3)), (V.dual, (4, 5, 6, 7)), (X.O(2), (8,)))


def test_a_block_of_rank_zero_is_no_summand():
    W = Monad(X, B=[0, 2], C=[0], f=[[1, 0]])
    assert W.summands == ((W, (0, 1)),)


def test_entries_are_used_as_written():
    entries = [z[0] ** 3 + 2 * z[1] ** 3, sympy.sqrt(7) * z[1] ** 3, 0.1j * z[2] ** 3, z[3] ** 3]
    W = Monad(X, B=[1] * 4, C=[4], f=[entries])
    assert list(W.f) == [*entries[:2], sympy.I * z[2] ** 3 / 10, entries[3]]
    W.f_terms[0][0].clear()
    assert len(W.f_terms[0][0]) == 2


def test_generic_maps_follow_the_seed():
    maps = [Monad(X, B=[1] * 4, C=[4], seed=seed).f for seed in (0, 0, 1)]
    assert maps[0] == maps[1] != maps[2]


@pytest.mark.parametrize(
    "given_map", [{}, {"g": [[x**2] for x in z] + [[0]]}, {"f": [[x**2 for x in z] + [0]]}]
)
def test_a_drawn_map_completes_a_complex(given_map):
    W = Monad(X, A=[-1], B=[1] * 6, C=[3], **given_map)
    assert dot(W.f_terms[0], transpose(W.g_terms, 1)[0]) == {}
    assert max(abs(to_complex(c)) for (entry,) in W.g_terms for c in entry.values()) < 10


def test_a_drawn_map_may_use_the_equations():
    T = X.tangent_bundle
    W = Monad(X, A=T.A, B=T.B, C=T.C, g=T.g)
    product = dot(W.f_terms[0], transpose(W.g_terms, 1)[0])
    assert product.keys() == X.terms[0].keys()
    assert len(set(product.values())) == 1


def test_parameters_of_maps_and_manifold():
    a, psi = sympy.symbols("a psi")
    family = Monad(dwork(5, psi), B=[1] * 4, C=[4], f=[[a * z[0] ** 3, *V.f[1:]]])
    assert family.parameters == family.end.parameters == (a, psi)
    assert family.subs({a: 1, "psi": 0}) == V
    assert family.end.subs({a: 1, psi: 0}) == V.end
    with pytest.raises(NotABundleError):
        family.subs({a: 0, psi: 0})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"B": [1] * 4, "C": [4], "f": [[z[0] ** 2, *V.f[1:]]]}, r"f\[0\]\[0\].*degree 3.*z0\*\*2"),
        ({"B": [1] * 4, "C": [4], "f": [V.f[:3]]}, "4 entries"),
        ({"B": [1] * 4, "C": [4], "f": V.f[:]}, "list of rows"),
        ({"B": [1] * 4, "C": [4], "f": [["z0**3"] * 4]}, "str"),
        ({"B": [1] * 4, "f": V.f}, "0 rows"),
        ({"A": [0], "B": [1] * 5, "C": [2], "g": [[x] for x in z], "f": [z]}, "f g = 0"),
        ({"B": [1], "C": [1]}, "positive"),
        ({}, "positive"),
        ({"B": [(1, 1)]}, "one integer"),
        ({"B": [1.0]}, "integer"),
        ({"B": [True]}, "integer"),
        ({"B": 1}, "list"),
        ({"B": [1], "seed": -1}, "seed"),
    ],
)
def test_bad_monads_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        Monad(X, **arguments)


def test_bad_operations_are_refused():
    for operation in (lambda: V + WALL.O(0, 0), lambda: V + 1, lambda: V(1, 2), lambda: V.wedge(4)):
        with pytest.raises(InputError):
            operation()
    with pytest.raises(SizeError, match="terms"):
        Monad(X, B=[0] * 4, C=[1000])


def test_printing():
    assert (repr(V), repr(V.dual), repr(WALL.O(1, -1))) == (
        "ker(O(1)^4 -> O(4))",
        "coker(O(-4) -> O(-1)^4)",
        "O(1, -1)",
    )
    assert r"\mathcal{O}(1)^{\oplus 4} \to \mathcal{O}(4)\right)\right] \otimes" in V.end._repr_latex_()
