"""Quotients and equivariant bundles, against published Hodge numbers and the Lefschetz theorem."""

import itertools
import math
from functools import cache

import numpy as np
import pytest
import sympy
from sympy import I, Matrix, diag, eye, kronecker_product

import hymkit as hk
from hymkit.algebra.finite_group import in_floats
from hymkit.algebra.substitution import Substitution
from hymkit.examples import dwork, fermat, tetraquadric, two_cubics

FLIP, SWAP = diag(1, -1), Matrix([[0, 1], [1, 0]])
KLEIN = [diag(*[FLIP] * 4), diag(*[SWAP] * 4)]
HIGGS, SINGLE, DOUBLE = (0, 2, -2, 0), (1, 1, 0, -2), (-1, -3, 2, 2)


def turn(n):
    return sympy.exp(2 * sympy.pi * I / n)


def clock(n):
    return diag(*(turn(n) ** k for k in range(n)))


def shift(n):
    return Matrix(n, n, lambda i, j: int(j == (i + 1) % n))


@cache
def quintic():
    return dwork(5, 0.5).quotient([clock(5), shift(5)])


@cache
def klein():
    return tetraquadric(2).quotient(KLEIN)


@cache
def cubic():
    return dwork(3, 2).quotient([clock(3), shift(3)])


def invariant_tetraquadric(generators):
    """The average of a fixed, irregular polynomial over the group of monomial matrices."""
    ambient, elements = hk.Ambient([1] * 4), [eye(8).as_immutable()]
    for element in elements:
        elements += {(g * element).as_immutable() for g in generators} - set(elements)
    random = np.random.default_rng(1)
    terms = {e: sympy.Integer(random.integers(1, 50)) for e in ambient.monomials((2,) * 4)}
    images = [Substitution(ambient, element.tolist())(terms) for element in elements]
    return hk.CalabiYau.from_terms(ambient, [hk.algebra.polynomials.add(*images)])


@cache
def cyclic():
    """Z4, which exchanges the factors in pairs."""
    generator = diag(*[Matrix([[0, 0, 1, 0], [0, 0, 0, -1], [1, 0, 0, 0], [0, 1, 0, 0]])] * 2)
    return invariant_tetraquadric([generator]).quotient([generator])


def assert_regular(E):
    """Lefschetz: without fixed points, the alternating sum of the cohomology is regular."""
    tables = [E.multiplicities(q) for q in range(E.quotient.manifold.dimension + 1)]
    for character in E.quotient.characters:
        assert sum((-1) ** q * table[character] for q, table in enumerate(tables)) == E.index
    assert E.index * E.quotient.order == E.bundle.index
    assert tuple(sum(table.values()) for table in tables) == E.bundle.cohomology()


def test_the_quintic_divided_by_z5_z5():
    Q = quintic()
    assert (Q.order, len(Q.characters), Q.euler_number, Q.hodge_numbers) == (25, 25, -8, (1, 5))
    assert Q.freeness.proved
    assert [Q.obstruction(k) for k in (0, 1, 2, 5, -10, 10**11 + 1)] == [1, 5, 5, 1, 1, 5]
    assert (Q.degrees.tolist(), Q.intersection_numbers.tolist(), Q.c2.tolist()) == ([[5]], [[[25]]], [10])
    assert Q.tangent_bundle.cohomology() == (0, 5, 1, 0) and Q.tangent_bundle.determinant == (1, 1)
    assert_regular(Q.tangent_bundle)
    assert set(Q.O(5).multiplicities(0).values()) == {5}


def test_the_dwork_class_descends():
    T = quintic().tangent_bundle
    product = hk.algebra.classes.cohomology_class(
        T.bundle, math.prod(T.quotient.manifold.ambient.coordinates)
    )
    assert len(T.classes()) == 5 and len(T.classes([turn(5), 1])) == 4
    assert Matrix([c.coordinates for c in (*T.classes(), product)]).rank() == 5


def test_a_projective_action_is_an_obstruction_that_several_copies_cancel():
    with pytest.raises(hk.InputError, match="obstruction has order 3"):
        cubic().O(1)
    V = hk.Monad(cubic().manifold, B=[1] * 3)
    assert_regular(cubic().bundle(V, [clock(3), shift(3)]))
    with pytest.raises(hk.InputError, match="they break"):
        cubic().bundle(V, [clock(3), shift(3).T])


