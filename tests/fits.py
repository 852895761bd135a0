"""Models and fits that the tests of the numerical chain share. Each is made once, since compiling is slow."""

from contextlib import contextmanager
from copy import copy
from functools import cache, cached_property
from unittest.mock import patch

import numpy as np
import sympy

import hymkit as hk
import hymkit.model  # noqa: F401  Its modules must bind read_settings before `unhurried` replaces it.
from hymkit.arguments import Locations, read_settings
from hymkit.numerics.device import double_precision

LONG = 3000  # Seconds that no stage needs, so that only its tolerance stops it.


@contextmanager
def unhurried(least_tol=0.0):
    """For examples: the default time limits, of a minute or more, do not bind even on a slow machine."""

    def settings(tol, seconds, *others, **options):
        return read_settings(max(tol, least_tol), seconds if seconds < 60 else LONG, *others, **options)

    with patch("hymkit.arguments.read_settings", settings), patch("hymkit.model.read_settings", settings):
        yield


class Fit:
    """A bundle, the tolerances of its stages, and their results."""

    def __init__(self, V, sigma, error, excess=1e-2, kahler=None, classes=None, ansatz="auto"):
        self.V, self.X, self.model = V, V.manifold, V.compile()
        self._sigma, self._error, self._excess = sigma, error, excess
        self._kahler, self._classes, self._ansatz = kahler, classes, ansatz

    @cached_property
    def metric(self):
        return self.model.ricci_flat(self._kahler, tol=self._sigma, seconds=LONG)

    @cached_property
    def hym(self):
        return self.model.hym(self.metric, tol=self._error, seconds=LONG, ansatz=self._ansatz)

    @cached_property
    def forms(self):
        return self.model.harmonic_forms(self.hym, self._classes, tol=self._excess, seconds=LONG)

    @cached_property
    def points(self):
        return self.model.sample(4096, seed=7)

    def frames(self, count=None):
        """Points, with frames of the tangent space and of the fibre."""
        z = self.points.z[:count]
        return z, self.model.tangents(z), self.hym.frames(z)


def pair(hym, z, left, right):
    """H(left_a, conj right_b), for vectors (N, ..., rank B) and (N, k, rank B)."""
    flat = left.reshape(len(z), -1, left.shape[-1])
    table = hym.gram(z, np.concatenate([flat, right], 1))[:, : flat.shape[1], flat.shape[1] :]
    return table.reshape(*left.shape[:-1], -1)


def unitary_forms(forms, z, u, harmonic=True):
    """The components (N, classes, n * rank) in unitary frames, from the public evaluators."""
    hym = forms.hym
    u = np.linalg.solve(np.linalg.cholesky(hym.metric.gram(z, u)), u)
    components = pair(hym, z, forms.values(z, u, harmonic), hym.frames(z))
    return components.swapaxes(1, 2).reshape(len(z), len(forms), -1)


@double_precision()
def codifferentials(forms, z):
    """-dbar^dagger eta (N, classes, rank) of one summand in a unitary frame, as the solver computes it."""
    metric, (part,) = forms.hym.metric._fitted, forms._solved

    def of_block(block):
        gauged = part.forms.gauged(metric.unitary(block))
        reference = np.asarray(gauged.data.divergences)[:, part.forms.classes]
        return reference + part.forms.corrections.divergences(gauged)

    return part.mixing @ Locations(metric.geometry, z).apply(of_block)


def assert_covers(estimate, exact, slack=0.0):
    """Within four standard deviations."""
    assert np.all(abs(estimate.value - exact) <= 4 * estimate.error + slack), (estimate, exact)


@cache
def line():
    """O(-1) on the Fermat cubic."""
    return Fit(hk.examples.fermat(3).O(-1), 1e-5, 1e-3, 1e-5)


@cache
def turned_line():
    """O(-1) on the Fermat cubic in coordinates where its permutations and conjugation carry phases."""
    P = hk.Ambient([2])
    x, y, z = P.coordinates
    X = hk.CalabiYau(P, [x**3 + sympy.I * y**3 - z**3])
    return Fit(X.O(-1), 1e-6, 1e-3, 1e-6)


@cache
def cokernel():
    """Bundle 3.2 of the HYM paper."""
    return Fit(hk.examples.su2_quartic(), 2e-3, 3e-2, 3e-2)


@cache
def three_terms():
    """The tangent bundle of a quartic with a complex coefficient, by the solver for any bundle."""
    X = hk.examples.dwork(4, (1 + 2 * sympy.I) / 5)
    return Fit(X.tangent_bundle, 2e-3, 2e-2, classes=[sympy.prod(X.ambient.coordinates)], ansatz="algebraic")


def double_plane(order=1):
    """A K3 of degree (2, 3) in P1 x P2, or with `order=-1` the same in P2 x P1."""
    P = hk.Ambient([1, 2][::order])
    (a, b), (x, y, z) = P.factors[::order]
    return hk.CalabiYau(P, [a**2 * (x**3 + y**3 + z**3) + b**2 * (x**3 + 2 * sympy.I * y**3 - z**3)])


KAHLER = (1, 1.37)


@cache
def kernel():
    """The cotangent bundle of P2 on a K3 in P1 x P2. It needs the Abelian stage and the non-Abelian one."""
    X = double_plane()
    x, y, z = X.ambient.factors[1]
    V = hk.Monad(X, B=[(0, -1)] * 3, C=[(0, 0)], f=[[x, sympy.I * y, 2 * z]])
    return Fit(V, 3e-2, 6e-2, 3e-2, kahler=KAHLER, classes=[sympy.Integer(1)])


@cache
def by_networks():
    """The bundle of `kernel`, by small networks at every stage."""
    fit, options = copy(kernel()), {"ansatz": hk.Network(widths=(16, 16), twist=0), "seconds": LONG}
    fit.metric = fit.model.ricci_flat(KAHLER, tol=0.03, **options)
    fit.hym = fit.model.hym(fit.metric, tol=0.1, **options)
    fit.forms = fit.model.harmonic_forms(fit.hym, [1], tol=0.03, **options)
    return fit


@cache
def smoothed(example):
    """As if a limit had stopped the fit of an example short of its tolerance."""
    fit = copy(example())
    solution, start = fit.hym._fitted.summands[0].solution, fit.hym
    with patch("hymkit.numerics.hym.climb", lambda *_: solution):
        tol = 0.9 * solution.error.value
        fit.hym = fit.model.hym(fit.metric, tol=tol, seconds=LONG, ansatz="algebraic", start=start)
    return fit
