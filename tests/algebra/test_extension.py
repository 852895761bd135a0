"""Extensions, against known bundles and the long exact sequence."""

import functools
import itertools

import numpy as np
import pytest
import sympy
from chart_checks import assert_charts_agree
from fits import LONG

from hymkit.algebra import polynomials
from hymkit.algebra.ambient import Ambient
from hymkit.algebra.bundle import Bundle
from hymkit.algebra.cohomology import resolution
from hymkit.algebra.errors import InputError, UndeterminedError
from hymkit.algebra.extension import Extension
from hymkit.algebra.manifold import CalabiYau
from hymkit.algebra.monad import Monad

CONFIGURATIONS = {
    "cubic": [[2, 3]],
    "quartic": [[3, 4]],
    "quintic": [[4, 5]],
    "P1 x P3": [[1, 2], [3, 4]],
    "bicubic": [[2, 3], [2, 3]],
    "K3": [[1, 2], [1, 2], [1, 2]],
    "two quadrics": [[3, 2, 2]],
}


@functools.cache
def manifold(name):
    return CalabiYau.generic(CONFIGURATIONS[name])


def assert_is_a_complex(V):
    total = resolution(V).total(V.manifold)
    for leaving in total.outgoing:
        paths = {}
        for first, p in leaving:
            for second, q in total.outgoing[first.target]:
                paths.setdefault(second.target, []).append(polynomials.multiply(p, q))
        assert not any(polynomials.add(*parts) for parts in paths.values())


# A manifold, a line bundle with H^1 != 0, and whether a generic class in it gives a monad.
LINES = [
    ("P1 x P3", (-3, 1), True),
    ("bicubic", (-1, 3), False),
    ("K3", (-1, -1, 2), False),
    ("K3", (-2, 0, 2), False),
    ("cubic", (-1,), False),
    ("two quadrics", (0,), False),
]


@pytest.mark.parametrize(("name", "degree", "is_monad"), LINES)
def test_the_connecting_map_of_a_line_extension(name, degree, is_monad):
    """In 0 -> L -> V -> O -> 0 the section 1 goes to the class, so it does not lift."""
    X = manifold(name)
    L, trivial = X.O(degree), X.O([0] * len(degree))
    V = Bundle.extension(L, trivial, seed=1)
    expected = np.add(L.cohomology(), trivial.cohomology())
    expected[:2] -= 1
    assert isinstance(V, Monad if is_monad else Extension)
    assert V.cohomology() == tuple(expected)
    assert V.dual.cohomology() == V.cohomology()[::-1]
    assert (V.rank, V.c1, V.index) == (2, degree, (L + trivial).index)
    assert_is_a_complex(V)


@pytest.mark.parametrize(("name", "degree"), [case[:2] for case in LINES if not case[2]])
def test_charts_glue_and_give_one_determinant(name, degree):
    X = manifold(name)
    V = Bundle.extension(X.O(degree), Monad(X, B=[[0] * len(degree)] * 2))
    for W in (V, V.dual, V(*[1] * len(degree))):
        assert_charts_agree(W)
    assert V(*[1] * len(degree)).c1 == tuple(k + 3 for k in degree)


def test_line_bundles_that_the_class_misses_split_off():
    X = manifold("K3")
    V = Bundle.extension(X.O(-1, -1, 2) + X.O(1, 1, 1), X.O(0, 0, 0))
    assert [(part.rank, part.c1) for part, _ in V.summands] == [(2, (-1, -1, 2)), (1, (1, 1, 1))]


@pytest.mark.parametrize(("name", "degree"), [("P1 x P3", (-2, 1)), ("bicubic", (-1, 3)), ("K3", (-2, 0, 2))])
def test_the_classes_that_are_given_are_the_ones_used(name, degree):
    """For 0 -> L -> V -> O^3 -> 0, h^0(V) is 3 less the rank of the three classes."""
    X = manifold(name)
    L, trivial = X.O(degree), Monad(X, B=[[0] * len(degree)] * 3)
    basis = L.tensor(trivial.dual).h1_basis()
    size = len(basis) // 3

    def sections(*columns):
        pairs = ((j * size + k % size, x) for j, column in enumerate(columns) for k, x in column.items())
        return Bundle.extension(L, trivial, sum(x * basis[k] for k, x in pairs)).cohomology(0)

    assert L.cohomology(0) == 0
    assert sections({0: 1}, {1: 1}, {-1: 1}) == 0
    assert sections({0: 1}, {-1: sympy.I}, {0: 2, -1: 3}) == 1
    assert sections({0: 1, -1: 2}, {}, {0: 2, -1: 4}) == 2