def test_the_tetraquadric_divided_by_z2_z2():
    Q = klein()
    assert (Q.euler_number, Q.hodge_numbers) == (-32, (4, 20))
    assert abs(round(np.linalg.det(Q.degrees))) == 2 and not (Q.degrees.sum(1) % 2).any()
    for degree in HIGGS, SINGLE, DOUBLE:
        assert_regular(Q.O(degree))
    assert Q.O(HIGGS).multiplicities() == {(1, 1): 0, (1, -1): 1, (-1, 1): 1, (-1, -1): 1}
    assert Q.O(HIGGS).classes([1, -1]) == (Q.O(HIGGS).bundle.h1_basis()[1],)


def test_a_group_that_permutes_factors():
    Q = cyclic()
    assert (Q.order, Q.hodge_numbers) == (4, (2, 18))
    assert_regular(Q.O(1, 1, -2, -2))
    with pytest.raises(hk.InputError, match="preserve"):
        Q.O(2, 0, -2, 1)
    with pytest.raises(hk.InputError, match="Only a sum"):
        Q.obstruction(1, 0, 0, 0)
    T = Q.tangent_bundle.dual
    with pytest.raises(hk.InputError, match="descends to the quotient"):
        T.bundle.compile().yukawas(classes=T.classes(), kahler=[1, 2, 1, 1])
    T.classes().require_invariant([1, 1, 2, 2])
    pair = hk.Monad(Q.manifold, B=[(-1, -3, 2, 2), (-3, -1, 2, 2)])
    E = Q.bundle(pair, [SWAP])
    assert_regular(E)
    assert E.classes().is_block and not Q.bundle(pair, [Matrix([[0, 2], [0.5, 0]])]).classes().is_block


def test_a_group_that_is_not_abelian():
    """The quaternion group on the tetraquadric has the Hodge numbers (1, 9)."""
    pairs, halves = kronecker_product(eye(2), SWAP), kronecker_product(SWAP, eye(2))
    first = diag(eye(2), FLIP, eye(2), FLIP) * kronecker_product(pairs, eye(2))
    second = diag(eye(2), FLIP, FLIP, eye(2)) * kronecker_product(halves, eye(2))
    Q = invariant_tetraquadric([first, second]).quotient([first, second])
    assert (Q.order, len(Q.characters), Q.hodge_numbers) == (8, 4, (1, 9))
    doublet = Q.bundle(hk.Monad(Q.manifold, B=[0, 0]), [diag(I, -I), Matrix([[0, 1], [-1, 0]])])
    L = Q.O(Q.degrees[0])
    assert L.tensor(doublet).cohomology() == (2 * L.index, 0, 0, 0)


@cache
def skewed():
    """The Klein quotient in coordinates in which no generator is monomial or unitary."""
    change = diag(Matrix([[1, 1], [0, 1]]), Matrix([[2, 1], [1, 1]]), eye(2), Matrix([[1, 0], [3, 1]]))
    X = tetraquadric(2)
    moved = hk.CalabiYau.from_terms(X.ambient, [Substitution(X.ambient, change.tolist())(X.terms[0])])
    return moved.quotient([change.inv() * g * change for g in KLEIN])


def test_other_coordinates_give_the_same_spectrum():
    assert skewed().hodge_numbers == (4, 20)
    for degree in HIGGS, DOUBLE:
        assert skewed().O(degree).multiplicities() == klein().O(degree).multiplicities()


def test_the_scale_of_a_generator_does_not_matter():
    Q = tetraquadric(2).quotient(
        [KLEIN[0] * diag(3, 3, I, I, 1, 1, 1, 1), KLEIN[1] * sympy.sqrt(2), KLEIN[0]]
    )
    assert Q.order == 4
    assert_regular(Q.O(SINGLE))


@pytest.mark.parametrize("example", [klein, skewed])
def test_only_characters_whose_product_is_trivial_couple(example):
    Q = example()
    lines = [Q.O(degree) for degree in (HIGGS, SINGLE, DOUBLE)]
    V = (lines[0] + lines[1] + lines[2]).bundle
    labelled = [(c, w) for L in lines for w in Q.characters for c in L.classes(w)]
    residues = V.holomorphic_yukawas([c for c, _ in labelled])
    products = {
        tuple(np.prod([labelled[k][1] for k in triple], 0))
        for triple in itertools.combinations(range(15), 3)
        if residues[triple]
    }
    assert products == {(1, 1)}


@cache
def kernel():
    X = fermat(5)
    z = X.ambient.coordinates
    return X.quotient([shift(5) * clock(5)]).bundle(hk.Monad(X, B=[1] * 5, C=[5], f=[[x**4 for x in z]]))


