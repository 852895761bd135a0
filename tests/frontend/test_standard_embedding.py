"""TX with the Ricci-flat metric as its own, tied corrections, and the Weil-Petersson metric."""

from functools import cache
from math import gamma

import fits
import numpy as np
import pytest
import sympy
from discs import Disc, assert_close, dagger, derivatives, omega
from fits import LONG, assert_covers

import hymkit as hk
from hymkit.numerics.tied_corrections import TiedCorrections


@cache
def tangent():
    """With a tolerance that the given metric meets."""
    fit = fits.three_terms()
    return fit.model.hym(fit.metric, tol=1, seconds=LONG)


def test_the_fibre_metric_is_the_kahler_metric_and_the_bundle_solver_agrees():
    fit = fits.three_terms()
    z, u, _ = fit.frames(500)
    found = tangent().gram(z, u)
    assert_close(found, fit.metric.gram(z, u) / np.sqrt(fit.metric.eta(z))[:, None, None])
    misses = abs(np.linalg.eigvals(np.linalg.solve(found, fit.hym.gram(z, u))) - 1)
    assert 1e-6 < misses.mean() < 5e-3


def test_lambda_f_is_the_trace_free_ricci_tensor():
    fit = fits.three_terms()
    (z,), (u,), _ = fit.frames(1)
    disc = Disc(fit.X, z, u)

    def log_eta(w):
        return np.log(fit.metric.eta(disc.at(w)[0]))

    (hessian,), _ = derivatives(lambda w: derivatives(log_eta, w)[1], disc.origin)
    ricci = -np.linalg.eigvals(np.linalg.solve(fit.metric.gram(*disc.at(disc.origin))[0], hessian)).real
    assert_close(tangent().eigenvalues(z[None])[0], np.sort(ricci - ricci.mean())[::-1], 1e-3)


def test_a_lower_tolerance_gives_a_finer_fibre_metric_and_keeps_the_kahler_metric():
    fit, tol = fits.three_terms(), tangent().error.value / 3
    finer = fit.model.hym(fit.metric, tol=tol, seconds=LONG, start=fit.hym)
    assert finer.converged and finer.metric is fit.metric
    squares = fit.points.mean((finer.eigenvalues(fit.points.z) ** 2).mean(1))
    assert_covers(squares, finer.error.value**2, 8 * finer.error.value * finer.error.error)


def test_a_twist_of_the_cotangent_bundle_in_two_factors_has_the_inverse_metric():
    fit, V = fits.kernel(), fits.kernel().X.tangent_bundle.dual(1, -1)
    hym = V.compile().hym(fit.metric, tol=10, seconds=LONG)
    (z,), (u,), _ = fit.frames(1)
    disc, (v,) = Disc(fit.X, z, u), hym.frames(z[None])
    paired = v @ u.T
    dual = paired @ np.linalg.inv(fit.metric.gram(z[None], u[None])[0]).T @ dagger(paired)
    assert_close(dual / dual[0, 0], np.eye(2))

    def fibre_metric(w):
        return hym.gram(disc.at(w)[0], disc.sections(V, v, w))

    (d,), (dbar,) = derivatives(fibre_metric, disc.origin)
    (mixed,), _ = derivatives(lambda w: derivatives(fibre_metric, w)[1], disc.origin)
    assert_close(hym.curvature(z[None], u[None], v[None])[0], d[:, None] @ dbar - mixed, 1e-5)


def test_one_solve_serves_an_orbit_of_classes_and_gives_the_harmonic_forms():
    """By Serre duality eta / conj Omega = conj(s) / H for a section s of O(1)."""
    fit = fits.turned_line()
    corrections = fit.forms._solved[0].forms.corrections
    assert isinstance(corrections, TiedCorrections) and len(corrections._orbits) == 1
    assert corrections.unknowns < corrections._used.sum() / 3
    z, u, v = fit.frames(200)
    found = fit.forms.values(z, u)[:, 0, :, 0] / omega(fit.X, z, u).conj()[:, None]
    sections = z.conj() * abs(v[:, 0]) ** 2
    assert_close(sections @ np.linalg.lstsq(sections, found)[0], found, 5e-3)


def test_the_weil_petersson_metric_of_the_fermat_quartic_is_a_product_of_gamma_functions():
    X = hk.examples.fermat(4)
    classes = [c for c in X.tangent_bundle.h1_basis() if c.polynomial is not None]
    powers = np.array([sympy.Poly(c.polynomial, *X.ambient.coordinates).monoms()[0] for c in classes])
    ratio = np.vectorize(lambda x: gamma(x) / gamma(1 - x))
    exact = np.prod(ratio((powers + 1) / 4) / ratio(1 / 4), 1)
    found = X.compile().weil_petersson(classes, tol=3e-3, seconds=LONG)
    assert found.shape == (19, 19) and (found.error.diagonal() < 3.1e-3 * exact).all()
    assert_covers(found, np.diag(exact))


def test_the_weil_petersson_metric_with_two_equations():
    X = hk.examples.two_cubics(0.5)
    z = X.ambient.coordinates
    found = X.compile().weil_petersson(
        [[-3 * sympy.prod(z[3:]), -3 * sympy.prod(z[:3])]], tol=1e-2, seconds=LONG
    )
    assert_covers(found, 0.602619328)


def test_the_weil_petersson_metric_is_the_norm_of_the_harmonic_forms():
    fit = fits.three_terms()
    classes = [sympy.prod(fit.X.ambient.coordinates)]
    forms = fit.model.harmonic_forms(tangent(), classes, tol=2e-3, seconds=LONG)
    direct, harmonic = (fit.model.weil_petersson(given, tol=5e-3, seconds=LONG) for given in (classes, forms))
    assert_covers(direct, harmonic.value, 4 * harmonic.error)


def test_the_weil_petersson_metric_in_two_factors_depends_only_on_the_classes():
    fit = fits.kernel()
    (a, b), (x, y, z) = fit.X.ambient.factors
    (p,), first, second = fit.X.equations, a * b * x * y * z, a**2 * x * y * z
    moved = sympy.expand(first + sympy.I * second + p / 4 + a * p.diff(b) / 8 + x * p.diff(y) / 8)
    plain, other = (
        fit.model.weil_petersson(classes, tol=3e-2, seconds=LONG)
        for classes in ([first, second], [first, moved])
    )
    mixing = np.array([[1, 0], [1, 1j]])
    assert_covers(other, mixing @ plain.value @ dagger(mixing), 4 * plain.error.sum())


def test_what_has_no_weil_petersson_metric_is_refused():
    model = fits.three_terms().model
    z = model.manifold.ambient.coordinates
    with pytest.raises(hk.InputError, match="no polynomial names"):
        model.weil_petersson()
    with pytest.raises(hk.InputError, match="zero in H"):
        model.weil_petersson([sympy.expand(z[1] * model.manifold.equations[0].diff(z[0]))])
    with pytest.raises(hk.InputError, match="tangent_bundle"):
        model.weil_petersson(model.harmonic_forms(tangent(), [], bundle=model.bundle.dual))
    assert model.weil_petersson([]).shape == (0, 0)
