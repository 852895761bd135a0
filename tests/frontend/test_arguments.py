"""Bad arguments give clear errors, before any number."""

import fits
import numpy as np
import pytest
import sympy

import hymkit as hk


@pytest.mark.parametrize(
    "setting",
    [
        {"tol": -1},
        {"tol": float("nan")},
        {"tol": "small"},
        {"seconds": float("inf")},
        {"seconds": None},
        {"seed": -1},
        {"seed": 0.5},
        {"symmetry": "no"},
        {"ansatz": "magic"},
        {"start": 3},
    ],
)
def test_bad_settings_are_named(setting):
    with pytest.raises(hk.InputError, match=next(iter(setting))):
        fits.line().model.ricci_flat(**setting)


@pytest.mark.parametrize("kahler", [[0], [1, 1], [1j], [float("nan")]])
def test_bad_kahler_classes_are_refused(kahler):
    with pytest.raises(hk.InputError, match="Kähler"):
        fits.line().model.ricci_flat(kahler)


def test_bad_points_and_vectors_are_refused():
    fit = fits.three_terms()
    z, u, v = fit.frames(4)
    for arguments, message in [
        ((z + 1e-3, u), "points z of the manifold"),
        ((0 * z, u), "zero factor"),
        ((z * np.nan, u), "finite"),
        ((z[0], u[0]), "shape"),
        ((z, u[:3]), "shape"),
        (("points", u), "numbers"),
        ((z, u + 1e-3), r"dp\(u\) = 0"),
    ]:
        with pytest.raises(hk.InputError, match=message):
            fit.metric.gram(*arguments)
    with pytest.raises(hk.InputError, match="f v = 0"):
        fit.hym.gram(z, v + 1e-3)


def test_results_of_another_model_are_refused():
    mine, other = fits.three_terms(), fits.cokernel()
    for call, message in [
        (lambda: mine.model.hym(other.metric), "Expected a metric on"),
        (lambda: mine.model.hym(mine.hym), "ricci_flat"),
        (lambda: mine.model.harmonic_forms(other.hym), "for this bundle"),
        (lambda: mine.model.harmonic_forms(mine.metric), "model.hym"),
        (lambda: mine.model.matter_metric(other.forms), "for this bundle"),
        (lambda: mine.model.yukawas(mine.forms, kahler=[1]), "forms alone"),
        (lambda: mine.X.compile().hym(mine.metric), r"V\.compile"),
    ]:
        with pytest.raises(hk.InputError, match=message):
            call()


def test_a_start_must_have_the_same_shape():
    mine = fits.three_terms()
    with pytest.raises(hk.InputError, match="start="):
        mine.model.ricci_flat(start=fits.line().metric)
    with pytest.raises(hk.InputError, match="start="):
        mine.model.hym(mine.metric, start=fits.cokernel().hym)


def test_parameters_need_values_and_zero_is_one():
    psi = sympy.Symbol("psi")
    X = hk.examples.dwork(3, psi)
    with pytest.raises(hk.InputError, match="values for psi"):
        X.compile()
    assert X.compile(values={psi: 0}).manifold == hk.examples.fermat(3)
    with pytest.raises(hk.SingularError):
        X.compile(values={psi: 1})
