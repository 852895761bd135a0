"""Ricci-flat and HYM metrics against exact values, on curves, surfaces and a fourfold."""

from math import gamma

import fits
import numpy as np
import pytest
from discs import assert_close, dagger, omega
from fits import LONG, assert_covers

import hymkit as hk


def fermat_omega_volume(d):
    return np.pi ** (d - 2) * (gamma(1 / d) / gamma(1 - 1 / d)) ** d / d ** (d - 1)


def test_the_metric_on_the_cubic_is_flat():
    fit = fits.line()
    z, u, _ = fit.frames(200)
    assert fit.metric.converged and fit.metric.volume == pytest.approx(3 * np.pi)
    flat = 3 * np.pi / fermat_omega_volume(3) * abs(omega(fit.X, z, u)) ** 2
    np.testing.assert_allclose(fit.metric.gram(z, u)[:, 0, 0], flat, rtol=2e-4)


def test_no_time_gives_fubini_study_with_a_warning_and_the_exact_volume():
    fit = fits.line()
    with pytest.warns(hk.ConvergenceWarning, match="Ricci-flat") as caught:
        metric = fit.model.ricci_flat([2], seconds=0)
    z, u, _ = fit.frames()
    along = u @ z.conj()[:, :, None]
    assert_close(metric.gram(z, u), 2 * (u @ dagger(u) - along @ dagger(along)))
    assert not metric.converged and caught[0].filename == __file__
    assert_covers(fit.points.mean(metric.eta(z)), 6 * np.pi / fermat_omega_volume(3))


@pytest.mark.parametrize("example", [fits.cokernel, fits.kernel])
def test_quoted_errors_are_those_on_other_points(example):
    fit = example()
    eta = fit.metric.eta(fit.points.z)
    sigma = fit.points.mean(abs(1 - eta / fit.points.mean(eta).value))
    assert_covers(sigma, fit.metric.sigma.value, 4 * fit.metric.sigma.error)
    squares = fit.points.mean(((fit.hym.eigenvalues(fit.points.z) - fit.hym.slope) ** 2).mean(1))
    assert_covers(squares, fit.hym.error.value**2, 8 * fit.hym.error.value * fit.hym.error.error)
    assert fit.metric.converged and fit.hym.converged


def test_a_real_kahler_class_has_its_volume_and_slope():
    fit, (s, t) = fits.kernel(), fits.KAHLER
    squared = 2 * 3 * s * t + 2 * t**2
    assert fit.metric.volume == pytest.approx(np.pi**2 * squared / 2)
    eta, total = fit.metric.eta(fit.points.z), fit.model.sample(40_000).omega_volume
    mean = fit.metric.volume / total.value
    assert_covers(fit.points.mean(eta), mean, 4 * mean * total.error / total.value)

    assert fit.hym.slope == pytest.approx(2 * -3 / 2 * (3 * s + 2 * t) / squared)
    excess = fit.hym.eigenvalues(fit.points.z).mean(1) - fit.hym.slope
    assert_covers(fit.points.mean(eta * excess), 0)


def test_rows_in_another_order_give_the_same_metric():
    fit, order = fits.kernel(), [2, 3, 4, 0, 1]
    other = fits.double_plane(-1).compile().ricci_flat(fits.KAHLER[::-1], tol=3e-2, seconds=LONG)
    z, u, _ = fit.frames(500)
    assert other.volume == pytest.approx(fit.metric.volume)
    ratio = np.linalg.solve(fit.metric.gram(z, u), other.gram(z[:, order], u[..., order]))
    assert abs(np.linalg.eigvals(ratio) - 1).mean() < fit.metric.sigma.value + other.sigma.value


@pytest.mark.parametrize(("example", "n"), [(fits.line, 1), (fits.cokernel, 2)])
def test_the_hyperplane_bundle_has_lambda_f_equal_to_the_dimension(example, n):
    fit = example()
    hym = fit.X.O(1).compile().hym(fit.metric, tol=1e-9)
    assert hym.slope == pytest.approx(n) and hym.converged
    assert_close(hym.eigenvalues(fit.points.z[:20]), np.full((20, 1), n))


def test_the_hym_metric_of_the_tangent_bundle_is_the_ricci_flat_one():
    fit = fits.three_terms()
    z, u, _ = fit.frames(500)
    expected = fit.metric.gram(z, u) / np.sqrt(fit.metric.eta(z))[:, None, None]
    ratio = np.linalg.eigvals(np.linalg.solve(expected, fit.hym.gram(z, u))).real
    assert_close(ratio.prod(1), np.ones(500))
    assert abs(ratio - 1).mean() < fit.hym.error.value < 2e-2


