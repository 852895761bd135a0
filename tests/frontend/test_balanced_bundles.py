"""The generalised Donaldson iteration, against its fixed-point equation on exact bases of sections."""

from functools import cache

import fits
import numpy as np
import pytest
import sympy

import hymkit as hk

pytestmark = pytest.mark.filterwarnings("ignore::hymkit.ConvergenceWarning")


@cache
def model(kind):
    """The tangent bundle of the plane, on a cubic, as a cokernel; its dual; and that with both maps."""
    X = fits.line().X
    x, y, z = X.ambient.coordinates
    if kind == "both":  # The kernel of O(-1)^3 + O(-2) -> O, modulo a copy of O(-2).
        g = [[y], [-x], [0], [1]]
        return hk.Monad(X, A=[-2], B=[-1, -1, -1, -2], C=[0], g=g, f=[[x, y, 2 * z, 0]]).compile()
    V = hk.Monad(X, A=[0], B=[1, 1, 1], g=[[x], [sympy.I * y], [2 * z]])
    return (V if kind == "cokernel" else V.dual).compile()


@cache
def balanced(kind, twist, **options):
    ansatz = hk.Balanced(twist=twist)
    return model(kind).hym(
        fits.line().metric, ansatz=ansatz, tol=1e-2, seconds=fits.LONG, require_stable=False, **options
    )


def bergman_kernel(hym, twist):
    """Its eigenvalues (N, rank), over their mean, on points that the iteration never saw.

    hymkit rescales the metric to fix its determinant, so first find the scale at which the kernel's trace is
    constant. That leaves its trace-free part to be tested.
    """
    V, points = hym.source, hym.manifold.compile().sample(8192, seed=3)
    is_cokernel, frames = not V.C, hym.frames(points.z)
    columns = sympy.Matrix.hstack(*(V if is_cokernel else V.dual).sections(twist))
    values = sympy.lambdify(V.manifold.ambient.coordinates, list(columns))(*points.z.T)
    s = np.stack(np.broadcast_arrays(*values), 1).reshape(len(points), *columns.shape)
    s = fits.pair(hym, points.z, s.mT, frames).mT if is_cokernel else frames @ s
    scale = np.ones(len(s))
    for _ in range(40):
        gram = np.einsum("p,pai,paj->ij", points.weights / scale, s.conj(), s)
        eigenvalues = np.linalg.eigvalsh(s @ np.linalg.solve(gram, s.conj().mT))
        scale = eigenvalues.mean(1)
    return eigenvalues / scale[:, None]


@pytest.mark.parametrize(("kind", "symmetry"), [("kernel", False), ("both", True)])
def test_the_bergman_kernel_is_the_identity(kind, symmetry):
    assert abs(bergman_kernel(balanced(kind, 1, symmetry=symmetry), 1) - 1).mean() < 3e-3


def test_a_cokernel_far_from_hym_is_balanced_and_the_hym_metric_is_not():
    fit = fits.cokernel()
    hym = fit.model.hym(fit.metric, ansatz=hk.Balanced(twist=3), seconds=fits.LONG)
    assert hym.error > 0.5 and hym.stability.verdict == "stable"
    assert abs(bergman_kernel(hym, 3) - 1).mean() < 0.02  # Sampling leaves about half of that.
    assert abs(bergman_kernel(fit.hym, 3) - 1).mean() > 0.05


def test_a_homogeneous_bundle_gets_its_homogeneous_metric():
    """The cubic's symmetries act irreducibly on the three sections of T(-1), so Schur's lemma fixes h."""
    hym, z = balanced("cokernel", -1), fits.line().points.z[:100]
    v = hym.frames(z) / [1, 1j, 2]
    gram = v @ (np.eye(3) - z.conj()[:, :, None] * z[:, None]) @ v.conj().mT
    assert abs(gram / gram[:, :1, :1] - np.eye(2)).max() < 0.01


def test_the_error_falls_with_the_twist_and_the_result_is_saved(tmp_path):
    hym, z = balanced("cokernel", None), fits.line().points.z[:20]
    assert hym.converged and hym.error < balanced("cokernel", -1).error.value / 10
    hym.save(tmp_path / "hym")
    np.testing.assert_allclose(hk.load(tmp_path / "hym").eigenvalues(z), hym.eigenvalues(z), atol=1e-9)


def test_a_twist_with_too_few_sections_is_refused():
    with pytest.raises(hk.InputError, match=r"at least \(-1,\)"):
        balanced("kernel", -2)
    fit = fits.three_terms()
    with pytest.raises(hk.InputError, match="span the fibres"):
        fit.model.hym(fit.metric, ansatz=hk.Balanced(twist=1))
