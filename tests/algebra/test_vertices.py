"""Classes in duals, exterior powers and endomorphisms, and the exact couplings between them."""

import itertools
from functools import cache

import numpy as np
import pytest
import sympy
from class_examples import as_cokernel, as_kernel, cubes, four_lines, quartic, quintic, z

import hymkit as hk
from hymkit.algebra import residues
from hymkit.algebra.constructions import Construction, constructions
from hymkit.algebra.products import Wedge
from hymkit.algebra.vertices import Vertex
from hymkit.bridge.product_lowering import lower_tensor

# Three line bundles whose product is trivial, and whose classes couple.
P, Q, R = np.array([(0, 2, -2, 0), (1, 1, 0, -2), (-1, -3, 2, 2)])
S = np.array([1, 0, 0, 0])


def dense(tensor):
    table = np.zeros(tuple(map(int, tensor.shape)), object)
    table.flat[np.array(list(tensor._sparse_array), int)] = list(tensor._sparse_array.values())
    return table


def line(degree):
    return four_lines().O(*map(int, degree))


def generic(classes):
    return [sum(k * k * c for k, c in enumerate(classes, 1))]


@cache
def triple_product():
    V = line(P) + line(Q) + line(R)
    return V.holomorphic_yukawas([generic(line(k).h1_basis())[0] for k in (P, Q, R)])[0, 1, 2]


@pytest.mark.parametrize(
    "bundle",
    [cubes, lambda: quartic().tangent_bundle, lambda: as_kernel(line(P)) + as_cokernel(line(Q)) + line(R)],
)
def test_the_bases_have_the_dimensions_of_the_spectral_sequence(bundle):
    for found in constructions(bundle()):
        assert len(found.bundle.h1_basis()) == found.bundle.cohomology(1)


# Sums of line bundles, the powers of three legs, and the words of these that are P, Q and R.
SUMS = {
    "16.16.10": ([P, R - S, Q, S], [(1, 0), (1, 0), (2, 0)], [(0,), (2,), (1, 3)]),
    "anti-16.16.10": ([-P, S - R, -Q, -S], [(0, 1), (0, 1), (0, 2)], [(4,), (6,), (5, 7)]),
    "10.10.5": ([Q, S, P, 2 * S, R - 3 * S], [(1, 0), (1, 0), (0, 2)], [(2,), (0,), (5, 7)]),
    "anti-10.10.5": ([-P, -Q, S, 2 * S, -R - 3 * S], [(0, 1), (0, 1), (2, 0)], [(5,), (6,), (0, 1)]),
    "10.5bar.5bar": ([Q - S, P, R + 2 * S, S, -2 * S], [(1, 0), (2, 0), (2, 0)], [(1,), (0, 3), (2, 4)]),
    "anti-10.5bar.5bar": (
        [S - Q, -P, -R - 2 * S, -S, 2 * S],
        [(0, 1), (0, 2), (0, 2)],
        [(6,), (5, 8), (7, 9)],
    ),
    "1.27.27bar": ([Q, -R, R - Q], [(1, 1), (1, 0), (0, 1)], [(1, 3), (0,), (4,)]),
    "1.10.10": ([S, P + S, Q - S, R - S], [(1, 1), (2, 0), (2, 0)], [(1, 4), (0, 2), (0, 3)]),
    "anti-1.10.10": ([-P - S, -S, S - Q, S - R], [(1, 1), (0, 2), (0, 2)], [(1, 4), (5, 6), (5, 7)]),
    "1.5.5bar": ([S, P + S, Q - S, 3 * S, R - 4 * S], [(1, 1), (2, 0), (0, 2)], [(1, 5), (0, 2), (6, 7)]),
    "1.1.1": ([0 * P, P, -R], [(1, 1)] * 3, [(1, 3), (2, 4), (0, 5)]),
}


def in_word(construction, word, degree):
    """The generic class of a line bundle, as a class of that summand of a construction of a sum."""
    letters = range(construction.base.rank), range(construction.base.rank, 2 * construction.base.rank)
    words = [
        sum(w, ()) for w in itertools.product(*map(itertools.combinations, letters, construction.powers))
    ]
    place, bundle = words.index(word), construction.bundle
    assert bundle.B[place] == tuple(degree)
    start = sum(line(k).cohomology(1) for k in bundle.B[:place])
    return place, generic(bundle.h1_basis()[start : start + line(degree).cohomology(1)])


