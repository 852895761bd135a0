"""Couplings of the standard embedding, and Weil-Petersson metrics, against their exact values.

python benchmarks/standard_embedding.py dwork-0.5 [more jobs]

Times run from the start of the process or the end of the job before, so with imports and compilation.
A job meets its target if both the quoted and the true error do.
"""

import argparse
import time
import warnings

BEGAN = time.monotonic()

import sympy  # noqa: E402
from problems import gepner, squares  # noqa: E402

import hymkit as hk  # noqa: E402
from hymkit import examples  # noqa: E402


def dwork(psi):
    """The manifold, and the derivative of its equations by psi."""
    manifold = examples.dwork(5, psi)
    return manifold, -5 * sympy.prod(manifold.ambient.coordinates)


def two_cubics(psi):
    manifold = examples.two_cubics(psi)
    z = manifold.ambient.coordinates
    return manifold, [-3 * sympy.prod(z[3:]), -3 * sympy.prod(z[:3])]


def fermat(**options):
    couplings = examples.fermat(5).tangent_bundle.compile().yukawas(**options)
    exact = gepner(couplings.classes)
    print(f"  sum |Y|^2 = {squares(couplings)}, exactly {(exact**2).sum():.4f}; {budget_of(couplings)}")
    return abs(couplings.normalised)[exact > 0], exact[exact > 0]


def budget_of(couplings):
    return ", ".join(f"{source} {error:.1e}" for source, error in couplings.error_budget.items())


def coupling(family, psi, exact):
    def run(**options):
        manifold, deformation = family(psi)
        couplings = manifold.tangent_bundle.compile().yukawas(classes=[deformation], **options)
        print(f"  {budget_of(couplings)}")
        return abs(couplings.normalised)[0, 0], exact

    return run


def weil_petersson(family, psi, exact):
    def run(**options):
        manifold, deformation = family(psi)
        return manifold.compile().weil_petersson([deformation], **options).real[0], exact

    return run


# job: (what to run, target, seconds)
JOBS = {
    "fermat": (fermat, 2e-3, 600),
    "dwork-0.5": (coupling(dwork, 0.5, 1.713092984), 2e-3, 300),
    "dwork-2": (coupling(dwork, 2, 1.48522087), 2e-3, 300),
    "two-cubics": (coupling(two_cubics, 0.5, 1.04629345), 2e-3, 600),
    "wp-dwork-0": (weil_petersson(dwork, 0, 0.1922564546), 2e-3, 120),
    "wp-dwork-0.5": (weil_petersson(dwork, 0.5, 0.1900277116), 2e-3, 120),
    "wp-dwork-2": (weil_petersson(dwork, 2, 0.0296026036), 2e-3, 120),
    "wp-two-cubics": (weil_petersson(two_cubics, 0.5, 0.602619328), 2e-3, 120),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("jobs", nargs="+", choices=JOBS)
    parser.add_argument("--seed", type=int, default=7)
    given = parser.parse_args()
    warnings.simplefilter("ignore", hk.ConvergenceWarning)
    for name in given.jobs:
        run, target, seconds = JOBS[name]
        found, exact = run(tol=target, seconds=0.95 * seconds, seed=given.seed)
        spent, BEGAN = time.monotonic() - BEGAN, time.monotonic()
        quoted, off = (found.error / exact).max(), (abs(found.value - exact) / exact).max()
        pulls = (found.value - exact) / found.error
        verdict = "met" if max(quoted, off) <= target and spent <= seconds else "MISSED"
        print(
            f"{name:14} {target:.1%} in {seconds} s {verdict:6} {spent:4.0f} s  {found[0]}: "
            f"quoted {quoted:.3%}, off by {off:.3%}, worst pull {pulls[abs(pulls).argmax()]:+.2f}",
            flush=True,
        )
