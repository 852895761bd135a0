"""Harmonic forms by a network, against the algebraic ones in the same metrics."""

from functools import cache

import fits
import numpy as np
import pytest
from discs import assert_close, complex_normal
from fits import LONG, unitary_forms

import hymkit as hk
from hymkit.numerics.form_training import class_curves

SMALL = hk.Network(widths=(16,))


@cache
def trained(example):
    fit = example()
    return fit.model.harmonic_forms(fit.hym, fit.forms.classes, ansatz=SMALL, tol=1, seconds=LONG)


def excess(fit, forms, harmonic):
    """The squared distance of each form from the harmonic one, relative to that."""
    z, u, _ = fit.frames(2048)
    found, exact = (unitary_forms(each, z, u) for each in (forms, harmonic))
    distances, sizes = (fit.points.weights[:2048] @ (abs(x) ** 2).sum(2) for x in (found - exact, exact))
    return distances / sizes


@pytest.mark.parametrize("example", [fits.line, fits.kernel])
def test_the_error_covers_the_distance_from_the_harmonic_forms(example):
    fit, forms = example(), trained(example)
    assert forms.error < 0.05
    assert excess(fit, forms, fit.forms).max() < (forms.error**0.5 + fit.forms.error**0.5) ** 2


def test_the_curves_are_those_of_the_classes_that_were_asked_for():
    fit, basis = fits.line(), trained(fits.line).training
    assert (np.diff(basis["points"]) > 0).all() and basis["points"][0] == 0
    assert (basis["rayleigh"][-1] < basis["rayleigh"][0] / 10).all()
    G = fit.model.matter_metric(trained(fits.line), tol=1e-2, seconds=LONG).value
    assert basis["spectrum"][-1] == pytest.approx(np.linalg.eigvalsh(G), rel=0.05)
    assert fit.forms.training == {}

    a, b, c = fit.forms.classes
    options = {"ansatz": SMALL, "seconds": 0}
    with pytest.warns(hk.ConvergenceWarning):
        mixed = fit.model.harmonic_forms(fit.hym, [a + 2j * b - c], **options)
    assert mixed.error > 1 and list(mixed.training["points"]) == [0]
    squares = basis["codifferential"][0] ** 2 @ [1, 4, 1]
    assert mixed.training["codifferential"][0, 0] ** 2 == pytest.approx(squares)


def test_summands_are_trained_in_turn():
    def table(points, sizes):
        sizes = np.reshape(sizes, (-1, 1, 1))
        return {"points": np.array(points), "forms": sizes, "codifferentials": sizes**2}

    parts = (table([0, 5], [4, 2]), np.eye(2)[:, :1]), (table([0, 1, 3], [9, 7, 1]), np.eye(2)[:, 1:])
    curves = class_curves(parts)
    assert curves["points"].tolist() == [0, 5, 6, 8]
    assert curves["rayleigh"].tolist() == [[4, 9], [2, 9], [2, 7], [2, 1]]
    assert curves["spectrum"][-1].tolist() == [1, 2]


def test_adamw_reaches_the_same_forms():
    fit, ansatz = fits.line(), hk.Network(widths=(16,), optimiser=hk.AdamW(rate=1e-2, batch=512))
    forms = fit.model.harmonic_forms(fit.hym, ansatz=ansatz, tol=1e-2, seconds=LONG)
    assert forms.converged and excess(fit, forms, fit.forms).max() < 1e-2


def test_a_saved_network_gives_the_same_forms(tmp_path):
    fit, forms = fits.kernel(), trained(fits.kernel)
    forms.save(tmp_path / "forms.hk")
    loaded, (z, u, _) = hk.load(tmp_path / "forms.hk", fit.model), fit.frames(8)
    assert (loaded.error, loaded.settings) == (forms.error, forms.settings)
    assert all(np.allclose(loaded.training[name], curve) for name, curve in forms.training.items())
    mixing = complex_normal(0, 1, 2)
    assert_close(loaded.values(z, u), forms.values(z, u))
    assert_close(loaded.values(z, mixing @ u), np.einsum("am,pmci->paci", mixing.conj(), forms.values(z, u)))


@pytest.mark.parametrize("options", [{"widths": (3000, 3000)}, {"extra_twist": 1000}])
def test_a_network_that_is_too_large_is_refused(options):
    with pytest.raises(hk.SizeError, match="harmonic forms"):
        fits.line().model.harmonic_forms(fits.line().hym, ansatz=hk.Network(**options))
