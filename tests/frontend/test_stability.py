"""No HYM metric and no couplings for a bundle that is not shown to be polystable."""

from fractions import Fraction
from functools import cache

import class_examples
import fits
import numpy as np
import pytest
from fits import LONG

import hymkit as hk
from hymkit.numerics.device import double_precision
from hymkit.numerics.stability import examine


def on_the_cubic(power):
    """An extension of O(1 - power) by O(-1): stable for power 1, semistable for 2 and unstable for 3."""
    X = fits.line().X
    x, y, z = X.ambient.coordinates
    return hk.Monad(X, B=[0, 0, 1 - power], C=[1], f=[[x, y, z**power]]).compile()


@cache
def wall_model():
    return class_examples.wall_bundle().compile()


def test_line_bundles_of_different_slopes_are_refused_with_the_slopes():
    X = hk.CalabiYau.generic([[2, 3], [2, 3]])
    model = (X.O(1, 1) + X.O(-1, -1) + X.O(0, 0)).compile()
    with pytest.raises(hk.UnstableError, match="18, -18") as caught:
        model.yukawas()
    assert caught.value.slopes == (18, 0)


def test_an_unstable_fit_shows_the_harder_narasimhan_slopes():
    model, metric = on_the_cubic(3), fits.line().metric
    with pytest.raises(hk.UnstableError) as caught:
        model.hym(metric)
    assert caught.value.slopes == (-3, Fraction(-9, 2))

    # The error cannot fall below 1/2, so this tolerance stops the fit close to its limit.
    hym = model.hym(metric, tol=0.58, seconds=LONG, require_stable=False)
    with double_precision():
        finding = examine(hym._fitted, 0)
    assert finding.verdict == hym.stability.verdict == "unstable"
    np.testing.assert_allclose([slope.value for slope in finding.slopes], [-3, -6], atol=0.2)
    with pytest.raises(hk.UnstableError):
        model.harmonic_forms(hym, assume_stable=True)


def test_a_small_error_does_not_pass_a_semistable_bundle_as_stable():
    model, metric = on_the_cubic(2), fits.line().metric
    with pytest.raises(hk.UndecidedStabilityError):
        model.hym(metric)
    hym = model.hym(metric, tol=2e-2, seconds=LONG, require_stable=False)
    with double_precision():
        assert hym.converged and examine(hym._fitted, 0).verdict != "stable"
    with pytest.raises(hk.UndecidedStabilityError, match="assume_stable"):
        model.harmonic_forms(hym)


@pytest.mark.parametrize("example", [fits.cokernel, fits.kernel])
def test_the_fit_decides_for_stability_where_algebra_cannot(example):
    fit = example()
    assert fit.V.stability(fit.metric.kahler).verdict == "undecided"
    assert fit.hym.stability.verdict == "stable"


def test_a_rough_fit_decides_nothing():
    fit = fits.cokernel()
    with pytest.raises(hk.UndecidedStabilityError):
        fit.model.hym(fit.metric, seconds=0)


def test_the_sign_of_a_slope_at_the_wall_is_exact():
    with pytest.raises(hk.UnstableError) as caught:
        wall_model().yukawas(kahler=[1, 4 - Fraction(1, 10**12)])
    assert 0 < caught.value.slopes[0] < 1e-11
    with pytest.raises(hk.UndecidedStabilityError):
        wall_model().yukawas(kahler=[1, 4])


def test_a_fit_cannot_decide_just_inside_a_wall():
    X = fits.double_plane()
    V, kahler = hk.Bundle.extension(X.O(-1, 1), X.O(1, -1)), [1, 3 + Fraction(1, 10**12)]
    assert V.stability([1, 3]).verdict == "semistable" and V.stability(kahler).verdict == "undecided"
    model = V.compile()
    with pytest.raises(hk.UndecidedStabilityError, match="gap"):
        model.hym(model.ricci_flat(kahler, tol=0.1, seconds=LONG), tol=0.2, seconds=LONG)


def test_a_class_of_positive_volume_outside_the_kahler_cone_is_refused():
    with pytest.raises(hk.InputError, match="Kähler cone"):
        wall_model().ricci_flat([-1, 8])
