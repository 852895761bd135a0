"""The manifolds and point sets of cymetric and cymyc, against their conventions written out afresh."""

from functools import cache
from math import pi

import numpy as np
import pytest
import sympy
from fits import assert_covers, kernel, line

import hymkit as hk
from hymkit.archive import FormatError

QUINTIC = np.vstack([5 * np.eye(5, dtype=int), np.ones(5, int)])


def test_one_array_or_a_list_per_equation_gives_the_manifold_as_written():
    expected, coefficients = hk.examples.dwork(5, sympy.Rational(1, 10)), np.array([1, 1, 1, 1, 1, -0.5])
    for monomials, values in (QUINTIC, coefficients), ([QUINTIC], [coefficients.astype(np.complex64)]):
        assert hk.manifold_from_arrays(monomials, values, np.array([4])) == expected
    X = hk.CalabiYau.generic([[1, 1, 1], [2, 0, 3], [1, 2, 0]])
    assert hk.manifold_from_arrays(*hk.manifold_to_arrays(X)) == X
    assert hk.kahler_from_kmoduli(np.array([12, 0.1], np.complex64)) == [12, sympy.Rational(1, 10)]


@pytest.mark.parametrize(
    ("monomials", "coefficients", "ambient", "message"),
    [
        (QUINTIC, np.ones(5), [4], "shape"),
        (QUINTIC, np.ones(6), [3], "4 exponents"),
        (QUINTIC / 2, np.ones(6), [4], "whole numbers"),
        (-QUINTIC, np.ones(6), [4], "at least 0"),
        ([QUINTIC] * 2, [np.ones(6)], [4], "each of 2 equations"),
        (QUINTIC, ["1"] * 6, [4], "numbers for coefficients"),
    ],
)
def test_mistakes_in_the_arrays_are_named(monomials, coefficients, ambient, message):
    with pytest.raises(hk.InputError, match=message):
        hk.manifold_from_arrays(monomials, coefficients, ambient)


def fubini_study(z, X, kahler):
    """Their ambient metric, d dbar K / pi."""
    metric = np.zeros((len(z), z.shape[1], z.shape[1]), complex)
    for part, t in zip(X.ambient.slices, kahler, strict=True):
        size, w = (abs(z[:, part]) ** 2).sum(1)[:, None, None], z[:, part]
        metric[:, part, part] = (
            t / pi * (np.eye(w.shape[1]) - w.conj()[:, :, None] * w[:, None] / size) / size
        )
    return metric


@cache
def two_equations():
    return hk.CalabiYau.generic([[3, 2, 2]]).compile()


@pytest.mark.parametrize(("model", "kahler"), [(lambda: kernel().model, [1, 2]), (two_equations, [3])])
def test_exported_points_keep_cymetric_s_conventions(tmp_path, model, kahler):
    model, path = model(), tmp_path / "dataset.npz"
    X, kappa = model.manifold, hk.write_cymetric_points(path, model, 8000, kahler=kahler, validation=0.5)
    with np.load(path) as file:
        (weight, omega), pullbacks = file["y_val"].T, file["val_pullbacks"]
        z = [1, 1j] @ file["X_val"].reshape(4000, 2, -1)
        assert file["X_train"].shape == file["X_val"].shape and file["y_train"].shape == (4000, 2)
    assert all(((z[:, part] == 1).sum(1) == 1).all() for part in X.ambient.slices) and abs(z).max() == 1
    jacobian = sympy.lambdify(
        X.ambient.coordinates, sympy.Matrix(X.equations).jacobian(X.ambient.coordinates)
    )
    gradients = np.array([jacobian(*point) for point in z])
    assert abs(gradients @ pullbacks.swapaxes(1, 2)).max() < 1e-10
    for point, rows, pullback, size in list(zip(z, gradients, pullbacks, omega, strict=True))[:50]:
        solved = []
        for row in rows:
            solved.append(max(set(np.flatnonzero(point != 1)) - set(solved), key=lambda j: abs(row[j])))
        assert np.array_equal(
            np.delete(pullback, [*solved, *np.flatnonzero(point == 1)], 1), np.eye(X.dimension)
        )
        assert size == pytest.approx(abs(np.linalg.det(rows[:, solved])) ** -2)
    determinants = np.linalg.det(
        pullbacks @ fubini_study(z, X, kahler) @ pullbacks.conj().swapaxes(1, 2)
    ).real
    volume, intersection = np.mean(weight * determinants / omega), X.intersection_numbers
    for _ in range(X.dimension):
        intersection = intersection @ kahler
    assert volume == pytest.approx(intersection, rel=0.05)
    assert kappa == pytest.approx(volume / weight.mean(), rel=0.05)


def columns(points):
    return np.hstack([points.z.real, points.z.imag]), 7 * points.weights


@pytest.mark.parametrize("layout", ["cymetric", "cymyc", "cymyc whole", "cymyc scan"])
def test_imported_points_are_polished_and_weighted_as_ours(tmp_path, layout):
    fit = line()
    x, w = columns(fit.points)
    x, y = x.astype(np.float32), np.column_stack([w, 0 * w + 1])
    arrays = {
        "cymetric": {"X_train": x[:3000], "y_train": y[:3000], "X_val": x[3000:], "y_val": y[3000:]},
        "cymyc": {"x_train": x[:3000], "y_train": y[:3000], "x_val": x[3000:], "y_val": y[3000:]},
        "cymyc whole": {"x": x, "w": w, "dVol_Omega": w},
        "cymyc scan": {"x": 2j * fit.points.z, "w": w},
    }
    np.savez(tmp_path / "dataset.npz", **arrays[layout], never_opened=np.array([{}]))
    points = hk.read_points(tmp_path / "dataset.npz", fit.model)
    assert abs((points.z**3).sum(1)).max() < 1e-14 and np.allclose(points.weights, fit.points.weights)
    assert np.allclose(abs(points.z), abs(fit.points.z), atol=1e-6)
    # A flat metric has the same det g / |Omega|^2 everywhere, which gives the integral of |Omega|^2.
    assert_covers(points.omega_volume, fit.metric.volume / fit.metric.eta(points.z[:1])[0])
    assert points.omega_volume.error < 0.02 * points.omega_volume.value


def test_point_sets_that_do_not_fit_are_refused(tmp_path):
    path, (x, w) = tmp_path / "dataset.npz", columns(line().points)
    for arrays, error, message in (
        ({"x": x * [1.01, 1, 1, 1.01, 1, 1], "w": w}, hk.InputError, "has no equations"),
        ({"x": x[:, :4], "w": w}, hk.InputError, r"shape \(N, 6\)"),
        ({"x": x, "w": -w}, hk.InputError, "positive weights"),
        ({"x": x}, FormatError, r"holds \['x'\]"),
    ):
        np.savez(path, **arrays)
        with pytest.raises(error, match=message):
            hk.read_points(path, line().model)
    path.write_bytes(b"\x80\x04}.")
    with pytest.raises(FormatError, match="another format"):
        hk.read_points(path, line().model)