def test_a_laurent_class_gives_the_monad_with_its_denominators():
    X = manifold("P1 x P3")
    x0, x1, y0, *_ = X.ambient.coordinates
    (class_,) = (c for c in X.O(-2, 1).h1_basis() if "z2" in repr(c))
    V = Bundle.extension(X.O(-2, 1), X.O(0, 0), class_)
    assert (V.A, sorted(V.B), V.C) == ((), [(-1, 1), (-1, 1), (0, 0)], ((0, 1),))
    assert {entry**2 for entry in V.f} == {x0**2, x1**2, y0**2}


def test_the_euler_sequence():
    X = manifold("quintic")
    tangent = Monad(X, A=[0], B=[1] * 5, g=[[x] for x in X.ambient.coordinates])
    assert Bundle.extension(X.O(0), tangent) == Monad(X, B=[1] * 5)
    assert Bundle.extension(tangent.dual, X.O(0), 1) == Monad(X, B=[-1] * 5)


def test_the_tangent_bundle_extended_by_the_trivial_one():
    """The Atiyah class gives the kernel of the Jacobian."""
    P = Ambient([4])
    X = CalabiYau(P, [sum(x**5 for x in P.coordinates)])
    V = Bundle.extension(X.O(0), X.tangent_bundle)
    assert (V.A, V.B, V.C) == ((), ((1,),) * 5, ((5,),))
    assert V.cohomology() == (1, 101, 0, 0)


def test_a_polynomial_class_becomes_a_column_of_f():
    P = Ambient([4])
    z = P.coordinates
    X = CalabiYau(P, [sum(x**5 for x in z)])
    sub = Monad(X, B=[1] * 4, C=[4], f=[[x**3 for x in z[:4]]])
    V = Bundle.extension(sub, X.O(0), z[4] ** 4)
    assert Monad(X, B=[1] * 4 + [0], C=[4], f=[[*sub.f, z[4] ** 4]]) == V
    assert V.cohomology() == (0, 49, 0, 1)
    assert Bundle.extension(sub, X.O(0), z[0] ** 4) == sub + X.O(0)


def test_classes_on_two_different_lines_still_give_a_monad():
    X = manifold("K3")
    sub, quotient = X.O(0, 0, 0), X.O(2, 0, -1) + X.O(0, 2, -1)
    classes = [c for c in sub.tensor(quotient.dual).h1_basis() if "e0" not in repr(c)]
    V = Bundle.extension(sub, quotient, sum(classes))
    assert isinstance(V, Monad) and V.rank == 3
    assert V.dual.cohomology(0) == (sub + quotient).dual.cohomology(0) - 1
    assert_is_a_complex(V)


@pytest.mark.parametrize("is_dual", [False, True])
def test_a_monad_with_a_class_from_higher_ambient_cohomology(is_dual):
    X = manifold("quartic")
    monad = Monad(X, A=[-1], B=[0] * 4, g=[[x] for x in X.ambient.coordinates])(1)
    V = Bundle.extension(X.O(0), monad.dual).dual if is_dual else Bundle.extension(monad, X.O(0))
    h0, h1, h2 = monad.cohomology()
    assert isinstance(V, Extension) and V.cohomology() == (h0, h1 - 1, h2 + 1)
    assert_is_a_complex(V)
    with pytest.raises(UndeterminedError, match="no local frames"):
        V.charts()


