"""The tetraquadric model from end to end, with coarse fits."""

from functools import cache

import numpy as np
import pytest
from fits import LONG, assert_covers

import hymkit as hk
from hymkit.masses import mass_matrix
from hymkit.numerics.abelian import LineMetrics


@cache
def setting():
    E = hk.examples.tetraquadric_model(2)
    legs = E.classes([1, -1]), E.classes([1, 1]), E.quotient.O(0, 2, -2, 0).classes([1, -1])
    model = E.bundle.compile()
    return model, legs, model.ricci_flat(tol=0.4, seconds=LONG)


def solve():
    model, legs, metric = setting()
    return model.yukawas(*legs, tol=0.9, seconds=LONG, start=metric)


couplings = cache(solve)


def test_the_model_has_three_families_and_no_anomaly():
    E = hk.examples.tetraquadric_model(2)
    assert {E.cohomology(wilson) for wilson in E.quotient.characters} == {(0, 3, 0, 0)}
    assert E.determinant == (1, 1) and E.wedge(2).index == -3 and (E.bundle.anomaly >= 0).all()


def test_one_quark_is_massless_and_the_others_have_the_same_mass():
    found = mass_matrix(couplings())
    assert couplings().physical and found.matrix.shape == (3, 3)
    assert not found.matrix.value[:2, :2].any() and not found.matrix.value[2, 2]
    assert found.masses.value[0] == found.masses.error[0] == 0
    assert_covers(found.ratios, [0, 1, 1], 1e-9)
    assert found.ratios.error[1] < found.error
    np.testing.assert_allclose(mass_matrix(couplings(), [2j]).masses.value, 2 * found.masses.value)


def test_the_residues_are_the_integrals():
    model, legs, _ = setting()
    exact = np.array(model.bundle.holomorphic_yukawas(*legs).tolist(), complex)
    integrals = model.integrated_residues(*couplings().legs, tol=0.05, seconds=LONG)
    assert abs(exact).max() == 2
    assert_covers(integrals, exact, 1e-12)


def test_the_scales_of_the_line_bundles_cancel(monkeypatch):
    first, constant = couplings(), LineMetrics._constant
    monkeypatch.setattr(
        LineMetrics,
        "_constant",
        lambda self, c1, coarser: constant(self, c1, coarser) + c1 @ [0.3, 1, 0, 0.2],
    )
    second = solve()
    ratios = second.matter_metric.value.diagonal() / first.matter_metric.value.diagonal()
    assert abs(np.log(ratios)).min() > 0.5
    np.testing.assert_allclose(second.normalised.value, first.normalised.value, atol=1e-6)


def test_masses_need_whole_sectors_and_a_value_for_each_higgs():
    model, legs, _ = setting()
    with pytest.raises(hk.InputError, match="each of 1 Higgs"):
        mass_matrix(couplings(), [1, 0])
    with pytest.raises(hk.InputError, match="yukawas"):
        mass_matrix(couplings().normalised)
    part = model.yukawas(legs[0][:1], *legs[1:], tol=0.9, seconds=LONG, start=couplings())
    with pytest.raises(hk.InputError, match="kinetic mixing"):
        mass_matrix(part)
