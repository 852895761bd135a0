"""Couplings of a monad and of a sum of line bundles on generalised CICYs. --quick gives rough ones."""

import sys
import warnings

import numpy as np

import hymkit as hk

SECONDS = 60 if "--quick" in sys.argv else 180  # for each bundle
warnings.simplefilter("ignore", hk.ConvergenceWarning)  # each stage uses its time, and prints its error


def couplings_of(bundle, classes, kahler):
    """The chain, stage by stage, and kappa a second time, by Monte Carlo from the harmonic forms."""
    model = bundle.compile()
    print(f"{bundle} on {bundle.manifold}, with cohomology {bundle.cohomology()}", flush=True)
    metric = model.ricci_flat(kahler, tol=0.01, seconds=0.15 * SECONDS)
    # Hoppe's criterion needs Pic X, so algebra leaves a monad on a gCICY to the numerical test of stability.
    hym = model.hym(metric, tol=0.03, seconds=0.3 * SECONDS, require_stable=False)
    forms = model.harmonic_forms(hym, classes, tol=0.01, seconds=0.3 * SECONDS, assume_stable=True)
    couplings = model.yukawas(forms, tol=0.03, seconds=0.1 * SECONDS)
    print(f"sigma = {metric.sigma}, HYM error = {hym.error}, {hym.stability.verdict}")
    print(couplings.table())

    residues = model.integrated_residues(forms, tol=0.03, seconds=0.15 * SECONDS)
    omega = model.sample(50_000).omega_volume.value
    integrated = residues * (-(np.pi**3) / np.sqrt(metric.volume * omega))
    largest = np.unravel_index(abs(couplings.holomorphic.value).argmax(), residues.shape)
    print(f"kappa = {couplings.holomorphic[largest]} by algebra, {integrated[largest]} by Monte Carlo\n")
    return couplings, integrated


X = hk.examples.x21()
x, y = X.ambient.factors
V = hk.Monad(X, B=[(1, 0), (1, 0), (0, 1), (0, 1)], C=[(2, 2)], seed=26)  # f stays well away from zero
monad = couplings_of(V, [x[0] * x[1] * y[0] ** 2, x[2] * x[3] * y[0] * y[1], x[4] * x[5] * y[1] ** 2], [1, 1])

# The three slopes vanish at this Kähler class, and no class of H^1 is the restriction of an ambient one.
Y = hk.CalabiYau.generic([[1, 3, -1], [1, 1, 1], [1, 1, 1], [2, 1, 2]])
W = hk.Monad(Y, B=[(-1, -2, 1, 1), (-1, 1, -2, 1), (2, 1, 1, -2)])
lines = couplings_of(W, [W.h1_basis()[k] for k in (1, 7, 14)], [2, 1, 1, 1])
