"""Generalised CICYs: their sections, overlaps, topology and cohomology, and what is refused."""

import pytest
import sympy
from generalised_examples import P, k3_equation, named, p, patches_of, section, x, y0, y1
from hypothesis import given
from hypothesis import strategies as st

import hymkit as hk
from hymkit.algebra import conormal, polynomials, residues
from hymkit.algebra.cohomology import resolution
from hymkit.algebra.generalised import basis_sections, section_space, vanishes_on
from hymkit.algebra.hodge import hodge_numbers
from hymkit.algebra.representatives import cohomology_basis
from hymkit.algebra.spectral import SpectralSequence
from hymkit.algebra.twisted_cohomology import TwistedSequence
from hymkit.algebra.variety import Variety
from hymkit.bridge.class_lowering import lower_residues


@pytest.mark.parametrize(
    ("name", "volume", "c2", "euler", "hodge", "counts"),
    [
        ("x11", 23, 86, -168, (2, 86), [11, 45, 125]),
        ("x21", 28, 76, -100, (2, 52), [11, 50, 145]),
        ("x22", 50, 104, -156, (3, 81), [17, 84]),
    ],
)
def test_the_three_examples(name, volume, c2, euler, hodge, counts):
    X = named(name)
    assert (X.intersection_numbers.sum(), X.c2.sum(), X.euler_number) == (volume, c2, euler)
    assert X.smoothness.proved == (name != "x22")
    assert hodge_numbers(X, assume_smooth=True) == hodge
    degrees = [(k + 1,) * len(X.c2) for k in range(len(counts))]
    assert [len(section_space(X, degree)) for degree in degrees] == counts
    assert [X.O(degree).cohomology() for degree in degrees] == [(count, 0, 0, 0) for count in counts]


@pytest.mark.parametrize(("name", "count"), [("x11", 105), ("x21", 30)])
def test_the_spaces_of_generalised_equations(name, count):
    X = named(name)
    assert len(section_space(Variety(X.ambient, X.sections[:-1]), X.degrees[-1])) == count


def test_one_section_of_x11_is_not_ambient():
    sections, _ = basis_sections(named("x11"), (1, 1))
    assert [s.is_polynomial for s in sections] == [True] * 10 + [False]


@pytest.mark.parametrize("name", ["k3", "poles in P2", "two stages", "x21"])
@given(data=st.data())
def test_overlap_identities(name, data):
    X = named(name)
    U, V = data.draw(patches_of(X)), data.draw(patches_of(X))
    A, source = conormal.transition(X, V, U), conormal.affine_terms(X, U)
    assert [polynomials.dot(row, source) for row in A] == conormal.affine_terms(X, V)
    assert all(len(row[a]) == 1 and not any(row[a + 1 :]) for a, row in enumerate(A))
    outside = [j for j in range(len(X.ambient.coordinates)) if j not in U]
    assert all(e[j] >= 0 and not any(X.ambient.degree_of(e)) for F in source for e in F for j in outside)


def test_the_overlap_in_sympy():
    X = hk.CalabiYau(P, [p, k3_equation()])
    U, V = (0, 2), (1, 2)
    A = X.conormal_transition(V, U)
    assert (A[0, 0], A[0, 1], A[1, 1]) == (y0**3 / y1**3, 0, y1 / y0) and A[1, 0] != 0
    assert (
        (A * sympy.Matrix(X.local_equations(U)) - sympy.Matrix(X.local_equations(V))).expand().is_zero_matrix
    )


@pytest.mark.parametrize(
    ("name", "hodge"), [("k3", (20,)), ("two stages", (3, 81)), ("disguised", (3, 75)), ("poles in P2", (1,))]
)
def test_unlisted_configurations(name, hodge):
    X = named(name)
    assert X.smoothness.proved and X.hodge_numbers == hodge
    assert hk.CalabiYau.from_terms(X.ambient, X.local_terms()) == X


@given(st.tuples(*[st.integers(-2, 2)] * 4))
def test_line_bundles_agree_with_the_same_manifold_as_a_hypersurface(degree):
    X, (a, b, *rest) = named("disguised"), degree
    cohomology = X.O(degree).cohomology()
    # Ranks may jump with the moduli, but not between the degrees that give one line bundle.
    assert cohomology == X.O(a + 3 * b, 0, *rest).cohomology() == X.O(degree).dual.cohomology()[::-1]
    if abs(b) < 2:
        assert cohomology == hk.CalabiYau.generic([[1, 2], [1, 2], [2, 3]]).O(a + 3 * b, *rest).cohomology()


@pytest.mark.parametrize("degree", [(2, -2), (-2, 2), (1, -3), (-1, 1), (0, -2)])
def test_forms_and_levels_give_the_same_dimensions_as_the_theorems(degree):
    L = named("x21").O(degree)
    unassisted = TwistedSequence(L.manifold, resolution(L))
    assert [unassisted.dimension(q) for q in range(-1, 5)] == [0, *L.cohomology(), 0]
    assert [len(cohomology_basis(L, q)) for q in (0, 1)] == list(L.cohomology()[:2])


