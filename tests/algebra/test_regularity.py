import cmath

import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st

from hymkit.algebra import polynomials
from hymkit.algebra.ambient import Ambient
from hymkit.algebra.catalogue import dwork, fermat, tetraquadric, two_cubics
from hymkit.algebra.errors import NotABundleError, SingularError
from hymkit.algebra.manifold import CalabiYau
from hymkit.algebra.monad import Monad

CONFIGURATIONS = [[[3, 4]], [[4, 5]], [[4, 2, 3]], [[1, 2], [2, 3]], [[1, 2]] * 3, [[1, 1, 1], [3, 1, 3]]]
FIFTH_ROOT = sympy.exp(2 * sympy.pi * sympy.I / 5)


@pytest.mark.parametrize(
    ("family", "singular", "smooth"),
    [
        (lambda psi: dwork(5, psi), [1, 1.0, FIFTH_ROOT], [0, 0.5, -1, 1j, sympy.sqrt(2)]),
        (lambda psi: dwork(4, psi), [1, -1, 1j], [0.5, sympy.cbrt(2)]),
        (tetraquadric, [0, 6, 8, 12, 24], [1, 2, 4]),
        (two_cubics, [1], [0.5]),
    ],
)
def test_reference_families(family, singular, smooth):
    for psi in singular:
        with pytest.raises(SingularError):
            family(psi)
    assert all(family(psi).smoothness.proved for psi in smooth)


def test_a_family_is_checked_when_it_gets_values():
    with pytest.raises(SingularError):
        dwork(5, sympy.Symbol("psi")).subs({"psi": 1})


@pytest.mark.parametrize("psi", [cmath.exp(2j * cmath.pi / 5), 1 - 1e-16, sympy.cos(1)])
def test_rounded_and_transcendental_values_are_left_to_the_search(psi):
    assert not dwork(5, psi).smoothness.proved


def test_a_large_dense_manifold_is_left_to_the_search():
    sextic = CalabiYau.generic([[5, 6]])
    assert "Bertini" in sextic.smoothness.reason
    assert not CalabiYau.from_terms(sextic.ambient, sextic.terms).smoothness.proved
    assert fermat(6).smoothness.proved


@pytest.mark.parametrize("configuration", CONFIGURATIONS)
def test_one_planted_node_is_found(configuration):
    X = CalabiYau.generic(configuration)
    assert CalabiYau.from_terms(X.ambient, X.terms).smoothness.proved

    # All equations pass through the point with only first coordinates, the last one to second order.
    def order(exponent):
        return sum(exponent) - sum(exponent[part.start] for part in X.ambient.slices)

    least = [1] * (len(X.terms) - 1) + [2]
    terms = [{e: c for e, c in p.items() if order(e) >= k} for p, k in zip(X.terms, least, strict=True)]
    with pytest.raises(SingularError):
        CalabiYau.from_terms(X.ambient, terms)


@given(st.lists(st.sampled_from([0, 1, 1, -1]), min_size=10, max_size=10).filter(any))
def test_plane_cubics_against_groebner_bases(coefficients):
    P = Ambient([2])
    terms = {e: sympy.Integer(c) for e, c in zip(P.monomials(3), coefficients, strict=True) if c}
    gradient = [polynomials.to_expr(terms, P).diff(x) for x in P.coordinates]
    if sympy.groebner(gradient, *P.coordinates).is_zero_dimensional:
        assert CalabiYau.from_terms(P, [terms]).smoothness.proved
    else:
        with pytest.raises(SingularError):
            CalabiYau.from_terms(P, [terms])


def test_repeated_equations_are_singular():
    P = Ambient([5])
    with pytest.raises(SingularError):
        CalabiYau(P, [sum(x**3 for x in P.coordinates)] * 2)


def test_maps_that_drop_rank_are_refused():
    X = fermat(5)
    z = X.ambient.coordinates
    with pytest.raises(NotABundleError, match="c3"):
        Monad(X, B=[1, 1, 1], C=[3])
    for entries in ([z[0], z[1], z[2], z[3] + z[4]], [z[0], z[1], z[2], 0], [0, 0, 0, 0]):
        with pytest.raises(NotABundleError, match="Expected f"):
            Monad(X, B=[0] * 4, C=[1], f=[entries])
        with pytest.raises(NotABundleError, match="Expected g"):
            Monad(X, A=[-1], B=[0] * 4, g=[[entry] for entry in entries])
    # This one vanishes at a point of the ambient space, but not on X.
    assert Monad(X, B=[0] * 4, C=[1], f=[[z[0], z[1], z[2], z[3] - z[4]]]).constant_rank.proved


def test_two_rows_that_are_dependent_at_one_point():
    X = fermat(5)
    z = X.ambient.coordinates
    f = sympy.Matrix(Monad(X, B=[1] * 5, C=[2, 2]).f)
    assert Monad(X, B=[1] * 5, C=[2, 2], f=f).constant_rank.proved
    at_point = f.subs(dict(zip(z, (1, -1, 0, 0, 0), strict=True)))
    f[1, :] += z[0] * (2 * at_point[0, :] - at_point[1, :])
    with pytest.raises(NotABundleError):
        Monad(X, B=[1] * 5, C=[2, 2], f=f)


def test_the_count_of_dimensions_respects_forced_zeros():
    X = CalabiYau.generic([[1, 2], [3, 4]])
    assert Monad(X, B=[(0, 0), (0, 0)], C=[(1, 0)]).constant_rank.proved
    with pytest.raises(NotABundleError):
        Monad(fermat(5), B=[1, 1, 1, 5, 5], C=[4])
