from collections import defaultdict

import pytest

from hymkit.algebra import polynomials
from hymkit.algebra.complexes import koszul, line_bundle, monad_complex
from hymkit.algebra.manifold import CalabiYau
from hymkit.algebra.monad import Monad
from hymkit.algebra.topology import k_class, k_product, k_wedge

CURVE = CalabiYau.generic([[1, 1, 1], [1, 2, 0], [1, 0, 2]])
TANGENT = monad_complex(CURVE.tangent_bundle)
CUBIC = CalabiYau.generic([[2, 3]])
PLANE_TANGENT = monad_complex(CUBIC.tangent_bundle)
KERNEL = monad_complex(Monad(CUBIC, B=[0, 0, 0, 0], C=[1, 1]))

CASES = {
    "koszul": (CURVE, line_bundle((1, 0, -2))),
    "tangent": (CURVE, TANGENT),
    "dual": (CURVE, TANGENT.dual),
    "sum": (CURVE, TANGENT + TANGENT.dual.twist((1, 0, 0))),
    "wedge of two homotopies": (CURVE, TANGENT.wedge(2)),
    "tensor": (CUBIC, PLANE_TANGENT.tensor(PLANE_TANGENT.dual)),
    "third wedge": (CUBIC, PLANE_TANGENT.wedge(3)),
    "wedge of a wedge": (CUBIC, PLANE_TANGENT.wedge(2).dual.wedge(2)),
    "kernel wedge": (CUBIC, KERNEL.wedge(3)),
}


def class_of(complex_):
    return k_class(*([d for p, d in complex_.summands if p % 2 == odd] for odd in (0, 1)))


@pytest.mark.parametrize("name", CASES)
def test_the_total_differential_is_homogeneous_and_squares_to_zero(name):
    manifold, complex_ = CASES[name]
    total = complex_.total(manifold)
    square = defaultdict(list)
    for (middle, source, equations), first in total.arrows.items():
        (p, before), (q, after) = total.summands[source], total.summands[middle]
        assert (q, equations) == (p + 1, ())
        degree = tuple(b - a for a, b in zip(before, after, strict=True))
        assert set(map(manifold.ambient.degree_of, first)) == {degree}
        for arrow, second in total.outgoing[middle]:
            square[arrow.target, source].append(polynomials.multiply(second, first))
    assert square
    assert not any(polynomials.add(*parts) for parts in square.values())


def test_the_homotopy_of_the_tangent_bundle_is_eulers_identity():
    homotopies = {
        arrow: list(terms.values()) for arrow, terms in PLANE_TANGENT.arrows.items() if arrow.equations
    }
    assert homotopies == {(4, 0, (0,)): [-3]}


def test_the_koszul_complex_lists_the_subsets_of_the_equations():
    assert koszul(CURVE).summands == (
        (0, (0, 0, 0)),
        (-1, (-1, -2, 0)),
        (-1, (-1, 0, -2)),
        (-2, (-2, -2, -2)),
    )


def test_products_have_the_class_that_k_theory_gives():
    tangent = CURVE.tangent_bundle.k_class
    assert class_of(TANGENT.tensor(TANGENT)) == k_product(tangent, tangent)
    assert class_of(KERNEL.wedge(2)) == k_wedge(class_of(KERNEL), 2)
    assert KERNEL.wedge(0).summands == ((0, (0,)),)
