"""The public evaluators: against finite differences in an explicit chart, and under changes of frame."""

import fits
import numpy as np
import pytest
from discs import (
    Disc,
    assert_close,
    complex_normal,
    dagger,
    derivatives,
    euler_vectors,
    evaluated,
    omega,
    volume,
)
from hypothesis import given, settings
from hypothesis import strategies as st

from hymkit import InputError

seeds = st.integers(0, 2**32)
few = settings(max_examples=3)


@pytest.fixture(scope="module", params=["line", "cokernel", "three_terms", "kernel"])
def fit(request):
    return getattr(fits, request.param)()


class Patch:
    """A chart and a holomorphic frame near one point, neither of them unitary."""

    def __init__(self, fit):
        (z,), (u,), (v,) = fit.frames(1)
        self.fit, self.disc = (
            fit,
            Disc(fit.X, z, (np.eye(len(u)) + 0.3 * complex_normal(0, len(u), len(u))) @ u),
        )
        self.origin, self.v = self.disc.origin, complex_normal(1, len(v), len(v)) @ v
        self.z, self.u = self.disc.at(self.origin)

    def sections(self, w):
        return self.disc.sections(self.fit.V, self.v, w)

    def metric(self, w):
        return self.fit.metric.gram(*self.disc.at(w))

    def fibre_metric(self, w):
        return self.fit.hym.gram(self.disc.at(w)[0], self.sections(w))

    def paired_forms(self, w, harmonic):
        """H(eta_a(conj d_nu), conj v_b), (N, n, classes, rank)."""
        z, u = self.disc.at(w)
        return fits.pair(self.fit.hym, z, self.fit.forms.values(z, u, harmonic), self.sections(w))


@pytest.fixture(scope="module")
def patch(fit):
    return Patch(fit)


def test_metric_is_kahler(patch):
    (d,), _ = derivatives(patch.metric, patch.origin)
    assert_close(d, d.swapaxes(0, 1), 1e-6)


def test_eta_is_det_g_over_omega_squared(fit):
    z, u, _ = fit.frames(5)
    assert_close(fit.metric.eta(z), np.linalg.det(fit.metric.gram(z, u)) / abs(omega(fit.X, z, u)) ** 2)


def test_curvature_is_that_of_the_fibre_metric(fit, patch):
    (H,), ((d,), (dbar,)) = patch.fibre_metric(patch.origin), derivatives(patch.fibre_metric, patch.origin)
    (mixed,), _ = derivatives(lambda w: derivatives(patch.fibre_metric, w)[1], patch.origin)
    expected = d[:, None] @ np.linalg.inv(H) @ dbar - mixed
    assert_close(fit.hym.curvature(patch.z, patch.u, patch.v[None])[0], expected, 1e-5)

    traced = np.einsum("nm,mnab->ab", np.linalg.inv(patch.metric(patch.origin)[0]), expected)
    assert_close(fit.hym.mean_curvature(patch.z, patch.v[None])[0], traced, 1e-3)
    eigenvalues = np.sort(np.linalg.eigvals(traced @ np.linalg.inv(H)).real)[::-1]
    assert_close(fit.hym.eigenvalues(patch.z)[0], eigenvalues, 1e-3)


def test_connection_is_compatible_with_the_metric(fit, patch):
    v, dv = patch.v[None], derivatives(patch.sections, patch.origin)[0]
    found = fits.pair(fit.hym, patch.z, fit.hym.connection(patch.z, patch.u, v, dv), v)
    assert_close(found, derivatives(patch.fibre_metric, patch.origin)[0], 1e-6)


@pytest.mark.parametrize("harmonic", [False, True])
def test_forms_are_closed(patch, harmonic):
    def components(w):
        return patch.paired_forms(w, harmonic) @ np.linalg.inv(patch.fibre_metric(w))[:, None]

    _, (dbar,) = derivatives(components, patch.origin)
    assert_close(dbar, dbar.swapaxes(0, 1), 1e-5)


def test_codifferential_in_the_fit_is_the_true_one(fit, patch):
    """The solver's closed form of dbar^dagger eta, against g^{nu mu} d_mu H(eta_nu, conj v)."""
    (d,), _ = derivatives(lambda w: patch.paired_forms(w, True), patch.origin)
    paired = np.einsum("nm,mnab->ab", np.linalg.inv(patch.metric(patch.origin)[0]), d)
    expected = paired @ np.linalg.inv(patch.fibre_metric(patch.origin)[0]) @ dagger(paired)
    found = fits.codifferentials(fit.forms, patch.z)[0]
    assert_close(found @ dagger(found), expected, 1e-2)


def test_frames_are_orthonormal_and_lie_in_the_kernel(fit):
    z, _, v = fit.frames(5)
    assert_close(fit.hym.gram(z, v), np.tile(np.eye(fit.V.rank), (5, 1, 1)))
    np.testing.assert_allclose(evaluated(fit.V.f, fit.X, z) @ v.swapaxes(1, 2), 0, atol=1e-10)


@pytest.mark.parametrize("example", [fits.cokernel, fits.three_terms])
def test_volume_form_has_unit_length(example):
    z, _, v = example().frames(5)
    assert_close(abs(volume(example().V, z, v)), np.ones(5))


