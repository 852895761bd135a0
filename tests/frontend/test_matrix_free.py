"""Fits with no Jacobian, forced on small examples and judged only by their results."""

import fits
import numpy as np
import pytest
from fits import LONG

import hymkit as hk
from hymkit.numerics import ladder


def forbid_whole_jacobians(monkeypatch):
    """Call it once the shared fits are made, or they would be made this way too."""
    monkeypatch.setattr(ladder, "most_unknowns", lambda: 0)


@pytest.mark.parametrize("symmetry", [False, True])
def test_the_metric_approaches_the_ricci_flat_one(monkeypatch, symmetry):
    fit = fits.line()
    z, u, _ = fit.frames(500)
    forbid_whole_jacobians(monkeypatch)
    metric = fit.model.ricci_flat(tol=2e-2, seconds=LONG, symmetry=symmetry)
    assert metric.converged and metric.history[0][2].value > 0.08
    assert abs(metric.gram(z, u) / fit.metric.gram(z, u) - 1).mean() < 2.5e-2


def test_the_fibre_metric_approaches_the_hym_one(monkeypatch):
    fit = fits.line()
    x, y, w = fit.X.ambient.coordinates
    model, z = hk.Monad(fit.X, B=[0] * 3, C=[1], f=[[x, y + 1j * x, 2 * w]]).compile(), fit.points.z[:500]
    v = model.hym(fit.metric, tol=5e-3, seconds=LONG).frames(z)
    forbid_whole_jacobians(monkeypatch)
    hym = model.hym(fit.metric, tol=5e-2, seconds=LONG, symmetry=False, require_stable=False)
    assert hym.converged and hym.history[0][0][2].value > 0.15
    assert abs(np.linalg.eigvalsh(hym.gram(z, v)) - 1).mean() < 5e-2
