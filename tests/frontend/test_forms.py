"""Harmonic forms and the matter metric, on a curve, where they are known exactly, and on surfaces."""

import fits
import numpy as np
import pytest
from discs import assert_close, complex_normal, dagger, omega
from fits import LONG, assert_covers, unitary_forms

import hymkit as hk
from hymkit.numerics import harmonic
from hymkit.numerics.corrections import Sections
from hymkit.numerics.device import double_precision
from hymkit.numerics.full_corrections import FullCorrections


def overlaps(fit, left, right):
    """<left_a conj right_b> in the measure det g."""
    eta = fit.metric.eta(fit.points.z)
    return fit.points.mean((eta / fit.points.mean(eta).value)[:, None, None] * (left @ dagger(right)))


def test_harmonic_forms_on_a_curve_are_conjugate_to_holomorphic_sections():
    """By Serre duality eta / conj Omega = conj(s) / H for a section s of O(1). The class fixes s."""
    fit = fits.line()
    z, u, v = fit.frames()
    fitted, reference = (
        fit.forms.values(z, u, corrected)[:, 0, :, 0] / omega(fit.X, z, u).conj()[:, None]
        for corrected in (True, False)
    )
    sections = z.conj() * abs(v[:, 0]) ** 2
    assert_close(sections @ np.linalg.lstsq(sections, fitted)[0], fitted, 1e-2)
    pairing = fit.points.mean(reference[:, :, None] * z[:, None])
    change = fit.points.mean((fitted - reference)[:, :, None] * z[:, None])
    assert_covers(change, 0)
    assert change.error.max() < 0.02 * abs(pairing.value).max()


@pytest.mark.parametrize("example", [fits.line, fits.cokernel, fits.three_terms, fits.kernel])
def test_harmonic_forms_are_the_shortest_and_orthogonal_to_their_corrections(example):
    fit = example()
    z, u, _ = fit.frames()
    best, reference = (unitary_forms(fit.forms, z, u, corrected) for corrected in (True, False))
    sizes = np.diagonal(overlaps(fit, best, best).value).real
    gain = np.diagonal(overlaps(fit, reference - best, reference + best).value).real
    assert fit.forms.converged and (gain > 0).all()
    # An error e in a form adds |e|^2 to its norm, and at most |e| |correction| to this overlap.
    cross = overlaps(fit, reference - best, best)[np.diag_indices(len(sizes))]
    assert_covers(cross, 0, 2 * np.sqrt(fit.forms.error * sizes * gain))


def test_the_matter_metric_is_the_gram_matrix_of_complex_combinations():
    fit, mixing = fits.line(), complex_normal(0, 2, 3).round(2)
    basis = fit.V.h1_basis()
    classes = [row[0] * basis[0] + row[1] * basis[1] + row[2] * basis[2] for row in mixing.tolist()]
    forms = fit.model.harmonic_forms(fit.hym, classes, tol=1e-5, seconds=LONG)
    z, u, _ = fit.frames()
    values = unitary_forms(forms, z, u)
    assert_close(values, mixing @ unitary_forms(fit.forms, z, u))
    G = fit.model.matter_metric(forms, tol=1e-3, seconds=LONG)
    assert abs(G.value[0, 1].imag) > 0.1 * G.value[0, 0].real
    assert_covers(overlaps(fit, values, values), G.value, 4 * G.error)


@pytest.fixture(scope="module")
def fine_matter_metric():
    return fits.line().model.matter_metric(fits.line().forms, tol=1e-3, seconds=LONG)


def test_symmetry_changes_no_matter_metric(fine_matter_metric):
    fit = fits.line()
    forms = fit.model.harmonic_forms(fit.hym, tol=1e-4, seconds=LONG, symmetry=False)
    G = fit.model.matter_metric(forms, tol=1e-3, seconds=LONG, symmetry=False, seed=1)
    assert_covers(G, fine_matter_metric.value, 4 * fine_matter_metric.error)
    assert G.error.max() < 3e-3 * abs(G.value).max()


def test_the_scale_of_a_line_bundle_is_a_convention_and_no_source_of_error():
    """The constant in the Abelian potential scales G. It makes the mean of log H zero where |z_i| = 1."""
    fit = fits.Fit(fits.double_plane().O(2, -1), 5e-2, 5e-2, 1e-2, kahler=[2, 3])
    scale = fit.points.mean(np.log(abs(fit.frames()[2][:, 0, 0])))
    assert_covers(scale, 0, 4 * scale.error)
    G = fit.model.matter_metric(fit.forms, tol=1e-2, seconds=LONG)
    assert G.error.max() < 0.03 * abs(G.value).max()


def test_matrix_free_corrections_reach_the_same_forms(monkeypatch):
    fit = fits.line()
    z, u, _ = fit.frames()
    exact, reference = (unitary_forms(fit.forms, z, u, corrected) for corrected in (True, False))
    monkeypatch.setattr(harmonic, "most_unknowns", lambda: 0)
    forms = fit.model.harmonic_forms(fit.hym, tol=1e-3, seconds=LONG, symmetry=False)
    assert isinstance(forms._solved[0].forms.corrections, FullCorrections)
    assert np.linalg.norm(unitary_forms(forms, z, u) - exact) < 0.1 * np.linalg.norm(reference - exact)


def test_empty_bases_give_empty_arrays():
    fit = fits.cokernel()
    model = fit.X.O(0).compile()
    forms = model.harmonic_forms(model.hym(fit.metric))
    z, u, _ = fit.frames(3)
    assert len(forms) == 0 and forms.converged
    assert forms.values(z, u).shape == (3, 2, 0, 1) and model.matter_metric(forms).shape == (0, 0)


@pytest.mark.parametrize("example", [fits.line, fits.cokernel])
def test_couplings_need_a_threefold(example):
    fit = example()
    for call in (fit.model.yukawas, fit.model.integrated_residues):
        with pytest.raises(hk.InputError, match="threefold"):
            call(fit.forms)


@double_precision()
def test_raising_the_twist_nearly_keeps_the_corrections():
    """It multiplies by |z|^2 exp(-K), which is constant up to the difference of two Kähler potentials."""
    fit = fits.cokernel()
    forms = fit.forms._solved[0].forms
    metric, degrees = fit.metric._fitted, forms.metric.fibres.bundle.degrees
    block = forms.gauged(metric.unitary(next(metric.geometry.stream(0, "test"))))
    low, high = (FullCorrections(Sections(metric, degrees, np.array([k])), np.arange(2)) for k in (1, 2))
    low._coefficients = complex_normal(0, *low._coefficients.shape)
    high.start_from(low, block)
    before, after = low.exact_forms(block), high.exact_forms(block)
    assert np.linalg.norm(after - before) < 0.2 * np.linalg.norm(before)
