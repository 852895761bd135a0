"""The Abelian stage on a K3 surface whose three factors a symmetry relates."""

import math
from functools import cache

import numpy as np
import pytest
import sympy
from fits import LONG

import hymkit as hk
from hymkit.numerics import poisson
from hymkit.numerics.abelian import needed_classes, solve_abelian
from hymkit.numerics.budget import Settings
from hymkit.numerics.device import double_precision

CLASSES = np.array([[0.0, 1, -1], [2, -1, 0], [-2, 0, 1]])


@cache
def metric():
    """The equation is cyclic, and a reflection keeps it only together with complex conjugation."""
    P = hk.Ambient([1, 1, 1])
    cycle = [(P.factors * 2)[k : k + 3] for k in range(3)]
    p = sum(math.prod(x[k] ** 2 for x in P.factors) for k in (0, 1)) + 3 * math.prod(P.coordinates)
    p += sum(x[0] ** 2 * y[1] ** 2 * (2 * u[0] ** 2 - u[1] ** 2) for x, y, u in cycle)
    p += sum(sympy.I * (x[0] ** 2 * y[1] ** 2 - x[1] ** 2 * y[0] ** 2) * u[0] * u[1] for x, y, u in cycle)
    return hk.CalabiYau(P, [p]).compile().ricci_flat(tol=1, seconds=0)._fitted


@cache
def solved(tol, symmetry=True):
    settings = Settings(tol, LONG, symmetry=symmetry)
    return solve_abelian(metric(), needed_classes(list(CLASSES), metric().kahler), settings)


def potentials(lines):
    block = metric().unitary(next(metric().geometry.stream(5, "test")))
    return np.asarray(block.weight), [lines.potential(c1, block) for c1 in CLASSES]


def worst_error(lines):
    weights, found = potentials(lines)
    slopes = [metric().geometry.mean_curvature(c1, metric().kahler) for c1 in CLASSES]
    excess = np.trace([potential.hessian for potential in found], axis1=2, axis2=3).real.T - slopes
    return np.sqrt(weights @ excess**2 / weights.sum()).max()


@double_precision()
def test_one_solve_serves_the_classes_that_symmetry_relates():
    tied, plain = solved(0.6), solved(0.6, symmetry=False)
    assert list(tied.solutions) == [1, 2]
    assert poisson._Classes(metric(), [1, 2], metric().geometry.manifold.symmetry).first == [1]
    assert worst_error(tied) == pytest.approx(tied.solutions[1].error.value, rel=0.15)
    assert worst_error(tied) < 0.6 < tied.solutions[1].trials[0].error.value
    assert worst_error(tied) < 1.1 * worst_error(plain)


@double_precision()
def test_a_moved_form_is_the_form_at_the_moved_point():
    form, geometry = solved(0.6).solutions[1].best.forms[0], metric().geometry
    block, maps = next(geometry.stream(5, "test")), geometry.manifold.symmetry.maps
    assert {element.conjugate for element in maps} == {False, True}
    for element in maps:
        image = element.phases * (block.z.conj() if element.conjugate else block.z)[:, element.source]
        here, there = poisson._moved(form, element).gram(*block[:2]), form.gram(image, block.tangents)
        np.testing.assert_allclose(here[:, 0, 0], there[:, 0, 0], atol=1e-10)


@double_precision()
def test_the_metrics_of_bundles_with_a_trivial_product_multiply_to_one():
    for parts in zip(*potentials(solved(0.6))[1], strict=True):
        np.testing.assert_allclose(np.sum(parts, 0), 0, atol=1e-10)


@double_precision()
def test_the_matrix_free_solver_takes_over_past_the_size_limit(monkeypatch):
    monkeypatch.setattr(poisson, "most_unknowns", lambda: 0)
    lines = solved.__wrapped__(0.6)
    assert worst_error(lines) < 0.6 < lines.solutions[1].trials[0].error.value
