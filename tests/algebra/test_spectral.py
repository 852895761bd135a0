"""The spectral sequence with nothing assumed, so that every theorem is a check on computed ranks."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hymkit.algebra import transfer
from hymkit.algebra.complexes import Arrow, Complex, Summand, line_bundle, monad_complex, subsets
from hymkit.algebra.errors import NotABundleError, SizeError
from hymkit.algebra.first_page import first_page
from hymkit.algebra.manifold import CalabiYau
from hymkit.algebra.monad import Monad
from hymkit.algebra.spectral import SpectralSequence

CURVES = [
    CalabiYau.generic(configuration)
    for configuration in (
        [[1, 1, 1], [1, 1, 1], [1, 1, 1]],
        [[2, 1, 1, 1], [2, 1, 1, 1]],
        [[1, 1, 1, 0, 0], [2, 1, 0, 1, 1], [1, 0, 1, 1, 0], [1, 0, 1, 0, 1]],
        [[1, 1, 1, 0], [3, 1, 1, 2]],
    )
]
THREEFOLDS = [
    CalabiYau.generic(configuration)
    for configuration in (
        [[1, 2], [3, 4]],
        [[1, 1, 1], [4, 1, 4]],
        [[1, 1, 1], [2, 3, 0], [2, 0, 3]],
        [[2, 1, 1, 1], [2, 1, 1, 1], [2, 1, 1, 1]],
        [[1, 1, 1, 0], [1, 0, 1, 1], [2, 1, 1, 1], [2, 2, 0, 1]],
    )
]


def from_ranks(manifold, complex_):
    """h^0, ..., h^n from all the ranks. Any wrong sign or missing differential shows outside that range."""
    sequence = SpectralSequence(manifold.ambient, manifold.terms, complex_)
    n = manifold.dimension
    assert not any(sequence.dimension(q) for q in range(-12, 16) if not 0 <= q <= n)
    return tuple(sequence.dimension(q) for q in range(n + 1))


@st.composite
def twists(draw, manifolds, bound):
    manifold = draw(st.sampled_from(manifolds))
    return manifold, draw(st.tuples(*[st.integers(-bound, bound)] * len(manifold.ambient.dimensions)))


@settings(max_examples=150)
@given(twists(CURVES, 4))
def test_riemann_roch_on_elliptic_curves(case):
    curve, degree = case
    d = int(curve.intersection_numbers @ degree)
    h0, h1 = from_ranks(curve, line_bundle(degree))
    assert (h0, h1) == (max(d, 0), max(-d, 0)) if d else h0 == h1 <= 1


@settings(max_examples=100)
@given(twists(THREEFOLDS, 3))
def test_line_bundles_obey_serre_duality_the_index_and_the_vanishing_theorems(case):
    X, degree = case
    h = from_ranks(X, line_bundle(degree))
    assert from_ranks(X, line_bundle(degree).dual) == h[::-1]
    assert h[0] - h[1] + h[2] - h[3] == X.O(degree).index
    assert X.O(degree).cohomology() == h


@settings(max_examples=25)
@given(twists(THREEFOLDS[:3], 2))
def test_twisted_tangent_bundles_obey_the_same_laws(case):
    X, degree = case
    V = X.tangent_bundle(degree)
    h = from_ranks(X, monad_complex(V))
    assert from_ranks(X, monad_complex(V.dual)) == h[::-1]
    assert h[0] - h[1] + h[2] - h[3] == V.index
    assert V.cohomology() == h


@settings(max_examples=25)
@given(twists(CURVES, 2))
def test_the_tangent_bundle_of_an_elliptic_curve_is_trivial(case):
    curve, degree = case
    twisted = monad_complex(curve.tangent_bundle).twist(degree)
    assert from_ranks(curve, twisted) == from_ranks(curve, line_bundle(degree))


@pytest.mark.parametrize("k", range(-2, 3))
def test_products_of_the_tangent_complex_of_a_k3_surface(k):
    X = CalabiYau.generic([[3, 4]])
    tangent = monad_complex(X.tangent_bundle)
    assert from_ranks(X, tangent.wedge(2).twist([k])) == X.O(k).cohomology()
    assert from_ranks(X, tangent.wedge(3).twist([k])) == (0, 0, 0)
    assert from_ranks(X, tangent.tensor(tangent).twist([k])) == X.tangent_bundle.end(k).cohomology()


@settings(max_examples=40)
@given(twists(THREEFOLDS, 3), st.randoms(use_true_random=False))
def test_the_order_of_rows_and_equations_does_not_matter(case, random):
    X, degree = case
    rows = random.sample(range(len(degree)), len(degree))
    columns = [0, *random.sample(range(1, len(X.degrees) + 1), len(X.degrees))]
    Y = CalabiYau.generic([[X.configuration[i][j] for j in columns] for i in rows])
    assert from_ranks(Y, line_bundle([degree[i] for i in rows])) == from_ranks(X, line_bundle(degree))


def test_a_differential_on_the_fifth_page():
    # The Koszul complex of the coordinates of P4 is exact, and only its two ends have cohomology.
    X = THREEFOLDS[1]
    words = subsets(5)
    arrows = {
        Arrow(words.index(S[:slot] + S[slot + 1 :]), words.index(S)): {
            tuple(int(i == j + 2) for i in range(7)): (-1) ** slot
        }
        for S in words
        for slot, j in enumerate(S)
    }
    exact = Complex(tuple(Summand(-len(S), (0, -len(S))) for S in words), arrows)
    cells = first_page(X.ambient.dimensions, [], exact.summands)
    assert [(cell.position, cell.total_degree, cell.size) for cell in cells] == [(0, 0, 1), (-5, -1, 1)]
    assert SpectralSequence(X.ambient, [], exact).dimension(0) == 0
    assert from_ranks(X, exact.twist((-2, 1))) == (0, 0, 0, 0)


def test_a_contradiction_with_the_assumed_vanishing_is_reported():
    X = THREEFOLDS[0]
    with pytest.raises(NotABundleError, match="vanishing theorems"):
        SpectralSequence(X.ambient, X.terms, line_bundle((2, 4)), support=range(1, 2))


def test_a_step_with_too_many_terms_is_refused(monkeypatch):
    monkeypatch.setattr(transfer, "MAX_PRODUCT_TERMS", 100)
    with pytest.raises(SizeError, match="products of terms"):
        from_ranks(THREEFOLDS[0], monad_complex(Monad(THREEFOLDS[0], B=[(3, 5)])))