def test_a_monad_finds_its_structure():
    E = kernel()
    assert_regular(E)
    assert E.determinant == (1,) and E.dual.dual.matrices == E.matrices
    (action,) = map(in_floats, E.pull_backs())
    wilson = E.quotient.characters[2]
    for c in E.classes(wilson):
        vector = in_floats(Matrix(c.coordinates))
        np.testing.assert_allclose(action @ vector, complex(wilson[0]) * vector, atol=1e-12)


def test_products_obey_serre_duality_and_lefschetz():
    X = dwork(3, 2)
    x, y, z = X.ambient.coordinates
    Q = X.quotient([clock(3)])
    E = Q.bundle(
        hk.Monad(X, B=[0] * 3 + [1] * 2, C=[2], f=[[x**2, y**2, z**2, x, y]]),
        [diag(1, turn(3) ** 2, turn(3), 1, turn(3)).inv()],
    )
    for F in E, E.wedge(2), E.wedge(3), E.wedge(4), E.end, Q.O(1).tensor(E):
        assert_regular(F)
        for w in Q.characters:
            assert F.cohomology(w) == F.dual.cohomology([1 / w[0]])[::-1]
    assert E.wedge(3).multiplicities(0) == E.dual.tensor(E.wedge(4)).multiplicities(0)


def test_equations_that_the_group_exchanges():
    assert two_cubics(0.5).quotient([diag(shift(3), shift(3))]).hodge_numbers == (1, 25)
    P = hk.Ambient([3])
    a, b, c, d = P.coordinates
    curve = hk.CalabiYau(P, [a**2 + c**2 + 3 * b * d, b**2 + d**2 + 3 * a * c])
    Q = curve.quotient([shift(4), clock(4)])
    assert (Q.order, Q.hodge_numbers, Q.degrees.tolist()) == (16, (1,), [[4]])
    assert Q.tangent_bundle.cohomology() == (1, 1)


def test_a_family_is_checked_again_at_its_values():
    psi = sympy.Symbol("psi")
    family = tetraquadric(psi).quotient(KLEIN)
    assert not family.freeness.proved and family.subs({psi: 4}).freeness.proved
    assert len(family.O(DOUBLE).classes()) == 2


@pytest.mark.parametrize(
    ("manifold", "generators", "error", "message"),
    [
        (fermat(5), [diag(turn(5), 1 / turn(5), 1, 1, 1)], hk.InputError, "free action"),
        (fermat(5), [diag(SWAP, SWAP, 1)], hk.InputError, "free action"),
        (fermat(4), [diag(1, 1, -1, -1)], hk.InputError, "free action"),
        (fermat(5), [diag(turn(5), 1, 1, 1, 1)], hk.InputError, "preserve Omega"),
        (fermat(5), [diag(-1, 1, 1, 1, 1)], hk.InputError, "preserve the manifold"),
        (fermat(5), [np.diag(np.exp(2j * np.pi * np.arange(5) / 5))], hk.InputError, "exactly"),
        (fermat(3), [diag(1, 1, (3 + 4 * I) / 5)], hk.SizeError, "infinitely many"),
        (fermat(3), [diag(1, 1, 0)], hk.InputError, "invertible"),
        (fermat(3), [eye(2)], hk.InputError, "3 x 3"),
        (fermat(3), shift(3), hk.InputError, "matrix"),
        (fermat(3), [], hk.InputError, "at least one"),
        (tetraquadric(2), [shift(8)], hk.InputError, "factors to factors"),
        (tetraquadric(2), [kronecker_product(diag(SWAP, 1, 1), eye(2))], hk.InputError, "preserve Omega"),
    ],
)
def test_a_bad_group_is_refused(manifold, generators, error, message):
    with pytest.raises(error, match=message):
        manifold.quotient(generators)


def test_bad_bundles_and_wilson_lines_are_refused():
    Q = klein()
    with pytest.raises(hk.InputError, match="character"):
        Q.O(HIGGS).classes([I, 1])
    with pytest.raises(hk.InputError, match="one matrix for each"):
        Q.bundle(Q.manifold.O(HIGGS), [[[1]]])
    with pytest.raises(hk.InputError, match="Expected a bundle on"):
        Q.bundle(fermat(5).O(1))
    with pytest.raises(hk.InputError, match="on the quotient"):
        Q.O(HIGGS) + Q.manifold.O(HIGGS)
    with pytest.raises(hk.InputError, match="preserve"):
        cubic().bundle(hk.Monad(cubic().manifold, B=[0] * 3, C=[2]))
