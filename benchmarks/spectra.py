"""Spectra and Euler numbers against exact or published values.

python benchmarks/spectra.py [jobs]

Each time includes compilation and the fit of the metrics.
"""

import sys
import time
import warnings

import numpy as np

import hymkit as hk
from hymkit import examples

SEED = 7


def metric_of(manifold, tol):
    return manifold.compile().ricci_flat(tol=tol, seconds=30, seed=SEED)


def cubic():
    spectrum = metric_of(examples.fermat(3), 1e-5).spectrum(31, tol=1e-3, seed=SEED)
    return spectrum, 8 * np.pi**2 / np.sqrt(3) * np.array([0, 1, 3, 4, 7])


def quintic():
    spectrum = metric_of(examples.fermat(5), 1e-3).spectrum(135, tol=2e-3, seed=SEED)
    return spectrum, [0, 41.1, 78.5, 84, 94.5, 101]


def line_bundle(manifold, m, sigma):
    """The lowest level of O(-m) is conjugate to the sections of O(m)."""
    hym = manifold.O(-m).compile().hym(metric_of(manifold, sigma))
    return hym.spectrum(1, seed=SEED), [6 * m * hym.metric.volume ** (1 / 3)]


def euler_number(manifold):
    return metric_of(manifold, 1e-2).integrated_euler_number(seed=SEED), manifold.euler_number


JOBS = {
    "cubic": cubic,
    "quintic": quintic,
    "fermat-O(-1)": lambda: line_bundle(examples.fermat(5), 1, 3e-3),
    "fermat-O(-3)": lambda: line_bundle(examples.fermat(5), 3, 3e-3),
    "bumpy-O(-2)": lambda: line_bundle(examples.bumpy_quintic(SEED), 2, 3e-2),
    "euler-quintic": lambda: euler_number(examples.fermat(5)),
}

if __name__ == "__main__":
    warnings.simplefilter("ignore", hk.ConvergenceWarning)
    for name in sys.argv[1:] or JOBS:
        began = time.monotonic()
        found, expected = JOBS[name]()
        print(
            f"{name:17} {time.monotonic() - began:3.0f} s  {found}, expected {np.round(expected, 5)}",
            flush=True,
        )
