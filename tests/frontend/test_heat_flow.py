"""The step of the heat flow that follows a HYM fit which misses its tolerance."""

from unittest.mock import patch

import fits
import numpy as np
import pytest
from discs import Disc, assert_close, complex_normal, derivatives, euler_vectors, volume

from hymkit.numerics.device import double_precision
from hymkit.saving import from_bytes, to_bytes


@pytest.fixture(scope="module", params=[fits.cokernel, fits.three_terms, fits.kernel])
def example(request):
    return request.param


def test_the_step_halves_the_error_on_other_points_too(example):
    plain, fit = example(), fits.smoothed(example)
    assert fit.hym.smoothed and fit.hym.converged and not plain.hym.smoothed
    excess = fit.hym.eigenvalues(fit.points.z) - fit.hym.slope
    assert fit.points.weights @ (excess**2).mean(1) == pytest.approx(fit.hym.error.value**2, rel=0.2)
    assert fit.hym.error.value < plain.hym.error.value / 2
    assert (
        fit.hym.measures(points=1024).trace_free.value < plain.hym.measures(points=1024).trace_free.value / 3
    )


def test_connection_and_curvature_are_those_of_the_smoothed_metric(example):
    """Differences in an explicit chart, against the small change that the step makes."""
    fit = fits.smoothed(example)
    z, u, v = fit.frames(1)
    disc = Disc(fit.X, z[0], u[0])
    dv = derivatives(lambda w: disc.sections(fit.V, v[0], w), disc.origin)[0]

    def by_differences(hym):
        def gram(w):
            return hym.gram(disc.at(w)[0], disc.sections(fit.V, v[0], w))

        ((d,), (dbar,)), (H,) = derivatives(gram, disc.origin), gram(disc.origin)
        (mixed,), _ = derivatives(lambda w: derivatives(gram, w)[1], disc.origin)
        return d, d[:, None] @ np.linalg.inv(H) @ dbar - mixed

    def evaluated(hym):
        return fits.pair(hym, z, hym.connection(z, u, v, dv), v)[0], hym.curvature(z, u, v)[0]

    def changes(method):
        return map(np.subtract, method(fit.hym), method(example().hym))

    for found, expected in zip(changes(evaluated), changes(by_differences), strict=True):
        assert_close(found, expected, 1e-2)


def test_the_step_knows_nothing_of_the_cone(example):
    fit = fits.smoothed(example)
    z, u, v = fit.frames(4)
    euler = euler_vectors(fit.X, z)
    shifted = u + complex_normal(0, *u.shape[:2], euler.shape[1]) @ euler
    assert_close(fit.hym.curvature(z, shifted, v), fit.hym.curvature(z, u, v), 1e-3)
    assert_close(fit.hym.eigenvalues(z * (2 - 3j)), fit.hym.eigenvalues(z), 1e-2)


def test_the_connection_is_linear_in_each_tangent():
    fit = fits.smoothed(fits.cokernel)
    z, u, v = fit.frames(3)
    dv, scales = np.zeros((3, 2, *v.shape[1:])), np.array([1, 1e-8])[:, None]
    found = fit.hym.connection(z, u * scales, v, dv) / scales[..., None]
    assert_close(found, fit.hym.connection(z, u, v, dv), 1e-7)


@double_precision()
def test_later_stages_are_judged_by_the_fit_that_they_use():
    fit, plain = fits.smoothed(fits.cokernel), fits.cokernel().hym
    assert fit.hym._fitted.error_of_fits == pytest.approx(plain.error.value, rel=0.1)
    assert fit.hym._fitted.unsmoothed().error.value == pytest.approx(plain.error.value, rel=0.1)


def test_the_volume_form_keeps_unit_length():
    z, _, v = fits.smoothed(fits.cokernel).frames(5)
    assert_close(abs(volume(fits.cokernel().V, z, v)), np.ones(5))


def test_a_step_that_gains_little_is_not_taken():
    with patch("hymkit.numerics.heat_flow._WORTHWHILE", 0.01), pytest.warns(match="reached an error"):
        assert not fits.smoothed.__wrapped__(fits.cokernel).hym.smoothed


def test_a_saved_step_is_loaded_and_a_short_continuation_takes_one_again():
    fit = fits.smoothed(fits.cokernel)
    loaded, (z, u, v) = from_bytes(to_bytes(fit.hym)), fit.frames(3)
    assert_close(loaded.curvature(z, u, v), fit.hym.curvature(z, u, v), 1e-6)
    with pytest.warns(match="reached an error"):
        again = fit.model.hym(fit.metric, tol=1e-6, seconds=0, start=loaded)
    assert again.smoothed and again.error.value < 1.2 * fit.hym.error.value