def test_levels_agree_with_the_koszul_sequence_of_a_cicy():
    X = hk.CalabiYau.generic([[1, 1, 1], [4, 1, 4]])
    complex_ = resolution(hk.Monad(X, B=[(1, 0), (1, 0), (0, 1), (0, 1)], C=[(2, 2)]).end)
    sequences = TwistedSequence(X, complex_), SpectralSequence(X.ambient, X.terms, complex_)
    first, second = ([sequence.dimension(q) for q in range(4)] for sequence in sequences)
    assert first == second and first[1] > 0


@pytest.mark.parametrize("X", [hk.examples.fermat(5), hk.examples.two_cubics(0.5)], ids=["P4", "P5"])
def test_levels_and_forms_give_the_same_residues(X, monkeypatch):
    z = X.ambient.coordinates
    last = z[4] if len(z) == 6 else z[2]
    V = hk.Monad(X, B=[1, 1, 1, 0], C=[3], f=[[z[0] ** 2, z[1] ** 2, z[3] ** 2, last**3]])
    levelled = lower_residues(V)
    monkeypatch.setattr(residues.LevelledChase, "of", lambda chase, forms: chase)
    assert levelled.any() and lower_residues(V) == pytest.approx(levelled)


def test_any_representative_gives_the_same_manifold():
    first, second = k3_equation()
    X = hk.CalabiYau(P, [p, [first, second]])
    other = sympy.expand(first * y0**3 * (y0 + y1) + p * x[0] ** 2) / (y0**3 * (y0 + y1))
    assert X.degrees == ((3, 1), (-1, 3)) and X.generalised == (1,) and X.smoothness.proved
    assert X == hk.CalabiYau(P, [p, second]) == hk.CalabiYau(P, [p, other]) == hk.CalabiYau(P, X.equations)
    assert vanishes_on(X, polynomials.to_terms(sympy.expand(first * y0**4), P))
    assert not vanishes_on(X, polynomials.to_terms(x[0] ** 3 * y0**3, P))


def test_a_family():
    psi = sympy.Symbol("psi")
    family = hk.CalabiYau(P, [p, k3_equation(psi)])
    assert family.parameters == (psi,) and family.euler_number == 24 and not family.smoothness.proved
    assert family.subs({psi: 3}) == hk.CalabiYau(P, [p, k3_equation(3)])


def test_symmetries_must_keep_the_generalised_equation():
    def swaps(q):
        return [m.source for m in hk.CalabiYau(P, [p, q]).symmetries.maps if not m.conjugate]

    assert swaps(k3_equation()) == [(1, 0, 5, 4, 3, 2)]
    assert swaps(k3_equation()[0] + section(x[0] ** 2, 1)[0]) == []


@pytest.mark.parametrize(
    ("equations", "error", "message"),
    [
        ([p, x[0] ** 3 / y0], hk.InputError, "has a pole"),
        ([k3_equation(), p], hk.InputError, "come before it"),
        ([p, [k3_equation()[0], -k3_equation()[1]]], hk.InputError, "different sections"),
        ([p, [k3_equation()[0], x[0] ** 3]], hk.InputError, "one degree"),
        ([p, []], hk.InputError, "one degree"),
        ([p, p * x[0] ** 2 / y0**4], hk.InputError, "is zero on"),
        ([p, x[0] ** 4 * y0**2 / p], hk.InputError, "denominator"),
        ([p, (x[0] ** 3 + x[1]) / y0], hk.InputError, "homogeneous"),
        ([p, ["z2**3/z0"]], hk.InputError, "str"),
        ([p, k3_equation(-1)], hk.SingularError, "singular"),
    ],
)
def test_bad_representatives_are_named(equations, error, message):
    with pytest.raises(error, match=message):
        hk.CalabiYau(P, equations)


@pytest.mark.parametrize(
    ("configuration", "error", "message"),
    [
        ([[4, 3, 2], [1, 3, -1]], hk.InputError, "has none"),
        ([[2, 4, -1], [3, 1, 3]], hk.InputError, "empty"),
        ([[1, 3, -1], [1, 0, 2], [2, 0, 3]], hk.InputError, "connected"),
    ],
)
def test_bad_configurations_are_named(configuration, error, message):
    with pytest.raises(error, match=message):
        hk.CalabiYau.generic(configuration)


def test_ordinary_columns_are_imposed_first():
    assert hk.CalabiYau.generic([[1, -1, 3], [3, 3, 1]]) == named("k3")


@pytest.mark.parametrize(
    "call",
    [
        lambda X: X.tangent_bundle,
        lambda X: X.terms,
        lambda X: X.quotient([sympy.diag(1, -1, 1, -1, 1, -1, 1, -1)]),
        lambda X: hk.Bundle.extension(X.O(1, -3), X.O(0, 0)),
        lambda X: hk.Bundle.from_sections(X, [X.ambient.factors[1]], B=[(0, 1)] * 2),
    ],
)
def test_what_needs_polynomial_equations_is_refused(call):
    with pytest.raises(hk.HymkitError, match="generalised CICY"):
        call(named("x21"))


def test_hodge_numbers_wait_for_a_proof_of_smoothness():
    with pytest.raises(hk.UndeterminedError, match="assume_smooth"):
        _ = named("x22").hodge_numbers
