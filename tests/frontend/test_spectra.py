"""Spectra and Riemann curvature, against flat tori, Landau levels, the quintic and finite differences."""

import fits
import numpy as np
import pytest
from discs import Disc, assert_close, complex_normal, derivatives
from fits import LONG, assert_covers

import hymkit as hk
from hymkit.numerics import spectrum as solver

HEXAGONAL = 8 * np.pi**2 / np.sqrt(3)


def disc_of(fit):
    (z,), (u,), _ = fit.frames(1)
    return Disc(fit.X, z, u)


@pytest.mark.parametrize("symmetry", [True, False])
def test_the_fermat_cubic_is_the_hexagonal_torus(symmetry):
    fit = fits.turned_line()
    spectrum = fit.metric.spectrum(20, tol=1e-3, seconds=LONG, symmetry=symmetry)
    assert spectrum.converged and len(spectrum) == 20 and spectrum.multiplicities == (1, 6, 6, 6, 12)
    assert_covers(spectrum.levels, HEXAGONAL * np.array([0, 1, 3, 4, 7]))
    assert_covers(spectrum.eigenvalues, HEXAGONAL * np.repeat([0, 1, 3, 4, 7], [1, 6, 6, 6, 1]))

    values = spectrum.values(fit.points.z)
    assert_covers(fit.points.mean(values[:, :, None] * values[:, None].conj()), np.eye(20), 0.05)
    disc = disc_of(fit)
    (hessian,), _ = derivatives(
        lambda w: derivatives(lambda w: spectrum.values(disc.at(w)[0]), w)[1], disc.origin
    )
    laplacian = -4 * fit.metric.volume * hessian[0, 0] / fit.metric.gram(*disc.at(disc.origin))[0, 0, 0]
    assert_close(laplacian, spectrum.eigenvalues.value * spectrum.values(disc.z[None])[0], 2e-2)


@pytest.mark.parametrize(("degrees", "levels"), [([-1], [1, 2, 3]), ([1, 1], [0, 1])])
def test_line_bundles_on_a_torus_have_landau_levels(degrees, levels):
    fit = fits.turned_line()
    hym = hk.Monad(fit.X, B=degrees).compile().hym(fit.metric)
    spectrum, copies = hym.spectrum(7, tol=1e-3, seconds=LONG), 3 * len(degrees)
    assert spectrum.multiplicities == (copies,) * len(levels)
    assert_covers(spectrum.levels, 6 * np.pi * np.array(levels))
    z = 3j * fit.points.z
    assert_covers(fit.points.mean(hym.gram(z, spectrum.values(z))), np.eye(7), 0.05)


def test_the_eigensections_of_a_bundle_of_rank_two_solve_the_equation():
    fit = fits.cokernel()
    spectrum, disc = fit.hym.spectrum(6, tol=3e-3, seconds=LONG), disc_of(fit)
    (v,) = fit.hym.frames(disc.z[None])

    def fibre_metric(w):
        return fit.hym.gram(disc.at(w)[0], disc.sections(fit.V, v, w))

    def components(w):
        z = disc.at(w)[0]
        return fits.pair(fit.hym, z, spectrum.values(z), disc.sections(fit.V, v, w)) @ np.linalg.inv(
            fibre_metric(w)
        )

    (second,), _ = derivatives(
        lambda w: derivatives(components, w)[1] @ fibre_metric(w)[:, None], disc.origin
    )
    inverse = np.linalg.inv(fit.metric.gram(*disc.at(disc.origin))[0])
    laplacian = -2 * np.sqrt(fit.metric.volume) * np.einsum("nm,mnab->ab", inverse, second)
    assert_close(laplacian, spectrum.eigenvalues.value[:, None] * components(disc.origin)[0], 0.2)
    assert spectrum.converged and spectrum.eigenvalues.value[0] > 1


def test_the_fermat_quintic_has_the_published_multiplicities():
    metric = hk.examples.fermat(5).compile().ricci_flat(tol=5e-3, seconds=LONG)
    spectrum = metric.spectrum(106, tol=1e-2, seconds=LONG)
    assert spectrum.multiplicities == (1, 20, 20, 4, 60, 30)
    np.testing.assert_allclose(spectrum.levels.value[1:], [41.1, 78.5, 84, 94.5, 101], rtol=0.02)


def test_a_rough_metric_gives_wide_errors_that_cover_the_truth():
    with pytest.warns(hk.ConvergenceWarning):
        metric = fits.turned_line().model.ricci_flat([2.5], seconds=0)
    with pytest.warns(hk.ConvergenceWarning, match="spectrum"):
        spectrum = metric.spectrum(7, seconds=0)
    assert not spectrum.converged and spectrum.error_budget["metric"] > 0.01
    assert_covers(spectrum.eigenvalues[1:], HEXAGONAL)


def test_counts_that_cannot_be_served_are_refused(monkeypatch):
    metric = fits.turned_line().metric
    with pytest.raises(hk.InputError, match="number of eigenvalues"):
        metric.spectrum(0)
    with pytest.raises(hk.SizeError, match="at most"):
        metric.spectrum(10**6)
    monkeypatch.setattr(solver, "most_unknowns", lambda: 1)
    with pytest.raises(hk.SizeError, match="fewer eigenvalues"):
        metric.spectrum(50)


def test_the_riemann_tensor_is_that_of_the_metric():
    fit = fits.kernel()
    disc = disc_of(fit)

    def metric(w):
        return fit.metric.gram(*disc.at(w))

    (d,), (dbar,) = derivatives(metric, disc.origin)
    (mixed,), _ = derivatives(lambda w: derivatives(metric, w)[1], disc.origin)
    expected = d[:, None] @ np.linalg.inv(metric(disc.origin)[0]) @ dbar - mixed
    z, u = disc.at(disc.origin)
    a = complex_normal(0, 3, 2) * [[1], [1e-6], [0]]
    found = fit.metric.riemann(2j * z, 2j * a @ u)[0]
    moved = np.einsum("ai,bj,ck,dl,ijkl->abcd", a, a.conj(), a, a.conj(), expected)
    assert_close(found, moved, 1e-5)
    assert_close(found[0, 1, 1, 0], moved[0, 1, 1, 0], 1e-4)


def test_the_euler_form_of_a_k3_integrates_to_24():
    found = fits.kernel().metric.integrated_euler_number(tol=0.03, seconds=LONG)
    assert_covers(found, 24)
    assert found.error < 0.8