def test_two_monads_join_by_polynomial_maps():
    X = manifold("quintic")
    z = X.ambient.coordinates
    kernel = Monad(X, B=[0] * 5, C=[1], f=[z])
    V = Bundle.extension(kernel, kernel.dual)
    assert isinstance(V, Monad) and (V.rank, V.c1, len(V.summands)) == (8, (0,), 1)
    assert_is_a_complex(V)
    # The identity of the quotient goes to the class, so one of the endomorphisms does not lift.
    assert V.tensor(kernel).cohomology(0) == (kernel + kernel.dual).tensor(kernel).cohomology(0) - 1
    W = Bundle.extension(kernel(-1), kernel, seed=2)
    assert W.tensor(kernel.dual).cohomology(0) == (kernel(-1) + kernel).tensor(kernel.dual).cohomology(0) - 1
    assert Bundle.extension(kernel, kernel.dual(-2)) == kernel + kernel.dual(-2)
    with pytest.raises(UndeterminedError, match="seed="):
        Bundle.extension(kernel, kernel.dual, z[0])


def test_the_zero_class_and_the_zero_group_give_the_direct_sum():
    X = manifold("bicubic")
    sub, quotient = X.O(-1, 3), X.O(0, 0)
    assert Bundle.extension(sub, quotient, 0) == sub + quotient
    assert Bundle.extension(sub, quotient, 0 * sub.h1_basis()[0]) == sub + quotient
    assert Bundle.extension(X.O(1, 1), quotient) == X.O(1, 1) + quotient


def test_seeds_repeat_and_differ():
    X = manifold("P1 x P3")
    first, again, other = (Bundle.extension(X.O(-1, 1), X.O(1, -1), seed=seed) for seed in (0, 0, 1))
    assert first == again != other


def test_a_symbol_in_the_class_gets_its_value_later():
    X, a = manifold("cubic"), sympy.Symbol("a")
    V = Bundle.extension(X.O(0), X.O(0), a * X.O(0).h1_basis()[0])
    assert V.parameters == (a,)
    assert V.subs({a: 2}).cohomology() == (1, 1)
    assert V.subs({a: 0}) == X.O(0) + X.O(0)
    with pytest.raises(InputError, match="no value"):
        V.stability()


def test_stability_knows_the_subbundle():
    X = manifold("K3")
    V = Bundle.extension(X.O(-1, -1, 2), X.O(0, 0, 0))
    verdicts = [V.stability(t).verdict for t in ([1, 1, sympy.Rational(99, 100)], [1, 1, 1], [1, 1, 2])]
    assert verdicts == ["unstable", "semistable", "undecided"]
    assert V.stability([2, 2, 1]).slopes == (V.sub.slope([2, 2, 1]), V.slope([2, 2, 1]))


def test_the_hym_solver_runs_on_both_kinds_of_charts():
    """Both are the one stable bundle of rank 2 with determinant O(-1) on an elliptic curve."""
    P = Ambient([2])
    x, y, z = P.coordinates
    X = CalabiYau(P, [x**3 + y**3 + z**3])
    glued = Bundle.extension(X.O(-1), X.O(0), X.O(-1).h1_basis()[0])
    spanned = Bundle.from_sections(X, [[y, -x, 0], [z, 0, -x], [0, z, -y]], B=[0] * 3, twist=1)
    for V in (glued, spanned):
        model = V.compile()
        hym = model.hym(
            model.ricci_flat(tol=1e-3, seconds=LONG), tol=1e-2, seconds=LONG, require_stable=False
        )
        assert hym.error.value < 1e-2


def test_bad_input_is_refused():
    X, Y = manifold("P1 x P3"), manifold("bicubic")
    with pytest.raises(InputError, match="one manifold"):
        Bundle.extension(X.O(-2, 1), Y.O(0, 0))
    with pytest.raises(InputError, match="Expected a bundle"):
        Bundle.extension(1, X.O(0, 0))
    with pytest.raises(InputError, match="another bundle"):
        Bundle.extension(X.O(-2, 1), X.O(0, 0), X.O(-3, 1).h1_basis()[0])
    for text in ("z0", X.ambient.coordinates[0]):
        with pytest.raises(InputError):
            Bundle.extension(X.O(-2, 1), X.O(0, 0), text)
    for sub, quotient in itertools.permutations([X.tangent_bundle.end, X.O(0, 0)]):
        with pytest.raises(UndeterminedError, match="monads"):
            Bundle.extension(sub, quotient)