@pytest.mark.parametrize("name", SUMS)
def test_a_sum_of_line_bundles_couples_by_the_invariant_tensor(name, monkeypatch):
    degrees, powers, words = SUMS[name]
    V = hk.Monad(four_lines(), B=np.array(degrees).tolist())
    legs = [Construction(V, *k) for k in powers]
    places, classes = zip(*map(in_word, legs, words, (P, Q, R)), strict=True)
    for order, dual in ([0, 1, 2], True), ([1, 2, 0], False), ([2, 1, 0], True):
        monkeypatch.setattr(residues, "_prefers_dual", lambda *_, dual=dual: dual)
        tensor = lower_tensor(Vertex(tuple(legs[n] for n in order))).tensor
        expected = int(tensor[tuple(places[n] for n in order)]) * sympy.LeviCivita(*order) * triple_product()
        assert V.holomorphic_yukawas(*(classes[n] for n in order))[0, 0, 0] == expected != 0


def test_a_trivial_summand_leaves_the_couplings_of_the_rest():
    W = cubes()
    V, names = W + quintic().O(0), [z[4] ** 4, z[0] ** 2 * z[1] ** 2, z[2] ** 2 * z[3] ** 2]
    # Lambda^2 V = W* + W, and only W has classes. The last summand of B stands before beta in vol.
    found = dense(V.holomorphic_yukawas(names, names, V.wedge(2)))
    assert np.array_equal(found, dense(W.holomorphic_yukawas(names, names, W)))
    assert found.any()


def test_at_rank_3_the_square_of_the_dual_is_the_bundle():
    V, names = cubes(), [z[4] ** 4, z[0] ** 2 * z[1] ** 2, z[2] ** 2 * z[3] ** 2, z[0] * z[1] * z[4] ** 2]
    assert V.dual.wedge(2) == V
    plain, square = (
        dense(V.holomorphic_yukawas(names, names, E)).reshape(16, 50) for E in (V, Wedge(V.dual, 2))
    )
    ranks = [sympy.Matrix(table).rank() for table in (plain, square, np.hstack([plain, square]))]
    assert ranks[0] == ranks[1] == ranks[2] > 2


@cache
def so10():
    return hk.Monad(hk.examples.dwork(5, 2), B=[1] * 5, C=[5], f=[[x**4 for x in z[:5]]])


@pytest.mark.parametrize("higgs", [lambda E: E.h1_basis(), lambda E: E.dual.h1_basis()[:15]])
def test_16_16_10_is_the_product_in_the_quotient_ring(higgs):
    """H^1(Lambda^2 V) is dual to degree 10 of C[z] / (f, p), where z0 z1 z2 z3 z4 and the z^4 vanish."""
    V, first = so10(), z[0] ** 3 * z[1] ** 2
    names = [
        z[2] ** 3 * z[3] ** 2,
        z[1] * z[2] ** 2 * z[4] ** 2,
        z[2] * z[3] * z[4] ** 3,
        z[0] * z[2] ** 2 * z[3] ** 2,
    ]
    found = dense(V.holomorphic_yukawas([first], names, higgs(V.wedge(2))))[0]
    assert np.count_nonzero(found, axis=1).tolist() == [1, 1, 0, 0]


def test_a_singlet_gives_mass_to_the_higgs_that_its_deformation_removes():
    """Through W = 1.10.10, the class of a change of f has a mass matrix, whose kernel is what may survive."""
    V, change = so10(), z[1] ** 2 * z[2] * z[3]
    (singlet,) = (c for c in V.end.h1_basis() if str(c) == f"[b5*c0*{change}]")
    masses = sympy.Matrix(dense(V.holomorphic_yukawas([singlet], V.wedge(2), V.wedge(2)))[0])
    moved = hk.Monad(V.manifold, B=V.B, C=V.C, f=V.f + sympy.Matrix([[change / 7, 0, 0, 0, 0]]))
    assert masses == masses.T and 50 - masses.rank() == moved.wedge(2).cohomology(1) < 50


@pytest.mark.parametrize(
    ("legs", "message"),
    [
        (lambda V: [V], "need rank 3"),
        (lambda V: [V, V], "one set of classes or three"),
        (lambda V: [V, V.dual, V.wedge(2)], "do not at rank 4"),
        (lambda V: [V.end, V.end, V], "do not at rank 4"),
        (lambda V: [V, V, V(1)], "Expected one of V"),
        (lambda V: [V, V, cubes().h1_basis()], "another bundle"),
        (lambda V: [V, V, [V.wedge(2).h1_basis()[0], z[0] ** 6]], "no polynomial"),
    ],
)
def test_bundles_that_do_not_couple_are_refused(legs, message):
    with pytest.raises(hk.InputError, match=message):
        so10().holomorphic_yukawas(*legs(so10()))


def test_classes_of_a_power_add_and_have_parts():
    E = so10().wedge(2)
    first, second = E.h1_basis()[:2]
    total = first + 2 * second
    assert total.coordinates[:3] == (1, 2, 0) and total.bundle == E and total.polynomial is None
    assert total.form.shape == (10, 5) and total.potential.shape == (5, 1)
    image = (so10().f * total.potential)[0].expand()
    assert image != 0 and sympy.div(image, E.manifold.equations[0], *z[:5])[1] == 0
