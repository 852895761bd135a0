"""Bundles given by their sections, against the same bundles given as monads."""

import functools
import itertools

import numpy as np
import pytest
import sympy
from chart_checks import assert_charts_agree, point_on, values_at

from hymkit.algebra.ambient import Ambient
from hymkit.algebra.bundle import Bundle
from hymkit.algebra.errors import InputError, NotABundleError, SizeError, UndeterminedError
from hymkit.algebra.manifold import CalabiYau
from hymkit.algebra.monad import Monad


@functools.cache
def fermat(n):
    P = Ambient([n - 1])
    return CalabiYau(P, [sum(x**n for x in P.coordinates)])


def koszul(f):
    """The sections f_j e_i - f_i e_j of the kernel of one row."""
    pairs = itertools.combinations(range(len(f)), 2)
    return [[{i: f[j], j: -f[i]}.get(a, 0) for a in range(len(f))] for i, j in pairs]


@functools.cache
def three_generations():
    X = fermat(5)
    f = [x**3 for x in X.ambient.coordinates[:4]]
    return Monad(X, B=[1] * 4, C=[4], f=[f]), Bundle.from_sections(X, koszul(f), B=[1] * 4, twist=2)


def test_a_kernel_given_again_by_its_sections():
    monad, V = three_generations()
    assert (V.rank, V.c1, V.index, V.slope()) == (3, (0,), -50, 0)
    assert np.array_equal(V.c2, monad.c2) and V.constant_rank.proved
    assert V.cohomology() == (0, 50, 0, 0) and V.dual.cohomology() == (0, 0, 50, 0)
    assert V(1).c1 == (3,) and V(1).cohomology() == monad(1).cohomology()
    assert V.stability().verdict == "stable"
    assert V.as_monad() == monad
    assert_charts_agree(V)
    assert_charts_agree(V(-2))


def test_the_volume_is_the_monads_up_to_one_constant():
    monad, V = three_generations()
    _, frames, volumes = V.charts()
    ratios = []
    for seed in range(3):
        z = point_on(V.manifold, seed)
        beta = np.linalg.pinv(values_at(monad.f_terms, z))
        ratios.append(
            np.linalg.det(np.hstack([values_at(frames[seed], z), beta])) / values_at(volumes[seed], z)
        )
    np.testing.assert_allclose(ratios, ratios[0], rtol=1e-9)


def test_sections_that_are_dependent_only_on_the_manifold():
    """On the cubic curve (x^2, y^2, z^2) joins the kernel of (x, y, z). In the plane the rank would be 3."""
    X = fermat(3)
    z = X.ambient.coordinates
    monad = Monad(X, B=[0] * 3, C=[1], f=[z])
    V = Bundle.from_sections(X, monad.sections(2), B=[0] * 3, twist=2)
    assert (V.rank, V.c1, V.cohomology()) == (2, (-1,), monad.cohomology())
    assert V.dual.cohomology() == monad.dual.cohomology()
    assert_charts_agree(V)


def test_two_rows_and_mixed_degrees():
    X = fermat(3)
    x, y, z = X.ambient.coordinates
    monad = Monad(X, B=[1, 1, 1, 0], C=[2, 2], f=[[x, y, z, 0], [0, x, sympy.I * y, z**2 + x * y / 2]])
    V = Bundle.from_sections(X, monad.sections(2), B=monad.B, twist=2)
    assert (V.rank, V.c1, V.as_monad().C, V.cohomology()) == (2, (-1,), monad.C, monad.cohomology())
    assert_charts_agree(V)


def test_several_factors_and_generic_equations():
    X = CalabiYau.generic([[1, 2], [3, 4]])
    V = Bundle.from_sections(X, koszul(X.ambient.factors[1]), B=[(1, 0)] * 4, twist=(-1, 1))
    monad = Monad(X, B=[(1, 0)] * 4, C=[(1, 1)], f=[X.ambient.factors[1]])
    assert (V.rank, V.c1, V.as_monad()) == (3, (3, -1), monad)
    assert_charts_agree(V)


def test_a_cokernel_is_found_where_there_is_no_kernel():
    """The vector fields of P3, as 2-forms z ^ e_j."""
    X = fermat(4)
    z = X.ambient.coordinates
    V = Bundle.from_sections(X, list(zip(*koszul(z), strict=True)), B=[2] * 6, twist=-1)
    euler = Monad(X, A=[0], B=[1] * 4, g=[[x] for x in z])
    assert (V.rank, V.c1, V.as_monad()) == (3, (4,), euler)


def test_line_bundles_and_all_of_b():
    X = fermat(4)
    z = X.ambient.coordinates
    line = Bundle.from_sections(X, [[x * y for y in z] for x in z], B=[0] * 4, twist=2)
    assert (line.rank, line.c1, line.dual) == (1, (-1,), X.O(1))
    whole = Bundle.from_sections(X, [[1, z[0]], *([0, x] for x in z)], B=[0, 1])
    assert whole.as_monad() == X.O(0) + X.O(1)
    for V in (line, whole):
        assert_charts_agree(V)


def test_without_a_resolution_only_what_is_determined_is_given():
    """The kernel of (x, y, z), put into a larger B, and with more sections than it needs."""
    X = fermat(3)
    z = X.ambient.coordinates
    sections = [[p * x * y for p in section for y in z] for section in koszul(z) for x in z]
    V = Bundle.from_sections(X, sections, B=[0] * 9, twist=3)
    assert (V.rank, V.c1, V.dual.c1, V.stability().verdict) == (2, (-3,), (3,), "undecided")
    assert_charts_agree(V)
    with pytest.raises(UndeterminedError, match="resolution"):
        V.cohomology()


@pytest.mark.parametrize("kept", [[0, 1, 2], [0, 1, 2, 3], [0]])
def test_sections_that_drop_rank_are_refused(kept):
    X = fermat(5)
    sections = koszul(X.ambient.coordinates[:4]) if len(kept) > 1 else [[*X.ambient.coordinates[:3], 0]]
    with pytest.raises(NotABundleError, match="sheaf"):
        Bundle.from_sections(X, [sections[k] for k in kept], B=[0] * 4, twist=1)


def test_long_decimals_leave_the_rank_to_the_numerical_search():
    X = fermat(3)
    x, y, z = X.ambient.coordinates
    V = Bundle.from_sections(X, koszul([x, y + 0.1234567 * z]), B=[0, 0], twist=1)
    assert V.rank == 1 and not V.constant_rank.proved


def test_bad_input_is_refused():
    X = fermat(3)
    x, y, z = X.ambient.coordinates
    cases = {
        "at least one section": [],
        "lengths": [[x, y, z]],
        "homogeneous of degree 1": [[x, y**2]],
        "all vanish": [[0, 0]],
        "no value": [[x, sympy.Symbol("a") * y]],
        "sympy expression": [["x", y]],
        "found a matrix": sympy.Matrix([[x, y]]),
    }
    for message, sections in cases.items():
        with pytest.raises(InputError, match=message):
            Bundle.from_sections(X, sections, B=[0, 0], twist=1)
    with pytest.raises(SizeError, match="minors"):
        Bundle.from_sections(X, np.eye(30, dtype=int), B=[0] * 30)