def test_line_bundles_of_slope_zero_get_harmonic_metrics():
    """H1 H2 = 3 and H2^2 = 2, so O(4, -3) has slope zero at t = (2, 3)."""
    X = fits.double_plane()
    V = X.O(4, -3) + X.O(-4, 3)
    fit = fits.Fit(V, 3e-2, 5e-2, kahler=[2, 3])
    z, _, v = fit.frames(500)
    assert fit.hym.slope == 0 and fit.hym.stability.verdict == "polystable" and fit.hym.converged
    assert np.sqrt((fit.hym.eigenvalues(z) ** 2).mean()) < 0.1
    assert_close(abs(np.linalg.det(v)), np.ones(500))


def test_a_polystable_sum_is_solved_block_by_block():
    fit, places = fits.cokernel(), [0, 2, 3]
    x, y, w, _ = fit.X.ambient.coordinates
    V = hk.Monad(fit.X, A=[-3], B=[-1, 0, -1, -1], g=[[x**2], [0], [y**2], [w**2]])
    hym = V.compile().hym(fit.metric, tol=3e-2, seconds=LONG)
    z, _, v = fit.frames(50)
    vectors = np.zeros((50, 3, 4), complex)
    vectors[:, :2, places], vectors[:, 2, 1] = v, 1
    assert hym.stability.verdict == "polystable"
    assert_close(hym.gram(z, vectors), np.tile(np.eye(3), (50, 1, 1)), 1e-6)
    assert hym.error.value == pytest.approx(fit.hym.error.value * np.sqrt(2 / 3), rel=1e-3)


def test_a_fourfold_has_a_metric_but_no_couplings():
    model = hk.examples.fermat(6).O(0).compile()
    metric = model.ricci_flat(tol=0.1, seconds=LONG)
    assert metric.converged and metric.volume == pytest.approx(np.pi**4 * 6 / 24)
    points = model.sample(2048)
    assert_covers(points.mean(metric.eta(points.z)), metric.volume / fermat_omega_volume(6))
    with pytest.raises(hk.InputError, match="threefold"):
        model.yukawas()


def test_the_same_seed_gives_the_same_numbers_whatever_came_before():
    fit, model = fits.line(), fits.line().V.compile()
    z, u, _ = fit.frames(5)
    model.sample(100, seed=3)
    other = model.ricci_flat(tol=1e-5, seconds=LONG, seed=1)
    again = model.ricci_flat(tol=1e-5, seconds=LONG, seed=0)
    np.testing.assert_array_equal(again.gram(z, u), fit.metric.gram(z, u))
    assert again.sigma.value == fit.metric.sigma.value != other.sigma.value


def test_the_metric_without_symmetry_is_the_same():
    fit = fits.line()
    plain = fit.model.ricci_flat(tol=1e-5, seconds=LONG, symmetry=False)
    z, u, _ = fit.frames(200)
    assert plain.converged and plain.history[-1][1] > fit.metric.history[-1][1]
    np.testing.assert_allclose(plain.gram(z, u), fit.metric.gram(z, u), rtol=3e-4)


@pytest.mark.parametrize("symmetry", [True, False])
def test_a_fit_goes_on_from_an_earlier_one(symmetry):
    model = hk.examples.dwork(3, 0.2 + 0.4j).compile()
    first = model.ricci_flat(tol=1e-2, seconds=LONG)
    finer = model.ricci_flat(tol=first.sigma.value / 3, seconds=LONG, start=first, symmetry=symmetry)
    assert finer.converged and finer.history[-1][0] >= first.history[-1][0]


def test_a_start_from_another_class_and_manifold_leaves_no_trace():
    fit, X = fits.line(), hk.examples.dwork(3, 0.1)
    start = X.compile().ricci_flat([2], tol=1e-2, seconds=LONG)
    metric = fit.model.ricci_flat([3], tol=1e-5, seconds=LONG, start=start)
    z, u, _ = fit.frames(200)
    np.testing.assert_allclose(metric.gram(z, u), 3 * fit.metric.gram(z, u), rtol=3e-4)


def test_a_bundle_given_by_sections_has_the_metric_of_its_monad():
    fit = fits.line()
    x, y, w = fit.X.ambient.coordinates
    spanned = hk.Bundle.from_sections(fit.X, [[y, -x, 0], [w, 0, -x], [0, w, -y]], B=[0] * 3, twist=1)
    first, second = (
        V.compile().hym(fit.metric, tol=1e-3, seconds=LONG) for V in (spanned, spanned.as_monad())
    )
    z = fit.points.z[:100]
    gram = first.gram(z, second.frames(z))
    assert_close(gram / gram[0, 0, 0], np.tile(np.eye(2), (100, 1, 1)), 1e-2)