def least_change(fit, z, u, v):
    """The dv of least Fubini-Study norm with d(f v) = 0."""
    if not fit.V.C:
        return np.zeros((len(z), u.shape[1], *v.shape[1:]))
    f = evaluated(fit.V.f, fit.X, z)
    df = np.stack([evaluated(fit.V.f.diff(x), fit.X, z) for x in fit.X.ambient.coordinates], 1)
    lengths = np.exp(np.log(np.linalg.norm(euler_vectors(fit.X, z), axis=2)) @ np.transpose(fit.V.B))
    beta = lengths[:, :, None] * np.linalg.pinv(f * lengths[:, None])
    return -np.einsum("pac,pmj,pjcb,pkb->pmka", beta, u, df, v)


def tensors(fit, z, u, v):
    """Everything that evaluates to numbers with only tangent and fibre indices."""
    hym = fit.hym
    return {
        "g": fit.metric.gram(z, u),
        "eta": fit.metric.eta(z),
        "H": hym.gram(z, v),
        "F": hym.curvature(z, u, v),
        "trace": hym.mean_curvature(z, v),
        "forms": fits.pair(hym, z, fit.forms.values(z, u), v),
        "connection": fits.pair(hym, z, hym.connection(z, u, v, least_change(fit, z, u, v)), v),
    }


def assert_same(found, expected, but=()):
    for name in expected.keys() - set(but):
        assert_close(found[name], expected[name], 1e-7)


@few
@given(seed=seeds)
def test_homogeneous_scale_changes_nothing(fit, seed):
    z, u, v = fit.frames(3)
    logs = 3 * complex_normal(seed, 3, len(fit.X.ambient.dimensions))
    scale = np.exp(logs @ euler_vectors(fit.X, np.ones_like(z))[0])
    moved = z * scale, u * scale[:, None], v * np.exp(logs @ np.transpose(fit.V.B))[:, None]
    assert_same(tensors(fit, *moved), tensors(fit, z, u, v))


@few
@given(seed=seeds)
def test_euler_vectors_and_the_image_of_g_count_as_zero(fit, seed):
    z, u, v = fit.frames(3)
    euler, image = euler_vectors(fit.X, z), evaluated(fit.V.g, fit.X, z).swapaxes(1, 2)
    moved_u = u + complex_normal(seed, 3, u.shape[1], euler.shape[1]) @ euler
    moved_v = v + complex_normal(seed + 1, 3, v.shape[1], image.shape[1]) @ image
    assert_same(tensors(fit, z, moved_u, moved_v), tensors(fit, z, u, v), but=["connection"])


@few
@given(seed=seeds)
def test_changes_of_frame_act_on_the_indices(fit, seed):
    z, u, v = fit.frames(3)
    a, b = complex_normal(seed, u.shape[1], u.shape[1]), complex_normal(seed + 1, v.shape[1], v.shape[1])
    old = tensors(fit, z, u, v)
    expected = {name: b @ old[name] @ dagger(b) for name in ("H", "F", "trace", "connection")}
    expected["F"] = np.einsum("im,jn,pmnab->pijab", a, a.conj(), expected["F"])
    expected["connection"] = np.einsum("im,pmab->piab", a, expected["connection"])
    expected["forms"] = np.einsum("im,pmab->piab", a.conj(), old["forms"] @ dagger(b))
    expected["g"] = a @ old["g"] @ dagger(a)
    assert_same(tensors(fit, z, a @ u, b @ v), expected)


def test_points_with_zero_coordinates_are_like_their_neighbours(fit):
    """Each of these manifolds has a point with just two non-zero coordinates in its last factor."""
    z = np.zeros((1, len(fit.X.ambient.coordinates)), complex)
    z[0, 0] = len(fit.X.ambient.dimensions) > 1
    z[0, -2:] = 1, np.exp(1j * np.pi / fit.X.degrees[0][-1])
    disc, (v,) = Disc(fit.X, z[0], fit.model.tangents(z)[0]), fit.hym.frames(z)
    there, nearby = (
        tensors(fit, *disc.at(w), disc.sections(fit.V, v, w)) for w in (disc.origin, disc.origin + 1e-9)
    )
    for name, value in there.items():
        assert np.isfinite(value).all()
        np.testing.assert_allclose(value, nearby[name], atol=1e-6)


def test_batches_change_no_answer():
    fit = fits.cokernel()
    arrays = fit.frames(1001)
    whole = tensors(fit, *arrays)
    for chosen in (slice(0, 100), slice(500, 600), slice(1000, None)):
        part = tensors(fit, *(array[chosen] for array in arrays))
        assert_same(part, {name: value[chosen] for name, value in whole.items()})


def test_writing_into_results_changes_no_later_answer():
    fit = fits.cokernel()
    first = [*fit.frames(3), *tensors(fit, *fit.frames(3)).values()]
    kept = [array.copy() for array in first]
    for array in first:
        if array.flags.writeable:
            array[...] = 0
    for again, expected in zip([*fit.frames(3), *tensors(fit, *fit.frames(3)).values()], kept, strict=True):
        np.testing.assert_array_equal(again, expected)


def test_a_derivative_that_leaves_the_bundle_is_refused(fit):
    z, u, v = fit.frames(3)
    if fit.V.C:
        with pytest.raises(InputError, match="keep v in the bundle"):
            fit.hym.connection(z, u, v, 2 * least_change(fit, z, u, v))
    else:
        assert fit.hym.connection(z, u, v, np.ones((3, u.shape[1], *v.shape[1:]))).shape[1] == u.shape[1]
